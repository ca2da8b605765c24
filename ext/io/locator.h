/* A path as a user wrote it, made ready for use. `~/` and `file://` become plain paths, and the
 * parts of a URL that may be secret are set apart, so that the rest can be shown anywhere. */
#ifndef PQ_IO_LOCATOR_H
#define PQ_IO_LOCATOR_H

#include <stdbool.h>

#include "base/error.h"

typedef struct pq_locator {
  char *path; /* a local path, or a URL whose scheme is in lower case; either may be a pattern */
  /* Of an http:// or https:// URL, and otherwise "": what came before "@", and after "?". */
  const char *user, *query;
} pq_locator;

/* The caller frees *out with pq_locator_free(), also after a failure. No message holds a secret.
 */
pq_status pq_locator_parse(const char *text, pq_locator *out, pq_error *error);

void pq_locator_free(pq_locator *locator);

/* Whether it starts with a `~` or a scheme that pq_locator_parse() would give a meaning to. */
bool pq_locator_is_prefixed(const char *text);

/* Whether something has this very name, as far as the last slash before any wildcard. */
bool pq_path_is_literal(const char *path);

#endif
