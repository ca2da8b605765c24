#include "scan/constant.h"

#include <string.h>

#include "cpu/url.h"
#include "scan/hive.h"

enum { PADDING = 16 }; /* that an array's bytes must have after them */

typedef struct storage {
  int64_t integer;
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

pq_status pq_constant_from_path(const pq_table *table, uint32_t column, const char *path,
                                pq_arena *arena, pq_vector *out, pq_error *error) {
  const pq_column *about = &table->columns[column];
  pq_hive_pair pair;
  if (table->options.hive == PQ_HIVE_NO || !pq_hive_find(path, about->name, &pair)) return PQ_OK;
  if (pair.is_null) {
    *out = pq_constant_null();
    return PQ_OK;
  }
  size_t size = sizeof(storage) + pair.size + PADDING;
  storage *value = pq_arena_alloc(arena, size, 1);
  if (!value) return pq_no_memory(error);
  memset(value, 0, size);

  *out = (pq_vector){.array.count = 1, .is_constant = true};
  if (pair.is_integer && strcmp(about->declared, "INTEGER") == 0) {
    value->integer = pair.integer;
    out->rule = (pq_rule){.kind = PQ_RULE_INT64, .physical = PQ_INT64, .width = sizeof(int64_t)};
    out->array.values = (const uint8_t *)&value->integer;
    return PQ_OK;
  }
  if (about->is_url_decoded) {
    pair.size =
        (uint32_t)pq_url_decode(pair.text, pair.size, PQ_URL_PLAIN, value->bytes, pair.size);
  } else {
    memcpy(value->bytes, pair.text, pair.size);
  }
  value->offsets[1] = pair.size;
  out->rule = (pq_rule){.kind = PQ_RULE_TEXT, .physical = PQ_BYTE_ARRAY};
  out->array.entry_count = 1;
  out->array.offsets = value->offsets;
  out->array.bytes = value->bytes;
  return PQ_OK;
}
