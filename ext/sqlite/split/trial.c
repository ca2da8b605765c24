#include "sqlite/split/trial.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/collations.h"
#include "sqlite/query/nested.h"
#include "sqlite/query/probe.h"
#include "sqlite/query/texts.h"
#include "value/collate.h"

/* In bytes of text. */
enum { TRIAL_EFFORT = 4096, MOST_EFFORT = 128 * TRIAL_EFFORT };

static const char *const TYPES[] = {
    [PQ_SQL_AFFINITY_NONE] = "",           [PQ_SQL_AFFINITY_BLOB] = "BLOB",
    [PQ_SQL_AFFINITY_TEXT] = "TEXT",       [PQ_SQL_AFFINITY_NUMERIC] = "NUMERIC",
    [PQ_SQL_AFFINITY_INTEGER] = "INTEGER", [PQ_SQL_AFFINITY_REAL] = "REAL"};

void *pq_splitter_check(pq_splitter *self, const void *memory) {
  if (!memory && self->status == PQ_OK) self->status = pq_no_memory(self->error);
  return (void *)memory;
}

void *pq_splitter_allocate(pq_splitter *self, size_t count, size_t size) {
  void *memory = pq_splitter_check(self, pq_arena_alloc(&self->scratch, count, size));
  return memory ? memset(memory, 0, count * size) : NULL;
}

void pq_splitter_edit(pq_splitter *self, pq_extent place, const char *text) {
  if (!pq_edits_add(&self->edits, place, text)) pq_splitter_check(self, NULL);
}

bool pq_splitter_is_spent(const pq_splitter *self) {
  return self->status != PQ_OK || self->effort > MOST_EFFORT;
}

/* ---- Trying */

/* Whether a common table would take the place of a name in one that is further out. */
static bool hides_a_name(const pq_cte *cte, const pq_sight *outer) {
  for (; outer; outer = outer->outer) {
    const pq_select *select = outer->select;
    if (select->cte_count == 0) continue;
    const char *end = select->ctes[select->cte_count - 1].text.end;
    for (pq_token at = select->ctes->name; at.text < end; at = pq_token_next(at)) {
      if (pq_token_names_same(at, cte->name)) return true;
    }
  }
  return false;
}

sqlite3_str *pq_trial_start(const pq_sight *sight) {
  sqlite3_str *sql = sqlite3_str_new(NULL);
  const char *before = "WITH ";
  for (; sight; sight = sight->outer) {
    for (uint32_t i = 0; i < sight->select->cte_count; i++) {
      if (hides_a_name(&sight->select->ctes[i], sight->outer)) {
        sqlite3_free(sqlite3_str_finish(sql));
        return NULL;
      }
      sqlite3_str_appendall(sql, before);
      pq_append_extent(sql, sight->select->ctes[i].text);
      before = ", ";
    }
  }
  sqlite3_str_appendall(sql, " ");
  return sql;
}

pq_part *pq_trial_finish(pq_splitter *self, sqlite3_str *sql) {
  char *text = sql ? pq_splitter_check(self, sqlite3_str_finish(sql)) : NULL;
  pq_part *part = NULL;
  if (text && !pq_splitter_is_spent(self)) {
    self->effort += TRIAL_EFFORT + strlen(text);
    pq_status status = pq_part_compile(self->host, text, true, &part, self->error);
    if (status != PQ_DECLINED) self->status = status;
  } else if (self->status == PQ_OK) {
    pq_error_set(self->error, sql ? "too many parts" : "two common tables of one name");
  }
  sqlite3_free(text);
  return part;
}

bool pq_part_is_scan(const pq_part *part) {
  const pq_query *plan = part->plan;
  return plan->source == PQ_SOURCE_SCAN && pq_query_streams(plan) && !plan->table->derived;
}

/* ---- Keeping */

static void close_part(pq_vtab_source *source) { pq_part_release(source->part); }

