/* A search goes through the tree of keys level by level, and lists all the folders of a level at
 * once. Where no folder can be left out any more, it lists all that lies below in one go. */
#include "io/remote/listing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "io/braces.h"
#include "io/remote/key_logs.h"
#include "io/remote/key_pattern.h"
#include "io/remote/key_sources.h"
#include "io/url.h"

/* With more folders than this on a level, going deeper by folders costs more than it can save. A
 * sample saves more, since it lists the files of only one folder. */
enum { WIDEST_LEVEL = 256, WIDEST_SAMPLE = 2048 };

/* A folder to visit: a source's root, or one of the entries of a node. */
typedef struct stop {
  pq_key_source *source;
  pq_key_node *parent;
  size_t entry;
} stop;

typedef struct level {
  stop *stops;
  size_t count, capacity;
} level;

typedef struct found_object {
  size_t at; /* in the block: its URL, and then its ETag */
  uint64_t size;
} found_object;

typedef struct walk {
  const pq_search *search;
  pq_key_tree *tree;
  pq_error *error;
  level now, next;
  bool is_sampling;
  char *block;
  size_t block_size, block_capacity;
  found_object *found;
  size_t count, capacity;
  bool *has_any; /* for each source: a file of it was found, or a folder was ruled out */
  char url[PATH_MAX];
  /* The folder that was last put to the search's test, and the answer. */
  char tested[PATH_MAX];
  pq_folder_choice choice;
} walk;

static pq_key_node **node_at(const stop *at) {
  return at->parent ? &at->parent->children[at->entry] : &at->source->root;
}

/* Put the URL of one of a node's entries in self->url. */
static pq_status spell(walk *self, const pq_key_node *node, size_t entry) {
  const pq_s3_list *list = node->list;
  int size =
      snprintf(self->url, sizeof self->url, "%s/%s", list->bucket, list->found.entries[entry].key);
  if (size < (int)sizeof self->url) return PQ_OK;
  return pq_fail(self->error, PQ_TOO_BIG, "%s: a key is too long", list->bucket);
}

static pq_status spell_stop(walk *self, const stop *at) {
  if (at->parent) return spell(self, at->parent, at->entry);
  const pq_key_source *source = at->source;
  if (source->plain_size >= sizeof self->url)
    return pq_fail(self->error, PQ_TOO_BIG, "%s: the URL is too long", source->url);
  *(char *)mempcpy(self->url, source->url, source->plain_size) = '\0';
  return PQ_OK;
}

/* Test the folder of self->url. */
static pq_folder_choice choose(walk *self, const pq_key_source *source) {
  const pq_search *search = self->search;
  if (!search->test) return PQ_FOLDER_KEEP;
  size_t size = (size_t)(strrchr(self->url, '/') + 1 - self->url);
  if (self->tested[size] || memcmp(self->tested, self->url, size) != 0) {
    *(char *)mempcpy(self->tested, self->url, size) = '\0';
    self->choice = search->test(search->context, self->tested);
  }
  self->has_any[source - self->tree->sources] |= self->choice == PQ_FOLDER_DROP;
  return self->choice;
}

static pq_key_reach reach_of(const walk *self, const pq_key_source *source) {
  size_t base = pq_key_source_base(source);
  return pq_prefix_reach(source->url + base, self->url + base);
}

static pq_status add_object(walk *self, const char *url, const char *etag, uint64_t size) {
  if (!etag || !pq_etag_is_strong(etag)) etag = "";
  size_t room = strlen(url) + strlen(etag) + 2;
  if (self->count >= PQ_MAX_FILES) {
    return pq_fail(self->error, PQ_TOO_BIG, "%s: there are more than %d files",
                   self->search->locator.path, PQ_MAX_FILES);
  }
  if (!pq_grow((void *)&self->block, &self->block_capacity, self->block_size + room, 1) ||
      !pq_grow(&self->found, &self->capacity, self->count + 1, sizeof *self->found)) {
    return pq_no_memory(self->error);
  }
  self->found[self->count++] = (found_object){self->block_size, size};
  (void)stpcpy(stpcpy(self->block + self->block_size, url) + 1, etag);
  self->block_size += room;
  return PQ_OK;
}

