/* Adding rows to the states of their groups, with atomics. Every word of a state is a plane: an
 * array over the groups. A few groups would have all threads add to the same words, so then each
 * group has several copies side by side, which are added up at the end. With very few, each thread
 * has words of its own in shared memory, and needs no atomics until it ends. */
#include "base/memory.h"
#include "cuda/exec/rows.cuh"
#include "expr/variance.h"

namespace {

constexpr uint32_t PRIVATE_WORDS = 20; /* for each thread: 40 KiB for a block */

/* What a sum takes of each number. A square needs two passes. */
enum summand : uint32_t { ITSELF, LOWER_SQUARE, UPPER_SQUARE };

__device__ pq_digits digits_of(pq_cell cell, summand part) {
  pq_digits digits = pq_cell_digits(cell);
  return part == ITSELF ? digits : pq_square_digits(digits, part == UPPER_SQUARE);
}

/* What one pass over the rows adds to one state. */
struct pass {
  enum : uint32_t {
    MIN,
    MAX,
    COUNT,   /* the rows that have one of the types `counted` */
    NUMBERS, /* to the planes from `first_digit` on */
    WORDS,   /* the first of the `width` words of each row: one digit of a partial state */
  } kind;
  uint32_t counted, first_digit, plane_count;
  pq_column from;
  pq_word *planes;
  summand part;
  bool shares_planes; /* with another pass, which adds up their copies */
};

struct tabulation {
  pq_device_rows rows;
  const uint32_t *groups;
  uint32_t group_count;
  const pass *passes;
  uint32_t blocks_per_pass;
  uint32_t copy_count; /* a power of 2 */
  size_t plane_size;
};

/* Each of these adds up in a thread's registers, until it is flushed to a group's words. */

struct extreme {
  const pq_column from;
  const bool is_max;
  pq_word best = 0; /* a row plus 1 */

  __device__ bool beats(pq_word other) const {
    return other == 0 || pq_is_more_extreme(pq_column_at(&from, best - 1),
                                            pq_column_at(&from, other - 1), is_max);
  }
  __device__ void add(uint32_t row, pq_word *) {
    pq_word before = best;
    best = row + 1;
    if (pq_column_type_at(&from, row) == PQ_CELL_NULL || !beats(before)) best = before;
  }
  __device__ void flush(pq_word *to) {
    for (pq_word seen = *static_cast<volatile pq_word *>(to); best && beats(seen);) {
      pq_word found = atomicCAS(to, seen, best);
      if (found == seen) break;
      seen = found;
    }
    best = 0;
  }
};

struct word_total {
  const pq_column from;
  const uint32_t counted; /* 0 to add the words themselves */
  pq_word total = 0;

  __device__ void add(uint32_t row, pq_word *) {
    total += counted ? counted >> pq_column_type_at(&from, row) & 1
                     : from.words[size_t{row} * from.width];
  }
  __device__ void flush(pq_word *to) {
    if (total) atomicAdd(to, total);
    total = 0;
  }
};

/* It holds four neighbouring digits, which nearly always have room for all of a column's numbers.
 */
struct digit_total {
  const pq_column from;
  const uint32_t first_digit;
  const summand part;
  const size_t plane_size;
  uint32_t lowest = first_digit;
  int64_t a = 0, b = 0, c = 0, d = 0;

