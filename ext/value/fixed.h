/* The annotated types of fixed length. The pq_put_ functions write at `out`, add no NUL, and give
 * the end of what they wrote. */
#ifndef PQ_VALUE_FIXED_H
#define PQ_VALUE_FIXED_H

#include <stdint.h>

double pq_float16_to_real(const uint8_t bytes[static 2]);

/* 36 bytes. */
char *pq_put_uuid(char *out, const uint8_t bytes[static 16]);

/* {"months":M,"days":D,"millis":S}: at most 59 bytes. */
char *pq_put_interval(char *out, const uint8_t bytes[static 12]);

#endif
