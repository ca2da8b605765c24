/* The joins of a FROM clause. Inner and left joins become members of one list, which the planner
 * may reorder. A right or a full join closes that list, and makes one member of it. */
#include "plan/bind/binder.h"

/* Some neighbouring tables of the scope. */
typedef struct table_range {
  pq_scope_table *first, *end;
} table_range;

static uint32_t count_tables(const pq_from_item *item) {
  uint32_t count = item->nested.count == 0;
  for (uint32_t i = 0; i < item->nested.count; i++) count += count_tables(&item->nested.items[i]);
  return count;
}

static bool has_right_join(const pq_from_list *from) {
  for (uint32_t i = 0; i < from->count; i++) {
    if (from->items[i].keeps_right) return true;
  }
  return false;
}

/* ---- USING and NATURAL */

/* The two sides of one column of a USING. */
typedef struct pairing {
  pq_operand left, right;
} pairing;

typedef struct pairings {
  pairing *items;
  uint32_t count;
} pairings;

/* Whether it has an affinity and a collation depends on SQLite's version. */
static pq_operand coalesce(pq_planner *self, pq_operand a, pq_operand b) {
  bool is_binary = a.collation == PQ_COLLATION_BINARY && b.collation == PQ_COLLATION_BINARY;
  return (pq_operand){.vertex = pq_graph_apply(&self->graph, PQ_OP_COALESCE, a.vertex, b.vertex),
                      .collation = is_binary ? PQ_COLLATION_BINARY : PQ_COLLATION_UNKNOWN,
                      .rank = PQ_HAS_COLUMN_COLLATION,
                      .has_unsure_affinity = true};
}

/* The first column of that name, or NULL. With `takes_all`, *out is the first of all such columns
 * that is not NULL. */
static pq_named_column *find_in(pq_planner *self, table_range tables, const char *name,
                                bool takes_all, pq_operand *out) {
  pq_named_column *first = NULL;
  for (pq_scope_table *table = tables.first; table < tables.end; table++) {
    pq_named_column *column = pq_find_column(&table->columns, name);
    if (!column || column->is_hidden || (first && !takes_all)) continue;
    pq_operand operand = pq_lower_column(self, table, column);
    *out = first ? coalesce(self, *out, operand) : operand;
    if (!first) first = column;
  }
  return first;
}

typedef struct merger {
  pq_planner *planner;
  const pq_from_item *item;
  table_range left, right;
  bool has_right_join;
  pairings made;
} merger;

/* Gives whether both sides have the column. */
static bool merge(merger *self, const char *name) {
  pq_planner *planner = self->planner;
  pairing pair = {0};
  pq_named_column *left = find_in(planner, self->left, name, self->has_right_join, &pair.left);
  pq_named_column *right = left ? find_in(planner, self->right, name, false, &pair.right) : NULL;
  if (!right) return false;
  right->is_merged = true;
  pairing *item =
      pq_graph_append(&planner->graph, &self->made.items, &self->made.count, sizeof pair);
  pq_operand *both = pq_planner_borrow(planner, 1, sizeof *both);
  if (item) *item = pair;
  if (!both || !self->item->keeps_right) return true;
  *both =
      self->item->keeps_left
          ? coalesce(planner, left->unqualified ? *left->unqualified : left->operand, pair.right)
          : pair.right;
  left->unqualified = both;
  planner->binder->scope->merges_to_right = true;
  return true;
}

static pairings merge_columns(pq_planner *self, const pq_from_list *from, const pq_from_item *item,
                              table_range left, table_range right) {
  merger all = {self, item, left, right, has_right_join(from), {0}};
  if (!item->is_natural && item->using_names.count == 0) return all.made;
  if (right.end - right.first > 1)
    pq_report_refusal(&self->report, item->text.start, "USING with a join in parentheses");
  for (uint32_t i = 0; i < item->using_names.count && pq_planner_is_clean(self); i++) {
    pq_token name = item->using_names.items[i];
    if (!merge(&all, pq_unquote(self, name)))
      pq_report_refusal(&self->report, name.text, "a USING column that is hidden or missing");
  }
  const pq_named_columns *columns = &right.first->columns;
  for (uint32_t i = 0; item->is_natural && i < columns->count && pq_planner_is_clean(self); i++) {
    if (!columns->items[i].is_hidden) merge(&all, columns->items[i].name);
  }
  return all.made;
}

/* ---- Tables */

/* SQLite makes a subquery of a join in parentheses, whose columns differ between its versions if it
 * has a USING. */
static void add_tables(pq_planner *self, const pq_from_list *from, bool is_nested) {
  pq_scope *scope = self->binder->scope;
  for (uint32_t i = 0; i < from->count && pq_planner_is_clean(self); i++) {
    const pq_from_item *item = &from->items[i];
    if (is_nested && (item->is_natural || item->using_names.count > 0))
      pq_report_refusal(&self->report, item->text.start, "USING inside parentheses");
    if (item->nested.count > 0) {
      if (pq_has_token(item->alias))
        pq_report_refusal(&self->report, item->alias.text, "an alias for parentheses");
      add_tables(self, &item->nested, true);
      continue;
    }
    if (scope->table_count == PQ_QUERY_MOST_MEMBERS)
      pq_report_limit(&self->report, item->text.start, "tables in a join", PQ_QUERY_MOST_MEMBERS);
    if (pq_is_json_each(item) && (is_nested || has_right_join(from)))
      pq_report_refusal(&self->report, item->text.start, "json_each() in that kind of join");
    pq_scope_table table = pq_bind_table(self, item);
    table.is_nested = is_nested;
    table.may_be_missing = is_nested || item->keeps_left;
    pq_scope_table *place =
        pq_graph_append(&self->graph, &scope->tables, &scope->table_count, sizeof table);
    if (place) *place = table;
  }
}

