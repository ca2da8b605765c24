#include "sqlite/prepare/results.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sqlite/statements.h"

enum { MOST_VACANT = 64, NAME_SIZE = sizeof PQ_RESULT_PREFIX + 10 };

typedef struct pq_results {
  pq_result_table *first;
  unsigned last_number;
  uint64_t last_key;
  pq_recent recent;
} pq_results;

static void free_table(pq_result_table *self) {
  pq_free(self->select);
  pq_free(self->declaration);
  pq_free(self->items);
  sqlite3_free(self->outline);
  pq_free(self);
}

static void free_results(pq_connection *connection) {
  pq_results *self = connection->results;
  while (self->first) {
    pq_result_table *table = self->first;
    self->first = table->next;
    free_table(table);
  }
  pq_recent_free(&self->recent);
  pq_free(self);
}

/* With `methods` NULL, drops it. No destructor: SQLite can call one twice when memory is short. */
static bool register_module(pq_result_table *self, const sqlite3_module *methods) {
  char name[NAME_SIZE];
  sqlite3_snprintf(sizeof name, name, PQ_RESULT_PREFIX "%u", self->number);
  return sqlite3_create_module(self->connection->db, name, methods, self) == SQLITE_OK;
}

/* The search starts at `start` and goes round the list. */
static pq_result_table *find_numbered(const pq_results *self, pq_result_table *start,
                                      unsigned long number) {
  for (pq_result_table *at = start; at; at = at->next) {
    if (at->number == number) return at;
  }
  pq_result_table *at = self->first;
  while (at != start && at->number != number) at = at->next;
  return at == start ? NULL : at;
}

/* Both lists have the newest first, so a statement's result mostly follows that of the last. */
static void find_named(pq_results *self, sqlite3 *db) {
  pq_result_table *last = NULL;
  for (pq_result_table *at = self->first; at; at = at->next) at->is_named = false;
  for (sqlite3_stmt *each = sqlite3_next_stmt(db, NULL); each; each = sqlite3_next_stmt(db, each)) {
    for (const char *name = sqlite3_sql(each); name && (name = strstr(name, PQ_RESULT_PREFIX));) {
      name += strlen(PQ_RESULT_PREFIX);
      last = find_numbered(self, last, strtoul(name, NULL, 10));
      if (last) last->is_named = true;
    }
  }
}

static bool replace_text(char **text, const char *by) {
  char *copy = pq_strdup(by);
  if (!copy) return false;
  pq_free(*text);
  *text = copy;
  return true;
}

static bool set_columns(pq_result_table *self, const pq_result_columns *columns) {
  if (!replace_text(&self->declaration, columns->declaration)) return false;
  self->column_count = columns->count;
  return true;
}

/* Gives the link to it, or NULL if memory is short. */
static pq_result_table **add_table(pq_results *self, pq_connection *connection,
                                   const sqlite3_module *methods,
                                   const pq_result_columns *columns) {
  pq_result_table *table = pq_calloc(1, sizeof *table);
  if (!table) return NULL;
  *table = (pq_result_table){
      .next = self->first, .connection = connection, .number = ++self->last_number};
  if (!set_columns(table, columns) || !replace_text(&table->select, "") ||
      !replace_text(&table->items, "") || !register_module(table, methods)) {
    free_table(table);
    return NULL;
  }
  self->first = table;
  return &self->first;
}

static pq_result_table **find_same(pq_results *self, const char *select, pq_destination destination,
                                   const pq_result_columns *columns, bool is_guess) {
  for (pq_result_table **link = &self->first; *link; link = &(*link)->next) {
    const pq_result_table *at = *link;
    if (at->destination == destination && strcmp(at->select, select) == 0 &&
        strcmp(at->items, columns->items) == 0 &&
        ((is_guess && destination != PQ_TO_INSERT) ||
         strcmp(at->declaration, columns->declaration) == 0)) {
      return link;
    }
  }
  return NULL;
}

/* The one that has been vacant longest. The newest few are passed over, since a text from
 * parquet_gpu_rewrite() may not have been prepared yet. */
static pq_result_table **find_vacant(pq_results *self, const pq_result_columns *columns) {
  enum { RESERVED = MOST_VACANT / 4 };
  pq_result_table **found = NULL;
  unsigned place = 0;
  for (pq_result_table **link = &self->first; *link; link = &(*link)->next) {
    if (++place > RESERVED && !(*link)->is_named &&
        strcmp((*link)->declaration, columns->declaration) == 0) {
      found = link;
    }
  }
  return found;
}

pq_status pq_results_take(pq_connection *connection, const sqlite3_module *methods,
                          const char *select, pq_destination destination,
                          const pq_result_columns *columns, bool is_guess, pq_result_table **out,
                          pq_error *error) {
  if (!connection->results) connection->results = pq_calloc(1, sizeof(pq_results));
  pq_results *self = connection->results;
  if (!self) return pq_no_memory(error);
  connection->free_results = free_results;
  pq_result_table **link = find_same(self, select, destination, columns, is_guess);
  if (!link) {
    find_named(self, connection->db);
    link = find_vacant(self, columns);
  }
  if (!link) link = add_table(self, connection, methods, columns);
  pq_result_table *table = link ? *link : NULL;
  if (table) table->key = ++self->last_key;
  if (!table || !replace_text(&table->select, select) ||
      !replace_text(&table->items, columns->items)) {
    return pq_no_memory(error);
  }
  table->destination = destination;
  *link = table->next;
  table->next = self->first;
  *out = self->first = table;
  return PQ_OK;
}

pq_status pq_result_table_redeclare(pq_result_table *self, const sqlite3_module *methods,
                                    const pq_result_columns *columns, pq_error *error) {
  self->connection->binding.left_tables = true;
  self->key = ++self->connection->results->last_key;
  return register_module(self, methods) && set_columns(self, columns) ? PQ_OK : pq_no_memory(error);
}

void pq_results_trim(pq_connection *connection, unsigned own_statements) {
  pq_results *self = connection->results;
  if (pq_statements_activity(connection->db).preparing > 0 ||
      (pq_sqlite_expires_on_disconnect() &&
       pq_statements_running(connection->db) > own_statements)) {
    return;
  }
  pq_slots_trim(connection);
  if (!self) return;
  find_named(self, connection->db);
  unsigned vacant = 0;
  for (const pq_result_table *at = self->first; at; at = at->next) vacant += !at->is_named;
  if (vacant <= MOST_VACANT) return;
  vacant = 0;
  for (pq_result_table **link = &self->first; *link;) {
    pq_result_table *table = *link;
    if (table->is_named || ++vacant <= MOST_VACANT / 2) {
      link = &table->next;
      continue;
    }
    *link = table->next;
    connection->binding.left_tables = true;
    (void)register_module(table, NULL);
    free_table(table);
  }
}

pq_recent *pq_results_recent(pq_connection *connection) { return &connection->results->recent; }
