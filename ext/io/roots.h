/* The `roots` setting: the only folders and URLs that may be read. Every look at a path that a user
 * gave goes through here, and is the plain system call while no roots are set. */
#ifndef PQ_IO_ROOTS_H
#define PQ_IO_ROOTS_H

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* The folders that may be read. All zeros allows everything, as does a NULL pointer. One thread may
 * narrow the roots while others open files. */
typedef struct pq_roots {
  struct pq_root_list *current; /* atomic */
  /* These two are only for default roots, which apply while the setting is not set: see
   * pq_roots_confine(). */
  const struct pq_roots *setting;
  const char *refusal; /* the message for a path that leads outside */
} pq_roots;

/* The errno value for a path that leads outside, whether or not anything is there. */
enum { PQ_OUTSIDE = EXDEV };

/* Whether an errno value reports a fault of the system, and not a fact about the path. */
static inline bool pq_errno_is_fault(int code) {
  return code == EIO || code == EMFILE || code == ENFILE || code == ENOMEM;
}

/* Replace the roots with the folders in `text`, each of which must be within the present roots.
 * Colons separate the folders, but for those of a URL's scheme and port, and a backslash escapes
 * the next character. `name` is for the message. */
pq_status pq_roots_narrow(pq_roots *roots, const char *name, const char *text, pq_error *error);

/* Confine roots that have no folders to this one, or with "" allow nothing. As soon as
 * roots->setting has folders, those decide instead. */
pq_status pq_roots_confine(pq_roots *roots, const char *folder, pq_error *error);

/* The roots that the user has set, and not the default ones of pq_roots_confine(). */
const pq_roots *pq_roots_setting(const pq_roots *roots);

/* The resolved folders as pq_roots_narrow() takes them, valid until pq_roots_free(); "" if none are
 * set. */
const char *pq_roots_text(const pq_roots *roots);

/* Make *out, which is all zeros, allow what `roots` allows now. */
pq_status pq_roots_copy(const pq_roots *roots, pq_roots *out, pq_error *error);

void pq_roots_free(pq_roots *roots);

/* Whether a URL lies at or below one of the roots. Its query does not count. */
bool pq_roots_allow_url(const pq_roots *roots, const char *url);

/* As open(), stat(), lstat() and opendir(). */
int pq_roots_open(const pq_roots *roots, const char *path, int flags);
int pq_roots_stat(const pq_roots *roots, const char *path, struct stat *out);
int pq_roots_lstat(const pq_roots *roots, const char *path, struct stat *out);
DIR *pq_roots_opendir(const pq_roots *roots, const char *path);

/* Set the message for PQ_OUTSIDE, which does not name the path. */
void pq_roots_explain(const pq_roots *roots, pq_error *error);

#endif
