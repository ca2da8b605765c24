"""Lists each change between two runs of the benchmark against its noise.

    compare.py old.json new.json

It fails on a slowdown of ours beyond the noise, and on a case that failed or vanished.

A change is the ratio of two medians. Its noise has two sources: the scatter of each run's samples,
and the drift from one process to the next, which one run cannot show and is therefore a constant.
The limit is set so that two runs of one build fail at most once in a hundred, however many figures
they hold. So a kernel stage is held to a few percent, and a wall time to about a half.
"""

import argparse
import json
import math
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from text_table import table

Result = dict[str, Any]

FALSE_ALARMS = 0.01  # the chance of any, in one comparison of two runs
OURS = ("gpu", "cpu", "auto")
TIMED_ON_DEVICE = ("matrix_device", "url_matrix", "snappy_kernel", "zstd_kernel")
KERNEL_STAGES = ("decompress", "size", "fill", "url_decode")


@dataclass(frozen=True)
class Clock:
    drift: float  # the standard deviation of a median from process to process, as a share
    least_change: float  # seconds


DEVICE = Clock(drift=0.007, least_change=20e-6)
WALL = Clock(drift=0.07, least_change=1e-3)


@dataclass(frozen=True)
class Change:
    label: tuple[str, str, str, str]  # case, data, engine and what was timed
    old: Sequence[float]
    new: Sequence[float]
    clock: Clock

    @property
    def ratio(self) -> float:
        return statistics.median(self.new) / statistics.median(self.old)

    def limit(self, figure_count: int) -> float:
        """The greatest ratio that noise explains."""
        (old, old_degrees), (new, new_degrees) = _scatter(self.old), _scatter(self.new)
        variance = old + new + 2 * self.clock.drift**2
        quantile = statistics.NormalDist().inv_cdf(1 - FALSE_ALARMS / figure_count)
        if old + new > 0:
            # Welch's degrees of freedom, and Student's quantile by Wallace's approximation.
            degrees = variance**2 / (old**2 / old_degrees + new**2 / new_degrees)
            quantile = math.sqrt(degrees * math.expm1(quantile**2 / (degrees - 0.5)))
        by_noise = math.exp(min(quantile * math.sqrt(variance), 10))
        return max(by_noise, 1 + self.clock.least_change / statistics.median(self.old))

    def verdict(self, figure_count: int) -> str:
        limit = self.limit(figure_count)
        if self.ratio > limit:
            return "SLOWER" if self.label[2].split()[0] in OURS else "slower peer"
        return "faster" if self.ratio < 1 / limit else ""


def _scatter(samples: Sequence[float]) -> tuple[float, int]:
    """The variance of the median's logarithm, and its degrees of freedom. The slowest sample is
    left out, so that one stall does not hide a slowdown."""
    if len(samples) < 4:
        return 0.15**2, 100  # too few to tell: as much as a new process varies at worst
    kept = sorted(map(math.log, samples))[:-1]
    # A median varies pi/2 times as much as a mean; the 1.5 makes up for the sample left out.
    return 1.5 * math.pi / 2 * statistics.variance(kept) / len(samples), len(kept) - 1


def _changes(old: Result, new: Result) -> Iterator[Change]:
    case, data, engine = old["case"], old["data"], old["engine"]
    if case not in TIMED_ON_DEVICE or engine == "cpu":
        yield Change((case, data, engine, "wall"), old["samples"], new["samples"], WALL)
        return
    yield Change((case, data, engine, "device"), old["samples"], new["samples"], DEVICE)
    for stage in KERNEL_STAGES:
        both = [[ms / 1000 for ms in r.get("stage_samples", {}).get(stage, [])] for r in (old, new)]
        if all(samples and min(samples) > 0 for samples in both):
            yield Change((case, data, engine, stage), both[0], both[1], DEVICE)


def compare(old: dict[str, Any], new: dict[str, Any]) -> tuple[list[Change], list[str]]:
    """The changes, and a line for each reason to fail. ValueError if the runs are not alike."""
    for name in ("machine", "scale"):
        if old[name] != new[name]:
            raise ValueError(f"the runs differ in {name}: {old[name]} and {new[name]}")
    before, after = (
        {(r["case"], r["data"], r["engine"], r["rows"]): r for r in document["results"]}
        for document in (old, new)
    )
    faults = [f"{', '.join(k[:3])} failed: {r['error']}" for k, r in after.items() if "error" in r]
    changes: list[Change] = []
    for key, result in before.items():
        if "error" in result:
            continue
        if key not in after:
            faults.append(f"{', '.join(key[:3])} vanished")
        elif "error" not in after[key]:
            changes += _changes(result, after[key])
    if not changes:
        faults.append("there is nothing to compare")
    faults += [
        f"{', '.join(change.label)} is {change.ratio - 1:.1%} slower"
        for change in changes
        if change.verdict(len(changes)) == "SLOWER"
    ]
    return changes, faults


def render(changes: Sequence[Change]) -> str:
    lines = [["case", "data", "engine", "timed", "old ms", "new ms", "change", "noise", "verdict"]]
    for change in changes:
        times = (f"{statistics.median(each) * 1000:.3f}" for each in (change.old, change.new))
        figures = (f"{change.ratio - 1:+.1%}", f"{change.limit(len(changes)) - 1:.1%}")
        lines.append([*change.label, *times, *figures, change.verdict(len(changes))])
    return table(lines, 4)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    arguments = parser.parse_args()
    try:
        changes, faults = compare(*(json.loads(p.read_text()) for p in vars(arguments).values()))
    except (OSError, ValueError) as error:
        sys.exit(f"compare.py: {error}")
    except KeyError as error:
        sys.exit(f"compare.py: these are not the benchmark's results: {error} is missing")
    print(render(changes), end="\n\n")
    print("\n".join(faults) or f"None of {len(changes)} figures is slower beyond its noise.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
