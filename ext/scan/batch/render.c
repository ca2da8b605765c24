/* The size of the text is not known until it is written. So the batch's rows are cut into slices,
 * a worker writes each into a draft that grows, and the drafts are then copied together. */
#include "scan/batch/render.h"

#include "base/memory.h"
#include "value/bulk.h"
#include "value/nested.h"

enum {
  SLICES_PER_THREAD = 3,
  LEAST_SLICE = 64 << 10, /* bytes of arrays that are worth waking a worker for */
  LEAST_DRAFT = 4 << 10,
  LONG_VALUE = 1 << 20, /* from here on a value is measured before its draft grows */
  FREE_SHARE = 32,      /* text within 1/FREE_SHARE of the budget never splits a batch */
  PADDING = 16,
  FIRST_RUN = 16, /* rows written in bulk before their size is known */
};

/* One nested column of one segment. */
typedef struct target {
  pq_vector *vector;
  uint32_t column;     /* in the projection */
  uint32_t first_leaf; /* in the job */
  size_t place;        /* in batch->text_index: its offsets, and then its validity */
  uint32_t *offsets;
  uint64_t start, size; /* of its text */
} target;

/* The rows of a target that one slice holds. Until it is copied, their offsets count from `start`.
 */
typedef struct part {
  target *target;
  uint32_t first_row, end_row;
  size_t start;   /* in the draft */
  uint32_t shift; /* the bytes of the target's text before this part */
} part;

typedef struct slice {
  pq_json json; /* first, so that grow_draft() can find the slice */
  struct renderer *owner;
  uint64_t first_row, end_row; /* in the batch; a row that fails becomes the end */
  pq_buffer draft;
  part *parts;
  size_t part_count, part_capacity;
  uint64_t cells_written;
  const pq_shape *unmeasured; /* the value being written, until it has been measured */
  uint32_t row;               /* of that value */
  char apart[64];             /* keeps the next slice's `json` off this one's cache lines */
} slice;

typedef struct renderer {
  pq_batch *batch;
  target *targets;       /* by segment */
  size_t *first_targets; /* for each segment, and one more */
  size_t target_count;
  slice *slices;
  size_t slice_count;
  uint64_t row_count;
  uint64_t held; /* bytes that the drafts hold */
} renderer;

static bool is_about_a_row(pq_status status) {
  return status == PQ_TOO_BIG || status == PQ_CORRUPT || status == PQ_UNSUPPORTED ||
         status == PQ_INVALID;
}

/* Take a buffer for text, or ask for a split. Offsets have 31 bits. A single row's text may exceed
 * that in total, since each of its values is within it. */
static pq_status take(renderer *self, uint64_t size, uint64_t total, pq_buffer *out,
                      pq_error *error) {
  pq_job *job = &self->batch->jobs[PQ_JOB_WHOLE];
  if (job->may_split && total > INT32_MAX) return PQ_SPLIT;
  if (total > job->host.budget->limit / FREE_SHARE + LEAST_DRAFT) {
    pq_status status = pq_job_afford(job, &job->host, size, 0);
    if (status != PQ_OK) return status;
  }
  return pq_buffer_take(&job->host, &pq_plain_memory, size, out, error);
}

/* ---- Drafts */

static bool resize_draft(slice *self, size_t size) {
  pq_json *json = &self->json;
  renderer *owner = self->owner;
  pq_buffer larger = {0};
  size_t more = size - self->draft.size;
  json->status = take(owner, size, PQ_ADD(owner->held, more) + more, &larger, json->error);
  if (json->status != PQ_OK) return false;
  PQ_ADD(owner->held, larger.size - size);

  size_t used = self->draft.data ? pq_json_size(json) : 0;
  if (used) memcpy(larger.data, json->start, used);
  pq_buffer_give(&owner->batch->jobs[PQ_JOB_WHOLE].host, &self->draft);
  self->draft = larger;
  json->start = (char *)larger.data;
  json->at = json->start + used;
  json->end = json->start + larger.size - PADDING;
  return true;
}

