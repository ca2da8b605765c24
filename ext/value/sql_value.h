/* One SQL value on the host, with room for the text that it may need. */
#ifndef PQ_VALUE_SQL_VALUE_H
#define PQ_VALUE_SQL_VALUE_H

#include <stddef.h>
#include <stdint.h>

typedef enum pq_value_type {
  PQ_VALUE_NULL,
  PQ_VALUE_INTEGER,
  PQ_VALUE_REAL,
  PQ_VALUE_TEXT,
  PQ_VALUE_BLOB,
} pq_value_type;

enum { PQ_VALUE_TEXT_SIZE = 1024 };

typedef struct pq_value {
  pq_value_type type;
  int64_t integer;
  double real;
  const uint8_t *bytes; /* TEXT or BLOB: into the array or into `text`; never NULL */
  size_t size;
  char text[PQ_VALUE_TEXT_SIZE];
} pq_value;

#endif
