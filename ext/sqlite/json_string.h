/* Any bytes as a JSON string. */
#ifndef PQ_SQLITE_JSON_STRING_H
#define PQ_SQLITE_JSON_STRING_H

#include <stddef.h>

#include "sqlite/api.h"

/* Append them in quotes. What is not UTF-8 becomes U+FFFD, as in Python's errors="replace". */
void pq_append_json_string(sqlite3_str *json, const void *bytes, size_t size);

#endif
