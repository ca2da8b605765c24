#include "exec/store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/workers.h"
#include "exec/feed.h"
#include "io/temporary.h"

enum { BUDGET_SHARE = 2, SMALLEST_BLOCK = 16 << 10, SMALLEST_MAPPING = 1 << 20 };

/* The space is claimed first: a full disk would otherwise be a signal at some later write. */
static bool spill(pq_store *store, size_t size, pq_buffer *out) {
  if (store->descriptor < 0) store->descriptor = pq_temporary_open();
  size = pq_round_up(PQ_MAX(size, store->spilled / 8), SMALLEST_MAPPING);
  off_t start = (off_t)store->spilled;
  if (store->descriptor < 0 || posix_fallocate(store->descriptor, start, (off_t)size) != 0) {
    return false;
  }
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, store->descriptor, start);
  if (memory == MAP_FAILED) return false;
  store->spilled += size;
  *out = (pq_buffer){.data = memory, .size = size};
  return true;
}

static pq_status add_block(pq_store *store, size_t needed, pq_error *error) {
  if (!pq_grow((void *)&store->blocks, &store->block_capacity, store->block_count + 1,
               sizeof *store->blocks)) {
    return pq_no_memory(error);
  }
  pq_buffer *block = &store->blocks[store->block_count];
  size_t size = PQ_MAX(needed, PQ_MAX(SMALLEST_BLOCK, store->account.used / 8));
  if (store->account.used + size <= store->room) {
    pq_status status = pq_buffer_take(&store->account, &pq_plain_memory, size, block, error);
    if (status != PQ_OK) return status;
  } else if (!store->may_spill || !spill(store, needed, block)) {
    return pq_fail(error, PQ_TOO_BIG, "no room to keep the rows");
  }
  store->block_count++;
  store->block_used = 0;
  return PQ_OK;
}

pq_status pq_store_take(pq_store *store, size_t size, void **out, pq_error *error) {
  if (!store->block_count ||
      store->block_used + size > store->blocks[store->block_count - 1].size) {
    pq_status status = add_block(store, size, error);
    if (status != PQ_OK) return status;
  }
  *out = store->blocks[store->block_count - 1].data + store->block_used;
  store->block_used += size;
  return PQ_OK;
}

static pq_status add_run(pq_store *store, const pq_rows *rows, pq_error *error) {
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

pq_status pq_store_open(const pq_scan_request *request, uint32_t most_rows, bool may_spill,
                        pq_stats *stats, pq_store **out, pq_error *error) {
  pq_store *store = *out = pq_malloc(sizeof *store);
  if (!store) return pq_no_memory(error);
  *store = (pq_store){.table = request->table,
                      .budget = {.pool = PQ_HOST_POOL, .limit = request->settings.host_memory},
                      .account = {.budget = &store->budget},
                      .may_spill = may_spill,
                      .descriptor = -1,
                      .fork_count = pq_fork_count()};
  store->room = pq_budget_unreserved(&store->budget) / BUDGET_SHARE;

  pq_scan *scan = NULL;
  pq_status status = pq_run_shape_init(&store->shape, request, error);
  if (status == PQ_OK) status = pq_scan_open(request, &scan, error);
  while (status == PQ_OK) {
    pq_rows rows;
    status = pq_scan_next(scan, &rows, error);
    if (status != PQ_OK || rows.count == 0) break;
    status = rows.count <= most_rows - store->row_count
                 ? add_run(store, &rows, error)
                 : pq_fail(error, PQ_TOO_BIG, "too many rows to keep");
    if (status == PQ_OK) status = pq_watch_check(&request->watch, error);
  }
  if (scan) pq_feed_count(stats, scan, store->account.used);
  pq_scan_close(scan);
  return status;
}

void pq_store_close(pq_store *store) {
  if (!store || store->fork_count != pq_fork_count()) return; /* a child's pools start empty */
  for (size_t i = 0; i < store->block_count; i++) {
    pq_buffer *block = &store->blocks[i];
    if (block->allocator) {
      pq_buffer_give(&store->account, block);
    } else {
      (void)munmap(block->data, block->size);
    }
  }
  pq_account_settle(&store->account);
  if (store->descriptor >= 0) (void)close(store->descriptor);
  pq_run_shape_free(&store->shape);
  pq_free(store->blocks);
  pq_free((void *)store->runs);
  pq_free(store->starts);
  pq_free(store);
}

uint32_t pq_store_find(const pq_store *store, uint32_t row) {
  uint32_t low = 0;
  for (uint32_t count = store->run_count; count > 1; count -= count / 2) {
    if (store->starts[low + count / 2] <= row) low += count / 2;
  }
  return low;
}
