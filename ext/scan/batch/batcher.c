#include "scan/batch/batcher.h"

#include "base/memory.h"
#include "scan/batch/batch_run.h"
#include "scan/pages/page_cache.h"
#include "scan/prune/summary.h"

enum {
  MOST_GROUPS = 1024, /* in a batch, or listed at once */
  MOST_PROBED = 256,  /* row groups whose indexes are read at once, beyond a batch's worth */
  /* In a batch, or listed at once: each file stays open until its batch has been served. */
  MOST_FILES = 6,
  MOST_OPENED_ALONE = 64, /* by the caller's thread, before the scan has others */
};

static uint64_t estimate(const pq_input *input, const pq_row_group_info *info) {
  pq_cost cost = pq_row_group_estimate(input, info);
  return PQ_MAX(cost.scratch, cost.output);
}

/* Of the row groups that the conditions leave, find those that need not be read all the same. */
static pq_status settle_groups(pq_batcher *batcher, pq_error *error) {
  const pq_pruner *pruner = &batcher->pruner;
  const pq_filter *filter = pruner->projection->filter;
  const pq_input *input = batcher->input;
  pq_footer_sink *sink = batcher->scan_state->footer_sink;
  pq_stats settled = {0};
  if (filter && filter->top.count > 0)
    settled.row_groups_skipped =
        pq_cutoff_apply(&batcher->cutoff, pruner, input, batcher->prospects);
  pq_status status = PQ_OK;
  for (uint32_t i = 0; sink && status == PQ_OK && i < input->file->row_group_count; i++) {
    pq_footer_rows rows = {pruner->projection, input, &input->file->row_groups[i]};
    bool is_taken = false;
    if (batcher->prospects[i] >= PQ_PROSPECT_SOME && pq_prune_keeps_all(pruner, input, rows.info))
      status = sink->take(sink, &rows, &is_taken, error);
    if (is_taken) batcher->prospects[i] = PQ_PROSPECT_SETTLED;
    settled.row_groups_summarized += is_taken;
  }
  pq_scan_state_count(batcher->scan_state, &settled);
  return status;
}

static pq_status next_file(pq_batcher *batcher, const pq_crew *crew, pq_error *error) {
  pq_input_release(batcher->input);
  batcher->input = NULL;
  batcher->next_group = 0;
  batcher->bytes_left = 0;
  pq_status status = pq_inputs_next(batcher->inputs, crew, &batcher->input, error);
  if (!batcher->input) return status;
  const pq_file *file = batcher->input->file;
  if (!pq_grow(&batcher->prospects, &batcher->prospect_capacity, file->row_group_count, 1))
    return pq_no_memory(error);
  for (uint32_t i = 0; i < file->row_group_count; i++) {
    const pq_row_group_info *info = &file->row_groups[i];
    pq_prospect prospect = info->row_count > 0
                               ? pq_prune_by_footer(&batcher->pruner, batcher->input, info)
                               : PQ_PROSPECT_NONE;
    batcher->prospects[i] = (uint8_t)prospect;
  }
  status = settle_groups(batcher, error);
  for (uint32_t i = 0; i < file->row_group_count; i++) {
    if (batcher->prospects[i] >= PQ_PROSPECT_SOME)
      batcher->bytes_left += estimate(batcher->input, &file->row_groups[i]);
  }
  batcher->file_bytes = batcher->bytes_left;
  batcher->seen_bytes += (double)batcher->file_bytes;
  batcher->seen_count++;
  return status;
}

static void count_file(const pq_batcher *batcher) {
  pq_scan_state_count(batcher->scan_state, &(pq_stats){.files_read = batcher->input != NULL});
}

/* Move past the next row group of the file, and return it. */
static const pq_row_group_info *pass_group(pq_batcher *batcher) {
  const pq_row_group_info *info = &batcher->input->file->row_groups[batcher->next_group];
  if (batcher->prospects[batcher->next_group++] >= PQ_PROSPECT_SOME)
    batcher->bytes_left -= estimate(batcher->input, info);
  return info;
}

/* Drop the row groups from *link on. */
static void drop_groups(pq_row_group **link) {
  while (*link) {
    pq_row_group *group = *link;
    *link = group->next;
    pq_row_group_release(group);
  }
}

