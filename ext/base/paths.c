#include "base/paths.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/memory.h"

enum { ENTRIES_PER_CHECK = 256 };

/* Names one after another, each with its NUL. */
typedef struct name_list {
  char *bytes;
  size_t size, capacity, count;
} name_list;

typedef struct search {
  const char *asked; /* what the user wrote */
  const pq_roots *roots;
  const pq_watch *watch;
  pq_error *error;
  bool refuses_tables; /* it is a folder, not a glob */
  unsigned steps;
  name_list found;
  char path[PATH_MAX]; /* where the search is. A folder's ends with a slash, or is empty */
} search;

/* A folder that `**` has led into, and the one that it came from. */
typedef struct visit {
  dev_t device;
  ino_t inode;
  const struct visit *parent;
} visit;

typedef enum entry_kind { ENTRY_FILE, ENTRY_FOLDER, ENTRY_OUTSIDE, ENTRY_OTHER } entry_kind;

static pq_status fail_outside(const char *path, pq_error *error) {
  pq_roots_explain(error);
  pq_error_prefix(error, "%s: ", path);
  return PQ_IO;
}

static pq_status fail_system(const char *path, const char *action, pq_error *error) {
  int code = errno;
  if (code == PQ_OUTSIDE) return fail_outside(path, error);
  pq_error_set(error, "%s: cannot %s", path, action);
  pq_error_add_cause(error, code);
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

static pq_status add_file(search *self) {
  if (self->found.count < PQ_MAX_FILES) return add_name(&self->found, self->path, self->error);
  return pq_fail(self->error, PQ_TOO_BIG, "%s: there are more than %d files", self->asked,
                 PQ_MAX_FILES);
}

/* Put `size` bytes of `text` at place `at` of the path, and end it there. */
static pq_status set_path(search *self, size_t at, const char *text, size_t size) {
  if (at + size >= sizeof self->path) {
    errno = ENAMETOOLONG;
    return fail_system(self->asked, "list the files", self->error);
  }
  memcpy(self->path + at, text, size);
  self->path[at + size] = '\0';
  return PQ_OK;
}

static pq_status check_watch(search *self) {
  return self->steps++ % ENTRIES_PER_CHECK ? PQ_OK : pq_watch_check(self->watch, self->error);
}

/* A link that leads nowhere counts as a file, so that it is reported and not passed over. */
static entry_kind kind_of(const search *self, unsigned char type) {
  if (type == DT_REG) return ENTRY_FILE;
  if (type == DT_DIR) return ENTRY_FOLDER;
  struct stat facts;
  if (pq_roots_stat(self->roots, self->path, &facts) != 0) {
    if (errno == PQ_OUTSIDE) return ENTRY_OUTSIDE;
    return errno == ELOOP ? ENTRY_OTHER : ENTRY_FILE;
  }
  if (S_ISDIR(facts.st_mode)) return ENTRY_FOLDER;
  return S_ISREG(facts.st_mode) ? ENTRY_FILE : ENTRY_OTHER;
}

/* A folder that cannot be looked into might hold anything. */
static pq_status find_iceberg_metadata(const search *self, bool *found) {
  DIR *folder = pq_roots_opendir(self->roots, self->path);
  if (!folder) {
    bool is_no_folder =
        errno == ENOTDIR || errno == ENOENT || errno == ELOOP || errno == PQ_OUTSIDE;
    return is_no_folder ? PQ_OK : fail_system(self->path, "list the folder", self->error);
  }
  const struct dirent *entry = readdir(folder);
  while (entry && !strstr(entry->d_name, ".metadata.json")) entry = readdir(folder);
  *found = entry != NULL;
  closedir(folder);
  return PQ_OK;
}

/* The path is that of an entry, whose name starts at `length`. */
static pq_status refuse_table(search *self, size_t length) {
  const char *name = self->path + length;
  const char *format = NULL;
  if (strcmp(name, "_delta_log") == 0) format = "a Delta";
  if (strcmp(name, ".hoodie") == 0) format = "a Hudi";
  bool is_iceberg = false;
  pq_status status =
      strcmp(name, "metadata") == 0 ? find_iceberg_metadata(self, &is_iceberg) : PQ_OK;
  if (is_iceberg) format = "an Iceberg";
  if (!format) return status;
  return pq_fail(self->error, PQ_UNSUPPORTED,
                 "%.*s: the folder is %s table, whose files may hold deleted rows; to read them "
                 "anyway, use the glob '%.*s**/*.parquet'",
                 (int)length - 1, self->path, format, (int)length, self->path);
}

static size_t part_size(const char *pattern) { return strcspn(pattern, "/"); }

static const char *next_part(const char *pattern) {
  pattern += part_size(pattern);
  return pattern + strspn(pattern, "/");
}

static bool is_last(const char *pattern) { return pattern[part_size(pattern)] == '\0'; }

static bool is_deep(const char *pattern) {
  return part_size(pattern) == 2 && strspn(pattern, "*") == 2;
}

static bool part_matches(const char *pattern, const char *name) {
  if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return false;
  if (name[0] == '.' && pattern[0] != '.') return false;
  if (strspn(pattern, "*") == part_size(pattern)) return name[0] != '_';
  return pq_glob_matches(pattern, name);
}

/* Go through a folder's entries for the pattern's first part. Files are taken if that is the last
 * part; otherwise, and for `**`, folders go to *folders. One descriptor is open at a time. */
static pq_status read_folder(search *self, size_t length, const char *pattern, name_list *folders) {
  bool wants_files = is_last(pattern);
  bool wants_folders = !wants_files || is_deep(pattern);
  self->path[length] = '\0';
  DIR *folder = pq_roots_opendir(self->roots, length ? self->path : ".");
  if (!folder && (errno == ENOENT || errno == ENOTDIR)) return PQ_OK;
  bool has_failed = !folder;
  pq_status status = PQ_OK;
  while (folder && status == PQ_OK) {
    errno = 0;
    const struct dirent *entry = readdir(folder);
    if (!entry) {
      has_failed = errno != 0;
      break;
    }
    status = check_watch(self);
    if (status == PQ_OK) status = set_path(self, length, entry->d_name, strlen(entry->d_name));
    if (status == PQ_OK && self->refuses_tables) status = refuse_table(self, length);
    if (status != PQ_OK || !part_matches(pattern, entry->d_name)) continue;
    entry_kind kind = kind_of(self, entry->d_type);
    if (kind == ENTRY_OUTSIDE) status = fail_outside(self->path, self->error);
    if (kind == ENTRY_FILE && wants_files) status = add_file(self);
    if (kind == ENTRY_FOLDER && wants_folders) {
      status = add_name(folders, entry->d_name, self->error);
    }
  }
  self->path[length] = '\0';
  if (has_failed) status = fail_system(length ? self->path : ".", "list the folder", self->error);
  if (folder) closedir(folder);
  return status;
}

static pq_status walk(search *self, size_t length, const char *pattern, const visit *parent);

static pq_status enter(search *self, size_t length, const char *name, size_t size,
                       const char *pattern, const visit *parent) {
  pq_status status = set_path(self, length, name, size);
  if (status == PQ_OK) status = set_path(self, length + size, "/", 1);
  return status == PQ_OK ? walk(self, length + size + 1, pattern, parent) : status;
}

static pq_status follow_name(search *self, size_t length, const char *pattern,
                             const visit *parent) {
  size_t size = part_size(pattern);
  if (!is_last(pattern)) return enter(self, length, pattern, size, next_part(pattern), parent);
  struct stat facts;
  pq_status status = set_path(self, length, pattern, size);
  if (status != PQ_OK) return status;
  if (pq_roots_lstat(self->roots, self->path, &facts) != 0 && (errno == ENOENT || errno == ENOTDIR))
    return PQ_OK;
  entry_kind kind = kind_of(self, DT_UNKNOWN);
  if (kind == ENTRY_OUTSIDE) return fail_outside(self->path, self->error);
  return kind == ENTRY_FILE ? add_file(self) : PQ_OK;
}

/* Find what `pattern` matches below the folder whose path takes `length` bytes. */
static pq_status walk(search *self, size_t length, const char *pattern, const visit *parent) {
  if (!*pattern) pattern = "**";
  while (is_deep(pattern) && is_deep(next_part(pattern))) pattern = next_part(pattern);
  if (is_deep(pattern) && !*next_part(pattern)) pattern = "**";
  pq_status status = check_watch(self);
  if (status != PQ_OK) return status;
  if (strcspn(pattern, PQ_GLOB_CHARACTERS) >= part_size(pattern)) {
    return follow_name(self, length, pattern, parent);
  }

  visit here = {.parent = parent};
  struct stat facts;
  self->path[length] = '\0';
  if (is_deep(pattern) && pq_roots_stat(self->roots, length ? self->path : ".", &facts) == 0) {
    here.device = facts.st_dev;
    here.inode = facts.st_ino;
    for (const visit *above = parent; above; above = above->parent) {
      if (above->device == here.device && above->inode == here.inode) return PQ_OK;
    }
  }
  if (is_deep(pattern) && !is_last(pattern)) status = walk(self, length, next_part(pattern), NULL);

  name_list folders = {0};
  const char *rest = is_deep(pattern) ? pattern : next_part(pattern);
  if (status == PQ_OK) status = read_folder(self, length, pattern, &folders);
  for (size_t at = 0; status == PQ_OK && at < folders.size;) {
    size_t size = strlen(folders.bytes + at);
    status = enter(self, length, folders.bytes + at, size, rest, &here);
    at += size + 1;
  }
  pq_free(folders.bytes);
  return status;
}

/* The folders at its start that exist as they are spelt are no part of the pattern. */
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
    } else if (errno != PQ_OUTSIDE) {
      break;
    }
  }
  return walk(self, length, glob + length, NULL);
}

