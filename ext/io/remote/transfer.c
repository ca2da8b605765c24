/* Redirects are followed here and not by libcurl, so that each is checked before anything is sent.
 * Messages hold none of the server's own words but for S3's code of an error. */
#include "io/remote/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/mix.h"
#include "io/remote/s3_xml.h"
#include "io/url.h"

/* The hash of an empty body, which S3 wants and libcurl before 8.0 does not add. */
#define EMPTY_BODY \
  "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum {
  MOST_REDIRECTS = 8,
  FIRST_PAUSE_MS = 100,
  LONGEST_PAUSE_MS = 20000,
  MILLISECOND = 1000000,
  BUFFER_SIZE = 256 << 10,
};

typedef enum verdict { FINISHED, RETRY, REDIRECT } verdict;

static void note_progress(pq_transfer *self) {
  self->due_ns = pq_now_ns() + (uint64_t)self->request->store->timeout_ms * MILLISECOND;
}

static bool is_success(const pq_response *response) {
  return response->status == 200 || response->status == 206;
}

static size_t take_header(char *line, size_t one, size_t size, void *context) {
  (void)one;
  pq_transfer *self = context;
  note_progress(self);
  pq_response_take_line(&self->response, line, size);
  return size;
}

static void begin(pq_transfer *self) {
  pq_request *request = self->request;
  if (self->has_begun) return;
  self->has_begun = true;
  request->status = request->receiver->begin(request, &self->response, &request->error);
}

/* To take fewer bytes than were offered ends the attempt. */
static size_t take_body(char *bytes, size_t one, size_t size, void *context) {
  (void)one;
  pq_transfer *self = context;
  pq_request *request = self->request;
  note_progress(self);
  if (!is_success(&self->response)) {
    size_t kept = PQ_MIN(size, sizeof self->fault - self->fault_size);
    memcpy(self->fault + self->fault_size, bytes, kept);
    self->fault_size += kept;
    return kept;
  }
  begin(self);
  if (request->status == PQ_OK)
    request->status = request->receiver->write(request, (uint8_t *)bytes, size, &request->error);
  return request->status == PQ_OK && !request->is_satisfied ? size : 0;
}

static bool add_header(pq_transfer *self, const char *start, const char *rest) {
  char *line = pq_malloc(strlen(start) + strlen(rest) + 1);
  if (line) (void)stpcpy(stpcpy(line, start), rest);
  struct curl_slist *longer = line ? pq_curl.slist_append(self->headers, line) : NULL;
  pq_free(line);
  if (longer) self->headers = longer;
  return longer != NULL;
}

#define SET(option, value) (pq_curl.easy_setopt(self->handle, CURLOPT_##option, value) == CURLE_OK)

static bool sign(pq_transfer *self) {
  const pq_store *store = self->request->store;
  const pq_aws *aws = &store->aws;
  char scope[sizeof "aws:amz::s3" + PQ_REGION_SIZE];
  (void)stpcpy(self->region, pq_store_region(store, self->request->url));
  (void)snprintf(scope, sizeof scope, "aws:amz:%s:s3", self->region);
  if (!aws->key_id) return true;
  return SET(AWS_SIGV4, scope) && SET(USERNAME, aws->key_id) && SET(PASSWORD, aws->secret) &&
         add_header(self, EMPTY_BODY, "") &&
         (!aws->token || add_header(self, "x-amz-security-token: ", aws->token));
}

static bool log_in(pq_transfer *self) {
  const pq_store *store = self->request->store;
  if (!store->user || !pq_url_same_origin(self->address, self->request->url)) return true;
  return SET(USERNAME, store->user) && SET(PASSWORD, store->password);
}

/* HTTP/2 would put all transfers on one connection, and stores limit the speed of each. */
static bool set_options(pq_transfer *self) {
  const pq_request *request = self->request;
  const pq_store *store = request->store;
#if LIBCURL_VERSION_NUM >= 0x075700
  (void)SET(QUICK_EXIT, 1L); /* dropping an attempt is not to wait for a name server */
#endif
  return SET(URL, self->address) && SET(PRIVATE, self) && SET(NOSIGNAL, 1L) &&
         SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(USERAGENT, "parquet_gpu") &&
         SET(BUFFERSIZE, (long)BUFFER_SIZE) && SET(ERRORBUFFER, self->detail) &&
         SET(HEADERFUNCTION, take_header) && SET(HEADERDATA, self) &&
         SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, self) &&
         (!store->ca_file || SET(CAINFO, store->ca_file)) &&
         (!*request->range || SET(RANGE, request->range)) &&
         (!request->condition || add_header(self, request->condition, "")) &&
         (store->is_s3 ? sign(self) : log_in(self)) && SET(HTTPHEADER, self->headers);
}

