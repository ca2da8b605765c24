#include "sqlite/query/slots.h"

#include <string.h>

#include "base/memory.h"
#include "base/secrets.h"
#include "sqlite/statements.h"

enum { MOST_VACANT = 64 };

static void free_slot(pq_slot *self) {
  if (self->vtab) self->vtab->slot = NULL;
  sqlite3_free(self->name);
  sqlite3_free(self->declaration);
  pq_free(self);
}

static void free_slots(pq_connection *connection) {
  while (connection->slots) {
    pq_slot *slot = connection->slots;
    connection->slots = slot->next;
    free_slot(slot);
  }
}

/* The table only borrows the source. */
static void show_source(pq_slot *self) {
  if (!self->vtab) return;
  self->vtab->inputs[0] = self->source;
  self->vtab->input_count = self->source != NULL;
}

static void vacate_if_idle(pq_slot *self) {
  if (self->is_held || (self->vtab && self->vtab->open_cursors > 0)) return;
  pq_vtab_source *source = self->source;
  self->source = NULL;
  show_source(self);
  pq_vtab_source_release(source);
}

static char *name_for(const char *label) {
  char *name = sqlite3_mprintf(PQ_SLOT_PREFIX "%s", label);
  if (name) pq_hide_secrets(name);
  for (char *at = name; at && (at = strpbrk(at, "'\"`]")) != NULL;) *at = '_';
  return name;
}

static bool is_taken(const pq_connection *connection, const char *name) {
  const pq_slot *at = connection->slots;
  while (at && sqlite3_stricmp(at->name, name) != 0) at = at->next;
  return at || sqlite3_table_column_metadata(connection->db, NULL, name, NULL, NULL, NULL, NULL,
                                             NULL, NULL) == SQLITE_OK;
}

/* Makes the wanted name unique, and takes over its texts. NULL if memory is short. */
static pq_slot *add_slot(pq_connection *connection, pq_slot *wanted) {
  while (is_taken(connection, wanted->name)) {
    char *name = sqlite3_mprintf("%.*s #%u", (int)wanted->label_size, wanted->name,
                                 ++connection->slot_number);
    if (!name) return NULL;
    sqlite3_free(wanted->name);
    wanted->name = name;
  }
  pq_slot *self = pq_malloc(sizeof *self);
  if (!self) return NULL;
  *self = *wanted;
  *wanted = (pq_slot){0};
  self->connection = connection;
  self->next = connection->slots;
  connection->slots = self;
  connection->free_slots = free_slots;
  return self;
}

/* The oldest that suits, whose name is the plainest. */
static pq_slot *find_slot(pq_connection *connection, pq_slot *wanted) {
  pq_slot *found = NULL;
  for (pq_slot *at = connection->slots; at; at = at->next) {
    if (!at->source && at->label_size == wanted->label_size &&
        strncmp(at->name, wanted->name, at->label_size) == 0 &&
        at->has_arguments == wanted->has_arguments &&
        (!at->vtab || at->vtab->is_query == (!wanted->source->table)) &&
        strcmp(at->declaration, wanted->declaration) == 0) {
      found = at;
    }
  }
  return found ? found : add_slot(connection, wanted);
}

static pq_status occupy(pq_connection *connection, pq_vtab_source *source, const char *label,
                        bool has_arguments, pq_slot **out, pq_error *error) {
  pq_vtab table = {.connection = connection,
                   .is_query = !source->table,
                   .has_arguments = has_arguments,
                   .inputs = &source};
  pq_slot wanted = {.name = name_for(label), .has_arguments = has_arguments, .source = source};
  pq_status status =
      wanted.name ? pq_vtab_describe(&table, &wanted.declaration, error) : pq_no_memory(error);
  if (status == PQ_OK) wanted.label_size = strlen(wanted.name);
  pq_slot *self = status == PQ_OK ? find_slot(connection, &wanted) : NULL;
  sqlite3_free(wanted.name);
  sqlite3_free(wanted.declaration);
  if (!self) return status == PQ_OK ? pq_no_memory(error) : status;

  self->source = NULL;
  /* No destructor: SQLite can call one twice when memory is short. */
  if (!self->vtab && sqlite3_create_module(connection->db, self->name, connection->slot_methods,
                                           self) != SQLITE_OK) {
    return pq_no_memory(error);
  }
  self->source = pq_vtab_source_retain(source);
  self->is_held = true;
  show_source(self);
  *out = self;
  return PQ_OK;
}

pq_status pq_slots_take(pq_slots *self, pq_connection *connection, pq_vtab_source *source,
                        const char *label, bool has_arguments, const pq_slot **out,
                        pq_error *error) {
  for (size_t i = 0; i < self->count; i++) {
    *out = self->items[i];
    if ((*out)->source == source && (*out)->has_arguments == has_arguments) return PQ_OK;
  }
  if (!pq_grow((void *)&self->items, &self->capacity, self->count + 1, sizeof(pq_slot *)))
    return pq_no_memory(error);
  pq_status status =
      occupy(connection, source, label, has_arguments, &self->items[self->count], error);
  if (status == PQ_OK) *out = self->items[self->count++];
  return status;
}

void pq_slots_release(pq_slots *self, size_t count) {
  while (self->count > count) {
    pq_slot *slot = self->items[--self->count];
    slot->is_held = false;
    vacate_if_idle(slot);
  }
  if (count > 0) return;
  pq_free((void *)self->items);
  *self = (pq_slots){0};
}

pq_status pq_slot_connect(pq_slot *self, pq_vtab *vtab, pq_error *error) {
  if (!self->source || self->vtab) return pq_vtab_refuse_slot(self->name, error);
  vtab->is_query = !self->source->table;
  vtab->has_arguments = self->has_arguments;
  vtab->name = pq_strdup(self->name);
  vtab->inputs = (pq_vtab_source **)pq_calloc(1, sizeof(pq_vtab_source *));
  if (!vtab->name || !vtab->inputs) return pq_no_memory(error);
  vtab->slot = self;
  self->vtab = vtab;
  show_source(self);
  return pq_vtab_declare(vtab, error);
}

void pq_slot_disconnect(pq_slot *self, pq_vtab *vtab) {
  vtab->input_count = 0;
  self->vtab = NULL;
}

void pq_slot_cursor_closed(pq_slot *self) { vacate_if_idle(self); }

void pq_slots_trim(pq_connection *connection) {
  unsigned vacant = 0;
  for (const pq_slot *at = connection->slots; at; at = at->next) vacant += !at->source;
  if (vacant <= MOST_VACANT) return;
  pq_activity activity = pq_statements_activity(connection->db);
  if (activity.preparing > 0 ||
      (pq_sqlite_expires_on_disconnect() &&
       (activity.writing || connection->cursors || pq_statements_running(connection->db) > 1))) {
    return;
  }
  for (pq_slot **link = &connection->slots; *link;) {
    pq_slot *slot = *link;
    if (slot->source) {
      link = &slot->next;
      continue;
    }
    *link = slot->next;
    connection->binding.left_tables = true;
    (void)sqlite3_create_module(connection->db, slot->name, NULL, NULL);
    free_slot(slot);
  }
}
