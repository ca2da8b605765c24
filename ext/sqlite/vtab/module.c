/* Where each form gets its path or query and its options from. vtab.c opens them; index_plan.c and
 * cursor.c give their rows. */
#include "sqlite/vtab/module.h"

#include <string.h>

#include "base/memory.h"
#include "io/braces.h"
#include "io/url.h"
#include "sqlite/bind/mentions.h"
#include "sqlite/query/query_table.h"
#include "sqlite/statements.h"
#include "sqlite/vtab/cursor.h"
#include "sqlite/vtab/index_plan.h"
#include "sqlite/vtab/inputs.h"
#include "sqlite/vtab/query_text.h"
#include "sqlite/vtab/reading.h"
#include "sqlite/vtab/stored.h"
#include "sqlite/vtab/vtab.h"
#include "sqlite/workarounds/redeclared.h"

/* What SQLite passes to xCreate and xConnect. The user's own arguments come last. */
enum { MODULE_NAME, SCHEMA_NAME, TABLE_NAME, FIRST_ARGUMENT };

static bool is_eponymous(int count, const char *const *arguments) {
  return count == FIRST_ARGUMENT && strcmp(arguments[MODULE_NAME], arguments[TABLE_NAME]) == 0;
}

/* Each argument is `name=value`, or a string of options as a call takes. sqlite3_free() it. */
static char *join_options(int count, const char *const *arguments) {
  char *joined = sqlite3_mprintf("%s", "");
  for (int i = 0; joined && i < count; i++) {
    pq_token token = pq_token_first(arguments[i]);
    char *text =
        pq_argument_is_string(arguments[i]) ? pq_token_value(token) : pq_strdup(arguments[i]);
    char *longer = text ? sqlite3_mprintf("%s%s%s", joined, *joined ? "\n," : "", text) : NULL;
    sqlite3_free(joined);
    pq_free(text);
    joined = longer;
  }
  return joined;
}

/* Takes `text` over, which is NULL if memory was short. `arguments` are the options. */
static pq_status open_text(pq_vtab *vtab, char *text, int count, const char *const *arguments,
                           pq_error *error) {
  char *options = join_options(count, arguments);
  int index = 0;
  pq_status status =
      text && options ? pq_vtab_input(vtab, text, options, &index, error) : pq_no_memory(error);
  pq_free(text);
  sqlite3_free(options);
  return status;
}

static pq_status open_bare_query(pq_vtab *vtab, int count, const char *const *arguments,
                                 pq_error *error) {
  int parts = pq_query_text_parts(count, arguments);
  char *text = pq_query_text_join(pq_statements_creating(vtab->connection->db), parts, arguments);
  pq_status status = text ? PQ_OK : pq_no_memory(error);
  const char *list = text ? pq_query_text_last_list(text) : NULL;
  for (int i = parts; list && status == PQ_OK && i < count; i++) {
    status = pq_query_text_check_option(arguments[i], list, NULL, error);
  }
  if (status != PQ_OK) {
    pq_free(text);
    return status;
  }
  status = open_text(vtab, text, count - parts, arguments + parts, error);
  for (int i = parts; list && status == PQ_OK && i < count; i++) {
    status = pq_query_text_check_option(arguments[i], list, vtab->inputs[0], error);
  }
  return status;
}

/* `arguments` are the user's own. */
static pq_status open_created(pq_vtab *vtab, int count, const char *const *arguments,
                              pq_error *error) {
  const char *first = count > 0 ? arguments[0] : "";
  if (pq_argument_is_string(first)) {
    return open_text(vtab, pq_token_value(pq_token_first(first)), count - 1, arguments + 1, error);
  }
  if (vtab->is_query) return open_bare_query(vtab, count, arguments, error);
  return pq_fail(error, PQ_INVALID,
                 "the first argument must be a path in quotes, as in "
                 "parquet_gpu('orders.parquet')%s%s%s",
                 *first ? ", not " : "", first, pq_typing_hint(first));
}

