/* Bytes that may not be UTF-8, read as Python's errors="replace" reads them. */
#ifndef PQ_VALUE_UTF8_H
#define PQ_VALUE_UTF8_H

#include "expr/utf8.h"

bool pq_utf8_is_valid(const uint8_t *in, size_t size);

/* Copy with U+FFFD for each broken character, and give the size. A NULL `out` only measures. */
size_t pq_utf8_mend(const uint8_t *in, size_t size, uint8_t *out);

#endif
