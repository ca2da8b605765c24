/* Strings that SQLite takes straight from a batch. It may keep one past its row, its cursor and
 * its scan, so each comes with a destructor, and the batch stays until the last has been called.
 *
 * A destructor is told only the string's address. So leases are a fixed table that the whole
 * process shares, each with a destructor of its own. */
#ifndef PQ_SQLITE_VTAB_LEASE_H
#define PQ_SQLITE_VTAB_LEASE_H

#include "scan/scan.h"
#include "sqlite/api.h"

typedef struct pq_lease pq_lease;

/* Lease the scan's current rows. NULL, so that the caller copies, if the table is full or if SQLite
 * still keeps strings from two earlier runs of this owner's, which count against the budget. */
pq_lease *pq_lease_open(const void *owner, pq_scan *scan);

/* The destructor for one more string. */
sqlite3_destructor_type pq_lease_lend(pq_lease *lease);

/* Nothing more will be lent. */
void pq_lease_close(pq_lease *lease);

#endif
