/* The parts of the footer's parser, for use inside ext/format. Messages do not name the file. */
#ifndef PQ_FORMAT_FOOTER_H
#define PQ_FORMAT_FOOTER_H

#include "base/error.h"
#include "format/arena.h"
#include "format/file.h"
#include "format/thrift.h"

#define pq_footer_damaged(error, ...) \
  pq_fail((error), PQ_CORRUPT, "the footer is damaged: " __VA_ARGS__)

static inline pq_status pq_footer_status(const pq_thrift *thrift, pq_error *error) {
  return thrift->fault ? pq_footer_damaged(error, "%s", thrift->fault) : PQ_OK;
}

/* Parse FileMetaData into a file that has its path and its size. The file then points into
 * `footer`, and into its own arena, which the caller frees also after a failure. */
pq_status pq_footer_parse(pq_bytes footer, pq_file *file, pq_error *error);

/* Read the list of SchemaElement. */
pq_status pq_schema_read(pq_thrift *thrift, pq_arena *arena, pq_schema *out, pq_error *error);

/* Read the list of RowGroup into a file that has its schema. */
pq_status pq_row_groups_read(pq_thrift *thrift, pq_file *file, pq_error *error);

#endif
