#include "io/remote/key_sources.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "io/braces.h"
#include "io/glob.h"
#include "io/remote/key_pattern.h"
#include "io/remote/network.h"
#include "io/url.h"

size_t pq_key_source_base(const pq_key_source *source) {
  return (size_t)((const char *)memrchr(source->url, '/', source->plain_size) + 1 - source->url);
}

/* A source's URL has room for this. */
static void end_as_folder(pq_key_source *source) {
  size_t size = strlen(source->url);
  if (source->url[size - 1] != '/') memcpy(source->url + size++, "/", 2);
  source->plain_size = size;
}

static size_t count_parts(const char *pattern) {
  size_t count = 1;
  for (; *pattern; pattern++) count += *pattern == '/';
  return count;
}

/* To S3 such a part is a name, but libcurl would take it out, and so ask for another key. */
static bool has_dot_part(const char *url) {
  for (const char *at = strstr(url, "/."); at; at = strstr(at + 1, "/.")) {
    size_t dots = strspn(at + 1, ".");
    if (dots <= 2 && (!at[dots + 1] || at[dots + 1] == '/')) return true;
  }
  return false;
}

static pq_status check_source(const pq_key_source *source, const pq_roots *roots, pq_error *error) {
  char *url = source->url;
  size_t base = source->is_glob ? pq_key_source_base(source) : strlen(url);
  if (count_parts(url + base) > PQ_MOST_PATTERN_PARTS) {
    return pq_fail(error, PQ_TOO_BIG, "%s: the pattern has more than %d parts", url,
                   PQ_MOST_PATTERN_PARTS);
  }
  char first = url[base];
  url[base] = '\0';
  bool is_allowed = pq_roots_allow_url(roots, url);
  url[base] = first;
  if (is_allowed && pq_url_is_s3(url) && has_dot_part(url))
    return pq_fail(error, PQ_INVALID, "%s: a key cannot have \".\" or \"..\" as a part", url);
  if (is_allowed) return PQ_OK;
  pq_roots_explain(roots, error);
  pq_error_prefix(error, "%s: ", url);
  return PQ_IO;
}

typedef struct adder {
  pq_key_tree *tree;
  const pq_roots *roots;
} adder;

/* An HTTP server has no listing, so there a `*` or a `[` is part of the name. */
static pq_status add_source(void *context, const char *url, pq_error *error) {
  const adder *self = context;
  pq_key_tree *tree = self->tree;
  if (!pq_grow(&tree->sources, &tree->source_capacity, tree->source_count + 1,
               sizeof *tree->sources)) {
    return pq_no_memory(error);
  }
  pq_key_source *source = &tree->sources[tree->source_count++];
  *source = (pq_key_source){.url = pq_malloc(strlen(url) + 2), .is_object = !tree->store->is_s3};
  if (!source->url) return pq_no_memory(error);
  (void)stpcpy(source->url, url);
  source->plain_size = source->is_object ? strlen(url) : strcspn(url, PQ_GLOB_CHARACTERS);
  source->is_glob = url[source->plain_size] != '\0';
  if (!source->is_object && !url[pq_url_origin_size(url)]) end_as_folder(source);
  return check_source(source, self->roots, error);
}

static bool may_be_object(const pq_key_source *source) {
  return !source->is_glob && source->url[source->plain_size - 1] != '/';
}

static pq_status take_object(pq_key_source *source, const pq_pin *pin, pq_error *error) {
  source->is_object = true;
  source->object.size = pin->size;
  source->object.etag = pq_strdup(pq_etag_is_strong(pin->etag) ? pin->etag : "");
  return source->object.etag ? PQ_OK : pq_no_memory(error);
}

/* Reading an object needs no right to list. An empty one may only mark a folder. */
static pq_status judge_object(pq_key_source *source, pq_error *error) {
  pq_object *object = source->object.ahead;
  pq_status status = pq_object_open(object, error);
  if (status == PQ_OK && object->pin.size > 0) return take_object(source, &object->pin, error);
  if (status == PQ_OK) pq_error_set(error, "the file is empty");
  if (status != PQ_NO_MEMORY && status != PQ_STOPPED) pq_error_prefix(error, "%s: ", source->url);
  if (status != PQ_OK && status != PQ_IO) return status;
  source->refusal = pq_strdup(error->message);
  end_as_folder(source);
  return source->refusal ? PQ_OK : pq_no_memory(error);
}

/* A lone object's footer comes with the answer. Of many, one byte each is asked for, since their
 * footers might not fit in memory. */
static pq_status try_objects(pq_key_tree *tree, pq_error *error) {
  bool is_alone = tree->source_count == 1;
  pq_status status = PQ_OK;
  for (size_t i = 0, asked = 0; status == PQ_OK && i < tree->source_count; i++) {
    for (; status == PQ_OK && asked < PQ_MIN(i + PQ_MOST_TRANSFERS, tree->source_count); asked++) {
      pq_key_source *next = &tree->sources[asked];
      if (!may_be_object(next)) continue;
      pq_object *object = next->object.ahead =
          pq_object_create(tree->store, &(pq_listed_object){.url = next->url, .etag = ""});
      uint32_t size = is_alone ? pq_store_tail_size(tree->store) : 1;
      status = object ? pq_object_ask_tail(object, size, error) : pq_no_memory(error);
    }
    pq_key_source *source = &tree->sources[i];
    if (status == PQ_OK && source->object.ahead) status = judge_object(source, error);
    if (is_alone && source->is_object) break;
    pq_object_free(source->object.ahead);
    source->object.ahead = NULL;
  }
  return status;
}

pq_status pq_key_sources_find(const pq_search *search, bool is_literal, pq_key_tree **out,
                              pq_error *error) {
  const char *path = search->locator.path;
  pq_key_tree *tree = *out = pq_calloc(1, sizeof *tree);
  if (!tree) return pq_no_memory(error);
  pq_status status = pq_store_open(search, &tree->store, error);
  if (status != PQ_OK) {
    pq_error_prefix(error, "%s: ", path);
    return status;
  }
  adder self = {tree, search->roots};
  status = is_literal ? add_source(&self, path, error)
                      : pq_braces_expand(path, add_source, &self, error);
  return status == PQ_OK && tree->store->is_s3 ? try_objects(tree, error) : status;
}

bool pq_key_source_settle(pq_key_source *source) {
  if (!source->is_glob) return false;
  const pq_s3_list *list = source->root->list;
  const char *key = source->url + pq_url_origin_size(source->url) + 1;
  const char *end = strchrnul(source->url + source->plain_size, '/');
  size_t size = (size_t)(end - key);
  for (size_t i = 0; i < list->found.count; i++) {
    const pq_s3_entry *entry = &list->found.entries[i];
    if (strncmp(entry->key, key, size) != 0) continue;
    if (!*end && !entry->key[size]) {
      source->is_object = true;
    } else if (entry->key[size] != '/') {
      continue;
    }
    source->plain_size = (size_t)(end - source->url) + strcspn(end, PQ_GLOB_CHARACTERS);
    source->is_glob = source->url[source->plain_size] != '\0';
    source->root = NULL;
    if (!*end && !source->is_object) end_as_folder(source);
    return true;
  }
  return false;
}
