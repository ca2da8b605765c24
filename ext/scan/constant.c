#include "scan/constant.h"

#include <string.h>

#include "catalog/hive.h"
#include "cpu/url.h"
#include "value/convert.h"

enum { PADDING = 16 }; /* the bytes that must follow an array's own */

typedef struct storage {
  union {
    int64_t integer; /* a boolean is read from its first byte */
    double real;
  };
  uint32_t offsets[2];
  uint8_t bytes[];
} storage;

pq_vector pq_constant_null(void) {
  static const uint64_t zeros[1];
  const uint8_t *zero = (const uint8_t *)zeros;
  return (pq_vector){.rule = {.kind = PQ_RULE_NULL},
                     .array = {.count = 1, .validity = zero, .values = zero},
                     .is_constant = true};
}

static pq_status make_constant(const pq_type *type, const pq_value *value, pq_arena *arena,
                               pq_vector *out, pq_error *error) {
  static const pq_rule rules[] = {
      [PQ_VALUE_INTEGER] = {.kind = PQ_RULE_INT64, .physical = PQ_INT64, .width = sizeof(int64_t)},
      [PQ_VALUE_REAL] = {.kind = PQ_RULE_DOUBLE, .physical = PQ_DOUBLE, .width = sizeof(double)},
      [PQ_VALUE_TEXT] = {.kind = PQ_RULE_TEXT, .physical = PQ_BYTE_ARRAY},
      [PQ_VALUE_BLOB] = {.kind = PQ_RULE_BLOB, .physical = PQ_BYTE_ARRAY}};
  static const pq_rule boolean = {.kind = PQ_RULE_BOOLEAN, .physical = PQ_BOOLEAN, .width = 1};
  bool has_bytes = value->type == PQ_VALUE_TEXT || value->type == PQ_VALUE_BLOB;
  size_t size = sizeof(storage) + (has_bytes ? value->size : 0) + PADDING;
  storage *stored = pq_arena_alloc(arena, size, 1);
  if (!stored) return pq_no_memory(error);
  memset(stored, 0, size);

  *out = (pq_vector){.rule = type->kind == PQ_TYPE_BOOLEAN ? boolean : rules[value->type],
                     .array.count = 1,
                     .is_constant = true};
  if (value->type == PQ_VALUE_INTEGER) stored->integer = value->integer;
  if (value->type == PQ_VALUE_REAL) stored->real = value->real;
  if (has_bytes) {
    stored->offsets[1] = (uint32_t)value->size;
    out->array.entry_count = 1;
    out->array.offsets = stored->offsets;
    out->array.bytes = memcpy(stored->bytes, value->bytes, value->size);
  } else {
    out->array.values = (const uint8_t *)stored;
  }
  return PQ_OK;
}

/* Refuse a folder's value that does not fit its key's type. That type holds the values of all the
 * folders that existed when the table was opened. */
static pq_status refuse(const pq_table_column *column, const char *path, const pq_hive_pair *pair,
                        pq_error *error) {
  char brief[PQ_BRIEF_SIZE];
  pq_type type = column->type;
  type.origin = NULL;
  pq_status status =
      pq_refuse_misfit(&type, pq_quote_briefly(pair->text, pair->size, brief), error);
  pq_error_prefix(error, "%s: column \"%s\": %sthe folder's ", path, column->name,
                  column->is_partition ? "create the table again, or use hive=text: " : "");
  return status;
}

pq_status pq_constant_from_path(const pq_table *table, uint32_t column, const char *path,
                                pq_arena *arena, pq_vector *out, pq_error *error) {
  const pq_table_column *about = &table->columns[column];
  pq_hive_pair pair;
  if (table->options.hive == PQ_HIVE_NO || !pq_hive_find(path, about->name, &pair)) return PQ_OK;
  /* Other statements may have ruled the file out by its outer folder, which would not count. */
  if (table->can_prune_folders && pq_hive_repeats(path)) {
    return pq_fail(error, PQ_INVALID,
                   "%s: a partition key comes twice in this path, but not in the table's first "
                   "partition; move the file, or use union_by_name=yes",
                   path);
  }
  pq_value value;
  value.type = PQ_VALUE_NULL;
  if (!pair.is_null && !(pair.is_blank && table->options.hive == PQ_HIVE_YES) &&
      !pq_value_from_text(&about->type, pair.text, pair.size, &value)) {
    return refuse(about, path, &pair, error);
  }
  if (value.type == PQ_VALUE_NULL) {
    *out = pq_constant_null();
    return PQ_OK;
  }
  if (about->is_url_decoded && about->type.kind == PQ_TYPE_TEXT) {
    value.size =
        pq_url_decode(pair.text, pair.size, PQ_URL_PLAIN, (uint8_t *)value.text, pair.size);
    value.bytes = (const uint8_t *)value.text;
  }
  return make_constant(&about->type, &value, arena, out, error);
}
