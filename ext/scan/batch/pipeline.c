#include "scan/batch/pipeline.h"

#include "base/clock.h"
#include "base/exit.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/turns.h"
#include "scan/batch/batch_run.h"
#include "scan/batch/choice.h"

enum {
  CPU_DRIVERS = 3,       /* so that the workers have a batch while others are planned or laid out */
  GPU_DRIVERS = 10,      /* each mostly waits, for its reads, its copies or its kernels */
  TINY_SCAN = 256 << 10, /* up to this the caller does all the work itself */
  FIRST_BATCH = 2 << 20, /* small, so that the first rows come at once */
  GROWTH_SHIFT = 2,      /* each batch aims at 2^GROWTH_SHIFT times the size of the last */
  LARGEST_BATCH = 128 << 20,
  MOST_AHEAD = 768 << 20, /* of host memory for rows that wait for the caller, at any budget */
  POLL_NS = 5000000,
  EARLY_SHARE = 8, /* of a budget: an early scan goes on only while less than this is reserved */
  EARLY_FILES = 4, /* it stops once it has come to more, since each holds a descriptor */
};

struct pq_pipeline {
  pq_scan_state *scan_state;
  pq_projection projection;
  unsigned threads;
  bool stop;

  pthread_mutex_t lock; /* guards the fields below */
  pthread_cond_t has_work, has_batch;
  bool is_planning; /* one thread is planning, and has the batcher and the row groups to itself */
  pq_batcher batcher;
  pq_batch *queue; /* in row order; the first is being served, or waited for */
  unsigned delay;  /* see pq_scan_start_early(); 0 once the caller wants its rows */
  bool is_serving;
  bool uploads;      /* it has threads and sends pages to the GPU, and has yet to call near_end() */
  bool is_planned;   /* nothing more will join the queue */
  pq_status failure; /* reported once the queue is empty */
  pq_error error;
  uint64_t planned_count, served_count;
  double underestimate; /* the host memory that the last batch took, over what was expected */
  pthread_t drivers[GPU_DRIVERS];
  unsigned driver_count, idle_count, most_drivers;
  uint32_t columns[]; /* and then the projection's url_copies */
};

static void *drive(void *argument);

/* The functions down to drive() are called with the lock held. */

static void wake_driver(pq_pipeline *self) {
  if (self->idle_count > 0) {
    pthread_cond_signal(&self->has_work);
  } else if (self->driver_count < self->most_drivers && !self->stop) {
    self->driver_count += pq_thread_start(&self->drivers[self->driver_count], drive, self);
  }
}

static pq_crew crew_of(const pq_pipeline *self, uint64_t rank) {
  return (pq_crew){.threads = self->threads, .rank = rank, .stop = &self->stop};
}

/* The size to aim for: an eighth of a budget, so that several batches can be under way, or less if
 * other scans hold the budget. */
static uint64_t share_of(const pq_budget *budget, bool is_alone) {
  uint64_t share = budget->limit / 8;
  return is_alone ? PQ_MAX(PQ_MIN(share, pq_budget_unreserved(budget) / 2), share / 16) : share;
}

/* A scan starts with small batches and little read-ahead, in case only its first rows are wanted.
 * This is how many steps of that slow start to skip. A filter makes the first rows less likely to
 * be near the start, and the first rows in some order cannot be known before the end. */
static uint64_t head_start(const pq_pipeline *self) {
  const pq_filter *filter = self->projection.filter;
  if (self->scan_state->sink && self->scan_state->sink->wants_all) return 2;
  return !filter ? 0 : filter->top.count > 0 ? 2 : !pq_prunes_exactly(filter);
}

