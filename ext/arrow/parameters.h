/* The parameters of an extension type, which are JSON as a rule. */
#ifndef PQ_ARROW_PARAMETERS_H
#define PQ_ARROW_PARAMETERS_H

#include <stdint.h>

#include "format/bytes.h"

/* Hash the parameters. The hash is the same for two objects that differ only as writers do: in
 * spaces, in the order of an object's members, in members that say nothing, in escapes and in how
 * numbers are spelt. Other bytes must match exactly. */
uint64_t pq_parameters_hash(pq_bytes text);

#endif
