/* A path is followed one name at a time, each opened from the descriptor of the folder before it
 * and never through a link. So the resolved path that is checked is that of the file that is
 * opened, however links are swapped meanwhile. */
#include "io/roots.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/locator.h"
#include "io/url.h"

enum { MOST_LINKS = 40 }; /* as in Linux */

typedef struct pq_root_list {
  struct pq_root_list *wider; /* the list before it, which another thread may still be reading */
  char *folders;              /* resolved, each with its NUL and no final slash: "/" is "" */
  size_t size, capacity;
  char *text;
} root_list;

typedef struct trail {
  const root_list *list;
  int folder;              /* where it is */
  char at[PATH_MAX];       /* the resolved path of that folder, or of the name last tried in it */
  char text[2 * PATH_MAX]; /* what is left to follow, from `rest` to the end */
  char *rest;
  const char *own; /* from here on the text is the caller's, not a link's or the working folder's */
  int links;
} trail;

static const root_list *own_list(const pq_roots *roots) {
  return roots ? __atomic_load_n(&roots->current, __ATOMIC_ACQUIRE) : NULL;
}

static const root_list *list_of(const pq_roots *roots) {
  const root_list *set = own_list(pq_roots_setting(roots));
  return set ? set : own_list(roots);
}

const pq_roots *pq_roots_setting(const pq_roots *roots) {
  return roots && roots->setting ? roots->setting : roots;
}

static const char *next_folder(const root_list *list, const char *folder) {
  size_t at = folder ? (size_t)(folder - list->folders) + strlen(folder) + 1 : 0;
  return at < list->size ? list->folders + at : NULL;
}

