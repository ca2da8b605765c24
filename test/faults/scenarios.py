"""Small files, scripts that between them use every part of the extension, and their right rows.

The rows come from ordinary SQLite tables that hold the same values, or from Python.
"""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsst_writer
import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
import records

DATA = Path(__file__).resolve().parents[2] / "data"
HOST = "sqlite memory read open thread"
GPU = "pinned device call launch ruin"
STARTING = "hidden old occupied"
SMALL = {"PARQUET_GPU_HOST_MEMORY": "1MB"}


@dataclass
class Scenario:
    name: str
    script: str
    rows: Iterable[Iterable[Any]]
    cpu: str = HOST  # the kinds of fault for each value of `device`; each must strike
    gpu: str = ""
    auto: str = ""
    environment: dict[str, str] = field(default_factory=dict)


def compact(value: Any) -> str | None:
    return None if value is None else json.dumps(value, separators=(",", ":"))


def bulk(select: str) -> str:
    quoted = select.replace("'", "''")
    return f"parquet_gpu_query('{quoted}')"


def write_variant() -> None:
    """The object {"a": 1}, and the array [true]."""
    parts = [pb.leaf(name, pb.BYTE_ARRAY, pb.REQUIRED) for name in ("metadata", "value")]
    column = pb.group("v", parts, pb.OPTIONAL, logicalType={"VARIANT": {}})
    keys = bytes([1, 1, 0, 1]) + b"a"
    values = [bytes([2, 1, 0, 0, 2, 12, 1]), bytes([3, 1, 0, 1, 4])]
    records.write("variant", column, [(keys, value) for value in values])


