/* Adding a vector of rows to the states of their groups. Where there are few groups, the vector is
 * summed apart first, exactly, and only its totals are added to the digits. */
#include "base/memory.h"
#include "cpu/exec/group_table.h"
#include "expr/order.h"
#include "expr/variance.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)
#define EACH_LANE \
  for (size_t lane = i * self->lane_count; lane < (i + 1) * self->lane_count; lane++)
#define UNROLLED _Pragma("GCC unroll 4")

/* Neighbouring rows add to different lanes of their groups, so that none waits for the one before.
 * The fewer the groups, the more often neighbours share one, and the more lanes each has. */
enum { FEW = 64, LANES = 4, MORE_LANES = 8, FEWER = 8, CELLS = FEW * LANES };

typedef struct vector_rows {
  pq_group_table *table;
  const uint32_t *numbers;
  size_t count;
  bool has_few;
  uint32_t lane_count; /* of each group; this and the rest are set if there are few groups */
  uint32_t lanes[PQ_CHUNK];
  uint32_t sizes[FEW];
} vector_rows;

static pq_column *column_of(const pq_group_table *table, uint32_t state) {
  return &table->groups.columns[table->shape->key_count + state];
}

void pq_states_start(pq_group_table *self, uint32_t first) {
  size_t count = self->groups.count - first;
  for (uint32_t i = 0; i < self->shape->state_count; i++) {
    pq_column column = pq_column_from(*column_of(self, i), first);
    memset(column.words, 0, count * column.width * sizeof(uint64_t));
    if (column.types) memset(column.types, PQ_CELL_NULL, count);
    if (column.sizes) memset(column.sizes, 0, count * sizeof(uint32_t));
  }
}

/* Each row's lane, and the rows of each group. */
PQ_VECTORISED static void deal(vector_rows *self) {
  size_t count = self->count;
  const uint32_t *numbers = self->numbers;
  uint32_t *restrict lanes = self->lanes;
  uint32_t group_count = self->table->groups.count;
  uint32_t width = self->lane_count = group_count == 1       ? 1
                                      : group_count <= FEWER ? MORE_LANES
                                                             : LANES;
  self->sizes[0] = (uint32_t)count;
  if (group_count == 1) return;
  for (uint32_t i = 0; i < (uint32_t)count; i++) lanes[i] = numbers[i] * width + (i & (width - 1));
  uint32_t counts[CELLS] = {0};
  UNROLLED EACH_ROW counts[lanes[i]]++;
  for (size_t i = 0; i < group_count; i++) {
    uint32_t size = 0;
    EACH_LANE size += counts[lane];
    self->sizes[i] = size;
  }
}

/* ---- Sums */

/* Give a sum the digits from `first` up to `end` too. A very wide one makes the table hold fewer
 * groups, so that it takes no more memory than was planned. */
static pq_status widen(pq_group_table *self, uint32_t state, uint32_t first, uint32_t end,
                       pq_error *error) {
  enum { PLANNED_DIGITS = 6 };
  pq_column *column = column_of(self, state);
  pq_column wide = *column;
  wide.first_digit = PQ_MIN(first, column->first_digit);
  wide.width = PQ_MAX(end, column->first_digit + column->width) - wide.first_digit;
  uint32_t planned = self->groups.capacity * PLANNED_DIGITS / wide.width;
  self->limit =
      PQ_MIN(self->limit, PQ_MAX(PQ_MAX(planned, self->groups.count), 2 * self->most_rows));

  pq_buffer buffer;
  size_t row_size = wide.width * sizeof(uint64_t);
  pq_status status = pq_context_take(self->groups.context, self->limit * row_size, &buffer, error);
  if (status != PQ_OK) return status;
  wide.words = memset(buffer.data, 0, self->groups.count * row_size);
  uint64_t *to = wide.words + (column->first_digit - wide.first_digit);
  for (size_t i = 0; i < self->groups.count; i++)
    memcpy(to + i * wide.width, column->words + i * column->width, column->width * sizeof *to);
  pq_context_give(self->groups.context, &self->digits[state]);
  self->digits[state] = buffer;
  *column = wide;
  return PQ_OK;
}

