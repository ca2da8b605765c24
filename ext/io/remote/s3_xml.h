/* What S3 sends as XML, read with Expat: a page of ListObjectsV2, and an error. */
#ifndef PQ_IO_REMOTE_S3_XML_H
#define PQ_IO_REMOTE_S3_XML_H

#include "io/remote/response.h"

typedef struct pq_s3_entry {
  char *key;  /* decoded. The page owns it */
  char *etag; /* may be ""; NULL for a common prefix, whose key ends with the delimiter */
  uint64_t size;
} pq_s3_entry;

typedef struct pq_s3_page {
  pq_s3_entry *entries;
  size_t count, capacity;
  char *token; /* for the next page; NULL after the last */
} pq_s3_page;

/* The caller frees *out, also after a failure. */
pq_status pq_s3_page_parse(const char *xml, size_t size, pq_s3_page *out, pq_error *error);
void pq_s3_page_free(pq_s3_page *page);

/* Each is "" unless it is there and is one plain word. The server's message is left out, since it
 * may repeat a secret. */
typedef struct pq_s3_fault {
  char code[PQ_REGION_SIZE], region[PQ_REGION_SIZE];
} pq_s3_fault;

/* The text may be cut short, or no XML at all. Returns false only if memory is short. */
bool pq_s3_fault_parse(const char *xml, size_t size, pq_s3_fault *out);

#endif
