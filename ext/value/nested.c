#include "value/nested.h"

#include "value/variant.h"

/* ---- Agreement between leaves */

static bool same_bits(const uint8_t *left, const uint8_t *right, size_t first, size_t end) {
  if (first == end || (!left && !right)) return true;
  size_t head = first / 8, tail = (end - 1) / 8;
  unsigned different = 0;
  for (size_t i = head; i <= tail; i++) {
    unsigned bits = (left ? left[i] : 0xFFU) ^ (right ? right[i] : 0xFFU);
    if (i == head) bits &= 0xFFU << first % 8;
    if (i == tail) bits &= 0xFFU >> (7 - (end - 1) % 8);
    different |= bits;
  }
  return different == 0;
}

/* Compare from the top down to `node`, narrowing `range` to the slots of each depth in turn, so
 * that it lies within both leaves. Gives the first node on which they differ, or NULL. */
static const pq_node *find_difference(const pq_node *node, const pq_array *left,
                                      const pq_array *right, size_t range[2]) {
  if (node->definition_level == 0) return NULL;
  const pq_node *above = find_difference(node->parent, left, right, range);
  if (above || node->repetition == PQ_REQUIRED) return above;
  const void *a = left->levels[node->definition_level - 1];
  const void *b = right->levels[node->definition_level - 1];
  if (node->repetition == PQ_OPTIONAL) return same_bits(a, b, range[0], range[1]) ? NULL : node;

  const uint32_t *offsets = a, *others = b;
  size_t size = (range[1] - range[0] + 1) * sizeof *offsets;
  if (memcmp(offsets + range[0], others + range[0], size) != 0) return node;
  range[0] = offsets[range[0]];
  range[1] = offsets[range[1]];
  return NULL;
}

pq_status pq_nested_check(const pq_node *const *leaves, const pq_array *arrays, uint32_t leaf_count,
                          size_t first_row, size_t end_row, pq_error *error) {
  for (uint32_t i = 1; i < leaf_count; i++) {
    const pq_node *shared = leaves[i];
    while (shared->first_leaf == leaves[i]->first_leaf) shared = shared->parent;
    size_t range[2] = {first_row, end_row};
    const pq_node *group = find_difference(shared, &arrays[i - 1], &arrays[i], range);
    if (!group) continue;
    char paths[3][256];
    return pq_fail(error, PQ_CORRUPT,
                   "the file is damaged: \"%s\" and \"%s\" disagree on %s \"%s\"",
                   pq_node_path(leaves[i - 1], paths[0]), pq_node_path(leaves[i], paths[1]),
                   group->repetition == PQ_OPTIONAL ? "the nulls of" : "the lengths of",
                   pq_node_path(group, paths[2]));
  }
  return PQ_OK;
}

/* ---- Writing */

static inline bool write_label(pq_json *json, const pq_shape *field) {
  if (field->label_size > PQ_LABEL_PADDING)
    return pq_json_put(json, field->label, field->label_size);
  if (!pq_json_room(json, PQ_LABEL_PADDING)) return false;
  memcpy(json->at, field->label, PQ_LABEL_PADDING);
  json->at += field->label_size;
  return true;
}

/* Inlined, so that cells and lists of cells cost no level of recursion. */
static inline bool write_value(pq_json *json, const pq_shape *shape, size_t slot) {
  if (!pq_bit_is_set(shape->validity, slot)) return pq_json_literal(json, "null");
  if (shape->kind == PQ_SHAPE_CELL) return pq_json_cell(json, &shape->rule, shape->array, slot);
  const pq_shape *element = shape->children;
  if (shape->kind == PQ_SHAPE_LIST && element->kind == PQ_SHAPE_CELL) {
    return pq_json_cells(json, &element->rule, element->array, shape->offsets[slot],
                         shape->offsets[slot + 1]);
  }
  return pq_nested_write(json, shape, slot);
}

static bool write_struct(pq_json *json, const pq_shape *shape, size_t slot) {
  bool ok = pq_json_literal(json, "{");
  for (uint32_t i = 0; ok && i < shape->child_count; i++) {
    const pq_shape *field = &shape->children[i];
    ok = write_label(json, field) && write_value(json, field, slot) && pq_json_literal(json, ",");
  }
  return ok && pq_json_close(json, '}');
}

