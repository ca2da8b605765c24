/* What a condition makes of a zone: a column chunk or a page, known only by its statistics and its
 * Bloom filter. In doubt, a zone may hold anything. Any thread may ask. */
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
  bool is_url_decoded; /* so the stored values say nothing, but for the nulls */
} pq_zone_test;

typedef struct pq_zone {
  bool has_null, has_value; /* each: it may have one that meets the condition */
  bool has_other;           /* it may have a row that does not */
  uint32_t low, high;       /* its values reach from `low` up to `high` of the edges */
} pq_zone;

pq_zone pq_zone_judge(const pq_zone_test *test, const pq_statistics *statistics, uint64_t rows,
                      bool is_page);

/* probe.c. Whether the condition names single values, which a Bloom filter can be asked about. */
bool pq_zone_can_probe(const pq_zone_test *test, const pq_zone *zone);

/* If so: whether the filter may hold one of them. `predicate` is the condition's, or NULL. */
bool pq_zone_probe(const pq_zone_test *test, const pq_zone *zone, const pq_predicate *predicate,
                   const pq_bloom *bloom);

/* The type of all the values that a rule reads from bytes in their order; else PQ_VALUE_NULL. */
pq_value_type pq_zone_string_type(const pq_rule *rule);

#endif
