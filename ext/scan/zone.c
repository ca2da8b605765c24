#include "scan/zone.h"

#include "scan/bounds.h"
#include "scan/doubts.h"

pq_value_type pq_zone_string_type(const pq_rule *rule) {
  if (rule->kind == PQ_RULE_BLOB || rule->kind == PQ_RULE_FIXED_BLOB) return PQ_VALUE_BLOB;
  bool is_text =
      rule->kind == PQ_RULE_TEXT || rule->kind == PQ_RULE_FIXED_TEXT || rule->kind == PQ_RULE_UUID;
  return is_text ? PQ_VALUE_TEXT : PQ_VALUE_NULL;
}

static bool may_have_null(const pq_zone_test *test, const pq_statistics *statistics) {
  pq_rule_kind kind = test->rule.kind;
  bool is_real = kind == PQ_RULE_FLOAT16 || kind == PQ_RULE_FLOAT || kind == PQ_RULE_DOUBLE;
  if (kind == PQ_RULE_NULL || (is_real && statistics->nan_count != 0)) return true;
  if (test->node->definition_level == 0) return false;

  /* Writers differ on whether a null struct counts for its leaves. */
  return statistics->null_count != 0 || test->node->parent->definition_level > 0 ||
         test->doubts & PQ_DOUBT_NO_NULLS;
}

static bool is_all_null(const pq_zone_test *test, const pq_statistics *statistics, uint64_t rows) {
  if (test->rule.kind == PQ_RULE_NULL) return true;
  bool has_bound = statistics->min.data || statistics->max.data || statistics->legacy_min.data ||
                   statistics->legacy_max.data;
  return test->node->definition_level > 0 && statistics->null_count == (int64_t)rows &&
         !has_bound && !(test->doubts & PQ_DOUBT_ALL_NULLS);
}

/* The values between two that pass are in the order of the stored ones. Digits as text are not, nor
 * is a date or time whose first field has a sign or an extra digit. */
static bool is_in_order(const pq_rule *rule, const pq_value *value) {
  if (value->type != PQ_VALUE_TEXT) return value->type != PQ_VALUE_NULL;
  if (value->bytes[0] == '-') return false;
  if (rule->kind == PQ_RULE_TIME) return value->bytes[2] == ':';
  return (rule->kind == PQ_RULE_DATE || rule->kind == PQ_RULE_TIMESTAMP ||
          rule->kind == PQ_RULE_INT96) &&
         value->bytes[4] == '-';
}

/* A narrow unsigned number is read without its high bits, which loses the order if it has any. */
static bool has_high_bits(const pq_rule *rule, pq_bytes bound) {
  uint32_t number = 0;
  if (rule->kind != PQ_RULE_UINT32) return false;
  if (bound.size == sizeof number) memcpy(&number, bound.data, sizeof number);
  return number > pq_rule_mask(rule);
}

static bool starts_with(const pq_literal *value, const pq_literal *prefix) {
  return value->type == prefix->type && value->size >= prefix->size &&
         (prefix->size == 0 || memcmp(value->bytes, prefix->bytes, prefix->size) == 0);
}

static void place_bounds(const pq_zone_test *test, const pq_statistics *statistics, pq_zone *zone) {
  const pq_condition *condition = test->condition;
  const pq_rule *rule = &test->rule;
  pq_bound min;
  pq_bound max;
  pq_bounds_convert(test->file, test->node, rule, statistics, &min, &max);
  pq_literal low = pq_literal_of(&min.value);
  pq_literal high = pq_literal_of(&max.value);
  pq_value_type string_type = pq_zone_string_type(rule);
  if (pq_condition_converts(condition, string_type ? string_type : low.type)) return;
  if (!string_type &&
      (!is_in_order(rule, &min.value) || !is_in_order(rule, &max.value) ||
       pq_literal_compare(&low, &high) > 0 || has_high_bits(rule, statistics->max) ||
       has_high_bits(rule, statistics->legacy_max))) {
    return;
  }
  if (low.type != PQ_VALUE_NULL) zone->low = pq_condition_place(condition, &low);
  if (high.type != PQ_VALUE_NULL) zone->high = pq_condition_place(condition, &high);

  /* A maximum that was cut short should have been rounded up, but that is not relied on. */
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
  bool is_doubted = is_page ? test->doubts & PQ_DOUBT_PAGE_BOUNDS || statistics->max.size == 0
                            : test->doubts & PQ_DOUBT_CHUNK_BOUNDS;
  bool is_sound = statistics->null_count < (int64_t)rows && !is_doubted;
  if (is_sound && !test->is_url_decoded && condition->edge_count > 0)
    place_bounds(test, statistics, &zone);
  bool is_inside = (zone.low & 1) != condition->starts_inside;
  zone.has_value = zone.low != zone.high || is_inside;
  zone.has_other |= zone.low != zone.high || !is_inside;
  return zone;
}
