#include "exec/scanning/footers.h"

#include "exec/scanning/readers.h"
#include "scan/prune/summary.h"

/* An output that is a column's value, or a form of it that has the order of its collation. */
typedef struct origin {
  const pq_step *read;
  const pq_step *recode; /* NULL if it is the value itself */
} origin;

/* The last step before `end` that writes this operand; NULL if it is a constant. */
static const pq_step *find_writer(const pq_program *program, const pq_step *end, uint32_t operand) {
  while (operand < PQ_REGISTERS && end > program->steps) {
    end--;
    if (end->op != PQ_OP_KEEP && end->op != PQ_OP_OUTPUT && end->out == operand) return end;
  }
  return NULL;
}

/* Its `read` is NULL if the output is anything else. */
static origin find_origin(const pq_program *program, uint32_t output) {
  const pq_step *step = program->steps + program->first_unfiltered;
  while (step->op != PQ_OP_OUTPUT || step->index != output) step++;
  origin found = {find_writer(program, step, step->a), NULL};
  if (found.read && (found.read->op == PQ_OP_RANK || found.read->op == PQ_OP_TIME_KEY))
    found = (origin){find_writer(program, found.read, found.read->a), found.read};
  if (found.read && found.read->op != PQ_OP_READ) found.read = NULL;
  return found;
}

/* The state of a row group's rows. *out is no value if the footer does not tell. */
static pq_status read_state(const pq_query *query, const pq_footer_rows *rows, pq_state state,
                            pq_stepper *stepper, pq_cell *out, pq_error *error) {
  *out = pq_cell_integer((int64_t)rows->info->row_count);
  if (state.input == PQ_EVERY_ROW) return PQ_OK;
  const pq_program *program = &query->stages->program;
  origin from = find_origin(program, state.input);
  uint32_t column = query->inputs[from.read->index].column;
  bool is_count = state.kind == PQ_STATE_COUNT;
  pq_collation own = pq_type_collation(&query->table->columns[column].type);
  pq_summary summary;
  pq_summarize(rows, column, is_count || from.recode ? own : PQ_COLLATION_BINARY, &summary);

  *out = pq_cell_fallback();
  if (is_count && summary.value_count >= 0) *out = pq_cell_integer(summary.value_count);
  if (!is_count && summary.value_count == 0) *out = pq_cell_null();
  const pq_bound *bound = state.kind == PQ_STATE_MIN ? &summary.min : &summary.max;
  if (is_count || !summary.has_bounds || bound->exactness != PQ_EXACT) return PQ_OK;
  pq_status status = pq_cell_of_value(&bound->value, &stepper->arena, out, error);
  if (status != PQ_OK || !from.recode) return status;
  return pq_stepper_apply(stepper, from.recode, program->constants, *out, pq_cell_null(),
                          pq_cell_null(), out, error);
}

static pq_status take(pq_footer_sink *base, const pq_footer_rows *rows, bool *is_taken,
                      pq_error *error) {
  const pq_footers *self = (pq_footers *)base;
  const pq_grouping *grouping = self->query->stages->groupings;
  uint32_t count = grouping->state_count;
  pq_stepper stepper = {.fallback = self->stage->reduction.fallback};
  pq_column *columns = pq_arena_alloc(&stepper.arena, count, sizeof *columns);
  uint64_t *words = pq_arena_alloc(&stepper.arena, count, sizeof *words);
  uint32_t *sizes = pq_arena_alloc(&stepper.arena, count, sizeof *sizes);
  pq_status status = columns && words && sizes ? PQ_OK : pq_no_memory(error);
  uint32_t known = 0;
  for (; status == PQ_OK && known < count; known++) {
    pq_cell cell;
    status = read_state(self->query, rows, grouping->states[known], &stepper, &cell, error);
    if (status != PQ_OK || !pq_cell_is_value(cell)) break;
    columns[known] = pq_column_for(PQ_TYPE_BIT(cell.type));
    columns[known].words = &words[known];
    if (pq_cell_has_bytes(cell)) columns[known].sizes = &sizes[known];
    pq_column_set(&columns[known], 0, cell);
  }
  *is_taken = status == PQ_OK && known == count;
  if (*is_taken) {
    pq_chunk group = {.columns = columns, .column_count = count, .row_count = 1};
    status = pq_cpu_sink_absorb(self->stage->sinks[0], &group, error);
  }
  pq_stepper_clear(&stepper);
  return status;
}

static bool is_in_footers(const pq_query *query, pq_state state) {
  if (state.input == PQ_EVERY_ROW) return true;
  if (pq_state_is_sum(state.kind) || state.kind == PQ_STATE_COUNT_REALS) return false;
  origin from = find_origin(&query->stages->program, state.input);
  const pq_query_input *input = from.read ? &query->inputs[from.read->index] : NULL;
  return input && input->column < PQ_COLUMN_FILE && !input->url_mode;
}

pq_footer_sink *pq_footers_init(pq_footers *self, const pq_query *query,
                                const pq_stage_run *stage) {
  const pq_stage *first = query->stages;
  if (first->grouping_count != 1 || first->groupings->key_count > 0 ||
      pq_table_is_unnested(query->table))
    return NULL;
  for (uint32_t i = first->program.first_unfiltered; i < first->program.step_count; i++) {
    if (first->program.steps[i].op == PQ_OP_KEEP) return NULL;
  }
  for (uint32_t i = 0; i < first->groupings->state_count; i++) {
    if (!is_in_footers(query, first->groupings->states[i])) return NULL;
  }
  *self = (pq_footers){{take}, query, stage};
  return &self->base;
}
