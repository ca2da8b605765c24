/* Questions about the text of a statement, which may come from someone else's database. */
#ifndef PQ_SQLITE_STATEMENT_TEXT_H
#define PQ_SQLITE_STATEMENT_TEXT_H

#include <stdbool.h>

/* The statements that a query runs start with one of these: the first if the user wrote the rest,
 * and the second if the user did not choose what it names. */
#define PQ_MARK_OWN "/* parquet_gpu_query */ "
#define PQ_MARK_STORED "/* parquet_gpu_query, for the schema */ "

bool pq_text_is_nested(const char *sql); /* it has either mark */
bool pq_text_is_stored(const char *sql);

/* Whether it may read columns that it does not name, as with a `*`. */
bool pq_text_may_read_all(const char *sql);

bool pq_text_creates_virtual_table(const char *sql);

bool pq_text_has_name(const char *sql, const char *name);

/* Where a table's name stands, so that a column of that name does not count. */
bool pq_text_has_table(const char *sql, const char *name);

/* Whether it defines a full-text table that may have this table as its content. */
bool pq_text_indexes_table(const char *sql, const char *table);

/* Whether it is a full-text table's own reading of that content. `schema` may be NULL, for any. */
bool pq_text_reads_content(const char *sql, const char *schema, const char *table);

#endif
