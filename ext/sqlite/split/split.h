/* Finds the largest parts of a statement that the engine takes, and writes the rest as SQL that
 * reads them through slots. */
#ifndef PQ_SQLITE_SPLIT_SPLIT_H
#define PQ_SQLITE_SPLIT_SPLIT_H

#include "sqlite/query/part.h"

/* All zeros is empty. */
typedef struct pq_split {
  const char *text; /* the rest. Its paths are as they were written */
  pq_slots parts;
  const char **reasons; /* why the rest is left to SQLite */
  size_t reason_count, reason_capacity;
} pq_split;

/* For the host's statement, which the engine has declined for `reason`. The texts of *out are in
 * the arena. The caller frees it also after a failure. */
pq_status pq_split_make(pq_host *host, const char *reason, pq_arena *arena, pq_split *out,
                        pq_error *error);
void pq_split_free(pq_split *self);

#endif
