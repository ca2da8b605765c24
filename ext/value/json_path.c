#include "value/json_path.h"

#include <string.h>

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool pq_json_steps_add(pq_json_steps *steps, pq_json_step step) {
  if (steps->count == PQ_MOST_JSON_STEPS) return false;
  steps->items[steps->count++] = step;
  return true;
}

/* Each of these gives the end of what it has read, or NULL. */

/* Versions of SQLite differ on an empty name, and on one that JSON writes with an escape. */
static const char *take_name(const char *at, const char *ends, pq_json_steps *steps) {
  const char *start = at;
  for (; !strchr(ends, *at); at++) {
    if ((uint8_t)*at < ' ' || *at == '"' || *at == '\\') return NULL;
  }
  pq_json_step step = {.kind = PQ_JSON_NAME, .number = (uint32_t)(at - start), .name = start};
  return at > start && pq_json_steps_add(steps, step) ? at : NULL;
}

static const char *take_quoted_name(const char *at, pq_json_steps *steps) {
  at = take_name(at, "\"", steps);
  return at && *at == '"' ? at + 1 : NULL;
}

static const char *take_index(const char *at, pq_json_steps *steps) {
  pq_json_step step = {.kind = PQ_JSON_INDEX};
  if (at[0] == '#' && at[1] == '-') {
    step.kind = PQ_JSON_FROM_END;
    at += 2;
  }
  if (!is_digit(*at)) return NULL;
  for (; is_digit(*at); at++) {
    if (step.number > PQ_MOST_JSON_INDEX / 10) return NULL;
    step.number = step.number * 10 + (uint32_t)(*at - '0');
  }
  if (*at != ']' || (step.kind == PQ_JSON_FROM_END && step.number == 0)) return NULL;
  return pq_json_steps_add(steps, step) ? at + 1 : NULL;
}

static const char *take_step(const char *at, pq_json_steps *steps) {
  if (*at == '[') return take_index(at + 1, steps);
  if (*at != '.') return NULL;
  return at[1] == '"' ? take_quoted_name(at + 2, steps) : take_name(at + 1, ".[", steps);
}

/* Older versions of SQLite take the label '0' for an index and 'a.b' for two names, where newer
 * ones take each for one name. */
bool pq_json_path_parse(const char *text, bool may_be_label, pq_json_steps *steps) {
  if (*text == '$') {
    for (text++; text && *text;) text = take_step(text, steps);
  } else {
    text = may_be_label && !is_digit(*text) ? take_name(text, ".[", steps) : NULL;
  }
  return text && !*text;
}
