/* The tables and views of the connection's databases, as a query finds them by name. */
#ifndef PQ_SQLITE_QUERY_SCHEMA_H
#define PQ_SQLITE_QUERY_SCHEMA_H

#include "plan/host.h"
#include "sqlite/connection.h"

typedef enum pq_object_kind {
  PQ_OBJECT_NONE,
  PQ_OBJECT_TABLE,
  PQ_OBJECT_VIRTUAL,
  PQ_OBJECT_VIEW,
} pq_object_kind;

typedef struct pq_object {
  pq_object_kind kind;
  const char *schema, *name;
  const char *sql;    /* that created it */
  const char *quoted; /* "schema"."name" */
} pq_object;

/* Look in one database, or with `schema` NULL in each, in SQLite's order. PQ_DECLINED if a schema
 * cannot be read or does not make it plain. The texts of *out are in the arena. */
pq_status pq_schema_find(pq_connection *connection, const char *schema, const char *name,
                         pq_arena *arena, pq_object *out, pq_error *error);

/* The name of a virtual table's module. */
pq_token pq_object_module(const pq_object *self);

/* Fill in what *out says of a view. */
pq_status pq_object_describe_view(const pq_object *self, pq_arena *arena, pq_base_table *out,
                                  pq_error *error);

/* A name for the table's rowid that none of its columns has, or NULL. */
const char *pq_rowid_name(const pq_base_table *table);

/* Fill in what *out says of an ordinary table. *rowid is NULL if it has none. */
pq_status pq_object_describe_table(const pq_object *self, pq_connection *connection,
                                   pq_arena *arena, pq_base_table *out, const char **rowid,
                                   pq_error *error);

#endif
