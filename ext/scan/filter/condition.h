/* What a scan is told about the rows that are wanted, in terms of SQL values. */
#ifndef PQ_SCAN_FILTER_CONDITION_H
#define PQ_SCAN_FILTER_CONDITION_H

#include "base/error.h"
#include "value/type.h"

/* A value that is not NULL. */
typedef struct pq_literal {
  pq_value_type type;
  int64_t integer;
  double real;
  const uint8_t *bytes;
  size_t size;
} pq_literal;

static inline pq_literal pq_literal_of(const pq_value *value) {
  pq_literal literal = {.type = value->type};
  if (value->type == PQ_VALUE_INTEGER) literal.integer = value->integer;
  if (value->type == PQ_VALUE_REAL) literal.real = value->real;
  if (value->type == PQ_VALUE_TEXT || value->type == PQ_VALUE_BLOB) {
    literal.bytes = value->bytes;
    literal.size = value->size;
  }
  return literal;
}

/* SQLite's order with the BINARY collation: numbers, exactly, then text, then blobs. */
int pq_literal_compare(const pq_literal *a, const pq_literal *b);

/* A place in that order: just before a value, or just after it. */
typedef struct pq_edge {
  pq_literal value;
  bool is_after;
} pq_edge;

bool pq_literal_reaches(const pq_literal *value, const pq_edge *edge);

typedef enum pq_affinity { PQ_AFFINITY_NONE, PQ_AFFINITY_NUMERIC, PQ_AFFINITY_TEXT } pq_affinity;

/* A collation that is not the column's own: see exec/lookup/folding.h. */
typedef enum pq_folding {
  PQ_FOLD_NONE,
  PQ_FOLD_NOCASE,
  PQ_FOLD_RTRIM,
  PQ_FOLD_TIMESTAMP,
  PQ_FOLD_TIME,
  PQ_FOLD_NUMBER,
  PQ_FOLD_COUNT,
} pq_folding;

#define PQ_COLUMN_ROWID UINT32_MAX
#define PQ_COLUMN_FILE (UINT32_MAX - 1)

/* A condition is a set of values, or a needle.
 *
 * A set is a list of edges. Going up through the values, each edge switches between inside and
 * outside the set. `x = 5` starts outside, and has edges just before and just after 5. A scan
 * returns exactly the rows that are in all of its sets.
 *
 * A needle says that the value contains certain bytes. That is only a hint: a scan may return rows
 * without them, though always the same rows of the same files. */
typedef struct pq_condition {
  uint32_t column; /* of the table, and among those read; or one of the two above */
  bool keeps_null, starts_inside;
  const pq_edge *edges; /* in order */
  uint32_t edge_count;

  /* Text under a numeric affinity, and numbers under that of text, go through `convert` first, on
   * any thread. Text is then replaced by its sort key, so the edges must hold sort keys too. */
  pq_affinity affinity;
  void (*convert)(pq_affinity affinity, pq_value *value);
  pq_collation collation; /* BINARY, or the column's own */
  pq_folding folding;     /* only for a lookup among kept rows; never for a scan */

  bool only_prunes; /* a set that is a hint: the rows that pruning leaves are not tested */

  const uint8_t *needle; /* in lower case if it folds case, which is only that of ASCII */
  uint32_t needle_size;  /* 0 for a set */
  bool folds_case;
  bool is_of_copy; /* the needle is in the column's url_copy, and says nothing if there is none */
} pq_condition;

/* Whether cells of this type are converted before they are compared. */
bool pq_condition_converts(const pq_condition *condition, pq_value_type type);

/* Whether that may change such a cell of this rule. A date or a time is never taken for a number.
 */
bool pq_condition_changes(const pq_condition *condition, const pq_rule *rule, pq_value_type type);

/* What a condition compares with its edges, for a cell that may be NULL. *cell may be changed, and
 * the result may point into it. */
pq_literal pq_condition_subject(const pq_condition *condition, pq_value *cell);

/* Do the same under a collation alone, which must be BINARY or that of the cell's column. */
pq_literal pq_literal_collated(pq_collation collation, pq_value *cell);

/* How many of the condition's edges lie before a value. */
uint32_t pq_condition_place(const pq_condition *condition, const pq_literal *value);

/* Whether a cell meets the condition; always true for a needle. *cell may be changed. */
bool pq_condition_holds(const pq_condition *condition, pq_value *cell);

/* Only the first `count` rows in this column's order are wanted, with NULL the least. The scan may
 * then leave out any row that has that many before it. It does not sort. */
typedef struct pq_top_hint {
  uint32_t count; /* 0 for none */
  uint32_t column;
  pq_collation collation; /* the column's own */
  bool is_descending;
  bool has_stored_ties; /* of two rows that are equal in the column, the earlier comes first */
} pq_top_hint;

#endif
