#include "scan/prune/spans.h"

#include "base/memory.h"

bool pq_spans_add(pq_spans *spans, uint64_t first, uint64_t end) {
  if (first >= end) return true;
  if (spans->count > 0 && spans->items[spans->count - 1].end == first) {
    spans->items[spans->count - 1].end = end;
    return true;
  }
  if (!pq_grow(&spans->items, &spans->capacity, spans->count + 1, sizeof *spans->items))
    return false;
  spans->items[spans->count++] = (pq_row_span){first, end};
  return true;
}

bool pq_spans_intersect(pq_spans *spans, const pq_spans *other) {
  pq_spans both = {0};
  bool fits = true;
  for (size_t i = 0, k = 0; fits && i < spans->count && k < other->count;) {
    pq_row_span left = spans->items[i];
    pq_row_span right = other->items[k];
    fits = pq_spans_add(&both, PQ_MAX(left.first, right.first), PQ_MIN(left.end, right.end));
    i += left.end <= right.end;
    k += right.end <= left.end;
  }
  pq_spans_free(spans);
  *spans = both;
  return fits;
}

void pq_spans_join(pq_spans *spans, uint64_t gap) {
  size_t count = PQ_MIN(spans->count, 1);
  for (size_t i = 1; i < spans->count; i++) {
    if (spans->items[i].first - spans->items[count - 1].end <= gap) {
      spans->items[count - 1].end = spans->items[i].end;
    } else {
      spans->items[count++] = spans->items[i];
    }
  }
  spans->count = count;
}

void pq_spans_free(pq_spans *spans) {
  pq_free(spans->items);
  *spans = (pq_spans){0};
}
