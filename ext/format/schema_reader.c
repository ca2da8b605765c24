#include "format/schema_reader.h"

#include <string.h>

#include "format/annotation.h"

enum { LEAST_ELEMENT_SIZE = 3 }; /* an empty name and the end of the struct */

typedef struct element {
  pq_bytes name;
  bool has_type;
  int32_t type, type_length, repetition, child_count, field_id;
  pq_logical logical, legacy;
} element;

static element read_element(pq_thrift *thrift) {
  element out = {.field_id = -1};
  bool has_legacy = false;
  int32_t converted_type = 0, scale = 0, precision = 0;
  for (pq_field field = {0}; pq_thrift_next(thrift, &field);) {
    switch (field.key) {
      case PQ_FIELD(1, INTEGER):
        out.has_type = true;
        out.type = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(2, INTEGER):
        out.type_length = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(3, INTEGER):
        out.repetition = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(4, BINARY):
        out.name = pq_thrift_binary(thrift);
        break;
      case PQ_FIELD(5, INTEGER):
        out.child_count = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(6, INTEGER):
        has_legacy = true;
        converted_type = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(7, INTEGER):
        scale = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(8, INTEGER):
        precision = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(9, INTEGER):
        out.field_id = pq_thrift_i32(thrift);
        break;
      case PQ_FIELD(10, STRUCT):
        out.logical = pq_annotation_read(thrift);
        break;
      default:
        pq_thrift_skip(thrift, &field);
    }
  }
  if (has_legacy) out.legacy = pq_annotation_from_legacy(converted_type, precision, scale);
  if (!out.name.data) pq_thrift_fail(thrift, "a schema element has no name");
  if (out.child_count < 0) pq_thrift_fail(thrift, "a group has a negative count of fields");
  return out;
}

/* A leaf whose type cannot be read is treated as a BYTE_ARRAY, so that the other columns can still
 * be read. */
static void set_physical(pq_node *node, const element *from) {
  static const uint8_t widths[] = {
      [PQ_BOOLEAN] = 1, [PQ_INT32] = 4,  [PQ_INT64] = 8,     [PQ_INT96] = 12,
      [PQ_FLOAT] = 4,   [PQ_DOUBLE] = 8, [PQ_BYTE_ARRAY] = 0};
  node->physical = PQ_BYTE_ARRAY;
  if (from->type < 0 || from->type > PQ_FIXED_LEN_BYTE_ARRAY) {
    node->problem = "its physical type is unknown";
  } else if (from->type != PQ_FIXED_LEN_BYTE_ARRAY) {
    node->physical = (pq_physical)from->type;
    node->width = widths[from->type];
  } else if (from->type_length < 1 || from->type_length > PQ_MAX_FIXED_WIDTH) {
    node->problem = "its fixed length is not between 1 byte and 16 MiB";
  } else {
    node->physical = PQ_FIXED_LEN_BYTE_ARRAY;
    node->width = (uint32_t)from->type_length;
  }
}

/* Fill in all but the links to later nodes and the leaves' places. */
static pq_status make_node(const element *from, const pq_node *parent, pq_arena *arena,
                           pq_node *node, pq_error *error) {
  *node = (pq_node){
      .name = pq_arena_text(arena, from->name.data, from->name.size),
      .name_size = (uint32_t)from->name.size,
      .field_id = from->field_id,
      .parent = parent,
      .child_count = (uint32_t)from->child_count,
      /* Some writers give groups a type, and some give leaves a count of 0. */
      .is_leaf = parent && from->has_type && from->child_count == 0,
  };
  if (!node->name) return pq_no_memory(error);
  if (!parent) return PQ_OK; /* writers give the root any repetition; it has none */

  if (from->repetition < PQ_REQUIRED || from->repetition > PQ_REPEATED) {
    char path[256];
    return pq_footer_damaged(error, "field \"%s\" has the unknown repetition %d",
                             pq_node_path(node, path), from->repetition);
  }
  node->repetition = (pq_repetition)from->repetition;
  node->definition_level = parent->definition_level + (node->repetition != PQ_REQUIRED);
  node->repetition_level = parent->repetition_level + (node->repetition == PQ_REPEATED);
  if (node->is_leaf) set_physical(node, from);
  node->logical = pq_annotation_choose(node, from->logical, from->legacy);
  if (node->logical.kind == PQ_LOGICAL_DECIMAL &&
      (node->logical.scale < 0 || node->logical.scale > PQ_MAX_DECIMAL_SCALE)) {
    node->logical = (pq_logical){.kind = PQ_LOGICAL_OTHER};
    node->problem = "its decimal scale is not between 0 and 1000";
  }
  return PQ_OK;
}

/* A group whose fields are still being read. */
typedef struct open_group {
  pq_node *node;
  const pq_node **link; /* where its next field is to be attached */
  uint32_t fields_left;
} open_group;

pq_status pq_schema_read(pq_thrift *thrift, pq_arena *arena, pq_schema *out, pq_error *error) {
  uint32_t count = pq_thrift_list(thrift, PQ_THRIFT_STRUCT, LEAST_ELEMENT_SIZE);
  if (thrift->fault) return pq_footer_status(thrift, error);
  if (count == 0) return pq_footer_damaged(error, "the schema is empty");
  if (count - 1 > PQ_MAX_FIELDS) {
    return pq_fail(error, PQ_TOO_BIG, "the schema has %u fields, and the limit is %d", count - 1,
                   PQ_MAX_FIELDS);
  }
  *out = (pq_schema){.nodes = pq_arena_alloc(arena, count, sizeof(pq_node)),
                     .node_count = count,
                     .leaves = (const pq_node **)pq_arena_alloc(arena, count, sizeof(pq_node *))};
  if (!out->nodes || !out->leaves) return pq_no_memory(error);

  open_group groups[PQ_MAX_DEPTH + 1];
  uint32_t depth = 0;
  for (uint32_t i = 0; i < count; i++) {
    element from = read_element(thrift);
    if (thrift->fault) return pq_footer_status(thrift, error);
    if (i > 0 && depth == 0) {
      return pq_footer_damaged(error, "the schema has fields that belong to no group");
    }
    if (depth > PQ_MAX_DEPTH) {
      return pq_fail(error, PQ_TOO_BIG, "the schema is nested more than %d levels deep",
                     PQ_MAX_DEPTH);
    }
    pq_node *node = &out->nodes[i];
    open_group *parent = depth ? &groups[depth - 1] : NULL;
    pq_status status = make_node(&from, parent ? parent->node : NULL, arena, node, error);
    if (status != PQ_OK) return status;

    if (parent) {
      *parent->link = node;
      parent->link = &node->next_sibling;
      parent->fields_left--;
    }
    node->first_leaf = out->leaf_count;
    if (node->is_leaf) out->leaves[out->leaf_count++] = node;
    groups[depth++] = (open_group){node, &node->first_child, node->child_count};
    for (; depth > 0 && groups[depth - 1].fields_left == 0; depth--) {
      pq_node *finished = groups[depth - 1].node;
      finished->leaf_count = out->leaf_count - finished->first_leaf;
    }
  }
  return depth ? pq_footer_damaged(error, "the schema ends inside a group") : PQ_OK;
}
