/* Most decoded buffers are already in Arrow's layout, and are handed over as they are. The rest
 * become gathers of a second job, which the back end converts where the arrays lie. Pinned memory
 * is too costly to give away, so when the GPU has decoded for the host, the CPU gathers every
 * buffer. */
#include "arrow/export.h"

#include "base/memory.h"
#include "job/selection.h"
#include "scan/constant.h"

/* Where a gather's result goes, and whose it is. */
typedef struct target {
  const void **buffer; /* for strings, the first of two */
  uint32_t segment, column;
} target;

typedef struct builder {
  const pq_exporter *exporter;
  pq_batch *batch;
  pq_records *records;
  pq_selection *selection;
  target *targets; /* for each of its gathers */
  size_t gather_capacity, target_capacity;
  bool copies_all;

  uint32_t segment, column;
  const pq_array *arrays; /* the column's */
  pq_arrow_field *fields; /* for each column that the segment's file stores */
  pq_arena arena;         /* holds them */
  pq_error *error;
} builder;

static pq_status add_gather(builder *self, pq_gather gather, uint64_t count, const void **buffer) {
  pq_selection *selection = self->selection;
  if (count > 1ULL + INT32_MAX) {
    return pq_fail(self->error, self->batch->jobs[PQ_JOB_WHOLE].may_split ? PQ_SPLIT : PQ_TOO_BIG,
                   "a value is too big: it takes more than 16 GiB");
  }
  if (!pq_grow(&selection->given, &self->gather_capacity, selection->given_count + 1ULL,
               sizeof *selection->given) ||
      !pq_grow(&self->targets, &self->target_capacity, selection->given_count + 1ULL,
               sizeof(target))) {
    return pq_no_memory(self->error);
  }
  self->targets[selection->given_count] = (target){buffer, self->segment, self->column};
  selection->given[selection->given_count++] = (pq_given_gather){gather, (uint32_t)count};
  return PQ_OK;
}

static pq_gather gather_of_words(const void *words, bool is_constant) {
  return (pq_gather){
      .from = {.values = words, .width = 8}, .cast.width = 8, .is_constant = is_constant};
}

static pq_status share(builder *self, const void *decoded, uint64_t size, const void **buffer) {
  if (self->copies_all)
    return add_gather(self, gather_of_words(decoded, false), (size + 7) / 8, buffer);
  self->records->uses_decoded = true;
  *buffer = decoded;
  return PQ_OK;
}

static pq_status share_offsets(builder *self, const void *offsets, uint32_t length, uint32_t width,
                               const void **buffer) {
  if (width == 4) return share(self, offsets, (length + 1ULL) * 4, buffer);
  pq_gather gather = {.from = {.values = offsets, .width = 4}, .cast = {PQ_CAST_RESIZE, width, 0}};
  return add_gather(self, gather, length + 1ULL, buffer);
}

static pq_status make_node(builder *self, const pq_arrow_field *field, uint32_t length,
                           struct ArrowArray *out) {
  static const uint8_t buffers[] = {
      [PQ_FIELD_NULL] = 0, [PQ_FIELD_LEAF] = 2, [PQ_FIELD_STRUCT] = 1, [PQ_FIELD_LIST] = 2};
  bool has_bytes = field->kind == PQ_FIELD_LEAF && field->cast.kind == PQ_CAST_STRINGS;
  return pq_tree_make(self->records->backing, length, buffers[field->kind] + has_bytes,
                      field->child_count, out, self->error);
}

/* Make an array that has no values, and is all null if the field allows. All its buffers point at
 * the same zeros. */
