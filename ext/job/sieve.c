#include "job/sieve.h"

#include "job/carver.h"

static uint32_t tiles(uint64_t count, uint32_t size) {
  return (uint32_t)((count + size - 1) / size);
}

static bool chooses_rows(const pq_sieve *sieve) { return !sieve->leaf_slots && !sieve->given; }

static pq_view view_of(const pq_job *job, uint32_t leaf) {
  return pq_view_of(&job->arrays[leaf], job->plan.leaves[leaf].width);
}

static pq_view view_of_copy(const pq_job *job, uint32_t leaf) {
  pq_view view = view_of(job, leaf);
  view.offsets = job->arrays[leaf].decoded_offsets;
  view.bytes = job->arrays[leaf].decoded_bytes;
  return view;
}

pq_selection pq_sieve_selection_at(const pq_sieve *sieve, uint8_t *copy) {
  pq_selection selection = sieve->selection;
  selection.tests = (pq_test *)(void *)copy;
  selection.parts = (pq_part *)(void *)(selection.tests + selection.test_count);
  selection.picks = (pq_pick *)(void *)(selection.parts + selection.part_count);
  return selection;
}

/* Files of the same types share their predicates, and an IN list can be long. */
static const pq_leaf_test *same_before(const pq_sieve *sieve, const pq_sieve_part *part,
                                       uint32_t i) {
  if (part == sieve->parts || i >= part[-1].test_count) return NULL;
  const pq_leaf_test *before = &sieve->tests[part[-1].first_test + i];
  return before->predicate == sieve->tests[part->first_test + i].predicate ? before : NULL;
}

typedef struct placer {
  pq_job *job;
  pq_sieve *sieve;
  pq_carver sealed, zeros, rest;
  const uint32_t *slots;
  pq_pick *next_pick;
} placer;

static const void *seal(placer *self, const void *bytes, size_t size) {
  if (self->sealed.base && size > 0)
    memcpy(self->sieve->sealed.data + self->sealed.used, bytes, size);
  return pq_carve(&self->sealed, size);
}

static void place_tests(placer *self, const pq_sieve_part *part) {
  pq_selection *selection = &self->sieve->selection;
  for (uint32_t i = 0; i < part->test_count; i++) {
    const pq_leaf_test *wanted = &self->sieve->tests[part->first_test + i];
    const pq_leaf_test *same = same_before(self->sieve, part, i);
    pq_test *test = &selection->tests[part->first_test + i];
    *test = (pq_test){*wanted->predicate,
                      (wanted->is_of_copy ? view_of_copy : view_of)(self->job, wanted->leaf), NULL,
                      selection->string_tiles};
    test->predicate.constants =
        same ? selection->tests[same - self->sieve->tests].predicate.constants
             : seal(self, wanted->predicate->constants, wanted->predicate->constants_size);
    if (test->predicate.kind == PQ_TEST_KEYS) continue;
    test->passes = pq_carve(&self->zeros, test->column.entry_count + 1ULL);
    selection->string_tiles +=
        self->job->plan.leaves[wanted->leaf].byte_count / self->sieve->tiling.bytes + 1;
  }
}

/* Groups as large as leaves several for each row wanted, so that few rows share one. */
static void place_top(placer *self, const pq_sieve_part *wanted, pq_part *part) {
  const pq_tiling *tiling = &self->sieve->tiling;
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
  self->sieve->selection.has_top = true;
}

static void add_pick(placer *self, pq_pick pick, uint32_t most) {
  pq_selection *selection = &self->sieve->selection;
  pick.first_tile = selection->pick_tiles;
  if (pick.cast.kind == PQ_CAST_STRINGS) {
    uint32_t count = tiles(most, self->sieve->tiling.picks);
    selection->pick_tiles += count;
    pick.tile_starts = pq_carve(&self->rest, (count + 1ULL) * 4);
  }
  *self->next_pick++ = pick;
}

static void add_column(placer *self, uint32_t part, pq_view from, const uint32_t *slots,
                       uint32_t most) {
  pq_cast cast = {.kind = from.offsets ? PQ_CAST_STRINGS : PQ_CAST_NONE, .width = from.width};
  add_pick(self, (pq_pick){.from = from, .cast = cast, .part = part, .slots = slots}, most);
}

