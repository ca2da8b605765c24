#include "job/selection.h"

#include "base/carver.h"

static uint32_t tiles(uint64_t count, uint32_t size) {
  return (uint32_t)((count + size - 1) / size);
}

static bool chooses_rows(const pq_selection *selection) {
  return !selection->leaf_slots && !selection->given;
}

static pq_view view_of(const pq_job *job, uint32_t leaf) {
  return pq_view_of(&job->arrays[leaf], job->plan.leaves[leaf].width);
}

static pq_view view_of_copy(const pq_job *job, uint32_t leaf) {
  pq_view view = view_of(job, leaf);
  view.offsets = job->arrays[leaf].decoded_offsets;
  view.bytes = job->arrays[leaf].decoded_bytes;
  return view;
}

pq_filter_pass pq_selection_pass_at(const pq_selection *selection, uint8_t *copy) {
  pq_filter_pass pass = selection->pass;
  pass.tests = (pq_test *)(void *)copy;
  pass.parts = (pq_part *)(void *)(pass.tests + pass.test_count);
  pass.gathers = (pq_gather *)(void *)(pass.parts + pass.part_count);
  return pass;
}

/* Files of the same types share their predicates, and an IN list can be long. */
static const pq_leaf_test *same_before(const pq_selection *selection, const pq_selection_part *part,
                                       uint32_t i) {
  if (part == selection->parts || i >= part[-1].test_count) return NULL;
  const pq_leaf_test *before = &selection->tests[part[-1].first_test + i];
  return before->predicate == selection->tests[part->first_test + i].predicate ? before : NULL;
}

typedef struct placer {
  pq_job *job;
  pq_selection *selection;
  pq_carver sealed, zeros, rest;
  const uint32_t *slots;
  pq_gather *next_gather;
} placer;

static const void *seal(placer *self, const void *bytes, size_t size) {
  if (self->sealed.base && size > 0)
    memcpy(self->selection->sealed.data + self->sealed.used, bytes, size);
  return pq_carve(&self->sealed, size);
}

static void place_tests(placer *self, const pq_selection_part *part) {
  pq_filter_pass *pass = &self->selection->pass;
  for (uint32_t i = 0; i < part->test_count; i++) {
    const pq_leaf_test *wanted = &self->selection->tests[part->first_test + i];
    const pq_leaf_test *same = same_before(self->selection, part, i);
    pq_test *test = &pass->tests[part->first_test + i];
    *test = (pq_test){*wanted->predicate,
                      (wanted->is_of_copy ? view_of_copy : view_of)(self->job, wanted->leaf), NULL,
                      pass->string_tiles};
    test->predicate.constants =
        same ? pass->tests[same - self->selection->tests].predicate.constants
             : seal(self, wanted->predicate->constants, wanted->predicate->constants_size);
    if (test->predicate.kind == PQ_TEST_KEYS) continue;
    test->passes = pq_carve(&self->zeros, test->column.entry_count + 1ULL);
    pass->string_tiles +=
        self->job->plan.leaves[wanted->leaf].byte_count / self->selection->tiling.bytes + 1;
  }
}

/* Groups as large as leaves several for each row wanted, so that few rows share one. */
static void place_top(placer *self, const pq_selection_part *wanted, pq_part *part) {
  const pq_tiling *tiling = &self->selection->tiling;
  pq_top *top = &part->top;
  *top = wanted->top;
  top->column = view_of(self->job, wanted->top_leaf);
  top->group_shift = tiling->most_group_shift;
  while (top->group_shift > tiling->least_group_shift &&
         part->row_count >> top->group_shift < 8ULL * top->count) {
    top->group_shift--;
  }
  top->group_count = (uint32_t)((uint64_t)part->tile_count * tiling->rows >> top->group_shift);
  top->bests = pq_carve(&self->rest, top->group_count * 8ULL);
  self->selection->pass.has_top = true;
}

static void add_gather(placer *self, pq_gather gather, uint32_t most) {
  pq_filter_pass *pass = &self->selection->pass;
  gather.first_tile = pass->gather_tiles;
  if (gather.cast.kind == PQ_CAST_STRINGS) {
    uint32_t count = tiles(most, self->selection->tiling.gathers);
    pass->gather_tiles += count;
    gather.tile_starts = pq_carve(&self->rest, (count + 1ULL) * 4);
  }
  *self->next_gather++ = gather;
}

