#include "io/remote/aws.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/locator.h"
#include "io/remote/profile.h"
#include "io/roots.h"
#include "io/url.h"

#define HOST_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"

enum { READ_SIZE = 16 << 10, LARGEST_FILE = 16 << 20, LONGEST_LABEL = 63 };

static const char *variable(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

/* Gives 0 or an errno value. */
static int read_all(int descriptor, char **out) {
  for (size_t size = 0, capacity = 0; size <= LARGEST_FILE;) {
    if (!pq_grow((void *)out, &capacity, size + READ_SIZE + 1, 1)) return ENOMEM;
    ssize_t got = read(descriptor, *out + size, READ_SIZE);
    if (got < 0) return errno;
    size += (size_t)got;
    (*out)[size] = '\0';
    if (got == 0) return 0;
  }
  return EFBIG;
}

/* *out stays NULL if there is no such file. */
static pq_status read_file(const char *name, const char *usual, char **out, pq_error *error) {
  pq_locator file;
  pq_status status = pq_locator_parse(variable(name) ? variable(name) : usual, &file, error);
  int code = 0;
  if (status == PQ_OK) {
    int descriptor = open(file.path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    code = descriptor < 0 ? errno : read_all(descriptor, out);
    if (descriptor >= 0) close(descriptor);
  }
  if (status == PQ_IO) status = PQ_OK; /* there is no home folder */
  if (code == ENOMEM) {
    status = pq_no_memory(error);
  } else if (code != 0 && code != ENOENT && code != ENOTDIR) {
    status = pq_fail(error, PQ_EXHAUSTED, "cannot read %s", file.path);
    pq_error_add_cause(error, code);
  }
  pq_locator_free(&file);
  return status;
}

typedef struct loader {
  pq_profile_section sections[3]; /* those of the profile, the one that counts most first */
  bool is_short;                  /* of memory */
} loader;

/* These set *out only if it is still NULL. */
static void take_variable(loader *self, const char *name, char **out) {
  if (*out || !variable(name)) return;
  *out = pq_strdup(variable(name));
  self->is_short |= !*out;
}

static void take_from(loader *self, const pq_profile_section *section, const char *parent,
                      const char *key, char **out) {
  size_t size = 0;
  const char *value = *out ? NULL : pq_profile_find(section, parent, key, &size);
  if (!value) return;
  *out = pq_strndup(value, size);
  self->is_short |= !*out;
}

static void take_key(loader *self, const char *parent, const char *key, char **out) {
  for (size_t i = 0; i < PQ_COUNT(self->sections); i++)
    take_from(self, &self->sections[i], parent, key, out);
}

/* The key, its secret and its token come from one place. */
static void take_credentials(loader *self, pq_aws *out) {
  static const char *const other_logins[] = {"role_arn", "sso_session", "sso_start_url",
                                             "credential_process"};
  take_variable(self, "AWS_ACCESS_KEY_ID", &out->key_id);
  take_variable(self, "AWS_SECRET_ACCESS_KEY", &out->secret);
  if (out->key_id || out->secret) take_variable(self, "AWS_SESSION_TOKEN", &out->token);
  for (size_t i = 0; !out->key_id && !out->secret && i < PQ_COUNT(self->sections); i++) {
    const pq_profile_section *section = &self->sections[i];
    take_from(self, section, "", "aws_access_key_id", &out->key_id);
    take_from(self, section, "", "aws_secret_access_key", &out->secret);
    if (out->key_id) take_from(self, section, "", "aws_session_token", &out->token);
    size_t size = 0;
    for (size_t k = 0; k < PQ_COUNT(other_logins); k++) {
      if (pq_profile_find(section, "", other_logins[k], &size)) out->other_login = other_logins[k];
    }
  }
}

static void take_settings(loader *self, pq_aws *out) {
  take_variable(self, "AWS_REGION", &out->region);
  take_variable(self, "AWS_DEFAULT_REGION", &out->region);
  take_key(self, "", "region", &out->region);
  take_variable(self, "AWS_CA_BUNDLE", &out->ca_file);
  take_key(self, "", "ca_bundle", &out->ca_file);
  take_key(self, "s3", "addressing_style", &out->style);

  char *services = NULL;
  take_variable(self, "AWS_ENDPOINT_URL_S3", &out->endpoint);
  take_variable(self, "AWS_ENDPOINT_URL", &out->endpoint);
  take_key(self, "", "services", &services);
  pq_profile_section section = {self->sections[1].text, "services", services};
  if (services) take_from(self, &section, "s3", "endpoint_url", &out->endpoint);
  take_key(self, "", "endpoint_url", &out->endpoint);
  pq_free(services);
}

static bool is_one_word(const char *text) {
  while (text && *text > ' ' && *text <= '~') text++;
  return !text || !*text;
}

static pq_status check(const pq_aws *aws, pq_error *error) {
  if (!aws->key_id != !aws->secret) {
    return pq_fail(error, PQ_INVALID, "the AWS credentials have no %s",
                   aws->key_id ? "secret access key" : "access key ID");
  }
  if (!is_one_word(aws->key_id) || !is_one_word(aws->token)) {
    return pq_fail(error, PQ_INVALID,
                   "the AWS access key ID or session token has a space or an odd character in it");
  }
  if (aws->region && !pq_aws_is_region(aws->region))
    return pq_fail(error, PQ_INVALID, "\"%s\" is not an AWS region", aws->region);
  const char *endpoint = aws->endpoint;
  if (endpoint && (!pq_is_url(endpoint) || pq_url_is_s3(endpoint) || strpbrk(endpoint, "@?#"))) {
    return pq_fail(error, PQ_INVALID,
                   "the AWS endpoint must be a plain URL, such as https://s3.example.com:9000");
  }
  return PQ_OK;
}

static pq_status take_all(const char *credentials, const char *config, pq_aws *out,
                          pq_error *error) {
  const char *name = variable("AWS_PROFILE");
  if (!name) name = variable("AWS_DEFAULT_PROFILE");
  if (!name) name = "default";
  bool is_default = strcmp(name, "default") == 0;
  loader self = {
      {{credentials, "", name}, {config, "profile", name}, {is_default ? config : "", "", name}},
      false};
  if (!is_default && !pq_profile_exists(&self.sections[0]) && !pq_profile_exists(&self.sections[1]))
    return pq_fail(error, PQ_INVALID, "there is no AWS profile \"%s\"", name);
  take_credentials(&self, out);
  take_settings(&self, out);
  return self.is_short ? pq_no_memory(error) : check(out, error);
}

pq_status pq_aws_load(pq_aws *out, pq_error *error) {
  *out = (pq_aws){0};
  char *credentials = NULL;
  char *config = NULL;
  pq_status status =
      read_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", &credentials, error);
  if (status == PQ_OK) status = read_file("AWS_CONFIG_FILE", "~/.aws/config", &config, error);
  if (status == PQ_OK)
    status = take_all(credentials ? credentials : "", config ? config : "", out, error);
  pq_free(credentials);
  pq_free(config);
  return status;
}

void pq_aws_free(pq_aws *aws) {
  char *texts[] = {aws->key_id,   aws->secret,  aws->token, aws->region,
                   aws->endpoint, aws->ca_file, aws->style};
  for (size_t i = 0; i < PQ_COUNT(texts); i++) pq_free(texts[i]);
  *aws = (pq_aws){0};
}

bool pq_aws_is_region(const char *text) {
  size_t size = strspn(text, HOST_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
  return size > 0 && size < PQ_REGION_SIZE && !text[size];
}

/* A bucket with a dot in its name would not match the certificate of the host. Other stores than
 * AWS seldom have a host for each bucket. */
static bool is_in_host(const pq_aws *aws, const char *bucket, size_t size) {
  if (strspn(bucket, HOST_BYTES) != size || size > LONGEST_LABEL) return false;
  const char *style = aws->style ? aws->style : "auto";
  return strcmp(style, "virtual") == 0 || (strcmp(style, "path") != 0 && !aws->endpoint);
}

/* The key is encoded as a signature needs it, since older versions of libcurl sign it as it is. */
char *pq_aws_url(const pq_aws *aws, const char *region, const char *s3_url, const char *query) {
  char usual[sizeof "https://s3..amazonaws.com.cn" + PQ_REGION_SIZE];
  (void)snprintf(usual, sizeof usual, "https://s3.%s.amazonaws.com%s", region,
                 strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
  const char *endpoint = aws->endpoint ? aws->endpoint : usual;
  const char *bucket = s3_url + pq_url_scheme_size(s3_url);
  size_t bucket_size = strcspn(bucket, "/");
  char *url = pq_malloc(strlen(endpoint) + 3 * strlen(bucket) + (query ? strlen(query) : 0) + 4);
  if (!url) return NULL;

  size_t scheme = pq_url_scheme_size(endpoint);
  char *at = mempcpy(url, endpoint, scheme);
  const char *path = bucket;
  if (is_in_host(aws, bucket, bucket_size)) {
    at = stpcpy(mempcpy(at, bucket, bucket_size), ".");
    path += bucket_size + (bucket[bucket_size] == '/');
  }
  at = stpcpy(at, endpoint + scheme);
  if (at[-1] != '/') *at++ = '/';
  at = pq_percent_encode(at, path, "-._~/");
  if (query) (void)stpcpy(stpcpy(at, "?"), query);
  return url;
}
