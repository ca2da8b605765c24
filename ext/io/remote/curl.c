#include "io/remote/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

enum { OLDEST_VERSION = 0x074b00 }; /* 7.75 is the first that signs requests */

pq_curl_functions pq_curl;
static pq_error problem;

static void *open_library(void) {
  const char *chosen = secure_getenv("PARQUET_GPU_LIBCURL");
  if (chosen && *chosen) return dlopen(chosen, RTLD_NOW);
  void *library = dlopen("libcurl.so.4", RTLD_NOW);
  return library ? library : dlopen("libcurl-gnutls.so.4", RTLD_NOW);
}

static void load(void) {
  void *library = open_library();
  if (!library) {
    pq_error_set(&problem, "URLs are read with libcurl, which cannot be loaded (%s): install it",
                 dlerror());
    return;
  }
  bool is_whole = true;
#define X(name) is_whole &= (*(void **)&pq_curl.name = dlsym(library, "curl_" #name)) != NULL;
  PQ_CURL_FUNCTIONS(X)
#undef X
  if (!is_whole || pq_curl.version_info(CURLVERSION_FIRST)->version_num < OLDEST_VERSION) {
    pq_error_set(&problem, "URLs are read with libcurl, which must be version 7.75 or later");
  } else if (pq_curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    pq_error_set(&problem, "URLs are read with libcurl, which failed to start");
  }
}

pq_status pq_curl_open(pq_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!*problem.message) return PQ_OK;
  *error = problem;
  return PQ_EXHAUSTED;
}
