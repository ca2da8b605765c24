/* The two forms in which rows pass from one part of a plan to the next. The consumer asks for them,
 * always on the statement's calling thread. */
#ifndef PQ_EXEC_PRODUCER_H
#define PQ_EXEC_PRODUCER_H

#include "column/chunk.h"

/* What a consumer can say beforehand. */
typedef struct pq_demand {
  bool wants_all;  /* it will not stop early, and is in no hurry for the first rows */
  bool wants_host; /* it has no use for rows on the device */
  unsigned delay;  /* for a scan that starts early, as pq_scan_start_early() takes it; else 0 */
} pq_demand;

/* Rows as chunks. Each kind of producer starts with this. */
typedef struct pq_producer {
  /* The next rows: a list of chunks, none of them empty, on the host or the device; NULL at the end
   * and after a failure. The caller frees the list. A block that its chunk does not own lasts until
   * the producer is closed. */
  pq_status (*next)(struct pq_producer *self, pq_chunk **out, pq_error *error);
  void (*close)(struct pq_producer *self);
} pq_producer;

/* Accepts NULL, and leaves NULL. */
static inline void pq_producer_close(pq_producer **self) {
  if (*self) (*self)->close(*self);
  *self = NULL;
}

/* ---- Rows that have not been gathered. Each is a pair of rows, of which either may be missing.
 * The rows of a chunk are pairs that have only their first side. */

enum { PQ_PROBE_SIDE, PQ_BUILD_SIDE };

typedef struct pq_span_side {
  const pq_column *columns; /* with `rows` NULL too, every pair lacks this side */
  const uint32_t *rows;     /* for each pair; NULL if they are consecutive */
  uint32_t first;           /* of those consecutive rows */
  uint32_t row_count;       /* of the columns */
} pq_span_side;

/* Some pairs that share their columns. */
typedef struct pq_pair_span {
  pq_span_side sides[2];
  const uint32_t *kept; /* NULL, or PQ_MISSING_ROW for each pair that is to be ignored */
  uint32_t count;       /* never 0 */
  uint32_t number;      /* of the first row of the probe side's columns, within its lot */
} pq_pair_span;

typedef enum pq_field_kind {
  PQ_FIELD_COLUMN,
  PQ_FIELD_PRESENCE,     /* NULL if the side's row is missing */
  PQ_FIELD_POSITION,     /* of the pair */
  PQ_FIELD_PROBE_NUMBER, /* of the probe row, within its lot */
} pq_field_kind;

/* What one reader of a program takes from a pair. */
typedef struct pq_span_field {
  uint8_t kind, side;
  uint32_t column;
} pq_span_field;

typedef struct pq_pair_spans {
  const pq_pair_span *items;
  uint32_t count;
  bool is_on_gpu;
  const pq_span_field *fields;
} pq_pair_spans;

/* Each kind starts with this. */
typedef struct pq_span_producer {
  /* The next spans, which last until the next call; none at the end. */
  pq_status (*next)(struct pq_span_producer *self, pq_pair_spans *out, pq_error *error);
  void (*close)(struct pq_span_producer *self);
} pq_span_producer;

static inline void pq_span_producer_close(pq_span_producer **self) {
  if (*self) (*self)->close(*self);
  *self = NULL;
}

#endif
