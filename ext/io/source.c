#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "io/remote/object.h"

enum { SECOND = 1000000000 };

static pq_status fail_system(const char *action, pq_error *error) {
  int code = errno;
  pq_error_set(error, "cannot %s the file", action);
  pq_error_add_cause(error, code);
  return code == EMFILE || code == ENFILE || code == ENOMEM ? PQ_EXHAUSTED : PQ_IO;
}

static pq_status fail_changed(pq_error *error) {
  return pq_fail(error, PQ_IO, "the file changed while it was being read");
}

static int64_t nanoseconds(struct timespec time) {
  return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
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
    source->modified = nanoseconds(facts.st_mtim);
    source->changed = nanoseconds(facts.st_ctim);
    uint64_t known[] = {facts.st_dev, source->inode, source->size, (uint64_t)source->modified,
                        (uint64_t)source->changed};
    pq_version_add(&source->version, known, sizeof known);
  }
  if (status != PQ_OK) pq_source_close(source);
  return status;
}

pq_status pq_source_open_listed(const pq_paths *paths, uint32_t index, const pq_roots *roots,
                                pq_source *source, pq_error *error) {
  if (!paths->store) return pq_source_open(paths->items[index], roots, source, error);
  pq_listed_object *listed = &paths->objects[index];
  *source = (pq_source){.descriptor = -1};
  if (!pq_roots_allow_url(roots, listed->url)) {
    pq_roots_explain(roots, error);
    return PQ_EXHAUSTED;
  }
  pq_object *object = __atomic_exchange_n(&listed->ahead, NULL, __ATOMIC_ACQ_REL);
  if (!object) object = pq_object_create(paths->store, listed);
  pq_status status = object ? pq_object_open(object, error) : pq_no_memory(error);
  if (status != PQ_OK) {
    pq_object_free(object);
    return status;
  }
  source->object = object;
  source->size = object->pin.size;
  source->inode = pq_object_stamp(object);
  source->version = pq_object_version(paths->store, listed->url, object->pin.etag, source->size);
  return PQ_OK;
}

pq_status pq_source_read(const pq_source *source, uint64_t offset, size_t size, void *out,
                         pq_error *error) {
  if (offset > source->size || size > source->size - offset) {
    return pq_fail(error, PQ_CORRUPT, "data lies past the end of the file");
  }
  if (source->object) return pq_object_read(source->object, offset, size, out, error);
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
  if (source->object) return PQ_OK; /* each of its reads is pinned to its version */
  struct stat facts;
  if (fstat(source->descriptor, &facts) != 0) return fail_system("read", error);
  bool same =
      (uint64_t)facts.st_size == source->size && nanoseconds(facts.st_mtim) == source->modified;
  return same ? PQ_OK : fail_changed(error);
}

void pq_source_close(pq_source *source) {
  if (source->descriptor >= 0) close(source->descriptor);
  pq_object_free(source->object);
  source->descriptor = -1;
  source->object = NULL;
}
