#include "io/remote/network.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/workers.h"
#include "io/remote/transfer.h"

enum { POLL_NS = 10000000, IDLE_MS = 60000, MILLISECOND = 1000000 };

/* What the thread works with. A request keeps its place while it pauses between attempts, so a
 * server that is struggling gets no new ones. */
typedef struct carrier {
  CURLM *multi;
  pq_transfer transfers[PQ_MOST_TRANSFERS];
} carrier;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest, and requests' states */
static pthread_cond_t has_outcome = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, pq_request) queue = TAILQ_HEAD_INITIALIZER(queue);
static carrier *running; /* NULL unless a thread will take what is queued */
static pthread_t thread;
static bool is_joinable, must_stop, is_exiting;

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }

/* The parent's connections are left alone: closing one would end it for the parent too. */
static void in_child(void) {
  TAILQ_INIT(&queue);
  running = NULL;
  is_joinable = must_stop = false;
  pthread_cond_init(&has_outcome, NULL);
  pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, in_parent, in_child);
}

/* ---- The thread */

/* With the lock held. */
static void conclude(pq_request *request) {
  request->state = PQ_REQUEST_DONE;
  pthread_cond_broadcast(&has_outcome);
}

static void conclude_stopped(pq_request *request) {
  request->status = pq_fail(&request->error, PQ_STOPPED, "interrupted");
  conclude(request);
}

static void release(pq_transfer *transfer) {
  pthread_mutex_lock(&lock);
  conclude(transfer->request);
  pthread_mutex_unlock(&lock);
  transfer->request = NULL;
}

/* Drop what was withdrawn, and give free places to the queue. Returns whether any is in use. */
static bool exchange_requests(carrier *self) {
  bool is_busy = false;
  for (pq_transfer *at = self->transfers; at < self->transfers + PQ_MOST_TRANSFERS; at++) {
    if (at->request && (at->request->is_cancelled || must_stop)) {
      pq_transfer_drop(at, self->multi);
      conclude_stopped(at->request);
      at->request = NULL;
    }
    if (!at->request && !TAILQ_EMPTY(&queue)) {
      *at = (pq_transfer){.request = TAILQ_FIRST(&queue)};
      TAILQ_REMOVE(&queue, at->request, link);
      at->request->state = PQ_REQUEST_ACTIVE;
    }
    is_busy |= at->request != NULL;
  }
  return is_busy;
}

/* Start the attempts that are due, or time them out. Returns whether a request has ended. */
static bool serve_due(carrier *self, bool times_out) {
  bool has_ended = false;
  uint64_t now = pq_now_ns();
  for (pq_transfer *at = self->transfers; at < self->transfers + PQ_MOST_TRANSFERS; at++) {
    if (!at->request || at->due_ns > now || times_out != (at->handle != NULL)) continue;
    bool ends = times_out ? pq_transfer_finish(at, self->multi, CURLE_OPERATION_TIMEDOUT)
                          : !pq_transfer_start(at, self->multi);
    if (ends) release(at);
    has_ended |= ends;
  }
  return has_ended;
}

static bool collect(carrier *self) {
  bool has_ended = false;
  int left = 0;
  for (const CURLMsg *news; (news = pq_curl.multi_info_read(self->multi, &left));) {
    pq_transfer *transfer = NULL;
    (void)pq_curl.easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &transfer);
    if (!pq_transfer_finish(transfer, self->multi, news->data.result)) continue;
    release(transfer);
    has_ended = true;
  }
  return has_ended;
}

/* Do what can be done now. Unless that frees a place, wait until there may be more. */
static void advance(carrier *self) {
  int count = 0;
  bool has_ended = serve_due(self, false);
  (void)pq_curl.multi_perform(self->multi, &count);
  has_ended |= collect(self);
  has_ended |= serve_due(self, true);
  if (has_ended) return;
  uint64_t now = pq_now_ns();
  uint64_t wait_ms = IDLE_MS;
  for (pq_transfer *at = self->transfers; at < self->transfers + PQ_MOST_TRANSFERS; at++) {
    if (at->request)
      wait_ms = PQ_MIN(wait_ms, at->due_ns > now ? (at->due_ns - now) / MILLISECOND + 1 : 0);
  }
  (void)pq_curl.multi_poll(self->multi, NULL, 0, (int)wait_ms, NULL);
}

static void free_carrier(carrier *self) {
  if (self && self->multi) (void)pq_curl.multi_cleanup(self->multi);
  pq_free(self);
}

