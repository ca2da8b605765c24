/* Hive partitions: the `key=value` folders of a path, with both sides percent-encoded. */
#ifndef PQ_CATALOG_HIVE_H
#define PQ_CATALOG_HIVE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct pq_hive_pair {
  char key[NAME_MAX + 1]; /* not empty */
  uint8_t text[NAME_MAX + 1];
  uint32_t size; /* of the text, which may hold NULs */
  bool is_null;  /* the value, before decoding, is Hive's marker for a null */
  /* The value, before decoding, is "NULL" or empty, which is how other writers spell a null. */
  bool is_blank;
} pq_hive_pair;

/* Read the next pair from *path on, and move past it. False if there is none. */
bool pq_hive_next(const char **path, pq_hive_pair *out);

/* Whether the path has some key twice, in any letter case. */
bool pq_hive_repeats(const char *path);

/* The innermost pair of `path` with this key, in any letter case. */
bool pq_hive_find(const char *path, const char *key, pq_hive_pair *out);

#endif
