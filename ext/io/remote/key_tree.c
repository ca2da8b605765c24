#include "io/remote/key_tree.h"

#include "base/memory.h"

static void free_node(pq_key_node *node) {
  pq_s3_list_free(node->list);
  pq_free((void *)node->children);
  pq_free(node);
}

pq_status pq_key_tree_add(pq_key_tree *tree, const char *url, size_t size, pq_list_depth depth,
                          pq_key_node **out, pq_error *error) {
  pq_key_node *node = pq_calloc(1, sizeof *node);
  if (!node) return pq_no_memory(error);
  pq_status status = pq_s3_list_start(tree->store, url, size, depth, &node->list, error);
  if (status != PQ_OK) {
    free_node(node);
    return status;
  }
  node->is_for_logs = depth == PQ_LIST_SOME;
  node->next = tree->nodes;
  *out = tree->nodes = node;
  return PQ_OK;
}

/* What we may not list is no log, as with a local folder. An outage must not hide one. */
static bool is_refused(const pq_s3_list *list, pq_status status) {
  unsigned code = list->request.http_status;
  return status == PQ_IO || (status == PQ_EXHAUSTED && (code == 400 || code == 405 || code == 501));
}

pq_status pq_key_tree_finish(pq_key_tree *tree, pq_error *error) {
  for (bool has_more = true; has_more;) {
    has_more = false;
    for (pq_key_node *node = tree->nodes; node; node = node->next) {
      pq_s3_list *list = node->list;
      pq_status status = list->is_complete ? PQ_OK : pq_s3_list_advance(list, error);
      list->is_complete |= node->is_for_logs && is_refused(list, status);
      if (status != PQ_OK && !list->is_complete) {
        if (status != PQ_NO_MEMORY && status != PQ_STOPPED)
          pq_error_prefix(error, "%s/%s: cannot list the keys: ", list->bucket, list->prefix);
        return status;
      }
      has_more |= !list->is_complete;
    }
  }
  return PQ_OK;
}

void pq_key_tree_remove(pq_key_tree *tree, pq_key_node *node) {
  pq_key_node **link = &tree->nodes;
  while (*link != node) link = &(*link)->next;
  *link = node->next;
  free_node(node);
}

void pq_key_tree_free(pq_key_tree *tree) {
  if (!tree) return;
  while (tree->nodes) pq_key_tree_remove(tree, tree->nodes);
  for (size_t i = tree->source_count; i-- > 0;) {
    pq_key_source *source = &tree->sources[i];
    pq_object_free(source->object.ahead);
    pq_free((void *)source->object.etag);
    pq_free(source->refusal);
    pq_free(source->url);
  }
  pq_free(tree->sources);
  pq_store_release(tree->store);
  pq_free(tree);
}
