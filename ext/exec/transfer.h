/* Moving lists of chunks between the host and the device. */
#ifndef PQ_EXEC_TRANSFER_H
#define PQ_EXEC_TRANSFER_H

#include "exec/device.h"

/* Put the whole list on the device. Neighbours on the host become larger chunks there. After a
 * failure it is still a list to be freed. */
pq_status pq_send_chunks(pq_query_device *device, pq_chunk **list, pq_error *error);

/* Put the first chunk of a list on the host, if it is not there. Of a large one only the first rows
 * move, and the rest follow them in the list. */
pq_status pq_fetch_first_chunk(pq_query_device *device, pq_chunk **list, pq_error *error);

#endif