static pq_status add_stop(walk *self, stop at) {
  level *next = &self->next;
  pq_key_node *parent = at.parent;
  if (parent && !parent->children)
    parent->children = (pq_key_node **)pq_calloc(parent->list->found.count, sizeof(pq_key_node *));
  if ((parent && !parent->children) ||
      !pq_grow(&next->stops, &next->capacity, next->count + 1, sizeof at)) {
    return pq_no_memory(self->error);
  }
  next->stops[next->count++] = at;
  return PQ_OK;
}

static pq_status add_source(walk *self, pq_key_source *source) {
  if (source->is_object) {
    self->has_any[source - self->tree->sources] = true;
    return add_object(self, source->url, source->object.etag, source->object.size);
  }
  stop root = {.source = source};
  pq_status status = spell_stop(self, &root);
  return status != PQ_OK || choose(self, source) == PQ_FOLDER_DROP ? status : add_stop(self, root);
}

static pq_status take_folder(walk *self, stop at) {
  bool is_wanted = reach_of(self, at.source) != PQ_REACH_NONE;
  if (is_wanted && choose(self, at.source) != PQ_FOLDER_DROP) return add_stop(self, at);
  if (!self->search->looks_for_logs || !pq_key_logs_need_inside(self->url)) return PQ_OK;
  pq_key_node *node = NULL;
  return pq_key_tree_add(self->tree, self->url, strlen(self->url), PQ_LIST_SOME, &node,
                         self->error);
}

/* Take a listed folder's files, and put its folders on the next level. */
static pq_status visit(walk *self, const stop *at) {
  pq_key_source *source = at->source;
  if (!at->parent && pq_key_source_settle(source)) return add_source(self, source);
  pq_key_node *node = *node_at(at);
  size_t base = pq_key_source_base(source);
  pq_status status = PQ_OK;
  for (size_t i = 0; status == PQ_OK && i < node->list->found.count; i++) {
    const pq_s3_entry *entry = &node->list->found.entries[i];
    status = spell(self, node, i);
    if (status == PQ_OK && !entry->etag) {
      status = take_folder(self, (stop){source, node, i});
    } else if (status == PQ_OK && pq_key_matches(source->url + base, self->url + base) &&
               choose(self, source) != PQ_FOLDER_DROP) {
      self->has_any[source - self->tree->sources] = true;
      status = add_object(self, self->url, entry->etag, entry->size);
    }
  }
  return status;
}

static pq_status start_listing(walk *self, const stop *at) {
  pq_status status = *node_at(at) ? PQ_OK : spell_stop(self, at);
  if (*node_at(at) || status != PQ_OK) return status;
  bool is_whole = !self->is_sampling && reach_of(self, at->source) == PQ_REACH_DEEP &&
                  (choose(self, at->source) != PQ_FOLDER_SPLIT || self->now.count > WIDEST_LEVEL);
  return pq_key_tree_add(self->tree, self->url, strlen(self->url),
                         is_whole ? PQ_LIST_ALL : PQ_LIST_FOLDER, node_at(at), self->error);
}

/* List and visit some of this level's folders. */
static pq_status visit_all(walk *self, size_t first, size_t end) {
  const stop *stops = self->now.stops;
  pq_status status = PQ_OK;
  for (size_t i = first; status == PQ_OK && i < end; i++) status = start_listing(self, &stops[i]);
  if (status == PQ_OK) status = pq_key_tree_finish(self->tree, self->error);
  for (size_t i = first; status == PQ_OK && i < end; i++) status = visit(self, &stops[i]);
  return status;
}

static pq_status start_walk(walk *self) {
  pq_status status = PQ_OK;
  self->count = self->block_size = self->next.count = 0;
  for (size_t i = 0; status == PQ_OK && i < self->tree->source_count; i++)
    status = add_source(self, &self->tree->sources[i]);
  return status;
}

static void go_down(walk *self) {
  level done = self->now;
  self->now = self->next;
  self->next = done;
  self->next.count = 0;
}

/* ---- Samples */

