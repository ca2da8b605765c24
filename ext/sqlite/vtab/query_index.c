/* Affinity may turn text into a number, so text that looks like one is hashed as that number. It
 * may also turn a number into text, which keeps an INTEGER's value but rounds a REAL's, so the
 * index is not used where a REAL meets a TEXT column. Values that are equal under the column's
 * collation hash alike, which serves a comparison under BINARY too. */
#include "sqlite/vtab/query_index.h"

#include <string.h>

#include "sqlite/affinity.h"
#include "sqlite/vtab/terms.h"
#include "value/convert.h"

enum { ROWS_BETWEEN_CHECKS = 1 << 16 };

/* Rows are counted from 1 here, and 0 is none. */
typedef struct pq_query_entry {
  const pq_cell *row;
  uint32_t hash, next;
} pq_query_entry;

struct pq_query_index {
  struct pq_query_index *next;
  pq_query_key key;
  bool is_text[PQ_QUERY_MOST_KEYS]; /* the column's affinity */
  pq_collation collations[PQ_QUERY_MOST_KEYS];
  bool is_usable;
  uint32_t mask;
  uint32_t *heads;
  pq_query_entry *entries;
};

static uint64_t add_to_hash(uint64_t hash, pq_collation collation, pq_cell cell) {
  pq_parsed_number number;
  if (collation == PQ_COLLATION_NUMBER) { /* 5, '5' and '5.00' may all meet */
    if (cell.type == PQ_CELL_INTEGER) cell = pq_cell_real((double)cell.integer);
    if (cell.type == PQ_CELL_TEXT && pq_parse_number(cell.bytes, cell.size, &number))
      cell = pq_cell_real(pq_number_to_real(&number));
  }
  pq_value value;
  if (cell.type == PQ_CELL_TEXT) {
    value.type = PQ_VALUE_TEXT;
    value.bytes = cell.bytes;
    value.size = cell.size;
    pq_affinity_convert(PQ_AFFINITY_NUMERIC, &value);
    pq_literal key = pq_literal_collated(collation, &value);
    if (key.type == PQ_VALUE_TEXT)
      cell = pq_cell_bytes(PQ_CELL_TEXT, key.bytes, (uint32_t)key.size);
    if (value.type == PQ_VALUE_INTEGER) cell = pq_cell_integer(value.integer);
    if (value.type == PQ_VALUE_REAL) cell = pq_cell_real(value.real);
  }
  if (!pq_cell_has_bytes(cell)) return pq_cell_hash(hash, cell);
  /* SQLite's strings have no padding, which pq_cell_hash() would read. */
  for (uint32_t i = 0; i < cell.size; i += 8) {
    uint64_t word = 0;
    memcpy(&word, cell.bytes + i, cell.size - i < 8 ? cell.size - i : 8);
    hash = pq_hash_word(hash, word);
  }
  return pq_hash_word(hash, cell.size);
}

static pq_status fill(pq_query_index *index, const pq_result *result, pq_error *error) {
  for (size_t r = result->run_count; r-- > 0;) {
    const pq_result_run *run = &result->runs[r];
    for (size_t i = run->count; i-- > 0;) {
      uint32_t number = (uint32_t)(run->first + i) + 1;
      if (number % ROWS_BETWEEN_CHECKS == 0 && pq_watch_check(&result->watch, error) != PQ_OK) {
        return PQ_STOPPED;
      }
      const pq_cell *row = run->cells + i * result->query->column_count;
      uint64_t hash = 0;
      for (uint32_t k = 0; k < index->key.count; k++) {
        pq_cell cell = row[index->key.columns[k]];
        if (index->is_text[k] && cell.type == PQ_CELL_REAL) return PQ_OK;
        hash = add_to_hash(hash, index->collations[k], cell);
      }
      uint32_t *head = &index->heads[hash & index->mask];
      index->entries[number - 1] = (pq_query_entry){row, (uint32_t)hash, *head};
      *head = number;
    }
  }
  index->is_usable = true;
  return PQ_OK;
}

