/* A slot is an eponymous virtual table through which SQLite reads a source of ours: a path of a
 * query, or the engine's result for a part of one. Its name is "parquet_gpu:" and a label.
 *
 * Older SQLite expires every statement when a table is disconnected, which aborts those that are
 * running. So a slot outlives its source, and waits for another that has the same label and
 * columns. Vacant slots are dropped only once there are many, and nothing else runs. */
#ifndef PQ_SQLITE_QUERY_SLOTS_H
#define PQ_SQLITE_QUERY_SLOTS_H

#include "sqlite/vtab/vtab.h"

#define PQ_SLOT_PREFIX "parquet_gpu:"

typedef struct pq_slot {
  struct pq_slot *next; /* in the connection's list */
  pq_connection *connection;
  char *name; /* it holds no quote */
  size_t label_size;
  char *declaration;
  bool has_arguments;     /* it has the hidden columns of a call */
  pq_vtab_source *source; /* NULL while it is vacant */
  bool is_held;
  pq_vtab *vtab; /* NULL unless SQLite has connected it */
} pq_slot;

/* The slots that one statement holds. All zeros is none. */
typedef struct pq_slots {
  pq_slot **items;
  size_t count, capacity;
} pq_slots;

/* Give the slot that *self holds for the source, after taking one if there is none. */
pq_status pq_slots_take(pq_slots *self, pq_connection *connection, pq_vtab_source *source,
                        const char *label, bool has_arguments, const pq_slot **out,
                        pq_error *error);

/* Give back all but the first `count`. With 0, nothing is left to free. */
void pq_slots_release(pq_slots *self, size_t count);

/* For xConnect, xDisconnect and xClose. */
pq_status pq_slot_connect(pq_slot *self, pq_vtab *vtab, pq_error *error);
void pq_slot_disconnect(pq_slot *self, pq_vtab *vtab);
void pq_slot_cursor_closed(pq_slot *self);

/* When the last cursor of a statement has been closed. */
void pq_slots_trim(pq_connection *connection);

#endif
