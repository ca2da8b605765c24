#include "scan/scan.h"

#include "base/clock.h"
#include "base/memory.h"
#include "scan/batch/pipeline.h"
#include "scan/fetcher.h"
#include "scan/prune/folders.h"
#include "scan/prune/prune.h"

enum { RESTART_SHARE = 8 };

struct pq_scan {
  pq_scan_request request; /* its columns are `columns`, and it asks while_waiting() */
  pq_file_set files;       /* with the caller's own routines */
  pq_snapshot narrow;      /* see scan/prune/folders.h */
  pq_progress progress;

  pq_scan_state *scan_state;
  pq_filter filter;
  pq_pipeline *pipeline;
  bool is_early; /* and not resumed. Its warnings are then left to the scan that takes its place */
  pq_batch *batch;
  uint32_t segment; /* of the batch: the one being served */

  uint32_t *columns;         /* room for all of the table's */
  uint8_t *url_copies;       /* for each of those */
  const pq_vector **vectors; /* by the table's column number */

  uint32_t running_count; /* the first so many of `columns` are the pipeline's */
  pq_fetcher fetcher;     /* for the others */
  uint32_t fetch_count;   /* since the pipeline started */
  uint32_t restart_at;    /* after a fetch: the row of the segment to go on from; else 0 */
};

static const pq_segment *segment_of(const pq_scan *scan) {
  return &scan->batch->segments[scan->segment];
}

static pq_projection projection_of(pq_scan *scan) {
  return (pq_projection){
      scan->request.table, scan->columns, scan->request.column_count, scan->url_copies,
      scan->filter.condition_count > 0 || scan->filter.top.count > 0 ? &scan->filter : NULL};
}

static pq_status start(pq_scan *scan, const pq_range *range, pq_error *error) {
  pq_projection projection = projection_of(scan);
  pq_pipeline *last = scan->pipeline;
  pq_status status = pq_pipeline_open(scan->scan_state, &projection, range, &scan->pipeline, error);
  pq_pipeline_close(last);
  scan->batch = NULL;
  scan->running_count = projection.column_count;
  scan->restart_at = scan->fetch_count = 0;
  return status;
}

static bool while_waiting(void *context) {
  pq_scan *scan = context;
  const pq_watch *watch = &scan->files.watch;
  pq_file_set_warn(&scan->files);
  pq_progress_show(&scan->progress);
  return watch->interrupted && watch->interrupted(watch->context);
}

static pq_status list_files(pq_scan *scan, pq_error *error) {
  pq_scan_request *request = &scan->request;
  pq_watch watch = request->watch;
  pq_status status = pq_prune_folders(request, &scan->narrow, error);
  if (status != PQ_OK) return status;
  request->watch = (pq_watch){.interrupted = while_waiting, .context = scan};
  pq_progress_start(&scan->progress, request->settings.progress);
  status = pq_file_set_open(&scan->files, request->table, request->snapshot, &watch, error);
  scan->files.host_memory = request->settings.host_memory;
  return status;
}

/* Each file counts the same, since the sizes of those to come are not known. */
static void report_progress(pq_scan *scan, const pq_segment *segment) {
  pq_file_set *files = &scan->files;
  pq_file_set_warn(files);
  if (!scan->progress.is_on && !scan->request.sink) return;
  const pq_input *input = segment->group->input;
  double left = pq_file_set_left(files, input->index) -
                (double)pq_range_from(segment, 0).first_row / (double)input->file->row_count;
  scan->progress.share = 1 - left / pq_file_set_left(files, files->first);
  pq_progress_show(&scan->progress);
  scan->progress.rows += segment->row_count;
}

