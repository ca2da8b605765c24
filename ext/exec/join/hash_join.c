#include "exec/join/hash_join.h"

#include "cpu/exec/slices.h"
#include "exec/transfer.h"

enum { LEADERS, ENDS, FIRSTS, PROBE_ROWS, BUILD_ROWS, KEPT }; /* its arrays */

enum {
  PAIRS_FOR_A_THREAD = 4 * PQ_SLICE_ROWS,
  MOST_GPU_PAIRS = 16 << 20,
  BUDGET_FOR_A_PAIR = 1024, /* its own arrays take 12 bytes, and its match 16 */
  THINNING_GAIN = 4,        /* times its cost, that thinning the groups must be able to save */
  FIRST_CANDIDATES = 8,     /* of a group's rows, for the first round of a FIRST with a condition */
};

static bool is_on_gpu(const pq_hash_join *self) {
  return self->table.rows && self->table.rows->is_on_gpu;
}

static void give_array(pq_hash_join *self, int number) {
  pq_context *context = &self->table.run->context;
  pq_buffer_give(is_on_gpu(self) ? &context->on_gpu : &context->on_host, &self->arrays[number]);
}

void pq_hash_join_close(pq_hash_join *self) {
  pq_lots_close(&self->probe);
  for (int i = 0; self->table.run && i < PQ_JOIN_ARRAYS; i++) give_array(self, i);
  pq_join_table_close(&self->table);
  pq_free(self->lot.pieces);
  pq_free(self->window.runs);
  pq_free(self->spans.items);
  *self = (pq_hash_join){0};
}

/* After a failure, which *status keeps, it does nothing. */
static void *need_array(pq_hash_join *self, int number, uint64_t size, pq_status *status,
                        pq_error *error) {
  pq_buffer *array = &self->arrays[number];
  if (*status == PQ_OK && array->size < size) {
    give_array(self, number);
    *status = pq_device_take(&self->table.run->device, is_on_gpu(self), size, array, error);
  }
  return array->data;
}

static pq_span_side build_side(const pq_hash_join *self, const uint32_t *rows) {
  return (pq_span_side){self->table.rows->columns, rows, 0, self->table.rows->row_count};
}

static uint32_t window_size(const pq_hash_join *self) {
  const pq_context *context = &self->table.run->context;
  if (is_on_gpu(self))
    return (uint32_t)PQ_MIN(context->gpu.limit / BUDGET_FOR_A_PAIR, MOST_GPU_PAIRS);
  return (uint32_t)PQ_MIN(context->host.limit / BUDGET_FOR_A_PAIR,
                          (uint64_t)context->crew.threads * PAIRS_FOR_A_THREAD);
}

/* ---- Lots */

/* Otherwise each probe row has one pair at most, whose build row is its leader. */
static bool lists_pairs(const pq_hash_join *self) {
  return self->condition || self->table.index.groups;
}

static bool is_searching_firsts(const pq_hash_join *self) {
  return self->condition && self->table.join->kind == PQ_JOIN_FIRST;
}

static pq_status match_lot(pq_hash_join *self, const pq_backend_call *call, pq_error *error) {
  const pq_join *join = self->table.join;
  pq_probe_lot *lot = &self->lot;
  lot->piece_count = lot->row_count = 0;
  for (const pq_chunk *chunk = self->probe.lot; chunk; chunk = chunk->next) {
    if (!pq_grow(&lot->pieces, &self->piece_capacity, lot->piece_count + 1, sizeof *lot->pieces))
      return pq_no_memory(error);
    lot->pieces[lot->piece_count++] =
        (pq_probe_piece){chunk->columns, lot->row_count, chunk->row_count, 0};
    lot->row_count += chunk->row_count;
  }
  uint64_t size = lot->row_count * sizeof(uint32_t);
  pq_status status = PQ_OK;
  pq_pairing pairing = {.leaders = need_array(self, LEADERS, size, &status, error),
                        .most = is_searching_firsts(self) ? FIRST_CANDIDATES : UINT32_MAX};
  if (lists_pairs(self)) pairing.ends = need_array(self, ENDS, 2 * size, &status, error);
  if (self->condition && pq_join_keeps_probe_rows(join))
    pairing.firsts = need_array(self, FIRSTS, size, &status, error);
  if (join->kind == PQ_JOIN_LEFT || join->kind == PQ_JOIN_FULL)
    pairing.outer = self->condition ? PQ_OUTER_ALWAYS : PQ_OUTER_IF_ALONE;
  lot->pairing = pairing;
  self->piece = 0;
  self->pair = self->judged_count = 0;
  self->next_thinning = self->table.index.row_count;
  return status == PQ_OK ? self->methods->match(call, &self->table.index, lot, error) : status;
}

