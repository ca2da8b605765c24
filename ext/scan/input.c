#include "scan/input.h"

#include <string.h>

#include "base/memory.h"
#include "catalog/catalog.h"
#include "catalog/column_type.h"
#include "scan/constant.h"

enum {
  MOST_AHEAD = 16,         /* files opened at once; each holds a descriptor */
  URLS_AHEAD = 16,         /* footers asked for, for each of those that is at a URL */
  FOOTERS_SIZE = 16 << 20, /* fewer, if their footers would take more than this */
};

/* A file that has been opened ahead, or why it could not be. */
typedef struct opening {
  uint32_t index;
  pq_input *input;
  bool is_skipped;
  pq_status status;
  pq_error error;
} opening;

struct pq_inputs {
  const pq_projection *projection;
  pq_file_set *set;
  uint64_t cache_size;
  uint64_t asked_index;            /* see pq_file_set_ask_footers() */
  uint64_t next_index;             /* the first file that is not yet in `ahead` */
  uint32_t taken, count, capacity; /* of `ahead` */
  uint32_t wanted; /* how many to open next: it grows, so that the first rows come at once */
  opening ahead[];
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
  pq_arena_free(&input->arena);
  pq_free(input);
}

static pq_status set_constant(const pq_projection *projection, uint32_t index,
                              const pq_vector *value, pq_input *input, pq_error *error) {
  if (!input->constants) {
    input->constants = pq_arena_alloc(&input->arena, projection->column_count, sizeof *value);
    if (!input->constants) return pq_no_memory(error);
    memset(input->constants, 0, projection->column_count * sizeof *value);
  }
  input->nodes[index] = NULL;
  input->constants[index] = *value;
  return PQ_OK;
}

/* If the column's value does not come from the file, put it in *out. Otherwise leave *out alone. */
static pq_status find_constant(const pq_table *table, uint32_t column, pq_input *input,
                               pq_vector *out, pq_error *error) {
  if (pq_table_derived(table, column)) return PQ_OK;
  const char *path = input->file->path;
  bool is_stored = input->matches[column] != NULL;
  if (is_stored && !table->columns[column].is_partition) return PQ_OK;
  pq_status status = pq_constant_from_path(table, column, path, &input->arena, out, error);
  if (status != PQ_OK || out->is_constant || is_stored) return status;
  if (table->options.union_by_name) {
    *out = pq_constant_null();
    return PQ_OK;
  }
  return pq_fail(error, PQ_INVALID, "%s: the file has no column \"%s\"%s", path,
                 table->columns[column].name,
                 strcmp(path, table->path) != 0 ? "; union_by_name=yes makes it NULL there" : "");
}

/* A path into a column that the file lacks fails as the column itself would. */
static pq_status check_paths(const pq_table *table, pq_input *input, pq_error *error) {
  const pq_derivations *all = table->derived;
  pq_status status = PQ_OK;
  for (uint32_t i = 0; all && status == PQ_OK && i < all->column_count; i++) {
    if (all->columns[i].kind != PQ_DERIVED_POSITION)
      status = find_constant(table, all->columns[i].path.column, input, &(pq_vector){0}, error);
  }
  return status;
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
    uint32_t stored_count = table->derived ? table->derived->stored_count : table->column_count;
    status = pq_table_columns_match(table->columns, stored_count, input->file, matches, error);
  }
  if (status == PQ_OK) status = check_paths(table, input, error);
  for (uint32_t i = 0; status == PQ_OK && i < projection->column_count; i++) {
    pq_vector value = {0};
    input->nodes[i] = matches[projection->columns[i]];
    status = find_constant(table, projection->columns[i], input, &value, error);
    if (status == PQ_OK && value.is_constant) {
      status = set_constant(projection, i, &value, input, error);
    }
  }
  return status;
}

