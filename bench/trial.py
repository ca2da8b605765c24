"""What every case shares: the settings, and the way from an engine's runs to a checked result."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import engines
from answers import SavedAnswers
from engines import Runs, Script
from workers import in_worker

Job = tuple[Callable[..., Any], tuple[Any, ...]]  # a function that writes files, and its arguments
Result = dict[str, Any]
PEERS = ("duckdb", "pyarrow", "datafusion")
MODES = ("first", "repeated", "tables", "query", "new")  # of the suites


@dataclass(frozen=True)
class Setup:
    extension: Path
    baseline: Path | None  # another build of the extension
    programs: Path
    shell: str
    data: Path
    scale: float
    devices: list[str]
    peers: list[str]  # those that are timed
    runs: int  # the first, and the samples
    peer_runs: int
    say: Callable[[str], None]  # shows progress
    record: Callable[[Result], None]
    modes: list[str]
    cache: str | None  # our setting in the modes that use the cache; None is its default
    saved_answers: SavedAnswers
    whole_reads: dict[Path, Runs] = field(default_factory=dict)  # pyarrow's, which cases share
    query_peers: dict[tuple[Path, str], dict[str, Runs]] = field(default_factory=dict)  # by SQL
    answers: dict[tuple[Path, str], dict[str, Runs]] = field(default_factory=dict)  # likewise

    def rivals(self) -> list[str]:
        """The back ends that auto chooses from, and then auto."""
        return [*(["gpu"] if "gpu" in self.devices else []), "cpu", "auto"]


@dataclass
class Trial:
    """One case on one folder. Peers go first: ours must give their answer."""

    setup: Setup
    case: str
    data: str
    path: Path
    rows: int
    peers: dict[str, Runs] = field(default_factory=dict)
    columns: list[str] | None = None  # those that a query needs
    allows_host_rows: bool = False  # on the GPU, rows that the host evaluates are no failure
    keeps_last_stats: bool = False  # or else those of the median sample
    facts: Result = field(default_factory=dict)  # these are added to each result

    def repeated(self, times: int) -> "Trial":
        """Over links to the same files, for an answer that is one number and grows with them."""
        peers = {name: Runs([], [[runs.answer[0][0] * times]]) for name, runs in self.peers.items()}
        path = datasets.repeated(self.path, times)
        return replace(
            self, data=f"{self.data} x{times}", path=path, rows=self.rows * times, peers=peers
        )

    def attempt(self, engine: str, measure: Callable[[], Runs]) -> Runs | None:
        """Record the engine's times, or why there are none."""
        self.setup.say(f"{self.case}, {self.data}, {engine}")
        result: Result = {"case": self.case, "data": self.data, "engine": engine, "rows": self.rows}
        try:
            runs = measure()
        except Exception as error:
            self.setup.record({**result, "error": str(error)})
            return None
        first, samples = runs.seconds[0], runs.seconds[runs.untimed :] or runs.seconds
        result |= self.facts | {
            "stored_bytes": sum(file.stat().st_size for file in datasets.files(self.path)),
            "first_seconds": first,
            "samples": samples,
            "seconds": statistics.median(samples),
        }
        if self.columns:
            result["needed_bytes"] = datasets.column_bytes(self.path, tuple(self.columns))
        if runs.was_stopped:
            result["was_stopped"] = True
        if runs.peak_resident:
            result["peak_resident"] = runs.peak_resident
        if len(samples) > 1:
            result["noise"] = statistics.stdev(samples) / statistics.mean(samples)
        if runs.stats:
            stats = runs.stats[-len(samples) :]
            median = samples.index(statistics.median_low(samples))
            result["stats"] = stats[-1 if self.keeps_last_stats else median]
            stages = (stage for stage, ms in result["stats"].get("ms", {}).items() if ms)
            result["stage_samples"] = {s: [run["ms"][s] for run in stats] for s in stages}
            for peak in ("peak_host_memory", "peak_gpu_memory"):
                result[peak] = max(run.get(peak, 0) for run in runs.stats)
            result["checked_against"] = list(self.peers)
        if idle := runs.idle_seconds:
            result["idle_samples"] = idle
            result["over_idle"] = statistics.median(
                a / b for a, b in zip(samples, idle, strict=True)
            )
        sizes = [r.table_bytes for r in (*self.peers.values(), runs) if r.table_bytes]
        if sizes:
            result["table_bytes"] = sizes[0]
        self.setup.record(result)
        return runs

    def peer(self, engine: str, function: Callable[..., Runs], *arguments: Any) -> None:
        if engine not in self.setup.peers:
            return
        if (known := self.peers.get(engine)) and known.seconds:
            self.attempt(engine, lambda: known)
            return
        count = self.setup.peer_runs
        if runs := self.attempt(engine, lambda: in_worker(engine, function, *arguments, count)):
            self.peers[engine] = runs

    def read_whole(self) -> None:
        """pyarrow's read_table, which is slow, and so is timed once for all cases."""
        if known := self.setup.whole_reads.get(self.path):
            self.attempt("pyarrow", lambda: known)
            self.peers["pyarrow"] = known
            return
        self.peer("pyarrow", engines.decode_pyarrow, self.path)
        if "pyarrow" in self.peers:
            self.setup.whole_reads[self.path] = self.peers["pyarrow"]

    def ensure_answer(
        self, function: Callable[..., Runs], *arguments: Any, peer: str = "pyarrow"
    ) -> None:
        """Where no peer was timed, one finds the answer once."""
        if not self.peers:
            self.setup.say(f"{self.case}, {self.data}, the answer")
            self.peers[peer] = function(*arguments)

    def query(
        self,
        device: str,
        script: Script,
        count: int,
        worker: str = "",
        idle: tuple[Path, int] | None = None,
    ) -> None:
        """In the device's own worker, unless another is named."""
        arguments = (self.setup.extension, self.path, device, script, count, idle)
        self.ours(device, partial(in_worker, worker or device, engines.query_ours, *arguments))

    def checked(self, engine: str, measure: Callable[[], Runs]) -> Runs | None:
        """As attempt(), where an answer other than the peers' is a failure."""

        def compared() -> Runs:
            runs = measure()
            for name, peer in self.peers.items():
                if not runs.was_stopped and not engines.same_rows(runs.answer, peer.answer):
                    where = engines.difference(runs.answer, peer.answer)
                    raise RuntimeError(f"the answer differs from {name}'s: {where}")
            return runs

        return self.attempt(engine, compared)

    def ours(self, engine: str, measure: Callable[[], Runs]) -> Runs | None:
        """As checked(), and the work must be done on the device that starts the engine's name."""
        device = engine.split()[0]

        def on_device() -> Runs:
            runs = measure()
            other = {"gpu": "host_pages", "cpu": "gpu_pages"}.get(device)
            if other and any(stats[other] for stats in runs.stats):
                raise RuntimeError(f"not every page was decoded on the {device}")
            # The few rows that the GPU leaves of an ORDER BY with a LIMIT are sorted on the host.
            on_host = any(
                stats.get("host_evaluated_rows", 0) > stats.get("rows_decoded", 0) / 100
                for stats in runs.stats
            )
            if device == "gpu" and on_host and not self.allows_host_rows:
                raise RuntimeError("over 1% of the rows were not evaluated on the gpu")
            return runs

        return self.checked(engine, on_device)


@dataclass(frozen=True)
class Case:
    data_set: str
    share: float = 1.0  # of the set's rows
    codecs: tuple[str, ...] = ()  # where not all of the set's
    modes: tuple[
        str, ...
    ] = ()  # those that it runs in, if they are asked for; none: it always runs

    def jobs(self, setup: Setup) -> list[Job]:
        """What to write before anything is timed. Equal jobs run once."""
        if self.data_set not in datasets.SETS:
            return []
        codecs = self.codecs or datasets.SETS[self.data_set].codecs
        return [(datasets.ensure, (setup.data, self.data_set, setup.scale * self.share, codecs))]

    def run(self, name: str, setup: Setup) -> None:
        scale = setup.scale * self.share
        rows = datasets.row_count(self.data_set, scale)
        setup.say(f"{name}, {rows:,} rows of {self.data_set}")
        for codec, path in datasets.ensure(setup.data, self.data_set, scale, self.codecs).items():
            self.measure(Trial(setup, name, f"{self.data_set} {codec}", path, rows))

    def measure(self, trial: Trial) -> None:
        raise TypeError("a case defines either run or measure")
