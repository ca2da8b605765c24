#include "cpu/eval/vector_functions.h"

#include "expr/real_functions.h"

static inline __attribute__((always_inline)) pq_cell apply(pq_op op, const pq_step *step, pq_cell a,
                                                           pq_cell b) {
  if (op == PQ_OP_CAST) return pq_cast_to_number(a, step->index);
  if (op == PQ_OP_ROUND) return pq_round_real(pq_number_as_real(a), pq_number_as_integer(b));
  if (op == PQ_OP_MATH) return pq_math_of_number(step->index, a, pq_number_as_real(b));
  return pq_cell_integer(pq_combine_bits(step->op, a.integer, b.integer));
}

/* Inlined, so that each op gets a loop of its own. Gives a bit for each type that it made. */
static inline __attribute__((always_inline)) uint32_t map_rows(pq_op op, pq_step step,
                                                               const pq_register *a,
                                                               const pq_register *b, size_t count,
                                                               const pq_slab *out) {
  const uint8_t *left = a->values, *right = b->values, *left_nulls = a->nulls,
                *right_nulls = b->nulls;
  uint32_t left_type = a->form == PQ_FORM_REALS ? PQ_CELL_REAL : PQ_CELL_INTEGER;
  uint32_t right_type = b->form == PQ_FORM_REALS ? PQ_CELL_REAL : PQ_CELL_INTEGER;
  uint8_t *restrict values = out->values, *restrict nulls = out->nulls;
  uint32_t types = 0;
  for (size_t i = 0; i < count; i++) {
    bool is_null = (left_nulls && left_nulls[i]) || (right_nulls && right_nulls[i]);
    pq_cell cell = is_null
                       ? pq_cell_null()
                       : apply(op, &step, pq_cell_of(left_type, (int64_t)pq_load64(left + i * 8)),
                               pq_cell_of(right_type, (int64_t)pq_load64(right + i * 8)));
    memcpy(values + i * 8, &cell.integer, 8);
    nulls[i] = cell.type == PQ_CELL_NULL;
    types |= PQ_TYPE_BIT(cell.type);
  }
  return types;
}

PQ_VECTORISED static uint32_t map(const pq_step *step, const pq_register *a, const pq_register *b,
                                  size_t count, const pq_slab *out) {
  if (step->op == PQ_OP_CAST) return map_rows(PQ_OP_CAST, *step, a, b, count, out);
  if (step->op == PQ_OP_ROUND) return map_rows(PQ_OP_ROUND, *step, a, b, count, out);
  if (step->op == PQ_OP_MATH) return map_rows(PQ_OP_MATH, *step, a, b, count, out);
  return map_rows(PQ_OP_BIT_AND, *step, a, b, count, out);
}

bool pq_vector_function(pq_bench *bench, const pq_step *step, const pq_register operands[3],
                        pq_register *out) {
  bool is_cast = step->op == PQ_OP_CAST && step->index < PQ_CAST_TO_TEXT;
  if (!is_cast && (step->op < PQ_OP_BIT_AND || step->op > PQ_OP_MATH)) return false;
  bool is_unary = is_cast || (step->op == PQ_OP_MATH && !pq_math_is_binary(step->index));
  const pq_register *second = &operands[!is_unary];
  if (!pq_vector_is_uniform(operands) || !pq_vector_is_uniform(second)) return false;

  pq_register a = pq_vector_numbers(bench, operands), b = pq_vector_numbers(bench, second);
  *out = pq_vector_new(bench, PQ_FORM_INTEGERS);
  out->types = map(step, &a, &b, bench->count, out->slab);
  if (!pq_vector_is(out, PQ_CELL_INTEGER)) out->form = PQ_FORM_REALS;
  if (out->types & PQ_TYPE_BIT(PQ_CELL_NULL)) out->nulls = out->slab->nulls;
  pq_vector_drop(bench, &a);
  pq_vector_drop(bench, &b);
  if (pq_vector_is_uniform(out)) return true;
  pq_vector_drop(bench, out);
  return false;
}
