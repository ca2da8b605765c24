/* How a decoded Parquet value becomes a SQL value. docs/values.md is the specification. */
#ifndef PQ_VALUE_VALUE_H
#define PQ_VALUE_VALUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "decode/array.h"
#include "value/rule.h"
#include "value/sql_value.h"

/* The value in a slot, null or not, for any rule but PQ_RULE_NESTED. It fails where the mapping
 * cannot hold the value; the message names neither file nor column. */
pq_status pq_value_read(const pq_rule *rule, const pq_array *array, size_t slot, pq_value *out,
                        pq_error *error);

#endif
