/* A step is done in the first of these ways that fits its operands: once for the stretch, once for
 * each code, on whole vectors of numbers, or a row at a time. */
#include "cpu/eval/evaluator.h"

#include "base/memory.h"
#include "cpu/eval/vector_dates.h"
#include "cpu/eval/vector_functions.h"
#include "cpu/eval/vector_keys.h"
#include "cpu/eval/vector_text.h"
#include "cpu/url.h"
#include "expr/apply.h"

enum { LONG_URL = 40, URL_SLACK = 32, URL_ROOM = 64 << 10, MOST_LASTING = 4 << 20 };
enum { MOST_LARGE_ENTRIES = 1 << 17 };

pq_status pq_evaluator_open(pq_evaluator *self, const pq_reduction *reduction, pq_account *account,
                            uint32_t most_rows, pq_error *error) {
  const pq_program *program = reduction->program;
  size_t slab_count = (size_t)program->register_count + program->output_count + PQ_SPARE_SLABS;
  size_t slab_size = pq_round_up(most_rows * (sizeof(pq_cell) + 1), 64);
  self->reduction = reduction;
  self->account = account;
  for (const pq_step *step = program->steps; step < program->steps + program->step_count; step++)
    self->calls_on_days |= step->op == PQ_OP_DATE_CALL && step->index == PQ_TICK_DAYS;
  self->passing.fallback = self->lasting.fallback = reduction->fallback;
  self->outputs = pq_calloc(program->output_count, sizeof *self->outputs);
  self->notes = pq_calloc(program->step_count, sizeof *self->notes);
  self->patterns = (pq_regex **)pq_calloc(program->step_count, sizeof *self->patterns);
  self->first_days = pq_calloc(program->reader_count, sizeof *self->first_days);
  self->slabs = pq_calloc(slab_count, sizeof *self->slabs);
  if (!self->outputs || !self->notes || !self->patterns || !self->first_days || !self->slabs)
    return pq_no_memory(error);
  pq_status status =
      pq_buffer_take(account, &pq_plain_memory, slab_count * slab_size, &self->memory, error);
  for (size_t i = 0; status == PQ_OK && i < slab_count; i++) {
    uint8_t *values = self->memory.data + i * slab_size;
    self->slabs[i] = (pq_slab){self->bench.free, 0, values, values + most_rows * sizeof(pq_cell)};
    self->bench.free = &self->slabs[i];
  }
  return status;
}

void pq_evaluator_close(pq_evaluator *self) {
  for (size_t i = 0; i < PQ_MEMOS; i++) pq_buffer_give(self->account, &self->memos[i].memory);
  for (uint32_t i = 0; self->patterns && i < self->reduction->program->step_count; i++)
    pq_regex_free(self->patterns[i]);
  pq_buffer_give(self->account, &self->memory);
  pq_stepper_clear(&self->passing);
  pq_stepper_clear(&self->lasting);
  pq_free(self->outputs);
  pq_free(self->notes);
  pq_free((void *)self->patterns);
  pq_free(self->first_days);
  pq_free(self->slabs);
}

static void forget_notes(pq_evaluator *self) {
  const pq_program *program = self->reduction->program;
  memset(self->notes, 0, program->step_count * sizeof *self->notes);
  for (uint32_t i = 0; i < program->reader_count; i++) self->first_days[i] = INT64_MAX;
  pq_stepper_clear(&self->lasting);
  self->lasting_size = 0;
  self->memo_count = 0;
}

static pq_status decode_url(pq_stepper *stepper, uint32_t mode, pq_cell a, pq_cell *out,
                            pq_error *error) {
  const pq_step step = {.op = PQ_OP_URL_DECODE, .index = mode};
  if (a.size < LONG_URL || !pq_cell_has_bytes(a))
    return pq_stepper_apply(stepper, &step, NULL, a, pq_cell_null(), pq_cell_null(), out, error);
  size_t size = (size_t)a.size + URL_SLACK;
  if (stepper->room.size < size && !pq_stepper_make_room(stepper, PQ_MAX(size, URL_ROOM)))
    return pq_no_memory(error);
  size = pq_url_decode_among(a.bytes, a.size, (size_t)a.size + PQ_CELL_PADDING, mode,
                             stepper->room.at, stepper->room.size);
  pq_room_take(&stepper->room, (uint32_t)size, out);
  out->type = a.type;
  return PQ_OK;
}

static const pq_reader *reader_of(const pq_evaluator *self, const pq_step *step) {
  return &self->reduction->readers[self->stretch->first_reader + step->index];
}

