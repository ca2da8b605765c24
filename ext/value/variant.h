/* VARIANT values as JSON, shredded or not. Any bytes are safe. */
#ifndef PQ_VALUE_VARIANT_H
#define PQ_VALUE_VARIANT_H

#include "value/json.h"
#include "value/shape.h"

enum { PQ_MAX_VARIANT_DEPTH = 500 }; /* arrays and objects within one encoded value */

/* The value in a slot that is not null, of a PQ_SHAPE_VARIANT. */
bool pq_variant_write(pq_json *json, const pq_shape *shape, size_t slot);

#endif
