/* The order of values and of rows, for sorts and for min() and max(). */
#ifndef PQ_EXPR_ORDER_H
#define PQ_EXPR_ORDER_H

#include "expr/column.h"

/* Values are ordered as pq_cell_compare() orders them, so NULL is the least. */
typedef struct pq_sort_term {
  uint32_t column;
  uint32_t is_descending;
} pq_sort_term;

#define PQ_NO_LIMIT UINT64_MAX

/* No two rows may be equal in all the terms. That makes the order the same on every run. */
typedef struct pq_ordering {
  const pq_sort_term *terms;
  uint32_t term_count;
  uint64_t limit; /* only the first so many rows are needed; at least 1 */
} pq_ordering;

/* Below 0 if row `a` of the one table comes before row `b` of the other. */
PQ_SHARED int pq_compare_rows(const pq_ordering *ordering, const pq_column *left, size_t a,
                              const pq_column *right, size_t b) {
  for (uint32_t i = 0; i < ordering->term_count; i++) {
    pq_sort_term term = ordering->terms[i];
    int order =
        pq_cell_compare(pq_column_at(&left[term.column], a), pq_column_at(&right[term.column], b));
    if (order != 0) return term.is_descending ? -order : order;
  }
  return 0;
}

/* Of equal values, as 1 and 1.0 are, the one with the lowest rank stands for a group, a min() or a
 * max(). Otherwise the result would depend on which came first. */
PQ_SHARED int pq_spelling_rank(pq_cell cell) {
  return cell.type != PQ_CELL_REAL ? 0 : cell.integer == INT64_MIN ? 2 : 1;
}

/* Whether a value that is not NULL replaces `best` in a min() or a max(). */
PQ_SHARED bool pq_is_more_extreme(pq_cell cell, pq_cell best, bool is_max) {
  if (best.type == PQ_CELL_NULL) return true;
  int order = pq_cell_compare(cell, best);
  return order != 0 ? (order > 0) == is_max : pq_spelling_rank(cell) < pq_spelling_rank(best);
}

/* ---- Abbreviated keys. A value is spelt as one or more words, which compare as unsigned numbers
 * just as the values do. The top two bits are the class of the value, and the lowest bit says that
 * another word follows. Most comparisons of a sort need only the first word. */

enum { PQ_BYTES_IN_SORT_WORD = 7 };

/* A number is the greatest double that is not above it, and then what an integer has beyond that.
 */
PQ_SHARED uint64_t pq_number_sort_word(pq_cell cell, uint32_t depth) {
  enum { GAP = 2048 }; /* wider than that between any two doubles below 2^63 */
  const uint64_t sign = (uint64_t)1 << 63;
  int64_t excess = 0;
  if (cell.type == PQ_CELL_INTEGER) {
    double real = (double)cell.integer;
    excess =
        real >= 9223372036854775808.0 ? cell.integer - INT64_MAX - 1 : cell.integer - (int64_t)real;
    cell.real = real;
  }
  uint64_t bits = (uint64_t)cell.integer;
  bits = (bits & sign ? sign - (bits ^ sign) : sign + bits) - (excess < 0);
  uint64_t rest = (bits & 7) * GAP + (uint64_t)(excess < 0 ? excess + GAP : excess);
  return (uint64_t)1 << 62 | (depth == 0 ? bits >> 3 << 1 | (rest != 0) : rest << 1);
}

PQ_SHARED uint64_t pq_swap_bytes(uint64_t word) {
  word = word >> 32 | word << 32;
  word = (word >> 16 & 0x0000FFFF0000FFFFU) | (word & 0x0000FFFF0000FFFFU) << 16;
  return (word >> 8 & 0x00FF00FF00FF00FFU) | (word & 0x00FF00FF00FF00FFU) << 8;
}

/* Word number `depth` of a value, which must have so many. */
PQ_SHARED uint64_t pq_sort_word(pq_cell cell, uint32_t depth) {
  if (cell.type == PQ_CELL_NULL) return 0;
  if (!pq_cell_has_bytes(cell)) return pq_number_sort_word(cell, depth);
  uint32_t rest = cell.size - depth * PQ_BYTES_IN_SORT_WORD;
  uint32_t size = rest < PQ_BYTES_IN_SORT_WORD ? rest : (uint32_t)PQ_BYTES_IN_SORT_WORD;
  uint64_t word =
      pq_swap_bytes(pq_load_at_most(cell.bytes + (size_t)depth * PQ_BYTES_IN_SORT_WORD, size));
  return (uint64_t)(cell.type - 1) << 62 | word >> 2 | size << 1 | (rest > size);
}

/* What a term's words are to be combined with by exclusive or. */
PQ_SHARED uint64_t pq_sort_flip(pq_sort_term term) { return term.is_descending ? UINT64_MAX : 0; }

#endif
