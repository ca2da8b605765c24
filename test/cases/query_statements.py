"""A query prepares statements of its own while the application's are running. Older SQLite aborts
a running statement if one is prepared after a table has been disconnected, so each case here goes
on to open an ordinary table. Takes the extension and a SQLite library, and prints "ok"."""

import sys
import threading
from ctypes import byref, c_void_p

from sqlite_library import DONE, ROW, Connection, Library

INTERRUPT = 9
SHORT_FORMS = 3039000
SELECTS = {
    "engine": "SELECT k FROM 'p.parquet' WHERE k < 3 ORDER BY 1",
    "ordinary": "SELECT k FROM 'p.parquet' WHERE k IN (SELECT k FROM t) ORDER BY 1",
    "parts": "SELECT k + length(hex('')) AS k FROM 'p.parquet' WHERE k < 3"
    " AND (k < 2 OR k IN (SELECT k + length(hex('')) FROM t))",
}
LATE = "iif(k = 2, (SELECT max(k) FROM t WHERE t.k <= q.k), 1)"  # opens t after the first row


class Statement:
    def __init__(self, db: Connection, sql: str) -> None:
        self.db, self.library, self.handle = db, db.library, c_void_p()
        code = self.library.sqlite3_prepare_v2(db.db, sql.encode(), -1, byref(self.handle), None)
        assert code == 0, (sql, self.message())

    def message(self) -> str:
        return self.library.sqlite3_errmsg(self.db.db).decode()

    def next(self) -> int | None:
        code = self.library.sqlite3_step(self.handle)
        assert code in (ROW, DONE), self.message()
        return self.library.sqlite3_column_int(self.handle, 0) if code == ROW else None

    def rest(self) -> list[int]:
        rows = list(iter(self.next, None))
        self.library.sqlite3_reset(self.handle)
        return rows

    def close(self) -> None:
        self.library.sqlite3_finalize(self.handle)


def run(db: Connection, *statements: str) -> list[int]:
    for sql in statements:
        statement = Statement(db, sql)
        rows = statement.rest()
        statement.close()
    return rows


def read(db: Connection, table: str) -> None:
    statement = Statement(db, f"SELECT {LATE} FROM {table} AS q")
    for _ in range(3):
        assert statement.rest() == [1, 2, 2], table
    if db.library.version_number >= SHORT_FORMS:
        run(db, "SELECT count(*) FROM 'p.parquet'")
        assert statement.rest() == [1, 2, 2], table
    statement.close()


def write(db: Connection, table: str) -> None:
    run(db, "BEGIN", "DELETE FROM log")
    statement = Statement(db, f"INSERT INTO log SELECT {LATE} FROM {table} AS q")
    for _ in range(3):
        statement.rest()
    statement.close()
    assert run(db, "COMMIT", "SELECT sum(k) FROM log") == [15], table


def interleave(db: Connection, table: str) -> None:
    """Each new part has other columns, so many slots are made meanwhile."""
    statement = Statement(db, f"SELECT {LATE} FROM {table} AS q")
    assert statement.next() == 1
    for i in range(80):
        assert run(db, f"SELECT count(*) FROM many{i}") == [3]
    assert statement.rest() == [2, 2], table
    statement.close()


def fire(db: Connection) -> None:
    trigger = "CREATE TEMP TRIGGER each AFTER INSERT ON log BEGIN"
    run(db, "DELETE FROM log", f"{trigger} INSERT INTO fired SELECT sum({LATE}) FROM q; END")
    run(db, "DELETE FROM fired", "INSERT INTO log SELECT k FROM 'p.parquet'", "DROP TRIGGER each")
    assert run(db, "SELECT sum(k) FROM fired") == [20]


def interrupt(db: Connection, select: str) -> None:
    run(db, f"CREATE VIRTUAL TABLE temp.slow USING parquet_gpu_query({select})")
    statement, has_ended = Statement(db, "SELECT * FROM slow"), threading.Event()

    def press() -> None:
        while not has_ended.wait(0.05):
            db.library.sqlite3_interrupt(db.db)

    presser = threading.Thread(target=press)
    presser.start()
    code = db.library.sqlite3_step(statement.handle)
    has_ended.set()
    presser.join()
    assert (code, statement.message()) == (INTERRUPT, "interrupted"), select
    statement.close()
    run(db, "DROP TABLE slow")


def finalize_all(db: Connection) -> None:
    """Some applications finalize every statement, ours too, before they close."""
    assert Statement(db, "SELECT k FROM q").next() == 1
    db.library.sqlite3_next_stmt.restype = c_void_p
    while handle := db.library.sqlite3_next_stmt(db.db, None):
        db.library.sqlite3_finalize(c_void_p(handle))
    assert db.library.sqlite3_close(db.db) == 0


def main() -> None:
    extension, path = sys.argv[1:]
    library = Library(path)
    for name, select in SELECTS.items():
        db = Connection(library, extension)
        run(db, "CREATE TABLE t(k)", "CREATE TABLE log(k)", "CREATE TABLE fired(k)")
        run(db, "INSERT INTO t VALUES (1), (2)")
        run(db, f"CREATE VIRTUAL TABLE temp.q USING parquet_gpu_query({select})")
        for i in range(80):
            many = f"SELECT hex(c{i}) FROM (SELECT k AS c{i} FROM 'p.parquet') WHERE c{i} > 1"
            run(db, f"CREATE VIRTUAL TABLE temp.many{i} USING parquet_gpu_query({many})")
        tables = ["q"]
        if library.version_number >= SHORT_FORMS:
            call = "parquet_gpu_query('" + select.replace("'", "''") + "')"
            tables += [call, "(SELECT q.k FROM 'p.parquet' AS o CROSS JOIN q WHERE o.k = 1)"]
            fire(db)
        for table in tables:
            for case in (read, write, interleave):
                case(db, table)
        if name == "parts":
            endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)"
            interrupt(db, f"{endless} SELECT count(*) FROM n")
            tables = " JOIN ".join(f"'p.parquet' AS t{i}" for i in range(20))
            total = " + ".join(f"t{i}.k" for i in range(20))
            interrupt(db, f"SELECT hex(max({total})) FROM {tables}")
        finalize_all(db)
    print("ok")
