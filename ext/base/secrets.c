#include "base/secrets.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#define QUOTES "'\"`"

/* Where the scheme starts that ends at `colon`, or NULL if it is neither of the two. */
static const char *find_scheme(const char *text, const char *colon) {
  if (colon - text >= 5 && strncasecmp(colon - 5, "https", 5) == 0) return colon - 5;
  return colon - text >= 4 && strncasecmp(colon - 4, "http", 4) == 0 ? colon - 4 : NULL;
}

/* The colon that follows a URL at the start of a message is not part of it. */
static char *find_end(char *at, char quote) {
  while (*at && (quote ? *at != quote || at[1] == quote : *at != ' ')) at += *at == quote ? 2 : 1;
  return at - (!quote && *at == ' ' && strchr(":,", at[-1]));
}

static void cut(char *from, const char *to) { memmove(from, to, strlen(to) + 1); }

void pq_hide_secrets(char *text) {
  for (char *colon = strstr(text, "://"); colon; colon = strstr(colon + 1, "://")) {
    const char *scheme = find_scheme(text, colon);
    if (!scheme) continue;
    char *host = colon + strlen("://");
    bool is_quoted = scheme > text && strchr(QUOTES, scheme[-1]);
    char *end = find_end(host, is_quoted ? scheme[-1] : (char)0);
    char *query = memchr(host, '?', (size_t)(end - host));
    if (query) cut(query, end);
    char *slash = memchr(host, '/', (size_t)((query ? query : end) - host));
    char *sign = memrchr(host, '@', (size_t)((slash ? slash : query ? query : end) - host));
    if (sign) cut(host, sign + 1);
  }
}
