#include "exec/lookup/run.h"

#include <string.h>

#include "base/memory.h"

enum { STRING_PADDING = 16 }; /* see pq_array */

/* With `columns` NULL, all of them are copied. */
static pq_status init_shape(pq_run_shape *shape, uint32_t all, const uint32_t *columns,
                            uint32_t count, pq_error *error) {
  *shape = (pq_run_shape){.columns = pq_calloc(count, sizeof(uint32_t)),
                          .column_count = count,
                          .places = pq_calloc(all, sizeof(uint32_t)),
                          .shown = pq_calloc(all, sizeof(const pq_vector *)),
                          .cells = pq_calloc(count, sizeof(pq_vector))};
  if (!shape->columns || !shape->places || !shape->shown || !shape->cells) {
    return pq_no_memory(error);
  }
  memset(shape->places, 0xFF, all * sizeof(uint32_t));
  for (uint32_t i = 0; i < count; i++) {
    shape->columns[i] = columns ? columns[i] : i;
    shape->places[shape->columns[i]] = i;
  }
  return PQ_OK;
}

pq_status pq_run_shape_init(pq_run_shape *shape, const pq_scan_request *request, pq_error *error) {
  return init_shape(shape, request->table->column_count, request->columns, request->column_count,
                    error);
}

pq_status pq_run_shape_init_all(pq_run_shape *shape, uint32_t count, pq_error *error) {
  return init_shape(shape, count, NULL, count, error);
}

void pq_run_shape_free(pq_run_shape *shape) {
  pq_free(shape->columns);
  pq_free(shape->places);
  pq_free((void *)shape->shown);
  pq_free(shape->cells);
  *shape = (pq_run_shape){0};
}

/* ---- Copying. With no memory, the same steps only measure. */

typedef struct block {
  uint8_t *memory;
  size_t size;
} block;

static void *take(block *to, size_t size) {
  void *part = to->memory ? to->memory + to->size : NULL;
  to->size += pq_round_up(size, sizeof(pq_cell));
  return part;
}

static void *put(block *to, const void *from, size_t size) {
  void *part = from ? take(to, size) : NULL;
  return part ? memcpy(part, from, size) : NULL;
}

static uint32_t string_at(const pq_array *array, uint32_t slot, const uint8_t **bytes) {
  uint32_t size = 0;
  if (pq_bit_is_set(array->validity, slot)) *bytes = pq_array_string(array, slot, &size);
  return size;
}

/* A dictionary is kept unless the strings take less room without it. */
static void copy_strings(block *to, const pq_array *from, pq_array *out) {
  uint32_t count = out->count;
  uint32_t entries = from->values ? from->entry_count : count;
  size_t size = from->offsets[entries] - from->offsets[0];
  size_t limit = PQ_MIN(size + 4 * (size_t)entries, UINT32_MAX);
  size_t spread = 0;
  const uint8_t *string = NULL;
  for (uint32_t i = 0; from->values && i < count && spread < limit; i++) {
    spread += string_at(from, i, &string);
  }
  bool spreads = from->values && spread < limit;
  out->entry_count = spreads ? count : entries;
  out->values = spreads ? NULL : put(to, from->values, 4 * (size_t)count);
  uint32_t *offsets = take(to, 4 * ((size_t)out->entry_count + 1));
  uint8_t *bytes = take(to, (spreads ? spread : size) + STRING_PADDING);
  out->offsets = offsets;
  out->bytes = bytes;
  if (!offsets || !bytes) return;
  if (!spreads) {
    for (size_t i = 0; i <= entries; i++) offsets[i] = from->offsets[i] - from->offsets[0];
    memcpy(bytes, from->bytes + from->offsets[0], size);
    return;
  }
  offsets[0] = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t length = string_at(from, i, &string);
    if (length > 0) memcpy(bytes + offsets[i], string, length);
    offsets[i + 1] = offsets[i] + length;
  }
}

static const uint8_t *copy_cells(block *to, const pq_vector *from, uint32_t count) {
  size_t size = 0;
  for (uint32_t i = 0; i < count; i++) size += pq_vector_cell(from, i)->size;
  pq_cell *cells = take(to, count * sizeof *cells);
  uint8_t *bytes = take(to, size);
  for (uint32_t i = 0; cells && bytes && i < count; i++) {
    cells[i] = *pq_vector_cell(from, i);
    if (!pq_cell_has_bytes(cells[i])) continue;
    cells[i].bytes = memcpy(bytes, cells[i].bytes, cells[i].size);
    bytes += cells[i].size;
  }
  return (const uint8_t *)cells;
}

