/* The files of a scan, one after another, each with the scan's columns found in it. */
#ifndef PQ_SCAN_INPUT_H
#define PQ_SCAN_INPUT_H

#include <stdatomic.h>

#include "base/workers.h"
#include "catalog/file_set.h"
#include "format/file.h"
#include "job/job.h"
#include "scan/request.h"
#include "scan/routes.h"

/* Columns of a table, by their numbers. */
typedef struct pq_projection {
  const pq_table *table;
  const uint32_t *columns;
  uint32_t column_count;
  const uint8_t *url_copies; /* as in pq_scan_request, but for each of `columns` */
  struct pq_filter *filter;  /* NULL if every row is wanted */
} pq_projection;

/* The place of a table's column in the projection; its column count if it is not there. */
static inline uint32_t pq_projection_find(const pq_projection *projection, uint32_t column) {
  uint32_t place = 0;
  while (place < projection->column_count && projection->columns[place] != column) place++;
  return place;
}

/* One open file. It never changes, so threads may share it. */
typedef struct pq_input {
  atomic_uint references;
  pq_file *file;
  uint32_t index;          /* among the table's files, those of other shards too */
  uint32_t file_count;     /* of those */
  const pq_node **matches; /* for each column of the table; NULL if the file lacks it */
  /* For each column of the projection: its node, or if the file does not store it, NULL there and
   * its value in `constants`, which is NULL if no column needs it. */
  const pq_node **nodes;
  pq_vector *constants;
  const pq_rule *rules;       /* for each of those that has a node: how it is read */
  const pq_rule **leaf_rules; /* for each of those too: see pq_table_column_rule() */
  const pq_routes *routes;    /* NULL unless a query reads parts of its nested columns */
  pq_origin *leaves;          /* those under the nodes, in their order; with no row group */
  uint32_t leaf_count;
  pq_arena arena; /* holds the constants and the rules */
} pq_input;

static inline bool pq_is_nested(const pq_node *node) {
  return !node->is_leaf || node->repetition == PQ_REPEATED;
}

static inline uint32_t pq_table_column_leaf_count(const pq_input *input, uint32_t column) {
  return input->nodes[column] ? input->nodes[column]->leaf_count : 0;
}

pq_input *pq_input_retain(pq_input *input);
void pq_input_release(pq_input *input); /* accepts NULL */

typedef struct pq_inputs pq_inputs;

/* Start on the files of the set; or with `from`, on that very file of an earlier pass and those
 * after it. Call this only on the caller's thread. The projection and the set must outlive *out. */
pq_status pq_inputs_open(const pq_projection *projection, pq_file_set *set, const pq_input *from,
                         uint64_t cache_size, pq_inputs **out, pq_error *error);

/* Give the next file, which the caller releases, or NULL after the last. The crew reads a few
 * footers ahead, but a file's failure is reported only when that file is reached. */
pq_status pq_inputs_next(pq_inputs *inputs, const pq_crew *crew, pq_input **out, pq_error *error);

/* The files that pq_inputs_next() has yet to give. */
uint64_t pq_inputs_left(const pq_inputs *inputs);

/* Whether a file that was opened ahead will give a failure in its turn. */
bool pq_inputs_have_failed(const pq_inputs *inputs);

void pq_inputs_close(pq_inputs *inputs); /* accepts NULL */

#endif
