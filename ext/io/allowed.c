#include "io/allowed.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/braces.h"
#include "io/glob.h"
#include "io/locator.h"
#include "io/roots.h"
#include "io/url.h"

static pq_status fail_system(const char *path, const char *action, int code, pq_error *error) {
  pq_error_set(error, "%s: cannot %s", path, action);
  pq_error_add_cause(error, code);
  return PQ_IO;
}

/* The working folder's path has no links, so a leading ".." can simply remove its last name. */
pq_status pq_allowed_spell(const char *path, char out[static PATH_MAX], pq_error *error) {
  *out = '\0';
  if (pq_is_url(path) || (pq_braces_are_absolute(path) && !pq_path_is_literal(path))) {
    bool fits = snprintf(out, PATH_MAX, "%s", path) < PATH_MAX;
    return fits ? PQ_OK : fail_system(path, "open the file", ENAMETOOLONG, error);
  }
  if (*path != '/' && !getcwd(out, PATH_MAX))
    return fail_system(path, "open the file", errno, error);
  size_t length = strcmp(out, "/") == 0 ? 0 : strlen(out);
  bool is_at_start = true;
  bool ends_as_folder = false;
  for (const char *name = path; *name; name += strspn(name, "/")) {
    size_t size = strcspn(name, "/");
    bool is_here = size == 0 || (size == 1 && *name == '.');
    if (is_at_start && size == 2 && strncmp(name, "..", 2) == 0) {
      while (length > 0 && out[--length] != '/') continue;
    } else if (!is_here) {
      if (length + size + 3 > PATH_MAX)
        return fail_system(path, "open the file", ENAMETOOLONG, error);
      out[length++] = '/';
      memcpy(out + length, name, size);
      length += size;
      is_at_start = false;
    }
    name += size;
    ends_as_folder = is_here || *name == '/';
  }
  out[length] = '\0';
  /* Only in a glob does a final slash change what is read. */
  if (length == 0 || (ends_as_folder && !is_at_start && strpbrk(out, PQ_GLOB_CHARACTERS))) {
    memcpy(out + length, "/", 2);
  }
  return PQ_OK;
}

/* ---- Paths kept in memory */

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static void *kept; /* a tree of tsearch() */

static void lock_kept(void) { pthread_mutex_lock(&kept_lock); }
static void unlock_kept(void) { pthread_mutex_unlock(&kept_lock); }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(lock_kept, unlock_kept, unlock_kept);
}

static int compare_paths(const void *left, const void *right) { return strcmp(left, right); }

static bool is_kept(const char *path) {
  lock_kept();
  bool found = tfind(path, &kept, compare_paths) != NULL;
  unlock_kept();
  return found;
}

pq_status pq_allowed_keep(const char *path, pq_error *error) {
  char *copy = pq_strdup(path);
  lock_kept();
  char *const *node = copy ? (char *const *)tsearch(copy, &kept, compare_paths) : NULL;
  if (!node || *node != copy) pq_free(copy);
  unlock_kept();
  return node ? PQ_OK : pq_no_memory(error);
}

void pq_allowed_forget_kept(void) {
  lock_kept();
  tdestroy(kept, pq_free);
  kept = NULL;
  unlock_kept();
}

/* ---- Paths saved in files. These give 0 or an errno value. */

static uint64_t fnv1a(const char *text) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (; *text; text++) hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
  return hash;
}

/* The XDG specification says to ignore a relative path. */
static const char *folder_from(const char *variable) {
  const char *folder = secure_getenv(variable);
  return folder && *folder == '/' ? folder : NULL;
}

static int name_file(const char *path, char out[static PATH_MAX]) {
  const char *state = folder_from("XDG_STATE_HOME");
  const char *home = folder_from("HOME");
  if (!state && !home) return ENOENT;
  int size = snprintf(out, PATH_MAX, "%s%s/parquet_gpu/allowed/%016" PRIx64, state ? state : home,
                      state ? "" : "/.local/state", fnv1a(path));
  return size < PATH_MAX ? 0 : ENAMETOOLONG;
}

/* Check that a saved file holds the path. A file that another user could have written is
 * ignored. */
static int check_content(int descriptor, const char *path) {
  struct stat facts;
  char content[PATH_MAX + 1];
  if (fstat(descriptor, &facts) != 0) return errno;
  if (facts.st_uid != geteuid() || facts.st_mode & (S_IWGRP | S_IWOTH)) return EACCES;
  ssize_t size = pread(descriptor, content, sizeof content, 0);
  if (size < 0) return errno;
  size_t length = strlen(path);
  return (size_t)size == length + 1 && memcmp(content, path, length) == 0 ? 0 : ENOENT;
}

static int find_saved(const char *path) {
  char file[PATH_MAX];
  int code = name_file(path, file);
  if (code) return code;
  int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return errno;
  code = check_content(descriptor, path);
  close(descriptor);
  return code;
}

pq_status pq_allowed_find(const char *path, bool *found, pq_error *error) {
  int code = is_kept(path) ? 0 : find_saved(path);
  *found = code == 0;
  if (!pq_errno_is_fault(code)) return PQ_OK;
  return fail_system(path, "find out whether the path is allowed", code, error);
}

/* Create the folders above `file`. Errors are ignored here, since creating the file then fails. */
static void make_folders(char *file) {
  for (char *slash = strchr(file + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(file, S_IRWXU);
    *slash = '/';
  }
}

static int write_line(int descriptor, const char *path) {
  char line[PATH_MAX + 1];
  int size = snprintf(line, sizeof line, "%s\n", path);
  errno = ENOSPC; /* for a short write */
  return pwrite(descriptor, line, (size_t)size, 0) == size ? 0 : errno;
}

int pq_allowed_save(const char *path) {
  if (find_saved(path) == 0) return 0;
  char file[PATH_MAX];
  char draft[PATH_MAX + sizeof ".XXXXXX"];
  int code = name_file(path, file);
  if (code) return code;
  make_folders(file);
  (void)snprintf(draft, sizeof draft, "%s.XXXXXX", file);
  int descriptor = mkostemp(draft, O_CLOEXEC);
  if (descriptor < 0) return errno;
  code = write_line(descriptor, path);
  if (close(descriptor) != 0 && !code) code = errno;
  if (!code && rename(draft, file) != 0) code = errno;
  if (code) (void)unlink(draft);
  return code ? code : find_saved(path); /* some file systems keep no owner or permissions */
}