static pq_batch_size next_size(const pq_pipeline *self, double underestimate, bool is_alone) {
  const pq_scan_state *scan_state = self->scan_state;
  uint64_t ramp = (uint64_t)FIRST_BATCH
                  << PQ_MIN(GROWTH_SHIFT * self->planned_count + 3 * head_start(self), 16);
  uint64_t share = share_of(&scan_state->host, is_alone);
  uint64_t host = PQ_MIN(share, PQ_MIN(ramp, LARGEST_BATCH));
  pq_batch_size size = {
      .target = {(uint64_t)((double)host / underestimate) + 1,
                 PQ_MIN(share_of(&scan_state->gpu, is_alone), 8ULL * LARGEST_BATCH)},
      .stretch = 2.5};
  if (ramp >= LARGEST_BATCH && share > host)
    size.stretch *= PQ_MIN(4, (double)share / (double)host);
  size.budget = 0.8 * PQ_MIN((double)scan_state->host.limit / (double)host,
                             (double)scan_state->gpu.limit / (double)size.target.gpu);
  return size;
}

/* One thread's turn at planning, during which it does not hold the lock. */
typedef struct turn {
  pq_crew crew;
  pq_stats stats;
  pq_column_chunk_tools tools;
  uint64_t clock;
  pq_error error;
} turn;

static void begin_turn(pq_pipeline *self, turn *out) {
  out->crew = crew_of(self, 0);
  out->stats = (pq_stats){0};
  out->tools = (pq_column_chunk_tools){&out->crew, &self->scan_state->host, &out->stats.work,
                                       self->scan_state->table->options.skip_checksums};
  out->clock = pq_now_ns();
  self->is_planning = true;
  pthread_mutex_unlock(&self->lock);
}

/* Build a new batch, which becomes NULL if that fails or it has no rows, and take the lock again.
 */
static pq_status end_turn(pq_pipeline *self, turn *own, pq_status status, pq_batch **batch) {
  if (status == PQ_OK && *batch) status = pq_batch_build(*batch, &own->tools, &own->error);
  if (*batch && (status != PQ_OK || (*batch)->segment_count == 0)) {
    pq_batch_release(*batch);
    *batch = NULL;
  }
  own->stats.work.plan_ns = pq_lap_ns(&own->clock);
  pq_scan_state_count(self->scan_state, &own->stats);
  pthread_mutex_lock(&self->lock);
  self->is_planning = false;
  return status;
}

/* An early scan keeps to few drivers, since each reads for itself whatever its rank. */
static void admit_drivers(pq_pipeline *self, const pq_batch *batch) {
  if (batch->backend->is_gpu && self->most_drivers > 0 && self->delay == 0)
    self->most_drivers = GPU_DRIVERS;
}

static void plan_next(pq_pipeline *self) {
  pq_crew crew = crew_of(self, ((uint64_t)self->delay << 32) + self->planned_count + 1);
  pq_batch_size size = next_size(self, self->underestimate, !self->queue);
  pq_outlook outlook = {.is_bulk = head_start(self) > 0, .is_wanted = self->served_count > 0};
  bool is_first = self->planned_count == 0;
  turn own;
  begin_turn(self, &own);
  pq_batch *batch = pq_batch_create(self->scan_state, &self->projection, &crew);
  pq_status status = batch ? PQ_OK : pq_no_memory(&own.error);
  if (batch) {
    if (is_first) pq_batcher_skip_files(&self->batcher, &own.tools);
    outlook.bytes_left = pq_batcher_bytes_left(&self->batcher);
    batch->backend = pq_choose_backend(self->scan_state, &outlook);
    status = pq_batcher_fill(&self->batcher, &size, &own.tools, batch, &own.error);
    if (status == PQ_OK && batch->segment_count > 0) pq_confirm_backend(batch, &outlook);
  }
  status = end_turn(self, &own, status, &batch);
  if (!batch) {
    self->is_planned = true;
    self->failure = status;
    if (status != PQ_OK) self->error = own.error;
    return;
  }
  pq_batch **link = &self->queue;
  while (*link) link = &(*link)->next;
  *link = batch;
  self->planned_count++;
  self->uploads |= self->most_drivers > 0 && pq_batch_uploads(batch);
  admit_drivers(self, batch);
}

/* Plan a refused batch again: in halves, for the host's evaluator or for the CPU. If that fails,
 * the batch keeps its place in the queue and carries the failure. */
