#include "sqlite/vtab/query_source.h"

#include <string.h>

#include "base/memory.h"
#include "plan/query.h"
#include "sqlite/affinity.h"
#include "sqlite/builtins.h"
#include "sqlite/encoding.h"
#include "sqlite/fallback.h"
#include "sqlite/vtab/stored.h"

typedef struct compilation {
  pq_connection *connection;
  pq_vtab_source *input;
  int failure; /* SQLITE_NOMEM or SQLITE_INTERRUPT, which spoils what the compiler was told */
} compilation;

static pq_status explain(int failure, pq_error *error) {
  return failure == SQLITE_NOMEM ? pq_no_memory(error) : pq_fail(error, PQ_STOPPED, "interrupted");
}

static pq_status open_table(void *context, const char *path, pq_options *options, pq_table **out,
                            pq_error *error) {
  compilation *self = context;
  return pq_stored_open_table(self->connection, self->input, path, options, out, error);
}

static bool is_unreplaced(const pq_connection *connection, const char *name, int *failure) {
  if (strcmp(name, "url_decode") == 0) return connection->has_own_url_decode;
  return pq_function_is_builtin(connection->db, name, failure);
}

/* Notes each name, for pq_query_source_check(). */
static bool is_builtin(void *context, const char *name) {
  compilation *self = context;
  pq_vtab_source *input = self->input;
  for (size_t i = 0; i < input->function_count; i++) {
    if (strcmp(input->functions[i], name) == 0) return true;
  }
  if (!is_unreplaced(self->connection, name, &self->failure)) return false;
  const char *copy = pq_arena_text(&input->arena, name, strlen(name));
  if (copy && pq_grow((void *)&input->functions, &input->function_capacity,
                      input->function_count + 1, sizeof *input->functions)) {
    input->functions[input->function_count++] = copy;
  } else {
    self->failure = SQLITE_NOMEM;
  }
  return true;
}

static pq_status list_columns(pq_vtab_source *input, pq_error *error) {
  const pq_query *query = input->query;
  pq_table_column *columns = pq_arena_alloc(&input->arena, query->column_count, sizeof *columns);
  if (!columns) return pq_no_memory(error);
  for (uint32_t i = 0; i < query->column_count; i++) {
    const pq_query_column *column = &query->columns[i];
    columns[i] = (pq_table_column){
        .name = (char *)column->name, .type = column->type, .declared = column->declared};
  }
  input->table = query->table;
  input->columns = columns;
  input->column_count = query->column_count;
  return PQ_OK;
}

pq_status pq_query_source_open(pq_connection *connection, pq_vtab_source *input, pq_error *error) {
  compilation self = {connection, input, SQLITE_OK};
  pq_fallback_retain();
  unsigned failures = pq_affinity_failures();
  pq_query_host host = {
      .fallback = pq_sqlite_fallback(),
      .convert = pq_affinity_convert,
      .open_table = open_table,
      .is_builtin = is_builtin,
      .context = &self,
      .is_utf16 = !pq_database_is_utf8(connection->db, &self.failure),
  };
  pq_query *query = NULL;
  pq_status status = pq_sqlite_dialect(&host.dialect, error);
  if (status == PQ_OK) status = pq_query_compile(input->text, input->options, &host, &query, error);
  if (pq_affinity_failures() != failures) self.failure = SQLITE_NOMEM;
  pq_fallback_release();
  if (status == PQ_OK) input->query = query;
  if (self.failure != SQLITE_OK) return explain(self.failure, error);
  return status == PQ_OK ? list_columns(input, error) : status;
}

void pq_query_source_close(pq_vtab_source *input) { pq_query_free(input->query); }

pq_status pq_query_source_check(pq_connection *connection, const pq_vtab_source *input,
                                pq_error *error) {
  for (size_t i = 0; i < input->function_count; i++) {
    const char *name = input->functions[i];
    int failure = SQLITE_OK;
    if (is_unreplaced(connection, name, &failure)) continue;
    if (failure != SQLITE_OK) return explain(failure, error);
    return pq_fail(error, PQ_INVALID,
                   "parquet_gpu_query: %s() has been replaced on this connection%s; put it in the "
                   "outer query",
                   name, strcmp(name, "like") == 0 ? ", as PRAGMA case_sensitive_like does" : "");
  }
  return PQ_OK;
}
