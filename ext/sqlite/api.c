#include "sqlite/api.h"

#include <string.h>

const sqlite3_api_routines *sqlite3_api;

/* A bad Parquet file is SQLITE_ERROR: applications take SQLITE_CORRUPT and SQLITE_IOERR to be about
 * their own database, and SQLite rolls the transaction back on the latter. */
int pq_sqlite_code(pq_status status) {
  switch (status) {
    case PQ_OK:
      return SQLITE_OK;
    case PQ_NO_MEMORY:
      return SQLITE_NOMEM;
    case PQ_TOO_BIG:
      return SQLITE_TOOBIG;
    case PQ_STOPPED:
      return SQLITE_INTERRUPT;
    case PQ_REPLAN:
      return SQLITE_SCHEMA;
    default:
      return SQLITE_ERROR;
  }
}

int pq_sqlite_report(pq_status status, const pq_error *error, char **message) {
  if (status == PQ_OK) return SQLITE_OK;
  sqlite3_free(*message);
  *message = sqlite3_mprintf("%s", status == PQ_STOPPED ? "interrupted" : error->message);
  if (!*message) return SQLITE_NOMEM;
  return status == PQ_IO && error->system_code < 0 ? -error->system_code : pq_sqlite_code(status);
}

pq_status pq_sqlite_failure_status(int failure, pq_error *error) {
  if (failure == SQLITE_OK) return PQ_OK;
  return failure == SQLITE_NOMEM ? pq_no_memory(error) : pq_fail(error, PQ_STOPPED, "interrupted");
}

/* The code travels where an errno value would, and is negative. SQLITE_SCHEMA is not passed on,
 * since it would make SQLite run the user's statement again. */
pq_status pq_sqlite_status(sqlite3 *db, int code, pq_error *error) {
  int primary = code & 0xFF;
  if (primary == SQLITE_OK || primary == SQLITE_NOMEM || primary == SQLITE_INTERRUPT)
    return pq_sqlite_failure_status(primary, error);
  pq_error_set(error, "%s", sqlite3_errmsg(db));
  error->system_code = primary == SQLITE_SCHEMA ? -SQLITE_ERROR : -code;
  return PQ_IO;
}

void pq_sqlite_note_failure(int code, int *failure) {
  if (failure && (code == SQLITE_NOMEM || code == SQLITE_INTERRUPT)) *failure = code;
}

void pq_sqlite_clear_error(sqlite3 *db) { (void)sqlite3_exec(db, "", NULL, NULL, NULL); }

#if SQLITE_VERSION_NUMBER >= 3039000

bool pq_sqlite_can_bind(void) {
  return sqlite3_libversion_number() >= 3039000 && sqlite3_api->deserialize;
}

int pq_sqlite_deserialize(sqlite3 *db, const char *name, const void *image, int size) {
  unsigned char *copy = sqlite3_malloc(size);
  if (!copy) return SQLITE_NOMEM;
  memcpy(copy, image, (size_t)size);
  return sqlite3_api->deserialize(db, name, copy, size, size,
                                  SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
}

#else

bool pq_sqlite_can_bind(void) { return false; }

int pq_sqlite_deserialize(sqlite3 *db, const char *name, const void *image, int size) {
  (void)db, (void)name, (void)image, (void)size;
  return SQLITE_ERROR;
}

#endif

bool pq_sqlite_can_take_lists(void) {
  return SQLITE_VERSION_NUMBER >= 3038000 && sqlite3_libversion_number() >= 3038000;
}

#if SQLITE_VERSION_NUMBER >= 3038000

sqlite3_value *pq_sqlite_literal(sqlite3_index_info *info, int constraint, int *failure) {
  sqlite3_value *value = NULL;
  if (sqlite3_libversion_number() < 3038000) return NULL;
  int code = sqlite3_vtab_rhs_value(info, constraint, &value);
  pq_sqlite_note_failure(code, failure);
  return code == SQLITE_OK ? value : NULL;
}

bool pq_sqlite_take_list(sqlite3_index_info *info, int constraint) {
  return pq_sqlite_can_take_lists() && sqlite3_vtab_in(info, constraint, 1);
}

int pq_sqlite_list_item(sqlite3_value *list, bool is_first, sqlite3_value **out) {
  return is_first ? sqlite3_vtab_in_first(list, out) : sqlite3_vtab_in_next(list, out);
}

pq_purpose pq_sqlite_purpose(sqlite3_index_info *info) {
  return sqlite3_libversion_number() < 3038000 ? PQ_FOR_UNKNOWN : sqlite3_vtab_distinct(info);
}

#else

sqlite3_value *pq_sqlite_literal(sqlite3_index_info *info, int constraint, int *failure) {
  (void)info, (void)constraint, (void)failure;
  return NULL;
}

bool pq_sqlite_take_list(sqlite3_index_info *info, int constraint) {
  (void)info, (void)constraint;
  return false;
}

int pq_sqlite_list_item(sqlite3_value *list, bool is_first, sqlite3_value **out) {
  (void)list, (void)is_first, (void)out;
  return SQLITE_MISUSE;
}

pq_purpose pq_sqlite_purpose(sqlite3_index_info *info) {
  (void)info;
  return PQ_FOR_UNKNOWN;
}

#endif

pq_interrupt_test pq_sqlite_interrupt_test(void) {
  if (sqlite3_libversion_number() < 3041000) return NULL;
#if SQLITE_VERSION_NUMBER >= 3041000
  return sqlite3_api->is_interrupted;
#elif SQLITE_VERSION_NUMBER >= 3040000
  /* The table only ever grows, and this is the entry after the last that 3.40 declares. */
  return *(const pq_interrupt_test *)(const void *)(sqlite3_api + 1);
#else
  return NULL;
#endif
}
