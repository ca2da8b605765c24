/* What has been listed of the buckets that one path names. Each prefix is listed once, and only
 * when a search comes to it, so all the searches of one tree agree with each other. */
#ifndef PQ_IO_REMOTE_KEY_TREE_H
#define PQ_IO_REMOTE_KEY_TREE_H

#include "io/remote/object.h"
#include "io/remote/s3_list.h"

typedef struct pq_key_node {
  struct pq_key_node *next; /* of all the tree's */
  pq_s3_list *list;
  struct pq_key_node **children; /* NULL, or for each of the list's entries: NULL until listed */
  bool is_for_logs;              /* it is listed only to look for a table's log, and may fail */
} pq_key_node;

/* One of the URLs that the path's braces spell. */
typedef struct pq_key_source {
  char *url;
  /* The bytes of the URL that are known to be no pattern. The pattern is what follows the last
   * slash among them. */
  size_t plain_size;
  bool is_glob;
  pq_key_node *root;
  bool is_object;
  pq_listed_object object; /* if it is one; the ETag is its own */
  /* Why the URL is not an object, if it was tried as one and that was refused; else NULL. */
  char *refusal;
} pq_key_source;

typedef struct pq_key_tree {
  pq_store *store;
  pq_key_source *sources;
  size_t source_count, source_capacity;
  pq_key_node *nodes;
} pq_key_tree;

/* Start to list the prefix that is the first `size` bytes of `url`. */
pq_status pq_key_tree_add(pq_key_tree *tree, const char *url, size_t size, pq_list_depth depth,
                          pq_key_node **out, pq_error *error);

/* Wait until every node is listed. Pages of different nodes are asked for at once. */
pq_status pq_key_tree_finish(pq_key_tree *tree, pq_error *error);

/* Free a node that has been listed. */
void pq_key_tree_remove(pq_key_tree *tree, pq_key_node *node);

void pq_key_tree_free(pq_key_tree *tree); /* accepts NULL */

#endif
