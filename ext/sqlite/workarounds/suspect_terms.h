/* Terms that may not be what SQLite says they are. The rule is that such a term is left to SQLite
 * whenever the statement has the keywords that could make it so (sqlite/workarounds/keywords.h).
 *
 *   The term          may be                                             in a statement with
 *   != IS NOT, LIKE   an outer join's ON term about the table whose      LEFT, RIGHT or FULL
 *   GLOB, NOT NULL    rows must all be kept (before SQLite 3.51)
 *   IN                under a collation that is on its right side        COLLATE, or a = s OR ...
 *   =                 a part of `(s, i) IN (...)`, or before SQLite      such an IN
 *                     3.38 an item of any IN
 *
 * SQLite checks the first two again, so xFilter just ignores them. But it checks the last again
 * under the affinity and collation of `s` alone, and no choice of rows can make up for that. So
 * xFilter has SQLite compile the statement again, and that time the term is not taken.
 *
 * On a numeric column such a part does no harm, except after RIGHT or FULL JOIN, where SQLite
 * repeats the rows that have no match. Those come last, so that statement is compiled again at its
 * start.
 *
 * Where SQLite reads a table once for each side of an OR, it applies WHERE too early for a later
 * RIGHT or FULL JOIN, which then takes matched rows for unmatched. Such a statement is compiled
 * again at its start too, with costs under which an OR stays one loop.
 *
 * Most equalities are cleared without the keywords: once a plan has taken an IN, SQLite always asks
 * for another without it. So an `=` that was never offered as unusable is no IN. */
#ifndef PQ_SQLITE_WORKAROUNDS_SUSPECT_TERMS_H
#define PQ_SQLITE_WORKAROUNDS_SUSPECT_TERMS_H

#include "sqlite/statements.h"
#include "sqlite/workarounds/keywords.h"

enum { PQ_CAUTION_MARKS = 1 << 14 };

/* A connection's part. All zeros at first. */
typedef struct pq_caution {
  pq_views views;
  pq_stepping stepping;
  bool is_replanning;      /* from xFilter's request for another plan until the next xFilter */
  bool is_for_right_join;  /* that request's reason */
  bool keeps_or_whole;     /* it may have that reason too */
  bool has_foreign_module; /* see pq_modules_are_known() */
  uint64_t replanned_at;   /* the step that runs that plan, by pq_statements_user_clock() */
  uint8_t marks[PQ_CAUTION_MARKS / 8]; /* a Bloom filter of the equalities that were unusable */
} pq_caution;

/* An `=`, by what both xBestIndex and xFilter know of it. */
typedef struct pq_equality {
  uint64_t used_columns; /* of the table, or 0: they only tell one statement's from another's */
  int column;
} pq_equality;

/* In each xBestIndex. */
void pq_caution_mark(pq_caution *self, const sqlite3_index_info *info, uint64_t used_columns);

/* In xBestIndex, after pq_views_refresh(). */
bool pq_caution_takes(const pq_caution *self, sqlite3 *db, pq_equality equality, bool is_exact);

/* What a cursor knows of one run of its statement. All zeros at the start. */
typedef struct pq_run_keywords {
  bool is_known, has_started;
  unsigned found;
} pq_run_keywords;

/* The rest is for xFilter. */
typedef struct pq_suspicion {
  sqlite3 *db;
  pq_caution *caution;
  pq_run_keywords *keywords;
  uint64_t used_columns; /* as in pq_equality */
} pq_suspicion;

bool pq_suspect_outer_join(pq_suspicion self);

bool pq_suspect_list(pq_suspicion self);

/* Whether a plan's columns may be those of EXISTS (SELECT * ...), which reads none of them. */
bool pq_suspect_unread_columns(pq_suspicion self);

/* Whether the value is a parameter, and so has no affinity. */
bool pq_suspect_is_parameter(pq_suspicion self, sqlite3_value *value);

/* Whether text that reads as a number may come from a side with numeric affinity, and so be
 * compared as that number. An ordinary table's column would have stored it as a number. */
bool pq_suspect_numeric_text(pq_suspicion self);

/* For each xFilter. Gives PQ_REPLAN if the statement needs another plan. */
pq_status pq_suspect_check_start(pq_suspicion self, bool keeps_or_whole, pq_error *error);

/* How closely a scan keeps to the rows that meet an `=`. */
typedef enum pq_closeness { PQ_MATCH_EXACT, PQ_MATCH_WIDE, PQ_MATCH_FOLDED } pq_closeness;

/* Likewise for an `=`, or a refusal if the statement has gone too far to be started again. */
pq_status pq_suspect_check_equality(pq_suspicion self, int column, pq_closeness closeness,
                                    sqlite3_value *value, pq_error *error);

#endif
