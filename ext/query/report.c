#include "query/report.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_QUOTED = 80 };

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

static size_t position_of(const pq_report *self, const char *at) {
  size_t position = 1;
  for (const char *byte = self->text; byte < at; byte++) position += !continues_character(*byte);
  return position;
}

int pq_report_extent(pq_token token) {
  size_t size = 0;
  while (size < token.size && size < MOST_QUOTED && token.text[size] != '\n') size++;
  while (size > 0 && size < token.size && continues_character(token.text[size])) size--;
  return (int)size;
}

void pq_report_fault(pq_report *self, const char *at, const char *rest, const char *subject, ...) {
  if (self->status != PQ_OK) return;
  char words[512];
  va_list arguments;
  va_start(arguments, subject);
  (void)vsnprintf(words, sizeof words, subject, arguments);
  va_end(arguments);
  self->status =
      pq_fail(self->error, PQ_INVALID, "%s at position %zu%s", words, position_of(self, at), rest);
}

void pq_report_expected(pq_report *self, pq_token found, const char *expected) {
  char rest[256];
  if (found.kind == PQ_TOKEN_BAD) {
    (void)snprintf(rest, sizeof rest, ": the quote is never closed");
  } else if (found.kind == PQ_TOKEN_END) {
    (void)snprintf(rest, sizeof rest, ": expected %s, found the end", expected);
  } else {
    (void)snprintf(rest, sizeof rest, ": expected %s, found \"%.*s\"", expected,
                   pq_report_extent(found), found.text);
  }
  pq_report_fault(self, found.text, rest, "syntax error");
}

void pq_report_limit(pq_report *self, const char *at, const char *things, int most) {
  if (self->status != PQ_OK) return;
  char place[48] = "";
  if (at) (void)snprintf(place, sizeof place, " at position %zu", position_of(self, at));
  self->status =
      pq_fail(self->error, PQ_TOO_BIG, "too many %s%s: the limit is %d", things, place, most);
}
