#include "sqlite/vtab/reading.h"

#include <string.h>

#include "base/memory.h"
#include "catalog/overlap.h"
#include "sqlite/statement_text.h"
#include "sqlite/statements.h"

/* A statement that waits for the application has a row. Newer SQLite keeps that row during the next
 * step, so there only a statement's first step shows. */
static pq_reader find_reader(sqlite3 *db) {
  pq_reader reader = {0};
  const sqlite3_stmt *any = NULL, *stepping = NULL;
  unsigned count = 0, stepping_count = 0;
  for (sqlite3_stmt *at = pq_statements_next(db, NULL); at; at = pq_statements_next(db, at)) {
    if (pq_text_is_nested(sqlite3_sql(at))) continue; /* it is a part of another */
    any = at;
    count++;
    if (sqlite3_data_count(at) > 0) continue;
    stepping = at;
    stepping_count++;
    if (sqlite3_stmt_readonly(at)) continue;
    reader.writer = at;
    reader.writer_steps = sqlite3_stmt_status(at, SQLITE_STMTSTATUS_VM_STEP, 0);
  }
  if (count == 1) reader.statement = any;
  if (stepping_count == 1) reader.statement = stepping;
  return reader;
}

static void drop_reference(pq_reading *self) {
  if (--self->references > 0) return;
  for (size_t i = 0; i < self->earlier_count; i++) drop_reference(self->earlier[i]);
  pq_free((void *)self->earlier);
  pq_snapshot_free(&self->snapshot);
  pq_free(self);
}

static void unlist(pq_reading *self) {
  pq_reading **link = &self->connection->readings;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  drop_reference(self);
}

/* No stored trigger can use our tables. If SQLite cannot be asked, there may be a TEMP one. */
static bool may_have_trigger(const pq_connection *connection) {
  if (connection->binding.left_tables) return true; /* a prepare would expire the statement */
  sqlite3_stmt *triggers = NULL;
  int code =
      sqlite3_prepare_v2(connection->db, "SELECT 1 FROM temp.sqlite_master WHERE type = 'trigger'",
                         -1, &triggers, NULL);
  if (code == SQLITE_OK) code = sqlite3_step(triggers);
  (void)sqlite3_finalize(triggers);
  return code != SQLITE_DONE;
}

/* Some programs reset a statement's counters, which makes its next run look like the same. So the
 * reading goes unless there is a trigger. */
static bool is_of_earlier_firing(pq_reading *self, pq_reader now) {
  if (self->reader.writer != now.writer || self->reader.writer_steps != now.writer_steps) {
    return false;
  }
  if (!self->has_seen_trigger) self->has_seen_trigger = may_have_trigger(self->connection);
  return self->has_seen_trigger;
}

static void drop_ended(pq_connection *connection, pq_reader now) {
  for (pq_reading *at = connection->readings, *next = NULL; at; at = next) {
    next = at->next;
    if (at->cursor_count == 0 && !is_of_earlier_firing(at, now)) unlist(at);
  }
}

static void free_readings(pq_connection *connection) { drop_ended(connection, (pq_reader){0}); }

void pq_readings_note_plan(pq_connection *connection) {
  if (connection->readings && !find_reader(connection->db).writer) free_readings(connection);
}

/* SQLite merges the sides of an OR by rowid, and so finds the rows that a RIGHT JOIN has matched.
 */
bool pq_reading_hides_rowids(const pq_connection *connection) {
  static const char *const words[] = {"rowid", "oid", "_rowid_", "or", "right", "full"};
  for (size_t i = 0; i < PQ_COUNT(words); i++) {
    if (pq_statements_name(connection->db, words[i])) return false;
  }
  return true;
}

static pq_version secrets_of(const pq_table *table) {
  pq_version hash = {0};
  if (*table->user || *table->query) {
    pq_version_add(&hash, table->user, strlen(table->user));
    pq_version_add(&hash, table->query, strlen(table->query));
  }
  return hash;
}

