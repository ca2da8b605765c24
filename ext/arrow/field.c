/* From a Parquet node to its Arrow field, as pyarrow has it: first the type that the Parquet schema
 * gives, then what the stored schema adds where that changes no value. */
#include "arrow/field.h"

#include <stdio.h>

#include "base/memory.h"
#include "value/shape.h"
#include "value/utf8.h"

#define FIELD_ID "PARQUET:field_id"

enum { DECIMAL128_DIGITS = 38, DECIMAL256_DIGITS = 76 };

typedef struct maker {
  const pq_node *top;
  pq_mapping mapping;
  pq_arena *arena;
  pq_error *error;
  size_t departures; /* fields so far whose type is not the stored one */
} maker;

/* What a node is asked to be. A repeated one is both a list and that list's element. */
typedef enum role { AS_FIELD, AS_ELEMENT, AS_ENTRIES } role;

static pq_status make(maker *self, const pq_node *node, role as, const pq_stored_field *stored,
                      pq_arrow_field *out);

static bool is_stored_as(const pq_stored_field *stored, pq_stored_type type) {
  return stored && stored->type == type;
}

/* ---- Leaves */

static pq_status keep_format(const maker *self, const char *format, pq_arrow_field *out) {
  out->format = pq_arena_text(self->arena, format, strlen(format));
  return out->format ? PQ_OK : pq_no_memory(self->error);
}

static void resize(const pq_node *node, uint32_t width, pq_arrow_field *out) {
  out->cast = (pq_cast){width == node->width ? PQ_CAST_NONE : PQ_CAST_RESIZE, width, 0};
}

static void make_integer(const pq_node *node, const pq_stored_field *stored, pq_arrow_field *out) {
  static const char *const formats[2][9] = {{[1] = "C", [2] = "S", [4] = "I", [8] = "L"},
                                            {[1] = "c", [2] = "s", [4] = "i", [8] = "l"}};
  static const char *const durations[] = {"tDs", "tDm", "tDu", "tDn"};
  uint32_t width = node->width;
  bool is_signed = true;
  if (node->logical.kind == PQ_LOGICAL_INTEGER) {
    uint32_t declared = node->logical.bit_width / 8U;
    is_signed = node->logical.is_signed || (width == 8 && declared < 8);
    if (width == 4) width = PQ_MIN(width, declared);
  }
  out->format = formats[is_signed][width];
  resize(node, width, out);
  for (size_t i = 0; stored && width == 8 && is_signed && i < PQ_COUNT(durations); i++) {
    if (strcmp(stored->format, durations[i]) == 0) out->format = durations[i];
  }
}

static pq_status make_decimal(const maker *self, const pq_node *node, const pq_stored_field *stored,
                              pq_arrow_field *out) {
  int32_t precision = node->logical.precision, scale = node->logical.scale;
  if (precision < 1) precision = node->width > 16 ? DECIMAL256_DIGITS : DECIMAL128_DIGITS;
  if (precision > DECIMAL256_DIGITS) {
    char path[256];
    return pq_fail(self->error, PQ_UNSUPPORTED,
                   "column \"%s\": its decimals have %d digits, and Arrow's have at most %d",
                   pq_node_path(node, path), precision, DECIMAL256_DIGITS);
  }
  bool is_integer = node->physical == PQ_INT32 || node->physical == PQ_INT64;
  uint32_t width = precision > DECIMAL128_DIGITS ? 32 : 16;
  if (is_stored_as(stored, PQ_STORED_DECIMAL) && stored->precision == precision &&
      stored->scale == scale && (!is_integer || stored->width >= node->width)) {
    width = stored->width;
  }
  out->precision = precision;
  out->scale = scale;
  out->cast = (pq_cast){PQ_CAST_BIG_ENDIAN, width, 0};
  if (is_integer) resize(node, width, out);

  char format[48];
  int size = snprintf(format, sizeof format, "d:%d,%d", precision, scale);
  if (width != 16) snprintf(format + size, sizeof format - (size_t)size, ",%u", width * 8);
  return keep_format(self, format, out);
}

static pq_status make_timestamp(const maker *self, const pq_node *node,
                                const pq_stored_field *stored, pq_arrow_field *out) {
  static const uint32_t nanos_in[] = {1000000000, 1000000, 1000, 1};
  pq_time_unit unit = node->logical.unit;
  pq_bytes zone = {(const uint8_t *)"UTC", node->logical.is_utc ? 3 : 0};
  if (node->physical == PQ_INT96) {
    unit = self->mapping.times_as_integers ? self->mapping.time_unit : PQ_NANOS;
    out->cast = (pq_cast){PQ_CAST_INT96, 8, nanos_in[unit]};
  } else if (node->physical == PQ_FIXED_LEN_BYTE_ARRAY) {
    if (self->mapping.times_as_integers) unit = PQ_MIN(unit, self->mapping.time_unit);
    out->cast = (pq_cast){PQ_CAST_WIDE, 8, nanos_in[unit] / nanos_in[node->logical.unit]};
  }
  if (zone.size > 0 && stored && stored->zone.size > 0) zone = stored->zone;
  char format[264];
  snprintf(format, sizeof format, "ts%c:%.*s", "smun"[unit], (int)zone.size,
           (const char *)zone.data);
  return keep_format(self, format, out);
}