static pq_status make_blank(builder *self, const pq_arrow_field *field, uint32_t length,
                            struct ArrowArray *out) {
  static const uint64_t zero;
  pq_status status = make_node(self, field, length, out);
  if (status != PQ_OK) return status;
  out->null_count = field->is_nullable || field->kind == PQ_FIELD_NULL ? length : 0;
  for (int64_t i = !field->is_nullable; status == PQ_OK && i < out->n_buffers; i++) {
    uint64_t size = i == 1 && field->cast.width ? (length + 1ULL) * field->cast.width : length / 8;
    status = add_gather(self, gather_of_words(&zero, true), size / 8 + 1, &out->buffers[i]);
  }
  for (uint32_t i = 0; status == PQ_OK && i < field->child_count; i++) {
    status = make_blank(self, &field->children[i], field->kind == PQ_FIELD_LIST ? 0 : length,
                        out->children[i]);
  }
  return status;
}

static pq_status add_values(builder *self, const pq_arrow_field *field, const pq_array *array,
                            const pq_leaf *leaf, const void **buffers) {
  pq_cast cast = field->cast;
  if (cast.kind == PQ_CAST_NONE)
    return share(self, array->values, (uint64_t)array->count * leaf->width, buffers);
  if (cast.kind != PQ_CAST_STRINGS || array->values) {
    pq_gather gather = {.from = pq_view_of(array, leaf->width), .cast = cast};
    return add_gather(self, gather, array->count, buffers);
  }
  pq_status status = share_offsets(self, array->offsets, array->count, cast.width, buffers);
  return status == PQ_OK ? share(self, array->bytes, leaf->byte_count, buffers + 1) : status;
}

static bool has_leaf(const pq_arrow_field *field) {
  bool found =
      field->kind == PQ_FIELD_LEAF || field->validity_level > 0 || field->offsets_level > 0;
  for (uint32_t i = 0; !found && i < field->child_count; i++) found = has_leaf(&field->children[i]);
  return found;
}

/* Count the set bits of a bitmap, which has zeros after its last slot. */
static uint32_t count_bits(const uint64_t *bitmap, uint32_t length) {
  uint32_t count = 0;
  for (uint64_t i = 0; i * 64 < length; i++) count += (uint32_t)__builtin_popcountll(bitmap[i]);
  return count;
}

/* *length becomes that of its children. Not inlined, to keep the recursion's frames small. */
static __attribute__((noinline)) pq_status add_buffers(builder *self, const pq_arrow_field *field,
                                                       uint32_t *length, struct ArrowArray *out) {
  const pq_job *job = &self->batch->jobs[PQ_JOB_WHOLE];
  const pq_array *array = &self->arrays[field->leaf];
  const pq_leaf *leaf = &job->plan.leaves[array - job->arrays];
  const void *validity = field->validity_level ? array->levels[field->validity_level - 1] : NULL;
  pq_status status = PQ_OK;
  if (validity) {
    const pq_level *level = &job->plan.levels[leaf->first_level + field->validity_level - 1];
    out->null_count =
        *length - (job->stays_on_gpu ? level->valid_count : count_bits(validity, *length));
    status = share(self, validity, (*length + 7ULL) / 8, out->buffers);
  }
  if (status == PQ_OK && field->kind == PQ_FIELD_LEAF) {
    status = add_values(self, field, array, leaf, out->buffers + 1);
  } else if (status == PQ_OK && field->kind == PQ_FIELD_LIST) {
    status = share_offsets(self, array->levels[field->offsets_level - 1], *length,
                           field->cast.width, out->buffers + 1);
    *length = job->plan.levels[leaf->first_level + field->offsets_level - 1].slot_count;
  }
  return status;
}

/* `field` is the file's, fitted to the stream's `wanted`. */
static pq_status make_array(builder *self, const pq_arrow_field *field,
                            const pq_arrow_field *wanted, uint32_t length, struct ArrowArray *out) {
  bool is_null = field->kind == PQ_FIELD_NULL;
  if (is_null || (!has_leaf(field) && (field->is_nullable || field->kind == PQ_FIELD_LIST))) {
    pq_arrow_field blank = *wanted;
    blank.is_nullable = is_null || field->is_nullable;
    return make_blank(self, &blank, length, out);
  }
  pq_status status = make_node(self, field, length, out);
  if (status == PQ_OK) status = add_buffers(self, field, &length, out);
  for (uint32_t i = 0; status == PQ_OK && i < field->child_count; i++)
    status = make_array(self, &field->children[i], &wanted->children[i], length, out->children[i]);
  return status;
}

