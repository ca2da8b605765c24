"""The benchmark's results as text."""

from collections.abc import Sequence
from typing import Any

import suite_report
import targets
from text_table import table
from trial import PEERS, Result


def _label(result: Result) -> list[str]:
    return [result["case"], result["data"], result["engine"]]


def _times(results: Sequence[Result]) -> str:
    seconds = {(*_label(result), result["rows"]): result["seconds"] for result in results}

    def ratio(result: Result, engine: str) -> str:
        other = seconds.get((result["case"], result["data"], engine, result["rows"]))
        return f"{other / result['seconds']:.2f}" if other and "stats" in result else ""

    def rate(result: Result, size: int | None) -> str:
        return f"{size / result['seconds'] / 1e9:.2f}" if size and "table_bytes" in result else ""

    heading = [
        "case",
        "data",
        "engine",
        "rows",
        "ms",
        "samples",
        "noise",
        "warm-up ms",
        "of ceiling",
    ]
    lines = [[*heading, "/do-nothing", *(f"x {peer}" for peer in PEERS), "GB/s own", "GB/s Arrow"]]
    lines[0] += ["x nvcomp", "stored MB"]
    for result in results:
        lines.append(
            [
                *_label(result),
                f"{result['rows']:,}",
                f"{result['seconds'] * 1000:.1f}",
                str(len(result["samples"])),
                f"{result['noise']:.1%}" if "noise" in result else "",
                f"{result['first_seconds'] * 1000:.1f}",
                f"{share:.0%}" if (share := targets.ceiling_share(result)) else "",
                f"{result['over_idle']:.2f}" if "over_idle" in result else "",
                *(ratio(result, peer) for peer in PEERS),
                rate(result, result.get("stats", {}).get("bytes_decoded")),
                rate(result, result.get("table_bytes")),
                f"{result['times_nvcomp']:.2f}" if "times_nvcomp" in result else "",
                f"{result['stored_bytes'] / 1e6:.1f}" if result["stored_bytes"] else "",
            ]
        )
    return table(lines, 3)


def _stages(results: Sequence[Result]) -> str:
    stages = list(dict.fromkeys(stage for result in results for stage in result["stats"]["ms"]))
    lines = [["case", "data", "engine", *stages, "size/fill", "size share", "batches"]]
    lines[0] += ["host MiB", "GPU MiB", "resident MiB", "CPU inflated", "URL GB/s"]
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
                f"{result['peak_resident'] / 2**20:.0f}" if "peak_resident" in result else "",
                str(stats["host_decompressed_pages"] or ""),
                f"{stats['url_decode_bytes'] / url_ms / 1e6:.1f}" if url_ms else "",
            ]
        )
    return table(lines, 3)


def _targets(document: dict[str, Any]) -> str:
    checks = targets.check(document)
    lines = [["case", "data", "engine", "figure", "measured", "target", "met"]]
    lines += [check.cells() for check in checks]
    count = f"{sum(check.met for check in checks)} of {len(checks)} targets met."
    if document["scale"] != 1:
        count += f" They are set for scale 1, and this is {document['scale']}."
    if absent := targets.unmeasured(checks):
        count += f"\nNot measured: {'; '.join(absent)}."
    return f"{table(lines, 4)}\n{count}".strip()


def render(document: dict[str, Any], suite_stages: bool, suite_operators: bool) -> str:
    of_suites = [
        result for result in document["results"] if result["case"].startswith(suite_report.PREFIXES)
    ]
    others = [
        result
        for result in document["results"]
        if not result["case"].startswith(suite_report.PREFIXES)
    ]
    good = [r for r in others if "error" not in r and not r["case"].startswith("prepare_")]
    ours = [result for result in good if "stats" in result]
    parts = ["; ".join(f"{name}: {value}" for name, value in document["machine"].items())]
    parts += [f"Some results are from {other}." for other in document.get("other_machines", [])]
    if good:
        parts.append(
            "Medians. Noise is the relative standard deviation; x P is times P's speed.\n"
            "The ceiling is the needed columns' stored bytes at 29 GB/s.\n"
            "new_*, first_*, auto_new_*, limit and small_count time a process from start to exit.\n"
            "DuckDB's is Python with -I -S, its compiled module alone and no clean-up;\n"
            "duckdb_start is that process with nothing to read.\n"
            "GB/s counts our own batches, whose dictionaries stay unexpanded, and Arrow's table.\n"
            + _times(good)
        )
    if ours:
        parts.append(
            "Stages in ms, summed over overlapping batches, and peak memory.\n"
            "The size share is of size and fill together; URL GB/s is url_decode's input.\n"
            + _stages(ours)
        )
    if of_suites:
        parts.append(suite_report.render(of_suites, suite_stages, suite_operators))
    spent = (f"{part} {seconds:.0f}" for part, seconds in document["part_seconds"].items())
    parts.append(f"Seconds spent: {', '.join(spent)}.")
    if case := document.get("stopped_before"):
        parts.append(f"The total time ran out before {case}.")
    parts += [
        f"FAILED {', '.join(_label(result))}: {result['error'][:600]}"
        for result in others
        if "error" in result
    ]
    return "\n\n".join([*parts, _targets(document)])