static void make_time(const pq_node *node, pq_arrow_field *out) {
  if (node->logical.unit == PQ_MILLIS) {
    out->format = node->width == 4 ? "ttm" : "l"; /* Arrow has no 64-bit time in milliseconds */
  } else {
    out->format = node->logical.unit == PQ_MICROS ? "ttu" : "ttn";
    resize(node, 8, out);
  }
}

static void make_strings(const maker *self, const pq_node *node, const pq_stored_field *stored,
                         pq_arrow_field *out) {
  pq_logical_kind kind = node->logical.kind;
  bool is_text = kind == PQ_LOGICAL_STRING || kind == PQ_LOGICAL_JSON;
  bool is_large = is_stored_as(stored, is_text ? PQ_STORED_LARGE_UTF8 : PQ_STORED_LARGE_BINARY);
  if (self->mapping.binary_as_text && (kind == PQ_LOGICAL_NONE || kind == PQ_LOGICAL_ENUM)) {
    is_text = true;
  }
  static const char *const formats[2][2] = {{"z", "Z"}, {"u", "U"}};
  out->format = formats[is_text][is_large];
  out->cast = (pq_cast){PQ_CAST_STRINGS, is_large ? 8 : 4, 0};
}

/* Not inlined, since its large frame would then be taken at every level of nesting. */
static __attribute__((noinline)) pq_status make_leaf(const maker *self, const pq_node *node,
                                                     const pq_stored_field *stored,
                                                     pq_arrow_field *out) {
  char text[256];
  if (node->problem) {
    return pq_fail(self->error, PQ_UNSUPPORTED, "column \"%s\": %s", pq_node_path(node, text),
                   node->problem);
  }
  pq_logical_kind kind = node->logical.kind;
  out->kind = PQ_FIELD_LEAF;
  out->physical = node->physical;
  out->cast = (pq_cast){PQ_CAST_NONE, node->width, 0};
  if (kind == PQ_LOGICAL_NULL) {
    out->kind = PQ_FIELD_NULL;
    out->format = "n";
  } else if (kind == PQ_LOGICAL_DECIMAL) {
    return make_decimal(self, node, stored, out);
  } else if (kind == PQ_LOGICAL_TIMESTAMP || node->physical == PQ_INT96) {
    return make_timestamp(self, node, stored, out);
  } else if (kind == PQ_LOGICAL_TIME) {
    make_time(node, out);
  } else if (kind == PQ_LOGICAL_DATE) {
    out->format = "tdD";
  } else if (kind == PQ_LOGICAL_FLOAT16) {
    out->format = "e";
  } else if (node->physical == PQ_BOOLEAN) {
    out->format = "b";
    out->cast = (pq_cast){PQ_CAST_BITS, 0, 0};
  } else if (node->physical == PQ_INT32 || node->physical == PQ_INT64) {
    make_integer(node, stored, out);
  } else if (node->physical == PQ_FLOAT || node->physical == PQ_DOUBLE) {
    out->format = node->physical == PQ_FLOAT ? "f" : "g";
  } else if (node->physical == PQ_BYTE_ARRAY) {
    make_strings(self, node, stored, out);
  } else {
    snprintf(text, sizeof text, "w:%u", node->width);
    return keep_format(self, text, out);
  }
  return PQ_OK;
}

/* ---- Groups */

static pq_status add_children(const maker *self, uint32_t count, pq_arrow_field *out) {
  if (count == 0) return PQ_OK;
  out->children = pq_arena_alloc(self->arena, count, sizeof *out->children);
  if (!out->children) return pq_no_memory(self->error);
  out->child_count = count;
  return PQ_OK;
}

/* `notes` is NULL, or has the stored schema's field for each of the group's fields. */
static pq_status make_struct(maker *self, const pq_node *group, const pq_stored_field *notes,
                             pq_arrow_field *out) {
  out->kind = PQ_FIELD_STRUCT;
  out->format = "+s";
  bool binary_as_text = self->mapping.binary_as_text;
  if (group->logical.kind == PQ_LOGICAL_VARIANT) self->mapping.binary_as_text = false;
  pq_status status = add_children(self, group->child_count, out);
  const pq_node *node = group->first_child;
  for (uint32_t i = 0; status == PQ_OK && i < out->child_count; i++, node = node->next_sibling) {
    status = make(self, node, AS_FIELD, notes ? &notes[i] : NULL, &out->children[i]);
  }
  self->mapping.binary_as_text = binary_as_text;
  return status;
}

