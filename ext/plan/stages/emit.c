/* From the graph to steps over registers. Of a vertex's operands the one that needs the most
 * registers is made first, so a chain of any length needs only a few. A value stays in its register
 * until its last use, unless registers run short: then it is dropped, and made again when needed.
 */
#include <string.h>

#include "base/memory.h"
#include "plan/stages/compiler.h"

enum { FEW_REGISTERS = 12 /* rather than take more, a column is read again */ };

/* What is known of a vertex. */
typedef struct state {
  uint32_t uses;   /* by outputs and steps that are still to be written */
  uint32_t pins;   /* by steps that are waiting for their other operands */
  uint32_t need;   /* registers to make it */
  uint32_t number; /* from 1: its reader, or its first cell among the constants; else 0 */
  uint8_t home;    /* from 1: its register; else 0 */
  bool is_leaf;    /* it is read, or a constant */
} state;

/* A vertex that is being made. */
typedef struct frame {
  uint32_t vertex;
  uint32_t operands[3], done; /* in the order to make them */
} frame;

typedef struct emitter {
  pq_compiler *compiler;
  const pq_vertex *vertices;
  pq_program *program;
  pq_query_input *inputs; /* NULL after stage 0 */
  state *states;
  frame *frames;
  uint32_t *pending;
  uint32_t holders[PQ_REGISTERS]; /* the vertex in each; 0 if it is free */
  pq_step *steps;
  pq_cell *constants;
  size_t step_capacity, constant_capacity;
} emitter;

static bool is_clean(const emitter *self) { return pq_report_is_clean(self->compiler->report); }

static bool is_constant(const emitter *self, uint32_t vertex) {
  return self->vertices[vertex].op == PQ_VERTEX_CONSTANT;
}

static void add_step(emitter *self, pq_step step) {
  pq_report *report = self->compiler->report;
  uint32_t count = self->program->step_count;
  if (count == PQ_QUERY_MOST_STEPS) {
    pq_report_limit(report, NULL, "steps for a row", PQ_QUERY_MOST_STEPS);
  } else if (pq_report_allocation(report, pq_grow((void *)&self->steps, &self->step_capacity,
                                                  count + 1, sizeof step))) {
    self->steps[self->program->step_count++] = step;
  }
}

/* Where a vertex's cells start among the constants. */
static uint32_t place_cells(emitter *self, uint32_t vertex) {
  const pq_vertex *source = &self->vertices[vertex];
  uint32_t *count = &self->program->constant_count;
  if (self->states[vertex].number) return self->states[vertex].number - 1;
  if (!pq_report_allocation(self->compiler->report,
                            pq_grow((void *)&self->constants, &self->constant_capacity,
                                    (size_t)*count + source->count, sizeof(pq_cell)))) {
    return 0;
  }
  memcpy(self->constants + *count, source->cells, source->count * sizeof(pq_cell));
  self->states[vertex].number = *count + 1;
  *count += source->count;
  return *count - source->count;
}

/* ---- Registers */

/* Count the uses that making this vertex will bring. */
static void plan_operands(emitter *self, uint32_t vertex) {
  uint32_t count = 0;
  self->pending[count++] = vertex;
  while (count > 0) {
    uint32_t next = self->pending[--count];
    for (int i = 0; i < 3 && !self->states[next].is_leaf; i++) {
      uint32_t operand = self->vertices[next].operands[i];
      if (self->states[operand].uses++ == 0) self->pending[count++] = operand;
    }
  }
}

static void plan_use(emitter *self, uint32_t vertex) {
  if (self->states[vertex].uses++ == 0) plan_operands(self, vertex);
}

/* Use up a value that is pinned, and give it as an operand. */
static uint32_t consume(emitter *self, uint32_t vertex) {
  if (is_constant(self, vertex)) return PQ_REGISTERS + place_cells(self, vertex);
  state *value = &self->states[vertex];
  uint32_t home = value->home - 1U;
  value->pins--;
  if (--value->uses == 0) self->holders[home] = value->home = 0;
  return home;
}

