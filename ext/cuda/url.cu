/* url_decode over all the strings of a leaf at once.
 *
 * `%` is no hex digit, so escapes cannot overlap, and whether a byte is in one depends only on the
 * two bytes each side of it and on where strings start. The work is therefore shared out by bytes,
 * whatever the strings' lengths: one pass counts what each tile keeps, a scan places the tiles, and
 * a second pass writes them and moves the offsets that fall in them. */
#include "cuda/block.cuh"
#include "cuda/stages.cuh"
#include "decode/url.h"

namespace {

constexpr uint32_t EACH = 16;
constexpr uint32_t TILE = EACH * PQ_THREADS;
static_assert(TILE == PQ_GPU_TILING.bytes);

/* The top bits of four bytes, side by side. */
__device__ __forceinline__ uint32_t gather(uint32_t bits) { return bits * 0x00204081 >> 28; }

/* One thread's bytes of a tile. */
struct share {
  uint32_t words[EACH / 4 + 1]; /* its own, and the next four */
  uint32_t escapes, kept;       /* a bit for each that starts an escape; that is not inside one */
  uint32_t first_entry;         /* the first that starts in the tile or at most one byte before */
};

/* Ends with a barrier. */
__device__ share classify(const pq_leaf &leaf, uint32_t tile) {
  __shared__ uint32_t starts[TILE / 32 + 2]; /* a bit a byte, from 32 before the tile */
  share own = {};
  if (threadIdx.x < TILE / 32 + 2) starts[threadIdx.x] = 0;
  uint32_t first = tile + EACH * threadIdx.x;
  uint32_t before = 0;
  if (first < leaf.byte_count) {
    const uint32_t *words = reinterpret_cast<const uint32_t *>(leaf.bytes + first);
    uint4 vector = *reinterpret_cast<const uint4 *>(words);
    own = {{vector.x, vector.y, vector.z, vector.w, words[4]}, 0, 0, 0};
    if (first > 0) before = words[-1];
  }
  own.first_entry = pq_block_count_below(leaf.offsets, leaf.entry_count + 1, tile - (tile > 0));
  for (uint32_t entry = own.first_entry + threadIdx.x; entry <= leaf.entry_count;
       entry += PQ_THREADS) {
    uint32_t bit = leaf.offsets[entry] - tile + 32;
    if (bit >= TILE + 64) break;
    atomicOr(&starts[bit / 32], 1U << bit % 32);
  }
  __syncthreads();

  /* In these masks bit 4 is the thread's first byte. */
  uint32_t percents = 0;
  uint32_t digits = 0;
#pragma unroll
  for (uint32_t k = 0; k < EACH / 4 + 2; k++) {
    uint32_t word = k ? own.words[k - 1] : before;
    percents |= gather(pq_bytes_within(word, '%', '%')) << 4 * k;
    digits |= gather(pq_bytes_within(word, '0', '9') | pq_bytes_within(word | 0x20202020, 'a', 'f'))
              << 4 * k;
  }
  uint32_t bit = EACH * threadIdx.x + 28;
  digits &= ~__funnelshift_r(starts[bit / 32], starts[bit / 32 + 1], bit);
  uint32_t escapes = percents & digits >> 1 & digits >> 2;
  uint32_t present = first < leaf.byte_count ? (1U << min(leaf.byte_count - first, EACH)) - 1 : 0;
  own.escapes = escapes >> 4;
  own.kept = ~(escapes >> 3 | escapes >> 2) & present;
  return own;
}

/* Grid: one block to each tile of each leaf's bytes; those not to be decoded leave at once. */
__global__ void __launch_bounds__(PQ_THREADS) count_url_bytes(pq_page_plan plan) {
  const pq_leaf &leaf = PQ_OWNER(plan.leaves, plan.leaf_count, first_tile, blockIdx.x);
  if (!leaf.url_decode) return;
  uint32_t tile = blockIdx.x - leaf.first_tile;
  uint32_t size = pq_block_sum(__popc(classify(leaf, tile * TILE).kept));
  if (threadIdx.x == 0) leaf.tile_starts[tile] = size;
}

/* Grid: one block a leaf. */
__global__ void __launch_bounds__(PQ_THREADS) place_url_tiles(pq_page_plan plan) {
  const pq_leaf &leaf = plan.leaves[blockIdx.x];
  if (leaf.url_decode) pq_lengths_to_starts(leaf.tile_starts, leaf.tile_count);
}

/* Grid: as for counting. The output is put together in shared memory, then stored in order. */
__global__ void __launch_bounds__(PQ_THREADS) write_url_bytes(pq_page_plan plan) {
  __shared__ pq_scan32::TempStorage scratch;
  __shared__ uint8_t staged[TILE];
  __shared__ uint32_t shares[PQ_THREADS]; /* where each starts in the output, and its `kept` */
  const pq_leaf &leaf = PQ_OWNER(plan.leaves, plan.leaf_count, first_tile, blockIdx.x);
  if (!leaf.url_decode) return;
  uint32_t tile = (blockIdx.x - leaf.first_tile) * TILE;
  uint32_t tile_start = leaf.tile_starts[blockIdx.x - leaf.first_tile];
  bool is_form = leaf.url_decode == PQ_URL_FORM;
  share own = classify(leaf, tile);
  uint32_t place = __popc(own.kept);
  uint32_t size = 0;
  pq_scan32(scratch).ExclusiveSum(place, place, size);
  shares[threadIdx.x] = place << 16 | own.kept;

#pragma unroll
  for (uint32_t i = 0; i < EACH; i++) {
    uint32_t three = __funnelshift_r(own.words[i / 4], own.words[i / 4 + 1], i % 4 * 8);
    uint32_t byte = three & 0xFF;
    if (is_form && byte == '+') byte = ' ';
    if (own.escapes >> i & 1) byte = pq_hex_value(three >> 8) << 4 | pq_hex_value(three >> 16);
    if (own.kept >> i & 1) staged[place++] = static_cast<uint8_t>(byte);
  }
  __syncthreads();

  uint8_t *out = leaf.decoded_bytes + tile_start;
  for (uint32_t i = threadIdx.x; i < size; i += PQ_THREADS) out[i] = staged[i];
  for (uint32_t entry = own.first_entry + threadIdx.x; entry <= leaf.entry_count;
       entry += PQ_THREADS) {
    uint32_t offset = leaf.offsets[entry];
    if (offset < tile) continue;
    if (offset - tile >= TILE) break;
    uint32_t found = shares[(offset - tile) / EACH];
    leaf.decoded_offsets[entry] =
        tile_start + (found >> 16) + __popc(found & ((1U << offset % EACH) - 1));
  }
}

}  // namespace

void pq_decode_urls(const pq_page_plan &plan, pq_runner &runner) {
  runner.launch(count_url_bytes, plan.tile_count, plan);
  runner.launch(place_url_tiles, plan.leaf_count, plan);
  runner.launch(write_url_bytes, plan.tile_count, plan);
}
