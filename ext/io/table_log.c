#include "io/table_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

const pq_log_kind pq_log_kinds[] = {
    {"_delta_log", "a Delta table", false},
    {".hoodie", "a Hudi table", false},
    {"_spark_metadata", "the output of a Spark stream", false},
    {"metadata", "an Iceberg table", true},
    {0},
};

bool pq_table_log_is_name(const char *name) {
  for (const pq_log_kind *kind = pq_log_kinds; kind->name; kind++) {
    if (name[0] == kind->name[0] && strcmp(name, kind->name) == 0) return true;
  }
  return false;
}

/* Judge errno after a failed call. An entry that is missing, or that we may not look at, is not a
 * log. */
static pq_status check_errno(const pq_log_search *search) {
  int code = errno;
  if (!pq_errno_is_fault(code)) return PQ_OK;
  pq_error_set(search->error, "%s: cannot look for a table's log", search->asked);
  pq_error_add_cause(search->error, code);
  return PQ_IO;
}

/* Iceberg's names start as v3.metadata.json or 00003-UUID.metadata.json does. */
static bool starts_with_version(const char *name) {
  return name[0] == 'v' ? strspn(name + 1, DIGITS) > 0 : strspn(name, DIGITS) == 5;
}

/* Many folders are called "metadata". Iceberg's has a *.metadata.json that is numbered, or that
 * lies beside Avro manifests or a version hint. */
bool pq_iceberg_note(pq_iceberg_signs *signs, const char *name) {
  bool is_json = strstr(name, ".metadata.json") != NULL;
  signs->has_json |= is_json;
  signs->has_other |= (is_json && starts_with_version(name)) || strstr(name, ".avro") ||
                      strcmp(name, "version-hint.text") == 0;
  return signs->has_json && signs->has_other;
}

static pq_status find_iceberg_log(const pq_log_search *search, const char *path, bool *found) {
  DIR *folder = pq_roots_opendir(pq_roots_setting(search->roots), path);
  if (!folder) return check_errno(search);
  pq_iceberg_signs signs = {0};
  pq_status status = PQ_OK;
  while (!*found) {
    errno = 0;
    const struct dirent *entry = readdir(folder);
    if (!entry) {
      status = check_errno(search);
      break;
    }
    *found = pq_iceberg_note(&signs, entry->d_name);
  }
  closedir(folder);
  return status;
}

static pq_status find_log(const pq_log_search *search, const char *folder, const pq_log_kind *kind,
                          bool *found) {
  char path[PATH_MAX];
  struct stat facts;
  if (snprintf(path, sizeof path, "%s%s", folder, kind->name) >= (int)sizeof path) return PQ_OK;
  if (kind->is_iceberg) return find_iceberg_log(search, path, found);
  if (pq_roots_lstat(pq_roots_setting(search->roots), path, &facts) != 0) {
    return check_errno(search);
  }
  *found = !S_ISREG(facts.st_mode);
  return PQ_OK;
}

pq_status pq_table_log_refuse(const char *asked, const char *folder, const pq_log_kind *kind,
                              pq_error *error) {
  return pq_fail(error, PQ_UNSUPPORTED,
                 "%s: %s is %s, whose files may hold deleted or uncommitted rows; to read them "
                 "anyway, use the option table_log=ignore",
                 asked, *folder ? folder : "./", kind->table);
}

pq_status pq_table_log_check_folder(pq_log_search *search, const char *folder) {
  for (const pq_log_kind *kind = pq_log_kinds; kind->name; kind++) {
    bool found = false;
    pq_status status = find_log(search, folder, kind, &found);
    if (status != PQ_OK) return status;
    if (found) return pq_table_log_refuse(search->asked, folder, kind, search->error);
  }
  return PQ_OK;
}

/* Remove a path's last name, and keep the slash before it. */
static void drop_name(char *path) {
  size_t size = strlen(path);
  while (size > 0 && path[size - 1] == '/') size--;
  while (size > 0 && path[size - 1] != '/') size--;
  path[size] = '\0';
}

/* *is_resolved is set if the path is its own target, so that it has no link. */
static pq_status check_target(pq_log_search *search, const char *path, bool *is_resolved) {
  char folder[PATH_MAX + 1];
  if (!realpath(*path ? path : ".", folder)) return check_errno(search);
  size_t size = strlen(folder);
  *is_resolved = strncmp(path, folder, size) == 0 && (!path[size] || strcmp(path + size, "/") == 0);
  if (*path && path[strlen(path) - 1] != '/') {
    drop_name(folder);
  } else if (size > 1) {
    memcpy(folder + size, "/", 2);
  }

  char above[PATH_MAX + 1];
  memcpy(above, folder, strlen(folder) + 1);
  for (; *above && strncmp(search->cleared, above, strlen(above)) != 0; drop_name(above)) {
    pq_status status = pq_table_log_check_folder(search, above);
    if (status != PQ_OK) return status;
  }
  memcpy(search->cleared, folder, strlen(folder) + 1);
  return PQ_OK;
}

pq_status pq_table_log_check_target(pq_log_search *search, const char *path) {
  return check_target(search, path, &(bool){false});
}

/* A table's partition or file may itself be a link to somewhere else. The names before a ".." are
 * only passed through. */
pq_status pq_table_log_check_path(pq_log_search *search, const char *path) {
  char rest[PATH_MAX];
  bool is_resolved = false;
  pq_status status = check_target(search, path, &is_resolved);
  if (is_resolved) return status;
  (void)snprintf(rest, sizeof rest, "%s", path);
  for (size_t size = strlen(rest); status == PQ_OK; size = strlen(rest)) {
    while (size > 0 && rest[size - 1] == '/') rest[--size] = '\0';
    const char *slash = strrchr(rest, '/');
    if (size == 0 || strcmp(slash ? slash + 1 : rest, "..") == 0) break;
    struct stat facts;
    bool is_known = pq_roots_lstat(pq_roots_setting(search->roots), rest, &facts) == 0;
    if (!is_known) status = check_errno(search);
    drop_name(rest);
    if (is_known && S_ISLNK(facts.st_mode)) status = pq_table_log_check_target(search, rest);
  }
  return status;
}
