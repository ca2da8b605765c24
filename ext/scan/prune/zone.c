#include "scan/prune/zone.h"

#include "catalog/bounds.h"
#include "scan/prune/quirks.h"

pq_value_type pq_zone_string_type(const pq_rule *rule) {
  if (rule->kind == PQ_RULE_BLOB || rule->kind == PQ_RULE_FIXED_BLOB) return PQ_VALUE_BLOB;
  bool is_text =
      rule->kind == PQ_RULE_TEXT || rule->kind == PQ_RULE_FIXED_TEXT || rule->kind == PQ_RULE_UUID;
  return is_text ? PQ_VALUE_TEXT : PQ_VALUE_NULL;
}

static bool may_have_null(const pq_zone_test *test, const pq_statistics *statistics) {
  pq_rule_kind kind = pq_rule_stored_kind(&test->rule);
  bool is_real = kind == PQ_RULE_FLOAT16 || kind == PQ_RULE_FLOAT || kind == PQ_RULE_DOUBLE;
  if (test->rule.source.is_text) return true; /* it may spell a NaN */
  if (kind == PQ_RULE_NULL || (is_real && statistics->nan_count != 0)) return true;
  if (test->node->definition_level == 0) return false;

  /* Writers differ on whether a null struct counts for its leaves. */
  return statistics->null_count != 0 || test->node->parent->definition_level > 0 ||
         test->quirks & PQ_QUIRK_NO_NULLS;
}

static bool is_all_null(const pq_zone_test *test, const pq_statistics *statistics, uint64_t rows) {
  if (test->rule.kind == PQ_RULE_NULL) return true;
  bool has_bound = statistics->min.data || statistics->max.data || statistics->legacy_min.data ||
                   statistics->legacy_max.data;
  return test->node->definition_level > 0 && statistics->null_count == (int64_t)rows &&
         !has_bound && !(test->quirks & PQ_QUIRK_ALL_NULLS);
}

/* A narrow unsigned number is read without its high bits, which loses the order if it has any. */
static bool has_high_bits(const pq_rule *rule, pq_bytes bound) {
  uint32_t number = 0;
  if (pq_rule_stored_kind(rule) != PQ_RULE_UINT32) return false;
  if (bound.size == sizeof number) memcpy(&number, bound.data, sizeof number);
  return number > pq_rule_mask(rule);
}

static bool starts_with(const pq_literal *value, const pq_literal *prefix) {
  return value->type == prefix->type && value->size >= prefix->size &&
         (prefix->size == 0 || memcmp(value->bytes, prefix->bytes, prefix->size) == 0);
}

bool pq_zone_keeps_order(const pq_rule *rule, pq_collation collation,
                         const pq_statistics *statistics, const pq_value *min,
                         const pq_value *max) {
  return pq_zone_string_type(rule) ||
         (pq_rule_keeps_order(rule, collation, min) && pq_rule_keeps_order(rule, collation, max) &&
          !has_high_bits(rule, statistics->max) && !has_high_bits(rule, statistics->legacy_max));
}

static void cut_at_nul(pq_literal *bound) {
  if (bound->type == PQ_VALUE_TEXT && bound->size > 0)
    bound->size = strnlen((const char *)bound->bytes, bound->size);
}

static void place_bounds(const pq_zone_test *test, const pq_statistics *statistics, pq_zone *zone) {
  const pq_condition *condition = test->condition;
  const pq_rule *rule = &test->rule;
  pq_bound min;
  pq_bound max;
  pq_bounds_convert(test->file, test->node, rule, statistics, &min, &max);
  pq_value_type string_type = pq_zone_string_type(rule);
  pq_collation collation = condition->collation;
  if (pq_condition_changes(condition, rule, string_type ? string_type : min.value.type) ||
      pq_condition_changes(condition, rule, max.value.type)) {
    return;
  }
  if (!pq_zone_keeps_order(rule, collation, statistics, &min.value, &max.value)) return;
  pq_literal low = pq_literal_collated(collation, &min.value);
  pq_literal high = pq_literal_collated(collation, &max.value);
  if (test->ends_at_nul) {
    cut_at_nul(&low);
    cut_at_nul(&high);
  }
  if (!string_type && pq_literal_compare(&low, &high) > 0) return;
  if (low.type != PQ_VALUE_NULL) zone->low = pq_condition_place(condition, &low);
  if (high.type != PQ_VALUE_NULL) zone->high = pq_condition_place(condition, &high);

  /* A writer should round up a maximum that it truncates, but this does not rely on that. */
  while (string_type && max.exactness == PQ_INEXACT && zone->high < condition->edge_count &&
         starts_with(&condition->edges[zone->high].value, &high)) {
    zone->high++;
  }
}

pq_zone pq_zone_judge(const pq_zone_test *test, const pq_statistics *statistics, uint64_t rows,
                      bool is_page) {
  const pq_condition *condition = test->condition;
  bool has_null = may_have_null(test, statistics);
  pq_zone zone = {.has_null = has_null && condition->keeps_null,
                  .has_other = has_null && !condition->keeps_null,
                  .high = condition->edge_count};
  if (is_all_null(test, statistics, rows)) return zone;
  /* ClickHouse gives a page an empty maximum in place of a long one. */
  bool has_quirk = is_page ? test->quirks & PQ_QUIRK_PAGE_BOUNDS || statistics->max.size == 0
                           : test->quirks & PQ_QUIRK_CHUNK_BOUNDS;
  bool is_sound = statistics->null_count < (int64_t)rows && !has_quirk;
  if (is_sound && !test->is_url_decoded && condition->edge_count > 0)
    place_bounds(test, statistics, &zone);
  bool is_inside = (zone.low & 1) != condition->starts_inside;
  zone.has_value = zone.low != zone.high || is_inside;
  zone.has_other |= zone.low != zone.high || !is_inside;
  return zone;
}
