#include "scan/filter/condition.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int class_of(pq_value_type type) {
  return type == PQ_VALUE_REAL ? PQ_VALUE_INTEGER : (int)type;
}

/* Compare an integer with a real, without rounding the integer. */
static int compare_mixed(int64_t integer, double real) {
  if (real >= 0x1p63) return -1;
  if (real < -0x1p63) return 1;
  int64_t whole = (int64_t)real;
  return integer != whole ? ORDER(integer, whole) : ORDER((double)whole, real);
}

int pq_literal_compare(const pq_literal *a, const pq_literal *b) {
  if (class_of(a->type) != class_of(b->type)) return ORDER(class_of(a->type), class_of(b->type));
  if (a->type == PQ_VALUE_INTEGER) {
    return b->type == a->type ? ORDER(a->integer, b->integer) : compare_mixed(a->integer, b->real);
  }
  if (a->type == PQ_VALUE_REAL) {
    return b->type == a->type ? ORDER(a->real, b->real) : -compare_mixed(b->integer, a->real);
  }
  size_t shared = PQ_MIN(a->size, b->size);
  int order = shared ? memcmp(a->bytes, b->bytes, shared) : 0;
  return order ? order : ORDER(a->size, b->size);
}

bool pq_literal_reaches(const pq_literal *value, const pq_edge *edge) {
  return pq_literal_compare(value, &edge->value) >= edge->is_after;
}

bool pq_condition_converts(const pq_condition *condition, pq_value_type type) {
  if (condition->affinity == PQ_AFFINITY_NUMERIC) return type == PQ_VALUE_TEXT;
  return condition->affinity == PQ_AFFINITY_TEXT && class_of(type) == PQ_VALUE_INTEGER;
}

bool pq_condition_changes(const pq_condition *condition, const pq_rule *rule, pq_value_type type) {
  pq_collation own = pq_type_collation(rule->type);
  return pq_condition_converts(condition, type) && own != PQ_COLLATION_TIMESTAMP &&
         own != PQ_COLLATION_TIME;
}

/* Text that is its own sort key is not copied, so only the digits of a decimal need much room in
 * cell->text. */
pq_literal pq_literal_collated(pq_collation collation, pq_value *cell) {
  if (collation == PQ_COLLATION_BINARY || cell->type != PQ_VALUE_TEXT) return pq_literal_of(cell);
  pq_sort_key key;
  pq_sort_key_of(collation, cell->bytes, (uint32_t)cell->size, &key);
  if (key.head_size > 0) {
    uint8_t bytes[sizeof cell->text];
    assert(key.size <= sizeof bytes);
    pq_sort_key_write(&key, bytes);
    cell->bytes = memcpy(cell->text, bytes, key.size);
  }
  cell->size = key.size;
  return pq_literal_of(cell);
}

pq_literal pq_condition_subject(const pq_condition *condition, pq_value *cell) {
  if (pq_condition_converts(condition, cell->type)) condition->convert(condition->affinity, cell);
  return pq_literal_collated(condition->collation, cell);
}

uint32_t pq_condition_place(const pq_condition *condition, const pq_literal *value) {
  uint32_t low = 0;
  for (uint32_t high = condition->edge_count; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if (pq_literal_reaches(value, &condition->edges[middle])) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

bool pq_condition_holds(const pq_condition *condition, pq_value *cell) {
  if (condition->needle_size > 0) return true;
  if (cell->type == PQ_VALUE_NULL) return condition->keeps_null;
  pq_literal value = pq_condition_subject(condition, cell);
  return (pq_condition_place(condition, &value) & 1) != condition->starts_inside;
}
