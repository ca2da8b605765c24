#include "format/annotation.h"

#include "base/memory.h"

/* DecimalType {1: scale, 2: precision}, TimeType and TimestampType {1: is_utc, 2: unit}, or
 * IntType {1: bit_width, 2: is_signed}. No two of these fields have both number and type in common.
 * False if one is missing, or the unit is one that we do not know. */
static bool read_parameters(pq_thrift *thrift, pq_logical *out) {
  bool has_scale = false, has_unit = false, has_sign = false;
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        out->scale = pq_thrift_i32(thrift);
        has_scale = true;
        break;
      case PQ_FIELD(2, INTEGER):
        out->precision = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(1, BOOL):
        out->is_utc = field.truth;
        break;
      case PQ_FIELD(2, STRUCT): {
        uint16_t unit = pq_thrift_choice(thrift);
        has_unit = unit >= PQ_MILLIS && unit <= PQ_NANOS;
        if (has_unit) out->unit = (pq_time_unit)unit;
        break;
      }
      case PQ_FIELD(1, BYTE):
        out->bit_width = pq_thrift_byte(thrift);
        break;
      case PQ_FIELD(2, BOOL):
        out->is_signed = field.truth;
        has_sign = true;
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
  if (out->kind == PQ_LOGICAL_DECIMAL) return has_scale;
  return out->kind == PQ_LOGICAL_INTEGER ? has_sign : has_unit;
}

pq_logical pq_annotation_read(pq_thrift *thrift) {
  static const pq_logical_kind kinds[] = {
      [1] = PQ_LOGICAL_STRING,    [2] = PQ_LOGICAL_MAP,        [3] = PQ_LOGICAL_LIST,
      [4] = PQ_LOGICAL_ENUM,      [5] = PQ_LOGICAL_DECIMAL,    [6] = PQ_LOGICAL_DATE,
      [7] = PQ_LOGICAL_TIME,      [8] = PQ_LOGICAL_TIMESTAMP,  [10] = PQ_LOGICAL_INTEGER,
      [11] = PQ_LOGICAL_NULL,     [12] = PQ_LOGICAL_JSON,      [13] = PQ_LOGICAL_BSON,
      [14] = PQ_LOGICAL_UUID,     [15] = PQ_LOGICAL_FLOAT16,   [16] = PQ_LOGICAL_VARIANT,
      [17] = PQ_LOGICAL_GEOMETRY, [18] = PQ_LOGICAL_GEOGRAPHY, [19] = PQ_LOGICAL_FILE,
  };
  pq_logical out = {.kind = PQ_LOGICAL_NONE};
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    bool known = field.key == PQ_FIELD(field.number + 0U, STRUCT) &&
                 field.number < PQ_COUNT(kinds) && kinds[field.number] != PQ_LOGICAL_NONE;
    out = (pq_logical){.kind = known ? kinds[field.number] : PQ_LOGICAL_OTHER};
    if (out.kind == PQ_LOGICAL_DECIMAL || out.kind == PQ_LOGICAL_TIME ||
        out.kind == PQ_LOGICAL_TIMESTAMP || out.kind == PQ_LOGICAL_INTEGER) {
      if (!read_parameters(thrift, &out)) out = (pq_logical){.kind = PQ_LOGICAL_OTHER};
    } else {
      pq_thrift_skip(thrift, &field);
    }
  }
  return out;
}

