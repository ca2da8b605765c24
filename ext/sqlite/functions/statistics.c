/*   SELECT median(price), percentile(price, 95), stddev(price) FROM orders;
 *   SELECT percentile_cont(price, 0.9) OVER (ORDER BY shipped ROWS 99 PRECEDING) FROM orders; */
#include "sqlite/functions/statistics.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "expr/numbers.h"
#include "expr/observations.h"
#include "expr/variance.h"

static const char *name_of(sqlite3_context *context) {
  return ((const pq_own_function *)sqlite3_user_data(context))->function->name;
}

/* It takes over the message, which is NULL if memory was short. */
static void fail(sqlite3_context *context, char *message) {
  if (message) {
    sqlite3_result_error(context, message, -1);
  } else {
    sqlite3_result_error_nomem(context);
  }
  sqlite3_free(message);
}

/* A finite number; or NULL, also after an error. */
static pq_cell observe(sqlite3_context *context, sqlite3_value *value) {
  int type = sqlite3_value_type(value);
  if (type == SQLITE_INTEGER) return pq_cell_integer(sqlite3_value_int64(value));
  if (type == SQLITE_FLOAT && pq_is_finite(sqlite3_value_double(value)))
    return pq_cell_real(sqlite3_value_double(value));
  if (type != SQLITE_NULL) {
    fail(context, sqlite3_mprintf(type == SQLITE_FLOAT ? PQ_INFINITE_INPUT : PQ_TEXT_INPUT,
                                  name_of(context)));
  }
  return pq_cell_null();
}

static void *state_of(sqlite3_context *context, int size) {
  void *state = sqlite3_aggregate_context(context, size);
  if (!state) sqlite3_result_error_nomem(context);
  return state;
}

/* ---- Percentiles */

enum { CONTINUOUS, PERCENT, DISCRETE };

typedef struct percentile {
  double *values;
  size_t count, capacity;
  size_t sorted_count; /* the first so many are in order. Only a window sorts them */
  double fraction;     /* that of the first row */
  bool has_fraction;
} percentile;

/* False after an error. */
static bool take_fraction(sqlite3_context *context, percentile *self, sqlite3_value *argument) {
  const double tolerance = 0.001;
  double whole = pq_function_code(context) == PERCENT ? 100 : 1;
  int type = sqlite3_value_numeric_type(argument);
  double fraction = sqlite3_value_double(argument) / whole;
  if ((type != SQLITE_INTEGER && type != SQLITE_FLOAT) || fraction < 0 || fraction > 1) {
    fail(context, sqlite3_mprintf("the fraction argument to %s() is not between 0.0 and %.1f",
                                  name_of(context), whole));
    return false;
  }
  if (!self->has_fraction) self->fraction = fraction;
  self->has_fraction = true;
  if (fabs(self->fraction - fraction) <= tolerance) return true;
  fail(context, sqlite3_mprintf("the fraction argument to %s() is not the same for all input rows",
                                name_of(context)));
  return false;
}

static void add_value(sqlite3_context *context, int count, sqlite3_value **arguments) {
  percentile *self = state_of(context, sizeof *self);
  if (!self || (count == 2 && !take_fraction(context, self, arguments[1]))) return;
  if (count == 1) self->fraction = 0.5;
  pq_cell cell = observe(context, arguments[0]);
  if (cell.type == PQ_CELL_NULL) return;
  if (pq_grow((void *)&self->values, &self->capacity, self->count + 1, sizeof(double))) {
    self->values[self->count++] = pq_number_as_real(cell);
  } else {
    sqlite3_result_error_nomem(context);
  }
}

