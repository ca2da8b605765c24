/* What a nested field means, by the format's rules for lists, maps and VARIANT, old forms included:
 * a small tree that points straight at the buffers of the field's decoded leaves. */
#ifndef PQ_VALUE_SHAPE_H
#define PQ_VALUE_SHAPE_H

#include "format/arena.h"
#include "value/value.h"

typedef enum pq_shape_kind {
  PQ_SHAPE_CELL,
  PQ_SHAPE_STRUCT,  /* its children are its fields */
  PQ_SHAPE_LIST,    /* the element */
  PQ_SHAPE_MAP,     /* the key and the value */
  PQ_SHAPE_VARIANT, /* the metadata, a cell, and a PQ_SHAPE_SHREDDED */
  /* The `value`, a cell, and the `typed_value`: a cell, or a list or struct of PQ_SHAPE_SHREDDED.
   * Such a struct's fields are in byte order of their names. */
  PQ_SHAPE_SHREDDED,
  PQ_SHAPE_NULL,       /* a part that the schema leaves out, or an optional group with no leaf */
  PQ_SHAPE_EMPTY_LIST, /* a repeated group with no leaf */
  PQ_SHAPE_EMPTY_MAP,
} pq_shape_kind;

typedef struct pq_shape {
  pq_shape_kind kind;
  uint32_t child_count;
  struct pq_shape *children;
  const uint8_t *validity; /* over its slots; NULL if none is null */
  const uint32_t *offsets; /* of a list or map: from its slots to its children's */
  const char *label;       /* of a struct's field: `"name":`, and PQ_LABEL_PADDING more bytes */
  size_t label_size;
  const pq_node *node;
  const pq_array *array; /* of a cell */
  pq_rule rule;          /* of a cell; a VARIANT has the mapping alone */
} pq_shape;

enum { PQ_LABEL_PADDING = 16 };

static inline bool pq_shape_has_value(const pq_shape *shape, size_t slot) {
  return shape->kind != PQ_SHAPE_NULL && pq_bit_is_set(shape->validity, slot);
}

/* The repeated node of a group that is a list, or a map; NULL if it is not one. A map's holds the
 * key, and then the value if there is one. */
const pq_node *pq_repeated_of_list(const pq_node *group);
const pq_node *pq_repeated_of_map(const pq_node *group);

/* In the two-level lists of Avro, Thrift and Hive, the repeated node is itself the element.
 * Otherwise its only child is. */
bool pq_repeated_is_element(const pq_node *repeated);

/* `arrays` has one for each leaf under the top-level field `node`. So has `leaf_rules`, unless it
 * is NULL: one that has a type replaces the leaf's own rule. The tree is kept in the arena. */
pq_status pq_shape_make(const pq_node *node, const pq_array *arrays, const pq_mapping *mapping,
                        const pq_rule *leaf_rules, pq_arena *arena, pq_shape *out, pq_error *error);

#endif
