#include "io/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

int pq_temporary_open(void) {
  const char *folders[] = {getenv("SQLITE_TMPDIR"), getenv("TMPDIR"), "/var/tmp", "/tmp"};
  for (size_t i = 0; i < PQ_COUNT(folders); i++) {
    char path[PATH_MAX];
    if (!folders[i] || !*folders[i]) continue;
    if (snprintf(path, sizeof path, "%s/parquet_gpu-XXXXXX", folders[i]) >= PATH_MAX) continue;
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0) continue;
    (void)unlink(path);
    return descriptor;
  }
  return -1;
}

bool pq_temporary_write(int descriptor, uint64_t offset, const uint8_t *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t written = pwrite(descriptor, bytes + done, size - done, (off_t)(offset + done));
    if (written < 0 && errno == EINTR) continue;
    if (written == 0) errno = ENOSPC;
    if (written <= 0) return false;
    done += (size_t)written;
  }
  return true;
}
