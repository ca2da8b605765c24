#include "scan/filter/predicates.h"

#include <math.h>

#include "base/memory.h"
#include "value/value.h"

typedef struct pq_made_predicate {
  struct pq_made_predicate *next;
  uint32_t condition;
  pq_rule rule;
  bool exists;
  pq_predicate predicate;
  uint64_t constants[];
} made_predicate;

enum { WIDEST_KEYED = 32 };

static bool is_real(const pq_keying *keying) {
  return keying->kind == PQ_KEY_FLOAT || keying->kind == PQ_KEY_DOUBLE;
}

/* The SQL value of the stored value that has this key. */
static bool read_key(const pq_rule *rule, const pq_keying *keying, uint64_t key, pq_value *out) {
  if (is_real(keying)) {
    uint64_t bits = key >> 63 ? key ^ PQ_KEY_OF_ZERO : ~key;
    out->type = PQ_VALUE_REAL;
    memcpy(&out->real, &bits, sizeof bits);
    return true;
  }
  int64_t number = (int64_t)(key ^ PQ_KEY_OF_ZERO);
  int64_t stored[WIDEST_KEYED / 8] = {number};
  if (keying->kind == PQ_KEY_INT96) {
    int64_t nanos = number % PQ_NANOS_IN_DAY;
    stored[0] = nanos + (nanos < 0 ? PQ_NANOS_IN_DAY : 0);
    stored[1] = number / PQ_NANOS_IN_DAY - (nanos < 0) + PQ_JULIAN_1970;
  }
  for (uint32_t i = rule->width; keying->kind == PQ_KEY_BIG_ENDIAN && i-- > 0; number >>= 8) {
    ((uint8_t *)stored)[i] = (uint8_t)number;
  }
  pq_error ignored;
  pq_array array = {.count = 1, .values = (const uint8_t *)stored};
  return pq_value_read(rule, &array, 0, out, &ignored) == PQ_OK;
}

/* Whether the mapping still keeps order at this key. The keys for which it does form one range. */
static bool is_in_order(const pq_rule *rule, pq_collation collation, const pq_keying *keying,
                        uint64_t key) {
  pq_value value;
  if (pq_rule_stored_kind(rule) == PQ_RULE_UINT64 && key < PQ_KEY_OF_ZERO) return false;
  return read_key(rule, keying, key, &value) && pq_rule_keeps_order(rule, collation, &value);
}

/* Find, by bisection, the key furthest from that of zero towards `end` at which the mapping still
 * keeps order. */
static uint64_t furthest_in_order(const pq_rule *rule, pq_collation collation,
                                  const pq_keying *keying, uint64_t end) {
  uint64_t good = PQ_KEY_OF_ZERO;
  if (is_in_order(rule, collation, keying, end)) return end;
  for (;;) {
    uint64_t middle = good < end ? good + (end - good) / 2 : good - (good - end) / 2;
    if (middle == good) return good;
    *(is_in_order(rule, collation, keying, middle) ? &good : &end) = middle;
  }
}

static pq_keying keys_of(pq_key_kind kind, int64_t low, int64_t high) {
  return (pq_keying){kind, (uint64_t)low ^ PQ_KEY_OF_ZERO, (uint64_t)high ^ PQ_KEY_OF_ZERO};
}

bool pq_keying_for(const pq_rule *rule, pq_collation collation, pq_keying *out) {
  pq_rule_kind kind = pq_rule_stored_kind(rule);
  if (rule->kind == PQ_RULE_CONVERTED && !rule->source.is_total) return false;
  if (kind == PQ_RULE_NULL || kind == PQ_RULE_NESTED) return false;
  if (kind == PQ_RULE_TEXT || kind == PQ_RULE_BLOB) {
    *out = (pq_keying){PQ_KEY_STRING, 0, UINT64_MAX};
    return true;
  }
  if (kind == PQ_RULE_FLOAT || kind == PQ_RULE_DOUBLE) {
    out->kind = kind == PQ_RULE_FLOAT ? PQ_KEY_FLOAT : PQ_KEY_DOUBLE;
    pq_key_of_real(-INFINITY, &out->low);
    pq_key_of_real(INFINITY, &out->high);
    return true;
  }
  if (rule->physical == PQ_BOOLEAN) {
    *out = keys_of(PQ_KEY_BOOLEAN, 0, 1);
  } else if (kind == PQ_RULE_UINT32) {
    *out = keys_of(PQ_KEY_UINT32, 0, pq_rule_mask(rule));
  } else if (rule->physical == PQ_INT32) {
    *out = keys_of(PQ_KEY_INT32, INT32_MIN, INT32_MAX);
  } else if (rule->physical == PQ_INT64) {
    *out = keys_of(PQ_KEY_INT64, INT64_MIN, INT64_MAX);
  } else if (kind == PQ_RULE_INT96) {
    int64_t most = PQ_INT96_KEY_DAYS * PQ_NANOS_IN_DAY;
    *out = keys_of(PQ_KEY_INT96, -most, most - 1);
  } else if (kind == PQ_RULE_DECIMAL && rule->width > 0 && rule->width <= WIDEST_KEYED) {
    int64_t most = INT64_MAX >> 8 * (8 - PQ_MIN(rule->width, 8));
    *out = keys_of(PQ_KEY_BIG_ENDIAN, -most - 1, most);
  } else {
    return false;
  }
  if (!is_in_order(rule, collation, out, PQ_KEY_OF_ZERO)) return false;
  out->low = furthest_in_order(rule, collation, out, out->low);
  out->high = furthest_in_order(rule, collation, out, out->high);
  return true;
}