pq_logical pq_annotation_from_legacy(int32_t converted_type, int32_t precision, int32_t scale) {
  static const pq_logical replacements[] = {
      {.kind = PQ_LOGICAL_STRING},
      {.kind = PQ_LOGICAL_MAP},
      {.kind = PQ_LOGICAL_MAP_KEY_VALUE},
      {.kind = PQ_LOGICAL_LIST},
      {.kind = PQ_LOGICAL_ENUM},
      {.kind = PQ_LOGICAL_DECIMAL},
      {.kind = PQ_LOGICAL_DATE},
      {.kind = PQ_LOGICAL_TIME, .unit = PQ_MILLIS, .is_utc = true},
      {.kind = PQ_LOGICAL_TIME, .unit = PQ_MICROS, .is_utc = true},
      {.kind = PQ_LOGICAL_TIMESTAMP, .unit = PQ_MILLIS, .is_utc = true},
      {.kind = PQ_LOGICAL_TIMESTAMP, .unit = PQ_MICROS, .is_utc = true},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 8},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 16},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 32},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 64},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 8, .is_signed = true},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 16, .is_signed = true},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 32, .is_signed = true},
      {.kind = PQ_LOGICAL_INTEGER, .bit_width = 64, .is_signed = true},
      {.kind = PQ_LOGICAL_JSON},
      {.kind = PQ_LOGICAL_BSON},
      {.kind = PQ_LOGICAL_INTERVAL},
  };
  if (converted_type < 0 || (size_t)converted_type >= PQ_COUNT(replacements)) {
    return (pq_logical){.kind = PQ_LOGICAL_OTHER};
  }
  pq_logical out = replacements[converted_type];
  if (out.kind == PQ_LOGICAL_DECIMAL) {
    out.precision = precision;
    out.scale = scale;
  }
  return out;
}

/* Whether an annotation suits a node's type. This allows more than the format does where the
 * meaning is plain, as with a STRING of fixed length. */
static bool suits(const pq_logical *logical, const pq_node *node) {
  bool int32 = node->is_leaf && node->physical == PQ_INT32;
  bool int64 = node->is_leaf && node->physical == PQ_INT64;
  bool fixed = node->is_leaf && node->physical == PQ_FIXED_LEN_BYTE_ARRAY;
  bool bytes = fixed || (node->is_leaf && node->physical == PQ_BYTE_ARRAY);
  unsigned bits = logical->bit_width;

  switch (logical->kind) {
    case PQ_LOGICAL_MAP:
    case PQ_LOGICAL_MAP_KEY_VALUE:
    case PQ_LOGICAL_LIST:
    case PQ_LOGICAL_VARIANT:
    case PQ_LOGICAL_FILE:
      return !node->is_leaf;
    case PQ_LOGICAL_STRING:
    case PQ_LOGICAL_ENUM:
    case PQ_LOGICAL_JSON:
    case PQ_LOGICAL_BSON:
    case PQ_LOGICAL_GEOMETRY:
    case PQ_LOGICAL_GEOGRAPHY:
      return bytes;
    case PQ_LOGICAL_DECIMAL:
      return int32 || int64 || bytes;
    case PQ_LOGICAL_DATE:
      return int32;
    case PQ_LOGICAL_TIME:
      return int32 || int64;
    case PQ_LOGICAL_TIMESTAMP:
      return int64 || (fixed && node->width == 12);
    case PQ_LOGICAL_INTEGER:
      return (int32 || int64) && (bits == 8 || bits == 16 || bits == 32 || bits == 64);
    case PQ_LOGICAL_INTERVAL:
      return fixed && node->width == 12;
    case PQ_LOGICAL_UUID:
      return fixed && node->width == 16;
    case PQ_LOGICAL_FLOAT16:
      return fixed && node->width == 2;
    case PQ_LOGICAL_NULL:
      return node->is_leaf;
    case PQ_LOGICAL_NONE:
    case PQ_LOGICAL_OTHER:
      break;
  }
  return false;
}

pq_logical pq_annotation_choose(const pq_node *node, pq_logical logical, pq_logical legacy) {
  if (suits(&logical, node)) return logical;
  if (suits(&legacy, node)) return legacy;
  bool bare = logical.kind == PQ_LOGICAL_NONE && legacy.kind == PQ_LOGICAL_NONE;
  return (pq_logical){.kind = bare ? PQ_LOGICAL_NONE : PQ_LOGICAL_OTHER};
}