void pq_batcher_close(pq_batcher *batcher) {
  pq_read_ahead_clear(&batcher->ahead);
  drop_groups(&batcher->queue);
  pq_input_release(batcher->input);
  pq_inputs_close(batcher->inputs);
  pq_pruner_close(&batcher->pruner);
  pq_free(batcher->prospects);
}

bool pq_batcher_has_failed(const pq_batcher *batcher) {
  return batcher->failure != PQ_OK || pq_inputs_have_failed(batcher->inputs);
}

static bool is_ruled_out(const pq_pruner *pruner, const pq_row_group *group) {
  return pq_prune_by_footer(pruner, group->input, group->info) == PQ_PROSPECT_NONE;
}

bool pq_batcher_narrow(pq_batcher *batcher, const pq_batch *batches, const pq_filter *filter) {
  const pq_projection *projection = batcher->pruner.projection;
  const pq_segment *last = NULL;
  bool goes_on = true;
  pq_pruner pruner;
  pq_pruner_open(&pruner, projection, filter);
  for (const pq_batch *batch = batches; batch; batch = batch->next) {
    for (uint32_t i = 0; goes_on && i < batch->segment_count; i++) {
      last = &batch->segments[i];
      goes_on = !is_ruled_out(&pruner, last->group);
    }
  }
  for (const pq_row_group *group = batcher->queue; goes_on && group; group = group->next)
    goes_on = !is_ruled_out(&pruner, group);
  pq_pruner_close(&pruner);
  if (!goes_on || !last) return false;
  if (!batcher->input && !batcher->queue) return true;

  pq_scan_state *scan_state = batcher->scan_state;
  pq_range rest = pq_range_from(last, last->row_count);
  pq_error ignored; /* the new scan meets the failure again */
  pq_batcher_close(batcher);
  return pq_batcher_open(batcher, scan_state, projection, filter, &rest, &ignored) == PQ_OK;
}

uint64_t pq_batcher_bytes_left(const pq_batcher *batcher) {
  if (batcher->is_one_row) return 0;
  double bytes = (double)batcher->bytes_left + batcher->seen_bytes /
                                                   PQ_MAX(batcher->seen_count, 1) *
                                                   (double)pq_inputs_left(batcher->inputs);
  bytes += (double)batcher->ahead.held.decoded;
  for (const pq_row_group *group = batcher->queue; group; group = group->next) {
    uint64_t rows = group->info->row_count;
    uint64_t left = 0;
    for (size_t i = group->next_span; i < group->rows.count; i++) {
      left += group->rows.items[i].end - group->rows.items[i].first;
    }
    bytes += (double)estimate(group->input, group->info) * (double)left / (double)rows;
  }
  return (uint64_t)PQ_MIN(bytes, 1e18);
}

/* One call of pq_batcher_fill(). */
typedef struct filler {
  pq_batcher *batcher;
  const pq_batch_size *size;
  const pq_column_chunk_tools *tools;
  const pq_batch *batch;
  pq_column_chunk **unlisted;
  size_t unlisted_count, unlisted_capacity;
  pq_row_group **unpruned; /* NULL in place of a row group that has been pruned */
  size_t unpruned_count, unpruned_capacity, indexed_count;
  int64_t counted_to; /* the scan state's, before these row groups were queued */
  pq_stats skipped;
} filler;

/* The memory that this cost needs, as a multiple of the batch's target size. */
static double load(const filler *self, const pq_cost *cost, uint64_t rows) {
  const pq_backend *backend = self->batch->backend;
  pq_need need = backend->need(backend, cost);
  pq_need more = pq_batch_sink_need(self->batch, rows);
  /* A batch of cached leaves may yet have to be decoded for the host. */
  double cached = (double)cost->cached * 8 / (double)self->batcher->scan_state->host.limit;
  return PQ_MAX((double)(need.host + more.host) / (double)self->size->target.host + cached,
                (double)(need.gpu + more.gpu + cost->cached) / (double)self->size->target.gpu);
}

