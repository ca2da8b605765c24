/* The extension's own functions of text. Their steps take no number for a text, so a step of its
 * own converts an argument that may be one. */
#include "expr/casts.h"
#include "expr/regex_step.h"
#include "expr/urls.h"
#include "job/regex_literal.h"
#include "plan/bind/call.h"

static uint32_t text_argument(const pq_call *self, uint32_t number) {
  return pq_graph_apply(self->graph, PQ_OP_AS_TEXT, pq_call_argument(self, number), 0);
}

uint32_t pq_lower_url_decode(const pq_call *self) {
  uint8_t mode = self->count == 2 ? PQ_URL_FORM : PQ_URL_PLAIN;
  if (mode == PQ_URL_FORM && !pq_call_has_word(self, 1, "form"))
    pq_call_refuse(self, "with flags other than 'form'");
  return pq_graph_add(
      self->graph,
      (pq_vertex){.op = PQ_OP_URL_DECODE, .operands = {text_argument(self, 0)}, .index = mode});
}

uint32_t pq_lower_url_part(const pq_call *self) {
  uint32_t url = text_argument(self, 0), name = text_argument(self, 1);
  return pq_graph_add(
      self->graph,
      (pq_vertex){.op = PQ_OP_URL_PART, .operands = {url, name}, .index = self->function->code});
}

uint32_t pq_lower_split_part(const pq_call *self) {
  uint32_t text = text_argument(self, 0), separator = text_argument(self, 1);
  uint32_t number = pq_graph_add(self->graph, (pq_vertex){.op = PQ_OP_CAST,
                                                          .operands = {pq_call_argument(self, 2)},
                                                          .index = PQ_CAST_TO_INTEGER});
  return pq_graph_add(self->graph,
                      (pq_vertex){.op = PQ_OP_SPLIT_PART, .operands = {text, separator, number}});
}

/* A row that lacks the literal never gets to the pattern, which would hide a mistake in that or in
 * the third argument. So both must be constants, with which a call on an empty text succeeds. */
static void add_literal(const pq_call *self, pq_vertex *call) {
  pq_graph *graph = self->graph;
  const pq_cell *pattern = pq_graph_value(graph, call->operands[1]);
  if (!pattern || !pq_cell_has_bytes(*pattern) || !pq_graph_value(graph, call->operands[2])) return;
  pq_regex_literal literal = pq_regex_literal_of(pattern->bytes, pattern->size);
  pq_vertex trial = *call;
  trial.operands[0] = pq_graph_text_constant(graph, "");
  if (literal.size == 0 || !pq_graph_value(graph, pq_graph_add(graph, trial))) return;
  uint8_t *both = pq_planner_borrow(self->planner, (size_t)literal.size + pattern->size, 1);
  if (!both) return;
  memcpy(both, literal.bytes, literal.size);
  memcpy(both + literal.size, pattern->bytes, pattern->size);
  call->operands[1] =
      pq_graph_constant(graph, pq_cell_bytes(PQ_CELL_BLOB, both, literal.size + pattern->size));
  call->count = literal.size;
  if (literal.folds_case) call->index |= PQ_LITERAL_FOLDS_CASE;
}

/* The function regexp() takes its pattern first, and the operator REGEXP last. */
uint32_t pq_lower_regexp(const pq_call *self) {
  bool is_reversed = strcmp(self->function->name, "regexp") == 0 && !self->node->is_operator;
  pq_vertex call = {.op = PQ_OP_REGEXP, .index = self->function->code};
  call.operands[0] = text_argument(self, is_reversed);
  call.operands[1] = text_argument(self, !is_reversed);
  if (call.index == PQ_REGEX_REPLACE) call.operands[2] = text_argument(self, 2);
  if (call.index == PQ_REGEX_EXTRACT) {
    call.operands[2] = self->count == 3 ? pq_call_argument(self, 2)
                                        : pq_graph_constant(self->graph, pq_cell_integer(0));
  }
  add_literal(self, &call);
  return pq_graph_add(self->graph, call);
}
