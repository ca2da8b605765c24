"""The project's speed and memory targets, and each one's figure in a run's results."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import clicks
import growth
import planning
import tpch

Result = dict[str, Any]

FAILED = "queries that failed"  # the figure of a target that is missed for that reason
READ_SPEED = 29e9  # bytes a second from the page cache, which sets the ceiling
TIMES_DUCKDB = {  # on the GPU
    "needle": 8,
    "long_text": 4,
    "top": 3,
    "filter": 1.2,
    "url_all": 3,
    "url_filter": 8,
    "nested": 1.5,
    "query_needle": 8,
    "query_long_text": 5,
    "query_filter": 4,
    "query_group": 6,
    "query_scan": 3,
    "query_url_all": 10,
    "query_url_filter": 12,
    "logs_url_decode": 20,
    "logs_url_param": 10,
    "logs_json_each": 8,
    "load_distinct": 3,
    "load_max": 3,
    "load_top": 3,
}
TIMES_BASELINE = {"load_group": 3, "load_tpch": 2}  # on the GPU; it is a build of commit bd958dd
SUITES = {"tpch": list(tpch.CASES), "clicks": list(clicks.CASES), "tpch100": list(tpch.LARGE_CASES)}
SUITE_MEAN: dict[str, dict[str, float]] = {
    "tpch": {"gpu": 5, "gpu repeated": 15, "cpu": 1, "auto new": 1.2},
    "clicks": {"gpu": 6, "gpu repeated": 15, "cpu": 1.2, "auto new": 1.2},
    "tpch100": {"gpu": 3},
}
_SLOWEST = {"gpu": 1.5, "gpu repeated": 3, "cpu": 0.4}
SUITE_SLOWEST = {"tpch": _SLOWEST, "clicks": _SLOWEST, "tpch100": {}}
ON_CPU = {"needle", "long_text", "top", "url_all", *(n for n in TIMES_DUCKDB if "query_" in n)}
PLANNING_MS = dict.fromkeys(("plan_chain_20", "plan_star_20", "plan_clique_20"), 10)
URL_KERNEL = {"url_kernel": 150, "url_kernel_short": 50}
# Each of these has a target, so a run that lacks one says so. A name also stands for the cases that
# start with it.
EXPECTED = [
    *(f"{suite} {engine}" for suite, engines in SUITE_MEAN.items() for engine in engines),
    *(name for name in TIMES_DUCKDB if not name.startswith("query_")),
    *TIMES_BASELINE,
    *("query", "growth", "prepare", "plan", "url_kernel", "scan", "group", "decode", "fsst_kernel"),
    *("arrow", "new", "limit", "small_count", "auto_warm", "auto_new", "awkward", "memory"),
    *("matrix_device", "snappy_kernel"),
]


@dataclass(frozen=True)
class Check:
    case: str
    data: str
    engine: str
    figure: str
    measured: float
    target: float
    at_most: bool = False

    @property
    def met(self) -> bool:
        return self.measured <= self.target if self.at_most else self.measured >= self.target

    def cells(self) -> list[str]:
        target = f"{'<=' if self.at_most else '>='} {self.target:g}"
        label = [self.case, self.data, self.engine, self.figure]
        return [*label, f"{self.measured:.2f}", target, "yes" if self.met else "NO"]


class Times:
    """The seconds of the results that did not fail, for cases that run on one data set."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.seconds = {(r["case"], r["engine"]): r["seconds"] for r in results if "error" not in r}

    def ratios(self, cases: Sequence[str], over: str, under: str) -> dict[str, float]:
        """One engine's time over another's, for each of the cases that both ran."""
        return {
            case: self.seconds[case, over] / self.seconds[case, under]
            for case in cases
            if (case, over) in self.seconds and (case, under) in self.seconds
        }

    def auto_over_better(self, cases: Sequence[str], auto: str) -> dict[str, float]:
        gpu, cpu = (self.ratios(cases, auto, auto.replace("auto", d)) for d in ("gpu", "cpu"))
        return {case: max(gpu[case], cpu[case]) for case in gpu if case in cpu}


def rival(engine: str) -> str:
    """DuckDB in the mode of one of our engines."""
    mode = engine.partition(" ")[2]
    return f"duckdb {mode}" if mode in ("repeated", "new") else "duckdb"


def mean(ratios: dict[str, float]) -> float:
    return statistics.geometric_mean(ratios.values())


