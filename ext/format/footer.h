/* The footer's parser, for use inside ext/format. Messages do not name the file. */
#ifndef PQ_FORMAT_FOOTER_H
#define PQ_FORMAT_FOOTER_H

#include "format/footer_damage.h"
#include "format/metadata.h"

/* Parse FileMetaData into a file that has its path and its size. The file then points into
 * `footer`, and into its own arena, which the caller frees also after a failure. */
pq_status pq_footer_parse(pq_bytes footer, pq_file *file, pq_error *error);

#endif
