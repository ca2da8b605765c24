/* Filling: the bytes of strings. The work is shared out by bytes of output, not by strings or
 * pages, so that one huge value costs the same as its size in short ones. */
#include "cuda/block.cuh"
#include "cuda/fsst.cuh"
#include "cuda/stages.cuh"

namespace {

constexpr uint32_t VECTORS_EACH = 4;
constexpr uint32_t TILE = 16 * VECTORS_EACH * PQ_THREADS;

/* The strings of a page that touch a tile, and the page's bytes that one aligned store covers. */
struct strings_in_reach {
  uint32_t low, high;
};

struct vector_span {
  int64_t origin;      /* of the store; negative if it starts before the page */
  uint32_t begin, end; /* the part that is the page's */
};

/* The next string after `index` that is not empty, given that one starts at `place`. */
__device__ uint32_t next_string(const pq_page &page, strings_in_reach reach, uint32_t index,
                                uint32_t place) {
  if (page.starts[index + 2] > place) return index + 1;
  return pq_last_at_most(page.starts, index + 1, reach.high, place);
}

/* PLAIN: string i lies 4 * (i + 1) bytes later in the page than in the output. Inside a long string
 * this is one load and one store; each further string that starts in the vector adds a load. */
__device__ void copy_plain(const pq_page &page, strings_in_reach reach, vector_span span,
                           uint8_t *out) {
  uint32_t index = pq_last_at_most(page.starts, reach.low, reach.high, span.begin);
  const uint8_t *in = page.values.at + span.origin + 4;
  uint4 bytes = pq_load128(in + size_t{4} * index);
  for (uint32_t place; (place = page.starts[index + 1]) < span.end;) {
    index = next_string(page, reach, index, place);
    uint4 more = pq_load128(in + size_t{4} * index);
    bytes = pq_merge(bytes, more, static_cast<int>(place - span.origin));
  }
  if (span.end - span.begin == 16) {
    *reinterpret_cast<uint4 *>(out + span.begin) = bytes;
    return;
  }
  for (uint32_t place = span.begin; place < span.end; place++) {
    uint32_t at = static_cast<uint32_t>(place - span.origin);
    uint32_t word = at < 4 ? bytes.x : at < 8 ? bytes.y : at < 12 ? bytes.z : bytes.w;
    out[place] = static_cast<uint8_t>(word >> at % 4 * 8);
  }
}

/* DELTA_BYTE_ARRAY: byte k of a string is in the suffix of the nearest string, from itself back,
 * whose prefix is at most k long. Going backwards, the search only ever moves on. */
__device__ void copy_prefixed(const pq_page &page, strings_in_reach reach, vector_span span,
                              uint8_t *out) {
  for (uint32_t place = span.end; place > span.begin;) {
    uint32_t index = pq_last_at_most(page.starts, reach.low, reach.high, place - 1);
    uint32_t start = page.starts[index];
    uint32_t holder = page.value_skip + index;
    while (place > max(start, span.begin)) {
      uint32_t k = --place - start;
      while (page.prefixes[holder] > k) holder = page.shorter_prefixes[holder];
      out[place] = page.values.at[page.suffix_starts[holder] + (k - page.prefixes[holder])];
    }
  }
}

/* Grid:   one block to each tile of a page's output. Tiles start at multiples of 16 in memory, and
 *         a thread makes whole aligned vectors, but for the two at the page's ends.
 * Errors: none; sizing has checked every length. */
__global__ void __launch_bounds__(PQ_THREADS) fill_strings(pq_page_plan plan) {
  __shared__ uint32_t bounds[2];
  const auto &[page, leaf] = pq_load_page(
      plan,
      threadIdx.x == 0 ? PQ_OWNER_INDEX(plan.pages, plan.page_count, first_tile, blockIdx.x) : 0);
  uint8_t *out = pq_page_string_output(&page, &leaf);
  int64_t size = static_cast<int64_t>(page.string_bytes);
  int64_t tile = static_cast<int64_t>(blockIdx.x - page.first_tile) * TILE -
                 static_cast<int64_t>(reinterpret_cast<uintptr_t>(out) & 15);
  auto clamp = [size](int64_t place) {
    return static_cast<uint32_t>(place < 0 ? 0 : place > size ? size : place);
  };
  uint32_t begin = clamp(tile);
  uint32_t end = clamp(tile + TILE);
  if (begin == end) return;
  if (page.stored.encoding == PQ_DELTA_LENGTH_BYTE_ARRAY) {
    const uint8_t *in = page.values.at + page.suffix_starts[page.value_skip];
    pq_block_copy(out + begin, in + begin, end - begin);
    return;
  }

  if (threadIdx.x < 2) {
    bounds[threadIdx.x] =
        pq_last_at_most(page.starts, 0, page.value_take, threadIdx.x ? end - 1 : begin);
  }
  __syncthreads();
  strings_in_reach reach = {bounds[0], bounds[1] + 1};
  for (uint32_t k = 0; k < VECTORS_EACH; k++) {
    int64_t origin = tile + 16 * (k * PQ_THREADS + threadIdx.x);
    vector_span span = {origin, clamp(origin), clamp(origin + 16)};
    if (span.begin == span.end) continue;
    if (page.prefixes) {
      copy_prefixed(page, reach, span, out);
    } else {
      copy_plain(page, reach, span, out);
    }
  }
}

}  // namespace

uint32_t pq_assign_string_tiles(pq_page_plan *plan) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < plan->page_count; i++) {
    pq_page &page = plan->pages[i];
    page.first_tile = count;
    if (page.string_bytes == 0 || pq_page_has_codes(&page)) continue;
    count += static_cast<uint32_t>((page.string_bytes + 14) / TILE + 1);
  }
  return count;
}

void pq_fill_strings(const pq_page_plan &plan, uint32_t tile_count, pq_runner &runner) {
  runner.launch(fill_strings, tile_count, plan);
  pq_expand_codes(plan, runner);
}
