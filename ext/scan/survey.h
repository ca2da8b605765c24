/* Opening a table: reading the footers that give it its columns, and choosing among those. */
#ifndef PQ_SCAN_SURVEY_H
#define PQ_SCAN_SURVEY_H

#include "catalog/table.h"

/* Read the first footer for the columns, or with union_by_name all. No file stays open. The table
 * takes over *options, also when this fails. The caller frees *out with pq_table_close().
 * `settings` gives the threads and the roots, and must outlive it. */
pq_status pq_table_open(const char *path, pq_options *options, const pq_settings *settings,
                        const pq_watch *watch, pq_table **out, pq_error *error);

#endif
