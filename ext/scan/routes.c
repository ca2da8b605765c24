#include "scan/routes.h"

#include <string.h>

#include "base/memory.h"

typedef struct finder {
  const pq_scan_columns *columns;
  const pq_derivations *derived;
  pq_typed_file *source;
  pq_routes *routes;
  pq_error *error;
} finder;

static void *allocate(const finder *self, size_t count, size_t item_size) {
  void *memory = pq_arena_alloc(self->source->arena, count + 1, item_size);
  return memory ? memset(memory, 0, (count + 1) * item_size) : NULL;
}

bool pq_rule_survives_json(const pq_rule *rule, const pq_json_dialect *dialect) {
  switch (rule->kind) {
    case PQ_RULE_BOOLEAN:
    case PQ_RULE_INT32:
    case PQ_RULE_INT64:
    case PQ_RULE_UINT32:
    case PQ_RULE_UUID:
    case PQ_RULE_DATE:
    case PQ_RULE_TIME:
    case PQ_RULE_TIMESTAMP:
    case PQ_RULE_INT96:
    case PQ_RULE_NULL:
      return true;
    case PQ_RULE_TEXT:
    case PQ_RULE_FIXED_TEXT:
      return !dialect->strings_end_at_nul;
    case PQ_RULE_FLOAT16:
    case PQ_RULE_FLOAT:
    case PQ_RULE_DOUBLE:
      return dialect->rounds_correctly;
    default:
      return false;
  }
}

/* ---- Paths */

/* The plan was made for the form that the column has in the table's first file. */
static pq_status fail_form(const finder *self, const pq_nested_path *path) {
  const char *name = self->columns->table->columns[path->column].name;
  return pq_fail(self->error, PQ_INVALID,
                 "%s: column \"%s\" is nested otherwise than in the table's first file; write "
                 "json(\"%s\") in its place, so that SQLite follows the path",
                 self->source->file->path, name, name);
}

/* Writers give a field that has only nulls any type, even where other files have a list. */
static bool is_always_null(const finder *self, const pq_place *place) {
  return pq_place_kind_of(place) == PQ_PLACE_LEAF &&
         !pq_leaf_has_values(self->source->file, place->node);
}

/* A file with no rows may have any schema. */
static pq_place start_of(const finder *self, const pq_nested_path *path) {
  if (self->source->file->row_count == 0) return (pq_place){0};
  if (path->level == 0) return (pq_place){.node = self->columns->matches[path->column]};
  const pq_place *list = &self->routes->unnests[path->level - 1].place;
  return list->node && !is_always_null(self, list) ? pq_place_element(list) : (pq_place){0};
}

static pq_status follow(const finder *self, const pq_nested_path *path, pq_route *out) {
  const pq_mapping *mapping = &self->source->options->mapping;
  *out = (pq_route){.level = path->level,
                    .is_json = path->is_json,
                    .hops = allocate(self, path->step_count, sizeof *out->hops),
                    .place = start_of(self, path)};
  if (!out->hops) return pq_no_memory(self->error);
  for (uint32_t i = 0; i < path->step_count; i++) {
    if (is_always_null(self, &out->place)) out->place = (pq_place){0};
    pq_place_kind kind = pq_place_kind_of(&out->place);
    if (kind == PQ_PLACE_LIST || kind == PQ_PLACE_MAP)
      out->hops[out->hop_count++] = (pq_route_hop){&path->steps[i], pq_place_repeated(&out->place)};
    if (!pq_place_step(&out->place, &path->steps[i], mapping,
                       self->derived->dialect.names_end_at_nul)) {
      return fail_form(self, path);
    }
  }
  return PQ_OK;
}

static pq_status find_unnest(const finder *self, const pq_nested_path *path, pq_route *out) {
  pq_status status = follow(self, path, out);
  pq_place_kind kind = pq_place_kind_of(&out->place);
  out->kind = PQ_DERIVED_LENGTH;
  if (status != PQ_OK || kind == PQ_PLACE_MISSING || kind == PQ_PLACE_LIST ||
      kind == PQ_PLACE_MAP || is_always_null(self, &out->place)) {
    return status;
  }
  return fail_form(self, path);
}

/* ---- Columns */