static bool is_uncounted(const filler *self, const pq_input *input, const pq_row_group_info *info) {
  return self->batcher->pruner.filter.condition_count > 0 &&
         pq_rowid(input->index, info->first_row) > self->counted_to;
}

/* Move past the file's next row group. *out is left alone if the footer rules it out. */
static pq_status take_group(filler *self, pq_row_group **out, pq_error *error) {
  pq_batcher *batcher = self->batcher;
  pq_input *input = batcher->input;
  uint32_t index = batcher->next_group;
  const pq_row_group_info *info = pass_group(batcher);
  uint64_t first_row = batcher->first_row;
  batcher->first_row = 0;
  if (info->row_count == 0 || batcher->prospects[index] == PQ_PROSPECT_SETTLED) return PQ_OK;
  bool is_new = is_uncounted(self, input, info);
  if (is_new) batcher->scan_state->counted_to = pq_rowid(input->index, info->first_row);
  if (batcher->prospects[index] == PQ_PROSPECT_NONE) {
    self->skipped.row_groups_skipped += is_new;
    return PQ_OK;
  }
  pq_row_group *group = pq_row_group_create(input, index);
  if (!group) return pq_no_memory(error);
  if (!pq_spans_add(&group->rows, first_row, info->row_count) ||
      !pq_grow(&self->unpruned, &self->unpruned_capacity, self->unpruned_count + 1,
               sizeof(pq_row_group *))) {
    pq_row_group_release(group);
    return pq_no_memory(error);
  }
  group->is_new = is_new;
  group->is_started = first_row > 0;
  const pq_leaf_cache *cache = pq_batch_cache(self->batch);
  group->is_cached = cache && pq_row_group_is_cached(group, cache);
  group->is_indexed = batcher->prospects[index] == PQ_PROSPECT_INDEXED && !group->is_cached;
  self->indexed_count += group->is_indexed;
  *out = self->unpruned[self->unpruned_count++] = group;
  return PQ_OK;
}

/* Queue about a batch's worth of row groups, by what their footers say. */
static pq_status queue_groups(filler *self, pq_error *error) {
  pq_batcher *batcher = self->batcher;
  pq_row_group **link = &batcher->queue;
  double queued = 0;
  for (unsigned groups = 0, files = 0;
       batcher->input && (queued < 1 || groups < batcher->least_groups) && groups < MOST_GROUPS;) {
    if (batcher->next_group == batcher->input->file->row_group_count) {
      if (groups > 0 && ++files == MOST_FILES) break;
      pq_status status = next_file(batcher, self->tools->crew, error);
      if (status != PQ_OK) return status;
      count_file(batcher);
      continue;
    }
    pq_status status = take_group(self, link, error);
    if (status != PQ_OK) return status;
    if (!*link) continue;
    pq_cost cost = pq_row_group_estimate(batcher->input, (*link)->info);
    queued += batcher->is_one_row ? 1 : load(self, &cost, (*link)->info->row_count);
    link = &(*link)->next;
    groups++;
  }
  return PQ_OK;
}

/* For files at URLs: queue as many as there is room for ahead, and start on their indexes. */
static pq_status queue_far(filler *self, pq_error *error) {
  pq_batcher *batcher = self->batcher;
  pq_reach room = pq_read_ahead_room(&batcher->ahead);
  pq_reach queued = {0};
  pq_row_group *last = NULL;
  pq_status status = PQ_OK;
  for (unsigned groups = 0; status == PQ_OK && batcher->input && room.files > 0 &&
                            (queued.bytes < room.bytes || groups < batcher->least_groups) &&
                            !(last && batcher->is_one_row);) {
    if (batcher->next_group == batcher->input->file->row_group_count) {
      if (queued.files >= room.files) break;
      status = next_file(batcher, self->tools->crew, error);
      count_file(batcher);
      continue;
    }
    pq_row_group **link = last ? &last->next : &batcher->queue;
    status = take_group(self, link, error);
    if (!*link) continue;
    pq_reach_add(&queued, *link, last);
    last = *link;
    groups++;
  }
  batcher->ahead.met_files += queued.files;
  pq_read_ahead_fetch_indexes(&batcher->ahead, &batcher->pruner, batcher->queue);
  return status;
}

