/* Texts that last as long as an arena. Each of these gives NULL if memory is short. */
#ifndef PQ_SQLITE_QUERY_TEXTS_H
#define PQ_SQLITE_QUERY_TEXTS_H

#include "format/arena.h"
#include "sql/token.h"
#include "sqlite/api.h"

/* `text` may be NULL, from an allocation that failed. */
const char *pq_keep(pq_arena *arena, const char *text);

/* As sqlite3_mprintf(). */
const char *pq_keep_format(pq_arena *arena, const char *format, ...);

/* As pq_token_value(). */
const char *pq_keep_token(pq_arena *arena, pq_token token);

/* As sqlite3_str_finish(), but an empty text is "". */
const char *pq_keep_finished(pq_arena *arena, sqlite3_str *text);

#endif
