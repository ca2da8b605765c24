/* A VARIANT is two byte strings, both little-endian.
 *
 * Metadata: a header (version 1 in bits 0 to 3, the size of a number less 1 in bits 6 and 7), the
 * count of keys, one more offset than that, and the keys.
 * Value: a header whose low two bits give the basic type, and whose other six give a primitive's
 * type, a short string's length, or the sizes of a container's numbers. A container has a count,
 * for an object the numbers of its keys, one more offset than the count, and its values.
 *
 * Shredding moves values to typed columns, and leaves the rest in this encoding. */
#include "value/variant.h"

#include <stdlib.h>

#include "base/memory.h"

#define NOINLINE __attribute__((noinline))

enum { PRIMITIVE, SHORT_STRING, OBJECT, ARRAY };
enum { TYPE_NULL, TYPE_TRUE, TYPE_FALSE, TYPE_BINARY = 15, TYPE_STRING = 16 };

/* A limit on the values written. Offsets can point many values at the same bytes, and so make an
 * endless text of a short VARIANT. */
enum { VALUES_PER_BYTE = 16 };

typedef struct span {
  const uint8_t *data;
  size_t size;
} span;

typedef struct reader {
  pq_json *json;
  pq_mapping mapping;
  const uint8_t *key_offsets;
  unsigned key_offset_size;
  uint32_t key_count;
  span keys;
  uint64_t values_left;
} reader;

typedef struct container {
  uint32_t count;
  unsigned id_size, offset_size;
  const uint8_t *ids, *offsets;
  span values;
} container;

typedef struct member {
  span key;
  uint32_t index;
} member;

static bool damaged(const reader *self, const char *cause) {
  return pq_json_fail(self->json, PQ_CORRUPT, "the VARIANT is damaged: %s", cause);
}

static bool cut_short(const reader *self) { return damaged(self, "a value is cut short"); }

/* Item `index` of an array of numbers of 1 to 4 bytes. */
static uint32_t number_at(const uint8_t *numbers, size_t index, unsigned size) {
  uint32_t number = 0;
  memcpy(&number, numbers + index * size, sizeof number); /* arrays are padded */
  return number & (uint32_t)((1ULL << 8 * size) - 1);
}

/* Take `size` bytes from the front; NULL if there are fewer. */
static const uint8_t *take(span *from, uint64_t size) {
  if (size > from->size) return NULL;
  from->data += size;
  from->size -= size;
  return from->data - size;
}

static span cell_bytes(const pq_shape *cell, size_t slot) {
  uint32_t size = 0;
  const uint8_t *data = pq_array_string(cell->array, slot, &size);
  return (span){data, size};
}

static bool read_metadata(reader *self, span bytes) {
  const uint8_t *header = take(&bytes, 1);
  if (header && (*header & 15) != 1) {
    return pq_json_fail(self->json, PQ_UNSUPPORTED, "the VARIANT has the unknown version %d",
                        *header & 15);
  }
  unsigned size = self->key_offset_size = header ? (*header >> 6) + 1U : 1;
  const uint8_t *count = take(&bytes, size);
  if (!count) return damaged(self, "its metadata is cut short");
  self->key_count = number_at(count, 0, size);
  self->key_offsets = take(&bytes, (self->key_count + 1ULL) * size);
  self->keys = bytes;
  return self->key_offsets || self->key_count == 0 || damaged(self, "its metadata is cut short");
}

/* ---- Primitives */

