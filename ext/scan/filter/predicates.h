/* From conditions on SQL values to predicates on stored ones, which the back ends run.
 *
 * Most mappings keep order: a later date has later text. So an edge becomes the least stored value
 * whose SQL value reaches it, found by bisection through the very code that serves cells, and the
 * result is that of the SQL comparison by construction. Where a mapping stops keeping order, as
 * dates do past the year 9999 under the BINARY collation, the predicate leaves the row to the host.
 */
#ifndef PQ_SCAN_FILTER_PREDICATES_H
#define PQ_SCAN_FILTER_PREDICATES_H

#include "decode/filter.h"
#include "scan/filter/condition.h"

/* A scan's conditions, and the predicates made of them so far. For one thread at a time. */
typedef struct pq_filter {
  const pq_condition *conditions;
  uint32_t condition_count;
  pq_top_hint top;
  struct pq_made_predicate *made;
} pq_filter;

/* False if values read by this rule have no keys. */
bool pq_keying_for(const pq_rule *rule, pq_collation collation, pq_keying *out);

/* Get the predicate of condition `index` for values that `rule` reads. *out lasts as long as the
 * filter. It is NULL if only the host can judge such values. */
pq_status pq_filter_predicate(pq_filter *filter, uint32_t index, const pq_rule *rule,
                              const pq_predicate **out, pq_error *error);

void pq_filter_free(pq_filter *filter);

#endif
