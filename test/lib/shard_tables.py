"""A folder of sales in uneven files and a small table of shops, with the same rows in SQLite."""

import math
import os
import random
import sqlite3

import pyarrow as pa
import pyarrow.parquet as pq

FILE_ROWS = (900, 0, 150, 400, 400, 30, 700)
SALES = pa.schema(
    {"id": pa.int64(), "shop": pa.int32(), "item": pa.string(), "price": pa.float64()}
)


def write_folder(folder: str, tables: list[pa.Table]) -> None:
    os.mkdir(folder)
    for number, table in enumerate(tables):
        pq.write_table(table, f"{folder}/{number}.parquet", row_group_size=500)


class ExactSum:
    def __init__(self) -> None:
        self.values: list[float] = []

    def step(self, value: float | None) -> None:
        self.values += [value] * (value is not None)

    def finalize(self) -> float:
        return math.fsum(self.values)


def make() -> sqlite3.Connection:
    """Writes 'sales/' and 'shops.parquet'. The connection has ordinary tables of those names, and
    its total() is exact."""
    draw = random.Random(20).choice
    sales = [
        (
            i,
            draw([None, *range(12)]),
            draw([None, "Tea", "tea", "a name that is longer than a word", f"item {i % 500}"]),
            draw([None, 0.1, -1e17, 1e17, i / 7]),
        )
        for i in range(sum(FILE_ROWS))
    ]
    shops = [(shop, f"town {shop % 4}") for shop in range(2, 15)]
    table = pa.table(list(zip(*sales, strict=True)), schema=SALES)
    write_folder("sales", [table.slice(sum(FILE_ROWS[:i]), n) for i, n in enumerate(FILE_ROWS)])
    pq.write_table(pa.table(list(zip(*shops, strict=True)), ["shop", "town"]), "shops.parquet")
    plain = sqlite3.connect(":memory:")
    plain.create_aggregate("total", 1, ExactSum)
    plain.execute("CREATE TABLE 'sales/'(id INTEGER, shop INTEGER, item TEXT, price REAL)")
    plain.execute("CREATE TABLE 'shops.parquet'(shop INTEGER, town TEXT)")
    plain.executemany("INSERT INTO 'sales/' VALUES (?, ?, ?, ?)", sales)
    plain.executemany("INSERT INTO 'shops.parquet' VALUES (?, ?)", shops)
    return plain


def rows(table: pa.Table) -> list[tuple]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))
