/* The key filters of a statement. A join makes each where its build rows are, and the other back
 * end gets a copy when it first needs one. A filter that has not been made passes every value. */
#ifndef PQ_EXEC_JOIN_KEY_FILTERS_H
#define PQ_EXEC_JOIN_KEY_FILTERS_H

#include "exec/device.h"
#include "plan/join.h"
#include "scan/filter/condition.h"

typedef struct pq_key_filters {
  pq_query_device *device;
  pthread_mutex_t lock; /* guards the copies */
  struct pq_published_filter *items;
  uint32_t count;
} pq_key_filters;

/* Close it also after a failure. */
pq_status pq_key_filters_open(pq_key_filters *self, pq_query_device *device, uint32_t count,
                              pq_error *error);
void pq_key_filters_close(pq_key_filters *self);

/* Make a filter of a column of a join's table, unless it would be too large. `range` is that of the
 * column's integers. */
pq_status pq_key_filter_publish(pq_key_filters *self, pq_join_key spec, const pq_chunk *table,
                                uint32_t key, pq_integer_range range, pq_error *error);

/* Likewise for a limit. */
pq_status pq_key_filter_publish_limit(pq_key_filters *self, pq_join_limit spec,
                                      const pq_chunk *table, pq_error *error);

/* Free it, once the queries that use it are closed. */
void pq_key_filter_withdraw(pq_key_filters *self, uint32_t number);

/* Set out[i] for each filter i that a program uses, unless it is set already, so that one back end
 * can use it. Any thread may call this. */
pq_status pq_key_filters_get(pq_key_filters *self, const pq_program *program, bool is_on_gpu,
                             pq_key_filter *out, pq_error *error);

/* A condition, but for its column, that every value which passes the filter meets. NULL if there is
 * none that could prune. It lasts until the filter is withdrawn. */
const pq_condition *pq_key_filter_bounds(const pq_key_filters *self, uint32_t number);

#endif
