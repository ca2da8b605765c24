#include "sqlite/split/expressions.h"

#include <stdlib.h>
#include <string.h>

pq_expression pq_expression_ending(const pq_syntax_node *last) {
  const pq_syntax_node *first = last;
  for (uint32_t missing = first->count; missing > 0; missing += first->count - 1) first--;
  return (pq_expression){first, (uint32_t)(last - first) + 1, last->text};
}

pq_expression pq_expression_without_collate(pq_expression self) {
  while (pq_expression_top(self)->kind == PQ_SYNTAX_COLLATE) self.count--;
  self.text = pq_expression_top(self)->text;
  return self;
}

bool pq_expression_is_name(pq_expression self) {
  return self.count == 1 && self.nodes->kind == PQ_SYNTAX_NAME && !self.nodes->qualifier;
}

bool pq_expression_is_number(pq_expression self) {
  for (uint32_t i = 0; i < self.count; i++) {
    uint8_t kind = self.nodes[i].kind;
    if (kind != PQ_SYNTAX_NUMBER && kind != PQ_SYNTAX_PLUS && kind != PQ_SYNTAX_MINUS &&
        kind != PQ_SYNTAX_COLLATE) {
      return false;
    }
  }
  return true;
}

bool pq_extents_match(pq_extent a, pq_extent b) {
  pq_token left = pq_token_first(a.start), right = pq_token_first(b.start);
  for (; left.text < a.end && right.text < b.end;
       left = pq_token_next(left), right = pq_token_next(right)) {
    if (left.kind != right.kind || left.size != right.size ||
        !(left.kind == PQ_TOKEN_WORD ? pq_token_names_same(left, right)
                                     : memcmp(left.text, right.text, left.size) == 0)) {
      return false;
    }
  }
  return left.text >= a.end && right.text >= b.end;
}

const pq_select_item *pq_find_alias(const pq_select_core *core, pq_token name) {
  for (uint32_t i = 0; i < core->item_count; i++) {
    const pq_select_item *item = &core->items[i];
    if (item->expression.count > 0 && item->name.kind != PQ_TOKEN_END &&
        pq_token_names_same(item->name, name)) {
      return item;
    }
  }
  return NULL;
}

const pq_select_item *pq_find_numbered(const pq_select_core *core, pq_expression term) {
  const pq_syntax_node *node = term.nodes;
  if (term.count > 1 || node->kind != PQ_SYNTAX_NUMBER || node->is_negative ||
      strspn(node->token.text, "0123456789") != node->token.size) {
    return NULL;
  }
  unsigned long number = strtoul(node->token.text, NULL, 10);
  for (uint32_t i = 0; i < core->item_count && core->items[i].expression.count > 0; i++) {
    if (i + 1 == number) return &core->items[i];
  }
  return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
bool pq_from_has_table(const pq_from_list *from, pq_token name) {
  for (uint32_t i = 0; i < from->count; i++) {
    const pq_from_item *item = &from->items[i];
    pq_token own = item->alias.kind != PQ_TOKEN_END ? item->alias : item->name;
    if (own.kind != PQ_TOKEN_END && pq_token_names_same(own, name)) return true;
    if (pq_from_has_table(&item->nested, name)) return true;
  }
  return false;
}
