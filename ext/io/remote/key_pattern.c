/* A state is the number of a part of the pattern that the next name may have to match. All possible
 * states are followed at once, so the work is bounded however many `**` there are. */
#include "io/remote/key_pattern.h"

#include <stdint.h>
#include <string.h>

#include "io/glob.h"

enum { LONGEST_NAME = 1024 }; /* as that of a whole key */

/* Amazon EMR marks a folder with an empty object whose name ends so. */
#define FOLDER_MARK "_$folder$"

typedef struct parts {
  const char *items[PQ_MOST_PATTERN_PARTS + 1];
  unsigned count;
} parts;

static parts split(const char *pattern) {
  parts all = {.count = 0};
  for (const char *at = pattern; at && all.count <= PQ_MOST_PATTERN_PARTS; at = strchr(at, '/')) {
    at += all.count > 0;
    all.items[all.count++] = *at ? at : "**";
  }
  return all;
}

static uint64_t bit(unsigned state) { return UINT64_C(1) << state; }

/* `**` may stand for no folder. */
static uint64_t widen(const parts *all, uint64_t states) {
  for (unsigned i = 0; i + 1 < all->count; i++) {
    if (states & bit(i) && pq_glob_is_deep(all->items[i])) states |= bit(i + 1);
  }
  return states;
}

/* Follow the folders of *key, and leave it at the name after them. */
static uint64_t enter_folders(const parts *all, const char **key) {
  uint64_t states = widen(all, 1);
  for (const char *slash; states && (slash = strchr(*key, '/')); *key = slash + 1) {
    char name[LONGEST_NAME + 1];
    if (slash - *key > LONGEST_NAME) return 0;
    *(char *)mempcpy(name, *key, (size_t)(slash - *key)) = '\0';
    uint64_t next = 0;
    for (unsigned i = 0; i < all->count; i++) {
      if (states & bit(i) && pq_glob_takes(all->items[i], name, false))
        next |= bit(pq_glob_is_deep(all->items[i]) ? i : i + 1);
    }
    states = widen(all, next & (bit(all->count) - 1));
  }
  return states;
}

bool pq_key_matches(const char *pattern, const char *key) {
  parts all = split(pattern);
  if (!(enter_folders(&all, &key) & bit(all.count - 1))) return false;
  const char *mark = strstr(key, FOLDER_MARK);
  bool is_folder = !*key || (mark && !mark[strlen(FOLDER_MARK)]);
  return !is_folder && pq_glob_takes(all.items[all.count - 1], key, true);
}

pq_key_reach pq_prefix_reach(const char *pattern, const char *prefix) {
  parts all = split(pattern);
  uint64_t states = enter_folders(&all, &prefix);
  for (unsigned i = 0; i < all.count; i++) {
    if (states & bit(i) && pq_glob_is_deep(all.items[i])) return PQ_REACH_DEEP;
  }
  return states ? PQ_REACH_SOME : PQ_REACH_NONE;
}
