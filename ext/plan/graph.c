#include "plan/graph.h"

#include <string.h>

#include "base/memory.h"
#include "expr/date_calls.h"
#include "expr/observations.h"
#include "expr/real_functions.h"
#include "expr/regex_step.h"
#include "sql/query_limits.h"

enum { FIRST_BUCKETS = 256, MOST_COST = 1 << 24 };

void *pq_graph_allocate(const pq_graph *self, pq_arena *arena, size_t count, size_t item_size) {
  size_t size = count * item_size;
  uint8_t *memory = pq_arena_alloc(arena, size + sizeof(uint64_t), 1);
  if (!pq_report_allocation(self->report, memory != NULL)) return NULL;
  return memset(memory + (uintptr_t)memory % _Alignof(pq_cell), 0, size);
}

void *pq_graph_append(pq_graph *self, void *items, uint32_t *count, size_t item_size) {
  if (!pq_report_is_clean(self->report)) return NULL;
  void *item = pq_arena_append(&self->scratch, items, count, item_size);
  pq_report_allocation(self->report, item != NULL);
  return item;
}

bool pq_graph_spend(pq_graph *self, size_t effort) {
  if ((self->effort += effort) > PQ_QUERY_MOST_EFFORT)
    pq_report_limit(self->report, NULL, "steps of planning", PQ_QUERY_MOST_EFFORT);
  return pq_report_is_clean(self->report);
}

/* ---- What is known of a result */

unsigned pq_types_of_cell(pq_cell cell) {
  static const uint8_t types[] = {0, PQ_MAY_BE_INTEGER, PQ_MAY_BE_REAL, PQ_MAY_BE_TEXT,
                                  PQ_MAY_BE_BLOB};
  bool is_boolean = cell.type == PQ_CELL_INTEGER && (uint64_t)cell.integer <= 1;
  return is_boolean ? PQ_MAY_BE_BOOLEAN : types[cell.type];
}

static unsigned types_after_cast(uint32_t type) {
  static const uint8_t types[] = {PQ_MAY_BE_INTEGER, PQ_MAY_BE_REAL, PQ_MAY_BE_NUMBER,
                                  PQ_MAY_BE_TEXT, PQ_MAY_BE_BLOB};
  return types[type];
}

/* With the modifier 'subsec', unixepoch() gives a REAL. */
static unsigned types_of_date_call(const pq_graph *self, const pq_vertex *vertex) {
  pq_date_function function = pq_date_call_in(*pq_graph_value(self, vertex->operands[1])).function;
  if (function == PQ_JULIANDAY_OF) return PQ_MAY_BE_REAL;
  if (function == PQ_UNIXEPOCH_OF) return PQ_MAY_BE_NUMBER;
  return vertex->count ? PQ_MAY_BE_INTEGER | PQ_MAY_BE_TEXT : PQ_MAY_BE_TEXT;
}

