/* A round runs a query with an OFFSET and a LIMIT. If rows are wanted past its end, another round
 * follows. The order is total and the snapshot holds the files, so the rounds fit together.
 *
 * A round of a DISTINCT covers a range of rowids instead. The ranges grow while they bring ever
 * more rows, because a LIMIT that SQLite does not tell of may then be met soon. */
#include "exec/ordered_scan.h"

#include <string.h>

#include "base/memory.h"
#include "exec/answer.h"
#include "scan/pages/row_group.h"
#include "scan/prune/folders.h"

enum {
  SECOND_ROUND_ROWS = 1024,
  ROUND_GROWTH = 32,
  LARGEST_ROUND_SHARE = 64, /* of the rows; a larger round costs too much of sorting them all */
  RANGE_GROWTH = 8,
  FEW_DISTINCT_ROWS = 128, /* if the first range has no more, the next has all the rest */
};

typedef struct ordered_scan {
  pq_feed feed;
  pq_scan_request request;
  pq_snapshot narrow; /* see scan/prune/folders.h */
  pq_scan_order order;
  pq_repeat *repeat;
  pq_run_shape shape;

  pq_query query;    /* of the round */
  pq_answer *answer; /* NULL between rounds */
  uint64_t served, round_end;
  const pq_cell *cells; /* of the rows last given */
  pq_stats stats;       /* of the rounds that have ended */

  /* Only for a DISTINCT. */
  pq_condition *conditions; /* the caller's, and then the range */
  pq_edge range[2];
  uint32_t first_file;
  uint64_t position; /* about how many rows lie before the end of the range */
  uint64_t few_rows; /* if the round gives no more, the next has all the rest */
} ordered_scan;

static void end_round(ordered_scan *self) {
  if (self->answer) {
    pq_stats stats;
    pq_answer_stats(self->answer, &stats);
    if (self->conditions) stats.files_skipped += self->stats.files_skipped;
    pq_feed_count(&self->stats, &stats, 0);
    /* A sort has met every file, and so has warned of all that are skipped. */
    if (!self->conditions) self->request.watch.warn = NULL;
  }
  pq_answer_close(self->answer);
  self->answer = NULL;
  pq_scan_query_free(&self->query);
}

/* No step of such a query needs SQLite's help, so there is no fallback. */
static pq_status start_round(ordered_scan *self, pq_error *error) {
  const pq_scan_request *request = &self->request;
  uint64_t limit = self->round_end == PQ_NO_LIMIT ? PQ_NO_LIMIT : self->round_end - self->served;
  pq_status status =
      pq_scan_query_make(request, &self->order, self->served, limit, &self->query, error);
  if (status != PQ_OK) return status;
  pq_table_access tables = pq_access_to_one_table(request->snapshot);
  return pq_answer_open(&self->query, &tables, true, &request->settings, request->length_limit,
                        NULL, &request->watch, &self->answer, error);
}

/* A reader with a limit goes on only because it drops rows, so it may soon have enough. */
static uint64_t next_round_end(const ordered_scan *self) {
  if (self->served < SECOND_ROUND_ROWS) return self->served + SECOND_ROUND_ROWS;
  uint64_t end = self->served * ROUND_GROWTH;
  bool is_small = end <= self->request.table->row_count / LARGEST_ROUND_SHARE;
  return self->order.may_end_early && is_small ? end : PQ_NO_LIMIT;
}

static pq_status next_rows(pq_feed *feed, pq_rows *rows, pq_error *error) {
  ordered_scan *self = (ordered_scan *)feed;
  *rows = (pq_rows){0};
  if (self->served == self->round_end) {
    end_round(self);
    self->round_end = next_round_end(self);
  }
  size_t count = 0;
  pq_status status = self->answer ? PQ_OK : start_round(self, error);
  if (status == PQ_OK) status = pq_answer_next(self->answer, &self->cells, &count, error);
  if (status != PQ_OK) return status;
  *rows = pq_cells_show(&self->shape, self->cells, self->query.column_count, (uint32_t)count);
  self->served += count;
  return PQ_OK;
}

static pq_condition *range_condition(const ordered_scan *self) {
  return &self->conditions[self->request.condition_count - 1];
}

/* The files' sizes are not known yet, so this takes them to be equal. Any guess gives right rows.
 */
static uint64_t rows_per_file(const ordered_scan *self) {
  return self->request.table->row_count / PQ_MAX(self->request.snapshot->paths.count, 1) + 1;
}

/* Start the range where the last one ended. Only the first file is split, so a bad file that is
 * skipped is met by one round. */
