/* Statistics hold two pairs of bounds. The newer follows the order of the column's type. The legacy
 * pair was found by comparing signed numbers or signed bytes, which is right only for some types.
 */
#include "catalog/bounds.h"

#include <string.h>

#include "base/memory.h"
#include "format/writer.h"

typedef enum sort_order {
  ORDER_NONE,     /* the format gives the type none, or none that is used here */
  ORDER_SIGNED,   /* booleans, and numbers stored as such */
  ORDER_UNSIGNED, /* integers */
  ORDER_BYTES,
  ORDER_ENCODED, /* numbers stored in bytes: decimals and FLOAT16 */
} sort_order;

static sort_order order_of(const pq_node *leaf) {
  bool in_bytes = leaf->physical == PQ_BYTE_ARRAY || leaf->physical == PQ_FIXED_LEN_BYTE_ARRAY;
  switch (leaf->logical.kind) {
    case PQ_LOGICAL_INTERVAL:
    case PQ_LOGICAL_GEOMETRY:
    case PQ_LOGICAL_GEOGRAPHY:
    case PQ_LOGICAL_NULL:
    case PQ_LOGICAL_OTHER:
      return ORDER_NONE;
    case PQ_LOGICAL_INTEGER:
      return leaf->logical.is_signed ? ORDER_SIGNED : ORDER_UNSIGNED;
    case PQ_LOGICAL_TIMESTAMP:
      return in_bytes ? ORDER_NONE : ORDER_SIGNED;
    case PQ_LOGICAL_DECIMAL:
    case PQ_LOGICAL_FLOAT16:
      return in_bytes ? ORDER_ENCODED : ORDER_SIGNED;
    default:
      if (leaf->physical == PQ_INT96) return ORDER_NONE;
      return in_bytes ? ORDER_BYTES : ORDER_SIGNED;
  }
}

/* Whether this writer is known to compute the newer pair of bounds correctly for this sort
 * order. */
static bool writer_knows(const char *writer, sort_order order) {
  if (order == ORDER_SIGNED) return true;
  if (pq_writer_before(writer, "parquet-mr", 1, 10, 0)) return false;
  if (order != ORDER_ENCODED) return !pq_writer_before(writer, "parquet-cpp", 1, 3, 0);
  /* Arrow compared the lower bytes of a decimal as signed until 4.0. */
  return !pq_writer_before(writer, "parquet-cpp", 4, 0, 0) &&
         !pq_writer_before(writer, "parquet-cpp-arrow", 4, 0, 0);
}

static int compare_bytes(pq_bytes left, pq_bytes right) {
  int order = memcmp(left.data, right.data, PQ_MIN(left.size, right.size));
  return order ? order : (left.size > right.size) - (left.size < right.size);
}

/* Return the statistics with the pair of bounds that can be trusted, if any, in `min` and `max`. */
static pq_statistics choose_pair(const pq_file *file, pq_statistics stored, uint32_t leaf,
                                 sort_order order) {
  const pq_statistics nothing = {0};
  if (pq_statistics_bound_int96(file, leaf, &stored)) return stored;
  if (order == ORDER_NONE) return nothing;
  /* parquet-mr kept pointers into buffers that it went on to reuse. */
  if (order >= ORDER_BYTES && pq_writer_before(file->created_by, "parquet-mr", 1, 8, 0))
    return nothing;

  bool is_ordered = writer_knows(file->created_by, order);
  bool has_unknown_order = file->column_orders && file->column_orders[leaf] == PQ_ORDER_UNKNOWN;
  if (has_unknown_order || (!stored.min.data && !stored.max.data)) {
    stored = (pq_statistics){.min = stored.legacy_min, .max = stored.legacy_max};
    is_ordered = order == ORDER_SIGNED;
  }
  /* A single value is its own bound in any order. */
  bool is_single = stored.min.data && stored.max.data && compare_bytes(stored.min, stored.max) == 0;
  return is_ordered || is_single ? stored : nothing;
}

/* Read a bound as a SQL value. Returns false if the bytes are not a value of the column, or are
 * NaN. */
static bool read_bound(const pq_rule *rule, pq_bytes bytes, pq_bound *out) {
  if (!bytes.data) return true;
  uint32_t offsets[] = {0, (uint32_t)bytes.size};
  pq_array array = {.count = 1, .entry_count = 1, .offsets = offsets, .bytes = bytes.data};
  if (rule->physical != PQ_BYTE_ARRAY) {
    if (bytes.size != rule->width) return false;
    if (rule->physical == PQ_BOOLEAN && bytes.data[0] > 1) return false;
    array.values = bytes.data;
  } else if (pq_rule_stored_kind(rule) == PQ_RULE_DECIMAL &&
             (bytes.size == 0 || out->exactness == PQ_INEXACT)) {
    return false; /* a truncated number is a different number */
  }
  pq_error error;
  return pq_value_read(rule, &array, 0, &out->value, &error) == PQ_OK &&
         out->value.type != PQ_VALUE_NULL;
}

/* An INT32 or INT64 as a number whose unsigned order is the column's. */
static uint64_t integer_key(pq_bytes bytes, sort_order order) {
  uint64_t key = 0;
  memcpy(&key, bytes.data, bytes.size);
  uint64_t sign = UINT64_C(1) << (bytes.size == sizeof(int32_t) ? 31 : 63);
  return order == ORDER_SIGNED ? key ^ sign : key;
}

static bool is_reversed(const pq_rule *rule, sort_order order, const pq_statistics *pair,
                        const pq_value *min, const pq_value *max) {
  if (!pair->min.data || !pair->max.data) return false;
  if (order == ORDER_BYTES) return compare_bytes(pair->min, pair->max) > 0;
  if (rule->physical == PQ_INT32 || rule->physical == PQ_INT64) {
    return integer_key(pair->min, order) > integer_key(pair->max, order);
  }
  if (min->type != max->type) return false;
  if (min->type == PQ_VALUE_REAL) return min->real > max->real;
  return min->type == PQ_VALUE_INTEGER && min->integer > max->integer;
}

void pq_bounds_convert(const pq_file *file, const pq_node *leaf, const pq_rule *rule,
                       const pq_statistics *statistics, pq_bound *min, pq_bound *max) {
  sort_order order = order_of(leaf);
  pq_statistics pair = choose_pair(file, *statistics, leaf->first_leaf, order);
  *min = (pq_bound){.exactness = pair.min_exactness};
  *max = (pq_bound){.exactness = pair.max_exactness};
  /* If one bound is bad, neither is used: a NaN upsets the comparisons that found both. */
  if (!read_bound(rule, pair.min, min) || !read_bound(rule, pair.max, max) ||
      is_reversed(rule, order, &pair, &min->value, &max->value)) {
    min->value.type = max->value.type = PQ_VALUE_NULL;
  }
}

void pq_bounds_read(const pq_file *file, const pq_column_chunk_info *chunk, uint32_t leaf,
                    pq_bound *min, pq_bound *max) {
  pq_node single = *file->schema.leaves[leaf];
  single.repetition = PQ_REQUIRED; /* the bounds of a repeated leaf are those of its elements */
  pq_rule rule = pq_rule_for(&single, &(pq_mapping){0});
  pq_statistics stored = pq_statistics_parse(chunk->statistics);
  if (chunk->problem || stored.null_count == (int64_t)chunk->value_count)
    stored = (pq_statistics){0};
  pq_bounds_convert(file, &single, &rule, &stored, min, max);
}
