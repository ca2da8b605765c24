"""The benchmark's cases. To add one, list it in CASES; a query needs its SQL over a table called t,
and a Computation that finds the same answer with pyarrow."""

import abc
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import engines
import pyarrow as pa
import pyarrow.compute as pc
from engines import Computation, Rows, Runs, in_new_process

Result = dict[str, Any]
PEERS = ("duckdb", "pyarrow")


@dataclass(frozen=True)
class Setup:
    extension: Path
    programs: Path
    shell: str
    data: Path
    scale: float
    devices: list[str]
    peers: list[str]  # those that are timed
    runs: int  # the first, and the samples
    say: Callable[[str], None]  # shows progress
    record: Callable[[Result], None]


@dataclass
class Trial:
    """One case on one file. Peers go first: ours must give their answer."""

    setup: Setup
    case: str
    data: str
    path: Path
    rows: int
    peers: dict[str, Runs] = field(default_factory=dict)

    def attempt(self, engine: str, measure: Callable[[], Runs]) -> Runs | None:
        """Record the engine's times, or why there are none."""
        self.setup.say(f"{self.case}, {self.data}, {engine}")
        result: Result = {"case": self.case, "data": self.data, "engine": engine, "rows": self.rows}
        try:
            runs = measure()
        except Exception as error:
            self.setup.record({**result, "error": str(error)})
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
            result["checked_against"] = list(self.peers)
        if idle := runs.idle_seconds[1:]:
            result["idle_samples"] = idle
            result["over_idle"] = statistics.median(
                a / b for a, b in zip(samples, idle, strict=True)
            )
        sizes = [r.table_bytes for r in (runs, *self.peers.values()) if r.table_bytes]
        if sizes:
            result["table_bytes"] = sizes[0]
        self.setup.record(result)
        return runs

    def peer(self, engine: str, function: Callable[..., Runs], *arguments: Any) -> None:
        if engine not in self.setup.peers:
            return
        runs = self.attempt(engine, lambda: in_new_process(function, *arguments, self.setup.runs))
        if runs:
            self.peers[engine] = runs

    def ensure_answer(self, function: Callable[..., Runs], *arguments: Any) -> None:
        """Where no peer was timed, pyarrow finds the answer once."""
        if not self.peers:
            self.setup.say(f"{self.case}, {self.data}, the answer")
            self.peers["pyarrow"] = function(*arguments)

    def ours(self, device: str, measure: Callable[[], Runs]) -> None:
        def checked() -> Runs:
            runs = measure()
            for name, peer in self.peers.items():
                if not engines.same_rows(runs.answer, peer.answer):
                    raise RuntimeError(f"answer {runs.answer}, but {name} has {peer.answer}")
            other = {"gpu": "host_pages", "cpu": "gpu_pages"}.get(device)
            if other and any(stats[other] or stats["device"] != device for stats in runs.stats):
                raise RuntimeError(f"not every page was decoded on the {device}")
            return runs

        self.attempt(device, checked)


@dataclass(frozen=True)
class Case(abc.ABC):
    data_set: str
    share: float = 1.0  # of the set's rows
    by_default: bool = True

    def run(self, name: str, setup: Setup) -> None:
        scale = setup.scale * self.share
        rows = datasets.row_count(self.data_set, scale)
        setup.say(f"{name}, {rows:,} rows of {self.data_set}")
        for codec, path in datasets.ensure(setup.data, self.data_set, scale).items():
            self.measure(Trial(setup, name, f"{self.data_set} {codec}", path, rows))

    @abc.abstractmethod
    def measure(self, trial: Trial) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Query(Case):
    """SQL in a warm process."""

    sql: str
    with_pyarrow: Computation
    against_idle: bool = False  # every row goes through the cursor

    def measure(self, trial: Trial) -> None:
        setup = trial.setup
        trial.peer("pyarrow", engines.query_pyarrow, trial.path, self.with_pyarrow)
        trial.peer("duckdb", engines.query_duckdb, trial.path, self.sql)
        trial.ensure_answer(engines.query_answer, trial.path, self.with_pyarrow)
        idle = (setup.programs / "idle_orders.so", trial.rows) if self.against_idle else None
        for device in setup.devices:
            ours = (setup.extension, trial.path, device, self.sql, setup.runs, idle)
            trial.ours(device, partial(in_new_process, engines.query_ours, *ours))


