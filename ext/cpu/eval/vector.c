/* Steps on chunks of plain numbers. Whatever is unusual, such as an overflow or a result that is
 * not a number, is left to expr/apply.h for the whole chunk. */
#include "cpu/eval/vector.h"

#include <float.h>
#include <math.h>

#define EACH_ROW for (size_t i = 0; i < count; i++)

PQ_VECTORISED static void repeat(pq_cell cell, size_t count, pq_slab *slab) {
  int64_t *restrict integers = slab->values;
  double *restrict reals = slab->values;
  if (cell.type == PQ_CELL_REAL) {
    EACH_ROW reals[i] = cell.real;
  } else {
    EACH_ROW integers[i] = cell.integer;
  }
  if (cell.type == PQ_CELL_NULL) memset(slab->nulls, 1, count);
}

pq_register pq_vector_numbers(pq_bench *bench, const pq_register *vector) {
  if (vector->form == PQ_FORM_INTEGERS || vector->form == PQ_FORM_REALS)
    return pq_vector_share(vector);
  const pq_register from = *vector;
  size_t count = bench->count;
  pq_register out =
      pq_vector_new(bench, pq_vector_is(&from, PQ_CELL_INTEGER) ? PQ_FORM_INTEGERS : PQ_FORM_REALS);
  uint8_t *values = out.slab->values;
  uint8_t *nulls = out.slab->nulls;
  if (from.types & PQ_TYPE_BIT(PQ_CELL_NULL)) out.nulls = nulls;
  if (from.form == PQ_FORM_CONSTANT) {
    repeat(from.constant, count, out.slab);
    return out;
  }
  EACH_ROW {
    const pq_cell *cell =
        from.form == PQ_FORM_CODES ? &from.entries[from.codes[i]] : &from.cells[i];
    nulls[i] = cell->type == PQ_CELL_NULL;
    uint64_t bits = nulls[i] ? 0 : (uint64_t)cell->integer;
    memcpy(values + i * 8, &bits, 8);
  }
  return out;
}

PQ_VECTORISED static bool to_reals(const int64_t *integers, size_t count, double divisor,
                                   double *out) {
  /* Added to the bits of 1.5 * 2^52, a small integer adds itself to that number. */
  uint64_t spread = 0;
  EACH_ROW {
    uint64_t bits = (uint64_t)integers[i] + 0x4338000000000000U;
    double shifted = 0;
    memcpy(&shifted, &bits, sizeof bits);
    out[i] = shifted - 6755399441055744.0;
    spread |= (uint64_t)integers[i] + ((uint64_t)1 << 51);
  }
  if (spread >> 52) EACH_ROW out[i] = (double)integers[i];
  if (divisor != 1) EACH_ROW out[i] /= divisor;
  return !(spread >> 52);
}

bool pq_integers_to_reals(const int64_t *integers, size_t count, double divisor, double *out) {
  return to_reals(integers, count, divisor, out);
}

/* Whether nothing was rounded. */
static bool make_real(pq_bench *bench, pq_register *vector) {
  if (vector->form == PQ_FORM_REALS) return true;
  pq_register reals = pq_vector_new(bench, PQ_FORM_REALS);
  bool is_exact = pq_integers_to_reals(vector->integers, bench->count, 1, reals.slab->values);
  if (vector->nulls) reals.nulls = memcpy(reals.slab->nulls, vector->nulls, bench->count);
  pq_vector_drop(bench, vector);
  *vector = reals;
  return is_exact;
}

static const uint8_t no_nulls[PQ_CHUNK];

static const uint8_t *nulls_of(const pq_register *vector) {
  return vector->nulls ? vector->nulls : no_nulls;
}

PQ_VECTORISED static void join_nulls(const uint8_t *a, const uint8_t *b, size_t count,
                                     uint8_t *restrict out) {
  EACH_ROW out[i] = a[i] | b[i];
}

