#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static pq_status fail_system(const char *action, pq_error *error) {
  int code = errno;
  pq_error_set(error, "cannot %s the file", action);
  pq_error_add_cause(error, code);
  return code == EMFILE || code == ENFILE || code == ENOMEM ? PQ_EXHAUSTED : PQ_IO;
}

static pq_status fail_changed(pq_error *error) {
  return pq_fail(error, PQ_IO, "the file changed while it was being read");
}

static int64_t modified(const struct stat *facts) {
  return (int64_t)((uint64_t)facts->st_mtim.tv_sec * 1000000000U +
                   (uint64_t)facts->st_mtim.tv_nsec);
}

pq_status pq_source_open(const char *path, const pq_roots *roots, pq_source *source,
                         pq_error *error) {
  struct stat facts;
  pq_status status = PQ_OK;

  /* O_NONBLOCK, or opening a named pipe would wait for a writer. */
  *source = (pq_source){
      .descriptor = pq_roots_open(roots, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
  if (source->descriptor < 0 && errno == PQ_OUTSIDE) {
    pq_roots_explain(roots, error);
    status = PQ_IO;
  } else if (source->descriptor < 0 || fstat(source->descriptor, &facts) != 0) {
    status = fail_system("open", error);
  } else if (S_ISDIR(facts.st_mode)) {
    status = pq_fail(error, PQ_IO, "it is a folder, not a file");
  } else if (!S_ISREG(facts.st_mode)) {
    status = pq_fail(error, PQ_IO,
                     "it is a pipe or a device, and Parquet is read from its end: "
                     "save the data to a file first");
  } else {
    source->inode = facts.st_ino;
    source->size = (uint64_t)facts.st_size;
    source->modified = modified(&facts);
  }
  if (status != PQ_OK) pq_source_close(source);
  return status;
}

pq_status pq_source_read(const pq_source *source, uint64_t offset, size_t size, void *out,
                         pq_error *error) {
  if (offset > source->size || size > source->size - offset) {
    return pq_fail(error, PQ_CORRUPT, "data lies past the end of the file");
  }
  for (size_t done = 0; done < size;) {
    ssize_t got =
        pread(source->descriptor, (char *)out + done, size - done, (off_t)(offset + done));
    if (got == 0) return fail_changed(error);
    if (got < 0 && errno != EINTR) return fail_system("read", error);
    if (got > 0) done += (size_t)got;
  }
  return PQ_OK;
}

pq_status pq_source_check(const pq_source *source, pq_error *error) {
  struct stat facts;
  if (fstat(source->descriptor, &facts) != 0) return fail_system("read", error);
  bool same = (uint64_t)facts.st_size == source->size && modified(&facts) == source->modified;
  return same ? PQ_OK : fail_changed(error);
}

void pq_source_close(pq_source *source) {
  if (source->descriptor >= 0) close(source->descriptor);
  source->descriptor = -1;
}
