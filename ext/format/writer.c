#include "format/writer.h"

#include <stdlib.h>
#include <string.h>

/* The whole name must match: "parquet-cpp-arrow" is not "parquet-cpp". */
bool pq_writer_is(const char *created_by, const char *application) {
  size_t length = strlen(application);
  return strncmp(created_by, application, length) == 0 &&
         (created_by[length] == '\0' || created_by[length] == ' ');
}

bool pq_writer_before(const char *created_by, const char *application, unsigned major,
                      unsigned minor, unsigned patch) {
  static const char word[] = " version ";
  if (!pq_writer_is(created_by, application)) return false;
  const char *at = created_by + strlen(application);
  at = strstr(at, word); /* Polars puts "(python)" before it */
  at = at ? at + strlen(word) : "";

  const unsigned bound[] = {major, minor, patch};
  for (int part = 0; part < 3; part++) {
    char *end = NULL;
    unsigned long number = strtoul(at, &end, 10);
    if (number != bound[part]) return number < bound[part];
    at = *end == '.' ? end + 1 : "";
  }
  return false;
}
