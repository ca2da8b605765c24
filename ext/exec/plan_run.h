/* What all the queries of a plan share while it runs. */
#ifndef PQ_EXEC_PLAN_RUN_H
#define PQ_EXEC_PLAN_RUN_H

#include "exec/join/key_filters.h"
#include "exec/operator_stats.h"
#include "exec/producer.h"
#include "plan/query.h"
#include "scan/scan.h"

/* It must not move once it has been opened. */
typedef struct pq_plan_run {
  const pq_query *root;
  uint32_t query_count;
  pq_context context;
  pq_query_device device;
  pq_scan_request request; /* what is the same for every scan */
  pq_table_access tables;
  pq_fallback *fallback;
  pq_key_filters filters;

  /* Start a query. Close *out also after a failure. With `rows`, which this takes over, those stand
   * for the query's source, and the query is none of the plan's. */
  pq_status (*open_query)(struct pq_plan_run *self, const pq_query *query, pq_demand demand,
                          pq_span_producer *rows, pq_producer **out, pq_error *error);

  /* By the numbers of the queries. */
  pq_operator_stats *operators;
  pq_scan **scans; /* those that are open */
  struct pq_shared_result **shared;

  struct pq_early_scans *early; /* NULL until a scan on the GPU is near its end */

  pq_watch watch;       /* the caller's. The one in `context` and `request` shows progress too */
  pq_progress progress; /* of all the scans together, by the sizes of their tables */
  double all_rows, ended_rows; /* in the tables of all the scans, and of those that were closed */

  pq_stats ended; /* of the scans that have been closed */
  uint64_t merge_ns;
  uint32_t running; /* the query that has had the calling thread since `clock` */
  uint64_t clock;
} pq_plan_run;

/* The request gives the settings, the length limit, the watch and `avoids_gpu`. Close it also after
 * a failure, once its queries are closed. */
pq_status pq_plan_run_open(pq_plan_run *self, const pq_query *root, const pq_scan_request *request,
                           const pq_table_access *tables, pq_fallback *fallback, pq_error *error);
void pq_plan_run_close(pq_plan_run *self);

static inline const pq_query *pq_plan_run_query(const pq_plan_run *self, uint32_t number) {
  return number == 0 ? self->root : self->root->all[number];
}

/* Count the time from now on for another query, or with PQ_NO_QUERY for none. Gives the last. */
#define PQ_NO_QUERY UINT32_MAX
uint32_t pq_plan_run_switch(pq_plan_run *self, uint32_t number);

/* Close a query's scan, if it is open, and keep its statistics. */
void pq_plan_run_end_scan(pq_plan_run *self, uint32_t number);

/* Clear the line of progress, if no scan is open. Rows are about to be shown. */
void pq_plan_run_end_progress(pq_plan_run *self);

/* It also brings `operators` up to date. */
void pq_plan_run_stats(pq_plan_run *self, pq_stats *out);

#endif
