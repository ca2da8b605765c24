"""The project's speed and memory targets, and each one's figure in a run's results."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import clicks

Result = dict[str, Any]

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
    "plain_distinct": 3,
    "plain_max": 3,
    "plain_top": 3,
}
TIMES_BASELINE = {"plain_group": 3}  # on the GPU; the baseline is a build of commit bd958dd
CLICKS_MEAN = {"gpu": 5, "cpu": 1}
CLICKS_SLOWEST = {"gpu": 1}
ON_CPU = {"needle", "long_text", "top", "url_all", *(n for n in TIMES_DUCKDB if "query_" in n)}
URL_KERNEL = {"url_kernel": 150, "url_kernel_short": 50}
# Each of these has a target, so a run that lacks one says so.
EXPECTED = [
    *TIMES_DUCKDB,
    *TIMES_BASELINE,
    "clicks",
    *URL_KERNEL,
    *("scan", "group", "decode", "fsst_kernel", "arrow", "new_needle", "new_url_filter", "limit"),
    *("small_count", "auto_warm", "auto_new", "awkward_decode", "awkward_query", "memory"),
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


@dataclass(frozen=True)
class Score:
    """A suite's figures, in times DuckDB's speed, over the queries that gave the right answer."""

    count: int
    mean: float  # geometric
    least: float
    slowest: str  # the query with that ratio


def times_duckdb(results: Sequence[Result], engine: str) -> dict[str, float]:
    """By case, for cases that run on one data set."""
    seconds = {(r["case"], r["engine"]): r["seconds"] for r in results if "error" not in r}
    return {
        case: seconds[case, "duckdb"] / ours
        for (case, name), ours in seconds.items()
        if name == engine and (case, "duckdb") in seconds
    }


def clicks_score(results: Sequence[Result], engine: str) -> Score | None:
    ratios = times_duckdb([r for r in results if r["case"] in clicks.COUNTED], engine)
    if not ratios:
        return None
    least, slowest = min((ratio, case) for case, ratio in ratios.items())
    return Score(len(ratios), statistics.geometric_mean(ratios.values()), least, slowest)


def _of_clicks(results: Sequence[Result]) -> Iterator[Check]:
    """The speeds are judged only over the whole suite, and a failed query is a missed target."""
    for engine, target in CLICKS_MEAN.items():
        check = partial(Check, "clicks", "clicks snappy", engine)
        tried = [r for r in results if r["case"] in clicks.COUNTED and r["engine"] == engine]
        if failed := sum("error" in result for result in tried):
            yield check("queries that failed", failed, 0, True)
        score = clicks_score(results, engine)
        if score and score.count == len(clicks.COUNTED):
            yield check("times DuckDB's speed, geometric mean", score.mean, target)
            if engine in CLICKS_SLOWEST:
                yield check("times DuckDB's speed, slowest", score.least, CLICKS_SLOWEST[engine])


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


def _of_memory(results: Sequence[Result], settings: dict[str, Any]) -> Iterator[Check]:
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
    for budget in ("host_memory", "gpu_memory"):
        if users := [r for r in scans if r.get(f"peak_{budget}")]:
            most = max(users, key=lambda r: r[f"peak_{budget}"])
            figure = f"MiB of {budget}, the most of any case"
            mib = (most[f"peak_{budget}"] / 2**20, settings[budget] / 2**20)
            yield Check(most["case"], most["data"], most["engine"], figure, *mib, True)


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
    checks += [Check(r["case"], r["data"], r["engine"], **r["goal"]) for r in good if "goal" in r]
    checks += _of_clicks(document["results"])
    return [*checks, *_of_memory(good, document["info"]["settings"])]


def unmeasured(checks: Sequence[Check]) -> list[str]:
    families = ("auto_warm", "auto_new", "memory")
    on_gpu = {c.case for c in checks if c.engine != "cpu" or c.case not in TIMES_DUCKDB}
    found = on_gpu | {f for f in families if any(case.startswith(f) for case in on_gpu)}
    return [name for name in EXPECTED if name not in found]
