/* What a name refers to, and what the result columns are called. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "plan/compiler.h"

#define NO_COLUMN (PQ_COLUMN_FILE - 1)

enum { SUFFIX_ROOM = 24 };

static const char *keep_text(pq_compiler *self, const char *text, size_t size) {
  const char *kept = text ? pq_arena_text(&self->query->arena, text, size) : NULL;
  return pq_report_allocation(&self->report, kept != NULL) ? kept : "";
}

const char *pq_compiler_unquote(pq_compiler *self, pq_token token) {
  char *value = pq_token_value(token);
  const char *kept = keep_text(self, value, value ? strlen(value) : 0);
  pq_free(value);
  return kept;
}

static bool is_named(const char *name, const char *other) {
  return pq_name_compare(name, other) == 0;
}

static bool is_truth_word(const char *name) {
  return is_named(name, "true") || is_named(name, "false");
}

/* ---- Columns and aliases */

static uint32_t find_stored(const pq_table *table, const char *name) {
  for (uint32_t i = 0; i < table->column_count; i++) {
    if (is_named(table->columns[i].name, name)) return i;
  }
  return NO_COLUMN;
}

static uint32_t find_column(const pq_table *table, const char *name) {
  uint32_t column = find_stored(table, name);
  if (column != NO_COLUMN) return column;
  if (is_named(name, "rowid") || is_named(name, "oid") || is_named(name, "_rowid_")) {
    return PQ_COLUMN_ROWID;
  }
  char file[SUFFIX_ROOM] = "_file"; /* as a virtual table names it */
  for (unsigned suffix = 1; find_stored(table, file) != NO_COLUMN; suffix++) {
    (void)snprintf(file, sizeof file, "_file_%u", suffix);
  }
  return is_named(name, file) ? PQ_COLUMN_FILE : NO_COLUMN;
}

static const pq_table_column *column_at(const pq_table *table, uint32_t number) {
  static const pq_table_column rowid = {.type.kind = PQ_TYPE_INTEGER, .declared = "INTEGER"};
  static const pq_table_column file = {.type.kind = PQ_TYPE_TEXT, .declared = "TEXT"};
  if (number == PQ_COLUMN_ROWID) return &rowid;
  return number == PQ_COLUMN_FILE ? &file : &table->columns[number];
}

/* SQLite gives a min() or max() no collation, and the outer query would then compare it as bytes.
 */
void pq_declare_result(const pq_compiler *self, const pq_operand *operand, pq_query_column *out) {
  const pq_table_column *source = operand->collator ? operand->collator : operand->extreme_of;
  if (source) out->type = source->type;
  out->declared = operand->extreme_of && pq_type_is_digits(&out->type) ? "TEXT" : "";
  if (operand->is_column) {
    out->declared =
        column_at(self->query->table, self->graph.vertices[operand->vertex].index)->declared;
  }
}

pq_collation pq_collation_between(const pq_operand *left, const pq_operand *right) {
  const pq_table_column *collator = left->collator ? left->collator : right->collator;
  return collator ? pq_type_collation(&collator->type) : PQ_COLLATION_BINARY;
}

static unsigned types_of(const pq_table_column *column) {
  if (pq_type_is_mixed(&column->type)) return PQ_MAY_BE_INTEGER | PQ_MAY_BE_TEXT;
  if (strcmp(column->declared, "TEXT") == 0) return PQ_MAY_BE_TEXT;
  if (strcmp(column->declared, "REAL") == 0) return PQ_MAY_BE_REAL;
  if (column->type.kind == PQ_TYPE_BOOLEAN) return PQ_MAY_BE_BOOLEAN;
  return pq_type_is_number(&column->type) ? PQ_MAY_BE_INTEGER : PQ_MAY_BE_BLOB;
}

pq_operand pq_lower_column(pq_compiler *self, uint32_t number, const char *at) {
  const pq_table_column *column = column_at(self->query->table, number);
  const char *type = column->declared;
  pq_operand operand = {.is_column = true, .collator = number == PQ_COLUMN_ROWID ? NULL : column};
  operand.vertex = pq_graph_add(
      &self->graph, (pq_vertex){.op = PQ_OP_READ, .index = number, .count = types_of(column)});
  if (!self->graph.vertices[operand.vertex].is_key) operand.ungrouped = at;
  if (*type && strcmp(type, "BLOB") != 0) {
    operand.affinity = strcmp(type, "TEXT") == 0 ? PQ_AFFINITY_TEXT : PQ_AFFINITY_NUMERIC;
  }
  return operand;
}

