/* The request for one range of an object, which fails unless the bytes are of one known version. */
#ifndef PQ_IO_REMOTE_DOWNLOAD_H
#define PQ_IO_REMOTE_DOWNLOAD_H

#include "io/remote/request.h"

/* One version of an object, and where to ask for it. */
typedef struct pq_pin {
  pq_store *store;
  const char *url;
  char *target; /* where redirects have led, or NULL */
  uint64_t size;
  char etag[PQ_ETAG_SIZE], modified[PQ_DATE_SIZE];    /* either may be "" */
  char condition[sizeof "If-Match: " + PQ_ETAG_SIZE]; /* "" if the version cannot be told */
} pq_pin;

/* Take the version from a listing, or from a response; `date` is when that was sent. */
void pq_pin_set_version(pq_pin *pin, const char *etag, const char *modified, const char *date);

/* Where bytes go: to memory, or if that is NULL, to a place in a temporary file. */
typedef struct pq_landing {
  uint8_t *memory;
  int descriptor;
  uint64_t place;
} pq_landing;

pq_status pq_landing_open_file(pq_landing *out, pq_error *error);
pq_status pq_landing_write(const pq_landing *landing, uint64_t at, const uint8_t *bytes,
                           size_t size, pq_error *error);

typedef struct pq_download {
  pq_request request;
  const pq_pin *pin;
  uint64_t offset, size; /* in the object */
  pq_landing landing;
  uint64_t unwanted; /* bytes of the body that come before the range */
} pq_download;

/* Queue the request. The size is not 0. If this succeeds, pq_download_end() must follow. */
pq_status pq_download_start(pq_download *self, const pq_pin *pin, uint64_t offset, uint64_t size,
                            pq_landing landing, pq_error *error);

/* Wait for the range, and copy some of it. `offset` is in the object. */
pq_status pq_download_read(pq_download *self, uint64_t offset, size_t size, void *out,
                           pq_error *error);

void pq_download_end(pq_download *self);

static inline pq_status pq_fail_wrong_range(pq_error *error) {
  return pq_fail(error, PQ_EXHAUSTED, "the server sent other bytes than were asked for");
}

#endif
