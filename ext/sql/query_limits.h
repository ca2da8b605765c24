/* How large a query may be. */
#ifndef PQ_SQL_QUERY_LIMITS_H
#define PQ_SQL_QUERY_LIMITS_H

/* A query past one of these is left to SQLite. */
enum {
  PQ_QUERY_MOST_DEPTH = 100,     /* of nested expressions; a chain such as a + b + c is flat */
  PQ_QUERY_MOST_TERMS = 1000000, /* literals, names and operators */
  PQ_QUERY_MOST_ITEMS = 100000,  /* in an IN list */
  PQ_QUERY_MOST_COLUMNS = 2000,  /* result columns; likewise aggregates, and terms of a BY */
  PQ_QUERY_MOST_DISTINCT = 32,   /* different arguments of DISTINCT aggregates and percentiles */
  PQ_QUERY_MOST_STEPS = 100000,  /* of a program */
  PQ_QUERY_MOST_MEMBERS = 64,    /* tables and subqueries that are joined in one step of planning */
  PQ_QUERY_MOST_RELATIONS =
      512, /* in a statement; a subquery in an expression counts for up to 6 */
  PQ_QUERY_MOST_EFFORT = 1 << 25, /* see pq_graph_spend() */
};

#endif
