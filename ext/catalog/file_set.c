#include "catalog/file_set.h"

#include <string.h>

#include "base/memory.h"
#include "format/footers_ahead.h"

pq_status pq_file_set_open(pq_file_set *set, const pq_table *table, pq_snapshot *snapshot,
                           const pq_watch *watch, pq_error *error) {
  *set = (pq_file_set){.snapshot = snapshot ? snapshot : &set->own,
                       .first = table->options.shard_index,
                       .step = PQ_MAX(table->options.shard_count, 1),
                       .watch = *watch};
  pthread_mutex_init(&set->lock, NULL);
  pq_status status = pq_snapshot_list(set->snapshot, table, watch, error);
  set->count = set->snapshot->paths.count;
  return status;
}

void pq_file_set_close(pq_file_set *set) {
  pq_file_set_warn(set);
  pq_snapshot_free(&set->own);
  pq_free(set->left);
  pthread_mutex_destroy(&set->lock);
}

void pq_file_set_narrow(pq_file_set *set, uint32_t first, uint32_t end) {
  set->count = PQ_MIN(set->count, end);
  if (first > set->first) set->first += (uint32_t)pq_round_up(first - set->first, set->step);
}

uint32_t pq_file_set_left(const pq_file_set *set, uint64_t index) {
  if (set->left && index < set->count) return set->left[index];
  return index < set->count ? (set->count - 1 - (uint32_t)index) / set->step + 1 : 0;
}

bool pq_file_set_is_pruned(const pq_file_set *set, uint64_t index) {
  return pq_file_set_left(set, index) == pq_file_set_left(set, index + set->step);
}

void pq_file_set_ask_footers(const pq_file_set *set, const pq_table *table, uint64_t index,
                             uint32_t most, uint64_t cache_size, uint64_t *asked) {
  const pq_paths *paths = &set->snapshot->paths;
  most = PQ_MIN(most, pq_footers_ahead_count(paths, set->host_memory));
  for (*asked = PQ_MAX(*asked, index);
       *asked < set->count && pq_file_set_left(set, index) - pq_file_set_left(set, *asked) < most;
       *asked += set->step) {
    if (!pq_file_set_is_pruned(set, *asked))
      pq_footers_ahead_ask(paths, (uint32_t)*asked, table->roots, cache_size);
  }
}

pq_status pq_file_set_skip(pq_file_set *set, uint32_t index, pq_error *error) {
  pq_status status = PQ_OK;
  pq_error_prefix(error, "skipped ");
  size_t size = strlen(error->message) + 1;
  pthread_mutex_lock(&set->lock);
  if (index >= set->skipped_below) {
    set->skipped_below = index + 1;
    set->skipped_count++;
    if (pq_grow((void *)&set->warnings, &set->warnings_capacity, set->warnings_size + size, 1)) {
      memcpy(set->warnings + set->warnings_size, error->message, size);
      set->warnings_size += size;
    } else {
      status = pq_no_memory(error);
    }
  }
  pthread_mutex_unlock(&set->lock);
  return status;
}

uint64_t pq_file_set_skipped(pq_file_set *set) {
  pthread_mutex_lock(&set->lock);
  uint64_t count = set->skipped_count;
  pthread_mutex_unlock(&set->lock);
  return count;
}

void pq_file_set_warn(pq_file_set *set) {
  pthread_mutex_lock(&set->lock);
  char *warnings = set->warnings;
  size_t size = set->warnings_size;
  set->warnings = NULL;
  set->warnings_size = set->warnings_capacity = 0;
  pthread_mutex_unlock(&set->lock);
  for (size_t at = 0; set->watch.warn && at < size; at += strlen(warnings + at) + 1) {
    set->watch.warn(set->watch.context, warnings + at);
  }
  pq_free(warnings);
}