static void add_column(placer *self, uint32_t part, pq_view from, const uint32_t *slots,
                       uint32_t most) {
  pq_cast cast = {.kind = from.offsets ? PQ_CAST_STRINGS : PQ_CAST_NONE, .width = from.width};
  add_gather(self, (pq_gather){.from = from, .cast = cast, .part = part, .slots = slots}, most);
}

/* Each is a part of its own. */
static void place_given(placer *self, uint32_t index) {
  const pq_given_gather *given = &self->selection->given[index];
  pq_gather gather = given->gather;
  pq_view *from = &gather.from;
  if (gather.is_constant && from->offsets) {
    from->bytes = seal(self, from->bytes, from->offsets[1]);
    from->offsets = seal(self, from->offsets, 2 * sizeof(uint32_t));
  } else if (gather.is_constant) {
    from->values = seal(self, from->values, from->width);
  }
  gather.part = index;
  self->selection->pass.parts[index] = (pq_part){.kept = given->count};
  add_gather(self, gather, given->count);
}

/* A part's gathers are its leaves, each followed by its decoded copy, and then its positions. */
static void place_part(placer *self, uint32_t index) {
  pq_selection *selection = self->selection;
  const pq_selection_part *wanted = &selection->parts[index];
  pq_part *part = &selection->pass.parts[index];
  *part = (pq_part){.kept = wanted->kept};
  if (chooses_rows(selection)) {
    *part = (pq_part){.row_count = wanted->row_count,
                      .first_test = wanted->first_test,
                      .test_count = wanted->test_count,
                      .first_tile = selection->pass.row_tiles,
                      .tile_count = tiles(wanted->row_count, selection->tiling.rows)};
    selection->pass.row_tiles += part->tile_count;
    part->kept_bits =
        pq_carve(&self->rest, (uint64_t)part->tile_count * selection->tiling.rows / 8);
    part->tile_starts = pq_carve(&self->rest, (part->tile_count + 1ULL) * 4);
    part->positions = pq_carve(&self->rest, part->row_count * 4ULL);
    place_tests(self, wanted);
    if (wanted->top.count > 0) place_top(self, wanted, part);
  }
  if (selection->is_in_place) return;
  for (uint32_t i = wanted->first_leaf; i < wanted->first_leaf + wanted->leaf_count; i++) {
    const uint32_t *slots = self->slots ? self->slots + selection->leaf_slots[i] : part->positions;
    pq_view copy = view_of_copy(self->job, i);
    add_column(self, index, view_of(self->job, i), slots, part->row_count + part->kept);
    if (copy.offsets) add_column(self, index, copy, slots, part->row_count + part->kept);
  }
  if (chooses_rows(selection)) {
    add_column(self, index, (pq_view){.values = (const uint8_t *)part->positions, .width = 4}, NULL,
               0);
  }
}

/* With no `copy`, only to find the sizes. */
static void place(pq_job *job, uint8_t *copy, uint8_t *rest) {
  pq_selection *selection = job->selection;
  pq_filter_pass *pass = &selection->pass;
  pass->string_tiles = pass->row_tiles = pass->gather_tiles = 0;
  placer self = {.job = job,
                 .selection = selection,
                 .sealed = {copy, pq_round_up(selection->descriptors_size, 16)},
                 .zeros = {rest, 0},
                 .rest = {rest ? rest + selection->zeros_size : NULL, 0},
                 .next_gather = pass->gathers};
  if (selection->leaf_slots) self.slots = seal(&self, selection->slots, selection->slot_count * 4);
  for (uint32_t i = 0; i < selection->part_count; i++) place_part(&self, i);
  for (uint32_t i = 0; i < selection->given_count; i++) place_given(&self, i);
  selection->sealed_size = self.sealed.used + PQ_PADDING;
  selection->zeros_size = self.zeros.used;
  selection->scratch_size = self.zeros.used + self.rest.used;
}

