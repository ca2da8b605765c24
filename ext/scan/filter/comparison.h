/* Finds comparisons that SQLite would answer, but not as the user meant them. They are refused,
 * with a message that says what to write. */
#ifndef PQ_SCAN_FILTER_COMPARISON_H
#define PQ_SCAN_FILTER_COMPARISON_H

#include "scan/filter/condition.h"

/* Whether a number is the same once SQLite has written it as text. */
bool pq_number_is_short(const pq_literal *value);

/* Whether a comparison with a column of this type can be refused at all. */
bool pq_comparison_needs_check(const pq_type *type);

/* Check the comparison of a column with a value. `is_equality` is also true of `!=`. `is_typed`
 * says that the value is a literal or a parameter, and so is meant to its last digit. */
pq_status pq_comparison_check(const pq_type *type, const char *name, const pq_literal *value,
                              bool is_equality, bool is_typed, pq_error *error);

#endif
