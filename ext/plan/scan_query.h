/* The query that sorts the rows of a scan, or drops its duplicates. A virtual table makes one from
 * what SQLite tells it of a plain statement, so there is no text to compile. */
#ifndef PQ_PLAN_SCAN_QUERY_H
#define PQ_PLAN_SCAN_QUERY_H

#include "plan/query.h"
#include "scan/request.h"

enum { PQ_MOST_ORDER_TERMS = 16 };

typedef struct pq_order_term {
  uint32_t column; /* of the table and among those read, or PQ_COLUMN_ROWID */
  bool is_descending;
} pq_order_term;

/* Columns sort by their own collations, with NULL the least, and ties keep their stored order. With
 * no terms, only the first of the rows that are equal in all the columns is wanted. */
typedef struct pq_scan_order {
  pq_order_term terms[PQ_MOST_ORDER_TERMS];
  uint32_t count;
  bool may_end_early; /* the reader is likely to stop after some rows, though not after how many */
} pq_scan_order;

/* Its result has the request's columns and then the rowid. Only a value of a term fails the query
 * if it cannot be read: see `defers_faults`. It borrows the request's table and conditions, and the
 * caller frees it with pq_scan_query_free(), also after a failure. */
pq_status pq_scan_query_make(const pq_scan_request *request, const pq_scan_order *order,
                             uint64_t offset, uint64_t limit, pq_query *out, pq_error *error);
void pq_scan_query_free(pq_query *query); /* accepts one that is all zeros */

#endif
