/* Each step has a loop of its own. Where a text is ASCII with no NUL, a character is a byte, and
 * the loop takes a short way. Every other row gets its answer from expr/apply.h. */
#include "cpu/eval/vector_text.h"

#include "cpu/eval/literals.h"
#include "expr/apply.h"

#define INLINE static inline __attribute__((always_inline))

INLINE pq_cell substr(const pq_step *step, pq_cell a, pq_cell start, pq_cell count) {
  if (step->count < 3) count = pq_cell_integer(INT32_MAX);
  if (start.type != PQ_CELL_INTEGER || start.integer < 1 || start.integer > INT32_MAX ||
      count.type != PQ_CELL_INTEGER || count.integer < 0 || count.integer > INT32_MAX) {
    return pq_cell_fallback();
  }
  uint32_t first = PQ_MIN((uint32_t)start.integer - 1, a.size);
  uint32_t end = PQ_MIN(first + (uint32_t)count.integer, a.size);
  if (!pq_is_ascii(a.bytes, end)) return pq_cell_fallback();
  return pq_cell_bytes(PQ_CELL_TEXT, a.bytes + first, end - first);
}

INLINE pq_cell instr(pq_cell a, pq_cell needle) {
  if (needle.type != PQ_CELL_TEXT || needle.size == 0) return pq_cell_fallback();
  uint32_t at = pq_find_literal(a, 0, needle, false);
  if (at == PQ_NOWHERE) return pq_cell_integer(0);
  return pq_is_ascii(a.bytes, at + 1) ? pq_cell_integer(at + 1) : pq_cell_fallback();
}

/* For a TEXT. PQ_CELL_FALLBACK where there is no short way. */
INLINE pq_cell apply_shortly(pq_op op, const pq_step *step, const pq_literals *pattern, pq_cell a,
                             pq_cell b, pq_cell c) {
  if (op == PQ_OP_LENGTH && pq_is_ascii(a.bytes, a.size)) return pq_cell_integer(a.size);
  if (op == PQ_OP_SUBSTR) return substr(step, a, b, c);
  if (op == PQ_OP_INSTR) return instr(a, b);
  return pattern ? pq_literals_match(pattern, a) : pq_cell_fallback();
}

INLINE pq_status map_rows(pq_op op, pq_stepper *stepper, const pq_step *shared,
                          const pq_literals *pattern, const pq_register operands[3], size_t count,
                          pq_register *out, pq_error *error) {
  pq_step step = *shared;
  step.op = op;
  const pq_register first = operands[0], second = operands[1], third = operands[2];
  pq_cell *restrict cells = out->slab->values;
  uint32_t types = 0;
  for (size_t i = 0; i < count; i++) {
    pq_cell a = pq_vector_at(&first, i), b = pq_vector_at(&second, i), c = pq_vector_at(&third, i);
    pq_cell made =
        a.type == PQ_CELL_TEXT ? apply_shortly(op, &step, pattern, a, b, c) : pq_cell_fallback();
    if (made.type == PQ_CELL_FALLBACK) made = pq_apply_to_bytes(&step, a, b, c, &stepper->room);
    if (pq_cell_is_value(made)) {
      cells[i] = made;
    } else {
      pq_status status = pq_stepper_apply(stepper, shared, NULL, a, b, c, &cells[i], error);
      if (status != PQ_OK) return status;
    }
    types |= PQ_TYPE_BIT(cells[i].type);
  }
  out->types = types;
  return PQ_OK;
}

bool pq_vector_text_takes(const pq_step *step, const pq_register operands[3]) {
  const uint32_t strings =
      PQ_TYPE_BIT(PQ_CELL_NULL) | PQ_TYPE_BIT(PQ_CELL_TEXT) | PQ_TYPE_BIT(PQ_CELL_BLOB);
  const uint32_t values = PQ_TYPE_BIT(PQ_CELL_OVERFLOW) - 1;
  uint32_t op = step->op;
  bool is_taken = (op >= PQ_OP_LENGTH && op <= PQ_OP_UPPER) || op == PQ_OP_SPLIT_PART ||
                  op == PQ_OP_LIKE || op == PQ_OP_GLOB ||
                  (op >= PQ_OP_CONCATENATE && op <= PQ_OP_REPLACE);
  return is_taken && !(operands[0].types & ~strings) &&
         !(operands[1].types & ~(op == PQ_OP_SUBSTR ? values : strings)) &&
         !(operands[2].types & ~(op == PQ_OP_SUBSTR || op == PQ_OP_SPLIT_PART ? values : strings));
}

#define MAP_ROWS(op, pattern) \
  case op:                    \
    return map_rows(op, stepper, step, pattern, operands, count, out, error)

__attribute__((flatten)) pq_status pq_vector_text(pq_stepper *stepper, const pq_step *step,
                                                  const pq_register operands[3], size_t count,
                                                  pq_register *out, pq_error *error) {
  pq_literals literals;
  bool has_literals = (step->op == PQ_OP_LIKE || step->op == PQ_OP_GLOB) && step->count < 3 &&
                      operands[1].form == PQ_FORM_CONSTANT &&
                      pq_literals_of(operands[1].constant, step->op == PQ_OP_LIKE, &literals);
  switch (step->op) {
    MAP_ROWS(PQ_OP_LENGTH, NULL);
    MAP_ROWS(PQ_OP_SUBSTR, NULL);
    MAP_ROWS(PQ_OP_INSTR, NULL);
    MAP_ROWS(PQ_OP_LOWER, NULL);
    MAP_ROWS(PQ_OP_UPPER, NULL);
    MAP_ROWS(PQ_OP_SPLIT_PART, NULL);
    MAP_ROWS(PQ_OP_CONCATENATE, NULL);
    MAP_ROWS(PQ_OP_TRIM, NULL);
    MAP_ROWS(PQ_OP_REPLACE, NULL);
    MAP_ROWS(PQ_OP_LIKE, has_literals ? &literals : NULL);
    default:
      return map_rows(PQ_OP_GLOB, stepper, step, has_literals ? &literals : NULL, operands, count,
                      out, error);
  }
}
