/* Converting a value to its column's type, where a file or a folder's name has another. Nothing is
 * rounded but a number that becomes a REAL: any other loss is an error. */
#ifndef PQ_VALUE_CONVERT_H
#define PQ_VALUE_CONVERT_H

#include "base/error.h"
#include "value/type.h"

/* For a PQ_RULE_CONVERTED: convert a value, as the file's own rule read it, to the column's type.
 * This overwrites *value. */
pq_status pq_value_convert(const pq_rule *rule, pq_value *value, pq_value *out, pq_error *error);

/* How a text spells a number. Only a text without leading zeros may be replaced by the number that
 * it spells. */
typedef enum pq_spelling {
  PQ_SPELLING_NONE,
  PQ_SPELLING_INTEGER, /* 12, -7 */
  PQ_SPELLING_REAL,    /* 0.50, 1e+20, 1.0E20 */
  PQ_SPELLING_PADDED,  /* either, with leading zeros: 007 */
} pq_spelling;

pq_spelling pq_spelling_of(const uint8_t *bytes, size_t size);

/* How many digits a number has after its point. *is_padded says whether they end in a zero, other
 * than that of "2.0". */
size_t pq_fraction_digits(const uint8_t *text, size_t size, bool *is_padded);

/* The value of this type that the text spells. False if it spells none. *out may point into it. */
bool pq_value_from_text(const pq_type *type, const uint8_t *text, size_t size, pq_value *out);

double pq_number_to_real(const pq_parsed_number *number); /* the nearest */

/* Check that a decimal of 10^13 or more, given as its digits, keeps them all in a REAL. */
pq_status pq_check_real_amount(const char *digits, size_t size, pq_error *error);

/* Refuse a whole decimal that does not fit 64 bits, in a column that cannot give it as text. */
pq_status pq_refuse_wide_integer(const char *digits, size_t size, pq_error *error);

/* Say that `what` is no value of the column's type, and what to do. Gives PQ_INVALID. */
pq_status pq_refuse_misfit(const pq_type *type, const char *what, pq_error *error);

/* The start of a text in quotes, for a message. Returns `out`. */
enum { PQ_BRIEF_SIZE = 80 };
const char *pq_quote_briefly(const uint8_t *text, size_t size, char out[static PQ_BRIEF_SIZE]);

#endif
