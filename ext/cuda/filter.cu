/* Choosing rows: strings are tested once each, then rows, and a scan numbers those that are kept.
 */
#include "cuda/block.cuh"
#include "cuda/stages.cuh"

namespace {

constexpr uint32_t BYTES_EACH = PQ_GPU_TILING.bytes / PQ_THREADS;
constexpr uint32_t ROWS_EACH = PQ_GPU_TILING.rows / PQ_THREADS;
constexpr uint32_t ROW_TILE = PQ_GPU_TILING.rows;
constexpr uint32_t WORDS = ROW_TILE / 32; /* of kept_bits in a tile */
static_assert(BYTES_EACH == 16 && ROWS_EACH == 1U << PQ_GPU_TILING.least_group_shift);

__device__ __forceinline__ uint32_t to_lower(uint32_t word) {
  return word | pq_bytes_within(word, 'A', 'Z') >> 2;
}

/* A thread tries each of its 16 places against the needle's first four bytes, in registers. Only
 * where those match does it look at the rest, and for the string that the place is in. */
__device__ void find_needle(const pq_test &test, uint32_t first) {
  const pq_predicate &needle = test.predicate;
  const pq_view &column = test.column;
  uint32_t size = column.offsets[column.entry_count];
  if (first >= size) return;
  uint4 vector = *reinterpret_cast<const uint4 *>(column.bytes + first);
  uint32_t words[5] = {vector.x, vector.y, vector.z, vector.w,
                       *reinterpret_cast<const uint32_t *>(column.bytes + first + BYTES_EACH)};
  if (needle.folds_case) {
#pragma unroll
    for (uint32_t &word : words) word = to_lower(word);
  }
  uint32_t mask = needle.count < 4 ? (1U << 8 * needle.count) - 1 : 0xFFFFFFFF;
  uint32_t head = *reinterpret_cast<const uint32_t *>(needle.constants) & mask;
  uint32_t hits = 0;
#pragma unroll
  for (uint32_t i = 0; i < BYTES_EACH; i++) {
    uint32_t four = __funnelshift_r(words[i / 4], words[i / 4 + 1], i % 4 * 8);
    hits |= static_cast<uint32_t>((four & mask) == head) << i;
  }
  for (uint32_t entry = 0, end = 0; hits; hits &= hits - 1) {
    uint32_t place = first + __ffs(hits) - 1;
    if (place + needle.count > size || !pq_needle_is_at(&needle, column.bytes + place)) continue;
    if (place >= end) {
      entry = pq_last_at_most(column.offsets, entry, column.entry_count, place);
      end = column.offsets[entry + 1];
    }
    if (place + needle.count <= end) test.passes[entry] = 1;
  }
}

/* Grid: one block to each tile of the bytes of each column whose strings are tested. Bounds are
 *       tried on the strings that start in the tile. */
__global__ void __launch_bounds__(PQ_THREADS) test_strings(pq_filter_pass pass) {
  const pq_test &test = PQ_OWNER(pass.tests, pass.test_count, first_tile, blockIdx.x);
  uint32_t tile = (blockIdx.x - test.first_tile) * BYTES_EACH * PQ_THREADS;
  if (test.predicate.kind == PQ_TEST_CONTAINS) {
    find_needle(test, tile + BYTES_EACH * threadIdx.x);
    return;
  }
  const pq_view &column = test.column;
  for (uint32_t entry =
           pq_block_count_below(column.offsets, column.entry_count, tile) + threadIdx.x;
       entry < column.entry_count && column.offsets[entry] - tile < BYTES_EACH * PQ_THREADS;
       entry += PQ_THREADS) {
    test.passes[entry] = pq_string_passes(&test.predicate, pq_view_string(&column, entry));
  }
}

/* In a tile of rows, thread t has rows t, t + 256 and so on, and a bit for each. */
struct row_tile {
  pq_part &part;
  uint32_t index, first_row;

  __device__ explicit row_tile(const pq_filter_pass &pass)
      : part(PQ_OWNER(pass.parts, pass.part_count, first_tile, blockIdx.x)),
        index(blockIdx.x - part.first_tile),
        first_row(index * ROW_TILE + threadIdx.x) {}

  __device__ uint32_t row(uint32_t k) const { return first_row + k * PQ_THREADS; }

  __device__ uint32_t load() const {
    uint32_t kept = 0;
    for (uint32_t k = 0; k < ROWS_EACH; k++) {
      kept |= (part.kept_bits[row(k) / 32] >> threadIdx.x % 32 & 1) << k;
    }
    return kept;
  }

