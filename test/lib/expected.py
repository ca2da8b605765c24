"""What the extension should return, as an ordinary SQLite database that cases.tcl compares with.

The values follow docs/values.md, and are worked out with pyarrow and Python's own library alone.

    with Cases() as cases:                      # writes expected.db
        cases.expect_table("one", table)        # one.parquet holds this pyarrow table
        cases.expect_error("two", "column *")   # two.parquet fails with these words
"""

import datetime
import json
import math
import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def date_text(days: int) -> str:
    # The calendar repeats every 400 years, which brings any day within reach of datetime.
    cycles, day = divmod(days, 146097)
    date = datetime.date(1970, 1, 1) + datetime.timedelta(day)
    year = date.year + 400 * cycles
    return f"{'-' if year < 0 else ''}{abs(year):04}-{date.month:02}-{date.day:02}"


def time_text(ticks: int, unit: str) -> str:
    seconds, fraction = divmod(ticks, 10 ** _DIGITS[unit])
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:0{_DIGITS[unit]}}".rstrip("0") if fraction else text


def timestamp_text(ticks: int, unit: str) -> str:
    days, rest = divmod(ticks, 86400 * 10 ** _DIGITS[unit])
    return f"{date_text(days)} {time_text(rest, unit)}"


def _whole(number: int) -> int | str:
    return number if -(2**63) <= number < 2**63 else str(number)