static void plan_again(pq_pipeline *self, pq_batch *refused) {
  pq_status status = PQ_OK;
  pq_batch *rest = NULL;
  turn own;
  begin_turn(self, &own);
  if (refused->status == PQ_SPLIT) {
    rest = pq_batch_create(self->scan_state, &self->projection, &refused->jobs[0].crew);
    status = rest ? pq_batch_halve(refused, rest, &own.error) : pq_no_memory(&own.error);
  } else if (refused->status == PQ_FOR_HOST) {
    refused->is_for_host = true;
  } else {
    refused->backend = pq_cpu_backend();
  }
  if (status == PQ_OK) status = pq_batch_build(refused, &own.tools, &own.error);
  status = end_turn(self, &own, status, &rest);
  refused->state = status == PQ_OK ? PQ_BATCH_PLANNED : PQ_BATCH_DONE;
  refused->status = status;
  if (status != PQ_OK) refused->error = own.error;
  if (!rest) return;
  rest->next = refused->next;
  refused->next = rest;
}

/* Decode a batch. The lock is released meanwhile. */
static void run(pq_pipeline *self, pq_batch *batch) {
  batch->state = PQ_BATCH_RUNNING;
  wake_driver(self);
  bool is_early = self->delay > 0;
  double underestimate = is_early ? self->underestimate : 1;
  pthread_mutex_unlock(&self->lock);

  pq_status status = is_early ? pq_batch_decode(batch, &batch->error)
                              : pq_batch_run(batch, &underestimate, &batch->error);
  if (status != PQ_OK) pq_batch_reset(batch);
  bool is_refused = status == PQ_SPLIT || status == PQ_FOR_HOST ||
                    (!batch->is_final && batch->backend->is_gpu &&
                     pq_choice_falls_back(self->scan_state, status));

  pthread_mutex_lock(&self->lock);
  batch->status = status;
  batch->state = is_refused                    ? PQ_BATCH_REFUSED
                 : is_early && status == PQ_OK ? PQ_BATCH_HELD
                                               : PQ_BATCH_DONE;
  self->underestimate = status == PQ_SPLIT ? PQ_MIN(2 * self->underestimate, 1e6) : underestimate;
}

static bool has_spare_memory(const pq_budget *budget) {
  return pq_budget_unreserved(budget) >= budget->limit - budget->limit / EARLY_SHARE;
}

static bool needs_driver(const pq_pipeline *self, const pq_batch *batch) {
  return batch->state == PQ_BATCH_PLANNED || batch->state == PQ_BATCH_REFUSED ||
         (batch->state == PQ_BATCH_HELD && self->delay == 0);
}

/* Do the most urgent thing that can be done now, if there is one. Batches start in order, and the
 * first is never kept waiting for memory, so a scan always moves on. */
static bool step(pq_pipeline *self) {
  const pq_sink *sink = self->scan_state->sink;
  bool is_early = self->delay > 0;
  unsigned length = 0;
  uint64_t ahead = 0;
  pq_batch *batch = self->queue;
  for (; batch && !needs_driver(self, batch); length++) {
    if (batch->status != PQ_OK) return false;
    ahead += batch->reserved_size;
    batch = batch->next;
  }
  if (is_early &&
      !(has_spare_memory(&self->scan_state->host) && has_spare_memory(&self->scan_state->gpu)))
    return false;
  if (batch && batch->state == PQ_BATCH_HELD) {
    run(self, batch);
  } else if (batch && batch->state == PQ_BATCH_PLANNED) {
    uint64_t most = sink && sink->wants_all ? UINT64_MAX : MOST_AHEAD - PQ_MIN(ahead, MOST_AHEAD);
    if (!pq_batch_reserve(batch, self->underestimate, most, batch == self->queue && !is_early))
      return false;
    run(self, batch);
  } else {
    /* Reading runs further ahead as the caller shows that it wants the rows. */
    uint64_t window = PQ_MIN(2 + 4 * (self->served_count + head_start(self)),
                             PQ_MIN(self->most_drivers + 2, GPU_DRIVERS));
    if (self->is_planning) return false;
    bool has_enough = length >= window || (is_early && self->batcher.seen_count > EARLY_FILES);
    if (!batch && (self->is_planned || has_enough)) return false;
    if (batch) {
      plan_again(self, batch);
    } else {
      plan_next(self);
    }
  }
  pthread_cond_signal(&self->has_batch);
  return true;
}

