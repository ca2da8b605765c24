#include "format/statistics.h"

#include <string.h>

#include "format/thrift.h"

pq_statistics pq_statistics_parse(pq_bytes stored) {
  static const pq_statistics nothing = {.null_count = -1, .distinct_count = -1, .nan_count = -1};
  if (!stored.data) return nothing;

  pq_statistics out = nothing;
  pq_thrift thrift = pq_thrift_over(stored.data, stored.size);
  for (pq_field field = {0}; pq_thrift_next(&thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, BINARY):
        out.legacy_max = pq_thrift_binary(&thrift);
        break;
      case PQ_FIELD(2, BINARY):
        out.legacy_min = pq_thrift_binary(&thrift);
        break;
      case PQ_FIELD(3, INTEGER):
        out.null_count = pq_thrift_i64(&thrift);
        break;
      case PQ_FIELD(4, INTEGER):
        out.distinct_count = pq_thrift_i64(&thrift);
        break;
      case PQ_FIELD(5, BINARY):
        out.max = pq_thrift_binary(&thrift);
        break;
      case PQ_FIELD(6, BINARY):
        out.min = pq_thrift_binary(&thrift);
        break;
      case PQ_FIELD(7, BOOL):
        out.max_exactness = field.truth ? PQ_EXACT : PQ_INEXACT;
        break;
      case PQ_FIELD(8, BOOL):
        out.min_exactness = field.truth ? PQ_EXACT : PQ_INEXACT;
        break;
      case PQ_FIELD(9, INTEGER):
        out.nan_count = pq_thrift_i64(&thrift);
        break;
      default:
        pq_thrift_skip(&thrift, &field);
    }
  }
  return thrift.fault ? nothing : out;
}

/* Each mark is a further field in place of the struct's last byte, and overrides any earlier one.
 * It is written in Thrift's long form: the type, which is also the value, then twice its number. */
size_t pq_statistics_append_exactness(uint8_t *stored, size_t size,
                                      const pq_statistics *statistics) {
  enum { FALSE_TYPE = 2, MAX_FIELD = 7, MIN_FIELD = 8 };
  size--;
  for (int field = MAX_FIELD; field <= MIN_FIELD; field++) {
    if ((field == MAX_FIELD ? statistics->max_exactness : statistics->min_exactness) != PQ_INEXACT)
      continue;
    stored[size++] = FALSE_TYPE;
    stored[size++] = (uint8_t)(2 * field);
  }
  stored[size++] = 0;
  return size;
}

typedef struct int96 {
  int64_t nanos;
  int32_t day;
} int96;

/* Spark writes negative nanoseconds before day 0, and its microseconds wrap after the last day. */
static bool load_plain_int96(pq_bytes bytes, int96 *out) {
  if (bytes.size != sizeof out->nanos + sizeof out->day) return false;
  memcpy(&out->nanos, bytes.data, sizeof out->nanos);
  memcpy(&out->day, bytes.data + sizeof out->nanos, sizeof out->day);
  return out->nanos >= 0 && out->nanos < PQ_NANOS_IN_DAY && out->day >= 0 &&
         out->day < INT64_MAX / PQ_MICROS_IN_DAY;
}

bool pq_int96_bounds_are_sound(pq_bytes min, pq_bytes max) {
  int96 low, high;
  return load_plain_int96(min, &low) && load_plain_int96(max, &high) &&
         (low.day != high.day ? low.day < high.day : low.nanos <= high.nanos);
}

bool pq_statistics_bound_int96(const pq_file *file, uint32_t leaf,
                               const pq_statistics *statistics) {
  return file->column_orders && file->column_orders[leaf] == PQ_ORDER_INT96 &&
         pq_int96_bounds_are_sound(statistics->min, statistics->max);
}