/* Grow a draft to the size that the rows so far suggest for the whole slice. */
static bool grow_draft(pq_json *json, size_t room) {
  slice *self = (slice *)json;
  const renderer *owner = self->owner;
  if (pq_crew_stopped(&owner->batch->jobs[PQ_JOB_WHOLE].crew))
    return pq_json_fail(json, PQ_STOPPED, "interrupted");
  size_t used = pq_json_size(json), written = used - json->value_start;
  if (self->unmeasured && written + room > LONG_VALUE) {
    uint64_t least = pq_nested_least_size(self->unmeasured, self->row, self->row + 1);
    if (least > json->limit) return pq_json_fail_length(json);
    self->unmeasured = NULL;
    if (least > written) room = PQ_MAX(room, least - written);
  }
  double cells = (double)(self->end_row - self->first_row) * (double)owner->target_count /
                 owner->batch->segment_count;
  double factor = 1.1 * cells / (double)(self->cells_written + 1);
  size_t guess = (size_t)((double)self->draft.size * PQ_MIN(PQ_MAX(factor, 1.5), 8));
  return resize_draft(self, PQ_MAX(guess, used + room + room / 8 + LEAST_DRAFT));
}

static pq_status write_singly(slice *self, const pq_shape *shape, part *rows, uint32_t first,
                              uint32_t end) {
  pq_json *json = &self->json;
  const pq_crew *crew = &self->owner->batch->jobs[PQ_JOB_WHOLE].crew;
  uint32_t *offsets = rows->target->offsets;
  for (uint32_t row = first; row < end; row++) {
    if (pq_crew_stopped(crew)) return pq_fail(json->error, PQ_STOPPED, "interrupted");
    json->value_start = pq_json_size(json);
    self->unmeasured = shape;
    self->row = row;
    if (pq_shape_has_value(shape, row) &&
        !(pq_nested_write(json, shape, row) && pq_json_fits(json, 0))) {
      json->at = json->start + json->value_start;
      rows->end_row = row;
      return json->status;
    }
    offsets[row + 1] = (uint32_t)(pq_json_size(json) - rows->start);
    self->cells_written++;
  }
  return PQ_OK;
}

/* Move rows that were written in bulk to the draft, less the commas and the nulls. */
static pq_status keep_bulk(slice *self, const pq_shape *shape, part *rows, uint32_t first,
                           uint32_t end, const pq_bulk *bulk) {
  pq_json *json = &self->json;
  if (pq_crew_stopped(&self->owner->batch->jobs[PQ_JOB_WHOLE].crew))
    return pq_fail(json->error, PQ_STOPPED, "interrupted");
  const uint32_t *starts = bulk->starts;
  json->value_start = pq_json_size(json);
  self->unmeasured = NULL;
  self->cells_written += end - first;
  if (!pq_json_room(json, starts[end - first] - starts[0])) return json->status;
  for (uint32_t row = first; row < end; row++, starts++) {
    if (pq_shape_has_value(shape, row))
      json->at = mempcpy(json->at, bulk->text + starts[0], starts[1] - starts[0] - 1);
    rows->target->offsets[row + 1] = (uint32_t)(pq_json_size(json) - rows->start);
  }
  return PQ_OK;
}

/* Write rows in bulk, in runs sized from the last run to fill half of the bulk writer's memory. A
 * row that fits there is within the length limit, unless that has been set very low. */
static pq_status write_rows(slice *self, const pq_shape *shape, part *rows, uint32_t row,
                            uint32_t end) {
  if (end - row < FIRST_RUN || self->json.limit < PQ_BULK_SIZE || !pq_bulk_suits(shape))
    return write_singly(self, shape, rows, row, end);
  pq_bulk *bulk = pq_malloc(sizeof *bulk);
  if (!bulk) return pq_no_memory(self->json.error);
  pq_status status = PQ_OK;
  for (uint32_t run = FIRST_RUN, stop = 0; status == PQ_OK && row < end; row = stop) {
    stop = row + PQ_MIN(run, end - row);
    if (pq_bulk_write(bulk, shape, row, stop)) {
      status = keep_bulk(self, shape, rows, row, stop, bulk);
      run = (uint32_t)((size_t)run * (PQ_BULK_SIZE / 2) / bulk->used + 1);
    } else {
      stop = row + PQ_MIN(run + FIRST_RUN, end - row);
      status = write_singly(self, shape, rows, row, stop);
      run = run / 4 + 1;
    }
  }
  pq_free(bulk);
  return status;
}

