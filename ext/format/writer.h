/* Which program wrote a file, for working around its faults. */
#ifndef PQ_FORMAT_WRITER_H
#define PQ_FORMAT_WRITER_H

#include <stdbool.h>

/* Whether `created_by`, such as "parquet-mr version 1.8.0 (build 0fda28a)", names that very
 * application. */
bool pq_writer_is(const char *created_by, const char *application);

/* Whether it names that application at a version before major.minor.patch. A writer that gives no
 * version counts as 0.0.0. */
bool pq_writer_before(const char *created_by, const char *application, unsigned major,
                      unsigned minor, unsigned patch);

#endif
