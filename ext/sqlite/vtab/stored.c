#include "sqlite/vtab/stored.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "io/allowed.h"
#include "io/locator.h"
#include "sql/token.h"
#include "sqlite/functions/functions.h"
#include "sqlite/statements.h"

#define ALLOW "parquet_gpu_allow"

/* A long message loses its middle, and a statement that was cut could have other quotes. */
enum { LONGEST_STATEMENT = sizeof((pq_error *)0)->message / 2 - 16 };

struct pq_stored {
  pq_connection *connection;
  pq_settings settings; /* the connection's, but for the roots, which are its own */
  char *refusal;        /* from sqlite3_mprintf() */
  char schema[];
};

pq_stored *pq_stored_new(pq_connection *connection, const char *schema) {
  size_t size = strlen(schema) + 1;
  pq_stored *self = pq_malloc(sizeof *self + size);
  if (!self) return NULL;
  *self = (pq_stored){.connection = connection, .settings = connection->settings};
  memcpy(self->schema, schema, size);
  self->settings.roots = (pq_roots){.setting = &connection->settings.roots};
  return self;
}

void pq_stored_free(pq_stored *self) {
  if (!self) return;
  pq_roots_free(&self->settings.roots);
  sqlite3_free(self->refusal);
  pq_free(self);
}

static bool has_roots(const pq_connection *connection) {
  return *pq_roots_text(&connection->settings.roots) != '\0';
}

/* The folder of a database's file, with a final slash, or "" if it has none. A database in memory
 * may have a name that looks like a path. */
static pq_status find_folder(sqlite3 *db, const char *schema, char out[static PATH_MAX],
                             pq_error *error) {
  *out = '\0';
  const char *file = sqlite3_db_filename(db, schema);
  sqlite3_vfs *vfs = NULL;
  (void)sqlite3_file_control(db, schema, SQLITE_FCNTL_VFS_POINTER, (void *)&vfs);
  if (!file || *file != '/' || !vfs || strcmp(vfs->zName, "memdb") == 0) return PQ_OK;
  struct stat facts;
  if (stat(file, &facts) == 0) {
    (void)snprintf(out, PATH_MAX, "%.*s", (int)(strrchr(file, '/') + 1 - file), file);
  } else if (pq_errno_is_fault(errno)) {
    int code = errno;
    pq_error_set(error, "%s: cannot find the database's folder", file);
    pq_error_add_cause(error, code);
    return PQ_IO;
  }
  return PQ_OK;
}

/* Control characters are written as calls, so that the statement is one line and hides nothing. */
static char *allowing_statement(const char *path) {
  sqlite3_str *sql = sqlite3_str_new(NULL);
  sqlite3_str_appendall(sql, "SELECT " ALLOW "('");
  for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
    if (*at < ' ' || *at == 0x7F) {
      sqlite3_str_appendf(sql, "' || char(%d) || '", *at);
    } else {
      sqlite3_str_appendchar(sql, *at == '\'' ? 2 : 1, (char)*at);
    }
  }
  sqlite3_str_appendall(sql, "');");
  return sqlite3_str_finish(sql);
}

static pq_status write_refusal(pq_stored *self, const char *path, pq_error *error) {
  char *sql = allowing_statement(path);
  char *text = NULL;
  if (sql) {
    text = sqlite3_mprintf(
        "the table is stored in a database, and its path leads outside the database's folder and "
        "is not one that you have stored before; if you trust it, %s%s",
        strlen(sql) > LONGEST_STATEMENT ? "pass the path to " ALLOW "()" : "run: ",
        strlen(sql) > LONGEST_STATEMENT ? "" : sql);
  }
  sqlite3_free(sql);
  if (!text) return pq_no_memory(error);
  sqlite3_free(self->refusal);
  self->settings.roots.refusal = self->refusal = text;
  return PQ_OK;
}

pq_status pq_stored_update(pq_stored *self, const char *path, pq_error *error) {
  if (has_roots(self->connection)) return PQ_OK;
  pq_roots *roots = &self->settings.roots;
  char absolute[PATH_MAX];
  bool is_allowed = false;
  pq_status status = pq_allowed_spell(path, absolute, error);
  if (status == PQ_OK) status = pq_allowed_find(absolute, &is_allowed, error);
  if (status != PQ_OK) return status;
  if (is_allowed) {
    pq_roots_free(roots);
    return PQ_OK;
  }
  status = write_refusal(self, absolute, error);
  if (status != PQ_OK || roots->current) return status;
  char folder[PATH_MAX];
  status = find_folder(self->connection->db, self->schema, folder, error);
  return status == PQ_OK ? pq_roots_confine(roots, folder, error) : status;
}

