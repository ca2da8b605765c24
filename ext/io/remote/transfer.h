/* The attempts at one request: what is sent, and what each kind of answer means. Only the network's
 * thread uses these. */
#ifndef PQ_IO_REMOTE_TRANSFER_H
#define PQ_IO_REMOTE_TRANSFER_H

#include "io/remote/curl.h"
#include "io/remote/request.h"

typedef struct pq_transfer {
  pq_request *request; /* the rest starts as zeros */
  unsigned failures, redirects;
  /* When the next attempt is to start; or while one is under way, when it times out. */
  uint64_t due_ns;

  /* Of the attempt that is under way. */
  CURL *handle; /* NULL between attempts */
  struct curl_slist *headers;
  char *address;
  char region[PQ_REGION_SIZE]; /* that it was signed for */
  pq_response response;
  bool has_begun; /* the receiver has been told of the response */
  size_t fault_size;
  char fault[2048]; /* the start of the body of an error */
  char detail[CURL_ERROR_SIZE];
} pq_transfer;

/* Start an attempt. Returns false if the request has failed instead. */
bool pq_transfer_start(pq_transfer *self, CURLM *multi);

/* End the attempt, which libcurl finished with this code. Returns false if another is to follow;
 * otherwise the request has its outcome. */
bool pq_transfer_finish(pq_transfer *self, CURLM *multi, CURLcode code);

/* Drop the attempt, if one is under way. */
void pq_transfer_drop(pq_transfer *self, CURLM *multi);

#endif
