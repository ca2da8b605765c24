/* The paths that this user has stored in a table, or allowed, which any database may then read.
 *
 * Each is the content of a file in $XDG_STATE_HOME/parquet_gpu/allowed, by default under
 * ~/.local/state. The file's name is the path's 64-bit FNV-1a hash in hexadecimal. Files are put in
 * place by renaming, so processes need no lock. Later releases must go on reading them. */
#ifndef PQ_IO_ALLOWED_H
#define PQ_IO_ALLOWED_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

/* Spell a path as the other functions take it: absolute, with no "." and no doubled slash. Links
 * are not resolved, so that a path such as /data/current is still allowed when it points to newer
 * files. The path is that of a pq_locator, so a URL has no secrets; it stays as it is. */
pq_status pq_allowed_spell(const char *path, char out[static PATH_MAX], pq_error *error);

pq_status pq_allowed_find(const char *path, bool *found, pq_error *error);

/* Write the path's file. Gives 0 or an errno value. */
int pq_allowed_save(const char *path);

/* Allow a path in this process only. */
pq_status pq_allowed_keep(const char *path, pq_error *error);

/* Undo every pq_allowed_keep(), for a program that counts allocations. */
void pq_allowed_forget_kept(void);

#endif