const pq_settings *pq_stored_settings(const pq_stored *self) { return &self->settings; }

/* *is_saved says that other processes will know of it. */
static pq_status allow(const char *path, bool should_save, bool *is_saved, pq_error *error) {
  char absolute[PATH_MAX];
  pq_status status = pq_allowed_spell(path, absolute, error);
  if (status != PQ_OK) return status;
  int code = should_save ? pq_allowed_save(absolute) : 0;
  *is_saved = should_save && code == 0;
  if (code != 0) {
    pq_error_set(error, "%s is allowed in this process only: cannot save it in the home folder",
                 absolute);
    pq_error_add_cause(error, code);
    pq_connection_warn(NULL, error->message);
  }
  return *is_saved ? PQ_OK : pq_allowed_keep(absolute, error);
}

/* A database in memory ends with the process, and so does what it allows. */
pq_status pq_stored_remember(pq_connection *connection, const char *schema, const char *path,
                             pq_error *error) {
  char folder[PATH_MAX];
  bool is_saved = false;
  pq_status status = find_folder(connection->db, schema, folder, error);
  return status == PQ_OK ? allow(path, *folder != '\0', &is_saved, error) : status;
}

/* ---- parquet_gpu_allow() */

/* DIRECTONLY is not enough: some versions of SQLite overlook it in a CHECK constraint, and a stored
 * FTS4 table can call any function from a statement of its own. */
static bool is_called_by_user(sqlite3 *db) {
  sqlite3_stmt *statement = pq_statements_next(db, NULL);
  if (!statement || pq_statements_next(db, statement)) return false;
  pq_token first = pq_token_first(sqlite3_sql(statement));
  while (pq_token_is(first, ";")) first = pq_token_next(first);
  pq_token name = pq_token_next(first);
  return pq_token_is(first, "select") && pq_token_names(name, ALLOW) &&
         pq_token_is(pq_token_next(name), "(");
}

/* SQLite keeps a table that was connected only to be dropped until it forgets the schema. The
 * pragma does that as it is prepared, and also turns the flag off. */
static void reconnect_tables(pq_connection *connection) {
  sqlite3 *db = connection->db;
  sqlite3_stmt *reset = NULL;
  int is_writable = 0;
  (void)sqlite3_db_config(db, SQLITE_DBCONFIG_WRITABLE_SCHEMA, -1, &is_writable);
  int code = sqlite3_prepare_v2(db, "PRAGMA writable_schema=RESET", -1, &reset, NULL);
  (void)sqlite3_finalize(reset);
  if (is_writable) (void)sqlite3_db_config(db, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
  connection->has_unreadable_table = code != SQLITE_OK;
}

static pq_status allow_value(pq_connection *connection, sqlite3_value *value, bool *is_saved,
                             pq_error *error) {
  if (!is_called_by_user(connection->db)) {
    return pq_fail(error, PQ_INVALID,
                   "unsafe use of " ALLOW "(): write SELECT " ALLOW
                   "('path'), and run it while no other statement is running");
  }
  if (has_roots(connection)) {
    return pq_fail(error, PQ_INVALID, ALLOW ": the roots setting alone decides what may be read");
  }
  bool is_text = sqlite3_value_type(value) == SQLITE_TEXT;
  const char *path = is_text ? (const char *)sqlite3_value_text(value) : "";
  if (!path) return pq_no_memory(error);
  if (!*path || strlen(path) != (size_t)sqlite3_value_bytes(value)) {
    return pq_fail(error, PQ_INVALID,
                   ALLOW ": the path must be text that is not empty and holds no NUL");
  }
  pq_locator locator;
  pq_status status = pq_locator_parse(path, &locator, error);
  if (status == PQ_OK) status = allow(locator.path, true, is_saved, error);
  pq_locator_free(&locator);
  if (status == PQ_OK && connection->has_unreadable_table) reconnect_tables(connection);
  return status;
}

static void allow_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  pq_error error;
  bool is_saved = false;
  pq_status status = allow_value(sqlite3_user_data(context), arguments[0], &is_saved, &error);
  if (status == PQ_OK) {
    sqlite3_result_text(context, is_saved ? "allowed" : "allowed in this process only", -1,
                        SQLITE_STATIC);
  } else {
    sqlite3_result_error(context, error.message, -1);
    sqlite3_result_error_code(context, pq_sqlite_code(status));
  }
}

int pq_stored_register(pq_connection *connection) {
  static const pq_function function = {ALLOW, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, allow_function,
                                       pq_connection_release};
  return pq_functions_add(connection, &function, 1);
}
