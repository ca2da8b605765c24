/* A database may hold its text as UTF-16, in which only ASCII compares as it does in UTF-8. */
#ifndef PQ_SQLITE_ENCODING_H
#define PQ_SQLITE_ENCODING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sqlite/api.h"

bool pq_database_is_utf8(sqlite3 *db, int *failure); /* see pq_sqlite_note_failure() */

bool pq_is_ascii(const uint8_t *text, size_t size);

#endif
