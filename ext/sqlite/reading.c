#include "sqlite/reading.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/statements.h"

/* A listing that was made under other rules could hold files that the table must refuse. */
static bool serves(const pq_reading *self, const pq_table *table) {
  return strcmp(self->path, table->path) == 0 && self->roots == table->roots &&
         self->table_log == table->options.table_log;
}

static pq_reading *find_shared(const pq_connection *connection, const pq_table *table) {
  pq_reading *reading = connection->readings;
  while (reading && !serves(reading, table)) reading = reading->next;
  return reading && pq_statements_running(connection->db) == 1 ? reading : NULL;
}

pq_status pq_reading_hold(pq_connection *connection, const pq_table *table, pq_reading **held,
                          pq_error *error) {
  if (*held && serves(*held, table)) return PQ_OK;
  pq_reading_release(*held);
  pq_reading *self = *held = find_shared(connection, table);
  if (!self) {
    size_t size = strlen(table->path) + 1;
    self = *held = pq_malloc(sizeof *self + size);
    if (!self) return pq_no_memory(error);
    *self = (pq_reading){.connection = connection,
                         .roots = table->roots,
                         .table_log = table->options.table_log,
                         .next = connection->readings};
    memcpy(self->path, table->path, size);
    connection->readings = self;
  }
  self->references++;
  return PQ_OK;
}

void pq_reading_release(pq_reading *self) {
  if (!self || --self->references > 0) return;
  pq_reading **link = &self->connection->readings;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  pq_snapshot_free(&self->snapshot);
  pq_free(self);
}
