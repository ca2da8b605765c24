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
import url_server

DATA = Path(__file__).resolve().parents[2] / "data"
HOST = "sqlite memory read open thread"
GPU = "pinned device call launch ruin"
STARTING = "hidden old occupied"
SMALL = {"PARQUET_GPU_HOST_MEMORY": "1MB"}
SMALL_DEVICE = {**SMALL, "PARQUET_GPU_GPU_MEMORY": "1MB"}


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

    write("narrow", {"id": list(range(18000)), "k": [i * 7 % 17000 for i in range(18000)]})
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
    with closing(sqlite3.connect("theirs/stored.db")) as database:
        database.executescript(
            "CREATE TABLE t(id INTEGER, name TEXT COLLATE NOCASE); INSERT INTO t VALUES (2, 'A');"
            " CREATE VIEW v(id, name) AS SELECT id, lower(name) FROM t WHERE name = 'a'"
        )
    write_database(
        "theirs/stored.db",
        {
            "near": "parquet_gpu('theirs/flat.parquet')",
            "split": "parquet_gpu_query(SELECT hex(max(id)) FROM near)",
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
    patterns = (
        "SELECT regexp_replace(url_param(url || '?q=' || url || '&"
        + "x" * 4096
        + "', 'q'), '(\\d)', '\\1!'), regexp_extract(url || CAST(x'ff' AS TEXT), '%20(.)', 1)"
        " FROM {source} WHERE id = 3 AND url REGEXP '0[1-3]$'"
    )
    on_gpu = f"memory {GPU}"
    cached = 2 * [
        "SELECT min(id), max(url) FROM 'flat.parquet' WHERE few > 0",
        "SELECT min(price), max(url) FROM 'flat.parquet' WHERE few > 0",
        "SELECT url FROM 'flat.parquet' WHERE few = 1 AND price < 9",
    ]
    served = {str(path): path.read_bytes() for path in Path("hive").glob("*/*")}
    served["large"] = Path("large.parquet").read_bytes()
    server, s3 = url_server.serve(served)
    return [
        Scenario(
            "s3",
            "prepare SELECT id, part FROM 's3://bucket/hive' WHERE part > 0",
            hive[2:],
            cpu="memory open thread",
            environment=s3,
        ),
        Scenario(
            "http",
            f"SELECT id FROM '{server.replace('//', '//a:b@')}/{{moved,whole}}/large?c'"
            " WHERE word LIKE '%777'",
            2 * plain.execute("SELECT id FROM 'large.parquet' WHERE word LIKE '%777'").fetchall(),
            cpu="memory read open disk",
            environment=s3 | SMALL,
        ),
        Scenario(
            "braces", "SELECT id, part FROM 'hive/part={1,2}'", hive[2:], cpu="memory read open"
        ),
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
        same("broad", "SELECT c7, c129 FROM 'broad.parquet'", cpu="memory read open"),
        Scenario(
            "cache",
            f"prepare {'; '.join(cached)};"
            " SELECT parquet_gpu_config('cache', 'off'), parquet_gpu_config('cache', 'auto')",
            [*(row for select in cached for row in plain.execute(select)), ("off", "auto")],
            cpu="memory read open",
            gpu=f"{on_gpu} read",
        ),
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
        Scenario(
            "describe",
            "SELECT null_count, min_value, max_value"
            " FROM parquet_gpu_describe('hive', 'columns=(url, part)')",
            [(0, "a%200", "a%205"), (0, 0, 2)],
            cpu="sqlite memory read open",
        ),
        Scenario("bare-folder", "SELECT id, part FROM 'hive'", hive, cpu="sqlite memory"),
        Scenario(
            "statistics",
            "SELECT median(column1) OVER w, variance_pop(column1) OVER w"
            " FROM (VALUES (1), (2), (5)) WINDOW w AS (ROWS 1 PRECEDING)",
            [(1, 0), (1.5, 0.25), (3.5, 2.25)],
            cpu="sqlite memory",
        ),
        Scenario(
            "query-statistics",
            "SELECT * FROM "
            + bulk(
                "SELECT median(id), round(12 * var_pop(id + 0.5))"
                " FROM 'large.parquet' GROUP BY id / 1500"
            ),
            [(749.5, 2249999), (2249.5, 2249999)],
            cpu="memory",
            gpu="memory device launch",
        ),
        Scenario(
            "query-statistics-spilled",
            "SELECT count(*), sum(m) FROM "
            + bulk("SELECT median(id) AS m FROM 'long.parquet' GROUP BY word"),
            [(8, 44)],
            cpu="memory disk",
            environment=SMALL,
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
        Scenario(
            "text-functions",
            patterns.format(source="(SELECT 3 AS id, 'a%203' AS url)")
            + " AND date_trunc('day', 2e6)",
            [("a 3!", "3")],
            cpu="sqlite memory",
        ),
        Scenario(
            "query-text-functions",
            "SELECT * FROM " + bulk(patterns.format(source="'flat.parquet'")),
            [("a 3!", "3")],
            cpu="memory",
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
        Scenario(
            "query-unnest",
            "SELECT * FROM "
            + bulk(
                "SELECT n.id, point ->> 'x', e.value ->> 'x', y.key, y.value"
                " FROM 'nested.parquet' n, json_each(list) AS e, json_each(e.value, '$.y') AS y"
                " WHERE EXISTS (SELECT 1 FROM json_each(list) WHERE value ->> '$.y[0]' = 'p')"
            ),
            [(1, 1, 1, 0, "p"), (1, 1, 1, 1, None)],
            cpu="sqlite memory",
            gpu=on_gpu,
        ),
        Scenario(
            "query-json",
            "SELECT * FROM "
            + bulk("SELECT hex(point ->> 'x'), list FROM 'nested.parquet' WHERE list -> 0 > ''"),
            [("31", compact(nested["list"][0]))],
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
        query(
            "query-early-scans",
            "SELECT count(*), max(substr(b.word, 190)), sum(length(c.word)) FROM 'large.parquet' a"
            " JOIN 'large.parquet' b ON b.id = a.id JOIN 'large.parquet' c ON c.id = a.id / 2"
            " WHERE a.word LIKE '%77'",
            "SELECT * FROM @",
            cpu="memory read open thread",
            gpu="device pinned",
        ),
        query(
            "query-join",
            "SELECT a.few, count(*), max(b.url) FROM 'flat.parquet' a JOIN 'flat.parquet' b"
            " ON a.few = b.id WHERE b.id < 3 GROUP BY 1",
            "SELECT * FROM @ ORDER BY few",
            cpu="sqlite memory read open",
            gpu=on_gpu,
        ),
        query(
            "query-join-outer",
            "SELECT a.id, b.price FROM 'flat.parquet' a FULL JOIN 'flat.parquet' b"
            " ON a.url = b.url AND a.id > b.id + 40",
            "SELECT count(*), sum(id), sum(price) FROM @",
            cpu="memory",
            gpu=on_gpu,
        ),
        query(
            "query-join-shared",
            "WITH n AS (SELECT few, count(*) AS n FROM 'flat.parquet' GROUP BY few)"
            " SELECT n FROM n a WHERE EXISTS (SELECT 1 FROM n b WHERE b.few > a.few)"
            " UNION ALL SELECT column1 FROM (VALUES (1), (9)) WHERE column1 IN (SELECT few FROM n)",
            "SELECT * FROM @ ORDER BY n",
            cpu="memory",
            gpu="memory device launch",
        ),
        query(
            "query-join-spilled",
            "SELECT a.id, b.id AS other FROM 'long.parquet' a"
            " LEFT JOIN 'long.parquet' b USING (word)",
            "SELECT count(*), sum(id * other) FROM @",
            cpu="memory disk thread",
            environment=SMALL,
        ),
        query(
            "query-sort-evicted",
            "SELECT id FROM 'narrow.parquet' ORDER BY k, id LIMIT 9000 OFFSET 6000",
            "SELECT count(*), sum(id) FROM @",
            cpu="disk",
            gpu="memory device",
            environment=SMALL_DEVICE,
        ),
        query(
            "query-groups-evicted",
            "SELECT k, sum(id) AS total FROM 'narrow.parquet' GROUP BY k",
            "SELECT count(*), sum(k * total) FROM @",
            cpu="disk",
            gpu="device",
            environment=SMALL_DEVICE,
        ),
        query(
            "query-join-auto",
            "SELECT count(*), sum(b.few) FROM 'large.parquet' a JOIN 'flat.parquet' b"
            " ON a.id % 60 = b.id WHERE word > '0'",
            "SELECT * FROM @",
            cpu="",
            auto=GPU,
            environment={"PARQUET_GPU_HOST_MEMORY": "4MB", "PARQUET_GPU_THREADS": "1"},
        ),
        query(
            "query-parts",
            "WITH n AS (SELECT few, count(*) AS n FROM 'flat.parquet' GROUP BY few)"
            " SELECT a.few, max(url), rank() OVER (ORDER BY sum(id)) FROM 'flat.parquet' a"
            " GROUP BY 1 HAVING hex(count(*)) IN (SELECT hex(n) FROM n, json_each('[1]'))"
            " UNION ALL SELECT max(id), 'a', 0 FROM 'flat.parquet' ORDER BY few",
            "SELECT * FROM @",
            cpu="sqlite memory",
        ),
        query(
            "query-part-rows",
            "SELECT *, hex(id) FROM 'flat.parquet' a WHERE few = 1 AND hex(a.id) > '35'",
            "SELECT * FROM @",
            cpu="sqlite memory open",
        ),
        Scenario(
            "prepare-groups",
            "prepare SELECT url, count(*) FROM 'flat.parquet' WHERE url < $v(a%202) GROUP BY url",
            [("a%200", 9), ("a%201", 9)],
            cpu="sqlite memory open",
        ),
        Scenario(
            "prepare-parts",
            "prepare CREATE VIRTUAL TABLE IF NOT EXISTS temp.t USING parquet_gpu('flat.parquet');"
            " SELECT hex(max(id)) || $v(!) FROM t",
            [("3539!",)],
            cpu="sqlite memory",
        ),
        Scenario(
            "prepare-kept",
            "prepare CREATE VIRTUAL TABLE IF NOT EXISTS temp.t USING parquet_gpu('flat.parquet');"
            " SELECT max(id) FROM t",
            [(59,)],
            cpu="sqlite memory",
        ),
        Scenario(
            "prepare-writes",
            "prepare CREATE TEMP VIEW IF NOT EXISTS w(n) AS SELECT id FROM 'flat.parquet';"
            " DROP TABLE IF EXISTS r;"
            " CREATE TABLE r AS SELECT max(id) FROM parquet_gpu($v(flat.parquet));"
            " INSERT INTO r SELECT count(*) FROM temp.w; SELECT * FROM r",
            [(59,), (60,)],
            cpu="sqlite memory",
        ),
        Scenario(
            "prepare-rewrite",
            """SELECT typeof(parquet_gpu_rewrite('SELECT max(id) FROM "flat.parquet"'))""",
            [("blob",)],
            cpu="sqlite memory",
        ),
        Scenario(
            "query-tables",
            "SELECT * FROM "
            + bulk(
                "SELECT name, p.url, n FROM v JOIN near p USING (id)"
                " JOIN parquet_gpu('flat.parquet', 'hive=no') USING (id), "
                + bulk("SELECT count(*) AS n FROM 'flat.parquet'")
            ),
            [("a", "a%202", 60)],
            cpu="sqlite memory",
            environment={"FAULTS_DATABASE": "theirs/stored.db"},
        ),
        Scenario(
            "query-stored",
            "SELECT * FROM split",
            [("3539",)],
            cpu="sqlite memory",
            environment={"FAULTS_DATABASE": "theirs/stored.db"},
        ),
        Scenario("arrow", "arrow nested.parquet", words, cpu="memory read open", gpu=on_gpu),
        Scenario(
            "arrow-query",
            "arrow SELECT id, word || ? FROM 'nested.parquet'",
            words,
            cpu="sqlite memory read",
            gpu="device call launch",
        ),
        Scenario(
            "arrow-query-part",
            "arrow SELECT id, printf('%s', word) FROM 'nested.parquet'",
            words,
            cpu="sqlite memory",
        ),
        Scenario(
            "arrow-query-device",
            "arrow-device SELECT id, word FROM 'nested.parquet'",
            words,
            cpu="sqlite memory",
            gpu=f"memory {on_gpu}",
        ),
        Scenario(
            "shards-groups",
            "arrow-shards SELECT count(DISTINCT id) + sum(id), max(url)"
            " FROM 'hive/' WHERE part < 2",
            [(10, "a%203")],
            cpu="memory read open",
        ),
        Scenario(
            "shards-many-groups",
            "arrow-shards SELECT count(DISTINCT id), 'n' FROM '{large,long}.parquet'"
            " WHERE word > '0'",
            [(3000, "n")],
            cpu="",
            auto="device ruin",
            environment={"PARQUET_GPU_HOST_MEMORY": "4MB", "PARQUET_GPU_THREADS": "1"},
        ),
        Scenario(
            "shards-s3",
            "arrow-shards SELECT sum(id), max(url) FROM 's3://bucket/hive/' WHERE part < 2",
            [(6, "a%203")],
            cpu="memory",
            environment=s3,
        ),
        Scenario(
            "shards-rows",
            "arrow-shards SELECT id, url FROM 'hive/' LIMIT 2 OFFSET 1",
            [(1, "a%201"), (2, "a%202")],
            cpu="memory",
        ),
        Scenario(
            "arrow-device",
            "arrow-device nested.parquet",
            words,
            cpu="memory",
            gpu=f"{on_gpu} thread {STARTING}",
            auto=f"ruin {STARTING}",
        ),
    ]
