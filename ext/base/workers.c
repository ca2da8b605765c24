#include "base/workers.h"

#include <signal.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/turns.h"

typedef struct loop {
  struct loop *next;
  const pq_crew *crew;
  pq_task *task;
  void *context;
  size_t count, started;
  unsigned helpers; /* workers now inside one of its tasks */
  pthread_cond_t helpers_left;
  pq_status status;
  size_t failed_index;
  pq_error *error;
} loop;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static loop *loops; /* by rank */
static unsigned worker_count, idle_count;
unsigned pq_forks;

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }
static void in_child(void) {
  loops = NULL;
  worker_count = idle_count = 0;
  pq_forks++;
  pthread_cond_init(&work_arrived, NULL);
  pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, in_parent, in_child);
}

bool pq_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  /* A blocked fault would kill the process without running the application's crash handler. */
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  bool started = pthread_create(thread, NULL, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

static bool has_tasks(const loop *work) {
  return work->started < work->count && work->status == PQ_OK;
}

static pq_status run_task(const loop *work, size_t index, pq_error *error) {
  if (pq_crew_stopped(work->crew)) return pq_fail(error, PQ_STOPPED, "interrupted");
  return work->task(work->context, index, error);
}

/* Run the loop's next task. Called with the lock held, which it releases while the task runs. */
static void run_next(loop *work) {
  pq_error error;
  size_t index = work->started++;
  pthread_mutex_unlock(&lock);
  pq_status status = run_task(work, index, &error);
  pthread_mutex_lock(&lock);
  if (status != PQ_OK && (work->status == PQ_OK || index < work->failed_index)) {
    work->status = status;
    work->failed_index = index;
    *work->error = error;
  }
}

static void *serve(void *unused) {
  pq_turns_join();
  pthread_mutex_lock(&lock);
  for (;;) {
    loop *work = loops;
    while (work && !(has_tasks(work) && work->helpers + 1 < work->crew->threads)) work = work->next;
    if (work) {
      work->helpers++;
      (void)pq_interrupt_set((pq_interrupt){.stop = work->crew->stop});
      run_next(work);
      if (--work->helpers == 0) pthread_cond_signal(&work->helpers_left);
    } else {
      idle_count++;
      pthread_cond_wait(&work_arrived, &lock);
      idle_count--;
    }
  }
  return unused;
}

/* A worker that cannot start is no error: the caller runs whatever is left. */
static void call_workers(unsigned wanted) {
  if (wanted >= idle_count) {
    pthread_cond_broadcast(&work_arrived);
  } else {
    for (unsigned i = 0; i < wanted; i++) pthread_cond_signal(&work_arrived);
  }
  pthread_t thread;
  while (worker_count < wanted && pq_thread_start(&thread, serve, NULL)) {
    pthread_detach(thread);
    worker_count++;
  }
}

pq_status pq_parallel_for(const pq_crew *crew, size_t count, pq_task *task, void *context,
                          pq_error *error) {
  loop work = {.crew = crew, .task = task, .context = context, .count = count, .error = error};
  if (count <= 1 || crew->threads <= 1) {
    while (has_tasks(&work)) work.status = run_task(&work, work.started++, error);
    return work.status;
  }

  pthread_cond_init(&work.helpers_left, NULL);
  pthread_mutex_lock(&lock);
  loop **link = &loops;
  while (*link && (*link)->crew->rank <= crew->rank) link = &(*link)->next;
  work.next = *link;
  *link = &work;
  call_workers((unsigned)PQ_MIN(count, crew->threads) - 1);

  while (has_tasks(&work)) run_next(&work);
  pq_turns_open();
  while (work.helpers > 0) pthread_cond_wait(&work.helpers_left, &lock);

  link = &loops;
  while (*link != &work) link = &(*link)->next;
  *link = work.next;
  pthread_mutex_unlock(&lock);
  pq_turns_close();
  pthread_cond_destroy(&work.helpers_left);
  return work.status;
}
