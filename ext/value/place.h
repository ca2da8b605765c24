/* Where a JSON path leads in a file's schema. The forms are those of value/shape.h, so a place
 * holds what the path would find in the column's JSON. */
#ifndef PQ_VALUE_PLACE_H
#define PQ_VALUE_PLACE_H

#include "value/json_path.h"
#include "value/rule.h"

typedef enum pq_place_kind {
  PQ_PLACE_MISSING, /* the schema has nothing there */
  PQ_PLACE_LEAF,
  PQ_PLACE_STRUCT,
  PQ_PLACE_LIST,
  PQ_PLACE_MAP,    /* whose keys are required leaves */
  PQ_PLACE_OPAQUE, /* anything else, such as a VARIANT: only its JSON shows what it holds */
} pq_place_kind;

/* That of a top-level field has only the node. */
typedef struct pq_place {
  const pq_node *node;   /* NULL if it is missing */
  bool is_element;       /* the node is repeated, and this is one of its values */
  const pq_node *holder; /* the nearest optional node above it that has the same slots, or NULL */
} pq_place;

pq_place_kind pq_place_kind_of(const pq_place *place);

/* The node whose validity says where the place has a value; NULL if it always has. */
const pq_node *pq_place_nullable(const pq_place *place);

/* Of a list or a map: the node that has its offsets, and the place of an element or a value. A
 * map's key is the first child of that node. */
const pq_node *pq_place_repeated(const pq_place *place);
pq_place pq_place_element(const pq_place *place);

/* The node as it is for one value: not repeated if the place is an element. */
pq_node pq_place_node(const pq_place *place);

/* Move along a step. False if only SQLite can tell where that leads. With `names_end_at_nul`, a
 * name also finds a field whose name goes on after a NUL. */
bool pq_place_step(pq_place *place, const pq_json_step *step, const pq_mapping *mapping,
                   bool names_end_at_nul);

#endif