static void check_qualifier(pq_compiler *self, pq_token qualifier) {
  const char *name = pq_compiler_unquote(self, qualifier);
  pq_token alias = self->syntax.alias;
  if (alias.kind == PQ_TOKEN_END || !is_named(name, pq_compiler_unquote(self, alias))) {
    pq_report_fault(&self->report, qualifier.text, ": a struct's leaf is written \"struct.leaf\"",
                    "no such table \"%.200s\"", name);
  }
}

pq_operand pq_lower_name(pq_compiler *self, const pq_syntax_node *name) {
  const char *at = name->token.text;
  const char *text = pq_compiler_unquote(self, name->token);
  if (name->qualifier) check_qualifier(self, pq_token_first(name->qualifier));
  uint32_t column = find_column(self->query->table, text);
  if (column != NO_COLUMN) return pq_lower_column(self, column, at);

  for (uint32_t i = 0; self->sees_aliases && !name->qualifier && i < self->query->column_count;
       i++) {
    const pq_result_column *result = &self->results[i];
    if (!result->alias || !is_named(result->alias, text)) continue;
    pq_operand operand = result->operand;
    if (operand.aggregate) operand.aggregate = at;
    return operand;
  }
  if (!name->qualifier && name->token.kind == PQ_TOKEN_WORD && is_truth_word(text)) {
    pq_cell value = pq_cell_integer(is_named(text, "true"));
    return (pq_operand){.vertex = pq_graph_constant(&self->graph, value), .is_truth_word = true};
  }
  pq_report_fault(&self->report, at, "", "no such column \"%.200s\"", text);
  return (pq_operand){0};
}

void pq_refuse_ungrouped(pq_compiler *self, const pq_operand *operand) {
  const char *at = operand->ungrouped;
  if (!at) return;
  pq_token token = pq_token_first(at);
  bool is_star = pq_token_is(token, "*") || pq_token_is(pq_token_next(token), ".");
  const char *name =
      is_star ? self->query->table->columns[self->graph.vertices[operand->vertex].index].name
              : pq_compiler_unquote(self, token);
  pq_report_fault(&self->report, at, " is neither in GROUP BY nor in an aggregate",
                  "column \"%.200s\"", name);
}

/* ---- Terms of GROUP BY and ORDER BY */

/* SQLite takes an integer of up to 31 bits, with any signs, for the number of a result column. */
static bool is_ordinal(const pq_compiler *self, pq_expression term, const pq_cell *value) {
  const pq_syntax_node *nodes = &self->syntax.nodes[term.first];
  for (uint32_t i = 1; i < term.count; i++) {
    if (nodes[i].kind != PQ_SYNTAX_PLUS && nodes[i].kind != PQ_SYNTAX_MINUS) return false;
  }
  return nodes->kind == PQ_SYNTAX_NUMBER && value && value->type == PQ_CELL_INTEGER &&
         value->integer >= -INT32_MAX && value->integer <= INT32_MAX;
}

pq_operand pq_lower_term(pq_compiler *self, pq_expression term) {
  pq_operand operand = pq_lower(self, term);
  const pq_cell *value = pq_graph_value(&self->graph, operand.vertex);
  if (!is_ordinal(self, term, value)) return operand;
  if (value->integer < 1 || value->integer > self->query->column_count) {
    char rest[64];
    (void)snprintf(rest, sizeof rest, " should be between 1 and %u", self->query->column_count);
    pq_report_fault(&self->report, term.start, rest, "the column number");
    return operand;
  }
  operand = self->results[value->integer - 1].operand;
  if (operand.aggregate) operand.aggregate = term.start;
  return operand;
}

