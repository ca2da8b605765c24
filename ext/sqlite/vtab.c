#include "sqlite/vtab.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/sql_token.h"

static pq_extra first_extra(const pq_vtab *vtab) {
  return vtab->kind == PQ_VTAB_CALL ? PQ_EXTRA_PATH : PQ_EXTRA_FILE;
}

pq_vtab *pq_vtab_new(pq_connection *connection, pq_vtab_kind kind) {
  pq_vtab *vtab = pq_calloc(1, sizeof *vtab);
  if (!vtab) return NULL;
  vtab->connection = pq_connection_retain(connection);
  vtab->kind = kind;
  pq_connection_table_connected(connection);
  return vtab;
}

static void close_input(pq_vtab_source *input) {
  pq_table_close(input->table);
  pq_free(input->options);
}

void pq_vtab_free(pq_vtab *vtab) {
  if (!vtab) return;
  for (size_t i = 0; i < vtab->input_count; i++) close_input(&vtab->inputs[i]);
  pq_free(vtab->inputs);
  pq_free(vtab->failure);
  sqlite3_free(vtab->base.zErrMsg);
  pq_connection_table_disconnected(vtab->connection);
  pq_connection_release(vtab->connection);
  pq_free(vtab);
}

static bool same_time(struct timespec left, struct timespec right) {
  return left.tv_sec == right.tv_sec && left.tv_nsec == right.tv_nsec;
}

static bool same_stamp(const struct stat *left, const struct stat *right) {
  return left->st_dev == right->st_dev && left->st_ino == right->st_ino &&
         left->st_size == right->st_size && same_time(left->st_ctim, right->st_ctim);
}

/* The declared type counts, since it decides how SQLite compares the column. */
static bool same_columns(const pq_table *left, const pq_table *right) {
  if (left->column_count != right->column_count) return false;
  for (uint32_t i = 0; i < left->column_count; i++) {
    const pq_column *a = &left->columns[i];
    const pq_column *b = &right->columns[i];
    if (strcmp(a->name, b->name) != 0 || strcmp(a->declared, b->declared) != 0 ||
        a->hidden != b->hidden) {
      return false;
    }
  }
  return true;
}

static pq_status open_input(pq_connection *connection, const char *path, const char *text,
                            pq_vtab_source *input, pq_error *error) {
  if (!*path) return pq_fail(error, PQ_INVALID, "parquet_gpu: the path is empty");
  input->options = pq_strdup(text);
  if (!input->options) return pq_no_memory(error);
  pq_options options = {0};
  pq_status status = pq_options_parse(text, &options, error);
  if (status == PQ_OK) {
    return pq_connection_open_table(connection, path, &options, &input->table, error);
  }
  pq_options_free(&options);
  pq_error_prefix(error, "%s: ", path);
  return status;
}

pq_status pq_vtab_input(pq_vtab *vtab, const char *path, const char *options, int *index,
                        pq_error *error) {
  pq_vtab_source input = {0};
  if (stat(path, &input.stamp) != 0) input.stamp = (struct stat){0};
  for (size_t i = 0; i < vtab->input_count; i++) {
    const pq_vtab_source *known = &vtab->inputs[i];
    if (strcmp(known->table->path, path) == 0 && strcmp(known->options, options) == 0 &&
        same_stamp(&known->stamp, &input.stamp)) {
      *index = (int)i;
      return PQ_OK;
    }
  }

  *index = -1;
  pq_status status = open_input(vtab->connection, path, options, &input, error);
  if (status == PQ_OK &&
      (vtab->input_count == 0 || same_columns(vtab->inputs[0].table, input.table))) {
    if (pq_grow((void *)&vtab->inputs, &vtab->input_capacity, vtab->input_count + 1,
                sizeof input)) {
      *index = (int)vtab->input_count;
      vtab->inputs[vtab->input_count++] = input;
      return PQ_OK;
    }
    status = pq_no_memory(error);
  }
  close_input(&input);
  return status;
}

pq_extra pq_vtab_column(const pq_vtab *vtab, uint32_t index, uint32_t *column) {
  if (index >= vtab->visible_count && index < vtab->visible_count + vtab->extra_count) {
    return (pq_extra)(first_extra(vtab) + index - vtab->visible_count);
  }
  *column = index < vtab->visible_count ? index : index - vtab->extra_count;
  return PQ_EXTRA_NONE;
}

