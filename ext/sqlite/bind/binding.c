#include "sqlite/bind/binding.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/bind/mentions.h"
#include "sqlite/statement_text.h"
#include "sqlite/statements.h"

/* How many statements to search for the one that failed. It is the newest, except for those that
 * other modules prepared and kept while it was being compiled. */
enum { NEWEST_STATEMENTS = 64 };

static bool can_bind(const pq_binding *binding) {
  return binding->hook.inner && !binding->hook.locked;
}

static void update_modules(void *context) {
  pq_binding *binding = context;
  for (pq_form *form = binding->forms; form; form = form->next) {
    bool eponymous = (binding->armed && form->mentioned) || (form->function && !can_bind(binding));
    form->module.xCreate = eponymous ? form->methods->xConnect : form->methods->xCreate;
  }
}

/* No destructor: SQLite can call one twice when memory is short. */
static int register_module(pq_form *form, const char *name) {
  return sqlite3_create_module(form->binding->db, name, &form->module, form);
}

static void forget(pq_binding *binding) {
  for (pq_form *form = binding->forms; form; form = form->next) {
    if (form->connected && register_module(form, form->function) == SQLITE_OK) {
      form->connected = false;
      binding->left_tables = true;
    }
  }
  for (; binding->name_count > 0; binding->name_count--) {
    char *name = binding->names[binding->name_count - 1];
    (void)sqlite3_create_module(binding->db, name, NULL, NULL);
    pq_free(name);
    binding->left_tables = true;
  }
  pq_free(binding->sql);
  binding->sql = NULL;
  binding->armed = binding->has_query = false;
  update_modules(binding);
}

/* Nothing is released during another prepare: if a table's module is replaced while its statement
 * is compiled, SQLite never opens its cursor. */
void pq_binding_release(pq_binding *binding, bool failing) {
  if (binding->sql && pq_statements_activity(binding->db).preparing <= (failing ? 1 : 0)) {
    forget(binding);
  }
}

/* The form that serves a mention, or NULL. If it is by a claimed name, the caller frees *name. */
static pq_form *form_for(pq_binding *binding, const pq_mention *mention, char **name) {
  *name = NULL;
  for (pq_form *form = binding->forms; form; form = form->next) {
    if (form->function && pq_token_names(mention->name, form->function)) return form;
  }
  if (!pq_token_is_quoted(mention->name) || mention->is_call) return NULL;
  char *spelling = pq_token_value(mention->name);
  binding->hook.is_short_of_memory |= !spelling;
  for (pq_form *form = binding->forms; spelling && form; form = form->next) {
    if (form->claims && form->claims(form->context, spelling, mention->name.text[0])) {
      *name = spelling;
      return form;
    }
  }
  pq_free(spelling);
  return NULL;
}

/* Whether `sql` mentions a table that is ours, or with `ours` false, one that is not. */
static bool has_mention(pq_binding *binding, const char *sql, bool ours) {
  pq_mention mention;
  for (pq_mentions all = pq_mentions_start(sql); pq_mentions_next(&all, &mention);) {
    char *name = NULL;
    const pq_form *form = form_for(binding, &mention, &name);
    pq_free(name);
    if ((form != NULL) == ours) return true;
  }
  return false;
}

/* A statement that writes does not return to the application before it ends, so keeping its binding
 * costs nothing. One that reads opens its tables at the start, except those of its subqueries. */
bool pq_binding_must_stay(pq_binding *binding, bool may_prepare) {
  if (pq_statements_activity(binding->db).writing) return true;
  if (!pq_sqlite_expires_on_disconnect()) return false;
  if (may_prepare) return true;
  int selects = 0;
  for (pq_token at = pq_token_first(binding->sql); at.kind != PQ_TOKEN_END;
       at = pq_token_next(at)) {
    selects += pq_token_is(at, "select");
  }
  return selects > 1 && (binding->has_query || has_mention(binding, binding->sql, false));
}

/* The text of the failed statement, if a second try with the modules eponymous could help it. */
static const char *find_failure(pq_binding *binding) {
  sqlite3 *db = binding->db;
  sqlite3_stmt *newest = sqlite3_next_stmt(db, NULL);
  sqlite3_stmt *at = newest;
  for (int i = 0; at && i < NEWEST_STATEMENTS; i++, at = sqlite3_next_stmt(db, at)) {
    if (pq_statement_may_have_failed(at) && has_mention(binding, sqlite3_sql(at), true)) {
      return sqlite3_sql(at);
    }
  }
  /* The call may be in a TEMP view, where xConnect can at least explain. That is worth a second
   * try only if the TEMP database is open, and no running statement could be disturbed. */
  if (newest && pq_statement_may_have_failed(newest) && sqlite3_db_filename(db, "temp") &&
      !pq_statements_activity(db).running) {
    return sqlite3_sql(newest);
  }
  return NULL;
}

