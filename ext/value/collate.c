#include "value/collate.h"

#include "base/memory.h"

const char *pq_collation_name(pq_collation collation) {
  static const char *const names[PQ_COLLATION_COUNT] = {
      [PQ_COLLATION_NOCASE] = "NOCASE",     [PQ_COLLATION_RTRIM] = "RTRIM",
      [PQ_COLLATION_BINARY] = "BINARY",     [PQ_COLLATION_TIMESTAMP] = "parquet_timestamp",
      [PQ_COLLATION_TIME] = "parquet_time", [PQ_COLLATION_NUMBER] = "parquet_number"};
  return names[collation];
}

static int compare_keys(pq_collation collation, const uint8_t *a, uint32_t a_size, const uint8_t *b,
                        uint32_t b_size) {
  pq_sort_key left, right;
  pq_sort_key_of(collation, a, a_size, &left);
  pq_sort_key_of(collation, b, b_size, &right);
  uint32_t in_heads = PQ_MIN(left.head_size, right.head_size);
  int order = memcmp(left.head, right.head, in_heads);
  for (uint32_t i = in_heads; order == 0 && i < PQ_MIN(left.size, right.size); i++)
    order = pq_sort_key_byte(&left, i) - pq_sort_key_byte(&right, i);
  return order ? order : (left.size > right.size) - (left.size < right.size);
}

/* SQLite's sorter calls this for each pair of rows, so usual timestamps need no key. */
int pq_collate(pq_collation collation, const uint8_t *a, uint32_t a_size, const uint8_t *b,
               uint32_t b_size) {
  if (a_size == b_size) {
    int order = a_size ? memcmp(a, b, a_size) : 0;
    if (order == 0 || (collation == PQ_COLLATION_TIMESTAMP && pq_is_usual_timestamp(a, a_size) &&
                       pq_is_usual_timestamp(b, b_size))) {
      return order;
    }
  }
  return compare_keys(collation, a, a_size, b, b_size);
}
