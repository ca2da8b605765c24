#include "format/sniff.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

#define MAGIC(bytes, description) \
  { bytes, sizeof(bytes) - 1, description }

static const struct {
  const char *bytes;
  size_t size;
  const char *description;
} magics[] = {
    MAGIC("version https://git-lfs", "a Git LFS pointer (fetch the data with `git lfs pull`)"),
    MAGIC("/annex/objects/", "a git-annex pointer (fetch the data with `git annex get`)"),
    MAGIC("\x1F\x8B", "gzip data (decompress it first)"),
    MAGIC("\x28\xB5\x2F\xFD", "zstd data (decompress it first)"),
    MAGIC("\xFD\x37\x7A\x58\x5A", "xz data (decompress it first)"),
    MAGIC("\x04\x22\x4D\x18", "LZ4 data (decompress it first)"),
    MAGIC("BZh", "bzip2 data (decompress it first)"),
    MAGIC("PK\x03\x04", "a ZIP archive or an Excel workbook"),
    MAGIC("SQLite format 3\0", "a SQLite database (open it with ATTACH)"),
    MAGIC("ARROW1", "an Arrow IPC (Feather) file"),
    MAGIC("FEA1", "an Arrow IPC (Feather) file"),
    MAGIC("ORC", "an ORC file"),
    MAGIC("Obj\x01", "an Avro file"),
    MAGIC("\x89HDF", "an HDF5 file"),
    MAGIC("\x93NUMPY", "a NumPy array"),
    MAGIC("crc\0", "a Hadoop checksum file"),
    MAGIC("\xFF\xFE", "UTF-16 text"),
    MAGIC("\xFE\xFF", "UTF-16 text"),
};

static bool is_text(const uint8_t *head, size_t size) {
  for (size_t i = 0; i < size; i++) {
    if (head[i] < ' ' && head[i] != '\t' && head[i] != '\n' && head[i] != '\r') return false;
  }
  return true;
}

static const char *sniff_text(const uint8_t *head, size_t size) {
  size_t at = size >= 3 && memcmp(head, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
  while (at < size && head[at] <= ' ') at++;
  if (at < size && (head[at] == '{' || head[at] == '[')) return "JSON";
  if (at < size && head[at] == '<') return "HTML or XML (perhaps the error page of a download)";
  for (; at < size && head[at] != '\n'; at++) {
    if (strchr(",;|\t", head[at])) return "CSV";
  }
  return "plain text or CSV";
}

const char *pq_sniff(const uint8_t *head, size_t size) {
  bool text = is_text(head, size);
  for (size_t i = 0; i < PQ_COUNT(magics); i++) {
    if (size < magics[i].size || memcmp(head, magics[i].bytes, magics[i].size) != 0) continue;
    /* A few letters prove nothing in a text file: a CSV header may well start with "ORC". */
    if (!text || magics[i].size > 8) return magics[i].description;
  }
  if (size >= 12 && memcmp(head + 8, "DUCK", 4) == 0 && !text) return "a DuckDB database";
  if (size >= 8 && memcmp(head, "\xFF\xFF\xFF\xFF", 4) == 0 && head[7] == 0) {
    return "an Arrow IPC stream";
  }
  return text ? sniff_text(head, size) : NULL;
}
