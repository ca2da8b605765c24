#include "sqlite/statements.h"

#include <string.h>

#include "sqlite/bind/mentions.h"
#include "sqlite/statement_text.h"

pq_activity pq_statements_activity(sqlite3 *db) {
  pq_activity activity = {0};
  for (sqlite3_stmt *at = sqlite3_next_stmt(db, NULL); at; at = sqlite3_next_stmt(db, at)) {
    const char *sql = sqlite3_sql(at); /* set when compiling ends; never for a blob handle */
    if (!sqlite3_stmt_busy(at)) {
      activity.preparing += sql == NULL;
    } else if (sql) {
      activity.running = true;
      activity.writing |= !sqlite3_stmt_readonly(at);
      activity.creating |= pq_text_creates_virtual_table(sql);
    }
  }
  return activity;
}

sqlite3_stmt *pq_statements_next(sqlite3 *db, sqlite3_stmt *at) {
  at = sqlite3_next_stmt(db, at);
  while (at && !(sqlite3_stmt_busy(at) && sqlite3_sql(at))) at = sqlite3_next_stmt(db, at);
  return at;
}

unsigned pq_statements_running(sqlite3 *db) {
  unsigned count = 0;
  for (sqlite3_stmt *at = sqlite3_next_stmt(db, NULL); at; at = sqlite3_next_stmt(db, at)) {
    count += sqlite3_stmt_busy(at) != 0;
  }
  return count;
}

static uint64_t count_steps(sqlite3 *db, bool counts_nested) {
  uint64_t steps = 1;
  for (sqlite3_stmt *at = sqlite3_next_stmt(db, NULL); at; at = sqlite3_next_stmt(db, at)) {
    if (counts_nested || !sqlite3_sql(at) || !pq_text_is_nested(sqlite3_sql(at)))
      steps += (unsigned)sqlite3_stmt_status(at, SQLITE_STMTSTATUS_VM_STEP, 0);
  }
  return steps;
}

uint64_t pq_statements_clock(sqlite3 *db) { return count_steps(db, true); }

uint64_t pq_statements_user_clock(sqlite3 *db) { return count_steps(db, false); }

bool pq_statements_have_journals(sqlite3 *db, int *failure) {
  static const char select[] =
      "SELECT 1 FROM pragma_database_list AS d CROSS JOIN pragma_journal_mode AS j "
      "WHERE j.schema = d.name AND coalesce(j.journal_mode, 'off') = 'off'";
  sqlite3_stmt *statement = NULL;
  int code = sqlite3_prepare_v2(db, select, -1, &statement, NULL);
  if (statement) code = sqlite3_step(statement);
  sqlite3_finalize(statement);
  pq_sqlite_note_failure(code, failure);
  return code == SQLITE_DONE;
}

/* Older SQLite forgets a statement's last row as a step begins. There the sign of a first step is
 * that the count of instructions, which grows as each step ends, is still 0. */
static bool remembers_rows(void) { return sqlite3_libversion_number() >= 3045000; }

static bool is_in_first_step(sqlite3_stmt *statement) {
  return sqlite3_data_count(statement) == 0 &&
         (remembers_rows() || sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 0) == 0);
}

/* A library may be built without sqlite3_expired(). */
bool pq_statements_may_miss_restart(sqlite3 *db) {
  if (remembers_rows()) return false;
  for (sqlite3_stmt *at = sqlite3_next_stmt(db, NULL); at; at = sqlite3_next_stmt(db, at)) {
    if (sqlite3_stmt_status(at, SQLITE_STMTSTATUS_REPREPARE, 0) > 0 &&
        (!sqlite3_api->expired || sqlite3_api->expired(at))) {
      return true;
    }
  }
  return false;
}

bool pq_stepping_can_restart(pq_stepping self, sqlite3 *db) {
  return self.statement && pq_statements_running(db) == self.others + 1;
}