  __device__ void add(uint32_t row, pq_word *to) {
    pq_digits digits = digits_of(pq_column_at(&from, row), part);
    if ((digits.values[0] | digits.values[1] | digits.values[2]) == 0) return;
    if (digits.first - lowest > 1) {
      flush(to);
      lowest = digits.first - (digits.first > lowest);
    }
    bool is_higher = digits.first > lowest;
    a += is_higher ? 0 : digits.values[0];
    b += is_higher ? digits.values[0] : digits.values[1];
    c += is_higher ? digits.values[1] : digits.values[2];
    d += is_higher ? digits.values[2] : 0;
  }
  __device__ void flush(pq_word *to) {
    to += (lowest - first_digit) * plane_size;
    if (a) atomicAdd(to, static_cast<pq_word>(a));
    if (b) atomicAdd(to + plane_size, static_cast<pq_word>(b));
    if (c) atomicAdd(to + 2 * plane_size, static_cast<pq_word>(c));
    if (d) atomicAdd(to + 3 * plane_size, static_cast<pq_word>(d));
    a = b = c = d = 0;
  }
};

/* A thread adds up in registers for as long as its rows are of one group. */
template <class Total>
__device__ __forceinline__ void add_all(const tabulation &all, pq_word *planes, Total total) {
  uint32_t first = blockIdx.x % all.blocks_per_pass * PQ_THREADS + threadIdx.x;
  planes += first & (all.copy_count - 1);
  pq_word *words = planes;
  for (uint32_t row = first; row < all.rows.row_count; row += all.blocks_per_pass * PQ_THREADS) {
    if (!all.rows.keeps(row)) continue;
    pq_word *next = all.groups ? planes + size_t{all.groups[row]} * all.copy_count : planes;
    if (next != words) total.flush(words);
    words = next;
    total.add(row, words);
  }
  total.flush(words);
}

/* Grid: `blocks_per_pass` blocks for each pass, whose threads take the rows in turn. */
__global__ void __launch_bounds__(PQ_THREADS) add_rows(tabulation all) {
  const pass &own = all.passes[blockIdx.x / all.blocks_per_pass];
  if (own.kind <= pass::MAX) {
    add_all(all, own.planes, extreme{own.from, own.kind == pass::MAX});
  } else if (own.kind == pass::NUMBERS) {
    add_all(all, own.planes, digit_total{own.from, own.first_digit, own.part, all.plane_size});
  } else {
    add_all(all, own.planes, word_total{own.from, own.counted});
  }
}

/* For a count or a sum whose groups have no more than PRIVATE_WORDS words in all.
 * Grid: as for add_rows(). A thread loads several rows before it uses any, because the shared
 *       memory leaves room for too few threads to hide the wait.
 * Sync: a barrier once the rows are added. Then a warp adds up each word of all the threads. */
__global__ void __launch_bounds__(PQ_THREADS) add_rows_privately(tabulation all) {
  constexpr uint32_t LOADS = 4, LANES = 32;
  __shared__ pq_word words[PRIVATE_WORDS][PQ_THREADS];
  const pass own = all.passes[blockIdx.x / all.blocks_per_pass];
  uint32_t word_count = all.group_count * own.plane_count;
  for (uint32_t i = 0; i < word_count; i++) words[i][threadIdx.x] = 0;

  uint32_t first = blockIdx.x % all.blocks_per_pass * PQ_THREADS + threadIdx.x;
  uint32_t stride = all.blocks_per_pass * PQ_THREADS, last = all.rows.row_count - 1;
  for (uint32_t start = first; start <= last; start += LOADS * stride) {
    uint32_t flags[LOADS], groups[LOADS], types[LOADS];
    uint64_t values[LOADS];
#pragma unroll
    for (uint32_t k = 0; k < LOADS; k++) {
      uint32_t row = min(start + k * stride, last);
      flags[k] = all.rows.flags ? all.rows.flags[row] : uint8_t{PQ_ROW_KEPT};
      groups[k] = all.groups[row];
      types[k] = pq_column_type_at(&own.from, row);
      values[k] = own.kind == pass::NUMBERS ? own.from.words[row] : 0;
    }
#pragma unroll
    for (uint32_t k = 0; k < LOADS; k++) {
      if (start + k * stride > last || flags[k] != PQ_ROW_KEPT) continue;
      uint32_t word = groups[k] * own.plane_count;
      if (own.kind == pass::COUNT) {
        words[word][threadIdx.x] += own.counted >> types[k] & 1;
        continue;
      }
      pq_digits digits = digits_of(pq_cell_of(types[k], static_cast<int64_t>(values[k])), own.part);
      word += digits.first - own.first_digit;
#pragma unroll
      for (uint32_t i = 0; i < 3; i++) {
        if (digits.values[i])
          words[word + i][threadIdx.x] += static_cast<pq_word>(digits.values[i]);
      }
    }
  }
  __syncthreads();

  uint32_t lane = threadIdx.x % LANES, copy = (blockIdx.x * LANES + lane) & (all.copy_count - 1);
  for (uint32_t i = threadIdx.x / LANES; i < word_count; i += PQ_THREADS / LANES) {
    pq_word total = 0;
    for (uint32_t thread = lane; thread < PQ_THREADS; thread += LANES) total += words[i][thread];
    pq_word *plane = own.planes + i % own.plane_count * all.plane_size;
    if (total) atomicAdd(plane + i / own.plane_count * all.copy_count + copy, total);
  }
}

/* Grid: for each pass, one thread to each copy of each group. All but the first copy add themselves
 * to it. */
__global__ void __launch_bounds__(PQ_THREADS) add_copies(tabulation all) {
  const pass &own = all.passes[blockIdx.x / all.blocks_per_pass];
  uint32_t index = blockIdx.x % all.blocks_per_pass * PQ_THREADS + threadIdx.x;
  uint32_t copy = index & (all.copy_count - 1);
  if (copy == 0 || own.shares_planes || index >= all.plane_size) return;
  pq_word *word = own.planes + index;
  if (own.kind <= pass::MAX) {
    extreme{own.from, own.kind == pass::MAX, *word}.flush(word - copy);
    return;
  }
  for (uint32_t i = 0; i < own.plane_count; i++, word += all.plane_size) {
    if (*word) atomicAdd(word - copy, *word);
  }
}

/* ---- The host's part */

/* Describes the column that a state becomes, as yet without its planes. */
pq_column_source source_for(const pq_device_rows &rows, pq_state state) {
  bool is_extreme = state.kind <= PQ_STATE_MAX;
  pq_column_source source = {};
  source.kind = is_extreme ? pq_column_source::BEST : pq_column_source::PLANES;
  source.from = pq_column_for(PQ_TYPE_BIT(is_extreme ? PQ_CELL_NULL : PQ_CELL_INTEGER));
  if (state.input >= PQ_NO_ROW) return source;
  if (is_extreme || !rows.surveys) {
    source.from = rows.on_host[state.input];
  } else if (pq_state_is_sum(state.kind)) {
    bool is_squared = state.kind == PQ_STATE_SQUARES;
    uint32_t first = rows.surveys[state.input].first_digit,
             end = rows.surveys[state.input].end_digit;
    source.from.first_digit = is_squared ? pq_first_square_digit(first) : first;
    source.from.width = (is_squared ? pq_end_square_digit(end) : end) - source.from.first_digit;
  }
  return source;
}

/* Enough copies that threads seldom meet, and few enough to stay in the cache. */
uint32_t count_copies(uint64_t words, uint32_t row_count) {
  constexpr uint32_t MOST_COPIES = 1024;
  uint64_t most_words = PQ_MIN(row_count, 1U << 19);
  uint32_t copies = 1;
  while (words > 0 && copies < MOST_COPIES && 2 * copies * words <= most_words) copies *= 2;
  return copies;
}

class planner {
 public:
  pass *passes;
  uint32_t pass_count = 0;

