"""The decode matrix, url_decode's, and the codec kernels beside nvCOMP's.

`matrix` is wall time from files into host arrays. `matrix_device` is the time of the decompress,
size and fill stages of one job that holds the whole case, once its pages are on the device.
A result with a target has `goal`: the figure's name, its measured value and the target.
"""

import itertools
import json
import select
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import datasets
import matrix_data
import matrix_pages
from engines import Runs
from matrix_data import TYPES, Column, Facts, Shape, Urls
from trial import Case, Result, Setup, Trial

CASE_BYTES = 512 << 20
URL_BYTES = (16_000_000, 320_000_000)
DECODE_TARGETS = {"string": 75, "list": 40, "struct": None}  # GB/s; FLAT_TARGET for the others
FLAT_TARGET = 150
PAGE_COUNTS = (64, 512, 4096)
PATIENCE = 120  # seconds for one request


class Server:
    """A program that answers each line with a line of JSON, so that CUDA starts only once.
    After a crash or a hang, the next request starts it again."""

    def __init__(self, *command: object) -> None:
        self.command = list(map(str, command))
        self.process: subprocess.Popen[str] | None = None

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def ask(self, request: str) -> Any:
        if not self.process:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, text=True)
        assert self.process.stdin
        assert self.process.stdout
        print(request, file=self.process.stdin, flush=True)
        is_ready = select.select([self.process.stdout], [], [], PATIENCE)[0]
        line = self.process.stdout.readline() if is_ready else ""
        if line.startswith("{") and line.endswith("\n"):
            return json.loads(line)
        self.__exit__()
        raise RuntimeError(line.strip() or f"{self.command[0]} {'died' if is_ready else 'hung'}")


def _amended(setup: Setup, amend: Callable[[Result], Result]) -> Setup:
    """A setup that adds to each good result as it is recorded."""

    def record(result: Result) -> None:
        setup.record(result if "error" in result else result | amend(result))

    return replace(setup, record=record)


def _goal(figure: str, measured: float, target: float) -> Result:
    return {"goal": {"figure": figure, "measured": measured, "target": target}}


def _rate(shape: Shape, codec: str, is_whole: bool, result: Result) -> Result:
    """Targets count the bytes that the kernels write, which can be fewer than Arrow's."""
    stats = result["stats"]
    size = stats["url_decode_bytes"] if shape.is_url else result["table_bytes"]
    found: Result = {"bytes_per_second": size / result["seconds"]}
    if isinstance(shape, Column) and is_whole and codec == "none" and stats["device"] == "gpu":
        target = DECODE_TARGETS.get(shape.kind, FLAT_TARGET)
        if target:
            found |= _goal("GB/s written", stats["bytes_decoded"] / result["seconds"] / 1e9, target)
    return found


def _decode(
    server: Server, trial: Trial, shape: Shape, facts: Facts, is_whole: bool, device: str
) -> Runs:
    reply = server.ask(f"{is_whole:d} {shape.is_url:d} {facts.step} {trial.path}")
    stats = [run["stats"] for run in reply["runs"]]
    if reply["checksum"] != facts.checksum or any(s["rows_decoded"] != facts.rows for s in stats):
        raise RuntimeError("the values are not those that were written")
    if device == "gpu" and any(s["host_pages"] for s in stats):
        raise RuntimeError("not every page was decoded on the gpu")
    seconds = [run["seconds"] for run in reply["runs"]]
    if is_whole:
        if any(s["batches"] != 1 or s["host_decompressed_pages"] for s in stats):
            raise RuntimeError("it was not one job, all on the device")
        stages = ["url_decode"] if shape.is_url else ["decompress", "size", "fill"]
        seconds = [sum(s["ms"][stage] for stage in stages) / 1000 for s in stats]
    return Runs(seconds, [], stats, facts.table_bytes)


def _measure(
    setup: Setup, shapes: Sequence[Shape], codecs: Sequence[str], cases: dict[str, bool]
) -> None:
    """`cases` says of each name whether it is of one whole job. Only the first device runs."""
    setup.say(f"{next(iter(cases))}, writing {len(shapes)} tables")
    written = list(zip(shapes, matrix_data.ensure(setup.data, shapes), strict=True))
    device = setup.devices[0]
    with Server(setup.programs / "decode_cases", device, setup.runs) as server:
        for (case, is_whole), (shape, facts) in itertools.product(cases.items(), written):
            for codec in () if is_whole and device == "auto" else codecs:
                rated = _amended(setup, partial(_rate, shape, codec, is_whole))
                path = matrix_data.folder_of(setup.data, shape, codec)
                trial = Trial(rated, case, f"{shape.name} {codec}", path, facts.rows)
                arguments = (server, trial, shape, facts, is_whole, device)
                trial.attempt(device, partial(_decode, *arguments))


