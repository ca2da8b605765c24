#include "scan/planner.h"

#include "base/memory.h"

enum {
  MOST_GROUPS = 1024, /* in a batch, or listed at once */
  MOST_FILES = 8,     /* likewise: each stays open until its batch has been served */
};

static uint64_t estimate(const pq_input *input, const pq_row_group *info) {
  pq_cost cost = pq_row_group_estimate(input, info);
  return PQ_MAX(cost.scratch, cost.output);
}

static pq_status next_file(pq_planner *planner, const pq_crew *crew, pq_error *error) {
  pq_input_release(planner->input);
  planner->input = NULL;
  planner->next_group = 0;
  planner->bytes_left = 0;
  pq_status status = pq_inputs_next(planner->inputs, crew, &planner->input, error);
  if (!planner->input) return status;
  const pq_file *file = planner->input->file;
  for (uint32_t i = 0; i < file->row_group_count; i++) {
    planner->bytes_left += estimate(planner->input, &file->row_groups[i]);
  }
  planner->file_bytes = planner->bytes_left;
  return PQ_OK;
}

static void count_file(const pq_planner *planner) {
  pq_engine_count(planner->engine, &(pq_stats){.files_read = planner->input != NULL});
}

/* Pass over the next row group of the file. */
static const pq_row_group *pass_group(pq_planner *planner) {
  const pq_row_group *info = &planner->input->file->row_groups[planner->next_group++];
  planner->bytes_left -= estimate(planner->input, info);
  return info;
}

pq_status pq_planner_open(pq_planner *planner, pq_engine *engine, const pq_projection *projection,
                          const pq_range *range, pq_error *error) {
  *planner = (pq_planner){.engine = engine, .is_one_row = range->is_one_row};
  pq_status status =
      pq_inputs_open(projection, engine->files, range->input, &planner->inputs, error);
  if (status == PQ_OK) status = next_file(planner, &(pq_crew){.threads = 1}, error);
  if (status != PQ_OK || !planner->input) return status;
  if (!range->input) count_file(planner);

  const pq_file *file = planner->input->file;
  planner->next_row = range->first_row;
  while (planner->next_group < file->row_group_count &&
         planner->next_row >= file->row_groups[planner->next_group].row_count) {
    planner->next_row -= pass_group(planner)->row_count;
  }
  return PQ_OK;
}

/* Drop the row groups from *link on. */
static void drop_groups(pq_group **link) {
  while (*link) {
    pq_group *group = *link;
    *link = group->next;
    pq_group_release(group);
  }
}

void pq_planner_close(pq_planner *planner) {
  drop_groups(&planner->queue);
  pq_input_release(planner->input);
  pq_inputs_close(planner->inputs);
}

uint64_t pq_planner_bytes_left(const pq_planner *planner) {
  if (planner->is_one_row) return 0;
  double bytes = (double)planner->bytes_left +
                 (double)planner->file_bytes * (double)pq_inputs_left(planner->inputs);
  for (const pq_group *group = planner->queue; group; group = group->next) {
    uint64_t rows = group->info->row_count;
    uint64_t left = rows - (group == planner->queue ? planner->next_row : 0);
    bytes += (double)estimate(group->input, group->info) * (double)left / (double)rows;
  }
  return (uint64_t)PQ_MIN(bytes, 1e18);
}

/* One call of pq_planner_fill(). */
typedef struct filler {
  pq_planner *planner;
  const pq_batch_size *size;
  const pq_chunk_tools *tools;
  const pq_backend *backend;
  pq_chunk **unlisted;
  size_t unlisted_count, unlisted_capacity;
} filler;

/* A cost in units of the target. */
static double load(const filler *self, const pq_cost *cost) {
  pq_need need = self->backend->need(self->backend, cost);
  return PQ_MAX((double)need.host / (double)self->size->target.host,
                (double)need.gpu / (double)self->size->target.gpu);
}

/* Queue about a batch's worth of row groups, by what their footers say. */
static pq_status queue_groups(filler *self, pq_error *error) {
  pq_planner *planner = self->planner;
  pq_group **link = &planner->queue;
  double queued = 0;
  for (unsigned groups = 0, files = 0; planner->input && queued < 1 && groups < MOST_GROUPS;) {
    if (planner->next_group == planner->input->file->row_group_count) {
      if (groups > 0 && ++files == MOST_FILES) break;
      pq_status status = next_file(planner, self->tools->crew, error);
      if (status != PQ_OK) return status;
      count_file(planner);
      continue;
    }
    const pq_row_group *info = pass_group(planner);
    if (info->row_count == 0) continue;
    uint32_t leaves = planner->input->leaf_count;
    if (pq_grow(&self->unlisted, &self->unlisted_capacity, self->unlisted_count + leaves,
                sizeof(pq_chunk *))) {
      *link = pq_group_create(planner->input, planner->next_group - 1);
    }
    if (!*link) return pq_no_memory(error);
    for (uint32_t i = 0; i < leaves; i++) {
      self->unlisted[self->unlisted_count++] = &(*link)->chunks[i];
    }
    link = &(*link)->next;
    groups++;
    pq_cost cost = pq_row_group_estimate(planner->input, info);
    queued += planner->is_one_row ? 1 : load(self, &cost);
  }
  return PQ_OK;
}

