/* SQLite accepts CREATE TEMP VIEW v AS SELECT * FROM 'path', but cannot read that view. So a text
 * that names one is given its definition as a common table. */
#ifndef PQ_SQLITE_PREPARE_TEMP_VIEWS_H
#define PQ_SQLITE_PREPARE_TEMP_VIEWS_H

#include "sqlite/query/scope.h"

/* *out is `select` itself, or in the arena. *has_short_forms says whether it or those views have a
 * path or one of our calls in FROM. */
pq_status pq_temp_views_expand(pq_scope *scope, const char *select, pq_arena *arena,
                               const char **out, bool *has_short_forms, pq_error *error);

#endif
