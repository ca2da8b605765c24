"""For command.test: two copies of SQLite in one process, under parquet-gpu --run.

Usage: two_sqlites.py LIBRARY NAME...    where each NAME is `usual` or `other`, which uses LIBRARY.
Prints whether each has the extension.
"""

import _sqlite3 as usual
import ctypes
import importlib.util
import os
import sys


def copy_renamed(source, target):
    with open(source, "rb") as old, open(target, "wb") as new:
        new.write(old.read().replace(b"libsqlite3.so.0", b"libsqlite9.so.0"))
    return os.path.abspath(target)


ctypes.CDLL(copy_renamed(sys.argv[1], "libsqlite9.so.0"))
spec = importlib.util.spec_from_file_location("_sqlite3", copy_renamed(usual.__file__, "other.so"))
other = importlib.util.module_from_spec(spec)
spec.loader.exec_module(other)
assert other.sqlite_version != usual.sqlite_version

connections = [globals()[name].connect(":memory:") for name in sys.argv[2:]]
for connection in connections:
    connection.executescript("CREATE VIRTUAL TABLE t USING fts5(a); INSERT INTO t VALUES (1)")
    names = connection.execute("SELECT name FROM pragma_function_list").fetchall()
    print(("parquet_gpu_stats",) in names)
