"""The clicks suite on a small log, and made-up results of it. bench/ must be on the path."""

import json
import sqlite3
from pathlib import Path

import clicks
import datasets
import engines
import publish
import pyarrow as pa
import pyarrow.parquet as pq
import results as result_files
import suite_engines
import targets


def log(scale):
    folder, rows = Path(f"clicks-{scale}"), datasets.row_count("clicks", scale) // datasets.PARTS
    if not folder.exists():
        folder.mkdir()
        for part in range(datasets.PARTS):
            datasets._write_part("clicks", part, rows, {"snappy": folder / f"{part:02}.parquet"})
    return folder


def shape(scale):
    """Whether the log is in order, its events are unique, and its shares of empty values."""
    rows = pq.read_table(log(scale)).to_pydict()
    order, count = list(zip(rows["site"], rows["at"], strict=True)), len(rows["event"])
    shares = [
        round(1 - sum(map(bool, rows[c])) / count, 2) for c in ("referrer", "search", "campaign")
    ]
    return order == sorted(order), len(set(rows["event"])) == count, *shares


def spellings_that_differ(scale):
    """The queries that an ordinary SQLite table and DuckDB answer differently."""
    table = pq.read_table(log(scale))
    columns = [c.cast(pa.string()) if pa.types.is_temporal(c.type) else c for c in table.columns]
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE t ({', '.join(table.column_names)})")
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", rows)
    return [
        name
        for name, [case] in clicks.CASES.items()
        if not engines.same_rows(
            database.execute(case.ours.sql).fetchall(),
            suite_engines.duckdb_on_files(log(scale), case.duckdb, 1).answer,
        )
    ]


def verdicts(**changed):
    """The targets, where the GPU has 8 times DuckDB's speed but for the queries named.

    Those get the given ratio, or fail for "error", or were not run for None.
    """
    results = []
    for name in clicks.CASES:
        label = {"case": name, "data": "clicks snappy", "rows": 1}
        results.append({**label, "engine": "duckdb", "seconds": 1})
        if (ratio := changed.get(name, 8)) == "error":
            results.append({**label, "engine": "gpu", "error": "why"})
        elif ratio:
            results.append({**label, "engine": "gpu", "seconds": 1 / ratio})
    checks = targets.check({"results": results, "info": {"settings": {}}})
    return [word for check in checks for word in (f"{check.measured:.2f}", check.met)]


def published():
    """The rows of measured targets, from two files of which the second is faster when repeated."""

    def write(name, seconds, more=()):
        label = {"data": "clicks snappy", "rows": 1}
        results = [
            {**label, "case": case, "engine": engine, "seconds": seconds[engine]}
            for case in clicks.CASES
            for engine in seconds
        ]
        document = {"machine": {}, "scale": 1, "part_seconds": {}, "info": {"settings": {}}}
        Path(name).write_text(json.dumps({**document, "results": [*results, *more]}))
        return Path(name)

    failure = {"case": "logs_url_param", "data": "", "rows": 1, "engine": "gpu", "error": "why"}
    first = write("first.json", {"duckdb": 8, "gpu": 2, "duckdb repeated": 4, "gpu repeated": 2})
    second = write("second.json", {"gpu repeated": 0.25}, [failure])
    rows = publish.tables(result_files.merge([first, second])).partition("## Targets")[2]
    cells = [row.strip("| ").split(" | ") for row in rows.splitlines() if row.startswith("|")]
    return ["/".join(row[1:]) for row in cells[2:] if row[-1] != "not measured"]