static pq_status make_constant(builder *self, const pq_vector *value, const pq_arrow_field *wanted,
                               uint32_t length, struct ArrowArray *out) {
  if (value->rule.kind == PQ_RULE_NULL) return make_blank(self, wanted, length, out);
  pq_arrow_field field = pq_field_of_key(wanted->name, value->rule.physical);
  pq_status status = pq_field_fit(&field, wanted, self->error);
  if (status == PQ_OK) status = make_node(self, &field, length, out);
  pq_gather gather = {.from = pq_view_of(&value->array, value->rule.width),
                      .cast = field.cast,
                      .is_constant = true};
  return status == PQ_OK ? add_gather(self, gather, length, out->buffers + 1) : status;
}

static void name_column(const builder *self) {
  pq_error_prefix(self->error, "%s: column \"%s\": ",
                  self->batch->segments[self->segment].group->input->file->path,
                  self->batch->projection->table->columns[self->column].name);
}

static pq_status find_fields(builder *self, const pq_input *input) {
  const pq_arrow_field *root = &self->exporter->root;
  const pq_stored_schema *stored = NULL;
  pq_arena_free(&self->arena);
  self->fields = pq_arena_alloc(&self->arena, root->child_count, sizeof *self->fields);
  if (!self->fields) return pq_no_memory(self->error);
  pq_status status = pq_stored_schema_read(input->file, &self->arena, &stored, self->error);
  for (uint32_t i = 0; status == PQ_OK && i < root->child_count; i++) {
    if (!input->nodes[i]) continue;
    self->column = i;
    status =
        pq_field_make(input->nodes[i], stored, &self->batch->projection->table->options.mapping,
                      &self->arena, &self->fields[i], self->error);
    if (status != PQ_OK) {
      pq_error_prefix(self->error, "%s: ", input->file->path);
    } else if ((status = pq_field_fit(&self->fields[i], &root->children[i], self->error)) !=
               PQ_OK) {
      name_column(self);
    }
  }
  return status;
}

static pq_status make_record(builder *self) {
  const pq_segment *segment = &self->batch->segments[self->segment];
  const pq_input *input = segment->group->input;
  const pq_arrow_field *root = &self->exporter->root;
  struct ArrowArray *out = &self->records->items[self->segment];
  pq_status status = PQ_OK;
  if (self->segment == 0 || segment[-1].group->input != input) status = find_fields(self, input);
  if (status == PQ_OK) status = make_node(self, root, segment->row_count, out);
  for (uint32_t i = 0; status == PQ_OK && i < root->child_count; i++) {
    self->column = i;
    if (input->nodes[i]) {
      status = make_array(self, &self->fields[i], &root->children[i], segment->row_count,
                          out->children[i]);
      self->arrays += input->nodes[i]->leaf_count;
    } else {
      status = make_constant(self, &input->constants[i], &root->children[i], segment->row_count,
                             out->children[i]);
    }
    if (status != PQ_OK) name_column(self);
  }
  return status;
}

static pq_status place_gather(builder *self, const pq_gather *gather, const target *to) {
  to->buffer[0] = gather->values ? (const void *)gather->values : gather->offsets;
  if (gather->cast.kind == PQ_CAST_STRINGS) to->buffer[1] = gather->bytes;
  if (!gather->has_misfit) return PQ_OK;
  pq_error_set(self->error, "%s",
               gather->cast.kind == PQ_CAST_WIDE
                   ? "a timestamp does not fit 64 bits: give times= a coarser unit"
               : gather->cast.kind == PQ_CAST_INT96
                   ? "a timestamp does not fit 64 bits as nanoseconds: use times=micros"
                   : "a decimal has more digits than its precision allows");
  self->segment = to->segment;
  self->column = to->column;
  name_column(self);
  return PQ_TOO_BIG;
}

