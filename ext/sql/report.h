/* The first reason to leave a query to SQLite, with the status PQ_DECLINED. It sticks: later ones
 * are ignored, so work may go on for a little with stand-in values. `at` points into the text, and
 * is given as a position in characters from 1. */
#ifndef PQ_SQL_REPORT_H
#define PQ_SQL_REPORT_H

#include "base/error.h"
#include "sql/token.h"

typedef struct pq_report {
  const char *text;
  pq_status status;
  pq_error *error;
} pq_report;

static inline bool pq_report_is_clean(const pq_report *self) { return self->status == PQ_OK; }

/* "SUBJECT at position N", and then `rest`. With `at` NULL there is no position. */
void pq_report_fault(pq_report *self, const char *at, const char *rest, const char *subject, ...)
    PQ_PRINTF(4, 5);

/* For what SQLite can do and the engine cannot. */
#define pq_report_refusal(self, at, ...) pq_report_fault((self), (at), "", __VA_ARGS__)

void pq_report_expected(pq_report *self, pq_token found, const char *expected);

/* `at` is NULL if no one place is to blame. */
void pq_report_limit(pq_report *self, const char *at, const char *things, int most);

/* Gives `succeeded`, and reports that memory is short if that is false. */
static inline bool pq_report_allocation(pq_report *self, bool succeeded) {
  if (!succeeded && self->status == PQ_OK) self->status = pq_no_memory(self->error);
  return succeeded;
}

/* For "%.*s": how much of a token to quote. */
int pq_report_extent(pq_token token);

#endif
