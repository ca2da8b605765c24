/* The footer's row groups and their column chunks. */
#ifndef PQ_FORMAT_ROW_GROUPS_H
#define PQ_FORMAT_ROW_GROUPS_H

#include "format/footer_damage.h"
#include "format/metadata.h"

/* Read the list of RowGroup into a file that has its schema. */
pq_status pq_row_groups_read(pq_thrift *thrift, pq_file *file, pq_error *error);

#endif
