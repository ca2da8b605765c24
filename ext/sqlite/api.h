/* SQLite as a loadable extension reaches it: through a table of routines, which is as long as the
 * running library makes it, not the header. Newer routines are called only through here. */
#ifndef PQ_SQLITE_API_H
#define PQ_SQLITE_API_H

#include <sqlite3ext.h>
#include <stdbool.h>

#include "base/error.h"

/* Hidden here too, so that a cursor reaches it without going through the offset table. */
extern __attribute__((visibility("hidden"))) const sqlite3_api_routines *sqlite3_api;

#if SQLITE_VERSION_NUMBER < 3038000 /* a newer library still offers them */
#define SQLITE_INDEX_CONSTRAINT_LIMIT 73
#define SQLITE_INDEX_CONSTRAINT_OFFSET 74
#endif

enum { PQ_OLDEST_SQLITE = 3037000 }; /* the oldest that the tests run on */

/* The SQLite result code that a status is reported as. */
int pq_sqlite_code(pq_status status);

/* Replace *message, which SQLite will free, with the error's. Gives the result code. */
int pq_sqlite_report(pq_status status, const pq_error *error, char **message);

/* A question put to the connection gets the cautious answer if its statement fails. Where that was
 * for lack of memory or by an interrupt, this keeps the code in *failure, which may be NULL. */
void pq_sqlite_note_failure(int code, int *failure);

/* PQ_OK, or the status and the message for such a code. */
pq_status pq_sqlite_failure_status(int failure, pq_error *error);

/* The status for the result of a call on `db`, with SQLite's message. pq_sqlite_report() turns it
 * into the same code again. */
pq_status pq_sqlite_status(sqlite3 *db, int code, pq_error *error);

/* Whether the first prepare after a table has been disconnected may expire every statement, as it
 * does in SQLite 3.40. A running one then aborts when it next opens an ordinary table. */
static inline bool pq_sqlite_expires_on_disconnect(void) {
  return sqlite3_libversion_number() < 3053000;
}

/* Whether sqlite3_column_text() may call realloc() for each text that was given with its length, to
 * end it with a NUL. It does in a build without lookaside, such as Debian 12's, before SQLite 3.43
 * brought sqlite3VdbeMemZeroTerminateIfAble(). */
static inline bool pq_sqlite_reallocates_texts(void) {
  return sqlite3_libversion_number() < 3043000;
}

/* sqlite3_open() fails if an automatic extension leaves an error behind. */
void pq_sqlite_clear_error(sqlite3 *db);

/* Whether the two routines below can work: they need SQLite 3.39. */
bool pq_sqlite_can_bind(void);

/* Make the attached database `name` a growing copy of `image`. */
int pq_sqlite_deserialize(sqlite3 *db, const char *name, const void *image, int size);

/* In xBestIndex, the right side of a constraint if it is a literal, else NULL. */
sqlite3_value *pq_sqlite_literal(sqlite3_index_info *info, int constraint, int *failure);

/* Whether an IN can be told from an equality, as below. */
bool pq_sqlite_can_take_lists(void);

/* Whether an outer join's ON terms are kept from the table on its left, as from SQLite 3.51. */
static inline bool pq_sqlite_withholds_on_terms(void) {
  return sqlite3_libversion_number() >= 3051000;
}

/* In xBestIndex: if the constraint is an IN, ask for its whole list at once, and say so. */
bool pq_sqlite_take_list(sqlite3_index_info *info, int constraint);

/* In xFilter, the first or next item of such a list. SQLITE_DONE after the last. */
int pq_sqlite_list_item(sqlite3_value *list, bool is_first, sqlite3_value **out);

/* What the order in xBestIndex is for. The last four are the results of sqlite3_vtab_distinct(). */
typedef enum pq_purpose {
  PQ_FOR_UNKNOWN = -1, /* before SQLite 3.38 */
  PQ_FOR_ORDER,
  PQ_FOR_GROUPS,
  PQ_FOR_DISTINCT,
  PQ_FOR_ORDERED_DISTINCT,
} pq_purpose;

pq_purpose pq_sqlite_purpose(sqlite3_index_info *info);

/* sqlite3_is_interrupted(), or NULL before SQLite 3.41. */
typedef int (*pq_interrupt_test)(sqlite3 *db);
pq_interrupt_test pq_sqlite_interrupt_test(void);

#endif
