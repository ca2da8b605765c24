#include "exec/join/key_filters.h"

#include <stdlib.h>

#include "base/memory.h"
#include "expr/collating.h"
#include "expr/order.h"

enum {
  BLOOM_ROWS_IN_WORD = 4, /* about one value in a hundred then passes wrongly */
  BITMAP_WORDS_FOR_ROW = 4,
  SMALL_BITMAP = 1 << 16, /* words. It stays in a CPU's cache, however few bits are set */
  SMALL_BLOOM = 2048,     /* words. Up to this it has more of them for each row */
  LARGEST_BLOOM = 4 << 20,
  BUDGET_SHARE = 32,
  MOST_POINTS = 64,
};

typedef struct pq_published_filter {
  pq_key_filter filter; /* without its words */
  pq_chunk *words[2];   /* as one column: on the host, and on the device */
  pq_condition bounds;
  pq_edge *edges;
  pq_arena arena; /* holds those and their strings */
} pq_published_filter;

pq_status pq_key_filters_open(pq_key_filters *self, pq_query_device *device, uint32_t count,
                              pq_error *error) {
  *self = (pq_key_filters){.device = device, .items = pq_calloc(count, sizeof *self->items)};
  pthread_mutex_init(&self->lock, NULL);
  if (!self->items) return pq_no_memory(error);
  self->count = count;
  return PQ_OK;
}

void pq_key_filter_withdraw(pq_key_filters *self, uint32_t number) {
  pq_published_filter *own = &self->items[number];
  pq_chunks_free(own->words[0]);
  pq_chunks_free(own->words[1]);
  pq_arena_free(&own->arena);
  *own = (pq_published_filter){0};
}

void pq_key_filters_close(pq_key_filters *self) {
  for (uint32_t i = 0; i < self->count; i++) pq_key_filter_withdraw(self, i);
  pthread_mutex_destroy(&self->lock);
  pq_free(self->items);
}

/* ---- Bounds */

static int compare_edges(const void *a, const void *b) {
  const pq_edge *left = a, *right = b;
  int order = pq_literal_compare(&left->value, &right->value);
  return order != 0 ? order : left->is_after - right->is_after;
}

/* The two edges around each value, in order. */
static bool list_points(pq_published_filter *own, const pq_column *column, uint32_t row_count) {
  pq_edge *edges = own->edges;
  uint32_t count = 0;
  for (uint32_t row = 0; row < row_count; row++) {
    pq_cell cell = pq_column_at(column, row);
    if (cell.type == PQ_CELL_NULL) continue;
    pq_literal value = {.type = PQ_VALUE_INTEGER, .integer = cell.integer};
    if (cell.type == PQ_CELL_TEXT) {
      const char *copy = pq_arena_text(&own->arena, cell.bytes, cell.size);
      if (!copy) return false;
      value = (pq_literal){.type = PQ_VALUE_TEXT, .bytes = (const void *)copy, .size = cell.size};
    }
    edges[count++] = (pq_edge){value, false};
    edges[count++] = (pq_edge){value, true};
  }
  qsort(edges, count, sizeof *edges, compare_edges);
  for (uint32_t i = 0; i < count; i++) {
    uint32_t last = own->bounds.edge_count - 1;
    if (i == 0 || compare_edges(&edges[last], &edges[i]) != 0)
      edges[own->bounds.edge_count++] = edges[i];
  }
  return true;
}

