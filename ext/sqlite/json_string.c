#include "sqlite/json_string.h"

#include <stdint.h>

#include "value/utf8.h"

void pq_append_json_string(sqlite3_str *json, const void *bytes, size_t size) {
  sqlite3_str_appendall(json, "\"");
  for (size_t done = 0; done < size;) {
    const uint8_t *at = (const uint8_t *)bytes + done;
    bool is_whole = false;
    size_t length = pq_utf8_measure(at, size - done, &is_whole);
    if (!is_whole) {
      sqlite3_str_appendall(json, "\\ufffd");
    } else if (*at < ' ') {
      sqlite3_str_appendf(json, "\\u%04x", *at);
    } else {
      if (*at == '"' || *at == '\\') sqlite3_str_appendall(json, "\\");
      sqlite3_str_append(json, (const char *)at, (int)length);
    }
    done += length;
  }
  sqlite3_str_appendall(json, "\"");
}
