/* Filling: each page's values, side by side; for strings, their offsets and entry numbers. */
#include "cuda/delta.cuh"
#include "cuda/hybrid.cuh"
#include "cuda/stages.cuh"
#include "decode/alp.h"

namespace {

/* Give store(i, value) each value that is below `limit`. */
template <class Store>
__device__ pq_fault fill_hybrid(const pq_page &page, uint32_t limit, pq_fault too_high,
                                Store store) {
  pq_hybrid stream;
  pq_fault fault = pq_hybrid_of_values(&page, &stream);
  if (fault) return fault;
  if (page.value_skip > 0 &&
      __syncthreads_or(threadIdx.x == 0 && !pq_hybrid_skip(&stream, page.value_skip))) {
    return PQ_FAULT_VALUES_SHORT;
  }
  bool is_too_high = false;
  bool is_whole = pq_block_hybrid(stream, page.value_take, [&](uint32_t i, uint32_t value) {
    if (value < limit) store(i, value);
    is_too_high |= value >= limit;
  });
  if (!is_whole) return PQ_FAULT_VALUES_SHORT;
  return __syncthreads_or(is_too_high) ? too_high : PQ_FAULT_NONE;
}

__device__ pq_fault fill_indexed(const pq_page &page, const pq_leaf &leaf,
                                 const pq_page &dictionary, uint8_t *out) {
  const uint8_t *entries = dictionary.body;
  uint32_t limit = dictionary.stored.level_count;
  uint32_t width = leaf.width;
  bool is_boolean = leaf.physical == PQ_BOOLEAN;
  bool is_aligned = reinterpret_cast<uintptr_t>(entries) % 8 == 0;
  return fill_hybrid(page, limit, PQ_FAULT_INDEX_RANGE, [=](uint32_t i, uint32_t index) {
    const uint8_t *entry = entries + static_cast<size_t>(index) * width;
    if (width == 0) {
      reinterpret_cast<uint32_t *>(out)[i] = index;
    } else if (width == 4) {
      reinterpret_cast<uint32_t *>(out)[i] =
          is_aligned ? *reinterpret_cast<const uint32_t *>(entry) : pq_load32(entry);
    } else if (width == 8) {
      reinterpret_cast<uint64_t *>(out)[i] =
          is_aligned ? *reinterpret_cast<const uint64_t *>(entry) : pq_load64(entry);
    } else if (is_boolean) {
      out[i] = static_cast<uint8_t>(pq_unpack32(entries, index, 1));
    } else {
#pragma unroll 1
      for (uint32_t byte = 0; byte < width; byte++) {
        out[static_cast<size_t>(i) * width + byte] = entry[byte];
      }
    }
  });
}

__device__ void fill_plain(const pq_page &page, const pq_leaf &leaf, uint8_t *out) {
  if (leaf.physical != PQ_BOOLEAN) {
    pq_block_copy(out, page.values.at + page.value_skip * leaf.width, page.value_take * leaf.width);
    return;
  }
  for (uint32_t i = threadIdx.x; i < page.value_take; i += PQ_THREADS) {
    uint32_t bit = page.value_skip + i;
    out[i] = page.values.at[bit / 8] >> bit % 8 & 1;
  }
}

/* A thread gathers four bytes at a time where the width allows. */
__device__ void fill_streams(const pq_page &page, uint32_t width, uint8_t *out) {
  const uint8_t *in = page.values.at + page.value_skip;
  uint32_t stride = page.values.size / width;
  uint32_t unit = width % 4 == 0 ? 4 : 1;
  uint32_t units = width / unit;
#pragma unroll 2
  for (uint32_t i = threadIdx.x; i < page.value_take * units; i += PQ_THREADS) {
    const uint8_t *from = in + i % units * unit * stride + i / units;
    if (unit == 1) {
      out[i] = *from;
    } else {
      reinterpret_cast<uint32_t *>(out)[i] = from[0] | from[stride] << 8 | from[2 * stride] << 16 |
                                             static_cast<uint32_t>(from[3 * stride]) << 24;
    }
  }
}

/* A warp to each vector. */
__device__ pq_fault fill_alp(const pq_page &page, const pq_leaf &leaf, uint8_t *out) {
  pq_alp alp;
  pq_fault fault = pq_alp_open(&page, &leaf, &alp);
  if (fault) return fault;
  bool is_sound = true;
  uint32_t last = (page.value_skip + page.value_take - 1) >> alp.vector_shift;
  for (uint32_t index = (page.value_skip >> alp.vector_shift) + threadIdx.x / 32; index <= last;
       index += PQ_WARPS) {
    pq_alp_vector vector;
    if (!pq_alp_vector_at(&alp, index, &vector)) {
      is_sound = false;
      break;
    }
    uint32_t place = (index << alp.vector_shift) - page.value_skip;
    for (uint32_t i = threadIdx.x % 32; i < vector.count; i += 32) {
      pq_alp_store(&alp, &vector, i, place, page.value_take, out);
    }
    /* Positions that do not rise may repeat. One lane then patches in order, so the last wins. */
    bool rises = true;
    for (size_t i = threadIdx.x % 32 + 1; i < vector.exception_count; i += 32) {
      rises &= pq_load16(vector.positions + 2 * i - 2) < pq_load16(vector.positions + 2 * i);
    }
    __syncwarp();
    uint32_t lanes = __any_sync(0xFFFFFFFFU, !rises) ? 1 : 32;
    if (threadIdx.x % 32 >= lanes) continue;
    for (uint32_t i = threadIdx.x % 32; i < vector.exception_count; i += lanes) {
      is_sound &= pq_alp_patch(&alp, &vector, i, place, page.value_take, out);
    }
  }
  return __syncthreads_or(!is_sound) ? PQ_FAULT_ALP : PQ_FAULT_NONE;
}

__device__ void fill_offsets(const pq_page &page, const pq_leaf &leaf) {
  uint32_t *numbers = leaf.values && !pq_page_is_dictionary(&page)
                          ? reinterpret_cast<uint32_t *>(pq_page_output(&page, &leaf))
                          : nullptr;
  bool has_starts = !pq_page_has_codes(&page); /* the expansion of codes writes their offsets */
  if (!has_starts && !numbers) return;
  for (uint32_t i = threadIdx.x; i < page.value_take; i += PQ_THREADS) {
    if (has_starts) leaf.offsets[page.first_entry + i + 1] = page.first_byte + page.starts[i + 1];
    if (numbers) numbers[i] = page.first_entry + i;
  }
}

__device__ pq_fault fill_page(const pq_page_plan &plan, const pq_page &page, const pq_leaf &leaf) {
  if (pq_page_has_strings(&page, &leaf)) {
    if (leaf.offsets) fill_offsets(page, leaf);
    return PQ_FAULT_NONE;
  }
  if (pq_page_is_dictionary(&page)) return PQ_FAULT_NONE;
  if (page.stored.encoding == PQ_RLE_DICTIONARY && !leaf.has_dictionary) {
    return PQ_FAULT_NO_DICTIONARY;
  }
  uint8_t *out = pq_page_output(&page, &leaf);
  pq_fault fault = PQ_FAULT_NONE;
  switch (page.stored.encoding) {
    case PQ_RLE_DICTIONARY:
      return fill_indexed(page, leaf, plan.pages[leaf.first_page], out);
    case PQ_RLE:
      return fill_hybrid(page, 2, PQ_FAULT_BOOLEAN_RANGE,
                         [out](uint32_t i, uint32_t bit) { out[i] = static_cast<uint8_t>(bit); });
    case PQ_BYTE_STREAM_SPLIT:
      fault = pq_check_fixed_size(&page, &leaf);
      if (!fault) fill_streams(page, leaf.width, out);
      return fault;
    default:
      fault = pq_check_fixed_size(&page, &leaf);
      if (!fault) fill_plain(page, leaf, out);
      return fault;
  }
}

__host__ __device__ bool is_computed(const pq_page &page) {
  return page.stored.encoding == PQ_DELTA_BINARY_PACKED || page.stored.encoding == PQ_ALP;
}

/* For Turing it compiles to a few more registers. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define RESIDENT_BLOCKS 3
#else
#define RESIDENT_BLOCKS 4
#endif

/* Grid:   one block a page.
 * Errors: nothing is written outside the page's own slots; all threads leave together. */
__global__ void __launch_bounds__(PQ_THREADS, RESIDENT_BLOCKS) fill_values(pq_page_plan plan) {
  const auto &[page, leaf] = pq_load_page(plan, blockIdx.x);
  if (threadIdx.x == 0 && leaf.offsets && blockIdx.x == leaf.first_page) leaf.offsets[0] = 0;
  if (page.value_take == 0 || is_computed(page)) return;
  pq_fault fault = fill_page(plan, page, leaf);
  if (fault && threadIdx.x == 0) plan.pages[blockIdx.x].fault = fault;
}

/* Likewise for the encodings that need many more registers. */
__global__ void __launch_bounds__(PQ_THREADS, 2) compute_values(pq_page_plan plan) {
  const auto &[page, leaf] = pq_load_page(plan, blockIdx.x);
  if (page.value_take == 0 || !is_computed(page)) return;
  uint8_t *out = pq_page_output(&page, &leaf);
  pq_span data = page.values;
  pq_fault fault = page.stored.encoding == PQ_ALP ? fill_alp(page, leaf, out)
                   : leaf.width == 4 ? pq_block_delta(data, page.value_skip, page.value_take,
                                                      reinterpret_cast<uint32_t *>(out))
                                     : pq_block_delta(data, page.value_skip, page.value_take,
                                                      reinterpret_cast<uint64_t *>(out));
  if (fault && threadIdx.x == 0) plan.pages[blockIdx.x].fault = fault;
}

}  // namespace

void pq_fill_values(const pq_page_plan &plan, pq_runner &runner) {
  runner.launch(fill_values, plan.page_count, plan);
  for (uint32_t i = 0; i < plan.page_count; i++) {
    if (is_computed(runner.job->plan.pages[i]))
      return runner.launch(compute_values, plan.page_count, plan);
  }
}
