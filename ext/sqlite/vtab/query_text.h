/* The arguments of CREATE VIRTUAL TABLE t USING parquet_gpu_query(SELECT a, b FROM ...,
 * device=cpu), which SQLite splits at each comma outside parentheses. They are stored in users'
 * databases, so where the query ends depends on neither the files nor the list of options. */
#ifndef PQ_SQLITE_VTAB_QUERY_TEXT_H
#define PQ_SQLITE_VTAB_QUERY_TEXT_H

#include <stdbool.h>

#include "base/error.h"

struct pq_vtab_source;

/* Whether it is one token in single or double quotes. */
bool pq_argument_is_string(const char *argument);

/* Whether this CREATE VIRTUAL TABLE, which may be NULL, starts its arguments with these. */
bool pq_arguments_are_in(const char *statement, int count, const char *const *arguments);

/* How many are parts of the query: all before the first that comes after FROM, and is a string of
 * options in single quotes or starts with `word =`. The rest are options. */
int pq_query_text_parts(int count, const char *const *arguments);

/* The query, spaced as in `statement` if that is not NULL and has these parts. NULL if memory is
 * short. Free it with pq_free(). */
char *pq_query_text_join(const char *statement, int count, const char *const *parts);

/* "group" or "order" if the query ends with the terms of that BY, so that a comma and one more term
 * could follow; else NULL. */
const char *pq_query_text_last_list(const char *text);

/* Refuse an unquoted option that may have been meant as a term of that list: with `input` NULL, one
 * that is not valid; else one that has the name of a column or an alias. */
pq_status pq_query_text_check_option(const char *argument, const char *list,
                                     const struct pq_vtab_source *input, pq_error *error);

#endif
