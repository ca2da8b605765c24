/* In xFilter: from a plan's terms and their values to the conditions of a scan. */
#ifndef PQ_SQLITE_VTAB_CONDITIONS_H
#define PQ_SQLITE_VTAB_CONDITIONS_H

#include "format/arena.h"
#include "sqlite/vtab/guards.h"
#include "sqlite/vtab/items.h"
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
  bool is_for_lookup; /* they are for kept rows, and so may be folded */
} pq_conditions;

/* Add what follows from one term and its value: exactly that if the term is exact, and otherwise
 * conditions that at least the term's rows meet, which may be none. */
pq_status pq_conditions_add(pq_conditions *self, const pq_vtab *vtab, const pq_term *term,
                            sqlite3_value *value, bool is_utf16, pq_suspicion suspicion,
                            pq_error *error);

/* Add those of `other` that say exactly which rows a scan gives. They point into `other`. This and
 * the next are false if memory is short. */
bool pq_conditions_borrow(pq_conditions *self, const pq_conditions *other);

/* Add that the rowid is at least this. */
bool pq_conditions_start_at(pq_conditions *self, int64_t rowid);

/* After a scan has given rows: fails if memory ran short while it judged them. */
pq_status pq_conditions_check(const pq_conditions *self, pq_error *error);

/* Make it empty, but keep its memory for the next. */
void pq_conditions_clear(pq_conditions *self);

void pq_conditions_free(pq_conditions *self);

#endif
