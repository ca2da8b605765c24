/* The Arrow type of a column of a query's result. docs/arrow.md is the specification. */
#ifndef PQ_ARROW_RESULT_TYPES_H
#define PQ_ARROW_RESULT_TYPES_H

#include "arrow/field.h"
#include "expr/arrow_values.h"
#include "plan/query.h"

typedef struct pq_result_column {
  const char *name;
  pq_forecast forecast;
  bool has_ticks; /* an INTEGER counts the ticks of the forecast's type */

  /* What the first rows have shown, if the forecast is a guess. */
  uint8_t seen_types;

  pq_arrow_type type;
  char format[16];
} pq_result_column;

/* Note what some rows on the host hold. If one does not fit the forecast's type, that is dropped.
 */
void pq_result_column_observe(pq_result_column *self, const pq_column *rows, uint32_t count);

/* Choose its type. The field points into *self. */
pq_arrow_field pq_result_column_settle(pq_result_column *self);

/* Fail for a value of this type that does not fit, in a row that is counted from 1. */
pq_status pq_result_column_refuse(const pq_result_column *self, uint32_t cell_type, uint64_t row,
                                  pq_error *error);

#endif