static pq_status read_row(const pq_evaluator *self, pq_stepper *stepper, const pq_step *step,
                          size_t row, pq_cell *out, pq_error *error) {
  const pq_reader *reader = reader_of(self, step);
  uint32_t slot = pq_evaluator_slot(self, row);
  if (stepper->room.size < PQ_SMALL_ROOM && !pq_stepper_make_room(stepper, PQ_SMALL_ROOM))
    return pq_no_memory(error);
  *out = pq_read(reader, slot, &stepper->room);
  /* As in SQLite, a sum that overflows fails the query even where the result does not use it. */
  if (out->type == PQ_CELL_OVERFLOW) return pq_fail(error, PQ_INVALID, "integer overflow");
  if (out->type != PQ_CELL_FALLBACK) return PQ_OK;
  return self->reduction->read(reader, slot, &stepper->arena, out, error);
}

static inline pq_status run_row(const pq_evaluator *self, pq_stepper *stepper, const pq_step *step,
                                const pq_register operands[3], size_t row, pq_cell *out,
                                pq_error *error) {
  if (step->op == PQ_OP_READ) return read_row(self, stepper, step, row, out, error);
  pq_cell a = pq_vector_at(&operands[0], row);
  if (step->op == PQ_OP_MAY_JOIN) {
    *out = pq_may_join(&self->reduction->filters[step->index], a);
    return PQ_OK;
  }
  if (step->op == PQ_OP_URL_DECODE) return decode_url(stepper, step->index, a, out, error);
  const pq_program *program = self->reduction->program;
  pq_cell b = pq_vector_at(&operands[1], row), c = pq_vector_at(&operands[2], row);
  if (step->op == PQ_OP_REGEXP) {
    return pq_regex_apply(&self->patterns[step - program->steps], step, (pq_cell[]){a, b, c},
                          &stepper->arena, out, error);
  }
  return pq_stepper_apply(stepper, step, program->constants, a, b, c, out, error);
}

/* Put the cells that a step has made in their simplest form. */
static void settle_cells(pq_evaluator *self, const pq_step *step, pq_register *made,
                         pq_register *out) {
  /* The REALs that PQ_OP_WHOLE makes have more bits than a double holds. */
  bool is_plain =
      step->op == PQ_OP_WHOLE ? pq_vector_is(made, PQ_CELL_INTEGER) : pq_vector_is_uniform(made);
  *out = is_plain ? pq_vector_numbers(&self->bench, made) : pq_vector_share(made);
  pq_vector_drop(&self->bench, made);
}

static pq_status run_rows(pq_evaluator *self, const pq_step *step, const pq_register operands[3],
                          pq_register *out, pq_error *error) {
  size_t count = self->bench.count;
  pq_register made = pq_vector_new(&self->bench, PQ_FORM_CELLS);
  pq_cell *restrict cells = made.slab->values;
  uint32_t types = 0;
  if (step->op >= PQ_OP_ADD && step->op <= PQ_OP_COALESCE) {
    const pq_cell *constants = self->reduction->program->constants;
    const pq_register a = operands[0], b = operands[1], c = operands[2];
    for (size_t i = 0; i < count; i++) {
      cells[i] = pq_apply_simple(step, constants, pq_vector_at(&a, i), pq_vector_at(&b, i),
                                 pq_vector_at(&c, i));
      types |= PQ_TYPE_BIT(cells[i].type);
    }
  } else if (pq_vector_text_takes(step, operands)) {
    pq_status status = pq_vector_text(&self->passing, step, operands, count, &made, error);
    if (status != PQ_OK) return status;
    types = made.types;
  } else {
    for (size_t i = 0; i < count; i++) {
      pq_status status = run_row(self, &self->passing, step, operands, i, &cells[i], error);
      if (status != PQ_OK) return status;
      types |= PQ_TYPE_BIT(cells[i].type);
    }
  }
  made.types = types;
  settle_cells(self, step, &made, out);
  return PQ_OK;
}

static pq_status run_once(pq_evaluator *self, const pq_step *step, const pq_register operands[3],
                          pq_step_notes *notes, pq_register *out, pq_error *error) {
  pq_status status = PQ_OK;
  if (!notes->has_constant)
    status = run_row(self, &self->lasting, step, operands, 0, &notes->constant, error);
  notes->has_constant = true;
  *out = pq_vector_constant(notes->constant);
  return status;
}

static bool can_note(const pq_evaluator *self, const pq_step_notes *notes) {
  return notes->memo || self->memo_count < PQ_MEMOS;
}

static pq_status start_memo(pq_evaluator *self, uint32_t entry_count, pq_memo **out,
                            pq_error *error) {
  pq_memo *memo = &self->memos[self->memo_count++];
  size_t most = PQ_MAX(entry_count, PQ_MEMO_ENTRIES + 1), size = most * (sizeof(pq_cell) + 1);
  if (memo->memory.size < size) {
    pq_buffer_give(self->account, &memo->memory);
    pq_status status = pq_buffer_take(self->account, &pq_plain_memory, size, &memo->memory, error);
    if (status != PQ_OK) return status;
  }
  memo->entries = (pq_cell *)(void *)memo->memory.data;
  memo->is_known = memset(memo->entries + most, 0, entry_count);
  memo->unknown_count = entry_count;
  memo->types = 0;
  memo->edition = ++self->edition;
  *out = memo;
  return PQ_OK;
}