static inline pq_status reach(pq_group_table *self, uint32_t state, uint32_t first, uint32_t end,
                              pq_error *error) {
  const pq_column *column = column_of(self, state);
  if (first >= column->first_digit && end <= column->first_digit + column->width) return PQ_OK;
  return widen(self, state, first, end, error);
}

static inline __attribute__((always_inline)) pq_status add_digits(pq_group_table *self,
                                                                  uint32_t state, size_t group,
                                                                  pq_digits digits,
                                                                  pq_error *error) {
  pq_status status = reach(self, state, digits.first, digits.end, error);
  if (status != PQ_OK) return status;
  const pq_column *column = column_of(self, state);
  uint64_t *words = column->words + group * column->width + (digits.first - column->first_digit);
  words[0] += (uint64_t)digits.values[0];
  if (digits.end > digits.first + 1) words[1] += (uint64_t)digits.values[1];
  if (digits.end > digits.first + 2) words[2] += (uint64_t)digits.values[2];
  return PQ_OK;
}

/* Whether all are less than 2^bits from 0, or just that far below it. *sum wraps. */
PQ_VECTORISED static bool are_within(const int64_t *integers, size_t count, int bits,
                                     uint64_t *sum) {
  uint64_t spread = 0, total = 0;
  EACH_ROW {
    spread |= (uint64_t)integers[i] + ((uint64_t)1 << bits);
    total += (uint64_t)integers[i];
  }
  *sum = total;
  return spread >> (bits + 1) == 0;
}

static pq_status add_integers(const vector_rows *self, uint32_t state, const int64_t *integers,
                              pq_error *error) {
  pq_group_table *table = self->table;
  size_t count = self->count, group_count = table->groups.count;
  const uint32_t *groups = self->numbers, *lanes = self->lanes;
  pq_status status = PQ_OK;
  uint64_t whole = 0;
  if (self->has_few && are_within(integers, count, 52, &whole)) {
    uint64_t sums[CELLS];
    memset(sums, 0, group_count * self->lane_count * sizeof *sums);
    if (group_count == 1) sums[0] = whole;
    if (group_count > 1) UNROLLED EACH_ROW sums[lanes[i]] += (uint64_t)integers[i];
    for (size_t i = 0; status == PQ_OK && i < group_count; i++) {
      uint64_t total = 0;
      EACH_LANE total += sums[lane];
      status = add_digits(table, state, i, pq_integer_digits((int64_t)total), error);
    }
  } else if (are_within(integers, count, PQ_DIGIT_BITS - 1, &whole)) {
    const pq_column column = *column_of(table, state);
    uint64_t *units = column.words + (PQ_UNIT_DIGIT - column.first_digit);
    EACH_ROW units[(size_t)groups[i] * column.width] += (uint64_t)integers[i];
  } else {
    for (size_t i = 0; status == PQ_OK && i < count; i++)
      status = add_digits(table, state, groups[i], pq_integer_digits(integers[i]), error);
  }
  return status;
}

/* Reals are added to a window of four digits, as a high and a low integer of two digits each.
 * Adding a bias of 1.5 * 2^52 units rounds a real to whole units, and leaves their number in the
 * low bits of the result. What the low integer misses is the real's residue, nearly always 0. */
enum {
  WINDOW = 4,
  LOWEST_WINDOW = PQ_UNIT_DIGIT - 38,
  HIGHEST_WINDOW = PQ_INFINITY_DIGIT - WINDOW
};

typedef struct window {
  uint32_t first_digit;
  double low_bias, high_bias;
} window;

/* The bits of the low and the high part of a real, each with its bias. */
typedef uint64_t halves __attribute__((vector_size(16)));

typedef enum window_fit { FITS, LEAVES_RESIDUES, OVERFLOWS } window_fit;

static inline uint64_t bits_of(double real) {
  uint64_t bits = 0;
  memcpy(&bits, &real, sizeof bits);
  return bits;
}

