#include "scan/prune/summary.h"

#include "scan/prune/quirks.h"
#include "scan/prune/zone.h"

static bool is_float(const pq_rule *rule) {
  return rule->kind == PQ_RULE_FLOAT16 || rule->kind == PQ_RULE_FLOAT ||
         rule->kind == PQ_RULE_DOUBLE;
}

static void summarize_constant(const pq_vector *constant, uint64_t row_count, pq_summary *out) {
  pq_error ignored;
  pq_bound *bounds[] = {&out->min, &out->max};
  for (size_t i = 0; i < 2; i++) {
    if (pq_value_read(&constant->rule, &constant->array, 0, &bounds[i]->value, &ignored) != PQ_OK)
      return;
    bounds[i]->exactness = PQ_EXACT;
  }
  out->has_bounds = out->has_trusted_bounds = out->min.value.type != PQ_VALUE_NULL;
  out->value_count = out->has_bounds ? (int64_t)row_count : 0;
  out->null_count = (int64_t)row_count - out->value_count;
}

/* The number of stored values, or -1. Writers differ on whether a null struct counts for its
 * leaves, which makes no difference only if every row is counted. */
static int64_t count_stored(const pq_node *node, const pq_statistics *statistics, unsigned quirks,
                            int64_t row_count) {
  if (node->definition_level == 0) return row_count;
  bool has_bound = statistics->min.data || statistics->max.data || statistics->legacy_min.data ||
                   statistics->legacy_max.data;
  bool is_sound = statistics->null_count >= 0 && statistics->null_count <= row_count - has_bound &&
                  (node->parent->definition_level == 0 || statistics->null_count == row_count) &&
                  !(quirks & (PQ_QUIRK_NO_NULLS | PQ_QUIRK_ALL_NULLS));
  return is_sound ? row_count - statistics->null_count : -1;
}

static bool are_in_order(pq_collation collation, pq_value min, pq_value max) {
  pq_literal low = pq_literal_collated(collation, &min);
  pq_literal high = pq_literal_collated(collation, &max);
  return pq_literal_compare(&low, &high) <= 0;
}

/* A string may have been cut short unless the writer says otherwise. Writers give either zero as
 * -0.0 or as 0.0. Only the newer pair of bounds tells whether rebasing has widened it. */
static void judge_exactness(const pq_rule *rule, bool is_newer, pq_bound *bound) {
  bool is_exact = rule->physical == PQ_BYTE_ARRAY || pq_zone_string_type(rule)
                      ? bound->exactness == PQ_EXACT
                      : bound->exactness != PQ_INEXACT;
  if (is_float(rule) && bound->value.real == 0) is_exact = false;
  if (rule->kind == PQ_RULE_TIMESTAMP && !is_newer) is_exact = false;
  bound->exactness = is_exact ? PQ_EXACT : PQ_INEXACT;
}

/* A writer should round up a maximum that it truncates, but this does not rely on that. */
static bool read_bounds(const pq_file *file, const pq_node *node, const pq_rule *rule,
                        const pq_statistics *statistics, pq_collation collation, pq_summary *out) {
  pq_bounds_convert(file, node, rule, statistics, &out->min, &out->max);
  const pq_value *min = &out->min.value;
  const pq_value *max = &out->max.value;
  if (min->type == PQ_VALUE_NULL || max->type == PQ_VALUE_NULL ||
      (pq_zone_string_type(rule) && out->max.exactness == PQ_INEXACT) ||
      !pq_zone_keeps_order(rule, collation, statistics, min, max) ||
      !are_in_order(collation, *min, *max)) {
    return false;
  }
  judge_exactness(rule, statistics->min.data != NULL, &out->min);
  judge_exactness(rule, statistics->max.data != NULL, &out->max);
  return true;
}

void pq_summarize(const pq_footer_rows *rows, uint32_t column, pq_collation collation,
                  pq_summary *out) {
  const pq_input *input = rows->input;
  uint64_t row_count = rows->info->row_count;
  uint32_t place = pq_projection_find(rows->projection, column);
  out->value_count = out->null_count = -1;
  out->has_bounds = out->has_trusted_bounds = false;
  if (place == rows->projection->column_count) return;
  const pq_node *node = input->nodes[place];
  if (!node) {
    summarize_constant(&input->constants[place], row_count, out);
    return;
  }
  const pq_rule *rule = &input->rules[place];
  if (!node->is_leaf || node->repetition_level > 0 || rule->kind == PQ_RULE_CONVERTED) return;
  const pq_column_chunk_info *chunk = &rows->info->chunks[node->first_leaf];
  if (chunk->problem || chunk->value_count != row_count) return;

  pq_statistics statistics = pq_statistics_parse(chunk->statistics);
  unsigned quirks = pq_quirks_of(input->file, node, chunk, statistics.max.data != NULL);
  int64_t stored = count_stored(node, &statistics, quirks, (int64_t)row_count);
  if (rule->kind == PQ_RULE_NULL) stored = 0;
  bool may_have_values = stored > 0 || (stored < 0 && statistics.null_count < (int64_t)row_count);
  out->has_trusted_bounds = may_have_values && !(quirks & PQ_QUIRK_CHUNK_BOUNDS) &&
                            !rows->projection->table->columns[column].is_url_decoded &&
                            read_bounds(input->file, node, rule, &statistics, collation, out);
  out->has_bounds = out->has_trusted_bounds && stored > 0;

  /* A NaN is stored as a value and read as NULL. */
  int64_t nan_count = is_float(rule) && statistics.nan_count > 0 ? statistics.nan_count : 0;
  if (nan_count <= stored) out->null_count = (int64_t)row_count - stored + nan_count;
  bool never_fails = rule->kind <= PQ_RULE_FLOAT || rule->kind == PQ_RULE_UUID;
  if (stored == 0 || (is_float(rule) ? statistics.nan_count == 0 : never_fails || out->has_bounds))
    out->value_count = stored;
}
