/* The target for JSON paths. SQLite must find what the steps of an accepted path lead to. */
#include "value/json_path.h"

#include <sqlite3.h>
#include <string.h>

#include "fuzz.h"

enum { MOST_PADDING = 50 }; /* of the elements around the one that an index finds */

/* A document that has 7 at the end of the steps, and 0 beside them. NULL if it would be long. */
static char *make_document(const pq_json_steps *steps) {
  char *text = sqlite3_mprintf("7");
  for (uint32_t i = steps->count; i-- > 0;) {
    const pq_json_step *step = &steps->items[i];
    if (step->kind == PQ_JSON_NAME) {
      int size = (int)step->number;
      text = sqlite3_mprintf("{\"%.*sx\":0,\"%.*s\":%z}", size, step->name, size, step->name, text);
      continue;
    }
    if (step->number > MOST_PADDING) {
      sqlite3_free(text);
      return NULL;
    }
    bool is_from_end = step->kind == PQ_JSON_FROM_END;
    for (uint32_t k = is_from_end; k < step->number; k++)
      text = sqlite3_mprintf(is_from_end ? "%z,0" : "0,%z", text);
    text = sqlite3_mprintf(is_from_end ? "[0,%z]" : "[%z,0]", text);
  }
  return text;
}

bool fuzz_json_path(pq_bytes input) {
  char *path = fuzz_take_text(&input);
  pq_json_steps steps = {.count = 0};
  bool is_sound = pq_json_path_parse(path, true, &steps);
  REQUIRE(pq_json_path_parse(path, false, &(pq_json_steps){.count = 0}) ==
          (is_sound && *path == '$'));
  char *document = is_sound ? make_document(&steps) : NULL;
  if (document) {
    sqlite3_stmt *statement = NULL;
    REQUIRE(sqlite3_prepare_v2(fuzz_sqlite(), "SELECT ?1 ->> ?2", -1, &statement, NULL) ==
            SQLITE_OK);
    sqlite3_bind_text(statement, 1, document, -1, sqlite3_free);
    sqlite3_bind_text(statement, 2, path, -1, SQLITE_STATIC);
    REQUIRE(sqlite3_step(statement) == SQLITE_ROW && sqlite3_column_int(statement, 0) == 7);
    sqlite3_finalize(statement);
  }
  free(path);
  return is_sound;
}
