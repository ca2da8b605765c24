#include "io/paths.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "io/braces.h"
#include "io/duplicates.h"
#include "io/glob.h"
#include "io/remote/listing.h"
#include "io/table_log.h"
#include "io/url.h"

enum { ENTRIES_PER_CHECK = 256 };

/* Names one after another, each with its NUL. */
typedef struct name_list {
  char *bytes;
  size_t size, capacity, count;
} name_list;

typedef struct search {
  const char *asked; /* what the user wrote, or one of its alternatives */
  const pq_roots *roots;
  const pq_watch *watch;
  pq_error *error;
  pq_log_search *logs; /* NULL if they are ignored */
  bool is_folder;      /* the user named a folder, not a glob */
  bool is_absolute;    /* of a path with braces: its alternatives are */
  unsigned steps;
  name_list found;
  bool has_file_links;
  /* Also set for names such as "..", which may lead to a folder twice as links do. */
  bool has_folder_links;
  char path[PATH_MAX]; /* where the search is. A folder's ends with a slash, or is empty */
} search;

/* A folder that `**` has led into, and the one that it came from. */
typedef struct visit {
  dev_t device;
  ino_t inode;
  const struct visit *parent;
} visit;

typedef enum entry_kind { ENTRY_FILE, ENTRY_FOLDER, ENTRY_OTHER } entry_kind;

typedef struct entry {
  entry_kind kind; /* of what it leads to */
  bool is_link;
} entry;

/* What read_folder() finds beside files. */
typedef struct contents {
  name_list folders, linked_folders;
  bool may_have_log;
} contents;

static pq_status fail_system(const search *self, const char *path, const char *action) {
  int code = errno;
  if (code == PQ_OUTSIDE) {
    pq_roots_explain(self->roots, self->error);
    pq_error_prefix(self->error, "%s: ", path);
  } else {
    pq_error_set(self->error, "%s: cannot %s", path, action);
    pq_error_add_cause(self->error, code);
  }
  return PQ_IO;
}

static pq_status add_name(name_list *list, const char *name, pq_error *error) {
  size_t size = strlen(name) + 1;
  if (!pq_grow((void *)&list->bytes, &list->capacity, list->size + size, 1)) {
    return pq_no_memory(error);
  }
  memcpy(list->bytes + list->size, name, size);
  list->size += size;
  list->count++;
  return PQ_OK;
}

static pq_status add_file(search *self, const entry *file) {
  if (self->found.count >= PQ_MAX_FILES) {
    return pq_fail(self->error, PQ_TOO_BIG, "%s: there are more than %d files", self->asked,
                   PQ_MAX_FILES);
  }
  self->has_file_links |= file->is_link;
  pq_status status = add_name(&self->found, self->path, self->error);
  if (status != PQ_OK || !self->logs || !file->is_link) return status;
  return pq_table_log_check_target(self->logs, self->path);
}

/* Put `size` bytes of `text` at place `at` of the path, and end it there. */
static pq_status set_path(search *self, size_t at, const char *text, size_t size) {
  if (at + size >= sizeof self->path) {
    errno = ENAMETOOLONG;
    return fail_system(self, self->asked, "list the files");
  }
  memcpy(self->path + at, text, size);
  self->path[at + size] = '\0';
  return PQ_OK;
}

static pq_status check_watch(search *self) {
  return self->steps++ % ENTRIES_PER_CHECK ? PQ_OK : pq_watch_check(self->watch, self->error);
}

/* Fill in what the path is, given its type from readdir(). A link that leads nowhere counts as a
 * file, so that it is reported and not passed over. */
static pq_status examine(const search *self, unsigned char type, entry *out) {
  struct stat facts = {.st_mode = DTTOIF(type)};
  int result = type == DT_UNKNOWN ? pq_roots_lstat(self->roots, self->path, &facts) : 0;
  out->is_link = S_ISLNK(facts.st_mode);
  if (out->is_link) result = pq_roots_stat(self->roots, self->path, &facts);
  if (result == 0) {
    out->kind = S_ISREG(facts.st_mode) ? ENTRY_FILE : ENTRY_OTHER;
    if (S_ISDIR(facts.st_mode)) out->kind = ENTRY_FOLDER;
  } else if (errno == PQ_OUTSIDE || pq_errno_is_fault(errno)) {
    return fail_system(self, self->path, "open the file");
  } else {
    bool is_missing = !out->is_link && (errno == ENOENT || errno == ENOTDIR);
    out->kind = is_missing || errno == ELOOP ? ENTRY_OTHER : ENTRY_FILE;
  }
  return PQ_OK;
}

