/* Which SQLite a call was meant for. A process may hold several copies, and one that a module has
 * loaded privately, as Python's has, is not in the loader's global scope. */
#ifndef PQ_PRELOAD_CALLERS_H
#define PQ_PRELOAD_CALLERS_H

#include <sqlite3.h>
#include <stdbool.h>

/* The routines that this library wraps or calls, without their `sqlite3_`. */
/* clang-format off */
#define PQ_ROUTINES(X) \
  X(open) X(open16) X(open_v2) X(prepare_v2) X(prepare_v3) X(prepare16_v2) X(prepare16_v3) X(exec) \
  X(auto_extension) X(libversion_number) X(step) X(finalize) X(column_count) X(column_name) \
  X(column_text) X(column_type) X(errmsg) X(errstr) X(mprintf) X(db_mutex) X(mutex_enter) X(mutex_leave)
/* clang-format on */

/* One copy of SQLite. It lasts as long as the process. */
typedef struct pq_library {
#define PQ_DECLARE(name) __typeof__(sqlite3_##name) *(name);
  PQ_ROUTINES(PQ_DECLARE)
#undef PQ_DECLARE
} pq_library;

typedef struct pq_caller {
  const pq_library *library; /* NULL if no SQLite could be found */
  bool is_application;       /* neither SQLite nor the extension, whose statements are left alone */
} pq_caller;

/* Describe the code at `address`, which is making a call about `db`, or about no connection yet. */
pq_caller pq_caller_at(const void *address, const sqlite3 *db);

/* Around each call that opens a connection, which is NULL if it failed. They record whose it is,
 * for callers that link no SQLite, such as extensions. */
void pq_caller_begin_open(const pq_library *library);
void pq_caller_end_open(const pq_library *library, const sqlite3 *db);

#endif
