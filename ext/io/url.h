/* The text of s3://, https:// and http:// URLs. Nothing here allocates or touches the network. */
#ifndef PQ_IO_URL_H
#define PQ_IO_URL_H

#include <stdbool.h>
#include <stddef.h>

/* The bytes of the "s3://", "https://" or "http://" that the text starts with, in any letter case;
 * else 0. */
size_t pq_url_scheme_size(const char *text);

static inline bool pq_is_url(const char *text) { return pq_url_scheme_size(text) > 0; }

bool pq_url_is_s3(const char *url);

/* The bytes of a URL before its path: the scheme, and the host and port or the bucket. */
size_t pq_url_origin_size(const char *url);

bool pq_url_same_origin(const char *left, const char *right);

/* Whether a server could take part of the URL's path for "..", however that is escaped. */
bool pq_url_climbs(const char *url);

/* Whether a URL holds another's query, or a parameter of it that is named like a secret, such as
 * X-Amz-Signature or access_token. Escapes make no difference. */
bool pq_url_reveals_query(const char *url, const char *query);

/* Percent-encode all but letters, digits and the bytes in `kept`, and add a NUL. `out` needs room
 * for three times the text. Gives the place of the NUL. */
char *pq_percent_encode(char *out, const char *text, const char *kept);

/* Decode in place. Returns false if that would make a NUL. A broken escape stays as it is. */
bool pq_percent_decode(char *text, bool plus_is_space);

#endif
