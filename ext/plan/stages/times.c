/* Rewrites the drafts, so that times are compared, grouped and sorted as integers, and only the
 * result is written as text. expr/time_keys.h defines those integers, the keys.
 *
 * Every output that goes to a grouping or a sort and has a key becomes that key, and the stage that
 * reads the groups turns it back where it needs the text. A rare time, such as one after the year
 * 9999, has no key and fails its step. No row has been delivered by then, and the query runs again
 * from its cautious plan.
 *
 * From one query to the next a time goes as a loose key, which is its text if it has no key. That
 * cannot fail, so a cautious query that is given one takes it too. */
#include <string.h>

#include "expr/casts.h"
#include "expr/date_calls.h"
#include "plan/stages/compiler.h"

/* The kind of key that a vertex has: one of these is set, or it has none. */
typedef struct key_kind {
  uint32_t format; /* the vertex of a blob that holds it, with its NUL */
  uint8_t tick, fraction_digits;
} key_kind;

typedef struct rewriter {
  pq_compiler *compiler;
  pq_graph *graph;
  uint32_t count; /* of the vertices before rewriting, for each of which the arrays have an item */
  key_kind *kinds;

  /* For the stage at hand. */
  uint32_t *values;     /* what computes the same value */
  uint32_t *loose_keys; /* what computes its key as a rule, and its text otherwise */
  bool may_fail;        /* the statement gives no row before this stage has seen all */
} rewriter;

/* ---- Which vertices have keys */

static bool has_key(key_kind kind) { return kind.format || kind.tick != PQ_TICK_NONE; }

static bool are_alike(key_kind a, key_kind b) {
  return a.format == b.format && a.tick == b.tick && a.fraction_digits == b.fraction_digits;
}

static key_kind kind_of_type(const pq_type *type) {
  bool has_fraction = type && type->kind == PQ_TYPE_TIMESTAMP && type->has_fraction;
  return (key_kind){.tick = (uint8_t)pq_tick_of(type),
                    .fraction_digits = has_fraction ? (uint8_t)type->scale : 0};
}

static key_kind kind_of_column(const pq_outline *outline, uint32_t column) {
  for (uint32_t i = 0; i < outline->source_count; i++) {
    if (outline->sources[i].column == column) return kind_of_type(outline->sources[i].type);
  }
  return (key_kind){0};
}

/* A modifier that only SQLite knows may change the format, as 'subsec' does. */
static key_kind kind_of_call(pq_graph *graph, pq_cell blob) {
  pq_date_call call = pq_date_call_in(blob);
  for (size_t i = 0; i < call.modifier_count; i++) {
    if ((pq_modifier_in(blob, i) & 0xFF) <= PQ_MODIFIER_VARYING) return (key_kind){0};
  }
  const uint8_t *format = pq_format_in(blob), *end = format;
  int64_t key_count = 1;
  for (; *end; end++) {
    if (*end != '%' || *++end == '%') continue;
    if (!pq_product_fits(key_count, pq_field_radix(*end), &key_count)) return (key_kind){0};
  }
  if (key_count <= 1) return (key_kind){0};
  return (key_kind){.format = pq_graph_constant(
                        graph, pq_cell_bytes(PQ_CELL_BLOB, format, (uint32_t)(end + 1 - format)))};
}

/* The operand whose key is also this vertex's, wherever that is not NULL; or 0. */
static uint32_t key_source(const rewriter *self, const pq_vertex *vertex) {
  uint32_t first = vertex->operands[0];
  switch (vertex->op) {
    case PQ_OP_SORT_KEY:
    case PQ_OP_RANK:
    case PQ_OP_UNRANK:
      return vertex->index == PQ_COLLATION_TIMESTAMP && vertex->count == 0 &&
                     self->kinds[first].tick
                 ? first
                 : 0;
    case PQ_VERTEX_AGGREGATE:
      return vertex->index <= PQ_AGGREGATE_MAX ? first : 0;
    case PQ_OP_CHOOSE: /* as FILTER makes it */
      return vertex->operands[2] == 0 ? vertex->operands[1] : 0;
    default:
      return 0;
  }
}

/* Gives whether any vertex has a key. */
static bool find_kinds(rewriter *self) {
  bool has_any = false;
  for (uint32_t i = 1; i < self->count; i++) {
    pq_vertex vertex = self->graph->vertices[i];
    if (vertex.op == PQ_OP_READ) {
      self->kinds[i] = kind_of_column(self->compiler->outline, vertex.index);
    } else if (vertex.op == PQ_OP_DATE_CALL) {
      self->kinds[i] = kind_of_call(self->graph, *pq_graph_value(self->graph, vertex.operands[1]));
    } else {
      self->kinds[i] = self->kinds[key_source(self, &vertex)];
    }
    has_any |= has_key(self->kinds[i]);
  }
  return has_any;
}

