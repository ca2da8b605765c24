#include "plan/derive.h"

#include <string.h>

/* A guess, for the order of joins. */
enum { USUAL_ELEMENTS = 4 };

static pq_table *own_table(pq_planner *self, pq_rel *rel) {
  if (!pq_planner_is_clean(self)) return NULL;
  if (rel->stored) return (pq_table *)rel->base.table;
  pq_table *table = pq_planner_keep(self, 1, sizeof *table);
  pq_derivations *derived = pq_planner_keep(self, 1, sizeof *derived);
  if (!table || !derived) return NULL;
  rel->stored = rel->base.table;
  *table = *rel->stored;
  *derived =
      (pq_derivations){.stored_count = table->column_count, .dialect = self->host->dialect.json};
  table->derived = derived;
  rel->base.table = table;
  return table;
}

static bool are_same_steps(const pq_json_step *a, const pq_json_step *b) {
  return a->kind == b->kind && a->number == b->number && a->follows_value == b->follows_value &&
         (a->kind != PQ_JSON_NAME || memcmp(a->name, b->name, a->number) == 0);
}

static bool are_same(const pq_derived *a, const pq_derived *b) {
  bool is_same = a->kind == b->kind && a->path.column == b->path.column &&
                 a->path.level == b->path.level && a->path.is_json == b->path.is_json &&
                 a->path.step_count == b->path.step_count;
  for (uint32_t i = 0; is_same && i < a->path.step_count; i++)
    is_same = are_same_steps(&a->path.steps[i], &b->path.steps[i]);
  return is_same;
}

static void keep_steps(pq_planner *self, pq_nested_path *path) {
  pq_json_step *steps = pq_planner_keep(self, path->step_count, sizeof *steps);
  for (uint32_t i = 0; steps && i < path->step_count; i++) steps[i] = path->steps[i];
  path->steps = steps;
}

/* The room for derived columns is always a power of two. The old descriptions stay where they were,
 * for the slots that point to them. */
static bool make_room(pq_planner *self, pq_table *table) {
  pq_derivations *all = table->derived;
  size_t count = all->column_count, room = count ? 2 * count : 1;
  if (count & (count - 1)) return true;
  pq_table_column *columns = pq_planner_keep(self, all->stored_count + room, sizeof *columns);
  pq_derived *derived = pq_planner_keep(self, room, sizeof *derived);
  if (!columns || !derived) return false;
  table->columns = memcpy(columns, table->columns, table->column_count * sizeof *columns);
  if (count) memcpy(derived, all->columns, count * sizeof *derived);
  all->columns = derived;
  return true;
}

/* A value has no one type, since files may differ in it. Gives the column's number. */
static uint32_t add_column(pq_planner *self, pq_table *table, pq_derived derived) {
  pq_derivations *all = table->derived;
  pq_graph_spend(&self->graph, all->column_count / PQ_CHEAP_STEPS);
  for (uint32_t i = 0; i < all->column_count; i++) {
    if (are_same(&all->columns[i], &derived)) return all->stored_count + i;
  }
  keep_steps(self, &derived.path);
  if (!make_room(self, table)) return 0;
  bool is_integer = derived.kind != PQ_DERIVED_VALUE && derived.kind != PQ_DERIVED_KEY;
  all->columns[all->column_count++] = derived;
  table->columns[table->column_count] =
      (pq_table_column){.name = table->columns[derived.path.column].name,
                        .type.kind = is_integer ? PQ_TYPE_INTEGER : PQ_TYPE_NULL,
                        .declared = "",
                        .hidden = true,
                        .is_from_json = !is_integer};
  return table->column_count++;
}

uint32_t pq_derive_column(pq_planner *self, pq_rel *table, pq_derived derived) {
  pq_table *own = own_table(self, table);
  return own ? pq_rel_column(self, table, add_column(self, own, derived)) : 0;
}

uint32_t pq_derive_unnest(pq_planner *self, pq_rel *table, pq_unnest unnest) {
  pq_table *own = own_table(self, table);
  if (!own) return 0;
  pq_derivations *all = own->derived;
  if (all->unnest_count == PQ_MOST_UNNESTS) {
    pq_report_limit(&self->report, NULL, "calls of json_each() on a table", PQ_MOST_UNNESTS);
    return 0;
  }
  keep_steps(self, &unnest.path);
  all->position = add_column(self, own, (pq_derived){.kind = PQ_DERIVED_POSITION});
  all->unnests[all->unnest_count] = unnest;
  if (own->row_count < UINT64_MAX / USUAL_ELEMENTS) own->row_count *= USUAL_ELEMENTS;
  return ++all->unnest_count;
}

pq_rel *pq_derive_again(pq_planner *self, const pq_rel *table) {
  pq_rel *again = pq_rel_create(self, PQ_REL_TABLE);
  if (!again) return NULL;
  again->base = table->base;
  again->name = table->name;
  again->is_repeat = self->needs_rowids = true;
  if (table->stored) again->base.table = table->stored;
  return again;
}

/* NOLINTNEXTLINE(misc-no-recursion): an unnest starts from an earlier level */
bool pq_derive_place(const pq_planner *self, const pq_table *table, const pq_nested_path *path,
                     pq_place *out) {
  *out = (pq_place){.node = table->columns[path->column].schema};
  if (path->level > 0) {
    pq_place list;
    pq_derive_place(self, table, &table->derived->unnests[path->level - 1].path, &list);
    *out = pq_place_element(&list);
  }
  for (uint32_t i = 0; i < path->step_count; i++) {
    if (!pq_place_step(out, &path->steps[i], &table->options.mapping,
                       self->host->dialect.json.names_end_at_nul)) {
      return false;
    }
  }
  return true;
}
