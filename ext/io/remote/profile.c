#include "io/remote/profile.h"

#include <string.h>
#include <strings.h>

#define BLANKS " \t\r"

typedef struct span {
  const char *start, *end;
} span;

static span trim(const char *start, const char *end) {
  while (start < end && strchr(BLANKS, *start)) start++;
  while (start < end && strchr(BLANKS, end[-1])) end--;
  return (span){start, end};
}

static size_t size_of(span text) { return (size_t)(text.end - text.start); }

static bool is_key(span text, const char *key) {
  return size_of(text) == strlen(key) && strncasecmp(text.start, key, size_of(text)) == 0;
}

/* Take the next line that is not blank or a comment. Returns false after the last. */
static bool next_line(const char **at, span *line, size_t *indent) {
  while (**at) {
    const char *end = strchrnul(*at, '\n');
    *line = trim(*at, end);
    *indent = (size_t)(line->start - *at);
    *at = *end ? end + 1 : end;
    if (size_of(*line) > 0 && !strchr("#;", *line->start)) return true;
  }
  return false;
}

static bool opens(span line, const pq_profile_section *section) {
  const char *close = memchr(line.start, ']', size_of(line));
  if (*line.start != '[' || !close) return false;
  span name = trim(line.start + 1, close);
  size_t size = strlen(section->kind);
  if (size > 0) {
    if (size_of(name) <= size || memcmp(name.start, section->kind, size) != 0 ||
        !strchr(BLANKS, name.start[size])) {
      return false;
    }
    name = trim(name.start + size, name.end);
  }
  if (size_of(name) > 1 && *name.start == '"' && name.end[-1] == '"')
    name = (span){name.start + 1, name.end - 1};
  return size_of(name) == strlen(section->name) &&
         memcmp(name.start, section->name, size_of(name)) == 0;
}

bool pq_profile_exists(const pq_profile_section *section) {
  span line;
  size_t indent = 0;
  for (const char *at = section->text; next_line(&at, &line, &indent);) {
    if (opens(line, section)) return true;
  }
  return false;
}

const char *pq_profile_find(const pq_profile_section *section, const char *parent, const char *key,
                            size_t *size) {
  const span none = {"", ""};
  const char *found = NULL;
  bool is_inside = false;
  span line;
  span outer = none; /* the last key that had no value, while its own keys may follow */
  size_t indent = 0;
  size_t outer_indent = 0;
  for (const char *at = section->text; next_line(&at, &line, &indent);) {
    if (*line.start == '[') is_inside = opens(line, section);
    if (*line.start == '[' || indent <= outer_indent) outer = none;
    const char *equals = memchr(line.start, '=', size_of(line));
    if (!is_inside || !equals) continue;
    span name = trim(line.start, equals);
    span value = trim(equals + 1, line.end);
    if (!*outer.start && size_of(value) == 0) {
      outer = name;
      outer_indent = indent;
    } else if (is_key(name, key) && (*parent ? is_key(outer, parent) : !*outer.start)) {
      found = value.start;
      *size = size_of(value);
    }
  }
  return found;
}
