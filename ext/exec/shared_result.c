#include "exec/shared_result.h"

#include "base/memory.h"
#include "exec/materialized.h"
#include "exec/scanning/early_scans.h"

typedef struct pq_shared_result {
  pq_producer *query; /* it may hold the blocks of the rows */
  pq_materialized rows;
  uint32_t closed_count, open_count; /* of its readers */
} pq_shared_result;

typedef struct reader {
  pq_producer base;
  pq_plan_run *run;
  const pq_query *query;
  const pq_chunk *next;
} reader;

static void free_result(pq_plan_run *run, uint32_t number) {
  pq_shared_result *result = run->shared[number];
  if (!result) return;
  run->shared[number] = NULL;
  pq_materialized_close(&result->rows);
  pq_producer_close(&result->query);
  pq_free(result);
}

/* One that is still being read goes when the result that reads it does. */
void pq_shared_results_free(pq_plan_run *run) {
  for (bool has_freed = run->shared != NULL; has_freed;) {
    has_freed = false;
    for (uint32_t i = 0; i < run->query_count; i++) {
      if (!run->shared[i] || run->shared[i]->open_count > 0) continue;
      free_result(run, i);
      has_freed = true;
    }
  }
}

static pq_status next(pq_producer *base, pq_chunk **out, pq_error *error) {
  reader *self = (reader *)base;
  *out = self->next ? pq_chunk_borrow(self->next) : NULL;
  if (!self->next) return PQ_OK;
  self->next = self->next->next;
  return *out ? PQ_OK : pq_no_memory(error);
}

static void close_reader(pq_producer *base) {
  reader *self = (reader *)base;
  pq_shared_result *result = self->run->shared[self->query->number];
  result->open_count--;
  if (++result->closed_count == self->query->parent_count)
    free_result(self->run, self->query->number);
  pq_free(self);
}

static pq_status open_query(pq_plan_run *run, const pq_query *query, pq_demand demand,
                            pq_producer **out, pq_error *error) {
  *out = pq_early_scans_take(run, query);
  return *out ? PQ_OK : run->open_query(run, query, demand, NULL, out, error);
}

static pq_status run_query(pq_plan_run *run, const pq_query *query, pq_error *error) {
  pq_shared_result *result = run->shared[query->number] = pq_calloc(1, sizeof *result);
  if (!result) return pq_no_memory(error);
  pq_status status = pq_materialized_open(&result->rows, &run->device, error);
  if (status == PQ_OK)
    status = open_query(run, query, (pq_demand){.wants_all = true}, &result->query, error);
  for (pq_chunk *chunks = NULL; status == PQ_OK;) {
    status = result->query->next(result->query, &chunks, error);
    if (!chunks) break;
    status = pq_materialized_add(&result->rows, chunks, error);
  }
  return status;
}

pq_status pq_open_child(pq_plan_run *run, const pq_query *child, pq_demand demand,
                        pq_producer **out, pq_error *error) {
  *out = NULL;
  if (child->parent_count <= 1) return open_query(run, child, demand, out, error);
  pq_status status = run->shared[child->number] ? PQ_OK : run_query(run, child, error);
  if (status != PQ_OK) return status;
  reader *self = pq_malloc(sizeof *self);
  if (!self) return pq_no_memory(error);
  pq_shared_result *result = run->shared[child->number];
  result->open_count++;
  *self = (reader){{next, close_reader}, run, child, result->rows.chunks};
  *out = &self->base;
  return PQ_OK;
}