/* The leaves are converted as they are in the column's JSON. */
static pq_status find_value_rules(const finder *self, uint32_t column, pq_route *out) {
  const pq_node *top = self->columns->matches[column];
  pq_status status = pq_table_column_rule(&self->columns->table->columns[column], self->source, top,
                                          &out->rule, &out->rules, self->error);
  pq_node node = pq_place_node(&out->place);
  if (out->rules) out->rules += node.first_leaf - top->first_leaf;
  out->is_rendered = out->is_json || pq_place_kind_of(&out->place) != PQ_PLACE_LEAF;
  out->rule = out->rules && out->rules->type ? *out->rules
                                             : pq_rule_for(&node, &self->source->options->mapping);
  if (out->rule.type) return status;
  out->type = pq_type_of(&out->rule);
  out->rule.type = &out->type;
  return status;
}

static void find_key(const finder *self, pq_route *out) {
  const pq_place *list = &self->routes->unnests[out->level - 1].place;
  bool is_of_map = out->kind == PQ_DERIVED_KEY && pq_place_kind_of(list) == PQ_PLACE_MAP;
  out->kind = is_of_map ? PQ_DERIVED_VALUE : PQ_DERIVED_INDEX;
  if (is_of_map) out->place = (pq_place){.node = pq_place_repeated(list)->first_child};
}

static pq_status find_derived(const finder *self, const pq_derived *derived, pq_route *out) {
  const pq_nested_path *path = &derived->path;
  out->kind = derived->kind;
  if (derived->kind == PQ_DERIVED_POSITION) return PQ_OK;
  pq_status status = follow(self, path, out);
  out->kind = derived->kind;
  if (status != PQ_OK || !out->place.node) return status;
  if (out->kind == PQ_DERIVED_KEY || out->kind == PQ_DERIVED_INDEX) find_key(self, out);
  pq_place_kind kind = pq_place_kind_of(&out->place);
  if (out->kind == PQ_DERIVED_VALUE) {
    if (derived->must_be_scalar && kind != PQ_PLACE_LEAF) return fail_form(self, path);
    return find_value_rules(self, path->column, out);
  }
  bool is_parsed = kind == PQ_PLACE_LEAF && !path->is_json && !is_always_null(self, &out->place);
  return out->kind == PQ_DERIVED_LENGTH && (kind == PQ_PLACE_OPAQUE || is_parsed)
             ? fail_form(self, path)
             : PQ_OK;
}

static bool is_flat(const finder *self, const pq_route *route) {
  return route->kind == PQ_DERIVED_VALUE && route->level == 0 && route->hop_count == 0 &&
         !route->is_rendered && pq_rule_survives_json(&route->rule, &self->derived->dialect);
}

/* A stored column that is nested gets a route too, since a batch is not rendered for the query. */
static pq_status find_column(const finder *self, uint32_t place) {
  const pq_scan_columns *columns = self->columns;
  uint32_t number = columns->numbers[place], stored_count = self->derived->stored_count;
  if (number < stored_count &&
      (!columns->nodes[place] || columns->rules[place].kind != PQ_RULE_NESTED))
    return PQ_OK;
  pq_route *route = allocate(self, 1, sizeof *route);
  if (!route) return pq_no_memory(self->error);
  pq_derived whole = {.kind = PQ_DERIVED_VALUE, .path.column = number};
  pq_status status = find_derived(
      self, number < stored_count ? &whole : &self->derived->columns[number - stored_count], route);
  columns->nodes[place] = route->place.node;
  columns->rules[place] = route->rule;
  if (status != PQ_OK || (route->kind != PQ_DERIVED_POSITION && !route->place.node) ||
      is_flat(self, route)) {
    return status;
  }
  route->is_whole = number < stored_count;
  self->routes->columns[place] = route;
  columns->nodes[place] = &self->routes->nothing;
  columns->rules[place] = (pq_rule){.kind = PQ_RULE_NESTED};
  return PQ_OK;
}

/* ---- Leaves. Until they are listed, `ranks` says whether each is read. */