static unsigned types_of(const pq_graph *self, const pq_vertex *vertex) {
  unsigned a = self->vertices[vertex->operands[0]].types;
  unsigned b = self->vertices[vertex->operands[1]].types;
  switch (vertex->op) {
    case PQ_VERTEX_CONSTANT:
      return pq_types_of_cell(*vertex->cells);
    case PQ_VERTEX_AGGREGATE:
      if (vertex->index <= PQ_AGGREGATE_MAX) return a;
      if (pq_aggregate_is_statistic(vertex->index)) return PQ_MAY_BE_REAL;
      return vertex->index >= PQ_AGGREGATE_COUNT ? PQ_MAY_BE_INTEGER : PQ_MAY_BE_NUMBER;
    case PQ_OP_READ:
    case PQ_OP_UNTAG:
      return vertex->count;
    case PQ_OP_OBSERVE:
      return a & PQ_MAY_BE_NUMBER;
    case PQ_OP_TAG:
      return PQ_MAY_BE_BLOB;
    case PQ_OP_SORT_KEY:
      return vertex->count ? a | PQ_MAY_BE_INTEGER : a;
    case PQ_OP_RANK:
    case PQ_OP_UNRANK:
      return a;
    case PQ_OP_ADD:
    case PQ_OP_SUBTRACT:
    case PQ_OP_MULTIPLY:
    case PQ_OP_DIVIDE:
      return a == PQ_MAY_BE_REAL || b == PQ_MAY_BE_REAL ? PQ_MAY_BE_REAL : PQ_MAY_BE_NUMBER;
    case PQ_OP_REMAINDER:
    case PQ_OP_NUMBER:
    case PQ_OP_WHOLE:
    case PQ_OP_SUMMAND:
    case PQ_OP_ABS:
      return PQ_MAY_BE_NUMBER;
    case PQ_OP_CHOOSE:
      return b | self->vertices[vertex->operands[2]].types;
    case PQ_OP_COALESCE:
      return a | b;
    case PQ_OP_AS_NUMERIC:
      return a | PQ_MAY_BE_NUMBER;
    case PQ_OP_AS_TEXT:
    case PQ_OP_SUBSTR:
    case PQ_OP_URL_DECODE:
      return (a & PQ_MAY_BE_BLOB) | PQ_MAY_BE_TEXT;
    case PQ_OP_LENGTH:
    case PQ_OP_INSTR:
    case PQ_OP_TIME_KEY:
    case PQ_OP_BIT_AND:
    case PQ_OP_BIT_OR:
    case PQ_OP_SHIFT_LEFT:
    case PQ_OP_SHIFT_RIGHT:
      return PQ_MAY_BE_INTEGER;
    case PQ_OP_URL_PART:
    case PQ_OP_SPLIT_PART:
    case PQ_OP_LOWER:
    case PQ_OP_UPPER:
    case PQ_OP_CONCATENATE:
    case PQ_OP_TRIM:
    case PQ_OP_TYPEOF:
    case PQ_OP_TIME_TEXT:
      return PQ_MAY_BE_TEXT;
    case PQ_OP_REGEXP:
      return pq_regex_call_of(vertex->index) == PQ_REGEX_LIKE ? PQ_MAY_BE_BOOLEAN : PQ_MAY_BE_TEXT;
    case PQ_OP_REPLACE:
      return (a & PQ_MAY_BE_NUMBER) | PQ_MAY_BE_TEXT; /* see pq_replace() */
    case PQ_OP_CAST:
      return types_after_cast(vertex->index);
    case PQ_OP_ROUND:
      return PQ_MAY_BE_REAL;
    case PQ_OP_MATH:
      return vertex->index <= PQ_MATH_TRUNC ? PQ_MAY_BE_NUMBER : PQ_MAY_BE_REAL;
    case PQ_OP_DATE_CALL:
      return types_of_date_call(self, vertex);
    default:
      return PQ_MAY_BE_BOOLEAN;
  }
}

static uint32_t cost_of(const pq_graph *self, const pq_vertex *vertex) {
  if (vertex->op == PQ_VERTEX_CONSTANT) return 0;
  bool walks_text =
      (vertex->op >= PQ_OP_LENGTH && vertex->op <= PQ_OP_REPLACE) || vertex->op == PQ_OP_DATE_CALL;
  uint32_t cost = walks_text ? 16 : vertex->op == PQ_OP_MAY_JOIN ? 4 : 1;
  if (vertex->op == PQ_OP_REGEXP)
    cost = 256; /* so that filters which the GPU can finish go first */
  for (int i = 0; i < 3; i++) cost += self->vertices[vertex->operands[i]].cost;
  return PQ_MIN(cost, MOST_COST);
}

/* ---- One vertex for each operation */

/* Unlike pq_cell_equal(), this tells 1 from 1.0, and 0.0 from -0.0. */
static bool is_same_cell(pq_cell a, pq_cell b) {
  if (a.type != b.type) return false;
  return pq_cell_has_bytes(a) ? pq_cell_equal(a, b) : a.integer == b.integer;
}

static bool is_same(const pq_vertex *a, const pq_vertex *b) {
  if (a->hash != b->hash || a->op != b->op || a->index != b->index || a->count != b->count ||
      memcmp(a->operands, b->operands, sizeof a->operands) != 0) {
    return false;
  }
  for (uint32_t i = 0; a->cells && i < a->count; i++) {
    if (!is_same_cell(a->cells[i], b->cells[i])) return false;
  }
  return true;
}

