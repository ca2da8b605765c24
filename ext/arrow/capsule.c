/* Arrow streams in PyCapsules. This is C because a capsule may be destroyed while an exception is
 * being raised or the interpreter is ending, and a stream released on any thread: Python code
 * cannot run then. Python's functions are looked up in the process, so that the extension needs
 * neither its headers nor its library. */
#include "arrow/capsule.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "base/ctrl_c.h"
#include "base/memory.h"
#include "base/workers.h"
#include "scan/stats.h"

/* The consumer gets a stream that forwards to one of these two, so that its release is seen. */
struct pq_capsule_source {
  pthread_mutex_t lock; /* held over each call on the stream */
  unsigned fork_count;  /* of the process that last held it */
  int owners;           /* Python's object, and the stream once it is handed over */
  struct ArrowArrayStream host;
  struct ArrowDeviceArrayStream device;
  char *final_stats;
};

static const char SCHEMA[] = "arrow_schema";
static const char HOST_STREAM[] = "arrow_array_stream";
static const char DEVICE_STREAM[] = "arrow_device_array_stream";
static const char FORKED[] = "a scan cannot go on in a forked process: run it again";

/* ---- Python's stable interface */

static struct {
  void *(*new_capsule)(void *pointer, const char *name, void (*destroy)(void *capsule));
  void *(*get_pointer)(void *capsule, const char *name);
  const char *(*get_name)(void *capsule);
  void *(*no_memory)(void);
  void *(*format_error)(void *type, const char *format, ...);
} python;

static void find_python(void) {
  *(void **)&python.new_capsule = dlsym(RTLD_DEFAULT, "PyCapsule_New");
  *(void **)&python.get_pointer = dlsym(RTLD_DEFAULT, "PyCapsule_GetPointer");
  *(void **)&python.get_name = dlsym(RTLD_DEFAULT, "PyCapsule_GetName");
  *(void **)&python.no_memory = dlsym(RTLD_DEFAULT, "PyErr_NoMemory");
  *(void **)&python.format_error = dlsym(RTLD_DEFAULT, "PyErr_Format");
}

static bool has_python(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_python);
  return python.new_capsule && python.get_pointer && python.get_name && python.no_memory &&
         python.format_error;
}

static void *raise_error(const char *type_name, const char *message) {
  void **type = (void **)dlsym(RTLD_DEFAULT, type_name);
  return type && has_python() ? python.format_error(*type, "%s", message) : NULL;
}

void pq_capsule_listen(void) { pq_ctrl_c_listen(); }

void pq_capsule_guard(bool is_on) { pq_ctrl_c_guard(is_on); }

void *PyInit_parquet_gpu(void) {
  return raise_error("PyExc_ImportError",
                     "parquet_gpu.so, the SQLite extension, hides the Python package of that name: "
                     "start Python in another folder, or with -P");
}

/* ---- The source */

/* Take the source's lock. Returns false in a child that was forked during another thread's call,
 * since that call will never end there. */
static bool lock(pq_capsule_source *source) {
  unsigned fork_count = pq_fork_count();
  if (__atomic_load_n(&source->fork_count, __ATOMIC_RELAXED) == fork_count)
    return pthread_mutex_lock(&source->lock) == 0;
  if (pthread_mutex_trylock(&source->lock) != 0) return false;
  __atomic_store_n(&source->fork_count, fork_count, __ATOMIC_RELAXED);
  return true;
}

static const char *current_stats(pq_capsule_source *source) {
  if (source->host.release) return parquet_gpu_arrow_stats(&source->host);
  if (source->device.release) return parquet_gpu_arrow_device_stats(&source->device);
  return source->final_stats;
}

static void end_stream(pq_capsule_source *source) {
  if (!lock(source)) return;
  const char *stats = source->final_stats ? NULL : current_stats(source);
  if (stats) source->final_stats = pq_strdup(stats);
  if (source->host.release) source->host.release(&source->host);
  if (source->device.release) source->device.release(&source->device);
  pthread_mutex_unlock(&source->lock);
}

/* One that has no stream yet. */
static pq_status create_source(pq_capsule_source **out, pq_error *error) {
  *out = NULL;
  if (!has_python())
    return pq_fail(error, PQ_UNSUPPORTED, "this Python does not export the PyCapsule functions");
  pq_capsule_source *source = *out = pq_calloc(1, sizeof *source);
  if (!source) return pq_no_memory(error);
  pthread_mutex_init(&source->lock, NULL);
  source->fork_count = pq_fork_count();
  source->owners = 1;
  return PQ_OK;
}

int pq_capsule_open(const char *path, const char *options, pq_shard_step *step, bool on_device,
                    pq_capsule_source **out, char *error, size_t error_size) {
  *out = NULL;
  pq_stream *stream = NULL;
  int code = pq_scan_stream_open(path, options, step, on_device, &stream, error, error_size);
  if (code != 0) return code;
  pq_error failure = {0};
  pq_status status = pq_capsule_adopt(stream, on_device, out, &failure);
  return pq_stream_report(status, &failure, error, error_size);
}

void pq_capsule_free_step(pq_shard_step *step) { pq_shard_step_free(step); }

