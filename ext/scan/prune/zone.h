/* Tests a condition against a zone: a column chunk or a page, known only by its statistics and its
 * Bloom filter. Where those do not settle it, the zone may hold anything. Any thread may call
 * these. */
#ifndef PQ_SCAN_PRUNE_ZONE_H
#define PQ_SCAN_PRUNE_ZONE_H

#include "format/bloom.h"
#include "format/statistics.h"
#include "scan/filter/predicates.h"

/* A condition that is a set, on a flat column that a file stores. */
typedef struct pq_zone_test {
  const pq_condition *condition;
  const pq_file *file;
  const pq_node *node;
  pq_rule rule;
  unsigned quirks;     /* see scan/prune/quirks.h */
  bool is_url_decoded; /* if so, only the null count is of use */
  bool ends_at_nul;    /* its strings are cut at their first NUL, which keeps their order */
} pq_zone_test;

typedef struct pq_zone {
  bool has_null, has_value; /* it may have a null, or a value, that meets the condition */
  bool has_other;           /* it may have a row that does not meet it */
  uint32_t low, high;       /* how many of the edges its least and its greatest value reach */
} pq_zone;

pq_zone pq_zone_judge(const pq_zone_test *test, const pq_statistics *statistics, uint64_t rows,
                      bool is_page);

/* Whether the values between these bounds, which are from these statistics, can all be read and are
 * in order under the collation. */
bool pq_zone_keeps_order(const pq_rule *rule, pq_collation collation,
                         const pq_statistics *statistics, const pq_value *min, const pq_value *max);

/* probe.c. Whether the condition names single values, which a Bloom filter can be asked about. */
bool pq_zone_can_probe(const pq_zone_test *test, const pq_zone *zone);

/* Where pq_zone_can_probe() is true: whether the filter may hold one of those values. `predicate`
 * is the condition's, or NULL. */
bool pq_zone_probe(const pq_zone_test *test, const pq_zone *zone, const pq_predicate *predicate,
                   const pq_bloom *bloom);

/* If a rule reads stored bytes as values that have the order of those bytes, the type of the
 * values; otherwise PQ_VALUE_NULL. */
pq_value_type pq_zone_string_type(const pq_rule *rule);

#endif
