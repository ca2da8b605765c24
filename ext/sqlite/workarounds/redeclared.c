#include "sqlite/workarounds/redeclared.h"

#include <string.h>

#include "base/mix.h"
#include "sqlite/collations.h"

static uint64_t hash_columns(const pq_vtab *vtab) {
  uint64_t hash = vtab->column_count;
  for (uint32_t i = 0; !vtab->failure && i < vtab->inputs[0]->column_count; i++) {
    const pq_table_column *column = &vtab->inputs[0]->columns[i];
    const char *collation = pq_vtab_source_collation(vtab->inputs[0], i);
    hash = pq_mix_bytes(hash + column->hidden, column->name, strlen(column->name));
    hash = pq_mix_bytes(hash, column->declared, strlen(column->declared));
    hash = pq_mix_bytes(hash, collation, strlen(collation));
  }
  return hash;
}

/* Tables that share a place only cost a needless check. */
bool pq_redeclared_note(const pq_vtab *vtab, int count, const char *const *words) {
  enum { PLACES = 1 << 14, VARIED = 2 };
  static uint64_t declared[PLACES];
  uint64_t hash = 0;
  for (int i = 0; i < count; i++) hash = pq_mix_bytes(hash, words[i], strlen(words[i]));
  uint64_t *place = &declared[hash % PLACES];
  uint64_t mark = hash_columns(vtab) | 1;
  uint64_t before = 0;
  if (__atomic_compare_exchange_n(place, &before, mark, false, __ATOMIC_RELAXED,
                                  __ATOMIC_RELAXED) ||
      before == mark) {
    return false;
  }
  __atomic_store_n(place, VARIED, __ATOMIC_RELAXED);
  return true;
}

pq_status pq_redeclared_refuse(const pq_vtab *vtab, pq_error *error) {
  return pq_fail(error, PQ_INVALID,
                 "%s: its columns are not those that SQLite has kept for table \"%s\": create the "
                 "table again, or close every connection to the database",
                 pq_vtab_source_name(vtab->inputs[0]), vtab->name);
}

pq_status pq_redeclared_check_plan(const pq_vtab *vtab, const sqlite3_index_info *info,
                                   pq_error *error) {
  int count = (int)vtab->column_count;
  bool is_beyond = false;
  for (int i = 0; i < info->nConstraint; i++) is_beyond |= info->aConstraint[i].iColumn >= count;
  for (int i = 0; i < info->nOrderBy; i++) is_beyond |= info->aOrderBy[i].iColumn >= count;
  is_beyond |= count < 64 && info->colUsed >> count != 0;
  return vtab->may_be_redeclared && is_beyond ? pq_redeclared_refuse(vtab, error) : PQ_OK;
}

static bool is_text(sqlite3_stmt *row, int index, const char *wanted) {
  const char *text = (const char *)sqlite3_column_text(row, index);
  return text && strcmp(text, wanted) == 0;
}

static bool has_collation(const pq_vtab *vtab, const pq_table_column *column) {
  const pq_vtab_source *input = vtab->inputs[0];
  const char *kept = NULL;
  const char *own = pq_vtab_source_collation(input, (uint32_t)(column - input->columns));
  return sqlite3_table_column_metadata(vtab->connection->db, vtab->schema, vtab->name, column->name,
                                       NULL, &kept, NULL, NULL, NULL) == SQLITE_OK &&
         (sqlite3_stricmp(own, kept) == 0 ||
          (column->hidden && pq_collation_is_named(pq_type_collation(&column->type), kept)));
}

static bool is_column(const pq_vtab *vtab, uint32_t index, sqlite3_stmt *row) {
  enum { NAME = 1, TYPE = 2, HIDDEN = 6 };
  bool is_hidden = sqlite3_column_int(row, HIDDEN) != 0;
  uint32_t number = 0;
  if (index >= vtab->column_count || is_hidden != (index >= vtab->visible_count)) return false;
  if (pq_vtab_column(vtab, index, &number) != PQ_EXTRA_NONE) return true;
  const pq_table_column *column = &vtab->inputs[0]->columns[number];
  return is_text(row, NAME, column->name) && is_text(row, TYPE, pq_table_column_type(column)) &&
         has_collation(vtab, column);
}