/* A pair for each row of the lot, with these build rows. */
static pq_status give_lot(pq_hash_join *self, const uint32_t *build_rows, pq_pair_spans *out,
                          pq_error *error) {
  pq_status status = pq_spans_of_lot(&self->spans, self->probe.lot, out, error);
  for (uint32_t i = 0; status == PQ_OK && i < out->count; i++) {
    pq_pair_span *span = &self->spans.items[i];
    span->sides[PQ_BUILD_SIDE] = build_side(self, build_rows + span->number);
    if (!pq_join_keeps_probe_rows(self->table.join)) span->kept = build_rows + span->number;
  }
  return status;
}

/* ---- Windows */

/* Give the window the runs of the lot's next pairs, which may be none. */
static pq_status cut_window(pq_hash_join *self, pq_error *error) {
  pq_pair_window *window = &self->window;
  uint32_t most = window_size(self);
  window->run_count = window->pair_count = 0;
  while (self->piece < self->lot.piece_count && window->pair_count < most) {
    const pq_probe_piece *piece = &self->lot.pieces[self->piece];
    uint64_t count = PQ_MIN(piece->pair_count - self->pair, most - window->pair_count);
    if (!is_on_gpu(self)) count = PQ_MIN(count, PQ_SLICE_ROWS);
    if (count == 0) {
      self->piece++;
      self->pair = 0;
      continue;
    }
    if (!pq_grow(&window->runs, &self->run_capacity, window->run_count + 1, sizeof(pq_pair_run)))
      return pq_no_memory(error);
    window->runs[window->run_count++] =
        (pq_pair_run){piece, self->pair, window->pair_count, (uint32_t)count};
    window->pair_count += (uint32_t)count;
    self->pair += count;
  }
  return PQ_OK;
}

static pq_status list_window(pq_hash_join *self, const pq_backend_call *call, pq_error *error) {
  pq_pair_window *window = &self->window;
  pq_join_kind kind = self->table.join->kind;
  uint64_t size = window->pair_count * sizeof(uint32_t);
  pq_status status = PQ_OK;
  window->probe_rows = need_array(self, PROBE_ROWS, size, &status, error);
  window->build_rows = need_array(self, BUILD_ROWS, size, &status, error);
  if (self->condition && kind != PQ_JOIN_FIRST && kind != PQ_JOIN_MARK)
    window->kept = need_array(self, KEPT, size, &status, error);
  if (status != PQ_OK) return status;
  return self->methods->list_pairs(call, &self->table.index, &self->lot, window, error);
}

/* `kept` is NULL, or has an item for each pair of the window. */
static pq_status give_window(pq_hash_join *self, const uint32_t *kept, pq_pair_spans *out,
                             pq_error *error) {
  const pq_pair_window *window = &self->window;
  if (!pq_grow(&self->spans.items, &self->spans.capacity, window->run_count, sizeof(pq_pair_span)))
    return pq_no_memory(error);
  for (uint32_t i = 0; i < window->run_count; i++) {
    const pq_pair_run *run = &window->runs[i];
    self->spans.items[i] = (pq_pair_span){
        .sides = {{run->piece->columns, window->probe_rows + run->place, 0, run->piece->row_count},
                  build_side(self, window->build_rows + run->place)},
        .kept = kept ? kept + run->place : NULL,
        .count = run->count,
        .number = run->piece->first_row};
  }
  *out = (pq_pair_spans){self->spans.items, window->run_count, is_on_gpu(self), out->fields};
  return PQ_OK;
}