static bool has_prospects(const pq_batcher *batcher) {
  for (uint32_t i = 0; i < batcher->input->file->row_group_count; i++) {
    if (batcher->prospects[i] >= PQ_PROSPECT_SOME) return true;
  }
  return false;
}

static bool is_to_skip(const pq_batcher *batcher) { return !has_prospects(batcher); }

/* Opening a local file whose footer is in the cache takes far less time than starting a thread. If
 * this file was such a one, the next is likely to be. */
static bool is_quick_to_skip(const pq_batcher *batcher) {
  const pq_file *file = batcher->input->file;
  return file->was_in_cache && !file->source.object && batcher->seen_count < MOST_OPENED_ALONE &&
         is_to_skip(batcher);
}

static void skip_files(pq_batcher *batcher, const pq_crew *crew,
                       bool (*should_skip)(const pq_batcher *batcher)) {
  filler self = {.batcher = batcher, .counted_to = batcher->scan_state->counted_to};
  while (batcher->failure == PQ_OK && batcher->input && should_skip(batcher)) {
    for (pq_row_group *none = NULL; batcher->next_group < batcher->input->file->row_group_count;)
      (void)take_group(&self, &none, &batcher->error);
    batcher->failure = next_file(batcher, crew, &batcher->error);
    count_file(batcher);
  }
  pq_scan_state_count(batcher->scan_state, &self.skipped);
}

void pq_batcher_skip_files(pq_batcher *batcher, const pq_column_chunk_tools *tools) {
  skip_files(batcher, tools->crew, is_to_skip);
}

pq_status pq_batcher_open(pq_batcher *batcher, pq_scan_state *scan_state,
                          const pq_projection *projection, const pq_filter *filter,
                          const pq_range *range, pq_error *error) {
  static const pq_crew alone = {.threads = 1};
  *batcher = (pq_batcher){.scan_state = scan_state, .is_one_row = range->is_one_row};
  if (scan_state->files->snapshot->paths.store) batcher->ahead.scan_state = scan_state;
  pq_pruner_open(&batcher->pruner, projection, filter);
  pq_status status = pq_inputs_open(projection, scan_state->files, range->input,
                                    scan_state->host_cache.limit, &batcher->inputs, error);
  if (status == PQ_OK) status = next_file(batcher, &alone, error);
  if (status != PQ_OK || !batcher->input) return status;
  if (!range->input) count_file(batcher);

  const pq_file *file = batcher->input->file;
  batcher->first_row = range->first_row;
  while (batcher->next_group < file->row_group_count &&
         batcher->first_row >= file->row_groups[batcher->next_group].row_count) {
    batcher->first_row -= pass_group(batcher)->row_count;
  }
  if (!range->input) skip_files(batcher, &alone, is_quick_to_skip);
  return PQ_OK;
}

static pq_status prune_group(void *context, size_t index, pq_error *error) {
  const filler *self = context;
  pq_status status = pq_prune_rows(&self->batcher->pruner, self->unpruned[index], error);
  if (status == PQ_OK) self->unpruned[index] = NULL;
  return status;
}

/* Narrow the rows of the queued groups, and drop those that have none left. */
static void prune_queue(filler *self) {
  pq_batcher *batcher = self->batcher;
  pq_crew crew = *self->tools->crew;
  crew.threads = (unsigned)PQ_MIN(crew.threads, self->indexed_count / 2 + 1);
  pq_status status =
      pq_parallel_for(&crew, self->unpruned_count, prune_group, self, &batcher->error);
  if (status != PQ_OK) batcher->failure = status;

  unsigned dropped = 0;
  pq_row_group **link = &batcher->queue;
  for (size_t i = 0; *link && !self->unpruned[i]; i++) {
    pq_row_group *group = *link;
    if (group->rows.count > 0) {
      link = &group->next;
      continue;
    }
    self->skipped.row_groups_skipped += group->is_new;
    *link = group->next;
    pq_row_group_release(group);
    dropped++;
  }
  drop_groups(link);
  batcher->least_groups = PQ_MIN(4 * dropped, MOST_PROBED);
}