/* SQLite does not say which of the running statements is being stepped, so all must qualify. */
bool pq_statements_can_restart(sqlite3 *db, int *failure) {
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at; at = pq_statements_next(db, at)) {
    if (!is_in_first_step(at)) return false;
  }
  return !pq_statements_activity(db).writing ||
         (sqlite3_get_autocommit(db) && pq_statements_running(db) == 1 &&
          pq_statements_have_journals(db, failure));
}

pq_witness pq_witness_take(sqlite3 *db, const char *word) {
  sqlite3_stmt *at = pq_statements_next(db, NULL);
  while (at && !strstr(sqlite3_sql(at), word)) at = pq_statements_next(db, at);
  if (at) (void)sqlite3_stmt_status(at, SQLITE_STMTSTATUS_RUN, true);
  return (pq_witness){at};
}

/* Another statement may have come to have its address, but none has taken steps in no runs. */
bool pq_witness_is_unexpired(pq_witness self, sqlite3 *db) {
  sqlite3_stmt *at = self.statement && sqlite3_api->expired ? sqlite3_next_stmt(db, NULL) : NULL;
  while (at && at != self.statement) at = sqlite3_next_stmt(db, at);
  return at && !sqlite3_api->expired(at) &&
         sqlite3_stmt_status(at, SQLITE_STMTSTATUS_RUN, 0) == 0 &&
         sqlite3_stmt_status(at, SQLITE_STMTSTATUS_VM_STEP, 0) != 0;
}

const char *pq_statements_creating(sqlite3 *db) {
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at; at = pq_statements_next(db, at)) {
    if (pq_text_creates_virtual_table(sqlite3_sql(at))) return sqlite3_sql(at);
  }
  return NULL;
}

typedef bool text_test(const char *sql, const char *name);

static bool is_in_running_text(sqlite3 *db, text_test *test, const char *name) {
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at; at = pq_statements_next(db, at)) {
    if (!pq_text_is_stored(sqlite3_sql(at)) && test(sqlite3_sql(at), name)) return true;
  }
  return false;
}

/* Whether the caller has chosen an object whose text passes the test: by making it, in TEMP, or
 * else by naming it as a table in a running statement. */
static bool is_chosen(sqlite3 *db, const char *schema, text_test *test, const char *word) {
  char *sql = sqlite3_mprintf("SELECT tbl_name, sql FROM \"%w\".sqlite_master", schema);
  sqlite3_stmt *objects = NULL;
  bool found = false;
  if (sql) sqlite3_prepare_v2(db, sql, -1, &objects, NULL);
  while (objects && !found && sqlite3_step(objects) == SQLITE_ROW) {
    const char *name = (const char *)sqlite3_column_text(objects, 0);
    const char *text = (const char *)sqlite3_column_text(objects, 1);
    found = name && text && test(text, word) &&
            (strcmp(schema, "temp") == 0 || is_in_running_text(db, pq_text_has_table, name));
  }
  sqlite3_finalize(objects);
  sqlite3_free(sql);
  return found;
}

bool pq_statements_name(sqlite3 *db, const char *name) {
  return is_in_running_text(db, pq_text_has_name, name) ||
         is_chosen(db, "temp", pq_text_has_name, name);
}

/* A full-text table's statement runs inside another. One that runs alone is the caller's. */
static bool is_indexed_text(sqlite3 *db, const char *schema, const char *table) {
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at; at = pq_statements_next(db, at)) {
    if (!pq_text_reads_content(sqlite3_sql(at), schema, table)) continue;
    return pq_statements_running(db) > 1 &&
           (!schema || !is_chosen(db, schema, pq_text_indexes_table, table));
  }
  return false;
}

pq_status pq_statements_check_reader(sqlite3 *db, const char *schema, const char *table,
                                     pq_error *error) {
  if (!is_indexed_text(db, schema, table)) return PQ_OK;
  return pq_fail(error, PQ_INVALID,
                 "unsafe use of virtual table \"%s\" by a stored full-text table", table);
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
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at && status == PQ_OK && !*out;
       at = pq_statements_next(db, at)) {
    status = pq_mentions_spell(sqlite3_sql(at), name, out, error);
  }
  return status;
}