static int compare_reals(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

/* How many of the sorted values are no greater than this one. */
static size_t count_up_to(const percentile *self, double value) {
  size_t low = 0, high = self->sorted_count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (self->values[middle] <= value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/* A frame that slides gains few values at a time, and those are put in their places. */
static void sort_values(percentile *self) {
  enum { FEW = 256 };
  double *values = self->values;
  if (self->count - self->sorted_count > FEW) {
    qsort(values, self->count, sizeof *values, compare_reals);
    self->sorted_count = self->count;
  }
  for (; self->sorted_count < self->count; self->sorted_count++) {
    double value = values[self->sorted_count];
    size_t place = count_up_to(self, value);
    memmove(values + place + 1, values + place, (self->sorted_count - place) * sizeof *values);
    values[place] = value;
  }
}

static void remove_value(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  percentile *self = state_of(context, sizeof *self);
  pq_cell cell = observe(context, arguments[0]);
  if (!self || cell.type == PQ_CELL_NULL) return;
  sort_values(self);
  size_t end = count_up_to(self, pq_number_as_real(cell));
  if (end == 0) return;
  memmove(self->values + end - 1, self->values + end, (self->count - end) * sizeof(double));
  self->sorted_count = --self->count;
}

/* Put the value of this rank in its place, with none greater before it and none less after it. The
 * pivots are random, so that no input takes quadratic time. */
static void select_rank(double *values, ptrdiff_t count, ptrdiff_t rank, uint64_t random) {
  for (ptrdiff_t first = 0, last = count - 1; first < last;) {
    random = pq_hash_word(random, (uint64_t)last);
    double pivot = values[first + (ptrdiff_t)(random % (uint64_t)(last - first + 1))];
    ptrdiff_t left = first, right = last;
    while (left <= right) {
      while (values[left] < pivot) left++;
      while (values[right] > pivot) right--;
      if (left > right) break;
      double moved = values[left];
      values[left++] = values[right];
      values[right--] = moved;
    }
    if (right < rank) first = left;
    if (rank < left) last = right;
  }
}

/* The arithmetic is SQLite's, step for step. */
static void give_percentile(sqlite3_context *context, percentile *self) {
  if (self->count == 0) return;
  double *values = self->values;
  double place = self->fraction * (double)(self->count - 1);
  size_t rank = (size_t)place;
  bool is_between = pq_function_code(context) != DISCRETE && place > (double)rank;
  if (self->sorted_count < self->count) {
    uint64_t seed = pq_now_ns();
    select_rank(values, (ptrdiff_t)self->count, (ptrdiff_t)rank, seed);
    if (is_between) select_rank(values + rank + 1, (ptrdiff_t)(self->count - rank - 1), 0, seed);
  }
  double below = values[rank], above = values[rank + is_between];
  sqlite3_result_double(context, below + (above - below) * (place - (double)rank));
}

static void percentile_of_frame(sqlite3_context *context) {
  percentile *self = sqlite3_aggregate_context(context, 0);
  if (!self) return;
  sort_values(self);
  give_percentile(context, self);
}

static void finish_percentile(sqlite3_context *context) {
  percentile *self = sqlite3_aggregate_context(context, 0);
  if (!self) return;
  give_percentile(context, self);
  pq_free(self->values);
}

/* ---- Variances */

/* The square of the greatest real has 2048 bits. */
enum { DIGIT_COUNT = PQ_UNIT_DIGIT + 2048 / PQ_DIGIT_BITS + PQ_HUGE_SHIFT + 4 };

typedef struct exact_sum {
  uint64_t digits[DIGIT_COUNT];
  uint32_t below, above; /* how many digits are in use on each side of PQ_UNIT_DIGIT */
} exact_sum;

typedef struct moments {
  int64_t count;
  exact_sum sum, squares;
} moments;

static void add_digits(exact_sum *self, pq_digits digits, int64_t sign) {
  for (uint32_t i = 0; i < digits.end - digits.first; i++)
    self->digits[digits.first + i] += (uint64_t)(sign * digits.values[i]);
  self->below = PQ_UNIT_DIGIT - PQ_MIN(digits.first, PQ_UNIT_DIGIT - self->below);
  self->above = PQ_MAX(digits.end - 1, PQ_UNIT_DIGIT + self->above) - PQ_UNIT_DIGIT;
}

static pq_sum digits_in_use(const exact_sum *self) {
  uint32_t first = PQ_UNIT_DIGIT - self->below;
  return (pq_sum){self->digits + first, first, PQ_UNIT_DIGIT + self->above + 1};
}

/* The sums are exact, so a number that leaves a frame leaves no trace. */
static void change_moments(sqlite3_context *context, sqlite3_value *value, int64_t sign) {
  pq_cell cell = observe(context, value);
  moments *self = cell.type == PQ_CELL_NULL ? NULL : state_of(context, sizeof *self);
  if (!self) return;
  pq_digits digits = pq_cell_digits(cell);
  self->count += sign;
  add_digits(&self->sum, digits, sign);
  add_digits(&self->squares, pq_square_digits(digits, false), sign);
  add_digits(&self->squares, pq_square_digits(digits, true), sign);
}

static void add_number(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  change_moments(context, arguments[0], 1);
}

static void remove_number(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  change_moments(context, arguments[0], -1);
}

static void give_variance(sqlite3_context *context) {
  const moments *self = sqlite3_aggregate_context(context, 0);
  if (!self) return;
  pq_cell result = pq_variance(digits_in_use(&self->sum), digits_in_use(&self->squares),
                               self->count, pq_function_code(context));
  if (result.type == PQ_CELL_REAL) sqlite3_result_double(context, result.real);
  if (result.type == PQ_CELL_OVERFLOW) sqlite3_result_error(context, "integer overflow", -1);
}

#define PERCENTILE(name, count, code) \
  { name, count, add_value, code, false, finish_percentile, percentile_of_frame, remove_value }
#define VARIANCE(name, form) \
  { name, 1, add_number, form, false, give_variance, give_variance, remove_number }

int pq_statistics_register(pq_connection *connection, const pq_function_list *taken) {
  static const pq_sql_function functions[] = {
      PERCENTILE("median", 1, CONTINUOUS),
      PERCENTILE("percentile", 2, PERCENT),
      PERCENTILE("percentile_cont", 2, CONTINUOUS),
      PERCENTILE("percentile_disc", 2, DISCRETE),
      VARIANCE("variance", 0),
      VARIANCE("variance_samp", 0),
      VARIANCE("variance_pop", PQ_OF_POPULATION),
      VARIANCE("var_samp", 0),
      VARIANCE("var_pop", PQ_OF_POPULATION),
      VARIANCE("stddev", PQ_AS_DEVIATION),
      VARIANCE("stddev_samp", PQ_AS_DEVIATION),
      VARIANCE("stddev_pop", PQ_AS_DEVIATION | PQ_OF_POPULATION),
  };
  return pq_own_functions_add(connection, taken, functions, PQ_COUNT(functions));
}