/* SQLite gives each column of a `*` its name as an alias. */
const pq_result_column *pq_find_named_result(pq_compiler *self, pq_expression term) {
  const pq_syntax_node *node = &self->syntax.nodes[term.first];
  if (term.count != 1 || node->kind != PQ_SYNTAX_NAME || node->qualifier) return NULL;
  const char *name = pq_compiler_unquote(self, node->token);
  for (uint32_t i = 0; i < self->query->column_count; i++) {
    const pq_result_column *result = &self->results[i];
    bool is_star = result->item->expression.count == 0;
    const char *alias = is_star ? self->query->table->columns[result->column].name : result->alias;
    if (alias && is_named(alias, name)) return result;
  }
  return NULL;
}

/* ---- Result columns */

static const char *natural_name(pq_compiler *self, const pq_result_column *result) {
  pq_expression expression = result->item->expression;
  if (result->alias) return result->alias;
  if (expression.count == 0) return self->query->table->columns[result->column].name;
  const pq_syntax_node *first = &self->syntax.nodes[expression.first];
  if (expression.count == 1 && first->kind == PQ_SYNTAX_NAME) {
    return pq_compiler_unquote(self, first->token);
  }
  const char *end = result->item->end;
  while (strchr(" \t\n\v\f\r", end[-1])) end--;
  return keep_text(self, expression.start, (size_t)(end - expression.start));
}

static bool is_taken(const pq_query *query, const char *name) {
  for (uint32_t i = 0; i < query->column_count; i++) {
    if (is_named(query->columns[i].name, name)) return true;
  }
  return false;
}

/* SQLite tries name:1 to name:4 and then random numbers, for which we take the column's own. */
static const char *unique_name(pq_compiler *self, const char *natural) {
  uint32_t number = self->query->column_count + 1;
  size_t size = strlen(natural);
  char *name = pq_compiler_keep(self, size + SUFFIX_ROOM, 1);
  if (!name) return "";
  memcpy(name, natural, size + 1);
  if (is_truth_word(name)) size = (size_t)snprintf(name, SUFFIX_ROOM, "column%u", number);

  size_t stem = size;
  while (stem > 1 && name[stem - 1] >= '0' && name[stem - 1] <= '9') stem--;
  stem = stem > 0 && name[stem - 1] == ':' ? stem - 1 : size;
  for (uint32_t suffix = 1; is_taken(self->query, name); suffix++) {
    if (suffix > 4) suffix = PQ_MAX(suffix, number);
    (void)snprintf(name + stem, SUFFIX_ROOM / 2, ":%u", suffix);
  }
  return name;
}

static void add_result(pq_compiler *self, pq_result_column result) {
  pq_query *query = self->query;
  if (query->column_count == PQ_QUERY_MOST_COLUMNS) {
    pq_report_limit(&self->report, result.item->expression.start, "result columns",
                    PQ_QUERY_MOST_COLUMNS);
  }
  if (!pq_report_is_clean(&self->report)) return;
  self->results[query->column_count] = result;
  query->columns[query->column_count].name = unique_name(self, natural_name(self, &result));
  query->column_count++;
}

void pq_list_results(pq_compiler *self) {
  const pq_table *table = self->query->table;
  const pq_select_item *items = self->syntax.items;
  size_t most = 0;
  for (uint32_t i = 0; i < self->syntax.item_count; i++) {
    most += items[i].expression.count > 0 ? 1 : table->column_count;
  }
  most = PQ_MIN(most, PQ_QUERY_MOST_COLUMNS);
  self->results = pq_compiler_borrow(self, most, sizeof *self->results);
  self->query->columns = pq_compiler_keep(self, most, sizeof *self->query->columns);

  for (const pq_select_item *item = items; item < items + self->syntax.item_count; item++) {
    bool has_name = item->name.kind != PQ_TOKEN_END;
    if (item->expression.count > 0) {
      const char *alias = has_name ? pq_compiler_unquote(self, item->name) : NULL;
      add_result(self, (pq_result_column){.item = item, .alias = alias});
      continue;
    }
    if (has_name) check_qualifier(self, item->name);
    for (uint32_t i = 0; i < table->column_count && !table->columns[i].hidden; i++) {
      add_result(self, (pq_result_column){.item = item, .column = i});
    }
  }
  if (self->query->column_count == 0) {
    pq_report_fault(&self->report, items->expression.start, " stands for no column", "*");
  }
}
