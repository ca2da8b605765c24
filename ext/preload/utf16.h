/* sqlite3_prepare16_v3() over our prepare, for programs such as Qt's, whose SQL is UTF-16. */
#ifndef PQ_PRELOAD_UTF16_H
#define PQ_PRELOAD_UTF16_H

#include "preload/callers.h"

int pq_prepare_utf16(const pq_library *library, sqlite3 *db, const void *sql, int size,
                     unsigned flags, sqlite3_stmt **out, const void **tail);

#endif
