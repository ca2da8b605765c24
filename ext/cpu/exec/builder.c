/* Each column has room for types and sizes, which are filled in only once its rows need them. */
#include "cpu/exec/builder.h"

#include "base/memory.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

static uint8_t *arrays_of(const pq_builder *self, uint32_t column) {
  return self->memory.data +
         column * pq_round_up((size_t)self->capacity * PQ_BUILDER_CELL_SIZE, 64);
}

pq_status pq_builder_open(pq_builder *self, pq_context *context, uint32_t column_count,
                          uint32_t capacity, size_t text_capacity, pq_error *error) {
  *self = (pq_builder){.context = context,
                       .columns = pq_calloc(column_count, sizeof(pq_column)),
                       .column_count = column_count,
                       .capacity = capacity,
                       .text_capacity = text_capacity};
  if (!self->columns) return pq_no_memory(error);
  size_t size = column_count * pq_round_up((size_t)capacity * PQ_BUILDER_CELL_SIZE, 64);
  pq_status status = pq_context_take(context, size, &self->memory, error);
  if (status == PQ_OK) pq_builder_clear(self);
  return status;
}

void pq_builder_close(pq_builder *self) {
  pq_context_give(self->context, &self->memory);
  pq_context_give(self->context, &self->text);
  pq_arena_free(&self->overflow);
  pq_free(self->columns);
  *self = (pq_builder){0};
}

void pq_builder_clear(pq_builder *self) {
  for (uint32_t i = 0; i < self->column_count; i++) {
    self->columns[i] = pq_column_for(0);
    self->columns[i].words = (void *)arrays_of(self, i);
  }
  pq_arena_free(&self->overflow);
  self->count = 0;
  self->text_size = 0;
}

void pq_builder_admit(pq_builder *self, uint32_t column, uint32_t type_mask) {
  pq_column *own = &self->columns[column];
  type_mask &= PQ_TYPE_BIT(PQ_CELL_BLOB + 1) - 1;
  if (!(type_mask & ~own->type_mask)) return;
  own->type_mask |= type_mask;
  uint8_t *sizes = arrays_of(self, column) + self->capacity * sizeof(uint64_t);
  uint8_t *types = sizes + self->capacity * sizeof(uint32_t);
  if (!own->sizes && own->type_mask & PQ_BYTES_BITS)
    own->sizes = memset(sizes, 0, self->count * sizeof(uint32_t));
  if (!own->types && pq_types_vary(own->type_mask))
    own->types = memset(types, (int)own->type, self->count);
  own->type = pq_column_for(own->type_mask).type;
}

pq_cell pq_builder_copy(pq_builder *self, pq_cell string) {
  pq_error ignored;
  uint8_t *copy = NULL;
  if (self->text_size + string.size > self->text_capacity) {
    copy = pq_arena_alloc(&self->overflow, (size_t)string.size + PQ_CELL_PADDING, 1);
  } else if (self->text.data ||
             pq_context_take(self->context, self->text_capacity + PQ_CELL_PADDING, &self->text,
                             &ignored) == PQ_OK) {
    copy = self->text.data + self->text_size;
  }
  self->text_size += string.size;
  self->has_failed |= !copy;
  if (copy) string.bytes = memcpy(copy, string.bytes, string.size);
  return string;
}

void pq_builder_append(pq_builder *self, uint32_t column, const pq_register *vector,
                       const uint32_t *chosen, uint32_t count) {
  pq_builder_admit(self, column, pq_vector_types(vector));
  const pq_column to = pq_column_from(self->columns[column], self->count);
  const pq_register from = *vector;
  if (!chosen && pq_column_is_plain(&to) &&
      (from.form == PQ_FORM_INTEGERS || from.form == PQ_FORM_REALS)) {
    memcpy(to.words, from.values, count * sizeof(uint64_t));
  } else {
    EACH_ROW pq_builder_put(self, &to, i, pq_vector_at(&from, chosen ? chosen[i] : i));
  }
}

void pq_builder_add_rows(pq_builder *self, const pq_column *columns, size_t first, uint32_t count) {
  for (uint32_t k = 0; k < self->column_count; k++) {
    pq_builder_admit(self, k, columns[k].type_mask);
    const pq_column from = pq_column_from(columns[k], first);
    const pq_column to = pq_column_from(self->columns[k], self->count);
    if (pq_column_is_plain(&to)) {
      memcpy(to.words, from.words, count * sizeof(uint64_t));
    } else {
      EACH_ROW pq_builder_put(self, &to, i, pq_column_at(&from, i));
    }
  }
  self->count += count;
}

pq_register pq_vector_of_column(const pq_column *column, size_t first, uint32_t count,
                                pq_cell *spare) {
  if (pq_column_is_plain(column)) return pq_vector_over(column, first);
  const pq_column from = pq_column_from(*column, first);
  EACH_ROW spare[i] = pq_column_at(&from, i);
  return (pq_register){.form = PQ_FORM_CELLS, .types = from.type_mask, .cells = spare};
}
