/* From rows' outputs to records. The hash table holds only the number of a row that has each key,
 * so that one atomic swap is all of an insertion, and no thread ever waits for another. */
#include "base/clock.h"
#include "cuda/block.cuh"
#include "cuda/reduce.cuh"

namespace {

using word = unsigned long long;

/* A total's words. An integer is added in two signed halves, so no sum of a batch can overflow, and
 * small ones need only the first. The count has the reals in its high half. */
enum : uint32_t { LOW, HIGH, REAL, COUNT, TOTAL_WORDS };

__device__ uint32_t first_row() { return blockIdx.x * PQ_THREADS + threadIdx.x; }
__device__ uint32_t row_step() { return gridDim.x * PQ_THREADS; }

/* The cells that part `index` of a record is made from; NULL for PQ_EVERY_ROW. */
__device__ const pq_cell *column(const pq_evaluation &rows, const pq_grouping &shape,
                                 uint32_t index) {
  uint32_t output = shape.outputs[index];
  return output == PQ_EVERY_ROW ? nullptr : rows.outputs + size_t{output} * rows.row_count;
}

__device__ bool have_same_keys(const pq_evaluation &rows, const pq_grouping &shape, uint32_t a,
                               uint32_t b) {
  for (uint32_t k = 0; k < shape.key_count; k++) {
    const pq_cell *cells = column(rows, shape, k);
    if (!pq_cell_equal(cells[a], cells[b])) return false;
  }
  return true;
}

__device__ uint32_t find_leader(const pq_evaluation &rows, const pq_tabulation &groups,
                                uint32_t row, uint64_t seed) {
  uint64_t hash = seed;
  for (uint32_t k = 0; k < groups.shape.key_count; k++)
    hash = pq_cell_hash(hash, column(rows, groups.shape, k)[row]);
  uint32_t size = 2 * rows.row_count;
  for (uint32_t place = __umulhi(static_cast<uint32_t>(hash), size);;
       place = place + 1 < size ? place + 1 : 0) {
    /* An entry never changes once it is set, so a stale load can only be a 0. */
    uint32_t entry = groups.table[place];
    if (entry == 0) entry = *static_cast<volatile uint32_t *>(&groups.table[place]);
    if (entry == 0) entry = atomicCAS(&groups.table[place], 0U, row + 1);
    if (entry == 0) return row;
    if (have_same_keys(rows, groups.shape, row, entry - 1)) return entry - 1;
  }
}

/* Grid: any number of blocks, whose threads take the rows in turn; so for the next kernel too. */
__global__ void __launch_bounds__(PQ_THREADS)
    find_groups(pq_evaluation rows, pq_tabulation groups, uint64_t seed) {
  for (uint32_t row = first_row(); row < rows.row_count; row += row_step()) {
    if (rows.leaders[row] == PQ_DROPPED) continue;
    uint32_t leader = rows.leaders[row] =
        groups.keeps_rows ? row : find_leader(rows, groups, row, seed);
    if (leader != row) continue;
    uint32_t number = groups.numbers[row] = atomicAdd(&rows.findings->group_count, 1U);
    groups.firsts[number] = row;
  }
}

/* Each of these is one thread's part of one aggregate. `apart` is the distance between its words.
 */

struct extreme {
  const pq_cell *cells;
  int sign;
  word best = 0; /* a row plus 1 */

  __device__ bool beats(word other) const {
    return other == 0 || sign * pq_cell_compare(cells[best - 1], cells[other - 1]) > 0;
  }
  __device__ void add(uint32_t row) {
    word before = best;
    best = row + 1;
    if (cells[row].type == PQ_CELL_NULL || !beats(before)) best = before;
  }
  __device__ void load(const word *from, size_t) { best = *from; }
  __device__ void flush(word *to, size_t) {
    for (word seen = *static_cast<volatile word *>(to); best && beats(seen);) {
      word found = atomicCAS(to, seen, best);
      if (found == seen) break;
      seen = found;
    }
    best = 0;
  }
};

struct total {
  const pq_cell *cells;
  word low = 0, high = 0, count = 0;
  double real = 0;

