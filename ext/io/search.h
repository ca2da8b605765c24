/* What a listing of files is asked for. io/paths.h makes the listing. */
#ifndef PQ_IO_SEARCH_H
#define PQ_IO_SEARCH_H

#include <stdint.h>

#include "base/watch.h"
#include "io/locator.h"
#include "io/roots.h"

enum { PQ_MAX_FILES = 1 << 23 }; /* a rowid has 23 bits for the file */

/* What to do with files that belong to a Delta table or the like: see io/table_log.h. */
typedef enum pq_table_log { PQ_TABLE_LOG_ERROR, PQ_TABLE_LOG_IGNORE } pq_table_log;

typedef enum pq_folder_choice {
  PQ_FOLDER_DROP,  /* no file below it is wanted */
  PQ_FOLDER_KEEP,  /* all are */
  PQ_FOLDER_SPLIT, /* that depends on the folders in it */
} pq_folder_choice;

typedef struct pq_search {
  pq_locator locator; /* borrowed */
  const pq_roots *roots;
  pq_table_log table_log;
  const pq_watch *watch;

  /* The rest is only heeded for URLs, where each look costs a request. */
  bool looks_for_logs; /* also in places that the listing itself does not show */
  bool may_sample;     /* the first files and the names of partitions are enough */
  uint32_t tail_size;  /* as an earlier search's store came to have it, or 0 */
  /* NULL, or where to keep what is listed for the next search of this path. It starts as NULL. */
  struct pq_key_tree **tree;
  /* NULL, or asked of folders, whose URLs end with a slash. */
  pq_folder_choice (*test)(void *context, const char *folder);
  void *context;
} pq_search;

#endif
