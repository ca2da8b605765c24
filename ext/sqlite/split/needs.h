/* The columns that an inner query must give, so that the rest of its SELECT means what it did.
 *
 * A name without a table is given under that name, so SQLite finds it as it did before, also from
 * within a subquery. Anything else is given under a name that we make up, which takes its place. */
#ifndef PQ_SQLITE_SPLIT_NEEDS_H
#define PQ_SQLITE_SPLIT_NEEDS_H

#include "sqlite/split/trial.h"

typedef struct pq_needed {
  pq_extent text; /* its expression */
  const char *name;
  bool keeps_name;
} pq_needed;

/* A place in the rest that is to read a need. */
typedef struct pq_use {
  const pq_syntax_node *node;
  uint32_t need;
} pq_use;

/* The first five fields are set at first, and the rest is zeros. */
typedef struct pq_needs {
  pq_splitter *splitter;
  const pq_select_core *core;
  const pq_query *all; /* the plan of SELECT * over its FROM */
  bool is_grouped;     /* the inner query gives groups, and its first `key_count` needs are keys */
  bool takes_paths;    /* it also gives what a constant JSON path finds in a column */

  uint32_t key_count;
  pq_needed *items;
  pq_use *uses;
  size_t count, capacity, use_count, use_capacity;

  bool is_impossible;
  bool has_aggregate, has_window; /* the rest has, or may have */
  bool is_correlated;             /* a subquery in the rest may read a column of this FROM */
  bool has_path;                  /* the rest has such a path, whether or not it is taken */
} pq_needs;

/* Whether the FROM clause has a column of this name. */
bool pq_needs_has_column(const pq_needs *self, pq_token name);

/* Before any other need. */
void pq_needs_add_key(pq_needs *self, pq_expression key);

/* Add what an expression of the rest reads. It may be absent. */
void pq_needs_add(pq_needs *self, pq_expression expression);

void pq_needs_free(pq_needs *self);

#endif
