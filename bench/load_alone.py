"""Plain SQL after `.load` alone, where SQLite joins and aggregates."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import clicks
import datasets
import tpch
import workers
from suite_engines import Statement, after_load
from suite_query import SuiteQuery
from trial import Case, Setup, Trial

LONGEST = 60  # seconds for a query of a suite


def _builds(setup: Setup, device: str, with_baseline: bool) -> dict[str, Path]:
    baseline = {f"{device} baseline": setup.baseline} if with_baseline and setup.baseline else {}
    return {device: setup.extension, **baseline}


@dataclass(frozen=True, kw_only=True)
class LoadedQuery(SuiteQuery):
    with_baseline: bool

    def time_ours(self, trial: Trial, mode: str) -> None:
        setup = trial.setup
        for device in setup.devices:
            for engine, build in _builds(setup, device, self.with_baseline).items():
                count = setup.runs if engine == device else max(2, setup.peer_runs)
                job = (after_load, build, trial.path, self.ours, {"device": device}, count)
                trial.ours(engine, partial(workers.in_worker, engine, *job))
            workers.close(f"{device} baseline")


@dataclass(frozen=True, kw_only=True)
class LoadedSuite(Case):
    """Each query runs once, in a process of its own. SQLite's share is on one thread, so half as
    many run at a time as there are cores. One that is stopped counts as taking the time limit."""

    queries: Mapping[str, Sequence[SuiteQuery]]
    with_baseline: bool

    def run(self, name: str, setup: Setup) -> None:
        path = datasets.ensure(setup.data, self.data_set, setup.scale)["snappy"]
        rows = datasets.row_count(self.data_set, setup.scale)
        trials = []
        for case, [query] in self.queries.items():
            trial = Trial(setup, f"load_{case}", f"{self.data_set} snappy", path, rows)
            trial.allows_host_rows = True
            sized = query.at_size(trial)
            sized.find_answer(trial)
            trials.append((trial, sized.ours))
        limit = min(LONGEST, workers.TIME_LIMIT)
        start = partial(workers.in_new_process, after_load, limit=limit + LONGEST)
        with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
            jobs = [
                (trial, engine, pool.submit(start, build, path, sql, {"device": device}, 1, limit))
                for trial, sql in trials
                for device in setup.devices
                for engine, build in _builds(setup, device, self.with_baseline).items()
            ]
            for trial, engine, job in jobs:
                trial.ours(engine, job.result)


def _on_orders(statement: Statement, share: float = 1, with_baseline: bool = False) -> list[Case]:
    return [
        LoadedQuery(
            "orders",
            share,
            ("snappy",),
            modes=(),
            ours=statement,
            duckdb=statement,
            with_baseline=with_baseline,
        )
    ]


_TOP = "SELECT shipped, price FROM t ORDER BY shipped DESC, price DESC LIMIT 10"
_GROUP = "SELECT flag, mode, sum(quantity), avg(price), count(*) FROM t GROUP BY flag, mode"

CASES: dict[str, list[Case]] = {
    "load_distinct": _on_orders(Statement("SELECT DISTINCT mode FROM t", any_order=True)),
    "load_max": _on_orders(Statement("SELECT max(price) FROM t")),
    "load_top": _on_orders(Statement(_TOP)),
    "load_group": _on_orders(Statement(_GROUP, any_order=True), 1 / 8, with_baseline=True),
    "load_tpch": [LoadedSuite("tpch", queries=tpch.CASES, with_baseline=True)],
}
SUBSETS = {"load_clicks": [LoadedSuite("clicks", queries=clicks.CASES, with_baseline=False)]}
