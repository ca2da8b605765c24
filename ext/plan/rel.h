/* The relational plan of a statement. bind/ makes it from the syntax, rules/ improves it, and
 * queries.c turns it into the queries of plan/query.h.
 *
 * All the statement's expressions are in one graph. Its leaves are *slots*: each is one column of
 * one mention of a table or a subquery, so a vertex means the same wherever it appears. */
#ifndef PQ_PLAN_REL_H
#define PQ_PLAN_REL_H

#include "plan/clauses.h"
#include "plan/host.h"
#include "sql/query_limits.h"

typedef struct pq_rel pq_rel;

/* How a relation takes part in a join. All but the first kind attach to the rows of other members,
 * those that their `on` reads. */
typedef enum pq_role {
  PQ_ROLE_INNER,
  PQ_ROLE_LEFT,  /* the right side of a LEFT JOIN */
  PQ_ROLE_FIRST, /* likewise, but only the first match counts: a subquery in an expression */
  PQ_ROLE_FULL,  /* the right side of a FULL JOIN, whose left side is the only other member */
} pq_role;

typedef struct pq_member {
  pq_rel *rel;
  pq_role role;
  pq_vertex_list on; /* conjuncts; an inner member has none */
  pq_rel *marker;    /* for FIRST: it has one column, which is NULL if there is no match */
  bool is_optional;  /* it never adds a row, so it can be left out if nothing reads it */
} pq_member;

/* Relations that may be joined in any order, and the conjuncts that the joined rows must meet. */
typedef struct pq_joins {
  pq_member *members;
  uint32_t count;
  pq_vertex_list filter;
} pq_joins;

/* A simple SELECT. Its WHERE is the filter of its joins. */
typedef struct pq_block {
  pq_joins from;
  pq_clauses clauses;
} pq_block;

/* The UNION ALL of one or more blocks. Several relations may read one, as with a CTE. */
typedef struct pq_subquery {
  pq_block **blocks;
  uint32_t block_count;
  uint32_t use_count;
  double rows; /* an estimate; 0 until one is made */
  bool is_flattened;
  bool is_shared;            /* it is a CTE that all its mentions read */
  struct pq_query *compiled; /* if it has several uses */
  pq_vertex_list columns;    /* the numbers of those that it gives */
  bool is_cautious;          /* that query is part of the cautious plan */
} pq_subquery;

typedef enum pq_rel_kind {
  PQ_REL_TABLE,
  PQ_REL_VALUES,
  PQ_REL_SUBQUERY,
  PQ_REL_MARKER,
  PQ_REL_JOINS, /* in parentheses. It has no slots of its own: those of its members show */
} pq_rel_kind;

struct pq_rel {
  pq_rel_kind kind;
  uint32_t number; /* in the statement, in the order of their making */
  pq_base_table base;
  const pq_table *stored; /* the host's table, if that of `base` is a copy: see plan/derive.h */
  bool is_repeat;         /* a further mention of a table, which is joined to the first by rowid */
  const char *name;       /* of a table, for descriptions */
  const pq_cell *values;  /* rows of `width` cells */
  uint32_t value_count, width;
  pq_subquery *subquery;
  pq_joins joins;
  double rows; /* an estimate, for joins; 0 until one is made */

  pq_vertex_list slots; /* those of its columns that have been asked for */
};

/* What the `index` of a PQ_OP_READ stands for. */
typedef struct pq_slot {
  pq_rel *rel;
  uint32_t column; /* or PQ_COLUMN_FILE; or PQ_COLUMN_ROWID, which ascends with the rel's rows */
  const pq_table_column *origin; /* the Parquet column that all its values come from, or NULL */
  const char *name;              /* or NULL */
} pq_slot;

/* Failures go to the report. After one, any function here may give NULL or vertex 0. */
typedef struct pq_planner {
  pq_report report;
  const pq_query_host *host;
  pq_graph graph;
  pq_slot *slots;
  uint32_t slot_count, rel_count;
  bool has_union;
  bool
      needs_rowids; /* for more than the order of rows: they are named, or two scans compare them */
  pq_rel *pair;     /* its two slots say which rows a pair has, in the condition of any join */
  struct pq_binder *binder; /* while the statement is bound */
} pq_planner;

static inline bool pq_planner_is_clean(const pq_planner *self) {
  return pq_report_is_clean(&self->report);
}

