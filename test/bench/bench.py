"""Measures the extension beside pyarrow, DuckDB (where it is installed) and a do-nothing table.

    bench.py --extension parquet_gpu.so --programs DIR [--cases scan,decode] [--out one.json]
    bench.py --merge one.json two.json [--out all.json]

Files are in the page cache. Each engine has a process of its own for each case, whose first run is
reported apart from the median of the others. A case that fails is reported and the rest go on.
A peer that is not timed is not run, but for one cheap pass of pyarrow where an answer is needed.
"""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import datasets
import engines
import report
from workloads import CASES, PEERS, Result, Setup

Document = dict[str, Any]


def describe_machine(info: dict[str, Any]) -> dict[str, Any]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = [name for name in ("pyarrow", "duckdb") if importlib.util.find_spec(name)]
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "gpu": info["gpu"],
        "nvcomp": info["nvcomp"],
        "sqlite": sqlite3.sqlite_version,
        **{name: importlib.metadata.version(name) for name in packages},
    }


def save(document: Document, path: Path | None) -> None:
    if path:
        draft = path.with_name(path.name + ".draft")
        draft.write_text(json.dumps(document, indent=1) + "\n")
        draft.replace(path)


def measure(arguments: argparse.Namespace) -> Document:
    extension, programs = arguments.extension.resolve(), arguments.programs.resolve()
    start = time.monotonic()
    info = engines.in_new_process(engines.extension_info, extension)
    document: Document = {"machine": describe_machine(info), "info": info, "results": []}

    def say(text: str) -> None:
        print(f"{time.monotonic() - start:6.1f} s  {text}", file=sys.stderr, flush=True)

    def record(result: Result) -> None:
        document["results"].append(result)
        save(document, arguments.out)  # a run that is cut short keeps what it has
        say(f"    {result.get('error') or format(result['seconds'] * 1000, '.1f') + ' ms'}")

    setup = Setup(
        extension=extension,
        programs=programs,
        shell=shutil.which("sqlite3", path=programs) or "sqlite3",
        data=arguments.data.resolve(),
        scale=arguments.scale,
        devices=arguments.devices or ["gpu" if info["gpu"] else "cpu"],
        peers=[name for name in arguments.peers if name in document["machine"]],
        runs=1 + arguments.samples,
        peer_runs=arguments.peer_runs or 1 + arguments.samples,
        say=say,
        record=record,
    )
    for name in arguments.cases:
        for case in CASES[name]:
            try:
                if case.data_set in arguments.sets:
                    case.run(name, setup)
            except Exception as error:
                failure = {"case": name, "data": case.data_set, "engine": "all", "rows": 0}
                record({**failure, "error": f"{type(error).__name__}: {error}"})
    return document


def merge(paths: Sequence[Path]) -> Document:
    """Of two results for the same case, data and engine, the later file's is kept."""
    documents = [json.loads(path.read_text()) for path in paths]
    results = {}
    for path, document in zip(paths, documents, strict=True):
        if document["machine"] != documents[0]["machine"]:
            raise RuntimeError(f"{path} and {paths[0]} were measured on different machines")
        for result in document["results"]:
            results[result["case"], result["data"], result["engine"], result["rows"]] = result
    return {**documents[-1], "results": list(results.values())}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def add_list(option: str, known: Collection[str], default: list[str], note: str) -> None:
        def names(text: str) -> list[str]:
            chosen = text.replace(",", " ").split()
            if not set(chosen) <= set(known):
                raise argparse.ArgumentTypeError(f"choose from {', '.join(known)}")
            return chosen

        parser.add_argument(option, type=names, default=default, metavar=",".join(known), help=note)

    data = Path(tempfile.gettempdir(), f"parquet_gpu-bench-{os.getuid()}")
    parser.add_argument("--extension", type=Path, help="parquet_gpu.so")
    parser.add_argument("--programs", type=Path, help="folder of decode_file and idle_orders.so")
    parser.add_argument("--data", type=Path, default=data, help=f"data sets are kept here ({data})")
    parser.add_argument("--scale", type=float, default=1.0, help="share of each set's rows")
    usual = [name for name, cases in CASES.items() if cases[0].by_default]
    add_list("--cases", CASES, usual, f"default: {','.join(usual)}")
    add_list("--sets", datasets.SETS, list(datasets.SETS), "only the cases' runs on these")
    add_list("--peers", (*PEERS, "none"), list(PEERS), "those to time; default: all installed")
    add_list("--devices", ("gpu", "cpu", "auto"), [], "default: gpu if there is one, else cpu")
    parser.add_argument("--samples", type=int, default=5, help="timed runs after the first")
    parser.add_argument(
        "--peer-runs", type=int, help="runs of a peer, with the first, which counts only if alone"
    )
    parser.add_argument("--merge", type=Path, nargs="+", help="join results instead of measuring")
    parser.add_argument("--out", type=Path, help="save the results as JSON")
    arguments = parser.parse_args()
    if not arguments.merge and not (arguments.extension and arguments.programs):
        parser.error("give --extension and --programs, or --merge")
    if arguments.samples < 5 or arguments.scale <= 0:
        parser.error("--samples must be at least 5, and --scale above 0")
    if arguments.peer_runs is not None and arguments.peer_runs < 1:
        parser.error("--peer-runs must be at least 1")
    if not any(case.data_set in arguments.sets for name in arguments.cases for case in CASES[name]):
        parser.error("none of those cases runs on those sets")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        document = merge(arguments.merge) if arguments.merge else measure(arguments)
    except (OSError, RuntimeError) as error:
        sys.exit(f"bench.py: {error}")
    save(document, arguments.out)
    print(report.render(document))
    sys.exit(any("error" in result for result in document["results"]))


if __name__ == "__main__":
    main()