#define COMPARISONS                    \
  case PQ_OP_NOT_EQUAL:                \
    EACH_ROW truths[i] = a[i] != b[i]; \
    return true;                       \
  case PQ_OP_LESS:                     \
    EACH_ROW truths[i] = a[i] < b[i];  \
    return true;                       \
  case PQ_OP_LESS_EQUAL:               \
    EACH_ROW truths[i] = a[i] <= b[i]; \
    return true;                       \
  default:                             \
    EACH_ROW truths[i] = a[i] == b[i]; \
    return true

PQ_VECTORISED static bool on_integers(uint32_t op, const int64_t *a, const int64_t *b, size_t count,
                                      int64_t *restrict out, uint8_t *restrict nulls) {
  int64_t *truths = out;
  int64_t odd = 0;
  switch (op) {
    case PQ_OP_ADD:
      EACH_ROW {
        out[i] = (int64_t)((uint64_t)a[i] + (uint64_t)b[i]);
        odd |= (a[i] ^ out[i]) & (b[i] ^ out[i]);
      }
      return odd >= 0;
    case PQ_OP_SUBTRACT:
      EACH_ROW {
        out[i] = (int64_t)((uint64_t)a[i] - (uint64_t)b[i]);
        odd |= (a[i] ^ b[i]) & (a[i] ^ out[i]);
      }
      return odd >= 0;
    case PQ_OP_MULTIPLY:
      EACH_ROW odd |= __builtin_mul_overflow(a[i], b[i], &out[i]);
      return !odd;
    case PQ_OP_DIVIDE:
    case PQ_OP_REMAINDER:
      EACH_ROW {
        if (a[i] == INT64_MIN) return false;
        nulls[i] |= b[i] == 0;
        int64_t divisor = b[i] + (b[i] == 0);
        if (((uint64_t)a[i] | (uint64_t)divisor) >> 32) {
          out[i] = op == PQ_OP_DIVIDE ? a[i] / divisor : a[i] % divisor;
        } else {
          uint32_t left = (uint32_t)a[i], right = (uint32_t)divisor;
          out[i] = op == PQ_OP_DIVIDE ? left / right : left % right;
        }
      }
      return true;
      COMPARISONS;
  }
}

PQ_VECTORISED static bool on_reals(uint32_t op, const double *a, const double *b, size_t count,
                                   void *restrict values, uint8_t *restrict nulls) {
  int64_t *truths = values;
  double *out = values;
  switch (op) {
    case PQ_OP_ADD:
      EACH_ROW out[i] = a[i] + b[i];
      break;
    case PQ_OP_SUBTRACT:
      EACH_ROW out[i] = a[i] - b[i];
      break;
    case PQ_OP_MULTIPLY:
      EACH_ROW out[i] = a[i] * b[i];
      break;
    case PQ_OP_DIVIDE:
      EACH_ROW nulls[i] |= b[i] == 0;
      EACH_ROW out[i] = a[i] / (b[i] == 0 ? 1 : b[i]);
      break;
    case PQ_OP_REMAINDER:
      return false;
      COMPARISONS;
  }
  int64_t odd = 0;
  EACH_ROW odd |= out[i] != out[i] ? 1 : 0;
  return !odd;
}

/* Arithmetic, comparisons and IS. */
static bool combine(pq_bench *bench, uint32_t op, pq_register *a, pq_register *b,
                    pq_register *out) {
  size_t count = bench->count;
  bool compares = op >= PQ_OP_EQUAL;
  if (a->form != b->form && !make_real(bench, a->form == PQ_FORM_REALS ? b : a) && compares)
    return false;
  *out = pq_vector_new(bench, compares ? PQ_FORM_INTEGERS : a->form);
  uint8_t *nulls = out->slab->nulls;
  const uint8_t *a_nulls = nulls_of(a), *b_nulls = nulls_of(b);
  join_nulls(a_nulls, b_nulls, count, nulls);
  bool is_done = a->form == PQ_FORM_REALS
                     ? on_reals(op, a->reals, b->reals, count, out->slab->values, nulls)
                     : on_integers(op, a->integers, b->integers, count, out->slab->values, nulls);
  if (!memchr(nulls, 1, count)) return is_done;
  if (op == PQ_OP_IS) {
    int64_t *truths = out->slab->values;
    EACH_ROW truths[i] = nulls[i] ? a_nulls[i] & b_nulls[i] : truths[i];
  } else {
    out->nulls = nulls;
  }
  return is_done;
}