/* *out has the codes, and gets the entries. Each comes from the first row that has its code, so
 * that a value which no row has cannot fail. */
static pq_status run_codes(pq_evaluator *self, const pq_step *step, const pq_register operands[3],
                           pq_step_notes *notes, pq_register *out, pq_error *error) {
  pq_status status = notes->memo ? PQ_OK : start_memo(self, out->entry_count, &notes->memo, error);
  if (status != PQ_OK) return status;
  pq_memo *memo = notes->memo;
  const uint32_t *codes = out->codes;
  size_t count = memo->unknown_count > 0 ? self->bench.count : 0;
  for (size_t i = 0; i < count; i++) {
    if (memo->is_known[codes[i]]) continue;
    pq_cell *entry = &memo->entries[codes[i]];
    status = run_row(self, &self->lasting, step, operands, i, entry, error);
    if (status != PQ_OK) return status;
    memo->is_known[codes[i]] = 1;
    memo->unknown_count--;
    memo->types |= PQ_TYPE_BIT(entry->type);
    self->lasting_size += entry->size;
  }
  out->entries = memo->entries;
  out->types = memo->types;
  out->edition = memo->edition;
  return PQ_OK;
}

static pq_status run_read(pq_evaluator *self, const pq_step *step, pq_step_notes *notes,
                          pq_register *out, pq_error *error) {
  static const pq_register none[3];
  const pq_reader *reader = reader_of(self, step);
  if (reader->kind == PQ_READ_CONSTANT) return run_once(self, step, none, notes, out, error);
  bool has_ticks = reader->tick != PQ_TICK_NONE;
  if ((!has_ticks || self->calls_on_days) && can_note(self, notes) &&
      pq_load_codes(self, step->index, PQ_MEMO_ENTRIES, out))
    return run_codes(self, step, none, notes, out, error);
  if (has_ticks && pq_load_ticks(self, reader, out)) return PQ_OK;
  if (pq_load_numbers(self, reader, out)) return PQ_OK;
  if (!pq_load_strings(self, reader, out)) return run_rows(self, step, none, out, error);
  out->is_read = reader->kind == PQ_READ_STRING;
  out->reader = step->index;
  return PQ_OK;
}

/* Whether a costly step has a large dictionary for its one operand that varies, and at least two
 * rows for each entry. If so, *out gets the codes. */
static bool load_large_codes(pq_evaluator *self, const pq_step *step, const pq_register operands[3],
                             const pq_step_notes *notes, pq_register *out) {
  return (step->op == PQ_OP_REGEXP || step->op == PQ_OP_URL_PART) && operands[0].is_read &&
         operands[1].form == PQ_FORM_CONSTANT && operands[2].form == PQ_FORM_CONSTANT &&
         can_note(self, notes) &&
         pq_load_codes(self, operands[0].reader,
                       PQ_MIN(self->stretch->row_count / 2, MOST_LARGE_ENTRIES), out);
}

/* The result is cells, since later steps and sinks take codes only for a small dictionary. */
static pq_status run_large_codes(pq_evaluator *self, const pq_step *step,
                                 const pq_register operands[3], pq_step_notes *notes,
                                 pq_register *out, pq_error *error) {
  pq_register coded = *out;
  pq_status status = run_codes(self, step, operands, notes, &coded, error);
  if (status != PQ_OK) return status;
  pq_register made = pq_vector_new(&self->bench, PQ_FORM_CELLS);
  pq_cell *restrict cells = made.slab->values;
  for (size_t i = 0; i < self->bench.count; i++) cells[i] = coded.entries[coded.codes[i]];
  made.types = coded.types;
  pq_vector_drop(&self->bench, &coded);
  settle_cells(self, step, &made, out);
  return PQ_OK;
}

static pq_register operand(const pq_evaluator *self, uint32_t number) {
  if (number < PQ_REGISTERS) return self->registers[number];
  return pq_vector_constant(self->reduction->program->constants[number - PQ_REGISTERS]);
}

