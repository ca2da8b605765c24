/* The methods of job/unnest_methods.h. The work is shared out by the rows that come out, so one
 * long list occupies every thread. */
#include "cuda/exec/unnest.cuh"

#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"

namespace {

struct span_total {
  pq_word row_count;
  uint32_t has_blank;
};

/* Put how many rows each gives in its `starts`.
 * Grid: a block to `span` rows, which its threads take in turn.
 * Sync: the sums end with barriers, which every thread reaches. */
__global__ void __launch_bounds__(PQ_THREADS)
    count_elements(pq_expansion lists, uint32_t span, span_total *totals) {
  __shared__ pq_scan64::TempStorage scratch;
  uint32_t end = min((blockIdx.x + 1) * span, lists.walk.count);
  uint64_t own = 0, before = 0, total = 0;
  bool has_blank = false;
  for (uint32_t row = blockIdx.x * span + threadIdx.x; row < end; row += PQ_THREADS)
    own += lists.starts[row] = pq_expand_row(&lists, row, &has_blank);
  pq_scan64(scratch).ExclusiveSum(own, before, total);
  uint32_t blanks = pq_block_sum(has_blank);
  if (threadIdx.x == 0) totals[blockIdx.x] = {total, blanks};
}

/* Turn those counts into starts, and write the one after the last row.
 * Grid: as before. Thread t takes row t of each tile.
 * Sync: a barrier ends each tile. */
__global__ void __launch_bounds__(PQ_THREADS)
    sum_counts(uint32_t *starts, uint32_t count, uint32_t span, const uint32_t *span_starts) {
  __shared__ pq_scan32::TempStorage scratch;
  uint32_t start = span_starts[blockIdx.x];
  for (uint32_t tile = 0; tile < span; tile += PQ_THREADS) {
    uint32_t row = blockIdx.x * span + tile + threadIdx.x;
    uint32_t own = row < count ? starts[row] : 0, before = 0, total = 0;
    pq_scan32(scratch).ExclusiveSum(own, before, total);
    if (row < count) starts[row] = start + before;
    if (row + 1 == count) starts[count] = start + before + own;
    start += total;
    __syncthreads();
  }
}

/* The last of the parents from `low` up to `high` that starts at or before a row. */
__device__ uint32_t find_parent(const uint32_t *starts, uint32_t low, uint32_t high, uint32_t row) {
  while (high - low > 1) {
    uint32_t middle = low + (high - low) / 2;
    bool is_before = starts[middle] <= row;
    low = is_before ? middle : low;
    high = is_before ? high : middle;
  }
  return low;
}

constexpr uint32_t LIST_TILE = 16 * PQ_THREADS;

/* Grid: a block to LIST_TILE rows, which its threads take in turn. Two threads first find the
 *       parents of the tile's ends, so that each row searches only between those.
 * Sync: a barrier follows that. */
__global__ void __launch_bounds__(PQ_THREADS)
    list_elements(pq_expansion lists, pq_listing what, uint32_t count, uint32_t *out) {
  __shared__ uint32_t ends[2];
  uint32_t first = blockIdx.x * LIST_TILE, end = min(first + LIST_TILE, count);
  if (threadIdx.x < 2)
    ends[threadIdx.x] =
        find_parent(lists.starts, 0, lists.walk.count, threadIdx.x ? end - 1 : first);
  __syncthreads();
  for (uint32_t row = first + threadIdx.x; row < end; row += PQ_THREADS)
    out[row] = pq_listed(&lists, what, find_parent(lists.starts, ends[0], ends[1] + 1, row), row);
}

/* Grid: any number of blocks, whose warps take 32 rows in turn.
 * Sync: a warp votes on the validity of its rows, so lanes past the last row stay in the loop. */
__global__ void __launch_bounds__(PQ_THREADS) fetch_values(pq_fetch fetch) {
  uint32_t lane = threadIdx.x % 32;
  for (uint32_t row = pq_thread_number(); row - lane < fetch.walk.count; row += pq_thread_count()) {
    bool is_valid = row < fetch.walk.count && pq_fetch_row(&fetch, row);
    uint32_t bits = __ballot_sync(PQ_ALL_LANES, is_valid);
    if (lane == 0 && fetch.out_validity) fetch.out_validity[row / 32] = bits;
  }
}

/* Grid: any number of blocks, whose threads take the offsets of each depth in turn. */
__global__ void __launch_bounds__(PQ_THREADS)
    compare_offsets(const pq_offset_pair *pairs, uint32_t depth, uint32_t row_count,
                    uint32_t *differences) {
  bool differs = false;
  for (uint32_t i = 0; i < depth; i++) {
    uint32_t last = pq_shared_slots(pairs, i, row_count);
    for (uint32_t slot = pq_thread_number(); slot <= last; slot += pq_thread_count())
      differs |= pairs[i].left[slot] != pairs[i].right[slot];
  }
  if (differs) atomicOr(differences, 1U);
}

/* ---- The host's part */

pq_walk send_walk(pq_workspace &space, pq_walk walk) {
  space.start();
  if (walk.hop_count == 0) return walk;
  pq_hop *hops = space.take_on_host<pq_hop>(walk.hop_count);
  for (uint32_t i = 0; hops && i < walk.hop_count; i++) {
    hops[i] = walk.hops[i];
    if (hops[i].name) hops[i].name = space.upload(hops[i].name, hops[i].number);
  }
  walk.hops = space.upload(hops, walk.hop_count);
  return walk;
}

pq_status take(const pq_backend_call *call, uint64_t size, pq_buffer *out, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    space.runner.status = pq_job_take(call->job, &call->job->gpu, &space.runner.gpu->device_memory,
                                      size, 0, out, error);
  });
}

