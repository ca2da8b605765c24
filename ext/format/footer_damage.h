/* The errors of the footer's parser. Their messages do not name the file. */
#ifndef PQ_FORMAT_FOOTER_DAMAGE_H
#define PQ_FORMAT_FOOTER_DAMAGE_H

#include "base/error.h"
#include "format/thrift.h"

#define pq_footer_damaged(error, ...) \
  pq_fail((error), PQ_CORRUPT, "the footer is damaged: " __VA_ARGS__)

static inline pq_status pq_footer_status(const pq_thrift *thrift, pq_error *error) {
  return thrift->fault ? pq_footer_damaged(error, "%s", thrift->fault) : PQ_OK;
}

#endif
