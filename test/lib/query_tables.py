"""Parquet files for query_differential.test, each set with an ordinary table of the same values."""

import random
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from expected import sql_values, written_in_full
from filter_tables import Columns

# fmt: off
WORDS = (b"", b"a", b"A", b"ab", b"abc", b"aBc", b"REG AIR", b"a%c", b"a_c", b"a%2Fb", b"x+y%20z",
         b"twelve bytes", b"sixteen bytes ..", b"sixteen bytes ...", "é".encode(),
         "日本語".encode(), b"long, and differs at its end 1", b"long, and differs at its end 2")
# fmt: on
PLAIN_DAYS = (0, -1, 58, 59, 8766, 8797, 9130, 11016, 11017, 19782, -25508, -719162, 2932896)

# What a query that avoids conversions takes each column for. It leaves the others alone.
KINDS = {
    "number": "id small quarter cents flag i8 i32 i64 u32 f32 f64 d9 d18 d18_7 sparse st.n k",
    "text": "word label url city",
    "date": "shipped at ns",
}


class Text(bytes):
    """SQLite's TEXT, which need not be UTF-8."""

    def __repr__(self) -> str:
        return super().__repr__()[1:]


@dataclass(frozen=True)
class Table:
    name: str  # of the folder, and of the ordinary table
    samples: dict[str, list[Any]]  # some of each column's values
    kinds: dict[str, list[str]]


def _declared(kind: pa.DataType, in_full: bool) -> str:
    if pa.types.is_null(kind):
        return ""
    if pa.types.is_temporal(kind):
        return f"TEXT COLLATE parquet_{'time' if pa.types.is_time(kind) else 'timestamp'}"
    if pa.types.is_decimal(kind) and not in_full and (kind.scale or kind.precision <= 18):
        return "REAL" if kind.scale else "INTEGER"
    if pa.types.is_decimal(kind) or pa.types.is_uint64(kind):
        return f"{'TEXT' if in_full else ''} COLLATE parquet_number"
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return "INTEGER"
    if pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return "BLOB"
    return "REAL" if pa.types.is_floating(kind) else "TEXT"


def _values(column: pa.ChunkedArray, in_full: bool) -> list[Any]:
    """TEXT is bytes behind a T and a BLOB behind a B, since Python binds only valid text."""
    if pa.types.is_string(column.type):
        return [v if v is None else b"T" + v for v in column.cast(pa.binary()).to_pylist()]
    return [b"B" + v if isinstance(v, bytes) else v for v in sql_values(column, in_full)]


def _store(database: sqlite3.Connection, name: str, files: dict[str, pa.Table]) -> Table:
    """pyarrow converts the later files to the types of the first."""
    first = next(iter(files))
    for number, (path, table) in enumerate(files.items()):
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(
            table,
            Path(name, path),
            row_group_size=len(table) // 2 + 1,
            use_dictionary=number % 2 == 0,
            store_decimal_as_integer=number % 2 == 1,
            compression="snappy" if len(table) > 1000 else "none",
        )
        in_full = written_in_full(Path(name, first))
        table = table.cast(files[first].schema)
        for key, value in (folder.split("=") for folder in Path(path).parts[:-1]):
            typed = int(value) if value.isdigit() else None if value[0] == "_" else value
            table = table.append_column(key, pa.repeat(typed, len(table)))
        table = table.append_column("_file", pa.repeat(f"{name}/{path}", len(table)))
        if "st" in table.column_names:
            leaves = table.select(["st"]).flatten()
            for leaf in leaves.column_names:
                table = table.append_column(leaf, leaves[leaf])
        if number == 0:
            declared = [f'"{f.name}" {_declared(f.type, f.name in in_full)}' for f in table.schema]
            database.execute(f"CREATE TABLE {name} ({', '.join(declared)})")
        cells = ", ".join(
            f"CASE WHEN typeof(?{i}) != 'blob' THEN ?{i} WHEN ?{i} < x'54' THEN substr(?{i}, 2)"
            f" ELSE CAST(substr(?{i}, 2) AS TEXT) END"
            for i in range(1, len(declared) + 1)
        )
        rows = zip(*(_values(table[n], n in in_full) for n in table.column_names), strict=True)
        database.executemany(f"INSERT INTO {name} VALUES ({cells})", rows)
    cursor = database.execute(f"SELECT * FROM {name} LIMIT 200")
    names = [entry[0] for entry in cursor.description]
    samples = dict(zip(names, map(list, zip(*cursor, strict=True)), strict=True))
    kinds = {kind: [n for n in text.split() if n in samples] for kind, text in KINDS.items()}
    return Table(name, samples, kinds)


def _plain(columns: Columns) -> dict[str, pa.Array]:
    micros = [day * 86400 * 10**6 + part for day in PLAIN_DAYS for part in (0, 45296789000)]
    return {
        "small": columns.of(range(-2, 4), pa.int32()),
        "quarter": columns.of([n / 4 for n in range(-6, 12)], pa.float64()),
        "cents": columns.of([n / 100 for n in range(1, 10**6, 7919)], pa.float64(), nulls=0),
        "label": columns.texts(WORDS),
        "shipped": columns.of(PLAIN_DAYS, pa.int32()).view(pa.date32()),
        "at": columns.of(micros, pa.timestamp("us")),
    }


def _with(table: pa.Table, more: dict[str, pa.Array]) -> pa.Table:
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **more})


def small_tables(database: sqlite3.Connection, seed: int) -> list[Table]:
    rng = random.Random(seed)

    def every_type(rows: int) -> pa.Table:
        columns = Columns(rng.getrandbits(32), rows)
        return _with(columns.every_type(), _plain(columns))

    def drifting(turn: int) -> pa.Table:
        columns = Columns(rng.getrandbits(32), 8)
        return _with(columns.drifting(turn), _plain(columns))

    def hive() -> dict[str, pa.Table]:
        """A decimal is refused if it is too wide for the type that the first file gave it."""
        first, second = every_type(20), every_type(20)
        for place, field in enumerate(first.schema):
            if pa.types.is_decimal(field.type):
                second = second.set_column(place, field, first[place][::-1])
        null = "__HIVE_DEFAULT_PARTITION__"
        return {"k=1/city=Oslo/0.parquet": first, f"k=20/city={null}/0.parquet": second}

    return [
        _store(database, "single", {"0.parquet": every_type(70)}),
        _store(database, "hive", hive()),
        _store(database, "drift", {f"{turn}.parquet": drifting(turn) for turn in range(4)}),
    ]


def large_table(database: sqlite3.Connection, seed: int, rows: int) -> Table:
    """`id` and `word` have nearly as many values as there are rows."""
    generator = np.random.default_rng(seed)
    columns = Columns(seed, 2000)
    pool = _with(columns.every_type().select(["i64", "s", "url"]), _plain(columns))

    def part() -> pa.Table:
        count = rows // 2
        drawn = {
            n: pool[n].take(generator.integers(0, len(pool), count)) for n in pool.schema.names
        }
        words = [f"w{n}x" * (1 + n % 4) for n in generator.integers(0, rows, count).tolist()]
        return pa.table({"id": generator.integers(0, rows, count), "word": words, **drawn})

    return _store(database, "large", {"0.parquet": part(), "1.parquet": part()})
