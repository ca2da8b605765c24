#include "sql/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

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

/* SQL takes what a word processor puts in place of a space, a quote or a minus for part of a name.
 * Gives the first such character outside quotes and comments, or NULL. */
static const char *find_lookalike(const char *text, const char **name) {
  static const struct {
    const char *spelling, *name;
  } lookalikes[] = {{"\u00A0", "a no-break space"},   {"\u202F", "a no-break space"},
                    {"\u200B", "a zero-width space"}, {"\u2018", "a curly quote"},
                    {"\u2019", "a curly quote"},      {"\u201C", "a curly quote"},
                    {"\u201D", "a curly quote"},      {"\u2013", "a typographic dash"},
                    {"\u2014", "a typographic dash"}, {"\u2212", "a typographic dash"}};
  for (pq_token at = pq_token_first(text); at.kind != PQ_TOKEN_END; at = pq_token_next(at)) {
    if (at.kind != PQ_TOKEN_WORD && at.kind != PQ_TOKEN_NUMBER) continue;
    for (const char *byte = at.text; byte < at.text + at.size; byte++) {
      for (size_t i = 0; (unsigned char)*byte >= 0x80 && i < PQ_COUNT(lookalikes); i++) {
        *name = lookalikes[i].name;
        if (strncmp(byte, lookalikes[i].spelling, strlen(lookalikes[i].spelling)) == 0) return byte;
      }
    }
  }
  return NULL;
}

void pq_report_fault(pq_report *self, const char *at, const char *rest, const char *subject, ...) {
  if (self->status != PQ_OK) return;
  char words[512];
  va_list arguments;
  va_start(arguments, subject);
  (void)vsnprintf(words, sizeof words, subject, arguments);
  va_end(arguments);
  if (!at) {
    self->status = pq_fail(self->error, PQ_DECLINED, "%s%s", words, rest);
    return;
  }
  char hint[80] = "";
  const char *name = NULL;
  const char *lookalike = find_lookalike(self->text, &name);
  if (lookalike) {
    (void)snprintf(hint, sizeof hint, " (there is %s at position %zu)", name,
                   position_of(self, lookalike));
  }
  self->status = pq_fail(self->error, PQ_DECLINED, "%s at position %zu%s%s", words,
                         position_of(self, at), rest, hint);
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
      pq_fail(self->error, PQ_DECLINED, "too many %s%s: the limit is %d", things, place, most);
}
