/* The target for the parser of SELECT. Every part of what it gives must lie within the text. */
#include "sql/syntax.h"
#include "fuzz.h"

static void check_select(const pq_select *select);

static void check_extent(pq_extent extent) {
  REQUIRE(!extent.start == !extent.end && extent.start <= extent.end);
  if (extent.start) fuzz_touch(extent.start, (size_t)(extent.end - extent.start));
}

static void check_token(pq_token token) {
  if (token.kind != PQ_TOKEN_END) fuzz_touch(token.text, token.size);
}

static void check_names(pq_name_list names) {
  for (uint32_t i = 0; i < names.count; i++) check_token(names.items[i]);
}

/* In postfix order, each syntax node finds its operands, and one value is left. */
static void check_expression(pq_expression expression) {
  uint32_t depth = 0;
  for (uint32_t i = 0; i < expression.count; i++) {
    const pq_syntax_node *node = &expression.nodes[i];
    REQUIRE(node->count <= depth && node->argument_count <= node->count);
    depth = depth - node->count + 1;
    check_token(node->token);
    check_extent(node->text);
    bool is_subquery = node->kind == PQ_SYNTAX_SUBQUERY || node->kind == PQ_SYNTAX_EXISTS ||
                       node->kind == PQ_SYNTAX_IN_SELECT;
    REQUIRE(is_subquery == (node->select != NULL));
    if (is_subquery) check_select(node->select);
  }
  REQUIRE(depth == (expression.count > 0));
  check_extent(expression.text);
}

static void check_list(pq_expression_list list) {
  for (uint32_t i = 0; i < list.count; i++) check_expression(list.items[i]);
}

static void check_from(pq_from_list list) {
  for (uint32_t i = 0; i < list.count; i++) {
    const pq_from_item *item = &list.items[i];
    REQUIRE((item->name.kind != PQ_TOKEN_END) + !!item->select + !!item->nested.count == 1);
    check_token(item->schema);
    check_token(item->name);
    check_token(item->alias);
    check_extent(item->text);
    check_list(item->arguments);
    check_expression(item->on);
    check_names(item->using_names);
    check_from(item->nested);
    if (item->select) check_select(item->select);
  }
}

static void check_core(const pq_select_core *core) {
  REQUIRE(!core->row_count != !core->item_count);
  for (uint32_t i = 0; i < core->row_count; i++) check_list(core->rows[i]);
  for (uint32_t i = 0; i < core->item_count; i++) {
    check_expression(core->items[i].expression);
    check_token(core->items[i].name);
  }
  check_from(core->from);
  check_expression(core->where);
  check_list(core->keys);
  check_expression(core->having);
  check_list(core->window_terms);
  check_extent(core->text);
  check_extent(core->from_text);
  check_extent(core->window_text);
}

static void check_select(const pq_select *select) {
  REQUIRE(select->core_count > 0);
  for (uint32_t i = 0; i < select->cte_count; i++) {
    check_token(select->ctes[i].name);
    check_names(select->ctes[i].columns);
    check_extent(select->ctes[i].text);
    check_select(select->ctes[i].select);
  }
  for (uint32_t i = 0; i < select->core_count; i++) check_core(&select->cores[i]);
  for (uint32_t i = 0; i < select->order_count; i++) check_expression(select->order[i].expression);
  check_expression(select->limit);
  check_expression(select->offset);
  check_extent(select->text);
}

bool fuzz_syntax(pq_bytes input) {
  char *text = fuzz_take_text(&input);
  pq_syntax syntax;
  pq_error error = {0};
  pq_status status = pq_syntax_parse(text, &syntax, &error);
  REQUIRE(status == PQ_OK || status == PQ_DECLINED);
  if (status == PQ_OK) check_select(syntax.select);
  pq_syntax_free(&syntax);
  free(text);
  return fuzz_succeeded(status, &error);
}
