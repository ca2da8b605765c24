/* The thread that carries out the process's requests, many at once, over connections that it keeps.
 * It starts with the first request, and ends when there has been none for a while. */
#ifndef PQ_IO_REMOTE_NETWORK_H
#define PQ_IO_REMOTE_NETWORK_H

#include "io/remote/request.h"

enum { PQ_MOST_TRANSFERS = 64 };

/* Queue a request, unless it has been. Requests start in order. A failure here is its outcome. */
void pq_network_submit(pq_request *request);

/* Wait for a request's outcome, and give it. One that has not started goes first. Several threads
 * may wait for one request. base/interrupt.h can end the wait, but not the request. */
pq_status pq_network_wait(pq_request *request, pq_error *error);

/* Call this before a request is freed. It abandons one that has no outcome yet. */
void pq_network_withdraw(pq_request *request);

/* Fail all requests, close the connections and end the thread. */
void pq_network_stop(void);

#endif
