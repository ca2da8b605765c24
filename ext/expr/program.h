/* A query's expressions as steps over registers.
 * There are no jumps: every step runs for every row that is left, and what would be an error is a
 * cell (see pq_cell_type) that CASE, AND, OR and coalesce may drop. */
#ifndef PQ_EXPR_PROGRAM_H
#define PQ_EXPR_PROGRAM_H

#include "expr/cell.h"

/* Each has SQLite's meaning for operands without affinity; the compiler adds the conversions. */
typedef enum pq_op {
  /* The evaluator's own. */
  PQ_OP_READ,     /* the row's value in reader `index` */
  PQ_OP_KEEP,     /* drop the row unless a, which is NULL or an INTEGER, is true. No register is
                     read after this that was written before it, and no output comes before it */
  PQ_OP_OUTPUT,   /* a is the row's output `index` */
  PQ_OP_MAY_JOIN, /* 0 if key filter `index` shows that a has no match; else 1. See plan/join.h */

  /* Those of pq_apply() that make no text and look at none but to compare it. */
  PQ_OP_ADD,
  PQ_OP_SUBTRACT,
  PQ_OP_MULTIPLY,
  PQ_OP_DIVIDE,
  PQ_OP_REMAINDER, /* of numbers or NULL */
  PQ_OP_EQUAL,
  PQ_OP_NOT_EQUAL,
  PQ_OP_LESS,
  PQ_OP_LESS_EQUAL,
  PQ_OP_IS,
  PQ_OP_IN, /* a among the `count` constants from `index`: sorted, so a NULL comes first */
  PQ_OP_AND,
  PQ_OP_OR,
  PQ_OP_NOT,      /* of NULL, 0 or 1 */
  PQ_OP_CHOOSE,   /* b if a, which is NULL, 0 or 1, is 1; else c */
  PQ_OP_COALESCE, /* a unless it is NULL; else b */

  /* The rest take any value. */
  PQ_OP_TRUTH,      /* NULL, 0 or 1, as WHERE sees a */
  PQ_OP_NUMBER,     /* a as arithmetic sees it: a + 0 */
  PQ_OP_WHOLE,      /* a as % sees it: its value as an integer, but a REAL if a + 0 is one */
  PQ_OP_SUMMAND,    /* a as sum() sees it: NULL, an INTEGER or a REAL */
  PQ_OP_AS_NUMERIC, /* numeric affinity, before a comparison */
  PQ_OP_AS_TEXT,    /* text affinity, likewise */
  PQ_OP_ABS,
  PQ_OP_LENGTH,
  PQ_OP_SUBSTR, /* substr(a, b), or with `count` 3, substr(a, b, c) */
  PQ_OP_INSTR,
  PQ_OP_LOWER,
  PQ_OP_UPPER,
  PQ_OP_URL_DECODE, /* of a, which is no number. `index` is a pq_url_mode */
  PQ_OP_URL_PART,   /* the pq_url_part `index` of a; b names a parameter. Neither is a number */
  PQ_OP_SPLIT_PART, /* split_part(a, b, c), where only c is a number, and that an INTEGER */
  PQ_OP_REGEXP,     /* see regex_step.h. b is a literal of `count` bytes, and then the pattern */
  PQ_OP_LIKE,       /* a LIKE b, or with `count` 3, a LIKE b ESCAPE c */
  PQ_OP_GLOB,       /* a GLOB b */
  PQ_OP_SORT_KEY,   /* a, or if it is text, its key under the pq_collation `index`. If `count` is a
                       pq_tick, a time that is a whole number of those becomes that INTEGER */
  PQ_OP_RANK, /* likewise, for a column's value, in a form that PQ_OP_UNRANK turns back into a:
                 the key, a NUL and the text; or a usual timestamp as it is */
  PQ_OP_UNRANK,

  PQ_OP_CONCATENATE,
  PQ_OP_TRIM, /* of the characters of b, from the sides in `index` */
  PQ_OP_REPLACE,
  PQ_OP_CAST, /* to the pq_cast_type `index` */
  PQ_OP_TYPEOF,
  PQ_OP_BIT_AND, /* these four take only INTEGERs and NULL */
  PQ_OP_BIT_OR,
  PQ_OP_SHIFT_LEFT,
  PQ_OP_SHIFT_RIGHT,
  PQ_OP_ROUND,
  PQ_OP_MATH, /* the pq_math `index` of a, or of a and b. c is its name, for the fallback */

  /* The call that b describes (see pq_date_call), of the time a. If `index` is a pq_tick, an
   * INTEGER is a count of those. With `count` 1, the usual results have the INTEGER form of the
   * format. */
  PQ_OP_DATE_CALL,

  /* From a time, or its INTEGER form, to that form, and back: see time_keys.h. `index` is the
   * pq_tick and `count` the digits of a fraction; or with PQ_TICK_NONE, b is the format and its
   * NUL. A time that has no such form gives PQ_CELL_OVERFLOW. */
  PQ_OP_TIME_KEY,
  PQ_OP_TIME_TEXT,

  PQ_OP_TAG, /* a, with the position b and the key c of its row: see tags.h */
  PQ_OP_UNTAG,
  PQ_OP_OBSERVE, /* a, which must be NULL or a finite number. b names the aggregate */
  PQ_OP_COUNT,
} pq_op;

/* An operand below this is a register. Any other, less this, is a constant. */
enum { PQ_REGISTERS = 48 };

/* Constant 0 is NULL, and stands for an operand that is not used. `out` may be an operand too. */
typedef struct pq_step {
  uint8_t op, out;
  uint32_t a, b, c;
  uint32_t index, count;
} pq_step;

typedef struct pq_program {
  const pq_step *steps;
  const pq_cell *constants;
  uint32_t step_count, constant_count;
  uint32_t first_unfiltered; /* the steps before this only repeat the scan's exact conditions */
  uint32_t register_count, reader_count, output_count;
} pq_program;

#endif
