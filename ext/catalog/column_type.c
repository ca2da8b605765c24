#include "catalog/column_type.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/mix.h"
#include "catalog/bounds.h"
#include "format/stored_schema.h"
#include "value/convert.h"

/* A leaf of a nested column. Files may order a struct's fields otherwise, so it is found by name.
 */
typedef struct pq_leaf_type {
  uint64_t path; /* a hash of the field names that lead to it */
  bool is_ambiguous, is_provisional;
  pq_type type;
} pq_leaf_type;

/* ---- What statistics show */

bool pq_leaf_has_values(const pq_file *file, const pq_node *leaf) {
  for (uint32_t i = 0; leaf->logical.kind != PQ_LOGICAL_NULL && i < file->row_group_count; i++) {
    const pq_column_chunk_info *chunk = &file->row_groups[i].chunks[leaf->first_leaf];
    if (file->row_groups[i].row_count == 0) continue;
    if (chunk->problem ||
        pq_statistics_parse(chunk->statistics).null_count != (int64_t)chunk->value_count)
      return true;
  }
  return false;
}

/* Whether a decimal's precision allows a value so large that its column would have to be text. */
static bool may_be_large(const pq_type *type) {
  enum { AMOUNT_DIGITS = 13, INTEGER_DIGITS = 18 };
  if (type->kind != PQ_TYPE_DECIMAL || type->decimals == PQ_DECIMALS_TEXT) return false;
  if (pq_type_is_whole(type)) return type->whole_digits + type->scale > INTEGER_DIGITS;
  return type->decimals == PQ_DECIMALS_AUTO && type->whole_digits > AMOUNT_DIGITS;
}

/* Note the bounds of the leaf's chunks in *type. If the first row group that has rows has values
 * but no bounds, return its number of rows; otherwise 0. */
static uint64_t observe(const pq_file *file, const pq_node *leaf, pq_type *type) {
  pq_rule rule = pq_rule_for(leaf, &(pq_mapping){.decimals = PQ_DECIMALS_UNSCALED});
  uint64_t unbounded_rows = 0;
  for (uint32_t i = 0; i < file->row_group_count && !type->has_fraction; i++) {
    const pq_row_group_info *group = &file->row_groups[i];
    const pq_column_chunk_info *chunk = &group->chunks[leaf->first_leaf];
    pq_statistics stored = pq_statistics_parse(chunk->statistics);
    if (chunk->problem || group->row_count == 0 || stored.null_count == (int64_t)chunk->value_count)
      continue;
    pq_bound min, max;
    pq_bounds_convert(file, leaf, &rule, &stored, &min, &max);
    if (group->first_row == 0 && (!min.value.type || !max.value.type))
      unbounded_rows = group->row_count;
    pq_type_observe(type, &min.value);
    pq_type_observe(type, &max.value);
  }
  return unbounded_rows;
}

pq_type pq_node_type(const pq_file *file, const pq_node *node, const pq_mapping *mapping) {
  pq_rule rule = pq_rule_for(node, mapping);
  pq_type type = pq_type_of(&rule);
  if (may_be_large(&type)) observe(file, node, &type);
  return type;
}

/* ---- Rules */

/* Only a file's ARROW:schema can say that plain integers count time. */
static pq_status own_rule(pq_typed_file *source, const pq_node *node, bool wants_unit, pq_rule *out,
                          pq_error *error) {
  *out = pq_rule_for(node, &source->options->mapping);
  bool is_plain = node->logical.kind == PQ_LOGICAL_NONE || node->logical.kind == PQ_LOGICAL_INTEGER;
  if (!wants_unit || !is_plain || (out->kind != PQ_RULE_INT32 && out->kind != PQ_RULE_INT64))
    return PQ_OK;
  pq_status status = source->units
                         ? PQ_OK
                         : pq_stored_units(source->file, &source->scratch, &source->units, error);
  if (status == PQ_OK) out->stated = source->units[node->first_leaf];
  return status;
}

static bool needs_unit(const pq_type *type) { return type->has_unit || !pq_type_is_number(type); }

/* ---- The leaves of nested columns */

static bool is_wrapper(const pq_node *group) {
  bool is_list = group->logical.kind == PQ_LOGICAL_LIST;
  bool is_repeated_of_list = group->repetition == PQ_REPEATED && group->parent &&
                             group->parent->logical.kind == PQ_LOGICAL_LIST;
  return group->child_count == 1 &&
         (is_list || is_repeated_of_list || group->first_child->repetition == PQ_REPEATED);
}

/* Hash the field names that lead from `top` to a leaf. Writers give the wrappers of a list
 * different names, so those are left out. Returns false for a part of a VARIANT, whose values carry
 * their own types. */
