/* A chunk of a decoded column as a vector: what expr/reader.h gives, for the plain cases. */
#include "base/memory.h"
#include "cpu/eval/evaluator.h"

#define EACH_ROW for (size_t i = 0; i < count; i++)

/* Whether there are any. If not, `nulls` may be left as it was. */
static bool load_nulls(const pq_evaluator *self, const pq_view *view, uint8_t *restrict nulls) {
  if (!view->validity) return false;
  size_t count = self->bench.count;
  const pq_view copy = *view;
  const uint32_t *slots = self->slots;
  uint32_t first = self->first_slot;
  EACH_ROW nulls[i] = !pq_view_has(&copy, slots ? slots[i] : first + (uint32_t)i);
  return memchr(nulls, 1, count) != NULL;
}

/* The rows' values side by side: where they are, if they are so already; else in `spare`. */
static const void *stored(const pq_evaluator *self, const pq_view *view, size_t width,
                          void *spare) {
  if (!self->slots) return view->values + self->first_slot * width;
  pq_cpu_gather(view->values, self->slots, self->bench.count, width, spare);
  return spare;
}

PQ_VECTORISED static const int64_t *load_integers(const pq_evaluator *self, const pq_view *view,
                                                  size_t width, int64_t *out) {
  if (width == 8) return stored(self, view, 8, out);
  size_t count = self->bench.count;
  int32_t spare[PQ_CHUNK];
  const int32_t *narrow = stored(self, view, 4, spare);
  EACH_ROW out[i] = narrow[i];
  return out;
}

PQ_VECTORISED static bool load_reals(const pq_evaluator *self, const pq_reader *reader,
                                     pq_register *out) {
  size_t count = self->bench.count;
  double *own = out->slab->values;
  if (reader->kind == PQ_READ_DECIMAL) {
    int64_t spare[PQ_CHUNK];
    double divisor = (double)reader->scale * (double)PQ_MAX(reader->out_scale, 1);
    const int64_t *unscaled = load_integers(self, &reader->view, reader->view.width, spare);
    int64_t most = reader->most, odd = 0;
    EACH_ROW odd |= (unscaled[i] > most) | (unscaled[i] < -most);
    pq_integers_to_reals(unscaled, count, divisor, own);
    return !odd;
  }
  if (reader->kind == PQ_READ_DOUBLE) {
    out->values = stored(self, &reader->view, 8, own);
  } else {
    float spare[PQ_CHUNK];
    const float *narrow = stored(self, &reader->view, 4, spare);
    EACH_ROW own[i] = narrow[i];
  }
  const double *reals = out->reals;
  int64_t odd = 0;
  EACH_ROW odd |= reals[i] != reals[i] ? 1 : 0;
  return !odd;
}

/* ---- The columns of chunks */

/* The rows of the column that the vector has; NULL if those are the ones from first_slot on. */
static const uint32_t *outcome_rows(const pq_evaluator *self, const pq_outcome_source *source,
                                    uint32_t *spare) {
  if (!source->rows) return self->slots;
  return stored(self, &(pq_view){.values = (const uint8_t *)source->rows}, 4, spare);
}

/* Whether there are any. */
PQ_VECTORISED static bool find_missing(const uint32_t *restrict rows, size_t count,
                                       uint8_t *restrict nulls) {
  uint8_t any = 0;
  EACH_ROW any |= nulls[i] = rows[i] == PQ_MISSING_ROW;
  return any;
}

/* A missing row reads the column's first. */
PQ_VECTORISED static const uint32_t *replace_missing(const uint32_t *rows, size_t count,
                                                     uint32_t *out) {
  EACH_ROW out[i] = rows[i] == PQ_MISSING_ROW ? 0 : rows[i];
  return out;
}

PQ_VECTORISED static void fill_with_ones(int64_t *out, size_t count) { EACH_ROW out[i] = 1; }

/* A column of one type, read in order, is a vector as it is. */
static bool load_outcomes(pq_evaluator *self, const pq_outcome_source *source, pq_register *out) {
  const pq_column *column = &source->column;
  bool is_presence = source->kind == PQ_OUTCOME_PRESENCE;
  uint32_t types = column->type_mask & ~PQ_TYPE_BIT(PQ_CELL_NULL);
  bool is_real = types == PQ_TYPE_BIT(PQ_CELL_REAL);
  if (!is_presence &&
      (source->kind != PQ_OUTCOME_VALUE || !(is_real || types == PQ_TYPE_BIT(PQ_CELL_INTEGER)))) {
    return false;
  }
  size_t count = self->bench.count;
  uint32_t spare[PQ_CHUNK];
  const uint32_t *rows = outcome_rows(self, source, spare);
  if (!rows && !column->types) {
    *out = pq_vector_over(column, self->first_slot);
    return true;
  }
  *out = pq_vector_new(&self->bench, is_real ? PQ_FORM_REALS : PQ_FORM_INTEGERS);
  uint8_t *restrict nulls = out->slab->nulls;
  bool has_missing = rows && find_missing(rows, count, nulls);
  if (has_missing) out->nulls = nulls;
  if (is_presence) {
    fill_with_ones(out->slab->values, count);
    return true;
  }
  if (has_missing) rows = replace_missing(rows, count, spare);
  if (rows) {
    pq_cpu_gather((const uint8_t *)column->words, rows, count, 8, out->slab->values);
  } else {
    out->values = column->words + self->first_slot;
  }
  if (!column->types) return true;
  const uint8_t *row_types = column->types + (rows ? 0 : self->first_slot);
  if (rows) {
    EACH_ROW nulls[i] |= row_types[rows[i]] == PQ_CELL_NULL;
  } else {
    EACH_ROW nulls[i] = row_types[i] == PQ_CELL_NULL;
  }
  if (memchr(nulls, 1, count)) out->nulls = nulls;
  return true;
}

