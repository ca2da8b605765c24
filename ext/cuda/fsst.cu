/* The FSST pages of decode/fsst.h. The work is shared out by tiles of codes, whatever the lengths
 * of the values: one pass checks each tile and counts what it gives, a scan places the tiles, and a
 * second pass expands them and writes the offsets that fall in them. */
#include "cuda/fsst.cuh"

#include "cuda/delta.cuh"
#include "decode/fsst.h"

namespace {

constexpr uint32_t EACH = 16;
constexpr uint32_t TILE = EACH * PQ_THREADS;
static_assert(TILE == PQ_FSST_TILE);
static_assert(PQ_THREADS == PQ_FSST_ESCAPE + 1, "a thread to each code of a table");

/* How a tile opens. After a whole tile of 255s, an even number, it opens as that one did. */
enum : uint8_t { WITH_CODE, WITH_LITERAL, AS_BEFORE };

/* A window's codes, with places counted from the multiple of 16 at or before them. */
struct code_stream {
  const uint8_t *base;
  uint32_t begin, end;

  __device__ explicit code_stream(pq_span codes)
      : base(codes.at - reinterpret_cast<uintptr_t>(codes.at) % EACH),
        begin(static_cast<uint32_t>(codes.at - base)),
        end(begin + codes.size) {}

  __device__ uint32_t tile_count() const { return end / TILE + 1; }
};

__device__ bool is_to_decode(const pq_page &page) {
  return pq_page_has_codes(&page) && !page.fault && page.value_take > 0;
}

/* ---- A page at a time */

__device__ pq_fault read_symbols(const pq_page &page) {
  bool is_sound = !page.fault && pq_fsst_table_is_sound(page.values);
  pq_fsst_set_symbol(is_sound ? page.values.at : nullptr, threadIdx.x, page.symbols);
  return is_sound ? PQ_FAULT_NONE : PQ_FAULT_FSST_TABLE;
}

/* Store where each value's codes start, and give the window's codes. */
__device__ pq_fault read_offsets(const pq_page &page, pq_span &codes) {
  pq_fsst_parts parts;
  uint32_t *starts = page.starts;
  uint32_t count = page.value_take;
  pq_fault fault = pq_fsst_split(&page, &parts);
  if (fault) return fault;
  if (threadIdx.x == 0 && parts.first) starts[0] = 0;
  if (parts.is_delta) {
    fault = pq_block_delta(parts.offsets, parts.skip, parts.count, starts + parts.first);
    if (fault) return fault;
  } else {
    pq_block_copy(reinterpret_cast<uint8_t *>(starts + parts.first),
                  parts.offsets.at + size_t{4} * parts.skip, 4 * parts.count);
    __syncthreads();
  }
  bool is_wrong = starts[count] > parts.codes.size;
#pragma unroll 8
  for (uint32_t i = threadIdx.x; i < count; i += PQ_THREADS) is_wrong |= starts[i] > starts[i + 1];
  if (__syncthreads_or(is_wrong)) return PQ_FAULT_FSST_OFFSETS;
  codes = {parts.codes.at + starts[0], starts[count] - starts[0]};
  return PQ_FAULT_NONE;
}

/* Each thread looks back over one tile at most, so a page of 255s takes linear time. */
__device__ void open_tiles(const pq_page &page, pq_span window) {
  code_stream codes(window);
  pq_fsst_tile *tiles = page.code_tiles;
  bool has_long_run = false;
  if (threadIdx.x == 0) tiles[0] = {0, WITH_CODE, PQ_FAULT_NONE};
  for (uint32_t tile = threadIdx.x + 1; tile < codes.tile_count(); tile += PQ_THREADS) {
    uint32_t start = tile * TILE;
    uint32_t most = min(TILE, start - codes.begin);
    uint32_t run = 0;
    while (run < most && codes.base[start - run - 1] == PQ_FSST_ESCAPE) run++;
    uint32_t before = page.starts[0] + (start - codes.begin) - 1;
    tiles[tile] = {pq_last_at_most(page.starts, 0, page.value_take, before) + 1,
                   static_cast<uint8_t>(run == TILE ? +AS_BEFORE : run % 2), PQ_FAULT_NONE};
    has_long_run |= run == TILE;
  }
  if (!__syncthreads_or(has_long_run) || threadIdx.x != 0) return;
  for (uint32_t tile = 1; tile < codes.tile_count(); tile++) {
    if (tiles[tile].opening == AS_BEFORE) tiles[tile].opening = tiles[tile - 1].opening;
  }
}

/* Grid:   one block a page.
 * Errors: all threads agree on a fault. A damaged table is left with no symbols. */
__global__ void __launch_bounds__(PQ_THREADS, 2) open_code_pages(pq_page_plan plan) {
  const pq_page &page = pq_load_page(plan, blockIdx.x).page;
  pq_span codes = page.values;
  pq_fault fault = PQ_FAULT_NONE;
  if (page.stored.type == PQ_SYMBOL_TABLE_PAGE) {
    fault = read_symbols(page);
  } else if (is_to_decode(page)) {
    fault = read_offsets(page, codes);
    if (!fault) open_tiles(page, codes);
  }
  if (threadIdx.x != 0 || page.fault) return;
  plan.pages[blockIdx.x].fault = fault;
  plan.pages[blockIdx.x].values = codes;
}

/* Grid: one block a page. Only the total goes to the host, which splits a batch that is too big. */
__global__ void __launch_bounds__(PQ_THREADS) place_code_tiles(pq_page_plan plan) {
  const pq_page &page = pq_load_page(plan, blockIdx.x).page;
  if (!is_to_decode(page)) return;
  uint32_t count = code_stream(page.values).tile_count();
  uint32_t faults = 0;
  for (uint32_t tile = threadIdx.x; tile < count; tile += PQ_THREADS) {
    faults |= page.code_tiles[tile].fault == PQ_FAULT_FSST_ESCAPE ? 2
              : page.code_tiles[tile].fault                       ? 1
                                                                  : 0;
  }
  pq_fault fault = __syncthreads_or(faults & 1) ? PQ_FAULT_FSST_CODE : PQ_FAULT_NONE;
  if (__syncthreads_or(faults & 2)) fault = PQ_FAULT_FSST_ESCAPE;
  uint64_t size = pq_lengths_to_starts(page.code_tile_starts, count);
  if (threadIdx.x != 0) return;
  plan.pages[blockIdx.x].fault = fault;
  plan.pages[blockIdx.x].string_bytes = size;
}

/* ---- A tile at a time */

/* A bit for each of four bytes that is 255. */
__device__ __forceinline__ uint32_t find_255s(uint32_t word) {
  return (((word & 0x7F7F7F7F) + 0x01010101) & word & 0x80808080) * 0x00204081 >> 28;
}

/* From a bit for each 255, and whether the first byte is a literal, a bit for each literal. The
 * addition clears the runs that start at odd places, whose literals are at even ones. */
__device__ __forceinline__ uint32_t find_literals(uint32_t marks, uint32_t first) {
  constexpr uint32_t EVEN = 0x55555555;
  marks &= ~first;
  uint32_t after = marks << 1 | first;
  return (EVEN ^ (marks + (marks & ~EVEN & ~after)) << 1) & after;
}

/* One thread's bytes of a tile. Those outside the window are made escapes, which give nothing. */
struct share {
  uint32_t words[EACH / 4];
  uint32_t literals; /* a bit for each; also for the place after the window's last */

