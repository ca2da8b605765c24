#include "exec/scanning/readers.h"

#include "base/memory.h"
#include "column/cell_copy.h"
#include "cpu/url.h"
#include "job/gpu_operators.h"

/* What the host needs to read a slot that pq_read() cannot, and to say where it is. */
typedef struct source {
  const pq_vector *vector;
  const pq_segment *segment;
  const pq_table_column *column;
  bool is_in_place;
  bool defers_faults;
  uint8_t url_mode; /* that of a computed column */
  bool is_unnested;
  const pq_json_source *json; /* as in pq_flat_column */
  pq_fallback *fallback;
} source;

pq_status pq_cell_of_value(const pq_value *value, pq_arena *arena, pq_cell *out, pq_error *error) {
  *out = value->type == PQ_VALUE_INTEGER ? pq_cell_integer(value->integer)
         : value->type == PQ_VALUE_REAL  ? pq_cell_real(value->real)
                                         : pq_cell_null();
  if (value->type != PQ_VALUE_TEXT && value->type != PQ_VALUE_BLOB) return PQ_OK;
  return pq_cell_copy(value->type, value->bytes, value->size, arena, out, error);
}

static pq_status read_value(const source *from, uint32_t slot, pq_arena *arena, pq_cell *out,
                            pq_error *error) {
  if (from->json)
    return pq_json_source_read(from->json, from->vector, slot, from->fallback, arena, out, error);
  pq_value value;
  pq_status status = pq_value_read(&from->vector->rule, &from->vector->array, slot, &value, error);
  return status == PQ_OK ? pq_cell_of_value(&value, arena, out, error) : status;
}

static pq_status decode_url(pq_url_mode mode, pq_arena *arena, pq_cell *cell, pq_error *error) {
  if (!pq_cell_has_bytes(*cell)) return PQ_OK;
  uint8_t *bytes = pq_arena_alloc(arena, (size_t)cell->size + PQ_CELL_PADDING, 1);
  if (!bytes) return pq_no_memory(error);
  cell->size = (uint32_t)pq_url_decode(cell->bytes, cell->size, mode, bytes, cell->size);
  cell->bytes = bytes;
  return PQ_OK;
}

static pq_status read_slot(const pq_reader *reader, uint32_t slot, pq_arena *arena, pq_cell *out,
                           pq_error *error) {
  const source *from = reader->source;
  const pq_segment *segment = from->segment;
  pq_status status = read_value(from, slot, arena, out, error);
  if (status == PQ_OK)
    return from->url_mode ? decode_url(from->url_mode, arena, out, error) : PQ_OK;
  if (from->is_unnested) {
    pq_error_prefix(error, "%s: column \"%s\": ", segment->group->input->file->path,
                    from->column->name);
    return status;
  }
  uint32_t row = segment->positions && !from->is_in_place ? segment->positions[slot] : slot;
  pq_error_prefix(error, "%s: column \"%s\", rowid %lld: ", segment->group->input->file->path,
                  from->column->name, (long long)pq_segment_first_rowid(segment) + row);
  if (!from->defers_faults) return status;
  size_t size = strlen(error->message) + 1;
  uint8_t *bytes = pq_arena_alloc(arena, size + PQ_CELL_PADDING, 1);
  if (!bytes) return pq_no_memory(error);
  bytes[0] = (uint8_t)status;
  memcpy(bytes + 1, error->message, size);
  *out = pq_cell_bytes(pq_fault_type(from->column), bytes, (uint32_t)size);
  return PQ_OK;
}

