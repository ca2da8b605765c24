#include "format/statistics.h"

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
