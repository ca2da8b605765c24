/* ->, ->>, json_extract() and json_array_length() of a nested column become derived columns of its
 * table. Each is NULL where the column is, so it can be read below any join or subquery. */
#include "plan/bind/call.h"
#include "plan/bind/json.h"

/* The one block of a subquery whose rows are rows of its tables; or NULL. */
static pq_block *block_to_enter(const pq_slot *slot) {
  const pq_subquery *subquery = slot->rel->subquery;
  bool is_open = slot->rel->kind == PQ_REL_SUBQUERY && slot->column != PQ_COLUMN_ROWID &&
                 subquery->block_count == 1 && !pq_clauses_group(&subquery->blocks[0]->clauses);
  return is_open ? subquery->blocks[0] : NULL;
}

bool pq_json_operand_of(pq_planner *self, uint32_t vertex, pq_json_operand *out) {
  const pq_slot *slot = pq_slot_of(self, vertex);
  out->subquery_count = out->steps.count = 0;
  while (slot && block_to_enter(slot) && out->subquery_count < PQ_MOST_JSON_SUBQUERIES) {
    out->subqueries[out->subquery_count++] = slot->rel;
    slot = pq_slot_of(self, block_to_enter(slot)->clauses.outputs.vertices[slot->column]);
  }
  if (!slot || slot->rel->kind != PQ_REL_TABLE || slot->rel->base.kind != PQ_BASE_PARQUET ||
      slot->column >= PQ_COLUMN_FILE || self->host->is_utf16) {
    return false;
  }
  out->table = slot->rel;
  const pq_derived *derived = pq_table_derived(slot->rel->base.table, slot->column);
  out->path = derived ? derived->path : (pq_nested_path){.column = slot->column};
  for (uint32_t i = 0; i < out->path.step_count; i++)
    pq_json_steps_add(&out->steps, out->path.steps[i]);
  out->path.steps = out->steps.items;
  if (derived) return derived->kind == PQ_DERIVED_VALUE;
  return slot->origin->schema && !slot->origin->is_partition && !slot->origin->is_url_decoded &&
         slot->origin->type.kind == PQ_TYPE_TEXT;
}

bool pq_json_operand_follow(pq_planner *self, pq_json_operand *operand, uint32_t path,
                            bool may_abbreviate) {
  pq_json_steps *steps = &operand->steps;
  uint32_t first = steps->count;
  const char *text = pq_graph_text(&self->graph, path);
  const pq_cell *index = pq_graph_value(&self->graph, path);
  bool is_index = may_abbreviate && index && index->type == PQ_CELL_INTEGER &&
                  index->integer >= 0 && index->integer <= PQ_MOST_JSON_INDEX;
  if (is_index ? !pq_json_steps_add(steps, (pq_json_step){.kind = PQ_JSON_INDEX,
                                                          .number = (uint32_t)index->integer})
               : !text || !pq_json_path_parse(text, may_abbreviate, steps)) {
    return false;
  }
  if (steps->count == first) return true;
  steps->items[first].follows_value = !operand->path.is_json;
  operand->path.step_count = steps->count;
  operand->path.is_json = true;
  return true;
}

uint32_t pq_json_operand_lift(pq_planner *self, const pq_json_operand *operand, uint32_t vertex) {
  for (uint32_t i = operand->subquery_count; i-- > 0;) {
    pq_rel *rel = operand->subqueries[i];
    pq_vertex_list *outputs = &rel->subquery->blocks[0]->clauses.outputs;
    vertex = pq_rel_column(self, rel, pq_vertex_list_place(&self->graph, outputs, vertex));
  }
  return vertex;
}

/* Whether SQLite may pass the result on to its own JSON functions. */
static bool is_read_by_sqlite(const pq_planner *self) {
  return self->host->is_part && !self->host->ignores_affinity && !self->host->wants_only_names;
}

