/* Snappy, with a whole block to each page.
 *
 * After a varint of the inflated size come elements, each a tag byte and what follows it: a literal
 * with its bytes, or a copy of up to 64 bytes from some distance back in the output. Two things
 * there are serial, and each is broken up:
 *
 * Where elements start. The input is taken in tiles, 16 bytes to a thread. A thread works out, for
 * each of its bytes, where a chain of elements from that byte would leave its 16. One warp then
 * finds the real chain: chains from different bytes soon meet, so each lane starts from a guess,
 * and again from where the lane before it ends, until they agree.
 *
 * What copies copy. See cuda/window.cuh. */
#include "cuda/stages.cuh"
#include "cuda/window.cuh"

namespace {

constexpr uint32_t SHARE = 16; /* input bytes of a tile for each thread */
constexpr uint32_t TILE = SHARE * PQ_THREADS;
constexpr uint32_t MOST_ELEMENTS = TILE / 2;
constexpr uint32_t LONG_LITERAL = 512;
constexpr uint32_t LITERAL = 0x80000000; /* marks a source */

struct element {
  uint32_t size;     /* in the input, a literal's bytes included */
  uint32_t length;   /* in the output */
  uint32_t distance; /* of a copy */
  bool is_literal;
};

/* `next` is the four bytes after the tag. */
__device__ __forceinline__ element parse(uint32_t tag, uint32_t next) {
  uint32_t kind = tag & 3;
  uint32_t high = tag >> 2;
  uint32_t extra = kind == 0 ? max(high, 59U) - 59 : kind + (kind == 3);
  uint32_t number = extra == 4 ? next : next & ((1U << 8 * extra) - 1);
  uint32_t literal = 1 + (extra ? min(number, 0x7FFFFFFFU) : high);
  return {1 + extra + (kind == 0 ? literal : 0),
          kind == 0   ? literal
          : kind == 1 ? 4 + (high & 7)
                      : 1 + high,
          kind == 1 ? (tag >> 5) << 8 | number : number, kind == 0};
}

__device__ __forceinline__ element parse_at(const uint8_t *at) {
  return parse(at[0], pq_load32(at + 1));
}

struct workspace {
  union {
    uint16_t exits[TILE]; /* by exit_index(): where the chain from a byte leaves its share */
    pq_window window;
  };
  /* For each element: its place in the tile's output; and its distance, or for a literal its
   * place in the input less its place in the output. */
  uint32_t starts[MOST_ELEMENTS + 1], sources[MOST_ELEMENTS];
  uint64_t entries[32]; /* a byte for each share: where the real chain enters it, plus 1; or 0 */
  uint32_t consumed;
  pq_scan64::TempStorage scan;
};

/* Neighbouring threads write neighbouring entries. */
__device__ __forceinline__ uint32_t exit_index(uint32_t place) {
  return place % SHARE * PQ_THREADS + place / SHARE;
}

/* The first warp's call. A lane has eight shares. A wrong chain may seem to hold a very long
 * literal, so a lane lets itself be passed over only by one that is known to be right. */
__device__ void follow_chain(workspace &shared, uint32_t size) {
  constexpr uint32_t REACH = TILE / 32;
  uint32_t lane = threadIdx.x;
  uint32_t end = min((lane + 1) * REACH, size);
  uint32_t start = UINT32_MAX;
  uint32_t place = 0;
  uint64_t entries = 0;
  for (uint32_t wanted = lane * REACH;;) {
    if (wanted != start) {
      entries = 0;
      for (place = start = wanted; place < end; place = shared.exits[exit_index(place)]) {
        entries |= uint64_t{place % SHARE + 1} << place / SHARE % 8 * 8;
      }
    }
    uint32_t before = __shfl_up_sync(PQ_ALL_LANES, place, 1);
    uint32_t unsettled = __ballot_sync(PQ_ALL_LANES, lane > 0 && before != start);
    if (!unsettled) break;
    uint32_t first = __ffs(unsettled) - 1;
    uint32_t known = __shfl_sync(PQ_ALL_LANES, before, first);
    if (lane >= first && (known >= min(lane * REACH, size) || before < end)) {
      wanted = known >= min(lane * REACH, size) ? known : before;
    }
  }
  shared.entries[lane] = entries;
}

/* Sets `entries`, for a tile of `size` bytes that starts with an element. Ends with a barrier. */
__device__ void find_entries(workspace &shared, const uint8_t *in, uint32_t size) {
  uint32_t first = threadIdx.x * SHARE;
  if (first < size) {
    uint4 bytes = pq_load128(in + first);
    uint32_t words[6] = {bytes.x, bytes.y, bytes.z, bytes.w, pq_load32(in + first + SHARE), 0};
#pragma unroll
    for (int i = SHARE - 1; i >= 0; i--) {
      uint32_t tag = words[i / 4] >> i % 4 * 8 & 0xFF;
      uint32_t next = __funnelshift_r(words[(i + 1) / 4], words[(i + 1) / 4 + 1], (i + 1) % 4 * 8);
      uint32_t after = i + parse(tag, next).size;
      shared.exits[i * PQ_THREADS + threadIdx.x] =
          after < SHARE ? shared.exits[after * PQ_THREADS + threadIdx.x]
                        : static_cast<uint16_t>(min(first + after, TILE));
    }
  }
  __syncthreads();
  if (threadIdx.x < 32) follow_chain(shared, size);
  __syncthreads();
}

struct tile_output {
  uint32_t element_count, size;
};

/* Sets `starts`, `sources` and `consumed`. False if an element is impossible, given the bytes left
 * in the input, those already written and the room that remains. Ends with a barrier. */
__device__ bool list_elements(workspace &shared, const uint8_t *in, uint32_t left, uint32_t written,
                              uint32_t room, tile_output &out) {
  constexpr int COUNT_SHIFT = 48; /* one scan adds up both the elements and their lengths */
  uint32_t size = min(left, TILE);
  uint32_t entry = reinterpret_cast<const uint8_t *>(shared.entries)[threadIdx.x];
  uint32_t first = threadIdx.x * SHARE + entry - 1;
  uint32_t end = entry == 0 ? 0 : min(size, (threadIdx.x + 1) * SHARE);

  uint64_t before = 0;
  for (uint32_t place = first; place < end;) {
    element found = parse_at(in + place);
    before += found.length + (uint64_t{1} << COUNT_SHIFT);
    place += found.size;
  }
  uint64_t total = 0;
  pq_scan64(shared.scan).ExclusiveSum(before, before, total);
  bool is_bad = (total & ((uint64_t{1} << COUNT_SHIFT) - 1)) > room;
  out = {static_cast<uint32_t>(total >> COUNT_SHIFT), static_cast<uint32_t>(total)};

  uint32_t index = static_cast<uint32_t>(before >> COUNT_SHIFT);
  uint32_t start = static_cast<uint32_t>(before);
  for (uint32_t place = first; place < end; index++) {
    element found = parse_at(in + place);
    place += found.size;
    is_bad |= place > left || (!found.is_literal && found.distance - 1 >= written + start);
    shared.starts[index] = start;
    shared.sources[index] =
        found.is_literal ? LITERAL | (place - found.length - start) : found.distance;
    start += found.length;
    if (place >= size) shared.consumed = place;
  }
  if (threadIdx.x == 0) shared.starts[out.element_count] = UINT32_MAX;
  return !__syncthreads_or(is_bad);
}

__device__ bool inflate(workspace &shared, pq_span in, uint8_t *out, uint32_t size) {
  uint64_t claimed = 0;
  uint32_t stored_size = in.size;
  if (!pq_span_varint(&in, &claimed) || stored_size - in.size > 5 || claimed != size) return false;

  uint32_t written = 0;
  while (in.size > 0) {
    tile_output tile;
    find_entries(shared, in.at, min(in.size, TILE));
    if (!list_elements(shared, in.at, in.size, written, size - written, tile)) return false;

    /* Only the last element can be longer than the tile. Bytes that did not compress come so. */
    uint32_t last_start = shared.starts[tile.element_count - 1];
    uint32_t last_source = shared.sources[tile.element_count - 1];
    uint32_t consumed = shared.consumed;
    uint32_t end = tile.size;
    if (last_source & LITERAL && end - last_start >= LONG_LITERAL) {
      pq_block_copy(out + written + last_start, in.at + consumed - (end - last_start),
                    end - last_start);
      end = last_start;
    }
    auto find = [&shared, literals = in.at](uint32_t index, uint32_t place) {
      uint32_t source = shared.sources[index];
      return pq_byte_source{literals + ((source + place) & ~LITERAL),
                            source & LITERAL ? 0 : source};
    };
    for (uint32_t place = 0; place < end; place += PQ_WINDOW) {
      pq_write_window(shared.window, shared.starts, tile.element_count, out + written, place,
                      min(end - place, PQ_WINDOW), find);
    }
    written += tile.size;
    in.at += consumed;
    in.size -= consumed;
  }
  return written == size;
}

/* Grid:   one block a page; those of other codecs leave at once.
 * Errors: every element is checked before any byte of its tile is written. */
__global__ void __launch_bounds__(PQ_THREADS, 4) inflate_snappy(pq_page_plan plan) {
  __shared__ workspace shared;
  pq_page &page = plan.pages[blockIdx.x];
  if (page.stored.codec != PQ_SNAPPY || page.is_inflated) return;
  uint32_t levels = pq_stored_levels_size(&page.stored);
  bool is_whole = inflate(shared, {page.input + levels, page.stored.size - levels}, page.body,
                          page.stored.body_size);
  if (!is_whole && threadIdx.x == 0) page.fault = PQ_FAULT_COMPRESSION;
}

}  // namespace

void pq_inflate_snappy(const pq_page_plan &plan, pq_runner &runner) {
  runner.launch(inflate_snappy, plan.page_count, plan);
}

cudaError_t pq_kernels_load() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, inflate_snappy);
}