static uint32_t cost_to_remake(const emitter *self, uint32_t vertex) {
  return self->states[vertex].is_leaf ? 0 : self->vertices[vertex].cost;
}

static uint32_t free_register(emitter *self) {
  uint32_t count = self->program->register_count;
  uint32_t cheapest = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t held = self->holders[i];
    if (!held) return i;
    if (self->states[held].pins > 0) continue;
    if (!cheapest || cost_to_remake(self, held) < cost_to_remake(self, cheapest)) cheapest = held;
  }
  bool is_cheap = cheapest && cost_to_remake(self, cheapest) == 0;
  if (count < (is_cheap ? FEW_REGISTERS : PQ_REGISTERS)) return self->program->register_count++;
  if (!cheapest) {
    pq_report_limit(self->compiler->report, NULL, "values in use at once", PQ_REGISTERS);
    return 0;
  }
  uint32_t home = self->states[cheapest].home - 1U;
  self->states[cheapest].home = 0;
  plan_operands(self, cheapest);
  return home;
}

/* ---- Steps */

static pq_step step_of(pq_op op) {
  return (pq_step){.op = (uint8_t)op, .a = PQ_REGISTERS, .b = PQ_REGISTERS, .c = PQ_REGISTERS};
}

static pq_step read_step(emitter *self, uint32_t vertex) {
  const pq_vertex *source = &self->vertices[vertex];
  pq_step step = step_of(PQ_OP_READ);
  if (self->inputs && !self->states[vertex].number) {
    uint32_t plain = source->operands[0]; /* the read that this is another form of, if any */
    uint32_t column = plain ? self->vertices[plain].index : source->index;
    uint8_t form = plain ? (uint8_t)source->index : 0;
    self->inputs[self->program->reader_count++] = source->op == PQ_OP_READ
                                                      ? (pq_query_input){column, .tick = form}
                                                      : (pq_query_input){column, .url_mode = form};
    self->states[vertex].number = self->program->reader_count;
  }
  step.index = self->states[vertex].number - 1;
  return step;
}

static pq_step computing_step(emitter *self, uint32_t vertex) {
  const pq_vertex *source = &self->vertices[vertex];
  if (source->op == PQ_OP_READ || source->op == PQ_VERTEX_AGGREGATE)
    pq_report_refusal(self->compiler->report, NULL, "a value that its groups do not have");
  pq_step step = step_of(source->op);
  step.a = consume(self, source->operands[0]);
  step.b = consume(self, source->operands[1]);
  step.c = consume(self, source->operands[2]);
  step.index = source->op == PQ_OP_IN ? place_cells(self, vertex) : source->index;
  step.count = source->count;
  return step;
}

static frame frame_for(const emitter *self, uint32_t vertex) {
  frame made = {.vertex = vertex, .done = self->states[vertex].is_leaf ? 3 : 0};
  for (int i = 0; i < 3; i++) {
    uint32_t operand = self->vertices[vertex].operands[i];
    int place = i;
    for (; place > 0 && self->states[made.operands[place - 1]].need < self->states[operand].need;
         place--) {
      made.operands[place] = made.operands[place - 1];
    }
    made.operands[place] = operand;
  }
  return made;
}

static bool is_ready(const emitter *self, uint32_t vertex) {
  return is_constant(self, vertex) || self->states[vertex].home;
}

static void make(emitter *self, uint32_t root) {
  uint32_t depth = 0;
  if (!is_ready(self, root)) self->frames[depth++] = frame_for(self, root);
  while (depth > 0 && is_clean(self)) {
    frame *top = &self->frames[depth - 1];
    if (top->done == 3) {
      state *value = &self->states[top->vertex];
      pq_step step =
          value->is_leaf ? read_step(self, top->vertex) : computing_step(self, top->vertex);
      step.out = (uint8_t)free_register(self);
      self->holders[step.out] = top->vertex;
      value->home = (uint8_t)(step.out + 1);
      add_step(self, step);
      depth--;
    } else if (is_ready(self, top->operands[top->done])) {
      self->states[top->operands[top->done++]].pins++;
    } else {
      self->frames[depth++] = frame_for(self, top->operands[top->done]);
    }
  }
}

