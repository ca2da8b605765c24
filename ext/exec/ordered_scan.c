/* A round runs a query with an OFFSET and a LIMIT. If rows are wanted past its end, another round
 * follows. The order is total and the snapshot holds the files, so the rounds fit together. */
#include "exec/ordered_scan.h"

#include "base/memory.h"
#include "exec/answer.h"
#include "scan/row_group.h"

enum { SECOND_ROUND_ROWS = 1024 };

typedef struct ordered_scan {
  pq_feed feed;
  pq_scan_request request;
  pq_scan_order order;
  pq_repeat *repeat;
  pq_run_shape shape;

  pq_query query;    /* of the round */
  pq_answer *answer; /* NULL between rounds */
  uint64_t served, round_end;
  const pq_cell *cells; /* of the rows last given */
  pq_stats stats;       /* of the rounds that have ended */
} ordered_scan;

static void end_round(ordered_scan *self) {
  if (self->answer) {
    pq_stats stats;
    pq_answer_stats(self->answer, &stats);
    pq_feed_count(&self->stats, &stats, 0);
    self->request.watch.warn = NULL; /* it has been told of the files that are skipped */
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
  return pq_answer_open(&self->query, request->snapshot, &request->settings, request->length_limit,
                        NULL, &request->watch, &self->answer, error);
}

static pq_status next_rows(pq_feed *feed, pq_rows *rows, pq_error *error) {
  ordered_scan *self = (ordered_scan *)feed;
  *rows = (pq_rows){0};
  if (self->served == self->round_end) {
    end_round(self);
    self->round_end =
        self->served < SECOND_ROUND_ROWS ? self->served + SECOND_ROUND_ROWS : PQ_NO_LIMIT;
  }
  size_t count = 0;
  pq_status status = self->answer ? PQ_OK : start_round(self, error);
  if (status == PQ_OK) status = pq_answer_next(self->answer, &self->cells, &count, error);
  if (status != PQ_OK) return status;
  *rows = pq_cells_show(&self->shape, self->cells, self->query.column_count, (uint32_t)count);
  self->served += count;
  return PQ_OK;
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
  *out = self->stats;
  pq_feed_count(out, &round, 0);
  out->scans += self->repeat->stats.scans;
}

static void close_feed(pq_feed *feed) {
  ordered_scan *self = (ordered_scan *)feed;
  end_round(self);
  pq_repeat_charge(self->repeat, &self->stats);
  pq_run_shape_free(&self->shape);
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
  pq_status status = pq_run_shape_init(&self->shape, request, error);
  self->request.columns = self->shape.columns;
  if (status == PQ_OK) {
    *out = &self->feed;
  } else {
    close_feed(&self->feed);
  }
  return status;
}
