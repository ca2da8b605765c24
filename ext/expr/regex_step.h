/* The part of PQ_OP_REGEXP that needs no regular expression: a NULL operand, and a text that lacks
 * the literal that every match must have. job/regex.h does the rest, on the host. */
#ifndef PQ_EXPR_REGEX_STEP_H
#define PQ_EXPR_REGEX_STEP_H

#include "expr/program.h"
#include "expr/text_edits.h"

/* The step's `index` is one of these, perhaps with PQ_LITERAL_FOLDS_CASE. */
typedef enum pq_regex_call {
  PQ_REGEX_LIKE,
  PQ_REGEX_EXTRACT, /* c is the group's number or name */
  PQ_REGEX_REPLACE, /* c is the replacement */
} pq_regex_call;

enum { PQ_LITERAL_FOLDS_CASE = 4 };

PQ_SHARED pq_regex_call pq_regex_call_of(uint32_t index) {
  return (pq_regex_call)(index % PQ_LITERAL_FOLDS_CASE);
}

/* A literal that folds case is in lower case. */
PQ_SHARED bool pq_has_literal(pq_cell text, pq_cell literal, bool folds_case) {
  if (literal.size == 0) return true;
  uint32_t last = literal.size - 1;
  pq_byte_pair ends = {literal.bytes[0], literal.bytes[last], last, folds_case, false};
  for (uint32_t at = 0; (at = pq_find_pair(text, at, ends)) != PQ_NOWHERE; at++) {
    uint32_t same = 0;
    for (; same < literal.size; same += 8) {
      uint64_t word = pq_load_at_most(text.bytes + at + same, literal.size - same);
      if (folds_case) word |= pq_mark_between(word, 'A', 'Z') >> 2;
      if (word != pq_word_at(literal, same)) break;
    }
    if (same >= literal.size) return true;
  }
  return false;
}

PQ_SHARED pq_cell pq_without_match(pq_regex_call call, pq_cell text) {
  if (call == PQ_REGEX_REPLACE) return pq_cell_bytes(PQ_CELL_TEXT, text.bytes, text.size);
  return call == PQ_REGEX_LIKE ? pq_cell_integer(0) : pq_cell_null();
}

/* The operands are values. PQ_CELL_FALLBACK if the pattern must be run. */
PQ_SHARED pq_cell pq_screen_regex(const pq_step *step, pq_cell a, pq_cell b, pq_cell c) {
  pq_regex_call call = pq_regex_call_of(step->index);
  if (a.type == PQ_CELL_NULL || b.type == PQ_CELL_NULL ||
      (call != PQ_REGEX_LIKE && c.type == PQ_CELL_NULL)) {
    return pq_cell_null();
  }
  b.size = step->count;
  return pq_has_literal(a, b, step->index & PQ_LITERAL_FOLDS_CASE) ? pq_cell_fallback()
                                                                   : pq_without_match(call, a);
}

#endif
