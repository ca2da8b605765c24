/* From the text of a SELECT to its plans. The first has every rewrite. If one of those can fail,
 * the queries are made again without them, as the cautious plan. */
#include "plan/query.h"

#include "base/memory.h"
#include "plan/bind/bind.h"
#include "plan/forecast.h"
#include "plan/queries.h"
#include "plan/rules/rules.h"

static void make_plans(pq_planner *self, const char *sql, pq_query *query) {
  pq_subquery *statement = pq_bind_statement(self, sql, query);
  pq_rel *rel = pq_rel_of_subquery(self, statement);
  self->pair = pq_rel_create(self, PQ_REL_MARKER);
  if (!pq_planner_is_clean(self)) return;
  pq_forecast_columns(self, statement, query);
  if (statement->block_count == 1)
    statement->blocks[0]->clauses.sorts_distinct = !self->host->is_part;
  pq_drop_unused(self, statement);
  pq_flatten(self, statement);
  if (!pq_planner_is_clean(self) || !pq_make_queries(self, rel, false, query)) return;
  pq_query *cautious = query->cautious_plan = pq_planner_keep(self, 1, sizeof *cautious);
  if (!pq_planner_is_clean(self)) return;
  *cautious = (pq_query){.columns = query->columns, .column_count = query->column_count};
  pq_make_queries(self, rel, true, cautious);
}

pq_status pq_query_compile(const char *sql, const pq_query_host *host, pq_query **out,
                           pq_error *error) {
  *out = NULL;
  pq_query *query = pq_calloc(1, sizeof *query);
  if (!query) return pq_no_memory(error);
  pq_planner self = {.report = {.text = sql, .error = error}, .host = host};
  self.graph = (pq_graph){.report = &self.report,
                          .arena = &query->arena,
                          .is_utf16 = host->is_utf16,
                          .stepper.fallback = host->fallback};
  pq_graph_start(&self.graph);
  if (pq_planner_is_clean(&self)) make_plans(&self, sql, query);
  pq_graph_free(&self.graph);
  if (pq_planner_is_clean(&self)) {
    *out = query;
  } else {
    pq_query_free(query);
  }
  return self.report.status;
}

void pq_query_free(pq_query *query) {
  if (!query) return;
  pq_arena_free(&query->arena);
  pq_free(query);
}
