/* What the makers of one query's stages share. compiler.c copies the query's clauses to a graph of
 * its own, whose leaves are the columns of its source, and then calls these in order:
 *
 *   sums.c         makes sums of one column share their work
 *   where.c        orders the filter, and finds the conditions that a scan can use
 *   aggregates.c   drafts the stages that group rows, for aggregates and DISTINCT
 *   percentiles.c  gives those stages what they compute from ranked values
 *   order.c        finds the sort terms
 *   times.c        puts integers in the place of times
 *   emit.c         writes each draft as a program
 *
 * Failures go to the report. */
#ifndef PQ_PLAN_STAGES_COMPILER_H
#define PQ_PLAN_STAGES_COMPILER_H

#include "plan/stages/outline.h"

/* The parts of a filter, all of which must be true. */
typedef struct pq_conjuncts {
  uint32_t *vertices;             /* each NULL or an INTEGER; in the order to test them */
  uint32_t count, filtered_count; /* the first so many are the query's exact conditions */
} pq_conjuncts;

/* The program of a stage, while it is still vertices. */
typedef struct pq_draft {
  pq_vertex_list sources; /* the vertex that each outcome is; empty in stage 0 */
  pq_conjuncts filter;
  pq_vertex_list outputs;
} pq_draft;

/* The source, one for each argument of DISTINCT aggregates and of percentiles, the groups, and
 * SELECT DISTINCT. */
enum { PQ_MOST_STAGES = PQ_QUERY_MOST_DISTINCT + 3 };

typedef struct pq_compiler {
  pq_report *report;
  const pq_outline *outline;
  pq_graph graph;
  pq_clauses clauses;
  pq_query *query;
  pq_draft drafts[PQ_MOST_STAGES]; /* as many as the query has stages */
  pq_vertex_list computed_columns; /* functions of a column that stage 0 reads ready-made */
  bool takes_risks;
} pq_compiler;

/* Allocate zeroed memory that is freed when compilation ends; or, below, with the query. */
static inline void *pq_compiler_borrow(pq_compiler *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, &self->graph.scratch, count, item_size);
}

static inline void *pq_compiler_keep(pq_compiler *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, self->graph.arena, count, item_size);
}

static inline pq_draft *pq_compiler_last_draft(pq_compiler *self) {
  return &self->drafts[self->query->stage_count - 1];
}

static inline uint32_t pq_compiler_rowid(pq_compiler *self) {
  return pq_graph_add(&self->graph, (pq_vertex){.op = PQ_OP_READ,
                                                .index = pq_position_column(self->query->table),
                                                .count = PQ_MAY_BE_INTEGER});
}

/* ---- sums.c. It rewrites only where the plan need not be cautious. */

/* From some of these aggregates to what computes each from aggregates that the others share. */
pq_vertex_map pq_share_sums(pq_compiler *self, const pq_vertex_list *aggregates);

/* ---- where.c */

/* For a scan, this also sets the query's conditions and bounds. */
pq_conjuncts pq_split_where(pq_compiler *self, uint32_t where);

/* ---- aggregates.c */

/* Group the rows of the last stage by these keys, which may repeat, and add the stages up to the
 * one that reads the groups. That one can read the keys and the aggregates. */
void pq_add_grouping(pq_compiler *self, const pq_key_list *keys, const pq_vertex_list *aggregates);

/* ---- percentiles.c */

/* What a stage reads of a counted value: see job/grouping.h. */
typedef struct pq_ranked_row {
  uint32_t value, count, rank, total;
} pq_ranked_row;

/* PQ_AGGREGATE_BELOW or one of the next two, in the one row of a group that has it; else NULL. */
uint32_t pq_percentile_part(pq_graph *graph, const pq_ranked_row *row, pq_aggregate part,
                            uint32_t fraction);

/* It keeps the rows that have any such part, and those of NULL, so that no group is lost. */
uint32_t pq_percentile_filter(pq_graph *graph, const pq_ranked_row *row,
                              const pq_vertex_list *fractions);

/* ---- order.c */

/* Sets the query's terms, and adds the outputs that they need to the last stage. No two rows of
 * that stage are equal in all of `ties`. */
void pq_add_sort(pq_compiler *self, const pq_key_list *ties);

/* ---- times.c */

/* Rewrite the drafts to work on times as integers. This also sets the query's late texts. */
void pq_key_times(pq_compiler *self);

/* ---- emit.c */

/* Write the program of a stage from its draft. For stage 0 this also sets the query's inputs. */
void pq_emit_stage(pq_compiler *self, uint32_t stage);

#endif
