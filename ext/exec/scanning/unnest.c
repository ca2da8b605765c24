#include "exec/scanning/unnest.h"

#include <string.h>

#include "base/memory.h"
#include "cpu/exec/unnest.h"
#include "job/gpu_operators.h"
#include "value/nested.h"

/* Level 0 has the segment's rows, and level k those after k unnests. Any list is NULL if it would
 * only count from 0. */
typedef struct level {
  uint32_t count;
  pq_expansion expansion;                     /* that gave its rows */
  const uint32_t *lists[PQ_LIST_INDEXES + 1]; /* by pq_listing */
  bool is_listed[PQ_LIST_INDEXES + 1];
  const uint32_t *ancestors; /* for each row of the newest level: its row in this one */
  bool has_ancestors;
  bool has_blank;
} level;

/* The first failure sticks, and makes the later steps do nothing. */
typedef struct flattener {
  pq_unnester *owner;
  const pq_unnest_methods *methods;
  const pq_segment *segment;
  const pq_table *table;
  const pq_routes *routes;
  const pq_array *arrays; /* of the routes' leaves */
  level levels[PQ_MOST_UNNESTS + 1];
  uint32_t newest;
  pq_status status;
  pq_error *error;
} flattener;

static bool is_ok(const flattener *self) { return self->status == PQ_OK; }

/* Zeros, on the host. */
static void *allocate(flattener *self, size_t count, size_t item_size) {
  void *memory = is_ok(self) ? pq_arena_alloc(&self->owner->arena, count + 1, item_size) : NULL;
  if (!memory && is_ok(self)) self->status = pq_no_memory(self->error);
  return memory ? memset(memory, 0, (count + 1) * item_size) : NULL;
}

/* An array for the back end, with padding on both sides. */
static void *take(flattener *self, uint64_t size) {
  enum { PADDING = 64 };
  pq_unnester *owner = self->owner;
  if (!is_ok(self)) return NULL;
  if (!pq_grow(&owner->buffers, &owner->buffer_capacity, owner->buffer_count + 1,
               sizeof(pq_buffer))) {
    self->status = pq_no_memory(self->error);
    return NULL;
  }
  pq_buffer *buffer = &owner->buffers[owner->buffer_count++];
  *buffer = (pq_buffer){0};
  self->status = self->methods->take(&owner->call, size + 2ULL * PADDING, buffer, self->error);
  return is_ok(self) ? buffer->data + PADDING : NULL;
}

static const pq_array *array_of(const flattener *self, uint32_t leaf) {
  return &self->arrays[self->routes->ranks[leaf]];
}

/* The validity or the offsets of a node above a route's leaf. It accepts NULL. */
static const void *level_of(const flattener *self, const pq_route *route, const pq_node *node) {
  return node ? array_of(self, route->leaf)->levels[node->definition_level - 1] : NULL;
}

static void name_segment(const flattener *self) {
  const pq_row_group *group = self->segment->group;
  const pq_file *file = group->input->file;
  pq_error_prefix(self->error, "%s: row group %u: ", file->path,
                  (unsigned)(group->info - file->row_groups));
}

/* A slot that one leaf's offsets give is then used in another's arrays. */
static void check_pair(flattener *self, const pq_leaf_pair *pair) {
  uint32_t depth = pair->shared->repetition_level;
  pq_offset_pair *offsets = allocate(self, depth, sizeof *offsets);
  if (!offsets) return;
  for (const pq_node *node = pair->shared; node->repetition_level > 0; node = node->parent) {
    if (node->repetition != PQ_REPEATED) continue;
    offsets[node->repetition_level - 1] = (pq_offset_pair){
        array_of(self, pair->leaves[0]->first_leaf)->levels[node->definition_level - 1],
        array_of(self, pair->leaves[1]->first_leaf)->levels[node->definition_level - 1]};
  }
  bool are_same = false;
  self->status = self->methods->compare(&self->owner->call, offsets, depth,
                                        self->segment->row_count, &are_same, self->error);
  if (!is_ok(self) || are_same) return;
  char paths[2][256];
  self->status =
      pq_fail(self->error, PQ_CORRUPT,
              "the file is damaged: \"%s\" and \"%s\" disagree on the lengths of a list",
              pq_node_path(pair->leaves[0], paths[0]), pq_node_path(pair->leaves[1], paths[1]));
  name_segment(self);
}

/* ---- Lists of rows and slots */

static const uint32_t *list_of(flattener *self, level *rows, pq_listing what) {
  if (rows->is_listed[what]) return rows->lists[what];
  uint32_t *list = take(self, (uint64_t)rows->count * sizeof *list);
  if (list) {
    self->status = self->methods->list(&self->owner->call, &rows->expansion, what, rows->count,
                                       list, self->error);
  }
  rows->is_listed[what] = true;
  return rows->lists[what] = list;
}