/* Each is read as the Parquet type that it is shredded to. */
static const pq_node primitives[] = {
#define LEAF(type, size, ...)                                                           \
  {                                                                                     \
    .is_leaf = true, .physical = PQ_##type, .width = (size), .logical = { __VA_ARGS__ } \
  }
    [3] = LEAF(INT64, 1, PQ_LOGICAL_NONE, .scale = 0),
    [4] = LEAF(INT64, 2, PQ_LOGICAL_NONE, .scale = 0),
    [5] = LEAF(INT32, 4, PQ_LOGICAL_NONE, .scale = 0),
    [6] = LEAF(INT64, 8, PQ_LOGICAL_NONE, .scale = 0),
    [7] = LEAF(DOUBLE, 8, PQ_LOGICAL_NONE, .scale = 0),
    [8] = LEAF(INT32, 4, PQ_LOGICAL_DECIMAL, .precision = 9),
    [9] = LEAF(INT64, 8, PQ_LOGICAL_DECIMAL, .precision = 18),
    [10] = LEAF(FIXED_LEN_BYTE_ARRAY, 16, PQ_LOGICAL_DECIMAL, .precision = 38),
    [11] = LEAF(INT32, 4, PQ_LOGICAL_DATE, .scale = 0),
    [12] = LEAF(INT64, 8, PQ_LOGICAL_TIMESTAMP, .unit = PQ_MICROS),
    [13] = LEAF(INT64, 8, PQ_LOGICAL_TIMESTAMP, .unit = PQ_MICROS),
    [14] = LEAF(FLOAT, 4, PQ_LOGICAL_NONE, .scale = 0),
    [17] = LEAF(INT64, 8, PQ_LOGICAL_TIME, .unit = PQ_MICROS),
    [18] = LEAF(INT64, 8, PQ_LOGICAL_TIMESTAMP, .unit = PQ_NANOS),
    [19] = LEAF(INT64, 8, PQ_LOGICAL_TIMESTAMP, .unit = PQ_NANOS),
    [20] = LEAF(FIXED_LEN_BYTE_ARRAY, 16, PQ_LOGICAL_UUID, .scale = 0),
#undef LEAF
};

static NOINLINE bool write_fixed(const reader *self, unsigned type, span bytes) {
  pq_node node = primitives[type];
  bool is_decimal = node.logical.kind == PQ_LOGICAL_DECIMAL;
  const uint8_t *payload = take(&bytes, node.width + is_decimal);
  if (!payload) return cut_short(self);
  if (is_decimal) node.logical.scale = *payload++;
  if (node.logical.scale > 38) return damaged(self, "a decimal's scale is over 38");

  uint8_t cell[16];
  memset(cell, payload[node.width - 1] & 0x80 ? 0xFF : 0, sizeof cell); /* extends the sign */
  bool is_reversed = is_decimal && node.physical == PQ_FIXED_LEN_BYTE_ARRAY;
  for (uint32_t i = 0; i < node.width; i++) cell[i] = payload[is_reversed ? 15 - i : i];
  pq_rule rule = pq_rule_for(&node, &self->mapping);
  return pq_json_cell(self->json, &rule, &(pq_array){.count = 1, .values = cell}, 0);
}

static bool write_primitive(const reader *self, unsigned type, span bytes) {
  pq_json *json = self->json;
  if (type == TYPE_NULL) return pq_json_literal(json, "null");
  if (type == TYPE_TRUE) return pq_json_literal(json, "true");
  if (type == TYPE_FALSE) return pq_json_literal(json, "false");
  if (type == TYPE_BINARY || type == TYPE_STRING) {
    const uint8_t *length = take(&bytes, 4);
    if (!length || number_at(length, 0, 4) > bytes.size) return cut_short(self);
    size_t size = number_at(length, 0, 4);
    return (type == TYPE_STRING ? pq_json_string : pq_json_hex)(json, bytes.data, size);
  }
  if (type < PQ_COUNT(primitives)) return write_fixed(self, type, bytes);
  return pq_json_fail(json, PQ_UNSUPPORTED, "the VARIANT holds the unknown type %u", type);
}

/* ---- Containers */

/* `bytes` is not empty. */
static bool read_container(const reader *self, span bytes, container *out) {
  unsigned header = *take(&bytes, 1);
  bool is_object = (header & 3) == OBJECT;
  unsigned count_size = header >> (is_object ? 6 : 4) & 1 ? 4 : 1;
  const uint8_t *count = take(&bytes, count_size);
  if (!count) return cut_short(self);
  out->count = number_at(count, 0, count_size);
  out->offset_size = (header >> 2 & 3) + 1;
  out->id_size = is_object ? (header >> 4 & 3) + 1 : 0;
  out->ids = take(&bytes, (uint64_t)out->count * out->id_size);
  out->offsets = take(&bytes, (out->count + 1ULL) * out->offset_size);
  if (!out->ids || !out->offsets) return cut_short(self);
  out->values = (span){bytes.data, number_at(out->offsets, out->count, out->offset_size)};
  return out->values.size <= bytes.size || cut_short(self);
}