/* Add a low and a high integer, without their biases, to the digits of a window. */
static inline void add_pair(uint64_t *digits, halves pair) {
  for (size_t i = 0; i < 2; i++) {
    digits[2 * i] += pair[i] & PQ_DIGIT_MASK;
    digits[2 * i + 1] += (uint64_t)((int64_t)pair[i] >> PQ_DIGIT_BITS);
  }
}

static window window_below(uint32_t end_digit) {
  uint32_t first = PQ_MIN(PQ_MAX(end_digit, LOWEST_WINDOW + WINDOW) - WINDOW, HIGHEST_WINDOW);
  int32_t exponent = ((int32_t)first - PQ_UNIT_DIGIT) * PQ_DIGIT_BITS + 52;
  return (window){first, 1.5 * pq_power_of_two(exponent), 1.5 * pq_power_of_two(exponent + 52)};
}

/* The lowest window that has room for the largest of the reals, if any has. */
PQ_VECTORISED static window window_for(const double *reals, size_t count) {
  int32_t most = 0;
  EACH_ROW most = PQ_MAX(most, (int32_t)(bits_of(reals[i]) >> 52) & 0x7FF);
  int32_t end_bit = most - 1023 + 2 + PQ_UNIT_DIGIT * PQ_DIGIT_BITS; /* with one for the sign */
  return window_below((uint32_t)(end_bit + PQ_DIGIT_BITS - 1) / PQ_DIGIT_BITS);
}

/* Gives the residue. */
static inline double split(window digits, double real, uint64_t *low, uint64_t *high) {
  double upper = real + digits.high_bias;
  double rest = real - (upper - digits.high_bias);
  double lower = rest + digits.low_bias;
  *high = bits_of(upper);
  *low = bits_of(lower);
  return rest - (lower - digits.low_bias);
}

/* Where the halves of each real go. */
typedef enum halves_use { ONE_SUM, SUMS_OF_LANES, ONE_FOR_EACH_ROW } halves_use;

/* The loop is split() on four reals at a time. */
static inline __attribute__((always_inline)) window_fit split_each(const vector_rows *self,
                                                                   window digits,
                                                                   const double *reals,
                                                                   halves_use use,
                                                                   halves *restrict out) {
  typedef double four_reals __attribute__((vector_size(32)));
  typedef uint64_t four_words __attribute__((vector_size(32)));
  const uint32_t *lanes = self->lanes;
  size_t count = self->count, i = 0;
  four_words changed = {0}, residues = {0}, lows = {0}, highs = {0};
  for (; i + 4 <= count; i += 4) {
    four_reals real;
    memcpy(&real, reals + i, sizeof real);
    four_reals upper = real + digits.high_bias;
    four_reals rest = real - (upper - digits.high_bias);
    four_reals lower = rest + digits.low_bias;
    four_words low = (four_words)lower, high = (four_words)upper;
    residues |= (four_words)(rest - (lower - digits.low_bias));
    changed |= high ^ bits_of(digits.high_bias);
    lows += low, highs += high;
    four_words even = {low[0], high[0], low[2], high[2]}, odd = {low[1], high[1], low[3], high[3]};
    halves pairs[4] = {{even[0], even[1]}, {odd[0], odd[1]}, {even[2], even[3]}, {odd[2], odd[3]}};
    for (size_t k = 0; k < 4; k++) {
      if (use == SUMS_OF_LANES) out[lanes[i + k]] += pairs[k];
      if (use == ONE_FOR_EACH_ROW) out[i + k] = pairs[k];
    }
  }
  uint64_t change = changed[0] | changed[1] | changed[2] | changed[3];
  uint64_t residue = residues[0] | residues[1] | residues[2] | residues[3];
  for (size_t k = 0; use == ONE_SUM && k < 4; k++) out[0] += (halves){lows[k], highs[k]};
  for (; i < count; i++) {
    uint64_t low = 0, high = 0;
    residue |= bits_of(split(digits, reals[i], &low, &high));
    change |= high ^ bits_of(digits.high_bias);
    if (use == ONE_FOR_EACH_ROW) {
      out[i] = (halves){low, high};
    } else {
      out[use == ONE_SUM ? 0 : lanes[i]] += (halves){low, high};
    }
  }
  return change >> 52 ? OVERFLOWS : residue << 1 ? LEAVES_RESIDUES : FITS;
}

