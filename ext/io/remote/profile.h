/* The text of AWS's config and credentials files. Besides `key = value` under `[section]`, they
 * have keys with no value, whose own keys follow on lines that are indented further:
 *
 *     [services local]
 *     s3 =
 *       endpoint_url = http://localhost:9000 */
#ifndef PQ_IO_REMOTE_PROFILE_H
#define PQ_IO_REMOTE_PROFILE_H

#include <stdbool.h>
#include <stddef.h>

/* The section [name], or with a kind such as "profile", [kind name]. */
typedef struct pq_profile_section {
  const char *text; /* of the whole file */
  const char *kind, *name;
} pq_profile_section;

bool pq_profile_exists(const pq_profile_section *section);

/* The last value of a key, within the text, or NULL. `parent` is "", or such as "s3". */
const char *pq_profile_find(const pq_profile_section *section, const char *parent, const char *key,
                            size_t *size);

#endif