static bool load_outcome_cells(pq_evaluator *self, const pq_outcome_source *source,
                               pq_register *out) {
  if (source->kind != PQ_OUTCOME_VALUE || !source->column.sizes) return false;
  size_t count = self->bench.count, first = self->first_slot;
  uint32_t spare[PQ_CHUNK];
  const uint32_t *rows = outcome_rows(self, source, spare);
  const pq_column column = source->column;
  *out = pq_vector_new(&self->bench, PQ_FORM_CELLS);
  pq_cell *restrict cells = out->slab->values;
  uint32_t types = 0;
  EACH_ROW {
    size_t row = rows ? rows[i] : first + i;
    cells[i] = row == PQ_MISSING_ROW ? pq_cell_null() : pq_column_at(&column, row);
    types |= PQ_TYPE_BIT(cells[i].type);
  }
  out->types = types;
  return true;
}

/* The rows of a small table of strings are their codes, if the stretch has each several times. */
static bool load_outcome_codes(pq_evaluator *self, const pq_outcome_source *source,
                               pq_register *out) {
  if (!source->rows || !source->column.sizes || source->row_count > PQ_MEMO_ENTRIES ||
      source->row_count > self->stretch->row_count / 8) {
    return false;
  }
  size_t count = self->bench.count;
  uint32_t spare[PQ_CHUNK], null_code = source->row_count;
  const uint32_t *rows = outcome_rows(self, source, spare);
  *out = pq_vector_new(&self->bench, PQ_FORM_CODES);
  uint32_t *restrict codes = out->slab->values;
  EACH_ROW codes[i] = PQ_MIN(rows[i], null_code);
  out->entry_count = null_code + 1;
  return true;
}

/* ---- Any reader */

static bool load_rowids(pq_evaluator *self, const pq_reader *reader, pq_register *out) {
  *out = pq_vector_new(&self->bench, PQ_FORM_INTEGERS);
  int64_t *restrict rowids = out->slab->values;
  const pq_view view = reader->view;
  int64_t first = reader->constant.integer;
  for (size_t i = 0, count = self->bench.count; i < count; i++)
    rowids[i] = first + pq_view_entry(&view, pq_evaluator_slot(self, i));
  return true;
}

bool pq_load_numbers(pq_evaluator *self, const pq_reader *reader, pq_register *out) {
  const pq_view *view = &reader->view;
  uint32_t kind = reader->kind;
  bool is_decimal = kind == PQ_READ_DECIMAL;
  if (kind == PQ_READ_ROWID) return load_rowids(self, reader, out);
  if (kind == PQ_READ_OUTCOME) return load_outcomes(self, &reader->outcome, out);
  if (kind == PQ_READ_INT32 || kind == PQ_READ_INT64 ||
      (is_decimal && reader->type == PQ_CELL_INTEGER)) {
    *out = pq_vector_new(&self->bench, PQ_FORM_INTEGERS);
    size_t width = is_decimal ? view->width : kind == PQ_READ_INT32 ? 4 : 8;
    out->integers = load_integers(self, view, width, out->slab->values);
  } else if (kind == PQ_READ_DOUBLE || kind == PQ_READ_FLOAT || is_decimal) {
    *out = pq_vector_new(&self->bench, PQ_FORM_REALS);
    if (!load_reals(self, reader, out)) {
      pq_vector_drop(&self->bench, out);
      return false;
    }
  } else {
    return false;
  }
  if (load_nulls(self, view, out->slab->nulls)) out->nulls = out->slab->nulls;
  return true;
}

PQ_VECTORISED static bool are_between(const int64_t *integers, size_t count, int64_t least,
                                      int64_t most) {
  int64_t odd = 0;
  EACH_ROW odd |= (integers[i] < least) | (integers[i] > most);
  return !odd;
}