static bool hash_path(const pq_node *top, const pq_node *leaf, uint64_t *out) {
  *out = 0;
  for (const pq_node *node = leaf; node != top; node = node->parent) {
    if (node->parent->logical.kind == PQ_LOGICAL_VARIANT) return false;
    if (!is_wrapper(node->parent)) *out = pq_mix_bytes(*out, node->name, node->name_size);
  }
  return true;
}

static int order_paths(const void *a, const void *b) {
  uint64_t left = ((const pq_leaf_type *)a)->path, right = ((const pq_leaf_type *)b)->path;
  return (left > right) - (left < right);
}

static pq_leaf_type *find_leaf(const pq_table_column *column, uint32_t count, uint64_t path) {
  pq_leaf_type key = {.path = path};
  return count ? bsearch(&key, column->leaves, count, sizeof key, order_paths) : NULL;
}

static pq_node element_of(const pq_typed_file *source, const pq_node *top, uint32_t index) {
  pq_node element = *source->file->schema.leaves[top->first_leaf + index];
  element.repetition = PQ_REQUIRED;
  return element;
}

static bool add_leaf(pq_table_column *column, pq_arena *arena, pq_leaf_type leaf) {
  uint32_t count = column->leaf_count;
  if ((count & (count - 1)) == 0) { /* the room is always a power of two */
    pq_leaf_type *leaves = pq_arena_alloc(arena, PQ_MAX(2 * (size_t)count, 1), sizeof leaf);
    if (!leaves) return false;
    if (count) memcpy(leaves, column->leaves, count * sizeof leaf);
    column->leaves = leaves;
  }
  column->leaves[column->leaf_count++] = leaf;
  return true;
}

static void sort_leaves(pq_table_column *column) {
  pq_leaf_type *leaves = column->leaves;
  qsort(leaves, column->leaf_count, sizeof *leaves, order_paths);
  for (uint32_t i = 1; i < column->leaf_count; i++) {
    if (leaves[i - 1].path == leaves[i].path)
      leaves[i - 1].is_ambiguous = leaves[i].is_ambiguous = true;
  }
}

static pq_status learn_leaves(pq_table_column *column, pq_typed_file *source, const pq_node *top,
                              pq_error *error) {
  uint32_t known_count = column->leaf_count;
  bool takes_all = known_count == 0 || source->options->union_by_name;
  for (uint32_t i = 0; i < top->leaf_count; i++) {
    pq_node element = element_of(source, top, i);
    pq_leaf_type leaf = {.is_provisional = !pq_leaf_has_values(source->file, &element)};
    if (!hash_path(top, source->file->schema.leaves[element.first_leaf], &leaf.path)) continue;
    pq_rule rule;
    pq_status status = own_rule(source, &element, true, &rule, error);
    if (status != PQ_OK) return status;
    leaf.type = pq_type_of(&rule);
    if (!source->options->union_by_name) leaf.type.origin = source->path;
    pq_leaf_type *known = find_leaf(column, known_count, leaf.path);
    if (!known) {
      if (takes_all && !add_leaf(column, source->arena, leaf)) return pq_no_memory(error);
    } else if (known->is_provisional && !leaf.is_provisional) {
      known->type = leaf.type;
      known->is_provisional = false;
    } else if (takes_all && !leaf.is_provisional) {
      pq_type_widen(&known->type, &leaf.type);
    }
  }
  column->has_provisional_leaf = false;
  for (uint32_t i = 0; i < column->leaf_count; i++)
    column->has_provisional_leaf |= column->leaves[i].is_provisional;
  if (column->leaf_count > known_count) sort_leaves(column);
  return PQ_OK;
}

/* Whether converting a leaf from its `own` type to the column's could change its JSON. JSON gives
 * every number exactly, so numbers differ there only in the unit that they count. */
static bool changes_json(const pq_type *own, const pq_type *type) {
  if (own->kind == PQ_TYPE_NULL || type->kind == PQ_TYPE_NULL) return false;
  if (own->kind == PQ_TYPE_BOOLEAN || type->kind == PQ_TYPE_BOOLEAN) return true;
  return !pq_type_is_number(own) || !pq_type_is_number(type) || type->has_unit ||
         type->decimals == PQ_DECIMALS_TEXT || type->decimals == PQ_DECIMALS_UNSCALED;
}

static pq_status fit_leaves(const pq_table_column *column, pq_typed_file *source,
                            const pq_node *top, const pq_rule **out, pq_error *error) {
  pq_rule *rules = NULL;
  for (uint32_t i = 0; i < top->leaf_count; i++) {
    pq_node element = element_of(source, top, i);
    uint64_t path = 0;
    if (!hash_path(top, source->file->schema.leaves[element.first_leaf], &path)) continue;
    const pq_leaf_type *leaf = find_leaf(column, column->leaf_count, path);
    if (!leaf || leaf->is_ambiguous) continue;
    pq_rule rule;
    pq_status status = own_rule(source, &element, needs_unit(&leaf->type), &rule, error);
    if (status != PQ_OK) return status;
    pq_type own = pq_type_of(&rule);
    pq_rule_kind kind = rule.kind;
    if (changes_json(&own, &leaf->type)) pq_rule_fit(&rule, &leaf->type);
    if (rule.kind == kind) continue;
    if (!rules) {
      *out = rules = pq_arena_alloc(source->arena, top->leaf_count, sizeof rule);
      if (!rules) return pq_no_memory(error);
      memset(rules, 0, top->leaf_count * sizeof rule);
    }
    rules[i] = rule;
  }
  return PQ_OK;
}

