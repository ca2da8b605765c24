/* json_each() of a nested column becomes an unnest of that column's table.
 *
 * As a rule the unnest is added to the very mention that has the column, and json_each() is no
 * member of the joins. That would change the rows of an outer query, or those that an outer join
 * sees. There it is added to another mention of the table, which is joined to the first by rowid.
 */
#include "base/memory.h"
#include "expr/casts.h"
#include "plan/bind/json.h"
#include "plan/rules/rules.h"

bool pq_is_json_each(const pq_from_item *item) {
  return item->is_call && !pq_has_token(item->schema) && pq_token_names(item->name, "json_each");
}

/* ---- Where the unnest goes */

static bool is_inner_member(const pq_joins *joins, const pq_rel *rel) {
  for (uint32_t i = 0; i < joins->count; i++) {
    if (joins->members[i].rel == rel) return joins->members[i].role == PQ_ROLE_INNER;
  }
  return false;
}

static pq_rel *rel_at(const pq_json_operand *list, uint32_t depth) {
  return depth < list->subquery_count ? list->subqueries[depth] : list->table;
}

/* Whether every row of this query has a row of the list's table, which no other query sees. */
static bool owns_table(const pq_scope *scope, const pq_json_operand *list) {
  bool is_owned = false;
  for (uint32_t i = 0; i < scope->table_count; i++)
    is_owned |= scope->tables[i].rel == rel_at(list, 0) && !scope->tables[i].may_be_missing;
  for (uint32_t i = 0; is_owned && i < list->subquery_count; i++) {
    const pq_subquery *subquery = list->subqueries[i]->subquery;
    is_owned =
        !subquery->is_shared && is_inner_member(&subquery->blocks[0]->from, rel_at(list, i + 1));
  }
  return is_owned;
}

/* Whether it has no condition, or one such as ON TRUE or ON 1 = 1. */
static bool keeps_all_pairs(pq_planner *self, const pq_from_item *item) {
  if (item->is_natural || item->using_names.count > 0) return false;
  for (uint32_t i = 0; i < item->on.count; i++) {
    const pq_syntax_node *node = &item->on.nodes[i];
    if (node->select || (node->kind == PQ_SYNTAX_NAME && !pq_token_names(node->token, "true")))
      return false;
  }
  pq_vertex_list on = {0};
  if (item->on.count > 0) pq_add_conjuncts(&self->graph, &on, pq_lower(self, item->on).vertex);
  return on.count == 0;
}

/* Another mention of the table, and what joins its rows to those of the list's own. */
typedef struct second_mention {
  pq_planner *planner;
  const pq_json_operand *list;
  pq_rel *rel;
  pq_vertex_list on;
} second_mention;

static void equate(second_mention *self, uint32_t own, uint32_t first) {
  pq_graph *graph = &self->planner->graph;
  uint32_t other = pq_json_operand_lift(self->planner, self->list, first);
  pq_vertex_list_append(graph, &self->on, pq_graph_apply(graph, PQ_OP_EQUAL, own, other));
}

/* Repeat the unnests that lead to a level of the first mention, and give that level in the second.
 * NOLINTNEXTLINE(misc-no-recursion): an unnest starts from an earlier level */
static uint32_t repeat_unnests(second_mention *self, uint32_t level) {
  if (level == 0) return 0;
  pq_planner *planner = self->planner;
  pq_rel *first = self->list->table;
  pq_nested_path path = first->base.table->derived->unnests[level - 1].path;
  path.level = repeat_unnests(self, path.level);
  pq_derived index = {.kind = PQ_DERIVED_INDEX, .path = {.column = path.column, .level = level}};
  uint32_t known = pq_derive_column(planner, first, index);
  index.path.level = pq_derive_unnest(planner, self->rel, (pq_unnest){.path = path});
  equate(self, pq_derive_column(planner, self->rel, index), known);
  return index.path.level;
}

/* The operand becomes one of the second mention. */
static void mention_again(pq_planner *self, pq_json_operand *list, pq_scope_table *out) {
  second_mention again = {self, list, pq_derive_again(self, list->table), {0}};
  if (!again.rel) return;
  equate(&again, pq_rel_column(self, again.rel, PQ_COLUMN_ROWID),
         pq_rel_column(self, list->table, PQ_COLUMN_ROWID));
  list->path.level = repeat_unnests(&again, list->path.level);
  list->table = out->rel = again.rel;
  list->subquery_count = 0;
  out->using_conditions = again.on;
}

/* ---- Its arguments and columns */

/* A map's keys are text in JSON. We know that text only of strings and of integers. */
static bool has_known_keys(const pq_table *table, const pq_place *map, bool *are_integers) {
  pq_rule rule = pq_rule_for(pq_place_repeated(map)->first_child, &table->options.mapping);
  *are_integers =
      rule.kind == PQ_RULE_INT32 || rule.kind == PQ_RULE_INT64 || rule.kind == PQ_RULE_UINT32;
  return *are_integers || rule.kind == PQ_RULE_TEXT;
}

