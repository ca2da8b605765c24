/* The one type that a column has in all the files of a table. It decides how the column is
 * declared, and what each file's values are converted to. docs/values.md is the specification. */
#ifndef PQ_VALUE_TYPE_H
#define PQ_VALUE_TYPE_H

#include "expr/collation.h"
#include "value/rule.h"
#include "value/sql_value.h"

/* Among the numbers, from BOOLEAN to NUMERAL, a later kind holds the earlier ones. */
typedef enum pq_type_kind {
  PQ_TYPE_NULL,
  PQ_TYPE_BOOLEAN,
  PQ_TYPE_INTEGER,
  PQ_TYPE_DECIMAL,
  PQ_TYPE_REAL,
  PQ_TYPE_NUMERAL, /* any number, as text */
  PQ_TYPE_DATE,
  PQ_TYPE_TIMESTAMP,
  PQ_TYPE_TIME,
  PQ_TYPE_BLOB,
  PQ_TYPE_TEXT, /* JSON too */
} pq_type_kind;

/* SQLite writes PQ_REAL_DIGITS digits of a REAL. From PQ_LARGE_AMOUNT on, those no longer include
 * the cents. */
enum { PQ_REAL_DIGITS = 15 };
#define PQ_LARGE_AMOUNT 1e13

typedef struct pq_type {
  pq_type_kind kind;
  pq_decimals decimals; /* the table's option */
  int32_t scale;        /* digits after the point: of a decimal, or of a unit of time in seconds */
  int32_t whole_digits; /* of an integer or a decimal: how many it may have before the point */
  bool has_unit;        /* an INTEGER that counts time */
  bool is_since_1970;   /* it counts from 1970, as a timestamp does */
  bool is_utc;          /* a timestamp that is adjusted to UTC */

  /* What statistics have shown of the values. */
  double least, most; /* of integers and decimals; 0 lies between them */
  bool has_fraction;  /* some timestamp has a fraction of a second */

  bool keeps_spelling; /* a partition key, whose text is that of its folder */
  bool is_real_key;    /* one of REALs, each of which must give back its folder's digits */
  bool drops_padding;  /* one of INTEGERs, for which 01 is 1 */
  const char *origin;  /* for messages: the file that gave the type; NULL if all files did */
} pq_type;

static inline bool pq_type_is_number(const pq_type *type) {
  return type->kind >= PQ_TYPE_BOOLEAN && type->kind <= PQ_TYPE_NUMERAL;
}

/* Whether a decimal's values are whole numbers: it has no scale, or the option removes it. */
static inline bool pq_type_is_whole(const pq_type *type) {
  return type->scale == 0 || type->decimals == PQ_DECIMALS_UNSCALED;
}

/* The type that one file gives a column, before anything is known of its values. */
pq_type pq_type_of(const pq_rule *rule);

/* Note a value of the column, which may be NULL: a timestamp as text, an integer, or a decimal
 * unscaled. */
void pq_type_observe(pq_type *type, pq_value *value);

/* Make *type one that holds the values of `other` too. */
void pq_type_widen(pq_type *type, const pq_type *other);

/* Whether every value is the exact digits of a number, as TEXT. */
bool pq_type_is_digits(const pq_type *type);

/* Whether a value is an INTEGER below 2^63, and its digits as TEXT from there on. */
bool pq_type_is_mixed(const pq_type *type);

/* What the column is declared as; "" for no type. */
const char *pq_type_declared(const pq_type *type);

pq_collation pq_type_collation(const pq_type *type);

/* Make a file's rule, which is not PQ_RULE_NESTED, give values of this type, which must outlive it.
 */
void pq_rule_fit(pq_rule *rule, const pq_type *type);

/* Whether the rule keeps order from zero up, or down, to this value: stored values that are in
 * order give SQL values that are in order under the collation. Not for rules that read strings. */
bool pq_rule_keeps_order(const pq_rule *rule, pq_collation collation, const pq_value *value);

#endif
