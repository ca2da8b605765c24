"""Connections whose plain SQL goes through our prepare, with the methods of sqlite_library's."""

import ctypes
import os
import sqlite3
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_void_p

from sqlite_library import FLOAT, INTEGER, NULL, TEXT, Answer, Connection, Library, Value

RESULT = "parquet_gpu:result"
BLOB = 4
_AUTHORIZER = ctypes.CFUNCTYPE(c_int, c_void_p, c_int, *[c_char_p] * 4)
_COLLATION = ctypes.CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, c_int, c_void_p)


class InC(Connection):
    """By parquet_gpu_prepare(), in any SQLite library."""

    def __init__(self, library: Library, extension: str) -> None:
        super().__init__(library, extension)
        self.extension = ctypes.CDLL(extension)
        self.is_ours = True
        self.was_rewritten = False  # the last statement that reads a table
        library.sqlite3_sql.restype = c_char_p

    def prepare(self, sql: str, statement: c_void_p) -> int:
        if not self.is_ours:
            return super().prepare(sql, statement)
        code = self.extension.parquet_gpu_prepare(
            self.db, sql.encode(), -1, 0, byref(statement), None
        )
        if not sql.startswith("SELECT parquet_gpu_"):
            self.was_rewritten = RESULT.encode() in (self.library.sqlite3_sql(statement) or b"")
        return code

    def ask_sqlite(self, sql: str) -> Answer:
        self.is_ours = False
        answer = self.ask(sql)
        self.is_ours = True
        return answer

    def set_authorizer(self, authorizer: Callable | None) -> None:
        def call(_, action, *names) -> int:
            return authorizer(action, *(name and name.decode() for name in names))

        self.callbacks.append(callback := authorizer and _AUTHORIZER(call))
        self.library.sqlite3_set_authorizer(self.db, callback, None)

    def add_collation(self, name: str, compare: Callable[[str, str], int]) -> None:
        def call(_, size_a, a, size_b, b) -> int:
            return compare(
                ctypes.string_at(a, size_a).decode(), ctypes.string_at(b, size_b).decode()
            )

        self.callbacks.append(callback := _COLLATION(call))
        self.library.sqlite3_create_collation(self.db, name.encode(), 1, None, callback)


class _Text(bytes):
    pass


def _cell(value: object, encoding: str) -> tuple:
    """As Connection.read() has it, which asks for a blob as text."""
    if value is None or isinstance(value, float):
        return (NULL if value is None else FLOAT, value)
    if isinstance(value, int):
        return (INTEGER, str(value).encode())
    if type(value) is bytes and encoding != "UTF-8":
        value = value[: len(value) & ~1].decode(encoding, "surrogatepass")
        value = value.encode(errors="surrogatepass")
    return (TEXT if isinstance(value, _Text) else BLOB, bytes(value).partition(b"\0")[0])


class InPython(Connection):
    """By parquet_gpu.connect(), in Python's own SQLite."""

    def __init__(self, library: Library, extension: str) -> None:
        os.environ["PARQUET_GPU_LIBRARY"] = extension
        import parquet_gpu

        self.db = parquet_gpu.connect(isolation_level=None)
        self.db.text_factory = _Text
        self.db.set_trace_callback(self._trace)
        self.was_rewritten = self.has_traced = False
        self.encoding = "UTF-8"

    def _trace(self, sql: str) -> None:
        self.has_traced |= RESULT in sql

    def close(self) -> None:
        self.db.close()

    def add_function(
        self, name: str, function: Callable[[int], int], argument_count: int = 1
    ) -> None:
        numbers = sqlite3.connect(":memory:")

        def call(value: Value, *_: Value) -> int:
            number = numbers.execute("SELECT CAST(? AS INTEGER)", (value,)).fetchone()[0] or 0
            return function(ctypes.c_int32(number).value)

        self.db.create_function(name, argument_count, call)

    def set_authorizer(self, authorizer: Callable | None) -> None:
        self.db.set_authorizer(authorizer or (lambda *_: sqlite3.SQLITE_OK))

    def add_collation(self, name: str, compare: Callable[[str, str], int]) -> None:
        self.db.create_collation(name, compare)

    def column_names(self, sql: str) -> list[str]:
        return [column[0] for column in self.db.execute(sql).description]

    def _ask(self, cursor: sqlite3.Cursor, sql: str, parameters: tuple[Value, ...]) -> Answer:
        try:
            return [
                tuple(_cell(value, self.encoding) for value in row)
                for row in cursor.execute(sql, parameters)
            ]
        except sqlite3.Error as error:
            return str(error)

    def ask(self, sql: str, parameters: tuple[Value, ...] = ()) -> Answer:
        self.has_traced = False
        if sql.startswith("PRAGMA encoding ="):
            self.encoding = sql.split("'")[1]
        answer = self._ask(self.db.cursor(), sql, parameters)
        if not sql.startswith("SELECT parquet_gpu_"):
            self.was_rewritten = self.has_traced
        return answer

    def ask_sqlite(self, sql: str) -> Answer:
        return self._ask(sqlite3.Cursor(self.db), sql, ())


WAYS = {"c": InC, "python": InPython}
