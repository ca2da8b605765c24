#include "sqlite/vtab/query_text.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/query/query_table.h"
#include "sqlite/query/references.h"

bool pq_argument_is_string(const char *argument) {
  pq_token token = pq_token_first(argument);
  return pq_token_is_quoted(token) && strchr("'\"", token.text[0]) &&
         pq_token_next(token).kind == PQ_TOKEN_END;
}

/* The token after the first `word`, or the end. */
static pq_token after(pq_token at, const char *word) {
  while (at.kind != PQ_TOKEN_END && !pq_token_is(at, word)) at = pq_token_next(at);
  return pq_token_next(at);
}

/* The next token that is in no parentheses that start here. */
static pq_token next_outside(pq_token at) {
  return pq_token_is(at, "(") ? pq_skip_parentheses(at) : pq_token_next(at);
}

/* Whether the end of this part comes after the FROM of its SELECT, given that for its start. */
static bool ends_after_from(const char *part, bool is_after_from) {
  pq_token before = pq_token_first(part);
  for (pq_token at = before; at.kind != PQ_TOKEN_END; before = at, at = next_outside(at)) {
    if (pq_token_is(at, "select")) is_after_from = false;
    if (pq_token_is(at, "from") && !pq_token_is(before, "distinct")) is_after_from = true;
  }
  return is_after_from;
}

/* A string without an equals sign is a path in a join, unless it is blank. */
static bool is_option(const char *argument) {
  pq_token first = pq_token_first(argument);
  if (first.kind != PQ_TOKEN_STRING)
    return first.kind == PQ_TOKEN_WORD && pq_token_is(pq_token_next(first), "=");
  return pq_argument_is_string(argument) &&
         (memchr(first.text, '=', first.size) || pq_token_first(first.text + 1).text[0] == '\'');
}

int pq_query_text_parts(int count, const char *const *arguments) {
  bool is_after_from = false;
  for (int i = 0; i < count; i++) {
    if (is_after_from && is_option(arguments[i])) return i;
    is_after_from = ends_after_from(arguments[i], is_after_from);
  }
  return count;
}

/* Where the parts are in the statement, or NULL. */
static const char *find_parts(const char *statement, int count, const char *const *parts,
                              size_t *size) {
  pq_token at = after(after(pq_token_first(statement), "using"), "(");
  const char *start = at.text;
  for (int i = 0; i < count; i++) {
    while (pq_token_is(at, ",")) at = pq_token_next(at); /* SQLite drops an empty argument */
    size_t length = strlen(parts[i]);
    if (strncmp(at.text, parts[i], length) != 0) return NULL;
    *size = (size_t)(at.text - start) + length;
    at = pq_token_first(at.text + length);
  }
  return start;
}

bool pq_arguments_are_in(const char *statement, int count, const char *const *arguments) {
  size_t size = 0;
  return statement && find_parts(statement, count, arguments, &size);
}

char *pq_query_text_join(const char *statement, int count, const char *const *parts) {
  size_t size = 0;
  const char *written = statement ? find_parts(statement, count, parts, &size) : NULL;
  if (written) return pq_strndup(written, size);

  size = 1;
  for (int i = 0; i < count; i++) size += strlen(parts[i]) + 2;
  char *text = pq_calloc(size, 1);
  char *end = text;
  for (int i = 0; text && i < count; i++) end = stpcpy(i ? stpcpy(end, ", ") : end, parts[i]);
  return text;
}

const char *pq_query_text_last_list(const char *text) {
  const char *list = NULL;
  for (pq_token at = pq_token_first(text); at.kind != PQ_TOKEN_END; at = next_outside(at)) {
    if (pq_token_is(at, "group")) list = "group";
    if (pq_token_is(at, "order")) list = "order";
    if (pq_token_is(at, "having") || pq_token_is(at, "limit") || pq_token_is(at, "select"))
      list = NULL;
  }
  return list;
}

static pq_status check_valid(const char *argument, const char *list, pq_error *error) {
  pq_options options = {0};
  pq_status status = pq_options_parse(argument, &options, error);
  pq_options_free(&options);
  if (status == PQ_INVALID) {
    pq_error_prefix(error, "parquet_gpu_query: write (%s) to %s by it; as an option: ", argument,
                    list);
  }
  return status;
}

pq_status pq_query_text_check_option(const char *argument, const char *list,
                                     const pq_vtab_source *input, pq_error *error) {
  if (pq_argument_is_string(argument)) return PQ_OK;
  if (!input) return check_valid(argument, list, error);
  char *name = pq_token_value(pq_token_first(argument));
  if (!name) return pq_no_memory(error);
  bool is_column = pq_table_columns_have(input->columns, input->column_count, name) ||
                   pq_query_table_reads_column(input->query, name);
  pq_free(name);
  if (!is_column) return PQ_OK;
  return pq_fail(error, PQ_INVALID,
                 "parquet_gpu_query: %s names both a column and an option; write (%s) to %s by "
                 "it, or '%s' for the option",
                 argument, argument, list, argument);
}
