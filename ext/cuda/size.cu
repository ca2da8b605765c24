/* Sizing: each page's levels to bytes, its slots counted and its strings measured. */
#include "cuda/delta.cuh"
#include "cuda/fsst.cuh"
#include "cuda/hybrid.cuh"
#include "cuda/lengths.cuh"
#include "cuda/levels.cuh"
#include "cuda/stages.cuh"

namespace {

/* What sizing finds. Every thread has the same. */
struct sizes {
  uint32_t value_skip, value_take;
  pq_span values;
  uint64_t string_bytes;
  bool has_definitions; /* false if all are at the maximum, and so were not written */
};

struct level_reader {
  pq_hybrid stream;
  bool is_bit_packed;
  uint32_t max_level;
  uint32_t highest; /* of those that this thread has seen */

  __device__ level_reader(pq_span data, uint32_t encoding, uint32_t most)
      : stream(pq_hybrid_over(data, pq_bit_width(most))),
        is_bit_packed(encoding == PQ_BIT_PACKED),
        max_level(most),
        highest(0) {}

  /* The next `count` levels, which start at `first`, to `out` unless it is null. */
  __device__ bool read(uint32_t first, uint32_t count, uint8_t *out, uint32_t &at_max) {
    uint32_t own = 0;
    auto use = [&](uint32_t i, uint32_t level) {
      highest = max(highest, level);
      own += level == max_level;
      if (out) out[i] = static_cast<uint8_t>(level);
    };
    at_max = 0;
    if (count == 0) return true;
    if (is_bit_packed) {
      for (uint32_t i = threadIdx.x; i < count; i += PQ_THREADS) {
        use(i, pq_bit_packed_level(stream.data.at, first + i, stream.width));
      }
    } else if (!pq_block_hybrid(stream, count, use)) {
      return false;
    }
    at_max = pq_block_sum(own);
    return true;
  }

