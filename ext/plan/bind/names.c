/* What a name refers to. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "plan/bind/binder.h"

const char *pq_unquote(pq_planner *self, pq_token token) {
  char *value = pq_token_value(token);
  const char *kept = value ? pq_arena_text(self->graph.arena, value, strlen(value)) : NULL;
  pq_free(value);
  return pq_report_allocation(&self->report, kept != NULL) ? kept : "";
}

static bool is_named(const char *name, const char *other) {
  return other && pq_name_compare(name, other) == 0;
}

static bool is_truth_word(const char *name) {
  return is_named(name, "true") || is_named(name, "false");
}

/* ---- Lists of columns */

pq_named_column *pq_add_column(pq_planner *self, pq_named_columns *columns, const char *name) {
  pq_named_column *column =
      pq_graph_append(&self->graph, &columns->items, &columns->count, sizeof *column);
  if (column) *column = (pq_named_column){.name = name, .number = columns->count - 1};
  return column;
}

pq_named_column *pq_find_column(const pq_named_columns *columns, const char *name) {
  for (uint32_t i = 0; i < columns->count; i++) {
    if (is_named(name, columns->items[i].name)) return &columns->items[i];
  }
  return NULL;
}

/* SQLite tries name:1 to name:4 and then random numbers, for which we take the column's own. */
static const char *unique_name(pq_planner *self, const pq_named_columns *earlier,
                               const char *natural) {
  enum { SUFFIX_ROOM = 24 };
  if (!is_truth_word(natural) && !pq_find_column(earlier, natural)) return natural;
  uint32_t number = earlier->count + 1;
  size_t size = strlen(natural);
  char *name = pq_planner_keep(self, size + SUFFIX_ROOM, 1);
  if (!name) return "";
  memcpy(name, natural, size + 1);
  if (is_truth_word(name)) size = (size_t)snprintf(name, SUFFIX_ROOM, "column%u", number);

  size_t stem = size;
  while (stem > 1 && name[stem - 1] >= '0' && name[stem - 1] <= '9') stem--;
  stem = stem > 0 && name[stem - 1] == ':' ? stem - 1 : size;
  for (uint32_t suffix = 1; pq_find_column(earlier, name); suffix++) {
    if (suffix > 4) suffix = PQ_MAX(suffix, number);
    (void)snprintf(name + stem, SUFFIX_ROOM / 2, ":%u", suffix);
  }
  return name;
}

void pq_make_names_unique(pq_planner *self, pq_named_columns *columns) {
  for (uint32_t i = 0; i < columns->count && pq_graph_spend(&self->graph, i / PQ_CHEAP_STEPS);
       i++) {
    columns->items[i].name =
        unique_name(self, &(pq_named_columns){columns->items, i}, columns->items[i].name);
  }
}

/* ---- Names in expressions */

pq_operand pq_lower_column(pq_planner *self, const pq_scope_table *table, pq_named_column *column) {
  bool is_lacking = !column->operand.vertex && table->is_json_each;
  if (is_lacking && !self->host->wants_only_names)
    pq_report_refusal(&self->report, NULL, "the column \"%s\" of json_each()", column->name);
  if (!column->operand.vertex && !is_lacking)
    column->operand.vertex = pq_rel_column(self, table->rel, column->number);
  return column->operand;
}

/* A name that is being looked up. */
typedef struct lookup {
  pq_planner *planner;
  const char *name, *qualifier, *at;
  pq_operand found;
} lookup;

static bool may_be_in(const lookup *self, const pq_scope_table *table) {
  return !self->qualifier || is_named(self->qualifier, table->name);
}

static bool find_column(lookup *self, const pq_scope *scope) {
  uint32_t count = 0;
  for (const pq_scope_table *table = scope->tables;
       table && table < scope->tables + scope->table_count; table++) {
    pq_graph_spend(&self->planner->graph, table->columns.count / PQ_CHEAP_STEPS);
    pq_named_column *column =
        may_be_in(self, table) ? pq_find_column(&table->columns, self->name) : NULL;
    if (!column || (column->is_merged && !self->qualifier)) continue;
    self->found = column->unqualified && !self->qualifier
                      ? *column->unqualified
                      : pq_lower_column(self->planner, table, column);
    count++;
  }
  if (count > 1)
    pq_report_refusal(&self->planner->report, self->at, "ambiguous column \"%.200s\"", self->name);
  return count > 0;
}

/* Versions of SQLite disagree on the rowid of a subquery, and on that of one table among several.
 */
static bool find_rowid(lookup *self, const pq_scope *scope) {
  if (!is_named(self->name, "rowid") && !is_named(self->name, "oid") &&
      !is_named(self->name, "_rowid_")) {
    return false;
  }
  pq_rel *rel = NULL;
  uint32_t count = 0;
  for (uint32_t i = 0; i < scope->table_count; i++) {
    if (!may_be_in(self, &scope->tables[i])) continue;
    if (scope->tables[i].is_json_each)
      pq_report_refusal(&self->planner->report, self->at, "a rowid that may be json_each()'s");
    if (count++ == 0) rel = scope->tables[i].rel;
  }
  if (!rel) return false;
  bool is_parquet = rel->base.kind == PQ_BASE_PARQUET;
  if (count > 1 || rel->kind != PQ_REL_TABLE || (!is_parquet && !rel->base.has_rowid))
    pq_report_refusal(&self->planner->report, self->at, "a rowid that is not plainly one table's");
  self->planner->needs_rowids |= is_parquet;
  uint32_t column = is_parquet ? PQ_COLUMN_ROWID : rel->base.column_count;
  self->found = (pq_operand){.vertex = pq_rel_column(self->planner, rel, column),
                             .affinity = PQ_SQL_AFFINITY_INTEGER,
                             .declared = "INTEGER"};
  return true;
}

static bool find_alias(lookup *self, const pq_scope *scope) {
  for (uint32_t i = 0; !self->qualifier && i < scope->results.count; i++) {
    const pq_named_column *result = &scope->results.items[i];
    if (!result->is_alias || !is_named(self->name, result->name)) continue;
    self->found = result->operand;
    return true;
  }
  return false;
}

pq_operand pq_lower_name(pq_planner *self, const pq_syntax_node *name) {
  lookup wanted = {self, pq_unquote(self, name->token), .at = name->token.text};
  if (name->qualifier) wanted.qualifier = pq_unquote(self, pq_token_first(name->qualifier));
  if (name->schema) pq_report_refusal(&self->report, name->schema, "a column with its schema");
  bool is_sealed = false;
  for (const pq_scope *scope = self->binder->scope; scope; scope = scope->outer) {
    if (find_column(&wanted, scope) || find_rowid(&wanted, scope) || find_alias(&wanted, scope)) {
      bool is_outer = scope != self->binder->scope;
      self->binder->outer_names += is_outer;
      if (is_sealed || (is_outer && wanted.found.has_aggregate))
        pq_report_refusal(&self->report, wanted.at, "the outer query's \"%.200s\"", wanted.name);
      return wanted.found;
    }
    is_sealed |= scope->is_sealed;
  }
  if (!name->qualifier && name->token.kind == PQ_TOKEN_WORD && is_truth_word(wanted.name)) {
    pq_cell value = pq_cell_integer(is_named(wanted.name, "true"));
    return (pq_operand){.vertex = pq_graph_constant(&self->graph, value), .is_truth_word = true};
  }
  pq_report_refusal(&self->report, wanted.at, "unknown column \"%.200s\"", wanted.name);
  return (pq_operand){0};
}
