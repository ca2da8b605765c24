/* Compile a plain loop for wider vectors too, and choose when the library loads.
 * Only for static functions: clang 14 gives any other a name that its callers do not find. */
#ifndef PQ_BASE_VECTORISED_H
#define PQ_BASE_VECTORISED_H

#include <stdint.h> /* for __GLIBC__ */

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define PQ_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define PQ_VECTORISED
#endif

#endif
