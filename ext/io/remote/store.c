#include "io/remote/store.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "io/remote/curl.h"
#include "io/url.h"

/* What may stand in a URL as it is. Its escapes are the user's own. */
#define URL_BYTES "-._~/%:@!$&'()*+,;=?[]"

enum {
  TIMEOUT_MS = 30000,
  LONGEST_TIMEOUT_MS = 3600000,
  ATTEMPTS = 7,
  MOST_ATTEMPTS = 100,
  FIRST_TAIL = 64 << 10,
  LARGEST_TAIL = 16 << 20,
  TAIL_MARGIN = 256,
};

typedef struct pq_bucket_region {
  struct pq_bucket_region *next;
  char region[PQ_REGION_SIZE];
  char url[];
} bucket_region;

static pq_status read_limit(const char *name, unsigned most, unsigned *out, pq_error *error) {
  const char *text = secure_getenv(name);
  if (!text || !*text) return PQ_OK;
  unsigned long number = strtoul(text, NULL, 10);
  if (text[strspn(text, "0123456789")] || number < 1 || number > most)
    return pq_fail(error, PQ_INVALID, "%s must be a whole number from 1 to %u", name, most);
  *out = (unsigned)number;
  return PQ_OK;
}

static pq_status take_ca_file(pq_store *self, pq_error *error) {
  const char *files[] = {self->aws.ca_file, secure_getenv("CURL_CA_BUNDLE"),
                         secure_getenv("SSL_CERT_FILE")};
  for (size_t i = 0; i < PQ_COUNT(files); i++) {
    if (!files[i] || !*files[i]) continue;
    self->ca_file = pq_strdup(files[i]);
    return self->ca_file ? PQ_OK : pq_no_memory(error);
  }
  return PQ_OK;
}

static pq_status take_secrets(pq_store *self, const pq_locator *locator, pq_error *error) {
  if (*locator->query) {
    self->query = pq_malloc(3 * strlen(locator->query) + 1);
    if (!self->query) return pq_no_memory(error);
    (void)pq_percent_encode(self->query, locator->query, URL_BYTES);
  }
  if (!*locator->user) return PQ_OK;
  const char *colon = strchrnul(locator->user, ':');
  self->user = pq_strndup(locator->user, (size_t)(colon - locator->user));
  self->password = pq_strdup(*colon ? colon + 1 : "");
  if (!self->user || !self->password) return pq_no_memory(error);
  if (pq_percent_decode(self->user, false) && pq_percent_decode(self->password, false))
    return PQ_OK;
  return pq_fail(error, PQ_INVALID, "a user or a password cannot hold %%00");
}

/* A URL that is signed anew is the same file. Any other part of a query may choose another. */
static void find_identity(pq_store *self) {
  const char *texts[] = {self->aws.endpoint, self->aws.key_id, self->aws.secret, self->user,
                         self->password};
  for (size_t i = 0; i < PQ_COUNT(texts); i++)
    pq_version_add(&self->identity, texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) : 0);
  for (const char *at = self->query; at && *at; at += strspn(at, "&")) {
    size_t size = strcspn(at, "&");
    bool signs = strncasecmp(at, "X-Amz-", strlen("X-Amz-")) == 0 ||
                 strncasecmp(at, "X-Goog-", strlen("X-Goog-")) == 0;
    if (!signs) pq_version_add(&self->identity, at, size);
    at += size;
  }
}

pq_status pq_store_open(const pq_search *search, pq_store **out, pq_error *error) {
  const pq_locator *locator = &search->locator;
  pq_store *self = pq_malloc(sizeof *self);
  *out = NULL;
  if (!self) return pq_no_memory(error);
  *self = (pq_store){.references = 1,
                     .is_s3 = pq_url_is_s3(locator->path),
                     .timeout_ms = TIMEOUT_MS,
                     .most_attempts = ATTEMPTS,
                     .tail_size = search->tail_size};
  pq_status status = pq_curl_open(error);
  if (status == PQ_OK)
    status = self->is_s3 ? pq_aws_load(&self->aws, error) : take_secrets(self, locator, error);
  if (status == PQ_OK) status = take_ca_file(self, error);
  if (status == PQ_OK) status = pq_roots_copy(pq_roots_setting(search->roots), &self->roots, error);
  if (status == PQ_OK)
    status =
        read_limit("PARQUET_GPU_HTTP_TIMEOUT_MS", LONGEST_TIMEOUT_MS, &self->timeout_ms, error);
  if (status == PQ_OK)
    status = read_limit("PARQUET_GPU_HTTP_ATTEMPTS", MOST_ATTEMPTS, &self->most_attempts, error);
  if (status != PQ_OK) {
    pq_store_release(self);
    return status;
  }
  find_identity(self);
  *out = self;
  return PQ_OK;
}

pq_store *pq_store_retain(pq_store *store) {
  __atomic_fetch_add(&store->references, 1, __ATOMIC_RELAXED);
  return store;
}

void pq_store_release(pq_store *store) {
  if (!store || __atomic_sub_fetch(&store->references, 1, __ATOMIC_ACQ_REL) > 0) return;
  while (store->regions) {
    bucket_region *first = store->regions;
    store->regions = first->next;
    pq_free(first);
  }
  pq_aws_free(&store->aws);
  pq_roots_free(&store->roots);
  pq_free(store->user);
  pq_free(store->password);
  pq_free(store->query);
  pq_free(store->ca_file);
  pq_free(store);
}

static bucket_region *find_region(const pq_store *store, const char *url) {
  bucket_region *at = store->regions;
  while (at && !pq_url_same_origin(at->url, url)) at = at->next;
  return at;
}

const char *pq_store_region(const pq_store *store, const char *url) {
  const bucket_region *known = find_region(store, url);
  return known ? known->region : pq_aws_region(&store->aws);
}

pq_status pq_store_learn_region(pq_store *store, const char *url, const char *region,
                                pq_error *error) {
  bucket_region *known = find_region(store, url);
  if (!known) {
    known = pq_malloc(sizeof *known + strlen(url) + 1);
    if (!known) return pq_no_memory(error);
    (void)stpcpy(known->url, url);
    known->next = store->regions;
    store->regions = known;
  }
  (void)stpcpy(known->region, region);
  return PQ_OK;
}

char *pq_store_address(const pq_store *store, const char *url, const char *query) {
  if (store->is_s3) return pq_aws_url(&store->aws, pq_store_region(store, url), url, query);
  char *address = pq_malloc(3 * strlen(url) + (store->query ? strlen(store->query) : 0) + 2);
  if (!address) return NULL;
  char *end = pq_percent_encode(address, url, URL_BYTES);
  if (store->query) (void)stpcpy(stpcpy(end, "?"), store->query);
  return address;
}

uint32_t pq_store_tail_size(const pq_store *store) {
  uint32_t size = __atomic_load_n(&store->tail_size, __ATOMIC_RELAXED);
  return size ? size : FIRST_TAIL;
}

/* It rises at once and falls slowly, since a second request costs more than a few more bytes. */
void pq_store_note_footer(pq_store *store, uint32_t size) {
  uint32_t before = __atomic_load_n(&store->tail_size, __ATOMIC_RELAXED);
  uint32_t wanted = PQ_MIN(size + size / 8 + TAIL_MARGIN, LARGEST_TAIL);
  __atomic_store_n(&store->tail_size, PQ_MAX(wanted, before - before / 16), __ATOMIC_RELAXED);
}
