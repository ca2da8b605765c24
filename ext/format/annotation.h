/* A schema element's annotation: its LogicalType, or else its legacy converted_type. */
#ifndef PQ_FORMAT_ANNOTATION_H
#define PQ_FORMAT_ANNOTATION_H

#include "format/schema.h"
#include "format/thrift.h"

/* Read a LogicalType union. */
pq_logical pq_annotation_read(pq_thrift *thrift);

/* The logical type that replaced a converted_type. Precision and scale are the element's own. */
pq_logical pq_annotation_from_legacy(int32_t converted_type, int32_t precision, int32_t scale);

/* Choose the first of `logical` and `legacy` that we know and that suits the node's type. If the
 * node is annotated but neither does, the result is PQ_LOGICAL_OTHER, and its values are read as
 * their physical type. */
pq_logical pq_annotation_choose(const pq_node *node, pq_logical logical, pq_logical legacy);

#endif
