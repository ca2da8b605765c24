"""The benchmark's results for the docs: tables in Markdown, or a chart in SVG."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import chart
import targets
from results import Document, merge
from targets import Check, Times

COLUMNS = {
    "First read": {"gpu": "GPU", "cpu": "CPU", "duckdb": "DuckDB", "datafusion": "DataFusion"},
    "Repeated": {
        "gpu repeated": "GPU",
        "duckdb repeated": "DuckDB",
        "duckdb tables": "DuckDB's tables",
    },
}
SUITE_MODES = {"gpu": "GPU, first read", "gpu repeated": "GPU, repeated", "cpu": "CPU, first read"}
# Each row's title, and a pattern for the checks that it stands for, as "case|engine|figure".
TARGETS = {
    **{
        f"{suite}, {mode}, {which}: times DuckDB's speed": rf"{suite}\|{engine}\|({end}|queries)"
        for suite in ("tpch", "clicks")
        for engine, mode in SUITE_MODES.items()
        for which, end in (("mean", ".*mean"), ("slowest query", ".*slowest"))
    },
    "`url_decode(url) LIKE`: times DuckDB's speed": r"logs_url_decode\|",
    "The commonest values of `url_param`: times DuckDB's speed": r"logs_url_param\|",
    "`GROUP BY` over `json_each`: times DuckDB's speed": r"logs_json_each\|",
    "tpch at scale factor 100: times DuckDB's speed": r"tpch100\|gpu\|(times|queries)",
    "tpch at scale factor 100: peak MiB of a budget": r"tpch100\|.*MiB",
    "Ten times the rows, groups or build side: time ratio": r"growth_([a-z]+\|.*queries|.*fits)",
    "The same, where it spills": r"growth_.*(spills|spilling.*queries)",
    "A new process for each query of tpch: times DuckDB's speed": r"tpch\|auto new",
    "A new process for each query of clicks: times DuckDB's speed": r"clicks\|auto new",
    "`device=auto`: time over the better back end's": r".*over the better",
    "Plain SQL: time over `parquet_gpu_query`'s": r".*parquet_gpu_query",
    "Our prepare on a statement that reads no Parquet: µs more than SQLite's": r"prepare_",
    "After `.load`, `SELECT DISTINCT`: times DuckDB's speed": r"load_distinct\|",
    "After `.load`, `max()`: times DuckDB's speed": r"load_max\|",
    "After `.load`, `ORDER BY` with `LIMIT`: times DuckDB's speed": r"load_top\|",
    "After `.load`, `GROUP BY`: times the speed of commit bd958dd": r"load_group\|",
    "After `.load`, tpch: times the speed of commit bd958dd": r"load_tpch\|",
}


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2f}"


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{int(seconds < 0.01)}f}"


def _markdown(lines: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(lines[0]) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:]))


def _losses(times: Times, suite: str) -> Iterator[str]:
    rivals = [(engine, targets.rival(engine), mode) for engine, mode in SUITE_MODES.items()]
    rivals.append(("gpu repeated", "duckdb tables", "GPU, repeated, against DuckDB's own tables"))
    for engine, rival, mode in rivals:
        ratios = times.ratios(targets.SUITES[suite], rival, engine)
        if lost := [f"`{case.removeprefix(f'{suite}_')}`" for case, r in ratios.items() if r < 1]:
            yield f"- {mode}: DuckDB is faster on {', '.join(lost)}."


def _suite(document: Document, suite: str) -> str:
    cases, times = targets.SUITES[suite], Times(document["results"])
    cells = {
        (result["case"], result["engine"]): "failed"
        if "error" in result
        else _ms(result["seconds"])
        for result in document["results"]
        if result["case"] in cases
    }
    engines: dict[str, str] = {}
    for mode, titles in COLUMNS.items():
        present = [engine for engine in titles if any((case, engine) in cells for case in cases)]
        engines |= {e: f"{mode}: " * (e == present[0]) + titles[e] for e in present}
    if not engines:
        return ""
    lines = [["Milliseconds", *engines.values()]]
    for case in cases:
        name = f"`{case.removeprefix(f'{suite}_')}`"
        lines.append([name, *(cells.get((case, engine), "") for engine in engines)])
    lines.append(["**Times DuckDB's speed**"])
    for engine in engines:
        rival = "duckdb repeated" if engine == "duckdb tables" else targets.rival(engine)
        ratios = times.ratios(cases, rival, engine) if engine != rival else {}
        lines[-1].append(
            f"**{_figure(targets.mean(ratios))}**" if len(ratios) == len(cases) else ""
        )
    parts = [f"## {suite}", _markdown(lines), "\n".join(_losses(times, suite))]
    return "\n\n".join(filter(None, parts))


def _target_cells(checks: Sequence[Check]) -> list[str]:
    """Several checks are shown by the one that is furthest from being met."""
    if not checks:
        return ["", "", "not measured"]
    if failed := [check for check in checks if check.figure == targets.FAILED]:
        return [f"{failed[0].measured:.0f} failed", "", "**missed**"]
    worst = max(checks, key=lambda c: c.measured / c.target * (1 if c.at_most else -1))
    measured = _figure(worst.measured) + f" (worst of {len(checks)})" * (len(checks) > 1)
    if "stopped" in worst.figure:
        measured += f" ({worst.figure.partition('; ')[2]})"
    target = "at most " * worst.at_most + f"{worst.target:,g}"
    return [measured, target, "met" if worst.met else "**missed**"]


def _targets(document: Document) -> str:
    checks = targets.check(document)
    lines, shown = [["Target", "Measured", "Needed", "Result"]], set()
    for title, pattern in TARGETS.items():
        found = [c for c in checks if re.match(pattern, f"{c.case}|{c.engine}|{c.figure}")]
        lines.append([title, *_target_cells(found)])
        shown |= set(found)
    notes = []
    if others := [check for check in checks if check not in shown]:
        met = sum(check.met for check in others)
        notes.append(f"Of the benchmark's other targets, {met} of {len(others)} measured were met.")
        if missed := dict.fromkeys(f"`{check.case}`" for check in others if not check.met):
            notes.append(f"Missed: {', '.join(missed)}.")
    if failed := dict.fromkeys(f"`{r['case']}`" for r in document["results"] if "error" in r):
        notes.append(f"Failed: {', '.join(failed)}.")
    return "\n\n".join(filter(None, ["## Targets", _markdown(lines), " ".join(notes)]))


def _machines(document: Document) -> str:
    def describe(machine: Document) -> str:
        return ", ".join(f"{name} {value}" for name, value in machine.items() if value)

    lines = [f"Measured at scale {document['scale']:g} with {describe(document['machine'])}."]
    lines += [f"Some results are with {describe(other)}." for other in document["other_machines"]]
    return "\n".join(lines)


def tables(document: Document) -> str:
    suites = (_suite(document, suite) for suite in ("tpch", "clicks"))
    return "\n\n".join(filter(None, [_machines(document), *suites, _targets(document)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="where they overlap, later ones win")
    parser.add_argument("--chart", type=Path, help="write this SVG instead of printing tables")
    arguments = parser.parse_args()
    try:
        document = merge(arguments.results)
        if arguments.chart:
            arguments.chart.write_text(chart.draw(document))
        else:
            print(tables(document))
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: {error}")


if __name__ == "__main__":
    main()
