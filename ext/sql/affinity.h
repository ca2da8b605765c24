/* The affinity that SQLite gives to the name of a type, in a CAST or in a column's declaration. */
#ifndef PQ_SQL_AFFINITY_H
#define PQ_SQL_AFFINITY_H

#include <stddef.h>

typedef enum pq_sql_affinity {
  PQ_SQL_AFFINITY_NONE, /* that of most expressions, and of no type */
  PQ_SQL_AFFINITY_BLOB,
  PQ_SQL_AFFINITY_TEXT,
  PQ_SQL_AFFINITY_NUMERIC,
  PQ_SQL_AFFINITY_INTEGER,
  PQ_SQL_AFFINITY_REAL,
} pq_sql_affinity;

pq_sql_affinity pq_affinity_of_type(const char *name, size_t size);

#endif
