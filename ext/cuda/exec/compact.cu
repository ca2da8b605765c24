/* From flags to a list of rows. Each block has a span of the rows. It counts those that are chosen,
 * the host adds up the counts, and the block then writes its part of the list. */
#include "cuda/block.cuh"
#include "cuda/exec/rows.cuh"

namespace {

constexpr uint32_t EACH = 4, TILE = EACH * PQ_THREADS;

struct flagged {
  const uint8_t *flags;
  uint32_t row_count, span; /* the second is a multiple of TILE */
  uint8_t bits;

  __device__ bool has(uint32_t row) const { return row < row_count && flags[row] & bits; }
};

/* Sync: the sum ends with a barrier. */
__global__ void __launch_bounds__(PQ_THREADS) count_chosen(flagged rows, uint32_t *counts) {
  uint32_t count = 0;
  for (uint32_t i = threadIdx.x; i < rows.span; i += PQ_THREADS)
    count += rows.has(blockIdx.x * rows.span + i);
  count = pq_block_sum(count);
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

/* Grid: thread t takes EACH neighbouring rows of every tile.
 * Sync: a barrier ends each tile. */
__global__ void __launch_bounds__(PQ_THREADS)
    list_chosen(flagged rows, const uint32_t *starts, uint32_t *list, uint32_t *places) {
  __shared__ pq_scan32::TempStorage scratch;
  uint32_t start = starts[blockIdx.x];
  for (uint32_t tile = 0; tile < rows.span && start < starts[blockIdx.x + 1]; tile += TILE) {
    uint32_t first = blockIdx.x * rows.span + tile + EACH * threadIdx.x;
    uint32_t place = 0, total = 0;
    for (uint32_t row = first; row < first + EACH; row++) place += rows.has(row);
    pq_scan32(scratch).ExclusiveSum(place, place, total);
    place += start;
    for (uint32_t row = first; row < first + EACH; row++) {
      if (!rows.has(row)) continue;
      if (places) places[row] = place;
      list[place++] = row;
    }
    start += total;
    __syncthreads();
  }
}

}  // namespace

pq_row_list pq_compact_rows(pq_workspace &space, const uint8_t *flags, uint32_t row_count,
                            uint8_t bits, uint32_t *places) {
  uint32_t blocks = pq_row_blocks(row_count);
  uint32_t span = (row_count + blocks * TILE - 1) / (blocks * TILE) * TILE;
  flagged rows = {flags, row_count, span, bits};
  uint32_t *device_counts = space.take<uint32_t>(blocks);
  space.runner.launch(count_chosen, blocks, rows, device_counts);
  const uint32_t *counts = space.download(device_counts, blocks);
  uint32_t *starts = space.take_on_host<uint32_t>(blocks + 1);
  if (!space.ok()) return {};
  for (uint32_t i = 0; i < blocks; i++) starts[i + 1] = starts[i] + counts[i];
  uint32_t count = starts[blocks];
  if (count == 0 || (count == row_count && !places)) return {nullptr, 0, count};
  uint32_t *list = space.take<uint32_t>(count);
  space.runner.launch(list_chosen, blocks, rows, space.upload(starts, blocks + 1), list, places);
  return {list, 0, count};
}