@dataclass(frozen=True)
class FirstRows(Case):
    """LIMIT 10 in a new sqlite3 shell each time, start-up included, also with device=auto."""

    def measure(self, trial: Trial) -> None:
        setup = trial.setup
        sql = "SELECT * FROM t LIMIT 10"
        trial.ensure_answer(engines.first_rows, trial.path, 10)
        for device in dict.fromkeys(["auto", *setup.devices]):
            arguments = (setup.shell, setup.extension, trial.path, device, sql, setup.runs)
            trial.ours(device, partial(engines.query_new_shell, *arguments))


@dataclass(frozen=True, kw_only=True)
class Decode(Case):
    """Every column into host batches, with no cursor."""

    serial: bool = False  # one batch at a time, so that no stage's time holds another batch's work

    def measure(self, trial: Trial) -> None:
        setup = trial.setup
        if not self.serial:
            trial.peer("pyarrow", engines.decode_pyarrow, trial.path)
        trial.ensure_answer(engines.decode_answer, trial.path)
        flags = ["--serial"] if self.serial else []
        for device in setup.devices:
            arguments = (setup.programs, setup.extension, trial.path, device, setup.runs, flags)
            trial.ours(device, partial(engines.decode_ours, *arguments))


def _total(parts: list[int]) -> Rows:
    return [[sum(parts)]]


def _scan(table: pa.Table) -> Any:
    return pc.sum(pc.add(table["quantity"], table["part"])).as_py()


def _group_part(table: pa.Table) -> pa.Table:
    totals = [("quantity", "sum"), ("price", "sum"), ([], "count_all")]
    return table.group_by(["flag", "mode"]).aggregate(totals)


def _group_total(parts: list[pa.Table]) -> Rows:
    names = ["quantity_sum", "price_sum", "count_all"]
    groups = (
        pa.concat_tables(parts).group_by(["flag", "mode"]).aggregate([(n, "sum") for n in names])
    )
    columns = [groups[name].to_pylist() for name in ("flag", "mode", *(f"{n}_sum" for n in names))]
    return sorted(
        [flag, mode, quantity, price / count, count]
        for flag, mode, quantity, price, count in zip(*columns, strict=True)
    )


def _count_events(table: pa.Table) -> Any:
    return pc.count(table["events"]).as_py()


def _count_matches(table: pa.Table) -> Any:
    return pc.sum(pc.match_substring_regex(table["body"], "w123x w45x")).as_py()


_SCAN = Query(
    "orders",
    sql="SELECT sum(quantity + part) FROM t",
    with_pyarrow=Computation(["quantity", "part"], _scan, _total),
    against_idle=True,
)

CASES: dict[str, Case] = {
    "decode": Decode("orders"),
    "scan": replace(_SCAN, share=1 / 8),
    "scan_all": replace(_SCAN, by_default=False),
    "group": Query(
        "orders",
        share=1 / 32,
        sql="SELECT flag, mode, sum(quantity), avg(price), count(*) FROM t"
        " GROUP BY flag, mode ORDER BY flag, mode",
        with_pyarrow=Computation(["flag", "mode", "quantity", "price"], _group_part, _group_total),
        against_idle=True,
    ),
    "limit": FirstRows("orders"),
    "nested": Query(
        "nested",
        sql="SELECT count(events) FROM t",
        with_pyarrow=Computation(["events"], _count_events, _total),
    ),
    "decode_nested": Decode("nested"),
    "sizing": Decode("nested", serial=True),
    "long_text": Query(
        "texts",
        sql="SELECT count(*) FROM t WHERE body LIKE '%w123x w45x%'",
        with_pyarrow=Computation(["body"], _count_matches, _total),
    ),
    "decode_texts": Decode("texts"),
}
