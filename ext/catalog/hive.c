#include "catalog/hive.h"

#include <string.h>

#include "cpu/url.h"
#include "sql/token.h"

static uint32_t decode(const char *from, const char *to, uint8_t out[static NAME_MAX + 1]) {
  size_t size =
      pq_url_decode((const uint8_t *)from, (size_t)(to - from), PQ_URL_PLAIN, out, NAME_MAX + 1);
  out[size] = 0;
  return (uint32_t)size;
}

static bool spells(const char *from, const char *to, const char *word) {
  return (size_t)(to - from) == strlen(word) && memcmp(from, word, strlen(word)) == 0;
}

bool pq_hive_next(const char **path, pq_hive_pair *out) {
  for (const char *end = strchr(*path, '/'); end; end = strchr(*path, '/')) {
    const char *folder = *path;
    const char *equals = memchr(folder, '=', (size_t)(end - folder));
    *path = end + 1;
    if (!equals || equals == folder || end - folder > NAME_MAX) continue;
    size_t key_size = decode(folder, equals, (uint8_t *)out->key);
    if (key_size != strlen(out->key)) continue;
    out->size = decode(equals + 1, end, out->text);
    out->is_null = spells(equals + 1, end, "__HIVE_DEFAULT_PARTITION__");
    out->is_blank = spells(equals + 1, end, "NULL") || equals + 1 == end;
    return true;
  }
  return false;
}

bool pq_hive_repeats(const char *path) {
  for (pq_hive_pair pair, inner; pq_hive_next(&path, &pair);) {
    if (pq_hive_find(path, pair.key, &inner)) return true;
  }
  return false;
}

bool pq_hive_find(const char *path, const char *key, pq_hive_pair *out) {
  bool found = false;
  for (pq_hive_pair pair; pq_hive_next(&path, &pair);) {
    if (pq_name_compare(pair.key, key) != 0) continue;
    *out = pair;
    found = true;
  }
  return found;
}
