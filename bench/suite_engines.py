"""Runs a statement of the suites on one engine, in one mode.

A first read keeps nothing between runs. A repeated one keeps what the engine can, but no result.
"""

import importlib
import itertools
import json
import os
import pickle
import sqlite3
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import engines
from borrowed import parquet_gpu
from engines import Rows, Runs, literal

CACHE = "PARQUET_GPU_CACHE"


@dataclass(frozen=True)
class Statement:
    sql: str
    tables: tuple[str, ...] = ()  # each a file, NAME.parquet; or else the folder is the table t
    any_order: bool = False  # it has no ORDER BY, so its rows are sorted to be compared
    tied_column: int | None = None  # an amount; rows that are equal in it may come in any order

    def paths(self, folder: Path, pattern: str = "") -> dict[str, Path]:
        """Each table's. `pattern` is what a path to the whole folder ends with."""
        return {name: folder / f"{name}.parquet" for name in self.tables} or {"t": folder / pattern}

    def comparable(self, rows: Rows) -> Rows:
        if (column := self.tied_column) is None:
            return sorted(rows) if self.any_order else rows
        ties = itertools.groupby(rows, lambda row: round(row[column], 2))
        return [row for _, tied in ties for row in sorted(tied)]


# ---- Ours


def _creations(path: Path, statement: Statement) -> list[str]:
    return [
        f"CREATE VIRTUAL TABLE temp.{name} USING parquet_gpu({literal(source)})"
        for name, source in statement.paths(path).items()
    ]


def _environment(cache: str | None) -> dict[str, str]:
    """The benchmark's own environment turns the cache off. None is the default size."""
    others = {name: value for name, value in os.environ.items() if name != CACHE}
    return others if cache is None else others | {CACHE: cache}


def _configure(database: sqlite3.Connection, settings: Mapping[str, str | int]) -> None:
    for setting in settings.items():
        database.execute("SELECT parquet_gpu_config(?, ?)", setting)
    if settings["device"] != "cpu":
        engines.json_result(database, "parquet_gpu_info")  # starts the GPU


def _connect(extension: Path, cache: str | None) -> sqlite3.Connection:
    os.environ["PARQUET_GPU_LIBRARY"] = str(extension)
    with patch.dict(os.environ, _environment(cache), clear=True):
        database: sqlite3.Connection = parquet_gpu.connect(isolation_level=None)
    return database


def _time_ours(
    database: sqlite3.Connection, statement: Statement, count: int, creations: list[str]
) -> Runs:
    """`creations` are part of each run. After it, their tables go and the cache is emptied."""
    numbers = itertools.count()

    def run() -> Any:
        for creation in creations:
            database.execute(creation)
        # A new text each time, or Python would keep the statement prepared.
        return database.execute(f"{statement.sql} -- run {next(numbers)}").fetchall()

    def after(runs: Runs) -> None:
        runs.stats.append(engines.json_result(database, "parquet_gpu_stats"))
        for creation in reversed(creations):
            database.execute(f"DROP TABLE {creation.split()[3]}")
        for size in ("off", "auto") if creations else ():
            database.execute("SELECT parquet_gpu_config('cache', ?)", (size,))

    return engines.repeat(count, run, after, statement.comparable)


def first_read(
    extension: Path, path: Path, statement: Statement, settings: Mapping[str, str | int], count: int
) -> Runs:
    """Each run creates its tables, and so reads their footers, and then prepares the statement."""
    with closing(_connect(extension, None)) as database:
        _configure(database, settings)
        return _time_ours(database, statement, count, _creations(path, statement))


def through_query_table(
    extension: Path, path: Path, statement: Statement, settings: Mapping[str, str | int], count: int
) -> Runs:
    """A first read by parquet_gpu_query, after .load alone."""
    query = f"CREATE VIRTUAL TABLE temp.answer USING parquet_gpu_query({literal(statement.sql)})"
    outer = replace(statement, sql="SELECT * FROM answer")
    with closing(engines.connect(extension)) as database:
        _configure(database, {**settings, "cache": "auto"})
        return _time_ours(database, outer, count, [*_creations(path, statement), query])


def repeated(
    extension: Path,
    path: Path,
    statement: Statement,
    settings: Mapping[str, str | int],
    samples: int,
    cache: str | None,
) -> Runs:
    with closing(_connect(extension, cache)) as database:
        _configure(database, settings)
        for creation in _creations(path, statement):
            database.execute(creation)
        return replace(_time_ours(database, statement, 2 + samples, []), untimed=2)