/* ---- Columns */

static const pq_node *moved(const pq_node *node, const pq_node *from, const pq_node *to) {
  return node ? to + (node - from) : NULL;
}

/* A field and all under it, without its parent or its siblings. NULL if memory is short. */
static const pq_node *copy_nodes(const pq_node *top, pq_arena *arena) {
  const pq_node *last = top;
  while (last->first_child) {
    for (last = last->first_child; last->next_sibling;) last = last->next_sibling;
  }
  pq_node *copy = pq_arena_alloc(arena, (size_t)(last - top) + 1, sizeof *copy);
  for (const pq_node *node = top; copy && node <= last; node++) {
    pq_node *own = &copy[node - top];
    *own = *node;
    own->name = pq_arena_text(arena, node->name, node->name_size);
    if (!own->name) return NULL;
    own->first_child = moved(node->first_child, top, copy);
    own->parent = node == top ? NULL : moved(node->parent, top, copy);
    own->next_sibling = node == top ? NULL : moved(node->next_sibling, top, copy);
  }
  return copy;
}

static pq_status learn_type(pq_table_column *column, pq_typed_file *source, const pq_node *node,
                            bool is_first, pq_error *error) {
  bool is_union = source->options->union_by_name;
  pq_rule rule;
  pq_status status = own_rule(source, node, true, &rule, error);
  if (status != PQ_OK) return status;

  pq_type type = pq_type_of(&rule);
  bool is_exact = type.kind == PQ_TYPE_DECIMAL || (type.kind == PQ_TYPE_INTEGER && !type.has_unit);
  bool may_pad = type.kind == PQ_TYPE_TIMESTAMP && !source->options->trims_times;
  uint64_t unbounded_rows = 0;
  if (may_be_large(&type) || may_pad || (is_exact && is_union))
    unbounded_rows = observe(source->file, node, &type);
  if (!is_first) {
    pq_type_widen(&column->type, &type);
    return PQ_OK;
  }
  column->unbounded_rows = may_be_large(&type) ? unbounded_rows : 0;
  column->origin = source->path;
  column->type = type;
  column->profile = pq_profile_of(source->file, node, &source->options->mapping);
  if (!is_union) column->type.origin = source->path;
  column->leaf_count = 0;
  column->has_provisional_leaf = false;
  return PQ_OK;
}

pq_status pq_table_column_learn(pq_table_column *column, pq_typed_file *source, const pq_node *node,
                                pq_error *error) {
  bool is_union = source->options->union_by_name;
  if (!is_union && !pq_table_column_is_open(column)) return PQ_OK;
  const pq_file *file = source->file;
  bool is_nested = pq_rule_for(node, &source->options->mapping).kind == PQ_RULE_NESTED;
  bool counts = is_nested ? file->row_count > 0 : pq_leaf_has_values(file, node);
  bool is_first = column->type.kind == PQ_TYPE_NULL || (column->is_provisional && counts);
  if (!is_first && !counts) return PQ_OK;
  if (!source->path) source->path = pq_arena_text(source->arena, file->path, strlen(file->path));
  if (!source->path) return pq_no_memory(error);

  column->is_provisional = !counts;
  if (is_first || (is_union && !is_nested))
    column->schema = is_nested ? copy_nodes(node, source->arena) : NULL;
  if (is_first && is_nested && !column->schema) return pq_no_memory(error);
  pq_status status =
      is_first || is_union ? learn_type(column, source, node, is_first, error) : PQ_OK;
  return status == PQ_OK && is_nested ? learn_leaves(column, source, node, error) : status;
}

pq_status pq_table_column_rule(const pq_table_column *column, pq_typed_file *source,
                               const pq_node *node, pq_rule *out, const pq_rule **leaf_rules,
                               pq_error *error) {
  *leaf_rules = NULL;
  pq_status status = own_rule(source, node, needs_unit(&column->type), out, error);
  if (status != PQ_OK) return status;
  if (out->kind != PQ_RULE_NESTED) {
    pq_rule_fit(out, &column->type);
    return PQ_OK;
  }
  if (column->type.kind == PQ_TYPE_TEXT) return fit_leaves(column, source, node, leaf_rules, error);
  if (source->file->row_count == 0) return PQ_OK;
  status = pq_refuse_misfit(&column->type, "a list, map or struct", error);
  pq_error_prefix(error, "%s: column \"%s\": ", source->file->path, column->name);
  return status;
}