static pq_status list_chunk(void *context, size_t index, pq_error *error) {
  const filler *self = context;
  pq_chunk *chunk = self->unlisted[index];
  const pq_file *file = chunk->origin.file;
  pq_status status =
      pq_chunk_list_pages(chunk, self->planner->engine->table->options.skip_checksums, error);
  if (status == PQ_OK || pq_source_check(&file->source, error) == PQ_OK) return status;
  pq_error_prefix(error, "%s: ", file->path);
  return PQ_IO;
}

static bool is_listed(const pq_group *group) {
  for (uint32_t i = 0; i < group->input->leaf_count; i++) {
    if (!group->chunks[i].is_listed) return false;
  }
  return true;
}

static void refill(filler *self) {
  pq_planner *planner = self->planner;
  if (planner->queue || planner->failure != PQ_OK) return;
  self->unlisted_count = 0;
  planner->failure = queue_groups(self, &planner->error);

  /* Waking a worker costs about as much as listing a few small chunks. */
  pq_crew crew = *self->tools->crew;
  if (planner->file_bytes < 1 << 20) crew.threads = PQ_MIN(crew.threads, self->unlisted_count / 16);
  pq_status status =
      pq_parallel_for(&crew, self->unlisted_count, list_chunk, self, &planner->error);
  if (status == PQ_OK) return;
  planner->failure = status;
  pq_group **link = &planner->queue;
  while (*link && is_listed(*link)) link = &(*link)->next;
  drop_groups(link);
}

static pq_status weigh(const filler *self, pq_segment *segment, uint64_t row_count, double *out,
                       pq_error *error) {
  pq_cost cost = {0};
  segment->row_count = (uint32_t)row_count;
  pq_status status = pq_segment_cost(segment, self->tools, &cost, error);
  *out = load(self, &cost);
  return status;
}

/* Choose how many of a row group's remaining rows to take. Even one row needs a whole page of each
 * column, and its dictionary; where those pass the target, take enough rows to make them pay,
 * as far as the budget goes. */
static pq_status cut(const filler *self, pq_segment *segment, pq_error *error) {
  pq_group *group = segment->group;
  uint64_t left = PQ_MIN(group->info->row_count - segment->first_row, PQ_MAX_SEGMENT_ROWS);
  double least = 0;
  double found = 0;
  pq_status status = weigh(self, segment, 1, &least, error);
  double allowed = PQ_MAX(1, PQ_MIN(2 * least, PQ_MAX(least, self->size->budget / 1.25)));

  pq_cost whole = pq_row_group_estimate(group->input, group->info);
  double guess = (double)group->info->row_count * allowed / (load(self, &whole) + 1e-9);
  uint64_t rows = guess * 1.25 >= (double)left ? left : (uint64_t)guess + 1;
  if (status == PQ_OK) status = weigh(self, segment, rows, &found, error);
  while (status == PQ_OK && found < allowed / 2 && rows < left) {
    rows = PQ_MIN(rows * 2, left);
    status = weigh(self, segment, rows, &found, error);
  }
  while (status == PQ_OK && found > allowed * 1.25 && rows > 1) {
    rows = PQ_MAX(1, (uint64_t)((double)rows * PQ_MAX(0.5, allowed / found)));
    status = weigh(self, segment, rows, &found, error);
  }
  return status;
}

static void advance(pq_planner *planner, const pq_segment *segment) {
  planner->next_row += segment->row_count;
  if (planner->is_one_row) {
    drop_groups(&planner->queue);
    pq_input_release(planner->input);
    planner->input = NULL;
  } else if (planner->next_row == segment->group->info->row_count) {
    planner->next_row = 0;
    planner->queue = segment->group->next;
    pq_group_release(segment->group);
  }
}

static pq_status fill(filler *self, pq_batch *batch, pq_error *error) {
  pq_planner *planner = self->planner;
  pq_status status = PQ_OK;
  double filled = 0;
  const pq_input *last_input = NULL;
  for (unsigned files = 0; status == PQ_OK && filled < 1 && batch->segment_count < MOST_GROUPS;) {
    refill(self);
    pq_group *group = planner->queue;
    if (!group || (group->input != last_input && files++ == MOST_FILES)) break;
    last_input = group->input;

    bool is_first = batch->segment_count == 0;
    pq_segment segment = {.group = group, .first_row = planner->next_row, .row_count = 1};
    double weight = self->size->stretch + 1;
    if (!planner->is_one_row && planner->next_row == 0 &&
        group->info->row_count <= PQ_MAX_SEGMENT_ROWS) {
      status = weigh(self, &segment, group->info->row_count, &weight, error);
    }
    if (!is_first && filled + weight > 1.25) break;
    if (status == PQ_OK && !planner->is_one_row && weight > self->size->stretch) {
      status = cut(self, &segment, error);
    }
    if (status == PQ_OK) status = pq_batch_add(batch, &segment, error);
    if (status == PQ_OK) advance(planner, &segment);
    filled += weight;
  }
  if (status != PQ_OK || batch->segment_count > 0 || planner->failure == PQ_OK) return status;
  *error = planner->error;
  return planner->failure;
}

pq_status pq_planner_fill(pq_planner *planner, const pq_batch_size *size,
                          const pq_chunk_tools *tools, pq_batch *batch, pq_error *error) {
  filler self = {.planner = planner, .size = size, .tools = tools, .backend = batch->backend};
  pq_status status = fill(&self, batch, error);
  pq_free((void *)self.unlisted);
  return status;
}
