/* libcurl, opened when the first URL is read, so that the extension loads without it. */
#ifndef PQ_IO_REMOTE_CURL_H
#define PQ_IO_REMOTE_CURL_H

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/error.h"

/* clang-format off */
#define PQ_CURL_FUNCTIONS(X) \
  X(global_init)             \
  X(version_info)            \
  X(getdate)                 \
  X(slist_append)            \
  X(slist_free_all)          \
  X(easy_init)               \
  X(easy_setopt)             \
  X(easy_getinfo)            \
  X(easy_strerror)           \
  X(easy_cleanup)            \
  X(multi_init)              \
  X(multi_setopt)            \
  X(multi_add_handle)        \
  X(multi_remove_handle)     \
  X(multi_perform)           \
  X(multi_poll)              \
  X(multi_wakeup)            \
  X(multi_info_read)         \
  X(multi_cleanup)
/* clang-format on */

typedef struct pq_curl_functions {
#define X(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
  PQ_CURL_FUNCTIONS(X)
#undef X
} pq_curl_functions;

/* For use once pq_curl_open() has succeeded. */
extern pq_curl_functions pq_curl;

pq_status pq_curl_open(pq_error *error);

#endif