bool pq_binding_may_take(const pq_binding *binding, const char *name, int *failure) {
  return strpbrk(name, "./") || pq_module_names_have(pq_binding_names(binding), name) ||
         !pq_module_may_exist(binding->db, name, failure);
}

/* Register the form's module under `name`. The binding becomes the owner of `name`. */
static void register_name(pq_binding *binding, pq_form *form, char *name) {
  int failure = SQLITE_OK;
  bool is_new = !pq_module_names_have(pq_binding_names(binding), name) &&
                pq_binding_may_take(binding, name, &failure);
  if (is_new &&
      pq_grow((void *)&binding->names, &binding->name_capacity, binding->name_count + 1,
              sizeof *binding->names) &&
      register_module(form, name) == SQLITE_OK) {
    binding->names[binding->name_count++] = name;
  } else {
    binding->hook.is_short_of_memory |= is_new || failure == SQLITE_NOMEM;
    pq_free(name);
  }
}

static bool bind_statement(pq_binding *binding, const char *sql) {
  binding->sql = pq_strdup(sql);
  binding->hook.is_short_of_memory |= !binding->sql;
  if (!binding->sql) return false;
  bool may_be_in_view = !has_mention(binding, sql, true);
  for (pq_form *form = binding->forms; form; form = form->next) form->mentioned = may_be_in_view;
  pq_mention mention;
  for (pq_mentions all = pq_mentions_start(sql); pq_mentions_next(&all, &mention);) {
    char *name = NULL;
    pq_form *form = form_for(binding, &mention, &name);
    if (!form) continue;
    form->mentioned = true;
    if (name) register_name(binding, form, name);
  }
  if (binding->hook.is_short_of_memory) {
    forget(binding);
    return false;
  }
  binding->armed = true;
  binding->expects_reload = true;
  return true;
}

/* A query's own statement has no short form, and the user's statement around it has not ended. */
static bool has_nested_failure(sqlite3 *db) {
  sqlite3_stmt *newest = sqlite3_next_stmt(db, NULL);
  return newest && pq_statement_may_have_failed(newest) && pq_text_is_nested(sqlite3_sql(newest));
}

/* Most locks have nothing to do with us. Each is still a chance to drop an unused binding. */
static bool before_lock(void *context) {
  pq_binding *binding = context;
  bool is_reload = binding->expects_reload;
  binding->expects_reload = false;
  if (pq_statements_loading_schema(binding->db) || has_nested_failure(binding->db)) return false;
  const char *sql = binding->is_paused ? NULL : find_failure(binding);
  /* While SQLite reloads the schema, what looks like a failed statement is an older one that waits
   * to write. But no reload follows if that older one was itself mistaken for a failure, so a
   * SELECT, which never waits to write, always counts as failed. */
  if (is_reload && !(sql && pq_token_is(pq_token_first(sql), "select"))) return false;
  if (!sql && !binding->sql) return false;
  if (pq_statements_activity(binding->db).preparing > 0) return false;

  bool failed_again = sql && binding->armed && strcmp(sql, binding->sql) == 0;
  forget(binding);
  return sql && !failed_again && bind_statement(binding, sql);
}

void pq_binding_init(pq_binding *binding, sqlite3 *db) {
  *binding = (pq_binding){
      .db = db,
      .hook = {.before_lock = before_lock, .changed = update_modules, .context = binding},
  };
}

int pq_binding_add(pq_binding *binding, pq_form *form) {
  form->binding = binding;
  form->module = *form->methods;
  form->next = binding->forms;
  binding->forms = form;
  update_modules(binding);
  return form->function ? register_module(form, form->function) : SQLITE_OK;
}

void pq_binding_free(pq_binding *binding) {
  for (size_t i = 0; i < binding->name_count; i++) pq_free(binding->names[i]);
  pq_free((void *)binding->names);
  pq_free(binding->sql);
}

const char *pq_binding_text(const pq_binding *binding, const char **why) {
  if (binding->armed) return binding->sql;
  if (binding->hook.inner && pq_statements_running(binding->db) > 0) {
    *why =
        "while a transaction, locking_mode or another unfinished statement holds a lock on every "
        "attached database";
  } else if (binding->hook.inner) {
    *why = "while a transaction or locking_mode holds a lock on every attached database";
  } else if (pq_sqlite_can_bind()) {
    *why = "because the extension's own database is not attached";
  } else {
    *why = "without SQLite 3.39 or later and its sqlite3_deserialize()";
  }
  return NULL;
}

/* A module cannot be replaced from its own xConnect. After a failure it is enough to disarm, which
 * sends the next statement back to the lock hook. */
void pq_binding_connected(pq_form *form, bool succeeded) {
  if (succeeded) {
    form->connected = form->function != NULL;
  } else {
    form->binding->armed = false;
    update_modules(form->binding);
  }
}
