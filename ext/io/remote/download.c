#include "io/remote/download.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/remote/curl.h"
#include "io/remote/network.h"
#include "io/temporary.h"

/* A time of change tells versions apart only once its second is over. */
void pq_pin_set_version(pq_pin *pin, const char *etag, const char *modified, const char *date) {
  (void)stpcpy(pin->etag, etag);
  (void)stpcpy(pin->modified, modified);
  *pin->condition = '\0';
  if (pq_etag_is_strong(etag)) {
    (void)stpcpy(stpcpy(pin->condition, "If-Match: "), etag);
    return;
  }
  time_t changed_at = pq_curl.getdate(modified, NULL);
  if (changed_at >= 0 && pq_curl.getdate(date, NULL) > changed_at)
    (void)stpcpy(stpcpy(pin->condition, "If-Unmodified-Since: "), modified);
}

static bool is_same_tag(const char *left, const char *right) {
  size_t size = pq_etag_unquote(&left);
  return size == pq_etag_unquote(&right) && memcmp(left, right, size) == 0;
}

/* The server has been given the condition, but may not heed it. */
static bool is_pinned_version(const pq_pin *pin, const pq_response *response) {
  bool has_size = response->status == 206 || response->has_length;
  uint64_t size = response->status == 206 ? response->total : response->length;
  return (!has_size || size == pin->size) && is_same_tag(pin->etag, response->etag) &&
         (pq_etag_is_strong(pin->etag) || strcmp(pin->modified, response->modified) == 0);
}

static pq_status fail_file(const char *action, pq_error *error) {
  int code = errno;
  pq_error_set(error, "cannot %s a temporary file", action);
  pq_error_add_cause(error, code);
  return PQ_EXHAUSTED;
}

pq_status pq_landing_open_file(pq_landing *out, pq_error *error) {
  *out = (pq_landing){.descriptor = pq_temporary_open()};
  return out->descriptor >= 0 ? PQ_OK : fail_file("create", error);
}

pq_status pq_landing_write(const pq_landing *landing, uint64_t at, const uint8_t *bytes,
                           size_t size, pq_error *error) {
  if (landing->memory) {
    memcpy(landing->memory + at, bytes, size);
  } else if (!pq_temporary_write(landing->descriptor, landing->place + at, bytes, size)) {
    return fail_file("write", error);
  }
  return PQ_OK;
}

/* A server may ignore the range and send the whole object. */
static pq_status begin(pq_request *request, const pq_response *response, pq_error *error) {
  pq_download *self = (pq_download *)request;
  bool is_part = response->status == 206;
  if (is_part && !response->has_range) return pq_fail_wrong_range(error);
  if (!is_pinned_version(self->pin, response)) return pq_fail_object_changed(error);
  if (is_part && (response->first > self->offset || response->end < self->offset + self->size))
    return pq_fail_wrong_range(error);
  self->unwanted = self->offset - (is_part ? response->first : 0);
  request->missing = self->size;
  return PQ_OK;
}

static pq_status take(pq_request *request, const uint8_t *bytes, size_t size, pq_error *error) {
  pq_download *self = (pq_download *)request;
  size_t skipped = PQ_MIN(size, self->unwanted);
  size_t taken = PQ_MIN(size - skipped, request->missing);
  uint64_t at = self->size - request->missing;
  self->unwanted -= skipped;
  request->missing -= taken;
  request->is_satisfied = skipped + taken < size;
  return pq_landing_write(&self->landing, at, bytes + skipped, taken, error);
}

pq_status pq_download_start(pq_download *self, const pq_pin *pin, uint64_t offset, uint64_t size,
                            pq_landing landing, pq_error *error) {
  static const pq_receiver receiver = {begin, take};
  *self = (pq_download){.request = {&receiver, pin->store, pin->url, .condition = pin->condition},
                        .pin = pin,
                        .offset = offset,
                        .size = size,
                        .landing = landing};
  (void)snprintf(self->request.range, sizeof self->request.range, "%" PRIu64 "-%" PRIu64, offset,
                 offset + size - 1);
  if (pin->target) self->request.target = pq_strdup(pin->target);
  if (pin->target && !self->request.target) return pq_no_memory(error);
  pq_network_submit(&self->request);
  return PQ_OK;
}

pq_status pq_download_read(pq_download *self, uint64_t offset, size_t size, void *out,
                           pq_error *error) {
  const pq_landing *landing = &self->landing;
  uint64_t at = offset - self->offset;
  pq_status status = pq_network_wait(&self->request, error);
  if (status == PQ_OK && landing->memory) memcpy(out, landing->memory + at, size);
  for (size_t done = 0; status == PQ_OK && !landing->memory && done < size;) {
    errno = EIO; /* for a file that ends too soon */
    ssize_t count = pread(landing->descriptor, (char *)out + done, size - done,
                          (off_t)(landing->place + at + done));
    if (count <= 0 && errno != EINTR) return fail_file("read", error);
    if (count > 0) done += (size_t)count;
  }
  return status;
}

void pq_download_end(pq_download *self) {
  pq_network_withdraw(&self->request);
  pq_free(self->request.target);
  self->request.target = NULL;
}
