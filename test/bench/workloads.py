"""The benchmark's cases. To add one, list it in CASES; a query needs its SQL over a table called t,
and a function that finds the same answer with pyarrow."""

import abc
import importlib.util
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import engines
import pyarrow.compute as pc
import pyarrow.parquet as pq
from engines import Rows, Runs, in_new_process

Result = dict[str, Any]
IDLE = "do-nothing"


@dataclass(frozen=True)
class Setup:
    extension: Path
    programs: Path
    shell: str
    data: Path
    scale: float
    devices: list[str]
    runs: int  # the first, and the samples


@dataclass
class Trial:
    """One case on one file. Peers go first: ours must give their answer."""

    setup: Setup
    case: str
    data: str
    path: Path
    rows: int
    results: list[Result] = field(default_factory=list)
    peers: dict[str, Runs] = field(default_factory=dict)

    def attempt(self, engine: str, measure: Callable[[], Runs]) -> Runs | None:
        """Record the engine's times, or why there are none."""
        print(f"{self.case}, {self.data}, {engine}", file=sys.stderr, flush=True)
        result: Result = {"case": self.case, "data": self.data, "engine": engine, "rows": self.rows}
        self.results.append(result)
        try:
            runs = measure()
        except Exception as error:
            result["error"] = str(error)
            return None
        first, *samples = runs.seconds
        result |= {
            "stored_bytes": self.path.stat().st_size,
            "first_seconds": first,
            "samples": samples,
            "seconds": statistics.median(samples),
            "noise": statistics.stdev(samples) / statistics.mean(samples),
        }
        if runs.stats:
            result["stats"] = runs.stats[1 + samples.index(statistics.median_low(samples))]
        sizes = [r.table_bytes for r in (runs, *self.peers.values()) if r.table_bytes]
        if sizes:
            result["table_bytes"] = sizes[0]
        return runs

    def peer(self, engine: str, function: Callable[..., Runs], *arguments: Any) -> None:
        runs = self.attempt(engine, lambda: in_new_process(function, *arguments, self.setup.runs))
        if runs:
            self.peers[engine] = runs

    def ours(self, device: str, measure: Callable[[], Runs]) -> None:
        def checked() -> Runs:
            runs = measure()
            if not self.peers:
                raise RuntimeError("no peer has an answer to compare with")
            for name, peer in self.peers.items():
                if not engines.same_rows(runs.answer, peer.answer):
                    raise RuntimeError(f"answer {runs.answer}, but {name} has {peer.answer}")
            other = {"gpu": "host_pages", "cpu": "gpu_pages"}.get(device)
            if other and any(stats[other] or stats["device"] != device for stats in runs.stats):
                raise RuntimeError(f"not every page was decoded on the {device}")
            return runs

        if self.attempt(device, checked):
            self.results[-1]["checked_against"] = list(self.peers)


@dataclass(frozen=True)
class Case(abc.ABC):
    data_set: str
    share: float = 1.0  # of the set's rows

    def run(self, name: str, setup: Setup) -> list[Result]:
        scale = setup.scale * self.share
        rows = datasets.row_count(self.data_set, scale)
        results: list[Result] = []
        for codec, path in datasets.ensure(setup.data, self.data_set, scale).items():
            trial = Trial(setup, name, f"{self.data_set} {codec}", path, rows)
            self.measure(trial, results)
            results += trial.results
        return results

    @abc.abstractmethod
    def measure(self, trial: Trial, earlier: list[Result]) -> None:
        """`earlier` holds this case's results on the set's other files."""


@dataclass(frozen=True, kw_only=True)
class Query(Case):
    """SQL in a warm process."""

    sql: str
    with_pyarrow: Callable[[Path], Rows]
    against_idle: bool = False  # every row goes through the cursor

    def measure(self, trial: Trial, earlier: list[Result]) -> None:
        setup = trial.setup
        trial.peer("pyarrow", engines.query_pyarrow, trial.path, self.with_pyarrow)
        if importlib.util.find_spec("duckdb"):
            trial.peer("duckdb", engines.query_duckdb, trial.path, self.sql)
        if self.against_idle:
            # It reads no file, so one measurement serves every codec.
            idle = next((result for result in earlier if result["engine"] == IDLE), None)
            if idle:
                trial.results.append({**idle, "data": trial.data})
            else:
                arguments = (setup.programs, trial.rows, self.sql, setup.runs)
                trial.attempt(IDLE, partial(in_new_process, engines.query_idle, *arguments))
        for device in setup.devices:
            ours = (setup.extension, trial.path, device, self.sql, setup.runs)
            trial.ours(device, partial(in_new_process, engines.query_ours, *ours))


@dataclass(frozen=True, kw_only=True)
class ShellQuery(Case):
    """SQL in a new sqlite3 shell each time, start-up included, also with device=auto."""

    sql: str
    with_pyarrow: Callable[[Path], Rows]

    def measure(self, trial: Trial, earlier: list[Result]) -> None:
        setup = trial.setup
        trial.peers["pyarrow"] = engines.query_pyarrow(trial.path, self.with_pyarrow, 1)
        for device in dict.fromkeys(["auto", *setup.devices]):
            arguments = (setup.shell, setup.extension, trial.path, device, self.sql, setup.runs)
            trial.ours(device, partial(engines.query_new_shell, *arguments))


@dataclass(frozen=True)
class Decode(Case):
    """Every column into host batches, with no cursor."""

    def measure(self, trial: Trial, earlier: list[Result]) -> None:
        setup = trial.setup
        trial.peer("pyarrow", engines.decode_pyarrow, trial.path)
        for device in setup.devices:
            arguments = (setup.programs, setup.extension, trial.path, device, setup.runs)
            trial.ours(device, partial(engines.decode_ours, *arguments))


def _scan(path: Path) -> Rows:
    table = pq.read_table(path, columns=["quantity", "part"])
    return [[pc.sum(pc.add(table["quantity"], table["part"])).as_py()]]


def _group(path: Path) -> Rows:
    table = pq.read_table(path, columns=["flag", "mode", "quantity", "price"])
    totals = [("quantity", "sum"), ("price", "mean"), ([], "count_all")]
    groups = table.group_by(["flag", "mode"]).aggregate(totals)
    order = ["flag", "mode", "quantity_sum", "price_mean", "count_all"]
    return sorted([row[name] for name in order] for row in groups.to_pylist())


def _limit(path: Path) -> Rows:
    return [list(row.values()) for row in next(pq.ParquetFile(path).iter_batches(10)).to_pylist()]


CASES: dict[str, Case] = {
    "decode": Decode("orders"),
    "scan": Query(
        "orders", sql="SELECT sum(quantity + part) FROM t", with_pyarrow=_scan, against_idle=True
    ),
    "group": Query(
        "orders",
        share=1 / 32,
        sql="SELECT flag, mode, sum(quantity), avg(price), count(*) FROM t"
        " GROUP BY flag, mode ORDER BY flag, mode",
        with_pyarrow=_group,
        against_idle=True,
    ),
    "limit": ShellQuery("orders", sql="SELECT * FROM t LIMIT 10", with_pyarrow=_limit),
}
