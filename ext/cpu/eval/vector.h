/* The values of one register for a chunk of rows, in the simplest form that holds them all. */
#ifndef PQ_CPU_EVAL_VECTOR_H
#define PQ_CPU_EVAL_VECTOR_H

#include "cpu/cpu.h"
#include "expr/column.h"
#include "expr/program.h"

typedef enum pq_register_form {
  PQ_FORM_CONSTANT, /* for the whole stretch */
  PQ_FORM_INTEGERS,
  PQ_FORM_REALS,
  PQ_FORM_CELLS,
  PQ_FORM_CODES, /* for each row, the place of its cell in `entries` */
} pq_register_form;

/* Room for a chunk's values in any form, and for their nulls. */
typedef struct pq_slab {
  struct pq_slab *next; /* while it is free */
  uint32_t users;
  void *values;
  uint8_t *nulls;
} pq_slab;

typedef struct pq_register {
  pq_register_form form;
  uint32_t types; /* a bit for each pq_cell_type that a row may have */
  union {
    const void *values;
    const int64_t *integers;
    const double *reals; /* never NaN */
    const pq_cell *cells;
    const uint32_t *codes;
  };
  const uint8_t *nulls; /* integers and reals: 1 for a row whose value means nothing; or NULL */
  pq_slab *slab;        /* NULL if it needs none */
  pq_cell constant;

  /* Only those entries are set that some row has. */
  const pq_cell *entries;
  uint32_t entry_count;
  uint32_t reader;  /* vectors of one reader have the same codes */
  bool is_read;     /* cells: they are the strings of that reader, which may have codes */
  uint64_t edition; /* while this stays the same, so do the entries */
} pq_register;

/* One thread's slabs. There are always enough for the registers, the outputs and these few. */
enum { PQ_SPARE_SLABS = 8 };

typedef struct pq_bench {
  pq_slab *free;
  uint32_t count; /* the chunk's rows */
} pq_bench;

static inline pq_register pq_vector_constant(pq_cell cell) {
  return (pq_register){.form = PQ_FORM_CONSTANT, .types = PQ_TYPE_BIT(cell.type), .constant = cell};
}

/* Its values are to be written to its slab. */
static inline pq_register pq_vector_new(pq_bench *bench, pq_register_form form) {
  pq_slab *slab = bench->free;
  bench->free = slab->next;
  slab->users = 1;
  uint32_t types = PQ_TYPE_BIT(form == PQ_FORM_REALS ? PQ_CELL_REAL : PQ_CELL_INTEGER);
  return (pq_register){.form = form,
                       .types = types | PQ_TYPE_BIT(PQ_CELL_NULL),
                       .values = slab->values,
                       .slab = slab};
}

static inline pq_register pq_vector_share(const pq_register *vector) {
  if (vector->slab) vector->slab->users++;
  return *vector;
}

static inline void pq_vector_drop(pq_bench *bench, pq_register *vector) {
  pq_slab *slab = vector->slab;
  vector->slab = NULL;
  if (!slab || --slab->users > 0) return;
  slab->next = bench->free;
  bench->free = slab;
}

static inline __attribute__((always_inline)) pq_cell pq_vector_at(const pq_register *vector,
                                                                  size_t row) {
  if (vector->form == PQ_FORM_CELLS) return vector->cells[row];
  if (vector->form == PQ_FORM_CONSTANT) return vector->constant;
  if (vector->form == PQ_FORM_CODES) return vector->entries[vector->codes[row]];
  if (vector->nulls && vector->nulls[row]) return pq_cell_null();
  pq_cell cell = pq_cell_of(vector->form == PQ_FORM_REALS ? PQ_CELL_REAL : PQ_CELL_INTEGER, 0);
  memcpy(&cell.integer, (const uint8_t *)vector->values + row * 8, 8);
  return cell;
}

/* Whether a column is an array of integers or of reals, and nothing else. */
static inline bool pq_column_is_plain(const pq_column *column) {
  return column->type_mask == PQ_TYPE_BIT(PQ_CELL_INTEGER) ||
         column->type_mask == PQ_TYPE_BIT(PQ_CELL_REAL);
}

/* Such a column from row `first` on, with nothing copied. */
static inline pq_register pq_vector_over(const pq_column *column, size_t first) {
  return (pq_register){.form = column->type == PQ_CELL_REAL ? PQ_FORM_REALS : PQ_FORM_INTEGERS,
                       .types = column->type_mask,
                       .values = column->words + first};
}

/* Its `types`, without NULL where it plainly has none. */
static inline uint32_t pq_vector_types(const pq_register *vector) {
  if (vector->form != PQ_FORM_INTEGERS && vector->form != PQ_FORM_REALS) return vector->types;
  return PQ_TYPE_BIT(vector->form == PQ_FORM_REALS ? PQ_CELL_REAL : PQ_CELL_INTEGER) |
         (vector->nulls ? PQ_TYPE_BIT(PQ_CELL_NULL) : 0);
}

/* Whether every row is NULL or of this type. */
static inline bool pq_vector_is(const pq_register *vector, pq_cell_type type) {
  return !(vector->types & ~(PQ_TYPE_BIT(type) | PQ_TYPE_BIT(PQ_CELL_NULL)));
}

static inline bool pq_vector_is_uniform(const pq_register *vector) {
  return pq_vector_is(vector, PQ_CELL_INTEGER) || pq_vector_is(vector, PQ_CELL_REAL);
}

/* A uniform vector as integers or reals. The caller drops the result. */
pq_register pq_vector_numbers(pq_bench *bench, const pq_register *vector);

/* Each as a double, over `divisor`. False if one is 2^51 or more from 0; they are then rounded. */
bool pq_integers_to_reals(const int64_t *integers, size_t count, double divisor, double *out);

/* A step on whole vectors at once. False, with nothing made, if it must go a row at a time. */
bool pq_vector_apply(pq_bench *bench, const pq_step *step, const pq_register operands[3],
                     pq_register *out);

#endif