static uint32_t hash_of(const pq_vertex *vertex) {
  uint64_t hash = pq_hash_word(0, (uint64_t)vertex->op << 32 | vertex->index);
  for (int i = 0; i < 3; i++) hash = pq_hash_word(hash, vertex->operands[i]);
  for (uint32_t i = 0; vertex->cells && i < vertex->count; i++) {
    hash = pq_cell_hash(hash, vertex->cells[i]);
  }
  return (uint32_t)hash;
}

/* The bucket that has this vertex, or the empty one where it belongs. Vertex 0 is in none. */
static uint32_t *find(const pq_graph *self, const pq_vertex *vertex) {
  for (size_t i = vertex->hash;; i++) {
    uint32_t *bucket = &self->buckets[i & (self->bucket_count - 1)];
    if (!*bucket || is_same(&self->vertices[*bucket], vertex)) return bucket;
  }
}

static bool make_room(pq_graph *self) {
  if (!pq_grow((void *)&self->vertices, &self->capacity, self->count + 1, sizeof(pq_vertex))) {
    return false;
  }
  if (self->count < self->bucket_count / 2) return true;
  size_t bucket_count = PQ_MAX(self->bucket_count * 2, FIRST_BUCKETS);
  uint32_t *buckets = pq_calloc(bucket_count, sizeof *buckets);
  if (!buckets) return false;
  pq_free(self->buckets);
  self->buckets = buckets;
  self->bucket_count = bucket_count;
  for (uint32_t i = 1; i < self->count; i++) *find(self, &self->vertices[i]) = i;
  return true;
}

static uint32_t intern(pq_graph *self, pq_vertex vertex) {
  if (!pq_report_allocation(self->report, make_room(self))) return 0;
  vertex.hash = hash_of(&vertex);
  uint32_t *bucket = find(self, &vertex);
  if (*bucket) return *bucket;
  vertex.types = (uint8_t)types_of(self, &vertex);
  vertex.cost = cost_of(self, &vertex);
  vertex.stamp = 0;
  self->vertices[self->count] = vertex;
  return *bucket = self->count++;
}

uint32_t pq_graph_constant(pq_graph *self, pq_cell cell) {
  if (cell.type == PQ_CELL_NULL || !pq_report_is_clean(self->report)) return 0;
  pq_cell *kept = pq_graph_allocate(self, &self->scratch, 1, sizeof cell);
  if (!kept) return 0;
  *kept = cell;
  if (pq_cell_has_bytes(cell)) {
    uint8_t *bytes = pq_graph_allocate(self, self->arena, (size_t)cell.size + PQ_CELL_PADDING, 1);
    if (!bytes) return 0;
    kept->bytes = memcpy(bytes, cell.bytes, cell.size);
  }
  return intern(self, (pq_vertex){.op = PQ_VERTEX_CONSTANT, .cells = kept, .count = 1});
}

const char *pq_graph_text(const pq_graph *self, uint32_t vertex) {
  const pq_cell *cell = pq_graph_value(self, vertex);
  if (!cell || cell->type != PQ_CELL_TEXT || memchr(cell->bytes, 0, cell->size)) return NULL;
  return (const char *)cell->bytes;
}

/* ---- Folding */

/* The types that a conversion leaves as they are; 0 for any other op. */
static unsigned unchanged_by(const pq_vertex *vertex) {
  unsigned op = vertex->op;
  if (op == PQ_OP_CAST) return types_after_cast(vertex->index);
  if (op == PQ_OP_TRUTH) return PQ_MAY_BE_BOOLEAN;
  if (op == PQ_OP_NUMBER || op == PQ_OP_SUMMAND) return PQ_MAY_BE_NUMBER;
  if (op == PQ_OP_WHOLE || op == PQ_OP_TIME_KEY || op == PQ_OP_OBSERVE) return PQ_MAY_BE_INTEGER;
  if (op == PQ_OP_AS_NUMERIC || op == PQ_OP_SORT_KEY) return PQ_MAY_BE_NUMBER | PQ_MAY_BE_BLOB;
  return op == PQ_OP_AS_TEXT ? PQ_MAY_BE_TEXT | PQ_MAY_BE_BLOB : 0;
}