static pq_status list_chunk(void *context, size_t index, pq_error *error) {
  const filler *self = context;
  pq_column_chunk *chunk = self->unlisted[index];
  const pq_file *file = chunk->origin.file;
  const pq_scan_state *scan_state = self->batcher->scan_state;
  bool skip_checksums = scan_state->table->options.skip_checksums;
  pq_status status = pq_column_chunk_list_pages(chunk, skip_checksums, error);
  if (status == PQ_OK) pq_page_cache_add(&scan_state->host_cache, chunk, skip_checksums);
  if (status == PQ_OK || pq_source_check(&file->source, error) == PQ_OK) return status;
  pq_error_prefix(error, "%s: ", file->path);
  return PQ_IO;
}

static bool is_listed(const pq_row_group *group) {
  for (uint32_t i = 0; !group->is_cached && i < group->input->leaf_count; i++) {
    if (!group->chunks[i].is_listed) return false;
  }
  return true;
}

static pq_status list_queue(filler *self, pq_error *error) {
  const pq_scan_state *scan_state = self->batcher->scan_state;
  self->unlisted_count = 0;
  for (pq_row_group *group = self->batcher->queue; group; group = group->next) {
    uint32_t leaves = group->is_cached ? 0 : group->input->leaf_count;
    if (!pq_grow(&self->unlisted, &self->unlisted_capacity, self->unlisted_count + leaves + 1,
                 sizeof(pq_column_chunk *))) {
      return pq_no_memory(error);
    }
    for (pq_column_chunk *chunk = group->chunks; chunk < group->chunks + leaves; chunk++) {
      if (!pq_page_cache_find(&scan_state->host_cache, chunk,
                              scan_state->table->options.skip_checksums))
        self->unlisted[self->unlisted_count++] = chunk;
    }
  }
  /* Waking a worker costs about as much as listing a few small chunks. */
  pq_crew crew = *self->tools->crew;
  if (self->batcher->file_bytes < 1 << 20)
    crew.threads = PQ_MIN(crew.threads, self->unlisted_count / 16);
  return pq_parallel_for(&crew, self->unlisted_count, list_chunk, self, error);
}

static void refill(filler *self) {
  pq_batcher *batcher = self->batcher;
  bool has_conditions = batcher->pruner.filter.condition_count > 0;
  pq_read_ahead *ahead = &batcher->ahead;
  while (!batcher->queue && (ahead->first || (batcher->input && batcher->failure == PQ_OK))) {
    self->unpruned_count = self->indexed_count = 0;
    if (has_conditions) self->counted_to = batcher->scan_state->counted_to;
    if (batcher->failure == PQ_OK)
      batcher->failure = (ahead->scan_state ? queue_far : queue_groups)(self, &batcher->error);
    if (has_conditions && batcher->queue) prune_queue(self);
    pq_status status = PQ_OK;
    if (ahead->scan_state) status = pq_read_ahead_exchange(ahead, &batcher->queue, &batcher->error);
    if (status == PQ_OK) status = list_queue(self, &batcher->error);
    if (status != PQ_OK) {
      batcher->failure = status;
      pq_read_ahead_clear(ahead);
    }

    pq_row_group **link = &batcher->queue;
    for (; *link && is_listed(*link); link = &(*link)->next) {
      uint64_t pages = has_conditions && !(*link)->is_cached ? pq_row_group_settle_rows(*link) : 0;
      if ((*link)->is_new) self->skipped.pages_skipped += pages;
    }
    drop_groups(link);
  }
}

static pq_row_span *next_span(const pq_row_group *group) {
  return &group->rows.items[group->next_span];
}

/* Cuts are weighed as if nothing were cached, so that they fall where they did before. */
static pq_status weigh(const filler *self, pq_segment *segment, uint64_t row_count,
                       const pq_leaf_cache *cache, double *out, pq_error *error) {
  pq_cost cost = {0};
  segment->row_count = (uint32_t)row_count;
  pq_status status = pq_segment_cost(segment, self->tools, cache, &cost, error);
  *out = load(self, &cost, row_count);
  return status;
}

/* Choose how many of a span's remaining rows to take. Even one row needs a whole page of each
 * column, and its dictionary. Where those alone exceed the target, take enough rows to be worth
 * decoding them, as far as the budget allows. */
