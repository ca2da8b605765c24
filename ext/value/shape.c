/* If a group lacks the form that its annotation needs, the annotation is ignored and the group is
 * read as a struct. */
#include "value/shape.h"

#include <stdlib.h>

#include "base/memory.h"
#include "value/json.h"

typedef struct maker {
  const pq_node *top;
  const pq_array *arrays;
  pq_mapping mapping;
  const pq_rule *leaf_rules;
  pq_arena *arena;
  pq_error *error;
} maker;

typedef pq_status shape_maker(const maker *self, const pq_node *node, pq_shape *out);

static shape_maker make_field, make_content, make_shredded;

static const pq_array *first_array(const maker *self, const pq_node *node) {
  return &self->arrays[node->first_leaf - self->top->first_leaf];
}

/* Of a node that is optional or repeated, and has a leaf. */
static const void *level_of(const maker *self, const pq_node *node) {
  return first_array(self, node)->levels[node->definition_level - 1];
}

static bool is_named(const pq_node *node, const char *name) {
  return node->name_size == strlen(name) && strcmp(node->name, name) == 0;
}

static const pq_node *child_named(const pq_node *group, const char *name) {
  const pq_node *child = group->first_child;
  while (child && !is_named(child, name)) child = child->next_sibling;
  return child;
}

static const pq_node *only_repeated_child(const pq_node *group) {
  const pq_node *child = group->first_child;
  return group->child_count == 1 && child->repetition == PQ_REPEATED ? child : NULL;
}

static pq_status add_children(const maker *self, pq_shape_kind kind, uint32_t count,
                              pq_shape *out) {
  out->kind = kind;
  out->child_count = count;
  if (count == 0) return PQ_OK;
  out->children = pq_arena_alloc(self->arena, count, sizeof *out->children);
  if (!out->children) return pq_no_memory(self->error);
  for (uint32_t i = 0; i < count; i++) out->children[i] = (pq_shape){.kind = PQ_SHAPE_NULL};
  return PQ_OK;
}

/* For a node that is not repeated. */
static pq_status make_nullable(const maker *self, const pq_node *node, shape_maker *make,
                               pq_shape *out) {
  if (node->repetition == PQ_OPTIONAL) {
    if (node->leaf_count == 0) return PQ_OK;
    out->validity = level_of(self, node);
  }
  return make(self, node, out);
}

/* ---- Structs */

static pq_status make_label(const maker *self, const pq_node *field, pq_shape *out) {
  enum { LONGEST_ESCAPE = 6, SLACK = 64 };
  size_t room = (size_t)field->name_size * LONGEST_ESCAPE + SLACK;
  uint8_t *name = pq_calloc(field->name_size + SLACK, 1);
  char *label = pq_arena_alloc(self->arena, room, 1);
  if (name && label) {
    pq_json json = {.start = label, .at = label, .end = label + room, .limit = room};
    memcpy(name, field->name, field->name_size);
    pq_json_string(&json, name, field->name_size);
    *json.at++ = ':';
    out->label = label;
    out->label_size = pq_json_size(&json);
    out->node = field;
  }
  pq_free(name);
  return out->label ? PQ_OK : pq_no_memory(self->error);
}

static pq_status make_struct(const maker *self, const pq_node *group, shape_maker *make,
                             pq_shape *out) {
  pq_status status = add_children(self, PQ_SHAPE_STRUCT, group->child_count, out);
  const pq_node *field = group->first_child;
  for (uint32_t i = 0; status == PQ_OK && i < out->child_count; i++, field = field->next_sibling) {
    status = make_label(self, field, &out->children[i]);
    if (status == PQ_OK) status = make(self, field, &out->children[i]);
  }
  return status;
}

/* ---- Lists and maps */

static pq_status make_list(const maker *self, const pq_node *repeated, const pq_node *element,
                           shape_maker *make, pq_shape *out) {
  out->kind = PQ_SHAPE_EMPTY_LIST;
  if (repeated->leaf_count == 0) return PQ_OK;
  out->offsets = level_of(self, repeated);
  pq_status status = add_children(self, PQ_SHAPE_LIST, 1, out);
  return status == PQ_OK ? make(self, element, out->children) : status;
}

const pq_node *pq_repeated_of_list(const pq_node *group) {
  return group->logical.kind == PQ_LOGICAL_LIST ? only_repeated_child(group) : NULL;
}

const pq_node *pq_repeated_of_map(const pq_node *group) {
  pq_logical_kind kind = group->logical.kind;
  if (kind != PQ_LOGICAL_MAP && kind != PQ_LOGICAL_MAP_KEY_VALUE) return NULL;
  const pq_node *pair = only_repeated_child(group);
  return pair && (pair->child_count == 1 || pair->child_count == 2) ? pair : NULL;
}

bool pq_repeated_is_element(const pq_node *repeated) {
  const pq_node *list = repeated->parent;
  bool is_tuple = repeated->name_size == list->name_size + strlen("_tuple") &&
                  memcmp(repeated->name, list->name, list->name_size) == 0 &&
                  strcmp(repeated->name + list->name_size, "_tuple") == 0;
  return repeated->child_count != 1 || only_repeated_child(repeated) ||
         is_named(repeated, "array") || is_tuple || repeated->logical.kind == PQ_LOGICAL_FILE;
}