def _each(convert: Any, values: Sequence[Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def _python_values(array: pa.Array) -> list[Any]:
    """A flat array's values, with those that JSON and SQL both take as text already spelt."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        values = _python_values(array.storage)
        is_uuid = kind.extension_name == "arrow.uuid"
        return _each(lambda value: str(uuid.UUID(bytes=value)), values) if is_uuid else values
    if pa.types.is_dictionary(kind):
        return _python_values(array.dictionary_decode())
    if pa.types.is_floating(kind):
        numbers = array.to_numpy(zero_copy_only=False).tolist()  # a null becomes NaN
        return [None if math.isnan(number) else number for number in numbers]
    if not pa.types.is_temporal(kind):
        return list(array.to_pylist())
    ticks = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    if pa.types.is_date32(kind):
        return _each(date_text, ticks)
    spell = timestamp_text if pa.types.is_timestamp(kind) else time_text
    return _each(lambda value: spell(value, kind.unit), ticks)


def _json_scalar(value: Any) -> str:
    if isinstance(value, bytes):
        return f'"{value.hex().upper()}"'
    if isinstance(value, float) and math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    if value is None or isinstance(value, str | int | float):
        return json.dumps(value, ensure_ascii=False)
    return format(value, "f")


def _json_texts(array: pa.Array) -> list[str]:
    kind = array.type
    if not pa.types.is_nested(kind):
        return [_json_scalar(value) for value in _python_values(array)]
    if pa.types.is_struct(kind):
        members = [
            [f"{_json_scalar(field.name)}:{text}" for text in _json_texts(array.field(i))]
            for i, field in enumerate(kind)
        ]
        texts = ["{" + ",".join(row) + "}" for row in zip(*members, strict=True)]
    else:
        if pa.types.is_map(kind):
            keys = [k if k[0] == '"' else _json_scalar(k) for k in _json_texts(array.keys)]
            items = [f"{k}:{v}" for k, v in zip(keys, _json_texts(array.items), strict=True)]
        else:
            items = _json_texts(array.values)
        first, last = "{}" if pa.types.is_map(kind) else "[]"
        offsets = array.offsets.to_pylist()
        texts = [
            first + ",".join(items[offsets[i] : offsets[i + 1]]) + last for i in range(len(array))
        ]
    valid = array.is_valid().to_pylist()
    return [text if present else "null" for text, present in zip(texts, valid, strict=True)]


def _padded(text: str, unit: str) -> str:
    whole, _, fraction = text.partition(".")
    return f"{whole}.{fraction:0<{_DIGITS[unit]}}"


def sql_values(array: pa.Array | pa.ChunkedArray, in_full: bool = False) -> list[Any]:
    """A column's SQL values: None, int, float, str or bytes. See written_in_full()."""
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in sql_values(chunk, in_full)]
    kind = array.type
    if pa.types.is_nested(kind):
        return [None if text == "null" else text for text in _json_texts(array)]
    values = _python_values(array)
    if in_full and pa.types.is_timestamp(kind):
        return _each(lambda text: _padded(text, kind.unit), values)
    if in_full:
        return _each(lambda value: format(value, "f"), values)
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return _each(float, values)
    if pa.types.is_decimal(kind) or pa.types.is_uint64(kind) or pa.types.is_boolean(kind):
        return _each(lambda value: _whole(int(value)), values)
    return values


def _shows_need(values: pa.ChunkedArray) -> bool:
    bounds = [bound for bound in pc.min_max(values).values() if bound.is_valid]
    if pa.types.is_timestamp(values.type):
        return any(bound.value % 10 ** _DIGITS[values.type.unit] for bound in bounds)
    if values.type.scale == 0:
        return any(bound.as_py() < -(2**63) for bound in bounds)
    return any(abs(bound.as_py()) >= 10**13 for bound in bounds)


def written_in_full(path: str | Path) -> set[str]:
    """The columns of a table's first file that have all their digits: timestamps whose bounds show
    a fraction, and decimals whose bounds, or else first row group, show a large value."""
    file = pq.ParquetFile(path)
    places = {file.schema.column(i).path: i for i in range(len(file.schema))}
    names = set()
    for field in file.schema_arrow:
        is_decimal = pa.types.is_decimal(field.type)
        if not is_decimal and not pa.types.is_timestamp(field.type):
            continue
        for group in range(file.num_row_groups):
            statistics = file.metadata.row_group(group).column(places[field.name]).statistics
            is_seen = (statistics and statistics.has_min_max) or (is_decimal and group == 0)
            if is_seen and _shows_need(file.read_row_group(group, [field.name]).column(0)):
                names.add(field.name)
    return names


def sql_columns(table: pa.Table, path: str | Path | None = None) -> dict[str, list[Any]]:
    """`path` is the file that holds the table, where it may have columns written in full."""
    in_full = written_in_full(path) if path else set()
    return {name: sql_values(table[name], name in in_full) for name in table.column_names}


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def save(database: sqlite3.Connection, name: str, columns: Mapping[str, Sequence[Any]]) -> None:
    """The columns are declared without a type, so that SQLite converts nothing."""
    database.execute(f"CREATE TABLE {_quote(name)} ({', '.join(map(_quote, columns))})")
    database.executemany(
        f"INSERT INTO {_quote(name)} VALUES ({', '.join('?' * len(columns))})",
        zip(*columns.values(), strict=True),
    )


class Cases:
    """A list of files, each with the rows or the error that it should give. A case's file is
    NAME.parquet unless `file` says otherwise, and its rows are kept in the table NAME."""

    def __init__(self, path: str = "expected.db") -> None:
        Path(path).unlink(missing_ok=True)
        self.database = sqlite3.connect(path)
        self.database.execute("PRAGMA synchronous = OFF")
        self.database.execute("CREATE TABLE cases (name UNIQUE, file, options, error)")

    def __enter__(self) -> "Cases":
        return self

    def __exit__(self, *_: object) -> None:
        self.database.commit()
        self.database.close()

    def _add(self, name: str, file: str | None, options: str, error: str | None) -> None:
        row = (name, file or f"{name}.parquet", options, error)
        self.database.execute("INSERT INTO cases VALUES (?, ?, ?, ?)", row)

    def expect_rows(
        self,
        name: str,
        columns: Mapping[str, Sequence[Any]],
        *,
        file: str | None = None,
        options: str = "",
        confirm: bool = True,
    ) -> None:
        """`columns` holds SQL values. With `confirm`, pyarrow must find the same in the file."""
        if confirm:
            path = file or f"{name}.parquet"
            found = sql_columns(pq.ParquetFile(path).read(), path)
            if found != {key: list(values) for key, values in columns.items()}:
                raise AssertionError(f"{name}: pyarrow reads other values")
        self._add(name, file, options, None)
        save(self.database, name, columns)

    def expect_table(
        self, name: str, table: pa.Table, *, file: str | None = None, options: str = ""
    ) -> None:
        has_choice = any(
            pa.types.is_decimal(t) or pa.types.is_timestamp(t) for t in table.schema.types
        )
        path = (file or f"{name}.parquet") if has_choice else None
        self.expect_rows(name, sql_columns(table, path), file=file, options=options, confirm=False)

    def expect_error(
        self, name: str, error: str, *, file: str | None = None, options: str = ""
    ) -> None:
        """`error` is the message after "PATH: ", as a pattern for Tcl's `string match`."""
        self._add(name, file, options, error)
