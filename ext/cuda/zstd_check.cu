/* The three steps of decode/zstd_frame.h, as three kernels.
 *
 * Nearly all the time goes in the second, where each bit stream is one thread's serial work. So the
 * zstd blocks of all the frames go in one list, and are all checked at once, several to a warp:
 * the loops hardly branch, so the lanes keep in step and share each instruction. */
#include "cuda/block.cuh"
#include "cuda/zstd_check.cuh"
#include "decode/zstd_literals.h"
#include "decode/zstd_sequences.h"

namespace {

constexpr uint32_t WARP = 32;
constexpr uint32_t GROUP = 4;   /* zstd blocks to a block of threads; each needs 7 KB of tables */
constexpr uint32_t STREAMS = 4; /* of literals, at most, in a zstd block */

/* With room on both sides for a decoder's wide loads. */
struct padded_frame {
  uint8_t before[PQ_PADDING], bytes[9], after[PQ_PADDING];
};
__device__ const padded_frame EMPTY = {{}, {0x28, 0xB5, 0x2F, 0xFD, 0x20, 0, 1, 0, 0}, {}};

struct listed_frame {
  pq_zstd_frame frame;
  pq_zstd_block *blocks; /* NULL if it has been refused */
};

struct lists {
  pq_zstd_block *blocks;
  listed_frame *frames;
  size_t block_room; /* a batch that needs more is refused whole */
};

/* Grid: one thread a frame. */
__global__ void __launch_bounds__(WARP) list_blocks(pq_zstd_batch batch, lists out) {
  size_t index = size_t{blockIdx.x} * WARP + threadIdx.x;
  if (index >= batch.count) return;
  pq_span in = {static_cast<const uint8_t *>(batch.inputs[index]),
                static_cast<uint32_t>(batch.input_sizes[index])};
  uint32_t size = static_cast<uint32_t>(batch.output_sizes[index]);
  listed_frame listed = {};
  if (pq_zstd_list_blocks(in, size, &listed.frame, nullptr)) {
    unsigned long long count = listed.frame.block_count;
    atomicAdd(&batch.tally->all_blocks, count + listed.frame.plain_count);
    unsigned long long first = atomicAdd(&batch.tally->blocks, count);
    if (first + count <= out.block_room) {
      listed.blocks = out.blocks + first;
      pq_zstd_list_blocks(in, size, &listed.frame, listed.blocks);
    }
  }
  out.frames[index] = listed;
}

/* A whole warp's call. Lane i takes block i of `count`. */
__device__ void check_sequences(pq_zstd_block *blocks, uint32_t count, uint32_t lane) {
  __shared__ pq_zstd_tables tables[GROUP];
  pq_zstd_bits bits = {};
  bool is_sound = lane < count && (blocks[lane].sequence_count == 0 ||
                                   pq_zstd_build_tables(&blocks[lane], &tables[lane], &bits));
  __syncwarp(); /* to enter the long loop together */
  if (is_sound) {
    blocks[lane].has_sound_sequences = pq_zstd_check_sequences(&blocks[lane], &tables[lane], bits);
  }
  __syncwarp();
}

/* A whole warp's call. Four lanes take each block: the first its tree, then each a stream. */
__device__ void check_literals(pq_zstd_block *blocks, uint32_t count, uint32_t lane) {
  __shared__ pq_zstd_tree trees[GROUP];
  uint32_t own = lane / STREAMS;
  uint32_t stream = lane % STREAMS;
  bool has_stream = own < count && stream < blocks[own].stream_count;
  bool has_tree = has_stream && stream == 0 && pq_zstd_build_tree(&blocks[own], &trees[own]);
  pq_zstd_bits bits = {};
  uint32_t literal_count = 0;
  bool is_found = has_stream && pq_zstd_find_stream(&blocks[own], stream, &bits, &literal_count);
  __syncwarp();
  has_tree = __ballot_sync(PQ_ALL_LANES, has_tree) >> (lane - stream) & 1;
  bool is_sound = has_tree && is_found && pq_zstd_check_stream(&trees[own], bits, literal_count);
  uint32_t failed = __ballot_sync(PQ_ALL_LANES, has_stream && !is_sound);
  if (own < count && stream == 0) {
    blocks[own].has_sound_literals = (failed >> lane & ((1U << STREAMS) - 1)) == 0;
  }
  __syncwarp();
}

/* Grid:   any number of blocks, which take groups of zstd blocks in turn. One warp checks a group's
 *         sequences and the other its literals.
 * Sync:   only within each warp; the two write different fields.
 * Errors: a zstd block stays unsound, as it was listed. */
__global__ void __launch_bounds__(2 * WARP) check_blocks(const pq_zstd_tally *tally, lists in) {
  size_t total = tally->blocks;
  if (total > in.block_room) return;
  for (size_t first = size_t{blockIdx.x} * GROUP; first < total; first += gridDim.x * GROUP) {
    uint32_t count = total - first < GROUP ? static_cast<uint32_t>(total - first) : GROUP;
    if (threadIdx.x < WARP) {
      check_sequences(in.blocks + first, count, threadIdx.x);
    } else {
      check_literals(in.blocks + first, count, threadIdx.x - WARP);
    }
  }
}

/* Grid: one thread a frame. */
__global__ void __launch_bounds__(WARP) join_blocks(pq_zstd_batch batch, lists in) {
  size_t index = size_t{blockIdx.x} * WARP + threadIdx.x;
  if (index >= batch.count) return;
  listed_frame listed = in.frames[index];
  if (batch.tally->all_blocks <= in.block_room && listed.blocks &&
      pq_zstd_join(&listed.frame, listed.blocks))
    return;
  batch.inputs[index] = EMPTY.bytes;
  batch.input_sizes[index] = sizeof EMPTY.bytes;
  atomicAdd(&batch.tally->refused, 1U);
}

}  // namespace

size_t pq_zstd_check_scratch_size(size_t count, size_t output_bytes) {
  return pq_zstd_most_blocks(count, output_bytes) * sizeof(pq_zstd_block) +
         count * sizeof(listed_frame);
}

cudaError_t pq_zstd_check(const pq_zstd_batch &batch, uint8_t *scratch, cudaStream_t stream) {
  size_t room = pq_zstd_most_blocks(batch.count, batch.output_bytes);
  pq_zstd_block *blocks = reinterpret_cast<pq_zstd_block *>(scratch);
  lists both = {blocks, reinterpret_cast<listed_frame *>(blocks + room), room};
  unsigned warps = static_cast<unsigned>((batch.count + WARP - 1) / WARP);
  /* One turn, unless writers have split their blocks into more than GROUP parts. */
  unsigned groups = static_cast<unsigned>(batch.count + batch.output_bytes / PQ_ZSTD_LARGEST_BLOCK);
  cudaError_t result = pq_launch(list_blocks, warps, WARP, stream, batch, both);
  if (result == cudaSuccess) {
    result = pq_launch(check_blocks, groups, 2 * WARP, stream, batch.tally, both);
  }
  return result == cudaSuccess ? pq_launch(join_blocks, warps, WARP, stream, batch, both) : result;
}
