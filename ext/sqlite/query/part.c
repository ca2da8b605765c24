#include "sqlite/query/part.h"

#include "base/memory.h"

pq_status pq_part_compile(pq_host *host, const char *sql, bool is_part, pq_part **out,
                          pq_error *error) {
  pq_part *self = pq_malloc(sizeof *self);
  *out = NULL;
  if (!self) return pq_no_memory(error);
  *self = (pq_part){.references = 1, .host = pq_host_retain(host)};
  pq_status status = pq_options_parse(host->scope->options, &self->options, error);
  if (status == PQ_OK) status = pq_host_compile(host, sql, is_part, &self->plan, error);
  if (status == PQ_OK) {
    *out = self;
  } else {
    pq_part_release(self);
  }
  return status;
}

pq_part *pq_part_retain(pq_part *self) {
  self->references++;
  return self;
}

void pq_part_release(pq_part *self) {
  if (!self || --self->references > 0) return;
  pq_query_free(self->plan);
  pq_host_release(self->host);
  pq_options_free(&self->options);
  pq_free(self);
}

void pq_part_estimate(const pq_part *self, pq_vtab_source *source) {
  pq_plan_size size = pq_plan_measure(self->plan);
  source->row_count = self->plan->estimated_rows;
  source->rows_read = size.parquet_rows + size.ordinary_rows;
  source->file_count = size.file_count;
}

/* A query that several others read is shown in full only the first time. */
/* NOLINTNEXTLINE(misc-no-recursion): the planner bounds the depth */
static void outline(const pq_query *query, int depth, bool *is_shown, sqlite3_str *out) {
  bool is_repeat = is_shown[query->number];
  sqlite3_str_appendf(out, "\n%*s%s (%s%.0f rows)", 2 * depth, "", query->description,
                      is_repeat ? "as above, about " : "about ", query->estimated_rows);
  if (is_repeat) return;
  is_shown[query->number] = true;
  for (uint32_t i = 0; i < query->child_count; i++)
    outline(query->children[i], depth + 1, is_shown, out);
}

bool pq_part_outline(const pq_part *self, int depth, sqlite3_str *out) {
  bool *is_shown = pq_calloc(self->plan->query_count + 1, sizeof *is_shown);
  if (!is_shown) return false;
  outline(self->plan, depth, is_shown, out);
  pq_free(is_shown);
  return true;
}