/* An overflow is not folded: it is an error only if a row gets to it. Nor is a bad observation. */
static uint32_t fold(pq_graph *self, const pq_vertex *vertex, const pq_cell *const values[3]) {
  if (vertex->op == PQ_OP_OBSERVE && !pq_is_observation(*values[0])) return intern(self, *vertex);
  pq_step step = {.op = vertex->op, .index = vertex->index, .count = vertex->count};
  pq_cell result = pq_cell_null();
  self->report->status = pq_stepper_apply(&self->stepper, &step, vertex->cells, *values[0],
                                          *values[1], *values[2], &result, self->report->error);
  if (!pq_report_is_clean(self->report)) return 0;
  return pq_cell_is_value(result) ? pq_graph_constant(self, result) : intern(self, *vertex);
}

/* Whether it may take a blob for text or for a number, or make one of those into a blob. */
static bool may_recode(const pq_graph *self, const pq_vertex *vertex) {
  unsigned op = vertex->op;
  if (op == PQ_OP_CAST && vertex->index == PQ_CAST_TO_BLOB) return true;
  bool reads_text = (op >= PQ_OP_TRUTH && op <= PQ_OP_SUMMAND) || op == PQ_OP_ABS ||
                    (op >= PQ_OP_SUBSTR && op <= PQ_OP_UPPER) || op == PQ_OP_LIKE ||
                    op == PQ_OP_GLOB ||
                    (op >= PQ_OP_CONCATENATE && op <= PQ_OP_DATE_CALL && op != PQ_OP_TYPEOF);
  for (int i = op == PQ_OP_SUBSTR; reads_text && i < 3; i++) {
    bool describes_call = op == PQ_OP_DATE_CALL && i == 1;
    if (!describes_call && pq_graph_may_be(self, vertex->operands[i], PQ_MAY_BE_BLOB)) return true;
  }
  return false;
}

/* No rule here looks inside an operand, which may be a key of GROUP BY. */
uint32_t pq_graph_add(pq_graph *self, pq_vertex vertex) {
  if (!pq_report_is_clean(self->report)) return 0;
  if (vertex.op == PQ_OP_READ || vertex.op == PQ_OP_MAY_JOIN || vertex.op == PQ_OP_TAG ||
      vertex.op >= PQ_VERTEX_CONSTANT)
    return intern(self, vertex);
  const uint32_t *operands = vertex.operands;
  unsigned unchanged = unchanged_by(&vertex);
  if (unchanged && !pq_graph_may_be(self, operands[0], ~unchanged)) return operands[0];
  if (self->is_utf16 && may_recode(self, &vertex)) {
    pq_report_refusal(self->report, NULL, "converting to or from a blob in a UTF-16 database");
    return 0;
  }

  const pq_cell *values[3];
  for (int i = 0; i < 3; i++) values[i] = pq_graph_value(self, operands[i]);
  if (values[0] && vertex.op == PQ_OP_CHOOSE) return operands[values[0]->integer ? 1 : 2];
  if (values[0] && vertex.op == PQ_OP_COALESCE) return operands[operands[0] ? 0 : 1];
  return values[0] && values[1] && values[2] ? fold(self, &vertex, values) : intern(self, vertex);
}

void pq_graph_start(pq_graph *self) {
  static const pq_cell null = {.type = PQ_CELL_NULL};
  if (!pq_report_allocation(self->report, make_room(self))) return;
  self->vertices[self->count++] = (pq_vertex){.op = PQ_VERTEX_CONSTANT, .cells = &null, .count = 1};
}

void pq_graph_free(pq_graph *self) {
  pq_stepper_clear(&self->stepper);
  pq_free(self->vertices);
  pq_free(self->buckets);
  pq_free(self->walked);
  pq_arena_free(&self->scratch);
}