static void *drive(void *argument) {
  pq_pipeline *self = argument;
  pq_turns_join();
  (void)pq_interrupt_set((pq_interrupt){.stop = &self->stop});
  pq_exit_count_drivers(1);
  pthread_mutex_lock(&self->lock);
  while (!self->stop) {
    if (step(self)) continue;
    self->idle_count++;
    pq_exit_count_drivers(-1);
    pthread_cond_wait(&self->has_work, &self->lock);
    pq_exit_count_drivers(1);
    self->idle_count--;
  }
  pthread_mutex_unlock(&self->lock);
  pq_exit_count_drivers(-1);
  return NULL;
}

pq_status pq_pipeline_open(pq_scan_state *scan_state, const pq_projection *projection,
                           const pq_range *range, pq_pipeline **out, pq_error *error) {
  pq_pipeline *self =
      pq_calloc(1, sizeof *self + projection->column_count * (sizeof(uint32_t) + 1));
  *out = NULL;
  if (!self) return pq_no_memory(error);
  uint8_t *url_copies = (uint8_t *)(self->columns + projection->column_count);
  for (uint32_t i = 0; i < projection->column_count; i++) {
    self->columns[i] = projection->columns[i];
    url_copies[i] = projection->url_copies[i];
  }
  self->scan_state = scan_state;
  self->projection = (pq_projection){projection->table, self->columns, projection->column_count,
                                     url_copies, projection->filter};
  self->underestimate = 1;
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&self->has_batch, &monotonic);
  pthread_condattr_destroy(&monotonic);
  pthread_cond_init(&self->has_work, NULL);
  pthread_mutex_init(&self->lock, NULL);

  pq_interrupt before = pq_interrupt_set((pq_interrupt){.watch = &scan_state->files->watch});
  pq_status status = pq_batcher_open(&self->batcher, scan_state, &self->projection,
                                     projection->filter, range, error);
  (void)pq_interrupt_set(before);
  if (status != PQ_OK) {
    pq_pipeline_close(self);
    return status;
  }
  bool is_tiny = range->is_one_row || (pq_inputs_left(self->batcher.inputs) == 0 &&
                                       pq_batcher_bytes_left(&self->batcher) <= TINY_SCAN);
  self->threads = is_tiny ? 1 : scan_state->settings.threads;
  self->most_drivers = is_tiny ? 0 : PQ_MIN(CPU_DRIVERS, self->threads);
  *out = self;
  return PQ_OK;
}

void pq_pipeline_start_early(pq_pipeline *self, unsigned delay) {
  pthread_mutex_lock(&self->lock);
  self->delay = delay;
  wake_driver(self);
  pthread_mutex_unlock(&self->lock);
}

static bool has_failed(const pq_pipeline *self) {
  for (const pq_batch *batch = self->queue; batch; batch = batch->next) {
    if (batch->state == PQ_BATCH_DONE && batch->status != PQ_OK) return true;
  }
  return self->failure != PQ_OK || pq_batcher_has_failed(&self->batcher);
}

