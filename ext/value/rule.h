/* A rule says how the stored values of one schema node become SQL values. */
#ifndef PQ_VALUE_RULE_H
#define PQ_VALUE_RULE_H

#include <stdbool.h>
#include <stdint.h>

#include "format/schema.h"

typedef enum pq_decimals {
  PQ_DECIMALS_AUTO, /* REAL, or TEXT where the values are large */
  PQ_DECIMALS_REAL,
  PQ_DECIMALS_TEXT,
  PQ_DECIMALS_UNSCALED,
} pq_decimals;

/* The options that change the mapping. All zeros is the default. */
typedef struct pq_mapping {
  pq_decimals decimals;
  bool times_as_integers;
  pq_time_unit time_unit; /* with times_as_integers */
  bool binary_as_text;
} pq_mapping;

/* The first six need no conversion, so that a cursor can serve them straight from the array. */
typedef enum pq_rule_kind {
  PQ_RULE_BOOLEAN,
  PQ_RULE_INT32,
  PQ_RULE_INT64,
  PQ_RULE_DOUBLE, /* NaN is NULL */
  PQ_RULE_TEXT,   /* a BYTE_ARRAY, unchanged */
  PQ_RULE_BLOB,   /* likewise */
  PQ_RULE_FIXED_BLOB,
  PQ_RULE_FIXED_TEXT,
  PQ_RULE_UINT32,
  PQ_RULE_UINT64,
  PQ_RULE_FLOAT16,
  PQ_RULE_FLOAT,
  PQ_RULE_DECIMAL,
  PQ_RULE_UUID,
  PQ_RULE_DATE,
  PQ_RULE_TIME,
  PQ_RULE_TIMESTAMP,
  PQ_RULE_INT96,
  PQ_RULE_INTERVAL,
  PQ_RULE_NULL,
  PQ_RULE_CONVERTED, /* the file has another type than the column: see value/convert.h */
  PQ_RULE_CELLS,     /* not from a file: see exec/lookup/run.h */
  PQ_RULE_NESTED,    /* a group or a repeated field */
} pq_rule_kind;

/* What a PQ_RULE_CONVERTED starts from. */
typedef struct pq_rule_source {
  pq_rule_kind kind; /* reads the file's own values */
  int32_t scale;     /* for a column that counts time: the digits of the file's unit */
  bool is_text;
  bool keeps_order;
  bool is_total; /* converting fails for no value, unless it is very large */
} pq_rule_source;

/* How the values of one schema node are read. */
typedef struct pq_rule {
  pq_rule_kind kind;
  pq_physical physical;
  uint32_t width;
  pq_logical logical;
  pq_mapping mapping;
  pq_unit stated; /* left for the caller to set */

  /* Set by pq_rule_fit(). Without a column's type, each value takes the form that holds it. */
  const struct pq_type *type;
  bool is_digits;          /* every decimal is TEXT */
  uint8_t fraction_digits; /* of every timestamp; 0 for as few as each needs */
  pq_rule_source source;
} pq_rule;

static inline pq_rule_kind pq_rule_stored_kind(const pq_rule *rule) {
  return rule->kind == PQ_RULE_CONVERTED ? rule->source.kind : rule->kind;
}

/* The rule for a column made of `node`. */
pq_rule pq_rule_for(const pq_node *node, const pq_mapping *mapping);

/* The bits that count in a PQ_RULE_UINT32. Java writers have stored an unsigned byte or short with
 * its sign extended. */
static inline uint32_t pq_rule_mask(const pq_rule *rule) {
  return rule->logical.bit_width < 32 ? (1U << rule->logical.bit_width) - 1 : UINT32_MAX;
}

#endif
