/* The status and headers of an HTTP response, as far as they are used. */
#ifndef PQ_IO_REMOTE_RESPONSE_H
#define PQ_IO_REMOTE_RESPONSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "io/remote/aws.h"

enum { PQ_ETAG_SIZE = 256, PQ_DATE_SIZE = 40 };

/* A text is "" if its header is missing, too long, or not printable ASCII. */
typedef struct pq_response {
  unsigned status;
  char etag[PQ_ETAG_SIZE], modified[PQ_DATE_SIZE], date[PQ_DATE_SIZE];
  char region[PQ_REGION_SIZE];
  uint64_t retry_after; /* seconds */
  bool has_length, has_range;
  uint64_t length;
  uint64_t first, end, total; /* of Content-Range, with first < end <= total */
} pq_response;

/* Take one line of the head, with or without its line break. A status line starts afresh. */
void pq_response_take_line(pq_response *self, const char *line, size_t size);

/* Copy a value that may be sent back in a header, or else make `out` empty. */
void pq_header_copy(char *out, size_t room, const char *value, size_t size);

/* Whether equal tags mean equal bytes. */
static inline bool pq_etag_is_strong(const char *etag) {
  return etag[0] && (etag[0] != 'W' || etag[1] != '/');
}

/* Move past a tag's opening quote, and give its size without the closing one. Some stores leave out
 * the quotes in a listing. */
size_t pq_etag_unquote(const char **etag);

/* Read digits and move past them. Returns false if there are none, or too many. */
bool pq_take_number(const char **text, uint64_t *out);

#endif
