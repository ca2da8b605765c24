#include "io/glob.h"

#include <stdint.h>
#include <string.h>

/* Hadoop adds this to a name until the copy is complete. */
#define COPYING "._COPYING_"

/* Read one UTF-8 character and move past it. Its bytes are packed from the top of the result, which
 * keeps their order. */
static uint32_t take(const char **text) {
  uint32_t first = (uint8_t) * (*text)++;
  uint32_t packed = first << 24;
  for (int shift = 16; first >= 0xC0 && shift >= 0 && (**text & 0xC0) == 0x80; shift -= 8) {
    packed |= (uint32_t)(uint8_t) * (*text)++ << shift;
  }
  return packed;
}

/* Move past one item of the pattern other than a star, and return whether it matches `letter`. */
static bool item_matches(const char **pattern, const char *end, uint32_t letter) {
  const char *at = *pattern;
  bool is_negated = at[0] == '[' && (at[1] == '!' || at[1] == '^');
  const char *member = at + 1 + is_negated;
  const char *close =
      at[0] == '[' && member < end ? memchr(member + 1, ']', (size_t)(end - member - 1)) : NULL;
  if (!close) return take(pattern) == letter || at[0] == '?';

  bool found = false;
  while (member < close) {
    uint32_t low = take(&member);
    uint32_t high = low;
    if (member[0] == '-' && member + 1 < close) {
      member++;
      high = take(&member);
    }
    found |= low <= letter && letter <= high;
  }
  *pattern = close + 1;
  return found != is_negated;
}

/* After a mismatch only the last star has to match more, so the work is at most quadratic. */
bool pq_glob_matches(const char *pattern, const char *name) {
  const char *end = strchrnul(pattern, '/');
  const char *after_star = NULL;
  const char *retry = NULL;
  while (*name) {
    if (*pattern == '*') {
      after_star = ++pattern;
      retry = name;
    } else if (pattern == end || !item_matches(&pattern, end, take(&name))) {
      if (!after_star) return false;
      (void)take(&retry);
      pattern = after_star;
      name = retry;
    }
  }
  return pattern + strspn(pattern, "*") == end;
}

bool pq_glob_is_deep(const char *pattern) {
  return strcspn(pattern, "/") == 2 && strspn(pattern, "*") == 2;
}

static bool is_being_copied(const char *name, size_t size) {
  size_t suffix = strlen(COPYING);
  return size >= suffix && memcmp(name + size - suffix, COPYING, suffix) == 0;
}

bool pq_glob_takes(const char *pattern, const char *name, bool is_file) {
  size_t size = strcspn(pattern, "/");
  if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return false;
  if (name[0] == '.' && pattern[0] != '.') return false;
  if (is_being_copied(name, strlen(name)) && !is_being_copied(pattern, size)) return false;
  if (size > 0 && strspn(pattern, "*") == size)
    return name[0] != '_' || (!is_file && strchr(name, '='));
  return pq_glob_matches(pattern, name);
}
