/* The text of a query table that is stored in a database may be someone else's, so it may do no
 * more than a view in that database. SQLite cannot be asked to treat a text so, and these checks
 * apply its rules for views before it sees the text. */
#ifndef PQ_SQLITE_QUERY_TRUST_H
#define PQ_SQLITE_QUERY_TRUST_H

#include "sqlite/bind/mentions.h"
#include "sqlite/builtins.h"
#include "sqlite/connection.h"

/* Refuse parameters, and calls of functions that are DIRECTONLY, or that are not INNOCUOUS while
 * trusted_schema is off. */
pq_status pq_trust_check_calls(sqlite3 *db, const pq_function_list *functions, const char *sql,
                               pq_error *error);

/* Refuse a table that is not in `schema`, or that is virtual and not known to be harmless. *out is
 * the name for SQLite, in the arena, under which no table of another database can stand in. */
pq_status pq_trust_check_table(pq_connection *connection, const char *schema,
                               const pq_mention *mention, pq_arena *arena, const char **out,
                               pq_error *error);

#endif
