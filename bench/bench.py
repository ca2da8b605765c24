"""Measures the extension beside pyarrow, DuckDB (where it is installed) and a do-nothing table.

    bench.py --extension parquet_gpu.so --programs DIR [--part queries,decode] [--out one.json]
    bench.py --merge one.json two.json [--out all.json]

Files are written before anything is timed, and lie in the page cache. Each engine has one process
for all its cases; a case's first run is not a sample. A case that fails is reported and the rest
go on. A peer that is not timed is run only where an answer is needed.
"""

import argparse
import fnmatch
import importlib.metadata
import importlib.util
import itertools
import os
import platform
import re
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import datasets
import engines
import report
import workers
from answers import SavedAnswers
from parts import CASES, PART_OF, PARTS, RUNNABLE, USUAL
from results import Document, merge, save
from suite_engines import CACHE
from trial import MODES, PEERS, Case, Result, Setup


def describe_machine(info: dict[str, Any]) -> dict[str, Any]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = [name for name in PEERS if importlib.util.find_spec(name)]
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "gpu": info["gpu"],
        "sqlite": sqlite3.sqlite_version,
        **{name: importlib.metadata.version(name) for name in packages},
    }


def chosen_cases(arguments: argparse.Namespace) -> list[tuple[str, Case]]:
    names = arguments.cases or [name for part in arguments.part for name in PARTS[part].cases]
    cases = [(name, case) for name in names for case in CASES[name]]
    cases = [(n, c) for n, c in cases if not c.modes or set(c.modes) & set(arguments.modes)]
    return [(n, case) for n, case in cases if not arguments.sets or case.data_set in arguments.sets]


def schedule(
    cases: Sequence[tuple[str, Case]], modes: Sequence[str]
) -> Iterator[tuple[str, Case, list[str]]]:
    """New processes come after the rest of their part, since they end the process on the GPU."""
    for _, group in itertools.groupby(cases, lambda pair: PART_OF[pair[0]]):
        of_part = list(group)
        for is_new in (False, True):
            for name, case in of_part:
                due = [mode for mode in case.modes if mode in modes and (mode == "new") == is_new]
                if due or not (case.modes or is_new):
                    yield name, case, due
            workers.close("duckdb tables")


def write_files(cases: Sequence[Case], setup: Setup) -> None:
    """All at once. A job that fails does so again in its case, which reports it."""
    jobs = list(dict.fromkeys(job for case in reversed(cases) for job in case.jobs(setup)))
    with ThreadPoolExecutor(len(jobs) + 1) as pool:
        for function, arguments in jobs:
            pool.submit(function, *arguments)
    datasets.stop_writers()


