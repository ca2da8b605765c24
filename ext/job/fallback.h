/* Whoever knows what our own steps do not: SQLite itself. Any thread may ask. */
#ifndef PQ_JOB_FALLBACK_H
#define PQ_JOB_FALLBACK_H

#include "base/error.h"
#include "expr/program.h"
#include "format/arena.h"

typedef struct pq_fallback {
  /* The result of a step from PQ_OP_TRUTH on, whose operands are values. Its bytes, with their
   * padding, are kept in the arena. An error of SQLite's, but for an overflow, is PQ_INVALID. */
  pq_status (*apply)(struct pq_fallback *self, const pq_step *step, const pq_cell operands[3],
                     pq_arena *arena, pq_cell *out, pq_error *error);

  /* Likewise, the SQL value of a JSON text. */
  pq_status (*read_json)(struct pq_fallback *self, pq_cell text, pq_arena *arena, pq_cell *out,
                         pq_error *error);
} pq_fallback;

/* How SQLite reads JSON. */
typedef struct pq_json_dialect {
  bool strings_end_at_nul; /* the SQL value of a string is cut at its first NUL */
  bool names_end_at_nul;   /* a path finds a name that goes on after a NUL */
  bool rounds_correctly;   /* a number becomes the nearest REAL, and never its neighbour */
} pq_json_dialect;

/* What versions of SQLite do in different ways, and a program must be compiled for. */
typedef struct pq_dialect {
  uint8_t millis_rule;     /* a pq_millis_rule */
  bool derives_logarithms; /* log10() and log2() are not those of the math library */
  bool fuses_percentiles;  /* its own interpolate with a fused multiply-add, so round otherwise */

  /* `a IN ()` becomes the word FALSE, which changes the meaning of an IS before it. The index is
   * whether `a` calls a function. */
  bool folds_empty_in[2];
  bool between_passes_collation; /* a COLLATE in a bound holds for the expressions around it */
  pq_json_dialect json;
} pq_dialect;

/* Steps on the host, for one thread. All zeros but for the fallback is a fresh one. */
typedef struct pq_stepper {
  pq_fallback *fallback;
  pq_arena arena; /* holds the text that they make */
  pq_room room;   /* in it */
} pq_stepper;

/* Any step from PQ_OP_ADD on, with room and the fallback as needed: *out is a value or an overflow.
 */
pq_status pq_stepper_apply(pq_stepper *self, const pq_step *step, const pq_cell *constants,
                           pq_cell a, pq_cell b, pq_cell c, pq_cell *out, pq_error *error);

/* Make self->room at least this large. False if memory is short. */
bool pq_stepper_make_room(pq_stepper *self, size_t size);

/* Free the text made so far. It can be used again. */
void pq_stepper_clear(pq_stepper *self);

#endif
