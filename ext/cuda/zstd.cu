/* zstd, in the steps of decode/zstd_frame.h.
 *
 * Each bit stream is one thread's serial work. So the zstd blocks of all the pages go in one list,
 * and are all decoded at once, several to a warp: the loops hardly branch, so the lanes keep in
 * step and share each instruction. A block of threads then puts each page together, and a warp
 * verifies its checksum. */
#include "base/carver.h"
#include "cuda/stages.cuh"
#include "cuda/window.cuh"
#include "cuda/xxh64.cuh"
#include "decode/zstd_literals.h"
#include "decode/zstd_sequences.h"

namespace {

constexpr uint32_t WARP = 32;
constexpr uint32_t GROUP = 4;             /* zstd blocks to a warp; each needs 5 KB of tables */
constexpr uint32_t STREAMS = 4;           /* of literals, at most, in a zstd block */
constexpr uint32_t TILE = 6 * PQ_THREADS; /* sequences */
static_assert(3 * (TILE - 1) >= PQ_WINDOW, "a tile fills at least one window");
static_assert(+PQ_LARGEST_INFLATED <= PQ_ZSTD_LARGEST_FRAME);

struct listed_frame {
  pq_zstd_frame frame;
  pq_zstd_block *blocks; /* NULL if it has been refused */
};

struct lists {
  struct tally {
    unsigned long long blocks, bytes;
  } * taken;            /* zeros to begin with */
  listed_frame *frames; /* for each page */
  pq_zstd_block *blocks;
  uint8_t *room;
  size_t most_blocks; /* a batch that has more is refused whole */
  size_t expected_blocks, size;
};

/* Writers fill their blocks with 128 KB, or split them into parts of some kilobytes. */
lists place_lists(const pq_page_plan &pages, uint8_t *scratch) {
  lists out = {};
  size_t bytes = 0;
  for (uint32_t i = 0; i < pages.page_count; i++) {
    const pq_stored_page &page = pages.pages[i].stored;
    if (page.codec != PQ_ZSTD || !pq_gpu_takes_as_stored(&page)) continue;
    bytes += page.body_size;
    out.expected_blocks += page.body_size / PQ_ZSTD_LARGEST_BLOCK + 1;
  }
  if (out.expected_blocks == 0) return out;
  pq_carver from = {scratch, 0};
  out.most_blocks = 64 + 2 * out.expected_blocks + bytes / 2048;
  out.taken = static_cast<lists::tally *>(pq_carve(&from, sizeof *out.taken));
  out.frames =
      static_cast<listed_frame *>(pq_carve(&from, pages.page_count * sizeof(listed_frame)));
  out.blocks =
      static_cast<pq_zstd_block *>(pq_carve(&from, out.most_blocks * sizeof(pq_zstd_block)));
  out.room = static_cast<uint8_t *>(
      pq_carve(&from, pq_zstd_most_room(bytes, out.most_blocks) + PQ_PADDING));
  out.size = from.used;
  return out;
}

__device__ bool is_to_inflate(const pq_page &page) {
  return page.stored.codec == PQ_ZSTD && !page.is_inflated;
}

/* Grid: one thread a page. */
__global__ void __launch_bounds__(WARP) list_blocks(pq_page_plan plan, lists out) {
  uint32_t index = blockIdx.x * WARP + threadIdx.x;
  if (index >= plan.page_count || !is_to_inflate(plan.pages[index])) return;
  const pq_page &page = plan.pages[index];
  uint32_t levels = pq_stored_levels_size(&page.stored);
  pq_span in = {page.input + levels, page.stored.size - levels};
  listed_frame listed = {};
  if (pq_zstd_list_blocks(in, page.stored.body_size, &listed.frame, nullptr, nullptr)) {
    unsigned long long count = listed.frame.block_count;
    unsigned long long first = atomicAdd(&out.taken->blocks, count);
    if (first + count <= out.most_blocks) {
      uint8_t *room = out.room + atomicAdd(&out.taken->bytes, 0ULL + listed.frame.room_size);
      listed.blocks = out.blocks + first;
      pq_zstd_list_blocks(in, page.stored.body_size, &listed.frame, listed.blocks, room);
    }
  }
  out.frames[index] = listed;
}

/* A whole warp's call. Lane i takes block i of `count`. */
__device__ void decode_sequences(pq_zstd_block *blocks, uint32_t count, pq_zstd_tables *tables) {
  uint32_t lane = threadIdx.x;
  pq_zstd_bits bits = {};
  bool is_sound = lane < count && (blocks[lane].sequence_count == 0 ||
                                   pq_zstd_build_tables(&blocks[lane], &tables[lane], &bits));
  __syncwarp(); /* to enter the long loop together */
  if (is_sound) {
    blocks[lane].has_sound_sequences = pq_zstd_decode_sequences(&blocks[lane], &tables[lane], bits);
  }
  __syncwarp();
}

/* A whole warp's call. Four lanes take each block: the first its tree, then each a stream. */
__device__ void decode_literals(pq_zstd_block *blocks, uint32_t count, pq_zstd_tree *trees) {
  uint32_t lane = threadIdx.x;
  uint32_t own = lane / STREAMS;
  uint32_t stream = lane % STREAMS;
  bool has_stream = own < count && stream < blocks[own].stream_count;
  bool has_tree = has_stream && stream == 0 && pq_zstd_build_tree(&blocks[own], &trees[own]);
  pq_zstd_stream found = {};
  bool is_found = has_stream && pq_zstd_find_stream(&blocks[own], stream, &found);
  __syncwarp();
  has_tree = __ballot_sync(PQ_ALL_LANES, has_tree) >> (lane - stream) & 1;
  bool is_sound = has_tree && is_found;
  if (is_sound) pq_zstd_align_stream(&trees[own], &found);
  __syncwarp();
  is_sound = is_sound && pq_zstd_decode_stream(&trees[own], found);
  uint32_t failed = __ballot_sync(PQ_ALL_LANES, has_stream && !is_sound);
  if (own < count && stream == 0) {
    blocks[own].has_sound_literals = (failed >> lane & ((1U << STREAMS) - 1)) == 0;
  }
  __syncwarp();
}

/* Grid:   an even number of warps, which take groups of zstd blocks in turn. The first half decode
 *         sequences and the rest literals; the two write different fields.
 * Errors: a zstd block stays unsound, as it was listed. */
__global__ void __launch_bounds__(WARP) decode_blocks(lists in) {
  union tables {
    pq_zstd_tables sequences[GROUP];
    pq_zstd_tree literals[GROUP];
  };
  __shared__ tables shared;
  size_t total = in.taken->blocks;
  uint32_t half = gridDim.x / 2;
  if (total > in.most_blocks) return;
  for (size_t first = size_t{blockIdx.x % half} * GROUP; first < total; first += half * GROUP) {
    uint32_t count = total - first < GROUP ? static_cast<uint32_t>(total - first) : GROUP;
    if (blockIdx.x < half) {
      decode_sequences(in.blocks + first, count, shared.sequences);
    } else {
      decode_literals(in.blocks + first, count, shared.literals);
    }
  }
}

struct workspace {
  pq_window window;
  uint32_t starts[TILE + 1];
  uint64_t sequences[TILE]; /* with their offsets resolved */
};

/* Load `count` sequences from number `first`, and where each starts. Has a barrier at each end. */
__device__ void load_tile(workspace &shared, const pq_zstd_block &block, uint32_t first,
                          uint32_t count) {
  const uint64_t *sequences = block.sequence_room + first;
  __syncthreads();
#pragma unroll
  for (uint32_t k = 0; k < TILE / PQ_THREADS; k++) {
    uint32_t i = k * PQ_THREADS + threadIdx.x;
    pq_zstd_sequence own = pq_zstd_unpack(sequences[min(i, count - 1)]);
    uint32_t literals_before = pq_zstd_unpack((sequences - 1)[min(i, count - 1)]).literals_end;
    own.offset = pq_zstd_resolve(own.offset, block.inherited);
    shared.sequences[i] = pq_zstd_pack(own);
    shared.starts[i] =
        i < count ? own.match_start - (own.literals_end - literals_before) : UINT32_MAX;
  }
  if (threadIdx.x == 0) shared.starts[TILE] = UINT32_MAX;
  __syncthreads();
}

__device__ void write_block(workspace &shared, const pq_zstd_block &block, uint8_t *out) {
  bool is_raw = block.literal_kind == PQ_ZSTD_RAW;
  const uint8_t *literals = is_raw ? block.literals.at : block.literal_room;
  uint32_t size = block.size;
  if (block.literal_kind == PQ_ZSTD_RUN) {
    uint8_t *run = block.sequence_count > 0 ? block.literal_room : out;
    for (uint32_t i = threadIdx.x; i < block.literal_count; i += PQ_THREADS)
      run[i] = block.literals.at[0];
  } else if (block.sequence_count == 0) {
    pq_block_copy(out, literals, size);
  }
  if (block.sequence_count == 0) return;

  auto find = [&shared, literals](uint32_t element, uint32_t place) {
    pq_zstd_sequence found = pq_zstd_unpack(shared.sequences[element]);
    return pq_byte_source{
        literals + static_cast<int32_t>(found.literals_end + place - found.match_start),
        place < found.match_start ? 0 : static_cast<uint32_t>(found.offset)};
  };
  /* A tile goes as far as its whole windows do, and the next starts in the sequence that is cut. */
  for (uint32_t first = 0, place = 0; place < size;) {
    uint32_t left = block.sequence_count + 1 - first;
    uint32_t count = min(left, TILE);
    load_tile(shared, block, first, count);
    uint32_t end = left > TILE ? max(shared.starts[TILE - 1] / PQ_WINDOW * PQ_WINDOW, place) : size;
    for (; place < end; place += PQ_WINDOW) {
      pq_write_window(shared.window, shared.starts, count, out, place, min(end - place, PQ_WINDOW),
                      find);
    }
    first += pq_last_at_most(shared.starts, 0, count, place);
  }
}

/* Grid:   one block a page; those of other codecs leave at once.
 * Errors: all of the frame but its checksum has been checked before any byte of it is written. */
__global__ void __launch_bounds__(PQ_THREADS, 4) write_frames(pq_page_plan plan, lists in) {
  __shared__ workspace shared;
  pq_page &page = plan.pages[blockIdx.x];
  if (!is_to_inflate(page)) return;
  const listed_frame &listed = in.frames[blockIdx.x];
  if (!__syncthreads_or(threadIdx.x == 0 && in.taken->blocks <= in.most_blocks && listed.blocks &&
                        pq_zstd_join(&listed.frame, listed.blocks))) {
    if (threadIdx.x == 0) page.fault = PQ_FAULT_COMPRESSION;
    return;
  }
  uint8_t *out = page.body;
  for (uint32_t i = 0; i < listed.frame.block_count; out += listed.blocks[i++].size) {
    write_block(shared, listed.blocks[i], out);
  }
}

/* Grid:   one warp a page; those whose frame has no checksum leave at once. Hashing a page is
 * serial, so it has this kernel, whose blocks are small enough for all pages to run together.
 * Errors: a page whose output does not match gets the fault of a refused frame. */
__global__ void __launch_bounds__(WARP) verify_checksums(pq_page_plan plan, lists in) {
  pq_page &page = plan.pages[blockIdx.x];
  if (!is_to_inflate(page) || page.fault != PQ_FAULT_NONE) return;
  const pq_zstd_frame &frame = in.frames[blockIdx.x].frame;
  if (!frame.has_checksum) return;
  bool matches = static_cast<uint32_t>(pq_xxh64::hash(page.body, frame.size)) == frame.checksum;
  __syncwarp(); /* every lane has read the fault */
  if (!matches && threadIdx.x == 0) page.fault = PQ_FAULT_COMPRESSION;
}

}  // namespace

size_t pq_zstd_scratch_size(const pq_page_plan &on_host) {
  return place_lists(on_host, nullptr).size;
}

void pq_inflate_zstd(const pq_page_plan &plan, uint8_t *scratch, pq_runner &runner) {
  lists all = place_lists(runner.job->plan, scratch);
  runner.zero(all.taken, sizeof *all.taken);
  runner.launch_warps(list_blocks, (plan.page_count + WARP - 1) / WARP, plan, all);
  /* One turn, unless writers have split their blocks into more than two parts. */
  runner.launch_warps(decode_blocks, 2 * static_cast<uint32_t>(2 * all.expected_blocks / GROUP + 1),
                      all);
  runner.launch(write_frames, plan.page_count, plan, all);
  runner.launch_warps(verify_checksums, plan.page_count, plan, all);
}