/* The size of a folder's "key=", which *name is left at; 0 if it is no partition. */
static size_t partition_of(const stop *at, const char **name) {
  const char *key = at->parent ? at->parent->list->found.entries[at->entry].key : "/";
  const char *slash = memrchr(key, '/', strlen(key) - 1);
  *name = slash ? slash + 1 : key;
  const char *equals = strchr(*name, '=');
  return equals && equals != *name ? (size_t)(equals + 1 - *name) : 0;
}

static bool are_partitions(const level *folders) {
  const char *first = NULL;
  const char *name = NULL;
  size_t size = partition_of(&folders->stops[0], &first);
  for (size_t i = 1; size > 0 && i < folders->count; i++) {
    if (partition_of(&folders->stops[i], &name) != size || memcmp(name, first, size) != 0) size = 0;
  }
  return size > 0;
}

/* Go down through levels that hold nothing but the folders of one partition key, until the first
 * folder holds nothing but files. Its neighbours are then not listed: their names are enough.
 * *folder_count becomes their number, which stays 0 if the tree is not that regular. */
static pq_status sample(walk *self, size_t *folder_count) {
  pq_status status = PQ_OK;
  bool is_too_wide = false;
  self->is_sampling = true;
  while (status == PQ_OK && self->count == 0 && self->next.count > 0) {
    if (self->next.stops[0].parent && !are_partitions(&self->next)) break;
    go_down(self);
    status = visit_all(self, 0, 1);
    if (status == PQ_OK && self->count > 0 && self->next.count == 0) {
      *folder_count = self->now.count - 1;
      for (size_t i = 1; status == PQ_OK && i < self->now.count; i++) {
        status = spell_stop(self, &self->now.stops[i]);
        if (status == PQ_OK) status = add_object(self, self->url, NULL, 0);
      }
      break;
    }
    is_too_wide = self->now.count > WIDEST_SAMPLE;
    if (is_too_wide) break;
    if (status == PQ_OK) status = visit_all(self, 1, self->now.count);
  }
  self->is_sampling = false;
  if (status != PQ_OK || (!is_too_wide && self->next.count <= WIDEST_LEVEL)) return status;

  /* So many folders take fewer requests if the root is listed whole. */
  self->tree->sources[0].root = NULL;
  return start_walk(self);
}

/* ---- The list */

static int compare_objects(const void *left, const void *right) {
  return strcmp(((const pq_listed_object *)left)->url, ((const pq_listed_object *)right)->url);
}

static pq_status make_paths(walk *self, size_t folder_count, pq_paths *out) {
  size_t file_count = self->count - folder_count;
  out->block = self->block;
  self->block = NULL;
  out->store = pq_store_retain(self->tree->store);
  out->items = (const char **)pq_calloc(self->count, sizeof *out->items);
  pq_listed_object *objects = out->objects = pq_calloc(self->count, sizeof *objects);
  if (!out->items || !objects) return pq_no_memory(self->error);
  for (size_t i = 0; i < self->count; i++) {
    const char *url = out->block + self->found[i].at;
    objects[i] = (pq_listed_object){url, url + strlen(url) + 1, self->found[i].size, NULL};
  }
  qsort(objects, file_count, sizeof *objects, compare_objects);
  for (size_t i = 0; i < file_count; i++) {
    if (i > 0 && strcmp(objects[i].url, out->items[out->count - 1]) == 0) continue;
    objects[out->count] = objects[i];
    out->items[out->count++] = objects[i].url;
  }
  for (size_t i = file_count; i < self->count; i++)
    out->items[out->count + out->folder_count++] = objects[i].url;
  pq_listed_object *lone = &self->tree->sources[0].object;
  if (out->count > 0) objects[0].ahead = __atomic_exchange_n(&lone->ahead, NULL, __ATOMIC_ACQ_REL);
  return PQ_OK;
}

static pq_status fail_empty(const char *url, size_t size, const char *why, pq_error *error) {
  pq_error_set(error, "%.*s%s", (int)size, url, why);
  error->system_code = ENOENT;
  return PQ_IO;
}

