/* Matching one name against `*`, `?` and `[..]`. Unlike fnmatch(), it reads UTF-8 whatever the
 * application's locale is. A backslash is an ordinary character, and so is a `[` with no `]`. */
#ifndef PQ_IO_GLOB_H
#define PQ_IO_GLOB_H

#include <stdbool.h>

#define PQ_GLOB_CHARACTERS "*?["

/* The pattern ends at its first slash, if it has one. */
bool pq_glob_matches(const char *pattern, const char *name);

/* Whether the pattern's first part is `**`. */
bool pq_glob_is_deep(const char *pattern);

/* As pq_glob_matches(), but without the names that are not data: those that start with a dot or are
 * still being copied, unless the pattern spells that. A part that is only stars also leaves out
 * names that start with "_", unless they may be key=value folders. */
bool pq_glob_takes(const char *pattern, const char *name, bool is_file);

#endif
