"""The tables that random SELECTs read. They have the columns of statement_tables.py, and keys whose
range grows with the tables, so that joins find matches at any size."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from sqlite_library import Value
from statement_generator import alike, literal
from statement_tables import AMOUNTS, COLUMNS, EXPRESSION, ORDINARY, VALUES, cells, some

SMALL, MEDIUM, LARGE = 12, 1500, 20000  # the rows of `p`. The last spills from a budget of 1 MB

# `p` and `u` are files, and `r` is a folder. `z` is a file with no rows, `q` is a query table over
# `p`, and `o` is an ordinary table. `id` is unique and ascends, and `k` and `name` are skewed.
SCHEMAS = {
    "p": ("id", "k", "j", "name", "half", "i", "f", "s", "w", "day", "at", "flag"),
    "r": ("id", "k", "name", "i", "s", "b", "cents", "day", "clock", "amount"),
    "u": ("id", "j", "name", "half", "f", "w", "at"),
    "z": ("id", "k", "s", "day"),
    "q": ("id", "k", "s", "e"),
    "o": ("id", "k", *ORDINARY),
}
PATHS = {"p": "p.parquet", "r": "r", "u": "u.parquet", "z": "z.parquet"}
KEYS = {"k": pa.int64(), "j": pa.int32(), "name": pa.string(), "half": pa.float64()}
DECLARED = {
    **{"id": "INTEGER", "k": "INTEGER", "j": "INTEGER", "name": "TEXT", "half": "REAL", "e": ""},
    **{column.name: column.declared for column in COLUMNS},
    **{name: declared for name, (declared, _) in ORDINARY.items()},
}
_STORED = {column.name: column for column in COLUMNS}
_QUERY = f"SELECT id, k, s, {EXPRESSION} AS e FROM"


def _key(column: str, number: int) -> Value:
    if column == "name":
        return f"key {number}" if number % 3 else f"a key that is too long for one word: {number}"
    return number / 2 if column == "half" else number


def _create(name: str, rows: list[tuple[Value, ...]]) -> list[str]:
    columns = ", ".join(f"{column} {DECLARED[column]}" for column in SCHEMAS[name])
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    return [f"CREATE TEMP TABLE {name}({columns})"] + [
        f"INSERT INTO {name} VALUES {values}"
    ] * bool(rows)


class Tables:
    """Writes the files into `folder`. `ours` and `reference` are the statements that create the
    tables: the second makes ordinary tables of the same rows."""

    def __init__(self, folder: Path, seed: str, size: int, encoding: str = "UTF-8") -> None:
        self.folder, self.size, self.encoding = folder, size, encoding
        self.random = random.Random(seed)
        self.key_count = size // 2
        numbers = (1, 2, 3, size // 4, size // 3 + 1)
        keys = {name: [_key(name, number) for number in numbers] for name in ("id", *KEYS)}
        self.values = {**VALUES, **keys}  # what each column is compared with
        self.alike = alike(self.values)

        ordinary = _create("o", list(zip(*self._ordinary_columns(size // 2), strict=True)))
        self.ours, self.reference = [*ordinary, *self._indexes("o")], list(ordinary)
        few = self.random.choice((1, 2, 5, 5, 7)) if size == SMALL else size // 2
        (folder / "r").mkdir(parents=True)
        for name, count in {"p": size, "r": size * 3 // 4, "u": few, "z": 0}.items():
            table = pa.table({column: self._column(column, count) for column in SCHEMAS[name]})
            self._write(table, folder / PATHS[name])
            module = f"parquet_gpu({self.path(name)})"
            self.ours.append(f"CREATE VIRTUAL TABLE temp.{name} USING {module}")
            self.reference += _create(name, list(zip(*map(cells, table.columns), strict=True)))
        module = f"parquet_gpu_query({_QUERY} {self.path('p')})"
        self.ours.append(f"CREATE VIRTUAL TABLE temp.q USING {module}")
        self.reference += [*_create("q", []), f"INSERT INTO q {_QUERY} p"]
        self.reference += [sql for name in SCHEMAS for sql in self._indexes(name)]

    def path(self, name: str) -> str:
        return literal(str(self.folder / PATHS[name]))

    def _indexes(self, name: str) -> list[str]:
        """Without them SQLite would take minutes over a join of the larger tables."""
        keys = [key for key in SCHEMAS[name] if key in ("id", *KEYS) and self.size > SMALL]
        return [f"CREATE INDEX {name}_{key} ON {name}({key})" for key in keys]

    def _keys(self, column: str, count: int) -> list[Value]:
        hot_share = (0.25 if self.size == SMALL else 100 / self.size) * (column in ("k", "name"))
        numbers = some(self.random, range(self.key_count * (1 + (column == "half"))), count)
        numbers = [2 if self.random.random() < hot_share else number for number in numbers]
        return [None if number is None else _key(column, number) for number in numbers]

    def _ordinary_columns(self, count: int) -> list:
        others = [some(self.random, VALUES[name], count) for name in ORDINARY]
        return [range(1, count + 1), self._keys("k", count), *others]

    def _column(self, column: str, count: int) -> pa.Array:
        if column == "id":
            return pa.array(range(1, count + 1), pa.int64())
        if column in KEYS:
            return pa.array(self._keys(column, count), KEYS[column])
        values = some(self.random, _STORED[column].stored, count)
        if column == "amount":
            values[0] = AMOUNTS[0]  # which makes the column text
        return pa.array(values, _STORED[column].kind)

    def _write(self, table: pa.Table, path: Path) -> None:
        parts = {path: table}
        if path.is_dir():
            cut = len(table) // 3
            parts = {path / "a.parquet": table[:cut], path / "b.parquet": table[cut:]}
        for file, part in parts.items():
            pq.write_table(
                part,
                file,
                row_group_size=len(part) // self.random.choice((1, 2, 3)) + 1,
                use_dictionary=self.random.random() < 0.6,
                compression=self.random.choice(("none", "snappy")),
            )