static bool key_reaches(const made_predicate *made, pq_collation collation, uint64_t key,
                        const pq_edge *edge) {
  pq_value value;
  if (!read_key(&made->rule, &made->predicate.keying, key, &value)) return false;
  pq_literal literal = pq_literal_collated(collation, &value);
  return pq_literal_reaches(&literal, edge);
}

/* Turn each edge into the least key that reaches it. Edges that no key reaches are left out. */
static void make_keys(const pq_condition *condition, made_predicate *made) {
  pq_predicate *predicate = &made->predicate;
  const pq_keying *keying = &predicate->keying;
  uint64_t low = keying->low;
  for (const pq_edge *edge = condition->edges; predicate->count < condition->edge_count; edge++) {
    uint64_t high = keying->high;
    if (!key_reaches(made, condition->collation, high, edge)) break;

    /* The second edge of an equality is usually one or two keys after the first. */
    if (high - low > 2 && key_reaches(made, condition->collation, low + 2, edge)) high = low + 2;
    while (low < high) {
      uint64_t middle = low + (high - low) / 2;
      if (key_reaches(made, condition->collation, middle, edge)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    made->constants[predicate->count++] = low;
  }
  predicate->constants_size = predicate->count * 8;
}

/* The string just after another is that one with a zero byte added. */
static void make_strings(const pq_condition *condition, pq_value_type type, made_predicate *made) {
  pq_predicate *predicate = &made->predicate;
  uint32_t *offsets = (uint32_t *)made->constants;
  uint8_t *bytes = (uint8_t *)made->constants;
  uint32_t size = (condition->edge_count + 1) * 4;
  for (const pq_edge *edge = condition->edges;
       predicate->count < condition->edge_count && edge->value.type <= type; edge++) {
    offsets[predicate->count++] = size;
    if (edge->value.type < type) continue;
    if (edge->value.size > 0) memcpy(bytes + size, edge->value.bytes, edge->value.size);
    size += (uint32_t)edge->value.size + edge->is_after;
  }
  predicate->constants_size = offsets[predicate->count] = size;
}

static bool make(const pq_condition *condition, made_predicate *made) {
  pq_predicate *predicate = &made->predicate;
  *predicate = (pq_predicate){.keeps_null = condition->keeps_null,
                              .starts_inside = condition->starts_inside,
                              .folds_case = condition->folds_case,
                              .constants = (const uint8_t *)made->constants};
  if (!pq_keying_for(&made->rule, condition->collation, &predicate->keying)) return false;
  bool is_string = predicate->keying.kind == PQ_KEY_STRING;
  if (condition->needle_size > 0) {
    predicate->kind = PQ_TEST_CONTAINS;
    predicate->constants_size = predicate->count = condition->needle_size;
    memcpy(made->constants, condition->needle, condition->needle_size);
    return is_string;
  }
  pq_value last = {.type = made->rule.kind == PQ_RULE_TEXT ? PQ_VALUE_TEXT : PQ_VALUE_BLOB};
  if (!is_string) read_key(&made->rule, &predicate->keying, predicate->keying.high, &last);
  if (pq_condition_changes(condition, &made->rule, last.type)) return false;
  predicate->kind = is_string ? PQ_TEST_STRINGS : PQ_TEST_KEYS;
  if (is_string) {
    make_strings(condition, last.type, made);
  } else {
    make_keys(condition, made);
  }
  return true;
}

/* Whether two rules of one column are the same. The mapping and the type belong to the column, so
 * they are not compared. */
static bool is_same_rule(const pq_rule *a, const pq_rule *b) {
  return a->kind == b->kind && a->physical == b->physical && a->width == b->width &&
         a->logical.kind == b->logical.kind && a->logical.scale == b->logical.scale &&
         a->logical.precision == b->logical.precision && a->logical.unit == b->logical.unit &&
         a->logical.bit_width == b->logical.bit_width && a->source.kind == b->source.kind &&
         a->source.scale == b->source.scale;
}

pq_status pq_filter_predicate(pq_filter *filter, uint32_t index, const pq_rule *rule,
                              const pq_predicate **out, pq_error *error) {
  made_predicate *made = filter->made;
  while (made && !(made->condition == index && is_same_rule(&made->rule, rule))) made = made->next;
  if (!made) {
    const pq_condition *condition = &filter->conditions[index];
    uint64_t size = condition->needle_size + 8ULL * (condition->edge_count + 1ULL);
    for (uint32_t i = 0; i < condition->edge_count; i++) size += condition->edges[i].value.size;
    bool fits = size <= INT32_MAX;
    made = pq_calloc(1, sizeof *made + (fits ? size : 0));
    if (!made) return pq_no_memory(error);
    made->next = filter->made;
    made->condition = index;
    made->rule = *rule;
    made->exists = fits && make(condition, made);
    filter->made = made;
  }
  *out = made->exists ? &made->predicate : NULL;
  return PQ_OK;
}

void pq_filter_free(pq_filter *filter) {
  while (filter->made) {
    made_predicate *made = filter->made;
    filter->made = made->next;
    pq_free(made);
  }
}
