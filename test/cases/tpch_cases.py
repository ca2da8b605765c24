"""The queries of sql/tpch on small tables, beside DuckDB. bench/ must be on the path."""

import sqlite3
from pathlib import Path

import datasets
import engines
import suite_engines
import tpch


def problems(extension, device, scale_factor):
    """The queries that the engine does not run wholly, or answers unlike DuckDB."""
    folder = datasets.ensure(Path.cwd(), "tpch", float(scale_factor) / 10)["snappy"]
    for name in tpch.NAMES:
        statement = tpch.scaled(tpch.statement(name), float(scale_factor))
        expected = suite_engines.duckdb_on_files(folder, tpch.for_duckdb(statement), 1).answer
        try:
            runs = suite_engines.first_read(
                Path(extension), folder, statement, {"device": device}, 1
            )
        except (RuntimeError, sqlite3.Error) as error:
            print(name, error)
            continue
        if runs.stats[0]["left_to_sqlite"] or not runs.stats[0]["operators"]:
            print(name, "was left to SQLite:", runs.stats[0]["left_to_sqlite"])
        if not expected or expected == [[None]]:
            print(name, "has no rows at this scale")
        if not engines.same_rows(runs.answer, expected):
            print(name, engines.difference(runs.answer, expected))
        if runs.stats[0]["host_pages" if device == "gpu" else "gpu_pages"]:
            print(name, "decoded pages on the other device")