/* Each is a part of its own. */
static void place_given(placer *self, uint32_t index) {
  const pq_given_pick *given = &self->sieve->given[index];
  pq_pick pick = given->pick;
  pq_view *from = &pick.from;
  if (pick.is_constant && from->offsets) {
    from->bytes = seal(self, from->bytes, from->offsets[1]);
    from->offsets = seal(self, from->offsets, 2 * sizeof(uint32_t));
  } else if (pick.is_constant) {
    from->values = seal(self, from->values, from->width);
  }
  pick.part = index;
  self->sieve->selection.parts[index] = (pq_part){.kept = given->count};
  add_pick(self, pick, given->count);
}

/* A part's picks are its leaves, each followed by its decoded copy, and then its positions. */
static void place_part(placer *self, uint32_t index) {
  pq_sieve *sieve = self->sieve;
  const pq_sieve_part *wanted = &sieve->parts[index];
  pq_part *part = &sieve->selection.parts[index];
  *part = (pq_part){.kept = wanted->kept};
  if (chooses_rows(sieve)) {
    *part = (pq_part){.row_count = wanted->row_count,
                      .first_test = wanted->first_test,
                      .test_count = wanted->test_count,
                      .first_tile = sieve->selection.row_tiles,
                      .tile_count = tiles(wanted->row_count, sieve->tiling.rows)};
    sieve->selection.row_tiles += part->tile_count;
    part->kept_bits = pq_carve(&self->rest, (uint64_t)part->tile_count * sieve->tiling.rows / 8);
    part->tile_starts = pq_carve(&self->rest, (part->tile_count + 1ULL) * 4);
    part->positions = pq_carve(&self->rest, part->row_count * 4ULL);
    place_tests(self, wanted);
    if (wanted->top.count > 0) place_top(self, wanted, part);
  }
  if (sieve->is_in_place) return;
  for (uint32_t i = wanted->first_leaf; i < wanted->first_leaf + wanted->leaf_count; i++) {
    const uint32_t *slots = self->slots ? self->slots + sieve->leaf_slots[i] : part->positions;
    pq_view copy = view_of_copy(self->job, i);
    add_column(self, index, view_of(self->job, i), slots, part->row_count + part->kept);
    if (copy.offsets) add_column(self, index, copy, slots, part->row_count + part->kept);
  }
  if (chooses_rows(sieve)) {
    add_column(self, index, (pq_view){.values = (const uint8_t *)part->positions, .width = 4}, NULL,
               0);
  }
}

/* With no `copy`, only to find the sizes. */
static void place(pq_job *job, uint8_t *copy, uint8_t *rest) {
  pq_sieve *sieve = job->sieve;
  pq_selection *selection = &sieve->selection;
  selection->string_tiles = selection->row_tiles = selection->pick_tiles = 0;
  placer self = {.job = job,
                 .sieve = sieve,
                 .sealed = {copy, pq_round_up(sieve->descriptors_size, 16)},
                 .zeros = {rest, 0},
                 .rest = {rest ? rest + sieve->zeros_size : NULL, 0},
                 .next_pick = selection->picks};
  if (sieve->leaf_slots) self.slots = seal(&self, sieve->slots, sieve->slot_count * 4);
  for (uint32_t i = 0; i < sieve->part_count; i++) place_part(&self, i);
  for (uint32_t i = 0; i < sieve->given_count; i++) place_given(&self, i);
  sieve->sealed_size = self.sealed.used + PQ_PADDING;
  sieve->zeros_size = self.zeros.used;
  sieve->scratch_size = self.zeros.used + self.rest.used;
}

pq_status pq_sieve_plan(pq_job *job, const pq_tiling *tiling, const pq_allocator *allocator,
                        pq_error *error) {
  pq_sieve *sieve = job->sieve;
  uint32_t parts = sieve->part_count + sieve->given_count;
  uint32_t picks =
      job->plan.leaf_count + sieve->given_count + (chooses_rows(sieve) ? sieve->part_count : 0);
  for (uint32_t i = 0; i < job->plan.leaf_count; i++)
    picks += job->arrays[i].decoded_offsets != NULL;
  if (sieve->is_in_place) picks = 0;
  sieve->tiling = *tiling;
  sieve->selection =
      (pq_selection){.test_count = sieve->test_count, .part_count = parts, .pick_count = picks};
  sieve->descriptors_size =
      sieve->test_count * sizeof(pq_test) + parts * sizeof(pq_part) + picks * sizeof(pq_pick);

  uint8_t *draft = pq_malloc(sieve->descriptors_size);
  if (!draft) return pq_no_memory(error);
  sieve->selection = pq_sieve_selection_at(sieve, draft);
  place(job, NULL, NULL);
  pq_free(draft);
  pq_status status =
      pq_buffer_take(&job->host, allocator, sieve->sealed_size, &sieve->sealed, error);
  if (status == PQ_OK) sieve->selection = pq_sieve_selection_at(sieve, sieve->sealed.data);
  return status;
}

