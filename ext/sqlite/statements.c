#include "sqlite/statements.h"

#include "sqlite/mentions.h"

static bool creates_virtual_table(const char *sql) {
  pq_token token = pq_token_first(sql);
  while (pq_token_is(token, ";")) token = pq_token_next(token);
  return pq_token_is(token, "create") && pq_token_is(pq_token_next(token), "virtual");
}

pq_activity pq_statements_activity(sqlite3 *db) {
  pq_activity activity = {0};
  for (sqlite3_stmt *at = sqlite3_next_stmt(db, NULL); at; at = sqlite3_next_stmt(db, at)) {
    const char *sql = sqlite3_sql(at); /* set when compiling ends; never for a blob handle */
    if (!sqlite3_stmt_busy(at)) {
      activity.preparing += sql == NULL;
    } else if (sql) {
      activity.running = true;
      activity.writing |= !sqlite3_stmt_readonly(at);
      activity.creating |= creates_virtual_table(sql);
    }
  }
  return activity;
}

/* Those queries keep no text. */
bool pq_statements_loading_schema(sqlite3 *db) {
  sqlite3_stmt *newest = sqlite3_next_stmt(db, NULL);
  return newest && sqlite3_stmt_busy(newest) && !sqlite3_sql(newest);
}

/* SQLite finds a statement to be read-only as the last step of compiling it. */
bool pq_statement_may_have_failed(sqlite3_stmt *statement) {
  return !sqlite3_stmt_readonly(statement) && !sqlite3_stmt_busy(statement) &&
         sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_RUN, 0) == 0 && sqlite3_sql(statement);
}

pq_status pq_statements_spell(sqlite3 *db, const char *name, bool *out, pq_error *error) {
  pq_status status = PQ_OK;
  *out = false;
  for (sqlite3_stmt *at = sqlite3_next_stmt(db, NULL); at && status == PQ_OK && !*out;
       at = sqlite3_next_stmt(db, at)) {
    const char *sql = sqlite3_sql(at);
    if (sql && sqlite3_stmt_busy(at)) status = pq_mentions_spell(sql, name, out, error);
  }
  return status;
}
