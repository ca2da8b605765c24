#include "sqlite/vtab/inputs.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/query_table.h"
#include "sqlite/workarounds/redeclared.h"

void pq_vtab_free(pq_vtab *vtab) {
  if (!vtab) return;
  if (vtab->slot) pq_slot_disconnect(vtab->slot, vtab);
  for (size_t i = 0; i < vtab->input_count; i++) pq_vtab_source_release(vtab->inputs[i]);
  pq_free((void *)vtab->inputs);
  pq_free(vtab->failure);
  pq_free(vtab->schema);
  pq_free(vtab->name);
  sqlite3_free(vtab->base.zErrMsg);
  pq_connection_table_disconnected(vtab->connection);
  pq_connection_release(vtab->connection);
  pq_free(vtab);
}

static bool is_unchanged(const pq_vtab_source *input) {
  return input->query ? pq_query_table_is_unchanged(input->query)
                      : pq_vtab_source_is_unchanged(input);
}

/* The declared type and the collation count, since they decide how SQLite compares the column. */
static bool same_columns(const pq_vtab_source *left, const pq_vtab_source *right) {
  if (left->column_count != right->column_count) return false;
  for (uint32_t i = 0; i < left->column_count; i++) {
    const pq_table_column *a = &left->columns[i];
    const pq_table_column *b = &right->columns[i];
    if (strcmp(a->name, b->name) != 0 || strcmp(a->declared, b->declared) != 0 ||
        a->hidden != b->hidden ||
        pq_name_compare(pq_vtab_source_collation(left, i), pq_vtab_source_collation(right, i)) !=
            0) {
      return false;
    }
  }
  return true;
}

static pq_status open_input(const pq_vtab *vtab, const char *text, const char *options,
                            pq_vtab_source **out, pq_error *error) {
  if (vtab->is_query) {
    pq_author author = {vtab->is_stored ? vtab->schema : NULL, !vtab->is_found};
    return pq_query_table_open(vtab->connection, text, options, author, out, error);
  }
  return pq_vtab_source_open(vtab->connection, text, options, vtab->is_found ? vtab->schema : NULL,
                             out, error);
}

pq_status pq_vtab_input(pq_vtab *vtab, const char *text, const char *options, int *index,
                        pq_error *error) {
  for (size_t i = 0; i < vtab->input_count; i++) {
    const pq_vtab_source *known = vtab->inputs[i];
    if (strcmp(known->text, text) == 0 && strcmp(known->options, options) == 0 &&
        is_unchanged(known)) {
      *index = (int)i;
      return PQ_OK;
    }
  }

  *index = -1;
  pq_vtab_source *input = NULL;
  pq_status status = open_input(vtab, text, options, &input, error);
  if (status == PQ_OK && (vtab->input_count == 0 || same_columns(vtab->inputs[0], input))) {
    if (pq_grow((void *)&vtab->inputs, &vtab->input_capacity, vtab->input_count + 1,
                sizeof(pq_vtab_source *))) {
      *index = (int)vtab->input_count;
      vtab->inputs[vtab->input_count++] = input;
      return PQ_OK;
    }
    status = pq_no_memory(error);
  }
  pq_vtab_source_release(input);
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
  if (vtab->kind == PQ_VTAB_SLOT)
    return vtab->input_count ? PQ_OK : pq_vtab_refuse_slot(vtab->name, error);
  if (vtab->kind == PQ_VTAB_CREATED) return pq_redeclared_check_plan(vtab, info, error);

  const char *path = vtab->kind == PQ_VTAB_FILE ? vtab->inputs[0]->text : NULL;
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
    pq_query_table_note_plan(vtab->inputs[*input]);
    connection->binding.has_query = connection->binding.sql != NULL;
  }
  if (status != PQ_OK && connection->nesting.depth == 0)
    pq_binding_release(&connection->binding, true);
  return pq_sqlite_report(status, &error, &vtab->base.zErrMsg);
}
