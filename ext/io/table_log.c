#include "io/table_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define DIGITS "0123456789"
#define ICEBERG_LOG "metadata"

static const struct {
  const char *name, *kind;
} logs[] = {
    {"_delta_log", "a Delta table"},
    {".hoodie", "a Hudi table"},
    {"_spark_metadata", "the output of a Spark stream"},
    {ICEBERG_LOG, "an Iceberg table"},
};

bool pq_table_log_is_name(const char *name) {
  for (size_t i = 0; i < PQ_COUNT(logs); i++) {
    if (name[0] == logs[i].name[0] && strcmp(name, logs[i].name) == 0) return true;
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
static pq_status find_iceberg_log(const pq_log_search *search, const char *path, bool *found) {
  DIR *folder = pq_roots_opendir(pq_roots_setting(search->roots), path);
  if (!folder) return check_errno(search);
  bool has_json = false;
  bool has_other_sign = false;
  pq_status status = PQ_OK;
  while (!*found) {
    errno = 0;
    const struct dirent *entry = readdir(folder);
    if (!entry) {
      status = check_errno(search);
      break;
    }
    const char *name = entry->d_name;
    bool is_json = strstr(name, ".metadata.json") != NULL;
    has_json |= is_json;
    has_other_sign |= (is_json && starts_with_version(name)) || strstr(name, ".avro") ||
                      strcmp(name, "version-hint.text") == 0;
    *found = has_json && has_other_sign;
  }
  closedir(folder);
  return status;
}

static pq_status find_log(const pq_log_search *search, const char *folder, const char *name,
                          bool *found) {
  char path[PATH_MAX];
  struct stat facts;
  if (snprintf(path, sizeof path, "%s%s", folder, name) >= (int)sizeof path) return PQ_OK;
  if (strcmp(name, ICEBERG_LOG) == 0) return find_iceberg_log(search, path, found);
  if (pq_roots_lstat(pq_roots_setting(search->roots), path, &facts) != 0) {
    return check_errno(search);
  }
  *found = !S_ISREG(facts.st_mode);
  return PQ_OK;
}

pq_status pq_table_log_check_folder(pq_log_search *search, const char *folder) {
  for (size_t i = 0; i < PQ_COUNT(logs); i++) {
    bool found = false;
    pq_status status = find_log(search, folder, logs[i].name, &found);
    if (status != PQ_OK) return status;
    if (!found) continue;
    return pq_fail(search->error, PQ_UNSUPPORTED,
                   "%s: %s is %s, whose files may hold deleted or uncommitted rows; to read them "
                   "anyway, use the option table_log=ignore",
                   search->asked, *folder ? folder : "./", logs[i].kind);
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

pq_status pq_table_log_check_target(pq_log_search *search, const char *path) {
  char folder[PATH_MAX + 1];
  if (!realpath(*path ? path : ".", folder)) return check_errno(search);
  size_t size = strlen(folder);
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

/* A table's partition or file may itself be a link to somewhere else. The names before a ".." are
 * only passed through. */
pq_status pq_table_log_check_path(pq_log_search *search, const char *path) {
  char rest[PATH_MAX];
  pq_status status = pq_table_log_check_target(search, path);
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