/* ---- Vertices */

/* PQ_OP_TIME_KEY or PQ_OP_TIME_TEXT. */
static uint32_t convert(const rewriter *self, pq_op op, key_kind kind, uint32_t vertex) {
  return pq_graph_add(self->graph, (pq_vertex){.op = (uint8_t)op,
                                               .operands = {vertex, kind.format},
                                               .index = kind.tick,
                                               .count = kind.fraction_digits});
}

static uint32_t key_of(const rewriter *self, uint32_t vertex) {
  return convert(self, PQ_OP_TIME_KEY, self->kinds[vertex], self->loose_keys[vertex]);
}

/* The key of `vertex` that can be compared with the key of `other`; or 0. */
static uint32_t key_beside(const rewriter *self, uint32_t vertex, uint32_t other) {
  key_kind kind = self->kinds[other], own = self->kinds[vertex];
  const pq_cell *value = pq_graph_value(self->graph, vertex);
  if (!value) {
    return are_alike(own, kind) && has_key(own) ? key_of(self, vertex) : 0;
  }
  if (value->type != PQ_CELL_TEXT || !has_key(kind)) return 0;
  if (self->graph->vertices[other].op != PQ_OP_SORT_KEY) {
    uint32_t key = convert(self, PQ_OP_TIME_KEY, kind, vertex);
    return pq_graph_value(self->graph, key) ? key : 0;
  }
  /* The constant is a sort key too, and so has the usual spelling if it is a time. */
  pq_moment moment;
  int32_t offset = 0;
  int64_t ticks = 0;
  if (!pq_read_plain_time(*value, &moment, &offset) || !pq_ticks_of(moment, kind.tick, &ticks))
    return 0;
  return pq_graph_constant(self->graph, pq_cell_integer(ticks));
}

/* A comparison of keys, or the key that a CAST of one field of strftime() gives; or 0. */
static uint32_t on_keys(const rewriter *self, const pq_vertex *vertex) {
  uint32_t a = vertex->operands[0], b = vertex->operands[1];
  if (vertex->op == PQ_OP_CAST && vertex->index == PQ_CAST_TO_INTEGER) {
    bool is_one_field = pq_graph_value(self->graph, self->kinds[a].format)->size == sizeof "%H";
    return is_one_field ? key_of(self, a) : 0;
  }
  if (vertex->op < PQ_OP_EQUAL || vertex->op > PQ_OP_IS) return 0;
  uint32_t left = key_beside(self, a, pq_graph_value(self->graph, b) ? a : b);
  uint32_t right = key_beside(self, b, pq_graph_value(self->graph, a) ? b : a);
  return left && right ? pq_graph_apply(self->graph, vertex->op, left, right) : 0;
}

/* A PQ_OP_READ with an operand reads that vertex's key: in stage 0 from the column, where a time
 * without one stays text, and in a later stage from the groups. */
static uint32_t read_key(const rewriter *self, uint32_t vertex, unsigned types) {
  return pq_graph_add(self->graph, (pq_vertex){.op = PQ_OP_READ,
                                               .operands = {vertex},
                                               .index = self->kinds[vertex].tick,
                                               .count = types});
}

static void rewrite_vertex(rewriter *self, uint32_t number) {
  const pq_vertex original = self->graph->vertices[number];
  bool is_keyed = has_key(self->kinds[number]);
  self->values[number] = number;
  if (original.op == PQ_OP_READ && is_keyed) {
    self->loose_keys[number] = read_key(self, number, PQ_MAY_BE_INTEGER | PQ_MAY_BE_TEXT);
    if (self->compiler->query->source != PQ_SOURCE_SCAN)
      self->values[number] =
          convert(self, PQ_OP_TIME_TEXT, self->kinds[number], self->loose_keys[number]);
  }
  if (original.op == PQ_OP_READ || original.op >= PQ_VERTEX_CONSTANT) return;

  pq_vertex vertex = original;
  uint32_t first = original.operands[0];
  for (int i = 0; i < 3; i++) vertex.operands[i] = self->values[original.operands[i]];
  bool has_ticks = self->kinds[first].tick && !self->compiler->outline->is_cautious;
  if (vertex.op == PQ_OP_DATE_CALL && has_ticks) {
    vertex.operands[0] = self->loose_keys[first];
    vertex.index = self->kinds[first].tick;
  }
  if (vertex.op == PQ_OP_IS && vertex.operands[1] == 0 && has_ticks)
    vertex.operands[0] = self->loose_keys[first];
  if (vertex.op == PQ_OP_SORT_KEY && vertex.count == self->kinds[first].tick && has_ticks)
    vertex.operands[0] = self->loose_keys[first];
  uint32_t keyed = self->may_fail ? on_keys(self, &original) : 0;
  if (memcmp(vertex.operands, original.operands, sizeof vertex.operands) != 0 || keyed)
    self->values[number] = keyed ? keyed : pq_graph_add(self->graph, vertex);
  if (!is_keyed) return;

  if (vertex.op == PQ_OP_DATE_CALL) vertex.count = 1;
  if (vertex.op == PQ_OP_CHOOSE) vertex.operands[1] = self->loose_keys[original.operands[1]];
  bool is_computed = vertex.op == PQ_OP_DATE_CALL || vertex.op == PQ_OP_CHOOSE;
  self->loose_keys[number] =
      is_computed ? pq_graph_add(self->graph, vertex) : self->loose_keys[first];
}

