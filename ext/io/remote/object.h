/* A file at a URL. Its end is downloaded first and kept. Other bytes come from a fetch if one has
 * them, and else from a request of their own.
 *
 * If the server ignores ranges, or gives no way to tell one version from the next, the "end" is the
 * whole object, in a temporary file. Messages from here do not name the URL. */
#ifndef PQ_IO_REMOTE_OBJECT_H
#define PQ_IO_REMOTE_OBJECT_H

#include "io/remote/fetch.h"

typedef struct pq_object {
  pq_download tail; /* its size is 0 while there is none */
  pq_pin pin;       /* all but its store and URL is set once the object is open */
  bool is_listed, is_asked;
  bool came_whole; /* the first answer was not a range */
  uint8_t *tail_memory;
  size_t tail_room;
  uint64_t tail_hash; /* of its bytes, if it has no strong ETag */
  pq_fetch_list fetches;
  char url[];
} pq_object;

/* An object as a listing has it. */
typedef struct pq_listed_object {
  const char *url;
  const char *etag; /* a strong one; or "", and then the size is not known either */
  uint64_t size;
  pq_object *ahead; /* atomic: made before its turn, for whoever opens it next; or NULL */
} pq_listed_object;

/* This makes no request. NULL if memory is short. */
pq_object *pq_object_create(pq_store *store, const pq_listed_object *listed);
void pq_object_free(pq_object *object); /* accepts NULL */

/* Start on the last `size` bytes, unless that has been done. Only before threads share it. */
pq_status pq_object_ask_tail(pq_object *object, uint32_t size, pq_error *error);

/* Likewise for an object before its turn, which is left in listed->ahead unless one is there. A
 * failure is left for whoever opens it to meet. */
void pq_listed_object_ask(pq_listed_object *listed, pq_store *store, uint32_t size);

/* Learn the size and the version, unless the listing had them. The calls below need this. */
pq_status pq_object_open(pq_object *object, pq_error *error);

/* The cache's name for the object, which is not known unless it has a strong ETag. */
pq_version pq_object_version(const pq_store *store, const char *url, const char *etag,
                             uint64_t size);

/* A hash that differs between versions of an object; and the same from a listing's ETag. */
uint64_t pq_object_stamp(const pq_object *object);
uint64_t pq_etag_stamp(const char *etag);

/* The bytes lie within the object. */
pq_status pq_object_read(pq_object *object, uint64_t offset, size_t size, void *out,
                         pq_error *error);

/* Cut off what lies in the tail or past the end, and merge the rest as pq_byte_ranges_merge() does.
 * */
void pq_object_plan_ranges(const pq_object *object, pq_byte_ranges *ranges, uint64_t free_gap);

#endif
