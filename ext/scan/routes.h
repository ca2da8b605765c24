/* A table's unnests and derived columns (catalog/derived.h), found in one file.
 *
 * A derived column that is simply a leaf of a struct becomes an ordinary column of the scan, which
 * prunes and filters by it. Any other gets a *route*, and the scan only decodes the leaves that the
 * routes need, each once. exec/scanning/unnest.h then makes the columns from those. */
#ifndef PQ_SCAN_ROUTES_H
#define PQ_SCAN_ROUTES_H

#include "catalog/column_type.h"
#include "value/place.h"

/* A step into a list or a map. */
typedef struct pq_route_hop {
  const pq_json_step *step;
  const pq_node *repeated;
} pq_route_hop;

typedef struct pq_route {
  pq_derived_kind kind; /* a map's key is a PQ_DERIVED_VALUE, and a list's a PQ_DERIVED_INDEX */
  uint32_t level;
  bool is_json;
  bool is_rendered; /* a value that is wanted as JSON text */
  bool is_whole; /* it is a stored column, whose value is its JSON text even if that is no array */
  pq_route_hop *hops;
  uint32_t hop_count;
  pq_place place;
  uint32_t leaf;        /* in the file: one under the place that is read */
  pq_rule rule;         /* of a value that is not rendered */
  pq_type type;         /* for that rule, unless it converts to the type of another file */
  const pq_rule *rules; /* of one that is: NULL, or as in pq_table_column_rule(), from `leaf` on */
} pq_route;

/* Whether it leads to a leaf of strings outside any list. That has a route only because SQLite cuts
 * them at a NUL. */
static inline bool pq_route_is_cut_text(const pq_route *route) {
  return route->kind == PQ_DERIVED_VALUE && !route->is_rendered &&
         route->rule.kind == PQ_RULE_TEXT && route->place.node->repetition_level == 0;
}

/* Two leaves that are read, and that must agree on the lengths of the lists that they share. */
typedef struct pq_leaf_pair {
  const pq_node *leaves[2];
  const pq_node *shared; /* the lowest node above both */
} pq_leaf_pair;

typedef struct pq_routes {
  pq_route **columns; /* for each column of the scan; NULL for one that has no route */
  pq_route unnests[PQ_MOST_UNNESTS];

  /* The scan sees this node in the first column that has a route, and `nothing` in the others. Its
   * leaves are those in `leaves`, in the file's order. */
  pq_node carrier, nothing;
  const pq_node **leaves;
  uint32_t *ranks; /* for each leaf of the file: how many before it are read */
  pq_leaf_pair *pairs;
  uint32_t pair_count;
} pq_routes;

/* The columns of a scan in one file. */
typedef struct pq_scan_columns {
  const pq_table *table;
  const uint32_t *numbers; /* in the table */
  uint32_t count;
  const pq_node *const *matches; /* for each stored column of the table; NULL if it is absent */

  /* For each of the scan's. They have been set for the stored columns. */
  const pq_node **nodes;
  pq_rule *rules;
} pq_scan_columns;

/* Set the nodes and the rules of the derived columns. One that is always NULL gets no node. *out is
 * kept in the file's arena, and is NULL if there is no route. */
pq_status pq_routes_find(const pq_scan_columns *columns, pq_typed_file *source,
                         const pq_routes **out, pq_error *error);

/* Whether pq_value_read() gives what SQLite would read from the value's JSON. */
bool pq_rule_survives_json(const pq_rule *rule, const pq_json_dialect *dialect);

#endif