def _of_suite(results: Sequence[Result], suite: str) -> Iterator[Check]:
    """The speeds are judged only over the whole suite, and a failed query is a missed target."""
    cases, times = SUITES[suite], Times(results)
    check = partial(Check, suite, "")
    for engine, target in SUITE_MEAN[suite].items():
        tried = [r for r in results if r["case"] in cases and r["engine"] == engine]
        if failed := sum("error" in result for result in tried):
            yield check(engine, FAILED, failed, 0, True)
        if len(ratios := times.ratios(cases, rival(engine), engine)) == len(cases):
            yield check(engine, "times DuckDB's speed, mean", mean(ratios), target)
            if least := SUITE_SLOWEST[suite].get(engine):
                yield check(engine, "times DuckDB's speed, slowest", min(ratios.values()), least)
    for device in ("gpu", "cpu"):
        if len(ratios := times.ratios(cases, device, f"{device} query")) == len(cases):
            figure = "time over parquet_gpu_query's"
            yield check(f"{device} query", figure, mean(ratios), 1.05, True)
    for engine in ("auto", "auto repeated"):
        if len(ratios := times.auto_over_better(cases, engine)) == len(cases):
            yield check(engine, "time over the better, mean", mean(ratios), 1.1, True)


def _of_loaded_suite(results: Sequence[Result]) -> Iterator[Check]:
    cases = [f"load_{case}" for case in tpch.CASES]
    check = partial(Check, "load_tpch", "", "gpu")
    ours = [r for r in results if r["case"] in cases and r["engine"] == "gpu"]
    if failed := sum("error" in result for result in ours):
        yield check(FAILED, failed, 0, True)
    if len(ratios := Times(results).ratios(cases, "gpu baseline", "gpu")) == len(cases):
        stopped = sum("was_stopped" in result for result in ours)
        figure = "times the baseline's speed" + f"; {stopped} of ours stopped" * bool(stopped)
        yield check(figure, mean(ratios), TIMES_BASELINE["load_tpch"])


def _of_growth(results: Sequence[Result]) -> Iterator[Check]:
    """The limit depends on whether the larger size did spill."""
    sizes: dict[tuple[str, str], list[Result]] = {}
    for result in sorted(results, key=lambda result: result["rows"]):
        if result["case"] in growth.CASES and "stats" in result:
            sizes.setdefault((result["case"], result["engine"]), []).append(result)
    for (case, engine), (small, *larger) in sizes.items():
        for large in larger:
            state, limit = ("spills", 30) if large["stats"]["bytes_spilled"] else ("fits", 12)
            ratio = large["seconds"] / small["seconds"]
            yield Check(case, "", engine, f"times the time; it {state}", ratio, limit, True)


def _of_prepare(results: Sequence[Result]) -> Iterator[Check]:
    seconds = Times(results).seconds
    for case in (f"prepare_{name}" for name in planning.ORDINARY):
        if (case, "cpu") in seconds and (case, "sqlite") in seconds:
            ours, own = (seconds[case, engine] * 1e6 for engine in ("cpu", "sqlite"))
            figure = f"µs more than SQLite's {own:.1f}"
            yield Check(case, "", "cpu", figure, ours - own, round(max(2, own / 10), 1), True)


def ceiling_share(result: Result) -> float | None:
    if "stats" not in result:
        return None
    is_whole = result["case"].startswith(("decode", "arrow"))
    size = result.get("needed_bytes") or (is_whole and result.get("stored_bytes"))
    return size / READ_SPEED / result["seconds"] if size else None


def _of_result(result: Result, others: dict[str, Result]) -> Iterator[Check]:
    """`others` are all the engines' results on the same case and data."""
    case, engine, seconds = result["case"], result["engine"], result["seconds"]
    stats, on_gpu = result["stats"], engine == "gpu"

    def check(figure: str, measured: float, target: float, at_most: bool = False) -> Check:
        return Check(case, result["data"], engine, figure, measured, target, at_most)

    if "duckdb" in others:
        figure, times = "times DuckDB's speed", others["duckdb"]["seconds"] / seconds
        if on_gpu and case in TIMES_DUCKDB:
            yield check(figure, times, TIMES_DUCKDB[case])
        elif engine == "cpu" and case in ON_CPU:
            yield check(figure, times, 0.7)
        elif case.startswith("new_"):
            yield check("times a new DuckDB's speed", times, 1.5)
    if on_gpu and case in TIMES_BASELINE and (baseline := others.get("gpu baseline")):
        yield check(
            "times the baseline's speed", baseline["seconds"] / seconds, TIMES_BASELINE[case]
        )
    if "over_idle" in result:
        yield check("time over the do-nothing table's", result["over_idle"], 1.2, True)
    if case in ("limit", "small_count"):
        yield check("ms in a new shell", seconds * 1000, 30, True)
    if engine == "auto" and case.startswith("auto_") and "cpu" in others:
        best = min(others[name]["seconds"] for name in ("cpu", "gpu") if name in others)
        yield check(f"time over the better; took {stats['device']}", seconds / best, 1.1, True)
    if engine == "auto" and case.startswith("awkward_") and "cpu" in others:
        # Where auto takes the CPU, the two differ by noise alone.
        limit = 1.1 if stats["device"] == "cpu" else 1
        figure = f"time over the CPU's; took {stats['device']}"
        yield check(figure, seconds / others["cpu"]["seconds"], limit, True)
    if on_gpu and case == "decode":
        yield check("GB/s of output, as Arrow counts", result["table_bytes"] / seconds / 1e9, 25)
    if on_gpu and case == "arrow" and "pyarrow" in others:
        yield check("times pyarrow's speed", others["pyarrow"]["seconds"] / seconds, 8)
    if on_gpu and case in URL_KERNEL and (ms := stats["ms"]["url_decode"]):
        yield check("GB/s of input", stats["url_decode_bytes"] / ms / 1e6, URL_KERNEL[case])
    if on_gpu and case == "fsst_kernel" and (ms := stats["ms"]["size"] + stats["ms"]["fill"]):
        yield check("GB/s of output", result["table_bytes"] / ms / 1e6, 150)


