#include "io/remote/s3_list.h"

#include <string.h>

#include "base/memory.h"
#include "io/remote/network.h"
#include "io/search.h"
#include "io/url.h"

#define UNRESERVED "-._~"

enum { LARGEST_PAGE = 64 << 20, FIXED_WORDS = 128 };

static pq_status begin(pq_request *request, const pq_response *response, pq_error *error) {
  (void)response, (void)error;
  ((pq_s3_list *)request)->body_size = 0;
  return PQ_OK;
}

static pq_status take(pq_request *request, const uint8_t *bytes, size_t size, pq_error *error) {
  pq_s3_list *self = (pq_s3_list *)request;
  if (size > LARGEST_PAGE - self->body_size)
    return pq_fail(error, PQ_TOO_BIG, "a page has more than %d MiB", LARGEST_PAGE >> 20);
  if (!pq_grow((void *)&self->body, &self->body_capacity, self->body_size + size + 1, 1))
    return pq_no_memory(error);
  memcpy(self->body + self->body_size, bytes, size);
  self->body_size += size;
  return PQ_OK;
}

/* The parameters are sorted and encoded as a signature needs them, since older versions of libcurl
 * sign the query as it is. */
static pq_status ask(pq_s3_list *self, pq_store *store, pq_error *error) {
  static const pq_receiver receiver = {begin, take};
  const char *token = self->found.token ? self->found.token : "";
  pq_free(self->query);
  char *at = self->query = pq_malloc(3 * (strlen(token) + strlen(self->prefix)) + FIXED_WORDS);
  if (!at) return pq_no_memory(error);
  if (*token)
    at = stpcpy(pq_percent_encode(stpcpy(at, "continuation-token="), token, UNRESERVED), "&");
  if (self->depth == PQ_LIST_FOLDER) at = stpcpy(at, "delimiter=%2F&");
  at = stpcpy(at, "encoding-type=url&list-type=2");
  if (self->depth == PQ_LIST_SOME) at = stpcpy(at, "&max-keys=100");
  if (*self->prefix) (void)pq_percent_encode(stpcpy(at, "&prefix="), self->prefix, UNRESERVED);
  self->request = (pq_request){&receiver, store, self->bucket, .query = self->query};
  pq_network_submit(&self->request);
  return PQ_OK;
}

pq_status pq_s3_list_start(pq_store *store, const char *url, size_t size, pq_list_depth depth,
                           pq_s3_list **out, pq_error *error) {
  pq_s3_list *self = *out = pq_calloc(1, sizeof *self + size + 2);
  if (!self) return pq_no_memory(error);
  size_t bucket_size = pq_url_origin_size(url);
  memcpy(self->bucket, url, size);
  self->bucket[bucket_size] = '\0';
  self->prefix = self->bucket + bucket_size + 1;
  self->depth = depth;
  return ask(self, store, error);
}

static pq_status check_page(const pq_s3_list *self, const pq_s3_page *page, pq_error *error) {
  size_t size = strlen(self->prefix);
  for (size_t i = 0; i < page->count; i++) {
    const char *key = page->entries[i].key;
    const char *slash = strncmp(key, self->prefix, size) == 0 ? strchr(key + size, '/') : "";
    bool is_folder = slash && *slash && !slash[1];
    if (page->entries[i].etag ? slash && !*slash : !is_folder)
      return pq_fail(error, PQ_IO, "the server lists keys that were not asked for");
  }
  if (page->token && self->found.token && strcmp(page->token, self->found.token) == 0)
    return pq_fail(error, PQ_IO, "the server sends the same page again");
  if (self->found.count + page->count > PQ_MAX_FILES)
    return pq_fail(error, PQ_TOO_BIG, "there are more than %d keys", PQ_MAX_FILES);
  return PQ_OK;
}

/* Move a page's entries and its token. */
static pq_status add_page(pq_s3_page *all, pq_s3_page *page, pq_error *error) {
  if (!pq_grow(&all->entries, &all->capacity, all->count + page->count, sizeof *all->entries))
    return pq_no_memory(error);
  for (size_t i = 0; i < page->count; i++) all->entries[all->count++] = page->entries[i];
  page->count = 0;
  pq_free(all->token);
  all->token = page->token;
  page->token = NULL;
  return PQ_OK;
}

pq_status pq_s3_list_advance(pq_s3_list *self, pq_error *error) {
  pq_s3_page page = {0};
  pq_status status = pq_network_wait(&self->request, error);
  if (status == PQ_OK) status = pq_s3_page_parse(self->body, self->body_size, &page, error);
  if (status == PQ_OK) status = check_page(self, &page, error);
  if (status == PQ_OK) status = add_page(&self->found, &page, error);
  pq_s3_page_free(&page);
  if (status != PQ_OK) return status;
  if (self->found.token && self->depth != PQ_LIST_SOME)
    return ask(self, self->request.store, error);
  self->is_complete = true;
  pq_free(self->body);
  self->body = NULL;
  return PQ_OK;
}

void pq_s3_list_free(pq_s3_list *self) {
  if (!self) return;
  pq_network_withdraw(&self->request);
  pq_s3_page_free(&self->found);
  pq_free(self->query);
  pq_free(self->body);
  pq_free(self);
}
