"""The result of a SELECT as Arrow streams. ext/sqlite/arrow/python_query.h is the other half."""

import contextlib
import ctypes
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from ._options import Option, format_options, without_nul, without_secrets
from ._sqlite import AnyConnection, load
from ._stream import Opened, Streams

Parameters = Sequence[Any] | Mapping[str, Any]

_INTEGER, _FLOAT, _TEXT, _BLOB, _NULL = range(1, 6)


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("integer", c_int64),
        ("real", c_double),
        ("bytes", c_char_p),
        ("size", c_size_t),
    )


class _Request(ctypes.Structure):
    _fields_ = (
        ("sql", c_char_p),
        ("options", c_char_p),
        ("parameters", POINTER(_Parameter)),
        ("parameter_count", c_size_t),
        ("on_device", c_bool),
        ("is_private", c_bool),
        ("step", c_void_p),
        ("source", c_void_p),
    )


def _fields(label: str | int, value: Any) -> dict[str, Any]:
    """Those of a _Parameter, for any value that the sqlite3 module can bind."""
    value = sqlite3.adapt(value, sqlite3.PrepareProtocol, value)
    if value is None:
        return {"type": _NULL}
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise OverflowError(f"parameter {label!r} is too large for an SQLite INTEGER")
        return {"type": _INTEGER, "integer": value}
    if isinstance(value, float):
        return {"type": _FLOAT, "real": value}
    is_text = isinstance(value, str)
    if not is_text and not isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(f"parameter {label!r}: the type {type(value).__name__} is not supported")
    data = value.encode() if is_text else bytes(value)
    return {"type": _TEXT if is_text else _BLOB, "bytes": data, "size": len(data)}


def _all_fields(parameters: Parameters) -> list[dict[str, Any]]:
    if isinstance(parameters, Mapping):
        return [
            {"name": without_nul(name).encode(), **_fields(name, value)}
            for name, value in parameters.items()
        ]
    if isinstance(parameters, str | bytes):
        raise TypeError("parameters must be a sequence of values or a mapping, not one value")
    return [_fields(number, value) for number, value in enumerate(parameters, 1)]


class Query(Streams):
    """What query() returns. Each consumer that is handed it runs the SELECT afresh."""

    def __init__(
        self,
        sql: str,
        parameters: Parameters = (),
        connection: AnyConnection | None = None,
        **options: Option,
    ) -> None:
        if not isinstance(sql, str):
            raise TypeError(f"expected the text of a SELECT, not {type(sql).__name__}")
        if connection is not None and not hasattr(connection, "execute"):
            raise TypeError(f"expected an SQLite connection, not {type(connection).__name__}")
        self._sql = without_nul(sql)
        self._parameters = _all_fields(parameters)
        self._connection = connection
        self._options = ", ".join(format_options(options))

    def __repr__(self) -> str:
        sql = without_secrets(self._sql)
        return f"<parquet_gpu.Query {sql!r}{self._options and ', '}{self._options}>"

    def _open(self, on_device: bool) -> Opened:
        if self._connection is not None:
            return self._open_on(self._connection, on_device)
        with contextlib.closing(sqlite3.connect(":memory:")) as connection:
            load(connection)
            return self._open_on(connection, on_device)

    def _open_on(self, connection: AnyConnection, on_device: bool) -> Opened:
        count = len(self._parameters)
        request = _Request(
            self._sql.encode(errors="surrogateescape"),
            self._options.encode(errors="surrogateescape"),
            (_Parameter * count)(*(_Parameter(**fields) for fields in self._parameters)),
            count,
            on_device,
            self._connection is None,
            self._step,
        )
        opened = Opened()
        try:
            opened.calls.ask(ctypes.byref(request))
            # Threads that share a cached statement can run each other's, so each has its own.
            sql = f"SELECT parquet_gpu_open_stream() -- {threading.get_ident()}"
            cursor: Any = connection.execute(sql)
            cursor.close()
        finally:
            opened.calls.ask(None)
            opened.handle.value = request.source
        if not opened.handle:
            raise RuntimeError("the connection did not run parquet_gpu_open_stream()")
        return opened


def query(
    sql: str,
    parameters: Parameters = (),
    connection: AnyConnection | None = None,
    **options: Option,
) -> Query:
    """The result of a SELECT, for pyarrow, Polars, DuckDB or any other reader of Arrow streams.

    With a connection that has loaded the extension, the SELECT can read its tables too. The options
    are those of a table, and apply to the paths that it names. Nothing runs until a consumer asks,
    and that is when a mistake is reported.
    """
    return Query(sql, parameters, connection, **options)
