/* Gathering: the rows that were kept, so that only they are copied back; or all, converted. */
#include "cuda/block.cuh"
#include "cuda/stages.cuh"

namespace {

constexpr uint32_t GATHER_TILE = PQ_GPU_TILING.gathers;
constexpr uint32_t BYTE_TILE = PQ_GPU_TILING.bytes;

/* Grid: one block to each tile of the slots that each column could have. */
__global__ void __launch_bounds__(PQ_THREADS) measure_gathers(pq_filter_pass pass) {
  using reduce = cub::BlockReduce<unsigned long long, PQ_THREADS>;
  __shared__ reduce::TempStorage scratch;
  pq_gather &gather = PQ_OWNER(pass.gathers, pass.gather_count, first_tile, blockIdx.x);
  uint32_t first = (blockIdx.x - gather.first_tile) * GATHER_TILE;
  uint32_t end = min(pass.parts[gather.part].kept, first + GATHER_TILE);
  if (first >= end) return;
  unsigned long long size = 0;
  for (uint32_t i = first + threadIdx.x; i < end; i += PQ_THREADS)
    size += pq_gather_string(&gather, i).size;
  size = reduce(scratch).Sum(size);
  if (threadIdx.x != 0) return;
  gather.tile_starts[first / GATHER_TILE] = static_cast<uint32_t>(size);
  atomicAdd(&gather.byte_count, size);
}

/* Grid: one block a column. */
__global__ void __launch_bounds__(PQ_THREADS) place_gathers(pq_filter_pass pass) {
  const pq_gather &gather = pass.gathers[blockIdx.x];
  if (gather.cast.kind != PQ_CAST_STRINGS) return;
  uint32_t count = pass.parts[gather.part].kept;
  uint64_t size = pq_lengths_to_starts(gather.tile_starts, (count + GATHER_TILE - 1) / GATHER_TILE);
  if (threadIdx.x == 0) pq_gather_set_offset(&gather, count, static_cast<uint32_t>(size));
}

__device__ void gather_offsets(const pq_gather &gather, uint32_t first, uint32_t count) {
  __shared__ uint32_t starts[GATHER_TILE];
  for (uint32_t i = threadIdx.x; i < count; i += PQ_THREADS)
    starts[i] = pq_gather_string(&gather, first + i).size;
  pq_lengths_to_starts(starts, count - 1);
  uint32_t tile_start = gather.tile_starts[first / GATHER_TILE];
  for (uint32_t i = threadIdx.x; i < count; i += PQ_THREADS)
    pq_gather_set_offset(&gather, first + i, tile_start + starts[i]);
}

template <class Unit>
__device__ void copy_value(const pq_gather &gather, size_t slot, size_t i) {
  uint32_t units = gather.from.width / sizeof(Unit);
  for (uint32_t unit = 0; unit < units; unit++) {
    reinterpret_cast<Unit *>(gather.values)[i * units + unit] =
        reinterpret_cast<const Unit *>(gather.from.values)[slot * units + unit];
  }
}

/* Every lane of the warp must call this. */
__device__ void store_bit(uint32_t *bitmap, uint32_t i, bool bit) {
  uint32_t word = __ballot_sync(PQ_ALL_LANES, bit);
  if (i % 32 == 0) bitmap[i / 32] = word;
}

/* Grid: one block to each tile of each column's slots. For strings this stores their offsets. */
__global__ void __launch_bounds__(PQ_THREADS) gather_values(pq_filter_pass pass) {
  pq_gather &shared = PQ_OWNER(pass.gathers, pass.gather_count, first_tile, blockIdx.x);
  const pq_gather gather = shared;
  uint32_t first = (blockIdx.x - gather.first_tile) * GATHER_TILE;
  uint32_t end = min(pass.parts[gather.part].kept, first + GATHER_TILE);
  if (gather.cast.kind == PQ_CAST_STRINGS) gather_offsets(gather, first, end - first);
  bool has_misfit = false;
  for (uint32_t i = first + threadIdx.x; i / 32 * 32 < end; i += PQ_THREADS) {
    uint32_t slot = i < end ? pq_gather_slot(&gather, i) : 0;
    if (gather.validity) store_bit(gather.validity, i, i < end && pq_view_has(&gather.from, slot));
    if (gather.cast.kind == PQ_CAST_BITS) {
      store_bit(reinterpret_cast<uint32_t *>(gather.values), i,
                i < end && gather.from.values[slot]);
    } else if (i >= end || gather.cast.kind == PQ_CAST_STRINGS) {
      continue;
    } else if (gather.cast.kind != PQ_CAST_NONE) {
      has_misfit |= !pq_gather_number(&gather, i);
    } else if (gather.from.width % 8 == 0) {
      copy_value<uint64_t>(gather, slot, i);
    } else if (gather.from.width % 4 == 0) {
      copy_value<uint32_t>(gather, slot, i);
    } else {
      copy_value<uint8_t>(gather, slot, i);
    }
  }
  if (has_misfit) shared.has_misfit = true;
}

/* Grid: one block to each tile of each column's output bytes, and an aligned vector to a thread:
 *       one load for each string that it spans, and one store. */
__global__ void __launch_bounds__(PQ_THREADS) gather_bytes(pq_filter_pass pass) {
  const pq_gather gather = PQ_OWNER(pass.gathers, pass.gather_count, first_byte_tile, blockIdx.x);
  uint32_t tile = (blockIdx.x - gather.first_byte_tile) * BYTE_TILE;
  uint32_t count = pass.parts[gather.part].kept;
  uint32_t i = pq_block_count_below(gather.offsets, count, tile + 1) - 1;
  if (count - i > BYTE_TILE && gather.offsets[i + BYTE_TILE] >= tile + BYTE_TILE)
    count = i + BYTE_TILE;
  uint32_t first = tile + 16 * threadIdx.x;
  uint32_t end = min(first + 16, static_cast<uint32_t>(gather.byte_count));
  if (first >= end) return;
  uint4 bytes = {};
  for (uint32_t place = first; place < end; place = gather.offsets[++i]) {
    if (gather.offsets[i + 1] <= place) i = pq_last_at_most(gather.offsets, i + 1, count, place);
    const uint8_t *in = pq_gather_string(&gather, i).at + (int64_t{first} - gather.offsets[i]);
    bytes = pq_merge(bytes, pq_load128(in), static_cast<int>(place - first));
  }
  *reinterpret_cast<uint4 *>(gather.bytes + first) = bytes;
}

}  // namespace

void pq_measure_gathers(const pq_filter_pass &pass, pq_runner &runner) {
  runner.launch(measure_gathers, pass.gather_tiles, pass);
}

void pq_run_gathers(const pq_filter_pass &pass, pq_runner &runner) {
  runner.launch(place_gathers, pass.gather_count, pass);
  runner.launch(gather_values, pass.gather_tiles, pass);
  runner.launch(gather_bytes, pass.gather_byte_tiles, pass);
}
