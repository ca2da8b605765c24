/* Leaving out the folders of an object store that a scan's conditions on partition keys rule out,
 * before they are listed. The files that are left have other numbers than in the whole list, and so
 * their rows have other rowids. */
#ifndef PQ_SCAN_PRUNE_FOLDERS_H
#define PQ_SCAN_PRUNE_FOLDERS_H

#include "scan/request.h"

/* If the request allows it and it may save requests, list the files that are left into *narrow,
 * which is empty and is the caller's to free, and make that the request's snapshot. */
pq_status pq_prune_folders(pq_scan_request *request, pq_snapshot *narrow, pq_error *error);

#endif
