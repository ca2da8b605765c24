/* Temporary files, in the folders that SQLite tries for its own. */
#ifndef PQ_IO_TEMPORARY_H
#define PQ_IO_TEMPORARY_H

/* The descriptor of a new file that has no name; or -1, with errno from the last folder tried. */
int pq_temporary_open(void);

#endif
