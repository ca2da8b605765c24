/* Gathering the rows that were kept, so that only they are copied back. */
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
  if (threadIdx.x == 0) atomicAdd(&pick.byte_count, size);
}

template <class Unit>
__device__ void copy_value(const pq_pick &pick, size_t slot, size_t i) {
  uint32_t units = pick.from.width / sizeof(Unit);
  for (uint32_t unit = 0; unit < units; unit++) {
    reinterpret_cast<Unit *>(pick.values)[i * units + unit] =
        reinterpret_cast<const Unit *>(pick.from.values)[slot * units + unit];
  }
}

/* Grid: one block to each tile of each column's slots. For strings this stores their lengths. */
__global__ void __launch_bounds__(PQ_THREADS) gather_values(pq_selection selection) {
  const pq_pick pick = PQ_OWNER(selection.picks, selection.pick_count, first_tile, blockIdx.x);
  uint32_t first = (blockIdx.x - pick.first_tile) * PICK_TILE;
  uint32_t end = min(selection.parts[pick.part].kept, first + PICK_TILE);
  for (uint32_t i = first + threadIdx.x; i / 32 * 32 < end; i += PQ_THREADS) {
    uint32_t slot = i < end && pick.slots ? pick.slots[i] : i;
    if (pick.validity) {
      uint32_t word = __ballot_sync(PQ_ALL_LANES, i < end && pq_view_has(&pick.from, slot));
      if (i % 32 == 0) pick.validity[i / 32] = word;
    }
    if (i >= end) continue;
    if (pick.offsets) {
      pick.offsets[i] = pq_pick_string(&pick, i).size;
    } else if (pick.from.width % 8 == 0) {
      copy_value<uint64_t>(pick, slot, i);
    } else if (pick.from.width % 4 == 0) {
      copy_value<uint32_t>(pick, slot, i);
    } else {
      copy_value<uint8_t>(pick, slot, i);
    }
  }
}

/* Grid: one block a column. */
__global__ void __launch_bounds__(PQ_THREADS) place_strings(pq_selection selection) {
  const pq_pick &pick = selection.picks[blockIdx.x];
  if (pick.offsets) pq_lengths_to_starts(pick.offsets, selection.parts[pick.part].kept);
}

/* Grid: one block to each tile of each column's output bytes, and 16 of them to a thread. */
__global__ void __launch_bounds__(PQ_THREADS) gather_bytes(pq_selection selection) {
  const pq_pick pick = PQ_OWNER(selection.picks, selection.pick_count, first_byte_tile, blockIdx.x);
  uint32_t place = (blockIdx.x - pick.first_byte_tile) * BYTE_TILE + 16 * threadIdx.x;
  uint32_t end = min(place + 16, static_cast<uint32_t>(pick.byte_count));
  for (uint32_t i = 0; place < end;) {
    i = pq_last_at_most(pick.offsets, i, selection.parts[pick.part].kept, place);
    const uint8_t *in = pq_pick_string(&pick, i).at + (place - pick.offsets[i]);
    uint32_t stop = min(end, pick.offsets[i + 1]);
    if (stop - place == 16) {
      *reinterpret_cast<uint4 *>(pick.bytes + place) = pq_load128(in);
      return;
    }
    while (place < stop) pick.bytes[place++] = *in++;
  }
}

}  // namespace

void pq_measure_picks(const pq_selection &selection, pq_runner &runner) {
  runner.launch(measure_picks, selection.pick_tiles, selection);
}

void pq_gather_picks(const pq_selection &selection, pq_runner &runner) {
  runner.launch(gather_values, selection.pick_tiles, selection);
  runner.launch(place_strings, selection.pick_count, selection);
  runner.launch(gather_bytes, selection.pick_byte_tiles, selection);
}
