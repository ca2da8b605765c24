#include "preload/utf16.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "preload/extension.h"

static uint32_t unit_at(const void *text, size_t index) {
  uint16_t unit;
  memcpy(&unit, (const char *)text + 2 * index, sizeof unit);
  return unit;
}

/* Write `count` units as UTF-8. False if one is half of a surrogate pair. */
static bool convert(const void *text, size_t count, unsigned char *out) {
  static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
  for (size_t i = 0; i < count; i++) {
    uint32_t point = unit_at(text, i);
    if ((point & 0xF800) == 0xD800) {
      if (point >= 0xDC00 || ++i == count || (unit_at(text, i) & 0xFC00) != 0xDC00) return false;
      point = 0x10000 + ((point & 0x3FF) << 10) + (unit_at(text, i) & 0x3FF);
    }
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = leads[more] | point >> 6 * more;
    while (more--) *out++ = 0x80 | (point >> 6 * more & 0x3F);
  }
  return true;
}

/* The UTF-16 units that the UTF-8 from `text` to `end` was made of. */
static size_t units_in(const char *text, const char *end) {
  size_t count = 0;
  for (; text < end; text++) count += ((*text & 0xC0) != 0x80) + ((*text & 0xF8) == 0xF0);
  return count;
}

/* Text that cannot be converted is left to SQLite. */
int pq_prepare_utf16(const pq_library *library, sqlite3 *db, const void *sql, int size,
                     unsigned flags, sqlite3_stmt **out, const void **tail) {
  size_t count = 0;
  while ((size < 0 || count < (size_t)size / 2) && unit_at(sql, count)) count++;
  char *text = calloc(3 * count + 1, 1);
  int code;
  if (text && convert(sql, count, (unsigned char *)text)) {
    const char *end = NULL;
    code = pq_extension_prepare(db, text, -1, flags, out, &end);
    if (tail && end) *tail = (const char *)sql + 2 * units_in(text, end);
  } else {
    code = library->prepare16_v3(db, sql, size, flags, out, tail);
  }
  free(text);
  return code;
}
