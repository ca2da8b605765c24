/* From drafts to a query's plans. The first plan has every rewrite. If one of those can fail, the
 * query is drafted again without them, as its cautious plan. */
#include "base/memory.h"
#include "plan/compiler.h"

static bool makes_time_keys(const pq_program *program) {
  for (uint32_t i = 0; i < program->step_count; i++) {
    if (program->steps[i].op == PQ_OP_TIME_KEY) return true;
  }
  return false;
}

/* Gives whether the plan takes risks. */
static bool make_plan(pq_compiler *start, pq_query *query, pq_drafter *draft, const void *context) {
  pq_compiler self = *start;
  self.query = query;
  self.is_cautious = query != start->query;
  self.graph = (pq_graph){
      .report = &self.report, .arena = &query->arena, .stepper.fallback = self.host->fallback};
  pq_graph_start(&self.graph);
  if (pq_report_is_clean(&self.report)) draft(&self, context);
  if (pq_report_is_clean(&self.report)) pq_key_times(&self);
  for (uint32_t i = 0; i < query->stage_count && pq_report_is_clean(&self.report); i++) {
    pq_emit_stage(&self, i);
    self.takes_risks |=
        pq_report_is_clean(&self.report) && makes_time_keys(&query->stages[i].program);
  }
  pq_graph_free(&self.graph);
  start->report = self.report;
  return self.takes_risks;
}

void pq_make_plans(pq_compiler *self, pq_drafter *draft, const void *context) {
  pq_query *query = self->query;
  pq_query blank = *query;
  blank.arena = (pq_arena){0};
  if (!make_plan(self, query, draft, context) || !pq_report_is_clean(&self->report)) return;
  pq_query *cautious = query->cautious_plan = pq_malloc(sizeof *cautious);
  if (!pq_report_allocation(&self->report, cautious != NULL)) return;
  *cautious = blank;
  make_plan(self, cautious, draft, context);
}

void pq_free_plans(pq_query *query) {
  if (query->cautious_plan) pq_arena_free(&query->cautious_plan->arena);
  pq_free(query->cautious_plan);
  query->cautious_plan = NULL;
  pq_arena_free(&query->arena);
}
