#include "base/resolver.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool pq_resolve(pq_resolver *self, const char *path, char out[static PATH_MAX]) {
  struct stat facts = {0};
  if (self->may_be_link && lstat(path, &facts) != 0) return false;
  if (S_ISLNK(facts.st_mode)) return realpath(path, out) != NULL;

  const char *slash = strrchr(path, '/');
  const char *name = slash ? slash + 1 : path;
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