/* The array of a fetch that has yet to be given its memory. */
static pq_array run_fetch(flattener *self, pq_fetch fetch, bool may_be_null) {
  uint32_t count = fetch.walk.count;
  uint64_t size = pq_round_up((uint64_t)count * fetch.width, 64);
  fetch.out = take(self, size + (may_be_null ? count / 8 + 4 : 0));
  if (!fetch.out) return (pq_array){0};
  if (may_be_null) fetch.out_validity = (uint32_t *)(void *)(fetch.out + size);
  self->status = self->methods->fetch(&self->owner->call, &fetch, self->error);
  return (pq_array){
      .count = count, .validity = (const uint8_t *)fetch.out_validity, .values = fetch.out};
}

/* For each row of the newest level: the item of `list` that `rows` names. */
static const uint32_t *compose(flattener *self, const uint32_t *rows, const uint32_t *list) {
  if (!rows || !list) return rows ? rows : list;
  pq_fetch fetch = {.walk = {.rows = rows, .count = self->levels[self->newest].count},
                    .width = sizeof *list,
                    .values = (const uint8_t *)list};
  return (const uint32_t *)(const void *)run_fetch(self, fetch, false).values;
}

static const uint32_t *ancestors_of(flattener *self, uint32_t number) {
  for (uint32_t i = self->newest; i-- > number;) {
    level *own = &self->levels[i];
    if (own->has_ancestors) continue;
    own->ancestors = compose(self, own[1].ancestors, list_of(self, own + 1, PQ_LIST_PARENTS));
    own->has_ancestors = true;
  }
  return self->levels[number].ancestors;
}

/* From the rows of the newest level to the slots of a level. */
static pq_walk walk_to(flattener *self, uint32_t number, pq_listing what) {
  return (pq_walk){.rows = ancestors_of(self, number),
                   .starts = list_of(self, &self->levels[number], what),
                   .count = self->levels[self->newest].count};
}

static pq_walk walk_along(flattener *self, const pq_route *route) {
  pq_walk walk = walk_to(self, route->level, PQ_LIST_SLOTS);
  pq_hop *hops = allocate(self, route->hop_count, sizeof *hops);
  for (uint32_t i = 0; hops && i < route->hop_count; i++) {
    const pq_json_step *step = route->hops[i].step;
    const pq_node *repeated = route->hops[i].repeated;
    hops[i] = (pq_hop){.offsets = level_of(self, route, repeated),
                       .kind = step->kind == PQ_JSON_INDEX ? PQ_HOP_INDEX : PQ_HOP_FROM_END,
                       .number = step->number};
    if (step->kind != PQ_JSON_NAME) continue;
    hops[i].kind = self->table->derived->dialect.names_end_at_nul ? PQ_HOP_KEY_TO_NUL : PQ_HOP_KEY;
    hops[i].name = (const uint8_t *)step->name;
    hops[i].keys = pq_view_of(array_of(self, repeated->first_leaf), 0);
  }
  walk.hops = hops;
  walk.hop_count = route->hop_count;
  return walk;
}

static bool is_direct(const pq_walk *walk) {
  return !walk->rows && !walk->starts && walk->hop_count == 0;
}

/* ---- Unnests */

pq_status pq_unnester_refuse(const pq_unnester *self, pq_error *error) {
  return pq_fail(error, self->call.job->may_split ? PQ_SPLIT : PQ_TOO_BIG,
                 "%s: one row gives too many rows of json_each()",
                 self->batch->segments->group->input->file->path);
}

static pq_expansion describe_lists(flattener *self, const pq_route *route) {
  const pq_place *place = &route->place;
  if (!place->node) return (pq_expansion){.walk.count = self->levels[self->newest].count};
  bool has_elements = pq_place_kind_of(place) != PQ_PLACE_LEAF;
  return (pq_expansion){
      .walk = walk_along(self, route),
      .offsets = has_elements ? level_of(self, route, pq_place_repeated(place)) : NULL,
      .validity = level_of(self, route, pq_place_nullable(place)),
      .holders = level_of(self, route, place->holder),
      .counts_null = route->is_json};
}

