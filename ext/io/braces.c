#include "io/braces.h"

#include <string.h>

#include "base/memory.h"

enum { MOST_DEPTH = 32 }; /* pairs of braces that go into one alternative */

/* The end of the alternative that starts at `at`: a comma, a closing brace or the NUL. */
static const char *end_of_alternative(const char *at) {
  for (size_t depth = 0; *at && (depth > 0 || (*at != ',' && *at != '}')); at++) {
    if (*at == '{') depth++;
    if (*at == '}') depth--;
  }
  return at;
}

/* The partner of the brace at `open`, or NULL if the two do not hold alternatives. */
static const char *find_close(const char *open) {
  const char *at = end_of_alternative(open + 1);
  if (*at != ',') return NULL;
  while (*at == ',') at = end_of_alternative(at + 1);
  return *at ? at : NULL;
}

static const char *find_open(const char *path) {
  const char *open = strchr(path, '{');
  while (open && !find_close(open)) open = strchr(open + 1, '{');
  return open;
}

bool pq_has_braces(const char *path) { return find_open(path) != NULL; }

bool pq_braces_are_absolute(const char *path) {
  if (*path != '{' || !find_close(path)) return false;
  const char *at = path;
  while (*at != '}' && at[1] == '/') at = end_of_alternative(at + 1);
  return *at == '}';
}

typedef struct expansion {
  const char *whole;
  pq_alternative_visit *visit;
  void *context;
  pq_error *error;
  unsigned count;
} expansion;

/* NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it */
static pq_status expand(expansion *self, const char *path, unsigned depth) {
  const char *open = find_open(path);
  if (!open && ++self->count > PQ_MOST_ALTERNATIVES) {
    return pq_fail(self->error, PQ_TOO_BIG, "%s: the braces spell more than %d paths", self->whole,
                   PQ_MOST_ALTERNATIVES);
  }
  if (!open) return self->visit ? self->visit(self->context, path, self->error) : PQ_OK;
  if (depth == MOST_DEPTH) {
    return pq_fail(self->error, PQ_TOO_BIG, "%s: there are more than %d pairs of braces",
                   self->whole, MOST_DEPTH);
  }
  const char *close = find_close(open);
  char *spelt = pq_strdup(path);
  pq_status status = spelt ? PQ_OK : pq_no_memory(self->error);
  for (const char *at = open; status == PQ_OK && at != close;) {
    const char *end = end_of_alternative(++at);
    (void)stpcpy(mempcpy(spelt + (open - path), at, (size_t)(end - at)), close + 1);
    status = expand(self, spelt, depth + 1);
    at = end;
  }
  pq_free(spelt);
  return status;
}

/* The first pass only counts, so that nothing is visited if there are too many. */
pq_status pq_braces_expand(const char *path, pq_alternative_visit *visit, void *context,
                           pq_error *error) {
  pq_status status = expand(&(expansion){.whole = path, .error = error}, path, 0);
  return status == PQ_OK ? expand(&(expansion){path, visit, context, error, 0}, path, 0) : status;
}