static bool describe(pq_vtab_source *source, const char *const *names) {
  const pq_query *plan = source->part->plan;
  pq_table_column *columns = pq_arena_alloc(&source->arena, plan->column_count, sizeof *columns);
  source->collations =
      (const char **)pq_arena_alloc(&source->arena, plan->column_count, sizeof(char *));
  if (!columns || !source->collations) return false;
  for (uint32_t i = 0; i < plan->column_count; i++) {
    const pq_query_column *column = &plan->columns[i];
    const char *declared = pq_plain_type(column->declared);
    bool is_apt = pq_affinity_of_type(declared, strlen(declared)) == column->affinity;
    columns[i] = (pq_table_column){.name = (char *)pq_keep(&source->arena, names[i]),
                                   .type = column->type,
                                   .declared = is_apt ? declared : TYPES[column->affinity]};
    source->collations[i] = pq_collation_name(column->collation);
    if (!columns[i].name) return false;
  }
  source->columns = columns;
  source->column_count = plan->column_count;
  pq_part_estimate(source->part, source);
  return true;
}

static pq_status check_reads(pq_splitter *self, const pq_vtab_source *source, const char *table) {
  pq_ordinary_column *columns = pq_splitter_allocate(self, source->column_count, sizeof *columns);
  if (!columns || !pq_splitter_check(self, table)) return self->status;
  for (uint32_t i = 0; i < source->column_count; i++)
    columns[i] = (pq_ordinary_column){.name = source->columns[i].name, .declared = ""};
  return pq_probe_columns(self->host->connection, table, NULL, columns, source->column_count,
                          self->error);
}

const char *pq_trial_keep(pq_splitter *self, pq_part *part, const char *const *names) {
  pq_vtab_source *source = pq_splitter_check(self, pq_vtab_source_new("", ""));
  if (!source) return NULL;
  source->part = pq_part_retain(part);
  source->close = close_part;
  size_t count = self->parts->count;
  const pq_slot *slot = NULL;
  const char *table = NULL;
  pq_status status = describe(source, names)
                         ? pq_slots_take(self->parts, self->host->connection, source, "part", false,
                                         &slot, self->error)
                         : pq_no_memory(self->error);
  if (status == PQ_OK) {
    table = pq_keep_format(&self->scratch, "\"%s\"", slot->name);
    status = check_reads(self, source, table);
  }
  pq_vtab_source_release(source);
  if (status == PQ_OK) return table;
  pq_slots_release(self->parts, count);
  if (pq_is_fatal(status)) self->status = status;
  return NULL;
}

/* A column always has an affinity, if only BLOB, and a plus sign takes it away. */
const char *pq_trial_select(pq_splitter *self, const pq_part *part, const char *const *names,
                            const char *table) {
  sqlite3_str *sql = sqlite3_str_new(NULL);
  for (uint32_t i = 0; i < part->plan->column_count; i++) {
    bool has_affinity = part->plan->columns[i].affinity != PQ_SQL_AFFINITY_NONE;
    sqlite3_str_appendf(sql, has_affinity ? "%s\"%w\"" : "%s+\"%w\" AS \"%w\"",
                        i ? ", " : "SELECT ", names[i], names[i]);
  }
  sqlite3_str_appendf(sql, " FROM %s", table);
  return pq_splitter_check(self, pq_keep_finished(&self->scratch, sql));
}

bool pq_can_stand_in(const pq_query_column *column, bool is_cast) {
  return column->rank != PQ_HAS_NO_COLLATION || column->affinity == PQ_SQL_AFFINITY_NONE || is_cast;
}

/* CASE has neither an affinity nor a collation. To cast a value once more does not change it. */
void pq_append_value(sqlite3_str *out, const pq_query_column *column, const char *name) {
  bool has_affinity = column->affinity != PQ_SQL_AFFINITY_NONE;
  if (column->rank == PQ_HAS_NO_COLLATION) {
    sqlite3_str_appendf(
        out,
        has_affinity ? "CAST(CASE WHEN 1 THEN \"%w\" END AS %s)" : "CASE WHEN 1 THEN \"%w\" END",
        name, TYPES[column->affinity]);
    return;
  }
  sqlite3_str_appendf(out, "(%s\"%w\"", has_affinity ? "" : "+", name);
  if (column->rank == PQ_HAS_EXPLICIT_COLLATION)
    sqlite3_str_appendf(out, " COLLATE %s", pq_collation_name(column->collation));
  sqlite3_str_appendall(out, ")");
}
