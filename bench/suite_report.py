"""The results of the parts that DuckDB answers, as text with one line for each query."""

from collections.abc import Sequence

import targets
from text_table import table
from trial import MODES, PEERS, Result

PREFIXES = ("tpch", "clicks_", "logs_", "growth_", "load_")  # of those parts' cases


def _ms(result: Result | None) -> str:
    if not result:
        return ""
    if "error" in result:
        return "FAILED"
    ms = result["seconds"] * 1000
    return ">" * ("was_stopped" in result) + f"{ms:.{1 if ms < 100 else 0}f}"


def _name(result: Result) -> str:
    size = f" {result['rows'] / 1e6:.3g}M" if result["case"].startswith("growth_") else ""
    return str(result["case"].removeprefix("clicks_") + size)


def _engines(results: Sequence[Result]) -> list[str]:
    """By mode, with the peers first in each."""

    def place(engine: str) -> tuple[int, bool]:
        name, _, mode = engine.partition(" ")
        return MODES.index(mode) if mode in MODES else 0, name not in PEERS

    return sorted(dict.fromkeys(result["engine"] for result in results), key=place)


def _times(results: Sequence[Result]) -> str:
    found = {(_name(result), result["engine"]): result for result in results}
    engines = _engines(results)
    words = [engine.partition(" ") for engine in engines]
    lines = [["", *(title for _, _, mode in words for title in (mode, ""))]]
    lines += [["", *(title for name, _, _ in words for title in (name, "x"))]]
    for name in dict.fromkeys(name for name, _ in found):
        lines.append([name])
        for engine in engines:
            result, rival = (
                found.get((name, engine), {}),
                found.get((name, targets.rival(engine)), {}),
            )
            has_ratio = "seconds" in result and "seconds" in rival and "duckdb" not in engine
            ratio = f"{rival['seconds'] / result['seconds']:.3g}" if has_ratio else ""
            lines[-1] += [_ms(result), ratio]
    return table(lines, 1, heading_lines=2)


def _stages(results: Sequence[Result]) -> str:
    measured = [result for result in results if "stats" in result]
    stages = list(dict.fromkeys(stage for result in measured for stage in result["stats"]["ms"]))
    lines = [["query", "on", "ms", *(stage[:5] for stage in stages), "host", "GPU", "spilled"]]
    for result in measured:
        stats = result["stats"]
        figures = [stats["ms"].get(stage, 0) for stage in stages]
        sizes = (result["peak_host_memory"], result["peak_gpu_memory"], stats["bytes_spilled"])
        lines.append([_name(result), result["engine"], _ms(result)])
        lines[-1] += [f"{ms:.0f}" if ms > 0.5 else "" for ms in figures]
        lines[-1] += [f"{size / 2**20:.0f}" if size else "" for size in sizes]
    return table(lines, 2)


def _operators(result: Result) -> str:
    lines = [[f"{result['case']} on the {result['engine']}, {_ms(result)} ms", "rows", "ms"]]
    for entry in result["stats"]["operators"]:
        lines.append([f"  {entry['operator']}", f"{entry['rows']:,}", f"{entry['ms']:.1f}"])
    return table(lines, 1)


def _summary(results: Sequence[Result]) -> list[str]:
    times, lines = targets.Times(results), []
    suites = dict(targets.SUITES)
    suites |= {f"load_{suite}": [f"load_{case}" for case in suites[suite]] for suite in suites}

    def add(label: str, ratios: dict[str, float], is_time: bool = False) -> None:
        if ratios:
            worst, case = (max if is_time else min)((r, case) for case, r in ratios.items())
            figures = f"mean {targets.mean(ratios):.3g} of {len(ratios)}; worst {worst:.3g}"
            lines.append(f"{label}: {figures}, {case}")

    for suite, cases in suites.items():
        for engine in (e for e in _engines(results) if not e.startswith("duckdb")):
            label, (device, _, mode) = f"{suite}, {engine}", engine.partition(" ")
            if mode == "query":
                add(f"{label}, plain SQL's time over it", times.ratios(cases, device, engine), True)
            elif mode == "baseline":
                add(f"{suite}, {device}, against the baseline", times.ratios(cases, engine, device))
            else:
                add(label, times.ratios(cases, targets.rival(engine), engine))
            if mode == "repeated":
                add(
                    f"{label}, against DuckDB's tables",
                    times.ratios(cases, "duckdb tables", engine),
                )
            if device == "auto":
                add(f"{label}, time over the better", times.auto_over_better(cases, engine), True)
    ours = [result for result in results if "stats" in result and "load_" not in result["case"]]
    on_gpu = [result for result in ours if result["engine"].startswith("gpu")]
    for text, found in (
        (
            "On the GPU, the host evaluated rows of",
            (r for r in on_gpu if r["stats"]["host_evaluated_rows"]),
        ),
        (
            "SQLite ran some or all of",
            (r for r in ours if r["stats"]["left_to_sqlite"] or not r["stats"]["operators"]),
        ),
    ):
        if names := dict.fromkeys(map(_name, found)):
            lines.append(f"{text} {', '.join(names)}.")
    return lines


def _failures(results: Sequence[Result]) -> list[str]:
    """One line for all the results that failed in the same way."""
    alike: dict[str, list[Result]] = {}
    for result in (result for result in results if "error" in result):
        alike.setdefault(result["error"], []).append(result)
    return [
        f"FAILED {', '.join(dict.fromkeys(map(_name, failed)))}"
        f" on {', '.join(_engines(failed))}: {error[:200]}"
        for error, failed in alike.items()
    ]


def render(results: Sequence[Result], with_stages: bool, with_operators: bool) -> str:
    title = "Medians in ms, of first reads unless marked; x and means are times DuckDB's speed."
    parts = [
        _operators(r) for r in results if with_operators and r.get("stats", {}).get("operators")
    ]
    if with_stages:
        about = "Stages in ms, summed over threads; peak memory and bytes spilled, in MiB."
        parts.append(f"{about}\n{_stages(results)}")
    parts.append("\n".join([title, _times(results), *_summary(results)]))
    return "\n\n".join(filter(None, [*parts, "\n".join(_failures(results))]))
