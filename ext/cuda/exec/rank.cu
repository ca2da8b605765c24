/* Ranking counted values. They are sorted by the number of their group and then by value, so no key
 * is compared, and their counts are added up in that order. */
#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"
#include "expr/numbers.h"

namespace {

struct alignas(16) item {
  double value;
  uint32_t group, row;
};

struct item_order {
  __device__ bool operator()(const item &a, const item &b) const {
    return a.group != b.group ? a.group < b.group : a.value < b.value;
  }
};

struct ranking {
  pq_column values;
  const uint64_t *counts;
  const uint32_t *groups; /* NULL if there is one */
  item *items;
  uint32_t row_count, span; /* each block adds up `span` items, a multiple of PQ_THREADS */
  uint64_t *group_starts;   /* the sum of the counts before each group, and then that of all */
  uint64_t *ranks, *totals;

  __device__ uint32_t group_of(uint32_t row) const { return groups ? groups[row] : 0; }
  __device__ uint64_t count_at(uint32_t place) const {
    return place < row_count ? counts[items[place].row] : 0;
  }
};

/* Grid: any number of blocks, whose threads take the rows in turn. */
__global__ void __launch_bounds__(PQ_THREADS) list_values(ranking all) {
  for (uint32_t row = pq_thread_number(); row < all.row_count; row += pq_thread_count()) {
    pq_cell cell = pq_column_at(&all.values, row);
    all.items[row] = {cell.type == PQ_CELL_NULL ? 0 : pq_number_as_real(cell), all.group_of(row),
                      row};
  }
}

/* Grid: one block a span. */
__global__ void __launch_bounds__(PQ_THREADS) add_spans(ranking all, uint64_t *sums) {
  __shared__ pq_scan64::TempStorage scratch;
  uint64_t own = 0, sum = 0;
  for (uint32_t i = threadIdx.x; i < all.span; i += PQ_THREADS)
    own += all.count_at(blockIdx.x * all.span + i);
  pq_scan64(scratch).ExclusiveSum(own, own, sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

/* Give each row the sum of all the counts before it, in any group.
 * Grid: one block a span. Thread t takes item t of each tile.
 * Sync: a barrier ends each tile. */
__global__ void __launch_bounds__(PQ_THREADS) scan_spans(ranking all, const uint64_t *starts) {
  __shared__ pq_scan64::TempStorage scratch;
  uint64_t start = starts[blockIdx.x];
  for (uint32_t tile = 0; tile < all.span; tile += PQ_THREADS) {
    uint32_t place = blockIdx.x * all.span + tile + threadIdx.x;
    uint64_t count = all.count_at(place), before = 0, sum = 0;
    pq_scan64(scratch).ExclusiveSum(count, before, sum);
    before += start;
    start += sum;
    if (place < all.row_count) {
      item own = all.items[place];
      all.ranks[own.row] = before;
      if (place == 0) all.group_starts[0] = 0;
      if (place + 1 == all.row_count || all.items[place + 1].group != own.group)
        all.group_starts[own.group + 1] = before + count;
    }
    __syncthreads();
  }
}

/* Grid: any number of blocks, whose threads take the rows in turn. */
__global__ void __launch_bounds__(PQ_THREADS) rank_in_groups(ranking all) {
  for (uint32_t row = pq_thread_number(); row < all.row_count; row += pq_thread_count()) {
    const uint64_t *starts = all.group_starts + all.group_of(row);
    all.ranks[row] -= starts[0];
    all.totals[row] = starts[1] - starts[0];
  }
}

pq_group_numbers find_groups(pq_workspace &space, const pq_chunk *counted, uint32_t key_count) {
  uint32_t *keys = space.take_on_host<uint32_t>(key_count);
  if (!space.ok()) return {};
  for (uint32_t k = 0; k < key_count; k++) keys[k] = k;
  pq_device_rows rows = {nullptr, counted->columns, nullptr,
                         nullptr, key_count,        counted->row_count};
  return pq_find_groups(space, rows, keys, key_count);
}

}  // namespace

pq_chunk *pq_rank_values(pq_workspace &space, const pq_chunk *counted) {
  uint32_t key_count = counted->column_count - 2, row_count = counted->row_count;
  pq_group_numbers groups = find_groups(space, counted, key_count);
  const pq_column integers = pq_column_for(PQ_TYPE_BIT(PQ_CELL_INTEGER));
  const pq_column like[PQ_RANK_COLUMNS] = {integers, integers};
  pq_chunk *ranks = space.place(pq_chunk_create(like, PQ_RANK_COLUMNS, row_count));
  if (!ranks) return nullptr;

  uint32_t blocks = pq_row_blocks(row_count);
  ranking all = {counted->columns[key_count],
                 counted->columns[key_count + 1].words,
                 groups.of_rows,
                 space.take<item>(row_count),
                 row_count,
                 (row_count + blocks * PQ_THREADS - 1) / (blocks * PQ_THREADS) * PQ_THREADS,
                 space.take<uint64_t>(groups.firsts.count + 1),
                 ranks->columns[PQ_RANK_OF_VALUE].words,
                 ranks->columns[PQ_TOTAL_OF_GROUP].words};
  space.runner.launch(list_values, blocks, all);
  space.sort(all.items, row_count, item_order{});

  uint64_t *device_sums = space.take<uint64_t>(blocks);
  space.runner.launch(add_spans, blocks, all, device_sums);
  const uint64_t *sums = space.download(device_sums, blocks);
  uint64_t *starts = space.take_on_host<uint64_t>(blocks);
  if (!space.ok()) return nullptr;
  for (uint32_t i = 1; i < blocks; i++) starts[i] = starts[i - 1] + sums[i - 1];
  space.runner.launch(scan_spans, blocks, all, space.upload(starts, blocks));
  space.runner.launch(rank_in_groups, blocks, all);
  space.wait();
  return ranks;
}