static pq_status build(pq_query_index *index, pq_result *result, pq_error *error) {
  pq_status status = PQ_OK;
  while (status == PQ_OK && !result->is_complete) {
    pq_result_run run;
    status = pq_result_read(result, result->run_count, &run, error);
  }
  if (status != PQ_OK || result->row_count >= UINT32_MAX) return status;

  for (uint32_t k = 0; k < index->key.count; k++) {
    const pq_query_column *column = &result->query->columns[index->key.columns[k]];
    index->is_text[k] = pq_declared_affinity(column->declared) == PQ_AFFINITY_TEXT;
    index->collations[k] = pq_type_collation(&column->type);
  }
  while (index->mask < result->row_count) index->mask = index->mask * 2 + 1;
  size_t heads_size = ((size_t)index->mask + 1) * sizeof *index->heads;
  void *memory = NULL;
  status = pq_result_take(result, result->row_count * sizeof *index->entries + heads_size, &memory,
                          error);
  if (status != PQ_OK) return status;
  index->entries = memory;
  index->heads = memset(index->entries + result->row_count, 0, heads_size);
  result->stats.index_rows += result->row_count;
  return fill(index, result, error);
}

static pq_status read_value(sqlite3_value *value, pq_cell *out, pq_error *error) {
  int type = sqlite3_value_type(value);
  *out = pq_cell_null();
  if (type == SQLITE_INTEGER) *out = pq_cell_integer(sqlite3_value_int64(value));
  if (type == SQLITE_FLOAT) *out = pq_cell_real(sqlite3_value_double(value));
  if (type != SQLITE_TEXT && type != SQLITE_BLOB) return PQ_OK;
  const uint8_t *bytes =
      type == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
  uint32_t size = (uint32_t)sqlite3_value_bytes(value);
  if (!bytes && (size > 0 || type == SQLITE_TEXT)) return pq_no_memory(error);
  *out = pq_cell_bytes(type == SQLITE_TEXT ? PQ_CELL_TEXT : PQ_CELL_BLOB, bytes, size);
  return PQ_OK;
}

static pq_status find(const pq_query_index *index, const pq_query_key *key, sqlite3_value **values,
                      pq_query_lookup *out, pq_error *error) {
  uint64_t hash = 0;
  bool has_none = false;
  for (uint32_t k = 0; k < key->count; k++) {
    pq_cell cell;
    pq_status status = read_value(values[k], &cell, error);
    if (status != PQ_OK) return status;
    if (index->is_text[k] && cell.type == PQ_CELL_REAL) return PQ_OK;
    /* Bytes that are not UTF-8 do not come back from UTF-16 as they were. */
    if (key->is_utf16 && cell.type == PQ_CELL_TEXT && !pq_is_ascii(cell.bytes, cell.size)) {
      return PQ_OK;
    }
    has_none |= cell.type == PQ_CELL_NULL && !key->matches_null[k];
    hash = add_to_hash(hash, index->collations[k], cell);
  }
  uint32_t first = has_none ? 0 : index->heads[hash & index->mask];
  *out = (pq_query_lookup){index->entries, first, (uint32_t)hash};
  return PQ_OK;
}

pq_status pq_query_lookup_start(pq_query_index **indexes, pq_result *result,
                                const pq_query_key *key, sqlite3_value **values,
                                pq_query_lookup *out, pq_error *error) {
  *out = (pq_query_lookup){0};
  pq_query_index *index = *indexes;
  while (index && (index->key.count != key->count ||
                   memcmp(index->key.columns, key->columns, sizeof key->columns) != 0)) {
    index = index->next;
  }
  pq_status status = PQ_OK;
  if (!index) {
    void *memory = NULL;
    status = pq_result_take(result, sizeof *index, &memory, error);
    if (status != PQ_OK) return status;
    index = memory;
    *index = (pq_query_index){.next = *indexes, .key = *key};
    *indexes = index;
    status = build(index, result, error);
  }
  if (status == PQ_OK && index->is_usable) status = find(index, key, values, out, error);
  if (status == PQ_OK && pq_affinity_failures() != result->affinity_failures) {
    status = pq_no_memory(error);
  }
  result->stats.index_lookups += out->entries != NULL;
  return status;
}

pq_result_run pq_query_lookup_next(pq_query_lookup *lookup) {
  while (lookup->next) {
    uint32_t number = lookup->next - 1;
    const pq_query_entry *entry = &lookup->entries[number];
    lookup->next = entry->next;
    if (entry->hash == lookup->hash) return (pq_result_run){entry->row, 1, number};
  }
  return (pq_result_run){0};
}
