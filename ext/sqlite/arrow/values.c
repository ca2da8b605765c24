#include "sqlite/arrow/values.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/nested.h"

static int bind(sqlite3_stmt *statement, const parquet_gpu_parameter *given) {
  const char *bytes = given->size > 0 ? given->bytes : "";
  switch (given->type) {
    case SQLITE_INTEGER:
      return sqlite3_bind_int64(statement, 1, given->integer);
    case SQLITE_FLOAT:
      return sqlite3_bind_double(statement, 1, given->real);
    case SQLITE_TEXT:
      return sqlite3_bind_text64(statement, 1, bytes, given->size, SQLITE_STATIC, SQLITE_UTF8);
    case SQLITE_BLOB:
      return sqlite3_bind_blob64(statement, 1, bytes, given->size, SQLITE_STATIC);
    default:
      return sqlite3_bind_null(statement, 1);
  }
}

/* Only a statement can make a value. `echo` gives back its parameter. */
static pq_status add_value(pq_connection *connection, sqlite3_stmt *echo,
                           const parquet_gpu_parameter *given, pq_parameters *out,
                           pq_error *error) {
  bool has_bytes = given->type == SQLITE_TEXT || given->type == SQLITE_BLOB, has_row = false;
  if (given->type < SQLITE_INTEGER || given->type > SQLITE_NULL ||
      (has_bytes && given->size > 0 && !given->bytes)) {
    return pq_fail(error, PQ_INVALID, "parameter %zu has no valid type or no bytes",
                   out->count + 1);
  }
  (void)sqlite3_reset(echo);
  pq_status status = pq_sqlite_status(connection->db, bind(echo, given), error);
  if (status == PQ_OK) status = pq_nested_step(connection, echo, &has_row, error);
  if (status != PQ_OK) return status;
  if (!pq_grow((void *)&out->values, &out->capacity, out->count + 1, sizeof(sqlite3_value *)))
    return pq_no_memory(error);
  out->values[out->count] = sqlite3_value_dup(sqlite3_column_value(echo, 0));
  if (!out->values[out->count]) return pq_no_memory(error);
  out->count++;
  return PQ_OK;
}

static pq_status find_named(const parquet_gpu_select *select, pq_token name,
                            const parquet_gpu_parameter **out, pq_error *error) {
  if (name.size == 0)
    return pq_fail(error, PQ_INVALID, "a parameter has no name, but the values are given by name");
  for (*out = select->parameters; *out < select->parameters + select->parameter_count; ++*out) {
    const char *own = (*out)->name;
    if (own && strlen(own) == name.size - 1 && memcmp(own, name.text + 1, name.size - 1) == 0)
      return PQ_OK;
  }
  return pq_fail(error, PQ_INVALID, "no value is given for the parameter %.*s", (int)name.size,
                 name.text);
}

pq_status pq_values_bind(pq_connection *connection, const parquet_gpu_select *select,
                         pq_parameters *out, pq_error *error) {
  if (select->parameter_count > 0 && !select->parameters)
    return pq_fail(error, PQ_INVALID, "the parameters are NULL");
  pq_numbering numbering = {0};
  pq_status status = PQ_OK;
  for (pq_token at = pq_token_first(select->sql); status == PQ_OK && at.kind != PQ_TOKEN_END;
       at = pq_token_next(at)) {
    size_t number = 0;
    if (at.kind == PQ_TOKEN_PARAMETER) status = pq_numbering_next(&numbering, at, &number, error);
  }
  bool is_named = select->parameter_count > 0 && select->parameters->name;
  if (status == PQ_OK && !is_named && numbering.count != select->parameter_count) {
    status = pq_fail(error, PQ_INVALID, "the SELECT has %zu parameters, but %zu values are given",
                     numbering.count, select->parameter_count);
  }
  sqlite3_stmt *echo = NULL;
  if (status == PQ_OK && numbering.count > 0)
    status = pq_nested_prepare(connection, PQ_MARK_OWN "SELECT ?1", &echo, error);
  for (size_t i = 0; status == PQ_OK && i < numbering.count; i++) {
    const parquet_gpu_parameter *given = is_named ? NULL : &select->parameters[i];
    if (is_named) status = find_named(select, numbering.names[i], &given, error);
    if (status == PQ_OK) status = add_value(connection, echo, given, out, error);
  }
  pq_nested_finalize(connection, echo);
  pq_free(numbering.names);
  return status;
}
