#include "io/remote/response.h"

#include <string.h>
#include <strings.h>

enum { MOST_DIGITS = 18 };

void pq_header_copy(char *out, size_t room, const char *value, size_t size) {
  size_t count = 0;
  while (count < size && value[count] >= ' ' && value[count] <= '~') count++;
  if (count < size || size >= room) count = 0;
  memcpy(out, value, count);
  out[count] = '\0';
}

size_t pq_etag_unquote(const char **etag) {
  *etag += **etag == '"';
  size_t size = strlen(*etag);
  return size - (size > 0 && (*etag)[size - 1] == '"');
}

bool pq_take_number(const char **text, uint64_t *out) {
  size_t digits = strspn(*text, "0123456789");
  if (digits == 0 || digits > MOST_DIGITS) return false;
  for (*out = 0; digits > 0; digits--) *out = *out * 10 + (uint64_t)(*(*text)++ - '0');
  return true;
}

static bool take_word(const char **text, const char *word) {
  bool matches = strncasecmp(*text, word, strlen(word)) == 0;
  if (matches) *text += strlen(word);
  return matches;
}

static void take_range(pq_response *self, const char *at) {
  uint64_t last = 0;
  self->has_range = take_word(&at, "bytes ") && pq_take_number(&at, &self->first) &&
                    take_word(&at, "-") && pq_take_number(&at, &last) && take_word(&at, "/") &&
                    pq_take_number(&at, &self->total) && !*at && self->first <= last &&
                    last < self->total;
  self->end = last + 1;
}

static void take_status(pq_response *self, const char *line, size_t size) {
  const char *space = memchr(line, ' ', size);
  *self = (pq_response){0};
  for (int i = 1; space && i <= 3 && space + i < line + size; i++) {
    if (space[i] >= '0' && space[i] <= '9')
      self->status = self->status * 10 + (unsigned)(space[i] - '0');
  }
}

static bool is_named(const char *line, const char *colon, const char *name) {
  return (size_t)(colon - line) == strlen(name) && strncasecmp(line, name, strlen(name)) == 0;
}

void pq_response_take_line(pq_response *self, const char *line, size_t size) {
  if (size >= strlen("HTTP/") && memcmp(line, "HTTP/", strlen("HTTP/")) == 0) {
    take_status(self, line, size);
    return;
  }
  const char *colon = memchr(line, ':', size);
  if (!colon) return;
  const char *start = colon + 1;
  const char *end = line + size;
  while (start < end && (*start == ' ' || *start == '\t')) start++;
  while (start < end && *(end - 1) && strchr(" \t\r\n", *(end - 1))) end--;
  char value[PQ_ETAG_SIZE] = "";
  pq_header_copy(value, sizeof value, start, (size_t)(end - start));
  const char *at = value;

  if (is_named(line, colon, "ETag")) {
    pq_header_copy(self->etag, sizeof self->etag, value, strlen(value));
  } else if (is_named(line, colon, "Last-Modified")) {
    pq_header_copy(self->modified, sizeof self->modified, value, strlen(value));
  } else if (is_named(line, colon, "Date")) {
    pq_header_copy(self->date, sizeof self->date, value, strlen(value));
  } else if (is_named(line, colon, "x-amz-bucket-region") && pq_aws_is_region(value)) {
    pq_header_copy(self->region, sizeof self->region, value, strlen(value));
  } else if (is_named(line, colon, "Retry-After")) {
    (void)pq_take_number(&at, &self->retry_after);
  } else if (is_named(line, colon, "Content-Length")) {
    self->has_length = pq_take_number(&at, &self->length) && !*at;
  } else if (is_named(line, colon, "Content-Range")) {
    take_range(self, value);
  }
}
