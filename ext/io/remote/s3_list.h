/* The keys that start with one prefix, by ListObjectsV2, page after page. */
#ifndef PQ_IO_REMOTE_S3_LIST_H
#define PQ_IO_REMOTE_S3_LIST_H

#include "io/remote/request.h"
#include "io/remote/s3_xml.h"

typedef enum pq_list_depth {
  PQ_LIST_FOLDER, /* keys that have no further slash, and the prefixes of those that do */
  PQ_LIST_ALL,
  PQ_LIST_SOME, /* as the last, but only the first few */
} pq_list_depth;

typedef struct pq_s3_list {
  pq_request request;
  pq_list_depth depth;
  bool is_complete;
  pq_s3_page found; /* of all pages so far; each key starts with the prefix */
  char *query, *body;
  size_t body_size, body_capacity;
  const char *prefix;
  char bucket[]; /* as in "s3://logs" */
} pq_s3_list;

/* Ask for the first page. The prefix is the key of the first `size` bytes of `url`. The caller
 * frees *out, also after a failure. */
pq_status pq_s3_list_start(pq_store *store, const char *url, size_t size, pq_list_depth depth,
                           pq_s3_list **out, pq_error *error);

/* Wait for a page, and ask for the next unless the list is then complete. */
pq_status pq_s3_list_advance(pq_s3_list *self, pq_error *error);

void pq_s3_list_free(pq_s3_list *self); /* accepts NULL */

#endif