pq_status pq_scan_open(const pq_scan_request *request, pq_scan **out, pq_error *error) {
  pq_scan *scan = pq_calloc(1, sizeof *scan);
  *out = NULL;
  if (!scan) return pq_no_memory(error);
  scan->request = *request;
  scan->filter = (pq_filter){.conditions = request->conditions,
                             .condition_count = request->condition_count,
                             .top = request->top};

  pq_status status = list_files(scan, error);
  if (request->end_file > 0)
    pq_file_set_narrow(&scan->files, request->first_file, request->end_file);
  if (status == PQ_OK) status = pq_prune_files(&scan->files, request->table, &scan->filter, error);
  if (status == PQ_OK) status = pq_scan_state_open(request, &scan->scan_state, error);
  if (status == PQ_OK) scan->scan_state->files = &scan->files;

  scan->columns = pq_calloc(request->table->column_count, sizeof *scan->columns);
  scan->vectors = pq_calloc(request->table->column_count, sizeof(const pq_vector *));
  scan->url_copies = pq_calloc(request->table->column_count, 1);
  if (status == PQ_OK && (!scan->url_copies || !scan->columns || !scan->vectors))
    status = pq_no_memory(error);
  if (status == PQ_OK) {
    for (uint32_t i = 0; i < request->column_count; i++) {
      scan->columns[i] = request->columns[i];
      if (request->url_copies) scan->url_copies[i] = request->url_copies[request->columns[i]];
    }
    scan->request.columns = scan->columns;
    scan->fetcher = (pq_fetcher){
        .scan_state = scan->scan_state, .request = &scan->request, .running = scan->vectors};
    status = start(scan, &(pq_range){0}, error);
  }
  if (status != PQ_OK) {
    pq_scan_close(scan);
    scan = NULL;
  }
  *out = scan;
  return status;
}

/* The threads stayed with the parent, and one of them may have held any lock. */
static bool is_inherited(const pq_scan_state *scan_state) {
  return scan_state && scan_state->fork_count != pq_fork_count();
}

pq_status pq_scan_fail_inherited(const pq_table *table, pq_error *error) {
  return pq_fail(error, PQ_INVALID, "%s: a scan cannot go on in a forked process: run it again",
                 table->path);
}

static pq_status next_batch(pq_scan *scan, pq_pipeline *pipeline, pq_batch **out, pq_error *error) {
  uint64_t clock = pq_now_ns();
  pq_status status = pq_pipeline_next(pipeline, &scan->request.watch, out, error);
  pq_scan_state_count(scan->scan_state, &(pq_stats){.work.wait_ns = pq_lap_ns(&clock)});
  return status;
}

/* The next that has rows. There is no batch at the end. */
static pq_status next_segment(pq_scan *scan, pq_error *error) {
  for (bool is_first = true;; is_first = false) {
    if (!scan->batch || ++scan->segment == scan->batch->segment_count) {
      if (!is_first && pq_watch_check(&scan->request.watch, error) != PQ_OK) return PQ_STOPPED;
      scan->segment = 0;
      pq_status status = next_batch(scan, scan->pipeline, &scan->batch, error);
      if (status != PQ_OK || !scan->batch) return status;
    }
    if (segment_of(scan)->kept > 0) return PQ_OK;
  }
}

pq_status pq_scan_next(pq_scan *scan, pq_rows *rows, pq_error *error) {
  *rows = (pq_rows){.columns = scan->vectors};
  if (is_inherited(scan->scan_state)) return pq_scan_fail_inherited(scan->request.table, error);
  pq_status status = PQ_OK;
  pq_fetcher_clear(&scan->fetcher);
  if (scan->restart_at > 0) {
    pq_range range = pq_range_from(segment_of(scan), scan->restart_at);
    status = start(scan, &range, error);
  }
  if (status == PQ_OK) status = next_segment(scan, error);
  if (status != PQ_OK || !scan->batch) return status;

  const pq_segment *segment = segment_of(scan);
  const pq_input *input = segment->group->input;
  uint32_t count = scan->running_count;
  for (uint32_t i = 0; i < count; i++) {
    scan->vectors[scan->columns[i]] = &scan->batch->vectors[(size_t)scan->segment * count + i];
  }
  rows->count = segment->kept;
  rows->positions = segment->positions;
  rows->first_rowid = pq_segment_first_rowid(segment);
  rows->path = input->file->path;
  report_progress(scan, segment);
  return PQ_OK;
}