static int64_t power_of_ten(int32_t exponent) {
  int64_t power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

/* The host decides what becomes of an amount that is too large for a REAL. */
static void read_decimals(const pq_rule *rule, int32_t scale, bool is_real, pq_reader *out) {
  enum { MOST_SCALE = 22, MOST_IN_INTEGER = 18, CENTS = 2 };
  if (rule->is_digits || scale > MOST_SCALE) return;
  bool is_integer = rule->physical == PQ_INT32 || rule->physical == PQ_INT64;
  out->kind = is_integer ? PQ_READ_DECIMAL : PQ_READ_BIG_DECIMAL;
  out->type = is_real ? PQ_CELL_REAL : PQ_CELL_INTEGER;
  out->scale = power_of_ten(PQ_MIN(scale, MOST_IN_INTEGER));
  out->out_scale = power_of_ten(scale - MOST_IN_INTEGER);
  out->most = scale > 0 && scale <= CENTS && rule->mapping.decimals == PQ_DECIMALS_AUTO
                  ? (int64_t)PQ_LARGE_AMOUNT * out->scale - 1
                  : INT64_C(1) << 53;
}

static void read_moments(const pq_rule *rule, pq_reader_kind kind, pq_reader *out) {
  out->kind = (uint8_t)kind;
  out->type = rule->mapping.times_as_integers ? PQ_CELL_INTEGER : PQ_CELL_TEXT;
  out->scale = power_of_ten(3 * (int32_t)rule->logical.unit);
  out->out_scale = power_of_ten(3 * (int32_t)rule->mapping.time_unit);
  out->fraction_digits = rule->fraction_digits;
}

static void choose_kind(const pq_rule *rule, pq_reader *out) {
  static const uint8_t plain_kinds[PQ_RULE_NESTED + 1] = {
      [PQ_RULE_BOOLEAN] = PQ_READ_BOOLEAN,  [PQ_RULE_INT32] = PQ_READ_INT32,
      [PQ_RULE_INT64] = PQ_READ_INT64,      [PQ_RULE_DOUBLE] = PQ_READ_DOUBLE,
      [PQ_RULE_FLOAT] = PQ_READ_FLOAT,      [PQ_RULE_TEXT] = PQ_READ_STRING,
      [PQ_RULE_BLOB] = PQ_READ_STRING,      [PQ_RULE_FIXED_TEXT] = PQ_READ_FIXED,
      [PQ_RULE_FIXED_BLOB] = PQ_READ_FIXED, [PQ_RULE_UINT32] = PQ_READ_UNSIGNED,
      [PQ_RULE_UINT64] = PQ_READ_UNSIGNED};
  pq_rule_kind kind = rule->kind;
  out->kind = plain_kinds[kind] || kind == PQ_RULE_NULL ? plain_kinds[kind] : PQ_READ_OTHER;
  out->type = kind == PQ_RULE_TEXT || kind == PQ_RULE_FIXED_TEXT ? PQ_CELL_TEXT : PQ_CELL_BLOB;
  if (out->kind == PQ_READ_UNSIGNED) out->scale = PQ_MIN(rule->logical.bit_width, 8 * rule->width);
  int32_t scale = rule->mapping.decimals == PQ_DECIMALS_UNSCALED ? 0 : rule->logical.scale;
  if (kind == PQ_RULE_DECIMAL) read_decimals(rule, scale, scale > 0, out);
  if (kind == PQ_RULE_CONVERTED && rule->type->kind == PQ_TYPE_REAL &&
      (rule->source.kind == PQ_RULE_INT32 || rule->source.kind == PQ_RULE_INT64)) {
    read_decimals(rule, 0, true, out);
  }
  if (kind == PQ_RULE_DATE) read_moments(rule, PQ_READ_DATE, out);
  if (kind == PQ_RULE_TIMESTAMP && rule->physical == PQ_INT64)
    read_moments(rule, PQ_READ_TIMESTAMP, out);
  if (kind == PQ_RULE_INT96) read_moments(rule, PQ_READ_INT96, out);
}

/* The values that SQLite would not read back from their JSON as we read them are left to it. */
static void read_through_json(const source *from, bool is_on_gpu, pq_reader *out) {
  const pq_rule *rule = &from->vector->rule;
  const pq_array *array = &from->vector->array;
  bool is_exact = rule->kind == PQ_RULE_DECIMAL && rule->mapping.decimals != PQ_DECIMALS_TEXT &&
                  (out->type == PQ_CELL_INTEGER || from->json->dialect.rounds_correctly);
  if (rule->kind == PQ_RULE_UINT64) {
    out->type = PQ_CELL_REAL;
  } else if (rule->kind == PQ_RULE_TEXT) {
    out->ends_at_nul = is_on_gpu || memchr(array->bytes, 0, array->offsets[array->entry_count]);
  } else if (!is_exact) {
    out->kind = PQ_READ_OTHER;
  }
}

static pq_status read_column(const source *from, const pq_query_input *input, pq_arena *arena,
                             pq_reader *out, pq_error *error) {
  const pq_vector *vector = from->vector;
  out->source = from;
  if (vector->is_constant) return read_slot(out, 0, arena, &out->constant, error);
  out->view = pq_view_of(&vector->array, vector->rule.width);
  choose_kind(&vector->rule, out);
  if (out->kind >= PQ_READ_DATE && out->kind <= PQ_READ_INT96) out->tick = input->tick;
  if (input->url_mode) {
    out->view.offsets = vector->array.decoded_offsets;
    out->view.bytes = vector->array.decoded_bytes;
    if (!out->view.offsets && out->kind != PQ_READ_CONSTANT) out->kind = PQ_READ_OTHER;
  }
  return PQ_OK;
}

/* One segment of a batch. */
typedef struct maker {
  const pq_query *query;
  const uint32_t *places;
  pq_unnester *unnester;
  pq_fallback *fallback;
  uint32_t index;
  pq_flat_rows flat; /* it has no columns unless the file has routes */
} maker;

static bool is_position(const pq_query *query, uint32_t column) {
  return pq_table_is_unnested(query->table) && column == query->table->derived->position;
}

static pq_status make_reader(const maker *self, uint32_t number, pq_reader *out, pq_error *error) {
  const pq_query *query = self->query;
  const pq_query_input *input = &query->inputs[number];
  const pq_batch *batch = self->unnester->batch;
  const pq_segment *segment = &batch->segments[self->index];
  pq_arena *arena = &self->unnester->arena;
  *out = (pq_reader){.kind = PQ_READ_CONSTANT};
  if (is_position(query, input->column)) {
    *out =
        (pq_reader){.kind = PQ_READ_ROWID, .constant = pq_cell_integer(self->flat.first_position)};
    return PQ_OK;
  }
  if (input->column == PQ_COLUMN_ROWID) {
    out->kind = PQ_READ_ROWID;
    out->constant = pq_cell_integer(pq_segment_first_rowid(segment));
    out->view.values = (const uint8_t *)(batch->is_in_place ? self->flat.rows : segment->positions);
    return PQ_OK;
  }
  if (input->column == PQ_COLUMN_FILE) {
    const char *path = segment->group->input->file->path;
    pq_value value = {.type = PQ_VALUE_TEXT, .bytes = (const uint8_t *)path, .size = strlen(path)};
    return pq_cell_of_value(&value, arena, &out->constant, error);
  }
  source *from = pq_arena_alloc(arena, 1, sizeof *from);
  if (!from) return pq_no_memory(error);
  size_t place = self->places[number];
  const pq_flat_column *flat = self->flat.columns ? &self->flat.columns[place] : NULL;
  *from = (source){
      flat ? &flat->vector
           : &batch->vectors[(size_t)self->index * batch->projection->column_count + place],
      segment,
      &query->table->columns[input->column],
      batch->is_in_place,
      query->defers_faults && query->defers_faults[input->column],
      input->url_mode,
      self->flat.is_unnested,
      flat ? flat->json : NULL,
      self->fallback};
  pq_status status = read_column(from, input, arena, out, error);
  if (from->json) read_through_json(from, self->unnester->is_on_gpu, out);
  return status;
}

static pq_flat_wants list_wants(const pq_query *query, uint32_t input_count) {
  pq_flat_wants wants = {0};
  for (uint32_t i = 0; i < input_count; i++) {
    wants.rows |= query->inputs[i].column == PQ_COLUMN_ROWID;
    wants.positions |= is_position(query, query->inputs[i].column);
  }
  return wants;
}

static pq_stretch stretch_of(const maker *self, const pq_reduction *so_far) {
  const pq_batch *batch = self->unnester->batch;
  const pq_segment *segment = &batch->segments[self->index];
  bool is_unnested = self->flat.is_unnested;
  bool has_slots = batch->is_in_place && segment->kept < segment->row_count && !is_unnested;
  bool is_sure = !batch->is_in_place || !segment->needs_host;
  return (pq_stretch){.first_row = so_far->row_count,
                      .row_count = is_unnested ? self->flat.count : segment->kept,
                      .slots = has_slots ? segment->positions : NULL,
                      .first_reader = so_far->stretch_count * so_far->program->reader_count,
                      .first_step = is_sure ? so_far->program->first_unfiltered : 0};
}

pq_status pq_readers_make(const pq_query *query, const uint32_t *places, pq_unnester *unnester,
                          pq_reduction *out, bool *needs_fallback, pq_error *error) {
  const pq_batch *batch = unnester->batch;
  uint32_t count = out->program->reader_count;
  pq_stretch *stretches = pq_arena_alloc(&unnester->arena, batch->segment_count, sizeof *stretches);
  uint8_t *memory =
      pq_arena_alloc(&unnester->arena, (size_t)batch->segment_count * count + 1, sizeof(pq_reader));
  if (!stretches || !memory) return pq_no_memory(error);
  pq_reader *readers = (pq_reader *)(void *)(memory + (uintptr_t)memory % _Alignof(pq_reader));
  out->stretches = stretches;
  out->readers = readers;
  out->read = read_slot;

  pq_status status = PQ_OK;
  for (uint32_t i = 0; status == PQ_OK && i < batch->segment_count; i++) {
    maker one = {query, places, unnester, out->fallback, i, {0}};
    if (batch->segments[i].kept > 0 && batch->segments[i].group->input->routes)
      status = pq_unnest_segment(unnester, i, list_wants(query, count), &one.flat, error);
    pq_stretch stretch = stretch_of(&one, out);
    if (status != PQ_OK || stretch.row_count == 0) continue;
    if (one.flat.is_unnested && out->row_count > PQ_GPU_MOST_ROWS - stretch.row_count)
      return pq_unnester_refuse(unnester, error);
    stretches[out->stretch_count++] = stretch;
    out->row_count += stretch.row_count;
    for (uint32_t k = 0; status == PQ_OK && k < count; k++, readers++) {
      status = make_reader(&one, k, readers, error);
      *needs_fallback |= readers->kind == PQ_READ_OTHER;
    }
  }
  return status;
}