/* `out` gets the halves of each row; or if there are few groups, the sums of each lane. */
PQ_VECTORISED static window_fit split_rows(const vector_rows *self, window digits,
                                           const double *reals, halves *out) {
  size_t group_count = self->table->groups.count;
  if (!self->has_few) return split_each(self, digits, reals, ONE_FOR_EACH_ROW, out);
  memset(out, 0, group_count * self->lane_count * sizeof *out);
  if (group_count == 1) return split_each(self, digits, reals, ONE_SUM, out);
  return split_each(self, digits, reals, SUMS_OF_LANES, out);
}

PQ_VECTORISED static void add_halves(const vector_rows *self, const pq_column *column,
                                     window digits, const halves *split_up) {
  size_t count = self->count, group_count = self->table->groups.count, width = column->width;
  uint64_t *words = column->words + (digits.first_digit - column->first_digit);
  const halves bias = {bits_of(digits.low_bias), bits_of(digits.high_bias)};
  if (!self->has_few) {
    const uint32_t *groups = self->numbers;
    EACH_ROW add_pair(words + groups[i] * width, split_up[i] - bias);
    return;
  }
  for (size_t i = 0; i < group_count; i++) {
    halves total = -bias * self->sizes[i];
    EACH_LANE total += split_up[lane];
    add_pair(words + i * width, total);
  }
}

/* The column's highest digits nearly always suit the next reals too. */
static pq_status add_reals(const vector_rows *self, uint32_t state, const double *reals,
                           pq_error *error) {
  const pq_column *column = column_of(self->table, state);
  halves rows[PQ_CHUNK];
  window digits = window_below(column->first_digit + column->width);
  window_fit fit = split_rows(self, digits, reals, rows);
  if (fit != FITS) {
    digits = window_for(reals, self->count);
    fit = split_rows(self, digits, reals, rows);
  }
  pq_status status = PQ_OK;
  if (fit != OVERFLOWS) {
    status = reach(self->table, state, digits.first_digit, digits.first_digit + WINDOW, error);
    if (status == PQ_OK) add_halves(self, column, digits, rows);
  }
  for (size_t i = 0; fit != FITS && status == PQ_OK && i < self->count; i++) {
    uint64_t ignored = 0;
    uint64_t left =
        bits_of(fit == OVERFLOWS ? reals[i] : split(digits, reals[i], &ignored, &ignored));
    if (left)
      status = add_digits(self->table, state, self->numbers[i], pq_real_digits(left), error);
  }
  return status;
}

/* ---- Squares. Those of usual numbers are exactly one integer, or the sum of two reals. */

PQ_VECTORISED static bool square_integers(const int64_t *integers, size_t count,
                                          int64_t *restrict out) {
  uint64_t ignored = 0;
  if (!are_within(integers, count, 31, &ignored)) return false;
  EACH_ROW out[i] = (int64_t)(int32_t)integers[i] * (int32_t)integers[i];
  return true;
}

/* Dekker's product: each real is split in halves, whose products are exact. False if one is so
 * large or so small that they might not be. */
PQ_VECTORISED static bool square_reals(const double *reals, size_t count, double *restrict rounded,
                                       double *restrict errors) {
  int64_t is_extreme = 0;
  EACH_ROW {
    double real = reals[i], scaled = real * (0x1p27 + 1), square = real * real;
    double high = scaled - (scaled - real), low = real - high;
    rounded[i] = square;
    errors[i] = high * high - square + 2 * high * low + low * low;
    is_extreme |= (square > 0x1p900) | ((square < 0x1p-900) & (real != 0));
  }
  return !is_extreme;
}

