#include "value/place.h"

#include <string.h>

#include "value/shape.h"

static bool is_bare_list(const pq_place *place) {
  return place->node->repetition == PQ_REPEATED && !place->is_element;
}

static bool has_plain_pairs(const pq_node *pair) {
  const pq_node *key = pair->first_child;
  return pair->child_count == 2 && key->is_leaf && key->repetition == PQ_REQUIRED;
}

pq_place_kind pq_place_kind_of(const pq_place *place) {
  const pq_node *node = place->node;
  if (!node) return PQ_PLACE_MISSING;
  if (node->leaf_count == 0) return PQ_PLACE_OPAQUE;
  if (is_bare_list(place) || pq_repeated_of_list(node)) return PQ_PLACE_LIST;
  if (node->logical.kind == PQ_LOGICAL_VARIANT || node->logical.kind == PQ_LOGICAL_INTERVAL)
    return PQ_PLACE_OPAQUE;
  if (node->is_leaf) return PQ_PLACE_LEAF;
  const pq_node *pair = pq_repeated_of_map(node);
  if (!pair) return PQ_PLACE_STRUCT;
  return has_plain_pairs(pair) ? PQ_PLACE_MAP : PQ_PLACE_OPAQUE;
}

const pq_node *pq_place_nullable(const pq_place *place) {
  return place->node->repetition == PQ_OPTIONAL ? place->node : place->holder;
}

const pq_node *pq_place_repeated(const pq_place *place) {
  return is_bare_list(place) ? place->node : place->node->first_child;
}

pq_place pq_place_element(const pq_place *place) {
  const pq_node *repeated = pq_place_repeated(place);
  if (pq_place_kind_of(place) == PQ_PLACE_MAP)
    return (pq_place){.node = repeated->first_child->next_sibling};
  if (is_bare_list(place) || pq_repeated_is_element(repeated))
    return (pq_place){.node = repeated, .is_element = true};
  return (pq_place){.node = repeated->first_child};
}

pq_node pq_place_node(const pq_place *place) {
  pq_node node = *place->node;
  if (place->is_element) node.repetition = PQ_REQUIRED;
  return node;
}

static const pq_node *find_field(const pq_node *group, const pq_json_step *step, bool ends_at_nul) {
  for (const pq_node *field = group->first_child; field; field = field->next_sibling) {
    size_t size = ends_at_nul ? strlen(field->name) : field->name_size;
    if (size == step->number && memcmp(field->name, step->name, size) == 0) return field;
  }
  return NULL;
}

bool pq_place_step(pq_place *place, const pq_json_step *step, const pq_mapping *mapping,
                   bool names_end_at_nul) {
  pq_place_kind kind = pq_place_kind_of(place);
  bool is_name = step->kind == PQ_JSON_NAME;
  if (kind == PQ_PLACE_OPAQUE || (kind == PQ_PLACE_LEAF && step->follows_value)) return false;
  if (kind == PQ_PLACE_MAP && is_name &&
      pq_rule_for(pq_place_repeated(place)->first_child, mapping).kind != PQ_RULE_TEXT) {
    return false;
  }
  if (kind == (is_name ? PQ_PLACE_MAP : PQ_PLACE_LIST)) {
    *place = pq_place_element(place);
  } else if (kind == PQ_PLACE_STRUCT && is_name) {
    *place = (pq_place){.node = find_field(place->node, step, names_end_at_nul),
                        .holder = pq_place_nullable(place)};
  } else {
    *place = (pq_place){0};
  }
  return true;
}
