"""Runs one workload on one engine, several times over."""

import datetime
import importlib
import json
import os
import re
import sqlite3
import subprocess
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from ctypes import addressof
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import workers
from borrowed import arrow_c, arrow_device

SAMPLE_STEP = 97  # decoded batches are compared by every so-manyth row
STREAM_BYTES = 2 << 20  # of encoded pages, in a run of rows that is read for its answer alone

Rows = list[list[Any]]


@dataclass
class Runs:
    seconds: list[float]
    answer: Rows
    stats: list[dict[str, Any]] = field(default_factory=list)  # ours alone, for each run
    table_bytes: int | None = None  # pyarrow's decoded size
    idle_seconds: list[float] = field(
        default_factory=list
    )  # the do-nothing table, after each sample
    peak_resident: int | None = None  # bytes, of the whole process
    untimed: int = 1  # so many of the first runs are no samples, unless there are no others
    was_stopped: bool = False  # at a time limit, and so has no answer


@dataclass(frozen=True)
class Computation:
    """A query's answer by pyarrow: `part` of any run of rows, then `combine` of those."""

    columns: list[str]
    part: Callable[[pa.Table], Any]
    combine: Callable[[list[Any]], Rows]


@dataclass(frozen=True)
class Script:
    """A query of a table called t."""

    sql: str
    prelude: str = ""  # statements that run once before it, and are not timed
    options: str = ""  # of our table
    outer: str = ""  # a query of its result, which is {}; we then compute it by parquet_gpu_query

    def whole(self) -> str:
        return self.outer.format(f"({self.sql})") if self.outer else self.sql


def run_program(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> bytes:
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=workers.TIME_LIMIT, env=environment
        )
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"no answer within {workers.TIME_LIMIT} s") from None
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip()
        raise RuntimeError(message or f"exit status {done.returncode}")
    return done.stdout


def _comparable(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "milliseconds")
    return str(value) if isinstance(value, datetime.date) else value


def repeat(
    count: int,
    run: Callable[[], Any],
    after: Callable[[Runs], None] | None = None,
    tidy: Callable[[Rows], Rows] = list,
    parse: Callable[[Any], Any] = list,
) -> Runs:
    """Only `run` is timed. `parse` makes rows of what it gives, and `tidy` an answer of those."""
    runs = Runs([], [])
    for number in range(count):
        start = time.perf_counter()
        output = run()
        runs.seconds.append(time.perf_counter() - start)
        answer = tidy([list(map(_comparable, row)) for row in parse(output)])
        if number and not same_rows(answer, runs.answer):
            raise RuntimeError("the answer changed from one run to the next")
        runs.answer = answer
        if after:
            after(runs)
    return runs


