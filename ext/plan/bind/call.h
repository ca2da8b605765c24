/* One call of a function while it is lowered. calls.c finds and checks the function. */
#ifndef PQ_PLAN_BIND_CALL_H
#define PQ_PLAN_BIND_CALL_H

#include "plan/bind/binder.h"

typedef struct pq_call {
  pq_planner *planner;
  pq_graph *graph;
  const struct pq_function *function;
  const pq_syntax_node *node;
  const pq_operand *arguments;
  uint32_t count; /* of the arguments; the condition of a FILTER comes after them */
} pq_call;

typedef struct pq_function {
  const char *name;
  uint32_t least, most; /* arguments */
  uint32_t (*lower)(const pq_call *self);
  unsigned code; /* tells `lower` which function this is */
} pq_function;

/* NULL for an argument that was not given. */
static inline uint32_t pq_call_argument(const pq_call *self, uint32_t number) {
  return number < self->count ? self->arguments[number].vertex : 0;
}

/* Whether the argument is this constant text, in any letter case. */
static inline bool pq_call_has_word(const pq_call *self, uint32_t number, const char *word) {
  const char *text = pq_graph_text(self->graph, pq_call_argument(self, number));
  return text && pq_name_compare(text, word) == 0;
}

static inline void pq_call_refuse(const pq_call *self, const char *detail) {
  pq_report_refusal(&self->planner->report, self->node->token.text, "%s() %s", self->function->name,
                    detail);
}

/* statistics.c. The function's code is the pq_aggregate of a variance, or one of these. `value` is
 * the first argument, after any FILTER. */
enum { PQ_CALL_CONTINUOUS = PQ_AGGREGATE_BELOW, PQ_CALL_PERCENT, PQ_CALL_DISCRETE };
uint32_t pq_lower_statistic(const pq_call *self, uint32_t value);

/* date_calls.c. The function's code is a pq_date_function. */
uint32_t pq_lower_date_call(const pq_call *self);
uint32_t pq_lower_date_trunc(const pq_call *self);

/* text_calls.c. The code of a URL's part is a pq_url_part, and that of a pattern's function a
 * pq_regex_call. */
uint32_t pq_lower_url_decode(const pq_call *self);
uint32_t pq_lower_url_part(const pq_call *self);
uint32_t pq_lower_split_part(const pq_call *self);
uint32_t pq_lower_regexp(const pq_call *self);

/* json_calls.c. The function's code is one of these. */
enum { PQ_JSON_VALUE, PQ_JSON_TEXT, PQ_JSON_LENGTH };
uint32_t pq_lower_json_call(const pq_call *self);

#endif
