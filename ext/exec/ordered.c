/* A round scans for the best rows past the last value served, keeps copies in a heap, and serves
 * them sorted. If it left rows out, it has all those before its last value but only some with that
 * value. So a scan for that value comes next, less the rows served, and then a larger round. */
#include "exec/ordered.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "base/workers.h"
#include "exec/run.h"

enum { GROWTH = 32, BUDGET_SHARE = 2, ENTRY_OVERHEAD = 32 /* in the allocator and the heap */ };
enum { LEAST_OF_KEPT = 64 }; /* in a round over kept rows, since the next would scan the files */

/* One block: this, the row, and the bytes of the key. */
typedef struct entry {
  pq_literal key; /* its type may be PQ_VALUE_NULL */
  int64_t rowid;
  size_t size;
} entry;

typedef enum phase { BEFORE_ROUND, IN_ROUND, IN_TIES, FINISHED } phase;

typedef struct ordered {
  pq_feed feed;
  pq_scan_request request; /* with the two arrays below */
  pq_run_shape shape;
  pq_condition *conditions; /* the caller's, and room for one on the last value */
  pq_edge edges[2];
  phase phase;

  entry **heap; /* the worst first while it fills; then sorted */
  size_t count, capacity, served;
  size_t wanted; /* by this round; it shrinks if memory is short */
  entry *last;   /* of the round before */

  pq_repeat *repeat;
  pq_lookup *kept;
  pq_scan *scan;
  pq_rows ties; /* from the scan for the last value */
  uint32_t tie;

  pq_budget budget;
  pq_account account;
  uint64_t size; /* of the entries */
  unsigned fork_count;
  pq_stats stats;
} ordered;

static int compare_keys(const ordered *self, const pq_literal *a, const pq_literal *b) {
  int order = a->type == PQ_VALUE_NULL || b->type == PQ_VALUE_NULL
                  ? (a->type != PQ_VALUE_NULL) - (b->type != PQ_VALUE_NULL)
                  : pq_literal_compare(a, b);
  return self->request.top.is_descending ? -order : order;
}

static bool is_after(const ordered *self, const entry *a, const entry *b) {
  int order = compare_keys(self, &a->key, &b->key);
  return order ? order > 0 : a->rowid > b->rowid;
}

static void push(ordered *self, entry *added) {
  size_t at = self->count++;
  for (; at > 0 && is_after(self, added, self->heap[(at - 1) / 2]); at = (at - 1) / 2) {
    self->heap[at] = self->heap[(at - 1) / 2];
  }
  self->heap[at] = added;
}

