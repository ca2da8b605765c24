/* The SELECT of a prepared statement, made fit for sqlite/query/rewrite.h. It is opened once when
 * the statement is prepared, and again for each run. */
#ifndef PQ_SQLITE_PREPARE_SELECTION_H
#define PQ_SQLITE_PREPARE_SELECTION_H

#include "sqlite/prepare/parameters.h"
#include "sqlite/prepare/statement.h"
#include "sqlite/query/rewrite.h"

typedef struct pq_selection {
  pq_scope scope;
  pq_numbering numbering;
  const char *named;    /* with its TEMP views over paths, and the paths that are bound */
  const char *numbered; /* the same with each parameter as ?N, which may rename a column */
  bool has_short_forms; /* so SQLite alone may be unable to prepare it */
  bool has_views;       /* `named` has the definition of a view */
  bool awaits_paths;    /* a call's argument is a parameter, and no values were given */
  pq_arena arena;
} pq_selection;

/* `values` is NULL while they are unknown. It and the text must outlive *out, which must stay in
 * place, and which the caller closes also after a failure. */
pq_status pq_selection_open(pq_connection *connection, const char *select,
                            const pq_parameters *values, pq_selection *out, pq_error *error);
void pq_selection_close(pq_selection *self); /* accepts all zeros */

/* As pq_rewrite_make(). PQ_DECLINED if the authorizer might hide something of a short form. */
pq_status pq_selection_compile(pq_selection *self, pq_rewrite *out, pq_error *error);

#endif
