#include "io/locator.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/glob.h"
#include "io/url.h"

#define FILE_SCHEME "file://"
#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define SCHEME_BYTES ALPHANUMERICS "+-"
#define NAME_BYTES ALPHANUMERICS "._-{,}"

static bool exists(const char *path, size_t size) {
  char start[PATH_MAX];
  struct stat facts;
  return size < sizeof start && snprintf(start, sizeof start, "%.*s", (int)size, path) > 0 &&
         lstat(start, &facts) == 0;
}

bool pq_path_is_literal(const char *path) {
  size_t plain = strcspn(path, PQ_GLOB_CHARACTERS);
  const char *slash = path[plain] ? memrchr(path, '/', plain) : NULL;
  return exists(path, slash ? (size_t)(slash - path) : strlen(path));
}

static pq_status join(const char *first, const char *second, pq_locator *out, pq_error *error) {
  out->path = pq_malloc(strlen(first) + strlen(second) + 1);
  if (!out->path) return pq_no_memory(error);
  (void)stpcpy(stpcpy(out->path, first), second);
  return PQ_OK;
}

static pq_status parse_home(const char *text, pq_locator *out, pq_error *error) {
  char room[PATH_MAX];
  struct passwd entry;
  struct passwd *found = NULL;
  const char *home = secure_getenv("HOME");
  if (!home || *home != '/') {
    (void)getpwuid_r(geteuid(), &entry, room, sizeof room, &found);
    home = found ? found->pw_dir : "";
  }
  if (*home != '/')
    return pq_fail(error, PQ_IO, "%s: the home folder is not known: set HOME", text);
  return join(home, text + (text[1] && home[strlen(home) - 1] == '/' ? 2 : 1), out, error);
}

static pq_status parse_file_url(const char *text, pq_locator *out, pq_error *error) {
  const char *path = text + strlen(FILE_SCHEME);
  if (strncasecmp(path, "localhost/", strlen("localhost/")) == 0) path += strlen("localhost");
  if (*path != '/') {
    return pq_fail(error, PQ_INVALID,
                   "%s: a file URL has three slashes and a whole path, as in file:///data/logs",
                   text);
  }
  pq_status status = join(path, "", out, error);
  if (status != PQ_OK || pq_percent_decode(out->path, false)) return status;
  return pq_fail(error, PQ_INVALID, "%s: a path cannot hold %%00", text);
}

static bool is_host(const char *at, const char *end) {
  size_t size = strspn(at, NAME_BYTES);
  if (*at == '[') {
    size = 1 + strspn(at + 1, "0123456789abcdefABCDEF:.");
    if (at[size++] != ']') return false;
  }
  if (size > 0 && at[size] == ':') size += 1 + strspn(at + size + 1, "0123456789");
  return size > 0 && at + size == end;
}

/* A faulty URL is not shown, since there is no telling which part of it is a secret. */
static pq_status check_url(const char *text, const char *host, const char *path, pq_error *error) {
  bool is_s3 = pq_url_is_s3(text);
  if (is_s3 && (host != text + pq_url_scheme_size(text) || strstr(path, "?s3_"))) {
    return pq_fail(error, PQ_INVALID,
                   "an s3:// URL cannot hold credentials or settings: put them in the AWS "
                   "environment variables or a profile");
  }
  if (is_s3 ? host < path && host + strspn(host, NAME_BYTES) == path : is_host(host, path))
    return PQ_OK;
  return pq_fail(error, PQ_INVALID, "the URL has no valid %s: write it as in %s",
                 is_s3 ? "bucket" : "host",
                 is_s3 ? "s3://bucket/folder/" : "https://example.com/file.parquet");
}

/* The three parts share one allocation. A fragment is dropped. */
static pq_status parse_url(const char *text, pq_locator *out, pq_error *error) {
  size_t scheme = pq_url_scheme_size(text);
  const char *path = text + pq_url_origin_size(text);
  const char *sign = memrchr(text, '@', (size_t)(path - text));
  const char *host = sign ? sign + 1 : text + scheme;
  const char *end = path + strcspn(path, pq_url_is_s3(text) ? "" : "?#");
  pq_status status = check_url(text, host, path, error);
  if (status != PQ_OK) return status;

  char *at = out->path = pq_calloc(strlen(text) + 3, 1);
  if (!at) return pq_no_memory(error);
  for (size_t i = 0; i < scheme; i++) *at++ = (char)(text[i] | 0x20);
  out->user = at = (char *)mempcpy(at, host, (size_t)(end - host)) + 1;
  if (sign) at = mempcpy(at, text + scheme, (size_t)(sign - text) - scheme);
  out->query = ++at;
  if (*end == '?') memcpy(at, end + 1, strcspn(end + 1, "#"));
  return PQ_OK;
}

/* The rest of such a URL is not shown, since it may hold a secret. */
static pq_status check_scheme(const char *text, pq_error *error) {
  size_t size = strspn(text, SCHEME_BYTES);
  if (size == 0 || strncmp(text + size, "://", strlen("://")) != 0 || exists(text, size + 1))
    return PQ_OK;
  return pq_fail(error, PQ_INVALID,
                 "%.*s:// URLs cannot be read: use s3://, https://, http:// or file://", (int)size,
                 text);
}

bool pq_locator_is_prefixed(const char *text) {
  bool is_home = text[0] == '~' && (text[1] == '/' || text[1] == '\0');
  bool is_file_url = strncasecmp(text, FILE_SCHEME, strlen(FILE_SCHEME)) == 0;
  return pq_is_url(text) || ((is_home || is_file_url) && !pq_path_is_literal(text));
}

pq_status pq_locator_parse(const char *text, pq_locator *out, pq_error *error) {
  *out = (pq_locator){.user = "", .query = ""};
  if (!pq_locator_is_prefixed(text)) {
    pq_status status = check_scheme(text, error);
    return status == PQ_OK ? join(text, "", out, error) : status;
  }
  if (pq_is_url(text)) return parse_url(text, out, error);
  return *text == '~' ? parse_home(text, out, error) : parse_file_url(text, out, error);
}

void pq_locator_free(pq_locator *locator) {
  pq_free(locator->path);
  *locator = (pq_locator){0};
}
