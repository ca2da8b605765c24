/* Temporary files, in the folders that SQLite tries for its own. */
#ifndef PQ_IO_TEMPORARY_H
#define PQ_IO_TEMPORARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The descriptor of a new file that has no name; or -1, with errno from the last folder tried. */
int pq_temporary_open(void);

/* Write all the bytes; or give false, with errno. */
bool pq_temporary_write(int descriptor, uint64_t offset, const uint8_t *bytes, size_t size);

#endif