pq_expanded expand_rows(pq_workspace &space, pq_expansion lists) {
  lists.walk = send_walk(space, lists.walk);
  uint32_t count = lists.walk.count, blocks = pq_row_blocks(count);
  uint32_t span = (count + blocks * PQ_THREADS - 1) / (blocks * PQ_THREADS) * PQ_THREADS;
  span_total *device_totals = space.take<span_total>(blocks);
  space.runner.launch(count_elements, blocks, lists, span, device_totals);
  const span_total *totals = space.download(device_totals, blocks);
  uint32_t *span_starts = space.take_on_host<uint32_t>(blocks);
  pq_expanded all = {};
  for (uint32_t i = 0; space.ok() && i < blocks; i++) {
    span_starts[i] = static_cast<uint32_t>(all.row_count);
    all = {all.row_count + totals[i].row_count, all.has_blank || totals[i].has_blank > 0};
  }
  space.runner.launch(sum_counts, blocks, lists.starts, count, span,
                      space.upload(span_starts, blocks));
  return all;
}

pq_status expand(const pq_backend_call *call, const pq_expansion *expansion, pq_expanded *out,
                 pq_error *error) {
  return pq_in_workspace(call, error,
                         [=](pq_workspace &space) { *out = expand_rows(space, *expansion); });
}

pq_status list(const pq_backend_call *call, const pq_expansion *expansion, pq_listing what,
               uint32_t count, uint32_t *out, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    space.start();
    space.runner.launch(list_elements, (count + LIST_TILE - 1) / LIST_TILE, *expansion, what, count,
                        out);
  });
}

pq_status fetch(const pq_backend_call *call, const pq_fetch *wanted, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    pq_fetch own = *wanted;
    own.walk = send_walk(space, own.walk);
    space.runner.launch(fetch_values, pq_row_blocks(own.walk.count), own);
  });
}

pq_status compare(const pq_backend_call *call, const pq_offset_pair *pairs, uint32_t depth,
                  uint32_t row_count, bool *are_same, pq_error *error) {
  return pq_in_workspace(call, error, [=](pq_workspace &space) {
    uint32_t *differences = space.take<uint32_t>(1);
    space.runner.zero(differences, sizeof *differences);
    space.runner.launch(compare_offsets, pq_row_blocks(uint64_t{row_count} * depth),
                        space.upload(pairs, depth), depth, row_count, differences);
    const uint32_t *found = space.download(differences, 1);
    *are_same = found && *found == 0;
  });
}

}  // namespace

const pq_unnest_methods pq_cuda_unnests = {take, expand, list, fetch, compare};