static size_t part_size(const char *pattern) { return strcspn(pattern, "/"); }

static const char *next_part(const char *pattern) {
  pattern += part_size(pattern);
  return pattern + strspn(pattern, "/");
}

static bool is_last(const char *pattern) { return pattern[part_size(pattern)] == '\0'; }

/* Take the entry that self->path names, if the pattern wants it: a file if the pattern is at its
 * last part; a folder if it is not, or if the part is `**`. */
static pq_status take_entry(search *self, const struct dirent *listed, const char *pattern,
                            contents *out) {
  const char *name = listed->d_name;
  entry found = {0};
  pq_status status = examine(self, listed->d_type, &found);
  if (status != PQ_OK) return status;
  if (found.kind == ENTRY_FILE && is_last(pattern) && pq_glob_takes(pattern, name, true)) {
    return add_file(self, &found);
  }
  if (found.kind != ENTRY_FOLDER || (is_last(pattern) && !pq_glob_is_deep(pattern))) return PQ_OK;
  return add_name(found.is_link ? &out->linked_folders : &out->folders, name, self->error);
}

/* Go through a folder's entries for the pattern's first part. One descriptor is open at a time. */
static pq_status read_folder(search *self, size_t length, const char *pattern, contents *out) {
  self->path[length] = '\0';
  DIR *folder = pq_roots_opendir(self->roots, length ? self->path : ".");
  if (!folder && (errno == ENOENT || errno == ENOTDIR)) return PQ_OK;
  bool has_failed = !folder;
  pq_status status = PQ_OK;
  while (folder && status == PQ_OK) {
    errno = 0;
    const struct dirent *listed = readdir(folder);
    if (!listed) {
      has_failed = errno != 0;
      break;
    }
    out->may_have_log |= pq_table_log_is_name(listed->d_name);
    status = check_watch(self);
    if (status != PQ_OK || !pq_glob_takes(pattern, listed->d_name, false)) continue;
    status = set_path(self, length, listed->d_name, strlen(listed->d_name));
    if (status == PQ_OK) status = take_entry(self, listed, pattern, out);
  }
  self->path[length] = '\0';
  if (has_failed) status = fail_system(self, length ? self->path : ".", "list the folder");
  if (folder) closedir(folder);
  return status;
}

typedef pq_status log_check(pq_log_search *search, const char *path);

/* Check for a table's log in the folder whose path is the first `length` bytes, if the search has
 * found more than `before` files by now. A glob that only passes through a table is not refused. */
static pq_status check_logs(search *self, size_t length, size_t before, log_check *check) {
  if (!self->logs || self->found.count == before) return PQ_OK;
  self->path[length] = '\0';
  return check(self->logs, self->path);
}

static pq_status walk(search *self, size_t length, const char *pattern, const visit *parent);

/* Search a subfolder, and then check it for a log with `check`. That is needed for a folder that
 * may lie anywhere, and is NULL for one that is just below the last. */
static pq_status enter(search *self, size_t length, const char *name, size_t size,
                       const char *pattern, const visit *parent, log_check *check) {
  size_t before = self->found.count;
  pq_status status = set_path(self, length, name, size);
  if (status == PQ_OK) status = set_path(self, length + size, "/", 1);
  if (status == PQ_OK) status = walk(self, length + size + 1, pattern, parent);
  return status == PQ_OK && check ? check_logs(self, length + size + 1, before, check) : status;
}

static pq_status enter_each(search *self, size_t length, const name_list *folders,
                            const char *pattern, const visit *parent, log_check *check) {
  pq_status status = PQ_OK;
  for (size_t at = 0; status == PQ_OK && at < folders->size;) {
    size_t size = strlen(folders->bytes + at);
    status = enter(self, length, folders->bytes + at, size, pattern, parent, check);
    at += size + 1;
  }
  return status;
}