/* From the value's start to the container's end; empty if the offset lies outside. */
static span value_at(const container *from, uint32_t index) {
  span rest = from->values;
  if (!take(&rest, number_at(from->offsets, index, from->offset_size))) rest.size = 0;
  return rest;
}

static bool read_key(const reader *self, const container *object, uint32_t index, span *out) {
  uint32_t id = number_at(object->ids, index, object->id_size);
  if (id >= self->key_count) return damaged(self, "a key is not in its metadata");
  uint32_t start = number_at(self->key_offsets, id, self->key_offset_size);
  uint32_t end = number_at(self->key_offsets, id + 1ULL, self->key_offset_size);
  if (start > end || end > self->keys.size) return damaged(self, "a key lies outside its metadata");
  *out = (span){self->keys.data + start, end - start};
  return true;
}

static int compare(span left, span right) {
  int order = memcmp(left.data, right.data, PQ_MIN(left.size, right.size));
  return order ? order : (left.size > right.size) - (left.size < right.size);
}

static int order_members(const void *a, const void *b) {
  return compare(((const member *)a)->key, ((const member *)b)->key);
}

/* Keys should be stored in byte order, and then *out stays NULL. But Java orders by UTF-16, and
 * some writers not at all. The caller frees *out. */
static NOINLINE bool sort_members(const reader *self, const container *object, member **out) {
  span last = {0}, key = {0};
  uint64_t size = 0;
  bool is_sorted = true;
  for (uint32_t i = 0; i < object->count; i++, last = key) {
    if (!read_key(self, object, i, &key) || !pq_json_fits(self->json, size += key.size))
      return false;
    is_sorted = is_sorted && (i == 0 || compare(last, key) < 0);
  }
  if (is_sorted) return true;
  if (object->count > self->key_count) return damaged(self, "an object has a key twice");

  member *members = *out = pq_calloc(object->count, sizeof *members);
  if (!members) return pq_json_fail(self->json, PQ_NO_MEMORY, "out of memory");
  for (uint32_t i = 0; i < object->count; i++) {
    members[i].index = i;
    if (!read_key(self, object, i, &members[i].key)) return false;
  }
  qsort(members, object->count, sizeof *members, order_members);
  for (uint32_t i = 1; i < object->count; i++) {
    if (compare(members[i - 1].key, members[i].key) == 0) {
      return damaged(self, "an object has a key twice");
    }
  }
  return true;
}

static bool write_encoded(reader *self, span bytes, unsigned depth);
static bool write_shredded(reader *self, const pq_shape *shape, size_t slot);

/* A field with neither a value nor a typed value is not in the object. */
static bool write_shredded_field(reader *self, const pq_shape *field, size_t slot) {
  if (!pq_shape_has_value(field, slot) || (!pq_shape_has_value(&field->children[0], slot) &&
                                           !pq_shape_has_value(&field->children[1], slot))) {
    return true;
  }
  return pq_json_put(self->json, field->label, field->label_size) &&
         write_shredded(self, field, slot) && pq_json_literal(self->json, ",");
}

