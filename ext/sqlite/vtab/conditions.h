/* In xFilter: from a plan's terms and their values to the conditions of a scan. */
#ifndef PQ_SQLITE_VTAB_CONDITIONS_H
#define PQ_SQLITE_VTAB_CONDITIONS_H

#include "format/arena.h"
#include "sqlite/vtab/guards.h"
#include "sqlite/vtab/terms.h"
#include "sqlite/workarounds/suspect_terms.h"

/* All zeros is empty. It must outlive the scan that is given its items. */
typedef struct pq_conditions {
  pq_condition *items;
  uint32_t count;
  size_t capacity;
  pq_guards guards; /* for the values that the scan serves */
  pq_arena arena;   /* holds their edges and bytes */
  bool is_retained; /* see sqlite/affinity.h */
  unsigned failures;
} pq_conditions;

/* Add what follows from one term and its value: exactly that if the term is exact, and otherwise
 * conditions that at least the term's rows meet, which may be none. */
pq_status pq_conditions_add(pq_conditions *self, const pq_vtab *vtab, const pq_term *term,
                            sqlite3_value *value, bool is_utf16, pq_suspicion suspicion,
                            pq_error *error);

/* After a scan has given rows: fails if memory ran short while it judged them. */
pq_status pq_conditions_check(const pq_conditions *self, pq_error *error);

void pq_conditions_clear(pq_conditions *self);

#endif