def measure(arguments: argparse.Namespace) -> Document:
    extension, programs = arguments.extension.resolve(), arguments.programs.resolve()
    start = time.monotonic()
    workers.TIME_LIMIT = arguments.time_limit
    cache, os.environ[CACHE] = os.environ.get(CACHE), "off"  # for every process that is started
    info = workers.in_worker("gpu", engines.extension_info, extension, limit=workers.LONG_LIMIT)
    document: Document = {"machine": describe_machine(info), "info": info, "scale": arguments.scale}
    document |= {"part_seconds": {}, "results": []}

    def say(text: str) -> None:
        if not arguments.quiet:
            print(f"{time.monotonic() - start:6.1f} s  {text}", file=sys.stderr, flush=True)

    def record(result: Result) -> None:
        document["results"].append(result)
        save(document, arguments.out)  # a run that is cut short keeps what it has
        say(f"    {result.get('error') or format(result['seconds'] * 1000, '.1f') + ' ms'}")

    setup = Setup(
        extension=extension,
        baseline=arguments.baseline and arguments.baseline.resolve(),
        programs=programs,
        shell=shutil.which("sqlite3", path=programs) or "sqlite3",
        data=arguments.data.resolve(),
        scale=arguments.scale,
        devices=arguments.devices or (["gpu", "cpu"] if info["gpu"] else ["cpu"]),
        peers=[],
        runs=1 + arguments.samples,
        peer_runs=arguments.peer_runs or 1 + arguments.samples,
        say=say,
        record=record,
        modes=[],
        cache=cache,
        saved_answers=SavedAnswers(arguments.answers or arguments.data / "answers.txt"),
    )
    cases, spent = chosen_cases(arguments), document["part_seconds"]
    say("writing the files")
    write_files([case for _, case in cases], setup)
    spent["writing"] = time.monotonic() - start
    for name, case, modes in schedule(cases, arguments.modes):
        part, begun = PART_OF[name], time.monotonic()
        if begun - start > arguments.total_time:
            document["stopped_before"] = name
            break
        peers = [p for p in arguments.peers or PARTS[part].peers if p in document["machine"]]
        devices = setup.devices[: None if arguments.devices or PARTS[part].all_devices else 1]
        try:
            case.run(name, replace(setup, peers=peers, devices=devices, modes=modes))
        except Exception as error:
            failure = {"case": name, "data": case.data_set, "engine": "all", "rows": 0}
            record({**failure, "error": f"{type(error).__name__}: {error}"})
        spent[part] = spent.get(part, 0) + time.monotonic() - begun
    workers.close_all()
    return document


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def add_list(option: str, known: Collection[str], default: list[str], note: str) -> None:
        def names(text: str) -> list[str]:
            matches = [fnmatch.filter(known, word) for word in text.replace(",", " ").split()]
            if not all(matches):
                raise argparse.ArgumentTypeError(f"choose from {', '.join(known)}")
            return list(dict.fromkeys(name for match in matches for name in match))

        parser.add_argument(option, type=names, default=default, metavar=",".join(known), help=note)

    data = Path(tempfile.gettempdir(), f"parquet_gpu-bench-{os.getuid()}")
    parser.add_argument("--extension", type=Path, help="parquet_gpu.so")
    parser.add_argument("--baseline", type=Path, help="another build, to time after .load alone")
    parser.add_argument("--programs", type=Path, help="folder of the benchmark's programs")
    parser.add_argument("--data", type=Path, default=data, help=f"data sets are kept here ({data})")
    parser.add_argument("--scale", type=float, default=1.0, help="share of each set's rows")
    sets = {c.data_set: 1 for p in PARTS.values() for cs in p.cases.values() for c in cs}
    add_list("--part", PARTS, USUAL, f"default: {','.join(USUAL)}")
    add_list("--cases", PART_OF, [], "these, instead of whole parts; * matches any text")
    add_list("--sets", list(filter(None, sets)), [], "only the cases' runs on these")
    add_list("--peers", (*PEERS, "none"), [], "those to time; default: each part's own")
    add_list("--devices", ("gpu", "cpu", "auto"), [], "default: gpu if there is one, and cpu")
    usual_modes = [mode for mode in MODES if mode != "query"]
    add_list("--modes", MODES, usual_modes, f"of the suites; default: {','.join(usual_modes)}")
    parser.add_argument("--samples", type=int, default=5, help="timed runs after the first")
    parser.add_argument(
        "--peer-runs", type=int, help="runs of a peer, with the first, which counts only if alone"
    )
    parser.add_argument(
        "--time-limit",
        type=int,
        default=workers.TIME_LIMIT,
        help="seconds for all the runs of one query on one engine (%(default)s)",
    )
    parser.add_argument(
        "--total-time", type=float, default=float("inf"), help="seconds after which no case begins"
    )
    parser.add_argument(
        "--stages", action="store_true", help="show stages, memory and spills of the suites"
    )
    parser.add_argument(
        "--operators", action="store_true", help="show rows and ms of the suites' operators"
    )
    parser.add_argument("--answers", type=Path, help="the file of DuckDB's answers (in --data)")
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    parser.add_argument("--merge", type=Path, nargs="+", help="join results instead of measuring")
    parser.add_argument("--out", type=Path, help="save the results as JSON")
    arguments = parser.parse_args()
    if not arguments.merge and not (arguments.extension and arguments.programs):
        parser.error("give --extension and --programs, or --merge")
    if min(arguments.samples, arguments.scale, arguments.time_limit) <= 0:
        parser.error("--samples, --scale and --time-limit must be above 0")
    if arguments.peer_runs is not None and arguments.peer_runs < 1:
        parser.error("--peer-runs must be at least 1")
    if not chosen_cases(arguments):
        parser.error("none of those cases runs on those sets and in those modes")
    if lacking := {PART_OF[name] for name, _ in chosen_cases(arguments)} - set(RUNNABLE):
        parser.error(f"the duckdb package is needed for the answers of {', '.join(lacking)}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    try:
        document = merge(arguments.merge) if arguments.merge else measure(arguments)
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"bench.py: {error}")
    save(document, arguments.out)
    print(report.render(document, arguments.stages, arguments.operators))
    sys.exit(any("error" in result for result in document["results"]))


if __name__ == "__main__":
    main()