static const pq_stored_field *stored_element(const pq_stored_field *list) {
  bool is_list = is_stored_as(list, PQ_STORED_LIST) || is_stored_as(list, PQ_STORED_LARGE_LIST) ||
                 is_stored_as(list, PQ_STORED_FIXED_LIST) || is_stored_as(list, PQ_STORED_MAP) ||
                 is_stored_as(list, PQ_STORED_LIST_VIEW) ||
                 is_stored_as(list, PQ_STORED_LARGE_LIST_VIEW);
  return is_list && list->child_count == 1 ? list->children : NULL;
}

static pq_status make_list(maker *self, const pq_node *repeated, role as,
                           const pq_stored_field *stored, pq_arrow_field *out) {
  bool is_large =
      is_stored_as(stored, PQ_STORED_LARGE_LIST) || is_stored_as(stored, PQ_STORED_LARGE_LIST_VIEW);
  if (as == AS_ENTRIES) is_large = false;
  out->kind = PQ_FIELD_LIST;
  out->format = is_large ? "+L" : "+l";
  out->cast.width = is_large ? 8 : 4;
  out->offsets_level = repeated->leaf_count > 0 ? repeated->definition_level : 0;
  pq_status status = add_children(self, 1, out);
  if (status != PQ_OK) return status;
  const pq_node *element = as == AS_FIELD ? repeated->first_child : repeated;
  return make(self, element, as, stored_element(stored), out->children);
}

/* An Arrow map's key is never null. Where it may be, the map stays a list of structs. */
static pq_status make_map(maker *self, const pq_node *pair, const pq_stored_field *stored,
                          pq_arrow_field *out) {
  pq_status status = make_list(self, pair, AS_ENTRIES, stored, out);
  if (status != PQ_OK) return status;
  const pq_node *key = pair->first_child;
  if (key->repetition != PQ_OPTIONAL && key->logical.kind != PQ_LOGICAL_NULL) {
    out->format = "+m";
    out->has_sorted_keys = stored && stored->has_sorted_keys;
  }
  return PQ_OK;
}

static pq_status make_type(maker *self, const pq_node *node, role as, const pq_stored_field *stored,
                           pq_arrow_field *out) {
  if (as == AS_ENTRIES) { /* writers rename a map's key and value */
    bool is_pair = is_stored_as(stored, PQ_STORED_STRUCT) && stored->child_count == 2;
    return make_struct(self, node, is_pair ? stored->children : NULL, out);
  }
  if (as == AS_FIELD && node->repetition == PQ_REPEATED) {
    return make_list(self, node, AS_ELEMENT, stored, out);
  }
  if (node->is_leaf) return make_leaf(self, node, stored, out);

  const pq_node *pair = pq_repeated_of_map(node);
  if (pair && pair->child_count == 2) return make_map(self, pair, stored, out);
  const pq_node *repeated = pair ? pair : pq_repeated_of_list(node);
  if (repeated) {
    role inner = pq_repeated_is_element(repeated) ? AS_ELEMENT : AS_FIELD;
    return make_list(self, repeated, inner, stored, out);
  }
  bool is_noted = pq_stored_field_is_struct_of(stored, node);
  return make_struct(self, node, is_noted ? stored->children : NULL, out);
}

/* ---- Names and metadata */

/* Arrow's names are UTF-8, and end at a NUL. */
static pq_status set_name(const maker *self, const pq_node *node, pq_arrow_field *out) {
  const uint8_t *given = (const uint8_t *)node->name;
  size_t size = pq_utf8_mend(given, node->name_size, NULL);
  char *name = pq_arena_alloc(self->arena, size + 1, 1);
  if (!name) return pq_no_memory(self->error);
  pq_utf8_mend(given, node->name_size, (uint8_t *)name);
  for (size_t i = 0; i < size; i++) {
    if (name[i] == '\0') name[i] = '_';
  }
  name[size] = '\0';
  out->name = name;
  return PQ_OK;
}

static bool has_stored_type(const pq_arrow_field *field, const pq_stored_field *stored) {
  if (!stored || stored->child_count != field->child_count) return false;
  if (stored->type == PQ_STORED_DECIMAL) {
    return field->precision > 0 && field->precision == stored->precision &&
           field->scale == stored->scale && field->cast.width == stored->width;
  }
  size_t size = strlen(stored->format);
  if (strncmp(field->format, stored->format, size) != 0) return false;
  const char *rest = field->format + size;
  return stored->zone.size > 0 ? pq_bytes_spell(stored->zone, rest) : *rest == '\0';
}

