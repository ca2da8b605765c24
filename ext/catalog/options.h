/* The options of one table, such as `device=gpu, decimals=text`. */
#ifndef PQ_CATALOG_OPTIONS_H
#define PQ_CATALOG_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "catalog/settings.h"
#include "io/paths.h"
#include "value/value.h"

typedef enum pq_hive { PQ_HIVE_YES, PQ_HIVE_INTEGERS, PQ_HIVE_TEXT, PQ_HIVE_NO } pq_hive;

/* All zeros is the default. */
typedef struct pq_options {
  bool has_device; /* if not, the `device` setting decides */
  pq_device device;
  bool skip_checksums;
  pq_mapping mapping;
  bool trims_times; /* no timestamp has zeros at the end of its fraction */
  char **columns;   /* the only columns to show, in this order; no two alike; NULL for all */
  uint32_t column_count;
  char **url_columns; /* those that come out percent-decoded */
  uint32_t url_column_count;
  bool union_by_name, skip_bad_files;
  pq_hive hive;
  pq_table_log table_log;
  uint32_t shard_index, shard_count; /* from 0; the count is 0 if there is no such option */
} pq_options;

/* Add the comma-separated `name=value` pairs of `text` to *options. */
pq_status pq_options_parse(const char *text, pq_options *options, pq_error *error);

/* Free what parsing allocated, also after a failure. */
void pq_options_free(pq_options *options);

#endif