/* AND and OR: one operand that is `decisive` is enough. */
PQ_VECTORISED static void connect(const pq_register *a, const pq_register *b, int64_t decisive,
                                  size_t count, pq_register *out) {
  int64_t *restrict truths = out->slab->values;
  uint8_t *restrict nulls = out->slab->nulls;
  const int64_t *left = a->integers, *right = b->integers;
  if (!a->nulls && !b->nulls) {
    if (decisive) EACH_ROW truths[i] = (left[i] | right[i]) != 0;
    if (!decisive) EACH_ROW truths[i] = (left[i] != 0) & (right[i] != 0);
    return;
  }
  const uint8_t *a_nulls = nulls_of(a), *b_nulls = nulls_of(b);
  EACH_ROW {
    int64_t is_decided = (((left[i] != 0) == decisive) & (a_nulls[i] ^ 1)) |
                         (((right[i] != 0) == decisive) & (b_nulls[i] ^ 1));
    truths[i] = is_decided == decisive;
    nulls[i] = (uint8_t)((a_nulls[i] | b_nulls[i]) & (is_decided ^ 1));
  }
  out->nulls = nulls;
}

/* b where `takes` is 1, else c. */
PQ_VECTORISED static void blend(const uint8_t *takes, const pq_register *b, const pq_register *c,
                                size_t count, pq_register *out) {
  uint8_t *restrict values = out->slab->values;
  uint8_t *restrict nulls = out->slab->nulls;
  const uint8_t *left = b->values, *right = c->values;
  EACH_ROW {
    uint64_t taken = 0, other = 0;
    memcpy(&taken, left + i * 8, 8);
    memcpy(&other, right + i * 8, 8);
    other ^= (taken ^ other) & (0 - (uint64_t)takes[i]);
    memcpy(values + i * 8, &other, 8);
  }
  if (!b->nulls && !c->nulls) return;
  const uint8_t *b_nulls = nulls_of(b), *c_nulls = nulls_of(c);
  EACH_ROW nulls[i] = (takes[i] & b_nulls[i]) | ((takes[i] ^ 1) & c_nulls[i]);
  out->nulls = nulls;
}

/* CASE and coalesce, between two vectors that have one type. */
PQ_VECTORISED static bool choose(pq_bench *bench, uint32_t op, const pq_register operands[3],
                                 const pq_register numbers[3], pq_register *out) {
  size_t count = bench->count;
  size_t first = op == PQ_OP_CHOOSE;
  pq_register both = {.types = operands[first].types | operands[first + 1].types};
  if (!pq_vector_is_uniform(&both) || (first && numbers[0].form != PQ_FORM_INTEGERS)) return false;
  uint8_t takes[PQ_CHUNK];
  const uint8_t *nulls = nulls_of(&numbers[0]);
  const int64_t *truths = numbers[0].integers;
  EACH_ROW takes[i] = nulls[i] ^ 1;
  if (first) EACH_ROW takes[i] &= truths[i] == 1;
  *out =
      pq_vector_new(bench, pq_vector_is(&both, PQ_CELL_INTEGER) ? PQ_FORM_INTEGERS : PQ_FORM_REALS);
  blend(takes, &numbers[first], &numbers[first + 1], count, out);
  return true;
}