  __device__ void add(uint32_t row) {
    pq_cell cell = cells[row];
    if (cell.type == PQ_CELL_REAL) {
      real += cell.real;
      count += word{1} << 32;
    } else if (cell.type == PQ_CELL_INTEGER) {
      int64_t part = static_cast<int32_t>(cell.integer);
      low += static_cast<word>(part);
      high += static_cast<word>((cell.integer >> 32) + (part < 0));
      count++;
    }
  }
  __device__ void load(const word *from, size_t apart) {
    low = from[LOW * apart];
    high = from[HIGH * apart];
    real = __longlong_as_double(static_cast<long long>(from[REAL * apart]));
    count = from[COUNT * apart];
  }
  __device__ void flush(word *to, size_t apart) {
    if (low) atomicAdd(to + LOW * apart, low);
    if (high) atomicAdd(to + HIGH * apart, high);
    if (count >> 32) atomicAdd(reinterpret_cast<double *>(to + REAL * apart), real);
    if (count) atomicAdd(to + COUNT * apart, count);
    *this = {cells};
  }
  __device__ pq_total finish() const {
    pq_total out;
    out.low = (high << 32) + low;
    out.high =
        (static_cast<int64_t>(high) >> 32) + (static_cast<int64_t>(low) >> 63) + (out.low < low);
    out.real = real;
    out.count = (count >> 32) + static_cast<uint32_t>(count);
    out.has_real = count >> 32 != 0;
    return out;
  }
};

struct counter {
  const pq_cell *cells;
  word count = 0;

  __device__ void add(uint32_t row) { count += !cells || cells[row].type != PQ_CELL_NULL; }
  __device__ void load(const word *from, size_t) { count = *from; }
  __device__ void flush(word *to, size_t) {
    if (count) atomicAdd(to, count);
    count = 0;
  }
};

__device__ size_t words_apart(const pq_tabulation &groups) {
  return size_t{groups.group_count} * groups.copy_count;
}

/* Give visit(aggregate, its first word of group 0) each of a grouping's aggregates. */
template <class Visit>
__device__ __forceinline__ void for_each_aggregate(const pq_evaluation &rows,
                                                   const pq_tabulation &groups, Visit visit) {
  const pq_grouping &shape = groups.shape;
  size_t apart = words_apart(groups);
  uint32_t part = shape.key_count;
  word *sums = groups.sums;
  for (uint32_t i = 0; i < shape.extreme_count; i++, sums += apart)
    visit(extreme{column(rows, shape, part++), i < shape.least_count ? -1 : 1}, sums);
  for (uint32_t i = 0; i < shape.total_count; i++, sums += TOTAL_WORDS * apart)
    visit(total{column(rows, shape, part++)}, sums);
  for (uint32_t i = 0; i < shape.count_count; i++, sums += apart)
    visit(counter{column(rows, shape, part++)}, sums);
}

/* A thread adds up in registers for as long as its rows are of one group. */
__global__ void __launch_bounds__(PQ_THREADS) add_rows(pq_evaluation rows, pq_tabulation groups) {
  for_each_aggregate(rows, groups, [&](auto own, word *sums) {
    sums += first_row() & (groups.copy_count - 1);
    uint32_t group = 0;
    for (uint32_t row = first_row(); row < rows.row_count; row += row_step()) {
      uint32_t leader = rows.leaders[row];
      if (leader == PQ_DROPPED) continue;
      uint32_t next = groups.shape.key_count > 0 ? groups.numbers[leader] : 0;
      if (next != group) own.flush(sums + size_t{group} * groups.copy_count, words_apart(groups));
      group = next;
      own.add(row);
    }
    own.flush(sums + size_t{group} * groups.copy_count, words_apart(groups));
  });
}

/* Grid: one thread to each copy of each group. All but the first add themselves to it. */
__global__ void __launch_bounds__(PQ_THREADS) add_copies(pq_evaluation rows, pq_tabulation groups) {
  uint32_t copy = first_row() & (groups.copy_count - 1);
  if (copy == 0 || first_row() >= words_apart(groups)) return;
  for_each_aggregate(rows, groups, [&](auto own, word *sums) {
    own.load(sums + first_row(), words_apart(groups));
    own.flush(sums + first_row() - copy, words_apart(groups));
  });
}

__device__ pq_cell *record_at(const pq_tabulation &groups, uint32_t group) {
  return reinterpret_cast<pq_cell *>(groups.records + group * pq_record_size(&groups.shape));
}

/* Writes the parts of a record in order, and adds up the sizes of its strings. */
struct record_writer {
  uint8_t *at;
  uint64_t byte_count = 0;