  __device__ uint32_t code(uint32_t i) const { return words[i / 4] >> i % 4 * 8 & 0xFF; }
  __device__ bool is_literal(uint32_t i) const { return literals >> i & 1; }
};

/* Has a barrier. */
__device__ __forceinline__ share load_share(code_stream codes, uint32_t tile, uint32_t opening) {
  __shared__ uint8_t after_warp[PQ_WARPS]; /* how the next warp opens */
  uint32_t first = tile * TILE + EACH * threadIdx.x;
  uint4 vector = make_uint4(0, 0, 0, 0);
  uint32_t present = 0;
  if (first < codes.end) {
    vector = *reinterpret_cast<const uint4 *>(codes.base + first);
    present = ((1U << min(codes.end - first, EACH)) - 1) & ~0U << (first ? 0 : codes.begin);
  }
  share own = {{vector.x, vector.y, vector.z, vector.w}, 0};
  uint32_t marks = 0;
#pragma unroll
  for (uint32_t k = 0; k < EACH / 4; k++) {
    marks |= find_255s(own.words[k]) << 4 * k;
    own.words[k] |= ((~present >> 4 * k & 15) * 0x00204081 & 0x01010101) * 0xFF;
  }
  marks &= present;

  /* The nearest thread before this one that has any other byte than 255 says how this one opens. */
  uint32_t deciding = __ballot_sync(PQ_ALL_LANES, marks != (1U << EACH) - 1);
  uint32_t escaping = __ballot_sync(PQ_ALL_LANES, find_literals(marks, 0) >> EACH);
  auto decide = [escaping](uint32_t lanes) {
    return lanes ? escaping >> (31 - __clz(static_cast<int>(lanes))) & 1 : +AS_BEFORE;
  };
  uint32_t warp = threadIdx.x / 32;
  if (threadIdx.x % 32 == 0) after_warp[warp] = static_cast<uint8_t>(decide(deciding));
  __syncthreads();
  uint32_t state = decide(deciding & ((1U << threadIdx.x % 32) - 1));
  while (state == AS_BEFORE) state = warp > 0 ? after_warp[--warp] : opening;
  own.literals = find_literals(marks, state);
  return own;
}

/* Give visit(i, place) each of the page's `starts` that is in the tile, with its place there. */
template <class Visit>
__device__ __forceinline__ void for_each_start(const pq_page &page, code_stream codes,
                                               uint32_t tile, Visit visit) {
  const uint32_t *starts = page.starts;
  uint32_t origin = starts[0] + tile * TILE - codes.begin;
  uint32_t end =
      tile + 1 < codes.tile_count() ? page.code_tiles[tile + 1].first_value : page.value_take + 1;
  for (uint32_t i = page.code_tiles[tile].first_value + threadIdx.x; i < end; i += PQ_THREADS) {
    visit(i, starts[i] - origin);
  }
}

/* Grid:   one block to each tile that a page might have; those past its window leave at once.
 * Errors: kept with the tile, so that the page's does not depend on the order of the blocks. */
__global__ void __launch_bounds__(PQ_THREADS) count_code_tiles(pq_page_plan plan) {
  __shared__ uint8_t lengths[PQ_THREADS];
  __shared__ uint16_t literals[PQ_THREADS];
  const pq_page &page = PQ_OWNER(plan.pages, plan.page_count, first_code_tile, blockIdx.x);
  uint32_t tile = blockIdx.x - page.first_code_tile;
  code_stream codes(page.values);
  if (!is_to_decode(page) || tile >= codes.tile_count()) return;

  lengths[threadIdx.x] = page.symbols->lengths[threadIdx.x];
  share own = load_share(codes, tile, page.code_tiles[tile].opening);
  literals[threadIdx.x] = static_cast<uint16_t>(own.literals);
  uint32_t size = 0;
#pragma unroll
  for (uint32_t i = 0; i < EACH; i++) size += own.is_literal(i) ? 1 : lengths[own.code(i)];
  bool has_bad_code = __syncthreads_or(size > EACH * PQ_FSST_LONGEST);

  bool is_cut = false;
  for_each_start(page, codes, tile, [&](uint32_t, uint32_t place) {
    is_cut |= literals[place / EACH] >> place % EACH & 1;
  });
  is_cut = __syncthreads_or(is_cut);
  size = pq_block_sum(size);
  if (threadIdx.x != 0) return;
  page.code_tile_starts[tile] = size;
  if (is_cut || has_bad_code) {
    page.code_tiles[tile].fault = is_cut ? PQ_FAULT_FSST_ESCAPE : PQ_FAULT_FSST_CODE;
  }
}

/* The sum of sixteen lengths of four bits each. */
__device__ __forceinline__ uint32_t add_lengths(uint64_t lengths) {
  constexpr uint32_t LOW = 0x0F0F0F0F;
  uint32_t a = static_cast<uint32_t>(lengths);
  uint32_t b = static_cast<uint32_t>(lengths >> 32);
  return ((a & LOW) + (a >> 4 & LOW) + (b & LOW) + (b >> 4 & LOW)) * 0x01010101 >> 24;
}

/* Write a thread's symbols from byte `place` of `staged`, in whole words. Each word is stored by
 * the thread that has its last byte, and the others add theirs after a barrier. Ends with one. */
__device__ __forceinline__ void stage(const share &own, const uint64_t *symbols, uint64_t lengths,
                                      uint32_t place, uint32_t *staged) {
  uint32_t pending = 0;
#pragma unroll
  for (uint32_t i = 0; i < EACH; i++) {
    uint64_t symbol = own.is_literal(i) ? own.code(i) : symbols[own.code(i)];
    uint32_t low = static_cast<uint32_t>(symbol);
    uint32_t high = static_cast<uint32_t>(symbol >> 32);
    uint32_t shift = place % 4 * 8;
    uint32_t word = place / 4;
    place += static_cast<uint32_t>(lengths >> 4 * i) & 15;
    pending |= low << shift;
    if (place / 4 > word) {
      staged[word] = pending;
      pending = __funnelshift_l(low, high, shift);
    }
    if (place / 4 > word + 1) {
      staged[word + 1] = pending;
      pending = __funnelshift_l(high, 0, shift);
    }
  }
  if (threadIdx.x == PQ_THREADS - 1) staged[place / 4] = 0;
  __syncthreads();
  if (pending) atomicOr(&staged[place / 4], pending);
  __syncthreads();
}

/* Copy bytes `begin` up to `end` of `staged` to the same places after `out`, which is aligned. */
__device__ __forceinline__ void store(const uint32_t *staged, uint32_t begin, uint32_t end,
                                      uint8_t *out) {
  const uint8_t *bytes = reinterpret_cast<const uint8_t *>(staged);
  uint32_t first = (begin + 15) / 16;
  for (uint32_t i = first + threadIdx.x; i < end / 16; i += PQ_THREADS) {
    reinterpret_cast<uint4 *>(out)[i] = reinterpret_cast<const uint4 *>(staged)[i];
  }
  uint32_t head = begin + threadIdx.x;
  uint32_t tail = max(first, end / 16) * 16 + threadIdx.x;
  if (head < min(first * 16, end)) out[head] = bytes[head];
  if (tail < end) out[tail] = bytes[tail];
}

/* Grid:   as for counting. The output is put together in shared memory, as far past a multiple of
 *         16 as it will be in the leaf's bytes, and then stored in aligned vectors.
 * Errors: a page that would pass 32-bit offsets or the leaf's buffers writes nothing. */
__global__ void __launch_bounds__(PQ_THREADS, 4) expand_code_tiles(pq_page_plan plan) {
  __shared__ pq_scan32::TempStorage scratch;
  __shared__ pq_fsst_table table;
  __shared__ __align__(16) uint32_t staged[(TILE * PQ_FSST_LONGEST + 16) / 4];
  __shared__ uint64_t share_lengths[PQ_THREADS];
  __shared__ uint16_t share_starts[PQ_THREADS];
  pq_page &page = PQ_OWNER(plan.pages, plan.page_count, first_code_tile, blockIdx.x);
  const pq_leaf &leaf = plan.leaves[page.leaf];
  uint32_t tile = blockIdx.x - page.first_code_tile;
  code_stream codes(page.values);
  if (page.value_take == 0 || tile >= codes.tile_count()) return;
  if (page.first_byte + page.string_bytes > min(leaf.byte_count, uint32_t{INT32_MAX}) ||
      uint64_t{page.first_entry} + page.value_take > leaf.entry_count) {
    if (tile == 0 && threadIdx.x == 0) page.fault = PQ_FAULT_NO_ROOM;
    return;
  }
  uint32_t first_byte = page.first_byte + page.code_tile_starts[tile];
  uint32_t *offsets = leaf.offsets + page.first_entry;
  uint8_t *out = leaf.bytes + first_byte;
  uint32_t lead = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(out) % 16);