/* As on disk, only a glob among several may find nothing. */
static pq_status check_found(const walk *self) {
  bool has_any = false;
  for (size_t i = 0; i < self->tree->source_count; i++) {
    const pq_key_source *source = &self->tree->sources[i];
    has_any |= self->has_any[i];
    if (self->has_any[i] || source->is_glob) continue;
    if (source->refusal)
      return fail_empty(source->refusal, strlen(source->refusal), "", self->error);
    return fail_empty(source->url, strlen(source->url), ": the folder holds no files", self->error);
  }
  const char *path = self->search->locator.path;
  return has_any ? PQ_OK : fail_empty(path, strlen(path), ": no file matches", self->error);
}

static pq_status walk_tree(walk *self, pq_paths *out) {
  const pq_search *search = self->search;
  pq_key_tree *tree = self->tree;
  size_t folder_count = 0;
  pq_status status = start_walk(self);
  if (status == PQ_OK && search->looks_for_logs && tree->store->is_s3)
    status = pq_key_logs_ask_above(tree, search->roots, self->error);
  if (status == PQ_OK && search->may_sample && tree->source_count == 1)
    status = sample(self, &folder_count);
  while (status == PQ_OK && self->next.count > 0) {
    go_down(self);
    status = visit_all(self, 0, self->now.count);
  }
  if (status == PQ_OK) status = pq_key_tree_finish(tree, self->error);
  if (status == PQ_OK) status = check_found(self);
  if (status == PQ_OK) status = make_paths(self, folder_count, out);
  if (status != PQ_OK || search->table_log == PQ_TABLE_LOG_IGNORE) return status;
  return pq_key_logs_check(tree, out, search->locator.path, self->error);
}

/* A missing object gives no right to list, so the first refusal says more than the second. */
static void prefer_refusal(const pq_key_tree *tree, pq_error *error) {
  const char *refusal = tree->source_count == 1 ? tree->sources[0].refusal : NULL;
  int code = error->system_code;
  if (refusal && (code == EACCES || code == ENOENT)) pq_error_set(error, "%s", refusal);
  error->system_code = code;
}

static pq_status find(const pq_search *search, bool is_literal, pq_key_tree **tree, pq_paths *out,
                      pq_error *error) {
  pq_status status = *tree ? PQ_OK : pq_key_sources_find(search, is_literal, tree, error);
  walk *self = status == PQ_OK ? pq_calloc(1, sizeof *self) : NULL;
  if (self) {
    self->search = search;
    self->tree = *tree;
    self->error = error;
    self->has_any = pq_calloc((*tree)->source_count, sizeof(bool));
    status = self->has_any ? walk_tree(self, out) : pq_no_memory(error);
    if (status == PQ_IO) prefer_refusal(*tree, error);
    void *owned[] = {self->now.stops, self->next.stops, self->block, self->found, self->has_any};
    for (size_t i = 0; i < PQ_COUNT(owned); i++) pq_free(owned[i]);
    pq_free(self);
  } else if (status == PQ_OK) {
    status = pq_no_memory(error);
  }
  if (status != PQ_OK) {
    pq_key_tree_free(*tree);
    *tree = NULL;
  }
  return status;
}

/* Braces are tried as alternatives first, since each try costs requests. */
pq_status pq_listing_find(const pq_search *search, pq_paths *out, pq_error *error) {
  const char *path = search->locator.path;
  pq_key_tree *own = NULL;
  pq_key_tree **tree = search->tree ? search->tree : &own;
  pq_interrupt before = pq_interrupt_set((pq_interrupt){.watch = search->watch});
  *out = (pq_paths){0};
  pq_status status = find(search, false, tree, out, error);
  if (status == PQ_IO && error->system_code == ENOENT &&
      pq_has_braces(path + pq_url_origin_size(path))) {
    pq_error second;
    pq_status literal = find(search, true, tree, out, &second);
    if (literal != PQ_IO) status = literal;
    if (literal != PQ_IO && literal != PQ_OK) *error = second;
  }
  pq_key_tree_free(own);
  (void)pq_interrupt_set(before);
  return status;
}

void pq_listing_free(pq_paths *paths) {
  for (uint32_t i = paths->count; paths->objects && i-- > 0;)
    pq_object_free(paths->objects[i].ahead);
  pq_free(paths->objects);
  pq_store_release(paths->store);
}
