/* Matching one name against `*`, `?` and `[..]`. Unlike fnmatch(), it reads UTF-8 whatever the
 * application's locale is. A backslash is an ordinary character, and so is a `[` with no `]`. */
#ifndef PQ_IO_GLOB_H
#define PQ_IO_GLOB_H

#include <stdbool.h>

#define PQ_GLOB_CHARACTERS "*?["

/* The pattern ends at its first slash, if it has one. */
bool pq_glob_matches(const char *pattern, const char *name);

#endif
