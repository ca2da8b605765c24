#include "sqlite/encoding.h"

bool pq_is_ascii(const uint8_t *text, size_t size) {
  for (size_t i = 0; i < size; i++) {
    if (text[i] >= 0x80) return false;
  }
  return true;
}

bool pq_database_is_utf8(sqlite3 *db, int *failure) {
  sqlite3_stmt *probe = NULL;
  int code = sqlite3_prepare_v2(db, "SELECT CAST('a' AS BLOB)", -1, &probe, NULL);
  if (probe) code = sqlite3_step(probe);
  pq_sqlite_note_failure(code, failure);
  bool result = code == SQLITE_ROW && sqlite3_column_bytes(probe, 0) == 1;
  sqlite3_finalize(probe);
  return result;
}
