/* What a connection keeps of the last SELECT that it prepared or ran, for that one's next run: its
 * open paths, and its plan if that has no parameters and reads only paths or only virtual tables.
 *
 * The plan also rests on the functions and the authorizer. When those change SQLite prepares each
 * statement again, and the result then calls pq_recent_note_prepare(). */
#ifndef PQ_SQLITE_PREPARE_RECENT_H
#define PQ_SQLITE_PREPARE_RECENT_H

#include "sqlite/prepare/selection.h"
#include "sqlite/statements.h"

/* All zeros is nothing. */
typedef struct pq_recent {
  uint64_t key;   /* of that SELECT and its columns */
  pq_scope scope; /* only its sources are set */
  pq_part *plan;
  bool is_new;      /* it has not run since its paths were opened */
  pq_witness asker; /* until then: the statement that called parquet_gpu_rewrite() for it, if any */
} pq_recent;

/* `rewrite` is NULL to keep no plan. If memory is short, nothing is kept. */
void pq_recent_keep(pq_recent *self, uint64_t key, const pq_selection *selection,
                    const pq_rewrite *rewrite, bool is_new);

/* Forget what is for another key, or whose files or tables have changed. */
pq_status pq_recent_check(pq_recent *self, uint64_t key, pq_connection *connection,
                          pq_error *error);

/* Move the paths to a scope that has none. */
void pq_recent_give_paths(pq_recent *self, pq_scope *to);

/* SQLite is preparing a rewritten statement, which drops the plan. But the text that
 * parquet_gpu_rewrite() has just given is yet to be prepared, and its plan stays if the asker shows
 * that nothing has changed in between. */
void pq_recent_note_prepare(pq_recent *self, sqlite3 *db);

void pq_recent_free(pq_recent *self);

#endif
