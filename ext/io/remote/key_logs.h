/* io/table_log.h for an object store: a log is known by the keys that have been listed. */
#ifndef PQ_IO_REMOTE_KEY_LOGS_H
#define PQ_IO_REMOTE_KEY_LOGS_H

#include "io/path_list.h"
#include "io/remote/key_tree.h"

/* Start to list the logs that the folders above the tree's sources could have. */
pq_status pq_key_logs_ask_above(pq_key_tree *tree, const pq_roots *roots, pq_error *error);

/* Whether a listed folder, whose key ends with a slash, could be a log by what is inside it. */
bool pq_key_logs_need_inside(const char *folder);

/* Fail if one of the paths lies below a folder that the tree shows to have a log. */
pq_status pq_key_logs_check(const pq_key_tree *tree, const pq_paths *paths, const char *asked,
                            pq_error *error);

#endif
