/* The targets for what a user types. A NUL ends the text, and any second text follows it. */
#include <string.h>

#include "base/memory.h"
#include "catalog/hive.h"
#include "catalog/options.h"
#include "fuzz.h"
#include "io/glob.h"
#include "sql/token.h"
#include "sqlite/bind/mentions.h"
#include "sqlite/statement_text.h"
#include "sqlite/vtab/query_text.h"
#include "sqlite/workarounds/keyword_text.h"

bool fuzz_options(pq_bytes input) {
  char *text = fuzz_take_text(&input);
  pq_options options = {0};
  pq_error error = {0};
  bool is_sound = fuzz_succeeded(pq_options_parse(text, &options, &error), &error);
  if (is_sound) {
    REQUIRE(options.shard_count == 0 || options.shard_index < options.shard_count);
    for (uint32_t i = 1; i < options.column_count; i++) {
      REQUIRE(pq_name_compare(options.columns[0], options.columns[i]) != 0);
    }
  }
  pq_options_free(&options);
  free(text);
  return is_sound;
}

/* A name, then a value. */
bool fuzz_settings(pq_bytes input) {
  char *name = fuzz_take_text(&input);
  char *text = fuzz_take_text(&input);
  pq_settings settings;
  pq_error error = {0};
  size_t setting = 0;
  REQUIRE(pq_settings_init(&settings, &error) == PQ_OK);
  bool is_sound = fuzz_succeeded(pq_setting_find(name, &setting, &error), &error);
  if (is_sound) {
    pq_setting_value before = pq_setting_get(&settings, setting);
    is_sound = fuzz_succeeded(pq_setting_set(&settings, setting, text, &error), &error);
    pq_setting_value after = pq_setting_get(&settings, setting);
    REQUIRE(is_sound || (before.text == after.text && before.number == after.number));
    REQUIRE(settings.threads >= 1 && settings.threads <= PQ_MAX_THREADS && settings.gpu >= 0);
    REQUIRE(settings.host_memory >= PQ_MIN_BUDGET && settings.gpu_memory >= PQ_MIN_BUDGET);
  }
  pq_settings_free(&settings);
  free(name);
  free(text);
  return is_sound;
}

/* A pattern, then a path. Neither is looked up. */
bool fuzz_paths(pq_bytes input) {
  char *pattern = fuzz_take_text(&input);
  char *path = fuzz_take_text(&input);
  bool matches = pq_glob_matches(pattern, path);
  if (!strpbrk(pattern, PQ_GLOB_CHARACTERS "/")) REQUIRE(matches == (strcmp(pattern, path) == 0));
  const char *rest = path;
  for (pq_hive_pair pair, found; pq_hive_next(&rest, &pair);) {
    REQUIRE(pair.key[0] && pair.size < sizeof pair.text && pq_hive_find(path, pair.key, &found));
  }
  free(pattern);
  free(path);
  return matches;
}

/* As the arguments of parquet_gpu_query, cut at every comma. */
static void check_arguments(const char *statement) {
  enum { MOST_PARTS = 16 };
  const char *open = strchr(statement, '(');
  char *copy = pq_strdup(open ? open + 1 : statement);
  const char *parts[MOST_PARTS];
  int count = 0;
  for (char *rest = copy; rest && count < MOST_PARTS; count++) {
    parts[count] = strsep(&rest, ",");
    parts[count] += strspn(parts[count], " ");
  }
  int own = pq_query_text_parts(count, parts);
  REQUIRE(own >= 1 && own <= count);
  char *query = pq_query_text_join(statement, own, parts);
  REQUIRE(query && strncmp(query, parts[0], strlen(parts[0])) == 0);
  const char *list = pq_query_text_last_list(query);
  REQUIRE(!list || strcasestr(query, list));
  pq_free(query);
  pq_free(copy);
}

static void check_questions(const char *text) {
  unsigned keywords = pq_keywords_in(text);
  REQUIRE(!(keywords & PQ_HAS_ROW_VALUE_IN) || (keywords & PQ_HAS_IN && strchr(text, ',')));
  REQUIRE(!(keywords & PQ_HAS_COLLATE) || pq_text_has_name(text, "collate"));
  REQUIRE(!(keywords & PQ_HAS_COLUMN_EQUALITY) || strchr(text, '='));
  REQUIRE(!pq_text_has_table(text, "t") || pq_text_has_name(text, "t"));
  REQUIRE(!pq_text_indexes_table(text, "t") || pq_text_creates_virtual_table(text));
  REQUIRE(!pq_text_reads_content(text, "main", "t") || pq_text_reads_content(text, NULL, "t"));
}

bool fuzz_statement(pq_bytes input) {
  char *text = fuzz_take_text(&input);
  const char *end = text + strlen(text);
  const char *reached = text;
  for (pq_token token = pq_token_first(text); token.kind != PQ_TOKEN_END;
       token = pq_token_next(token)) {
    REQUIRE(token.text >= reached && token.size > 0 && token.text + token.size <= end);
    reached = token.text + token.size;
    char *value = pq_token_value(token);
    REQUIRE(value && strlen(value) <= token.size);
    pq_free(value);
  }
  check_arguments(text);
  check_questions(text);
  bool has_table = false;
  pq_mention mention;
  for (pq_mentions all = pq_mentions_start(text); pq_mentions_next(&all, &mention);) {
    REQUIRE(mention.name.size > 0 && mention.argument_count <= PQ_MAX_ARGUMENTS);
    for (size_t i = 0; i < mention.argument_count; i++) {
      REQUIRE(pq_token_is_quoted(mention.arguments[i]));
    }
    has_table = true;
  }
  free(text);
  return has_table;
}
