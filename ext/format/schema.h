/* A file's schema, as a checked tree. */
#ifndef PQ_FORMAT_SCHEMA_H
#define PQ_FORMAT_SCHEMA_H

#include <stdbool.h>
#include <stdint.h>

#include "decode/types.h"

enum {
  PQ_MAX_DEPTH = PQ_MAX_LEVEL, /* nodes on a path below the root, so levels stay within theirs */
  PQ_MAX_FIELDS = 1000000,     /* nodes below the root */
  PQ_MAX_FIXED_WIDTH = 16 << 20,
  PQ_MAX_DECIMAL_SCALE = 1000,
};

typedef enum pq_repetition { PQ_REQUIRED = 0, PQ_OPTIONAL = 1, PQ_REPEATED = 2 } pq_repetition;

/* An annotation. A legacy converted_type is given as the logical type that replaced it. One
 * that does not suit its node's physical type is given as PQ_LOGICAL_OTHER. */
typedef enum pq_logical_kind {
  PQ_LOGICAL_NONE,
  PQ_LOGICAL_STRING,
  PQ_LOGICAL_MAP,
  PQ_LOGICAL_MAP_KEY_VALUE,
  PQ_LOGICAL_LIST,
  PQ_LOGICAL_ENUM,
  PQ_LOGICAL_DECIMAL,
  PQ_LOGICAL_DATE,
  PQ_LOGICAL_TIME,
  PQ_LOGICAL_TIMESTAMP,
  PQ_LOGICAL_INTERVAL,
  PQ_LOGICAL_INTEGER,
  PQ_LOGICAL_NULL, /* UNKNOWN in the format: always null */
  PQ_LOGICAL_JSON,
  PQ_LOGICAL_BSON,
  PQ_LOGICAL_UUID,
  PQ_LOGICAL_FLOAT16,
  PQ_LOGICAL_VARIANT,
  PQ_LOGICAL_GEOMETRY,
  PQ_LOGICAL_GEOGRAPHY,
  PQ_LOGICAL_FILE,  /* a group that refers to a file or holds its bytes; read as a struct */
  PQ_LOGICAL_OTHER, /* one that we do not know */
} pq_logical_kind;

typedef enum pq_time_unit { PQ_SECONDS, PQ_MILLIS, PQ_MICROS, PQ_NANOS } pq_time_unit;

/* What plain integers count, where only the stored Arrow schema says so. */
typedef struct pq_unit {
  bool is_stated;
  bool is_since_1970; /* else a duration, or a time of day */
  pq_time_unit unit;
} pq_unit;

typedef struct pq_logical {
  pq_logical_kind kind;
  int32_t precision, scale; /* DECIMAL */
  pq_time_unit unit;        /* TIME, TIMESTAMP */
  bool is_utc;              /* TIME, TIMESTAMP */
  bool is_signed;           /* INTEGER */
  uint8_t bit_width;        /* INTEGER */
} pq_logical;

typedef struct pq_node {
  const char *name;   /* ends with a NUL, and may hold others */
  uint32_t name_size; /* without that last NUL */
  pq_repetition repetition;
  pq_logical logical;
  int32_t field_id; /* negative if it has none */
  bool is_leaf;
  pq_physical physical; /* of a leaf */
  uint32_t width;       /* of a leaf: the bytes of one decoded value; 0 for BYTE_ARRAY */
  const char *problem;  /* of a leaf: a constant text if its type cannot be read, else NULL. Its
                           chunks have the same problem */

  const struct pq_node *parent;       /* NULL for the root */
  const struct pq_node *first_child;  /* NULL for a leaf or an empty group */
  const struct pq_node *next_sibling; /* NULL for the last child */
  uint32_t child_count;
  uint32_t first_leaf, leaf_count; /* the leaves at or under it, as places in a row group */
  uint32_t definition_level;       /* optional and repeated nodes down to it, itself included */
  uint32_t repetition_level;       /* repeated nodes, likewise */
} pq_node;

typedef struct pq_schema {
  pq_node *nodes; /* depth first; nodes[0] is the root */
  uint32_t node_count;
  const pq_node **leaves;
  uint32_t leaf_count;
} pq_schema;

/* The names from below the root down to `node`, joined by dots, for messages. Returns `out`. */
const char *pq_node_path(const pq_node *node, char out[static 256]);

#endif