/* Run the condition over the window's pairs that have both their rows. */
static pq_status judge_window(pq_hash_join *self, const pq_backend_call *call, pq_error *error) {
  pq_span_runner *judge = &self->judge;
  judge->position = 0;
  judge->spans.fields = self->condition_fields;
  pq_status status = give_window(self, self->lot.pairing.outer ? self->window.build_rows : NULL,
                                 &judge->spans, error);
  pq_chunk *matches = NULL;
  for (pq_chunk **end = &matches; status == PQ_OK && judge->spans.count > 0;
       end = pq_chunks_end(end)) {
    status = pq_span_runner_step(judge, end, error);
  }
  if (status == PQ_OK && is_on_gpu(self))
    status = pq_send_chunks(&self->table.run->device, &matches, error);
  if (status == PQ_OK) {
    status =
        self->methods->accept(call, &self->table.index, &self->lot, &self->window, matches, error);
  }
  pq_chunks_free(matches);
  return status;
}

/* A FIRST tries more of each group's rows in every round, for the probe rows that have no match
 * yet. So an early match ends the search of a large group. *has_more says if there is another
 * round. */
static pq_status start_round(pq_hash_join *self, const pq_backend_call *call, bool *has_more,
                             pq_error *error) {
  pq_pairing *pairing = &self->lot.pairing;
  *has_more = false;
  if (!self->table.index.groups || pairing->most >= self->table.index.row_count - pairing->skipped)
    return PQ_OK;
  pairing->skipped += pairing->most;
  pairing->most = pairing->skipped;
  self->piece = 0;
  pq_status status = self->methods->count(call, &self->table.index, &self->lot, error);
  for (uint32_t i = 0; i < self->lot.piece_count; i++)
    *has_more |= self->lot.pieces[i].pair_count > 0;
  return status;
}

/* A MARK has no more use for a build row once it has a match. So where a lot has very many pairs
 * left, such rows are taken out of their groups from time to time, and the piece starts again. */
static pq_status thin_groups(pq_hash_join *self, const pq_backend_call *call, pq_error *error) {
  const pq_join_index *index = &self->table.index;
  self->judged_count += self->window.pair_count;
  if (!index->skips_marked || !index->groups || self->judged_count < self->next_thinning)
    return PQ_OK;
  uint64_t left = 0 - self->pair;
  for (uint32_t i = self->piece; i < self->lot.piece_count; i++)
    left += self->lot.pieces[i].pair_count;
  if (left / THINNING_GAIN < self->judged_count + index->row_count + self->lot.row_count)
    return PQ_OK;
  self->next_thinning = THINNING_GAIN * self->judged_count;
  self->pair = 0;
  pq_status status = self->methods->group(call, index, self->table.spare, error);
  return status == PQ_OK ? self->methods->count(call, index, &self->lot, error) : status;
}

/* ---- The phases. Each step may give spans. */

static pq_status start(pq_hash_join *self, pq_error *error) {
  pq_status status = pq_lots_wait(&self->probe, error);
  self->phase = PQ_JOIN_PROBING;
  self->judge = (pq_span_runner){.stage = self->condition, .wants_all = true};
  if (status != PQ_OK || !self->table.rows) return status;
  const pq_chunk *first = self->probe.waiting;
  if (first || pq_join_keeps_build_rows(self->table.join))
    status = pq_join_table_index(&self->table, first && first->is_on_gpu, error);
  self->methods = pq_device_joins(&self->table.run->device, is_on_gpu(self));
  return status;
}

