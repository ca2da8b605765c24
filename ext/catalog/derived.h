/* What a query adds to its own copy of a table, so as to read nested values without their JSON.
 *
 * An *unnest* stands for a json_each(). It repeats each row once for every element of a list or a
 * map. A *derived column* stands for a JSON function with a constant path, or for a column of
 * json_each(). Both name paths and not nodes, since each file has a schema of its own. */
#ifndef PQ_CATALOG_DERIVED_H
#define PQ_CATALOG_DERIVED_H

#include "job/fallback.h"
#include "value/json_path.h"

typedef struct pq_nested_path {
  uint32_t column; /* the stored column that it lies in */
  uint32_t level; /* it starts at that column if this is 0, or else at unnest level - 1's element */
  const pq_json_step *steps;
  uint32_t step_count;
  bool is_json; /* it ends at JSON, where a null is a value; else at a SQL value */
} pq_nested_path;

/* A list that is null gives no row if it is a SQL value, and one row of NULLs if it is JSON. */
typedef struct pq_unnest {
  pq_nested_path path;
  bool is_outer; /* a row that would give none gives one of NULLs */
} pq_unnest;

typedef enum pq_derived_kind {
  PQ_DERIVED_VALUE,    /* as -> gives it if the path ends at JSON, and else as ->> does */
  PQ_DERIVED_LENGTH,   /* json_array_length() */
  PQ_DERIVED_KEY,      /* of the element that the path starts at: its index, or its key in a map */
  PQ_DERIVED_INDEX,    /* likewise, but its index in a map too */
  PQ_DERIVED_POSITION, /* a number that ascends with the unnested rows, as a rowid would */
} pq_derived_kind;

typedef struct pq_derived {
  pq_derived_kind kind;
  pq_nested_path path;
  bool must_be_scalar; /* SQLite reads the result, and would not know an array of ours for JSON */
} pq_derived;

enum { PQ_MOST_UNNESTS = 16 };

/* The derived columns come after the stored ones. */
typedef struct pq_derivations {
  uint32_t stored_count;
  pq_derived *columns;
  uint32_t column_count;
  pq_unnest unnests[PQ_MOST_UNNESTS]; /* in order: the rows of each are repeated by the next */
  uint32_t unnest_count;
  uint32_t position; /* with any unnest: the table's column of PQ_DERIVED_POSITION */
  pq_json_dialect dialect;
} pq_derivations;

#endif