/* Merge the encoded members with the shredded ones, if there are any. */
static bool write_object(reader *self, const container *object, const pq_shape *typed, size_t slot,
                         unsigned depth) {
  pq_json *json = self->json;
  member *sorted = NULL;
  uint32_t next = 0, field_count = typed ? typed->child_count : 0;
  bool ok = sort_members(self, object, &sorted) && pq_json_literal(json, "{");
  for (uint32_t i = 0; ok && i < object->count; i++) {
    uint32_t index = sorted ? sorted[i].index : i;
    span key = {0};
    ok = read_key(self, object, index, &key);
    for (; ok && next < field_count; next++) {
      const pq_node *node = typed->children[next].node;
      int order = compare((span){(const uint8_t *)node->name, node->name_size}, key);
      if (order > 0) break;
      ok = order < 0 ? write_shredded_field(self, &typed->children[next], slot)
                     : damaged(self, "a shredded field is also in the object's value");
    }
    ok = ok && pq_json_string(json, key.data, key.size) && pq_json_literal(json, ":") &&
         write_encoded(self, value_at(object, index), depth + 1) && pq_json_literal(json, ",");
  }
  for (; ok && next < field_count; next++) {
    ok = write_shredded_field(self, &typed->children[next], slot);
  }
  pq_free(sorted);
  return ok && pq_json_close(json, '}');
}

static bool write_encoded(reader *self, span bytes, unsigned depth) {
  pq_json *json = self->json;
  if (bytes.size == 0) return cut_short(self);
  if (self->values_left-- == 0) return damaged(self, "its values overlap");
  unsigned basic = bytes.data[0] & 3, detail = bytes.data[0] >> 2;
  span rest = {bytes.data + 1, bytes.size - 1};
  if (basic == PRIMITIVE) return write_primitive(self, detail, rest);
  if (basic == SHORT_STRING) {
    return detail <= rest.size ? pq_json_string(json, rest.data, detail) : cut_short(self);
  }
  if (depth == PQ_MAX_VARIANT_DEPTH) {
    return pq_json_fail(json, PQ_TOO_BIG, "the VARIANT is nested more than %d levels deep",
                        PQ_MAX_VARIANT_DEPTH);
  }
  container items;
  if (!read_container(self, bytes, &items)) return false;
  if (basic == OBJECT) return write_object(self, &items, NULL, 0, depth);
  bool ok = pq_json_literal(json, "[");
  for (uint32_t i = 0; ok && i < items.count; i++) {
    ok = write_encoded(self, value_at(&items, i), depth + 1) && pq_json_literal(json, ",");
  }
  return ok && pq_json_close(json, ']');
}

/* ---- Shredding */

static bool write_shredded(reader *self, const pq_shape *shape, size_t slot) {
  pq_json *json = self->json;
  if (!pq_shape_has_value(shape, slot)) return pq_json_literal(json, "null");
  const pq_shape *value = &shape->children[0], *typed = &shape->children[1];
  bool has_value = pq_shape_has_value(value, slot);
  span bytes = has_value ? cell_bytes(value, slot) : (span){0};
  self->values_left += VALUES_PER_BYTE * bytes.size;

  if (!pq_shape_has_value(typed, slot)) {
    return has_value ? write_encoded(self, bytes, 0) : pq_json_literal(json, "null");
  }
  if (typed->kind == PQ_SHAPE_STRUCT) {
    container rest = {0};
    if (has_value && (bytes.size == 0 || (bytes.data[0] & 3) != OBJECT)) {
      return damaged(self, "it has shredded fields, but its value is not an object");
    }
    return (!has_value || read_container(self, bytes, &rest)) &&
           write_object(self, &rest, typed, slot, 0);
  }
  if (has_value) return damaged(self, "it has both a value and a typed value");
  if (typed->kind == PQ_SHAPE_CELL) return pq_json_cell(json, &typed->rule, typed->array, slot);

  bool ok = pq_json_literal(json, "[");
  if (typed->kind == PQ_SHAPE_LIST) {
    for (size_t i = typed->offsets[slot]; ok && i < typed->offsets[slot + 1]; i++) {
      ok = write_shredded(self, typed->children, i) && pq_json_literal(json, ",");
    }
  }
  return ok && pq_json_close(json, ']');
}

bool pq_variant_write(pq_json *json, const pq_shape *shape, size_t slot) {
  reader self = {.json = json, .mapping = shape->rule.mapping};
  const pq_shape *metadata = &shape->children[0];
  if (!pq_shape_has_value(metadata, slot)) return damaged(&self, "it has no metadata");
  return read_metadata(&self, cell_bytes(metadata, slot)) &&
         write_shredded(&self, &shape->children[1], slot);
}
