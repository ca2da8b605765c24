/* Which rule a schema node gets. */
#include "value/rule.h"

static pq_rule_kind physical_kind(pq_physical physical) {
  static const pq_rule_kind kinds[] = {
      [PQ_BOOLEAN] = PQ_RULE_BOOLEAN, [PQ_INT32] = PQ_RULE_INT32,
      [PQ_INT64] = PQ_RULE_INT64,     [PQ_INT96] = PQ_RULE_INT96,
      [PQ_FLOAT] = PQ_RULE_FLOAT,     [PQ_DOUBLE] = PQ_RULE_DOUBLE,
      [PQ_BYTE_ARRAY] = PQ_RULE_BLOB, [PQ_FIXED_LEN_BYTE_ARRAY] = PQ_RULE_FIXED_BLOB,
  };
  return kinds[physical];
}

static bool is_whole_decimal(const pq_rule *rule) {
  return rule->mapping.decimals == PQ_DECIMALS_UNSCALED ||
         (rule->mapping.decimals != PQ_DECIMALS_TEXT && rule->logical.scale == 0);
}

/* The schema has checked that the annotation suits the physical type. Where the value is the
 * stored integer, the rule is that integer's, which a cursor serves fastest. */
static pq_rule_kind leaf_kind(const pq_rule *rule) {
  const pq_logical *logical = &rule->logical;
  const pq_mapping *mapping = &rule->mapping;
  pq_rule_kind stored = physical_kind(rule->physical);
  bool is_integer = stored == PQ_RULE_INT32 || stored == PQ_RULE_INT64;
  bool keeps_unit = is_integer && mapping->times_as_integers && mapping->time_unit == logical->unit;

  switch (logical->kind) {
    case PQ_LOGICAL_NONE:
      return stored == PQ_RULE_BLOB && mapping->binary_as_text ? PQ_RULE_TEXT : stored;
    case PQ_LOGICAL_STRING:
    case PQ_LOGICAL_ENUM:
    case PQ_LOGICAL_JSON:
      return stored == PQ_RULE_BLOB ? PQ_RULE_TEXT : PQ_RULE_FIXED_TEXT;
    case PQ_LOGICAL_INTEGER:
      if (logical->is_signed) return stored;
      if (stored == PQ_RULE_INT32) return PQ_RULE_UINT32;
      return logical->bit_width == 64 ? PQ_RULE_UINT64 : stored;
    case PQ_LOGICAL_DECIMAL:
      return is_integer && is_whole_decimal(rule) ? stored : PQ_RULE_DECIMAL;
    case PQ_LOGICAL_DATE:
      return PQ_RULE_DATE;
    case PQ_LOGICAL_TIME:
      return keeps_unit ? stored : PQ_RULE_TIME;
    case PQ_LOGICAL_TIMESTAMP:
      return keeps_unit ? stored : PQ_RULE_TIMESTAMP;
    case PQ_LOGICAL_INTERVAL:
      return PQ_RULE_INTERVAL;
    case PQ_LOGICAL_UUID:
      return PQ_RULE_UUID;
    case PQ_LOGICAL_FLOAT16:
      return PQ_RULE_FLOAT16;
    case PQ_LOGICAL_NULL:
      return PQ_RULE_NULL;
    default:
      return stored;
  }
}

pq_rule pq_rule_for(const pq_node *node, const pq_mapping *mapping) {
  pq_rule rule = {.kind = PQ_RULE_NESTED,
                  .physical = node->physical,
                  .width = node->width,
                  .logical = node->logical,
                  .mapping = *mapping,
                  .is_digits = mapping->decimals == PQ_DECIMALS_TEXT};
  if (node->is_leaf && node->repetition != PQ_REPEATED) rule.kind = leaf_kind(&rule);
  return rule;
}