static void add_level(flattener *self) {
  pq_expansion lists = describe_lists(self, &self->routes->unnests[self->newest]);
  lists.is_outer = self->table->derived->unnests[self->newest].is_outer;
  lists.firsts = take(self, (2ULL * lists.walk.count + 1) * sizeof(uint32_t));
  if (!lists.firsts) return;
  lists.starts = lists.firsts + lists.walk.count;
  pq_expanded found;
  self->status = self->methods->expand(&self->owner->call, &lists, &found, self->error);
  if (is_ok(self) && found.row_count > PQ_GPU_MOST_ROWS)
    self->status = pq_unnester_refuse(self->owner, self->error);
  if (!is_ok(self)) return;
  for (uint32_t i = 0; i <= self->newest; i++) self->levels[i].has_ancestors = false;
  level *added = &self->levels[++self->newest];
  *added = (level){(uint32_t)found.row_count, lists, .has_blank = found.has_blank};
  added->is_listed[PQ_LIST_SLOTS] = is_direct(&lists.walk) && !found.has_blank;
}

static unsigned bits_of(uint64_t number) {
  return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

/* A position has the file's number in its high bits, then the number of the segment's first row,
 * and the rest are for counting within the segment. So it ascends however the batches are cut. */
static int64_t first_position(flattener *self) {
  const pq_segment *segment = self->segment;
  const pq_input *input = segment->group->input;
  unsigned file_shift = 63 - bits_of(input->file_count);
  unsigned row_shift = file_shift - PQ_MIN(file_shift, bits_of(input->file->row_count));
  if (self->levels[self->newest].count > (uint64_t)segment->row_count << row_shift)
    self->status = pq_unnester_refuse(self->owner, self->error);
  return (int64_t)(((uint64_t)input->index << file_shift) +
                   ((segment->group->info->first_row + segment->first_row) << row_shift));
}

/* ---- Columns */

/* Strings keep their entries, so a dictionary is not expanded. */
static pq_array fetch_values(flattener *self, pq_walk walk, bool may_be_missing,
                             const pq_vector *from) {
  pq_array array = from->array;
  if (is_direct(&walk)) return array;
  pq_fetch fetch = {.walk = walk,
                    .kind = array.offsets && !array.values ? PQ_FETCH_SLOTS : PQ_FETCH_VALUES,
                    .width = array.offsets ? sizeof(uint32_t) : from->rule.width,
                    .validity = array.validity,
                    .values = array.values};
  pq_array made = run_fetch(self, fetch, may_be_missing || array.validity);
  array.count = made.count;
  array.validity = made.validity;
  array.values = made.values;
  return array;
}

static pq_vector fetch_integers(flattener *self, pq_fetch fetch) {
  fetch.width = sizeof(uint32_t);
  return (pq_vector){.rule = {.kind = PQ_RULE_INT32, .physical = PQ_INT32, .width = fetch.width},
                     .array = run_fetch(self, fetch, true)};
}

/* Where a route's result is not NULL. A null counts as a value where the route ends at JSON. */
static const uint8_t *validity_of(const flattener *self, const pq_route *route) {
  const pq_place *place = &route->place;
  bool stores_nulls = place->node->leaf_count > 0;
  return level_of(self, route,
                  route->is_json || !stores_nulls ? place->holder : pq_place_nullable(place));
}

static pq_vector fetch_lengths(flattener *self, const pq_route *route) {
  bool is_list = pq_place_kind_of(&route->place) == PQ_PLACE_LIST;
  return fetch_integers(
      self, (pq_fetch){.walk = walk_along(self, route),
                       .kind = PQ_FETCH_LENGTHS,
                       .validity = validity_of(self, route),
                       .offsets = is_list ? level_of(self, route, pq_place_repeated(&route->place))
                                          : NULL});
}

static void make_shape(flattener *self, const pq_route *route, pq_shape *out) {
  const pq_input *input = self->segment->group->input;
  pq_node *node = allocate(self, 1, sizeof *node);
  if (!node) return;
  *node = pq_place_node(&route->place);
  const pq_array *arrays = node->leaf_count > 0 ? array_of(self, route->leaf) : NULL;
  self->status = pq_nested_check(input->file->schema.leaves + node->first_leaf, arrays,
                                 node->leaf_count, 0, self->segment->row_count, self->error);
  if (is_ok(self)) {
    self->status = pq_shape_make(node, arrays, &self->table->options.mapping, route->rules,
                                 &self->owner->arena, out, self->error);
  }
  if (!is_ok(self)) name_segment(self);
}

static void fetch_json(flattener *self, const pq_route *route, pq_flat_column *out) {
  pq_json_source *json = allocate(self, 1, sizeof *json);
  if (!json) return;
  *json = (pq_json_source){.dialect = self->table->derived->dialect,
                           .length_limit = self->owner->batch->scan_state->length_limit,
                           .is_text = route->is_json || route->is_whole};
  out->json = json;
  if (route->is_rendered) {
    make_shape(self, route, &json->shape);
    json->is_absent = !route->is_json && json->shape.kind == PQ_SHAPE_NULL;
    out->vector = fetch_integers(self, (pq_fetch){walk_along(self, route), PQ_FETCH_SLOTS,
                                                  .validity = validity_of(self, route)});
    out->vector.rule.kind = PQ_RULE_NESTED;
    return;
  }
  out->vector = (pq_vector){.rule = route->rule, .array = *array_of(self, route->leaf)};
  out->vector.array =
      fetch_values(self, walk_along(self, route),
                   route->hop_count > 0 || self->levels[route->level].has_blank, &out->vector);
  json->shape = (pq_shape){.kind = PQ_SHAPE_CELL, .array = &out->vector.array, .rule = route->rule};
  if (pq_rule_survives_json(&route->rule, &json->dialect)) out->json = NULL;
}

static void make_column(flattener *self, const pq_route *route, pq_flat_column *out) {
  if (!route) {
    if (!out->vector.is_constant)
      out->vector.array = fetch_values(self, walk_to(self, 0, PQ_LIST_SLOTS), false, &out->vector);
  } else if (route->kind == PQ_DERIVED_VALUE) {
    fetch_json(self, route, out);
  } else if (route->kind == PQ_DERIVED_LENGTH) {
    out->vector = fetch_lengths(self, route);
  } else if (route->kind == PQ_DERIVED_INDEX) {
    out->vector = fetch_integers(
        self,
        (pq_fetch){.walk = walk_to(self, route->level, PQ_LIST_INDEXES), .kind = PQ_FETCH_SLOTS});
  }
}

/* ---- Segments */

static const pq_array *find_arrays(const pq_batch *batch, uint32_t index) {
  uint32_t leaf = 0;
  for (uint32_t i = 0; i <= index; i++) {
    const pq_input *input = batch->segments[i].group->input;
    for (uint32_t column = 0; column < batch->projection->column_count; column++) {
      if (i == index && input->nodes[column] == &input->routes->carrier) break;
      if (pq_batch_jobs_of(batch, i)[column] == PQ_JOB_WHOLE)
        leaf += pq_table_column_leaf_count(input, column);
    }
  }
  const pq_array *arrays = batch->jobs[PQ_JOB_WHOLE].arrays;
  return arrays ? arrays + leaf : NULL;
}

static bool renders(const pq_routes *routes, uint32_t column_count) {
  for (uint32_t i = 0; i < column_count; i++) {
    if (routes->columns[i] && routes->columns[i]->is_rendered) return true;
  }
  return false;
}

static void make_levels(flattener *self) {
  const pq_segment *segment = self->segment;
  uint32_t count = self->table->derived->unnest_count;
  level *first = self->levels;
  *first = (level){.count = count > 0 ? segment->kept : segment->row_count};
  if (first->count < segment->row_count) first->lists[PQ_LIST_SLOTS] = segment->positions;
  first->is_listed[PQ_LIST_SLOTS] = true;
  for (uint32_t i = 0; i < self->routes->pair_count; i++) check_pair(self, &self->routes->pairs[i]);
  while (is_ok(self) && self->newest < count && self->levels[self->newest].count > 0)
    add_level(self);
}

pq_status pq_unnest_segment(pq_unnester *self, uint32_t index, pq_flat_wants wants,
                            pq_flat_rows *out, pq_error *error) {
  const pq_batch *batch = self->batch;
  const pq_segment *segment = &batch->segments[index];
  uint32_t width = batch->projection->column_count;
  flattener all = {self,
                   self->is_on_gpu ? batch->backend->operators->unnests : &pq_cpu_unnests,
                   segment,
                   batch->projection->table,
                   segment->group->input->routes,
                   find_arrays(batch, index),
                   .error = error};
  if (self->is_on_gpu && renders(all.routes, width)) return PQ_FOR_HOST;
  make_levels(&all);
  *out = (pq_flat_rows){.is_unnested = all.table->derived->unnest_count > 0,
                        .count = all.levels[all.newest].count};
  if (!is_ok(&all) || out->count == 0) return all.status;
  if (wants.positions) out->first_position = first_position(&all);
  if (wants.rows)
    out->rows = compose(&all, ancestors_of(&all, 0), all.levels->lists[PQ_LIST_SLOTS]);
  out->columns = allocate(&all, width, sizeof *out->columns);
  for (uint32_t i = 0; is_ok(&all) && i < width; i++) {
    out->columns[i].vector = batch->vectors[(size_t)index * width + i];
    make_column(&all, all.routes->columns[i], &out->columns[i]);
  }
  return all.status;
}

void pq_unnester_close(pq_unnester *self) {
  pq_job *job = self->call.job;
  while (self->buffer_count > 0)
    pq_buffer_give(self->is_on_gpu ? &job->gpu : &job->host, &self->buffers[--self->buffer_count]);
  pq_free(self->buffers);
  pq_arena_free(&self->arena);
}
