/* Rows that are kept for many passes: those of a scan, or the result of a query. They take a share
 * of host_memory, and may go on in a temporary file. */
#ifndef PQ_EXEC_LOOKUP_STORE_H
#define PQ_EXEC_LOOKUP_STORE_H

#include "base/pool.h"
#include "exec/lookup/run.h"
#include "io/spill.h"

typedef struct pq_store {
  const pq_table *table; /* names a column whose cell cannot be read */
  pq_run_shape shape;
  const pq_run **runs;
  uint32_t *starts; /* the number of each run's first row, from 0 */
  uint32_t run_count, row_count;
  size_t run_capacity, start_capacity;

  pq_budget budget;
  pq_account account;
  uint64_t room; /* how much of the budget the store may have */
  pq_buffer *blocks;
  size_t block_count, block_capacity;
  uint8_t *free; /* the rest of the newest block, or of the newest part of the file */
  size_t free_size;
  bool may_spill;
  pq_spill spill;
  unsigned fork_count;
} pq_store;

/* An empty store, which may take one part in `share` of what is free of host_memory. The caller
 * fills in its shape. NULL if memory is short. */
pq_store *pq_store_create(const pq_table *table, const pq_settings *settings, unsigned share);
void pq_store_close(pq_store *store); /* accepts NULL */

/* Add a copy of the rows. PQ_TOO_BIG if there is no room and the store may not spill, or if it
 * would have 2^32 rows. */
pq_status pq_store_add(pq_store *store, const pq_rows *rows, pq_error *error);

/* Memory that lasts as long as the store, aligned as a pq_cell is. It fails likewise. */
pq_status pq_store_take(pq_store *store, size_t size, void **out, pq_error *error);

/* NULL for PQ_COLUMN_ROWID and PQ_COLUMN_FILE. */
static inline const pq_vector *pq_store_vector(const pq_store *store, const pq_run *run,
                                               uint32_t column) {
  return column >= PQ_COLUMN_FILE ? NULL : &run->vectors[store->shape.places[column]];
}

/* The run that has this row. */
static inline uint32_t pq_store_find(const pq_store *store, uint32_t row) {
  uint32_t low = 0;
  for (uint32_t count = store->run_count; count > 1; count -= count / 2) {
    low += store->starts[low + count / 2] <= row ? count / 2 : 0;
  }
  return low;
}

/* What a condition compares with its edges, for a row of a run. *out may point into *cell. */
pq_status pq_store_convert(const pq_store *store, const pq_run *run, uint32_t row,
                           const pq_condition *condition, pq_value *cell, pq_literal *out,
                           pq_error *error);

/* Whether a condition compares a vector's integers as they are stored. Most keys are such. */
static inline bool pq_has_plain_integers(const pq_vector *vector, const pq_condition *condition) {
  return vector && !vector->is_constant && condition->affinity != PQ_AFFINITY_TEXT &&
         (vector->rule.kind == PQ_RULE_INT64 || vector->rule.kind == PQ_RULE_INT32);
}

static inline int64_t pq_plain_integer(const pq_vector *vector, size_t row) {
  const void *values = vector->array.values;
  return vector->rule.kind == PQ_RULE_INT64 ? ((const int64_t *)values)[row]
                                            : ((const int32_t *)values)[row];
}

/* As pq_store_convert(), but quick for those. */
static inline pq_status pq_store_subject(const pq_store *store, const pq_run *run, uint32_t row,
                                         const pq_condition *condition, pq_value *cell,
                                         pq_literal *out, pq_error *error) {
  const pq_vector *vector = pq_store_vector(store, run, condition->column);
  if (!pq_has_plain_integers(vector, condition))
    return pq_store_convert(store, run, row, condition, cell, out, error);
  *out = (pq_literal){
      .type = pq_bit_is_set(vector->array.validity, row) ? PQ_VALUE_INTEGER : PQ_VALUE_NULL,
      .integer = pq_plain_integer(vector, row)};
  return PQ_OK;
}

/* What makes an index on one condition's column good for another condition. */
typedef struct pq_key {
  uint32_t column;
  pq_affinity affinity;
  pq_collation collation;
  pq_folding folding;
} pq_key;

static inline pq_key pq_key_of(const pq_condition *condition) {
  return (pq_key){condition->column, condition->affinity, condition->collation, condition->folding};
}

static inline bool pq_key_serves(const pq_key *key, const pq_condition *condition) {
  return key->column == condition->column && key->affinity == condition->affinity &&
         key->collation == condition->collation && key->folding == condition->folding;
}

enum { PQ_MOST_KEYS = 8 };

/* The conditions of one lookup that an index serves. */
typedef struct pq_keys {
  const pq_condition *items[PQ_MOST_KEYS];
  uint32_t count;
} pq_keys;

#endif