  planner(const pq_device_rows &all, pass *room, pq_word *memory, size_t size)
      : passes(room), rows(all), unused(memory), plane_size(size) {}

  /* Gives the state's first plane. Counts that take every row share one. */
  const pq_word *add(pq_state state, const pq_column &column) {
    if (state.input == PQ_NO_ROW) return take(1);
    pass made = {pass::COUNT, 0,    column.first_digit, column.width, pq_column_for(0), nullptr,
                 ITSELF,      false};
    if (state.input != PQ_EVERY_ROW) made.from = rows.on_host[state.input];
    if (state.kind <= PQ_STATE_MAX) {
      made.kind = state.kind == PQ_STATE_MAX ? pass::MAX : pass::MIN;
    } else if (!rows.surveys) {
      return add_partial(made);
    } else if (state.kind == PQ_STATE_SUM) {
      made.kind = pass::NUMBERS;
    } else if (state.kind == PQ_STATE_SQUARES) {
      return add_squares(made);
    } else {
      made.counted = pq_state_counted_types(state.kind);
      if (made.from.type_mask & ~made.counted) return add_pass(made);
      made.counted = UINT32_MAX;
      return row_counts ? row_counts : row_counts = add_pass(made);
    }
    return add_pass(made);
  }

 private:
  const pq_device_rows &rows;
  pq_word *unused;
  size_t plane_size;
  const pq_word *row_counts = nullptr;

