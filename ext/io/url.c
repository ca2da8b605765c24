#include "io/url.h"

#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

size_t pq_url_scheme_size(const char *text) {
  static const char *const schemes[] = {"s3://", "https://", "http://"};
  for (size_t i = 0; i < PQ_COUNT(schemes); i++) {
    if (strncasecmp(text, schemes[i], strlen(schemes[i])) == 0) return strlen(schemes[i]);
  }
  return 0;
}

bool pq_url_is_s3(const char *url) { return strncasecmp(url, "s3://", strlen("s3://")) == 0; }

size_t pq_url_origin_size(const char *url) {
  size_t scheme = pq_url_scheme_size(url);
  return scheme + strcspn(url + scheme, pq_url_is_s3(url) ? "/" : "/?#");
}

bool pq_url_same_origin(const char *left, const char *right) {
  size_t size = pq_url_origin_size(left);
  return size == pq_url_origin_size(right) && strncasecmp(left, right, size) == 0;
}

static int hex_value(char digit) {
  if (digit >= '0' && digit <= '9') return digit - '0';
  int letter = digit | 0x20;
  return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* Read one byte, which may be escaped, and move past it. */
static char take(const char **text) {
  const char *at = (*text)++;
  if (*at != '%' || hex_value(at[1]) < 0 || hex_value(at[2]) < 0) return *at;
  *text += 2;
  return (char)(hex_value(at[1]) * 16 + hex_value(at[2]));
}

/* Some servers take a backslash for a slash, and some end a name at a semicolon. */
bool pq_url_climbs(const char *url) {
  const char *at = url + pq_url_origin_size(url);
  const char *end = at + strcspn(at, pq_url_is_s3(url) ? "" : "?#");
  int dots = 0; /* in the name so far; -1 once it has anything else */
  while (at < end) {
    char byte = take(&at);
    bool is_slash = byte == '/' || byte == '\\';
    if (dots == 2 && (is_slash || byte == ';' || byte == '\0')) return true;
    dots = is_slash ? 0 : byte == '.' && dots >= 0 ? dots + 1 : -1;
  }
  return dots == 2;
}

/* As take(), but the byte may have been escaped many times over. */
static char take_fully(const char **text) {
  char byte = take(text);
  for (; byte == '%' && hex_value((*text)[0]) >= 0 && hex_value((*text)[1]) >= 0; *text += 2)
    byte = (char)(hex_value((*text)[0]) * 16 + hex_value((*text)[1]));
  return byte;
}

/* Whether the text holds the first `size` bytes of `part`, however either is escaped. */
static bool holds(const char *text, const char *part, size_t size) {
  for (; *text; (void)take_fully(&text)) {
    const char *at = text;
    const char *wanted = part;
    bool is_alike = true;
    while (is_alike && wanted < part + size)
      is_alike = *at && take_fully(&at) == take_fully(&wanted);
    if (is_alike) return true;
  }
  return false;
}

static bool is_secret_name(const char *name, size_t size) {
  static const char *const endings[] = {"signature", "sig", "token", "key", "secret", "password"};
  for (size_t i = 0; i < PQ_COUNT(endings); i++) {
    size_t length = strlen(endings[i]);
    if (size >= length && strncasecmp(name + size - length, endings[i], length) == 0) return true;
  }
  return false;
}

bool pq_url_reveals_query(const char *url, const char *query) {
  for (const char *at = query; *at; at += strspn(at, "&")) {
    size_t size = strcspn(at, "&");
    if (is_secret_name(at, strcspn(at, "=&")) && holds(url, at, size)) return true;
    at += size;
  }
  return holds(url, query, strlen(query));
}

char *pq_percent_encode(char *out, const char *text, const char *kept) {
  for (; *text; text++) {
    unsigned byte = (uint8_t)*text;
    if ((byte | 0x20) - 'a' < 26 || byte - '0' < 10 || strchr(kept, *text)) {
      *out++ = *text;
      continue;
    }
    *out++ = '%';
    *out++ = "0123456789ABCDEF"[byte >> 4];
    *out++ = "0123456789ABCDEF"[byte & 15];
  }
  *out = '\0';
  return out;
}

bool pq_percent_decode(char *text, bool plus_is_space) {
  for (const char *at = text; *at; text++) {
    bool is_space = plus_is_space && *at == '+';
    *text = take(&at);
    if (!*text) return false;
    if (is_space) *text = ' ';
  }
  *text = '\0';
  return true;
}
