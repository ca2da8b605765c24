/* What the parts of the splitter share: trying a piece of the statement on the engine, and giving
 * SQLite a table for one that the engine has taken.
 *
 *   split.c       goes down the statement, and replaces whole SELECTs
 *   inner_query.c replaces the FROM of one SELECT, with as many of its other clauses as it can
 *   needs.c       finds what the rest of that SELECT reads from it */
#ifndef PQ_SQLITE_SPLIT_TRIAL_H
#define PQ_SQLITE_SPLIT_TRIAL_H

#include "sqlite/query/part.h"
#include "sqlite/split/edits.h"

/* The first failure sticks, and later calls do nothing. */
typedef struct pq_splitter {
  pq_host *host;
  pq_slots *parts;
  pq_edits edits;
  pq_arena scratch;
  size_t effort;       /* spent on trials */
  unsigned name_count; /* of the columns whose names we have made up */
  pq_status status;
  pq_error *error; /* after a trial that is declined, it has the reason */
} pq_splitter;

/* The common tables that are in sight, innermost first. */
typedef struct pq_sight {
  const struct pq_sight *outer;
  const pq_select *select;
  bool *is_visited; /* for each of that one's */
} pq_sight;

/* Gives `memory`, and notes the failure if that is NULL. */
void *pq_splitter_check(pq_splitter *self, const void *memory);

/* Zeros that last as long as the splitter. */
void *pq_splitter_allocate(pq_splitter *self, size_t count, size_t size);

/* `text` is NULL if memory was short. */
void pq_splitter_edit(pq_splitter *self, pq_extent place, const char *text);

/* Whether the statement has had as many trials as it is worth. */
bool pq_splitter_is_spent(const pq_splitter *self);

/* The text of a trial, so far with a WITH clause of the common tables that are in sight. NULL if
 * they cannot go in one clause. */
sqlite3_str *pq_trial_start(const pq_sight *sight);

/* Takes over the text, which may be NULL. Gives NULL unless the engine takes it. */
pq_part *pq_trial_finish(pq_splitter *self, sqlite3_str *sql);

/* Whether it only reads one table and perhaps filters it, which SQLite can do with a scan. */
bool pq_part_is_scan(const pq_part *part);

/* Give SQLite a table for a part, whose columns have these names, and give its quoted name. NULL if
 * the authorizer does not let SQLite read it. */
const char *pq_trial_keep(pq_splitter *self, pq_part *part, const char *const *names);

/* A SELECT of all the columns of that table, which have the affinities that they had in the part.
 */
const char *pq_trial_select(pq_splitter *self, const pq_part *part, const char *const *names,
                            const char *table);

/* Whether pq_append_value() can give all that a comparison sees in the column's expression. */
bool pq_can_stand_in(const pq_query_column *column, bool is_cast);

/* An expression over the column of this name that has the affinity of the part's expression, and
 * yields to the collation of another operand just as that would. */
void pq_append_value(sqlite3_str *out, const pq_query_column *column, const char *name);

#endif