static pq_status find_derived(const pq_projection *projection, pq_typed_file *source,
                              pq_rule *rules, pq_input *input, pq_error *error) {
  pq_scan_columns columns = {projection->table, projection->columns, projection->column_count,
                             input->matches,    input->nodes,        rules};
  pq_status status = pq_routes_find(&columns, source, &input->routes, error);
  pq_vector null = pq_constant_null();
  for (uint32_t i = 0; status == PQ_OK && i < projection->column_count; i++) {
    if (!input->nodes[i] && pq_table_derived(projection->table, projection->columns[i]))
      status = set_constant(projection, i, &null, input, error);
  }
  return status;
}

static pq_status find_rules(const pq_projection *projection, pq_input *input, pq_error *error) {
  const pq_table *table = projection->table;
  pq_rule *rules = pq_arena_alloc(&input->arena, projection->column_count, sizeof *rules);
  input->rules = rules;
  input->leaf_rules = pq_arena_alloc(&input->arena, projection->column_count, sizeof(pq_rule *));
  pq_status status = rules && input->leaf_rules ? PQ_OK : pq_no_memory(error);
  pq_typed_file source = {.file = input->file, .options = &table->options, .arena = &input->arena};
  for (uint32_t i = 0; status == PQ_OK && i < projection->column_count; i++) {
    if (!input->nodes[i]) continue;
    status = pq_table_column_rule(&table->columns[projection->columns[i]], &source, input->nodes[i],
                                  &rules[i], &input->leaf_rules[i], error);
  }
  if (status == PQ_OK && table->derived)
    status = find_derived(projection, &source, rules, input, error);
  pq_arena_free(&source.scratch);
  return status;
}

static pq_status set_url_mode(const pq_projection *projection, uint32_t index, pq_rule_kind kind,
                              pq_origin *leaf, pq_error *error) {
  const pq_table_column *column = &projection->table->columns[projection->columns[index]];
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
  for (uint32_t i = 0; i < projection->column_count; i++)
    count += pq_table_column_leaf_count(input, i);
  input->leaves = pq_calloc(count, sizeof *input->leaves);
  pq_status status = input->leaves ? PQ_OK : pq_no_memory(error);
  for (uint32_t i = 0; status == PQ_OK && i < projection->column_count; i++) {
    const pq_node *node = input->nodes[i];
    if (!node) continue;
    const pq_node **leaves = input->routes && node == &input->routes->carrier
                                 ? input->routes->leaves
                                 : input->file->schema.leaves + node->first_leaf;
    for (uint32_t k = 0; status == PQ_OK && k < pq_table_column_leaf_count(input, i); k++) {
      pq_origin *leaf = &input->leaves[input->leaf_count++];
      *leaf = (pq_origin){.file = input->file, .node = leaves[k]};
      status = set_url_mode(projection, i, input->rules[i].kind, leaf, error);
    }
  }
  return status;
}

static void open_input(const pq_inputs *inputs, const pq_input *same_file, opening *out) {
  const pq_projection *projection = inputs->projection;
  pq_error *error = &out->error;
  out->is_skipped = false;
  pq_input *input = out->input = pq_calloc(1, sizeof *input);
  pq_status status = input ? PQ_OK : pq_no_memory(error);
  if (input) {
    atomic_init(&input->references, 1);
    input->index = out->index;
    input->file_count = inputs->set->snapshot->paths.count;
    if (same_file) {
      input->file = pq_file_retain(same_file->file);
    } else {
      status = pq_snapshot_open(inputs->set->snapshot, projection->table, out->index,
                                inputs->cache_size, &input->file, &out->is_skipped, error);
    }
  }
  if (status == PQ_OK) status = find_columns(projection, same_file, input, error);
  if (status == PQ_OK) status = find_rules(projection, input, error);
  if (status == PQ_OK) status = list_leaves(projection, input, error);
  out->status = status;
}

static pq_status open_ahead(void *context, size_t index, pq_error *error) {
  (void)error;
  pq_inputs *inputs = context;
  open_input(inputs, NULL, &inputs->ahead[index]);
  return PQ_OK;
}