static bool write_list(pq_json *json, const pq_shape *element, size_t first, size_t end) {
  if (element->kind == PQ_SHAPE_CELL) {
    return pq_json_cells(json, &element->rule, element->array, first, end);
  }
  bool ok = pq_json_literal(json, "[");
  for (size_t slot = first; ok && slot < end; slot++) {
    ok = write_value(json, element, slot) && pq_json_literal(json, ",");
  }
  return ok && pq_json_close(json, ']');
}

static bool write_map(pq_json *json, const pq_shape pair[2], size_t first, size_t end) {
  bool ok = pq_json_literal(json, "{");
  for (size_t slot = first; ok && slot < end; slot++) {
    size_t start = pq_json_size(json);
    ok = write_value(json, &pair[0], slot) && pq_json_quote(json, start) &&
         pq_json_literal(json, ":") && write_value(json, &pair[1], slot) &&
         pq_json_literal(json, ",");
  }
  return ok && pq_json_close(json, '}');
}

bool pq_nested_write(pq_json *json, const pq_shape *shape, size_t slot) {
  switch (pq_bit_is_set(shape->validity, slot) ? shape->kind : PQ_SHAPE_NULL) {
    case PQ_SHAPE_CELL:
      return pq_json_cell(json, &shape->rule, shape->array, slot);
    case PQ_SHAPE_STRUCT:
      return write_struct(json, shape, slot);
    case PQ_SHAPE_LIST:
      return write_list(json, shape->children, shape->offsets[slot], shape->offsets[slot + 1]);
    case PQ_SHAPE_MAP:
      return write_map(json, shape->children, shape->offsets[slot], shape->offsets[slot + 1]);
    case PQ_SHAPE_VARIANT:
      return pq_variant_write(json, shape, slot);
    case PQ_SHAPE_EMPTY_LIST:
      return pq_json_literal(json, "[]");
    case PQ_SHAPE_EMPTY_MAP:
      return pq_json_literal(json, "{}");
    case PQ_SHAPE_SHREDDED:
    case PQ_SHAPE_NULL:
      break;
  }
  return pq_json_literal(json, "null");
}

/* ---- Sizes */

static uint64_t least_cell_size(const pq_shape *shape, size_t slot) {
  pq_rule_kind kind = shape->rule.kind;
  uint32_t size = shape->rule.width;
  if (kind == PQ_RULE_TEXT || kind == PQ_RULE_BLOB) pq_array_string(shape->array, slot, &size);
  if (kind == PQ_RULE_TEXT || kind == PQ_RULE_FIXED_TEXT) return size + 2ULL;
  return kind == PQ_RULE_BLOB || kind == PQ_RULE_FIXED_BLOB ? 2ULL * size + 2 : 1;
}

/* A lower bound on the size of some slots' JSON. It counts strings and field names, since those are
 * what a small file can repeat without end. */
static uint64_t least_size(const pq_shape *shape, size_t first, size_t end, bool has_labels) {
  const pq_shape *children = shape->children;
  if (shape->kind == PQ_SHAPE_VARIANT || shape->kind == PQ_SHAPE_SHREDDED) {
    return least_size(&children[1], first, end, false);
  }
  uint64_t size = 0, present = 0;
  for (size_t slot = first; slot < end; slot++) {
    if (!pq_bit_is_set(shape->array ? shape->array->validity : shape->validity, slot)) continue;
    present++;
    if (shape->array) size += least_cell_size(shape, slot);
  }
  if (shape->offsets) {
    first = shape->offsets[first];
    end = shape->offsets[end];
    size += end - first; /* the commas */
  }
  /* A required group has no nulls of its own, so labels count only where all above is present. */
  has_labels = has_labels && (shape->offsets || present == end - first);
  for (uint32_t i = 0; i < shape->child_count && size <= UINT32_MAX; i++) {
    size += least_size(&children[i], first, end, has_labels);
    if (has_labels) size += present * children[i].label_size;
  }
  return size;
}

uint64_t pq_nested_least_size(const pq_shape *shape, size_t first, size_t end) {
  return least_size(shape, first, end, true);
}