/* Allocate zeroed memory that is freed when planning ends; or, below, with the query. */
static inline void *pq_planner_borrow(pq_planner *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, &self->graph.scratch, count, item_size);
}

static inline void *pq_planner_keep(pq_planner *self, size_t count, size_t item_size) {
  return pq_graph_allocate(&self->graph, self->graph.arena, count, item_size);
}

/* ---- Relations */

pq_rel *pq_rel_create(pq_planner *self, pq_rel_kind kind);
pq_rel *pq_rel_of_subquery(pq_planner *self, pq_subquery *subquery);
pq_subquery *pq_subquery_of_block(pq_planner *self, pq_block *block);

/* One that stands for all these joins. It is their only member, if they have nothing more. */
pq_rel *pq_rel_of_joins(pq_planner *self, const pq_joins *joins);

void pq_joins_add(pq_planner *self, pq_joins *joins, pq_member member);

/* A block that reads all the rows of a relation, and has no outputs yet. */
pq_block *pq_block_over(pq_planner *self, pq_rel *rel);

/* Of a table or of VALUES. */
static inline uint64_t pq_rel_stored_rows(const pq_rel *rel) {
  if (rel->kind != PQ_REL_TABLE) return rel->value_count;
  return rel->base.kind == PQ_BASE_PARQUET ? rel->base.table->row_count : rel->base.row_count;
}

/* The vertex that reads a column. */
uint32_t pq_rel_column(pq_planner *self, pq_rel *rel, uint32_t column);

/* The slot that a vertex reads, or NULL if it is anything else. */
static inline const pq_slot *pq_slot_of(const pq_planner *self, uint32_t vertex) {
  const pq_vertex *read = &self->graph.vertices[vertex];
  return read->op == PQ_OP_READ ? &self->slots[read->index] : NULL;
}

/* The Parquet column that all of a vertex's values come from, or NULL. */
const pq_table_column *pq_origin_of(const pq_planner *self, uint32_t vertex);

/* The description of a Parquet table's column, which may be its rowid or its file. */
const pq_table_column *pq_table_column_at(const pq_table *table, uint32_t column);
unsigned pq_table_column_types(const pq_table_column *column); /* as a vertex has them */

/* From the slots of a subquery's relation to the outputs of one of its blocks. */
pq_vertex_map pq_map_into_block(pq_planner *self, const pq_rel *rel, const pq_block *block);

/* The vertices of the joins, and of any in parentheses. Not those inside subqueries. */
void pq_uses_add_joins(pq_graph *graph, pq_uses *uses, const pq_joins *joins);
pq_uses pq_block_uses(pq_graph *graph, const pq_block *block);

/* ---- Sets of relations */

typedef struct pq_rel_set {
  uint64_t words[PQ_QUERY_MOST_RELATIONS / 64];
} pq_rel_set;

pq_rel_set pq_rel_set_union(pq_rel_set a, pq_rel_set b);
pq_rel_set pq_rel_set_without(pq_rel_set a, pq_rel_set b);
bool pq_rel_set_is_empty(pq_rel_set set);

static inline bool pq_rel_set_has(const pq_rel_set *set, const pq_rel *rel) {
  return set->words[rel->number / 64] >> rel->number % 64 & 1;
}

static inline bool pq_rel_set_within(pq_rel_set part, pq_rel_set whole) {
  return pq_rel_set_is_empty(pq_rel_set_without(part, whole));
}

static inline bool pq_rel_sets_meet(pq_rel_set a, pq_rel_set b) {
  return !pq_rel_set_within(a, pq_rel_set_without(a, b));
}

/* All those that were made before the one of this number. */
pq_rel_set pq_rels_before(uint32_t number);

/* Those whose slots a relation, a member or some joins give. */
pq_rel_set pq_rel_gives(const pq_rel *rel);
pq_rel_set pq_member_gives(const pq_member *member);
pq_rel_set pq_joins_give(const pq_joins *joins);

/* Those whose slots these vertices read. */
pq_rel_set pq_rels_read(pq_planner *self, pq_vertex_list vertices);

static inline pq_rel_set pq_rels_read_by(pq_planner *self, uint32_t vertex) {
  return pq_rels_read(self, pq_just(&vertex));
}

/* The slots of these relations that the vertices read, in a list of their own. */
pq_vertex_list pq_slots_read(pq_planner *self, pq_vertex_list vertices, pq_rel_set rels);

#endif
