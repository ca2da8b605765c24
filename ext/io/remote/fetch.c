#include "io/remote/fetch.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

enum { LARGEST_REQUEST = 8 << 20 }; /* a longer range is split, since one connection is slow */

typedef struct part {
  pq_download download;
  pq_buffer buffer;
} part;

struct pq_fetch {
  pq_fetch_list *list;
  struct pq_fetch *next; /* the list's lock guards this and `references` */
  unsigned references;
  pq_account *account;
  pq_landing file; /* without an account: where the next part goes */
  size_t count;
  part parts[];
};

static void destroy(pq_fetch *self) {
  /* From the back, or each place that is freed would go to a later part. */
  while (self->count > 0) {
    part *last = &self->parts[--self->count];
    pq_download_end(&last->download);
    if (self->account) pq_buffer_give(self->account, &last->buffer);
  }
  if (self->account) pq_account_settle(self->account);
  if (self->file.descriptor >= 0) close(self->file.descriptor);
  pq_free(self);
}

static pq_status add_part(pq_fetch *self, const pq_pin *pin, uint64_t offset, uint64_t size,
                          pq_error *error) {
  part *next = &self->parts[self->count];
  pq_landing landing = self->file;
  pq_status status = PQ_OK;
  if (self->account) {
    status = pq_buffer_take(self->account, &pq_plain_memory, size, &next->buffer, error);
    landing.memory = next->buffer.data;
  }
  self->file.place += size;
  if (status == PQ_OK)
    status = pq_download_start(&next->download, pin, offset, size, landing, error);
  self->count++;
  return status;
}

static uint64_t count_parts(uint64_t size) { return (size - 1) / LARGEST_REQUEST + 1; }

pq_status pq_fetch_start(pq_fetch_list *list, const pq_pin *pin, const pq_byte_ranges *ranges,
                         pq_account *account, pq_fetch **out, pq_error *error) {
  size_t part_count = 0;
  for (size_t i = 0; i < ranges->count; i++) part_count += count_parts(ranges->items[i].size);
  pq_fetch *self = pq_calloc(1, sizeof *self + part_count * sizeof(part));
  *out = NULL;
  if (!self) return pq_no_memory(error);
  *self = (pq_fetch){.list = list, .references = 1, .account = account, .file.descriptor = -1};
  pq_status status = account ? PQ_OK : pq_landing_open_file(&self->file, error);
  for (size_t i = 0; status == PQ_OK && i < ranges->count; i++) {
    uint64_t step = (ranges->items[i].size - 1) / count_parts(ranges->items[i].size) + 1;
    for (uint64_t at = 0; status == PQ_OK && at < ranges->items[i].size; at += step)
      status = add_part(self, pin, ranges->items[i].offset + at,
                        PQ_MIN(step, ranges->items[i].size - at), error);
  }
  if (status != PQ_OK) {
    destroy(self);
    return status;
  }
  pthread_mutex_lock(&list->lock);
  pq_fetch **link = &list->first; /* the oldest is read first, and so is found first */
  while (*link) link = &(*link)->next;
  *out = *link = self;
  pthread_mutex_unlock(&list->lock);
  return PQ_OK;
}

pq_fetch *pq_fetch_retain(pq_fetch *fetch) {
  if (!fetch) return NULL;
  pthread_mutex_lock(&fetch->list->lock);
  fetch->references++;
  pthread_mutex_unlock(&fetch->list->lock);
  return fetch;
}

void pq_fetch_release(pq_fetch *fetch) {
  if (!fetch) return;
  pq_fetch_list *list = fetch->list;
  pthread_mutex_lock(&list->lock);
  bool is_last = --fetch->references == 0;
  pq_fetch **link = &list->first;
  while (is_last && *link != fetch) link = &(*link)->next;
  if (is_last) *link = fetch->next;
  pthread_mutex_unlock(&list->lock);
  if (is_last) destroy(fetch);
}

static int locate(const void *key, const void *item) {
  uint64_t offset = *(const uint64_t *)key;
  const pq_download *download = &((const part *)item)->download;
  return offset < download->offset ? -1 : offset - download->offset >= download->size;
}

pq_status pq_fetch_list_read(pq_fetch_list *list, uint64_t offset, size_t size, void *out,
                             size_t *count, pq_error *error) {
  part *found = NULL;
  pthread_mutex_lock(&list->lock);
  pq_fetch *fetch = list->first;
  for (; fetch; fetch = fetch->next) {
    found = bsearch(&offset, fetch->parts, fetch->count, sizeof(part), locate);
    if (found) break;
  }
  if (fetch) fetch->references++;
  pthread_mutex_unlock(&list->lock);
  *count = 0;
  if (!found) return PQ_OK;
  *count = PQ_MIN(size, found->download.offset + found->download.size - offset);
  pq_status status = pq_download_read(&found->download, offset, *count, out, error);
  pq_fetch_release(fetch);
  return status;
}
