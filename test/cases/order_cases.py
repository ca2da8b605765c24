"""Random statements whose ORDER BY, GROUP BY, DISTINCT or max() a table takes over. Each must give
the rows of an ordinary table, in the same order, ties included."""

import datetime
import decimal
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from sqlite_library import Connection, Library

ROWS_IN_FILE = 2500
FILE_COUNT = 3
COLUMNS = ("i", "few", "f", "s", "w", "d", "at", "wide", "cents", "b", "raw", "rising", "p", "list")
FEW = ("few", "w", "b", "p", "raw", "list")
CONDITIONS = (
    "few > 1",
    "few = ?1",
    "rising >= ?1",
    "rising BETWEEN 900 AND 5200",
    "w IN ('a', 'B')",
    "w LIKE '%b%'",
    "w = 'A' COLLATE NOCASE",
    "f IS NOT NULL",
    "d < '2003-01-01'",
    "list > '[3]'",
    "wide > '11529215046068480'",
    "p != 1",
    "rowid % 7 = 3",
    "rowid > 100 AND few IS NOT 2",
    "rising % 1500 = 1499",
    "_file LIKE '%p=2%'",
    "rising > 6000 AND _file > ''",
    "url_decode(s) LIKE '% %'",
)


def write_files(folder: str) -> None:
    """They have nulls, NaNs, many ties, and a column that rises from one row group to the next."""
    chance = random.Random(5)
    reals = [float("nan"), float("inf"), 0.1, 0.7]
    start = datetime.datetime(2000, 1, 1)

    def some(make):
        return [None if chance.random() < 0.02 else make() for _ in range(ROWS_IN_FILE)]

    def text():
        return chance.choice(["", "a%20", "B", "a long shared start ", "\u0100"])

    def amount(least):
        return decimal.Decimal(least + chance.randrange(3000)) / 100

    for number in range(FILE_COUNT):
        rising = range(number * ROWS_IN_FILE, (number + 1) * ROWS_IN_FILE)
        table = {
            "i": some(lambda: chance.randrange(-(2**62), 2**62)),
            "few": pa.array(some(lambda: chance.randrange(4)), pa.int32()),
            "f": some(lambda: chance.choice([chance.gauss(0, 9)] * 40 + reals)),
            "s": some(lambda: text() + str(chance.randrange(999))),
            "w": some(lambda: chance.choice(["a", "A", "B", "ab", "\u0100", "\U0001f600", ""])),
            "d": some(lambda: start.date() + datetime.timedelta(chance.randrange(3000))),
            "at": some(lambda: start + datetime.timedelta(seconds=chance.randrange(9000) / 4)),
            "wide": pa.array(some(lambda: amount(2**60)), pa.decimal128(20, 2)),
            "cents": pa.array(some(lambda: amount(-1500)), pa.decimal128(9, 2)),
            "b": some(lambda: chance.random() < 0.5),
            "raw": some(lambda: bytes([chance.randrange(1, 5)]) * chance.randrange(3)),
            "rising": [row // 3 * 3 + 2 for row in rising],
            "list": some(lambda: [chance.randrange(9)]),
        }
        path = Path(folder, f"p={number}")
        path.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), path / "a.parquet", row_group_size=1000)


