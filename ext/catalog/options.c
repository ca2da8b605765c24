/* Option text is stored in users' databases, so its grammar is strict and can only grow:
 *
 *   options: [name = value] {, [name = value]}
 *   value:   item | ( item {, item} )
 *   item:    one quoted SQL token, or unquoted tokens with no space between them
 *
 * Spaces, comments and quotes are SQL's. No option may be given twice. */
#include "catalog/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sql/token.h"

/* The items of one value. An option that keeps them takes the array and leaves zeros. */
typedef struct item_list {
  char **items;
  size_t count, capacity;
} item_list;

static void free_items(char **items, size_t count) {
  for (size_t i = 0; i < count; i++) pq_free(items[i]);
  pq_free((void *)items);
}

static pq_status set_device(pq_options *options, const char *name, item_list *value,
                            pq_error *error) {
  options->has_device = true;
  return pq_parse_device(name, value->items[0], &options->device, error);
}

static int compare_names(const void *left, const void *right) {
  return pq_name_compare(*(char *const *)left, *(char *const *)right);
}

static pq_status take_names(const char *name, item_list *value, char ***names, uint32_t *count,
                            pq_error *error) {
  char **sorted = (char **)pq_calloc(value->count, sizeof *sorted);
  if (!sorted) return pq_no_memory(error);
  memcpy((void *)sorted, (void *)value->items, value->count * sizeof *sorted);
  qsort((void *)sorted, value->count, sizeof *sorted, compare_names);
  pq_status status = PQ_OK;
  for (size_t i = 1; status == PQ_OK && i < value->count; i++) {
    if (pq_name_compare(sorted[i - 1], sorted[i]) == 0) {
      status = pq_fail(error, PQ_INVALID, "%s lists \"%s\" twice", name, sorted[i]);
    }
  }
  pq_free((void *)sorted);
  if (status != PQ_OK) return status;

  free_items(*names, *count);
  *names = value->items;
  *count = (uint32_t)value->count;
  *value = (item_list){0};
  return PQ_OK;
}

static pq_status set_columns(pq_options *options, const char *name, item_list *value,
                             pq_error *error) {
  return take_names(name, value, &options->columns, &options->column_count, error);
}

static pq_status set_url_decode(pq_options *options, const char *name, item_list *value,
                                pq_error *error) {
  return take_names(name, value, &options->url_columns, &options->url_column_count, error);
}

static pq_status set_checksums(pq_options *options, const char *name, item_list *value,
                               pq_error *error) {
  bool verify = true;
  pq_status status = pq_parse_switch(name, value->items[0], &verify, error);
  options->skip_checksums = !verify;
  return status;
}

static pq_status set_decimals(pq_options *options, const char *name, item_list *value,
                              pq_error *error) {
  static const char *const choices[] = {[PQ_DECIMALS_AUTO] = "auto",
                                        [PQ_DECIMALS_REAL] = "real",
                                        [PQ_DECIMALS_TEXT] = "text",
                                        [PQ_DECIMALS_UNSCALED] = "unscaled",
                                        NULL};
  int choice = 0;
  pq_status status = pq_parse_choice(name, value->items[0], choices, &choice, error);
  options->mapping.decimals = (pq_decimals)choice;
  return status;
}

static pq_status set_times(pq_options *options, const char *name, item_list *value,
                           pq_error *error) {
  static const char *const choices[] = {"text",   "trimmed", "seconds", "millis",
                                        "micros", "nanos",   NULL};
  static const pq_time_unit units[] = {PQ_SECONDS, PQ_SECONDS, PQ_SECONDS,
                                       PQ_MILLIS,  PQ_MICROS,  PQ_NANOS};
  int choice = 0;
  pq_status status = pq_parse_choice(name, value->items[0], choices, &choice, error);
  options->trims_times = choice == 1;
  options->mapping.times_as_integers = choice > 1;
  options->mapping.time_unit = units[choice];
  return status;
}

