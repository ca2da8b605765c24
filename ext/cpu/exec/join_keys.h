/* Hashing a join's keys and finding them in its index, on one thread. */
#ifndef PQ_CPU_EXEC_JOIN_KEYS_H
#define PQ_CPU_EXEC_JOIN_KEYS_H

#include "expr/join_index.h"

/* What pq_keys_hash() gives for each of these rows. */
void pq_hash_keys(uint64_t seed, const pq_column *keys, uint32_t key_count, uint32_t first,
                  uint32_t count, uint64_t *out);

/* Put build rows in the index, while other threads put others. True if one has met its own keys. */
bool pq_insert_keys(const pq_join_index *shared, uint32_t first, uint32_t total);

void pq_find_leaders(const pq_join_index *shared, const pq_column *keys, uint32_t first,
                     uint32_t total, uint32_t *out);

#endif
