/* Writing JSON text: the buffer, and values that are not nested.
 *
 * A function that gives false has set the status and the message, which names neither file nor
 * column. Bytes that are handed in must be followed by 16 that may be read, as in a pq_array. */
#ifndef PQ_VALUE_JSON_H
#define PQ_VALUE_JSON_H

#include <string.h>

#include "value/value.h"

typedef struct pq_json {
  char *start, *at, *end; /* the buffer, and how far it is filled */
  size_t value_start;     /* where in it the current SQL value began */
  size_t limit;           /* on the size of one SQL value */
  /* Make room for `size` more bytes, keeping those written; or set the status. */
  bool (*grow)(struct pq_json *json, size_t size);
  pq_status status;
  pq_error *error;
} pq_json;

#define pq_json_fail(json, code, ...) \
  ((json)->status = pq_fail((json)->error, (code), __VA_ARGS__), false)

static inline size_t pq_json_size(const pq_json *json) { return (size_t)(json->at - json->start); }

bool pq_json_fail_length(pq_json *json);

/* Whether the current value is within the limit with `more` bytes added. */
static inline bool pq_json_fits(pq_json *json, uint64_t more) {
  return pq_json_size(json) - json->value_start + more <= json->limit || pq_json_fail_length(json);
}

static inline bool pq_json_room(pq_json *json, size_t size) {
  return __builtin_expect((size_t)(json->end - json->at) >= size, 1) ||
         (pq_json_fits(json, 0) && json->grow(json, size));
}

static inline bool pq_json_put(pq_json *json, const char *text, size_t size) {
  if (!pq_json_room(json, size)) return false;
  memcpy(json->at, text, size);
  json->at += size;
  return true;
}

#define pq_json_literal(json, text) pq_json_put((json), "" text, sizeof(text) - 1)

/* Close an array or an object. Call this after its opening bracket and its items, each followed by
 * a comma. */
static inline bool pq_json_close(pq_json *json, char bracket) {
  json->at -= json->at[-1] == ',';
  return pq_json_put(json, &bracket, 1);
}

/* Only quotes, backslashes and control characters are escaped. Other bytes stay as they are, valid
 * UTF-8 or not. */
bool pq_json_string(pq_json *json, const uint8_t *bytes, size_t size);

bool pq_json_hex(pq_json *json, const uint8_t *bytes, size_t size);

/* Turn the value written from `start` on into a string, unless it is one. */
bool pq_json_quote(pq_json *json, size_t start);

/* The value in a slot that is not null, for any rule but PQ_RULE_NESTED. */
bool pq_json_cell(pq_json *json, const pq_rule *rule, const pq_array *array, size_t slot);

/* A run of slots, null or not, as an array. */
bool pq_json_cells(pq_json *json, const pq_rule *rule, const pq_array *array, size_t first,
                   size_t end);

/* A run of slots, null or not, each followed by a comma. `starts` gets the place of each in the
 * buffer, and then that of the end. */
bool pq_json_items(pq_json *json, const pq_rule *rule, const pq_array *array, size_t first,
                   size_t count, uint32_t *starts);

#endif
