/* What one step makes of one row's operands. */
#ifndef PQ_EXPR_APPLY_H
#define PQ_EXPR_APPLY_H

#include "expr/collating.h"
#include "expr/date_calls.h"
#include "expr/observations.h"
#include "expr/patterns.h"
#include "expr/real_functions.h"
#include "expr/regex_step.h"
#include "expr/tags.h"
#include "expr/text.h"
#include "expr/time_keys.h"
#include "expr/urls.h"

/* Of two cells, one at least of which is no value, the one to pass on. */
PQ_SHARED pq_cell pq_worse_cell(pq_cell a, pq_cell b) { return b.type > a.type ? b : a; }

PQ_SHARED pq_cell pq_is_among(pq_cell a, const pq_cell *items, uint32_t count) {
  if (count == 0) return pq_cell_integer(0);
  if (a.type == PQ_CELL_NULL) return a;
  for (uint32_t low = 0, high = count; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    int order = pq_cell_compare(a, items[middle]);
    if (order == 0) return pq_cell_integer(1);
    if (order < 0) high = middle;
    if (order > 0) low = middle + 1;
  }
  return items[0].type == PQ_CELL_NULL ? pq_cell_null() : pq_cell_integer(0);
}

/* AND, which a false operand decides, or OR, which a true one does. */
PQ_SHARED pq_cell pq_connect(pq_cell a, pq_cell b, bool decider) {
  if (a.type == PQ_CELL_INTEGER) return (a.integer != 0) == decider ? a : b;
  return b.type == PQ_CELL_INTEGER && (b.integer != 0) != decider ? a : b;
}

/* For PQ_OP_ADD up to PQ_OP_COALESCE. They need no fallback, unless an operand does. */
PQ_SHARED pq_cell pq_apply_simple(const pq_step *step, const pq_cell *constants, pq_cell a,
                                  pq_cell b, pq_cell c) {
  uint32_t op = step->op;
  if (!pq_cell_is_value(a)) return a;
  if (op == PQ_OP_CHOOSE) return a.type == PQ_CELL_INTEGER && a.integer != 0 ? b : c;
  if (op == PQ_OP_COALESCE) return a.type == PQ_CELL_NULL ? b : a;
  if (op == PQ_OP_NOT) return a.type == PQ_CELL_NULL ? a : pq_cell_integer(a.integer == 0);
  if (op == PQ_OP_AND || op == PQ_OP_OR) return pq_connect(a, b, op == PQ_OP_OR);
  if (op == PQ_OP_IN) return pq_is_among(a, constants + step->index, step->count);
  if (!pq_cell_is_value(b)) return b;
  if (op != PQ_OP_IS && (a.type == PQ_CELL_NULL || b.type == PQ_CELL_NULL)) return pq_cell_null();
  if (op <= PQ_OP_REMAINDER) return pq_calculate(op, a, b);

  bool is_ordered = op == PQ_OP_LESS || op == PQ_OP_LESS_EQUAL;
  int order = is_ordered || a.size == b.size ? pq_cell_compare(a, b) : 1;
  if (is_ordered) return pq_cell_integer(order < (op == PQ_OP_LESS_EQUAL));
  return pq_cell_integer((order == 0) != (op == PQ_OP_NOT_EQUAL));
}

/* The steps that see `a` as a text or a blob, once any number that they read so has become one. */
PQ_SHARED pq_cell pq_apply_to_bytes(const pq_step *step, pq_cell a, pq_cell b, pq_cell c,
                                    pq_room *room) {
  bool lacks_third = step->count == 3 && c.type == PQ_CELL_NULL;
  if (step->op == PQ_OP_LIKE || step->op == PQ_OP_GLOB)
    return pq_match(lacks_third && a.type != PQ_CELL_BLOB ? c : a, b, c, step->op == PQ_OP_LIKE);
  if (a.type == PQ_CELL_NULL) return a;
  switch (step->op) {
    case PQ_OP_LENGTH:
      return pq_cell_integer(pq_length(a));
    case PQ_OP_SUBSTR:
      return b.type == PQ_CELL_NULL || lacks_third ? pq_cell_null() : pq_substr(a, b, c);
    case PQ_OP_INSTR:
      return b.type == PQ_CELL_NULL ? b : pq_cell_integer(pq_instr(a, b));
    case PQ_OP_LOWER:
    case PQ_OP_UPPER:
      return pq_change_case(a, step->op == PQ_OP_LOWER ? 'A' : 'a', room);
    case PQ_OP_SPLIT_PART:
      if (b.type == PQ_CELL_NULL || c.type == PQ_CELL_NULL) return pq_cell_null();
      return pq_split_part(a, b, c.integer);
    case PQ_OP_REGEXP:
      return pq_screen_regex(step, a, b, c);
    case PQ_OP_CONCATENATE:
      return b.type == PQ_CELL_NULL ? b : pq_concatenate(a, b, room);
    case PQ_OP_TRIM:
      return b.type == PQ_CELL_NULL ? b : pq_trim(a, b, step->index);
    case PQ_OP_REPLACE:
      return b.type == PQ_CELL_NULL ? b : pq_replace(a, b, c, room);
    case PQ_OP_CAST:
      return pq_cell_bytes(step->index == PQ_CAST_TO_TEXT ? PQ_CELL_TEXT : PQ_CELL_BLOB, a.bytes,
                           a.size);
    default:
      return a;
  }
}

