/* A sorted index over a store's rows, for a join on ranges. The rows are sorted by the first key,
 * and a binary tree stands over them. Each node knows the earliest row below it, so that the rows
 * of a range can be given one by one in stored order. With a second key each node also knows that
 * key's bounds, which makes it an interval tree: it serves `low <= x AND high >= x`.
 *
 * It only narrows the search: the caller tests what it finds. */
#ifndef PQ_EXEC_LOOKUP_SORTED_INDEX_H
#define PQ_EXEC_LOOKUP_SORTED_INDEX_H

#include "exec/lookup/store.h"

enum { PQ_MOST_SORTED_KEYS = 2, PQ_MOST_SORTED_ROWS = INT32_MAX };

/* Places in the order of one key, from `start` up to but not including `end`. */
typedef struct pq_places {
  uint32_t start, end;
} pq_places;

typedef struct pq_sorted_key {
  pq_key key;
  pq_cell *values; /* by row */
  uint32_t *order; /* the rows, by place; NULLs come first */
  uint32_t null_count;
} pq_sorted_key;

/* Rows are numbered from 0. Node 1 is the root, node n has 2n and 2n + 1 below it, and the row in
 * place p is node row_count + p. The store owns all the arrays. */
typedef struct pq_sorted_index {
  uint32_t key_count, row_count;
  pq_sorted_key keys[PQ_MOST_SORTED_KEYS];
  uint32_t *earliest; /* by node */
  pq_places *bounds;  /* by node, in the order of the second key; NULL without one */
} pq_sorted_index;

/* Whether a condition has a lower or an upper limit, and keeps no NULL. */
bool pq_condition_is_range(const pq_condition *condition);

pq_status pq_sorted_index_build(pq_sorted_index *index, pq_store *store, const pq_keys *keys,
                                const pq_watch *watch, pq_error *error);

bool pq_sorted_index_serves(const pq_sorted_index *index, const pq_keys *keys);

/* The places between the outermost limits of a condition on key number `key`. */
pq_places pq_sorted_index_find(const pq_sorted_index *index, uint32_t key,
                               const pq_condition *condition);

#endif