static void advance_range(ordered_scan *self, bool takes_rest) {
  self->range[0] = self->range[1];
  takes_rest |= self->position >= self->request.table->row_count / 2 / RANGE_GROWTH;
  range_condition(self)->edge_count = takes_rest ? 1 : 2;
  if (takes_rest) return;
  self->position *= RANGE_GROWTH;
  uint64_t per_file = rows_per_file(self);
  uint32_t file = (uint32_t)(self->position / per_file);
  int64_t end =
      file > self->first_file ? pq_rowid(file + 1, 0) : pq_rowid(file, self->position % per_file);
  self->range[1].value.integer = PQ_MAX(end, self->range[0].value.integer);
}

static pq_status next_distinct(pq_feed *feed, pq_rows *rows, pq_error *error) {
  ordered_scan *self = (ordered_scan *)feed;
  for (;;) {
    pq_status status = next_rows(feed, rows, error);
    if (status != PQ_OK || rows->count > 0 || range_condition(self)->edge_count == 1) return status;
    end_round(self);
    advance_range(self, self->served <= self->few_rows);
    self->few_rows = 2 * self->served;
    self->served = 0;
  }
}

static void locate(pq_feed *feed, uint32_t row, int64_t *rowid, const char **path) {
  const ordered_scan *self = (ordered_scan *)feed;
  *rowid = self->cells[((size_t)row + 1) * self->query.column_count - 1].integer;
  *path = self->request.snapshot->paths.items[pq_rowid_file(*rowid)];
}

static void give_stats(pq_feed *feed, pq_stats *out) {
  ordered_scan *self = (ordered_scan *)feed;
  pq_stats round = {.files_skipped = self->stats.files_skipped};
  if (self->answer) pq_answer_stats(self->answer, &round);
  if (self->answer && self->conditions) round.files_skipped += self->stats.files_skipped;
  *out = self->stats;
  pq_feed_count(out, &round, 0);
  out->scans += self->repeat->stats.scans;
}

static void close_feed(pq_feed *feed) {
  ordered_scan *self = (ordered_scan *)feed;
  end_round(self);
  pq_repeat_charge(self->repeat, &self->stats);
  pq_run_shape_free(&self->shape);
  pq_snapshot_free(&self->narrow);
  pq_free(self->conditions);
  pq_free(self);
}

pq_status pq_ordered_scan_open(const pq_scan_request *request, const pq_scan_order *order,
                               uint64_t expected, pq_repeat *repeat, pq_feed **out,
                               pq_error *error) {
  ordered_scan *self = pq_malloc(sizeof *self);
  if (!self) return pq_no_memory(error);
  *self = (ordered_scan){.feed = {next_rows, give_stats, close_feed, locate},
                         .request = *request,
                         .order = *order,
                         .repeat = repeat,
                         .round_end = PQ_MAX(expected, 1)};
  repeat->is_sorted = order->count > 0;
  pq_status status = pq_run_shape_init(&self->shape, request, error);
  self->request.columns = self->shape.columns;
  if (status == PQ_OK) status = pq_prune_folders(&self->request, &self->narrow, error);
  if (status == PQ_OK) {
    *out = &self->feed;
  } else {
    close_feed(&self->feed);
  }
  return status;
}

pq_status pq_distinct_scan_open(const pq_scan_request *request, int64_t first_rowid,
                                pq_repeat *repeat, pq_feed **out, pq_error *error) {
  uint32_t count = request->condition_count;
  pq_condition *conditions = pq_calloc(count + 1, sizeof *conditions);
  if (!conditions) return pq_no_memory(error);
  pq_status status =
      pq_ordered_scan_open(request, &(pq_scan_order){0}, PQ_NO_LIMIT, repeat, out, error);
  if (status != PQ_OK) {
    pq_free(conditions);
    return status;
  }
  ordered_scan *self = (ordered_scan *)*out;
  if (count > 0) memcpy(conditions, request->conditions, count * sizeof *conditions);
  conditions[count] = (pq_condition){.column = PQ_COLUMN_ROWID, .edges = self->range};
  self->feed.next = next_distinct;
  self->request.conditions = self->conditions = conditions;
  self->request.condition_count++;
  self->few_rows = FEW_DISTINCT_ROWS;
  uint32_t file = self->first_file = pq_rowid_file(first_rowid);
  self->position = file * rows_per_file(self) + (uint64_t)(first_rowid - pq_rowid(file, 0));
  self->range[1].value = (pq_literal){.type = PQ_VALUE_INTEGER, .integer = first_rowid};
  advance_range(self, false);
  return PQ_OK;
}
