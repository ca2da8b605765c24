/* Alternatives in a path: `{a,b}`, which may nest. Braces that have no comma between them, or no
 * partner, are ordinary characters. */
#ifndef PQ_IO_BRACES_H
#define PQ_IO_BRACES_H

#include <stdbool.h>

#include "base/error.h"

enum { PQ_MOST_ALTERNATIVES = 1 << 16 };

bool pq_has_braces(const char *path);

typedef pq_status pq_alternative_visit(void *context, const char *path, pq_error *error);

/* Visit each path that the braces spell, from left to right, until a visit fails. A path without
 * braces spells itself. */
pq_status pq_braces_expand(const char *path, pq_alternative_visit *visit, void *context,
                           pq_error *error);

/* Whether the path starts with braces, and each of their alternatives starts with a slash. */
bool pq_braces_are_absolute(const char *path);

#endif
