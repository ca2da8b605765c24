#include "sqlite/query/access.h"

#include "base/memory.h"
#include "sqlite/query/nested.h"
#include "sqlite/vtab/reading.h"

typedef struct pq_held_source {
  struct pq_held_source *next;
  pq_vtab_source *source;
  pq_reading *reading;
} pq_held_source;

static pq_status hold(pq_access *self, pq_vtab_source *source, pq_held_source **out,
                      pq_error *error) {
  pq_held_source *held = self->held;
  while (held && held->source != source) held = held->next;
  if (!held) {
    held = pq_malloc(sizeof *held);
    pq_status status = held ? pq_vtab_source_enter(source, error) : pq_no_memory(error);
    if (status != PQ_OK) {
      pq_free(held);
      return status;
    }
    *held = (pq_held_source){self->held, pq_vtab_source_retain(source), NULL};
    self->held = held;
  }
  *out = held;
  return pq_reading_hold(self->connection, source->table, &held->reading, error);
}

pq_status pq_access_hold(pq_access *self, pq_vtab_source *source, pq_error *error) {
  pq_held_source *held = NULL;
  return hold(self, source, &held, error);
}

static pq_status give_snapshot(void *context, void *handle, pq_snapshot **out, pq_error *error) {
  pq_held_source *held = NULL;
  pq_status status = hold(context, ((pq_base *)handle)->source, &held, error);
  if (status == PQ_OK) *out = &held->reading->snapshot;
  return status;
}

void pq_access_close(pq_access *self) {
  while (self->held) {
    pq_held_source *held = self->held;
    self->held = held->next;
    pq_reading_release(held->reading);
    pq_vtab_source_leave(held->source);
    pq_vtab_source_release(held->source);
    pq_free(held);
  }
}

/* ---- Ordinary tables */

typedef struct table_rows {
  pq_connection *connection;
  sqlite3_stmt *statement; /* NULL after the last row */
  uint32_t count;
  pq_cell cells[];
} table_rows;

static void close_rows(void *cursor) {
  table_rows *self = cursor;
  if (self) pq_nested_finalize(self->connection, self->statement);
  pq_free(self);
}

/* NOT INDEXED, so that the order does not depend on which columns are read. */
static pq_status open_rows(void *context, void *handle, const uint32_t *columns, uint32_t count,
                           void **cursor, pq_error *error) {
  const pq_base *base = handle;
  table_rows *self = pq_malloc(sizeof *self + count * sizeof(pq_cell));
  *cursor = NULL;
  if (!self) return pq_no_memory(error);
  *self = (table_rows){.connection = ((pq_access *)context)->connection, .count = count};
  sqlite3_str *sql = sqlite3_str_new(NULL);
  sqlite3_str_appendall(sql, count ? PQ_MARK_STORED "SELECT " : PQ_MARK_STORED "SELECT 1");
  for (uint32_t i = 0; i < count; i++) {
    bool is_rowid = columns[i] >= base->table.column_count;
    sqlite3_str_appendf(sql, "%st.\"%w\"", i ? "," : "",
                        is_rowid ? base->rowid : base->table.columns[columns[i]].name);
  }
  sqlite3_str_appendf(sql, " FROM %s AS t NOT INDEXED", base->quoted);
  pq_status status =
      pq_nested_prepare_owned(self->connection, sqlite3_str_finish(sql), &self->statement, error);
  if (status == PQ_OK) {
    *cursor = self;
  } else {
    close_rows(self);
  }
  return status;
}

static pq_status next_row(void *cursor, const pq_cell **out, pq_error *error) {
  table_rows *self = cursor;
  bool has_row = false;
  *out = NULL;
  pq_status status =
      self->statement ? pq_nested_step(self->connection, self->statement, &has_row, error) : PQ_OK;
  if (!has_row) {
    pq_nested_finalize(self->connection, self->statement);
    self->statement = NULL;
    return status;
  }
  for (uint32_t i = 0; i < self->count; i++) {
    if (!pq_nested_cell(self->statement, (int)i, &self->cells[i])) return pq_no_memory(error);
  }
  *out = self->cells;
  return PQ_OK;
}

pq_table_access pq_access_methods(pq_access *self) {
  return (pq_table_access){give_snapshot, open_rows, next_row, close_rows, self};
}
