/* The targets that scan a file on the CPU. All but `file` wrap their input in a sound footer and
 * sound page headers, so that every change reaches a decoder. */
#include <sqlite3.h>
#include <string.h>

#include "base/memory.h"
#include "format/thrift.h"
#include "fuzz.h"
#include "scan/scan.h"
#include "scan/survey.h"

enum { MOST_ROWS = 5000, LONGEST_VALUE = 1 << 20, LARGEST_INPUT = 1 << 16, MOST_LISTS = 3 };

/* ---- Scanning */

static void require_json(const pq_value *value) {
  static sqlite3_stmt *check;
  if (!check) sqlite3_prepare_v2(fuzz_sqlite(), "SELECT json_valid(?)", -1, &check, NULL);
  sqlite3_bind_text(check, 1, (const char *)value->bytes, (int)value->size, SQLITE_STATIC);
  REQUIRE(sqlite3_step(check) == SQLITE_ROW && sqlite3_column_int(check, 0) == 1);
  sqlite3_reset(check);
}

static pq_status read_cells(const pq_vector *vector, uint32_t count, bool is_json,
                            pq_error *error) {
  for (uint32_t row = 0; row < count; row++) {
    pq_value value;
    size_t slot = vector->is_constant ? 0 : row;
    pq_status status = pq_value_read(&vector->rule, &vector->array, slot, &value, error);
    if (status != PQ_OK) return status;
    if (value.type >= PQ_VALUE_TEXT) fuzz_touch(value.bytes, value.size);
    if (value.type == PQ_VALUE_TEXT && is_json) require_json(&value);
  }
  return PQ_OK;
}

/* It gives an error, or just as many rows as the footer says. */
static pq_status read_table(const pq_table *table, bool is_json, pq_error *error) {
  uint32_t columns[16];
  pq_scan_request request = {.table = table, .columns = columns, .length_limit = LONGEST_VALUE};
  request.column_count = PQ_MIN(table->column_count, PQ_COUNT(columns));
  for (uint32_t i = 0; i < request.column_count; i++) columns[i] = i;
  request.settings = (pq_settings){.device = PQ_DEVICE_CPU,
                                   .threads = 1,
                                   .host_memory = PQ_MIN_BUDGET,
                                   .gpu_memory = PQ_MIN_BUDGET};
  pq_scan *scan = NULL;
  pq_rows rows = {.count = 1};
  uint64_t total = 0;
  pq_status status = pq_scan_open(&request, &scan, error);
  while (status == PQ_OK && rows.count > 0 && total < MOST_ROWS) {
    status = pq_scan_next(scan, &rows, error);
    for (uint32_t i = 0; status == PQ_OK && rows.count > 0 && i < request.column_count; i++) {
      status = read_cells(rows.columns[i], PQ_MIN(rows.count, MOST_ROWS), is_json, error);
    }
    total += rows.count;
  }
  REQUIRE(status != PQ_OK || total >= MOST_ROWS || total == table->row_count);
  pq_scan_close(scan);
  return status;
}

static bool read_file(pq_bytes bytes, bool is_json) {
  pq_options options = {.skip_checksums = true};
  pq_table *table = NULL;
  pq_error error = {0};
  static const pq_settings one_thread = {.threads = 1};
  pq_status status =
      pq_table_open(fuzz_store(bytes), &options, &one_thread, &(pq_watch){0}, &table, &error);
  if (status == PQ_OK) status = read_table(table, is_json, &error);
  pq_table_close(table);
  return fuzz_succeeded(status, &error);
}

bool fuzz_file(pq_bytes input) { return read_file(input, false); }

/* ---- Writing a file. Each Thrift field has its number in full. */

static uint8_t file[LARGEST_INPUT + 4096];
static size_t file_size;

static void put(const void *bytes, size_t size) {
  memcpy(file + file_size, bytes, size);
  file_size += size;
}

static void put_byte(unsigned byte) { file[file_size++] = (uint8_t)byte; }
static void end_struct(void) { put_byte(0); }

static void put_field(unsigned number, unsigned type) {
  put_byte(type);
  put_byte(2 * number);
}

