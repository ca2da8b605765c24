/* Comparisons of a column with a value that SQLite would answer, but not as they were meant.
 *
 * Some are refused at once, with a message that says what to write. A range whose bound is a large
 * REAL is wrong only for some values of the column, so it is refused when one of those turns up. */
#ifndef PQ_SCAN_FILTER_COMPARISON_H
#define PQ_SCAN_FILTER_COMPARISON_H

#include "scan/filter/condition.h"
#include "value/type.h"

/* With the column on the left. Each includes its negation. */
typedef enum pq_relation {
  PQ_RELATION_EQUAL,   /* = and != */
  PQ_RELATION_LESS,    /* < and >= */
  PQ_RELATION_GREATER, /* > and <= */
} pq_relation;

typedef struct pq_comparison {
  pq_relation relation;
  pq_literal value;
  bool is_typed;                   /* a literal or a parameter, and so meant to its last digit */
  const pq_parsed_number *written; /* the digits of a REAL in the statement, or NULL */
} pq_comparison;

/* The values of a column that SQLite may put on the wrong side of a REAL. All are served as text.
 */
typedef struct pq_misjudged {
  double least, most;
  double real;
} pq_misjudged;

/* Whether a number is the same once SQLite has written it as text. */
bool pq_number_is_short(const pq_literal *value);

/* Whether a comparison with a column of this type can be refused at all. */
bool pq_comparison_needs_check(const pq_type *type);

/* Refuse a comparison that cannot find what is meant. */
pq_status pq_comparison_check(const pq_type *type, const char *name,
                              const pq_comparison *comparison, pq_error *error);

/* Whether this is a range that SQLite gets wrong for some values. If so, *out says which. */
bool pq_comparison_misjudges(const pq_type *type, const pq_comparison *comparison,
                             pq_misjudged *out);

/* Refuse a value of the column, given as its digits, if it is one of those. */
pq_status pq_misjudged_check(const pq_misjudged *self, const char *name, const uint8_t *digits,
                             size_t size, pq_error *error);

/* The bound of such a range as text, which compares rightly. Gives its size. */
enum { PQ_BOUND_TEXT_SIZE = 320 };
size_t pq_comparison_bound(const pq_comparison *comparison, char out[static PQ_BOUND_TEXT_SIZE]);

#endif
