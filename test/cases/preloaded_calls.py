"""For command.test, under parquet-gpu --run: the wrapped routines that no shell or Python calls.

Each is called beside SQLite's own, which a handle on SQLite's library still reaches.
"""

import ctypes as c

OURS, SQLITE = c.CDLL(None), c.CDLL("libsqlite3.so.0")
SQLITE.sqlite3_column_text.restype = c.c_char_p
CALLBACK = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_int, c.POINTER(c.c_char_p), c.POINTER(c.c_char_p))
MODES = "SELECT mode, count(*), NULL AS 'é€😀' FROM 'data/orders.parquet' GROUP BY mode"


def connect():
    db = c.c_void_p()
    assert OURS.sqlite3_open16(":memory:\0".encode("utf-16-le"), c.byref(db)) == 0
    assert SQLITE.sqlite3_exec(db, b"PRAGMA encoding = 'UTF-8'", None, None, None) == 0
    return db


def execute(library, db, sql, most=100):
    rows, message = [], c.c_char_p(b"not set")

    def take(_, count, values, names):
        rows.append((names[:count], values[: count + 1]))
        return len(rows) == most

    code = library.sqlite3_exec(db, sql.encode(), CALLBACK(take), None, c.byref(message))
    return code, message.value, rows


def prepare16(library, db, sql, size=-1):
    """The result code, the offset of the tail, and the first column of each row."""
    text = c.create_string_buffer((sql + "\0").encode("utf-16-le", "surrogatepass"))
    statement, tail, rows = c.c_void_p(), c.c_void_p(), []
    code = library.sqlite3_prepare16_v2(db, text, size, c.byref(statement), c.byref(tail))
    while statement and SQLITE.sqlite3_step(statement) == 100:
        rows.append(SQLITE.sqlite3_column_text(statement, 0))
    SQLITE.sqlite3_finalize(statement)
    return code, tail.value - c.addressof(text), rows


def rows_returned(db):
    sql = "SELECT parquet_gpu_stats() ->> 'rows_returned'"
    return int(execute(SQLITE, db, sql)[2][0][1][0])


for call, *arguments in [
    (execute, f"{MODES}; ; -- a comment\n SELECT 1 WHERE 0; SELECT '', x'41'  "),
    (execute, f"{MODES}; SELECT 1", 2),
    (execute, "SELECT 1; SELECT a FROM nowhere; SELECT 2"),
    (execute, "CREATE TABLE t (a UNIQUE); INSERT INTO t VALUES (1), (1); SELECT 2"),
    (execute, ""),
    (prepare16, f"{MODES}; SELECT 2"),
    (prepare16, "SELECT 'é€😀'; SELECT 2"),
    (prepare16, "SELECT 1234", 18),
    (prepare16, "SELECT length('\ud800 ')"),
    (prepare16, "SELECT nowhere; SELECT 2"),
    (prepare16, " "),
]:
    found, expected = (call(library, connect(), *arguments) for library in (OURS, SQLITE))
    assert found == expected, (arguments, found, expected)

for call in execute, prepare16:
    db = connect()
    call(OURS, db, MODES)
    print(rows_returned(db))