static void *carry(void *argument) {
  carrier *self = argument;
  uint64_t busy_at = pq_now_ns();
  pthread_mutex_lock(&lock);
  for (;;) {
    if (exchange_requests(self)) {
      busy_at = pq_now_ns();
    } else if (must_stop || pq_now_ns() - busy_at >= (uint64_t)IDLE_MS * MILLISECOND) {
      break;
    }
    pthread_mutex_unlock(&lock);
    advance(self);
    pthread_mutex_lock(&lock);
  }
  running = NULL;
  pthread_cond_broadcast(&has_outcome);
  pthread_mutex_unlock(&lock);
  free_carrier(self);
  return NULL;
}

/* ---- Its users */

/* A thread that is no longer `running` does not take the lock again. */
static void join_thread(void) {
  if (is_joinable) pthread_join(thread, NULL);
  is_joinable = false;
}

void pq_network_stop(void) {
  pthread_mutex_lock(&lock);
  must_stop = true;
  while (!TAILQ_EMPTY(&queue)) {
    pq_request *first = TAILQ_FIRST(&queue);
    TAILQ_REMOVE(&queue, first, link);
    conclude_stopped(first);
  }
  if (running) (void)pq_curl.multi_wakeup(running->multi);
  while (running) pthread_cond_wait(&has_outcome, &lock);
  join_thread();
  must_stop = is_exiting;
  pthread_mutex_unlock(&lock);
}

/* This is registered after the TLS library's own handler, and so runs before it. */
static void stop_for_good(void) {
  pthread_mutex_lock(&lock);
  is_exiting = true;
  pthread_mutex_unlock(&lock);
  pq_network_stop();
}

static pq_status start_thread(pq_error *error) {
  static bool watches_exit;
  if (!watches_exit) watches_exit = atexit(stop_for_good) == 0;
  join_thread();
  carrier *self = pq_calloc(1, sizeof *self);
  if (self) self->multi = pq_curl.multi_init();
  pq_status status = self && self->multi ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK) {
    (void)pq_curl.multi_setopt(self->multi, CURLMOPT_MAXCONNECTS, (long)PQ_MOST_TRANSFERS);
    is_joinable = pq_thread_start(&thread, carry, self);
    if (!is_joinable) status = pq_fail(error, PQ_EXHAUSTED, "no thread could be started");
  }
  if (status == PQ_OK) running = self;
  if (status != PQ_OK) free_carrier(self);
  return status;
}

/* With the lock held. */
static void enqueue(pq_request *request) {
  if (request->state != PQ_REQUEST_NEW) return;
  request->fork_count = pq_fork_count();
  request->status = running || must_stop ? PQ_OK : start_thread(&request->error);
  if (must_stop) {
    conclude_stopped(request);
  } else if (running) {
    request->state = PQ_REQUEST_QUEUED;
    TAILQ_INSERT_TAIL(&queue, request, link);
    (void)pq_curl.multi_wakeup(running->multi);
  } else {
    conclude(request);
  }
}

/* The child of a fork has the parent's requests, but nothing that would end them. */
static void end_if_inherited(pq_request *request) {
  bool is_pending = request->state == PQ_REQUEST_QUEUED || request->state == PQ_REQUEST_ACTIVE;
  if (is_pending && request->fork_count != pq_fork_count()) conclude_stopped(request);
}

void pq_network_submit(pq_request *request) {
  pthread_mutex_lock(&lock);
  enqueue(request);
  pthread_mutex_unlock(&lock);
}

pq_status pq_network_wait(pq_request *request, pq_error *error) {
  pthread_mutex_lock(&lock);
  enqueue(request);
  end_if_inherited(request);
  if (request->state == PQ_REQUEST_QUEUED) {
    TAILQ_REMOVE(&queue, request, link);
    TAILQ_INSERT_HEAD(&queue, request, link);
  }
  while (request->state != PQ_REQUEST_DONE) {
    pthread_mutex_unlock(&lock);
    if (pq_interrupt_check(error) != PQ_OK) return PQ_STOPPED;
    uint64_t until = pq_now_ns() + POLL_NS;
    struct timespec deadline = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
    pthread_mutex_lock(&lock);
    while (request->state != PQ_REQUEST_DONE &&
           pthread_cond_clockwait(&has_outcome, &lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
  }
  pthread_mutex_unlock(&lock);
  if (request->status != PQ_OK) *error = request->error;
  return request->status;
}

void pq_network_withdraw(pq_request *request) {
  pthread_mutex_lock(&lock);
  end_if_inherited(request);
  if (request->state == PQ_REQUEST_QUEUED) {
    TAILQ_REMOVE(&queue, request, link);
    conclude_stopped(request);
  } else if (request->state == PQ_REQUEST_ACTIVE) {
    request->is_cancelled = true;
    (void)pq_curl.multi_wakeup(running->multi);
    while (request->state != PQ_REQUEST_DONE) pthread_cond_wait(&has_outcome, &lock);
  }
  pthread_mutex_unlock(&lock);
}