static pq_status convert(builder *self) {
  pq_job *decoded = &self->batch->jobs[PQ_JOB_WHOLE];
  pq_job *job = &self->batch->jobs[PQ_JOB_GATHERED];
  pq_backend *backend = job->stays_on_gpu ? self->batch->backend : pq_cpu_backend();
  job->cost = decoded->cost; /* the cost tells the job when a split would pay */
  pq_status status = backend->gather(backend, job, self->error);
  job->cost = (pq_cost){0};
  if (status != PQ_OK)
    pq_error_prefix(self->error, "%s: ", self->batch->segments[0].group->input->file->path);
  job->output_size = job->stays_on_gpu ? 0 : self->selection->output_size;
  for (uint32_t i = 0; status == PQ_OK && i < self->selection->given_count; i++)
    status = place_gather(self, &self->selection->given[i].gather, &self->targets[i]);
  return status;
}

static pq_status take(pq_sink *sink, pq_batch *batch, pq_error *error) {
  pq_job *decoded = &batch->jobs[PQ_JOB_WHOLE];
  pq_records *records = batch->product =
      pq_calloc(1, sizeof *records + batch->segment_count * sizeof *records->items);
  pq_selection *selection = batch->jobs[PQ_JOB_GATHERED].selection =
      pq_calloc(1, sizeof *selection);
  if (records) records->backing = pq_backing_create();
  if (!selection || !records || !records->backing) return pq_no_memory(error);
  records->count = batch->segment_count;

  builder self = {.exporter = (const pq_exporter *)sink,
                  .batch = batch,
                  .records = records,
                  .selection = selection,
                  .copies_all = batch->backend->is_gpu && !sink->stays_on_gpu,
                  .arrays = decoded->arrays,
                  .error = error};
  pq_status status = PQ_OK;
  for (; status == PQ_OK && self.segment < batch->segment_count; self.segment++)
    status = make_record(&self);
  if (status == PQ_OK && self.targets) status = convert(&self);
  if (status == PQ_OK && decoded->stays_on_gpu) {
    records->backing->gpu = batch->scan_state->settings.gpu;
    status = pq_gpu_event_create(records->backing->gpu, &records->backing->event, error);
  }
  if (!records->uses_decoded) {
    pq_buffer_give(&decoded->host, &decoded->output);
    pq_buffer_give(&decoded->gpu, &decoded->gpu_output);
  }
  pq_arena_free(&self.arena);
  pq_free(self.targets);
  return status;
}

pq_sink pq_export_sink(bool stays_on_gpu) {
  return (pq_sink){
      .takes_leaves = true, .stays_on_gpu = stays_on_gpu, .take = take, .discard = pq_records_free};
}

static pq_buffer disown_output(pq_job *job) {
  pq_buffer *output = job->stays_on_gpu ? &job->gpu_output : &job->output;
  pq_buffer taken = *output;
  pq_buffer_disown(job->stays_on_gpu ? &job->gpu : &job->host, output);
  *output = (pq_buffer){0};
  return taken;
}

pq_records *pq_records_take(pq_batch *batch) {
  pq_records *records = batch->product;
  batch->product = NULL;
  records->backing->limit =
      records->backing->event ? batch->scan_state->gpu.limit : batch->scan_state->host.limit;
  records->backing->buffers[0] = disown_output(&batch->jobs[PQ_JOB_WHOLE]);
  records->backing->buffers[1] = disown_output(&batch->jobs[PQ_JOB_GATHERED]);
  return records;
}

void pq_records_free(void *records) {
  pq_records *self = records;
  if (!self) return;
  for (uint32_t i = self->next; i < self->count; i++) {
    if (self->items[i].release) self->items[i].release(&self->items[i]);
  }
  pq_backing_release(self->backing);
  pq_free(self);
}
