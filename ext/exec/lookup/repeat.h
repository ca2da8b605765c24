/* A scan that is asked for again and again, as in a join's inner loop. Once the scans have cost
 * about as much as reading the whole table, the rows that meet the conditions which have never
 * changed are kept, and the other conditions are looked up among those. */
#ifndef PQ_EXEC_LOOKUP_REPEAT_H
#define PQ_EXEC_LOOKUP_REPEAT_H

#include "exec/feed.h"
#include "exec/lookup/lookup.h"

/* All zeros at first. */
typedef struct pq_repeat {
  uint64_t spent; /* the cost of the caller's scans, in rows */
  bool must_spill, is_too_large_to_pass, has_given_up;
  pq_lookup lookup; /* it has a store once rows are kept */
  pq_stats stats;
  bool is_sorted; /* its scans sort their rows, which makes them dear */
} pq_repeat;

/* Whether no rows are kept, but it would pay to keep them for lookups such as this. */
bool pq_repeat_should_keep(const pq_repeat *self, const pq_table *table, pq_tests tests);

/* Keep the rows of a request that has only the conditions which do not change. Where they do not
 * fit, or the file has a fault, none are kept and the caller's own scans go on. */
pq_status pq_repeat_keep(pq_repeat *self, const pq_scan_request *request, pq_tests tests,
                         pq_error *error);

/* Start a lookup among the kept rows. *out is NULL if the caller should scan instead, and then tell
 * pq_repeat_charge(). */
pq_status pq_repeat_find(pq_repeat *self, pq_tests tests, const pq_settings *settings,
                         const pq_watch *watch, pq_lookup **out, pq_error *error);

void pq_repeat_charge(pq_repeat *self, const pq_stats *scan);

/* Those of all its scans and lookups. */
void pq_repeat_stats(const pq_repeat *self, pq_stats *out);

/* Free the kept rows: at the end, or because a condition that they met has changed. */
void pq_repeat_drop(pq_repeat *self);

#endif
