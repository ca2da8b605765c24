#include "io/remote/key_logs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "io/glob.h"
#include "io/table_log.h"
#include "io/url.h"

/* `size` is that of a folder's URL, with its slash. */
static pq_status ask_in(pq_key_tree *tree, const pq_roots *roots, const char *url, size_t size,
                        pq_error *error) {
  pq_status status = PQ_OK;
  for (const pq_log_kind *kind = pq_log_kinds; status == PQ_OK && kind->name; kind++) {
    char log[PATH_MAX];
    pq_key_node *node = NULL;
    int length = snprintf(log, sizeof log, "%.*s%s/", (int)size, url, kind->name);
    if (length < (int)sizeof log && pq_roots_allow_url(pq_roots_setting(roots), log))
      status = pq_key_tree_add(tree, log, (size_t)length, PQ_LIST_SOME, &node, error);
  }
  return status;
}

/* A folder that is listed whole shows its own log. Neighbouring sources mostly share their folders.
 */
pq_status pq_key_logs_ask_above(pq_key_tree *tree, const pq_roots *roots, pq_error *error) {
  pq_status status = PQ_OK;
  const char *last = "";
  for (const pq_key_source *source = tree->sources; source < tree->sources + tree->source_count;
       last = source++->url) {
    const char *url = source->url;
    for (size_t size = pq_url_origin_size(url) + 1; status == PQ_OK && size < source->plain_size;
         size += strcspn(url + size, "/") + 1) {
      if (strncmp(url, last, size) != 0 || !last[size] || strchr(PQ_GLOB_CHARACTERS, last[size]))
        status = ask_in(tree, roots, url, size, error);
    }
  }
  return status;
}

/* The kind of log that a folder of this name, which ends at a slash, could be; or NULL. */
static const pq_log_kind *kind_of(const char *name) {
  for (const pq_log_kind *kind = pq_log_kinds; kind->name; kind++) {
    size_t size = strlen(kind->name);
    if (strncmp(name, kind->name, size) == 0 && name[size] == '/') return kind;
  }
  return NULL;
}

bool pq_key_logs_need_inside(const char *folder) {
  const char *slash = memrchr(folder, '/', strlen(folder) - 1);
  const pq_log_kind *kind = kind_of(slash ? slash + 1 : folder);
  return kind && kind->is_iceberg;
}

static int compare_start(const void *folder, const void *item) {
  return strncmp(folder, *(const char *const *)item, strlen(folder));
}

typedef struct checker {
  const pq_paths *paths;
  const char *asked;
  char folder[PATH_MAX]; /* the last that could be an Iceberg table */
  pq_iceberg_signs signs;
} checker;

/* The log's own name starts at `name` in the key. A folder's keys are listed together. */
static pq_status check_log(checker *self, const pq_s3_list *list, const char *key, const char *name,
                           const pq_log_kind *kind, pq_error *error) {
  char folder[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%s/%.*s", list->bucket, (int)(name - key), key);
  if (kind->is_iceberg) {
    const char *inside = strchr(name, '/') + 1;
    if (strcmp(folder, self->folder) != 0) self->signs = (pq_iceberg_signs){0};
    (void)stpcpy(self->folder, folder);
    if (strchr(inside, '/') || !pq_iceberg_note(&self->signs, inside)) return PQ_OK;
  }
  const pq_paths *paths = self->paths;
  if (!bsearch(folder, (const void *)paths->items, paths->count, sizeof(char *), compare_start))
    return PQ_OK;
  return pq_table_log_refuse(self->asked, folder, kind, error);
}

pq_status pq_key_logs_check(const pq_key_tree *tree, const pq_paths *paths, const char *asked,
                            pq_error *error) {
  checker self = {.paths = paths, .asked = asked};
  pq_status status = PQ_OK;
  for (const pq_key_node *node = tree->nodes; node; node = node->next) {
    const pq_s3_page *found = &node->list->found;
    for (size_t i = 0; status == PQ_OK && i < found->count; i++) {
      const char *key = found->entries[i].key;
      for (const char *name = key; status == PQ_OK && strchr(name, '/');
           name = strchr(name, '/') + 1) {
        const pq_log_kind *kind = kind_of(name);
        if (kind) status = check_log(&self, node->list, key, name, kind, error);
      }
    }
  }
  return status;
}