  table.symbols[threadIdx.x] = page.symbols->symbols[threadIdx.x];
  table.lengths[threadIdx.x] = page.symbols->lengths[threadIdx.x];
  share own = load_share(codes, tile, page.code_tiles[tile].opening);
  uint64_t lengths = 0;
#pragma unroll
  for (uint32_t i = 0; i < EACH; i++) {
    lengths |= static_cast<uint64_t>(own.is_literal(i) ? 1 : table.lengths[own.code(i)]) << 4 * i;
  }
  uint32_t start = add_lengths(lengths);
  uint32_t size = 0;
  pq_scan32(scratch).ExclusiveSum(start, start, size);
  share_lengths[threadIdx.x] = lengths;
  share_starts[threadIdx.x] = static_cast<uint16_t>(start);

  stage(own, table.symbols, lengths, lead + start, staged);
  store(staged, lead, lead + size, out - lead);
  for_each_start(page, codes, tile, [&](uint32_t i, uint32_t place) {
    uint64_t before = share_lengths[place / EACH] & ((uint64_t{1} << place % EACH * 4) - 1);
    if (i > 0) offsets[i] = first_byte + share_starts[place / EACH] + add_lengths(before);
  });
}

}  // namespace

void pq_size_codes(const pq_page_plan &plan, pq_runner &runner) {
  if (!plan.has_symbols) return;
  runner.launch(open_code_pages, plan.page_count, plan);
  runner.launch(count_code_tiles, plan.code_tile_count, plan);
  runner.launch(place_code_tiles, plan.page_count, plan);
}

void pq_expand_codes(const pq_page_plan &plan, pq_runner &runner) {
  runner.launch(expand_code_tiles, plan.code_tile_count, plan);
}
