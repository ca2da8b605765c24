/* The footer's schema. It is stored as a list of elements, depth first, each with its count of
 * children. */
#ifndef PQ_FORMAT_SCHEMA_READER_H
#define PQ_FORMAT_SCHEMA_READER_H

#include "format/arena.h"
#include "format/footer_damage.h"
#include "format/schema.h"

/* Read the list of SchemaElement. */
pq_status pq_schema_read(pq_thrift *thrift, pq_arena *arena, pq_schema *out, pq_error *error);

#endif
