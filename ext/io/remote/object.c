#include "io/remote/object.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/mix.h"
#include "io/remote/network.h"

pq_object *pq_object_create(pq_store *store, const pq_listed_object *listed) {
  pq_object *self = pq_calloc(1, sizeof *self + strlen(listed->url) + 1);
  if (!self) return NULL;
  (void)stpcpy(self->url, listed->url);
  self->tail.landing.descriptor = -1;
  self->pin = (pq_pin){.store = pq_store_retain(store), .url = self->url, .size = listed->size};
  self->is_listed = *listed->etag != '\0';
  if (self->is_listed) pq_pin_set_version(&self->pin, listed->etag, "", "");
  pthread_mutex_init(&self->fetches.lock, NULL);
  return self;
}

void pq_object_free(pq_object *object) {
  if (!object) return;
  pq_download_end(&object->tail);
  if (object->tail.landing.descriptor >= 0) close(object->tail.landing.descriptor);
  pthread_mutex_destroy(&object->fetches.lock);
  pq_store_release(object->pin.store);
  pq_free(object->pin.target);
  pq_free(object->tail_memory);
  pq_free(object);
}

/* ---- The first request for an object that was not listed, whose answer sets the version */

static pq_status begin(pq_request *request, const pq_response *response, pq_error *error) {
  pq_object *self = (pq_object *)request;
  pq_download *tail = &self->tail;
  bool is_part = response->status == 206;
  if (is_part && (!*request->range || !response->has_range || response->end != response->total))
    return pq_fail_wrong_range(error);
  pq_pin_set_version(&self->pin, response->etag, response->modified, response->date);
  tail->offset = self->pin.size = is_part ? response->first : 0;
  self->came_whole = !is_part;
  tail->size = self->tail_hash = 0;
  request->missing = is_part                ? response->end - response->first
                     : response->has_length ? response->length
                                            : 0;
  tail->unwanted = is_part ? request->missing : UINT64_MAX; /* the most that may come */
  bool fits = (is_part || response->has_length) && request->missing <= self->tail_room;
  tail->landing.memory = fits ? self->tail_memory : NULL;
  if (fits || tail->landing.descriptor >= 0) return PQ_OK;
  __atomic_store_n(&request->store->sends_whole, true, __ATOMIC_RELAXED);
  return pq_landing_open_file(&tail->landing, error);
}

static pq_status take(pq_request *request, const uint8_t *bytes, size_t size, pq_error *error) {
  pq_object *self = (pq_object *)request;
  pq_download *tail = &self->tail;
  uint64_t at = tail->size;
  if (size > (tail->landing.memory ? request->missing : tail->unwanted - at))
    return pq_fail_wrong_range(error);
  request->missing -= PQ_MIN(size, request->missing);
  for (size_t i = 0; !pq_etag_is_strong(self->pin.etag) && i < size; i++)
    self->tail_hash = (self->tail_hash ^ bytes[i]) * UINT64_C(0x100000001b3); /* as FNV-1a */
  tail->size += size;
  self->pin.size += size;
  return pq_landing_write(&tail->landing, at, bytes, size, error);
}

/* With a size of 0, ask for the whole object. */
static void ask_first(pq_object *self, uint32_t size) {
  static const pq_receiver receiver = {begin, take};
  pq_request *request = &self->tail.request;
  *request = (pq_request){&receiver, self->pin.store, self->url, .target = request->target};
  if (size > 0) (void)snprintf(request->range, sizeof request->range, "-%u", size);
  pq_network_submit(request);
}

pq_status pq_object_ask_tail(pq_object *object, uint32_t size, pq_error *error) {
  const pq_pin *pin = &object->pin;
  if (object->is_asked || (object->is_listed && pin->size == 0)) return PQ_OK;
  object->tail_room = object->is_listed ? PQ_MIN(size, pin->size) : size;
  object->tail_memory = pq_malloc(object->tail_room);
  if (!object->tail_memory) return pq_no_memory(error);
  object->is_asked = true;
  if (!object->is_listed) {
    ask_first(object, size);
    return PQ_OK;
  }
  return pq_download_start(&object->tail, pin, pin->size - object->tail_room, object->tail_room,
                           (pq_landing){object->tail_memory, -1, 0}, error);
}

