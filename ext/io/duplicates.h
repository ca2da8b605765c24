/* Paths of one listing that symbolic links lead to the same file. Hard links are not duplicates:
 * they look like copies, and programs that save space turn copies into them. */
#ifndef PQ_IO_DUPLICATES_H
#define PQ_IO_DUPLICATES_H

#include "base/watch.h"
#include "io/path_list.h"

/* Keep one path to each file: that with the fewest links, and then the first.
 *
 * Stores such as git-annex turn equal files of different partitions into links to one. Those hold
 * different rows, so file links under different key=value folders are all kept, unless the listing
 * has a more direct path. */
pq_status pq_duplicates_drop(pq_paths *paths, const pq_watch *watch, pq_error *error);

#endif
