/* The format's own spellings of its enumerations. Each gives NULL for a number it does not know. */
#ifndef PQ_FORMAT_NAMES_H
#define PQ_FORMAT_NAMES_H

#include <stdbool.h>

const char *pq_physical_name(int physical);
const char *pq_codec_name(int codec);
const char *pq_encoding_name(int encoding);

/* FSST has no number of its own. These stand for it in a chunk that has a symbol table. */
bool pq_may_be_fsst(int encoding);

#endif
