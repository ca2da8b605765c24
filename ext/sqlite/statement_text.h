/* Questions about the text of a statement, which may come from someone else's database. */
#ifndef PQ_SQLITE_STATEMENT_TEXT_H
#define PQ_SQLITE_STATEMENT_TEXT_H

#include <stdbool.h>

bool pq_text_creates_virtual_table(const char *sql);

bool pq_text_has_name(const char *sql, const char *name);

/* Where a table's name stands, so that a column of that name does not count. */
bool pq_text_has_table(const char *sql, const char *name);

/* Whether it defines a full-text table that may have this table as its content. */
bool pq_text_indexes_table(const char *sql, const char *table);

/* Whether it is a full-text table's own reading of that content. `schema` may be NULL, for any. */
bool pq_text_reads_content(const char *sql, const char *schema, const char *table);

#endif
