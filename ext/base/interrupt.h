/* What may end a long wait of this thread, such as one for the network. The code that waits lies
 * far below the code that knows, so it is kept for each thread. */
#ifndef PQ_BASE_INTERRUPT_H
#define PQ_BASE_INTERRUPT_H

#include "base/watch.h"

/* Either may be NULL. */
typedef struct pq_interrupt {
  const pq_watch *watch; /* only on the thread that it belongs to */
  const bool *stop;      /* read atomically */
} pq_interrupt;

/* Gives what was set before, which the caller sets again when it is done. */
pq_interrupt pq_interrupt_set(pq_interrupt interrupt);

pq_status pq_interrupt_check(pq_error *error);

#endif