/* A PQ_OP_KEEP or PQ_OP_OUTPUT for each vertex. Afterwards all registers are free. */
static void deliver(emitter *self, pq_op op, const uint32_t *vertices, uint32_t count) {
  if (!is_clean(self)) return;
  for (uint32_t i = 0; i < count; i++) plan_use(self, vertices[i]);
  for (uint32_t i = 0; i < count; i++) {
    make(self, vertices[i]);
    if (!is_clean(self)) return;
    pq_step step = step_of(op);
    self->states[vertices[i]].pins++;
    step.a = consume(self, vertices[i]);
    step.index = i;
    add_step(self, step);
  }
}

/* ---- Programs */

/* Once the leaves that are read have been marked. */
static void count_needs(emitter *self) {
  for (uint32_t vertex = 0; vertex < self->compiler->graph.count; vertex++) {
    state *value = &self->states[vertex];
    value->is_leaf |= is_constant(self, vertex);
    value->need = !is_constant(self, vertex);
    frame order = frame_for(self, vertex);
    for (uint32_t i = order.done; i < 3 && !is_constant(self, order.operands[i]); i++) {
      value->need = PQ_MAX(value->need, self->states[order.operands[i]].need + i);
    }
  }
}

static const void *keep_copy(emitter *self, const void *items, size_t count, size_t item_size) {
  void *copy = pq_compiler_keep(self->compiler, count, item_size);
  return copy && items ? memcpy(copy, items, count * item_size) : copy;
}

static void mark_columns(emitter *self) {
  pq_compiler *compiler = self->compiler;
  uint32_t count = 0;
  for (uint32_t i = 0; i < compiler->graph.count; i++) {
    self->states[i].is_leaf =
        self->vertices[i].op == PQ_OP_READ || pq_vertex_list_has(&compiler->computed_columns, i);
    count += self->states[i].is_leaf;
  }
  compiler->query->inputs = self->inputs = pq_compiler_keep(compiler, count, sizeof *self->inputs);
}

static void mark_outcomes(emitter *self, const pq_vertex_list *sources) {
  for (uint32_t i = 0; i < sources->count; i++) {
    if (is_constant(self, sources->vertices[i])) continue;
    self->states[sources->vertices[i]] = (state){.is_leaf = true, .number = i + 1};
  }
  self->program->reader_count = sources->count;
}

static void write_program(emitter *self, const pq_draft *draft) {
  pq_program *program = self->program;
  place_cells(self, 0);
  count_needs(self);
  for (uint32_t i = 0; i < draft->filter.count; i++) {
    deliver(self, PQ_OP_KEEP, &draft->filter.vertices[i], 1);
    if (i < draft->filter.filtered_count) program->first_unfiltered = program->step_count;
  }
  deliver(self, PQ_OP_OUTPUT, draft->outputs.vertices, draft->outputs.count);
  program->output_count = draft->outputs.count;
  program->steps = keep_copy(self, self->steps, program->step_count, sizeof(pq_step));
  program->constants = keep_copy(self, self->constants, program->constant_count, sizeof(pq_cell));
}

void pq_emit_stage(pq_compiler *self, uint32_t stage) {
  emitter writer = {.compiler = self,
                    .vertices = self->graph.vertices,
                    .program = &self->query->stages[stage].program,
                    .states = pq_calloc(self->graph.count, sizeof(state)),
                    .frames = pq_calloc(self->graph.count, sizeof(frame)),
                    .pending = pq_calloc(self->graph.count, sizeof(uint32_t))};
  if (pq_report_allocation(self->report, writer.states && writer.frames && writer.pending)) {
    if (stage == 0) {
      mark_columns(&writer);
    } else {
      mark_outcomes(&writer, &self->drafts[stage].sources);
    }
    write_program(&writer, &self->drafts[stage]);
  }
  pq_free(writer.states);
  pq_free(writer.frames);
  pq_free(writer.pending);
  pq_free(writer.steps);
  pq_free(writer.constants);
}
