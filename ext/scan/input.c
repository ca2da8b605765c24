#include "scan/input.h"

#include <string.h>

#include "base/memory.h"

struct pq_inputs {
  pq_input *next;
};

pq_input *pq_input_retain(pq_input *input) {
  atomic_fetch_add(&input->references, 1);
  return input;
}

void pq_input_release(pq_input *input) {
  if (!input || atomic_fetch_sub(&input->references, 1) > 1) return;
  pq_file_release(input->file);
  pq_free((void *)input->matches);
  pq_free((void *)input->nodes);
  pq_free(input->leaves);
  pq_free(input);
}

static pq_status find_columns(const pq_projection *projection, const pq_input *same_file,
                              pq_input *input, pq_error *error) {
  const pq_table *table = projection->table;
  const pq_node **matches = input->matches =
      pq_calloc(table->column_count, sizeof(const pq_node *));
  input->nodes = pq_calloc(projection->column_count, sizeof(const pq_node *));
  if (!matches || !input->nodes) return pq_no_memory(error);
  pq_status status = PQ_OK;
  if (same_file) {
    memcpy((void *)matches, (const void *)same_file->matches,
           table->column_count * sizeof(const pq_node *));
  } else {
    status = pq_table_match(table, input->file, matches, error);
  }
  for (uint32_t i = 0; status == PQ_OK && i < projection->column_count; i++) {
    input->nodes[i] = matches[projection->columns[i]];
    if (input->nodes[i]) continue;
    status = pq_fail(error, PQ_INVALID, "%s: the file has no column \"%s\"", input->file->path,
                     table->columns[projection->columns[i]].name);
  }
  return status;
}

static pq_status set_url_mode(const pq_projection *projection, uint32_t index, const pq_node *node,
                              pq_origin *leaf, pq_error *error) {
  const pq_column *column = &projection->table->columns[projection->columns[index]];
  pq_rule_kind kind = pq_rule_for(node, &projection->table->options.mapping).kind;
  if (kind == PQ_RULE_TEXT || kind == PQ_RULE_BLOB) {
    leaf->url_decode = column->is_url_decoded ? PQ_URL_PLAIN : projection->url_copies[index];
    leaf->keeps_encoded = !column->is_url_decoded;
  } else if (column->is_url_decoded && kind != PQ_RULE_NULL) {
    return pq_fail(error, PQ_INVALID,
                   "%s: the url_decode option names \"%s\", which is not stored as strings",
                   leaf->file->path, column->name);
  }
  return PQ_OK;
}

static pq_status list_leaves(const pq_projection *projection, pq_input *input, pq_error *error) {
  size_t count = 0;
  for (uint32_t i = 0; i < projection->column_count; i++) count += pq_column_leaf_count(input, i);
  input->leaves = pq_calloc(count, sizeof *input->leaves);
  pq_status status = input->leaves ? PQ_OK : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < projection->column_count; i++) {
    const pq_node *node = input->nodes[i];
    for (uint32_t k = 0; status == PQ_OK && k < pq_column_leaf_count(input, i); k++) {
      pq_origin *leaf = &input->leaves[input->leaf_count++];
      *leaf = (pq_origin){.file = input->file,
                          .node = input->file->schema.leaves[node->first_leaf + k]};
      status = set_url_mode(projection, i, node, leaf, error);
    }
  }
  return status;
}

pq_status pq_inputs_open(const pq_projection *projection, const pq_input *from, pq_inputs **out,
                         pq_error *error) {
  pq_inputs *inputs = pq_calloc(1, sizeof *inputs);
  pq_input *input = inputs ? pq_calloc(1, sizeof *input) : NULL;
  pq_status status = input ? PQ_OK : pq_no_memory(error);
  if (status == PQ_OK) {
    inputs->next = input;
    atomic_init(&input->references, 1);
    if (from) {
      input->file = pq_file_retain(from->file);
    } else {
      status = pq_file_open(projection->table->path, &input->file, error);
    }
  }
  if (status == PQ_OK) status = find_columns(projection, from, input, error);
  if (status == PQ_OK) status = list_leaves(projection, input, error);
  if (status != PQ_OK) {
    pq_inputs_close(inputs);
    inputs = NULL;
  }
  *out = inputs;
  return status;
}

pq_status pq_inputs_next(pq_inputs *inputs, const pq_crew *crew, pq_input **out, pq_error *error) {
  (void)crew;
  (void)error;
  *out = inputs->next;
  inputs->next = NULL;
  return PQ_OK;
}

uint64_t pq_inputs_left(const pq_inputs *inputs) { return inputs->next != NULL; }

void pq_inputs_close(pq_inputs *inputs) {
  if (inputs) pq_input_release(inputs->next);
  pq_free(inputs);
}