pq_status pq_capsule_adopt(pq_stream *stream, bool on_device, pq_capsule_source **out,
                           pq_error *error) {
  pq_status status = create_source(out, error);
  if (status != PQ_OK) {
    stream->close(stream);
  } else if (on_device) {
    pq_stream_export_device(stream, &(*out)->device);
  } else {
    pq_stream_export(stream, &(*out)->host);
  }
  return status;
}

size_t pq_capsule_stats(pq_capsule_source *source, char *text, size_t size) {
  if (!lock(source)) {
    char zeros[PQ_STATS_JSON_SIZE];
    pq_stats_to_json(&(pq_stats){0}, zeros);
    return (size_t)snprintf(text, size, "%s", zeros);
  }
  const char *stats = current_stats(source);
  int length = snprintf(text, size, "%s", stats ? stats : "");
  pthread_mutex_unlock(&source->lock);
  return (size_t)length;
}

void pq_capsule_close(pq_capsule_source *source) {
  if (!source || __atomic_sub_fetch(&source->owners, 1, __ATOMIC_ACQ_REL) > 0) return;
  end_stream(source);
  pthread_mutex_destroy(&source->lock);
  pq_free(source->final_stats);
  pq_free(source);
}

/* ---- The streams that consumers get. The two kinds differ only in their types. */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_FORWARDING(kind, Stream, Array)                                   \
  static int kind##_get_schema(struct Stream *stream, struct ArrowSchema *out) { \
    pq_capsule_source *source = stream->private_data;                            \
    if (!lock(source)) return EINVAL;                                            \
    int code = source->kind.get_schema(&source->kind, out);                      \
    pthread_mutex_unlock(&source->lock);                                         \
    return code;                                                                 \
  }                                                                              \
  static int kind##_get_next(struct Stream *stream, struct Array *out) {         \
    pq_capsule_source *source = stream->private_data;                            \
    if (!lock(source)) return EINVAL;                                            \
    int code = source->kind.get_next(&source->kind, out);                        \
    pthread_mutex_unlock(&source->lock);                                         \
    return code;                                                                 \
  }                                                                              \
  static const char *kind##_get_last_error(struct Stream *stream) {              \
    pq_capsule_source *source = stream->private_data;                            \
    if (!lock(source)) return FORKED;                                            \
    const char *message = source->kind.get_last_error(&source->kind);            \
    pthread_mutex_unlock(&source->lock);                                         \
    return message;                                                              \
  }                                                                              \
  static void kind##_release(struct Stream *stream) {                            \
    end_stream(stream->private_data);                                            \
    pq_capsule_close(stream->private_data);                                      \
    stream->release = NULL;                                                      \
  }                                                                              \
  static struct Stream *kind##_forward(pq_capsule_source *source) {              \
    struct Stream *stream = pq_malloc(sizeof *stream);                           \
    if (!stream) return NULL;                                                    \
    *stream = source->kind;                                                      \
    stream->get_schema = kind##_get_schema;                                      \
    stream->get_next = kind##_get_next;                                          \
    stream->get_last_error = kind##_get_last_error;                              \
    stream->release = kind##_release;                                            \
    stream->private_data = source;                                               \
    __atomic_add_fetch(&source->owners, 1, __ATOMIC_RELAXED);                    \
    return stream;                                                               \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_FORWARDING(host, ArrowArrayStream, ArrowArray)
DEFINE_FORWARDING(device, ArrowDeviceArrayStream, ArrowDeviceArray)

/* ---- Capsules */

/* A consumer that has moved the structure out has left its release NULL. */
static void discard(void *structure, const char *name) {
  if (name == SCHEMA) {
    struct ArrowSchema *schema = structure;
    if (schema->release) schema->release(schema);
  } else if (name == HOST_STREAM) {
    struct ArrowArrayStream *stream = structure;
    if (stream->release) stream->release(stream);
  } else if (name == DEVICE_STREAM) {
    struct ArrowDeviceArrayStream *stream = structure;
    if (stream->release) stream->release(stream);
  }
  pq_free(structure);
}

/* Neither call can fail, so an exception that is being raised stays as it is. */
static void destroy_capsule(void *capsule) {
  const char *name = python.get_name(capsule);
  discard(python.get_pointer(capsule, name), name);
}

static void *enclose(void *structure, const char *name) {
  if (!structure) return python.no_memory();
  void *capsule = python.new_capsule(structure, name, destroy_capsule);
  if (!capsule) discard(structure, name);
  return capsule;
}

void *pq_capsule_stream(pq_capsule_source *source) {
  return source->host.release ? enclose(host_forward(source), HOST_STREAM)
                              : enclose(device_forward(source), DEVICE_STREAM);
}

void *pq_capsule_schema(pq_capsule_source *source) {
  struct ArrowSchema *schema = pq_calloc(1, sizeof *schema);
  if (!schema) return python.no_memory();
  int code = source->host.get_schema(&source->host, schema);
  if (code == 0) return enclose(schema, SCHEMA);
  pq_free(schema);
  const char *message = source->host.get_last_error(&source->host);
  return raise_error(code == ENOMEM ? "PyExc_MemoryError" : "PyExc_OSError",
                     message ? message : "the stream has no schema");
}
