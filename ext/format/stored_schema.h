/* The Arrow schema that pyarrow, Polars and arrow-rs keep in a footer: as much of it as can change
 * the type of a column. It is only a hint: where the two disagree, the Parquet schema decides. */
#ifndef PQ_FORMAT_STORED_SCHEMA_H
#define PQ_FORMAT_STORED_SCHEMA_H

#include <string.h>

#include "format/file.h"

#define PQ_STORED_SCHEMA_KEY "ARROW:schema"

/* With the numbers of the union `Type` in Arrow's Schema.fbs. */
typedef enum pq_stored_type {
  PQ_STORED_OTHER = 0,
  PQ_STORED_NULL = 1,
  PQ_STORED_INT = 2,
  PQ_STORED_FLOAT = 3,
  PQ_STORED_BINARY = 4,
  PQ_STORED_UTF8 = 5,
  PQ_STORED_BOOL = 6,
  PQ_STORED_DECIMAL = 7,
  PQ_STORED_DATE = 8,
  PQ_STORED_TIME = 9,
  PQ_STORED_TIMESTAMP = 10,
  PQ_STORED_LIST = 12,
  PQ_STORED_STRUCT = 13,
  PQ_STORED_FIXED_BINARY = 15,
  PQ_STORED_FIXED_LIST = 16,
  PQ_STORED_MAP = 17,
  PQ_STORED_DURATION = 18,
  PQ_STORED_LARGE_BINARY = 19,
  PQ_STORED_LARGE_UTF8 = 20,
  PQ_STORED_LARGE_LIST = 21,
  PQ_STORED_LIST_VIEW = 25,
  PQ_STORED_LARGE_LIST_VIEW = 26,
} pq_stored_type;

typedef struct pq_stored_field {
  pq_bytes name;
  uint8_t type;             /* a pq_stored_type, or another number; OTHER for a dictionary */
  char format[32];          /* the C data interface's, without a zone; "" for one we never give */
  pq_bytes zone;            /* TIMESTAMP: printable ASCII */
  int32_t precision, scale; /* DECIMAL */
  uint32_t width;           /* DECIMAL: 4, 8, 16 or 32 bytes, which hold the precision */
  bool has_sorted_keys;     /* MAP */
  pq_key_value *pairs;
  uint32_t pair_count;
  struct pq_stored_field *children;
  uint32_t child_count;
} pq_stored_field;

/* What the files' writer noted of the Arrow types that it was given, such as time zones. */
typedef struct pq_stored_schema pq_stored_schema;

/* Read a file's stored schema into the arena. *out is NULL if it has none, or none that can be
 * used. */
pq_status pq_stored_schema_read(const pq_file *file, pq_arena *arena, const pq_stored_schema **out,
                                pq_error *error);

/* For each of the file's leaves, the unit of time that the stored schema gives it. Kept in the
 * arena. */
pq_status pq_stored_units(const pq_file *file, pq_arena *arena, const pq_unit **out,
                          pq_error *error);

/* The stored field for a top-level node of the file that `schema` came from, or for a node under
 * structs alone. NULL if there is none, or `schema` is NULL. */
const pq_stored_field *pq_stored_field_of(const pq_stored_schema *schema, const pq_node *node);

/* Whether `stored` is a struct with the group's fields, by name and in order. False for NULL. */
bool pq_stored_field_is_struct_of(const pq_stored_field *stored, const pq_node *group);

static inline bool pq_bytes_spell(pq_bytes bytes, const char *text) {
  return bytes.data && bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

#endif
