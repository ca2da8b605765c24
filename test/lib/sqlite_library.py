"""Connections to a SQLite library that is named by its path, whichever Python itself was built
with."""

import ctypes
from ctypes import byref, c_char_p, c_double, c_int64, c_void_p
from typing import Any

Value = int | float | str | bytes | None
Row = tuple[tuple[int, Any], ...]  # each cell's type, so that 1 is not 1.0, and its value
Answer = list[Row] | str  # or the error

ROW, DONE = 100, 101
INTEGER, FLOAT, NULL = 1, 2, 5
TRANSIENT = c_void_p(-1)
TEST_OPTIMIZATIONS = 15


class Library(ctypes.CDLL):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.sqlite3_libversion.restype = c_char_p
        self.sqlite3_errmsg.restype = c_char_p
        self.sqlite3_column_text.restype = c_char_p
        self.sqlite3_column_double.restype = c_double
        self.version: str = self.sqlite3_libversion().decode()
        self.version_number: int = self.sqlite3_libversion_number()


class Connection:
    """To a database in memory, with the extension loaded."""

    def __init__(self, library: Library, extension: str) -> None:
        self.library = library
        self.db = c_void_p()
        library.sqlite3_open(b":memory:", byref(self.db))
        library.sqlite3_enable_load_extension(self.db, 1)
        message = c_char_p()
        if library.sqlite3_load_extension(self.db, extension.encode(), None, byref(message)):
            raise RuntimeError((message.value or b"").decode())

    def close(self) -> None:
        self.library.sqlite3_close(self.db)

    def disable_optimizations(self, mask: int) -> None:
        self.library.sqlite3_test_control(TEST_OPTIMIZATIONS, self.db, ctypes.c_uint(mask))

    def _bind(self, statement: c_void_p, place: int, value: Value) -> None:
        if isinstance(value, int):
            self.library.sqlite3_bind_int64(statement, place, c_int64(value))
        elif isinstance(value, float):
            self.library.sqlite3_bind_double(statement, place, c_double(value))
        elif isinstance(value, str):
            data = value.encode()
            self.library.sqlite3_bind_text(statement, place, data, len(data), TRANSIENT)
        elif isinstance(value, bytes):
            self.library.sqlite3_bind_blob(statement, place, value, len(value), TRANSIENT)

    def ask(self, sql: str, parameters: tuple[Value, ...] = ()) -> Answer:
        """Text and blobs are read up to their first NUL."""
        library, statement, rows = self.library, c_void_p(), []
        code = library.sqlite3_prepare_v2(self.db, sql.encode(), -1, byref(statement), None)
        if code == 0:
            for place, value in enumerate(parameters, 1):
                self._bind(statement, place, value)
            columns = range(library.sqlite3_column_count(statement))
            kind, text = library.sqlite3_column_type, library.sqlite3_column_text
            real = library.sqlite3_column_double
            while (code := library.sqlite3_step(statement)) == ROW:
                row = [
                    (k := kind(statement, i), (real if k == FLOAT else text)(statement, i))
                    for i in columns
                ]
                rows.append(tuple(row))
        answer = rows if code == DONE else library.sqlite3_errmsg(self.db).decode()
        library.sqlite3_finalize(statement)
        return answer

    def run(self, sql: str, parameters: tuple[Value, ...] = ()) -> list[Row]:
        answer = self.ask(sql, parameters)
        if isinstance(answer, str):
            raise RuntimeError(f"{sql}: {answer}")
        return answer