/* ---- Stages */

/* The result columns that are sorted as keys become text when their rows are delivered. */
static void list_late_texts(const rewriter *self, const uint32_t *outputs) {
  pq_query *query = self->compiler->query;
  pq_late_text *texts = pq_compiler_keep(self->compiler, query->column_count, sizeof *texts);
  query->late_texts = texts;
  for (uint32_t i = 0; texts && i < query->column_count; i++) {
    key_kind kind = self->kinds[outputs[i]];
    if (!has_key(kind)) continue;
    texts[query->late_text_count++] = (pq_late_text){
        .format = *pq_graph_value(self->graph, kind.format),
        .step = {.op = PQ_OP_TIME_TEXT, .index = kind.tick, .count = kind.fraction_digits},
        .column = i};
  }
}

/* What an output of the last stage becomes. Those past the result's columns serve the sort. */
static uint32_t last_output(const rewriter *self, uint32_t number, uint32_t vertex) {
  const pq_outline *outline = self->compiler->outline;
  const pq_query *query = self->compiler->query;
  key_kind kind = self->kinds[vertex];
  bool is_wanted =
      number >= query->column_count || (outline->is_root && query->term_count > 0) ||
      (outline->output_times && are_alike(kind, kind_of_type(outline->output_times[number])));
  if (!has_key(kind) || !is_wanted || outline->is_cautious) return self->values[vertex];
  return query->term_count > 0 ? key_of(self, vertex) : self->loose_keys[vertex];
}

static void rewrite_stage(rewriter *self, uint32_t stage) {
  const pq_outline *outline = self->compiler->outline;
  const pq_query *query = self->compiler->query;
  pq_draft *draft = &self->compiler->drafts[stage];
  bool is_last = stage == query->stage_count - 1;
  self->may_fail =
      !outline->is_cautious && (!is_last || query->term_count > 0 || outline->ends_early);
  if (is_last && self->may_fail && outline->is_root) list_late_texts(self, draft->outputs.vertices);
  uint32_t *sources = draft->sources.vertices;
  uint32_t *filter = draft->filter.vertices;
  uint32_t *outputs = draft->outputs.vertices;

  memset(self->values, 0, self->count * sizeof *self->values);
  memset(self->loose_keys, 0, self->count * sizeof *self->loose_keys);
  for (uint32_t i = 0; i < draft->sources.count; i++) {
    uint32_t source = sources[i];
    self->values[source] = source;
    if (!has_key(self->kinds[source]) || outline->is_cautious) continue;
    sources[i] = self->loose_keys[source] = read_key(self, source, PQ_MAY_BE_INTEGER);
    self->values[source] = convert(self, PQ_OP_TIME_TEXT, self->kinds[source], sources[i]);
    if (self->graph->vertices[source].op == PQ_OP_SORT_KEY)
      self->values[source] = pq_graph_collate(self->graph, PQ_OP_SORT_KEY, PQ_COLLATION_TIMESTAMP,
                                              self->values[source]);
  }
  for (uint32_t i = 1; i < self->count; i++) {
    if (!self->values[i]) rewrite_vertex(self, i);
  }
  for (uint32_t i = 0; i < draft->filter.count; i++) filter[i] = self->values[filter[i]];
  for (uint32_t i = 0; i < draft->outputs.count; i++) {
    bool is_keyed = self->may_fail && has_key(self->kinds[outputs[i]]);
    outputs[i] = is_last    ? last_output(self, i, outputs[i])
                 : is_keyed ? key_of(self, outputs[i])
                            : self->values[outputs[i]];
  }
}

void pq_key_times(pq_compiler *self) {
  if (self->outline->is_cautious && self->query->source == PQ_SOURCE_SCAN) return;
  rewriter times = {.compiler = self, .graph = &self->graph, .count = self->graph.count};
  times.kinds = pq_compiler_borrow(self, times.count, sizeof *times.kinds);
  if (!times.kinds || !find_kinds(&times)) return;
  times.values = pq_compiler_borrow(self, times.count, sizeof *times.values);
  times.loose_keys = pq_compiler_borrow(self, times.count, sizeof *times.loose_keys);
  for (uint32_t i = 0; times.values && times.loose_keys && i < self->query->stage_count; i++)
    rewrite_stage(&times, i);
}
