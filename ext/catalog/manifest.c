#include "catalog/manifest.h"

#include <errno.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/mix.h"
#include "base/workers.h"
#include "io/remote/object.h"
#include "io/url.h"

enum { OPENED_AT_ONCE = 16, ASKED_AT_ONCE = 32, BETWEEN_CHECKS = 1024 };

/* The sizes count the NUL after each text. */
typedef struct header {
  uint64_t path_size, names_size;
  uint64_t secrets; /* a hash of the parts of a URL that its path leaves out */
  uint32_t file_count;
  uint16_t has_folder_links, has_file_links;
} header;

/* All zeros for a file that could not be opened. */
typedef struct stamp {
  uint64_t size;
  uint64_t version; /* its time of change, or what stands for that at a URL */
} stamp;

/* Its parts are not aligned. */
typedef struct entry {
  header head;
  uint8_t *path, *stamps, *names, *end;
} entry;

static entry entry_at(uint8_t *start) {
  entry found = {.path = start + sizeof(header)};
  memcpy(&found.head, start, sizeof found.head);
  found.stamps = found.path + found.head.path_size;
  found.names = found.stamps + found.head.file_count * sizeof(stamp);
  found.end = found.names + found.head.names_size;
  return found;
}

static uint64_t size_of(header head) {
  return sizeof head + head.path_size + head.file_count * sizeof(stamp) + head.names_size;
}

static uint64_t hash_secrets(const pq_locator *locator) {
  return pq_mix_bytes(pq_mix_bytes(0, locator->user, strlen(locator->user)), locator->query,
                      strlen(locator->query));
}

/* Its `path` is NULL if there is none. */
static entry find_entry(const pq_manifest *self, const pq_locator *locator) {
  for (size_t at = 0; self && at < self->size;) {
    entry found = entry_at(self->bytes + at);
    if (strcmp((const char *)found.path, locator->path) == 0 &&
        found.head.secrets == hash_secrets(locator))
      return found;
    at += size_of(found.head);
  }
  return (entry){0};
}

static entry find(const pq_table *table) {
  return find_entry(table->manifest, &(pq_locator){table->path, table->user, table->query});
}

static stamp stamp_of(const pq_source *source) {
  return (stamp){source->size, source->object ? source->inode : (uint64_t)source->modified};
}

static stamp stamp_at(const entry *self, uint32_t index) {
  stamp found = {0};
  if (index < self->head.file_count)
    memcpy(&found, self->stamps + index * sizeof found, sizeof found);
  return found;
}

static bool is_whole(uint8_t *start, size_t room) {
  header head;
  if (room < sizeof head) return false;
  memcpy(&head, start, sizeof head);
  if (head.path_size - 1 >= room || head.names_size - 1 >= room || size_of(head) > room)
    return false;
  entry found = entry_at(start);
  uint64_t count = 0;
  for (const uint8_t *at = found.names; at < found.end; at++) count += *at == 0;
  return found.stamps[-1] == 0 && found.end[-1] == 0 && count == 2ULL * head.file_count;
}

pq_status pq_manifest_check(const pq_manifest *self, pq_error *error) {
  for (size_t at = 0; at < self->size; at += size_of(entry_at(self->bytes + at).head)) {
    if (!is_whole(self->bytes + at, self->size - at))
      return pq_fail(error, PQ_INVALID, "the list of files is damaged, or from another version");
  }
  return PQ_OK;
}

/* ---- Recording */

typedef struct stamping {
  const pq_roots *roots;
  const pq_paths *paths;
  uint8_t *stamps;
  uint32_t first;
} stamping;

/* Such a file is reported by the scan that reaches it, if any does. */
static bool stays_unreadable(pq_status status, const pq_error *error) {
  int code = error->system_code;
  return status != PQ_NO_MEMORY && status != PQ_EXHAUSTED && status != PQ_STOPPED &&
         (code == 0 || code == ENOENT || code == EACCES || code == ELOOP);
}

static pq_status take_stamp(void *context, size_t number, pq_error *error) {
  const stamping *self = context;
  uint32_t index = self->first + (uint32_t)number;
  pq_source source;
  stamp taken = {0};
  pq_status status = pq_source_open_listed(self->paths, index, self->roots, &source, error);
  if (status == PQ_OK) {
    taken = stamp_of(&source);
    pq_source_close(&source);
  }
  memcpy(self->stamps + index * sizeof taken, &taken, sizeof taken);
  if (status == PQ_OK || stays_unreadable(status, error)) return PQ_OK;
  pq_error_prefix(error, "%s: ", self->paths->items[index]);
  return status;
}

static const char *etag_of(const pq_paths *paths, uint32_t index) {
  return paths->objects ? paths->objects[index].etag : "";
}

