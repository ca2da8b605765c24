#include "io/resolver.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void pq_resolver_init(pq_resolver *self, const pq_paths *paths) {
  *self = (pq_resolver){.has_folder_links = paths->has_folder_links,
                        .has_file_links = paths->has_file_links};
  const char *first = paths->items[0], *last = paths->items[paths->count - 1];
  for (size_t i = 0; first[i] && first[i] == last[i]; i++) {
    if (first[i] == '/') self->shared_size = i + 1;
  }
}

bool pq_resolve(pq_resolver *self, const char *path, char out[static PATH_MAX]) {
  struct stat facts = {0};
  if (self->has_file_links && lstat(path, &facts) != 0) return false;
  self->was_link = S_ISLNK(facts.st_mode);
  if (self->was_link) return realpath(path, out) != NULL;

  const char *slash = strrchr(path, '/');
  const char *name = path + self->shared_size; /* the part that has no links */
  if (self->has_folder_links && slash) name = slash + 1;
  size_t size = (size_t)(name - path);
  if (!*self->target || strlen(self->folder) != size || memcmp(self->folder, path, size) != 0) {
    (void)snprintf(self->folder, sizeof self->folder, "%.*s", (int)size, path);
    if (!realpath(size ? self->folder : ".", self->target)) {
      *self->target = '\0';
      return false;
    }
  }
  errno = ENAMETOOLONG;
  return snprintf(out, PATH_MAX, "%s/%s", self->target[1] ? self->target : "", name) < PATH_MAX;
}
