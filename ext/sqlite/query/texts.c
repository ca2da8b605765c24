#include "sqlite/query/texts.h"

#include <stdarg.h>
#include <string.h>

#include "base/memory.h"

const char *pq_keep(pq_arena *arena, const char *text) {
  return text ? pq_arena_text(arena, text, strlen(text)) : NULL;
}

const char *pq_keep_format(pq_arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = sqlite3_vmprintf(format, arguments);
  va_end(arguments);
  const char *kept = pq_keep(arena, text);
  sqlite3_free(text);
  return kept;
}

const char *pq_keep_token(pq_arena *arena, pq_token token) {
  char *value = pq_token_value(token);
  const char *kept = pq_keep(arena, value);
  pq_free(value);
  return kept;
}

const char *pq_keep_finished(pq_arena *arena, sqlite3_str *text) {
  bool is_empty = sqlite3_str_errcode(text) == SQLITE_OK && sqlite3_str_length(text) == 0;
  char *whole = sqlite3_str_finish(text);
  const char *kept = is_empty ? "" : pq_keep(arena, whole);
  sqlite3_free(whole);
  return kept;
}
