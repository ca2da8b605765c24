/* In xFilter: the values of a term. An IN has a list of them, IS NULL has none, others have one. */
#ifndef PQ_SQLITE_VTAB_ITEMS_H
#define PQ_SQLITE_VTAB_ITEMS_H

#include "format/arena.h"
#include "sqlite/vtab/terms.h"

/* All zeros is none. Free `items` with pq_free(), also after a failure. */
typedef struct pq_items {
  pq_literal *items;
  size_t count, capacity;
} pq_items;

/* Copy the values, with their bytes in the arena. The NULLs of a list are left out, since they
 * match nothing. False if memory is short. */
bool pq_items_read(pq_arena *arena, const pq_term *term, sqlite3_value *argument, pq_items *out);

/* Whether the term still has the values that were read, of the same types. False likewise. */
bool pq_items_compare(const pq_items *known, const pq_term *term, sqlite3_value *argument,
                      bool is_utf16, bool *are_same);

#endif
