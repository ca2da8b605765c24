/* A file's top-level fields, and the leaves of its structs, under the names that SQL knows them by.
 * Making the list takes O(n log n) and a search O(log n), whatever the names are. */
#ifndef PQ_CATALOG_FIELDS_H
#define PQ_CATALOG_FIELDS_H

#include <stdint.h>

#include "base/error.h"
#include "format/arena.h"
#include "format/schema.h"

typedef struct pq_named_field {
  const pq_node *node;
  const char *spelling; /* the file's name for it, made non-empty and free of NULs */
  uint32_t occurrence;  /* earlier fields with exactly that spelling */
  const char *name;     /* the spelling, with a suffix if it is not unique under case folding */
  const struct pq_named_field *owner; /* of a struct's leaf: its top-level field; else NULL */
} pq_named_field;

typedef struct pq_fields {
  pq_named_field *items; /* the top-level fields in the file's order, then the leaves likewise */
  uint32_t count, top_count;
  pq_named_field **by_spelling, **by_name;
  pq_arena arena;
} pq_fields;

/* The list points into the schema. The caller frees it with pq_fields_free(), also on failure. */
pq_status pq_fields_make(const pq_schema *schema, pq_fields *out, pq_error *error);

void pq_fields_free(pq_fields *fields);

/* These give NULL if there is no such field. */
const pq_named_field *pq_fields_find_name(const pq_fields *fields, const char *name); /* any case */
const pq_named_field *pq_fields_find_spelling(const pq_fields *fields, const char *spelling,
                                              uint32_t occurrence, bool is_inner);

#endif
