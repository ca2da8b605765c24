#include "scan/condition.h"

#include <string.h>

#include "base/memory.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int class_of(pq_value_type type) {
  return type == PQ_VALUE_REAL ? PQ_VALUE_INTEGER : (int)type;
}

/* Without rounding the integer. */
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
  if (pq_condition_converts(condition, cell->type)) condition->convert(condition->affinity, cell);
  pq_literal value = pq_literal_of(cell);
  return (pq_condition_place(condition, &value) & 1) != condition->starts_inside;
}
