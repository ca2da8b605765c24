#include "job/fallback.h"

#include "base/memory.h"
#include "expr/apply.h"
#include "job/regex.h"

enum { LEAST_ROOM = 4096 - PQ_CELL_PADDING };

bool pq_stepper_make_room(pq_stepper *self, size_t size) {
  if (self->room.size >= size) return true;
  size = PQ_MAX(size, LEAST_ROOM);
  uint8_t *at = pq_arena_alloc(&self->arena, size + PQ_CELL_PADDING, 1);
  if (at) self->room = (pq_room){at, size};
  return at != NULL;
}

pq_status pq_stepper_apply(pq_stepper *self, const pq_step *step, const pq_cell *constants,
                           pq_cell a, pq_cell b, pq_cell c, pq_cell *out, pq_error *error) {
  if (step->op <= PQ_OP_COALESCE) {
    *out = pq_apply_simple(step, constants, a, b, c);
    return PQ_OK;
  }
  if (step->op == PQ_OP_REGEXP) {
    pq_regex *regex = NULL;
    pq_status status = pq_regex_apply(&regex, step, (pq_cell[]){a, b, c}, &self->arena, out, error);
    pq_regex_free(regex);
    return status;
  }
  for (;;) {
    *out = pq_is_url_op(step->op) ? pq_apply_to_url(NULL, step, a, b, &self->room)
                                  : pq_apply_other(step, a, b, c, &self->room);
    if (out->type != PQ_CELL_NO_ROOM) break;
    if (!pq_stepper_make_room(self, out->size)) return pq_no_memory(error);
  }
  if (out->type != PQ_CELL_FALLBACK) return PQ_OK;
  if (step->op == PQ_OP_OBSERVE) {
    return pq_fail(error, PQ_INVALID, a.type == PQ_CELL_REAL ? PQ_INFINITE_INPUT : PQ_TEXT_INPUT,
                   (const char *)b.bytes);
  }
  const pq_cell operands[] = {a, b, c};
  return self->fallback->apply(self->fallback, step, operands, &self->arena, out, error);
}

void pq_stepper_clear(pq_stepper *self) {
  pq_arena_free(&self->arena);
  self->room = (pq_room){0};
}
