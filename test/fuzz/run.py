"""Runs the fuzz targets, and reports what each tried.

Each starts from its seeds, from its finds in test/fuzz/finds/TARGET and, in a timed run, from what
earlier runs have learnt. A new find is written to FOLDER/finds/TARGET, beside its log."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KEPT_FINDS = Path(__file__).resolve().parent / "finds"
LIMITS = ["-max_len=16384", "-timeout=60", "-rss_limit_mb=2048", "-print_final_stats=1"]
SANITIZERS = {
    "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=6:intercept_tls_get_addr=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def fuzz(target: str, options: argparse.Namespace) -> bool:
    folder: Path = options.folder
    finds, learnt = folder / "finds" / target, folder / "learnt" / target
    if options.runs:
        learnt = folder / "quick" / target
        for old in learnt.glob("*"):
            old.unlink()
        length = [f"-runs={options.runs}", "-seed=1", "-reload=0"]
    else:
        length = [f"-max_total_time={options.seconds}"]
    for made in (finds, learnt):
        made.mkdir(parents=True, exist_ok=True)
    inputs = [learnt, folder / "seeds" / target, *KEPT_FINDS.glob(target)]
    command = [folder / "fuzzer", f"--target={target}", f"-artifact_prefix={finds}/"]
    with open(finds / "log", "w") as log:
        process = subprocess.Popen(
            [*command, *LIMITS, *length, *inputs], stderr=log, env=SANITIZERS | dict(os.environ)
        )
        _, status, usage = os.wait4(process.pid, 0)
    text = (finds / "log").read_text(errors="replace")
    counts = dict(re.findall(r"^stat::(\w+): +(\d+)", text, re.MULTILINE))
    tried, accepted = (int(counts.get(key, 0)) for key in ("number_of_executed_units", "accepted"))
    report = f"{target:14} {tried:11,} inputs, {accepted:10,} accepted,"
    report += f" {usage.ru_utime + usage.ru_stime:6.1f} s of CPU"
    if status != 0:
        report += f": FAILED, see {finds}/log\n" + "\n".join(text.splitlines()[-60:])
    elif accepted == 0:
        report += ": FAILED, for not even a seed was accepted"
    print(report, flush=True)
    return status == 0 and accepted > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the fuzzer and the seeds")
    parser.add_argument("targets", nargs="*", help="by default all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--runs", type=int, help="instead: this many inputs, from a fixed seed")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    known = subprocess.check_output([options.folder / "fuzzer"], text=True).split()
    if unknown := set(options.targets) - set(known):
        parser.error(f"no such target: {' '.join(unknown)}; there are: {' '.join(known)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda target: fuzz(target, options), options.targets or known))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
