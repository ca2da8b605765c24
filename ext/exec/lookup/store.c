#include "exec/lookup/store.h"

#include "base/memory.h"
#include "base/workers.h"
#include "exec/lookup/folding.h"

enum { SMALLEST_BLOCK = 16 << 10 };

pq_store *pq_store_create(const pq_table *table, const pq_settings *settings, unsigned share) {
  pq_store *store = pq_malloc(sizeof *store);
  if (!store) return NULL;
  *store = (pq_store){.table = table,
                      .budget = {.pool = PQ_HOST_POOL, .limit = settings->host_memory},
                      .account = {.budget = &store->budget},
                      .fork_count = pq_fork_count()};
  store->room = pq_budget_unreserved(&store->budget) / share;
  return store;
}

void pq_store_close(pq_store *store) {
  if (!store || store->fork_count != pq_fork_count()) return; /* a child's pools start empty */
  for (size_t i = 0; i < store->block_count; i++)
    pq_buffer_give(&store->account, &store->blocks[i]);
  pq_account_settle(&store->account);
  pq_spill_close(&store->spill);
  pq_run_shape_free(&store->shape);
  pq_free(store->blocks);
  pq_free((void *)store->runs);
  pq_free(store->starts);
  pq_free(store);
}

static pq_status add_block(pq_store *store, size_t needed, pq_error *error) {
  if (!pq_grow((void *)&store->blocks, &store->block_capacity, store->block_count + 1,
               sizeof *store->blocks)) {
    return pq_no_memory(error);
  }
  needed = PQ_MAX(needed, SMALLEST_BLOCK);
  pq_buffer block = {.size = PQ_MAX(needed, store->account.used / 8)};
  pq_status status = PQ_OK;
  if (store->account.used + block.size <= store->room) {
    status = pq_buffer_take(&store->account, &pq_plain_memory, block.size, &block, error);
    if (status == PQ_OK) store->blocks[store->block_count++] = block;
  } else if (store->may_spill) {
    pq_spill_part part = {0};
    status = pq_spill_take(&store->spill, needed, 1, &part, error);
    if (status == PQ_OK) pq_spill_prepare(&part);
    block = (pq_buffer){.data = part.memory, .size = needed};
  } else {
    status = pq_fail(error, PQ_TOO_BIG, "no room to keep the rows");
  }
  store->free = block.data;
  store->free_size = status == PQ_OK ? block.size : 0;
  return status;
}

/* A child shares the temporary file with its parent, and so must not write there. */
pq_status pq_store_take(pq_store *store, size_t size, void **out, pq_error *error) {
  if (store->fork_count != pq_fork_count()) return pq_scan_fail_inherited(store->table, error);
  size = pq_round_up(size, sizeof(pq_cell));
  if (size >= store->free_size) {
    pq_status status = add_block(store, size, error);
    if (status != PQ_OK) return status;
  }
  *out = store->free;
  store->free += size;
  store->free_size -= size;
  return PQ_OK;
}

pq_status pq_store_add(pq_store *store, const pq_rows *rows, pq_error *error) {
  if (rows->count >= UINT32_MAX - store->row_count) {
    return pq_fail(error, PQ_TOO_BIG, "too many rows to keep for a join: the limit is 4 billion");
  }
  size_t count = store->run_count + 1;
  if (!pq_grow((void *)&store->runs, &store->run_capacity, count, sizeof(const pq_run *)) ||
      !pq_grow((void *)&store->starts, &store->start_capacity, count, sizeof *store->starts)) {
    return pq_no_memory(error);
  }
  void *memory = NULL;
  pq_status status = pq_store_take(store, pq_run_size(&store->shape, rows), &memory, error);
  if (status != PQ_OK) return status;
  store->runs[store->run_count] = pq_run_copy(&store->shape, rows, memory);
  store->starts[store->run_count++] = store->row_count;
  store->row_count += rows->count;
  return PQ_OK;
}

pq_status pq_store_convert(const pq_store *store, const pq_run *run, uint32_t row,
                           const pq_condition *condition, pq_value *cell, pq_literal *out,
                           pq_error *error) {
  const pq_vector *vector = pq_store_vector(store, run, condition->column);
  pq_status status =
      pq_rows_cell(store->table, &run->rows, condition->column, vector, row, cell, error);
  if (status == PQ_OK) *out = pq_folded_subject(condition, cell);
  return status;
}