/* Whether the user's own statement is creating the table. That comes to xConnect if the module is
 * eponymous at the time, and VACUUM runs CREATE statements that it finds in the database. */
static bool is_being_created(const pq_vtab *vtab, int count, const char *const *arguments) {
  sqlite3 *db = vtab->connection->db;
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at; at = pq_statements_next(db, at)) {
    pq_token first = pq_token_first(sqlite3_sql(at));
    while (pq_token_is(first, ";")) first = pq_token_next(first);
    if (pq_token_is(first, "vacuum")) return false;
  }
  return vtab->is_new || pq_arguments_are_in(pq_statements_creating(db), count, arguments);
}

/* For a table that is not TEMP. */
static pq_status open_stored(pq_vtab *vtab, int count, const char *const *arguments,
                             pq_error *error) {
  vtab->is_stored = true;
  vtab->is_found = !is_being_created(vtab, count, arguments);
  pq_status status = open_created(vtab, count, arguments, error);
  if (status != PQ_OK || vtab->is_found) return status;
  const pq_vtab_source *input = vtab->inputs[0];
  return input->query
             ? pq_query_table_remember(input->query, vtab->schema, error)
             : pq_stored_remember(vtab->connection, vtab->schema, input->table->path, error);
}

static pq_status open_call(pq_vtab *vtab, const pq_mention *call, pq_error *error) {
  if (call->argument_count == 0) return pq_vtab_refuse_call(vtab, call->name, error);
  char *path = pq_token_value(call->arguments[0]);
  char *options = call->argument_count > 1 ? pq_token_value(call->arguments[1]) : pq_strdup("");
  int index = 0;
  pq_status status =
      path && options ? pq_vtab_input(vtab, path, options, &index, error) : pq_no_memory(error);
  if (status == PQ_OK && index < 0 && vtab->is_query) {
    status = pq_fail(error, PQ_INVALID,
                     "the calls of parquet_gpu_query() in one statement must give columns of the "
                     "same names and types; use CREATE VIRTUAL TABLE temp.t USING "
                     "parquet_gpu_query(SELECT ...) for each");
  } else if (status == PQ_OK && index < 0) {
    status = pq_fail(error, PQ_INVALID,
                     "the calls of parquet_gpu() in one statement must give the same columns, and "
                     "those for %s and %s do not; write FROM '%s', or use CREATE VIRTUAL TABLE",
                     vtab->inputs[0]->table->path, path, path);
  }
  pq_free(path);
  pq_free(options);
  return status;
}

static pq_status open_calls(pq_vtab *vtab, const pq_form *form, pq_error *error) {
  const char *why = NULL;
  const char *sql = pq_binding_text(form->binding, &why);
  if (!sql) return pq_vtab_advise_create(vtab, why, error);
  pq_mention mention;
  for (pq_mentions all = pq_mentions_start(sql); pq_mentions_next(&all, &mention);) {
    if (!mention.is_call || !pq_token_names(mention.name, form->function)) continue;
    pq_status status = open_call(vtab, &mention, error);
    if (status != PQ_OK) return status;
  }
  return vtab->input_count > 0 ? PQ_OK : pq_vtab_advise_create(vtab, PQ_NOT_LITERAL, error);
}

static pq_status open_file(pq_vtab *vtab, const pq_form *form, const char *path, pq_error *error) {
  const char *why = NULL;
  const char *sql = pq_binding_text(form->binding, &why);
  bool spelt = false;
  int index = 0;
  pq_status status = sql ? pq_mentions_spell(sql, path, &spelt, error) : PQ_OK;
  if (status != PQ_OK) return status;
  return spelt ? pq_vtab_input(vtab, path, "", &index, error)
               : pq_vtab_refuse_spelling(path, error);
}

/* SQLite connects a table in order to drop it, so one that cannot be opened must still connect.
 * A query, which is already in the list of statements while it is compiled, gets the error instead:
 * with no columns it could only say "no such column", and would go on saying so once the file is
 * back. */