/* Follow a part of the pattern that has no wildcard. */
static pq_status follow_name(search *self, size_t length, const char *pattern,
                             const visit *parent) {
  size_t size = part_size(pattern);
  size_t before = self->found.count;
  pq_status status = PQ_OK;
  if (is_last(pattern)) {
    entry found = {0};
    status = set_path(self, length, pattern, size);
    if (status == PQ_OK) status = examine(self, DT_UNKNOWN, &found);
    if (status == PQ_OK && found.kind == ENTRY_FILE) status = add_file(self, &found);
  } else {
    self->has_folder_links = true;
    status =
        enter(self, length, pattern, size, next_part(pattern), parent, pq_table_log_check_target);
  }
  if (status != PQ_OK || strncmp(pattern, "../", 3) == 0) return status;
  return check_logs(self, length, before, pq_table_log_check_folder);
}

/* Find what `pattern` matches below the folder whose path takes `length` bytes. */
static pq_status walk(search *self, size_t length, const char *pattern, const visit *parent) {
  if (!*pattern) pattern = "**";
  while (pq_glob_is_deep(pattern) && pq_glob_is_deep(next_part(pattern)))
    pattern = next_part(pattern);
  if (pq_glob_is_deep(pattern) && !*next_part(pattern)) pattern = "**";
  pq_status status = check_watch(self);
  if (status != PQ_OK) return status;
  if (strcspn(pattern, PQ_GLOB_CHARACTERS) >= part_size(pattern)) {
    return follow_name(self, length, pattern, parent);
  }

  visit here = {.parent = parent};
  struct stat facts;
  self->path[length] = '\0';
  if (pq_glob_is_deep(pattern) &&
      pq_roots_stat(self->roots, length ? self->path : ".", &facts) == 0) {
    here.device = facts.st_dev;
    here.inode = facts.st_ino;
    for (const visit *above = parent; above; above = above->parent) {
      if (above->device == here.device && above->inode == here.inode) return PQ_OK;
    }
  }
  if (pq_glob_is_deep(pattern) && !is_last(pattern))
    status = walk(self, length, next_part(pattern), NULL);

  contents inside = {0};
  size_t before = self->found.count;
  const char *rest = pq_glob_is_deep(pattern) ? pattern : next_part(pattern);
  if (status == PQ_OK) status = read_folder(self, length, pattern, &inside);
  self->has_folder_links |= inside.linked_folders.count > 0;
  if (status == PQ_OK) status = enter_each(self, length, &inside.folders, rest, &here, NULL);
  if (status == PQ_OK) {
    status =
        enter_each(self, length, &inside.linked_folders, rest, &here, pq_table_log_check_target);
  }
  if (status == PQ_OK && inside.may_have_log) {
    status = check_logs(self, length, before, pq_table_log_check_folder);
  }
  pq_free(inside.folders.bytes);
  pq_free(inside.linked_folders.bytes);
  return status;
}

/* Search for a glob. Leading folders that exist just as they are spelt are not treated as a
 * pattern. */
static pq_status walk_glob(search *self) {
  const char *glob = self->asked;
  size_t length = 0;
  for (const char *slash = strchr(glob, '/'); slash; slash = strchr(slash + 1, '/')) {
    struct stat facts;
    size_t size = (size_t)(slash - glob) + 1;
    pq_status status = set_path(self, 0, glob, size);
    if (status != PQ_OK) return status;
    if (pq_roots_stat(self->roots, self->path, &facts) == 0) {
      length = size;
    } else if (pq_errno_is_fault(errno)) {
      return fail_system(self, self->path, "list the folder");
    } else if (errno != PQ_OUTSIDE) {
      break;
    }
  }
  size_t before = self->found.count;
  pq_status status = walk(self, length, glob + length, NULL);
  return status == PQ_OK ? check_logs(self, length, before, pq_table_log_check_path) : status;
}

static pq_status fail_empty(const search *self, const char *path) {
  pq_error_set(self->error, "%s: %s", path,
               self->is_folder ? "the folder holds no files" : "no file matches");
  self->error->system_code = ENOENT;
  return PQ_IO;
}

