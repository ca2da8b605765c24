/* How failure travels: a status code, and a message in a buffer that the caller owns. */
#ifndef PQ_BASE_ERROR_H
#define PQ_BASE_ERROR_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pq_status {
  PQ_OK = 0,
  PQ_NO_MEMORY,
  PQ_IO,          /* the file cannot be opened or read, or has changed */
  PQ_CORRUPT,     /* the bytes are not valid Parquet */
  PQ_UNSUPPORTED, /* valid Parquet that we do not read */
  PQ_INVALID,     /* a bad argument, option or setting */
  PQ_TOO_BIG,     /* past a stated limit */
  PQ_GPU,         /* no usable GPU, or a failed CUDA call */
  PQ_STOPPED,     /* the scan was interrupted or abandoned */
  PQ_SPLIT,       /* a batch came out larger than planned; never leaves ext/scan */
  /* A batch has rows that only the host can evaluate. Never leaves ext/scan. */
  PQ_FOR_HOST,
  PQ_EXHAUSTED, /* no descriptor is left: not the fault of the file */
  PQ_DECLINED,  /* the engine leaves a statement, or a part of one, to SQLite */
  PQ_REPLAN,    /* SQLite must compile the statement again; never leaves ext/sqlite */
} pq_status;

typedef struct pq_error {
  char message[2048]; /* one line, no full stop; loses its middle if it does not fit */
  int system_code;    /* the errno value behind it, or 0 */
} pq_error;

#define PQ_PRINTF(string, first) __attribute__((format(printf, string, first)))

void pq_error_set(pq_error *error, const char *format, ...) PQ_PRINTF(2, 3);

/* End the message with the words for an errno value, and keep the value. */
void pq_error_add_cause(pq_error *error, int code);

/* Put context, such as "column \"a\", page 3: ", before the message. */
void pq_error_prefix(pq_error *error, const char *format, ...) PQ_PRINTF(2, 3);

/* For "%.*s": how many of a text's bytes to show, at most `most`, without cutting a character. */
int pq_shown_size(const void *text, size_t size, size_t most);

/* Set the message and give the status: `return pq_fail(error, PQ_CORRUPT, "...", ...);`
 * A macro, so that the static analyser sees which status comes back. */
#define pq_fail(error, status, ...) (pq_error_set((error), __VA_ARGS__), (status))
#define pq_no_memory(error) pq_fail((error), PQ_NO_MEMORY, "out of memory")

#ifdef __cplusplus
}
#endif
#endif