def write_database(path: str, tables: dict[str, str]) -> None:
    """A database that holds virtual tables, made without the extension as a stranger's is."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA writable_schema=ON")
        for name, module in tables.items():
            sql = f"CREATE VIRTUAL TABLE {name} USING {module}"
            database.execute(
                "INSERT INTO sqlite_master VALUES ('table', ?, ?, 0, ?)", (name, name, sql)
            )


def make() -> list[Scenario]:
    """Writes the files into the working directory."""
    plain = sqlite3.connect(":memory:")
    plain.create_function("url_decode", 1, unquote)

    def write(name: str, columns: dict[str, Any], **options: Any) -> pa.Table:
        table = pa.table(columns)
        pq.write_table(table, f"{name}.parquet", **options)
        plain.execute(f"CREATE TABLE '{name}.parquet'({', '.join(columns)})")
        marks = ", ".join("?" * len(columns))
        rows = zip(*columns.values(), strict=True)
        plain.executemany(f"INSERT INTO '{name}.parquet' VALUES({marks})", rows)
        return table

    def same(name: str, script: str, **more: Any) -> Scenario:
        return Scenario(name, script, plain.execute(script).fetchall(), **more)

    def query(name: str, select: str, outer: str, **more: Any) -> Scenario:
        rows = plain.execute(outer.replace("@", f"({select})")).fetchall()
        return Scenario(name, outer.replace("@", bulk(select)), rows, **more)

    ids = range(60)
    flat = write(
        "flat",
        {
            "id": list(ids),
            "url": [f"a%20{i % 7}" for i in ids],
            "few": [i % 4 if i % 9 else None for i in ids],
            "price": [i * 37 % 60 + 0.5 for i in ids],
        },
        row_group_size=30,
        write_page_index=True,
        write_page_checksum=True,
    )
    wide = range(3000)
    write(
        "large",
        {"id": list(wide), "word": [f"{i * 7 % 3000:0200}" for i in wide]},
        row_group_size=1500,
        data_page_size=50_000,
        write_batch_size=250,
        use_dictionary=False,
        compression="none",
    )
    write(
        "long", {"id": range(12), "word": [f"{i % 8:070000}" for i in range(12)]}, row_group_size=4
    )
    codecs = ["zstd", "gzip", "brotli", "lz4"]
    by_codec = {name: [name * 20] * 3 for name in codecs}
    write("codecs", by_codec, compression={name: name for name in codecs})
    write("codes", {"code": [i // 1000 for i in range(5001)]})
    write("broad", {f"c{i}": [i] for i in range(130)})
    for part in range(3):
        os.makedirs(f"hive/part={part}")
        pq.write_table(flat.slice(2 * part, 2), f"hive/part={part}/0.parquet")
    os.makedirs("linked/metadata")
    os.symlink("../hive", "linked/all")
    os.symlink("../hive/part=1", "linked/latest")
    os.symlink("all/part=2/0.parquet", "linked/z.parquet")
    os.mkdir("theirs")
    shutil.copy("flat.parquet", "theirs")
    write_database(
        "theirs/stored.db",
        {
            "near": "parquet_gpu('theirs/flat.parquet')",
            "far": "parquet_gpu_query(SELECT max(id) FROM 'flat.parquet')",
        },
    )
    write_variant()
    urls = [f"http://example.com/{i}" if i % 5 else None for i in range(20)]
    fsst_writer.write_table("fsst.parquet", {"url": [url and url.encode() for url in urls]})
    shutil.copy(DATA / "bloom-duckdb.parquet", "bloom.parquet")
    nested = {
        "id": [1, 2, 3],
        "word": ["a", "bc", "a"],
        "list": [[{"x": 1, "y": ["p", None]}], None, []],
        "point": [{"x": 1}, {"x": None}, None],
    }
    pq.write_table(pa.table(nested), "nested.parquet")

    everything = plain.execute("SELECT * FROM 'flat.parquet'").fetchall()
    hive = [(i, i // 2) for i in range(6)]
    words = list(zip(nested["id"], nested["word"], strict=True))
    numbers = "WITH RECURSIVE o(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM o WHERE n < 39)"
    summary = "SELECT few, count(*) AS n, sum(id), max(url), count(DISTINCT url)"
    on_gpu = f"memory {GPU}"
    return [
        Scenario(
            "load",
            "SELECT url_decode('a%20b'), url_encode('a b'), parquet_gpu_config('threads'),"
            " parquet_gpu_stats() LIKE '{%}', parquet_gpu_info() LIKE '{%}'",
            [("a b", "a%20b", 2, 1, 1)],
            cpu="sqlite memory thread",
            environment={"FAULTS_FROM_OPENING": "1"},
        ),
        Scenario(
            "created",
            "CREATE VIRTUAL TABLE IF NOT EXISTS t USING parquet_gpu('flat.parquet', checksums=yes);"
            " SELECT * FROM t; DROP TABLE t",
            everything,
            cpu="sqlite memory read open",
            gpu=f"{on_gpu} read thread {STARTING}",
        ),
        Scenario(
            "stored",
            "SELECT max(id) FROM near; SELECT parquet_gpu_allow('flat.parquet') LIKE 'allowed%';"
            " SELECT * FROM far",
            [(59,), (1,), (59,)],
            cpu="sqlite memory read open disk",
            environment={"FAULTS_DATABASE": "theirs/stored.db"},
        ),
        Scenario(
            "remembered",
            "CREATE VIRTUAL TABLE IF NOT EXISTS own USING parquet_gpu('flat.parquet');"
            " PRAGMA writable_schema=RESET; SELECT max(id) FROM own",
            [(59,)],
            cpu="memory read open disk",
            environment={"FAULTS_DATABASE": "new"},
        ),
        Scenario(
            "called",
            "SELECT * FROM parquet_gpu('flat.parquet', 'columns=(id, url), url_decode=url')"
            " WHERE id < 9",
            [(i, f"a {i % 7}") for i in range(9)],
            cpu="sqlite memory read open",
            gpu=GPU,
        ),
        same(
            "filters",
            "SELECT id, url_decode(url) FROM 'flat.parquet'"
            " WHERE url LIKE '%3' AND few IN (1, 2, 3) AND price > 5 AND id >= 30",
            cpu="sqlite memory read open",
            gpu=on_gpu,
        ),
        same(
            "top",
            "SELECT id, url FROM 'flat.parquet' ORDER BY price DESC LIMIT 3",
            cpu="sqlite memory read open",
            gpu=on_gpu,
        ),
        same(
            "grouped", "SELECT few, sum(id) FROM 'flat.parquet' GROUP BY few", cpu="sqlite memory"
        ),
        same("distinct", "SELECT DISTINCT code FROM 'codes.parquet'", cpu="sqlite memory"),
        same(
            "top-correlated",
            "SELECT (SELECT id FROM 'flat.parquet' WHERE few = a.few ORDER BY url DESC, id LIMIT 1)"
            " FROM 'flat.parquet' a WHERE id BETWEEN 1 AND 4",
            cpu="memory",
        ),
        same("codecs", "SELECT * FROM 'codecs.parquet'", cpu="memory", gpu="memory device launch"),
        Scenario(
            "fsst",
            "SELECT url FROM 'fsst.parquet'",
            [(url,) for url in urls],
            cpu="memory read",
            gpu=on_gpu,
        ),
        Scenario(
            "bloom",
            "SELECT count(*) FROM 'bloom.parquet' WHERE word = 'word 42'",
            [(pq.read_table("bloom.parquet")["word"].to_pylist().count("word 42"),)],
            cpu="memory read",
        ),
        same("kept-footer", "SELECT c7, c129 FROM 'broad.parquet'", cpu="memory read open"),
        Scenario("folder", "SELECT id, part FROM parquet_gpu('hive') WHERE part > 0", hive[2:]),
        Scenario(
            "glob",
            "SELECT id, part FROM parquet_gpu('hive/**/*.parquet', 'union_by_name=yes')",
            hive,
            cpu="memory read open thread",
        ),
        Scenario(
            "links",
            "SELECT id, part FROM parquet_gpu('linked')",
            hive,
            cpu="memory read open",
        ),
        Scenario(
            "overlapping",
            "SELECT max(id) FROM 'hive/' UNION ALL SELECT max(id) FROM 'linked/z.parquet'",
            [(5,), (5,)],
            cpu="memory read open",
        ),
        Scenario(
            "roots",
            "SELECT id, part FROM parquet_gpu('hive/*/0.parquet') WHERE part = 2",
            hive[4:],
            cpu="memory read open",
            environment={"PARQUET_GPU_ROOTS": "hive"},
        ),
        Scenario(
            "skipping",
            "SELECT id, part FROM parquet_gpu('hive/*/0.parquet', 'bad_files=skip')",
            hive,
            cpu="memory open",
        ),
        Scenario(
            "nested",
            """SELECT list, point, "point.x" FROM 'nested.parquet'""",
            [
                (compact(items), compact(point), point and point["x"])
                for items, point in zip(nested["list"], nested["point"], strict=True)
            ],
            cpu="sqlite memory read",
            gpu=on_gpu,
        ),
        Scenario(
            "variant",
            "SELECT v FROM 'variant.parquet'",
            [('{"a":1}',), ("[true]",)],
            cpu="sqlite memory",
        ),
        Scenario(
            "listings",
            "SELECT count(*) FROM (SELECT * FROM parquet_gpu_files('hive') LIMIT 9);"
            " SELECT count(*) FROM (SELECT * FROM parquet_gpu_schema('flat.parquet') LIMIT 9)"
            " WHERE name = 'url';"
            " SELECT stats_max_value FROM parquet_gpu_metadata('flat.parquet')"
            " WHERE path_in_schema = 'id'",
            [(3,), (1,), (29,), (59,)],
            cpu="sqlite memory read open",
        ),
        same(
            "join",
            f"{numbers} SELECT n, url FROM o CROSS JOIN 'flat.parquet' ON id = n",
            cpu="sqlite memory read open",
        ),
        same(
            "join-indexes",
            f"{numbers} SELECT n, (SELECT sum(id) FROM 'flat.parquet' WHERE id > n AND few < n),"
            " (SELECT count(*) FROM 'flat.parquet' WHERE url = 'A%20' || n COLLATE NOCASE"
            " AND id IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)),"
            " EXISTS (SELECT * FROM 'flat.parquet' WHERE id = n AND iif(n > 2, price, 0)) FROM o",
            cpu="sqlite memory read",
        ),
        same(
            "join-spilled",
            f"{numbers} SELECT n, substr(word, 190)"
            " FROM o CROSS JOIN 'large.parquet' ON id = n * 70",
            cpu="disk",
            environment=SMALL,
        ),
        same(
            "planned-again",
            "SELECT id FROM 'flat.parquet'"
            " WHERE (url, id) IN (SELECT CAST(5 AS INTEGER), 1) UNION ALL SELECT 0",
            cpu="sqlite memory",
        ),
        same(
            "threads",
            "SELECT id FROM 'large.parquet' WHERE word LIKE '%77'",
            cpu="memory read thread",
            auto="device launch ruin",
            environment={**SMALL, "PARQUET_GPU_THREADS": "1"},
        ),
        same(
            "workers",
            "SELECT id, substr(word, 197) FROM 'large.parquet'",
            cpu="memory read thread",
            environment=SMALL,
        ),
        query(
            "query-groups",
            f"{summary} FROM 'flat.parquet' WHERE price > 3 GROUP BY few",
            "SELECT * FROM @ ORDER BY few",
            cpu="memory read open",
            gpu=on_gpu,
        ),
        query(
            "query-rows",
            "SELECT id * 2 AS n, url_decode(url), length(price) FROM 'flat.parquet'"
            " WHERE few IN (1, 2)",
            f"{numbers} SELECT q.* FROM o CROSS JOIN @ q USING (n) ORDER BY n",
            cpu="sqlite memory",
            gpu="device launch",
        ),
        query(
            "query-footers",
            "SELECT count(*), min(url), max(price) FROM 'flat.parquet' WHERE id > 5",
            "SELECT * FROM @",
            cpu="memory",
        ),
        query(
            "query-clauses",
            "SELECT DISTINCT id % 6 / 3, sum(DISTINCT few) AS n FROM 'flat.parquet' GROUP BY id % 6"
            " HAVING count(*) > 1 AND id % 6 > 0 ORDER BY n DESC NULLS FIRST, 1 LIMIT 1, 2",
            "SELECT * FROM @",
            cpu="memory",
        ),
        Scenario(
            "query-created",
            "CREATE VIRTUAL TABLE IF NOT EXISTS q USING parquet_gpu_query("
            "SELECT max(url) FROM 'flat.parquet', checksums=no); SELECT * FROM q",
            [("a%206",)],
            cpu="sqlite memory",
        ),
        query(
            "query-spilled",
            "SELECT word, count(DISTINCT id) AS n FROM 'long.parquet' GROUP BY word",
            "SELECT count(*), sum(n), sum(word) > 27 FROM @",
            cpu="memory read open disk thread",
            environment=SMALL,
        ),
        query(
            "query-auto",
            "SELECT count(*), sum(id), count(DISTINCT id % 5)"
            " FROM 'large.parquet' WHERE word > '0'",
            "SELECT * FROM @",
            cpu="",
            auto=f"{GPU} {STARTING}",
            environment={"PARQUET_GPU_HOST_MEMORY": "4MB", "PARQUET_GPU_THREADS": "1"},
        ),
        query(
            "query-auto-groups",
            "SELECT id % 300 AS k, count(*) AS n FROM 'large.parquet' WHERE word > '0'"
            " GROUP BY k ORDER BY n DESC, k LIMIT 280",
            "SELECT count(*), sum(k), sum(n) FROM @",
            cpu="",
            auto=GPU,
            environment={"PARQUET_GPU_HOST_MEMORY": "4MB", "PARQUET_GPU_THREADS": "1"},
        ),
        query(
            "query-sorted",
            "SELECT id, word, iif(id = 7, id / 2.0 || '', 1) FROM 'long.parquet'"
            " ORDER BY word DESC",
            "SELECT count(*), sum(id) FROM @",
            cpu="memory disk",
            gpu=GPU,
            environment=SMALL,
        ),
        Scenario("arrow", "arrow nested.parquet", words, cpu="memory read open", gpu=on_gpu),
        Scenario(
            "arrow-device",
            "arrow-device nested.parquet",
            words,
            cpu="memory",
            gpu=f"{on_gpu} thread {STARTING}",
            auto=f"ruin {STARTING}",
        ),
    ]