/* An object that no listing has described is asked for one byte. Only the caller's thread can tell
 * that a wait for the network is to end. */
static pq_status take_stamps(const pq_search *search, const pq_paths *paths, uint8_t *stamps,
                             pq_error *error) {
  pq_crew crew = {.threads = paths->store ? 1 : OPENED_AT_ONCE};
  uint32_t step = paths->store ? ASKED_AT_ONCE : BETWEEN_CHECKS;
  pq_interrupt before = pq_interrupt_set((pq_interrupt){.watch = search->watch});
  pq_status status = PQ_OK;
  for (uint32_t first = 0; status == PQ_OK && first < paths->count; first += step) {
    uint32_t count = PQ_MIN(step, paths->count - first);
    for (uint32_t i = first; paths->store && i < first + count; i++) {
      if (!*etag_of(paths, i)) pq_listed_object_ask(&paths->objects[i], paths->store, 1);
    }
    status = pq_parallel_for(&crew, count, take_stamp,
                             &(stamping){search->roots, paths, stamps, first}, error);
    if (status == PQ_OK) status = pq_watch_check(search->watch, error);
  }
  (void)pq_interrupt_set(before);
  return status;
}

static pq_status record(pq_manifest *self, const pq_search *search, const pq_paths *paths,
                        pq_error *error) {
  const pq_locator *locator = &search->locator;
  header head = {strlen(locator->path) + 1, 0,
                 hash_secrets(locator),     paths->count,
                 paths->has_folder_links,   paths->has_file_links};
  for (uint32_t i = 0; i < paths->count; i++)
    head.names_size += strlen(paths->items[i]) + strlen(etag_of(paths, i)) + 2;
  if (!pq_grow((void *)&self->bytes, &self->capacity, self->size + size_of(head), 1))
    return pq_no_memory(error);
  memcpy(self->bytes + self->size, &head, sizeof head);
  entry added = entry_at(self->bytes + self->size);
  memcpy(added.path, locator->path, head.path_size);
  char *name = (char *)added.names;
  for (uint32_t i = 0; i < paths->count; i++)
    name = stpcpy(stpcpy(name, paths->items[i]) + 1, etag_of(paths, i)) + 1;

  pq_status status = take_stamps(search, paths, added.stamps, error);
  if (status == PQ_OK) self->size += size_of(head);
  return status;
}

/* ---- Reading */

static pq_status replay(const entry *from, const pq_search *search, pq_paths *out,
                        pq_error *error) {
  bool is_url = pq_is_url(search->locator.path);
  uint32_t count = from->head.file_count;
  *out = (pq_paths){.items = (const char **)pq_calloc(count, sizeof(char *)),
                    .has_folder_links = from->head.has_folder_links,
                    .has_file_links = from->head.has_file_links,
                    .block = pq_strndup((const char *)from->names, from->head.names_size),
                    .objects = is_url ? pq_calloc(count, sizeof *out->objects) : NULL};
  if (!out->items || !out->block || (is_url && !out->objects)) return pq_no_memory(error);
  for (const char *name = out->block; out->count < count; out->count++) {
    const char *etag = name + strlen(name) + 1;
    out->items[out->count] = name;
    if (is_url) {
      out->objects[out->count] = (pq_listed_object){name, strlen(etag) < PQ_ETAG_SIZE ? etag : "",
                                                    stamp_at(from, out->count).size, NULL};
    }
    name = etag + strlen(etag) + 1;
  }
  return is_url ? pq_store_open(search, &out->store, error) : PQ_OK;
}

pq_status pq_manifest_find(pq_manifest *self, const pq_search *search, pq_paths *out,
                           pq_error *error) {
  entry found = find_entry(self, &search->locator);
  if (found.path) return replay(&found, search, out, error);
  bool is_recording = self && self->is_recording;
  pq_search whole = *search;
  whole.may_sample &= !is_recording;
  pq_status status = pq_paths_find(&whole, out, error);
  return status == PQ_OK && is_recording ? record(self, search, out, error) : status;
}

uint64_t pq_manifest_file_size(const pq_table *table, uint32_t index) {
  entry found = find(table);
  return stamp_at(&found, index).size;
}

uint64_t pq_manifest_table_size(const pq_table *table) {
  entry found = find(table);
  uint64_t size = 0;
  for (uint32_t i = 0; i < found.head.file_count; i++) size += stamp_at(&found, i).size;
  return size;
}

bool pq_manifest_matches(const pq_table *table, uint32_t index, const pq_source *source) {
  entry found = find(table);
  stamp listed = stamp_at(&found, index);
  return !found.path || (listed.size == source->size && listed.version == stamp_of(source).version);
}