/* The canonical extension type that an annotation stands for, or NULL. */
static const char *extension_of(const pq_node *node, const pq_arrow_field *field) {
  if (field->kind != PQ_FIELD_LEAF) return NULL;
  if (node->logical.kind == PQ_LOGICAL_UUID) return "arrow.uuid";
  bool is_json = node->logical.kind == PQ_LOGICAL_JSON && node->physical == PQ_BYTE_ARRAY;
  return is_json ? "arrow.json" : NULL;
}

static pq_key_value pair_of(const char *key, const char *value) {
  return (pq_key_value){{(const uint8_t *)key, strlen(key)},
                        {(const uint8_t *)value, strlen(value)}};
}

/* A consumer refuses an extension type over another type than its own, so the stored one is kept
 * only if the field `is_as_stored` all the way down. */
static pq_status set_metadata(const maker *self, const pq_node *node, const pq_stored_field *stored,
                              bool is_as_stored, pq_arrow_field *out) {
  enum { MOST_ADDED = 3 };
  const char *extension = extension_of(node, out);
  size_t stored_count = stored ? stored->pair_count : 0, count = 0;
  bool has_id = node->field_id >= 0;
  if (!extension && !has_id && stored_count == 0) return PQ_OK;
  pq_key_value *pairs = pq_calloc(stored_count + MOST_ADDED, sizeof *pairs);
  if (!pairs) return pq_no_memory(self->error);

  bool keeps_extension = false;
  for (size_t i = 0; is_as_stored && i < stored_count; i++) {
    if (pq_bytes_spell(stored->pairs[i].key, PQ_EXTENSION_NAME)) keeps_extension = true;
  }
  for (size_t i = 0; i < stored_count; i++) {
    pq_bytes key = stored->pairs[i].key;
    if (has_id && pq_bytes_spell(key, FIELD_ID)) continue;
    bool is_extension =
        pq_bytes_spell(key, PQ_EXTENSION_NAME) || pq_bytes_spell(key, PQ_EXTENSION_METADATA);
    if (keeps_extension || !is_extension) pairs[count++] = stored->pairs[i];
  }
  char id[12];
  snprintf(id, sizeof id, "%d", node->field_id);
  if (has_id) pairs[count++] = pair_of(FIELD_ID, id);
  if (extension && !keeps_extension) {
    pairs[count++] = pair_of(PQ_EXTENSION_NAME, extension);
    pairs[count++] = pair_of(PQ_EXTENSION_METADATA, "");
  }
  pq_status status = pq_metadata_encode(pairs, count, self->arena, &out->metadata, self->error);
  pq_free(pairs);
  return status;
}

/* ---- Fields */

static pq_status make(maker *self, const pq_node *node, role as, const pq_stored_field *stored,
                      pq_arrow_field *out) {
  *out = (pq_arrow_field){.is_nullable = node->repetition == PQ_OPTIONAL};
  if (node->leaf_count > 0) {
    out->leaf = node->first_leaf - self->top->first_leaf;
    if (out->is_nullable) out->validity_level = node->definition_level;
  }
  size_t departures = self->departures;
  pq_status status = set_name(self, node, out);
  if (status == PQ_OK) status = make_type(self, node, as, stored, out);
  if (status != PQ_OK) return status;
  if (!has_stored_type(out, stored)) self->departures++;
  return set_metadata(self, node, stored, self->departures == departures, out);
}

pq_status pq_field_make(const pq_node *node, const pq_stored_schema *stored,
                        const pq_mapping *mapping, pq_arena *arena, pq_arrow_field *out,
                        pq_error *error) {
  maker self = {.top = node, .mapping = *mapping, .arena = arena, .error = error};
  pq_status status = make(&self, node, AS_FIELD, pq_stored_field_of(stored, node), out);
  if (node->is_leaf && node->repetition == PQ_REQUIRED && node->definition_level > 0) {
    /* A leaf that is taken out of its struct is null where the struct is. */
    out->is_nullable = true;
    out->validity_level = node->definition_level;
  }
  return status;
}

pq_arrow_field pq_field_of_key(const char *name, pq_physical physical) {
  static const pq_arrow_field fields[] = {
      [PQ_BOOLEAN] = {.format = "b", .cast = {PQ_CAST_BITS, 0, 0}},
      [PQ_INT64] = {.format = "l", .cast = {PQ_CAST_NONE, 8, 0}},
      [PQ_DOUBLE] = {.format = "g", .cast = {PQ_CAST_NONE, 8, 0}},
      [PQ_BYTE_ARRAY] = {.format = "u", .cast = {PQ_CAST_STRINGS, 4, 0}}};
  pq_arrow_field field = fields[physical];
  field.kind = PQ_FIELD_LEAF;
  field.name = name;
  field.is_nullable = true;
  field.physical = physical;
  return field;
}
