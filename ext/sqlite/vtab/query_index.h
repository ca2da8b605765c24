/* A hash index on the kept rows of a query, since SQLite makes none on a virtual table. It finds at
 * least the rows that equal some values, whatever affinity SQLite compares them with. */
#ifndef PQ_SQLITE_VTAB_QUERY_INDEX_H
#define PQ_SQLITE_VTAB_QUERY_INDEX_H

#include "sqlite/vtab/query_result.h"

enum { PQ_QUERY_MOST_KEYS = 8 };

typedef struct pq_query_key {
  uint32_t count;
  uint32_t columns[PQ_QUERY_MOST_KEYS];
  bool matches_null[PQ_QUERY_MOST_KEYS]; /* IS, not = */
  bool is_utf16;
} pq_query_key;

typedef struct pq_query_index pq_query_index;

/* A place among the rows that have one hash. */
typedef struct pq_query_lookup {
  const struct pq_query_entry *entries; /* NULL if the index cannot tell: try every row */
  uint32_t next, hash;
} pq_query_lookup;

/* Start to look for `values`, one for each column of the key. A first use of a key reads all the
 * rows, and adds an index to the list *indexes, which lies in the result's memory. */
pq_status pq_query_lookup_start(pq_query_index **indexes, pq_result *result,
                                const pq_query_key *key, sqlite3_value **values,
                                pq_query_lookup *out, pq_error *error);

/* The next row, in the order of a pass, or none. */
pq_result_run pq_query_lookup_next(pq_query_lookup *lookup);

#endif