  __device__ void store(uint32_t kept) const {
    for (uint32_t k = 0; k < ROWS_EACH; k++) {
      uint32_t word = __ballot_sync(PQ_ALL_LANES, kept >> k & 1);
      if (threadIdx.x % 32 == 0) part.kept_bits[row(k) / 32] = word;
    }
    uint32_t count = pq_block_sum(__popc(kept));
    if (threadIdx.x == 0) part.tile_starts[index] = count;
  }
};

/* A group is the rows of some neighbouring threads. */
__device__ void note_bests(const row_tile &tile, uint32_t rows) {
  const pq_top top = tile.part.top;
  uint64_t best = 0;
  for (; rows; rows &= rows - 1) {
    uint64_t rank = 0;
    if (pq_row_rank(&top, tile.row(__ffs(rows) - 1), &rank) && rank > best) best = rank;
  }
  uint32_t threads = (1U << top.group_shift) / ROWS_EACH;
  for (uint32_t step = 1; step < threads; step *= 2) {
    uint64_t other = __shfl_xor_sync(PQ_ALL_LANES, best, step);
    if (other > best) best = other;
  }
  if (threadIdx.x % threads == 0)
    top.bests[(tile.index * PQ_THREADS + threadIdx.x) / threads] = best;
}

/* Grid: one block to each tile of each part's rows. */
__global__ void __launch_bounds__(PQ_THREADS) test_rows(pq_filter_pass pass) {
  row_tile tile(pass);
  uint32_t kept = 0;
  uint32_t unsure = 0;
  for (uint32_t k = 0; k < ROWS_EACH; k++) {
    kept |= static_cast<uint32_t>(tile.row(k) < tile.part.row_count) << k;
  }
  for (uint32_t i = 0; i < tile.part.test_count; i++) {
    const pq_test test = pass.tests[tile.part.first_test + i];
    for (uint32_t k = 0; k < ROWS_EACH; k++) {
      bool is_unsure = false;
      if (kept >> k & 1 && !pq_row_passes(&test, tile.row(k), &is_unsure)) kept ^= 1U << k;
      unsure |= static_cast<uint32_t>(is_unsure) << k;
    }
  }
  if (unsure & kept) tile.part.is_unsure = true;
  if (tile.part.top.count > 0) note_bests(tile, kept & ~unsure);
  tile.store(kept);
}

/* Grid: one block a part. The highest rank that enough groups reach, found bit by bit. */
__global__ void __launch_bounds__(PQ_THREADS) find_threshold(pq_filter_pass pass) {
  pq_top &top = pass.parts[blockIdx.x].top;
  uint64_t threshold = 0;
  for (int bit = 63; top.count > 0 && bit >= 0; bit--) {
    uint64_t tried = threshold | uint64_t{1} << bit;
    uint32_t reach = 0;
    for (uint32_t i = threadIdx.x; i < top.group_count; i += PQ_THREADS)
      reach += top.bests[i] >= tried;
    if (pq_block_sum(reach) >= top.count) threshold = tried;
  }
  if (threadIdx.x == 0) top.threshold = pq_lowest_tied_rank(&top, threshold);
}

/* Grid: as for test_rows. */
__global__ void __launch_bounds__(PQ_THREADS) trim_rows(pq_filter_pass pass) {
  row_tile tile(pass);
  const pq_top top = tile.part.top;
  if (top.threshold == 0) return;
  uint32_t kept = tile.load();
  for (uint32_t k = 0; k < ROWS_EACH; k++) {
    uint64_t rank = 0;
    if (kept >> k & 1 && pq_row_rank(&top, tile.row(k), &rank) && rank < top.threshold)
      kept ^= 1U << k;
  }
  tile.store(kept);
}

/* Grid: one block a part. */
__global__ void __launch_bounds__(PQ_THREADS) place_row_tiles(pq_filter_pass pass) {
  pq_part &part = pass.parts[blockIdx.x];
  uint64_t kept = pq_lengths_to_starts(part.tile_starts, part.tile_count);
  if (threadIdx.x == 0) part.kept = static_cast<uint32_t>(kept);
}

/* Grid: as for test_rows; but here a thread has eight neighbouring rows, one byte of kept_bits. */
__global__ void __launch_bounds__(PQ_THREADS) list_rows(pq_filter_pass pass) {
  __shared__ pq_scan32::TempStorage scratch;
  row_tile tile(pass);
  uint32_t start = tile.part.tile_starts[tile.index];
  if (start == tile.part.tile_starts[tile.index + 1]) return;
  uint32_t kept =
      reinterpret_cast<const uint8_t *>(tile.part.kept_bits + tile.index * WORDS)[threadIdx.x];
  uint32_t place = __popc(kept);
  pq_scan32(scratch).ExclusiveSum(place, place);
  for (place += start; kept; kept &= kept - 1) {
    tile.part.positions[place++] =
        tile.index * ROW_TILE + ROWS_EACH * threadIdx.x + __ffs(kept) - 1;
  }
}

}  // namespace

void pq_choose_rows(const pq_filter_pass &pass, pq_runner &runner) {
  runner.launch(test_strings, pass.string_tiles, pass);
  runner.launch(test_rows, pass.row_tiles, pass);
  if (pass.has_top) {
    runner.launch(find_threshold, pass.part_count, pass);
    runner.launch(trim_rows, pass.row_tiles, pass);
  }
  runner.launch(place_row_tiles, pass.part_count, pass);
  runner.launch(list_rows, pass.row_tiles, pass);
}
