/* A literal that every text which a pattern matches must hold. */
#ifndef PQ_JOB_REGEX_LITERAL_H
#define PQ_JOB_REGEX_LITERAL_H

#include "expr/cell.h"

enum { PQ_LONGEST_LITERAL = 64 };

typedef struct pq_regex_literal {
  uint8_t bytes[PQ_LONGEST_LITERAL + PQ_CELL_PADDING];
  uint32_t size;   /* 0 if none is known */
  bool folds_case; /* of ASCII letters, which it then has in lower case */
} pq_regex_literal;

/* The answer means something only if PCRE2 compiles the pattern. */
pq_regex_literal pq_regex_literal_of(const uint8_t *pattern, size_t size);

#endif
