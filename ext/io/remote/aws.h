/* Credentials, region and endpoint, from AWS's environment variables and profile files. Nothing is
 * asked of any service or program. */
#ifndef PQ_IO_REMOTE_AWS_H
#define PQ_IO_REMOTE_AWS_H

#include <stdbool.h>

#include "base/error.h"

enum { PQ_REGION_SIZE = 64 };

/* A text that is not set is NULL. */
typedef struct pq_aws {
  char *key_id, *secret, *token;
  char *region, *endpoint, *ca_file;
  char *style;             /* "path", "virtual" or "auto": where the bucket's name goes */
  const char *other_login; /* a key of the profile, such as "role_arn", that is not followed */
} pq_aws;

/* The caller frees *out with pq_aws_free(), also after a failure. */
pq_status pq_aws_load(pq_aws *out, pq_error *error);
void pq_aws_free(pq_aws *aws);

static inline const char *pq_aws_region(const pq_aws *aws) {
  return aws->region ? aws->region : "us-east-1";
}

/* Whether the text can stand for a region in a host's name and in a signature. */
bool pq_aws_is_region(const char *text);

/* The https:// or http:// URL for an s3:// one, followed by `query` unless that is NULL. The caller
 * frees it. NULL if memory is short. */
char *pq_aws_url(const pq_aws *aws, const char *region, const char *s3_url, const char *query);

#endif