uint32_t pq_json_column(pq_planner *self, pq_rel *table, pq_derived_kind kind,
                        const pq_nested_path *path, const pq_place *place) {
  bool is_scalar = pq_place_kind_of(place) == PQ_PLACE_LEAF && !path->is_json;
  self->binder->has_derived = true;
  return pq_derive_column(self, table,
                          (pq_derived){kind, *path, is_scalar && is_read_by_sqlite(self)});
}

/* ---- Calls */

/* Where a call's arguments lead. It declines the call if it gives false. */
static bool find_place(const pq_call *self, pq_json_operand *operand, pq_place *out) {
  pq_planner *planner = self->planner;
  if (!pq_json_operand_of(planner, pq_call_argument(self, 0), operand)) {
    pq_call_refuse(self, "of anything but a list, map or struct in Parquet");
    return false;
  }
  uint32_t known = operand->path.step_count;
  bool is_operator = self->function->name[0] == '-';
  if ((self->count > 1 &&
       !pq_json_operand_follow(planner, operand, pq_call_argument(self, 1), is_operator)) ||
      (self->function->code != PQ_JSON_LENGTH && operand->path.step_count == known)) {
    pq_call_refuse(self, "with that path");
    return false;
  }
  bool is_found = pq_derive_place(planner, operand->table->base.table, &operand->path, out);
  if (is_found && self->function->code == PQ_JSON_LENGTH) {
    pq_place_kind kind = pq_place_kind_of(out);
    is_found = kind != PQ_PLACE_OPAQUE && (kind != PQ_PLACE_LEAF || operand->path.is_json);
  }
  if (!is_found) pq_call_refuse(self, "into a value that has to be parsed");
  return is_found;
}

uint32_t pq_lower_json_call(const pq_call *self) {
  pq_json_operand operand;
  pq_place place;
  if (!find_place(self, &operand, &place)) return 0;
  unsigned code = self->function->code;
  if (code == PQ_JSON_VALUE) operand.path.is_json = false;
  uint32_t vertex = pq_json_column(self->planner, operand.table,
                                   code == PQ_JSON_LENGTH ? PQ_DERIVED_LENGTH : PQ_DERIVED_VALUE,
                                   &operand.path, &place);
  return pq_json_operand_lift(self->planner, &operand, vertex);
}

/* ---- Results */

/* NOLINTBEGIN(misc-no-recursion): the parser bounds the depth of subqueries */
static bool may_be_marked(pq_planner *self, uint32_t vertex);

static bool may_give_marked(pq_planner *self, const pq_subquery *subquery, uint32_t column) {
  for (uint32_t i = 0; i < subquery->block_count; i++) {
    if (may_be_marked(self, subquery->blocks[i]->clauses.outputs.vertices[column])) return true;
  }
  return false;
}

static bool may_be_marked(pq_planner *self, uint32_t vertex) {
  if (!pq_graph_may_be(&self->graph, vertex, PQ_MAY_BE_TEXT)) return false;
  pq_vertex_list slots = pq_slots_read(self, pq_just(&vertex), pq_rels_before(self->rel_count));
  for (uint32_t i = 0; i < slots.count && pq_planner_is_clean(self); i++) {
    const pq_slot *slot = pq_slot_of(self, slots.vertices[i]);
    const pq_rel *rel = slot->rel;
    const pq_derived *derived =
        rel->stored ? pq_table_derived(rel->base.table, slot->column) : NULL;
    if (derived && derived->kind == PQ_DERIVED_VALUE && !derived->must_be_scalar) return true;
    if (rel->kind == PQ_REL_SUBQUERY && slot->column != PQ_COLUMN_ROWID &&
        may_give_marked(self, rel->subquery, slot->column)) {
      return true;
    }
  }
  return false;
}
/* NOLINTEND(misc-no-recursion) */

void pq_check_json_results(pq_planner *self, const pq_bound_select *select) {
  if (!self->binder->has_derived || !is_read_by_sqlite(self)) return;
  for (uint32_t i = 0; i < select->columns.count && pq_planner_is_clean(self); i++) {
    if (may_give_marked(self, select->subquery, i))
      pq_report_refusal(&self->report, NULL, "JSON that SQLite goes on to use");
  }
}