  pq_word *take(uint32_t count) {
    unused += count * plane_size;
    return unused - count * plane_size;
  }

  const pq_word *add_pass(pass made) {
    made.planes = take(made.plane_count);
    passes[pass_count++] = made;
    return made.planes;
  }

  /* Integers of one digit have no upper half. */
  const pq_word *add_squares(pass made) {
    made.kind = pass::NUMBERS;
    made.part = LOWER_SQUARE;
    const pq_word *planes = add_pass(made);
    if (made.plane_count <= 3) return planes;
    pass &upper = passes[pass_count] = passes[pass_count - 1];
    upper.part = UPPER_SQUARE;
    upper.shares_planes = true;
    pass_count++;
    return planes;
  }

  const pq_word *add_partial(pass made) {
    const pq_word *first = unused;
    made.kind = pass::WORDS;
    made.plane_count = 1;
    for (uint32_t i = 0; i < made.from.width; i++, made.from.words++) add_pass(made);
    return first;
  }
};

/* Move the passes that add_rows_privately() can take to the front, and count them. */
uint32_t put_private_first(pass *passes, uint32_t count, uint32_t group_count) {
  uint32_t taken = 0;
  for (uint32_t i = 0; i < count; i++) {
    pass own = passes[i];
    if (own.kind != pass::COUNT && own.kind != pass::NUMBERS) continue;
    if (uint64_t{own.plane_count} * group_count > PRIVATE_WORDS) continue;
    passes[i] = passes[taken];
    passes[taken++] = own;
  }
  return taken;
}

}  // namespace

pq_chunk *pq_aggregate_rows(pq_workspace &space, const pq_device_rows &rows,
                            const pq_grouping &grouping) {
  pq_group_numbers groups = pq_find_groups(space, rows, grouping.keys, grouping.key_count);
  uint32_t column_count = grouping.key_count + grouping.state_count;
  pq_column_source *sources = space.take_on_host<pq_column_source>(column_count);
  if (!space.ok() || groups.firsts.count == 0) return nullptr;
  for (uint32_t k = 0; k < grouping.key_count; k++)
    sources[k].from = rows.on_host[grouping.keys[k]];
  pq_column_source *states = sources + grouping.key_count;
  uint64_t plane_count = 0;
  for (uint32_t i = 0; i < grouping.state_count; i++) {
    states[i] = source_for(rows, grouping.states[i]);
    plane_count += states[i].from.width;
  }

  uint32_t copy_count = count_copies(plane_count * groups.firsts.count, rows.row_count);
  size_t plane_size = size_t{groups.firsts.count} * copy_count;
  pq_word *planes = space.take<pq_word>(plane_count * plane_size);
  planner plan(rows, space.take_on_host<pass>(plane_count), planes, plane_size);
  if (!space.ok()) return nullptr;
  for (uint32_t i = 0; i < grouping.state_count; i++)
    states[i].planes = plan.add(grouping.states[i], states[i].from);

  uint32_t private_count =
      groups.of_rows ? put_private_first(plan.passes, plan.pass_count, groups.firsts.count) : 0;
  tabulation all = {rows,
                    groups.of_rows,
                    groups.firsts.count,
                    space.upload(plan.passes, plan.pass_count),
                    pq_row_blocks(rows.row_count / 4 + 1),
                    copy_count,
                    plane_size};
  space.runner.zero(planes, plane_count * plane_size * sizeof *planes);
  space.runner.launch(add_rows_privately, private_count * all.blocks_per_pass, all);
  tabulation others = all;
  others.passes += private_count;
  space.runner.launch(add_rows, (plan.pass_count - private_count) * all.blocks_per_pass, others);
  all.blocks_per_pass = pq_item_blocks(plane_size);
  if (copy_count > 1) space.runner.launch(add_copies, plan.pass_count * all.blocks_per_pass, all);
  return pq_pack_columns(space, sources, column_count, groups.firsts, copy_count);
}