static pq_status cut(const filler *self, pq_segment *segment, pq_error *error) {
  pq_row_group *group = segment->group;
  uint64_t left = PQ_MIN(next_span(group)->end - segment->first_row, PQ_MAX_SEGMENT_ROWS);
  double least = 0;
  double found = 0;
  pq_status status = weigh(self, segment, 1, NULL, &least, error);
  double allowed = PQ_MAX(1, PQ_MIN(2 * least, PQ_MAX(least, self->size->budget / 1.25)));

  pq_cost whole = pq_row_group_estimate(group->input, group->info);
  double guess = (double)group->info->row_count * allowed /
                 (load(self, &whole, group->info->row_count) + 1e-9);
  uint64_t rows = guess * 1.25 >= (double)left ? left : (uint64_t)guess + 1;
  if (status == PQ_OK) status = weigh(self, segment, rows, NULL, &found, error);
  while (status == PQ_OK && found < allowed / 2 && rows < left) {
    rows = PQ_MIN(rows * 2, left);
    status = weigh(self, segment, rows, NULL, &found, error);
  }
  while (status == PQ_OK && found > allowed * 1.25 && rows > 1) {
    rows = PQ_MAX(1, (uint64_t)((double)rows * PQ_MAX(0.5, allowed / found)));
    status = weigh(self, segment, rows, NULL, &found, error);
  }
  return status;
}

static void advance(pq_batcher *batcher, const pq_segment *segment) {
  pq_row_group *group = segment->group;
  pq_row_span *span = next_span(group);
  span->first += segment->row_count;
  group->is_started = true;
  batcher->is_cut = span->first < span->end;
  if (batcher->is_one_row) {
    drop_groups(&batcher->queue);
    pq_read_ahead_clear(&batcher->ahead);
    pq_input_release(batcher->input);
    batcher->input = NULL;
  } else if (!batcher->is_cut && ++group->next_span == group->rows.count) {
    batcher->queue = group->next;
    pq_row_group_release(group);
  }
}

static pq_status fill(filler *self, pq_batch *batch, pq_error *error) {
  pq_batcher *batcher = self->batcher;
  pq_status status = PQ_OK;
  double filled = 0;
  const pq_input *last_input = NULL;
  for (unsigned files = 0; status == PQ_OK && filled < 1 && batch->segment_count < MOST_GROUPS;) {
    refill(self);
    pq_row_group *group = batcher->queue;
    if (!group || (group->input != last_input && files++ == MOST_FILES)) break;
    last_input = group->input;

    bool is_first = batch->segment_count == 0;
    const pq_row_span *span = next_span(group);
    pq_segment segment = {.group = group,
                          .first_row = span->first,
                          .row_count = 1,
                          .starts_group = !group->is_started};
    double weight = self->size->stretch + 1;
    if (!batcher->is_one_row && !batcher->is_cut &&
        span->end - span->first <= PQ_MAX_SEGMENT_ROWS) {
      status =
          weigh(self, &segment, span->end - span->first, pq_batch_cache(batch), &weight, error);
    }
    if (!is_first && filled + weight > 1.25) break;
    if (status == PQ_OK && !batcher->is_one_row && weight > self->size->stretch) {
      status = cut(self, &segment, error);
    }
    if (status == PQ_OK) status = pq_batch_add(batch, &segment, error);
    if (status == PQ_OK) advance(batcher, &segment);
    filled += weight;
  }
  if (status != PQ_OK || batch->segment_count > 0 || batcher->failure == PQ_OK) return status;
  *error = batcher->error;
  return batcher->failure;
}

pq_status pq_batcher_fill(pq_batcher *batcher, const pq_batch_size *size,
                          const pq_column_chunk_tools *tools, pq_batch *batch, pq_error *error) {
  filler self = {.batcher = batcher, .size = size, .tools = tools, .batch = batch};
  pq_status status = fill(&self, batch, error);
  pq_scan_state_count(batcher->scan_state, &self.skipped);
  pq_free((void *)self.unlisted);
  pq_free((void *)self.unpruned);
  return status;
}