static pq_status take_lot(pq_hash_join *self, const pq_backend_call *call, pq_pair_spans *out,
                          pq_error *error) {
  const pq_chunk *rows = self->table.rows;
  pq_status status = pq_lots_next(&self->probe,
                                  !rows             ? PQ_ANYWHERE
                                  : rows->is_on_gpu ? PQ_ON_GPU
                                                    : PQ_ON_HOST,
                                  error);
  self->lot.piece_count = 0;
  if (status != PQ_OK) return status;
  if (!self->probe.lot) {
    pq_lots_close(&self->probe);
    self->phase = PQ_JOIN_FINISHING;
    return PQ_OK;
  }
  if (!rows) return pq_spans_of_lot(&self->spans, self->probe.lot, out, error);
  status = match_lot(self, call, error);
  if (status != PQ_OK || lists_pairs(self)) return status;
  self->lot.piece_count = 0;
  if (self->table.join->kind == PQ_JOIN_MARK) return PQ_OK;
  return give_lot(self, self->lot.pairing.leaders, out, error);
}

static pq_status probe(pq_hash_join *self, const pq_backend_call *call, pq_pair_spans *out,
                       pq_error *error) {
  pq_status status = cut_window(self, error);
  if (status != PQ_OK) return status;
  if (self->window.pair_count > 0) {
    status = list_window(self, call, error);
    if (status == PQ_OK && self->condition) status = judge_window(self, call, error);
    if (status != PQ_OK) return status;
    if (self->condition && !self->window.kept) return thin_groups(self, call, error);
    return give_window(self, self->window.kept, out, error);
  }
  if (self->lot.piece_count == 0 || !is_searching_firsts(self))
    return take_lot(self, call, out, error);
  bool has_more = false;
  status = start_round(self, call, &has_more, error);
  if (status != PQ_OK || has_more) return status;
  self->lot.piece_count = 0;
  return give_lot(self, self->lot.pairing.firsts, out, error);
}

/* The next build rows: for a MARK all of them, and else those that had no match. */
static pq_status finish(pq_hash_join *self, const pq_backend_call *call, pq_pair_spans *out,
                        pq_error *error) {
  bool is_mark = self->table.join->kind == PQ_JOIN_MARK;
  uint32_t first = self->finished_count;
  uint32_t count = PQ_MIN(self->table.index.row_count - first, window_size(self));
  pq_status status = pq_grow(&self->spans.items, &self->spans.capacity, 1, sizeof(pq_pair_span))
                         ? PQ_OK
                         : pq_no_memory(error);
  uint32_t *marks = need_array(self, KEPT, count * sizeof(uint32_t), &status, error);
  if (status == PQ_OK)
    status =
        self->methods->read_marks(call, &self->table.index, first, count, is_mark, marks, error);
  if (status != PQ_OK) return status;
  pq_pair_span *span = self->spans.items;
  *span = (pq_pair_span){.sides = {{.rows = is_mark ? marks : NULL}, build_side(self, NULL)},
                         .kept = is_mark ? NULL : marks,
                         .count = count};
  span->sides[PQ_BUILD_SIDE].first = first;
  self->finished_count += count;
  *out = (pq_pair_spans){span, 1, is_on_gpu(self), out->fields};
  return PQ_OK;
}

static bool has_ended(const pq_hash_join *self) {
  const pq_join_table *table = &self->table;
  if (!table->rows && !pq_join_keeps_probe_rows(table->join)) return true;
  return self->phase == PQ_JOIN_FINISHING &&
         (!table->index.marks || self->finished_count == table->index.row_count);
}

pq_status pq_hash_join_next(pq_hash_join *self, pq_pair_spans *out, pq_error *error) {
  pq_query_device *device = &self->table.run->device;
  pq_status status = PQ_OK;
  for (out->count = 0; status == PQ_OK && out->count == 0 && !has_ended(self);) {
    status = pq_context_check(device->context, error);
    if (status == PQ_OK && self->phase == PQ_JOIN_STARTING) status = start(self, error);
    if (status != PQ_OK) break;
    pq_job job;
    pq_device_begin(device, &job);
    pq_backend_call call = pq_device_call(device, &job);
    status = (self->phase == PQ_JOIN_PROBING ? probe : finish)(self, &call, out, error);
    pq_device_end(device, &job);
  }
  return status;
}