static void want_leaves(const finder *self, pq_route *route) {
  const pq_node *node = route->place.node;
  uint32_t *is_read = self->routes->ranks;
  for (uint32_t i = 0; node && i < route->hop_count; i++) {
    if (route->hops[i].step->kind == PQ_JSON_NAME) is_read[route->hops[i].repeated->first_leaf] = 1;
  }
  if (!node || route->kind != PQ_DERIVED_VALUE) return;
  route->leaf = node->first_leaf;
  for (uint32_t i = 0; i < node->leaf_count; i++) is_read[node->first_leaf + i] = 1;
  /* A group that has no leaf is there wherever its parent is. */
  while (node->leaf_count == 0 && node->parent) node = node->parent;
  if (node == route->place.node || !node->parent) return;
  route->leaf = node->first_leaf;
  is_read[route->leaf] = 1;
}

/* Any leaf under a list has its offsets: take one that is read already, or else the smallest. */
static void want_offsets(const finder *self, pq_route *route) {
  const pq_node *node = route->place.node;
  if (!node || route->kind != PQ_DERIVED_LENGTH) return;
  const pq_file *file = self->source->file;
  uint32_t *is_read = self->routes->ranks;
  uint64_t least = UINT64_MAX;
  route->leaf = node->first_leaf;
  for (uint32_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++) {
    uint64_t size =
        file->row_group_count > 0 ? file->row_groups->chunks[leaf].uncompressed_size : 0;
    size = is_read[leaf] ? 0 : size / 2 + 1;
    if (size >= least) continue;
    least = size;
    route->leaf = leaf;
  }
  is_read[route->leaf] = 1;
}

static void add_pair(pq_routes *routes, const pq_node *earlier, const pq_node *later) {
  const pq_node *shared = later;
  while (shared->first_leaf > earlier->first_leaf) shared = shared->parent;
  if (shared->repetition_level > 0)
    routes->pairs[routes->pair_count++] = (pq_leaf_pair){{earlier, later}, shared};
}

static pq_status list_leaves(const finder *self) {
  const pq_schema *schema = &self->source->file->schema;
  pq_routes *routes = self->routes;
  uint32_t count = 0;
  for (uint32_t i = 0; i < schema->leaf_count; i++) count += routes->ranks[i];
  routes->leaves = (const pq_node **)allocate(self, count, sizeof(const pq_node *));
  routes->pairs = allocate(self, count, sizeof *routes->pairs);
  if (!routes->leaves || !routes->pairs) return pq_no_memory(self->error);
  for (uint32_t i = 0; i < schema->leaf_count; i++) {
    bool is_read = routes->ranks[i];
    uint32_t rank = routes->ranks[i] = routes->carrier.leaf_count;
    if (is_read && rank > 0) add_pair(routes, routes->leaves[rank - 1], schema->leaves[i]);
    if (is_read) routes->leaves[routes->carrier.leaf_count++] = schema->leaves[i];
  }
  return PQ_OK;
}

/* The deepest lists choose first, since their leaves serve those above them too. */
static pq_status choose_leaves(const finder *self) {
  pq_routes *routes = self->routes;
  routes->ranks = allocate(self, self->source->file->schema.leaf_count, sizeof *routes->ranks);
  if (!routes->ranks) return pq_no_memory(self->error);
  for (int pass = 0; pass < 2; pass++) {
    void (*want)(const finder *, pq_route *) = pass == 0 ? want_leaves : want_offsets;
    for (uint32_t i = 0; i < self->columns->count; i++) {
      if (routes->columns[i]) want(self, routes->columns[i]);
    }
    for (uint32_t i = self->derived->unnest_count; i-- > 0;) want(self, &routes->unnests[i]);
  }
  return list_leaves(self);
}

pq_status pq_routes_find(const pq_scan_columns *columns, pq_typed_file *source,
                         const pq_routes **out, pq_error *error) {
  finder self = {columns, columns->table->derived, source, NULL, error};
  pq_routes *routes = self.routes = allocate(&self, 1, sizeof *routes);
  if (routes) routes->columns = (pq_route **)allocate(&self, columns->count, sizeof(pq_route *));
  if (!routes || !routes->columns) return pq_no_memory(error);
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < self.derived->unnest_count; i++)
    status = find_unnest(&self, &self.derived->unnests[i].path, &routes->unnests[i]);
  for (uint32_t i = 0; status == PQ_OK && i < columns->count; i++) status = find_column(&self, i);
  uint32_t first = 0;
  while (first < columns->count && !routes->columns[first]) first++;
  if (status != PQ_OK || first == columns->count) return status;
  columns->nodes[first] = &routes->carrier;
  *out = routes;
  return choose_leaves(&self);
}
