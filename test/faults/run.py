"""Sweeps each scenario with each of its kinds of fault, once and persistently. See sweep.c."""

import argparse
import fnmatch
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import scenarios

LASTING = f"ruin {scenarios.STARTING}".split()  # once is for good
FEW = f"open disk thread pinned device {scenarios.STARTING}".split()  # so no stride leaves any out


@dataclass
class Sweep:
    scenario: scenarios.Scenario
    device: str
    kind: str
    mode: str
    faults: int = 0
    errors: int = 0
    seconds: float = 0
    problem: str = ""

    def run(self, program: str, stride: int) -> "Sweep":
        stride = 1 if self.kind in FEW else stride
        first = 1 if self.mode == "once" else 1 + stride // 2
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PARQUET_GPU_")}
        environment |= {"PARQUET_GPU_DEVICE": self.device, "PARQUET_GPU_THREADS": "2"}
        rows = "".join(
            "".join(f"{'' if value is None else value}|" for value in row) + "\n"
            for row in self.scenario.rows
        )
        start = time.monotonic()
        done = subprocess.run(
            [program, self.kind, self.mode, str(first), str(stride), self.scenario.script],
            input=rows,
            env=environment | self.scenario.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.seconds = time.monotonic() - start
        if done.returncode != 0:
            self.problem = done.stdout + done.stderr or f"exit status {done.returncode}"
            return self
        self.faults, self.errors = map(int, done.stdout.split())
        if self.faults == 0 and first == 1:
            self.problem = "the scenario makes no call of this kind"
        return self


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=os.path.abspath)
    parser.add_argument("--stride", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--scenarios", type=str.split, default=["*"])
    parser.add_argument("--kinds", type=str.split)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()

    faults: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    failed = 0
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        os.chdir(folder)
        sweeps = [
            Sweep(scenario, device, kind, mode)
            for scenario in scenarios.make()
            if any(fnmatch.fnmatch(scenario.name, pattern) for pattern in options.scenarios)
            for device in ("cpu", "gpu", "auto")
            for kind in getattr(scenario, device).split()
            if not options.kinds or kind in options.kinds
            for mode in (["once"] if kind in LASTING else ["once", "persistent"])
        ]
        for sweep in pool.map(lambda each: each.run(options.program, options.stride), sweeps):
            faults[sweep.kind] += sweep.faults
            errors[sweep.kind] += sweep.errors
            name = f"{sweep.scenario.name}, device={sweep.device}, {sweep.kind}, {sweep.mode}"
            if sweep.problem:
                failed += 1
                print(f"FAILED {name}\n{sweep.problem.rstrip()}", flush=True)
            elif options.verbose:
                print(f"{name}: {sweep.faults} faults in {sweep.seconds:.1f} s", flush=True)

    print(f"{'kind':10}{'faults':>8}{'errors':>8}{'answers':>9}")
    for kind, count in faults.items():
        print(f"{kind:10}{count:8}{errors[kind]:8}{count - errors[kind]:9}")
    print(f"{faults.total()} faults in {len(sweeps)} sweeps, of which {failed} failed")
    return 1 if failed or not sweeps else 0


if __name__ == "__main__":
    sys.exit(main())
