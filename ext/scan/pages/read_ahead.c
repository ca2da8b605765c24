#include "scan/pages/read_ahead.h"

#include "base/memory.h"
#include "catalog/file_set.h"
#include "io/remote/object.h"
#include "job/cached.h"
#include "scan/pages/page_cache.h"
#include "scan/pages/page_ranges.h"

enum {
  BUDGET_SHARE = 4,       /* of host_memory for all downloads; half of that may be ahead */
  MOST_BYTES = 512 << 20, /* ahead: a whole request for each connection */
  MOST_FILES = 256,
  MOST_WHOLE_FILES = 4, /* each is a temporary file */
  GROWTH = 4,           /* unless all rows are wanted: how much more is begun than has been taken */
  LARGEST_FETCH = 8 << 20,  /* unless it has only one row group */
  FIRST_FETCH = 1 << 20,    /* likewise, if the first rows may be enough */
  MOST_GROUPS = 1024,       /* in one fetch */
  FREE_INDEX_GAP = 8 << 10, /* as PQ_FREE_GAP, but indexes are small and many */
};

static uint64_t stored_size(const pq_row_group *group) {
  uint64_t size = 0;
  for (uint32_t i = 0; i < group->input->leaf_count; i++)
    size += pq_row_group_chunk(group, i)->problem ? 0 : pq_row_group_chunk(group, i)->size;
  return size;
}

/* A parsed footer takes several times its stored size. */
static pq_reach reach_of(const pq_row_group *group, const pq_row_group *neighbour) {
  pq_cost cost = pq_row_group_estimate(group->input, group->info);
  pq_reach reach = {.decoded = PQ_MAX(cost.scratch, cost.output),
                    .files = !neighbour || neighbour->input != group->input};
  reach.bytes = stored_size(group) + group->input->leaf_count * sizeof(pq_column_chunk) +
                sizeof *group + reach.files * 4ULL * group->input->file->footer_size;
  return reach;
}

void pq_reach_add(pq_reach *reach, const pq_row_group *group, const pq_row_group *before) {
  pq_reach more = reach_of(group, before);
  reach->bytes += more.bytes;
  reach->decoded += more.decoded;
  reach->files += more.files;
}

static bool wants_all(const pq_read_ahead *self) {
  return self->scan_state->sink && self->scan_state->sink->wants_all;
}

pq_reach pq_read_ahead_room(const pq_read_ahead *self) {
  const pq_scan_state *scan_state = self->scan_state;
  const pq_store *store = scan_state->files->snapshot->paths.store;
  pq_reach most = {.bytes = PQ_MIN(scan_state->host.limit / BUDGET_SHARE / 2, MOST_BYTES),
                   .files = __atomic_load_n(&store->sends_whole, __ATOMIC_RELAXED)
                                ? MOST_WHOLE_FILES
                                : MOST_FILES};
  if (!wants_all(self))
    most.files = PQ_MIN(most.files, GROWTH * (self->met_files - self->held.files) + 1);
  if (self->held.bytes > most.bytes / 2 || self->held.files > most.files / 2) return (pq_reach){0};
  return (pq_reach){.bytes = most.bytes - self->held.bytes, .files = most.files - self->held.files};
}

/* ---- Fetches */

/* Reserve memory for a fetch, if its share of the budget and the pool both have it. */
static bool reserve(pq_scan_state *scan_state, const pq_byte_ranges *ranges) {
  uint64_t size = 0;
  for (size_t i = 0; i < ranges->count; i++) size += ranges->items[i].size;
  return pq_account_used(&scan_state->downloads) + size <= scan_state->host.limit / BUDGET_SHARE &&
         pq_account_reserve(&scan_state->downloads, size, false);
}

/* Start one fetch for the groups from `first` up to `end`, which are of one file. If it does not
 * fit in memory and is not `is_due`, *is_started becomes false instead. */
static pq_status share_fetch(pq_scan_state *scan_state, pq_row_group *first,
                             const pq_row_group *end, pq_byte_ranges *ranges, uint64_t free_gap,
                             bool is_due, bool *is_started, pq_error *error) {
  const pq_file *file = first->input->file;
  pq_object *object = file->source.object;
  pq_object_plan_ranges(object, ranges, free_gap);
  bool fits = ranges->count == 0 || reserve(scan_state, ranges);
  *is_started = fits || is_due;
  if (ranges->count == 0 || !*is_started) return PQ_OK;
  pq_status status = pq_fetch_start(&object->fetches, &object->pin, ranges,
                                    fits ? &scan_state->downloads : NULL, &first->fetch, error);
  pq_account_settle(&scan_state->downloads);
  if (status != PQ_OK) pq_error_prefix(error, "%s: ", file->path);
  for (pq_row_group *group = first->next; group != end; group = group->next)
    group->fetch = pq_fetch_retain(first->fetch);
  return status;
}

void pq_read_ahead_fetch_indexes(const pq_read_ahead *self, const pq_pruner *pruner,
                                 pq_row_group *groups) {
  pq_byte_ranges ranges = {0};
  pq_error ignored;
  for (pq_row_group *first = groups, *end = groups; first; first = end) {
    bool is_started = false;
    ranges.count = 0;
    for (; end && end->input == first->input; end = end->next) {
      if (end->is_indexed) pq_prune_list_indexes(pruner, end, &ranges);
      pq_page_ranges_list_indexes(end, &ranges);
    }
    (void)share_fetch(self->scan_state, first, end, &ranges, FREE_INDEX_GAP, true, &is_started,
                      &ignored);
  }
  pq_free(ranges.items);
}