def statement(chance: random.Random) -> str:
    """{} is the table."""

    def terms(names):
        return ", ".join(name + chance.choice(("", " DESC")) for name in names)

    conditions = chance.sample(CONDITIONS, chance.choice((0, 0, 1, 1, 2)))
    source = "{}" + (" WHERE " + " AND ".join(conditions) if conditions else "")
    keys = chance.sample((*COLUMNS, *FEW, "rowid"), chance.choice((1, 1, 2, 3)))
    few = chance.sample(FEW, chance.choice((1, 2))) + ["rising"] * (chance.random() < 0.2)
    listed = ", ".join(few)
    other = chance.choice((*COLUMNS, "_file", "url_decode(s)"))
    limit = chance.choice(("1", "1", "7", "?1", "5 OFFSET 1100", "30 OFFSET ?1", "2000"))
    return chance.choice(
        (
            f"SELECT rowid, {other} FROM {source} ORDER BY {terms(keys)} LIMIT {limit}",
            f"SELECT rowid, * FROM {source} ORDER BY {terms(keys)} LIMIT {limit}",
            f"SELECT rowid, {other} FROM {source} ORDER BY {terms(keys)}",
            f"SELECT max({keys[0]}) FROM {source}",
            f"SELECT max({keys[0]}), {other} FROM (SELECT rowid, *, _file FROM {source})"
            f" WHERE {keys[0]} NOT NULL",
            f"SELECT {listed}, sum(cents), group_concat(few) FROM {source} GROUP BY {listed}",
            f"SELECT count(DISTINCT {other}) FROM {source} GROUP BY {listed} ORDER BY {terms(few)}",
            f"SELECT DISTINCT {listed} FROM {source}",
            f"SELECT DISTINCT {listed} FROM {source} LIMIT {limit}",
            f"SELECT DISTINCT {listed} FROM {source} ORDER BY {terms(few)}",
            f"SELECT DISTINCT {listed}, {keys[0]} FROM {source} ORDER BY {terms(keys[:1])}",
            f"SELECT sum(few) OVER (PARTITION BY {listed} ORDER BY rising) FROM {source}",
            f"SELECT (SELECT rowid FROM (SELECT rowid, * FROM {source}) WHERE few = n % 5"
            f" ORDER BY {terms(keys)} LIMIT 1 OFFSET 2) FROM o",
            f"SELECT n, t.rowid FROM o CROSS JOIN {source.replace('{}', '{} t')}"
            f" ORDER BY {terms(keys)} LIMIT 40".replace(" rowid", " t.rowid"),
        )
    )


def compare(extension: str, path: str, device: str, folder: str, count: str) -> None:
    """Prints each statement that differs, and then how many had rows."""
    library = Library(path)
    with_rows = 0
    for encoding, memory in (("UTF-8", "1GB"), ("UTF-8", "1MB"), ("UTF-16le", "1GB")):
        db = Connection(library, extension)
        db.run(f"PRAGMA encoding = '{encoding}'")
        db.run("PRAGMA automatic_index = 0")
        db.run(f"CREATE VIRTUAL TABLE temp.ours USING parquet_gpu('{folder}', device={device})")
        collations = {"d": "timestamp", "at": "timestamp", "wide": "number"}
        declared = [
            f"{name.decode()} {kind.decode()} COLLATE "
            + (f"parquet_{collations[name.decode()]}" if name.decode() in collations else "BINARY")
            for (_, name), (_, kind) in db.run("SELECT name, type FROM pragma_table_info('ours')")
        ]
        names = ", ".join(each.split()[0] for each in declared)
        db.run(f"CREATE TABLE copy ({', '.join(declared)}, _file TEXT)")
        db.run(f"INSERT INTO copy (rowid, {names}, _file) SELECT rowid, *, _file FROM ours")
        db.run("CREATE TABLE o AS SELECT value AS n FROM json_each('[1, 2, 3, 4, 5, 6, 7, 8]')")
        db.run(f"SELECT parquet_gpu_config('host_memory', '{memory}')")
        chance = random.Random(f"{library.version}{encoding}{memory}")
        for _ in range(int(count)):
            sql = statement(chance).replace("rowid, *", f"rowid, {names}")
            if library.version_number < 3038000:  # it scans once for each item of a list
                sql = sql.replace("w IN", "+w IN")
            parameters = (chance.randrange(4),) * ("?1" in sql)
            got = db.ask(sql.format("ours"), parameters)
            expected = db.run(sql.format("copy"), parameters)
            with_rows += len(expected) > 0
            if got != expected:
                print(f"{encoding}, {memory}: {sql} with {parameters}: {str(got)[:200]}")
        db.close()
    print(with_rows)
