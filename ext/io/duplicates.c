#include "io/duplicates.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "io/resolver.h"
#include "io/roots.h"

enum { FILES_PER_CHECK = 256 };

/* One path to a file. */
typedef struct route {
  char *target;          /* with every link resolved */
  const char **item;     /* its place in the listing */
  unsigned folder_links; /* the symbolic links among its folders */
  bool is_link;
} route;

static pq_status check_errno(const char *path, pq_error *error) {
  int code = errno;
  if (!pq_errno_is_fault(code)) return PQ_OK;
  pq_error_set(error, "%s: cannot open the file", path);
  pq_error_add_cause(error, code);
  return PQ_IO;
}

/* The first key=value folder from `path` on, or NULL. */
static const char *next_partition(const char *path, size_t *size) {
  for (const char *slash = strchr(path, '/'); slash; slash = strchr(path, '/')) {
    *size = (size_t)(slash - path);
    if (memchr(path, '=', *size)) return path;
    path = slash + 1;
  }
  return NULL;
}

/* Compare two paths by their key=value folders. A path that has none comes last. */
static int compare_partitions(const char *left, const char *right) {
  size_t left_size = 0, right_size = 0;
  for (;; left += left_size, right += right_size) {
    left = next_partition(left, &left_size);
    right = next_partition(right, &right_size);
    if (!left || !right) return !left - !right;
    int order = strncmp(left, right, left_size + 1);
    if (order != 0) return order;
  }
}

static int compare_files(const void *left, const void *right) {
  return strcmp(((const route *)left)->target, ((const route *)right)->target);
}

static unsigned link_count(const route *self) { return self->folder_links + self->is_link; }

static int compare_routes(const void *left, const void *right) {
  const route *a = left, *b = right;
  if (link_count(a) != link_count(b)) return link_count(a) < link_count(b) ? -1 : 1;
  int order = compare_partitions(*a->item, *b->item);
  return order != 0 ? order : strcmp(*a->item, *b->item);
}

/* The first `shared` bytes are folders that all paths of the listing have. `before` is the route
 * of the path before it, or NULL. */
static pq_status count_folder_links(route *self, const route *before, size_t shared,
                                    pq_error *error) {
  const char *path = *self->item;
  const char *slash = strrchr(path, '/');
  size_t length = slash ? (size_t)(slash - path) + 1 : 0;
  if (before && strncmp(*before->item, path, length) == 0 && !strchr(*before->item + length, '/')) {
    self->folder_links = before->folder_links;
    return PQ_OK;
  }
  char start[PATH_MAX];
  for (size_t size = shared; size < length; size += strspn(path + size, "/")) {
    size += strcspn(path + size, "/");
    memcpy(start, path, size);
    start[size] = '\0';
    struct stat facts;
    if (lstat(start, &facts) != 0) return check_errno(path, error);
    self->folder_links += S_ISLNK(facts.st_mode);
  }
  return PQ_OK;
}

static bool is_other_partition(const route *self, const route *kept) {
  size_t size = 0;
  return self->folder_links == 0 && self->is_link && link_count(kept) == 1 &&
         next_partition(*self->item, &size) && compare_partitions(*self->item, *kept->item) != 0;
}

/* Given all the routes to one file, set the paths of those that are not kept to NULL. */
static void choose(route *routes, size_t count) {
  qsort(routes, count, sizeof *routes, compare_routes);
  const route *kept = routes;
  for (route *at = routes + 1; at < routes + count; at++) {
    if (is_other_partition(at, kept)) {
      kept = at;
    } else {
      *at->item = NULL;
    }
  }
}

/* Add the route of one path. A path that leads nowhere gets none, and stays in the list for the
 * scan to report. */
static pq_status add_route(pq_resolver *resolver, const char **item, route *routes, size_t *count,
                           pq_error *error) {
  char target[PATH_MAX];
  if (!pq_resolve(resolver, *item, target)) return check_errno(*item, error);
  route *self = &routes[(*count)++];
  *self = (route){.target = pq_strdup(target), .item = item, .is_link = resolver->was_link};
  if (!self->target) return pq_no_memory(error);
  if (!resolver->has_folder_links) return PQ_OK;
  return count_folder_links(self, self > routes ? self - 1 : NULL, resolver->shared_size, error);
}

pq_status pq_duplicates_drop(pq_paths *paths, const pq_watch *watch, pq_error *error) {
  pq_resolver resolver;
  pq_resolver_init(&resolver, paths);
  route *routes = pq_calloc(paths->count, sizeof *routes);
  if (!routes) return pq_no_memory(error);
  size_t count = 0;
  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < paths->count; i++) {
    if (i % FILES_PER_CHECK == 0) status = pq_watch_check(watch, error);
    if (status == PQ_OK) status = add_route(&resolver, &paths->items[i], routes, &count, error);
  }
  if (status == PQ_OK) qsort(routes, count, sizeof *routes, compare_files);

  for (size_t first = 0, end = 0; status == PQ_OK && first < count; first = end) {
    while (end < count && compare_files(&routes[first], &routes[end]) == 0) end++;
    choose(routes + first, end - first);
  }
  for (size_t i = 0; i < count; i++) pq_free(routes[i].target);
  pq_free(routes);

  uint32_t kept = 0;
  for (uint32_t i = 0; i < paths->count; i++) {
    if (paths->items[i]) paths->items[kept++] = paths->items[i];
  }
  paths->count = kept;
  return status;
}