/* A listing that was made under other rules could hold files that the table must refuse. */
static bool serves(const pq_reading *self, const pq_table *table) {
  pq_version secrets = secrets_of(table);
  return strcmp(self->path, table->path) == 0 && self->roots == table->roots &&
         memcmp(&self->secrets, &secrets, sizeof secrets) == 0 &&
         self->table_log == table->options.table_log;
}

static pq_reading *find_shared(const pq_connection *connection, const pq_table *table,
                               pq_reader now) {
  for (pq_reading *at = connection->readings; at && now.statement; at = at->next) {
    if (at->cursor_count > 0 && at->reader.statement == now.statement && serves(at, table)) {
      return at;
    }
  }
  return NULL;
}

static pq_status share_marks(pq_reading *self, pq_reading *other, pq_error *error) {
  if (!pq_grow((void *)&self->earlier, &self->earlier_capacity, self->earlier_count + 1,
               sizeof *self->earlier)) {
    return pq_no_memory(error);
  }
  uint32_t count = 0;
  pq_status status =
      pq_overlap_share(&self->snapshot, self->path, &other->snapshot, other->path, &count, error);
  if (count > 0) {
    self->earlier[self->earlier_count++] = other;
    other->references++;
  }
  /* Or each firing would leave a reading behind. */
  if (other->should_stay && count == self->snapshot.paths.count) self->should_stay = false;
  return status;
}

/* Compare a new reading with the others that may be its statement's. */
static pq_status compare(pq_reading *self, const pq_table *table, pq_error *error) {
  pq_watch watch = {.interrupted = pq_connection_interrupted, .context = self->connection};
  const sqlite3_stmt *statement = self->reader.statement;
  pq_status status = PQ_OK;
  for (pq_reading *at = self->next; at && status == PQ_OK; at = at->next) {
    bool is_unrelated = statement && at->reader.statement && statement != at->reader.statement;
    if (is_unrelated || (!at->snapshot.marks && !at->snapshot.tree) ||
        !pq_paths_may_overlap(self->path, at->path)) {
      continue;
    }
    /* Its scans may have listed only some of its folders. */
    pq_search rest = {{at->path, "", ""},
                      .table_log = at->table_log,
                      .watch = &watch,
                      .tree = &at->snapshot.tree};
    status = pq_snapshot_find(&at->snapshot, &rest, error);
    if (status == PQ_OK) status = pq_snapshot_list(&self->snapshot, table, &watch, error);
    if (status == PQ_OK) status = share_marks(self, at, error);
  }
  return status;
}

pq_status pq_reading_hold(pq_connection *connection, const pq_table *table, pq_reading **held,
                          pq_error *error) {
  if (*held && serves(*held, table)) return PQ_OK;
  pq_reading_release(*held);
  pq_reader now = find_reader(connection->db);
  drop_ended(connection, now);
  pq_reading *self = *held = find_shared(connection, table, now);
  if (self) {
    self->cursor_count++;
    return PQ_OK;
  }
  size_t size = strlen(table->path) + 1;
  self = *held = pq_malloc(sizeof *self + size);
  if (!self) return pq_no_memory(error);
  *self = (pq_reading){.connection = connection,
                       .roots = table->roots,
                       .table_log = table->options.table_log,
                       .secrets = secrets_of(table),
                       .reader = now,
                       .cursor_count = 1,
                       .should_stay = now.writer != NULL,
                       .next = connection->readings,
                       .references = 1};
  memcpy(self->path, table->path, size);
  connection->readings = self;
  connection->free_readings = free_readings;
  return compare(self, table, error);
}

/* After a change has been reported, the statement's next run starts afresh. */
void pq_reading_release(pq_reading *self) {
  if (!self || --self->cursor_count > 0) return;
  pq_connection *connection = self->connection;
  bool has_changed = __atomic_load_n(&self->snapshot.has_changed, __ATOMIC_RELAXED);
  if (!self->should_stay) unlist(self);
  if (has_changed) free_readings(connection);
}
