"""Awkward files: ten times the columns, row groups, pages, rows, files or nesting must cost about
ten times the processor time. Prints each case at both sizes, beside DuckDB if asked, and fails if
a ratio passes 20."""

import argparse
import ctypes
import importlib
import re
import sqlite3
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

WORST_RATIO = 20
FLOOR_SECONDS = 0.001  # a shorter time is mostly noise, so ratios start from here
ARROW = "device=cpu"  # not SQL, but the options of an Arrow export


def write_columns(path: Path, count: int) -> None:
    table = pa.table({f"c{c}": np.arange(2000) % 100 + c for c in range(count - 1)})
    pq.write_table(table.append_column("last", pa.array(np.arange(2000))), path)


def write_leaves(path: Path, count: int) -> None:
    leaves = [pa.array(np.arange(100) + c) for c in range(count)]
    struct = pa.StructArray.from_arrays(leaves, [f"c{c}" for c in range(count)])
    pq.write_table(pa.table({"s": struct, "last": np.arange(100)}), path)


def narrow(rows: int) -> Any:
    numbers = np.arange(rows)
    return pa.table({"c0": numbers % 7, "c1": (numbers % 1000).astype(str), "last": numbers})


def write_rows(path: Path, count: int) -> None:
    pq.write_table(narrow(count), path)


def write_groups(path: Path, count: int) -> None:
    pq.write_table(narrow(count * 4), path, row_group_size=4)


def write_pages(path: Path, count: int) -> None:
    pq.write_table(
        narrow(count * 4), path, data_page_size=1, write_batch_size=4, use_dictionary=False
    )


def write_list(path: Path, rows: int) -> None:
    lists = pa.ListArray.from_arrays(np.arange(rows + 1) * 4, np.arange(rows * 4) % 1000)
    pq.write_table(pa.table({"c0": lists, "last": np.arange(rows)}), path, row_group_size=rows)