static pq_status make_map(const maker *self, const pq_node *pair, pq_shape *out) {
  out->kind = PQ_SHAPE_EMPTY_MAP;
  if (pair->leaf_count == 0) return PQ_OK;
  out->offsets = level_of(self, pair);
  const pq_node *key = pair->first_child, *value = key->next_sibling;
  pq_status status = add_children(self, PQ_SHAPE_MAP, 2, out);
  if (status == PQ_OK) status = make_field(self, key, &out->children[0]);
  if (status == PQ_OK && value) status = make_field(self, value, &out->children[1]);
  return status;
}

/* ---- VARIANT */

static bool is_binary(const pq_node *node) {
  return node->is_leaf && node->physical == PQ_BYTE_ARRAY && node->repetition != PQ_REPEATED;
}

static pq_status fail_shredding(const maker *self, const pq_node *node) {
  char path[256];
  return pq_fail(self->error, PQ_CORRUPT, "\"%s\" has not the form of a shredded VARIANT",
                 pq_node_path(node, path));
}

static int order_names(const void *a, const void *b) {
  const pq_node *left = ((const pq_shape *)a)->node, *right = ((const pq_shape *)b)->node;
  int order = memcmp(left->name, right->name, PQ_MIN(left->name_size, right->name_size));
  return order ? order
               : (left->name_size > right->name_size) - (left->name_size < right->name_size);
}

/* An array's element or an object's field. */
static pq_status make_member(const maker *self, const pq_node *node, pq_shape *out) {
  if (node->is_leaf || node->repetition == PQ_REPEATED) return fail_shredding(self, node);
  return make_nullable(self, node, make_shredded, out);
}

static pq_status make_typed(const maker *self, const pq_node *node, pq_shape *out) {
  if (node->is_leaf) return make_content(self, node, out);
  if (node->logical.kind == PQ_LOGICAL_LIST) {
    const pq_node *repeated = only_repeated_child(node);
    if (!repeated || repeated->child_count != 1) return fail_shredding(self, node);
    return make_list(self, repeated, repeated->first_child, make_member, out);
  }
  pq_status status = make_struct(self, node, make_member, out);
  if (status != PQ_OK || out->child_count == 0) return status;
  qsort(out->children, out->child_count, sizeof *out->children, order_names);
  for (uint32_t i = 1; i < out->child_count; i++) {
    if (order_names(&out->children[i - 1], &out->children[i]) == 0)
      return fail_shredding(self, node);
  }
  return PQ_OK;
}

static pq_status make_shredded(const maker *self, const pq_node *node, pq_shape *out) {
  const pq_node *value = child_named(node, "value"), *typed = child_named(node, "typed_value");
  if ((!value && !typed) || (value && !is_binary(value)) ||
      (typed && typed->repetition == PQ_REPEATED)) {
    return fail_shredding(self, node);
  }
  pq_status status = add_children(self, PQ_SHAPE_SHREDDED, 2, out);
  if (status == PQ_OK && value) status = make_field(self, value, &out->children[0]);
  if (status == PQ_OK && typed) status = make_nullable(self, typed, make_typed, &out->children[1]);
  return status;
}

static pq_status make_variant(const maker *self, const pq_node *metadata, pq_shape *out) {
  maker inner = *self;
  inner.mapping.binary_as_text = false; /* a VARIANT's bytes are bytes, shredded or not */
  out->rule.mapping = inner.mapping;
  pq_status status = add_children(self, PQ_SHAPE_VARIANT, 2, out);
  if (status == PQ_OK) status = make_field(&inner, metadata, &out->children[0]);
  if (status == PQ_OK) status = make_shredded(&inner, metadata->parent, &out->children[1]);
  return status;
}

/* ---- Fields */

/* One value of the node, whatever its repetition. */
static pq_status make_content(const maker *self, const pq_node *node, pq_shape *out) {
  if (node->is_leaf) {
    pq_node single = *node;
    single.repetition = PQ_REQUIRED;
    out->kind = PQ_SHAPE_CELL;
    out->array = first_array(self, node);
    const pq_rule *given =
        self->leaf_rules ? &self->leaf_rules[node->first_leaf - self->top->first_leaf] : NULL;
    out->rule = given && given->type ? *given : pq_rule_for(&single, &self->mapping);
    return PQ_OK;
  }
  const pq_node *pair = pq_repeated_of_map(node), *repeated = pq_repeated_of_list(node);
  if (pair) return make_map(self, pair, out);
  if (repeated) {
    return pq_repeated_is_element(repeated)
               ? make_list(self, repeated, repeated, make_content, out)
               : make_list(self, repeated, repeated->first_child, make_field, out);
  }
  bool is_variant = node->logical.kind == PQ_LOGICAL_VARIANT;
  const pq_node *metadata = is_variant ? child_named(node, "metadata") : NULL;
  if (metadata && is_binary(metadata)) return make_variant(self, metadata, out);
  return make_struct(self, node, make_field, out);
}

static pq_status make_field(const maker *self, const pq_node *node, pq_shape *out) {
  return node->repetition == PQ_REPEATED ? make_list(self, node, node, make_content, out)
                                         : make_nullable(self, node, make_content, out);
}

pq_status pq_shape_make(const pq_node *node, const pq_array *arrays, const pq_mapping *mapping,
                        const pq_rule *leaf_rules, pq_arena *arena, pq_shape *out,
                        pq_error *error) {
  maker self = {node, arrays, *mapping, leaf_rules, arena, error};
  *out = (pq_shape){.kind = PQ_SHAPE_NULL};
  return make_field(&self, node, out);
}