/* Whether the file has the reader's own tick, and all its counts are in the years 0000 to 9999. */
static bool load_stored_ticks(const pq_evaluator *self, const pq_reader *reader, pq_register *out) {
  int64_t per_second = pq_ticks_in_second(reader->tick);
  int64_t least = PQ_FIRST_SECOND / PQ_DAY_SECONDS, most = PQ_LAST_SECOND / PQ_DAY_SECONDS;
  if (reader->tick != PQ_TICK_DAYS) {
    if (reader->kind != PQ_READ_TIMESTAMP || reader->scale != per_second) return false;
    bool is_narrow = reader->tick == PQ_TICK_NANOS; /* 64 bits of those span only 584 years */
    least = is_narrow ? INT64_MIN + per_second : PQ_FIRST_SECOND * per_second;
    most = is_narrow ? INT64_MAX : (PQ_LAST_SECOND + 1) * per_second - 1;
  } else if (reader->kind != PQ_READ_DATE) {
    return false;
  }
  out->integers = load_integers(self, &reader->view, reader->view.width, out->slab->values);
  return are_between(out->integers, self->bench.count, least, most);
}

bool pq_load_ticks(pq_evaluator *self, const pq_reader *reader, pq_register *out) {
  *out = pq_vector_new(&self->bench, PQ_FORM_INTEGERS);
  if (load_nulls(self, &reader->view, out->slab->nulls)) out->nulls = out->slab->nulls;
  if (load_stored_ticks(self, reader, out)) return true;
  size_t count = self->bench.count;
  int64_t *ticks = out->slab->values;
  out->integers = ticks;
  EACH_ROW {
    ticks[i] = 0;
    if (out->nulls && out->nulls[i]) continue;
    if (pq_ticks_of(pq_stored_moment(reader, pq_evaluator_slot(self, i)), reader->tick, &ticks[i]))
      continue;
    pq_vector_drop(&self->bench, out);
    return false;
  }
  return true;
}

/* The first chunk of a stretch puts its days in the middle of those that have codes. */
PQ_VECTORISED static bool code_days(const int32_t *days, const uint8_t *nulls, size_t count,
                                    int64_t *first_day, uint32_t *codes) {
  int32_t least = INT32_MAX, most = INT32_MIN;
  EACH_ROW {
    if (nulls && nulls[i]) continue;
    least = PQ_MIN(least, days[i]);
    most = PQ_MAX(most, days[i]);
  }
  if (least > most) return false;
  if (*first_day == INT64_MAX) *first_day = ((int64_t)least + most - PQ_MEMO_ENTRIES) / 2;
  if (least < *first_day || most >= *first_day + PQ_MEMO_ENTRIES) return false;
  uint32_t base = (uint32_t)*first_day;
  EACH_ROW codes[i] = (uint32_t)days[i] - base;
  return true;
}

bool pq_load_codes(pq_evaluator *self, uint32_t index, uint32_t most, pq_register *out) {
  const pq_reader *reader = &self->reduction->readers[self->stretch->first_reader + index];
  const pq_view *view = &reader->view;
  if (reader->kind == PQ_READ_OUTCOME) {
    if (!load_outcome_codes(self, &reader->outcome, out)) return false;
    out->reader = index;
    return true;
  }
  bool is_date = reader->kind == PQ_READ_DATE && view->width == 4;
  if (!is_date && (reader->kind != PQ_READ_STRING || !view->values || view->entry_count > most)) {
    return false;
  }
  size_t count = self->bench.count;
  *out = pq_vector_new(&self->bench, PQ_FORM_CODES);
  uint32_t *own = out->slab->values;
  const uint8_t *nulls = load_nulls(self, view, out->slab->nulls) ? out->slab->nulls : NULL;
  uint32_t null_code = is_date ? PQ_MEMO_ENTRIES : view->entry_count;
  const uint32_t *codes = stored(self, view, 4, own + count);
  if (is_date) {
    if (!code_days((const int32_t *)codes, nulls, count, &self->first_days[index], own)) {
      pq_vector_drop(&self->bench, out);
      return false;
    }
    codes = own;
  }
  if (nulls) EACH_ROW own[i] = nulls[i] ? null_code : codes[i];
  out->codes = nulls ? own : codes;
  out->entry_count = null_code + (is_date || view->validity);
  out->reader = index;
  return true;
}

bool pq_load_strings(pq_evaluator *self, const pq_reader *reader, pq_register *out) {
  if (reader->kind == PQ_READ_OUTCOME) return load_outcome_cells(self, &reader->outcome, out);
  if (reader->kind != PQ_READ_STRING || reader->ends_at_nul) return false;
  size_t count = self->bench.count;
  const pq_view view = reader->view;
  uint32_t type = reader->type;
  *out = pq_vector_new(&self->bench, PQ_FORM_CELLS);
  out->types = PQ_TYPE_BIT(type) | PQ_TYPE_BIT(PQ_CELL_NULL);
  pq_cell *cells = out->slab->values;
  EACH_ROW {
    uint32_t slot = pq_evaluator_slot(self, i);
    if (pq_view_has(&view, slot)) {
      pq_span string = pq_view_string(&view, pq_view_entry(&view, slot));
      cells[i] = pq_cell_bytes(type, string.at, string.size);
    } else {
      cells[i] = pq_cell_null();
    }
  }
  return true;
}
