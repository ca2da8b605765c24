#include "sqlite/vtab/items.h"

#include <string.h>

#include "base/memory.h"
#include "sqlite/vtab/literal.h"

/* Gives SQLITE_OK and a value, or SQLITE_DONE after the last. */
static int next_item(const pq_term *term, sqlite3_value *argument, bool is_first,
                     sqlite3_value **out) {
  *out = argument;
  if (term->op == PQ_TERM_IS_NULL || term->op == PQ_TERM_NOT_NULL) return SQLITE_DONE;
  if (term->op != PQ_TERM_IN) return is_first ? SQLITE_OK : SQLITE_DONE;
  int code = pq_sqlite_list_item(argument, is_first, out);
  while (code == SQLITE_OK && sqlite3_value_type(*out) == SQLITE_NULL) {
    code = pq_sqlite_list_item(argument, false, out);
  }
  return code;
}

bool pq_items_read(pq_arena *arena, const pq_term *term, sqlite3_value *argument, pq_items *out) {
  sqlite3_value *item = NULL;
  int code = next_item(term, argument, true, &item);
  for (; code == SQLITE_OK; code = next_item(term, argument, false, &item)) {
    if (!pq_grow((void *)&out->items, &out->capacity, out->count + 1, sizeof *out->items) ||
        !pq_literal_read(arena, item, &out->items[out->count++])) {
      return false;
    }
  }
  return code == SQLITE_DONE;
}

/* Text is read where it lies, unless that would change its encoding. */
static bool compare_item(const pq_literal *known, sqlite3_value *item, bool is_utf16,
                         bool *is_same) {
  if (known->type == PQ_VALUE_TEXT && !is_utf16 && sqlite3_value_type(item) == SQLITE_TEXT) {
    const uint8_t *text = sqlite3_value_text(item);
    *is_same = text && (size_t)sqlite3_value_bytes(item) == known->size &&
               memcmp(text, known->bytes, known->size) == 0;
    return text != NULL;
  }
  pq_arena arena = {0};
  pq_literal value;
  bool is_read = pq_literal_read(&arena, item, &value);
  *is_same = is_read && value.type == known->type && pq_literal_compare(&value, known) == 0;
  pq_arena_free(&arena);
  return is_read;
}

bool pq_items_compare(const pq_items *known, const pq_term *term, sqlite3_value *argument,
                      bool is_utf16, bool *are_same) {
  sqlite3_value *item = NULL;
  int code = next_item(term, argument, true, &item);
  size_t count = 0;
  *are_same = true;
  for (; *are_same && code == SQLITE_OK && count < known->count; count++) {
    if (!compare_item(&known->items[count], item, is_utf16, are_same)) return false;
    code = next_item(term, argument, false, &item);
  }
  *are_same &= code == SQLITE_DONE && count == known->count;
  return code == SQLITE_OK || code == SQLITE_DONE;
}
