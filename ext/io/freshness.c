#include "io/freshness.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define SECOND 1000000000LL
#define TICK (SECOND / 25)
#define COARSE_TICK (2 * SECOND + TICK)
#define WRITEBACK_DELAY (40 * SECOND) /* by default, Linux writes a dirty page back sooner */
#define SHORT_PROCESS (SECOND / 4)

enum { TAIL_SIZE = 1024, QUICK_WRITEBACK_SIZE = 16 << 20, MOST_WATCHES = 4096 };

typedef enum writers { NO_WRITER, HAS_WRITER, NOT_OWNER, NO_LEASES } writers;

/* Linux refuses a read lease exactly when the file is open, or mapped, for writing. */
static writers find_writers(int descriptor) {
  /* A writer that comes while the lease is held raises this signal, which is ignored by default. */
  if (fcntl(descriptor, F_SETSIG, SIGURG) != 0) return NO_LEASES;
  if (fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0)
    return errno == EAGAIN ? HAS_WRITER : errno == EACCES ? NOT_OWNER : NO_LEASES;
  (void)fcntl(descriptor, F_SETLEASE, F_UNLCK);
  return NO_WRITER;
}

/* ---- Files in memory, whose times a write through a mapping need not change at all */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int watcher = -1;
static uint32_t watcher_count;
static uint64_t loaded_at;

static void close_watcher(void) {
  if (watcher >= 0) close(watcher);
  watcher = -1;
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }
static void in_child(void) {
  close_watcher();
  pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void on_load(void) {
  loaded_at = pq_now_ns();
  pthread_atfork(before_fork, in_parent, in_child);
}

/* Only the files of tmpfs and hugetlbfs have seals. */
static bool is_in_memory(int descriptor) { return fcntl(descriptor, F_GET_SEALS) >= 0; }

/* A number that changes whenever a writer closes the file, or 0. A one-shot watch ends with its
 * event and the next has another number, so the events need no reading. Closing an inotify
 * descriptor takes about 15 ms, which a short process is spared. */
static uint64_t watch_number(int descriptor) {
  if (pq_now_ns() - loaded_at < SHORT_PROCESS) return 0;
  char path[32];
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  pthread_mutex_lock(&lock);
  if (watcher < 0) {
    watcher = inotify_init1(IN_CLOEXEC);
    watcher_count++;
  }
  int watch = inotify_add_watch(watcher, path, IN_CLOSE_WRITE | IN_ONESHOT);
  uint64_t number = watch < 0 ? 0 : (uint64_t)watcher_count << 32 | (uint32_t)watch;
  if (watch > MOST_WATCHES) close_watcher(); /* the user's other programs share the quota */
  pthread_mutex_unlock(&lock);
  return number;
}

void pq_freshness_clear(void) {
  pthread_mutex_lock(&lock);
  close_watcher();
  pthread_mutex_unlock(&lock);
}

/* The last bytes count too, for file systems that keep no times. */
pq_version pq_freshness_version(const pq_source *source) {
  pq_version version = source->version;
  if (source->object) return version;
  if (is_in_memory(source->descriptor)) {
    struct stat facts; /* A lease does not see the descriptor of memfd_create(). */
    if (fstat(source->descriptor, &facts) != 0 || facts.st_nlink == 0) return (pq_version){0};
    /* In this order, since a writer's event comes before its file counts as closed. */
    if (find_writers(source->descriptor) != NO_WRITER) return (pq_version){0};
    uint64_t number = watch_number(source->descriptor);
    if (number == 0) return (pq_version){0};
    pq_version_add(&version, &number, sizeof number);
  }
  uint8_t tail[TAIL_SIZE];
  size_t size = PQ_MIN(source->size, sizeof tail);
  pq_error ignored;
  if (pq_source_read(source, source->size - size, size, tail, &ignored) != PQ_OK)
    return (pq_version){0};
  pq_version_add(&version, tail, size);
  return version;
}

/* ---- Files on a disk, whose times a write through a mapping changes if its page is clean */

static bool map_extents(int descriptor, uint32_t flags) {
  struct fiemap map = {.fm_length = 1, .fm_flags = flags};
  return ioctl(descriptor, FS_IOC_FIEMAP, &map) == 0;
}

/* On overlayfs, only FIEMAP and fsync() reach the real file, and fsync() waits for the drive. */
static bool write_back(int descriptor, bool is_overlay) {
  if (is_overlay) return map_extents(descriptor, FIEMAP_FLAG_SYNC);
  return sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT) == 0;
}

bool pq_freshness_is_settled(const pq_source *source) {
  if (source->object) return true;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t age = now.tv_sec * SECOND + now.tv_nsec - source->changed;
  if (age < (source->changed % SECOND == 0 ? COARSE_TICK : TICK)) return false;

  struct statfs system;
  if (fstatfs(source->descriptor, &system) != 0 || system.f_type == RAMFS_MAGIC) return false;
  /* There a lease does not see a mapping whose descriptor has been closed. */
  bool is_overlay = system.f_type == OVERLAYFS_SUPER_MAGIC;
  writers found = find_writers(source->descriptor);
  if (found == HAS_WRITER) return false;
  if (found == NO_WRITER && !is_overlay) return true;
  if (found != NO_WRITER && age < COARSE_TICK) return false; /* a write() may be under way */
  /* With neither leases nor extents it is not on a disk here, and its times are all we have. */
  if (found == NO_LEASES && !map_extents(source->descriptor, 0)) return true;
  return (source->size <= QUICK_WRITEBACK_SIZE || age >= WRITEBACK_DELAY) &&
         write_back(source->descriptor, is_overlay);
}