pq_resumption pq_pipeline_resume(pq_pipeline *self, const pq_filter *filter) {
  pq_turns_open();
  pthread_mutex_lock(&self->lock);
  while (self->is_planning) pthread_cond_wait(&self->has_batch, &self->lock);
  pq_resumption outcome = has_failed(self) ? PQ_EARLY_FAILED : PQ_EARLY_GOES_ON;
  if (outcome == PQ_EARLY_GOES_ON && filter &&
      !pq_batcher_narrow(&self->batcher, self->queue, filter))
    outcome = PQ_EARLY_WASTED;
  if (outcome == PQ_EARLY_GOES_ON) {
    self->delay = 0;
    for (const pq_batch *batch = self->queue; batch; batch = batch->next)
      admit_drivers(self, batch);
    pthread_cond_broadcast(&self->has_work);
  } else {
    __atomic_store_n(&self->stop, true, __ATOMIC_RELAXED);
  }
  pthread_mutex_unlock(&self->lock);
  pq_turns_close();
  return outcome;
}

static bool is_ready(const pq_pipeline *self) {
  return self->queue ? self->queue->state == PQ_BATCH_DONE : self->is_planned;
}

/* The lock is released meanwhile. */
static void announce_end(pq_pipeline *self) {
  pq_sink *sink = self->scan_state->sink;
  if (!self->is_planned || !self->uploads || !sink || !sink->near_end) return;
  self->uploads = false;
  pthread_mutex_unlock(&self->lock);
  sink->near_end(sink);
  pthread_mutex_lock(&self->lock);
}

/* Wait for the first batch, with the lock held. If the scan has no driver thread, because it is
 * tiny or none could be started, the work is done here. */
static pq_status wait_for_batch(pq_pipeline *self, const pq_watch *watch, pq_error *error) {
  for (announce_end(self); !is_ready(self); announce_end(self)) {
    if (self->driver_count == 0 && step(self)) continue;
    uint64_t until = pq_now_ns() + POLL_NS;
    struct timespec deadline = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
    pq_turns_open();
    pthread_cond_timedwait(&self->has_batch, &self->lock, &deadline);
    pthread_mutex_unlock(&self->lock);
    pq_turns_close();
    pq_status status = pq_watch_check(watch, error);
    pthread_mutex_lock(&self->lock);
    if (status != PQ_OK) return status;
  }
  pq_status status = self->queue ? self->queue->status : self->failure;
  if (status != PQ_OK) *error = self->queue ? self->queue->error : self->error;
  return status;
}

pq_status pq_pipeline_next(pq_pipeline *self, const pq_watch *watch, pq_batch **out,
                           pq_error *error) {
  /* Free the served batch before the next one becomes the first, since the first takes its memory
   * without waiting for the budget. */
  pthread_mutex_lock(&self->lock);
  pq_batch *served = self->is_serving ? self->queue : NULL;
  pthread_mutex_unlock(&self->lock);
  if (served && served->late_failure != PQ_OK) {
    *out = NULL;
    *error = served->error;
    return served->late_failure;
  }
  if (served && atomic_load(&served->references) == 1) pq_batch_reset(served);

  pthread_mutex_lock(&self->lock);
  if (served) {
    self->queue = served->next;
    self->served_count++;
  }
  wake_driver(self);
  pq_interrupt before = pq_interrupt_set((pq_interrupt){.watch = watch});
  pq_status status = wait_for_batch(self, watch, error);
  (void)pq_interrupt_set(before);
  *out = status == PQ_OK ? self->queue : NULL;
  self->is_serving = *out != NULL;
  pthread_mutex_unlock(&self->lock);
  pq_batch_release(served);
  return status;
}

void pq_pipeline_close(pq_pipeline *self) {
  if (!self) return;
  pthread_mutex_lock(&self->lock);
  __atomic_store_n(&self->stop, true, __ATOMIC_RELAXED);
  pthread_cond_broadcast(&self->has_work);
  pthread_mutex_unlock(&self->lock);
  pq_turns_open();
  for (unsigned i = 0; i < self->driver_count; i++) pthread_join(self->drivers[i], NULL);
  pq_turns_close();

  while (self->queue) {
    pq_batch *batch = self->queue;
    self->queue = batch->next;
    pq_batch_release(batch);
  }
  pq_batcher_close(&self->batcher);
  pthread_cond_destroy(&self->has_batch);
  pthread_cond_destroy(&self->has_work);
  pthread_mutex_destroy(&self->lock);
  pq_free(self);
}