static pq_status add_square(const vector_rows *self, uint32_t state, size_t row, pq_cell cell,
                            pq_error *error) {
  pq_digits digits = pq_cell_digits(cell);
  pq_status status = PQ_OK;
  for (int half = 0; status == PQ_OK && half < 2; half++) {
    status =
        add_digits(self->table, state, self->numbers[row], pq_square_digits(digits, half), error);
  }
  return status;
}

static pq_status add_squares(const vector_rows *self, uint32_t state, const pq_register *numbers,
                             pq_error *error) {
  size_t count = self->count;
  union {
    int64_t integers[PQ_CHUNK];
    double reals[2][PQ_CHUNK];
  } squares;
  pq_status status = PQ_OK;
  if (numbers->form == PQ_FORM_INTEGERS &&
      square_integers(numbers->integers, count, squares.integers)) {
    return add_integers(self, state, squares.integers, error);
  }
  if (numbers->form == PQ_FORM_REALS &&
      square_reals(numbers->reals, count, squares.reals[0], squares.reals[1])) {
    status = add_reals(self, state, squares.reals[0], error);
    return status == PQ_OK ? add_reals(self, state, squares.reals[1], error) : status;
  }
  for (size_t i = 0; status == PQ_OK && i < count; i++)
    status = add_square(self, state, i, pq_vector_at(numbers, i), error);
  return status;
}

/* ---- Either kind of sum */

PQ_VECTORISED static void zero_nulls(const pq_register *numbers, size_t count,
                                     uint8_t *restrict out) {
  const uint8_t *values = numbers->values, *nulls = numbers->nulls;
  EACH_ROW {
    uint64_t word = 0;
    memcpy(&word, values + i * sizeof word, sizeof word);
    word = nulls[i] ? 0 : word;
    memcpy(out + i * sizeof word, &word, sizeof word);
  }
}

static pq_status add_sum(const vector_rows *self, uint32_t state, pq_bench *bench,
                         const pq_register *input, pq_error *error) {
  size_t count = self->count;
  pq_status status = PQ_OK;
  bool is_squared = self->table->shape->states[state].kind == PQ_STATE_SQUARES;
  if (!pq_vector_is_uniform(input)) {
    if (is_squared) return add_squares(self, state, input, error);
    for (size_t i = 0; status == PQ_OK && i < count; i++) {
      status = add_digits(self->table, state, self->numbers[i],
                          pq_cell_digits(pq_vector_at(input, i)), error);
    }
    return status;
  }
  pq_register numbers = pq_vector_numbers(bench, input);
  if (numbers.nulls) {
    zero_nulls(&numbers, count, (uint8_t *)self->table->spare);
    numbers.values = self->table->spare;
  }
  status = is_squared                      ? add_squares(self, state, &numbers, error)
           : numbers.form == PQ_FORM_REALS ? add_reals(self, state, numbers.reals, error)
                                           : add_integers(self, state, numbers.integers, error);
  pq_vector_drop(bench, &numbers);
  return status;
}

static pq_status merge_sum(const vector_rows *self, uint32_t state, const pq_column *from,
                           pq_error *error) {
  pq_status status =
      reach(self->table, state, from->first_digit, from->first_digit + from->width, error);
  if (status != PQ_OK) return status;
  const pq_column to = *column_of(self->table, state);
  const uint32_t *groups = self->numbers;
  size_t count = self->count, width = from->width;
  for (size_t digit = 0; digit < width; digit++) {
    uint64_t *sums = to.words + (from->first_digit - to.first_digit) + digit;
    const uint64_t *words = from->words + digit;
    EACH_ROW sums[(size_t)groups[i] * to.width] += words[i * width];
  }
  return PQ_OK;
}

/* ---- Counts, min and max */