def _of_memory(results: Sequence[Result], budgets: dict[str, Any]) -> Iterator[Check]:
    by_label = {(r["case"], r["data"], r["engine"]): r for r in results}
    for (case, data, engine), large in by_label.items():
        small = by_label.get((case, data.removesuffix(" x10"), engine), large)
        for peak in ("peak_host_memory", "peak_gpu_memory", "peak_resident"):
            if small is not large and small.get(peak):
                figure = f"{peak} over that at x1"
                yield Check(case, data, engine, figure, large[peak] / small[peak], 1.1, True)
    # An export's caller holds every batch, and the matrices set budgets of their own.
    unbounded = ("arrow", "matrix_device", "url_matrix", "snappy_kernel", "zstd_kernel")
    scans = [r for r in results if not r["case"].startswith(unbounded)]
    groups = {"": [result for result in scans if "budget" not in result]}
    for result in (result for result in scans if "budget" in result):
        groups.setdefault(result["case"].partition("_")[0], []).append(result)
    for (part, members), budget in product(groups.items(), ("host_memory", "gpu_memory")):
        most = max(members, key=lambda r: r.get(f"peak_{budget}", 0), default={})
        used, limit = most.get(f"peak_{budget}"), most.get("budget", budgets.get(budget))
        if used and limit:
            figure = f"MiB of {budget}, most in {most['case']}"
            mib = (used / 2**20, round(limit / 2**20))
            yield Check(part or "budgets", "", most["engine"], figure, *mib, True)


def check(document: dict[str, Any]) -> list[Check]:
    good = [result for result in document["results"] if "error" not in result]
    trials: dict[tuple[str, str, int], dict[str, Result]] = {}
    for result in good:
        key = result["case"], result["data"], result["rows"]
        trials.setdefault(key, {})[result["engine"]] = result
    checks = [
        found
        for others in trials.values()
        for result in others.values()
        if "stats" in result
        for found in _of_result(result, others)
    ]
    for r in (result for result in document["results"] if "error" in result):
        has_target = r["case"] in TIMES_DUCKDB | TIMES_BASELINE and r["engine"] in ("gpu", "all")
        if has_target or r["case"] in growth.CASES:
            checks.append(Check(r["case"], r["data"], r["engine"], FAILED, 1, 0, True))
    checks += [Check(r["case"], r["data"], r["engine"], **r["goal"]) for r in good if "goal" in r]
    for r in (result for result in good if result["case"] in PLANNING_MS):
        figures = (r["seconds"] * 1000, PLANNING_MS[r["case"]])
        checks.append(Check(r["case"], r["data"], r["engine"], "ms to plan", *figures, True))
    checks += [found for suite in SUITES for found in _of_suite(document["results"], suite)]
    checks += [*_of_loaded_suite(document["results"]), *_of_growth(good), *_of_prepare(good)]
    info = document["info"]
    budgets = info["settings"] | {"gpu_memory": info.get("memory", {}).get("gpu_budget")}
    return [*checks, *_of_memory(good, budgets)]


def unmeasured(checks: Sequence[Check]) -> list[str]:
    counted = [c for c in checks if c.engine != "cpu" or c.case not in TIMES_DUCKDB]
    found = {f"{c.case} {c.engine}" for c in counted if c.figure.startswith("times DuckDB")}
    found |= {c.case for c in counted}
    return [n for n in EXPECTED if not any(f == n or f.startswith(f"{n}_") for f in found)]
