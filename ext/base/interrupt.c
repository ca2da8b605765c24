#include "base/interrupt.h"

static _Thread_local pq_interrupt current;

pq_interrupt pq_interrupt_set(pq_interrupt interrupt) {
  pq_interrupt before = current;
  current = interrupt;
  if (!before.watch != !current.watch) pq_ctrl_c_attend(current.watch != NULL);
  return before;
}

pq_status pq_interrupt_check(pq_error *error) {
  if (current.stop && __atomic_load_n(current.stop, __ATOMIC_RELAXED))
    return pq_fail(error, PQ_STOPPED, "interrupted");
  return current.watch ? pq_watch_check(current.watch, error) : PQ_OK;
}
