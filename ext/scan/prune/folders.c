#include "scan/prune/folders.h"

#include "scan/constant.h"
#include "scan/prune/prune.h"

static bool is_on_key(const pq_scan_request *request, const pq_condition *condition) {
  return condition->column < PQ_COLUMN_FILE &&
         request->table->columns[condition->column].is_partition;
}

/* A value that does not fit its key's type is kept, for the scan to report. */
static pq_folder_choice test_folder(void *context, const char *url) {
  const pq_scan_request *request = context;
  pq_folder_choice choice = PQ_FOLDER_KEEP;
  for (uint32_t i = 0; choice != PQ_FOLDER_DROP && i < request->condition_count; i++) {
    const pq_condition *condition = &request->conditions[i];
    pq_arena arena = {0};
    pq_vector constant = {0};
    pq_error ignored;
    if (is_on_key(request, condition) &&
        pq_constant_from_path(request->table, condition->column, url, &arena, &constant,
                              &ignored) == PQ_OK) {
      if (!constant.is_constant) choice = PQ_FOLDER_SPLIT;
      if (constant.is_constant && !pq_constant_holds(condition, &constant)) choice = PQ_FOLDER_DROP;
    }
    pq_arena_free(&arena);
  }
  return choice;
}

pq_status pq_prune_folders(pq_scan_request *request, pq_snapshot *narrow, pq_error *error) {
  const pq_table *table = request->table;
  pq_snapshot *whole = request->snapshot;
  bool has_key = false;
  for (uint32_t i = 0; i < request->condition_count; i++)
    has_key |= is_on_key(request, &request->conditions[i]);
  if (!has_key || !request->may_renumber || !table->can_prune_folders ||
      table->options.shard_count > 1 || !whole || whole->marks) {
    return PQ_OK;
  }
  pq_search search = pq_table_search(table, &request->watch);
  search.tree = &whole->tree;
  search.test = test_folder;
  search.context = request;
  request->snapshot = narrow;
  return pq_snapshot_find(narrow, &search, error);
}