static entry *pop(ordered *self) {
  entry **heap = self->heap;
  entry *worst = heap[0];
  entry *moved = heap[--self->count];
  size_t at = 0;
  for (size_t child = 1; child < self->count; at = child, child = 2 * at + 1) {
    child += child + 1 < self->count && is_after(self, heap[child + 1], heap[child]);
    if (!is_after(self, heap[child], moved)) break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
  return worst;
}

static void drop(ordered *self, entry *dropped) {
  if (dropped) self->size -= dropped->size;
  pq_free(dropped);
}

static pq_status keep(ordered *self, const pq_rows *rows, uint32_t row, pq_literal key,
                      pq_error *error) {
  pq_rows one = pq_rows_show_row(&self->shape, rows, row);
  size_t size = sizeof(entry) + pq_run_size(&self->shape, &one);
  bool has_room = pq_grow((void *)&self->heap, &self->capacity, self->count + 1, sizeof(entry *));
  entry *added = has_room ? pq_malloc(size + key.size) : NULL;
  if (!added) return pq_no_memory(error);
  pq_run_copy(&self->shape, &one, added + 1);
  if (key.bytes) key.bytes = memcpy((uint8_t *)added + size, key.bytes, key.size);
  *added = (entry){key, one.first_rowid, size + key.size + ENTRY_OVERHEAD};
  self->size += added->size;
  push(self, added);

  if (self->count > self->wanted) drop(self, pop(self));
  while (self->count > 1 && self->size > self->budget.limit / BUDGET_SHARE) {
    drop(self, pop(self));
    self->wanted = self->count;
  }
  return PQ_OK;
}

static pq_status rank(ordered *self, const pq_rows *rows, uint32_t start, pq_error *error) {
  uint32_t column = self->request.top.column;
  pq_status status = PQ_OK;
  for (uint32_t row = start; status == PQ_OK && row < rows->count; row++) {
    pq_value cell;
    status =
        pq_rows_cell(self->request.table, rows, column, rows->columns[column], row, &cell, error);
    if (status != PQ_OK) break;
    pq_literal key = pq_literal_collated(self->request.top.collation, &cell);
    if (self->count < self->wanted || compare_keys(self, &key, &self->heap[0]->key) < 0) {
      status = keep(self, rows, row, key, error);
    }
  }
  self->stats.rows_ranked += rows->count - start;
  (void)pq_account_reserve(&self->account, self->size, true);
  return status;
}

/* For the rows that tie with the last value, or those after it. */
static pq_condition bound(ordered *self, bool wants_ties) {
  pq_condition condition = {.column = self->request.top.column,
                            .edges = self->edges,
                            .collation = self->request.top.collation};
  bool is_descending = self->request.top.is_descending;
  pq_literal value = self->last->key;
  if (value.type == PQ_VALUE_NULL) {
    condition.keeps_null = wants_ties;
    condition.starts_inside = !wants_ties && !is_descending;
    return condition;
  }
  self->edges[0] = (pq_edge){value, !wants_ties && !is_descending};
  self->edges[1] = (pq_edge){value, true};
  condition.edge_count = wants_ties ? 2 : 1;
  condition.starts_inside = condition.keeps_null = !wants_ties && is_descending;
  return condition;
}

static pq_status open_scan(ordered *self, bool wants_ties, pq_error *error) {
  pq_scan_request request = self->request;
  request.top.count = wants_ties ? 0 : (uint32_t)self->wanted;
  if (self->last) {
    self->conditions[request.condition_count++] = bound(self, wants_ties);
    request.watch.warn = NULL;
  }
  return pq_scan_open(&request, &self->scan, error);
}

static void close_scan(ordered *self) {
  if (self->scan) pq_feed_count(&self->stats, self->scan, self->size);
  pq_scan_close(self->scan);
  self->scan = NULL;
}

static pq_status rank_kept(ordered *self, pq_error *error) {
  pq_repeat_stats(self->repeat, &self->stats);
  self->wanted = PQ_MAX(self->wanted, LEAST_OF_KEPT);
  pq_status status = PQ_OK;
  while (status == PQ_OK) {
    pq_found found;
    status = pq_lookup_next(self->kept, &found, error);
    if (!found.run) break;
    pq_rows rows = pq_run_show(&self->kept->store->shape, found.run);
    rows.count = found.end;
    status = rank(self, &rows, found.start, error);
  }
  return status;
}

static pq_status rank_scanned(ordered *self, pq_error *error) {
  if (!self->last) self->stats.scans = self->repeat->stats.scans;
  pq_status status = open_scan(self, false, error);
  for (pq_rows rows = {.count = 1}; status == PQ_OK && rows.count > 0;) {
    status = pq_scan_next(self->scan, &rows, error);
    if (status == PQ_OK) status = rank(self, &rows, 0, error);
    if (status == PQ_OK) status = pq_watch_check(&self->request.watch, error);
  }
  if (self->scan && !self->last) pq_repeat_charge(self->repeat, self->scan);
  close_scan(self);
  return status;
}

static pq_status run_round(ordered *self, pq_error *error) {
  pq_status status = self->kept && !self->last ? rank_kept(self, error) : rank_scanned(self, error);
  size_t count = self->count;
  while (self->count > 0) {
    entry *worst = pop(self);
    self->heap[self->count] = worst;
  }
  self->count = count;
  self->served = 0;
  self->phase = IN_ROUND;
  return status;
}

/* The rows served with the last value end the heap, by rowid, as the scan will meet them. */
static pq_status start_ties(ordered *self, pq_error *error) {
  drop(self, self->last);
  self->last = self->heap[self->count - 1];
  while (self->served > 0 &&
         compare_keys(self, &self->heap[self->served - 1]->key, &self->last->key) == 0) {
    self->served--;
  }
  self->ties.count = self->tie = 0;
  self->phase = IN_TIES;
  return open_scan(self, true, error);
}

static void empty_heap(ordered *self) {
  for (size_t i = 0; i < self->count; i++) {
    if (self->heap[i] != self->last) drop(self, self->heap[i]);
  }
  self->count = 0;
}

/* One step, which may give no row. */
static pq_status next_tie(ordered *self, pq_rows *rows, pq_error *error) {
  if (self->tie < self->ties.count) {
    uint32_t row = self->tie++;
    int64_t rowid = pq_rows_rowid(&self->ties, row);
    /* Kept rows may have included some that the scan drops. */
    while (self->served < self->count && self->heap[self->served]->rowid < rowid) self->served++;
    if (self->served < self->count && self->heap[self->served]->rowid == rowid) {
      self->served++;
    } else {
      *rows = pq_rows_show_row(&self->shape, &self->ties, row);
    }
    return PQ_OK;
  }
  self->tie = 0;
  pq_status status = pq_scan_next(self->scan, &self->ties, error);
  if (status != PQ_OK || self->ties.count > 0) return status;
  close_scan(self);
  empty_heap(self);
  self->wanted = PQ_MIN(self->wanted * GROWTH, UINT32_MAX);
  self->phase = BEFORE_ROUND;
  return PQ_OK;
}

static pq_status next_rows(pq_feed *feed, pq_rows *rows, pq_error *error) {
  ordered *self = (ordered *)feed;
  pq_status status = PQ_OK;
  *rows = (pq_rows){0};
  while (status == PQ_OK && rows->count == 0 && self->phase != FINISHED) {
    if (self->phase == BEFORE_ROUND) {
      status = run_round(self, error);
    } else if (self->phase == IN_TIES) {
      status = next_tie(self, rows, error);
    } else if (self->served < self->count) {
      *rows = pq_run_show(&self->shape, (const void *)(self->heap[self->served++] + 1));
    } else if (self->count == self->wanted) {
      status = start_ties(self, error);
    } else {
      self->phase = FINISHED;
    }
  }
  return status;
}

static void give_stats(pq_feed *feed, pq_stats *out) {
  ordered *self = (ordered *)feed;
  *out = self->stats;
  if (self->scan) pq_feed_count(out, self->scan, self->size);
}

static void close_feed(pq_feed *feed) {
  ordered *self = (ordered *)feed;
  pq_scan_close(self->scan);
  empty_heap(self);
  drop(self, self->last);
  if (self->fork_count == pq_fork_count()) pq_account_settle(&self->account);
  pq_run_shape_free(&self->shape);
  pq_free((void *)self->heap);
  pq_free(self->conditions);
  pq_free(self);
}

pq_status pq_ordered_open(const pq_scan_request *request, pq_repeat *repeat, pq_lookup *kept,
                          pq_feed **out, pq_error *error) {
  ordered *self = pq_malloc(sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (ordered){.feed = {next_rows, give_stats, close_feed},
                    .request = *request,
                    .repeat = repeat,
                    .kept = kept,
                    .conditions = pq_calloc(request->condition_count + 1, sizeof(pq_condition)),
                    .wanted = PQ_MAX(request->top.count, 1),
                    .budget = {.pool = PQ_HOST_POOL, .limit = request->settings.host_memory},
                    .account = {.budget = &self->budget},
                    .fork_count = pq_fork_count()};
  pq_status status =
      self->conditions ? pq_run_shape_init(&self->shape, request, error) : pq_no_memory(error);
  if (status != PQ_OK) {
    close_feed(&self->feed);
    return status;
  }
  for (uint32_t i = 0; i < request->condition_count; i++) {
    self->conditions[i] = request->conditions[i];
  }
  self->request.conditions = self->conditions;
  self->request.columns = self->shape.columns;
  self->request.url_copies = NULL;
  *out = &self->feed;
  return PQ_OK;
}
