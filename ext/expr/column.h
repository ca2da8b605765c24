/* A column of SQL values, on the host or on the device. Where all rows have one type, as they
 * nearly always do, it is a plain array of integers or doubles, or of offsets and sizes. */
#ifndef PQ_EXPR_COLUMN_H
#define PQ_EXPR_COLUMN_H

#include "expr/sum.h"

#define PQ_TYPE_BIT(type) (1U << (type))
#define PQ_BYTES_BITS (PQ_TYPE_BIT(PQ_CELL_TEXT) | PQ_TYPE_BIT(PQ_CELL_BLOB))

/* In a list of row numbers: a row that is not there, as on one side of an outer join. */
#define PQ_MISSING_ROW UINT32_MAX

/* It does not own its arrays. A column of sums is of INTEGERs, and has `width` digits a row. */
typedef struct pq_column {
  uint64_t *words;    /* an integer, the bits of a real, or where a string is after `base` */
  uint32_t *sizes;    /* NULL if no row is a text or a blob */
  uint8_t *types;     /* NULL if every row has `type` */
  uintptr_t base;     /* 0 while the strings are borrowed from elsewhere */
  uint32_t type_mask; /* a bit for each pq_cell_type that a row may have */
  uint32_t type;
  uint32_t first_digit, width; /* but for sums, PQ_UNIT_DIGIT and 1 */
} pq_column;

PQ_SHARED bool pq_types_vary(uint32_t type_mask) { return (type_mask & (type_mask - 1)) != 0; }

/* A column that can hold these types, as yet without arrays. */
PQ_SHARED pq_column pq_column_for(uint32_t type_mask) {
  pq_column column = {NULL, NULL, NULL, 0, type_mask, PQ_CELL_NULL, PQ_UNIT_DIGIT, 1};
  while (type_mask >> (column.type + 1)) column.type++;
  return column;
}

/* Widen the description of a column, so that it can also hold the rows of `other`. */
PQ_SHARED pq_column pq_column_for_both(const pq_column *column, const pq_column *other) {
  pq_column both = pq_column_for(column->type_mask | other->type_mask);
  uint32_t end = column->first_digit + column->width, other_end = other->first_digit + other->width;
  both.first_digit =
      column->first_digit < other->first_digit ? column->first_digit : other->first_digit;
  both.width = (end > other_end ? end : other_end) - both.first_digit;
  return both;
}

/* The bytes of its arrays for each row. */
PQ_SHARED size_t pq_column_row_size(const pq_column *column) {
  return column->width * sizeof(uint64_t) + pq_types_vary(column->type_mask) +
         (column->type_mask & PQ_BYTES_BITS ? sizeof(uint32_t) : 0);
}

/* Whether every row is NULL or of this type. */
PQ_SHARED bool pq_column_has_only(const pq_column *column, uint32_t type) {
  return !(column->type_mask & ~(PQ_TYPE_BIT(type) | PQ_TYPE_BIT(PQ_CELL_NULL)));
}

PQ_SHARED uint32_t pq_column_type_at(const pq_column *column, size_t row) {
  return column->types ? column->types[row] : column->type;
}

PQ_SHARED pq_cell pq_column_at(const pq_column *column, size_t row) {
  pq_cell cell = pq_cell_of(pq_column_type_at(column, row), (int64_t)column->words[row]);
  if (column->sizes && pq_cell_has_bytes(cell)) {
    cell.integer += (int64_t)column->base;
    cell.size = column->sizes[row];
  }
  return cell;
}

/* The column must be able to hold the cell's type. A string is not copied. */
PQ_SHARED void pq_column_set(const pq_column *column, size_t row, pq_cell cell) {
  column->words[row] = (uint64_t)cell.integer - (pq_cell_has_bytes(cell) ? column->base : 0);
  if (column->sizes) column->sizes[row] = cell.size;
  if (column->types) column->types[row] = (uint8_t)cell.type;
}

PQ_SHARED pq_sum pq_column_sum(const pq_column *column, size_t row) {
  pq_sum sum = {column->words + row * column->width, column->first_digit,
                column->first_digit + column->width};
  return sum;
}

/* The same column, without its first rows. */
PQ_SHARED pq_column pq_column_from(pq_column column, size_t row) {
  column.words += row * column.width;
  if (column.sizes) column.sizes += row;
  if (column.types) column.types += row;
  return column;
}

#endif