void pq_listed_object_ask(pq_listed_object *listed, pq_store *store, uint32_t size) {
  if (__atomic_load_n(&listed->ahead, __ATOMIC_RELAXED)) return;
  pq_error ignored;
  pq_object *none = NULL;
  pq_object *object = pq_object_create(store, listed);
  if (!object || pq_object_ask_tail(object, size, &ignored) != PQ_OK ||
      !__atomic_compare_exchange_n(&listed->ahead, &none, object, false, __ATOMIC_ACQ_REL,
                                   __ATOMIC_RELAXED)) {
    pq_object_free(object);
  }
}

pq_status pq_object_open(pq_object *object, pq_error *error) {
  if (object->is_listed) return PQ_OK;
  pq_request *request = &object->tail.request;
  pq_status status = pq_object_ask_tail(object, pq_store_tail_size(object->pin.store), error);
  if (status == PQ_OK) status = pq_network_wait(request, error);
  /* An empty object has no end to ask for. Some servers also refuse a range that is longer than the
   * object, or any that counts from its end. */
  unsigned code = status == PQ_EXHAUSTED ? request->http_status : 0;
  bool is_refused = code == 405 || code == 416 || code == 501;
  if (is_refused || (status == PQ_OK && object->tail.offset > 0 && !*object->pin.condition)) {
    ask_first(object, 0);
    status = pq_network_wait(request, error);
  }
  if (status == PQ_OK && request->target) {
    object->pin.target = request->target;
    request->target = NULL;
  }
  return status;
}

/* ---- An open object */

pq_version pq_object_version(const pq_store *store, const char *url, const char *etag,
                             uint64_t size) {
  if (!pq_etag_is_strong(etag)) return (pq_version){0};
  pq_version version = store->identity;
  size_t etag_size = pq_etag_unquote(&etag);
  pq_version_add(&version, url, strlen(url));
  pq_version_add(&version, etag, etag_size);
  pq_version_add(&version, &size, sizeof size);
  return version;
}

uint64_t pq_etag_stamp(const char *etag) {
  size_t size = pq_etag_unquote(&etag);
  return pq_mix_bytes(0, etag, size);
}

uint64_t pq_object_stamp(const pq_object *object) {
  const pq_pin *pin = &object->pin;
  if (pq_etag_is_strong(pin->etag)) return pq_etag_stamp(pin->etag);
  if (object->came_whole || !*pin->condition) return object->tail_hash;
  return pq_mix_bytes(pq_etag_stamp(pin->etag), pin->modified, strlen(pin->modified));
}

static uint64_t start_of_tail(const pq_object *self) { return self->pin.size - self->tail.size; }

static pq_status read_directly(const pq_object *self, uint64_t offset, size_t size, void *out,
                               pq_error *error) {
  pq_download download;
  pq_status status =
      pq_download_start(&download, &self->pin, offset, size, (pq_landing){out, -1, 0}, error);
  if (status == PQ_OK) status = pq_network_wait(&download.request, error);
  pq_download_end(&download);
  return status;
}

pq_status pq_object_read(pq_object *object, uint64_t offset, size_t size, void *out,
                         pq_error *error) {
  pq_status status = PQ_OK;
  for (size_t done = 0, count = 0; status == PQ_OK && done < size; done += count) {
    uint64_t at = offset + done;
    uint8_t *to = (uint8_t *)out + done;
    if (at >= start_of_tail(object))
      return pq_download_read(&object->tail, at, size - done, to, error);
    size_t wanted = PQ_MIN(size - done, start_of_tail(object) - at);
    status = pq_fetch_list_read(&object->fetches, at, wanted, to, &count, error);
    if (status != PQ_OK || count > 0) continue;
    count = wanted;
    status = read_directly(object, at, count, to, error);
  }
  return status;
}

void pq_object_plan_ranges(const pq_object *object, pq_byte_ranges *ranges, uint64_t free_gap) {
  uint64_t end = start_of_tail(object);
  size_t kept = 0;
  for (size_t i = 0; i < ranges->count; i++) {
    pq_byte_range range = ranges->items[i];
    if (range.offset >= end || range.size == 0) continue;
    ranges->items[kept++] = (pq_byte_range){range.offset, PQ_MIN(range.size, end - range.offset)};
  }
  ranges->count = kept;
  pq_byte_ranges_merge(ranges, free_gap);
}