/* The place among a segment's positions of the first that is at least `row`. */
static uint32_t find_kept(const pq_segment *segment, uint32_t row) {
  if (!segment->positions) return PQ_MIN(row, segment->kept);
  uint32_t low = 0, high = segment->kept;
  while (low < high) {
    uint32_t middle = low + (high - low) / 2;
    if (segment->positions[middle] < row) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/* The rows that a filter has dropped get no text. */
static void skip_rows(slice *self, part *rows, uint32_t row, uint32_t end) {
  uint32_t size = (uint32_t)(pq_json_size(&self->json) - rows->start);
  self->cells_written += end - row;
  while (row < end) rows->target->offsets[++row] = size;
}

/* Where most rows are kept, writing all in bulk costs less than writing those one at a time. */
static pq_status write_kept(slice *self, const pq_shape *shape, const pq_segment *segment,
                            part *rows) {
  uint32_t row = rows->first_row, end = rows->end_row;
  uint32_t next = find_kept(segment, row), last = find_kept(segment, end);
  if (last - next > (end - row) / 2) return write_rows(self, shape, rows, row, end);
  const uint32_t *positions = segment->positions;
  while (next < last) {
    uint32_t first = positions ? positions[next] : next, stop = first + 1;
    for (next++; next < last && (!positions || positions[next] == stop); next++) stop++;
    skip_rows(self, rows, row, first);
    pq_status status = write_rows(self, shape, rows, first, stop);
    if (status != PQ_OK) return status;
    row = stop;
  }
  skip_rows(self, rows, row, end);
  return PQ_OK;
}

/* On a failure the part ends before the row that failed. */
static pq_status write_part(slice *self, const pq_segment *segment, part *rows, pq_error *error) {
  const pq_batch *batch = self->owner->batch;
  const pq_table *table = batch->projection->table;
  const pq_input *input = segment->group->input;
  const pq_node *node = input->nodes[rows->target->column];
  const pq_array *arrays =
      node->leaf_count ? &batch->jobs[PQ_JOB_WHOLE].arrays[rows->target->first_leaf] : NULL;
  const char *name = table->columns[batch->projection->columns[rows->target->column]].name;

  pq_arena arena = {0};
  pq_shape shape;
  pq_status status = pq_nested_check(input->file->schema.leaves + node->first_leaf, arrays,
                                     node->leaf_count, rows->first_row, rows->end_row, error);
  if (status == PQ_OK) {
    status = pq_shape_make(node, arrays, &table->options.mapping,
                           input->leaf_rules[rows->target->column], &arena, &shape, error);
  }
  if (status != PQ_OK) {
    rows->end_row = rows->first_row;
    pq_error_prefix(error, "%s: column \"%s\", row group %u: ", input->file->path, name,
                    (unsigned)(segment->group->info - input->file->row_groups));
  } else {
    status = write_kept(self, &shape, segment, rows);
    uint64_t rowid = ((uint64_t)input->index << 40) + segment->group->info->first_row +
                     segment->first_row + rows->end_row + 1;
    if (is_about_a_row(status)) {
      pq_error_prefix(error, "%s: column \"%s\", rowid %llu: ", input->file->path, name,
                      (unsigned long long)rowid);
    }
  }
  self->unmeasured = NULL;
  pq_arena_free(&arena);
  return status;
}

/* After a row has failed in one column, the others are still written up to that row. */
static pq_status write_slice(void *context, size_t index, pq_error *error) {
  renderer *owner = context;
  const pq_batch *batch = owner->batch;
  slice *self = &owner->slices[index];
  self->json.error = error;
  uint64_t guess =
      PQ_MIN(batch->jobs[PQ_JOB_WHOLE].output_size / owner->slice_count / 4, LONG_VALUE);
  if (!resize_draft(self, guess + LEAST_DRAFT)) return self->json.status;

  pq_status failure = PQ_OK;
  uint64_t base = 0;
  for (uint32_t i = 0; base < self->end_row; base += batch->segments[i++].row_count) {
    const pq_segment *segment = &batch->segments[i];
    for (size_t k = owner->first_targets[i]; k < owner->first_targets[i + 1]; k++) {
      uint64_t first = PQ_MAX(self->first_row, base);
      uint64_t end = PQ_MIN(self->end_row, base + segment->row_count);
      if (first >= end) break;
      if (!pq_grow(&self->parts, &self->part_capacity, self->part_count + 1, sizeof(part))) {
        return pq_no_memory(error);
      }
      part *rows = &self->parts[self->part_count++];
      *rows = (part){&owner->targets[k], (uint32_t)(first - base), (uint32_t)(end - base),
                     pq_json_size(&self->json), 0};
      pq_status status = write_part(self, segment, rows, error);
      if (status == PQ_OK) continue;
      if (!is_about_a_row(status)) return status;
      failure = status;
      self->end_row = base + rows->end_row;
    }
  }
  return failure;
}

/* ---- The text */

static uint32_t part_size(const part *rows) {
  return rows->end_row > rows->first_row ? rows->target->offsets[rows->end_row] : 0;
}

static pq_status copy_slice(void *context, size_t index, pq_error *error) {
  (void)error;
  const renderer *self = context;
  slice *from = &self->slices[index];
  for (const part *rows = from->parts; rows < from->parts + from->part_count; rows++) {
    memcpy(self->batch->text.data + rows->target->start + rows->shift,
           from->draft.data + rows->start, part_size(rows));
    uint32_t *offsets = rows->target->offsets, shift = rows->shift;
    for (size_t row = rows->first_row, end = rows->end_row; row < end; row++) {
      offsets[row + 1] += shift;
    }
  }
  pq_buffer_give(&self->batch->jobs[PQ_JOB_WHOLE].host, &from->draft);
  return PQ_OK;
}

/* Join the first `count` drafts. A lone draft is the text already. */
static pq_status join(renderer *self, size_t count, pq_error *error) {
  pq_batch *batch = self->batch;
  uint64_t size = 0;
  for (slice *from = self->slices; from < self->slices + count; from++) {
    for (size_t i = 0; i < from->part_count; i++) {
      part *rows = &from->parts[i];
      rows->shift = (uint32_t)rows->target->size;
      rows->target->size += part_size(rows);
      rows->target->start = rows->start;
    }
  }
  if (count == 1) {
    batch->text = self->slices[0].draft;
    self->slices[0].draft = (pq_buffer){0};
    return PQ_OK;
  }
  for (size_t i = 0; i < self->target_count; i++) {
    self->targets[i].start = size;
    size += self->targets[i].size;
  }
  pq_status status = take(self, size + PADDING, size, &batch->text, error);
  if (status != PQ_OK) return status;
  return pq_parallel_for(&batch->jobs[PQ_JOB_WHOLE].crew, count, copy_slice, self, error);
}

/* ---- The batch */

static size_t offsets_size(uint32_t row_count) { return (row_count + 1ULL) * sizeof(uint32_t); }
static size_t validity_size(uint32_t row_count) { return (row_count + 7ULL) / 8; }

/* List the nested columns of each segment. Returns the size of batch->text_index. */
static size_t list_targets(renderer *self) {
  const pq_batch *batch = self->batch;
  pq_vector *vector = batch->vectors;
  uint32_t leaf = 0;
  size_t size = 0;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    const pq_segment *segment = &batch->segments[i];
    for (uint32_t column = 0; column < batch->projection->column_count; column++, vector++) {
      if (vector->rule.kind == PQ_RULE_NESTED) {
        self->targets[self->target_count++] =
            (target){.vector = vector, .column = column, .first_leaf = leaf, .place = size};
        size +=
            pq_round_up(offsets_size(segment->row_count) + validity_size(segment->row_count), 64);
      }
      if (pq_batch_jobs_of(batch, i)[column] == PQ_JOB_WHOLE) {
        leaf += pq_table_column_leaf_count(segment->group->input, column);
      }
    }
    self->first_targets[i + 1] = self->target_count;
    self->row_count += segment->row_count;
  }
  return size;
}

/* Fill in a text vector, except for its bytes. The validity is copied, so that the arrays can be
 * freed. */
static void start_vector(const pq_batch *batch, const pq_segment *segment, target *to) {
  const pq_node *node = segment->group->input->nodes[to->column];
  uint32_t count = segment->row_count;
  to->offsets = (uint32_t *)(void *)(batch->text_index.data + to->place);
  to->offsets[0] = 0;
  *to->vector =
      (pq_vector){.rule = {.kind = PQ_RULE_TEXT, .physical = PQ_BYTE_ARRAY},
                  .array = {.count = count, .entry_count = count, .offsets = to->offsets}};
  if (node->repetition != PQ_OPTIONAL) return;
  uint8_t *validity = (uint8_t *)to->offsets + offsets_size(count);
  if (node->leaf_count == 0) {
    to->vector->array.validity = memset(validity, 0, validity_size(count));
    return;
  }
  const void *bits = batch->jobs[PQ_JOB_WHOLE].arrays[to->first_leaf].levels[0];
  if (bits) to->vector->array.validity = memcpy(validity, bits, validity_size(count));
}

static pq_status prepare(renderer *self, size_t nested_count, pq_error *error) {
  pq_batch *batch = self->batch;
  self->targets = pq_calloc(nested_count, sizeof *self->targets);
  self->first_targets = pq_calloc(batch->segment_count + 1, sizeof *self->first_targets);
  if (!self->targets || !self->first_targets) return pq_no_memory(error);
  size_t size = list_targets(self);
  pq_status status = take(self, size, size, &batch->text_index, error);
  if (status != PQ_OK) return status;
  for (uint32_t i = 0; i < batch->segment_count; i++) {
    for (size_t k = self->first_targets[i]; k < self->first_targets[i + 1]; k++) {
      start_vector(batch, &batch->segments[i], &self->targets[k]);
    }
  }

  uint64_t threads = batch->jobs[PQ_JOB_WHOLE].crew.threads;
  uint64_t count = PQ_MIN(batch->jobs[PQ_JOB_WHOLE].output_size / LEAST_SLICE + 1, self->row_count);
  count = threads > 1 ? PQ_MIN(count, threads * SLICES_PER_THREAD) : 1;
  self->slices = pq_calloc(count, sizeof *self->slices);
  if (!self->slices) return pq_no_memory(error);
  self->slice_count = count;
  for (uint64_t i = 0; i < count; i++) {
    self->slices[i] = (slice){
        .json = {.limit = PQ_MIN(batch->scan_state->length_limit, INT32_MAX), .grow = grow_draft},
        .owner = self,
        .first_row = self->row_count * i / count,
        .end_row = self->row_count * (i + 1) / count};
  }
  return PQ_OK;
}

/* Tasks start in order, so all slices before the first that ends early are whole. */
static size_t count_good_slices(const renderer *self) {
  size_t count = 1;
  while (count < self->slice_count &&
         self->slices[count - 1].end_row == self->slices[count].first_row) {
    count++;
  }
  return count;
}

static void end_at(const renderer *self, uint64_t row_count) {
  pq_batch *batch = self->batch;
  uint32_t last = 0;
  while (row_count > batch->segments[last].row_count)
    row_count -= batch->segments[last++].row_count;
  batch->segments[last].row_count = (uint32_t)row_count;
  for (size_t k = self->first_targets[last]; k < self->first_targets[last + 1]; k++) {
    pq_array *array = &self->targets[k].vector->array;
    array->count = array->entry_count = (uint32_t)row_count;
  }
  while (batch->segment_count > last + 1) {
    pq_row_group_release(batch->segments[--batch->segment_count].group);
  }
}

pq_status pq_render(pq_batch *batch, uint64_t *memory, pq_error *error) {
  size_t vector_count = (size_t)batch->segment_count * batch->projection->column_count;
  size_t nested_count = 0;
  for (size_t i = 0; i < vector_count; i++) {
    nested_count += batch->vectors[i].rule.kind == PQ_RULE_NESTED;
  }
  *memory = 0;
  if (nested_count == 0) return PQ_OK;

  renderer self = {.batch = batch};
  pq_job *job = &batch->jobs[PQ_JOB_WHOLE];
  pq_status status = prepare(&self, nested_count, error);
  if (status == PQ_OK) {
    status = pq_parallel_for(&job->crew, self.slice_count, write_slice, &self, error);
  }
  size_t count = self.slice_count;
  pq_status failure = count > 0 && is_about_a_row(status) ? status : PQ_OK;
  if (failure != PQ_OK) count = count_good_slices(&self);
  if (failure != PQ_OK && self.slices[count - 1].end_row > 0) status = PQ_OK;

  size_t freed = nested_count == vector_count ? job->output.size : 0;
  if (freed) pq_buffer_give(&job->host, &job->output);
  if (status == PQ_OK) status = join(&self, count, error);
  for (size_t i = 0; status == PQ_OK && i < self.target_count; i++) {
    self.targets[i].vector->array.bytes = batch->text.data + self.targets[i].start;
  }
  if (status == PQ_OK && failure != PQ_OK) {
    end_at(&self, self.slices[count - 1].end_row);
    batch->late_failure = failure;
    if (error != &batch->error) batch->error = *error;
  }
  size_t copy = count > 1 ? batch->text.size : 0;
  *memory = batch->text_index.size + self.held + copy - PQ_MIN(copy, freed);

  for (size_t i = 0; i < self.slice_count; i++) {
    pq_buffer_give(&job->host, &self.slices[i].draft);
    pq_free(self.slices[i].parts);
  }
  pq_free(self.slices);
  pq_free(self.targets);
  pq_free(self.first_targets);
  return status;
}
