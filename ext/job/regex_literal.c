/* The literal is the longest run of plain characters outside all groups and classes, none of which
 * has a quantifier. This reads only the syntax that it is sure of. Any other, such as \Q, (?x) or
 * (*ACCEPT), could change what the rest means, and so leaves the pattern without a literal. */
#include "job/regex_literal.h"

typedef struct reader {
  const uint8_t *at, *end;
} reader;

/* What a piece of the pattern turned out to be. */
typedef enum piece { PLAIN, OTHER, UNKNOWN } piece;

static bool is_next(const reader *self, const char *set) {
  return self->at < self->end && *self->at && strchr(set, *self->at);
}

static bool take(reader *self, const char *set) {
  bool is_there = is_next(self, set);
  self->at += is_there;
  return is_there;
}

static void take_all(reader *self, const char *set) {
  while (take(self, set)) continue;
}

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* After a backslash. The character of a PLAIN one is the last that was taken. */
static piece take_escape(reader *self) {
  if (take(self, "AaBbDdefGHhKnRrSstVvWwXZz")) return OTHER;
  if (take(self, "Ppx")) {
    if (!take(self, "{")) return UNKNOWN;
    take_all(self, LETTERS DIGITS);
    return take(self, "}") ? OTHER : UNKNOWN;
  }
  return take(self, " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~") ? PLAIN : UNKNOWN;
}

/* After its `[`. A `]` that comes first is a member. */
static piece take_class(reader *self) {
  take(self, "^");
  take(self, "]");
  while (self->at < self->end) {
    uint8_t byte = *self->at++;
    if (byte == ']') return OTHER;
    if (byte == '\\' && take_escape(self) == UNKNOWN) break;
    if (byte != '[' || !is_next(self, ":.=")) continue;
    if (!take(self, ":") || !is_next(self, LETTERS)) break;
    take_all(self, LETTERS);
    if (!take(self, ":") || !take(self, "]")) break;
  }
  return UNKNOWN;
}

/* *start gets where the character of a PLAIN piece starts. */
static piece take_piece(reader *self, size_t *depth, const uint8_t **start) {
  *start = self->at;
  switch (*self->at++) {
    case '\\':
      ++*start;
      return take_escape(self);
    case '[':
      return take_class(self);
    case '(':
      ++*depth;
      return take(self, "*") || (take(self, "?") && !take(self, ":=!>|<P")) ? UNKNOWN : OTHER;
    case ')':
      return (*depth)-- > 0 ? OTHER : UNKNOWN;
    case '|':
      return *depth > 0 ? OTHER : UNKNOWN;
    case '{':
      take_all(self, DIGITS ", \t");
      return OTHER;
    default:
      while (self->at < self->end && (*self->at & 0xC0) == 0x80) self->at++;
      return strchr(".^$?*+}", **start) ? OTHER : PLAIN;
  }
}

/* Options such as (?i) at the very start. Gives whether they fold case. */
static bool take_options(reader *self) {
  reader options = *self;
  if (!take(&options, "(") || !take(&options, "?")) return false;
  take_all(&options, "ims");
  if (!take(&options, ")")) return false;
  bool folds_case = memchr(self->at, 'i', (size_t)(options.at - self->at)) != NULL;
  *self = options;
  return folds_case;
}

/* Whether a text must have these very bytes for the character. U+FFFD matches broken bytes too. Of
 * ASCII's letters, k and s have a third case, the Kelvin sign and the long s. */
static bool has_one_spelling(const uint8_t *bytes, size_t size, bool folds_case) {
  if (folds_case) return size == 1 && !strchr("KkSs", *bytes);
  return size != 3 || memcmp(bytes, "\xEF\xBF\xBD", 3) != 0;
}

pq_regex_literal pq_regex_literal_of(const uint8_t *pattern, size_t size) {
  reader self = {pattern, pattern + size};
  pq_regex_literal run = {.folds_case = take_options(&self)}, best = run;
  for (size_t depth = 0; self.at < self.end;) {
    const uint8_t *start = NULL;
    piece found = take_piece(&self, &depth, &start);
    if (found == UNKNOWN) return (pq_regex_literal){.size = 0};
    size_t length = (size_t)(self.at - start);
    if (found != PLAIN || depth > 0 || is_next(&self, "?*+{") ||
        !has_one_spelling(start, length, run.folds_case)) {
      run.size = 0;
      continue;
    }
    for (; start < self.at && run.size < PQ_LONGEST_LITERAL; start++)
      run.bytes[run.size++] =
          run.folds_case && *start - (unsigned)'A' < 26 ? *start | 0x20 : *start;
    if (run.size > best.size) best = run;
  }
  return best;
}
