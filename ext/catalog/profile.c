#include "catalog/profile.h"

#include <math.h>

#include "base/memory.h"
#include "catalog/bounds.h"
#include "expr/collation.h"

enum {
  SAMPLED_GROUPS = 3, /* the first, the middle one and the last */
  PAGE_HEADER_SIZE = 14,
  USUAL_STRING_SIZE = 12,
  LEAST_COMPRESSED = 128,      /* a smaller dictionary compresses less */
  FULL_DICTIONARY = 256 << 10, /* one of so many stored bytes may have been given up */
  DAY_SECONDS = 86400,
};

bool pq_profile_measure(const pq_value *value, double *out) {
  pq_parsed_time time;
  if (value->type == PQ_VALUE_INTEGER) {
    *out = (double)value->integer;
  } else if (value->type == PQ_VALUE_REAL && isfinite(value->real)) {
    *out = value->real;
  } else if (value->type == PQ_VALUE_TEXT &&
             pq_parse_time(value->bytes, (uint32_t)value->size, &time)) {
    *out = (double)time.days * DAY_SECONDS + time.second;
  } else {
    return false;
  }
  return true;
}

/* Packed indices seldom compress, so what the codec saved of a chunk is mostly its dictionary's. If
 * that would be too much for the dictionary, the indices have a pattern and it tells nothing. */
static double inflated_size(const pq_column_chunk_info *chunk, double stored) {
  double size = stored + (double)chunk->uncompressed_size - (double)chunk->size;
  if (size > stored && size <= stored * (stored > LEAST_COMPRESSED ? 6 : 3)) return size;
  return stored > LEAST_COMPRESSED && size > stored ? 2 * stored : stored;
}

/* Few writers count distinct values, but the size of the dictionary page tells roughly. Gives 0 if
 * there is none. */
static double count_distinct(const pq_column_chunk_info *chunk, const pq_rule *rule,
                             const pq_statistics *statistics) {
  if (statistics->distinct_count > 0) return (double)statistics->distinct_count;
  if (!chunk->dictionary_page_offset || chunk->data_page_offset <= chunk->dictionary_page_offset)
    return 0;
  double size = (double)(chunk->data_page_offset - chunk->dictionary_page_offset);
  if (size >= FULL_DICTIONARY) return (double)chunk->value_count;
  size -= PAGE_HEADER_SIZE;
  if (chunk->codec != 0) size = inflated_size(chunk, size);
  double width = rule->width;
  if (rule->physical == PQ_BYTE_ARRAY) {
    size_t both = statistics->min.size + statistics->max.size;
    width = sizeof(uint32_t) + (both ? (double)both / 2 : USUAL_STRING_SIZE);
  }
  return fmax(size / fmax(width, 1), 1);
}

pq_profile pq_profile_of(const pq_file *file, const pq_node *node, const pq_mapping *mapping) {
  pq_rule rule = pq_rule_for(node, mapping);
  pq_profile self = {.rows = (double)file->row_count, .has_null_share = true};
  if (rule.kind == PQ_RULE_NESTED) return (pq_profile){0};
  uint32_t count = PQ_MIN(file->row_group_count, SAMPLED_GROUPS);
  double rows = 0, nulls = 0, distinct = 0, most_distinct = 0;
  uint32_t bounded = 0;
  bool is_ascending = count > 1;
  for (uint32_t i = 0; i < count; i++) {
    const pq_row_group_info *group =
        &file->row_groups[(uint64_t)i * (file->row_group_count - 1) / PQ_MAX(count - 1, 1)];
    const pq_column_chunk_info *chunk = &group->chunks[node->first_leaf];
    if (chunk->problem) return (pq_profile){0};
    pq_statistics statistics = pq_statistics_parse(chunk->statistics);
    double in_group = fmin(count_distinct(chunk, &rule, &statistics), (double)group->row_count);
    rows += (double)group->row_count;
    nulls += (double)statistics.null_count;
    distinct += in_group;
    most_distinct = fmax(most_distinct, in_group);
    self.has_null_share &= statistics.null_count >= 0;

    pq_bound min, max;
    double least = 0, most = 0;
    pq_bounds_convert(file, node, &rule, &statistics, &min, &max);
    if (!pq_profile_measure(&min.value, &least) || !pq_profile_measure(&max.value, &most)) continue;
    is_ascending &= bounded == 0 || least >= self.most;
    self.least = bounded == 0 ? least : fmin(self.least, least);
    self.most = bounded++ == 0 ? most : fmax(self.most, most);
  }
  if (rows == 0) return (pq_profile){0};
  if (bounded < count) self.least = self.most = 0;
  self.null_share = self.has_null_share ? fmin(nulls / rows, 1) : 0;
  self.grows = distinct > rows / 2 || (is_ascending && self.most > self.least);
  self.distinct = self.grows ? distinct / rows * self.rows : most_distinct;

  /* Whole numbers and dates can have only so many values between their bounds. */
  bool is_whole = rule.kind <= PQ_RULE_INT64 || rule.kind == PQ_RULE_UINT32 ||
                  rule.kind == PQ_RULE_UINT64 || rule.kind == PQ_RULE_DATE;
  if (!is_whole || bounded < count) return self;
  double step = rule.kind == PQ_RULE_DATE && !mapping->times_as_integers ? DAY_SECONDS : 1;
  double span = (self.most - self.least) / step + 1;
  self.distinct = fmin(self.distinct > 0 ? self.distinct : self.rows, span);
  self.grows = self.distinct > self.rows / 2 || (is_ascending && span > 1);
  return self;
}
