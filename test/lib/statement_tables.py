"""The small tables that random statements read: as Parquet files, and as ordinary tables of the
same rows. To try another kind of column, add it to COLUMNS."""

import datetime as dt
import random
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from expected import sql_values
from sqlite_library import Connection, Value


@dataclass(frozen=True)
class Column:
    name: str
    declared: str  # in the ordinary table, with any COLLATE
    kind: pa.DataType
    stored: tuple[Any, ...]  # what a file may hold, besides NULL
    others: tuple[Value, ...] = ()  # more that it is compared with

    def values(self) -> list[Value]:
        return [*cells(pa.array(self.stored, self.kind)), *self.others]


def cells(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    return sql_values(array, in_full=array.type == pa.decimal128(38, 2))


WORDS = ("abc", "ABC", "abc ", "b", "", "5", "05", "5.0", "2.5", "1", "é", "a%c")
SERIALS = (str(10**19 + 1), str(10**19 + 2))  # one REAL
DAYS = (dt.date(2024, 1, 1), dt.date(2024, 1, 2), dt.date(1969, 12, 31))
MOMENTS = (dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, 10), dt.datetime(2024, 1, 2, 0, 0, 1))
CLOCKS = (dt.time(0), dt.time(10), dt.time(10, 0, 0, 250000))
AMOUNTS = tuple(map(Decimal, ("12345678901234567.01", "-1", "2.50", "5", "10")))
SPELLINGS = ("2024-01", "2024-01-01T10:00", "2024-01-01 10:00:00.000", "2024-01-01 00:00:00Z", 2024)

COLUMNS = (
    Column("i", "INTEGER", pa.int64(), (0, 1, 2, 5, -1, 2**53 + 1), ("5", " 5 ", "5x", 2.5, 5.0)),
    Column("f", "REAL", pa.float64(), (0.0, 1.0, 2.5, 5.0, 2.0**53), ("2.5", 5, 2**53 + 1)),
    Column("s", "TEXT", pa.string(), WORDS, (5, 5.0, 2.5, "Abc", b"abc")),
    Column("w", "TEXT", pa.string(), (*WORDS[:6], *SERIALS), (5, "B")),
    Column("b", "BLOB", pa.binary(), (b"abc", b"5", b""), ("abc", 5)),
    Column("flag", "INTEGER", pa.bool_(), (False, True)),
    Column("cents", "REAL", pa.decimal128(9, 2), (Decimal("2.50"), Decimal(5), Decimal("0.10"))),
    Column("day", "TEXT COLLATE parquet_timestamp", pa.date32(), DAYS, SPELLINGS),
    Column("at", "TEXT COLLATE parquet_timestamp", pa.timestamp("us"), MOMENTS, SPELLINGS),
    Column(
        "clock", "TEXT COLLATE parquet_time", pa.time32("ms"), CLOCKS, ("10:00", "10", "00:00Z")
    ),
    Column("amount", "TEXT COLLATE parquet_number", pa.decimal128(38, 2), AMOUNTS, (5, 2.5, "5")),
)

# The table `o` is an ordinary one on both sides. Each column takes values like those of another.
ORDINARY = {
    "n": ("INTEGER", "i"),
    "x": ("REAL", "f"),
    "t": ("TEXT", "s"),
    "folded": ("TEXT COLLATE NOCASE", "s"),
    "trimmed": ("TEXT COLLATE RTRIM", "w"),
    "loose": ("", "s"),
    "mixed": ("NUMERIC", "s"),
    "stamp": ("TEXT", "at"),
}

VALUES = {column.name: column.values() for column in COLUMNS}
VALUES |= {name: VALUES[like] for name, (_, like) in ORDINARY.items()}
VALUES |= {"id": [1, 2, 3, 5], "e": VALUES["s"]}

# Each table's columns. `id` is unique. `p` is a file, `r` a folder, and `q` is a query on `p`.
_NAMES = ["id", *(column.name for column in COLUMNS)]
TABLES = {"p": _NAMES, "r": _NAMES, "q": [*_NAMES, "e"], "o": ["id", *ORDINARY]}
EXPRESSION = "coalesce(w, i)"  # the column `e`, which has no affinity


def some(pick: random.Random, values: Any, count: int) -> list[Any]:
    return [None if pick.random() < 0.15 else pick.choice(values) for _ in range(count)]


class Tables:
    """Writes the files into `folder`."""

    def __init__(self, folder: Path, seed: str) -> None:
        self.folder = folder
        self.random = random.Random(seed)
        self.files = {"p": self._random_table(9), "r": self._random_table(6)}
        (folder / "r").mkdir(parents=True)
        pq.write_table(self.files["p"], folder / "p.parquet", row_group_size=5)
        pq.write_table(self.files["r"][:3], folder / "r/a.parquet", use_dictionary=False)
        pq.write_table(self.files["r"][3:], folder / "r/b.parquet")
        columns = [some(self.random, VALUES[name], 6) for name in ORDINARY]
        self.ordinary_rows = list(zip(range(1, 7), *columns, strict=True))

    def _random_table(self, count: int) -> pa.Table:
        arrays = {c.name: pa.array(some(self.random, c.stored, count), c.kind) for c in COLUMNS}
        amounts = [AMOUNTS[0], *arrays["amount"].to_pylist()[1:]]  # which makes the column text
        arrays["amount"] = pa.array(amounts, arrays["amount"].type)
        return pa.table({"id": range(1, count + 1), **arrays})

    def _create_ordinary(self, db: Connection) -> None:
        declared = {name: kind for name, (kind, _) in ORDINARY.items()}
        create_table(db, "o", declared, self.ordinary_rows)

    def create_virtual(self, db: Connection) -> None:
        self._create_ordinary(db)
        file = f"'{self.folder}/p.parquet'"
        db.run(f"CREATE VIRTUAL TABLE temp.p USING parquet_gpu({file})")
        db.run(f"CREATE VIRTUAL TABLE temp.r USING parquet_gpu('{self.folder}/r')")
        query = f"SELECT *, {EXPRESSION} AS e FROM {file}"
        db.run(f"CREATE VIRTUAL TABLE temp.q USING parquet_gpu_query({query})")

    def create_reference(self, db: Connection) -> None:
        self._create_ordinary(db)
        declared = {column.name: column.declared for column in COLUMNS}
        for name, table in self.files.items():
            create_table(db, name, declared, list(zip(*map(cells, table.columns), strict=True)))
        create_table(db, "q", {**declared, "e": ""}, [])
        db.run(f"INSERT INTO q SELECT *, {EXPRESSION} FROM p")


def create_table(db: Connection, name: str, declared: dict[str, str], rows: list[Any]) -> None:
    columns = ", ".join(f"{column} {kind}" for column, kind in declared.items())
    db.run(f"CREATE TEMP TABLE {name}(id INTEGER, {columns})")
    for row in rows:
        db.run(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
