/* What parquet_gpu_stats() tells of a cursor. A query that SQLite helps to run has a statement of
 * its own, and the cursors of that statement count towards the query. */
#ifndef PQ_SQLITE_RUN_STATS_H
#define PQ_SQLITE_RUN_STATS_H

#include "scan/stats.h"
#include "sqlite/api.h"

/* All zeros is empty. */
typedef struct pq_run_stats {
  pq_stats stats;
  sqlite3_str *operators, *reasons; /* the elements of two JSON arrays; NULL for none */
  bool is_short_of_memory;
} pq_run_stats;

void pq_run_stats_add_operator(pq_run_stats *self, const char *description, uint64_t rows,
                               uint64_t ns);
void pq_run_stats_add_reason(pq_run_stats *self, const char *reason);
void pq_run_stats_add(pq_run_stats *self, const pq_run_stats *other);
void pq_run_stats_clear(pq_run_stats *self);

/* With `self` NULL, there has been no scan. NULL if memory is short; else sqlite3_free() it. */
char *pq_run_stats_to_json(const pq_run_stats *self);

/* Add what a cursor has done to *out. */
typedef void (*pq_run_stats_reader)(const sqlite3_vtab_cursor *cursor, pq_run_stats *out);

/* The cursors of one query's statement. All zeros is none. */
typedef struct pq_cursor_group {
  pq_run_stats closed; /* what those did that have left */
  struct pq_group_member *first;
} pq_cursor_group;

typedef struct pq_group_member {
  pq_cursor_group *group; /* NULL if it is in none */
  struct pq_group_member *next;
  const sqlite3_vtab_cursor *cursor;
  pq_run_stats_reader read;
} pq_group_member;

void pq_group_join(pq_cursor_group *self, pq_group_member *member);

/* `counts` is false if another member has taken over its counters. Accepts one in no group. */
void pq_group_leave(pq_group_member *member, bool counts);

void pq_group_read(const pq_cursor_group *self, pq_run_stats *out);
void pq_group_free(pq_cursor_group *self);

#endif