pq_status pq_selection_plan(pq_job *job, const pq_tiling *tiling, const pq_allocator *allocator,
                            pq_error *error) {
  pq_selection *selection = job->selection;
  uint32_t parts = selection->part_count + selection->given_count;
  uint32_t gathers = job->plan.leaf_count + selection->given_count +
                     (chooses_rows(selection) ? selection->part_count : 0);
  for (uint32_t i = 0; i < job->plan.leaf_count; i++)
    gathers += job->arrays[i].decoded_offsets != NULL;
  if (selection->is_in_place) gathers = 0;
  selection->tiling = *tiling;
  selection->pass = (pq_filter_pass){
      .test_count = selection->test_count, .part_count = parts, .gather_count = gathers};
  selection->descriptors_size = selection->test_count * sizeof(pq_test) + parts * sizeof(pq_part) +
                                gathers * sizeof(pq_gather);

  uint8_t *draft = pq_malloc(selection->descriptors_size);
  if (!draft) return pq_no_memory(error);
  selection->pass = pq_selection_pass_at(selection, draft);
  place(job, NULL, NULL);
  pq_free(draft);
  pq_status status =
      pq_buffer_take(&job->host, allocator, selection->sealed_size, &selection->sealed, error);
  if (status == PQ_OK) selection->pass = pq_selection_pass_at(selection, selection->sealed.data);
  return status;
}

void pq_selection_place(pq_job *job, uint8_t *copy, uint8_t *rest) { place(job, copy, rest); }

void pq_selection_lay_out(pq_job *job, uint8_t *output) {
  pq_selection *selection = job->selection;
  pq_filter_pass *pass = &selection->pass;
  pq_carver from = {output, 0};
  pass->gather_tiles = pass->gather_byte_tiles = 0;
  for (pq_gather *gather = pass->gathers; gather < pass->gathers + pass->gather_count; gather++) {
    uint64_t count = pass->parts[gather->part].kept;
    gather->first_tile = pass->gather_tiles;
    gather->first_byte_tile = pass->gather_byte_tiles;
    pass->gather_tiles += tiles(count, selection->tiling.gathers);
    pass->gather_byte_tiles += tiles(gather->byte_count, selection->tiling.bytes);
    if (gather->from.validity && gather->slots) gather->validity = pq_carve(&from, count / 8 + 4);
    if (gather->cast.kind == PQ_CAST_STRINGS) {
      if (gather->cast.width == 8) gather->values = pq_carve(&from, (count + 1) * 8);
      gather->offsets = pq_carve(&from, (count + 1) * 4);
      gather->bytes = pq_carve(&from, gather->byte_count);
    } else {
      bool is_bits = gather->cast.kind == PQ_CAST_BITS;
      gather->values = pq_carve(&from, is_bits ? count / 8 + 4 : count * gather->cast.width);
    }
  }
  selection->output_size = from.used + PQ_PADDING;
}

pq_status pq_selection_measure(pq_job *job, pq_error *error) {
  const pq_filter_pass *pass = &job->selection->pass;
  for (uint32_t i = 0; i < pass->gather_count; i++) {
    if (pass->gathers[i].byte_count <= INT32_MAX) continue;
    return pq_fail(error, job->may_split ? PQ_SPLIT : PQ_TOO_BIG,
                   "a value is too big: it takes more than 2 GiB");
  }
  pq_selection_lay_out(job, NULL);
  return PQ_OK;
}

void pq_selection_publish_positions(pq_job *job) {
  pq_selection *selection = job->selection;
  for (uint32_t i = 0; i < selection->part_count; i++) {
    const pq_part *found = &selection->pass.parts[i];
    selection->parts[i].kept = found->kept;
    selection->parts[i].is_unsure = found->is_unsure;
    selection->parts[i].positions = found->positions;
  }
}

void pq_selection_publish(pq_job *job, uint8_t *output) {
  pq_selection *selection = job->selection;
  pq_selection_lay_out(job, output);
  pq_selection_publish_positions(job);
  const pq_gather *gather = selection->pass.gathers;
  for (uint32_t i = 0; i < selection->given_count; i++) selection->given[i].gather = gather[i];
  for (uint32_t index = 0; index < selection->part_count; index++) {
    pq_selection_part *part = &selection->parts[index];
    for (uint32_t i = part->first_leaf; i < part->first_leaf + part->leaf_count; i++, gather++) {
      pq_array *array = &job->arrays[i];
      bool has_copy = array->decoded_offsets != NULL;
      *array = (pq_array){.count = part->kept,
                          .entry_count = gather->offsets ? part->kept : 0,
                          .validity = (const uint8_t *)gather->validity,
                          .values = gather->values,
                          .offsets = gather->offsets,
                          .bytes = gather->bytes};
      if (!has_copy) continue;
      gather++;
      array->decoded_offsets = gather->offsets;
      array->decoded_bytes = gather->bytes;
    }
    if (chooses_rows(selection)) part->positions = (uint32_t *)(void *)gather++->values;
  }
  pq_buffer_give(&job->host, &selection->sealed);
}