/* Count the rows that have one of these types; or with no input, all. */
static void add_count(const vector_rows *self, uint32_t state, const pq_register *input,
                      uint32_t counted) {
  size_t count = self->count;
  uint64_t *counts = column_of(self->table, state)->words;
  const uint32_t *groups = self->numbers;
  uint32_t types = input ? pq_vector_types(input) : counted;
  if (!(types & counted)) return;
  if (types & ~counted) {
    const pq_register vector = *input;
    EACH_ROW counts[groups[i]] += counted >> pq_vector_at(&vector, i).type & 1;
  } else if (self->has_few) {
    for (size_t i = 0; i < self->table->groups.count; i++) counts[i] += self->sizes[i];
  } else {
    EACH_ROW counts[groups[i]]++;
  }
}

/* With all the bits of `flip` set, the greatest. */
PQ_VECTORISED static int64_t least_of(const int64_t *integers, size_t count, int64_t flip) {
  int64_t least = INT64_MAX;
  EACH_ROW least = PQ_MIN(least, integers[i] ^ flip);
  return least ^ flip;
}

static void add_extreme(const vector_rows *self, uint32_t state, const pq_register *input) {
  pq_builder *groups = &self->table->groups;
  bool is_max = self->table->shape->states[state].kind == PQ_STATE_MAX;
  pq_builder_admit(groups, self->table->shape->key_count + state, pq_vector_types(input));
  const pq_column column = *column_of(self->table, state);
  const uint32_t *numbers = self->numbers;
  pq_register vector = *input;
  size_t count = self->count;
  int64_t flip = is_max ? -1 : 0;
  if (vector.form == PQ_FORM_INTEGERS && !vector.nulls && groups->count == 1)
    vector = pq_vector_constant(pq_cell_integer(least_of(vector.integers, count, flip)));
  if (vector.form == PQ_FORM_CONSTANT && groups->count == 1) count = 1;
  EACH_ROW {
    pq_cell cell = pq_vector_at(&vector, i);
    if (cell.type == PQ_CELL_NULL) continue;
    pq_cell best = pq_column_at(&column, numbers[i]);
    if (cell.type == PQ_CELL_INTEGER && best.type == PQ_CELL_INTEGER
            ? (cell.integer ^ flip) < (best.integer ^ flip)
            : pq_is_more_extreme(cell, best, is_max)) {
      pq_builder_put(groups, &column, numbers[i], cell);
    }
  }
}

/* ---- All the states */

static void start_rows(vector_rows *rows, pq_group_table *table, const uint32_t *numbers,
                       size_t count) {
  rows->table = table;
  rows->numbers = numbers;
  rows->count = count;
  rows->has_few = false;
}

pq_status pq_states_add(pq_group_table *self, const pq_grouping *feed, pq_bench *bench,
                        const pq_register *outputs, const uint32_t *numbers, pq_error *error) {
  vector_rows rows;
  start_rows(&rows, self, numbers, bench->count);
  rows.has_few = self->groups.count <= FEW && feed->state_count > 0;
  if (rows.has_few) deal(&rows);
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < feed->state_count; i++) {
    pq_state state = feed->states[i];
    if (state.input == PQ_NO_ROW) continue;
    if (state.input == PQ_EVERY_ROW) {
      add_count(&rows, i, NULL, 1);
    } else if (pq_state_is_sum(state.kind)) {
      status = add_sum(&rows, i, bench, &outputs[state.input], error);
    } else if (state.kind <= PQ_STATE_MAX) {
      add_extreme(&rows, i, &outputs[state.input]);
    } else {
      add_count(&rows, i, &outputs[state.input], pq_state_counted_types(state.kind));
    }
  }
  return status;
}

/* Partial counts add up as sums of one digit. */
pq_status pq_states_merge(pq_group_table *self, const pq_chunk *chunk, uint32_t first,
                          uint32_t count, const uint32_t *numbers, pq_error *error) {
  vector_rows rows;
  start_rows(&rows, self, numbers, count);
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < self->shape->state_count; i++) {
    const pq_column from = pq_column_from(chunk->columns[self->shape->key_count + i], first);
    if (self->shape->states[i].kind <= PQ_STATE_MAX) {
      pq_register partial = pq_vector_of_column(&from, 0, count, self->spare);
      add_extreme(&rows, i, &partial);
    } else {
      status = merge_sum(&rows, i, &from, error);
    }
  }
  return status;
}
