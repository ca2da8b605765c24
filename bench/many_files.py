"""A one-column sum over many small files: time and peak memory, beside DuckDB where it is there."""

import argparse
import importlib
import importlib.util
import multiprocessing
import sqlite3
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROWS = 100
VARIANTS = 50  # the files repeat this many contents, so that they are quick to write


def make_files(folder: Path, count: int) -> int:
    """Gives the sum of the column `size`."""
    # Imported here, so that the measured processes do not hold them.
    pa = importlib.import_module("pyarrow")
    pq = importlib.import_module("pyarrow.parquet")
    contents, sums = [], []
    for variant in range(VARIANTS):
        sizes = [(variant * 7919 + row * 104729) % 100_000 for row in range(ROWS)]
        table = pa.table({"id": range(ROWS), "size": sizes, "url": [f"/a%20{n}" for n in sizes]})
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        contents.append(sink.getvalue().to_pybytes())
        sums.append(sum(sizes))
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(count):
            (folder / f"part-{index:05}.parquet").write_bytes(contents[index % VARIANTS])
        (folder / "_SUCCESS").touch()
    return sum(sums[index % VARIANTS] for index in range(count))


def connect(engine: str, extension: str) -> Callable[[str], int]:
    if engine == "duckdb":
        duck = importlib.import_module("duckdb").connect()
        return lambda sql: int(duck.execute(sql).fetchall()[0][0])
    db = sqlite3.connect(":memory:", cached_statements=0)
    db.enable_load_extension(True)
    db.load_extension(extension)
    return lambda sql: int(db.execute(sql).fetchall()[0][0])


def measure(engine: str, extension: str, folder: Path, total: int, runs: int) -> tuple[float, int]:
    """The median seconds, with listing the files, and this process's peak resident KiB."""
    query = connect(engine, extension)
    glob = str(folder / "*.parquet").replace("'", "''")
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        answer = query(f"SELECT sum(size) FROM '{glob}'")
        seconds.append(time.perf_counter() - start)
        if answer != total:
            raise RuntimeError(f"{engine} gave {answer}, not {total}")
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return statistics.median(seconds), int(peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--extension", required=True)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--runs", default=5, type=int)
    options = parser.parse_args()
    engines = ["parquet_gpu"] + ["duckdb"] * (importlib.util.find_spec("duckdb") is not None)
    print(f"{'files':>6}  {'engine':<12}{'median ms':>10}{'peak RSS MiB':>14}")
    for count in (2_000, 20_000):
        folder = options.data / f"files-{count}"
        total = make_files(folder, count)
        for engine in engines:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                job = process.submit(
                    measure, engine, options.extension, folder, total, options.runs
                )
                seconds, peak = job.result()
            print(f"{count:>6}  {engine:<12}{seconds * 1000:>10.1f}{peak / 1024:>14.1f}")


if __name__ == "__main__":
    main()