/* NOT, the truth of a number, and abs. */
PQ_VECTORISED static bool transform(pq_bench *bench, uint32_t op, const pq_register *a,
                                    pq_register *out) {
  size_t count = bench->count;
  *out = pq_vector_new(bench, op == PQ_OP_ABS ? a->form : PQ_FORM_INTEGERS);
  if (a->nulls) out->nulls = memcpy(out->slab->nulls, a->nulls, count);
  int64_t *restrict integers = out->slab->values;
  double *restrict reals = out->slab->values;
  const int64_t *wholes = a->integers;
  const double *fractions = a->reals;
  int64_t flip = op == PQ_OP_NOT;
  int64_t odd = 0;
  if (op != PQ_OP_ABS && a->form == PQ_FORM_REALS) {
    EACH_ROW integers[i] = (fractions[i] != 0) ^ flip;
  } else if (op != PQ_OP_ABS) {
    EACH_ROW integers[i] = (wholes[i] != 0) ^ flip;
  } else if (a->form == PQ_FORM_REALS) {
    EACH_ROW reals[i] = fractions[i] < 0 ? -fractions[i] : fractions[i];
  } else {
    EACH_ROW {
      integers[i] = (int64_t)(wholes[i] < 0 ? 0 - (uint64_t)wholes[i] : (uint64_t)wholes[i]);
      odd |= integers[i];
    }
  }
  return odd >= 0;
}

PQ_VECTORISED static bool are_finite(const double *reals, size_t count) {
  int64_t has_other = 0;
  EACH_ROW has_other |= !(fabs(reals[i]) <= DBL_MAX);
  return !has_other;
}

/* It may say no although they are. */
static bool are_observations(const pq_register *a, size_t count) {
  if (a->types & ~(PQ_TYPE_BIT(PQ_CELL_TEXT) - 1)) return false;
  if (pq_vector_is(a, PQ_CELL_INTEGER)) return true;
  return a->form == PQ_FORM_REALS && are_finite(a->reals, count);
}

static bool changes_nothing(uint32_t op, const pq_register *a, size_t count) {
  if (op == PQ_OP_OBSERVE) return are_observations(a, count);
  if (op == PQ_OP_NUMBER || op == PQ_OP_SUMMAND || op == PQ_OP_AS_NUMERIC)
    return a->types < PQ_TYPE_BIT(PQ_CELL_TEXT);
  if (op == PQ_OP_WHOLE || op == PQ_OP_TIME_KEY || op == PQ_OP_SORT_KEY)
    return pq_vector_is(a, PQ_CELL_INTEGER);
  return op == PQ_OP_AS_TEXT && pq_vector_is(a, PQ_CELL_TEXT);
}

bool pq_vector_apply(pq_bench *bench, const pq_step *step, const pq_register operands[3],
                     pq_register *out) {
  uint32_t op = step->op;
  if (changes_nothing(op, &operands[0], bench->count)) {
    *out = pq_vector_share(&operands[0]);
    return true;
  }
  if (op == PQ_OP_IN || (op > PQ_OP_TRUTH && op != PQ_OP_ABS)) return false;
  bool is_unary = op == PQ_OP_NOT || op >= PQ_OP_TRUTH;
  int used = is_unary ? 1 : op == PQ_OP_CHOOSE ? 3 : 2;
  for (int i = 0; i < used; i++) {
    if (!pq_vector_is_uniform(&operands[i])) return false;
    /* A REAL operand of % has bits that only its cell holds: see pq_whole_real(). */
    if (op == PQ_OP_REMAINDER && !pq_vector_is(&operands[i], PQ_CELL_INTEGER)) return false;
  }

  pq_register numbers[3] = {0};
  for (int i = 0; i < used; i++) numbers[i] = pq_vector_numbers(bench, &operands[i]);
  bool is_done = false;
  out->slab = NULL;
  if (is_unary) {
    is_done = transform(bench, op, &numbers[0], out);
  } else if (op <= PQ_OP_IS) {
    is_done = combine(bench, op, &numbers[0], &numbers[1], out);
  } else if (op >= PQ_OP_CHOOSE) {
    is_done = choose(bench, op, operands, numbers, out);
  } else if (numbers[0].form == PQ_FORM_INTEGERS && numbers[1].form == PQ_FORM_INTEGERS) {
    *out = pq_vector_new(bench, PQ_FORM_INTEGERS);
    connect(&numbers[0], &numbers[1], op == PQ_OP_OR, bench->count, out);
    is_done = true;
  }
  for (int i = 0; i < used; i++) pq_vector_drop(bench, &numbers[i]);
  if (!is_done) pq_vector_drop(bench, out);
  return is_done;
}
