/* A piece is its header, its records side by side, and their strings in the order of their cells.
 */
#include "exec/group_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/temporary.h"

void pq_group_file_init(pq_group_file *file, pq_account *account, size_t piece_size) {
  *file = (pq_group_file){.account = account, .piece_size = piece_size, .descriptor = -1};
  pthread_mutex_init(&file->lock, NULL);
}

void pq_group_file_close(pq_group_file *file) {
  if (file->descriptor >= 0) (void)close(file->descriptor);
  pthread_mutex_destroy(&file->lock);
}

static pq_status fail(pq_error *error, const char *verb, int code) {
  pq_error_set(error, "the groups do not fit in host_memory, and their temporary file cannot be %s",
               verb);
  pq_error_add_cause(error, code);
  return PQ_IO;
}

static pq_status append(pq_group_file *file, const uint8_t *bytes, size_t size, uint64_t *offset,
                        pq_error *error) {
  pthread_mutex_lock(&file->lock);
  if (file->descriptor < 0) file->descriptor = pq_temporary_open();
  int descriptor = file->descriptor;
  int code = errno;
  *offset = file->end;
  file->end += size;
  pthread_mutex_unlock(&file->lock);
  if (descriptor < 0) return fail(error, "made", code);

  for (size_t done = 0; done < size;) {
    ssize_t count = pwrite(descriptor, bytes + done, size - done, (off_t)(*offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return fail(error, "written", count < 0 ? errno : ENOSPC);
    done += (size_t)count;
  }
  __atomic_fetch_add(&file->written, size, __ATOMIC_RELAXED);
  return PQ_OK;
}

static pq_status fetch(const pq_group_file *file, uint64_t offset, size_t size, void *out,
                       pq_error *error) {
  for (size_t done = 0; done < size;) {
    ssize_t count =
        pread(file->descriptor, (uint8_t *)out + done, size - done, (off_t)(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return fail(error, "read", count < 0 ? errno : EIO);
    done += (size_t)count;
  }
  return PQ_OK;
}

/* As many of the records as fit in a piece, and at least one. */
static pq_group_piece measure(const pq_group_file *file, const pq_grouping *shape,
                              const pq_cell *records, size_t count) {
  pq_group_piece piece = {0};
  size_t record_size = pq_record_size(shape);
  for (; piece.count < count; piece.count++, records += record_size / sizeof(pq_cell)) {
    uint64_t size = piece.size + record_size;
    for (uint32_t i = 0; i < pq_record_cells(shape); i++) size += records[i].size;
    if (piece.count > 0 && sizeof piece + size > file->piece_size) break;
    piece.size = size;
  }
  return piece;
}

static pq_status write_piece(pq_group_file *file, const pq_grouping *shape, const pq_cell *records,
                             pq_group_piece piece, pq_group_chain *chain, pq_error *error) {
  pq_buffer buffer;
  size_t size = sizeof piece + piece.size;
  pq_status status = pq_group_buffer_take(file->account, size, &buffer, error);
  if (status != PQ_OK) return status;

  size_t record_size = pq_record_size(shape);
  piece.link = chain->last;
  uint8_t *at = mempcpy(buffer.data, &piece, sizeof piece);
  at = mempcpy(at, records, piece.count * record_size);
  bool has_strings = at < buffer.data + size;
  for (size_t i = 0; has_strings && i < piece.count; i++) {
    const pq_cell *record = records + i * (record_size / sizeof(pq_cell));
    for (uint32_t j = 0; j < pq_record_cells(shape); j++) {
      if (record[j].size > 0) at = mempcpy(at, record[j].bytes, record[j].size);
    }
  }
  status = append(file, buffer.data, size, &chain->last, error);
  chain->piece_count++;
  chain->largest = PQ_MAX(chain->largest, size);
  pq_group_buffer_give(file->account, &buffer);
  return status;
}

pq_status pq_group_file_write(pq_group_file *file, pq_group_table *table, pq_group_chain *chain,
                              pq_error *error) {
  pq_status status = PQ_OK;
  for (size_t block = 0; status == PQ_OK && block < table->records.count; block++) {
    size_t count = 0;
    const pq_cell *records = pq_group_table_finish(table, block, &count);
    while (status == PQ_OK && count > 0) {
      pq_group_piece piece = measure(file, table->shape, records, count);
      status = write_piece(file, table->shape, records, piece, chain, error);
      records += piece.count * (pq_record_size(table->shape) / sizeof(pq_cell));
      count -= piece.count;
    }
  }
  pq_group_table_clear(table);
  return status;
}

pq_status pq_group_file_pop(const pq_group_file *file, pq_group_chain *chain, pq_group_piece *out,
                            pq_error *error) {
  uint64_t offset = chain->last;
  pq_status status = fetch(file, offset, sizeof *out, out, error);
  if (status != PQ_OK) return status;
  chain->last = out->link;
  chain->piece_count--;
  out->link = offset;
  return PQ_OK;
}

pq_status pq_group_file_read(const pq_group_file *file, const pq_grouping *shape,
                             const pq_group_piece *piece, pq_buffer *out, pq_error *error) {
  pq_status status = pq_group_buffer_take(file->account, piece->size + PQ_CELL_PADDING, out, error);
  if (status != PQ_OK) return status;
  status = fetch(file, piece->link + sizeof *piece, piece->size, out->data, error);
  if (status != PQ_OK) return status;

  size_t record_size = pq_record_size(shape);
  const uint8_t *at = out->data + piece->count * record_size;
  for (size_t i = 0; i < piece->count; i++) {
    pq_cell *record = (pq_cell *)(void *)(out->data + i * record_size);
    for (uint32_t j = 0; j < pq_record_cells(shape); j++) {
      if (!pq_cell_has_bytes(record[j])) continue;
      record[j].bytes = at;
      at += record[j].size;
    }
  }
  return PQ_OK;
}
