#include "plan/shards/cut.h"

#include "catalog/manifest.h"

#define TWICE "is read more than once"
#define NULLABLE "is on the side of an outer join that may be NULL"
#define IN_SUBQUERY "is in a subquery of an expression, which does not group its rows"

pq_query *pq_find_parent(const pq_query *root, const pq_query *child) {
  for (uint32_t i = 0; i < root->query_count; i++) {
    for (uint32_t k = 0; k < root->all[i]->child_count; k++) {
      if (root->all[i]->children[k] == child) return root->all[i];
    }
  }
  return NULL;
}

/* Of tables that are equally large, the same one wins in a plan and in its cautious plan. */
static pq_query *find_largest(const pq_query *root) {
  pq_query *largest = NULL;
  uint64_t most = 0;
  for (uint32_t i = 0; i < root->query_count; i++) {
    pq_query *query = root->all[i];
    if (query->source != PQ_SOURCE_SCAN || query->is_repeat) continue;
    uint64_t size = pq_manifest_table_size(query->table);
    if (largest &&
        (size == most ? strcmp(query->table->path, largest->table->path) >= 0 : size < most)) {
      continue;
    }
    largest = query;
    most = size;
  }
  return largest;
}

bool pq_scan_same_files(const pq_query *scan, const pq_query *other) {
  return other->source == PQ_SOURCE_SCAN && strcmp(other->table->path, scan->table->path) == 0 &&
         strcmp(other->table->query, scan->table->query) == 0;
}

static bool is_below(const pq_query *root, const pq_query *query, const pq_query *top) {
  while (query && query != top) query = pq_find_parent(root, query);
  return query != NULL;
}

/* A repeat needs only the shard's own files, if the shard is what joins it. */
static const char *find_second_scan(const pq_query *root, pq_cut cut) {
  for (uint32_t i = 0; i < root->query_count; i++) {
    const pq_query *other = root->all[i];
    if (other == cut.scan || !pq_scan_same_files(cut.scan, other)) continue;
    if (!other->is_repeat) return TWICE;
    if (!is_below(root, other, cut.query))
      return "is read again for json_each(), in the final step";
  }
  return NULL;
}

static bool needs_all_rows(const pq_query *query) {
  return query->stage_count > 1 || query->term_count > 0 || query->offset > 0 ||
         query->limit != PQ_NO_LIMIT;
}

/* Why a shard cannot run the parent over its own share of the child's rows; or NULL. A shard does
 * not know which rows of the other side have a match in another shard. */
static const char *find_obstacle(const pq_query *parent, const pq_query *child) {
  if (child->parent_count > 1) return TWICE ", or in a subquery after IN";
  if (parent->source == PQ_SOURCE_QUERIES) return NULL;
  bool is_probe = parent->children[0] == child;
  switch (parent->join.kind) {
    case PQ_JOIN_INNER:
      return NULL;
    case PQ_JOIN_LEFT:
      return is_probe ? NULL : NULLABLE;
    case PQ_JOIN_RIGHT:
      return is_probe ? NULLABLE : NULL;
    case PQ_JOIN_FULL:
      return NULLABLE;
    case PQ_JOIN_FIRST:
      return is_probe ? NULL : IN_SUBQUERY;
    case PQ_JOIN_MARK:
      return is_probe ? IN_SUBQUERY : NULL;
  }
  return "is in a join that cannot be split";
}

/* Pairs come in the order of the probe rows, so shards of the build side would interleave. The
 * planner expects that side to have the fewer rows, and so the final step can afford the join. */
static bool loses_order(const pq_query *parent, const pq_query *child) {
  if (parent->source != PQ_SOURCE_JOIN || parent->join.kind == PQ_JOIN_MARK ||
      parent->join.is_sorted_back || parent->children[0] == child) {
    return false;
  }
  for (uint32_t i = 0; i < parent->stages->program.reader_count; i++) {
    if (parent->inputs[i].column == PQ_COLUMN_ROWID) return true;
  }
  return child->keeps_order;
}

pq_status pq_find_cut(const pq_query *root, pq_cut *out, pq_error *error) {
  for (uint32_t i = 0; i < root->query_count; i++) {
    if (root->all[i]->source == PQ_SOURCE_ORDINARY)
      return pq_fail(error, PQ_DECLINED, "it reads a table that is not a path or parquet_gpu()");
  }
  pq_query *scan = find_largest(root), *query = scan;
  if (!scan) return pq_fail(error, PQ_DECLINED, "it reads no Parquet");
  const char *obstacle = NULL;
  while (!obstacle && query != root && !needs_all_rows(query)) {
    pq_query *parent = pq_find_parent(root, query);
    obstacle = find_obstacle(parent, query);
    if (loses_order(parent, query)) break;
    query = parent;
  }
  *out = (pq_cut){scan, query};
  if (!obstacle) obstacle = find_second_scan(root, *out);
  if (!obstacle) return PQ_OK;
  return pq_fail(error, PQ_DECLINED, "its largest table, %s, %s", scan->table->path, obstacle);
}
