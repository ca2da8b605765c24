/* The paths of SQLite's JSON functions, such as $.a."b.c"[0][#-1]. Only those are taken that every
 * version of SQLite reads in the same way. */
#ifndef PQ_VALUE_JSON_PATH_H
#define PQ_VALUE_JSON_PATH_H

#include <stdbool.h>
#include <stdint.h>

typedef enum pq_json_step_kind { PQ_JSON_NAME, PQ_JSON_INDEX, PQ_JSON_FROM_END } pq_json_step_kind;

typedef struct pq_json_step {
  pq_json_step_kind kind;
  uint32_t number;  /* the size of a name; an index from 0; or a place from the end, from 1 */
  const char *name; /* it has no quote, backslash or control character, and no NUL ends it */

  /* It starts from a SQL value and not from JSON, so SQLite would parse a string there. */
  bool follows_value;
} pq_json_step;

enum { PQ_MOST_JSON_STEPS = 32, PQ_MOST_JSON_INDEX = 999999999 };

typedef struct pq_json_steps {
  pq_json_step items[PQ_MOST_JSON_STEPS];
  uint32_t count;
} pq_json_steps;

/* Append the steps of a path, whose names then point into the text. With `may_be_label`, as on the
 * right of -> and ->>, the text may also be one name. False for anything else. */
bool pq_json_path_parse(const char *text, bool may_be_label, pq_json_steps *steps);

/* False if there are too many. */
bool pq_json_steps_add(pq_json_steps *steps, pq_json_step step);

#endif