/* How SQLite's columns compare with the table's. */
typedef struct likeness {
  int code; /* SQLITE_DONE if all match, SQLITE_ROW if one does not; or else it will not tell */
  uint32_t count; /* those before the first difference */
} likeness;

static likeness compare_listed(const pq_vtab *vtab) {
  char *sql = sqlite3_mprintf("PRAGMA \"%w\".table_xinfo(%Q)", vtab->schema, vtab->name);
  sqlite3_stmt *row = NULL;
  int code = sql ? sqlite3_prepare_v2(vtab->connection->db, sql, -1, &row, NULL) : SQLITE_NOMEM;
  uint32_t count = 0;
  while (row && (code = sqlite3_step(row)) == SQLITE_ROW && is_column(vtab, count, row)) count++;
  sqlite3_finalize(row);
  sqlite3_free(sql);
  return (likeness){code == SQLITE_DONE && count == 0 ? SQLITE_AUTH : code, count};
}

/* PRAGMA full_column_names puts the table's name in front. */
static bool is_selected(const pq_table_column *column, const char *name) {
  size_t size = strlen(name), own = strlen(column->name);
  return size >= own && strcmp(name + size - own, column->name) == 0 &&
         (size == own || name[size - own - 1] == '.');
}

/* This shows only the visible columns. If those are the table's, so are the extra ones that follow
 * them, but a struct's leaves could be in any order. */
static likeness compare_selected(pq_vtab *vtab) {
  char *sql = sqlite3_mprintf("SELECT * FROM \"%w\".\"%w\"", vtab->schema, vtab->name);
  sqlite3_stmt *all = NULL;
  vtab->may_be_redeclared = false; /* or its plan might be refused */
  int code = sql ? sqlite3_prepare_v2(vtab->connection->db, sql, -1, &all, NULL) : SQLITE_NOMEM;
  vtab->may_be_redeclared = true;
  uint32_t count = 0, width = (uint32_t)sqlite3_column_count(all);
  for (; count < width && count < vtab->visible_count; count++) {
    const char *name = sqlite3_column_name(all, (int)count);
    if (!name) code = SQLITE_NOMEM;
    const pq_table_column *column = &vtab->inputs[0]->columns[count];
    const char *type = sqlite3_column_decltype(all, (int)count);
    if (!name || !is_selected(column, name) || strcmp(type ? type : "", column->declared) != 0 ||
        !has_collation(vtab, column))
      break;
  }
  sqlite3_finalize(all);
  sqlite3_free(sql);
  if (code != SQLITE_OK) return (likeness){code, 0};
  if (count < width) return (likeness){SQLITE_ROW, count};
  return (likeness){SQLITE_DONE, count == vtab->visible_count ? count + vtab->extra_count : count};
}

pq_status pq_redeclared_check(pq_vtab *vtab, pq_error *error) {
  if (!vtab->may_be_redeclared) return PQ_OK;
  likeness found = compare_listed(vtab);
  if (found.code == SQLITE_AUTH || found.code == SQLITE_OK) found = compare_selected(vtab);
  if (found.code == SQLITE_NOMEM) return pq_no_memory(error);
  if (found.code == SQLITE_INTERRUPT) return pq_fail(error, PQ_STOPPED, "interrupted");
  if (found.code != SQLITE_DONE && found.code != SQLITE_ROW) {
    return pq_fail(
        error, PQ_INVALID,
        "the columns of table \"%s\" have changed, and SQLite does not tell which it has "
        "kept: %s",
        vtab->name, sqlite3_errstr(found.code));
  }
  vtab->may_be_redeclared = found.code == SQLITE_ROW || found.count != vtab->column_count;
  vtab->usable_count = found.count;
  return PQ_OK;
}
