/* The constraints that a plan takes from SQLite, before their values are known. */
#ifndef PQ_SQLITE_VTAB_TERMS_H
#define PQ_SQLITE_VTAB_TERMS_H

#include "scan/filter/condition.h"
#include "sqlite/encoding.h"
#include "sqlite/vtab/vtab.h"

enum { PQ_MOST_TERMS = 32 }; /* past that many constraints, SQLite makes an IN look like = */

typedef enum pq_operator {
  PQ_TERM_EQ,
  PQ_TERM_NE,
  PQ_TERM_LT,
  PQ_TERM_LE,
  PQ_TERM_GT,
  PQ_TERM_GE,
  PQ_TERM_IS,
  PQ_TERM_IS_NOT,
  PQ_TERM_IS_NULL,
  PQ_TERM_NOT_NULL,
  PQ_TERM_IN,
  PQ_TERM_LIKE,
  PQ_TERM_GLOB,
  PQ_TERM_FROM_PREFIX, /* the >= and the < that SQLite derives from a pattern's first characters */
  PQ_TERM_TO_PREFIX,
  PQ_TERM_COUNT,
} pq_operator;

typedef struct pq_term {
  int column; /* SQLite's number; -1 for the rowid */
  pq_operator op;
  bool is_exact;      /* the scan can keep just the rows that meet it */
  bool is_binary;     /* it compares bytes, though the column has a collation */
  bool is_optional;   /* SQLite checks it again in any case, so a lookup may do without it */
  pq_folding folding; /* for a collation that is neither the column's own nor BINARY */

  /* Only in xBestIndex. */
  int constraint;
  bool is_literal; /* or it has no value */
} pq_term;

static inline bool pq_term_is_equality(const pq_term *term) {
  return term->op == PQ_TERM_EQ || term->op == PQ_TERM_IS;
}

static inline bool pq_term_is_range(const pq_term *term) {
  return term->op >= PQ_TERM_LT && term->op <= PQ_TERM_GE;
}

/* In xBestIndex: whether its value may come from an outer loop, and an index could serve it. */
static inline bool pq_term_may_join(const pq_term *term) {
  return !term->is_literal && (pq_term_is_equality(term) || pq_term_is_range(term));
}

/* Whether it may be from an outer join's ON clause, and must then drop no row. */
static inline bool pq_term_may_be_outer(const pq_term *term) {
  pq_operator op = term->op;
  return (op == PQ_TERM_NE || op == PQ_TERM_IS_NOT || op == PQ_TERM_NOT_NULL ||
          op == PQ_TERM_LIKE || op == PQ_TERM_GLOB) &&
         !pq_sqlite_withholds_on_terms();
}

static inline bool pq_term_is_rechecked(const pq_term *term) {
  return !term->is_exact || term->is_optional || pq_term_may_be_outer(term);
}

typedef struct pq_terms {
  uint32_t count;
  bool is_utf16; /* the database may not hold text as UTF-8 */
  pq_term items[PQ_MOST_TERMS];
} pq_terms;

/* In xBestIndex: take the constraints that a scan or a lookup can use. Their values become
 * xFilter's next arguments, in order, after those that `info` has already. `used_columns` are those
 * that the plan names. Gives SQLite's result code. */
int pq_terms_take(const pq_vtab *vtab, sqlite3_index_info *info, uint64_t used_columns,
                  pq_terms *out);

pq_collation pq_term_collation(const pq_vtab *vtab, const pq_term *term);

/* The column as a condition names it. */
uint32_t pq_term_column(const pq_vtab *vtab, const pq_term *term);

/* The affinity of the column itself. */
pq_affinity pq_term_affinity(const pq_vtab *vtab, const pq_term *term);

/* Whether two texts compare alike in UTF-8 and in UTF-16, given that one of them is this. */
bool pq_term_ignores_encoding(const pq_term *term, const uint8_t *text, size_t size);

#endif
