/* What the footers of a table's files say of each of its columns, taken together. */
#ifndef PQ_SCAN_DESCRIPTION_H
#define PQ_SCAN_DESCRIPTION_H

#include "catalog/table.h"
#include "scan/filter/condition.h"

typedef struct pq_column_bound {
  pq_literal value; /* NULL while there is none */
  pq_literal key;   /* of the value, under the column's collation */
  uint8_t *bytes;   /* holds those of both */
  bool is_exact;    /* some row has that value */
} pq_column_bound;

typedef struct pq_column_description {
  /* A copy of its node in the first file that stores it, whose pointers must not be followed. */
  pq_node node;
  bool is_stored;

  uint64_t null_count;
  pq_column_bound min, max;
  bool lacks_count, lacks_bounds; /* some row group has none that can be trusted */
} pq_column_description;

/* Read every footer. *out has an item for each column of the table. Free it also after a failure.
 */
pq_status pq_table_describe(const pq_table *table, unsigned threads, const pq_watch *watch,
                            pq_column_description **out, pq_error *error);
void pq_descriptions_free(pq_column_description *items, uint32_t count); /* accepts NULL */

#endif