static void put_integer(unsigned number, size_t value) {
  put_field(number, PQ_THRIFT_INTEGER);
  for (value *= 2; value > 127; value >>= 7) put_byte(value | 128);
  put_byte(value);
}

static void put_list(unsigned number, unsigned count) {
  put_field(number, PQ_THRIFT_LIST);
  put_byte(count << 4 | PQ_THRIFT_STRUCT);
}

/* The caller adds to it and ends it. */
static void start_element(const char *name, pq_repetition repetition, unsigned children) {
  put_integer(3, repetition);
  put_field(4, PQ_THRIFT_BINARY);
  put_byte(strlen(name));
  put(name, strlen(name));
  if (children > 0) put_integer(5, children);
}

/* The caller adds the details, then calls end_page(). */
static void start_page(pq_page_type type, unsigned details, size_t size) {
  put_integer(1, type);
  put_integer(2, size);
  put_integer(3, size);
  put_field(details, PQ_THRIFT_STRUCT);
}

static void end_page(pq_bytes body) {
  end_struct();
  end_struct();
  put(body.data, body.size);
}

static void put_v1_page(pq_bytes body, uint32_t count, pq_encoding values, pq_encoding levels) {
  start_page(PQ_DATA_PAGE, 5, body.size);
  put_integer(1, count);
  put_integer(2, values);
  put_integer(3, levels);
  put_integer(4, levels);
  end_page(body);
}

static void put_chunk(pq_physical physical, uint32_t count, size_t start, size_t end, bool fsst) {
  put_field(3, PQ_THRIFT_STRUCT);
  put_integer(1, physical);
  put_integer(4, PQ_UNCOMPRESSED);
  put_integer(5, count);
  put_integer(6, end - start);
  put_integer(7, end - start);
  put_integer(9, start);
  if (fsst) put_integer(18, start);
  end_struct();
  end_struct();
}

static void start_file(void) {
  file_size = 0;
  put("PAR1", 4);
}

static void start_row_group(uint32_t rows, unsigned chunks) {
  put_integer(3, rows);
  put_list(4, 1);
  put_integer(3, rows);
  put_list(1, chunks);
}

static pq_bytes end_file(size_t footer_start) {
  end_struct();
  end_struct();
  uint32_t size = (uint32_t)(file_size - footer_start);
  put(&size, sizeof size);
  put("PAR1", 4);
  return (pq_bytes){file, file_size};
}

/* ---- One column */

typedef struct column {
  pq_physical physical;
  uint32_t width, lists, levels, rows;
  bool is_required, is_v2, is_bit_packed;
} column;

static void put_schema(const column *shape) {
  put_list(2, 2 + 2 * shape->lists);
  start_element("schema", PQ_REQUIRED, 1);
  end_struct();
  for (uint32_t i = 0; i < shape->lists; i++) {
    start_element("element", PQ_OPTIONAL, 1);
    put_integer(6, 3); /* LIST */
    end_struct();
    start_element("list", PQ_REPEATED, 1);
    end_struct();
  }
  start_element("element", shape->is_required ? PQ_REQUIRED : PQ_OPTIONAL, 0);
  put_integer(1, shape->physical);
  put_integer(2, shape->width);
  end_struct();
}