static bool has_column(const pq_table *table, const char *name) {
  for (uint32_t i = 0; i < table->column_count; i++) {
    if (pq_name_compare(table->columns[i].name, name) == 0) return true;
  }
  return false;
}

/* A column of the file keeps its name, and ours gives way with _1, _2, ... */
static void append_extra(sqlite3_str *sql, const pq_table *table, pq_extra extra) {
  static const char *const names[] = {[PQ_EXTRA_PATH] = "parquet_gpu_path",
                                      [PQ_EXTRA_OPTIONS] = "parquet_gpu_options",
                                      [PQ_EXTRA_FILE] = "_file"};
  char name[48];
  (void)snprintf(name, sizeof name, "%s", names[extra]);
  for (unsigned suffix = 1; has_column(table, name); suffix++) {
    (void)snprintf(name, sizeof name, "%s_%u", names[extra], suffix);
  }
  sqlite3_str_appendf(sql, "\"%w\" TEXT HIDDEN", name);
}

static pq_status append_columns(pq_vtab *vtab, sqlite3_str *sql, pq_error *error) {
  const pq_table *table = vtab->inputs[0].table;
  while (vtab->visible_count < table->column_count && !table->columns[vtab->visible_count].hidden) {
    vtab->visible_count++;
  }
  vtab->extra_count = PQ_EXTRA_NONE - first_extra(vtab);

  /* The table's own hidden columns, which come last, are left out where they do not fit. */
  int limit = sqlite3_limit(vtab->connection->db, SQLITE_LIMIT_COLUMN, -1);
  vtab->column_count = PQ_MIN(table->column_count + vtab->extra_count, (uint32_t)limit);
  if (vtab->visible_count + vtab->extra_count > (uint32_t)limit) {
    return pq_fail(error, PQ_TOO_BIG,
                   "%s: too many columns: %u and %u hidden, where SQLite allows %d in all; choose "
                   "some with the option columns=(a, b)",
                   table->path, vtab->visible_count, vtab->extra_count, limit);
  }
  for (uint32_t i = 0; i < vtab->column_count; i++) {
    uint32_t number = 0;
    pq_extra extra = pq_vtab_column(vtab, i, &number);
    if (i > 0) sqlite3_str_appendall(sql, ",");
    if (extra == PQ_EXTRA_NONE) {
      const pq_column *column = &table->columns[number];
      /* SQLite would take HIDDEN alone for a numeric type. BLOB compares as no type does. */
      const char *type = column->hidden && !*column->declared ? "BLOB" : column->declared;
      sqlite3_str_appendf(sql, "\"%w\" %s%s", column->name, type, column->hidden ? " HIDDEN" : "");
    } else {
      append_extra(sql, table, extra);
    }
  }
  return PQ_OK;
}

pq_status pq_vtab_declare(pq_vtab *vtab, pq_error *error) {
  sqlite3 *db = vtab->connection->db;
  sqlite3_str *sql = sqlite3_str_new(NULL);
  pq_status status = PQ_OK;
  sqlite3_str_appendall(sql, "CREATE TABLE x(");
  if (vtab->failure) {
    sqlite3_str_appendall(sql, "unreadable");
  } else {
    status = append_columns(vtab, sql, error);
  }
  sqlite3_str_appendall(sql, ")");
  char *text = sqlite3_str_finish(sql);

  if (status == PQ_OK) {
    int code = text ? sqlite3_declare_vtab(db, text) : SQLITE_NOMEM;
    if (code == SQLITE_OK) code = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
    if (code == SQLITE_NOMEM) {
      status = pq_no_memory(error);
    } else if (code != SQLITE_OK) {
      status = pq_fail(error, PQ_INVALID, "%s: SQLite refused its columns: %s",
                       vtab->input_count ? vtab->inputs[0].table->path : "parquet_gpu",
                       sqlite3_errmsg(db));
    }
  }
  sqlite3_free(text);
  return status;
}

pq_status pq_vtab_advise_create(const char *why, pq_error *error) {
  return pq_fail(error, PQ_INVALID,
                 "parquet_gpu(...) cannot be used as a table %s; use CREATE VIRTUAL TABLE temp.t "
                 "USING parquet_gpu('path')",
                 why);
}

pq_status pq_vtab_refuse_spelling(const char *path, pq_error *error) {
  return pq_fail(error, PQ_INVALID,
                 "FROM '%s' cannot be used in a view, or beside a path that differs only in letter "
                 "case; use CREATE VIRTUAL TABLE",
                 path);
}
