"""A statement whose answer and time are compared with DuckDB's, in each of its modes.

A result's engine is the device or peer, and then the mode unless that is the first read, as in
"gpu", "gpu repeated" and "duckdb tables".
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import datafusion_peer
import suite_engines
import workers
from engines import Runs
from suite_engines import Statement
from trial import MODES, Case, Trial
from workers import in_worker

LEAST_BUDGET = 32 << 20


def engine_name(engine: str, mode: str) -> str:
    return engine if mode == "first" else f"{engine} {mode}"


@dataclass(frozen=True, kw_only=True)
class SuiteQuery(Case):
    ours: Statement
    duckdb: Statement
    modes: tuple[str, ...] = MODES
    budget: int | None = None  # bytes of host_memory and of gpu_memory, at scale 1

    def at_size(self, trial: Trial) -> "SuiteQuery":
        """This case with the text and the budget that suit the size of the data."""
        if not self.budget:
            return self
        return replace(self, budget=max(LEAST_BUDGET, round(self.budget * trial.setup.scale)))

    def measure(self, trial: Trial) -> None:
        trial.allows_host_rows = trial.keeps_last_stats = True
        query = self.at_size(trial)
        modes = [mode for mode in self.modes if mode in trial.setup.modes] or ["first"]
        if self.budget:
            trial.facts["budget"] = query.budget
        query.find_answer(trial, is_timed="first" in modes and "duckdb" in trial.setup.peers)
        for mode in modes:
            if "duckdb" in trial.setup.peers:
                query.time_duckdb(trial, mode)
            if "datafusion" in trial.setup.peers and mode == "first":
                job = (datafusion_peer.first_read, trial.path, query.duckdb, trial.setup.peer_runs)
                trial.checked("datafusion", partial(in_worker, "datafusion", *job))
            query.time_ours(trial, mode)

    def find_answer(self, trial: Trial, is_timed: bool = False) -> None:
        """From DuckDB's first read, which is run only if it is timed or was never saved."""
        setup, saved = trial.setup, trial.setup.saved_answers
        job = partial(in_worker, "duckdb", suite_engines.duckdb_on_files, trial.path, self.duckdb)
        runs = trial.attempt("duckdb", partial(job, setup.peer_runs)) if is_timed else None
        rows = runs.answer if runs else saved.find(trial.path, self.duckdb.sql)
        rows = job(1).answer if rows is None else rows
        saved.add(trial.path, self.duckdb.sql, rows)
        trial.peers["duckdb"] = Runs([], rows)

    def time_duckdb(self, trial: Trial, mode: str) -> None:
        name, count = f"duckdb {mode}", trial.setup.peer_runs
        where = (trial.path, self.duckdb)

        def on_tables() -> Any:
            in_worker(name, suite_engines.load_duckdb_tables, *where, limit=workers.LONG_LIMIT)
            return in_worker(name, suite_engines.duckdb_on_tables, *where, count)

        if mode == "repeated":
            job = (suite_engines.duckdb_on_files, *where, max(2, count), True)
            trial.checked(name, partial(in_worker, "duckdb", *job))
        elif mode == "tables":
            trial.checked(name, on_tables)
        elif mode == "new":
            trial.checked(name, partial(suite_engines.new_duckdb, *where, max(1, count - 1)))

    def time_ours(self, trial: Trial, mode: str) -> None:
        setup = trial.setup
        where = (setup.extension, trial.path, self.ours)
        if mode == "new":
            workers.close("gpu")  # CUDA can start faster while another process holds the GPU
            job = partial(suite_engines.new_process, *where, setup.runs - 1, setup.cache)
            trial.ours("auto new", job)
            return
        ways: dict[str, tuple[Callable[..., Runs], tuple[Any, ...]]] = {
            "first": (suite_engines.first_read, (setup.runs,)),
            "repeated": (suite_engines.repeated, (setup.runs - 1, setup.cache)),
            "query": (suite_engines.through_query_table, (setup.runs,)),
        }
        budgets = {"host_memory": self.budget, "gpu_memory": self.budget} if self.budget else {}
        for device in setup.devices if mode in ways else []:
            function, arguments = ways[mode]
            worker, settings = "cpu" if device == "cpu" else "gpu", {"device": device, **budgets}
            job = partial(in_worker, worker, function, *where, settings, *arguments)
            trial.ours(engine_name(device, mode), job)


def query(data_set: str, sql: str, duckdb: str = "", **more: Any) -> SuiteQuery:
    """`duckdb` is its spelling, where it needs another or has a faster one."""
    ours = Statement(sql)
    return SuiteQuery(data_set, ours=ours, duckdb=replace(ours, sql=duckdb or sql), **more)
