/* How slow work reports to whoever asked for it. Both routines run on that caller's thread. */
#ifndef PQ_BASE_WATCH_H
#define PQ_BASE_WATCH_H

#include <stdbool.h>

#include "base/ctrl_c.h"
#include "base/error.h"

/* Either routine may be NULL. */
typedef struct pq_watch {
  bool (*interrupted)(void *context);
  void (*warn)(void *context, const char *message);
  void *context;
} pq_watch;

static inline pq_status pq_watch_check(const pq_watch *watch, pq_error *error) {
  bool stops = pq_ctrl_c_is_heard() || (watch->interrupted && watch->interrupted(watch->context));
  return stops ? pq_fail(error, PQ_STOPPED, "interrupted") : PQ_OK;
}

#endif
