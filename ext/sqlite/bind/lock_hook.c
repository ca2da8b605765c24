#include "sqlite/bind/lock_hook.h"

#include <stdint.h>
#include <string.h>

/* Places in a database's header, from "Database File Format". */
enum { CHANGE_COUNTER = 24, SCHEMA_COOKIE = 40, SCHEMA_PAGE = 100, IMAGE_SIZE = 512 };

static pq_lock_hook *hook_of(sqlite3_file *file) { return (pq_lock_hook *)file->pMethods; }

/* Add one to a big-endian number in the header, as a writer in another process would. */
static void raise_counter(const pq_lock_hook *hook, sqlite3_file *file, int offset) {
  uint8_t bytes[4];
  if (hook->inner->xRead(file, bytes, sizeof bytes, offset) != SQLITE_OK) return;
  for (int i = 3; i >= 0; i--) {
    if (++bytes[i] != 0) break;
  }
  (void)hook->inner->xWrite(file, bytes, sizeof bytes, offset);
}

static int hook_lock(sqlite3_file *file, int level) {
  pq_lock_hook *hook = hook_of(file);
  hook->is_short_of_memory = false;
  bool has_changed = !hook->locked && hook->before_lock(hook->context);
  if (hook->is_short_of_memory) return SQLITE_NOMEM;
  if (has_changed) {
    raise_counter(hook, file, CHANGE_COUNTER);
    raise_counter(hook, file, SCHEMA_COOKIE);
  }
  int code = hook->inner->xLock(file, level);
  if (code == SQLITE_OK) hook->locked = true;
  hook->changed(hook->context);
  return code;
}

static int hook_unlock(sqlite3_file *file, int level) {
  pq_lock_hook *hook = hook_of(file);
  if (level == SQLITE_LOCK_NONE) hook->locked = false;
  hook->changed(hook->context);
  return hook->inner->xUnlock(file, level);
}

static int hook_close(sqlite3_file *file) {
  pq_lock_hook *hook = hook_of(file);
  file->pMethods = hook->inner;
  hook->inner = NULL;
  hook->locked = false;
  hook->changed(hook->context);
  return file->pMethods->xClose(file);
}

/* Load a database of one page and no tables. Its text encoding is left unset, so it suits any main
 * database. It can grow, since the application's BEGIN IMMEDIATE and ANALYZE write to every
 * attached database. */
static int load_image(sqlite3 *db, const char *name) {
  static const uint8_t geometry[] = {IMAGE_SIZE >> 8, 0, 1, 1, 0, 64, 32, 32};
  static const uint8_t empty_leaf[] = {13, 0, 0, 0, 0, IMAGE_SIZE >> 8, 0, 0};
  uint8_t image[IMAGE_SIZE] = "SQLite format 3";
  memcpy(image + 16, geometry, sizeof geometry);
  memcpy(image + SCHEMA_PAGE, empty_leaf, sizeof empty_leaf);
  return pq_sqlite_deserialize(db, name, image, sizeof image);
}

static int run(sqlite3 *db, const char *command, const char *name) {
  char *sql = sqlite3_mprintf("%s \"%w\"", command, name);
  int code = sql ? sqlite3_exec(db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
  sqlite3_free(sql);
  return code;
}

int pq_lock_hook_attach(pq_lock_hook *hook, sqlite3 *db, const char *name) {
  if (hook->inner || !pq_sqlite_can_bind()) return SQLITE_OK;
  if (run(db, "ATTACH ':memory:' AS", name) == SQLITE_OK) {
    sqlite3_file *file = NULL;
    if (load_image(db, name) == SQLITE_OK &&
        sqlite3_file_control(db, name, SQLITE_FCNTL_FILE_POINTER, (void *)&file) == SQLITE_OK &&
        file && file->pMethods) {
      hook->inner = file->pMethods;
      hook->methods = *hook->inner;
      hook->methods.xLock = hook_lock;
      hook->methods.xUnlock = hook_unlock;
      hook->methods.xClose = hook_close;
      file->pMethods = &hook->methods;
      hook->changed(hook->context);
    } else if (!sqlite3_db_filename(db, name)) {
      /* Short of memory, SQLite 3.40 leaves an entry with no database, which cannot be detached. */
      return SQLITE_NOMEM;
    } else {
      (void)run(db, "DETACH", name);
    }
  }
  pq_sqlite_clear_error(db);
  return SQLITE_OK;
}
