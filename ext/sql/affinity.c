#include "sql/affinity.h"

#include <string.h>

#include "base/memory.h"
#include "sql/token.h"

/* SQLite goes by parts of the name, and the first of these that it finds anywhere decides. */
pq_sql_affinity pq_affinity_of_type(const char *name, size_t size) {
  static const struct {
    const char *part;
    pq_sql_affinity affinity;
  } rules[] = {{"int", PQ_SQL_AFFINITY_INTEGER}, {"char", PQ_SQL_AFFINITY_TEXT},
               {"clob", PQ_SQL_AFFINITY_TEXT},   {"text", PQ_SQL_AFFINITY_TEXT},
               {"blob", PQ_SQL_AFFINITY_BLOB},   {"real", PQ_SQL_AFFINITY_REAL},
               {"floa", PQ_SQL_AFFINITY_REAL},   {"doub", PQ_SQL_AFFINITY_REAL}};
  for (size_t i = 0; i < PQ_COUNT(rules); i++) {
    char part[sizeof "char"] = "";
    size_t length = strlen(rules[i].part);
    for (size_t at = 0; at + length <= size; at++) {
      if (pq_name_compare(memcpy(part, name + at, length), rules[i].part) == 0)
        return rules[i].affinity;
    }
  }
  return size > 0 ? PQ_SQL_AFFINITY_NUMERIC : PQ_SQL_AFFINITY_BLOB;
}
