#include "sqlite/vtab/inputs.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/vtab/query_source.h"
#include "sqlite/vtab/stored.h"
#include "sqlite/workarounds/redeclared.h"

static void close_input(pq_vtab_source *input) {
  if (input->query) {
    pq_query_source_close(input);
  } else {
    pq_table_close(input->table);
  }
  pq_free((void *)input->functions);
  pq_arena_free(&input->arena);
}

void pq_vtab_free(pq_vtab *vtab) {
  if (!vtab) return;
  for (size_t i = 0; i < vtab->input_count; i++) close_input(&vtab->inputs[i]);
  pq_free(vtab->inputs);
  pq_free(vtab->failure);
  pq_free(vtab->schema);
  pq_free(vtab->name);
  sqlite3_free(vtab->base.zErrMsg);
  pq_connection_table_disconnected(vtab->connection);
  pq_connection_release(vtab->connection);
  pq_free(vtab);
}

static bool same_time(struct timespec left, struct timespec right) {
  return left.tv_sec == right.tv_sec && left.tv_nsec == right.tv_nsec;
}

static bool is_unchanged(const pq_vtab_source *input) {
  struct stat now;
  if (pq_roots_stat(input->table->roots, input->table->path, &now) != 0) now = (struct stat){0};
  const struct stat *left = &input->stamp;
  const struct stat *right = &now;
  return left->st_dev == right->st_dev && left->st_ino == right->st_ino &&
         left->st_size == right->st_size && same_time(left->st_ctim, right->st_ctim);
}

/* The declared type and the collation count, since they decide how SQLite compares the column. */
static bool same_columns(const pq_vtab_source *left, const pq_vtab_source *right) {
  if (left->column_count != right->column_count) return false;
  for (uint32_t i = 0; i < left->column_count; i++) {
    const pq_table_column *a = &left->columns[i];
    const pq_table_column *b = &right->columns[i];
    if (strcmp(a->name, b->name) != 0 || strcmp(a->declared, b->declared) != 0 ||
        a->hidden != b->hidden || pq_type_collation(&a->type) != pq_type_collation(&b->type)) {
      return false;
    }
  }
  return true;
}

static pq_status open_table(pq_connection *connection, pq_vtab_source *input, pq_error *error) {
  if (!*input->text) return pq_fail(error, PQ_INVALID, "parquet_gpu: the path is empty");
  pq_options options = {0};
  pq_status status = pq_options_parse(input->options, &options, error);
  if (status != PQ_OK) {
    pq_options_free(&options);
    pq_error_prefix(error, "%s: ", input->text);
    return status;
  }
  status = pq_stored_open_table(connection, input, input->text, &options, &input->table, error);
  if (status != PQ_OK) return status;
  input->columns = input->table->columns;
  input->column_count = input->table->column_count;
  return PQ_OK;
}

static pq_status open_input(const pq_vtab *vtab, const char *text, const char *options,
                            pq_vtab_source *input, pq_error *error) {
  input->text = pq_arena_text(&input->arena, text, strlen(text));
  input->options = pq_arena_text(&input->arena, options, strlen(options));
  if (!input->text || !input->options) return pq_no_memory(error);
  return vtab->is_query ? pq_query_source_open(vtab->connection, input, error)
                        : open_table(vtab->connection, input, error);
}

pq_status pq_vtab_input(pq_vtab *vtab, const char *text, const char *options, int *index,
                        pq_error *error) {
  for (size_t i = 0; i < vtab->input_count; i++) {
    const pq_vtab_source *known = &vtab->inputs[i];
    if (strcmp(known->text, text) == 0 && strcmp(known->options, options) == 0 &&
        is_unchanged(known)) {
      *index = (int)i;
      return PQ_OK;
    }
  }

  *index = -1;
  pq_vtab_source input = {.stored = vtab->stored};
  pq_status status = open_input(vtab, text, options, &input, error);
  if (status == PQ_OK && (vtab->input_count == 0 || same_columns(&vtab->inputs[0], &input))) {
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

/* Take the constraint that carries one of a call's arguments. SQLite adds these after those of the
 * WHERE clause, and a join's may follow, so it is the last literal. *out is left alone if there is
 * none. */
static pq_status take_argument(const pq_vtab *vtab, sqlite3_index_info *info, pq_extra argument,
                               const char **out, pq_error *error) {
  bool has_other = false;
  for (int i = info->nConstraint - 1; i >= 0; i--) {
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
    if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ ||
        constraint->iColumn != (int)(vtab->visible_count + argument)) {
      continue;
    }
    int failure = SQLITE_OK;
    sqlite3_value *value = constraint->usable ? pq_sqlite_literal(info, i, &failure) : NULL;
    if (failure != SQLITE_OK) return pq_no_memory(error);
    if (!value || sqlite3_value_type(value) != SQLITE_TEXT) {
      has_other = true;
      continue;
    }
    *out = (const char *)sqlite3_value_text(value);
    if (!*out) return pq_no_memory(error);
    info->aConstraintUsage[i].argvIndex = (int)argument + 1;
    info->aConstraintUsage[i].omit = 1;
    return PQ_OK;
  }
  return has_other ? pq_vtab_advise_create(vtab, PQ_NOT_LITERAL, error) : PQ_OK;
}

/* The columns of a short form may be those of an earlier statement that was prepared and never
 * run. They are good only if this statement's file has the same. */
static pq_status choose_input(pq_vtab *vtab, sqlite3_index_info *info, int *input,
                              pq_error *error) {
  if (vtab->failure) return pq_fail(error, PQ_INVALID, "%s", vtab->failure);
  *input = 0;
  if (vtab->kind == PQ_VTAB_CREATED) return pq_redeclared_check_plan(vtab, info, error);

  const char *path = vtab->kind == PQ_VTAB_FILE ? vtab->inputs[0].text : NULL;
  const char *options = "";
  pq_status status = PQ_OK;
  if (vtab->kind == PQ_VTAB_CALL) {
    status = take_argument(vtab, info, PQ_EXTRA_PATH, &path, error);
    if (status == PQ_OK && path) {
      status = take_argument(vtab, info, PQ_EXTRA_OPTIONS, &options, error);
    }
  }
  *input = -1;
  if (status != PQ_OK || !path) return status;

  status = pq_vtab_input(vtab, path, options, input, error);
  if (status == PQ_OK && *input < 0) {
    return pq_fail(error, PQ_INVALID,
                   "%s: an earlier statement that never read its file left other columns in "
                   "place; run this statement again, or use CREATE VIRTUAL TABLE",
                   vtab->is_query ? "parquet_gpu_query" : path);
  }
  return status;
}

int pq_vtab_choose_input(pq_vtab *vtab, sqlite3_index_info *info, int *input) {
  pq_error error;
  pq_connection *connection = vtab->connection;
  connection->binding.left_tables = false; /* this prepare began by disconnecting them */
  pq_status status = choose_input(vtab, info, input, &error);
  if (status == PQ_OK && vtab->is_query && *input >= 0) {
    status = pq_query_source_check(connection, &vtab->inputs[*input], &error);
  }
  if (status != PQ_OK) pq_binding_release(&connection->binding, true);
  return pq_sqlite_report(status, &error, &vtab->base.zErrMsg);
}
