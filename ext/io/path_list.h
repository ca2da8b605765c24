/* A list of files, as io/paths.h finds them. */
#ifndef PQ_IO_PATH_LIST_H
#define PQ_IO_PATH_LIST_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pq_paths {
  const char **items; /* in byte order, no two alike; they point into `block` */
  uint32_t count;
  bool has_folder_links; /* below the folder that all share there may be a link, or a ".." */
  bool has_file_links;   /* one of the files may itself be a symbolic link */
  char *block;

  /* Only for URLs. */
  struct pq_store *store;
  struct pq_listed_object *objects; /* for each item */
  /* In a sample: the folders that were not listed. They follow the files in `items`. */
  uint32_t folder_count;
} pq_paths;

#endif
