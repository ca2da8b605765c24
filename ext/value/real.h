/* Doubles as text, whatever the locale. */
#ifndef PQ_VALUE_REAL_H
#define PQ_VALUE_REAL_H

enum { PQ_REAL_TEXT_SIZE = 32 };

/* Write the fewest digits that read back as `real`, which is finite, laid out as Python's repr()
 * does: 1.0, 0.001, 1e+16. Gives the end, and adds no NUL. */
char *pq_put_real(char *out, double real);

#endif
