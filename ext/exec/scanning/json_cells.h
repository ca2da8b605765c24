/* The values of a derived column that only the host can give. Each is written as JSON when a row
 * asks for it, so none is written for a row that a filter drops. SQLite reads a scalar back. */
#ifndef PQ_EXEC_SCANNING_JSON_CELLS_H
#define PQ_EXEC_SCANNING_JSON_CELLS_H

#include "job/fallback.h"
#include "scan/request.h"
#include "value/shape.h"

typedef struct pq_json_source {
  pq_shape shape;
  pq_json_dialect dialect;
  uint64_t length_limit;
  bool is_text;   /* the JSON itself is wanted, and not the SQL value that it stands for */
  bool is_absent; /* every value is NULL */
} pq_json_source;

/* The value of a row. If the vector's rule is PQ_RULE_NESTED, its values are slots of the shape.
 * Otherwise the shape is that of the vector. The message names neither file nor column. */
pq_status pq_json_source_read(const pq_json_source *self, const pq_vector *vector, uint32_t row,
                              pq_fallback *fallback, pq_arena *arena, pq_cell *out,
                              pq_error *error);

#endif
