#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/secrets.h"

/* Room for two paths of the longest kind, and the words around them. */
enum { DRAFT_SIZE = 12288 };

static int continues_character(char byte) { return (byte & 0xC0) == 0x80; }

int pq_shown_size(const void *text, size_t size, size_t most) {
  if (size <= most) return (int)size;
  while (most > 0 && continues_character(((const char *)text)[most])) most--;
  return (int)most;
}

/* The cause comes last in a message, so a long one is cut in the middle. Any message may quote what
 * the user wrote, and so is searched for the secrets of URLs. */
static void keep(pq_error *error, char *draft) {
  pq_hide_secrets(draft);
  size_t length = strlen(draft);
  if (length < sizeof error->message) {
    memcpy(error->message, draft, length + 1);
    return;
  }
  size_t head = sizeof error->message / 2 - 2;
  size_t tail = length - head;
  while (head > 0 && continues_character(draft[head])) head--;
  while (continues_character(draft[tail])) tail++;
  memcpy(error->message, draft, head);
  memset(error->message + head, '.', 3);
  memcpy(error->message + head + 3, draft + tail, length - tail + 1);
}

void pq_error_set(pq_error *error, const char *format, ...) {
  char draft[DRAFT_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(draft, sizeof draft, format, arguments);
  va_end(arguments);
  keep(error, draft);
  error->system_code = 0;
}

void pq_error_add_cause(pq_error *error, int code) {
  char text[128];
  pq_error_set(error, "%s: %s", error->message, strerror_r(code, text, sizeof text));
  error->system_code = code;
}

void pq_error_prefix(pq_error *error, const char *format, ...) {
  char draft[DRAFT_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(draft, sizeof draft - sizeof error->message, format, arguments);
  va_end(arguments);
  memcpy(draft + strlen(draft), error->message, strlen(error->message) + 1);
  keep(error, draft);
}