static pq_status set_binary_as_text(pq_options *options, const char *name, item_list *value,
                                    pq_error *error) {
  return pq_parse_switch(name, value->items[0], &options->mapping.binary_as_text, error);
}

static pq_status set_union_by_name(pq_options *options, const char *name, item_list *value,
                                   pq_error *error) {
  return pq_parse_switch(name, value->items[0], &options->union_by_name, error);
}

static pq_status set_bad_files(pq_options *options, const char *name, item_list *value,
                               pq_error *error) {
  static const char *const choices[] = {"error", "skip", NULL};
  int choice = 0;
  pq_status status = pq_parse_choice(name, value->items[0], choices, &choice, error);
  options->skip_bad_files = choice == 1;
  return status;
}

static pq_status set_hive(pq_options *options, const char *name, item_list *value,
                          pq_error *error) {
  static const char *const choices[] = {[PQ_HIVE_YES] = "yes",
                                        [PQ_HIVE_INTEGERS] = "integers",
                                        [PQ_HIVE_TEXT] = "text",
                                        [PQ_HIVE_NO] = "no",
                                        NULL};
  bool is_on = false;
  int choice = 0;
  pq_status status = pq_parse_switch(name, value->items[0], &is_on, error);
  if (status == PQ_OK) {
    choice = is_on ? PQ_HIVE_YES : PQ_HIVE_NO;
  } else {
    status = pq_parse_choice(name, value->items[0], choices, &choice, error);
  }
  options->hive = (pq_hive)choice;
  return status;
}

static pq_status set_table_log(pq_options *options, const char *name, item_list *value,
                               pq_error *error) {
  static const char *const choices[] = {
      [PQ_TABLE_LOG_ERROR] = "error", [PQ_TABLE_LOG_IGNORE] = "ignore", NULL};
  int choice = 0;
  pq_status status = pq_parse_choice(name, value->items[0], choices, &choice, error);
  options->table_log = (pq_table_log)choice;
  return status;
}

/* Pass over up to nine digits. */
static uint32_t take_number(const char **text) {
  uint32_t number = 0;
  for (int i = 0; i < 9 && **text >= '0' && **text <= '9'; i++) {
    number = number * 10 + (uint32_t)(*(*text)++ - '0');
  }
  return number;
}

static pq_status set_shard(pq_options *options, const char *name, item_list *value,
                           pq_error *error) {
  const char *at = value->items[0];
  uint32_t share = take_number(&at);
  uint32_t count = 0;
  if (*at == '/') {
    at++;
    count = take_number(&at);
  }
  if (*at || share < 1 || share > count) {
    return pq_fail(error, PQ_INVALID, "%s must be K/N with K from 1 to N, as in 2/8, not \"%s\"%s",
                   name, value->items[0], pq_typing_hint(value->items[0]));
  }
  options->shard_index = share - 1;
  options->shard_count = count;
  return PQ_OK;
}

static const struct {
  const char *name;
  pq_status (*set)(pq_options *options, const char *name, item_list *value, pq_error *error);
  bool takes_list;
} known[] = {
    {"bad_files", set_bad_files, false},
    {"binary_as_text", set_binary_as_text, false},
    {"checksums", set_checksums, false},
    {"columns", set_columns, true},
    {"decimals", set_decimals, false},
    {"device", set_device, false},
    {"hive", set_hive, false},
    {"shard", set_shard, false},
    {"table_log", set_table_log, false},
    {"times", set_times, false},
    {"union_by_name", set_union_by_name, false},
    {"url_decode", set_url_decode, true},
};

static pq_status unknown_option(pq_token token, pq_error *error) {
  char list[512] = "";
  for (size_t i = 0; i < PQ_COUNT(known); i++) {
    size_t used = strlen(list);
    (void)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", known[i].name);
  }
  char *name = pq_token_value(token);
  if (!name) return pq_no_memory(error);
  pq_error_set(error, "unknown option \"%s\"%s; the options are %s", name, pq_typing_hint(name),
               list);
  pq_free(name);
  return PQ_INVALID;
}