static pq_status keep_droppable(pq_vtab *vtab, pq_status status, pq_error *error) {
  pq_activity activity = pq_statements_activity(vtab->connection->db);
  if (status == PQ_NO_MEMORY || status == PQ_STOPPED) return status;
  if (activity.creating || activity.preparing > 0 || vtab->connection->nesting.depth > 0)
    return status;
  vtab->connection->has_unreadable_table = true;
  vtab->failure = pq_strdup(error->message);
  return vtab->failure ? pq_vtab_declare(vtab, error) : pq_no_memory(error);
}

static pq_status open_vtab(pq_vtab *vtab, const pq_form *form, int count,
                           const char *const *arguments, pq_error *error) {
  vtab->schema = pq_strdup(arguments[SCHEMA_NAME]);
  vtab->name = pq_strdup(arguments[TABLE_NAME]);
  if (!vtab->schema || !vtab->name) return pq_no_memory(error);
  pq_status status = PQ_OK;
  if (vtab->kind == PQ_VTAB_CREATED && strcmp(vtab->schema, "temp") != 0) {
    status = open_stored(vtab, count - FIRST_ARGUMENT, arguments + FIRST_ARGUMENT, error);
  } else if (vtab->kind == PQ_VTAB_CREATED) {
    status = open_created(vtab, count - FIRST_ARGUMENT, arguments + FIRST_ARGUMENT, error);
  } else if (vtab->kind == PQ_VTAB_CALL) {
    status = open_calls(vtab, form, error);
  } else {
    status = open_file(vtab, form, arguments[MODULE_NAME], error);
  }
  if (status == PQ_OK) status = pq_vtab_declare(vtab, error);
  if (vtab->kind != PQ_VTAB_CREATED) return status;
  if (status != PQ_OK) status = keep_droppable(vtab, status, error);
  if (status == PQ_OK)
    vtab->may_be_redeclared =
        pq_redeclared_note(vtab, count - TABLE_NAME, arguments + TABLE_NAME) && !vtab->is_new;
  return status;
}

static int connect_as(pq_vtab_kind kind, bool is_new, pq_form *form, int count,
                      const char *const *arguments, sqlite3_vtab **out, char **message) {
  pq_error error;
  pq_connection *connection = form->context;
  pq_vtab *vtab = pq_vtab_new(connection, kind, form == &connection->query_form);
  if (vtab) vtab->is_new = is_new;
  pq_status status = vtab ? open_vtab(vtab, form, count, arguments, &error) : pq_no_memory(&error);
  if (kind != PQ_VTAB_CREATED) pq_binding_connected(form, status == PQ_OK);
  if (status == PQ_OK) {
    *out = &vtab->base;
  } else {
    pq_vtab_free(vtab);
  }
  return pq_sqlite_report(status, &error, message);
}

static int connect_created(bool is_new, pq_form *form, int count, const char *const *arguments,
                           sqlite3_vtab **out, char **message) {
  if (form->function)
    return connect_as(PQ_VTAB_CREATED, is_new, form, count, arguments, out, message);
  /* A path is a module only for the length of one statement, so no table may rest on it. */
  *message = sqlite3_mprintf("no such module: %s", arguments[MODULE_NAME]);
  return SQLITE_ERROR;
}

static int create_table(sqlite3 *db, void *data, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message) {
  (void)db;
  return connect_created(true, data, count, arguments, out, message);
}

static int connect_table(sqlite3 *db, void *data, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message) {
  pq_form *form = data;
  if (!is_eponymous(count, arguments) || pq_statements_activity(db).creating) {
    return connect_created(false, form, count, arguments, out, message);
  }
  return connect_as(form->function ? PQ_VTAB_CALL : PQ_VTAB_FILE, false, form, count, arguments,
                    out, message);
}