bool pq_transfer_start(pq_transfer *self, CURLM *multi) {
  pq_request *request = self->request;
  self->response = (pq_response){0};
  self->has_begun = request->is_satisfied = false;
  self->fault_size = 0;
  request->status = PQ_OK;
  note_progress(self);
  self->address = request->target ? pq_strdup(request->target)
                                  : pq_store_address(request->store, request->url, request->query);
  self->handle = self->address ? pq_curl.easy_init() : NULL;
  if (self->handle && set_options(self) &&
      pq_curl.multi_add_handle(multi, self->handle) == CURLM_OK) {
    return true;
  }
  pq_transfer_drop(self, multi);
  request->status = pq_no_memory(&request->error);
  return false;
}

void pq_transfer_drop(pq_transfer *self, CURLM *multi) {
  if (self->handle) {
    (void)pq_curl.multi_remove_handle(multi, self->handle);
    pq_curl.easy_cleanup(self->handle);
  }
  pq_curl.slist_free_all(self->headers);
  pq_free(self->address);
  self->handle = NULL;
  self->headers = NULL;
  self->address = NULL;
}

/* ---- Judging an attempt */

#define FAIL(verdict, ...) \
  (self->request->status = pq_fail(&self->request->error, PQ_EXHAUSTED, __VA_ARGS__), (verdict))

static verdict lack_memory(pq_transfer *self) {
  self->request->status = pq_no_memory(&self->request->error);
  return FINISHED;
}

/* libcurl's detail is shown only where it names no more than a host. */
static verdict judge_code(pq_transfer *self, CURLcode code) {
  const char *words = pq_curl.easy_strerror(code);
  const char *detail = *self->detail ? self->detail : words;
  switch (code) {
    case CURLE_OUT_OF_MEMORY:
      return lack_memory(self);
    case CURLE_OPERATION_TIMEDOUT:
      return FAIL(RETRY, "timed out: the server sent nothing for %u ms",
                  self->request->store->timeout_ms);
    case CURLE_PARTIAL_FILE:
      return FAIL(RETRY, "the server's answer was cut short");
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
      return FAIL(RETRY, "the connection was dropped");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return FAIL(RETRY, "cannot connect: %s", detail);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return FAIL(FINISHED, "the server's certificate cannot be verified: %s", detail);
    default:
      return FAIL(FINISHED, "the request failed: %s", words);
  }
}

static size_t host_size(const char *host) { return strcspn(host, *host == '[' ? "]" : ":/?#"); }

static bool is_same_host(const char *left, const char *right) {
  left += pq_url_scheme_size(left);
  right += pq_url_scheme_size(right);
  return host_size(left) == host_size(right) && strncasecmp(left, right, host_size(left)) == 0;
}

static bool is_secure(const char *url) { return pq_url_scheme_size(url) == strlen("https://"); }

/* libcurl puts our user and password into a location that was relative, so any are taken out. */
static verdict redirect(pq_transfer *self, const char *location) {
  pq_request *request = self->request;
  const pq_store *store = request->store;
  if (!pq_is_url(location) || pq_url_is_s3(location))
    return FAIL(FINISHED, "the server redirects to something other than an HTTP URL");
  pq_free(request->target);
  char *target = request->target = pq_strdup(location);
  if (!target) return lack_memory(self);
  const char *sign = memrchr(target, '@', pq_url_origin_size(target));
  if (sign) memmove(target + pq_url_scheme_size(target), sign + 1, strlen(sign + 1) + 1);

  if (is_secure(self->address) && !is_secure(target))
    return FAIL(FINISHED, "the server redirects from https to http");
  if (store->query && !is_same_host(target, request->url) &&
      pq_url_reveals_query(target, store->query)) {
    return FAIL(FINISHED, "the server redirects to %.*s with the URL's query, which may be secret",
                (int)pq_url_origin_size(target), target);
  }
  if (!pq_roots_allow_url(&store->roots, target))
    return FAIL(FINISHED, "the server redirects outside the URLs that the roots setting allows");
  return REDIRECT;
}

static const char *reason_for(unsigned status) {
  switch (status) {
    case 401:
    case 403:
      return "access is denied";
    case 404:
    case 410:
      return "not found";
    case 429:
      return "the server has too many requests";
    default:
      return status >= 500   ? "the server failed"
             : status >= 400 ? "the server refused the request"
             : status >= 300 ? "the server redirects, and cannot be followed"
                             : "the server's answer makes no sense";
  }
}