  template <class Part>
  __device__ void put(Part part) {
    *reinterpret_cast<Part *>(at) = part;
    at += sizeof part;
  }
  __device__ void write(pq_cell cell) {
    byte_count += cell.size;
    put(cell);
  }
  __device__ void write(const extreme &own) {
    write(own.best ? own.cells[own.best - 1] : pq_cell_null());
  }
  __device__ void write(const total &own) { put(own.finish()); }
  __device__ void write(const counter &own) { put(own.count); }
};

/* Grid: one thread a group. Their strings get places by a scan, and one atomic for the block. */
__global__ void __launch_bounds__(PQ_THREADS)
    write_records(pq_evaluation rows, pq_tabulation groups) {
  __shared__ pq_scan64::TempStorage scratch;
  __shared__ uint64_t block_start;
  uint32_t group = first_row();
  record_writer out = {};
  if (group < groups.group_count) {
    out.at = reinterpret_cast<uint8_t *>(record_at(groups, group));
    for (uint32_t k = 0; k < groups.shape.key_count; k++)
      out.write(column(rows, groups.shape, k)[groups.firsts[group]]);
    for_each_aggregate(rows, groups, [&](auto own, const word *sums) {
      own.load(sums + size_t{group} * groups.copy_count, words_apart(groups));
      out.write(own);
    });
    if (groups.shape.count_count % 2) out.put(word{0});
  }
  uint64_t start = 0;
  uint64_t size = 0;
  pq_scan64(scratch).ExclusiveSum(out.byte_count, start, size);
  if (threadIdx.x == 0) block_start = atomicAdd(&rows.findings->byte_count, word{size});
  __syncthreads();
  if (group < groups.group_count) groups.string_starts[group] = block_start + start;
}

/* Grid: any number of blocks, whose warps take the groups in turn. */
__global__ void __launch_bounds__(PQ_THREADS)
    pack_strings(pq_tabulation groups, uint8_t *out, const uint8_t *on_host) {
  uint32_t lane = threadIdx.x % 32;
  for (uint32_t group = first_row() / 32; group < groups.group_count; group += row_step() / 32) {
    pq_cell *record = record_at(groups, group);
    uint64_t place = groups.string_starts[group];
    for (uint32_t k = 0; k < pq_record_cells(&groups.shape); k++) {
      pq_cell cell = record[k];
      if (!pq_cell_has_bytes(cell)) continue;
#pragma unroll 4
      for (uint32_t i = lane; i < cell.size; i += 32) out[place + i] = __ldg(cell.bytes + i);
      __syncwarp();
      if (lane == 0) record[k].bytes = on_host + place;
      place += cell.size;
    }
  }
}

uint32_t blocks_for(uint64_t threads) {
  return static_cast<uint32_t>((threads + PQ_THREADS - 1) / PQ_THREADS);
}

}  // namespace

/* The seed varies, so that no file can be made whose keys all collide. */
void pq_find_groups(const pq_evaluation &rows, const pq_tabulation &groups, pq_runner &runner) {
  if (!groups.keeps_rows) runner.zero(groups.table, 8ULL * rows.row_count);
  runner.launch(find_groups, pq_row_blocks(rows.row_count), rows, groups,
                pq_hash_word(0, pq_now_ns()));
}

void pq_write_records(const pq_evaluation &rows, const pq_tabulation &groups, pq_runner &runner) {
  uint64_t copies = uint64_t{groups.group_count} * groups.copy_count;
  if (pq_sum_words(groups.shape) > 0) {
    runner.zero(groups.sums, copies * pq_sum_words(groups.shape) * sizeof(word));
    runner.launch(add_rows, pq_row_blocks(rows.row_count), rows, groups);
    if (groups.copy_count > 1) runner.launch(add_copies, blocks_for(copies), rows, groups);
  }
  runner.launch(write_records, blocks_for(groups.group_count), rows, groups);
}

void pq_pack_strings(const pq_tabulation &groups, uint8_t *out, const uint8_t *on_host,
                     pq_runner &runner) {
  runner.launch(pack_strings, pq_row_blocks(groups.group_count * 8ULL), groups, out, on_host);
}
