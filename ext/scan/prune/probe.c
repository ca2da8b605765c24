/* Asks a Bloom filter about SQL values. The filter holds hashes of stored values, so it can rule
 * out a SQL value only if every stored value that gives it is known. */
#include "base/memory.h"
#include "scan/prune/zone.h"

enum {
  MOST_PROBES = 1024, /* with more values, a false positive is almost certain */
  MOST_KEYS = 4,      /* stored values for one SQL value: a zero has two */
  UUID_SIZE = 16,
  UUID_TEXT_SIZE = 36,
};

/* The range of a condition's edges that lie within a zone's bounds, widened to whole pairs. Each
 * pair surrounds one value. */
static uint32_t first_edge(const pq_zone *zone) { return zone->low & ~1U; }
static uint32_t end_edge(const pq_zone *zone) { return (zone->high + 1) & ~1U; }

bool pq_zone_can_probe(const pq_zone_test *test, const pq_zone *zone) {
  const pq_condition *condition = test->condition;
  if (test->is_url_decoded || zone->has_null || condition->starts_inside ||
      end_edge(zone) > condition->edge_count ||
      end_edge(zone) - first_edge(zone) > 2 * MOST_PROBES) {
    return false;
  }
  for (uint32_t i = first_edge(zone); i < end_edge(zone); i += 2) {
    if (pq_literal_compare(&condition->edges[i].value, &condition->edges[i + 1].value) != 0)
      return false;
  }
  return !pq_condition_converts(condition, pq_zone_string_type(&test->rule));
}

/* Text that is not a UUID matches no row, so any answer is right for it. */
static bool probe_uuid(const pq_literal *text, const pq_bloom *bloom) {
  if (text->size != UUID_TEXT_SIZE) return false;
  uint8_t bytes[UUID_SIZE] = {0};
  for (unsigned i = 0, digits = 0; i < UUID_TEXT_SIZE && digits < 2 * UUID_SIZE; i++) {
    unsigned letter = text->bytes[i];
    if (letter == '-') continue;
    uint8_t *byte = &bytes[digits++ / 2];
    *byte = (uint8_t)(*byte << 4 | ((letter > '9' ? letter + 9 : letter) & 15));
  }
  return pq_bloom_may_hold(bloom, bytes, sizeof bytes);
}

static bool probe_key(const pq_rule *rule, uint32_t kind, uint64_t key, const pq_bloom *bloom) {
  uint64_t bits = key ^ PQ_KEY_OF_ZERO;
  if (kind == PQ_KEY_FLOAT || kind == PQ_KEY_DOUBLE) bits = key >> 63 ? bits : ~key;
  if (kind == PQ_KEY_FLOAT) {
    double wide = 0;
    memcpy(&wide, &bits, sizeof wide);
    float narrow = (float)wide;
    return narrow == wide && pq_bloom_may_hold(bloom, &narrow, sizeof narrow);
  }
  if (kind != PQ_KEY_BIG_ENDIAN) return pq_bloom_may_hold(bloom, &bits, rule->width);
  uint8_t bytes[32];
  if (rule->width > sizeof bytes) return true;
  int64_t number = (int64_t)bits;
  for (uint32_t i = rule->width; i-- > 0; number >>= 8) bytes[i] = (uint8_t)number;
  return pq_bloom_may_hold(bloom, bytes, rule->width);
}

/* Probe the stored values of one SQL value, which are the keys between its two edges. If there are
 * no such keys, or they lie at an end of the keys' range, the SQL value may come from a stored
 * value that has no key, and is not ruled out. */
static bool probe_keys(const pq_rule *rule, const pq_predicate *predicate, uint32_t edge,
                       const pq_bloom *bloom) {
  if (!predicate || predicate->kind != PQ_TEST_KEYS || edge + 1 >= predicate->count) return true;
  const pq_keying *keying = &predicate->keying;
  /* Booleans are not hashed; an INT96 or a narrow unsigned number has several stored forms. */
  if (keying->kind == PQ_KEY_BOOLEAN || keying->kind == PQ_KEY_INT96 ||
      (keying->kind == PQ_KEY_UINT32 && rule->logical.bit_width < 32)) {
    return true;
  }
  uint64_t keys[2];
  memcpy(keys, predicate->constants + edge * sizeof *keys, sizeof keys);
  if (keys[0] == keys[1] || keys[1] - keys[0] > MOST_KEYS) return true;
  if (keying->kind == PQ_KEY_BIG_ENDIAN && keys[0] == keying->low) return true;
  for (uint64_t key = keys[0]; key < keys[1]; key++) {
    if (probe_key(rule, keying->kind, key, bloom)) return true;
  }
  return false;
}

bool pq_zone_probe(const pq_zone_test *test, const pq_zone *zone, const pq_predicate *predicate,
                   const pq_bloom *bloom) {
  pq_value_type string_type = pq_zone_string_type(&test->rule);
  bool may_hold = false;
  for (uint32_t i = first_edge(zone); !may_hold && i < end_edge(zone); i += 2) {
    const pq_literal *value = &test->condition->edges[i].value;
    if (string_type == PQ_VALUE_NULL) {
      may_hold = probe_keys(&test->rule, predicate, i, bloom);
    } else if (value->type == string_type) {
      may_hold = test->rule.kind == PQ_RULE_UUID
                     ? probe_uuid(value, bloom)
                     : pq_bloom_may_hold(bloom, value->bytes, value->size);
    }
  }
  return may_hold;
}