/* Give the next files their places in `ahead`, which is empty. */
static void choose_files(pq_inputs *inputs, uint32_t most) {
  inputs->taken = inputs->count = 0;
  for (; inputs->count < most && inputs->next_index < inputs->set->count;
       inputs->next_index += inputs->set->step) {
    if (pq_file_set_is_pruned(inputs->set, inputs->next_index)) continue;
    opening *place = &inputs->ahead[inputs->count++];
    place->index = (uint32_t)inputs->next_index;
    place->input = NULL;
  }
}

/* Bring a file that is not to be skipped to the front of `ahead`, unless none is left. */
static pq_status find_next(pq_inputs *inputs, const pq_crew *crew, const pq_watch *watch,
                           pq_error *error) {
  for (;;) {
    pq_status status = PQ_OK;
    if (inputs->taken == inputs->count) {
      pq_file_set_ask_footers(inputs->set, inputs->projection->table, inputs->next_index,
                              URLS_AHEAD * inputs->wanted, inputs->cache_size,
                              &inputs->asked_index);
      choose_files(inputs, crew->threads > 1 ? inputs->wanted : 1);
      inputs->wanted = PQ_MIN(inputs->wanted * 4, inputs->capacity);
      status = pq_parallel_for(crew, inputs->count, open_ahead, inputs, error);
      if (status != PQ_OK || inputs->count == 0) return status;
    }
    opening *next = &inputs->ahead[inputs->taken];
    if (!next->is_skipped) return PQ_OK;
    inputs->taken++;
    pq_input_release(next->input);
    *error = next->error;
    status = pq_file_set_skip(inputs->set, next->index, error);
    if (status == PQ_OK) status = pq_watch_check(watch, error);
    if (status != PQ_OK) return status;
  }
}

pq_status pq_inputs_open(const pq_projection *projection, pq_file_set *set, const pq_input *from,
                         uint64_t cache_size, pq_inputs **out, pq_error *error) {
  uint32_t first = from ? from->index : set->first;
  uint32_t capacity = PQ_MIN(pq_file_set_left(set, first), MOST_AHEAD);
  pq_inputs *inputs = *out = pq_malloc(sizeof *inputs + capacity * sizeof(opening));
  if (!inputs) return pq_no_memory(error);
  *inputs = (pq_inputs){.projection = projection,
                        .set = set,
                        .cache_size = cache_size,
                        .next_index = first,
                        .capacity = capacity,
                        .wanted = 1};
  if (from) {
    choose_files(inputs, 1);
    open_input(inputs, from, &inputs->ahead[0]);
  }
  pq_status status = find_next(inputs, &(pq_crew){.threads = 1}, &set->watch, error);
  if (status != PQ_OK) {
    pq_inputs_close(inputs);
    *out = NULL;
  }
  return status;
}

pq_status pq_inputs_next(pq_inputs *inputs, const pq_crew *crew, pq_input **out, pq_error *error) {
  *out = NULL;
  pq_status status = find_next(inputs, crew, &(pq_watch){0}, error);
  if (status != PQ_OK || inputs->count == 0) return status;
  opening *next = &inputs->ahead[inputs->taken];
  if (next->status != PQ_OK) {
    *error = next->error;
    return next->status;
  }
  inputs->taken++;
  *out = next->input;
  inputs->wanted = PQ_MIN(inputs->wanted, FOOTERS_SIZE / (next->input->file->footer_size + 1) + 1);
  return PQ_OK;
}

bool pq_inputs_have_failed(const pq_inputs *inputs) {
  for (uint32_t i = inputs->taken; i < inputs->count; i++) {
    if (inputs->ahead[i].status != PQ_OK && !inputs->ahead[i].is_skipped) return true;
  }
  return false;
}

uint64_t pq_inputs_left(const pq_inputs *inputs) {
  return inputs->count - inputs->taken + pq_file_set_left(inputs->set, inputs->next_index);
}

void pq_inputs_close(pq_inputs *inputs) {
  if (!inputs) return;
  for (uint32_t i = inputs->taken; i < inputs->count; i++) pq_input_release(inputs->ahead[i].input);
  pq_free(inputs);
}