def write_nesting(path: Path, depth: int) -> None:
    """Structs and lists in turn; a list takes two levels of the schema."""
    rows = 2000
    array = pa.array(np.arange(rows))
    for _ in range(depth // 3):
        array = pa.StructArray.from_arrays([array], ["a"])
        array = pa.ListArray.from_arrays(np.arange(rows + 1), array)
    pq.write_table(pa.table({"c0": array, "last": np.arange(rows)}), path, store_schema=False)


def write_files(path: Path, count: int) -> None:
    path.mkdir(exist_ok=True)
    sink = pa.BufferOutputStream()
    pq.write_table(narrow(100), sink)
    for index in range(count):
        (path / f"{index:05}.parquet").write_bytes(sink.getvalue().to_pybytes())


def late(count: int) -> str:
    return f"SELECT sum(c{count - 2} + c{count - 9} + last) FROM {{t}}"


def staggered(count: int) -> str:
    """Each column is first used on a row of its own."""
    arms = " ".join(f"WHEN {c} THEN c{c}" for c in range(count - 1))
    return f"SELECT sum(CASE last {arms} END) FROM {{t}}"


def reversed_export(count: int) -> str:
    return f"{ARROW}, columns=({', '.join(f'c{c}' for c in reversed(range(count - 1)))})"


# In SQL, {t} is the table and {p} its path. A function is given the size.
Case = str | Callable[[int], str]
QUERY = "SELECT * FROM parquet_gpu_query('SELECT sum(last) FROM ''{p}''', 'device=cpu')"
COMMON: dict[str, Case] = {
    "star": "CREATE TEMP TABLE copied AS SELECT * FROM {t}",
    "first row": "SELECT * FROM {t} LIMIT 1",
    "filter": "SELECT * FROM {t} WHERE last % 1000 = 77",
    "lookup": "SELECT * FROM {t} WHERE last = 77",
    "query": QUERY,
    "arrow": ARROW,
}
CHOSEN = "SELECT sum(last) FROM parquet_gpu('{p}', 'columns=(last)')"


@dataclass(frozen=True)
class Dimension:
    name: str
    size: int  # and ten times that
    write: Callable[[Path, int], None]
    cases: dict[str, Case]


DIMENSIONS = [
    Dimension("rows", 200_000, write_rows, COMMON),
    Dimension("columns", 150, write_columns, COMMON | {"late": late, "staggered": staggered}),
    Dimension(
        "columns",
        1500,
        write_columns,
        {"chosen": CHOSEN, "query": QUERY, "arrow": ARROW, "reversed": reversed_export},
    ),
    Dimension("leaves", 150, write_leaves, COMMON),
    Dimension("leaves", 1500, write_leaves, COMMON),
    Dimension("groups", 1000, write_groups, COMMON),
    Dimension("groups", 10_000, write_groups, COMMON),
    Dimension("pages", 10_000, write_pages, COMMON),
    Dimension("list", 200_000, write_list, COMMON),
    Dimension("nesting", 25, write_nesting, COMMON),
    Dimension("files", 300, write_files, COMMON),
]


def export(extension: str, path: str, options: str) -> None:
    """Takes every batch and releases it, so that no consumer's time is counted."""
    address = ctypes.c_void_p
    stream: Any = (address * 5)()  # an ArrowArrayStream
    array: Any = (address * 10)()  # an ArrowArray
    message = ctypes.create_string_buffer(1024)
    start = ctypes.CDLL(extension).parquet_gpu_arrow_stream
    if start(path.encode(), options.encode(), stream, message, ctypes.c_size_t(len(message))):
        raise RuntimeError(message.value.decode())
    get_next = ctypes.CFUNCTYPE(ctypes.c_int, address, address)(stream[1])
    release = ctypes.CFUNCTYPE(None, address)
    while (code := get_next(stream, array)) == 0 and array[8]:
        release(array[8])(array)
    cause = ctypes.CFUNCTYPE(ctypes.c_char_p, address)(stream[2])(stream) if code else None
    release(stream[3])(stream)
    if code:
        raise RuntimeError(cause)


def run_ours(extension: str, sql: str, path: str) -> None:
    if sql.startswith(ARROW):
        export(extension, path, sql)
        return
    db = sqlite3.connect(":memory:")
    db.enable_load_extension(True)
    db.load_extension(extension)
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute(sql.format(t=f"parquet_gpu('{path}', 'device=cpu')", p=path)).fetchall()
    db.close()


def run_duckdb(duck: Any, sql: str, path: str) -> None:
    if sql in (QUERY, CHOSEN):
        sql = "SELECT sum(last) FROM {t}"
    if sql.startswith(ARROW):
        duck.sql(f"SELECT * FROM '{path}'").to_arrow_table()
    else:
        duck.execute(sql.format(t=f"'{path}'")).fetchall()
        duck.execute("DROP TABLE IF EXISTS copied")


def least_seconds(run: Callable[..., None], runs: int, *arguments: Any) -> float:
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        run(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds)


def prepare(folder: Path, dimension: Dimension, size: int) -> str:
    path = folder / f"{dimension.name}-{size}.parquet"
    if not path.with_suffix(".done").exists():
        dimension.write(path, size)
        path.with_suffix(".done").touch()
    return str(path / "*.parquet" if path.is_dir() else path)


def measure(options: argparse.Namespace, dimension: Dimension, case: Case) -> tuple[str, bool]:
    """The case's figures, and whether it passes."""
    seconds = []
    try:
        for size in (dimension.size, dimension.size * 10):
            path = prepare(options.data, dimension, size)
            sql = case if isinstance(case, str) else case(size)
            seconds.append(least_seconds(run_ours, options.runs, options.extension, sql, path))
    except (sqlite3.Error, RuntimeError) as error:
        return f"  FAILED: {error}", False
    ratio = seconds[1] / max(seconds[0], FLOOR_SECONDS)
    line = f"{seconds[0] * 1000:>10.1f}{seconds[1] * 1000:>10.1f}{ratio:>7.1f}"
    if options.duckdb:
        duckdb = importlib.import_module("duckdb")
        try:
            line += f"{least_seconds(run_duckdb, 1, duckdb.connect(), sql, path) * 1000:>15.1f}"
        except (duckdb.Error, pa.ArrowException):
            line += f"{'fails':>15}"
    return line + ("  TOO STEEP" if ratio > WORST_RATIO else ""), ratio <= WORST_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--extension", required=True)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--runs", default=3, type=int)
    parser.add_argument("--only", default="", help="a pattern for names such as 'pages 10000 star'")
    parser.add_argument("--duckdb", action="store_true")
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    peer = f"{'DuckDB 10x ms':>15}" if options.duckdb else ""
    print(f"{'':<26}{'1x ms':>10}{'10x ms':>10}{'ratio':>7}{peer}")
    failures = 0
    for dimension in DIMENSIONS:
        for label, case in dimension.cases.items():
            name = f"{dimension.name} {dimension.size} {label}"
            if re.search(options.only, name):
                line, passes = measure(options, dimension, case)
                print(f"{name:<26}{line}", flush=True)
                failures += not passes
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