/* A CAST to a number, and the steps after PQ_OP_CAST. */
PQ_SHARED pq_cell pq_apply_to_value(const pq_step *step, pq_cell a, pq_cell b, pq_cell c,
                                    pq_room *room) {
  uint32_t op = step->op;
  if (op == PQ_OP_TYPEOF) return pq_type_name(a, room);
  if (op == PQ_OP_TAG) return pq_tag(step->index, a, b.integer, c, room);
  if (a.type == PQ_CELL_NULL) return a;
  if (op == PQ_OP_UNTAG) return pq_untag(a);
  if (op == PQ_OP_OBSERVE) return pq_is_observation(a) ? a : pq_cell_fallback();
  if (op == PQ_OP_CAST) return pq_cast_to_number(a, step->index);
  if (op == PQ_OP_TIME_KEY)
    return a.type == PQ_CELL_INTEGER ? a : pq_time_key_of(step, a, b, *room);
  if (op == PQ_OP_TIME_TEXT)
    return a.type == PQ_CELL_TEXT ? a : pq_time_key_text(step, a.integer, b, room);
  if (op == PQ_OP_ROUND) return pq_round(a, b);
  if (op == PQ_OP_MATH) return pq_apply_math(step->index, a, b);
  if (op == PQ_OP_DATE_CALL) return pq_apply_date_call(step, a, b, c, room);
  return b.type == PQ_CELL_NULL ? b : pq_cell_integer(pq_combine_bits(op, a.integer, b.integer));
}

/* For those after it, but for the steps of pq_apply_to_url(). PQ_CELL_FALLBACK wherever SQLite's
 * answer is not certain: it varies with its version or its build, or is an error, or needs a REAL
 * to be read from text or written as text. */
PQ_SHARED pq_cell pq_apply_other(const pq_step *step, pq_cell a, pq_cell b, pq_cell c,
                                 pq_room *room) {
  uint32_t op = step->op;
  pq_cell worst = pq_worse_cell(a, pq_worse_cell(b, c));
  if (!pq_cell_is_value(worst)) return worst;
  if (op <= PQ_OP_AS_NUMERIC || op == PQ_OP_ABS)
    return a.type == PQ_CELL_NULL ? a : pq_convert_number(op, a);
  if (op >= PQ_OP_SORT_KEY && op <= PQ_OP_UNRANK)
    return a.type == PQ_CELL_TEXT ? pq_apply_collation(step, a, room) : a;
  if (op > PQ_OP_CAST || (op == PQ_OP_CAST && step->index < PQ_CAST_TO_TEXT))
    return pq_apply_to_value(step, a, b, c, room);

  pq_room rest = *room;
  a = pq_as_text(a, &rest);
  if (op != PQ_OP_SUBSTR) b = pq_as_text(b, &rest);
  if (op == PQ_OP_REPLACE) c = pq_as_text(c, &rest);
  if (op == PQ_OP_LIKE && c.type != PQ_CELL_NULL && !pq_cell_has_bytes(c))
    return pq_cell_fallback();
  pq_cell result = pq_worse_cell(a, pq_worse_cell(b, c));
  if (pq_cell_is_value(result)) result = pq_apply_to_bytes(step, a, b, c, &rest);
  if (result.type == PQ_CELL_NO_ROOM) result.size += (uint32_t)(room->size - rest.size);
  if (pq_cell_has_bytes(result)) *room = rest;
  return result;
}

#endif