pq_status pq_scan_next_batch(pq_scan *scan, pq_batch **out, pq_error *error) {
  *out = NULL;
  if (is_inherited(scan->scan_state)) return pq_scan_fail_inherited(scan->request.table, error);
  pq_status status = next_batch(scan, scan->pipeline, out, error);
  pq_file_set_warn(&scan->files);
  for (uint32_t i = 0; *out && i < (*out)->segment_count; i++)
    report_progress(scan, &(*out)->segments[i]);
  return status;
}

void pq_scan_start_early(pq_scan *scan, unsigned delay) {
  scan->is_early = true;
  pq_pipeline_start_early(scan->pipeline, delay);
}

pq_resumption pq_scan_resume(pq_scan *scan, const pq_condition *conditions, uint32_t count) {
  pq_filter filter = {.conditions = conditions, .condition_count = count};
  pq_resumption outcome =
      pq_pipeline_resume(scan->pipeline, count > scan->filter.condition_count ? &filter : NULL);
  scan->is_early = outcome != PQ_EARLY_GOES_ON;
  pq_scan_state_count(scan->scan_state, &(pq_stats){.early_scans = 1});
  return outcome;
}

/* Restarting costs about as much as fetching each column that the pipeline reads, so it waits until
 * fetches have cost a share of that. Otherwise each new column would pay for all the others. */
static bool is_restart_due(const pq_scan *scan) {
  return scan->fetch_count > scan->running_count / RESTART_SHARE;
}

pq_status pq_scan_fetch(pq_scan *scan, pq_rows *rows, uint32_t column, pq_url_mode url_copy,
                        uint32_t row, const pq_vector **out, pq_error *error) {
  if (is_inherited(scan->scan_state)) return pq_scan_fail_inherited(scan->request.table, error);
  pq_projection projection = projection_of(scan);
  uint32_t place = pq_projection_find(&projection, column);
  if (place == scan->request.column_count) scan->columns[scan->request.column_count++] = column;
  if (url_copy != PQ_URL_NONE) scan->url_copies[place] = (uint8_t)url_copy;
  uint32_t position = rows->positions ? rows->positions[row] : row;
  scan->fetch_count++;
  if (url_copy != PQ_URL_NONE || is_restart_due(scan)) {
    rows->count = row + 1;
    scan->restart_at = position + 1;
  }

  pq_range range = pq_range_from(segment_of(scan), position);
  uint64_t clock = pq_now_ns();
  pq_status status =
      pq_fetcher_get(&scan->fetcher, &range, column, scan->url_copies[place], out, error);
  pq_scan_state_count(scan->scan_state, &(pq_stats){.work.wait_ns = pq_lap_ns(&clock)});
  return status;
}

pq_hold *pq_scan_hold(pq_scan *scan) {
  atomic_fetch_add(&scan->batch->references, 1);
  return scan->batch;
}

void pq_hold_release(pq_hold *hold) {
  if (!is_inherited(hold->scan_state)) pq_batch_release(hold);
}

const pq_progress *pq_scan_progress(const pq_scan *scan) { return &scan->progress; }

void pq_scan_stats(pq_scan *scan, pq_stats *out) {
  *out = (pq_stats){0};
  if (is_inherited(scan->scan_state)) return;
  pq_scan_state_stats(scan->scan_state, out);
  out->scans = 1;
  out->files_skipped = pq_file_set_skipped(&scan->files);
  out->files_pruned = scan->files.pruned_count;
}

void pq_scan_close(pq_scan *scan) {
  if (!scan || is_inherited(scan->scan_state)) return;
  pq_fetcher_clear(&scan->fetcher);
  pq_pipeline_close(scan->pipeline);
  if (scan->scan_state) pq_scan_state_close(scan->scan_state);
  pq_progress_end(&scan->progress);
  if (scan->is_early) scan->files.watch.warn = NULL;
  pq_file_set_close(&scan->files);
  pq_snapshot_free(&scan->narrow);
  pq_free(scan->url_copies);
  pq_filter_free(&scan->filter);
  pq_free(scan->columns);
  pq_free((void *)scan->vectors);
  pq_free(scan);
}