/* Add the files of one file, folder or glob. Only a glob may have none. */
static pq_status find_plain(search *self, const char *path) {
  struct stat facts;
  size_t before = self->found.count;
  pq_status status = PQ_OK;
  self->asked = path;
  self->is_folder = false;
  if (self->logs) self->logs->asked = path;
  if (pq_roots_stat(self->roots, path, &facts) != 0) {
    if (errno == PQ_OUTSIDE || !strpbrk(path, PQ_GLOB_CHARACTERS))
      return fail_system(self, path, "open the file");
    status = walk_glob(self);
  } else if (S_ISDIR(facts.st_mode)) {
    size_t size = strlen(path);
    while (size > 0 && path[size - 1] == '/') size--;
    self->is_folder = true;
    status = enter(self, 0, path, size, "", NULL, pq_table_log_check_path);
  } else {
    self->has_file_links = true;
    status = add_name(&self->found, path, self->error);
    if (status == PQ_OK && self->logs) status = pq_table_log_check_path(self->logs, path);
  }
  bool is_empty = status == PQ_OK && self->is_folder && self->found.count == before;
  return is_empty ? fail_empty(self, path) : status;
}

/* Were some alternatives relative and others not, "./" before the braces would change what they
 * mean, and io/allowed.h would take two different paths for one. */
static pq_status find_alternative(void *context, const char *path, pq_error *error) {
  search *self = context;
  if (pq_locator_is_prefixed(path)) {
    return pq_fail(error, PQ_INVALID,
                   "%s: a ~ or a URL's start must come before the braces, as in ~/{a,b}", path);
  }
  if ((*path == '/') != self->is_absolute) {
    return pq_fail(error, PQ_INVALID,
                   "%s: the paths in braces must all start with a slash, or none of them", path);
  }
  self->has_folder_links = true;
  pq_status status = check_watch(self);
  return status == PQ_OK ? find_plain(self, path) : status;
}

/* Braces hold alternatives only if the path finds nothing as it stands. */
static pq_status find(search *self, const char *path) {
  pq_status status = find_plain(self, path);
  bool is_missing = status == PQ_OK || (status == PQ_IO && !self->is_folder &&
                                        !pq_errno_is_fault(self->error->system_code));
  if (is_missing && self->found.count == 0 && pq_has_braces(path)) {
    self->is_absolute = *path == '/' || pq_braces_are_absolute(path);
    status = pq_braces_expand(path, find_alternative, self, self->error);
  }
  return status == PQ_OK && self->found.count == 0 ? fail_empty(self, path) : status;
}

static int compare_paths(const void *left, const void *right) {
  return strcmp(*(const char *const *)left, *(const char *const *)right);
}

pq_status pq_paths_find(const pq_search *request, pq_paths *out, pq_error *error) {
  if (pq_is_url(request->locator.path)) return pq_listing_find(request, out, error);
  pq_log_search logs = {.roots = request->roots, .error = error};
  search self = {.roots = request->roots, .watch = request->watch, .error = error};
  if (request->table_log == PQ_TABLE_LOG_ERROR) self.logs = &logs;
  pq_status status = find(&self, request->locator.path);
  *out = (pq_paths){.has_folder_links = self.has_folder_links,
                    .has_file_links = self.has_file_links,
                    .block = self.found.bytes};
  if (status != PQ_OK) return status;
  out->items = (const char **)pq_calloc(self.found.count, sizeof *out->items);
  if (!out->items) return pq_no_memory(error);

  const char *name = out->block;
  for (size_t i = 0; i < self.found.count; i++, name += strlen(name) + 1) out->items[i] = name;
  qsort((void *)out->items, self.found.count, sizeof *out->items, compare_paths);
  for (size_t i = 0; i < self.found.count; i++) {
    if (i == 0 || strcmp(out->items[i - 1], out->items[i]) != 0) {
      out->items[out->count++] = out->items[i];
    }
  }
  bool may_repeat = out->count > 1 && (self.has_file_links || self.has_folder_links);
  return may_repeat ? pq_duplicates_drop(out, request->watch, error) : PQ_OK;
}

bool pq_paths_may_overlap(const char *left, const char *right) {
  if (!pq_is_url(left) && !pq_is_url(right)) return true;
  size_t plain =
      PQ_MIN(strcspn(left, PQ_GLOB_CHARACTERS "{"), strcspn(right, PQ_GLOB_CHARACTERS "{"));
  return pq_is_url(left) && pq_is_url(right) && strncmp(left, right, plain) == 0;
}

void pq_paths_free(pq_paths *paths) {
  pq_listing_free(paths);
  pq_free((void *)paths->items);
  pq_free(paths->block);
  *paths = (pq_paths){0};
}
