#include "value/utf8.h"

#include <string.h>

/* The size of the longest prefix that is valid UTF-8. */
static size_t measure_valid(const uint8_t *in, size_t size) {
  size_t done = 0;
  while (done < size) {
    uint64_t words[2];
    if (size - done >= sizeof words) {
      memcpy(words, in + done, sizeof words);
      if (((words[0] | words[1]) & 0x8080808080808080) == 0) {
        done += sizeof words;
        continue;
      }
    }
    while (done + 1 < size && in[done] < 0x80) done++;
    bool is_whole = false;
    size_t length = pq_utf8_measure(in + done, size - done, &is_whole);
    if (!is_whole) break;
    done += length;
  }
  return done;
}

bool pq_utf8_is_valid(const uint8_t *in, size_t size) { return measure_valid(in, size) == size; }

size_t pq_utf8_mend(const uint8_t *in, size_t size, uint8_t *out) {
  static const uint8_t replacement[] = {0xEF, 0xBF, 0xBD};
  size_t written = 0;
  for (size_t done = 0;;) {
    size_t valid = measure_valid(in + done, size - done);
    if (out) memcpy(out + written, in + done, valid);
    written += valid;
    done += valid;
    if (done == size) return written;

    bool is_whole = false;
    done += pq_utf8_measure(in + done, size - done, &is_whole);
    if (out) memcpy(out + written, replacement, sizeof replacement);
    written += sizeof replacement;
  }
}