void pq_sieve_place(pq_job *job, uint8_t *copy, uint8_t *rest) { place(job, copy, rest); }

void pq_sieve_lay_out(pq_job *job, uint8_t *output) {
  pq_sieve *sieve = job->sieve;
  pq_selection *selection = &sieve->selection;
  pq_carver from = {output, 0};
  selection->pick_tiles = selection->pick_byte_tiles = 0;
  for (pq_pick *pick = selection->picks; pick < selection->picks + selection->pick_count; pick++) {
    uint64_t count = selection->parts[pick->part].kept;
    pick->first_tile = selection->pick_tiles;
    pick->first_byte_tile = selection->pick_byte_tiles;
    selection->pick_tiles += tiles(count, sieve->tiling.picks);
    selection->pick_byte_tiles += tiles(pick->byte_count, sieve->tiling.bytes);
    if (pick->from.validity && pick->slots) pick->validity = pq_carve(&from, count / 8 + 4);
    if (pick->cast.kind == PQ_CAST_STRINGS) {
      if (pick->cast.width == 8) pick->values = pq_carve(&from, (count + 1) * 8);
      pick->offsets = pq_carve(&from, (count + 1) * 4);
      pick->bytes = pq_carve(&from, pick->byte_count);
    } else {
      bool is_bits = pick->cast.kind == PQ_CAST_BITS;
      pick->values = pq_carve(&from, is_bits ? count / 8 + 4 : count * pick->cast.width);
    }
  }
  sieve->output_size = from.used + PQ_PADDING;
}

pq_status pq_sieve_measure(pq_job *job, pq_error *error) {
  const pq_selection *selection = &job->sieve->selection;
  for (uint32_t i = 0; i < selection->pick_count; i++) {
    if (selection->picks[i].byte_count <= INT32_MAX) continue;
    return pq_fail(error, job->may_split ? PQ_SPLIT : PQ_TOO_BIG,
                   "a value is too big: it takes more than 2 GiB");
  }
  pq_sieve_lay_out(job, NULL);
  return PQ_OK;
}

void pq_sieve_publish_positions(pq_job *job) {
  pq_sieve *sieve = job->sieve;
  for (uint32_t i = 0; i < sieve->part_count; i++) {
    const pq_part *found = &sieve->selection.parts[i];
    sieve->parts[i].kept = found->kept;
    sieve->parts[i].is_unsure = found->is_unsure;
    sieve->parts[i].positions = found->positions;
  }
}

void pq_sieve_publish(pq_job *job, uint8_t *output) {
  pq_sieve *sieve = job->sieve;
  pq_sieve_lay_out(job, output);
  pq_sieve_publish_positions(job);
  const pq_pick *pick = sieve->selection.picks;
  for (uint32_t i = 0; i < sieve->given_count; i++) sieve->given[i].pick = pick[i];
  for (uint32_t index = 0; index < sieve->part_count; index++) {
    pq_sieve_part *part = &sieve->parts[index];
    for (uint32_t i = part->first_leaf; i < part->first_leaf + part->leaf_count; i++, pick++) {
      pq_array *array = &job->arrays[i];
      bool has_copy = array->decoded_offsets != NULL;
      *array = (pq_array){.count = part->kept,
                          .entry_count = pick->offsets ? part->kept : 0,
                          .validity = (const uint8_t *)pick->validity,
                          .values = pick->values,
                          .offsets = pick->offsets,
                          .bytes = pick->bytes};
      if (!has_copy) continue;
      pick++;
      array->decoded_offsets = pick->offsets;
      array->decoded_bytes = pick->bytes;
    }
    if (chooses_rows(sieve)) part->positions = (uint32_t *)(void *)pick++->values;
  }
  pq_buffer_give(&job->host, &sieve->sealed);
}

void pq_sieve_free(pq_job *job) {
  pq_sieve *sieve = job->sieve;
  if (!sieve) return;
  pq_buffer_give(&job->host, &sieve->sealed);
  pq_buffer_give(job->stays_on_gpu ? &job->gpu : &job->host, &sieve->scratch);
  pq_free(sieve->given);
  pq_free(sieve->parts);
  pq_free(sieve->tests);
  pq_free(sieve->slots);
  pq_free(sieve->leaf_slots);
  pq_free(sieve);
  job->sieve = NULL;
}
