/* One GET, with all its attempts and redirects. io/remote/network.h carries it out. */
#ifndef PQ_IO_REMOTE_REQUEST_H
#define PQ_IO_REMOTE_REQUEST_H

#include <sys/queue.h>

#include "io/remote/response.h"
#include "io/remote/store.h"

typedef struct pq_request pq_request;

/* What is done with a successful response, on the network's thread. Each attempt calls `begin`
 * anew. A failure of either routine ends the request. */
typedef struct pq_receiver {
  pq_status (*begin)(pq_request *request, const pq_response *response, pq_error *error);
  pq_status (*write)(pq_request *request, const uint8_t *bytes, size_t size, pq_error *error);
} pq_receiver;

/* The owner's own type starts with one. */
struct pq_request {
  /* Set by the owner, and borrowed; the rest starts as zeros. */
  const pq_receiver *receiver;
  pq_store *store;
  const char *url;       /* as it may be shown */
  const char *query;     /* of an S3 listing, or NULL */
  const char *condition; /* a header that pins the version, or NULL */
  char range[48];        /* as in "0-99" or "-100"; "" for the whole */

  /* Where redirects have led, or NULL. The owner may set it beforehand, and frees it. */
  char *target;
  /* For the receiver: the bytes without which the body is too short, and whether it wants no
   * more. */
  uint64_t missing;
  bool is_satisfied;

  /* The outcome, once pq_network_wait() has seen it. The message does not name the URL. A refusal
   * of that one object is PQ_IO; trouble with the network or the server is PQ_EXHAUSTED. */
  pq_status status;
  unsigned http_status;
  pq_error error;

  /* The network's. */
  enum { PQ_REQUEST_NEW, PQ_REQUEST_QUEUED, PQ_REQUEST_ACTIVE, PQ_REQUEST_DONE } state;
  bool is_cancelled;
  unsigned fork_count;
  TAILQ_ENTRY(pq_request) link;
};

static inline pq_status pq_fail_object_changed(pq_error *error) {
  return pq_fail(error, PQ_EXHAUSTED, "the file changed while it was being read");
}

#endif