static bool is_under(const char *path, const char *folder) {
  size_t size = strlen(folder);
  return strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

static bool is_inside(const root_list *list, const char *path) {
  if (!list) return true;
  const char *root = next_folder(list, NULL);
  while (root && !is_under(path, root)) root = next_folder(list, root);
  return root != NULL;
}

static bool is_above(const root_list *list, const char *path) {
  const char *root = next_folder(list, NULL);
  while (root && !is_under(root, path)) root = next_folder(list, root);
  return root != NULL;
}

static bool holds_url(const root_list *list, const char *url) {
  if (!list) return true;
  if (pq_url_climbs(url)) return false;
  for (const char *root = next_folder(list, NULL); root; root = next_folder(list, root)) {
    size_t size = strlen(root);
    if (size > 0 && strncmp(url, root, size) == 0 &&
        (!url[size] || url[size] == '/' || (url[size] == '?' && !pq_url_is_s3(url)))) {
      return true;
    }
  }
  return false;
}

bool pq_roots_allow_url(const pq_roots *roots, const char *url) {
  return holds_url(list_of(roots), url);
}

/* ---- Following a path. These give 0 or an errno value. */

static int move_to(trail *self, int folder) {
  if (folder < 0) return errno;
  if (self->folder >= 0) close(self->folder);
  self->folder = folder;
  return 0;
}

static int go_to_top(trail *self) {
  self->at[0] = '\0';
  return move_to(self, open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static int follow_first(trail *self, const char *text, size_t size) {
  if (size > (size_t)(self->rest - self->text)) return ENAMETOOLONG;
  self->own = PQ_MAX(self->own, (const char *)self->rest);
  self->rest -= size;
  memcpy(self->rest, text, size);
  return 0;
}

static void drop_name(trail *self) {
  char *slash = strrchr(self->at, '/');
  if (slash) *slash = '\0';
}

/* Follow "..". Coming back from a folder outside the roots would reveal that it exists, so that is
 * refused. The parent is found from the top again, since the folder may have been moved. */
static int go_up(trail *self, bool is_own) {
  if (is_own && !is_inside(self->list, self->at) && !is_above(self->list, self->at)) {
    return PQ_OUTSIDE;
  }
  drop_name(self);
  int code = follow_first(self, self->at, strlen(self->at));
  return code ? code : go_to_top(self);
}

static int follow_link(trail *self, int link) {
  char target[PATH_MAX];
  ssize_t size = readlinkat(link, "", target, sizeof target);
  if (size <= 0) return size < 0 ? errno : ENOENT;
  if (++self->links > MOST_LINKS) return ELOOP;
  int code = follow_first(self, target, (size_t)size);
  if (code) return code;
  drop_name(self);
  return target[0] == '/' ? go_to_top(self) : 0;
}

/* If the path ends at this name, *last becomes the name, and the trail stays in its folder. */
static int go_down(trail *self, const char *name, size_t size, int flags, const char **last) {
  size_t length = strlen(self->at);
  if (length + 1 + size >= sizeof self->at) return ENAMETOOLONG;
  char *copy = self->at + length + 1;
  self->at[length] = '/';
  memcpy(copy, name, size);
  copy[size] = '\0';

  struct stat facts;
  int code = 0;
  int entry = openat(self->folder, copy, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  if (entry < 0) return errno;
  if (fstat(entry, &facts) != 0) {
    code = errno;
  } else if (S_ISLNK(facts.st_mode) && (*self->rest || !(flags & O_NOFOLLOW))) {
    code = follow_link(self, entry);
  } else if (!*self->rest) {
    *last = copy;
  } else if (S_ISDIR(facts.st_mode)) {
    return move_to(self, entry);
  } else {
    code = ENOTDIR;
  }
  close(entry);
  return code;
}

static int start(trail *self, const char *path) {
  char here[PATH_MAX];
  self->at[0] = '\0';
  self->own = self->rest = self->text + sizeof self->text - 1;
  *self->rest = '\0';
  int code = *path ? follow_first(self, path, strlen(path)) : ENOENT;
  if (code) return code;
  self->own = self->rest;
  if (*path == '/') return go_to_top(self);

  /* The folders above the working one are known to exist. */
  while (strncmp(self->own, "./", 2) == 0 || strncmp(self->own, "../", 3) == 0) {
    self->own = strchr(self->own, '/') + 1;
  }
  if (!getcwd(here, sizeof here)) return errno;
  code = follow_first(self, "/", 1);
  if (!code) code = follow_first(self, here, strlen(here));
  return code ? code : go_to_top(self);
}

/* Open a path as open() does, but within the roots. Afterwards self->at is the resolved path. */
static int follow(trail *self, const root_list *list, const char *path, int flags) {
  self->list = list;
  self->folder = -1;
  self->links = 0;
  const char *last = NULL;
  int code = start(self, path);
  while (!code && !last) {
    const char *name = self->rest + strspn(self->rest, "/");
    size_t size = strcspn(name, "/");
    self->rest += (size_t)(name - self->rest) + size;
    if (size == 0) {
      last = ".";
    } else if (size == 2 && name[0] == '.' && name[1] == '.') {
      code = go_up(self, name >= self->own);
    } else if (size != 1 || name[0] != '.') {
      code = go_down(self, name, size, flags, &last);
    }
  }
  bool is_exhausted = code == EMFILE || code == ENFILE || code == ENOMEM;
  bool is_on_the_way = code == EIO && list && is_above(list, self->at);
  if (!is_exhausted && !is_on_the_way && !is_inside(list, self->at)) code = PQ_OUTSIDE;
  int descriptor = !code && last ? openat(self->folder, last, flags | O_NOFOLLOW) : -1;
  if (!code && descriptor < 0) code = errno;
  if (self->folder >= 0) close(self->folder);
  errno = code;
  return descriptor;
}

int pq_roots_open(const pq_roots *roots, const char *path, int flags) {
  trail way;
  const root_list *list = list_of(roots);
  return list ? follow(&way, list, path, flags) : open(path, flags);
}

static int describe(const pq_roots *roots, const char *path, int flags, struct stat *out) {
  int descriptor = pq_roots_open(roots, path, O_PATH | O_CLOEXEC | flags);
  if (descriptor < 0) return -1;
  int result = fstat(descriptor, out);
  close(descriptor);
  return result;
}

int pq_roots_stat(const pq_roots *roots, const char *path, struct stat *out) {
  return list_of(roots) ? describe(roots, path, 0, out) : stat(path, out);
}

int pq_roots_lstat(const pq_roots *roots, const char *path, struct stat *out) {
  return list_of(roots) ? describe(roots, path, O_NOFOLLOW, out) : lstat(path, out);
}

DIR *pq_roots_opendir(const pq_roots *roots, const char *path) {
  if (!list_of(roots)) return opendir(path);
  int descriptor = pq_roots_open(roots, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
  if (descriptor >= 0 && !folder) close(descriptor);
  return folder;
}

void pq_roots_explain(const pq_roots *roots, pq_error *error) {
  bool stands_in = roots && roots->refusal && !own_list(roots->setting);
  pq_error_set(error, "%s",
               stands_in ? roots->refusal
                         : "the path leads outside the folders that the roots setting allows");
  error->system_code = EACCES;
}

/* ---- Setting the roots */

static pq_status append(root_list *list, const char *root, size_t size, pq_error *error) {
  if (!pq_grow((void *)&list->folders, &list->capacity, list->size + size + 1, 1)) {
    return pq_no_memory(error);
  }
  *(char *)mempcpy(list->folders + list->size, root, size) = '\0';
  list->size += size + 1;
  return PQ_OK;
}

static pq_status fail_wider(const char *name, const char *path, pq_error *error) {
  return pq_fail(error, PQ_INVALID, "%s can only be narrowed, and \"%s\" leads outside them", name,
                 path);
}

static pq_status add_url(root_list *list, const char *name, const char *text, pq_error *error) {
  pq_locator url;
  pq_status status = pq_locator_parse(text, &url, error);
  if (status == PQ_OK && (*url.user || *url.query || pq_url_climbs(url.path))) {
    status =
        pq_fail(error, PQ_INVALID, "%s cannot hold a URL with a user, a query or a \"..\"", name);
  }
  if (status == PQ_OK && !holds_url(list->wider, url.path))
    status = fail_wider(name, url.path, error);
  if (status == PQ_OK) {
    size_t size = strlen(url.path);
    status = append(list, url.path, size - (url.path[size - 1] == '/'), error);
  }
  pq_locator_free(&url);
  return status;
}

static pq_status add_folder(root_list *list, const char *name, const char *path, pq_error *error) {
  if (!*path) return pq_fail(error, PQ_INVALID, "%s cannot hold an empty path", name);
  if (pq_is_url(path)) return add_url(list, name, path, error);
  trail way;
  int descriptor = follow(&way, list->wider, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  int code = errno;
  if (descriptor < 0 && code == PQ_OUTSIDE) return fail_wider(name, path, error);
  if (descriptor < 0) {
    pq_error_set(error, "%s must be folders, and \"%s\" cannot be opened as one", name, path);
    pq_error_add_cause(error, code);
    return PQ_INVALID;
  }
  close(descriptor);
  return append(list, way.at, strlen(way.at), error);
}

/* The bytes of a root's scheme, host and port, in which a colon needs no escape. A user is taken
 * along, so that it is refused and its password is not shown as a folder. */
static size_t size_of_origin(const char *text) {
  const char *at = text + pq_url_scheme_size(text);
  if (at == text) return 0;
  const char *sign = memrchr(at, '@', strcspn(at, "/"));
  if (sign) at = sign + 1;
  at += strcspn(at, *at == '[' ? "]/" : ":/");
  at += *at == ']';
  size_t digits = *at == ':' && !pq_url_is_s3(text) ? strspn(at + 1, "0123456789") : 0;
  if (digits > 0 && strchr(":/", at[digits + 1])) at += digits + 1;
  return (size_t)(at - text);
}

static pq_status parse(root_list *list, const char *name, const char *text, pq_error *error) {
  char *path = pq_malloc(strlen(text) + 1);
  pq_status status = path ? PQ_OK : pq_no_memory(error);
  while (status == PQ_OK) {
    size_t size = size_of_origin(text);
    memcpy(path, text, size);
    for (text += size; *text && *text != ':'; text++) {
      if (*text == '\\' && text[1]) text++;
      path[size++] = *text;
    }
    path[size] = '\0';
    status = add_folder(list, name, path, error);
    if (!*text++) break;
  }
  pq_free(path);
  return status;
}

static pq_status spell(root_list *list, pq_error *error) {
  char *out = list->text = pq_malloc(2 * list->size + 1);
  if (!out) return pq_no_memory(error);
  for (const char *root = next_folder(list, NULL); root; root = next_folder(list, root)) {
    if (out != list->text) *out++ = ':';
    out = mempcpy(out, root, size_of_origin(root));
    for (const char *at = *root ? root + size_of_origin(root) : "/"; *at; at++) {
      if (*at == ':' || *at == '\\') *out++ = '\\';
      *out++ = *at;
    }
  }
  *out = '\0';
  return PQ_OK;
}

static bool is_narrower(const root_list *list) {
  if (!list->wider) return true;
  const char *root = next_folder(list->wider, NULL);
  while (root && is_inside(list, root)) root = next_folder(list->wider, root);
  return root != NULL;
}

static void free_list(root_list *list) {
  pq_free(list->folders);
  pq_free(list->text);
  pq_free(list);
}

pq_status pq_roots_narrow(pq_roots *roots, const char *name, const char *text, pq_error *error) {
  root_list *list = pq_calloc(1, sizeof *list);
  if (!list) return pq_no_memory(error);
  list->wider = roots->current;
  pq_status status = parse(list, name, text, error);
  if (status == PQ_OK) status = spell(list, error);
  if (status == PQ_OK && is_narrower(list)) {
    __atomic_store_n(&roots->current, list, __ATOMIC_RELEASE);
  } else {
    free_list(list);
  }
  return status;
}

pq_status pq_roots_confine(pq_roots *roots, const char *folder, pq_error *error) {
  root_list *list = pq_calloc(1, sizeof *list);
  if (!list) return pq_no_memory(error);
  pq_status status = *folder ? add_folder(list, "the places to read", folder, error) : PQ_OK;
  if (status == PQ_OK) status = spell(list, error);
  if (status == PQ_OK) {
    __atomic_store_n(&roots->current, list, __ATOMIC_RELEASE);
  } else {
    free_list(list);
  }
  return status;
}

pq_status pq_roots_copy(const pq_roots *roots, pq_roots *out, pq_error *error) {
  const root_list *list = list_of(roots);
  if (!list) return PQ_OK;
  out->current = pq_calloc(1, sizeof *list);
  if (!out->current) return pq_no_memory(error);
  return list->size > 0 ? append(out->current, list->folders, list->size - 1, error) : PQ_OK;
}

const char *pq_roots_text(const pq_roots *roots) {
  const root_list *list = list_of(roots);
  return list ? list->text : "";
}

void pq_roots_free(pq_roots *roots) {
  while (roots->current) {
    root_list *list = roots->current;
    roots->current = list->wider;
    free_list(list);
  }
}
