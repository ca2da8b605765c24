"""Cases that time whole processes, from start to exit, and device=auto over a sweep of sizes."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import datasets
import engines
import numpy as np
import pyarrow.parquet as pq
import suite_engines
import workers
import workloads
from engines import Runs, Script
from suite_engines import Statement
from trial import Case, Setup, Trial
from workloads import Query

SMALL_ROWS = (2_500, 25_000, 250_000, 1_000_000)  # of orders, at 40 bytes a row
FILE_COUNTS = (1, 4, datasets.PARTS)
MULTIPLES = (2, 3, 6)
HOPELESS = 3  # a new process on the GPU that takes so many times the CPU's time is run only once
SNAPPY = ("snappy",)


def _in_shell(trial: Trial, device: str, script: Script, count: int) -> Runs:
    workers.close("gpu")  # CUDA can start faster while another process holds the GPU
    setup = trial.setup
    return engines.query_new_shell(setup.shell, setup.extension, trial.path, device, script, count)


def _small_orders(data: Path, rows: int) -> Path:
    folder = data / f"small_orders-{rows}-snappy"
    if not datasets.files(folder):
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(datasets.orders(np.random.default_rng(rows), rows), folder / "_draft")
        (folder / "_draft").rename(folder / "part-00.parquet")
    return folder


@dataclass(frozen=True, kw_only=True)
class NewShell(Case):
    """A query in a new sqlite3 shell with the default settings, against a new DuckDB process."""

    query: Query
    only_once: bool = False  # and with no peer

    def measure(self, trial: Trial) -> None:
        trial.columns = self.query.with_pyarrow.columns
        if not self.only_once:
            statement = Statement(self.query.script().whole())
            trial.peer("duckdb", suite_engines.new_duckdb, trial.path, statement)
        self.query.find_answer(trial)
        count = 1 if self.only_once else trial.setup.runs
        trial.ours("auto", partial(_in_shell, trial, "auto", self.query.our_script(), count))


@dataclass(frozen=True)
class DuckDbStart(Case):
    """What a new DuckDB process costs before it reads anything."""

    def run(self, name: str, setup: Setup) -> None:
        if importlib.util.find_spec("duckdb"):
            trial = Trial(setup, name, "nothing", setup.data / "nothing", 0)
            trial.peer("duckdb", suite_engines.new_duckdb, None, Statement("SELECT 1"))


@dataclass(frozen=True)
class FirstRows(Case):
    def measure(self, trial: Trial) -> None:
        trial.ensure_answer(engines.first_rows, trial.path, 10)
        script = Script("SELECT * FROM t LIMIT 10")
        trial.ours("auto", partial(_in_shell, trial, "auto", script, 2 * trial.setup.runs))


@dataclass(frozen=True)
class SmallCount(Case):
    def run(self, name: str, setup: Setup) -> None:
        rows = SMALL_ROWS[1]
        trial = Trial(setup, name, "small orders", _small_orders(setup.data, rows), rows)
        trial.ensure_answer(Runs, [], [[rows]])
        script = Script("SELECT count(*) FROM t")
        trial.ours("auto", partial(_in_shell, trial, "auto", script, 2 * setup.runs))


@dataclass(frozen=True, kw_only=True)
class Sweep(Case):
    """One query at each size, on each back end and under auto."""

    query: Query
    new_process: bool  # or else one whose GPU is already running

    def measure(self, trial: Trial) -> None:
        file_rows = trial.rows // datasets.PARTS
        sizes = [(_small_orders(trial.setup.data, n), n) for n in SMALL_ROWS if n < file_rows]
        sizes += [(datasets.first_files(trial.path, n), n * file_rows) for n in FILE_COUNTS]
        for path, rows in sizes:
            size = sum(file.stat().st_size for file in datasets.files(path))
            one = replace(trial, data=f"orders {size / 1e6:.1f} MB", path=path, rows=rows, peers={})
            self.query.find_answer(one)
            # Short runs are noisy and cheap.
            count = trial.setup.runs * (3 if rows <= SMALL_ROWS[-1] else 1)
            (self._in_shells if self.new_process else self._in_worker)(one, count)

    def _in_worker(self, trial: Trial, count: int) -> None:
        setup = trial.setup

        def run(device: str) -> Runs:
            arguments = (setup.extension, trial.path, device, self.query.our_script(), 5, None)
            runs: Runs = workers.in_worker(setup.rivals()[0], engines.query_ours, *arguments)
            return runs

        _take_turns(trial, setup.rivals(), run, count // 2, warms_up=True)

    def _in_shells(self, trial: Trial, count: int) -> None:
        run = partial(_in_shell, trial, script=self.query.our_script(), count=1)
        devices = list(trial.setup.rivals())
        if "gpu" in devices:
            on_gpu = run("gpu")
            if on_gpu.seconds[0] > HOPELESS * run("cpu").seconds[0]:
                trial.ours("gpu", lambda: on_gpu)
                devices.remove("gpu")
        _take_turns(trial, devices, run, count, warms_up=False)


@dataclass(frozen=True, kw_only=True)
class LargeSweep(Sweep):
    """Multiples of the set, around the size at which starting CUDA begins to pay. The answer
    is one number that grows with the data."""

    def measure(self, trial: Trial) -> None:
        self.query.find_answer(trial)
        for times in MULTIPLES:
            self._in_shells(trial.repeated(times), trial.setup.runs)


def _take_turns(
    trial: Trial, devices: Sequence[str], run: Callable[[str], Runs], turns: int, warms_up: bool
) -> None:
    """So that the machine's drift falls on each alike. A turn's warm-up is no sample."""
    found = [[run(device) for device in devices] for _ in range(turns)]

    def joined(parts: Sequence[Runs]) -> Runs:
        seconds = parts[0].seconds + [s for part in parts[1:] for s in part.seconds[warms_up:]]
        stats = parts[0].stats + [s for part in parts[1:] for s in part.stats[warms_up:]]
        return Runs(seconds, parts[-1].answer, stats)

    for device, parts in zip(devices, zip(*found, strict=True), strict=True):
        trial.ours(device, partial(joined, parts))


def _new_shell(name: str, only_once: bool) -> list[Case]:
    query = workloads.query(name)
    codecs = datasets.SETS[query.data_set].codecs[: 1 if only_once else None]
    return [NewShell(query.data_set, codecs=codecs, query=query, only_once=only_once)]


_FIRST = ("long_text", "top", "filter", "url_all", "nested", "query_filter", "query_url_all")

CASES: dict[str, list[Case]] = {
    "limit": [FirstRows("orders")],
    "small_count": [SmallCount("")],
    "duckdb_start": [DuckDbStart("")],
    **{f"new_{name}": _new_shell(name, False) for name in ("needle", "url_filter")},
    **{f"first_{name}": _new_shell(name, True) for name in _FIRST},
    **{
        f"auto_{kind}_{name}": [
            Sweep("orders", codecs=SNAPPY, query=workloads.query(name), new_process=kind == "new")
        ]
        for kind in ("warm", "new")
        for name in ("needle", "query_group")
    },
    "auto_new_large": [
        LargeSweep("orders", codecs=SNAPPY, query=workloads.query("needle"), new_process=True)
    ],
}