def _stream(
    path: Path, columns: list[str] | None, part: Callable[[pa.Table, int], Any]
) -> list[Any]:
    """`part` of each small run of rows and the number of its first, in order. Threads take a row
    group each, and reuse their memory, which costs far less than a whole table."""
    footers = {file: pq.read_metadata(file) for file in datasets.files(path)}
    places = [(file, i) for file, footer in footers.items() for i in range(footer.num_row_groups)]
    groups = [footers[file].row_group(i) for file, i in places]
    firsts = list(accumulate((group.num_rows for group in groups), initial=0))

    def read(number: int) -> list[Any]:
        group, first, parts = groups[number], firsts[number], []
        size = max(1, group.num_rows * STREAM_BYTES // group.total_byte_size)
        name, index = places[number]
        file = pq.ParquetFile(name, metadata=footers[name], buffer_size=1 << 20, pre_buffer=False)
        for batch in file.iter_batches(size, [index], columns, use_threads=False):
            parts.append(part(pa.table(batch), first))
            first += len(batch)
        return parts

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return [found for parts in pool.map(read, range(len(groups))) for found in parts]


def same_rows(these: Rows, those: Rows) -> bool:
    """Floats may differ as sums in another order do."""

    def same(a: Any, b: Any) -> bool:
        floats = isinstance(a, float) and isinstance(b, float)
        return bool(abs(a - b) <= 1e-9 * abs(b) if floats else a == b)

    return len(these) == len(those) and all(
        len(a) == len(b) and all(map(same, a, b)) for a, b in zip(these, those, strict=True)
    )


def difference(these: Rows, those: Rows) -> str:
    """Where two answers that are not the same first differ."""
    for number, (a, b) in enumerate(zip(these, those, strict=False), 1):
        if not same_rows([a], [b]):
            return f"row {number} is {a}, not {b}"
    return f"{len(these)} rows, not {len(those)}"


def literal(path: Path | str) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def connect(extension: Path) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", isolation_level=None)
    database.enable_load_extension(True)
    database.load_extension(str(extension))
    return database


def json_result(database: sqlite3.Connection, function: str) -> Any:
    return json.loads(database.execute(f"SELECT {function}()").fetchone()[0])


def extension_info(extension: Path) -> Any:
    return json_result(connect(extension), "parquet_gpu_info")


# ---- Queries


def _in_bulk(path: Path, device: str, script: Script) -> str:
    inner = literal(script.sql.replace("FROM t", f"FROM {literal(path)}"))
    return script.outer.format(f"parquet_gpu_query({inner}, 'device={device}')")


def query_ours(
    extension: Path,
    path: Path,
    device: str,
    script: Script,
    count: int,
    idle: tuple[Path, int] | None,
) -> Runs:
    """`idle` is the do-nothing table's extension and its rows. It takes turns with ours, since a
    cursor's speed varies more from one process to the next than from one table to the other."""
    database = connect(extension)
    sql = script.sql
    arguments = ", ".join(filter(None, [literal(path), f"device={device}", script.options]))
    if script.outer:
        sql = _in_bulk(path, device, script)
    else:
        database.execute(f"CREATE VIRTUAL TABLE temp.t USING parquet_gpu({arguments})")
    database.executescript(script.prelude)
    if idle:
        other = connect(idle[0])
        other.execute(f"CREATE VIRTUAL TABLE temp.t USING idle_orders({idle[1]})")

    def after(runs: Runs) -> None:
        runs.stats.append(json_result(database, "parquet_gpu_stats"))
        if idle and len(runs.seconds) > 1:
            runs.idle_seconds += repeat(1, lambda: other.execute(sql).fetchall()).seconds

    with closing(database):
        return repeat(count, lambda: database.execute(sql).fetchall(), after)


def plan_ours(extension: Path, path: Path, sql: str, count: int) -> Runs:
    """Each run creates a query table, which is not read."""
    database = connect(extension)
    database.execute(f"CREATE VIRTUAL TABLE temp.t USING parquet_gpu({literal(path)})")
    create = f"CREATE VIRTUAL TABLE temp.answer USING parquet_gpu_query({literal(sql)})"

    def after(_: Runs) -> None:
        plan = str(database.execute("EXPLAIN QUERY PLAN SELECT * FROM answer").fetchall())
        if "left to sqlite" in plan.lower() or "join" not in plan.lower():
            raise RuntimeError(f"the engine did not plan it: {plan}")
        database.execute("DROP TABLE answer")

    with closing(database):
        return repeat(count, lambda: database.execute(create).fetchall(), after)


def query_and_peak(*arguments: Any) -> Runs:
    runs = query_ours(*arguments)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return replace(runs, peak_resident=int(peak[1]) * 1024 if peak else None)


def connect_duckdb(caches: bool) -> Any:
    database = importlib.import_module("duckdb").connect()
    database.execute("SET enable_progress_bar = false")
    for cache in ("enable_external_file_cache", "cache_local_files", "parquet_metadata_cache"):
        database.execute(f"SET {cache} = {caches}")
    # With its default blocks of 16 KiB, the file cache makes DuckDB slower than no cache does.
    database.execute(f"SET external_file_cache_local_max_block_size = {2 << 20}")
    return database


def query_duckdb(path: Path, script: Script, count: int) -> Runs:
    with closing(connect_duckdb(caches=False)) as database:
        database.execute(f"CREATE VIEW t AS FROM read_parquet({literal(path / '*.parquet')})")
        if script.prelude:
            database.execute(script.prelude)
        return repeat(count, lambda: database.execute(script.whole()).fetchall())


def query_pyarrow(path: Path, how: Computation, count: int) -> Runs:
    return repeat(count, lambda: how.combine([how.part(pq.read_table(path, columns=how.columns))]))


def query_answer(path: Path, how: Computation) -> Runs:
    return Runs([], how.combine(_stream(path, how.columns, lambda table, _: how.part(table))))


def first_rows(path: Path, count: int) -> Runs:
    file = pq.ParquetFile(datasets.files(path)[0], buffer_size=1 << 20, pre_buffer=False)
    batch = next(file.iter_batches(count))
    return repeat(1, lambda: [row.values() for row in batch.to_pylist()])


def query_new_shell(
    shell: str, extension: Path, path: Path, device: str, script: Script, count: int
) -> Runs:
    """Each run is a whole sqlite3 process, from its start to its exit."""
    options = literal(", ".join(filter(None, [f"device={device}", script.options])))
    sql = script.sql.replace("FROM t", f"FROM parquet_gpu({literal(path)}, {options})")
    command = [shell, "-init", os.devnull, "-batch", "-bail", "-json", ":memory:"]
    command += [f'.load "{extension}"', _in_bulk(path, device, script) if script.outer else sql]
    command += [".mode list", ".headers off", "SELECT parquet_gpu_stats()"]
    stats = []

    def run() -> Rows:
        rows, last_line = run_program(command).decode().rstrip().rsplit("\n", 1)
        stats.append(json.loads(last_line))
        return [list(row.values()) for row in json.loads(rows)]

    return repeat(count, run, lambda runs: runs.stats.append(stats.pop()))


# ---- Whole sets. The answer is the row count, then a checksum of each column's sample.


def decode_ours(
    programs: Path, extension: Path, path: Path, device: str, count: int, flags: Sequence[str]
) -> Runs:
    options = ["--device", device, "--repeats", str(count), "--sample", str(SAMPLE_STEP), *flags]
    output = json.loads(run_program([programs / "decode_file", *options, path]))
    stats = [run["stats"] for run in output["runs"]]
    answer = [sorted({run["rows_returned"] for run in stats}), output["checksums"]]
    return Runs([run["seconds"] for run in output["runs"]], answer, stats)


def _sample_bytes(column: pa.ChunkedArray, first: int, url_decode: bool) -> bytes:
    """The sampled values back to back, those of lists and structs as JSON."""
    parts: list[bytes] = []
    for chunk in column.chunks:
        sample = chunk.take(np.arange(-first % SAMPLE_STEP, len(chunk), SAMPLE_STEP)).drop_null()
        first += len(chunk)
        if url_decode:
            parts += map(unquote_to_bytes, sample.to_pylist())
        elif pa.types.is_nested(sample.type):
            parts += [json.dumps(row, separators=(",", ":")).encode() for row in sample.to_pylist()]
        elif len(sample):
            if pa.types.is_string(sample.type):
                size = int(np.frombuffer(sample.buffers()[1], np.int32)[len(sample)])
            else:
                size = len(sample) * sample.type.byte_width
            parts.append(sample.buffers()[-1][:size].to_pybytes())
    return b"".join(parts)


def _sample(table: pa.Table, first: int, url_decode: bool = False) -> tuple[int, int, list[bytes]]:
    samples = [_sample_bytes(column, first, url_decode) for column in table.columns]
    return len(table), table.nbytes, samples


def _decoded(seconds: list[float], samples: list[tuple[int, int, list[bytes]]]) -> Runs:
    rows, sizes, columns = zip(*samples, strict=True)
    checksums = [zlib.crc32(b"".join(parts)) for parts in zip(*columns, strict=True)]
    return Runs(seconds, [[sum(rows)], checksums], table_bytes=sum(sizes))


def decode_answer(path: Path, url_decode: bool) -> Runs:
    return _decoded([], _stream(path, None, partial(_sample, url_decode=url_decode)))


def fsst_answer(name: str, rows: int) -> Runs:
    """pyarrow cannot read these files, so it is given the strings that they were written from."""
    samples = []
    for part in range(datasets.PARTS):
        table = datasets.fsst_strings(name, part, rows // datasets.PARTS)
        for repeat in range(datasets.FSST_REPEATS):
            samples.append(_sample(table, (part * datasets.FSST_REPEATS + repeat) * len(table)))
    return _decoded([], samples)


def export_ours(extension: Path, path: Path, device: str, count: int, on_device: bool) -> Runs:
    """A run lasts until the stream is released, with every batch held and ready to read. Those of
    the last run give the answer."""
    kind = arrow_c.DeviceStream if on_device else arrow_c.Stream
    seconds, stats, row_counts = [], [], set()
    batches: list[Any] = []
    for _ in range(count):
        while on_device and batches:
            batches.pop().close()
        batches, table = [], None
        start = time.perf_counter()
        stream = kind.open(extension, path, f"device={device}")
        schema = stream.schema()
        batches = stream.batches()
        if on_device:
            for batch in batches:
                arrow_device.memory_of(batch)
        else:
            batches = [pa.RecordBatch._import_from_c(addressof(b), schema) for b in batches]
            table = pa.Table.from_batches(batches, schema)
        stats.append(stream.stats(extension))
        stream.close()
        seconds.append(time.perf_counter() - start)
        row_counts.add(sum(b.array.length for b in batches) if table is None else len(table))
    if len(row_counts) > 1:
        raise RuntimeError("the row count changed from one run to the next")
    samples, first = [], 0
    for batch in batches:
        rows = pa.table(arrow_device.read_batch(batch, schema) if on_device else batch)
        samples.append(_sample(rows, first))
        first += len(rows)
        if on_device:
            del rows
            batch.close()
    return replace(_decoded(seconds, samples), stats=stats)


def decode_pyarrow(path: Path, count: int) -> Runs:
    importlib.import_module("pyarrow.dataset")  # or the first run would
    seconds = []
    for _ in range(count):
        table = None  # the last one is freed outside the timing
        start = time.perf_counter()
        table = pq.read_table(path)
        seconds.append(time.perf_counter() - start)
    assert table is not None
    return _decoded(seconds, [_sample(table, 0)])