static table_range next_range(pq_scope_table *first, const pq_from_item *item) {
  return (table_range){first, first + count_tables(item)};
}

void pq_bind_tables(pq_planner *self, const pq_from_list *from) {
  add_tables(self, from, false);
  table_range left = {self->binder->scope->tables, self->binder->scope->tables};
  for (uint32_t i = 0; i < from->count && pq_planner_is_clean(self); i++) {
    const pq_from_item *item = &from->items[i];
    table_range right = next_range(left.end, item);
    pairings pairs = merge_columns(self, from, item, left, right);
    for (uint32_t k = 0; k < pairs.count; k++) {
      const pairing *pair = &pairs.items[k];
      pq_add_conjuncts(&self->graph, &right.first->using_conditions,
                       pq_lower_comparison(self, item->text.start, PQ_OP_EQUAL, &pair->left,
                                           &pair->right, false));
    }
    left.end = right.end;
  }
}

/* ---- Joins */

static pq_joins only(pq_planner *self, pq_rel *rel) {
  pq_joins joins = {0};
  if (rel) pq_joins_add(self, &joins, (pq_member){.rel = rel});
  return joins;
}

/* Join the subqueries of an ON clause to a side that has what they read. */
static void place_subqueries(pq_planner *self, const pq_from_item *item, uint32_t first,
                             pq_joins *left, pq_joins *right) {
  pq_joins *pending = &self->binder->scope->pending;
  for (uint32_t i = first; i < pending->count; i++) {
    pq_member member = pending->members[i];
    pq_rel_set reads = pq_rel_set_without(pq_rels_read(self, member.on), pq_member_gives(&member));
    bool is_inner = !item->keeps_left && !item->keeps_right;
    bool is_left = is_inner || !pq_rel_sets_meet(reads, pq_joins_give(right));
    if (!is_left && pq_rel_sets_meet(reads, pq_joins_give(left)))
      pq_report_refusal(&self->report, item->on.text.start, "a subquery on both sides of a join");
    pq_joins_add(self, is_left ? left : right, member);
  }
  pending->count = first;
}

static void add_join(pq_planner *self, const pq_from_item *item, pq_joins *left, pq_joins right,
                     pq_vertex_list on) {
  if (!item->keeps_left && !item->keeps_right) {
    for (uint32_t i = 0; i < right.count; i++) pq_joins_add(self, left, right.members[i]);
    pq_vertex_list_extend(&self->graph, &left->filter, &right.filter);
    pq_vertex_list_extend(&self->graph, &left->filter, &on);
    return;
  }
  pq_member outer = {.role = PQ_ROLE_LEFT, .on = on};
  if (!item->keeps_right) {
    outer.rel = pq_rel_of_joins(self, &right);
  } else if (!item->keeps_left) {
    outer.rel = pq_rel_of_joins(self, left);
    *left = right;
  } else {
    outer.role = PQ_ROLE_FULL;
    outer.rel = pq_rel_of_joins(self, &right);
    *left = only(self, pq_rel_of_joins(self, left));
  }
  pq_joins_add(self, left, outer);
  if (outer.role == PQ_ROLE_FULL) *left = only(self, pq_rel_of_joins(self, left));
}

static pq_joins bind_list(pq_planner *self, const pq_from_list *from, pq_scope_table *first);

/* The ON clauses in parentheses see only the tables there. */
static pq_joins bind_nested(pq_planner *self, const pq_from_list *from, table_range tables) {
  pq_scope *own = self->binder->scope;
  pq_scope inner = {.outer = own,
                    .tables = tables.first,
                    .table_count = (uint32_t)(tables.end - tables.first),
                    .first_rel = own->first_rel,
                    .is_sealed = true};
  self->binder->scope = &inner;
  pq_joins joins = bind_list(self, from, tables.first);
  self->binder->scope = own;
  return joins;
}

static pq_joins bind_list(pq_planner *self, const pq_from_list *from, pq_scope_table *first) {
  pq_joins joins = {0};
  for (uint32_t i = 0; i < from->count && pq_planner_is_clean(self); i++) {
    const pq_from_item *item = &from->items[i];
    table_range tables = next_range(first, item);
    first = tables.end;
    pq_joins right = item->nested.count > 0 ? bind_nested(self, &item->nested, tables)
                                            : only(self, tables.first->rel);
    pq_vertex_list on = pq_vertex_list_copy(&self->graph, &tables.first->using_conditions);
    uint32_t pending = self->binder->scope->pending.count;
    if (item->on.count > 0) pq_add_conjuncts(&self->graph, &on, pq_lower(self, item->on).vertex);
    if (tables.first->is_json_each) pq_check_json_each(self, item, tables.first);
    bool is_done = right.count == 0 && item->keeps_left; /* by an outer unnest */
    if (is_done && on.count > 0)
      pq_report_refusal(&self->report, item->on.text.start, "a column named true");
    if (!pq_planner_is_clean(self)) break;
    if (is_done) continue;
    place_subqueries(self, item, pending, &joins, &right);
    add_join(self, item, &joins, right, on);
  }
  return joins;
}

/* Without FROM there is one row. */
pq_joins pq_bind_joins(pq_planner *self, const pq_from_list *from) {
  if (from->count > 0) return bind_list(self, from, self->binder->scope->tables);
  pq_rel *row = pq_rel_create(self, PQ_REL_VALUES);
  if (row) row->value_count = 1;
  return only(self, row);
}
