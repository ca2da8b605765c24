#include "exec/scanning/json_cells.h"

#include "base/memory.h"
#include "column/cell_copy.h"
#include "value/nested.h"

enum { FIRST_SIZE = 4096 };

/* It starts on the stack, which is enough for nearly every value. */
typedef struct draft {
  pq_json json; /* first, so that grow() can find the draft */
  char *taken;
} draft;

static bool grow(pq_json *json, size_t room) {
  draft *self = (draft *)json;
  size_t used = pq_json_size(json), size = 2 * used + room;
  char *larger = pq_malloc(size + PQ_CELL_PADDING);
  if (!larger) {
    json->status = pq_no_memory(json->error);
    return false;
  }
  memcpy(larger, json->start, used);
  pq_free(self->taken);
  json->start = self->taken = larger;
  json->at = larger + used;
  json->end = larger + size;
  return true;
}

static pq_status read_back(const pq_json_source *self, const pq_json *json, pq_fallback *fallback,
                           pq_arena *arena, pq_cell *out) {
  const char *text = json->start;
  size_t size = pq_json_size(json);
  if (self->is_text || *text == '[' || *text == '{')
    return pq_cell_copy(PQ_CELL_TEXT, text, size, arena, out, json->error);
  if (*text == '"' && !memchr(text, '\\', size))
    return pq_cell_copy(PQ_CELL_TEXT, text + 1, size - 2, arena, out, json->error);
  return fallback->read_json(fallback,
                             pq_cell_bytes(PQ_CELL_TEXT, (const uint8_t *)text, (uint32_t)size),
                             arena, out, json->error);
}

pq_status pq_json_source_read(const pq_json_source *self, const pq_vector *vector, uint32_t row,
                              pq_fallback *fallback, pq_arena *arena, pq_cell *out,
                              pq_error *error) {
  *out = pq_cell_null();
  if (self->is_absent || !pq_bit_is_set(vector->array.validity, row)) return PQ_OK;
  const uint32_t *slots = (const uint32_t *)(const void *)vector->array.values;
  uint32_t slot = vector->rule.kind == PQ_RULE_NESTED ? slots[row] : row;
  char first[FIRST_SIZE + PQ_CELL_PADDING];
  draft text = {.json = {.start = first,
                         .at = first,
                         .end = first + FIRST_SIZE,
                         .limit = PQ_MIN(self->length_limit, INT32_MAX),
                         .grow = grow,
                         .error = error}};
  bool is_written = pq_nested_write(&text.json, &self->shape, slot) && pq_json_fits(&text.json, 0);
  pq_status status =
      is_written ? read_back(self, &text.json, fallback, arena, out) : text.json.status;
  pq_free(text.taken);
  return status;
}