def after_load(
    extension: Path,
    path: Path,
    statement: Statement,
    settings: Mapping[str, str | int],
    count: int,
    limit: float | None = None,
) -> Runs:
    """SQLite plans the statement. If it is stopped at `limit` seconds, it has no answer."""
    with closing(engines.connect(extension)) as database:
        _configure(database, settings)
        for creation in _creations(path, statement):
            database.execute(creation)
        timer = threading.Timer(limit or threading.TIMEOUT_MAX, database.interrupt)
        start = time.perf_counter()
        timer.start()
        try:
            return _time_ours(database, statement, count, [])
        except sqlite3.OperationalError:
            if not limit or time.perf_counter() - start < limit:
                raise
            return Runs([limit], [], was_stopped=True)
        finally:
            timer.cancel()


def new_process(
    extension: Path, path: Path, statement: Statement, count: int, cache: str | None
) -> Runs:
    """Each run is a whole parquet-gpu command with the default settings, from start to exit."""
    command = [str(extension.with_name("parquet-gpu")), "-init", os.devnull, "-batch", "-bail"]
    command += ["-json", ":memory:", *_creations(path, statement), statement.sql]
    command += [".mode list", ".headers off", "SELECT parquet_gpu_stats()"]
    environment = _environment(cache) | {"PARQUET_GPU_LIBRARY": str(extension)}
    stats = []

    def parse(output: bytes) -> Any:
        rows, _, last_line = output.rstrip().rpartition(b"\n")
        stats.append(json.loads(last_line))
        return json.loads(rows or "[]", object_pairs_hook=lambda row: [value for _, value in row])

    runs = engines.repeat(
        count, lambda: engines.run_program(command, environment), None, statement.comparable, parse
    )
    return replace(runs, stats=stats, untimed=0)


# ---- DuckDB


def _views(path: Path, statement: Statement) -> list[str]:
    return [
        f"CREATE VIEW {name} AS FROM read_parquet({literal(source)})"
        for name, source in statement.paths(path, "*.parquet").items()
    ]


def _time_duckdb(database: Any, statement: Statement, count: int) -> Runs:
    return engines.repeat(
        count, lambda: database.execute(statement.sql).fetchall(), tidy=statement.comparable
    )


def duckdb_on_files(path: Path, statement: Statement, count: int, caches: bool = False) -> Runs:
    with closing(engines.connect_duckdb(caches)) as database:
        for view in _views(path, statement):
            database.execute(view)
        return _time_duckdb(database, statement, count)


@lru_cache(maxsize=1)
def _duckdb_in_memory(_path: Path) -> Any:
    return importlib.import_module("duckdb").connect()


def load_duckdb_tables(path: Path, statement: Statement) -> None:
    """The tables stay in this process until those of another folder are loaded."""
    for name, source in statement.paths(path, "*.parquet").items():
        creation = f"CREATE TABLE IF NOT EXISTS {name} AS FROM read_parquet({literal(source)})"
        _duckdb_in_memory(path).execute(creation)


def duckdb_on_tables(path: Path, statement: Statement, count: int) -> Runs:
    return _time_duckdb(_duckdb_in_memory(path), statement, count)


_LEAN_DUCKDB = """
import os, sys, _pickle
sys.path += sys.argv[2:]
try:
    from _duckdb import connect
except ImportError:
    from duckdb import connect
_pickle.dump(connect().execute(sys.argv[1]).fetchall(), sys.stdout.buffer)
sys.stdout.flush()
os._exit(0)
"""


def new_duckdb(path: Path | None, statement: Statement, count: int) -> Runs:
    """Each run is a whole process: Python with no site set-up, which loads DuckDB's compiled module
    and exits without cleaning up. Its metadata cache saves the views a second read of footers."""
    script = ["SET enable_progress_bar = false", "SET parquet_metadata_cache = true"]
    script += [*(_views(path, statement) if path else []), statement.sql]
    command = [sys.executable, "-I", "-S", "-c", _LEAN_DUCKDB, ";".join(script), *sys.path]
    runs = engines.repeat(
        count, lambda: engines.run_program(command), None, statement.comparable, pickle.loads
    )
    return replace(runs, untimed=0)
