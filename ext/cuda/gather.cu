/* Gathering: the rows that were kept, so that only they are copied back; or all, converted. */
#include "cuda/block.cuh"
#include "cuda/stages.cuh"

namespace {

constexpr uint32_t PICK_TILE = PQ_GPU_TILING.picks;
constexpr uint32_t BYTE_TILE = PQ_GPU_TILING.bytes;

/* Grid: one block to each tile of the slots that each column could have. */
__global__ void __launch_bounds__(PQ_THREADS) measure_picks(pq_selection selection) {
  using reduce = cub::BlockReduce<unsigned long long, PQ_THREADS>;
  __shared__ reduce::TempStorage scratch;
  pq_pick &pick = PQ_OWNER(selection.picks, selection.pick_count, first_tile, blockIdx.x);
  uint32_t first = (blockIdx.x - pick.first_tile) * PICK_TILE;
  uint32_t end = min(selection.parts[pick.part].kept, first + PICK_TILE);
  if (first >= end) return;
  unsigned long long size = 0;
  for (uint32_t i = first + threadIdx.x; i < end; i += PQ_THREADS)
    size += pq_pick_string(&pick, i).size;
  size = reduce(scratch).Sum(size);
  if (threadIdx.x != 0) return;
  pick.tile_starts[first / PICK_TILE] = static_cast<uint32_t>(size);
  atomicAdd(&pick.byte_count, size);
}

/* Grid: one block a column. */
__global__ void __launch_bounds__(PQ_THREADS) place_picks(pq_selection selection) {
  const pq_pick &pick = selection.picks[blockIdx.x];
  if (pick.cast.kind != PQ_CAST_STRINGS) return;
  uint32_t count = selection.parts[pick.part].kept;
  uint64_t size = pq_lengths_to_starts(pick.tile_starts, (count + PICK_TILE - 1) / PICK_TILE);
  if (threadIdx.x == 0) pq_pick_set_offset(&pick, count, static_cast<uint32_t>(size));
}

__device__ void gather_offsets(const pq_pick &pick, uint32_t first, uint32_t count) {
  __shared__ uint32_t starts[PICK_TILE];
  for (uint32_t i = threadIdx.x; i < count; i += PQ_THREADS)
    starts[i] = pq_pick_string(&pick, first + i).size;
  pq_lengths_to_starts(starts, count - 1);
  uint32_t tile_start = pick.tile_starts[first / PICK_TILE];
  for (uint32_t i = threadIdx.x; i < count; i += PQ_THREADS)
    pq_pick_set_offset(&pick, first + i, tile_start + starts[i]);
}

template <class Unit>
__device__ void copy_value(const pq_pick &pick, size_t slot, size_t i) {
  uint32_t units = pick.from.width / sizeof(Unit);
  for (uint32_t unit = 0; unit < units; unit++) {
    reinterpret_cast<Unit *>(pick.values)[i * units + unit] =
        reinterpret_cast<const Unit *>(pick.from.values)[slot * units + unit];
  }
}

/* Every lane of the warp must call this. */
__device__ void store_bit(uint32_t *bitmap, uint32_t i, bool bit) {
  uint32_t word = __ballot_sync(PQ_ALL_LANES, bit);
  if (i % 32 == 0) bitmap[i / 32] = word;
}

/* Grid: one block to each tile of each column's slots. For strings this stores their offsets. */
__global__ void __launch_bounds__(PQ_THREADS) gather_values(pq_selection selection) {
  pq_pick &shared = PQ_OWNER(selection.picks, selection.pick_count, first_tile, blockIdx.x);
  const pq_pick pick = shared;
  uint32_t first = (blockIdx.x - pick.first_tile) * PICK_TILE;
  uint32_t end = min(selection.parts[pick.part].kept, first + PICK_TILE);
  if (pick.cast.kind == PQ_CAST_STRINGS) gather_offsets(pick, first, end - first);
  bool has_misfit = false;
  for (uint32_t i = first + threadIdx.x; i / 32 * 32 < end; i += PQ_THREADS) {
    uint32_t slot = i < end ? pq_pick_slot(&pick, i) : 0;
    if (pick.validity) store_bit(pick.validity, i, i < end && pq_view_has(&pick.from, slot));
    if (pick.cast.kind == PQ_CAST_BITS) {
      store_bit(reinterpret_cast<uint32_t *>(pick.values), i, i < end && pick.from.values[slot]);
    } else if (i >= end || pick.cast.kind == PQ_CAST_STRINGS) {
      continue;
    } else if (pick.cast.kind != PQ_CAST_NONE) {
      has_misfit |= !pq_pick_number(&pick, i);
    } else if (pick.from.width % 8 == 0) {
      copy_value<uint64_t>(pick, slot, i);
    } else if (pick.from.width % 4 == 0) {
      copy_value<uint32_t>(pick, slot, i);
    } else {
      copy_value<uint8_t>(pick, slot, i);
    }
  }
  if (has_misfit) shared.has_misfit = true;
}

/* Grid: one block to each tile of each column's output bytes, and an aligned vector to a thread:
 *       one load for each string that it spans, and one store. */
__global__ void __launch_bounds__(PQ_THREADS) gather_bytes(pq_selection selection) {
  const pq_pick pick = PQ_OWNER(selection.picks, selection.pick_count, first_byte_tile, blockIdx.x);
  uint32_t tile = (blockIdx.x - pick.first_byte_tile) * BYTE_TILE;
  uint32_t count = selection.parts[pick.part].kept;
  uint32_t i = pq_block_count_below(pick.offsets, count, tile + 1) - 1;
  if (count - i > BYTE_TILE && pick.offsets[i + BYTE_TILE] >= tile + BYTE_TILE)
    count = i + BYTE_TILE;
  uint32_t first = tile + 16 * threadIdx.x;
  uint32_t end = min(first + 16, static_cast<uint32_t>(pick.byte_count));
  if (first >= end) return;
  uint4 bytes = {};
  for (uint32_t place = first; place < end; place = pick.offsets[++i]) {
    if (pick.offsets[i + 1] <= place) i = pq_last_at_most(pick.offsets, i + 1, count, place);
    const uint8_t *in = pq_pick_string(&pick, i).at + (int64_t{first} - pick.offsets[i]);
    bytes = pq_merge(bytes, pq_load128(in), static_cast<int>(place - first));
  }
  *reinterpret_cast<uint4 *>(pick.bytes + first) = bytes;
}

}  // namespace

void pq_measure_picks(const pq_selection &selection, pq_runner &runner) {
  runner.launch(measure_picks, selection.pick_tiles, selection);
}

void pq_gather_picks(const pq_selection &selection, pq_runner &runner) {
  runner.launch(place_picks, selection.pick_count, selection);
  runner.launch(gather_values, selection.pick_tiles, selection);
  runner.launch(gather_bytes, selection.pick_byte_tiles, selection);
}