static void add_advice(pq_request *request) {
  const pq_aws *aws = &request->store->aws;
  pq_error *error = &request->error;
  if (request->http_status != 403 || !request->store->is_s3 || aws->key_id) return;
  if (aws->other_login) {
    pq_error_set(error,
                 "%s; the AWS profile's %s is not supported, so the request was not signed: put "
                 "keys in the environment, as `aws configure export-credentials` gives them",
                 error->message, aws->other_login);
  } else {
    pq_error_set(error, "%s; no AWS credentials were found, so the request was not signed",
                 error->message);
  }
}

static verdict refuse(pq_transfer *self, const char *code) {
  pq_request *request = self->request;
  unsigned status = request->http_status;
  pq_error_set(&request->error, "%s (HTTP %u%s%s)", reason_for(status), status, *code ? ", " : "",
               code);
  add_advice(request);
  bool is_missing = status == 404 || status == 410;
  bool is_denied = status == 403 && (!*code || strcmp(code, "AccessDenied") == 0);
  request->status = is_missing || is_denied ? PQ_IO : PQ_EXHAUSTED;
  if (request->status == PQ_IO) request->error.system_code = is_missing ? ENOENT : EACCES;
  bool may_pass = (status >= 500 && status != 501) || status == 429 || status == 408 ||
                  strcmp(code, "RequestTimeout") == 0 || strcmp(code, "SlowDown") == 0;
  return may_pass ? RETRY : FINISHED;
}

/* S3 is never followed to another address. It says which region to ask instead. */
static verdict judge_status(pq_transfer *self) {
  pq_request *request = self->request;
  const pq_response *response = &self->response;
  pq_s3_fault fault;
  request->http_status = response->status;
  if (!pq_s3_fault_parse(self->fault, self->fault_size, &fault)) return lack_memory(self);
  if (request->condition && (response->status == 412 || response->status == 416)) {
    request->status = pq_fail_object_changed(&request->error);
    return FINISHED;
  }
  const char *region = *response->region ? response->region : fault.region;
  if (request->store->is_s3 && *region && strcmp(region, self->region) != 0 &&
      response->status / 100 != 5 && response->status != 404) {
    request->status = pq_store_learn_region(request->store, request->url, region, &request->error);
    return request->status == PQ_OK ? REDIRECT : FINISHED;
  }
  const char *target = NULL;
  if (!request->store->is_s3 && response->status / 100 == 3)
    (void)pq_curl.easy_getinfo(self->handle, CURLINFO_REDIRECT_URL, &target);
  return target ? redirect(self, target) : refuse(self, fault.code);
}

static verdict judge(pq_transfer *self, CURLcode code) {
  pq_request *request = self->request;
  if (code == CURLE_OK && is_success(&self->response)) begin(self);
  if (request->status != PQ_OK || request->is_satisfied) return FINISHED;
  if (code != CURLE_OK && self->fault_size < sizeof self->fault) return judge_code(self, code);
  if (!is_success(&self->response)) return judge_status(self);
  return request->missing > 0 ? judge_code(self, CURLE_PARTIAL_FILE) : FINISHED;
}

/* The pause doubles with each failure, and half of it is random, so that requests which failed
 * together do not come back together. */
static uint64_t pause_ms(const pq_transfer *self) {
  uint64_t most = (uint64_t)FIRST_PAUSE_MS << PQ_MIN(self->failures - 1, 16);
  uint64_t pause = most / 2 + pq_mix(0, pq_now_ns()) % (most / 2);
  uint64_t asked = PQ_MIN(self->response.retry_after, LONGEST_PAUSE_MS) * 1000;
  return PQ_MIN(PQ_MAX(pause, asked), LONGEST_PAUSE_MS);
}

bool pq_transfer_finish(pq_transfer *self, CURLM *multi, CURLcode code) {
  pq_request *request = self->request;
  verdict next = judge(self, code);
  pq_transfer_drop(self, multi);
  self->due_ns = 0;
  if (next == REDIRECT && ++self->redirects > MOST_REDIRECTS) {
    next = FAIL(FINISHED, "the server redirects more than %d times", MOST_REDIRECTS);
  } else if (next == RETRY && ++self->failures < request->store->most_attempts) {
    self->due_ns = pq_now_ns() + pause_ms(self) * MILLISECOND;
  } else if (next == RETRY && self->failures > 1) {
    next = FAIL(FINISHED, "%s; gave up after %u attempts", request->error.message, self->failures);
  } else if (next == RETRY) {
    next = FINISHED;
  }
  return next == FINISHED;
}
