/* Adding a vector of rows to the states of their groups. Where there are few groups, the vector is
 * summed apart first, exactly, and only its totals are split into digits. */
#include "base/memory.h"
#include "cpu/group_table.h"
#include "expr/order.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

/* Neighbouring rows add to different lanes, so that none waits for the one before. */
enum { FEW = 64, LANES = 4, WIDE_LANES = 16, CELLS = (FEW + 1) * LANES };

typedef struct vector_rows {
  pq_group_table *table;
  const uint32_t *numbers;
  size_t count;
  bool has_few;
  uint32_t lanes[PQ_CHUNK]; /* these two if there are few groups */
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
  self->sizes[0] = (uint32_t)count;
  EACH_ROW lanes[i] = numbers[i] * LANES + (uint32_t)i % LANES;
  if (self->table->groups.count == 1) return;
  uint32_t counts[CELLS] = {0};
  EACH_ROW counts[lanes[i]]++;
  for (size_t i = 0; i < self->table->groups.count; i++) {
    const uint32_t *four = counts + i * LANES;
    self->sizes[i] = four[0] + four[1] + four[2] + four[3];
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

/* Two doubles, whose exact sum is that of some reals. */
typedef double parts __attribute__((vector_size(16)));

/* Adding this number and taking it away again splits each of the reals into a high and a low part,
 * so that both kinds add up with no rounding. It is 0 if their exponents are too far apart. */
PQ_VECTORISED static double splitter_for(const double *reals, size_t count) {
  enum { HEADROOM = 11, WIDEST_GAP = 30, MARGIN = 64 }; /* for up to 1,024 numbers */
  int32_t least = 0x7FF, most = 0;
  EACH_ROW {
    uint64_t bits = 0;
    memcpy(&bits, &reals[i], sizeof bits);
    int32_t exponent = (int32_t)(bits >> 52) & 0x7FF;
    most = PQ_MAX(most, exponent);
    exponent = bits << 1 == 0 ? 0x7FF : exponent;
    least = PQ_MIN(least, exponent);
  }
  if (least == 0x7FF && most == 0) return 1;
  if (most - least > WIDEST_GAP || least < MARGIN || most > 0x7FF - MARGIN) return 0;
  return 1.5 * pq_power_of_two(most - 1023 + HEADROOM);
}

PQ_VECTORISED static void sum_reals(const double *reals, double splitter, const uint32_t *lanes,
                                    size_t count, parts *restrict sums) {
  double highs[WIDE_LANES] = {0}, lows[WIDE_LANES] = {0};
  size_t done = 0;
  for (; !lanes && done + WIDE_LANES <= count; done += WIDE_LANES) {
    for (size_t i = 0; i < WIDE_LANES; i++) {
      double high = (reals[done + i] + splitter) - splitter;
      highs[i] += high;
      lows[i] += reals[done + i] - high;
    }
  }
  for (size_t i = 0; i < WIDE_LANES; i++) sums[0] += (parts){highs[i], lows[i]};
  size_t paired = lanes ? count / 2 * 2 : 0;
#pragma GCC unroll 2
  for (; done < paired; done += 2) {
    parts two;
    memcpy(&two, reals + done, sizeof two);
    parts high = (two + splitter) - splitter, low = two - high;
    sums[lanes[done]] += (parts){high[0], low[0]};
    sums[lanes[done + 1]] += (parts){high[1], low[1]};
  }
  for (; done < count; done++) {
    double high = (reals[done] + splitter) - splitter;
    sums[lanes ? lanes[done] : 0] += (parts){high, reals[done] - high};
  }
}

/* The sums of each of a few groups, as two cells. False if they might not be exact. */
static bool sum_apart(const vector_rows *self, const pq_register *numbers, pq_cell out[][2]) {
  size_t count = self->count, group_count = self->table->groups.count;
  const uint32_t *lanes = group_count == 1 ? NULL : self->lanes;
  if (numbers->form == PQ_FORM_INTEGERS) {
    uint64_t sums[CELLS] = {0};
    uint64_t whole = 0;
    if (!are_within(numbers->integers, count, 52, lanes ? &whole : sums)) return false;
    if (lanes) EACH_ROW sums[lanes[i]] += (uint64_t)numbers->integers[i];
    for (size_t i = 0; i < group_count; i++) {
      const uint64_t *four = sums + i * LANES;
      out[i][0] = pq_cell_integer((int64_t)(four[0] + four[1] + four[2] + four[3]));
      out[i][1] = pq_cell_null();
    }
    return true;
  }
  double splitter = splitter_for(numbers->reals, count);
  if (splitter == 0) return false;
  parts sums[CELLS];
  memset(sums, 0, group_count * LANES * sizeof *sums);
  sum_reals(numbers->reals, splitter, lanes, count, sums);
  for (size_t i = 0; i < group_count; i++) {
    const parts *four = sums + i * LANES;
    parts total = (four[0] + four[1]) + (four[2] + four[3]);
    out[i][0] = pq_cell_real(total[0]);
    out[i][1] = pq_cell_real(total[1]);
  }
  return true;
}

/* `numbers` are integers or reals, none of them NULL. */
static pq_status add_numbers(const vector_rows *self, uint32_t state, const pq_register *numbers,
                             pq_error *error) {
  pq_group_table *table = self->table;
  size_t count = self->count;
  const uint32_t *groups = self->numbers;
  const int64_t *words = numbers->integers;
  pq_status status = PQ_OK;
  pq_cell totals[FEW][2];
  uint64_t ignored = 0;
  if (self->has_few && sum_apart(self, numbers, totals)) {
    for (size_t i = 0; status == PQ_OK && i < 2 * (size_t)table->groups.count; i++)
      status = add_digits(table, state, i / 2, pq_cell_digits(totals[i / 2][i % 2]), error);
  } else if (numbers->form == PQ_FORM_REALS) {
    for (size_t i = 0; status == PQ_OK && i < count; i++) {
      uint64_t bits = 0;
      memcpy(&bits, &numbers->reals[i], sizeof bits);
      status = add_digits(table, state, groups[i], pq_real_digits(bits), error);
    }
  } else if (are_within(words, count, PQ_DIGIT_BITS - 1, &ignored)) {
    const pq_column column = *column_of(table, state);
    uint64_t *units = column.words + (PQ_UNIT_DIGIT - column.first_digit);
    EACH_ROW units[(size_t)groups[i] * column.width] += (uint64_t)words[i];
  } else {
    for (size_t i = 0; status == PQ_OK && i < count; i++)
      status = add_digits(table, state, groups[i], pq_integer_digits(words[i]), error);
  }
  return status;
}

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
  if (!pq_vector_is_uniform(input)) {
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
  status = add_numbers(self, state, &numbers, error);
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
    } else if (state.kind == PQ_STATE_SUM) {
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
