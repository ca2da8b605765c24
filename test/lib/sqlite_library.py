"""Connections to a SQLite library that is named by its path, whichever Python itself was built
with."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_double, c_int64, c_void_p
from typing import Any

Value = int | float | str | bytes | None
Row = tuple[tuple[int, Any], ...]  # each cell's type, so that 1 is not 1.0, and its value
Answer = list[Row] | str  # or the error

ROW, DONE = 100, 101
INTEGER, FLOAT, TEXT, NULL = 1, 2, 3, 5
TRANSIENT = c_void_p(-1)
TEST_OPTIMIZATIONS = 15
_FUNCTION = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_int, ctypes.POINTER(c_void_p))
_STOP = ctypes.CFUNCTYPE(ctypes.c_int, c_void_p)(lambda _: 1)


class Library(ctypes.CDLL):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.sqlite3_libversion.restype = c_char_p
        self.sqlite3_errmsg.restype = c_char_p
        self.sqlite3_column_name.restype = c_char_p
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
        self.callbacks: list = []  # which must outlive the connection

    def close(self) -> None:
        self.library.sqlite3_close(self.db)

    def prepare(self, sql: str, statement: c_void_p) -> int:
        return self.library.sqlite3_prepare_v2(self.db, sql.encode(), -1, byref(statement), None)

    def add_function(
        self, name: str, function: Callable[[int], int], argument_count: int = 1
    ) -> None:
        def call(context, _, values) -> None:
            number = self.library.sqlite3_value_int(c_void_p(values[0]))
            self.library.sqlite3_result_int(c_void_p(context), function(number))

        self.callbacks.append(callback := _FUNCTION(call))
        self.library.sqlite3_create_function(
            self.db, name.encode(), argument_count, 1, None, callback, None, None
        )

    def disable_optimizations(self, mask: int) -> None:
        self.library.sqlite3_test_control(TEST_OPTIMIZATIONS, self.db, ctypes.c_uint(mask))

    def limit_steps(self, count: int) -> None:
        """A statement is interrupted after so many of SQLite's instructions."""
        self.library.sqlite3_progress_handler(self.db, count, _STOP, None)

    def column_names(self, sql: str) -> list[str]:
        library, statement = self.library, c_void_p()
        self.prepare(sql, statement)
        columns = range(library.sqlite3_column_count(statement))
        names = [library.sqlite3_column_name(statement, i).decode() for i in columns]
        library.sqlite3_finalize(statement)
        return names

    def bind(self, statement: c_void_p, place: int, value: Value) -> None:
        if isinstance(value, int):
            self.library.sqlite3_bind_int64(statement, place, c_int64(value))
        elif isinstance(value, float):
            self.library.sqlite3_bind_double(statement, place, c_double(value))
        elif isinstance(value, str):
            data = value.encode()
            self.library.sqlite3_bind_text(statement, place, data, len(data), TRANSIENT)
        elif isinstance(value, bytes):
            self.library.sqlite3_bind_blob(statement, place, value, len(value), TRANSIENT)

    def read(self, statement: c_void_p) -> Answer:
        """Text and blobs are read up to their first NUL."""
        library, rows = self.library, []
        kind, text = library.sqlite3_column_type, library.sqlite3_column_text
        real = library.sqlite3_column_double
        while (code := library.sqlite3_step(statement)) == ROW:
            row = [
                (k := kind(statement, i), (real if k == FLOAT else text)(statement, i))
                for i in range(library.sqlite3_column_count(statement))
            ]
            rows.append(tuple(row))
        return rows if code == DONE else library.sqlite3_errmsg(self.db).decode()

    def ask(self, sql: str, parameters: tuple[Value, ...] = ()) -> Answer:
        statement = c_void_p()
        if self.prepare(sql, statement) != 0:
            return self.library.sqlite3_errmsg(self.db).decode()
        for place, value in enumerate(parameters, 1):
            self.bind(statement, place, value)
        answer = self.read(statement)
        self.library.sqlite3_finalize(statement)
        return answer

    def ask_sqlite(self, sql: str) -> Answer:
        """Where a subclass has another way to prepare it."""
        return self.ask(sql)

    def run(self, sql: str, parameters: tuple[Value, ...] = ()) -> list[Row]:
        answer = self.ask(sql, parameters)
        if isinstance(answer, str):
            raise RuntimeError(f"{sql}: {answer}")
        return answer
