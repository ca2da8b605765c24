"""The benchmark's results for the docs: tables in Markdown, or a chart in SVG."""

import argparse
import json
import sys
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import targets
from targets import Result

# These colours, and the grey of the text, have a contrast of 3 or more on white and on near-black.
ENGINES = {"gpu": ("GPU", "#1f9d6b"), "cpu": ("CPU", "#3d85d8"), "duckdb": ("DuckDB", "#c27c0e")}
TEXT = "#777f89"
HEADLINES = {
    "needle": "LIKE, 64M short strings",
    "long_text": "LIKE, long texts",
    "top": "Top 10",
    "nested": "Nested lists",
    "query_filter": "Filter and sum *",
    "query_group": "GROUP BY *",
    "query_scan": "Sum of every row *",
    "query_url_all": "url_decode *",
}
LEFT, BAR_ROOM, WIDTH, BAR, GAP = 180, 450, 720, 13, 14

Trials = dict[tuple[str, str], dict[str, Result]]


def _trials(document: dict[str, Any]) -> Trials:
    trials: Trials = {}
    for result in document["results"]:
        if "error" not in result:
            trials.setdefault((result["case"], result["data"]), {})[result["engine"]] = result
    return trials


def _ms(result: Result | None) -> str:
    if not result:
        return ""
    ms = result["seconds"] * 1000
    return f"{ms:,.0f}" if ms >= 10 else f"{ms:.1f}"


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{escape(text)}</text>'


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR - 2}" rx="2" fill="{colour}"/>'


def chart(document: dict[str, Any]) -> str:
    """Each headline case on its first data set, with one linear scale for all."""
    first = {case: engines for (case, _), engines in reversed(_trials(document).items())}
    rows = {title: first[case] for case, title in HEADLINES.items() if case in first}
    if not rows:
        raise ValueError("the results hold none of the headline queries")
    longest = max(row[e]["seconds"] for row in rows.values() for e in ENGINES if e in row)
    shapes = [_text(LEFT - 10, 20, "Shorter is faster", ' text-anchor="end" font-style="italic"')]
    for place, (name, colour) in enumerate(ENGINES.values()):
        x = LEFT + 80 * place
        shapes += [_bar(x, 10, BAR - 2, colour), _text(x + 16, 20, name)]
    y = 38
    for title, row in rows.items():
        engines = [engine for engine in ENGINES if engine in row]
        shapes.append(_text(LEFT - 10, y + BAR * len(engines) / 2 + 3, title, ' text-anchor="end"'))
        for engine in engines:
            width = max(1, BAR_ROOM * row[engine]["seconds"] / longest)
            shapes.append(_bar(LEFT, y, width, ENGINES[engine][1]))
            shapes.append(
                _text(LEFT + width + 5, y + 10, f"{_ms(row[engine])} ms", ' font-size="11"')
            )
            y += BAR
        y += GAP
    machine = document["machine"]
    hardware = ", ".join(filter(None, [machine["gpu"], f"{machine['cores']} cores"]))
    note = f"* through parquet_gpu_query. {hardware}; warm process, medians."
    shapes.append(_text(LEFT, y + 6, note, ' font-size="11"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 16}"'
            f' viewBox="0 0 {WIDTH} {y + 16}" role="img" font-family="system-ui, sans-serif"'
            f' font-size="13" fill="{TEXT}">',
            "<title>Query times on the GPU, on the CPU and in DuckDB</title>",
            *shapes,
            "</svg>\n",
        ]
    )


def _markdown(title: str, lines: Sequence[Sequence[str]], text_columns: int) -> str:
    if len(lines) < 2:
        return ""
    rule = ["---" if i < text_columns else "---:" for i in range(len(lines[0]))]
    rows = (f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:]))
    return "\n".join([f"## {title}", "", *rows])


def _queries(trials: Trials) -> str:
    lines = [["Query", "Data", "DuckDB, ms", "GPU, ms", "Times DuckDB's speed", "Target"]]
    lines[0] += ["Share of ceiling", "CPU, ms", "Times DuckDB's speed", "Host MiB", "GPU MiB"]
    for (case, data), row in trials.items():
        if case not in targets.TIMES_DUCKDB:
            continue
        duckdb, gpu, cpu = map(row.get, ("duckdb", "gpu", "cpu"))
        times = [
            f"{duckdb['seconds'] / r['seconds']:.1f}" if r and duckdb else "" for r in (gpu, cpu)
        ]
        share = gpu and targets.ceiling_share(gpu)
        peaks = [f"{gpu[f'peak_{m}_memory'] / 2**20:,.0f}" if gpu else "" for m in ("host", "gpu")]
        line = [f"`{case}`", data, _ms(duckdb), _ms(gpu), times[0], str(targets.TIMES_DUCKDB[case])]
        lines.append([*line, f"{share:.0%}" if share else "", _ms(cpu), times[1], *peaks])
    return _markdown("Queries", lines, 2)


def _times(title: str, trials: Trials, prefixes: tuple[str, ...], engines: Sequence[str]) -> str:
    lines = [["Case", "Data", *(f"{engine}, ms" for engine in engines)]]
    for (case, data), row in trials.items():
        if case.startswith(prefixes):
            lines.append([f"`{case}`", data, *(_ms(row.get(engine)) for engine in engines)])
    return _markdown(title, lines, 2)


def _matrix(trials: Trials) -> str:
    codecs, cases = ("none", "snappy", "zstd"), {"matrix_device": "device", "matrix": "file"}
    lines = [["Column", *(f"{codec}, {where}" for where in cases.values() for codec in codecs)]]
    for shape in dict.fromkeys(data.rpartition(" ")[0] for case, data in trials if case in cases):
        cells = (
            trials.get((case, f"{shape} {c}"), {}).get("gpu") for case in cases for c in codecs
        )
        rates = [f"{r['bytes_per_second'] / 1e9:.0f}" if r else "" for r in cells]
        lines += [[shape, *rates]] if any(rates) else []
    return _markdown("The decode matrix on the GPU, in GB/s", lines, 1)


def tables(document: dict[str, Any]) -> str:
    trials, rivals = _trials(document), ("gpu", "cpu", "auto")
    checks = [["Case", "Data", "Engine", "Figure", "Measured", "Target", "Met"]]
    checks += [check.cells() for check in targets.check(document)]
    processes = ("new_", "first_", "limit", "small_count", "duckdb_start")
    parts = [
        _queries(trials),
        _times("Whole sets", trials, ("decode", "arrow"), ("gpu", "cpu", "pyarrow")),
        _times("A new process, start to exit", trials, processes, ("auto", "duckdb")),
        _times("The choice of back end", trials, ("auto_",), rivals),
        _times("Awkward files", trials, ("awkward_",), rivals),
        _matrix(trials),
        _markdown("Targets", checks, 4),
    ]
    return "\n\n".join(filter(None, parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="write this SVG instead of printing tables")
    arguments = parser.parse_args()
    try:
        document = json.loads(arguments.results.read_text())
        if arguments.chart:
            arguments.chart.write_text(chart(document))
        else:
            print(tables(document))
    except (OSError, ValueError) as error:
        sys.exit(f"publish.py: {error}")


if __name__ == "__main__":
    main()
