/* From a slot of a decoded column to its cell, for the values that need no more than this. */
#ifndef PQ_DECODE_READER_H
#define PQ_DECODE_READER_H

#include "decode/cell.h"
#include "decode/view.h"

typedef enum pq_reader_kind {
  PQ_READ_CONSTANT,
  PQ_READ_ROWID, /* `constant`, plus the slot; or plus the slot's uint32_t if there are values */
  PQ_READ_BOOLEAN,
  PQ_READ_INT32,
  PQ_READ_INT64,
  PQ_READ_DOUBLE,
  PQ_READ_FLOAT,
  PQ_READ_STRING,   /* a BYTE_ARRAY, as a cell of `type` */
  PQ_READ_FIXED,    /* likewise */
  PQ_READ_UNSIGNED, /* `scale` is its bits */
  PQ_READ_DECIMAL, /* little-endian; a REAL over `scale`, a power of ten, or an INTEGER if that is 1
                    */
  PQ_READ_BIG_DECIMAL, /* likewise, big-endian, in either kind of byte array */
  PQ_READ_DATE, /* these three are text; or with `type` INTEGER, a count of `out_scale` a second */
  PQ_READ_TIMESTAMP, /* `scale` is its units in a second */
  PQ_READ_INT96,
  PQ_READ_OTHER, /* every value is hard */
} pq_reader_kind;

typedef struct pq_reader {
  pq_cell constant;
  pq_view view;
  uint8_t kind, type;
  bool is_decoded; /* `view` has the strings after url_decode */
  int64_t scale, out_scale;
  const void *source; /* for the referee */
} pq_reader;

/* PQ_CELL_HARD for what it cannot give exactly as value/value.h does. Needs PQ_SMALL_ROOM at most.
 */
PQ_SHARED pq_cell pq_read(const pq_reader *reader, uint32_t slot, pq_room *room);

#endif
