/* Finds the kept rows that meet some conditions, in stored order. It uses a hash index if some of
 * the conditions allow only single values, else a sorted index if some are ranges, and else it
 * tests every row. An index is built when it is first needed. */
#ifndef PQ_EXEC_LOOKUP_LOOKUP_H
#define PQ_EXEC_LOOKUP_LOOKUP_H

#include "exec/lookup/hash_index.h"
#include "exec/lookup/sorted_index.h"

enum { PQ_MOST_INDEXES = 6 }; /* of each kind */

typedef enum pq_access { PQ_ACCESS_PASS, PQ_ACCESS_HASH, PQ_ACCESS_SORTED } pq_access;

/* One lookup's conditions, which must last while it is used. */
typedef struct pq_tests {
  const pq_condition *items;
  uint32_t count;
} pq_tests;

typedef struct pq_ranked_row {
  uint32_t run, row;
} pq_ranked_row;

/* The order of all the kept rows, which exec/lookup/ordered_lookup.c keeps in the store's memory.
 */
typedef struct pq_ranking {
  const pq_ranked_row *rows; /* by rank; NULL until they are sorted */
  const uint32_t *ranks;     /* by the store's row number */
  uint64_t spent;            /* the cost of the lookups that did without, in rows */
  bool has_given_up;
} pq_ranking;

/* Zeros and a store make one. */
typedef struct pq_lookup {
  pq_store *store; /* its own; it must get no more rows once there is an index */
  pq_hash_index hash_indexes[PQ_MOST_INDEXES];
  pq_sorted_index sorted_indexes[PQ_MOST_INDEXES];
  uint32_t hash_count, sorted_count;
  pq_ranking ranking;

  /* The lookup that is under way. */
  pq_tests tests;
  pq_access access;
  const pq_hash_index *hash;
  const pq_sorted_index *sorted;
  pq_places second;  /* those that are wanted of the sorted index's second key */
  uint32_t patience; /* how many more rows it may give before a pass is the quicker way */
  uint64_t *heap;    /* each item is a row, and below that a node of the sorted index */
  size_t heap_count, heap_capacity;
  uint32_t next_row; /* all before it have been seen */

  uint64_t rows_tested; /* by all lookups */
  const pq_run *shown;  /* for the caller: the run that it last took the vectors of */
} pq_lookup;

/* The way that these conditions would be served. */
pq_access pq_lookup_access(pq_tests tests);

/* Start a lookup. After a failure only closing is left. */
pq_status pq_lookup_start(pq_lookup *self, pq_tests tests, const pq_settings *settings,
                          const pq_watch *watch, pq_error *error);

/* The rows of a run from `start` up to but not including `end`. */
typedef struct pq_found {
  const pq_run *run; /* NULL after the last */
  uint32_t start, end;
} pq_found;

pq_status pq_lookup_next(pq_lookup *self, pq_found *out, pq_error *error);

/* Add the counters of the store and of the indexes. */
void pq_lookup_count(const pq_lookup *self, pq_stats *stats);

/* Close the store too, and leave zeros. */
void pq_lookup_close(pq_lookup *self);

#endif
