/* Changes to a text, which are applied all at once. */
#ifndef PQ_SQLITE_SPLIT_EDITS_H
#define PQ_SQLITE_SPLIT_EDITS_H

#include "sql/syntax.h"
#include "sqlite/api.h"

typedef struct pq_edit {
  pq_extent place; /* empty for an insertion */
  const char *text;
} pq_edit;

/* All zeros is none. The owner frees `items`. */
typedef struct pq_edits {
  pq_edit *items;
  size_t count, capacity;
} pq_edits;

/* False if memory is short, or was for `text`. */
bool pq_edits_add(pq_edits *self, pq_extent place, const char *text);

/* Whether one of them replaces something within `place`. */
bool pq_edits_touch(const pq_edits *self, pq_extent place);

/* An edit that lies within another is ignored. */
void pq_edits_apply(pq_edits *self, const char *text, sqlite3_str *out);

/* Append a piece of a text. */
static inline void pq_append_extent(sqlite3_str *out, pq_extent text) {
  sqlite3_str_append(out, text.start, (int)(text.end - text.start));
}

#endif
