/* Filling: the levels that sizing kept become bitmaps and list offsets, and the values move from
 * side by side to their slots. */
#include "cuda/levels.cuh"
#include "cuda/stages.cuh"

namespace {

/* The bits of `bits` that `mask` picks, moved together. */
__device__ uint32_t pack(uint32_t bits, uint32_t mask) {
  if ((mask & (mask + 1)) == 0) return bits & mask;
  uint32_t packed = 0;
  for (uint32_t next = 0; mask; mask &= mask - 1)
    packed |= (bits >> (__ffs(mask) - 1) & 1) << next++;
  return packed;
}

/* Atomic, since other threads and pages share the words. */
__device__ void set_bits(uint32_t *bitmap, uint32_t slot, uint32_t bits) {
  uint64_t shifted = static_cast<uint64_t>(bits) << slot % 32;
  if (static_cast<uint32_t>(shifted)) atomicOr(&bitmap[slot / 32], static_cast<uint32_t>(shifted));
  if (shifted >> 32) atomicOr(&bitmap[slot / 32 + 1], static_cast<uint32_t>(shifted >> 32));
}

/* The bitmaps of the optional nodes at one depth, and the offsets of the list below them. One scan
 * counts the slots of both depths. */
__device__ void fill_depth(const pq_page_plan &plan, const pq_page &page, const pq_leaf &leaf,
                           uint32_t depth, uint32_t least, uint32_t inner_least) {
  __shared__ pq_scan32::TempStorage scratch;
  const pq_level *levels = plan.levels + leaf.first_level;
  bool has_list = depth < leaf.max_repetition;
  uint32_t *offsets = has_list ? static_cast<uint32_t *>(levels[inner_least - 1].buffer) : nullptr;
  uint32_t tile_slot = has_list ? plan.slots[page.first_depth + depth] : page.first_slot;
  uint32_t tile_inner = has_list ? plan.slots[page.first_depth + depth + 1] : 0;

  for (uint32_t tile = 0; tile < page.take; tile += PQ_LEVEL_TILE) {
    pq_level_share own(page, tile + PQ_LEVELS_EACH * threadIdx.x);
    uint32_t slots = own.slots(depth, least);
    uint32_t inners = has_list ? own.slots(depth + 1, inner_least) : 0;
    uint32_t before = __popc(slots) | __popc(inners) << 16;
    uint32_t total = 0;
    pq_scan32(scratch).ExclusiveSum(before, before, total);
    uint32_t slot = tile_slot + (before & 0xFFFF);
    uint32_t inner = tile_inner + (before >> 16);
    tile_slot += total & 0xFFFF;
    tile_inner += total >> 16;

    for (uint32_t level = least + 1; level < inner_least; level++) {
      uint32_t *bitmap = static_cast<uint32_t *>(levels[level - 1].buffer);
      if (bitmap) set_bits(bitmap, slot, pack(pq_at_least(own.definitions, level), slots));
    }
    for (; has_list && slots; slots &= slots - 1) {
      offsets[slot++] = inner + __popc(inners & (slots - 1) & ~slots);
    }
    __syncthreads();
  }
  bool is_last = blockIdx.x == leaf.first_page + leaf.page_count - 1;
  if (has_list && is_last && threadIdx.x == 0) offsets[tile_slot] = tile_inner;
}

/* Move the values to their slots, last tile first, so that none is overwritten before it has
 * moved. A value is `units` of Unit. The scan lists each slot's value in shared memory, and then
 * neighbouring threads take neighbouring slots. */
template <class Unit>
__device__ void spread(const pq_page &page, const pq_leaf &leaf, uint32_t least, uint32_t units,
                       uint32_t slot_count, uint16_t *sources) {
  constexpr uint16_t NO_VALUE = 0xFFFF;
  __shared__ pq_scan32::TempStorage scratch;
  Unit *out = reinterpret_cast<Unit *>(pq_page_output(&page, &leaf));
  size_t tile_slot = slot_count;
  size_t tile_value = page.value_take;

  for (uint32_t tile = (page.take - 1) / PQ_LEVEL_TILE * PQ_LEVEL_TILE; tile_slot > tile_value;
       tile -= PQ_LEVEL_TILE) {
    pq_level_share own(page, tile + PQ_LEVELS_EACH * threadIdx.x);
    uint32_t slots = own.present & pq_at_least(own.definitions, least);
    uint32_t values = own.present & pq_at_least(own.definitions, leaf.max_definition);
    uint32_t before = __popc(slots) | __popc(values) << 16;
    uint32_t total = 0;
    pq_scan32(scratch).ExclusiveSum(before, before, total);
    for (uint32_t slot = before & 0xFFFF, value = before >> 16; slots; slots &= slots - 1) {
      sources[slot++] = values & slots & (0 - slots) ? static_cast<uint16_t>(value++) : NO_VALUE;
    }
    uint32_t count = total & 0xFFFF;
    tile_slot -= count;
    tile_value -= total >> 16;
    __syncthreads();

    for (uint32_t unit = 0; unit < units; unit++) {
      Unit held[PQ_LEVELS_EACH];
#pragma unroll
      for (uint32_t k = 0; k < PQ_LEVELS_EACH; k++) {
        uint32_t i = k * PQ_THREADS + threadIdx.x;
        uint32_t source = i < count ? sources[i] : NO_VALUE;
        held[k] = source == NO_VALUE ? 0 : out[(tile_value + source) * units + unit];
      }
      __syncthreads();
#pragma unroll
      for (uint32_t k = 0; k < PQ_LEVELS_EACH; k++) {
        uint32_t i = k * PQ_THREADS + threadIdx.x;
        if (i < count) out[(tile_slot + i) * units + unit] = held[k];
      }
    }
  }
}

/* Inlined, this makes the kernel spill registers on compute capability 12.0. */
__device__ __noinline__ void spread_values(const pq_page &page, const pq_leaf &leaf,
                                           uint32_t least) {
  __shared__ uint16_t sources[PQ_LEVEL_TILE];
  uint32_t slots = page.take;
  if (least > 0) {
    slots = 0;
    for (uint32_t first = PQ_LEVELS_EACH * threadIdx.x; first < page.take; first += PQ_LEVEL_TILE) {
      pq_level_share own(page, first);
      slots += __popc(own.present & pq_at_least(own.definitions, least));
    }
    slots = pq_block_sum(slots);
  }
  uint32_t width = pq_slot_width(&leaf);
  if (width % 8 == 0) {
    spread<uint64_t>(page, leaf, least, width / 8, slots, sources);
  } else if (width % 4 == 0) {
    spread<uint32_t>(page, leaf, least, width / 4, slots, sources);
  } else {
    spread<uint8_t>(page, leaf, least, width, slots, sources);
  }
}

/* Grid:   one block a page.
 * Sync:   a barrier ends each tile. Threads past the last level stay in the loop to reach it.
 * Errors: none; sizing has checked every level. */
__global__ void __launch_bounds__(PQ_THREADS, 3) fill_levels(pq_page_plan plan) {
  const auto &[page, leaf] = pq_load_page(plan, blockIdx.x);
  if (!pq_page_is_data(&page) || leaf.max_definition == 0) return;
  bool has_bitmap = plan.levels[leaf.first_level + leaf.max_definition - 1].buffer != nullptr;
  if (leaf.max_repetition == 0 && !has_bitmap) return;

  uint32_t least = 0;
  for (uint32_t depth = 0;; depth++) {
    uint32_t inner_least = pq_next_list(&plan, &leaf, least);
    fill_depth(plan, page, leaf, depth, least, inner_least);
    if (depth == leaf.max_repetition) break;
    least = inner_least;
  }
  if (page.value_take < page.take && leaf.values) spread_values(page, leaf, least);
}

/* Grid: one block a level. A bitmap has zeros after its last slot. */
__global__ void __launch_bounds__(PQ_THREADS) count_valid(pq_page_plan plan) {
  pq_level &level = plan.levels[blockIdx.x];
  const uint4 *bitmap = static_cast<const uint4 *>(level.buffer);
  if (level.is_repeated || !bitmap) return;
  uint32_t vectors = (level.slot_count + 127) / 128;
  uint32_t count = 0;
#pragma unroll 4
  for (uint32_t i = threadIdx.x; i < vectors; i += PQ_THREADS) {
    uint4 bits = bitmap[i];
    count += __popc(bits.x) + __popc(bits.y) + __popc(bits.z) + __popc(bits.w);
  }
  count = pq_block_sum(count);
  if (threadIdx.x == 0) level.valid_count = count;
}

}  // namespace

void pq_fill_levels(const pq_page_plan &plan, pq_runner &runner) {
  runner.launch(fill_levels, plan.page_count, plan);
  if (runner.job->counts_nulls) runner.launch(count_valid, plan.level_count, plan);
}