static pq_status expected(const char *what, const char *name, pq_token token, pq_error *error) {
  if (token.kind == PQ_TOKEN_BAD) {
    return pq_fail(error, PQ_INVALID, "option %s: a quote is never closed: %s", name, token.text);
  }
  if (token.kind == PQ_TOKEN_END) {
    return pq_fail(error, PQ_INVALID, "option %s: expected %s at the end", name, what);
  }
  return pq_fail(error, PQ_INVALID, "option %s: expected %s before \"%.*s\"", name, what,
                 (int)token.size, token.text);
}

static bool is_bare(pq_token token) {
  if (token.kind == PQ_TOKEN_SYMBOL) return !strchr("(),=;", token.text[0]);
  return token.kind == PQ_TOKEN_WORD || token.kind == PQ_TOKEN_NUMBER;
}

/* read_item() and the readers after it start at *at, and leave it on the token after what they
 * read. */
static pq_status read_item(pq_token *at, const char *name, item_list *value, pq_error *error) {
  pq_token item = *at;
  if (!pq_token_is_quoted(item) && !is_bare(item)) return expected("a value", name, item, error);
  *at = pq_token_next(item);
  while (!pq_token_is_quoted(item) && is_bare(*at) && at->text == item.text + item.size) {
    item.size += at->size;
    *at = pq_token_next(*at);
  }
  if (!pq_grow((void *)&value->items, &value->capacity, value->count + 1, sizeof *value->items)) {
    return pq_no_memory(error);
  }
  value->items[value->count] = pq_token_value(item);
  return value->items[value->count++] ? PQ_OK : pq_no_memory(error);
}

static pq_status read_list(pq_token *at, const char *name, item_list *value, pq_error *error) {
  do {
    *at = pq_token_next(*at);
    pq_status status = read_item(at, name, value, error);
    if (status != PQ_OK) return status;
  } while (pq_token_is(*at, ","));
  if (!pq_token_is(*at, ")")) return expected("\",\" or \")\"", name, *at, error);
  *at = pq_token_next(*at);
  return PQ_OK;
}

static pq_status read_option(pq_token *at, bool *seen, pq_options *options, pq_error *error) {
  size_t i = 0;
  while (i < PQ_COUNT(known) && !pq_token_names(*at, known[i].name)) i++;
  if (i == PQ_COUNT(known)) return unknown_option(*at, error);
  const char *name = known[i].name;
  if (seen[i]) return pq_fail(error, PQ_INVALID, "option %s is given twice", name);
  seen[i] = true;

  *at = pq_token_next(*at);
  if (!pq_token_is(*at, "=")) return expected("\"=\"", name, *at, error);
  *at = pq_token_next(*at);

  item_list value = {0};
  pq_status status = known[i].takes_list && pq_token_is(*at, "(")
                         ? read_list(at, name, &value, error)
                         : read_item(at, name, &value, error);
  if (status == PQ_OK && at->kind != PQ_TOKEN_END && !pq_token_is(*at, ",")) {
    status = expected("\",\"", name, *at, error);
  }
  if (status == PQ_OK) status = known[i].set(options, name, &value, error);
  free_items(value.items, value.count);
  return status;
}

pq_status pq_options_parse(const char *text, pq_options *options, pq_error *error) {
  bool seen[PQ_COUNT(known)] = {false};
  pq_status status = PQ_OK;
  pq_token at = pq_token_first(text);
  while (status == PQ_OK && at.kind != PQ_TOKEN_END) {
    if (pq_token_is(at, ",")) {
      at = pq_token_next(at);
    } else {
      status = read_option(&at, seen, options, error);
    }
  }
  return status;
}

void pq_options_free(pq_options *options) {
  free_items(options->columns, options->column_count);
  free_items(options->url_columns, options->url_column_count);
  *options = (pq_options){0};
}
