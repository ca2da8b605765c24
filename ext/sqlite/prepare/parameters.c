#include "sqlite/prepare/parameters.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sqlite/functions/functions.h"

#define FUNCTION "parquet_gpu_parameters"

/* SQLite limits the arguments of a call, so a long list becomes a call of calls. */
enum { MOST_ARGUMENTS = 100, MOST_PARAMETERS = MOST_ARGUMENTS * MOST_ARGUMENTS };

static size_t find_name(const pq_numbering *self, pq_token name) {
  size_t i = 0;
  while (i < self->count && (self->names[i].size != name.size ||
                             memcmp(self->names[i].text, name.text, name.size) != 0)) {
    i++;
  }
  return i + 1;
}

pq_status pq_numbering_next(pq_numbering *self, pq_token parameter, size_t *out, pq_error *error) {
  bool is_named = parameter.size > 1;
  size_t number = !is_named                  ? self->count + 1
                  : parameter.text[0] == '?' ? strtoul(parameter.text + 1, NULL, 10)
                                             : find_name(self, parameter);
  if (number == 0 || number > MOST_PARAMETERS)
    return pq_fail(error, PQ_DECLINED, "more than %d parameters", MOST_PARAMETERS);
  if (!pq_grow((void *)&self->names, &self->capacity, number, sizeof *self->names))
    return pq_no_memory(error);
  while (self->count < number) self->names[self->count++] = (pq_token){0};
  if (is_named && self->names[number - 1].kind == PQ_TOKEN_END) self->names[number - 1] = parameter;
  *out = number;
  return PQ_OK;
}

void pq_numbering_append_call(const pq_numbering *self, sqlite3_str *out) {
  bool is_long = self->count > MOST_ARGUMENTS;
  sqlite3_str_appendall(out, is_long ? FUNCTION "(" FUNCTION "(" : FUNCTION "(");
  for (size_t i = 0; i < self->count; i++) {
    pq_token name = self->names[i];
    if (i > 0) sqlite3_str_appendall(out, i % MOST_ARGUMENTS ? ", " : "), " FUNCTION "(");
    sqlite3_str_append(out, name.size ? name.text : "?", name.size ? (int)name.size : 1);
  }
  sqlite3_str_appendall(out, is_long ? "))" : ")");
}

/* ---- Values */

void pq_parameters_free(pq_parameters *self) {
  for (size_t i = 0; i < self->count; i++) sqlite3_value_free(self->values[i]);
  pq_free((void *)self->values);
  *self = (pq_parameters){0};
}

static void free_list(void *list) {
  pq_parameters_free(list);
  pq_free(list);
}

bool pq_parameters_take(sqlite3_value *call, pq_parameters *out) {
  pq_parameters *list = sqlite3_value_pointer(call, FUNCTION);
  if (!list) return false;
  *out = *list;
  *list = (pq_parameters){0};
  return true;
}

static pq_status add_value(pq_parameters *self, sqlite3_value *value, pq_error *error) {
  if (sqlite3_value_type(value) == SQLITE_NULL && sqlite3_value_subtype(value) == 'p') {
    return pq_fail(error, PQ_INVALID,
                   "parquet_gpu_prepare() cannot pass on a pointer that is bound to a parameter; "
                   "use sqlite3_prepare_v3() for this statement");
  }
  if (!pq_grow((void *)&self->values, &self->capacity, self->count + 1, sizeof(sqlite3_value *)))
    return pq_no_memory(error);
  self->values[self->count] = sqlite3_value_dup(value);
  if (!self->values[self->count]) return pq_no_memory(error);
  self->count++;
  return PQ_OK;
}

static void list_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  pq_error error;
  pq_parameters *list = pq_calloc(1, sizeof *list);
  pq_status status = list ? PQ_OK : pq_no_memory(&error);
  for (int i = 0; status == PQ_OK && i < count; i++) {
    const pq_parameters *inner = sqlite3_value_pointer(arguments[i], FUNCTION);
    if (!inner) status = add_value(list, arguments[i], &error);
    for (size_t k = 0; inner && status == PQ_OK && k < inner->count; k++)
      status = add_value(list, inner->values[k], &error);
  }
  if (status == PQ_OK) {
    sqlite3_result_pointer(context, list, FUNCTION, free_list);
    return;
  }
  if (list) free_list(list);
  pq_function_fail(context, status, &error);
}

int pq_parameters_register(pq_connection *connection) {
  static const pq_function function = {FUNCTION, -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, list_function,
                                       pq_connection_release};
  return pq_functions_add(connection, &function, 1);
}