static pq_status find(search *self) {
  const char *path = self->asked;
  struct stat facts;
  pq_status status = PQ_OK;
  if (pq_roots_stat(self->roots, path, &facts) != 0) {
    if (errno == PQ_OUTSIDE || !strpbrk(path, PQ_GLOB_CHARACTERS))
      return fail_system(path, "open the file", self->error);
    status = walk_glob(self);
  } else if (S_ISDIR(facts.st_mode)) {
    size_t size = strlen(path);
    while (size > 0 && path[size - 1] == '/') size--;
    self->refuses_tables = true;
    status = enter(self, 0, path, size, "", NULL);
  } else {
    status = add_name(&self->found, path, self->error);
  }
  if (status != PQ_OK || self->found.count > 0) return status;
  pq_error_set(self->error, "%s: %s", path,
               self->refuses_tables ? "the folder holds no files" : "no file matches");
  self->error->system_code = ENOENT;
  return PQ_IO;
}

static int compare_paths(const void *left, const void *right) {
  return strcmp(*(const char *const *)left, *(const char *const *)right);
}

pq_status pq_paths_find(const char *path, const pq_roots *roots, const pq_watch *watch,
                        pq_paths *out, pq_error *error) {
  search self = {.asked = path, .roots = roots, .watch = watch, .error = error};
  pq_status status = find(&self);
  *out = (pq_paths){.block = self.found.bytes};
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
  return PQ_OK;
}

void pq_paths_free(pq_paths *paths) {
  pq_free((void *)paths->items);
  pq_free(paths->block);
  *paths = (pq_paths){0};
}
