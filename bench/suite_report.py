"""The results of the clicks and plain parts as text, with one line for each query."""

from collections.abc import Sequence

import clicks
import plain
import targets
from text_table import table
from trial import Result

CASES = {*clicks.CASES, *plain.CASES}


def _ms(result: Result | None) -> str:
    if not result:
        return ""
    return "FAILED" if "error" in result else f"{result['seconds'] * 1000:.1f}"


def _times(results: Sequence[Result]) -> str:
    found = {(result["case"], result["engine"]): result for result in results}
    engines = dict.fromkeys(engine for _, engine in found if engine != "duckdb")
    ratios = {engine: targets.times_duckdb(results, engine) for engine in engines}
    lines = [["query", "duckdb", *(title for engine in engines for title in (engine, "x"))]]
    for case in dict.fromkeys(case for case, _ in found):
        lines.append([case, _ms(found.get((case, "duckdb")))])
        for engine in engines:
            ratio = ratios[engine].get(case)
            lines[-1] += [_ms(found.get((case, engine))), f"{ratio:.2f}" if ratio else ""]
    return table(lines, 1)


def _stages(results: Sequence[Result]) -> str:
    measured = [result for result in results if "stats" in result]
    stages = list(dict.fromkeys(stage for result in measured for stage in result["stats"]["ms"]))
    lines = [["query", "on", "ms", *(stage[:5] for stage in stages), "host", "GPU", "spilled"]]
    for result in measured:
        stats = result["stats"]
        figures = [stats["ms"].get(stage, 0) for stage in stages]
        sizes = (result["peak_host_memory"], result["peak_gpu_memory"], stats["bytes_spilled"])
        lines.append([result["case"].removeprefix("clicks_"), result["engine"], _ms(result)])
        lines[-1] += [f"{ms:.0f}" if ms > 0.5 else "" for ms in figures]
        lines[-1] += [f"{size / 2**20:.0f}" if size else "" for size in sizes]
    return table(lines, 2)


def _summary(results: Sequence[Result]) -> list[str]:
    lines = [
        f"clicks, {engine}: geometric mean {score.mean:.2f} over {score.count} of"
        f" {len(clicks.COUNTED)} queries; slowest {score.least:.2f}, {score.slowest}."
        for engine in ("gpu", "cpu", "auto")
        if (score := targets.clicks_score(results, engine))
    ]
    if lines and any(result["case"] == "clicks_hosts" for result in results):
        lines.append("clicks_hosts has subqueries, and is not counted.")
    on_gpu = (result for result in results if result["engine"] == "gpu" and "stats" in result)
    if names := [result["case"] for result in on_gpu if result["stats"]["host_evaluated_rows"]]:
        lines.append(f"On the GPU, the host evaluated some rows of {', '.join(names)}.")
    return lines


def _failures(results: Sequence[Result]) -> list[str]:
    """One line for all the engines on which a query failed in the same way."""
    engines: dict[tuple[str, str], list[str]] = {}
    for result in results:
        if "error" in result:
            engines.setdefault((result["case"], result["error"]), []).append(result["engine"])
    return [
        f"FAILED {case}, {', '.join(names)}: {error[:200]}"
        for (case, error), names in engines.items()
    ]


def render(results: Sequence[Result], with_stages: bool) -> str:
    title = "First reads: medians in ms; x is times DuckDB's speed."
    parts = ["\n".join([title, _times(results), *_summary(results)])]
    if with_stages:
        title = "Stages in ms, summed over threads; peak memory and bytes spilled, in MiB."
        parts.append(f"{title}\n{_stages(results)}")
    return "\n\n".join(filter(None, [*parts, "\n".join(_failures(results))]))