/* Whether a chunk will not be read, since the cache has both its pages' list and its values. */
static bool is_cached(const pq_scan_state *scan_state, const pq_row_group *group, uint32_t leaf) {
  const pq_origin *origin = &group->chunks[leaf].origin;
  const pq_row_span *rows = group->rows.items;
  return rows->end - rows->first == group->info->row_count && scan_state->sink &&
         __atomic_load_n(&scan_state->sink->stays_on_gpu, __ATOMIC_RELAXED) &&
         scan_state->settings.device != PQ_DEVICE_CPU &&
         pq_page_cache_has(&scan_state->host_cache, origin,
                           scan_state->table->options.skip_checksums) &&
         pq_cache_has_leaf(&scan_state->gpu_cache, origin, (uint32_t)group->info->row_count);
}

static bool list_chunks(const pq_scan_state *scan_state, const pq_row_group *group,
                        pq_byte_ranges *ranges) {
  for (uint32_t i = 0; !group->is_cached && i < group->input->leaf_count; i++) {
    const pq_column_chunk_info *info = pq_row_group_chunk(group, i);
    if (!info->problem && !is_cached(scan_state, group, i) &&
        !pq_page_ranges_add(group, i, ranges)) {
      return false;
    }
  }
  return true;
}

/* The end of the row groups that share a fetch with `first`. */
static pq_row_group *end_of_fetch(const pq_read_ahead *self, const pq_row_group *first) {
  uint64_t most = PQ_MIN(LARGEST_FETCH, self->scan_state->host.limit / BUDGET_SHARE / 4);
  if (!wants_all(self)) most = PQ_MIN(most, GROWTH * self->taken_bytes + FIRST_FETCH);
  uint64_t size = stored_size(first);
  pq_row_group *end = first->next;
  for (unsigned count = 1; end && end->input == first->input && count < MOST_GROUPS; count++) {
    size += stored_size(end);
    if (size > most) break;
    end = end->next;
  }
  return end;
}

static bool may_start_more(const pq_read_ahead *self) {
  return self->unstarted && (self->unstarted == self->first || wants_all(self) ||
                             self->started_bytes / GROWTH < self->taken_bytes);
}

static pq_status start_fetches(pq_read_ahead *self, pq_error *error) {
  pq_byte_ranges ranges = {0};
  pq_status status = PQ_OK;
  for (bool is_started = true; status == PQ_OK && is_started && may_start_more(self);) {
    pq_row_group *first = self->unstarted;
    pq_row_group *end = end_of_fetch(self, first);
    ranges.count = 0;
    for (const pq_row_group *group = first; status == PQ_OK && group != end; group = group->next)
      status = list_chunks(self->scan_state, group, &ranges) ? PQ_OK : pq_no_memory(error);
    if (status != PQ_OK) break;
    status = share_fetch(self->scan_state, first, end, &ranges, PQ_FREE_GAP, first == self->first,
                         &is_started, error);
    for (; is_started && self->unstarted != end; self->unstarted = self->unstarted->next)
      self->started_bytes += stored_size(self->unstarted) + 1;
  }
  pq_free(ranges.items);
  return status;
}

/* ---- The queue */

static void put(pq_read_ahead *self, pq_row_group *groups) {
  if (!self->unstarted) self->unstarted = groups;
  *(self->last ? &self->last->next : &self->first) = groups;
  for (pq_row_group *group = groups; group; group = group->next) {
    pq_page_ranges_choose(group);
    pq_fetch_release(group->fetch); /* of its indexes */
    group->fetch = NULL;
    pq_reach_add(&self->held, group, self->last);
    self->last = group;
  }
}

/* A file is counted with the first of its row groups that comes, and leaves with the last. */
pq_status pq_read_ahead_exchange(pq_read_ahead *self, pq_row_group **groups, pq_error *error) {
  put(self, *groups);
  pq_status status = start_fetches(self, error);
  pq_row_group *first = *groups = status == PQ_OK ? self->first : NULL;
  for (pq_row_group *group = first; group; group = group->next) {
    pq_row_group *next = self->first = group->next;
    pq_reach part = reach_of(group, next);
    self->held.bytes -= part.bytes;
    self->held.decoded -= part.decoded;
    self->held.files -= part.files;
    self->taken_bytes += stored_size(group) + 1;
    if (!next) self->last = NULL;
    if (part.files > 0 || next == self->unstarted || next->fetch != first->fetch)
      group->next = NULL;
  }
  return status;
}

void pq_read_ahead_clear(pq_read_ahead *self) {
  /* From the back, or each place that is freed would go to a request that is about to be dropped.
   */
  pq_row_group *reversed = NULL;
  for (pq_row_group *group = self->first, *next = NULL; group; group = next) {
    next = group->next;
    group->next = reversed;
    reversed = group;
  }
  for (pq_row_group *group = reversed; group; group = reversed) {
    reversed = group->next;
    pq_row_group_release(group);
  }
  *self = (pq_read_ahead){.scan_state = self->scan_state};
}
