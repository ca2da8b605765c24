/* The checks of scan/filter/comparison.h, for one run of a statement. SQLite offers a table only
 * the terms that could narrow its scan, so the others are found in the statement's text. */
#ifndef PQ_SQLITE_VTAB_GUARDS_H
#define PQ_SQLITE_VTAB_GUARDS_H

#include "scan/filter/comparison.h"
#include "sqlite/vtab/vtab.h"

/* Values that a cursor must not serve, as SQLite would misjudge them. All zeros is none. */
typedef struct pq_guards {
  struct pq_guard *items;
  size_t count, capacity;
  bool is_read; /* by pq_guards_read() */
} pq_guards;

/* `column` is a number in the table. False if memory is short. */
bool pq_guards_add(pq_guards *self, uint32_t column, pq_misjudged values);

bool pq_guards_copy(pq_guards *self, const pq_guards *other); /* likewise for each of those */

/* In xFilter; only a cursor's first call does anything. Refuse or guard each comparison that the
 * running statements make of a column in `used`, which is as xBestIndex's colUsed. */
pq_status pq_guards_read(pq_guards *self, const pq_vtab *vtab, int input, uint64_t used,
                         pq_error *error);

/* For a text that is about to be served. */
pq_status pq_guards_check(const pq_guards *self, const pq_vtab *vtab, uint32_t column,
                          const uint8_t *text, size_t size, pq_error *error);

void pq_guards_free(pq_guards *self);

#endif