/* The input is as column_input() in write_seeds.py lays it out. */
static bool read_column(pq_bytes input, pq_encoding encoding, bool may_nest) {
  if (input.size > LARGEST_INPUT) return false;
  column shape = {.physical = (pq_physical)(fuzz_take_number(&input, 1) % 8)};
  shape.width = fuzz_take_number(&input, 1);
  uint32_t flags = fuzz_take_number(&input, 1);
  shape.is_required = flags & 1;
  shape.is_v2 = flags & 2;
  shape.is_bit_packed = flags & 4;
  shape.lists = may_nest ? flags >> 3 & MOST_LISTS : 0;
  shape.levels = fuzz_take_number(&input, 2) % MOST_ROWS;
  shape.rows = fuzz_take_number(&input, 2) % MOST_ROWS;
  if (shape.lists == 0) shape.rows = shape.levels;
  uint32_t repetition_size = fuzz_take_number(&input, 1);
  uint32_t definition_size = fuzz_take_number(&input, 1);
  uint32_t entries = fuzz_take_number(&input, 2);
  pq_bytes lead = fuzz_take(&input, fuzz_take_number(&input, 2));

  start_file();
  if (encoding == PQ_RLE_DICTIONARY) {
    start_page(PQ_DICTIONARY_PAGE, 7, lead.size);
    put_integer(1, entries);
    put_integer(2, PQ_PLAIN);
    end_page(lead);
  } else if (encoding == PQ_FSST) {
    start_page(PQ_SYMBOL_TABLE_PAGE, 9, lead.size);
    put_integer(1, 0);
    put_field(2, PQ_THRIFT_BOOL);
    end_page(lead);
  }
  if (shape.is_v2) {
    start_page(PQ_DATA_PAGE_V2, 8, input.size);
    size_t details[] = {shape.levels, 0, shape.rows, encoding, definition_size, repetition_size};
    for (unsigned i = 0; i < PQ_COUNT(details); i++) put_integer(i + 1, details[i]);
    end_page(input);
  } else {
    put_v1_page(input, shape.levels, encoding, shape.is_bit_packed ? PQ_BIT_PACKED : PQ_RLE);
  }
  size_t end = file_size;
  put_schema(&shape);
  start_row_group(shape.rows, 1);
  put_chunk(shape.physical, shape.levels, 4, end, encoding == PQ_FSST);
  return read_file(end_file(end), shape.lists > 0);
}

bool fuzz_levels(pq_bytes input) { return read_column(input, PQ_PLAIN, true); }
bool fuzz_plain(pq_bytes input) { return read_column(input, PQ_PLAIN, false); }
bool fuzz_dictionary(pq_bytes input) { return read_column(input, PQ_RLE_DICTIONARY, true); }
bool fuzz_rle(pq_bytes input) { return read_column(input, PQ_RLE, false); }
bool fuzz_delta(pq_bytes input) { return read_column(input, PQ_DELTA_BINARY_PACKED, false); }
bool fuzz_delta_lengths(pq_bytes input) {
  return read_column(input, PQ_DELTA_LENGTH_BYTE_ARRAY, false);
}
bool fuzz_delta_strings(pq_bytes input) { return read_column(input, PQ_DELTA_BYTE_ARRAY, false); }
bool fuzz_stream_split(pq_bytes input) { return read_column(input, PQ_BYTE_STREAM_SPLIT, false); }
bool fuzz_alp(pq_bytes input) { return read_column(input, PQ_ALP, false); }
bool fuzz_fsst(pq_bytes input) { return read_column(input, PQ_FSST, false); }

/* The size of a VARIANT's metadata in a byte, that metadata, and a value. */
bool fuzz_variant(pq_bytes input) {
  static const char *const names[] = {"metadata", "value"};
  static uint8_t body[4 + LARGEST_INPUT];
  if (input.size > LARGEST_INPUT) return false;
  size_t starts[3] = {4};
  start_file();
  for (size_t i = 0; i < 2; i++) {
    pq_bytes part = fuzz_take(&input, i == 0 ? fuzz_take_number(&input, 1) : input.size);
    memcpy(body, &(uint32_t){(uint32_t)part.size}, 4);
    memcpy(body + 4, part.data, part.size);
    put_v1_page((pq_bytes){body, 4 + part.size}, 1, PQ_PLAIN, PQ_RLE);
    starts[i + 1] = file_size;
  }
  put_list(2, 4);
  start_element("schema", PQ_REQUIRED, 1);
  end_struct();
  start_element("variant", PQ_REQUIRED, 2);
  put_field(10, PQ_THRIFT_STRUCT);
  put_field(16, PQ_THRIFT_STRUCT); /* VARIANT */
  for (size_t i = 0; i < 3; i++) end_struct();
  for (size_t i = 0; i < 2; i++) {
    start_element(names[i], PQ_REQUIRED, 0);
    put_integer(1, PQ_BYTE_ARRAY);
    end_struct();
  }
  start_row_group(1, 2);
  for (size_t i = 0; i < 2; i++) put_chunk(PQ_BYTE_ARRAY, 1, starts[i], starts[i + 1], false);
  return read_file(end_file(starts[2]), true);
}
