/* A column's type across files: what each file's footer adds to it, and how a file's values are
 * then read as that type. */
#ifndef PQ_CATALOG_COLUMN_TYPE_H
#define PQ_CATALOG_COLUMN_TYPE_H

#include "catalog/table.h"

/* A file whose columns are being typed. The caller sets the first three fields, and frees `scratch`
 * afterwards. */
typedef struct pq_typed_file {
  const pq_file *file;
  const pq_options *options;
  pq_arena *arena;      /* for what must last as long as the column or the rules */
  const pq_unit *units; /* for each leaf, once they have been needed */
  const char *path;     /* the file's path, copied to the arena once it is needed */
  pq_arena scratch;
} pq_typed_file;

/* Whether no file has had values in the column, or in one of its leaves, to give it its type. */
static inline bool pq_table_column_is_open(const pq_table_column *column) {
  return column->type.kind == PQ_TYPE_NULL || column->is_provisional ||
         column->has_provisional_leaf;
}

/* False if the leaf is known to have only nulls, or no rows. Its type then says little: pandas
 * stores such a column as doubles, and DuckDB as integers. */
bool pq_leaf_has_values(const pq_file *file, const pq_node *leaf);

/* Update the column's type from the file's `node`. Without union_by_name, the first file that has
 * values in the column decides. The type of a file that has none stands only until then. */
pq_status pq_table_column_learn(pq_table_column *column, pq_typed_file *source, const pq_node *node,
                                pq_error *error);

/* The type of a node in its file alone, as far as the footer shows it. */
pq_type pq_node_type(const pq_file *file, const pq_node *node, const pq_mapping *mapping);

/* Make the rule that reads `node` as the column's type. For a nested node, *leaf_rules is NULL, or
 * has a rule for each leaf: those that have a type are to be used in its JSON. */
pq_status pq_table_column_rule(const pq_table_column *column, pq_typed_file *source,
                               const pq_node *node, pq_rule *out, const pq_rule **leaf_rules,
                               pq_error *error);

#endif
