#include "scan/fetcher.h"

#include "base/memory.h"

enum { SHORTEST_STREAK = 4 }; /* fetching ahead starts only after this many neighbouring columns */

/* The next column that the scan does not read, or the table's column count. The search does not go
 * from the visible columns to the hidden ones, since SELECT * stops there too. */
static uint32_t following(const pq_fetcher *self, uint32_t column) {
  const pq_table *table = self->request->table;
  uint32_t next = column + 1;
  while (next < table->column_count && self->running[next]) next++;
  bool is_alike =
      next < table->column_count && table->columns[next].hidden == table->columns[column].hidden;
  return is_alike ? next : table->column_count;
}

static void drop_block(pq_fetcher *self) {
  pq_pipeline_close(self->pipeline);
  self->pipeline = NULL;
  self->count = 0;
}

/* Fetch `column`, and the columns that are likely to be asked for next, up to `most` in all. */
static pq_status fetch_block(pq_fetcher *self, uint32_t column, uint8_t url_copy, uint32_t most,
                             pq_error *error) {
  const pq_table *table = self->request->table;
  drop_block(self);
  uint32_t count = 0;
  for (; count < most && column < table->column_count; column = following(self, column)) {
    self->columns[count++] = column;
  }
  const uint8_t url_copies[PQ_MOST_FETCHED] = {url_copy};
  pq_projection projection = {table, self->columns, count, url_copies, NULL};
  pq_batch *batch = NULL;
  pq_status status =
      pq_pipeline_open(self->scan_state, &projection, &self->range, &self->pipeline, error);
  if (status == PQ_OK)
    status = pq_pipeline_next(self->pipeline, &self->request->watch, &batch, error);
  if (status != PQ_OK) return status;
  if (batch->late_failure != PQ_OK) {
    *error = batch->error;
    return batch->late_failure;
  }
  self->vectors = batch->vectors;
  self->count = count;
  return PQ_OK;
}

pq_status pq_fetcher_get(pq_fetcher *fetcher, const pq_range *range, uint32_t column,
                         uint8_t url_copy, const pq_vector **out, pq_error *error) {
  if (url_copy || range->input != fetcher->range.input ||
      range->first_row != fetcher->range.first_row) {
    pq_fetcher_clear(fetcher);
    fetcher->range = *range;
    fetcher->range.is_one_row = true;
  } else if (column != fetcher->last) {
    fetcher->streak = column == following(fetcher, fetcher->last) ? fetcher->streak + 1 : 0;
  }
  fetcher->last = column;

  pq_projection block = {.columns = fetcher->columns, .column_count = fetcher->count};
  uint32_t place = pq_projection_find(&block, column);
  if (place == fetcher->count) {
    uint32_t streak = fetcher->streak;
    uint32_t most = streak < SHORTEST_STREAK ? 1 : PQ_MIN(streak, PQ_MOST_FETCHED);
    pq_status status = fetch_block(fetcher, column, url_copy, most, error);
    if (status != PQ_OK && status != PQ_STOPPED && most > 1) {
      fetcher->streak = 0;
      status = fetch_block(fetcher, column, url_copy, 1, error);
    }
    if (status != PQ_OK) return status;
    place = 0;
  }
  *out = &fetcher->vectors[place];
  return PQ_OK;
}

void pq_fetcher_clear(pq_fetcher *fetcher) {
  drop_block(fetcher);
  fetcher->range.input = NULL;
  fetcher->streak = 0;
}