static pq_run *copy(const pq_run_shape *shape, const pq_rows *rows, block *to) {
  pq_run *run = take(to, sizeof *run + shape->column_count * sizeof *run->vectors);
  pq_rows head = {.count = rows->count, .first_rowid = rows->first_rowid};
  head.positions = put(to, rows->positions, 4 * (size_t)rows->count);
  head.path = put(to, rows->path, strlen(rows->path) + 1);
  if (run) run->rows = head;
  for (uint32_t i = 0; i < shape->column_count; i++) {
    const pq_vector *from = rows->columns[shape->columns[i]];
    pq_array array = {.count = from->is_constant ? 1 : rows->count};
    array.validity = put(to, from->array.validity, ((size_t)array.count + 7) / 8);
    pq_rule rule = from->rule;
    if (rule.kind == PQ_RULE_CELLS) {
      array.values = copy_cells(to, from, array.count);
      rule.width = sizeof(pq_cell);
    } else if (from->array.offsets) {
      copy_strings(to, &from->array, &array);
    } else {
      array.values = put(to, from->array.values, (size_t)array.count * from->rule.width);
    }
    if (run) run->vectors[i] = (pq_vector){rule, array, from->is_constant};
  }
  return run;
}

size_t pq_run_size(const pq_run_shape *shape, const pq_rows *rows) {
  block measured = {0};
  copy(shape, rows, &measured);
  return measured.size;
}

pq_run *pq_run_copy(const pq_run_shape *shape, const pq_rows *rows, void *memory) {
  return copy(shape, rows, &(block){.memory = memory});
}

/* ---- Showing */

pq_rows pq_run_show(pq_run_shape *shape, const pq_run *run) {
  pq_rows rows = run->rows;
  rows.columns = shape->shown;
  for (uint32_t i = 0; i < shape->column_count; i++) {
    shape->shown[shape->columns[i]] = &run->vectors[i];
  }
  return rows;
}

static void show_cell(pq_run_shape *shape, uint32_t place, const pq_vector *from, size_t slot) {
  static const uint8_t null_bit = 0;
  static const uint32_t no_string[2] = {0};
  const pq_array *array = &from->array;
  pq_vector *cell = &shape->cells[place];
  if (from->is_constant) slot = 0;
  bool is_null = !pq_bit_is_set(array->validity, slot);
  cell->rule = from->rule;
  cell->is_constant = from->is_constant;
  cell->array = (pq_array){.count = 1, .validity = is_null ? &null_bit : NULL};
  if (array->offsets) {
    size_t entry = array->values ? ((const uint32_t *)(const void *)array->values)[slot] : slot;
    cell->array.entry_count = 1;
    cell->array.offsets = is_null ? no_string : array->offsets + entry;
    cell->array.bytes = array->bytes;
  } else if (array->values) {
    cell->array.values = array->values + slot * from->rule.width;
  }
  shape->shown[shape->columns[place]] = cell;
}

pq_rows pq_run_show_row(pq_run_shape *shape, const pq_run *run, uint32_t row) {
  for (uint32_t i = 0; i < shape->column_count; i++) show_cell(shape, i, &run->vectors[i], row);
  return (pq_rows){.count = 1,
                   .first_rowid = pq_rows_rowid(&run->rows, row),
                   .path = run->rows.path,
                   .columns = shape->shown};
}

pq_rows pq_cells_show(pq_run_shape *shape, const pq_cell *cells, uint32_t width, uint32_t count) {
  pq_rule rule = {.kind = PQ_RULE_CELLS, .width = width * (uint32_t)sizeof *cells};
  for (uint32_t i = 0; i < shape->column_count; i++) {
    shape->cells[i] =
        (pq_vector){.rule = rule, .array = {.count = count, .values = (const uint8_t *)&cells[i]}};
    shape->shown[shape->columns[i]] = &shape->cells[i];
  }
  return (pq_rows){.count = count, .path = "", .columns = shape->shown};
}

pq_status pq_rows_cell(const pq_table *table, const pq_rows *rows, uint32_t column,
                       const pq_vector *vector, uint32_t row, pq_value *out, pq_error *error) {
  if (!vector) {
    out->type = column == PQ_COLUMN_FILE ? PQ_VALUE_TEXT : PQ_VALUE_INTEGER;
    out->integer = pq_rows_rowid(rows, row);
    out->bytes = (const uint8_t *)rows->path;
    out->size = column == PQ_COLUMN_FILE ? strlen(rows->path) : 0;
    return PQ_OK;
  }
  if (vector->rule.kind == PQ_RULE_CELLS) {
    pq_literal value = pq_literal_of_cell(pq_vector_cell(vector, row));
    out->type = value.type;
    out->integer = value.integer;
    out->real = value.real;
    out->bytes = value.bytes;
    out->size = value.size;
    return PQ_OK;
  }
  pq_status status =
      pq_value_read(&vector->rule, &vector->array, vector->is_constant ? 0 : row, out, error);
  if (status != PQ_OK) {
    pq_error_prefix(error, "%s: column \"%s\", rowid %lld: ", rows->path,
                    table->columns[column].name, (long long)pq_rows_rowid(rows, row));
  }
  return status;
}
