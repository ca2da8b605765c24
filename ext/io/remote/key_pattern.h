/* A folder or a glob, matched against the keys of an object store by the rules for local paths. */
#ifndef PQ_IO_REMOTE_KEY_PATTERN_H
#define PQ_IO_REMOTE_KEY_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

enum { PQ_MOST_PATTERN_PARTS = 62 };

/* Both take the part of a pattern, and of a key, that lies below one folder. A pattern that is
 * empty or ends with a slash goes on as "**". It has no more than PQ_MOST_PATTERN_PARTS parts. */
bool pq_key_matches(const char *pattern, const char *key);

typedef enum pq_key_reach {
  PQ_REACH_NONE, /* no key that starts so can match */
  PQ_REACH_SOME,
  PQ_REACH_DEEP, /* keys at any depth can */
} pq_key_reach;

/* The prefix is taken up to its last slash. */
pq_key_reach pq_prefix_reach(const char *pattern, const char *prefix);

#endif
