/* What a footer suggests about a column's values. It is for the planner only: any part of it may be
 * wrong, and no result depends on it. */
#ifndef PQ_CATALOG_PROFILE_H
#define PQ_CATALOG_PROFILE_H

#include "format/file.h"
#include "value/value.h"

/* All zeros says nothing. */
typedef struct pq_profile {
  double distinct;     /* how many values the file has; 0 if unknown */
  bool grows;          /* more rows would bring more values, as with a key and not with a code */
  bool has_null_share; /* the footer counts NULLs */
  double null_share;
  double least, most; /* by pq_profile_measure(); equal if unknown */
  double rows;        /* of the file */
} pq_profile;

/* From a few of the file's row groups. */
pq_profile pq_profile_of(const pq_file *file, const pq_node *node, const pq_mapping *mapping);

/* A number as itself, or the text of a date or a time in seconds. False for any other value. */
bool pq_profile_measure(const pq_value *value, double *out);

#endif