static pq_status make_bounds(pq_key_filters *self, pq_published_filter *own, const pq_chunk *table,
                             uint32_t key, pq_integer_range range, pq_error *error) {
  uint32_t types = table->columns[key].type_mask & ~PQ_TYPE_BIT(PQ_CELL_NULL);
  bool has_points = table->row_count <= MOST_POINTS;
  if (types != PQ_TYPE_BIT(PQ_CELL_INTEGER) && (types != PQ_TYPE_BIT(PQ_CELL_TEXT) || !has_points))
    return PQ_OK;
  own->edges = pq_arena_alloc(&own->arena, has_points ? 2 * table->row_count : 2, sizeof(pq_edge));
  if (!own->edges) return pq_no_memory(error);
  own->bounds = (pq_condition){
      .keeps_null = own->filter.passes_null, .edges = own->edges, .only_prunes = true};
  if (!has_points) {
    own->edges[0] = (pq_edge){{.type = PQ_VALUE_INTEGER, .integer = range.least}, false};
    own->edges[1] = (pq_edge){{.type = PQ_VALUE_INTEGER, .integer = range.most}, true};
    own->bounds.edge_count = range.least <= range.most ? 2 : 0;
    return PQ_OK;
  }
  pq_chunk *copy = NULL;
  pq_status status =
      table->is_on_gpu ? pq_device_fetch(self->device, table, 0, table->size, &copy, error) : PQ_OK;
  if (status == PQ_OK && !list_points(own, &(copy ? copy : table)->columns[key], table->row_count))
    status = pq_no_memory(error);
  pq_chunks_free(copy);
  return status;
}

/* A scan compares times by their sort keys, which are their usual spellings. */
static bool spell_times(pq_published_filter *own, pq_tick tick) {
  own->bounds.collation = PQ_COLLATION_TIMESTAMP;
  for (uint32_t i = 0; i < own->bounds.edge_count; i++) {
    pq_literal *value = &own->edges[i].value;
    if (value->type != PQ_VALUE_INTEGER) continue;
    pq_room room = {pq_arena_alloc(&own->arena, PQ_SMALL_ROOM + PQ_CELL_PADDING, 1), PQ_SMALL_ROOM};
    if (!room.at) return false;
    pq_cell text = pq_moment_text(pq_moment_of_ticks(value->integer, tick), true, 0, &room);
    *value = (pq_literal){.type = PQ_VALUE_TEXT, .bytes = text.bytes, .size = text.size};
  }
  return true;
}

const pq_condition *pq_key_filter_bounds(const pq_key_filters *self, uint32_t number) {
  return self->items[number].edges ? &self->items[number].bounds : NULL;
}

/* ---- Words */

/* It has no words if it would be too large. */
static pq_key_filter choose_shape(const pq_context *context, const pq_column *column,
                                  uint64_t row_count, pq_integer_range range) {
  uint64_t most = PQ_MIN(context->host.limit, context->gpu.limit) / BUDGET_SHARE / sizeof(uint64_t);
  uint64_t bitmap = ((uint64_t)range.most - (uint64_t)range.least) / 64 + 1;
  uint64_t bloom = PQ_MAX(row_count / BLOOM_ROWS_IN_WORD, PQ_MIN(2 * row_count, SMALL_BLOOM));
  if (pq_column_has_only(column, PQ_CELL_INTEGER) && range.least <= range.most &&
      bitmap <= PQ_MIN(most, PQ_MAX(row_count * BITMAP_WORDS_FOR_ROW, SMALL_BITMAP)) &&
      bitmap <= INT32_MAX) {
    return (pq_key_filter){.is_bitmap = true, .least = range.least, .word_count = (uint32_t)bitmap};
  }
  return (pq_key_filter){.seed = context->seed,
                         .word_count = bloom <= PQ_MIN(most, LARGEST_BLOOM) ? (uint32_t)bloom : 0};
}

static pq_status make_words(pq_query_device *device, pq_key_filter filter, const pq_chunk *table,
                            uint32_t key, pq_chunk **out, pq_error *error) {
  pq_column like = pq_column_for(PQ_TYPE_BIT(PQ_CELL_INTEGER));
  pq_chunk *words = *out = pq_chunk_create(&like, 1, filter.word_count);
  if (!words) return pq_no_memory(error);
  words->is_on_gpu = table->is_on_gpu;
  pq_status status = pq_device_place(device, words, error);
  if (status != PQ_OK) return status;
  filter.words = words->columns->words;
  pq_job job;
  pq_device_begin(device, &job);
  pq_backend_call call = pq_device_call(device, &job);
  status = pq_device_joins(device, table->is_on_gpu)
               ->fill_filter(&call, &table->columns[key], table->row_count, &filter, error);
  pq_device_end(device, &job);
  return status;
}

