/* How the URLs of one listing are reached: their credentials, the limits on requests, and what has
 * been learnt about the server. Threads share it. */
#ifndef PQ_IO_REMOTE_STORE_H
#define PQ_IO_REMOTE_STORE_H

#include <stdint.h>

#include "io/remote/aws.h"
#include "io/search.h"
#include "io/version.h"

typedef struct pq_store {
  unsigned references; /* atomic */
  bool is_s3;
  pq_aws aws;
  char *user, *password; /* of an HTTP URL, decoded; NULL if it has none */
  char *query;           /* likewise, but encoded */
  char *ca_file;         /* NULL for the system's certificates */
  pq_roots roots;        /* the setting as it was, for redirects */
  unsigned timeout_ms;   /* for one attempt to go without a byte */
  unsigned most_attempts;
  pq_version identity; /* of all but the URL's path that decides what a request gets */

  uint32_t tail_size; /* atomic: enough for the footers seen lately, or 0 before the first */
  bool sends_whole;   /* atomic: an object could not be read in ranges */

  struct pq_bucket_region *regions; /* only the network's thread uses this */
} pq_store;

pq_status pq_store_open(const pq_search *search, pq_store **out, pq_error *error);
pq_store *pq_store_retain(pq_store *store);
void pq_store_release(pq_store *store); /* accepts NULL */

/* The region of an s3:// URL's bucket: as set, until the server says otherwise. */
const char *pq_store_region(const pq_store *store, const char *url);
pq_status pq_store_learn_region(pq_store *store, const char *url, const char *region,
                                pq_error *error);

/* What to request for one of the store's URLs. `query` is for S3, and may be NULL. The caller frees
 * the result, which is NULL if memory is short. */
char *pq_store_address(const pq_store *store, const char *url, const char *query);

/* How much of an object's end to ask for, in the hope that the whole footer is in it. The files of
 * a table are much alike, so this follows the footers that are noted. */
uint32_t pq_store_tail_size(const pq_store *store);
void pq_store_note_footer(pq_store *store, uint32_t size);

#endif
