"""The benchmark's results as text."""

from collections.abc import Sequence
from typing import Any

from workloads import PEERS, Result

ARROW_TARGET = 8  # times the speed of pyarrow's read_table
FSST_TARGET = 150  # GB/s
QUERY_TARGETS = {  # times DuckDB's speed
    "query_needle": 8,
    "query_long_text": 5,
    "query_filter": 4,
    "query_group": 6,
    "query_scan": 3,
    "query_url_all": 10,
    "query_url_filter": 12,
}
CPU_QUERY_TARGET = 0.7  # likewise, for each of those


def _table(lines: Sequence[Sequence[str]], text_columns: int) -> str:
    """The first line is the heading. Columns with nothing under it are left out."""
    kept = [i for i in range(len(lines[0])) if any(line[i] for line in lines[1:])]
    widths = {i: max(len(line[i]) for line in lines) for i in kept}
    return "\n".join(
        "  ".join(
            line[i].ljust(widths[i]) if i < text_columns else line[i].rjust(widths[i]) for i in kept
        ).rstrip()
        for line in lines
    )


def _label(result: Result) -> list[str]:
    return [result["case"], result["data"], result["engine"]]


def _times(results: Sequence[Result]) -> str:
    seconds = {(*_label(result), result["rows"]): result["seconds"] for result in results}

    def ratio(result: Result, engine: str) -> str:
        other = seconds.get((result["case"], result["data"], engine, result["rows"]))
        return f"{result['seconds'] / other:.2f}" if other and "stats" in result else ""

    def rate(result: Result, size: int | None) -> str:
        return f"{size / result['seconds'] / 1e9:.2f}" if size and "table_bytes" in result else ""

    heading = ["case", "data", "engine", "rows", "ms", "samples", "noise", "first ms"]
    lines = [[*heading, "/do-nothing", *(f"/{peer}" for peer in PEERS), "GB/s own", "GB/s Arrow"]]
    for result in results:
        lines.append(
            [
                *_label(result),
                f"{result['rows']:,}",
                f"{result['seconds'] * 1000:.1f}",
                str(len(result["samples"])),
                f"{result['noise']:.1%}" if "noise" in result else "",
                f"{result['first_seconds'] * 1000:.1f}",
                f"{result['over_idle']:.2f}" if "over_idle" in result else "",
                *(ratio(result, peer) for peer in PEERS),
                rate(result, result.get("stats", {}).get("bytes_decoded")),
                rate(result, result.get("table_bytes")),
            ]
        )
    return _table(lines, 3)


def _stages(results: Sequence[Result]) -> str:
    stages = list(dict.fromkeys(stage for result in results for stage in result["stats"]["ms"]))
    lines = [["case", "data", "engine", *stages, "size/fill", "size share", "batches"]]
    lines[0] += ["host MiB", "GPU MiB", "CPU inflated", "URL GB/s"]
    for result in results:
        stats = result["stats"]
        url_ms = stats["ms"]["url_decode"]
        size, fill = stats["ms"]["size"], stats["ms"]["fill"]
        lines.append(
            [
                *_label(result),
                *(f"{ms:.1f}" if ms else "" for ms in map(stats["ms"].get, stages)),
                f"{size / fill:.2f}" if fill else "",
                f"{size / (size + fill):.0%}" if fill else "",
                str(stats["batches"]),
                f"{stats['peak_host_memory'] / 2**20:.0f}",
                f"{stats['peak_gpu_memory'] / 2**20:.0f}" if stats["peak_gpu_memory"] else "",
                str(stats["host_decompressed_pages"] or ""),
                f"{stats['url_decode_bytes'] / url_ms / 1e6:.1f}" if url_ms else "",
            ]
        )
    return _table(lines, 3)


def _targets(results: Sequence[Result]) -> str:
    def key(result: Result) -> tuple[str, str, int]:
        return result["case"], result["data"], result["rows"]

    pyarrow = {key(r): r["seconds"] for r in results if r["engine"] == "pyarrow"}
    duckdb = {key(r): r["seconds"] for r in results if r["engine"] == "duckdb"}
    lines = [["case", "data", "engine", "figure", "measured", "target", "met"]]
    for result in (result for result in results if "stats" in result):
        stats = result["stats"]
        on_gpu, is_query = stats["device"] == "gpu", result["case"] in QUERY_TARGETS
        if is_query and key(result) in duckdb:
            figure = "times DuckDB's speed"
            target = QUERY_TARGETS[result["case"]] if on_gpu else CPU_QUERY_TARGET
            value = duckdb[key(result)] / result["seconds"]
        elif result["case"] == "arrow" and key(result) in pyarrow:
            figure, target = "times pyarrow's speed", ARROW_TARGET
            value = pyarrow[key(result)] / result["seconds"]
        elif result["case"] == "fsst_kernel":
            figure, target = "Arrow GB/s of size and fill", FSST_TARGET
            value = result["table_bytes"] / (stats["ms"]["size"] + stats["ms"]["fill"]) / 1e6
        else:
            continue
        met = "" if not (on_gpu or is_query) else "yes" if value >= target else "no"
        lines.append([*_label(result), figure, f"{value:.2f}", str(target), met])
    return _table(lines, 4) if len(lines) > 1 else ""


def render(document: dict[str, Any]) -> str:
    good = [result for result in document["results"] if "error" not in result]
    ours = [result for result in good if "stats" in result]
    parts = ["; ".join(f"{name}: {value}" for name, value in document["machine"].items())]
    if good:
        parts.append(
            "Medians. Noise is the relative standard deviation; /X is our time over that of X.\n"
            "GB/s counts our own batches, whose dictionaries stay unexpanded, and Arrow's table.\n"
            + _times(good)
        )
    if ours:
        parts.append(
            "Stages in ms, summed over overlapping batches, and peak memory.\n"
            "The size share is of size and fill together; URL GB/s is url_decode's input.\n"
            + _stages(ours)
        )
    if targets := _targets(good):
        parts.append(targets)
    parts += [
        f"FAILED {', '.join(_label(result))}: {result['error'][:600]}"
        for result in document["results"]
        if "error" in result
    ]
    return "\n\n".join(parts)