static pq_status run_step(pq_evaluator *self, const pq_step *step, pq_step_notes *notes,
                          pq_register *out, pq_error *error) {
  if (step->op == PQ_OP_READ) return run_read(self, step, notes, out, error);
  const pq_register operands[] = {operand(self, step->a), operand(self, step->b),
                                  operand(self, step->c)};
  const pq_register *varying = NULL;
  bool is_coded = true;
  for (const pq_register *one = operands; one < operands + 3; one++) {
    if (one->form == PQ_FORM_CONSTANT) continue;
    is_coded &= one->form == PQ_FORM_CODES && (!varying || varying->reader == one->reader);
    varying = one;
  }
  if (!varying) return run_once(self, step, operands, notes, out, error);
  if (is_coded && can_note(self, notes)) {
    *out = pq_vector_share(varying);
    return run_codes(self, step, operands, notes, out, error);
  }
  if (load_large_codes(self, step, operands, notes, out))
    return run_large_codes(self, step, operands, notes, out, error);
  bool is_done = step->op == PQ_OP_DATE_CALL
                     ? pq_vector_date_call(&self->bench, step, operands, out)
                 : step->op >= PQ_OP_CAST && step->op <= PQ_OP_MATH
                     ? pq_vector_function(&self->bench, step, operands, out)
                     : pq_vector_apply(&self->bench, step, operands, out);
  if (is_done) return PQ_OK;
  return run_rows(self, step, operands, out, error);
}

static pq_status refuse_overflow(const pq_register *vector, size_t count, pq_error *error) {
  if (!(vector->types & PQ_TYPE_BIT(PQ_CELL_OVERFLOW))) return PQ_OK;
  for (size_t i = 0; i < count; i++) {
    pq_cell cell = pq_vector_at(vector, i);
    if (cell.type != PQ_CELL_OVERFLOW) continue;
    return cell.size > 0 ? pq_fail(error, PQ_INVALID, "%.*s", (int)cell.size, cell.bytes)
                         : pq_fail(error, PQ_INVALID, "integer overflow");
  }
  return PQ_OK;
}

static void keep(pq_evaluator *self, const pq_register *condition) {
  pq_register truths = pq_vector_numbers(&self->bench, condition);
  const uint32_t *slots = self->slots;
  uint32_t first = self->first_slot, count = self->bench.count, kept = 0;
  for (uint32_t i = 0; i < count; i++) {
    self->kept_slots[kept] = slots ? slots[i] : first + i;
    kept += (truths.integers[i] != 0) & !(truths.nulls && truths.nulls[i]);
  }
  if (kept < count) self->slots = self->kept_slots;
  self->bench.count = kept;
  pq_vector_drop(&self->bench, &truths);
}

/* Whether a step is a PQ_OP_MAY_JOIN that the next step keeps, and has been run together with it.
 */
static bool keep_joining(pq_evaluator *self, const pq_step *step) {
  if (step->op != PQ_OP_MAY_JOIN || step[1].op != PQ_OP_KEEP || step[1].a != step->out)
    return false;
  const pq_key_filter *filter = &self->reduction->filters[step->index];
  const pq_register keys = operand(self, step->a);
  uint32_t count = self->bench.count, passed[PQ_CHUNK];
  bool is_made = filter->words || filter->limit_type != PQ_CELL_NULL;
  if (keys.types & PQ_TYPE_BIT(PQ_CELL_OVERFLOW) || (is_made && keys.form == PQ_FORM_CODES))
    return false;
  uint32_t kept = is_made ? pq_vector_filter_keys(filter, &keys, count, passed) : count;
  if (kept == count) return true;
  for (uint32_t i = 0; i < kept; i++) self->kept_slots[i] = pq_evaluator_slot(self, passed[i]);
  self->slots = self->kept_slots;
  self->bench.count = kept;
  return true;
}

pq_status pq_evaluator_run(pq_evaluator *self, const pq_stretch *stretch, uint32_t first,
                           uint32_t count, pq_error *error) {
  const pq_program *program = self->reduction->program;
  pq_bench *bench = &self->bench;
  if (stretch != self->stretch || self->lasting_size > MOST_LASTING) forget_notes(self);
  pq_stepper_clear(&self->passing);
  self->stretch = stretch;
  self->slots = stretch->slots ? stretch->slots + first : NULL;
  self->first_slot = first;
  bench->count = count;

  pq_status status = PQ_OK;
  for (uint32_t i = stretch->first_step; i < program->step_count && bench->count > 0; i++) {
    const pq_step *step = &program->steps[i];
    if (keep_joining(self, step)) {
      i++;
      continue;
    }
    pq_register *target = &self->registers[step->out];
    pq_register made = {0};
    if (step->op == PQ_OP_KEEP || step->op == PQ_OP_OUTPUT) {
      made = operand(self, step->a);
      status = refuse_overflow(&made, bench->count, error);
    } else {
      status = run_step(self, step, &self->notes[i], &made, error);
    }
    if (status != PQ_OK) break;
    if (step->op == PQ_OP_KEEP) {
      keep(self, &made);
      continue;
    }
    if (step->op == PQ_OP_OUTPUT) {
      target = &self->outputs[step->index];
      pq_vector_share(&made);
    }
    pq_vector_drop(bench, target);
    *target = made;
  }
  return status;
}