  __device__ pq_fault read_window(const pq_page &page, uint8_t *out, pq_fault too_few,
                                  pq_fault too_high, sizes &found) {
    if (!read(0, page.skip, nullptr, found.value_skip) ||
        !read(page.skip, page.take, out, found.value_take)) {
      return too_few;
    }
    return __syncthreads_or(highest > max_level) ? too_high : PQ_FAULT_NONE;
  }
};

__device__ pq_fault count_slots(const pq_page_plan &plan, const pq_page &page,
                                const pq_leaf &leaf) {
  bool is_broken = false;
  for (uint32_t depth = 0, least = 0; depth <= leaf.max_repetition; depth++) {
    uint32_t slots = 0;
    for (uint32_t first = PQ_LEVELS_EACH * threadIdx.x; first < page.take; first += PQ_LEVEL_TILE) {
      pq_level_share own(page, first);
      uint32_t within = own.present & ~pq_at_least(own.repetitions, depth + 1);
      uint32_t reach = pq_at_least(own.definitions, least);
      uint32_t after_reach = reach << 1 | (first == 0 || page.definitions[first - 1] >= least);
      slots += __popc(within & reach);
      is_broken |= (within & pq_at_least(own.repetitions, depth) & ~(reach & after_reach)) != 0;
    }
    slots = pq_block_sum(slots);
    if (threadIdx.x == 0) plan.slots[page.first_depth + depth] = slots;
    least = pq_next_list(&plan, &leaf, least);
  }
  return __syncthreads_or(is_broken) ? PQ_FAULT_NESTING : PQ_FAULT_NONE;
}

__device__ pq_fault size_levels(const pq_page_plan &plan, const pq_page &page, const pq_leaf &leaf,
                                sizes &found) {
  pq_page_parts parts;
  if (!pq_page_split(&page, &leaf, &parts)) return PQ_FAULT_LEVELS_SIZE;
  found.values = parts.values;
  if (!page.definitions) return PQ_FAULT_NONE;

  level_reader definitions(parts.definitions, page.stored.definition_encoding, leaf.max_definition);
  pq_fault fault = PQ_FAULT_NONE;
  if (page.repetitions) {
    fault = level_reader(parts.repetitions, page.stored.repetition_encoding, leaf.max_repetition)
                .read_window(page, page.repetitions, PQ_FAULT_REPETITIONS_SHORT,
                             PQ_FAULT_REPETITION_RANGE, found);
  } else if (!definitions.is_bit_packed &&
             pq_hybrid_is_constant(definitions.stream, page.skip + page.take,
                                   leaf.max_definition)) {
    return PQ_FAULT_NONE;
  }
  if (fault) return fault;
  found.has_definitions = true;
  fault = definitions.read_window(page, page.definitions, PQ_FAULT_DEFINITIONS_SHORT,
                                  PQ_FAULT_DEFINITION_RANGE, found);
  return fault || !page.repetitions ? fault : count_slots(plan, page, leaf);
}

/* For each string, the nearest one before it that shares less with its own predecessor. Following
 * these leads to the suffix that holds any byte of a prefix. Another thread's entry may be read
 * before it is final: every value that it takes skips only strings that may be skipped. */
__device__ void link_prefixes(const pq_page &page, uint32_t count) {
  volatile uint32_t *shorter = page.shorter_prefixes;
  for (uint32_t tile = 0; tile < count; tile += PQ_THREADS) {
    uint32_t i = tile + threadIdx.x;
    if (i < count) shorter[i] = i - 1;
    __syncthreads();
    uint32_t prefix = i < count ? page.prefixes[i] : 0;
    for (uint32_t j = i - 1; prefix > 0 && page.prefixes[j] >= prefix;) {
      j = shorter[j];
      shorter[i] = j;
    }
  }
}

__device__ pq_fault measure_delta(const pq_page &page, const pq_leaf &leaf, sizes &found) {
  uint32_t count = found.value_skip + found.value_take;
  pq_fault fault = PQ_FAULT_NONE;
  for (int part = page.prefixes ? 0 : 1; !fault && part < 2; part++) {
    fault = pq_block_delta(found.values, 0, count, part ? page.suffix_starts : page.prefixes);
  }
  if (fault) return fault;
  if (pq_lengths_to_starts(page.suffix_starts, count) > found.values.size) {
    return PQ_FAULT_STRING_LENGTH;
  }
  uint32_t worst = PQ_FAULT_NONE;
  for (uint32_t i = threadIdx.x; i < count; i += PQ_THREADS) {
    uint32_t length = 0;
    worst = max(worst, static_cast<uint32_t>(pq_delta_string_length(&page, &leaf, i, &length)));
    if (i >= found.value_skip) page.starts[i - found.value_skip] = length;
  }
  if (__syncthreads_or(worst == PQ_FAULT_FIXED_LENGTH)) return PQ_FAULT_FIXED_LENGTH;
  if (__syncthreads_or(worst)) return PQ_FAULT_PREFIX_LENGTH;
  if (page.prefixes) link_prefixes(page, count);
  return PQ_FAULT_NONE;
}

__device__ pq_fault size_strings(const pq_page &page, const pq_leaf &leaf, sizes &found) {
  pq_fault fault = PQ_FAULT_NONE;
  if (page.stored.encoding == PQ_PLAIN) {
    fault = pq_block_lengths(found.values, found.value_skip, nullptr);
    pq_span rest = found.values;
    if (!fault) fault = pq_block_lengths(rest, found.value_take, page.starts);
  } else {
    fault = measure_delta(page, leaf, found);
  }
  if (!fault) found.string_bytes = pq_lengths_to_starts(page.starts, found.value_take);
  return fault;
}

/* Grid:   one block a page.
 * Errors: all threads agree on a fault at a barrier, and leave together. */
__global__ void __launch_bounds__(PQ_THREADS, 3) size_pages(pq_page_plan plan) {
  const auto &[page, leaf] = pq_load_page(plan, blockIdx.x);
  if (page.fault) return;
  sizes found = {page.skip, page.take, {nullptr, 0}, 0, false};
  pq_fault fault = size_levels(plan, page, leaf, found);
  if (!fault && page.starts && found.value_take > 0 && !pq_page_has_codes(&page)) {
    fault = size_strings(page, leaf, found);
  }
  if (threadIdx.x != 0) return;

  pq_page &out = plan.pages[blockIdx.x];
  out.fault = fault;
  out.value_skip = found.value_skip;
  out.value_take = found.value_take;
  out.values = found.values;
  out.string_bytes = found.string_bytes;
  if (!found.has_definitions) out.definitions = nullptr;
  if (!fault && page.repetitions) {
    out.first_repetition = page.repetitions[0];
    out.last_definition = page.definitions[page.take - 1];
  }
}

}  // namespace

void pq_size_pages(const pq_page_plan &plan, pq_runner &runner) {
  runner.launch(size_pages, plan.page_count, plan);
  pq_size_codes(plan, runner);
}