static int connect_slot(sqlite3 *db, void *data, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message) {
  (void)db, (void)count, (void)arguments;
  pq_error error;
  pq_slot *slot = data;
  pq_vtab *vtab = pq_vtab_new(slot->connection, PQ_VTAB_SLOT, false);
  pq_status status = vtab ? pq_slot_connect(slot, vtab, &error) : pq_no_memory(&error);
  if (status == PQ_OK) {
    *out = &vtab->base;
  } else {
    pq_vtab_free(vtab);
  }
  return pq_sqlite_report(status, &error, message);
}

static int disconnect_table(sqlite3_vtab *vtab) {
  pq_vtab_free((pq_vtab *)vtab);
  return SQLITE_OK;
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info) {
  pq_vtab *vtab = (pq_vtab *)base;
  if (vtab->connection->nesting.is_judging && vtab->input_count > 0) {
    vtab->connection->nesting.judged = vtab;
    return SQLITE_OK;
  }
  vtab->connection->plan_count++;
  pq_readings_note_plan(vtab->connection);
  return pq_index_plan_choose(base, info);
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
  pq_vtab *vtab = (pq_vtab *)base;
  pq_error error;
  const char *schema = vtab->kind == PQ_VTAB_CREATED ? vtab->schema : NULL;
  pq_status status = pq_statements_check_reader(vtab->connection->db, schema, vtab->name, &error);
  if (status != PQ_OK) return pq_sqlite_report(status, &error, &base->zErrMsg);
  status = pq_redeclared_check(vtab, &error);
  if (vtab->kind == PQ_VTAB_SLOT && vtab->input_count == 0)
    status = pq_vtab_refuse_slot(vtab->name, &error);
  if (status != PQ_OK) return pq_sqlite_report(status, &error, &base->zErrMsg);
  return pq_cursor_open(base, out);
}

#define COMMON_METHODS                                                              \
  .xBestIndex = choose_plan, .xDisconnect = disconnect_table, .xOpen = open_cursor, \
  .xClose = pq_cursor_close, .xFilter = pq_cursor_filter, .xNext = pq_cursor_next,  \
  .xEof = pq_cursor_eof, .xColumn = pq_cursor_column, .xRowid = pq_cursor_rowid

static const sqlite3_module methods = {.xCreate = create_table,
                                       .xConnect = connect_table,
                                       .xDestroy = disconnect_table,
                                       COMMON_METHODS};
static const sqlite3_module slot_methods = {.xConnect = connect_slot, COMMON_METHODS};

/* Whether the name of a missing table is meant as a path. One without a dot or a slash must be in
 * single quotes and exist, so a misspelt table is still "no such table". */
static bool looks_like_path(const void *context, const char *name, char quote) {
  const pq_connection *connection = context;
  struct stat facts;
  if (pq_is_url(name) || strncmp(name, "~/", 2) == 0 || (quote == '\'' && pq_has_braces(name)))
    return true;
  if (quote != '\'' && !strpbrk(name, "./")) return false;
  if (!*name || sqlite3_strlike(PQ_SLOT_PREFIX "%", name, 0) == 0) return false;
  const char *dot = strrchr(name, '.');
  return (dot && pq_name_compare(dot, ".parquet") == 0) || (quote == '\'' && strchr(name, '/')) ||
         pq_roots_stat(&connection->settings.roots, name, &facts) == 0;
}

int pq_module_register(pq_connection *connection) {
  pq_binding *binding = &connection->binding;
  binding->forms = NULL; /* an earlier load may have failed halfway */
  connection->slot_methods = &slot_methods;
  connection->call_form =
      (pq_form){.function = "parquet_gpu", .methods = &methods, .context = connection};
  connection->file_form =
      (pq_form){.claims = looks_like_path, .methods = &methods, .context = connection};
  connection->query_form =
      (pq_form){.function = "parquet_gpu_query", .methods = &methods, .context = connection};
  int code = pq_stored_register(connection);
  if (code == SQLITE_OK) code = pq_binding_add(binding, &connection->call_form);
  if (code == SQLITE_OK) code = pq_binding_add(binding, &connection->query_form);
  return code == SQLITE_OK ? pq_binding_add(binding, &connection->file_form) : code;
}
