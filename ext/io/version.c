#include "io/version.h"

#include <sys/auxv.h>

#include "base/mix.h"

/* The seeds are the process's random bytes, so that nobody can choose two names that collide. */
void pq_version_add(pq_version *version, const void *bytes, size_t size) {
  uint64_t seeds[2];
  memcpy(seeds, (const void *)getauxval(AT_RANDOM), sizeof seeds); /* NOLINT(*-no-int-to-ptr) */
  version->words[0] = pq_mix_bytes(pq_mix(seeds[0], version->words[0]), bytes, size) | 1;
  version->words[1] = pq_mix_bytes(pq_mix(seeds[1], version->words[1]), bytes, size);
}
