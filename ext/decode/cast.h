/* From a value as PLAIN stores it to the form that Arrow gives its type. */
#ifndef PQ_DECODE_CAST_H
#define PQ_DECODE_CAST_H

#include "decode/bytes.h"

typedef enum pq_cast_kind {
  PQ_CAST_NONE,       /* the same bytes */
  PQ_CAST_STRINGS,    /* a BYTE_ARRAY as offsets and bytes; `width`, 4 or 8, is an offset's */
  PQ_CAST_BITS,       /* BOOLEAN */
  PQ_CAST_RESIZE,     /* INT32 or INT64: its low bytes, or its sign extended */
  PQ_CAST_BIG_ENDIAN, /* a signed number in either kind of byte array; it may not fit */
  PQ_CAST_INT96,      /* a 64-bit count since 1970; it may not fit */
} pq_cast_kind;

typedef struct pq_cast {
  uint32_t kind;
  uint32_t width; /* of a value that comes out: up to 32, unless the kind is NONE; 0 for bits */
  uint32_t nanos_in_unit; /* INT96 */
} pq_cast;

#endif
