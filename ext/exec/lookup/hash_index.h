/* A hash index over a store's rows. It only narrows the search: the caller tests what it finds.
 * Its keys each allow only some single values, and all but the last exactly one. */
#ifndef PQ_EXEC_LOOKUP_HASH_INDEX_H
#define PQ_EXEC_LOOKUP_HASH_INDEX_H

#include "exec/lookup/store.h"

/* Rows are numbered from 1 here, and chained in stored order; 0 ends a chain. */
typedef struct pq_hash_index {
  uint32_t key_count;
  pq_key keys[PQ_MOST_KEYS];
  uint32_t bucket_count;
  uint32_t *heads, *links; /* by bucket; by row. The store owns them */
} pq_hash_index;

/* How many values a condition allows, NULL among them; UINT32_MAX unless they are single ones. */
uint32_t pq_condition_points(const pq_condition *condition);

pq_status pq_hash_index_build(pq_hash_index *index, pq_store *store, const pq_keys *keys,
                              unsigned threads, const pq_watch *watch, pq_error *error);

bool pq_hash_index_serves(const pq_hash_index *index, const pq_keys *keys);

/* The start of the chain for one of the last key's values. */
uint32_t pq_hash_index_find(const pq_hash_index *index, const pq_keys *keys, uint32_t point);

#endif
