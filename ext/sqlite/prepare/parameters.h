/* A rewritten statement holds its SELECT as a string. So it names the SELECT's parameters again, as
 * the arguments of parquet_gpu_parameters(), which passes their values on as one pointer. */
#ifndef PQ_SQLITE_PREPARE_PARAMETERS_H
#define PQ_SQLITE_PREPARE_PARAMETERS_H

#include "sqlite/query/scope.h"

/* The numbers that SQLite gives to the parameters of one text. All zeros at first. */
typedef struct pq_numbering {
  pq_token *names; /* of each number, from 1; PQ_TOKEN_END if it has none. The owner frees it */
  size_t count, capacity;
} pq_numbering;

/* For each parameter in the order of the text. */
pq_status pq_numbering_next(pq_numbering *self, pq_token parameter, size_t *out, pq_error *error);

/* Append a call whose parameters get the same numbers and names, if none precedes it. */
void pq_numbering_append_call(const pq_numbering *self, sqlite3_str *out);

/* Take over the values in the result of such a call. False if it is no such result. */
bool pq_parameters_take(sqlite3_value *call, pq_parameters *out);
void pq_parameters_free(pq_parameters *self);

int pq_parameters_register(pq_connection *connection);

#endif
