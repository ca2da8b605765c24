"""Queries over 200 files in S3 and over HTTP, with a delay on each request, beside DuckDB's httpfs.

The store is SeaweedFS on loopback. A relay in front of it holds back each request, and counts the
requests and all the bytes that come back, headers included. Each run is a new process, so neither
engine has anything cached. docs/remote.md has the figures.
"""

import argparse
import asyncio
import importlib
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s3_server import HOST, KEY_ID, SECRET, S3Server, isolate

DAYS = 20
FILES_A_DAY = 10
FILES = DAYS * FILES_A_DAY
MOST_BYTES = 1.2  # times those of the column chunks that are needed
MANY_THREADS = 64  # DuckDB has one request under way for each thread, and we have this many


@dataclass(frozen=True)
class Query:
    name: str
    sql: str
    columns: tuple[str, ...]
    rows: range  # those that meet its conditions, which are known from their order


def make_queries(rows: int) -> list[Query]:
    """`seen` numbers the rows of all the files."""
    count = FILES * rows
    window = range(count * 41 // 100, count * 46 // 100)
    report = "SELECT status, count(*), sum(size), max(url) FROM {} WHERE %s GROUP BY 1 ORDER BY 1"
    return [
        Query(
            "selective",
            report % f"seen >= {window.start} AND seen < {window.stop}",
            ("seen", "status", "size", "url"),
            window,
        ),
        Query(
            "one partition",
            report % "day = 17",
            ("status", "size", "url"),
            range(7 * FILES_A_DAY * rows, 8 * FILES_A_DAY * rows),
        ),
        Query(
            "full aggregate",
            "SELECT status, count(*), sum(size), max(latency) FROM {} GROUP BY 1 ORDER BY 1",
            ("status", "size", "latency"),
            range(count),
        ),
    ]


def key_of(number: int) -> str:
    return f"logs/day={10 + number // FILES_A_DAY}/{number % FILES_A_DAY}.parquet"


def upload(server: S3Server, rows: int, queries: list[Query]) -> dict[str, int]:
    """Gives the bytes of the column chunks that each query needs."""
    np = importlib.import_module("numpy")
    pa = importlib.import_module("pyarrow")
    pq = importlib.import_module("pyarrow.parquet")
    generator = np.random.default_rng(1)
    urls = pa.array(
        [f"/item/{n:x}?from=page{n % 97}" for n in generator.integers(1 << 40, size=50000)]
    )
    needed = dict.fromkeys((query.name for query in queries), 0)
    for number in range(FILES):
        table = pa.table(
            {
                "seen": np.arange(number * rows, (number + 1) * rows),
                "visitor": generator.integers(1 << 32, size=rows),
                "status": generator.choice([200, 200, 200, 301, 404, 500], rows),
                "url": urls.take(generator.integers(len(urls), size=rows)),
                "size": generator.integers(1 << 20, size=rows),
                "latency": generator.integers(5000, size=rows),
            }
        )
        out = pa.BufferOutputStream()
        pq.write_table(table, out, row_group_size=rows // 2)
        data = out.getvalue()
        server.put({f"public/{key_of(number)}": data.to_pybytes()})
        metadata = pq.read_metadata(pa.BufferReader(data))
        first = number * rows
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for query in queries:
                if first < query.rows.stop and query.rows.start < first + group.num_rows:
                    chunks = (group.column(table.column_names.index(c)) for c in query.columns)
                    needed[query.name] += sum(chunk.total_compressed_size for chunk in chunks)
            first += group.num_rows
    return needed


class Relay:
    """No request has a body, so each ends with the blank line after its headers."""

    def __init__(self, upstream: int, delay: float) -> None:
        self.upstream, self.delay = upstream, delay
        self.requests = self.bytes = 0
        self.tasks: set[object] = set()  # the loop itself does not keep them alive
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.serve, HOST, 0, backlog=512))
        self.address = f"{HOST}:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def answer(self, server: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        with suppress(OSError), closing(client):
            while data := await server.read(1 << 20):
                self.bytes += len(data)
                client.write(data)
                await client.drain()

    async def serve(self, asked: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        answers, server = await asyncio.open_connection(HOST, self.upstream, limit=1 << 20)
        answering = asyncio.create_task(self.answer(answers, client))
        self.tasks |= {asyncio.current_task(), answering}
        with suppress(OSError, asyncio.IncompleteReadError), closing(server):
            while head := await asked.readuntil(b"\r\n\r\n"):
                self.requests += 1
                await asyncio.sleep(self.delay)
                server.write(head)
        await answering


def connect(engine: str, address: str, httpfs: str) -> Any:
    if engine == "parquet_gpu":
        return importlib.import_module("parquet_gpu").connect()
    config = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    if engine != "DuckDB":
        config["threads"] = str(MANY_THREADS)
    db = importlib.import_module("duckdb").connect(
        config=config | {"allow_unsigned_extensions": "true"}
    )
    db.load_extension(httpfs)
    db.execute(
        f"CREATE SECRET (TYPE s3, KEY_ID '{KEY_ID}', SECRET '{SECRET}', REGION 'us-east-1',"
        f" ENDPOINT '{address}', URL_STYLE 'path', USE_SSL false)"
    )
    return db


def work(engine: str, address: str, httpfs: str, sql: str) -> None:
    db = connect(engine, address, httpfs)
    start = time.perf_counter()
    rows = db.execute(sql).fetchall()
    print(json.dumps([time.perf_counter() - start, rows]))


def source(engine: str, protocol: str, address: str) -> str:
    if protocol == "S3":
        return "'s3://public/logs/*/*.parquet'"
    urls = [f"http://{address}/public/{key_of(number)}" for number in range(FILES)]
    if engine != "parquet_gpu":
        return f"read_parquet({urls}, hive_partitioning=true)"
    days, parts = (",".join(map(str, each)) for each in (range(10, 10 + DAYS), range(FILES_A_DAY)))
    return f"'http://{address}/public/logs/day={{{days}}}/{{{parts}}}.parquet'"


@dataclass(frozen=True)
class Run:
    seconds: float
    requests: int
    bytes: int
    rows: object


def measure(relay: Relay, python: str, arguments: list[str]) -> Run:
    relay.requests = relay.bytes = 0
    environment = dict(os.environ)
    isolate(environment, f"http://{relay.address}")
    output = subprocess.check_output([python, __file__, "--work", *arguments], env=environment)
    seconds, rows = json.loads(output)
    return Run(seconds, relay.requests, relay.bytes, rows)


def compare(runs: dict[str, list[Run]], label: str, needed: int) -> bool:
    """Print a row for each engine. Gives whether we met both targets."""

    def median(engine: str, of: Callable[[Run], float]) -> float:
        return statistics.median(map(of, runs[engine]))

    if len({json.dumps(run.rows) for each in runs.values() for run in each}) != 1:
        raise RuntimeError(f"{label}: the answers differ")
    seconds = {engine: median(engine, lambda run: run.seconds) for engine in runs}
    shares = {engine: median(engine, lambda run: run.bytes) / needed for engine in runs}
    for engine in runs:
        requests = median(engine, lambda run: run.requests)
        print(
            f"{label:22}{engine:20}{seconds[engine]:8.2f}{requests:10.0f}{shares[engine]:9.2f}",
            flush=True,
        )
    return seconds["parquet_gpu"] <= min(seconds.values()) and shares["parquet_gpu"] <= MOST_BYTES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True, help="SeaweedFS's program")
    parser.add_argument(
        "--duckdb", required=True, help="a conda environment with DuckDB and httpfs"
    )
    parser.add_argument("--delay", type=float, default=30, help="in milliseconds")
    parser.add_argument("--rows", type=int, default=50000, help="in each file")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    httpfs = str(next(Path(options.duckdb).glob("duckdb/extensions/*/*/httpfs.duckdb_extension")))
    pythons = {"parquet_gpu": sys.executable}
    for engine in ("DuckDB", f"DuckDB, {MANY_THREADS} threads"):
        pythons[engine] = f"{options.duckdb}/bin/python"

    queries = make_queries(options.rows)
    missed = []
    with closing(S3Server(options.server, inline_size=0)) as server:
        needed = upload(server, options.rows, queries)
        relay = Relay(server.port, options.delay / 1000)
        print(
            f"DuckDB {Path(httpfs).parents[1].name}, {len(os.sched_getaffinity(0))} cores; needed:",
            needed,
        )
        print(f"{'query':22}{'engine':20}{'seconds':>8}{'requests':>10}{'/needed':>9}")
        for protocol in ("S3", "HTTP"):
            for query in queries:
                runs: dict[str, list[Run]] = {engine: [] for engine in pythons}
                for _ in range(options.runs):
                    for engine, python in pythons.items():
                        sql = query.sql.format(source(engine, protocol, relay.address))
                        runs[engine].append(
                            measure(relay, python, [engine, relay.address, httpfs, sql])
                        )
                label = f"{protocol}, {query.name}"
                if not compare(runs, label, needed[query.name]):
                    missed.append(label)
    print(f"Missed a target: {'; '.join(missed)}" if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        work(*sys.argv[2:])
    else:
        sys.exit(main())
