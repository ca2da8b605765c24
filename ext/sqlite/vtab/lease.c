#include "sqlite/vtab/lease.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "base/memory.h"

enum { MOST_FOR_ONE_OWNER = 2 };

/* SQLite's values never leave their connection, whose mutex therefore guards all but `owner`. */
struct pq_lease {
  alignas(64) _Atomic(const void *) owner; /* NULL while it is free */
  alignas(64) size_t count; /* the strings that are out, and one until it is closed */
  pq_hold *hold;
};

/* Each lease's number, in two octal digits. */
#define EIGHT(X, a) X(a, 0) X(a, 1) X(a, 2) X(a, 3) X(a, 4) X(a, 5) X(a, 6) X(a, 7)
#define EACH_LEASE(X) \
  EIGHT(X, 0) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5) EIGHT(X, 6) EIGHT(X, 7)

static pq_lease leases[64];

void pq_lease_close(pq_lease *lease) {
  if (--lease->count > 0) return;
  pq_hold_release(lease->hold);
  atomic_store(&lease->owner, NULL);
}

#define X(a, b)                                \
  static void give_back_##a##b(void *string) { \
    (void)string;                              \
    pq_lease_close(&leases[0##a##b]);          \
  }
EACH_LEASE(X)
#undef X

#define X(a, b) give_back_##a##b,
static const sqlite3_destructor_type destructors[PQ_COUNT(leases)] = {EACH_LEASE(X)};
#undef X

pq_lease *pq_lease_open(const void *owner, pq_scan *scan) {
  pq_lease *lease = NULL;
  unsigned owned = 0;
  for (size_t i = 0; i < PQ_COUNT(leases); i++) {
    const void *found = atomic_load(&leases[i].owner);
    if (found == owner && ++owned == MOST_FOR_ONE_OWNER) return NULL;
    if (!found && !lease) lease = &leases[i];
  }
  const void *nobody = NULL;
  if (!lease || !atomic_compare_exchange_strong(&lease->owner, &nobody, owner)) return NULL;
  lease->count = 1;
  lease->hold = pq_scan_hold(scan);
  return lease;
}

sqlite3_destructor_type pq_lease_lend(pq_lease *lease) {
  lease->count++;
  return destructors[lease - leases];
}
