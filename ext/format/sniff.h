/* What a file that is not Parquet seems to be, for the error message. */
#ifndef PQ_FORMAT_SNIFF_H
#define PQ_FORMAT_SNIFF_H

#include <stddef.h>
#include <stdint.h>

/* From a file's first bytes, words that follow "it looks like"; NULL if nothing is recognised. */
const char *pq_sniff(const uint8_t *head, size_t size);

#endif