@dataclass(frozen=True)
class Matrix(Case):
    types: Sequence[str] = TYPES
    from_file: bool = True

    def run(self, name: str, setup: Setup) -> None:
        axes = itertools.product(self.types, (0, 1000), (1, 32), [round(CASE_BYTES * setup.scale)])
        cases = {"matrix": False} if self.from_file else {}
        shapes = [Column(*each) for each in axes]
        _measure(setup, shapes, self.codecs or Column.codecs, cases | {"matrix_device": True})


@dataclass(frozen=True)
class UrlMatrix(Case):
    def run(self, name: str, setup: Setup) -> None:
        parts = datasets.PARTS
        shapes = dict.fromkeys(
            Urls(length, percent, parts * max(1, round(size * setup.scale / length / parts)))
            for length in (10, 100, 1000, 10_000)
            for size in URL_BYTES
            for percent in (10, 50)
        )
        _measure(setup, list(shapes), Urls.codecs, {name: True})


def _inflate(server: Server, request: str, reply: dict[str, Any]) -> Runs:
    reply |= server.ask(request)
    if "error" in reply["gpu"]:
        raise RuntimeError(reply["gpu"]["error"])
    return Runs(reply["gpu"]["seconds"], [], table_bytes=reply["inflated_bytes"])


def _inflated_by_peer(reply: dict[str, Any]) -> Runs:
    if "error" in reply["nvcomp"]:
        raise RuntimeError(reply["nvcomp"]["error"])
    return Runs(reply["nvcomp"]["seconds"], [], table_bytes=reply["inflated_bytes"])


def _against_peer(codec: str, reply: dict[str, Any], result: Result) -> Result:
    found: Result = {key: reply[key] for key in ("stored_bytes", "peak_gpu_memory")}
    found["bytes_per_second"] = reply["inflated_bytes"] / result["seconds"]
    if result["engine"] == "gpu" and (peer := reply.get("nvcomp", {}).get("seconds")):
        found["times_nvcomp"] = statistics.median(peer[1:]) / result["seconds"]
        if codec == "snappy":
            found |= _goal("times nvCOMP's speed", found["times_nvcomp"], 1)
    return found


@dataclass(frozen=True)
class CodecKernel(Case):
    """One launch over pages of the benchmark's sets. `rows` counts pages."""

    columns: Sequence[str] = ()

    def run(self, name: str, setup: Setup) -> None:
        if "gpu" not in setup.devices:
            setup.say(f"{name} is skipped: it needs a GPU")
            return
        (codec,) = self.codecs
        folder = datasets.ensure(setup.data, self.data_set, setup.scale, self.codecs)[codec]
        counts = dict.fromkeys(max(1, round(n * min(1, setup.scale))) for n in PAGE_COUNTS)
        with Server(setup.programs / "inflate_pages", codec, setup.runs) as server:
            for column in self.columns:
                listing = matrix_pages.write_listing(folder, column)
                for count in counts:
                    reply: dict[str, Any] = {}
                    rated = _amended(setup, partial(_against_peer, codec, reply))
                    trial = Trial(rated, name, f"{column} {count} pages", folder, count)
                    trial.attempt("gpu", partial(_inflate, server, f"{count} {listing}", reply))
                    if "nvcomp" in reply:
                        trial.attempt("nvcomp", partial(_inflated_by_peer, reply))


CASES: dict[str, list[Case]] = {
    "matrix": [Matrix("matrix")],
    "url_matrix": [UrlMatrix("matrix")],
    "snappy_kernel": [
        CodecKernel("orders", codecs=("snappy",), columns=("note", "price")),
        CodecKernel("urls", codecs=("snappy",), columns=("url",)),
    ],
    "zstd_kernel": [CodecKernel("orders", codecs=("zstd",), columns=("note", "price"))],
}
SUBSETS: dict[str, list[Case]] = {
    "matrix_device": [Matrix("matrix", from_file=False)],
    "matrix_kernels": [Matrix("matrix", codecs=("none",), from_file=False)],
    **{f"matrix_{kind}": [Matrix("matrix", types=(kind,))] for kind in TYPES},
}