/* Gives NULL, or why only SQLite can run it. */
static const char *find_list(pq_planner *self, const pq_from_item *item, uint32_t subject,
                             pq_json_operand *list, pq_place *place) {
  const pq_query_host *host = self->host;
  if (!host->is_builtin(host->context, "json_each")) return "as this connection defines it";
  if (!pq_json_operand_of(self, subject, list)) return "of anything but a list or map in Parquet";
  for (uint32_t i = 0; i < list->subquery_count; i++) {
    if (!pq_is_plain(list->subqueries[i]->subquery)) return "of a subquery that sorts or limits";
  }
  if (item->arguments.count == 2 &&
      !pq_json_operand_follow(self, list, pq_lower(self, item->arguments.items[1]).vertex, false))
    return "with that path";
  bool is_found = pq_derive_place(self, list->table->base.table, &list->path, place);
  pq_place_kind kind = is_found ? pq_place_kind_of(place) : PQ_PLACE_OPAQUE;
  return kind == PQ_PLACE_LIST || kind == PQ_PLACE_MAP ? NULL
                                                       : "of anything but a list or map in Parquet";
}

static uint32_t lower_key(pq_planner *self, const pq_json_operand *list, const pq_place *place,
                          const pq_nested_path *element) {
  bool are_integers = false;
  if (pq_place_kind_of(place) == PQ_PLACE_MAP &&
      !has_known_keys(list->table->base.table, place, &are_integers)) {
    return 0;
  }
  uint32_t key = pq_json_operand_lift(
      self, list, pq_json_column(self, list->table, PQ_DERIVED_KEY, element, place));
  return are_integers
             ? pq_graph_add(
                   &self->graph,
                   (pq_vertex){.op = PQ_OP_CAST, .operands = {key}, .index = PQ_CAST_TO_TEXT})
             : key;
}

/* A column that has no vertex is one that the engine lacks. */
static void list_columns(pq_planner *self, uint32_t key, uint32_t value, pq_named_columns *out) {
  static const char *const names[] = {"key",    "value",   "type", "atom", "id",
                                      "parent", "fullkey", "path", "json", "root"};
  enum { VISIBLE = 8 };
  for (size_t i = 0; i < PQ_COUNT(names); i++) {
    pq_named_column *column = pq_add_column(self, out, names[i]);
    if (!column) return;
    column->is_hidden = i >= VISIBLE;
    column->operand = (pq_operand){.vertex = i == 0   ? key
                                             : i == 1 ? value
                                                      : 0,
                                   .affinity = PQ_SQL_AFFINITY_BLOB,
                                   .rank = PQ_HAS_COLUMN_COLLATION,
                                   .declared = ""};
  }
}

pq_scope_table pq_bind_json_each(pq_planner *self, const pq_from_item *item) {
  pq_scope_table table = {.name = "json_each", .is_json_each = true};
  pq_json_operand list;
  pq_place place;
  const char *problem = "with that number of arguments";
  if (item->arguments.count == 1 || item->arguments.count == 2) {
    table.subject = pq_lower(self, item->arguments.items[0]).vertex;
    problem = pq_planner_is_clean(self) ? find_list(self, item, table.subject, &list, &place) : "";
  }
  if (problem) {
    pq_report_refusal(&self->report, item->text.start, "json_each() %s", problem);
    return table;
  }
  bool is_apart =
      !owns_table(self->binder->scope, &list) || (item->keeps_left && !keeps_all_pairs(self, item));
  if (is_apart) mention_again(self, &list, &table);
  pq_unnest unnest = {list.path, item->keeps_left && !is_apart};
  pq_nested_path element = {.column = list.path.column,
                            .level = pq_derive_unnest(self, list.table, unnest)};
  if (!pq_planner_is_clean(self)) return table;
  pq_place inner = pq_place_element(&place);
  uint32_t value = pq_json_column(self, list.table, PQ_DERIVED_VALUE, &element, &inner);
  list_columns(self, lower_key(self, &list, &place, &element),
               pq_json_operand_lift(self, &list, value), &table.columns);
  return table;
}

void pq_check_json_each(pq_planner *self, const pq_from_item *item, const pq_scope_table *table) {
  bool is_same = pq_lower(self, item->arguments.items[0]).vertex == table->subject;
  if (item->arguments.count == 2)
    is_same &=
        pq_graph_value(&self->graph, pq_lower(self, item->arguments.items[1]).vertex) != NULL;
  if (!is_same)
    pq_report_refusal(&self->report, item->text.start, "json_each() of a table after it");
}