pq_status pq_key_filter_publish(pq_key_filters *self, pq_join_key spec, const pq_chunk *table,
                                uint32_t key, pq_integer_range range, pq_error *error) {
  pq_published_filter *own = &self->items[spec.filter];
  own->filter = choose_shape(self->device->context, &table->columns[key], table->row_count, range);
  own->filter.passes_null = spec.matches_null;
  pq_status status = make_bounds(self, own, table, key, range, error);
  if (status == PQ_OK && spec.tick && !spell_times(own, spec.tick)) status = pq_no_memory(error);
  if (status != PQ_OK || own->filter.word_count == 0) return status;
  return make_words(self->device, own->filter, table, key, &own->words[table->is_on_gpu], error);
}

/* ---- Limits */

static bool set_limit(pq_published_filter *own, pq_join_limit spec, pq_cell limit) {
  pq_literal value = {
      .type = (pq_value_type)limit.type, .integer = limit.integer, .real = limit.real};
  if (pq_cell_has_bytes(limit)) {
    value =
        (pq_literal){.type = value.type,
                     .size = limit.size,
                     .bytes = (const void *)pq_arena_text(&own->arena, limit.bytes, limit.size)};
    if (!value.bytes) return false;
  }
  own->edges = pq_arena_alloc(&own->arena, 1, sizeof(pq_edge));
  if (!own->edges) return false;
  *own->edges = (pq_edge){value, spec.is_upper};
  own->bounds =
      (pq_condition){.starts_inside = spec.is_upper,
                     .edges = own->edges,
                     .edge_count = 1,
                     .collation = spec.tick ? PQ_COLLATION_TIMESTAMP : PQ_COLLATION_BINARY,
                     .only_prunes = true};
  int64_t ticks = 0;
  if (spec.tick && limit.type == PQ_CELL_TEXT && pq_text_ticks(limit, spec.tick, &ticks))
    limit = pq_cell_integer(ticks);
  if (!pq_cell_has_bytes(limit))
    own->filter = (pq_key_filter){
        .least = limit.integer, .limit_type = (uint8_t)limit.type, .is_upper = spec.is_upper};
  return true;
}

pq_status pq_key_filter_publish_limit(pq_key_filters *self, pq_join_limit spec,
                                      const pq_chunk *table, pq_error *error) {
  if (table->row_count > PQ_MOST_LIMIT_ROWS || table->size > pq_device_window(self->device))
    return PQ_OK;
  pq_chunk *copy = NULL;
  pq_status status =
      table->is_on_gpu ? pq_device_fetch(self->device, table, 0, table->size, &copy, error) : PQ_OK;
  pq_cell limit = pq_cell_null();
  for (uint32_t row = 0; status == PQ_OK && row < table->row_count; row++) {
    pq_cell cell = pq_column_at(&(copy ? copy : table)->columns[spec.column], row);
    if (cell.type != PQ_CELL_NULL && pq_is_more_extreme(cell, limit, spec.is_upper)) limit = cell;
  }
  if (limit.type != PQ_CELL_NULL && !set_limit(&self->items[spec.filter], spec, limit))
    status = pq_no_memory(error);
  pq_chunks_free(copy);
  return status;
}

/* ---- Use */

pq_status pq_key_filters_get(pq_key_filters *self, const pq_program *program, bool is_on_gpu,
                             pq_key_filter *out, pq_error *error) {
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && self->count > 0 && i < program->step_count; i++) {
    if (program->steps[i].op != PQ_OP_MAY_JOIN) continue;
    uint32_t number = program->steps[i].index;
    pq_published_filter *own = &self->items[number];
    pthread_mutex_lock(&self->lock);
    pq_chunk **wanted = &own->words[is_on_gpu], *other = own->words[!is_on_gpu];
    if (!*wanted && other) {
      status = is_on_gpu ? pq_device_send(self->device, other, wanted, error)
                         : pq_device_fetch(self->device, other, 0, other->size, wanted, error);
    }
    if (own->filter.limit_type != out[number].limit_type) out[number] = own->filter;
    if (*wanted && !out[number].words) {
      out[number] = own->filter;
      out[number].words = (*wanted)->columns->words;
    }
    pthread_mutex_unlock(&self->lock);
  }
  return status;
}
