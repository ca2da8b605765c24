"""The benchmark's data sets, from seeded generators.

    python3 bench/datasets.py DIR [--scale F] [--sets orders]

A set is a folder of 16 files, each written by pyarrow with its default pages and row groups, or as
FSST by the tests' writer. The tpch set has a file for each table, from tpchgen-cli. To add a set,
write a function that makes a table of so many rows and list it in SETS.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from borrowed import fsst_writer
from click_log import clicks, scramble

PARTS = 16
ROW_GROUP_ROWS = 1024 * 1024  # pyarrow's default
PAGE_ROWS = 20_000  # likewise
FSST_REPEATS = 16  # that writer is slow, so a file holds the same strings so many times over
URL_PIECES = 8192
LINEITEM_ROWS = 6_000_000  # at scale factor 1, to within a part in a thousand
WORDS = [f"w{number}x" for number in range(2000)]
_POOL_LOCK = threading.Lock()
_SET_LOCKS: dict[tuple[str, int], threading.Lock] = {}


def _pick(random: np.random.Generator, texts: Sequence[str], count: int) -> pa.Array:
    return pa.array(texts).take(random.integers(0, len(texts), count, dtype=np.int16))


def sentences(random: np.random.Generator, word_counts: np.ndarray) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(word_counts)]).astype(np.int32)
    words = _pick(random, WORDS, int(offsets[-1]))
    return pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ")


def orders(random: np.random.Generator, rows: int) -> pa.Table:
    first, end = np.array(["1992-01-01", "1999-01-01"], "datetime64[D]").astype(int)
    modes = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]
    return pa.table(
        {
            "id": random.integers(0, 1 << 40, rows),
            "part": random.integers(0, 2_000_000, rows),
            "quantity": random.integers(1, 51, rows),
            "price": random.integers(1, 10_000_001, rows) / 100,
            "discount": random.integers(0, 11, rows) / 100,
            "shipped": pa.array(random.integers(first, end, rows, dtype=np.int32), pa.date32()),
            "flag": _pick(random, ["A", "N", "R"], rows),
            "mode": _pick(random, modes, rows),
            "note": sentences(random, random.integers(2, 8, rows)),
        }
    )


def notes(random: np.random.Generator, rows: int) -> pa.Table:
    return pa.table({"note": sentences(random, random.integers(2, 8, rows))})


def texts(random: np.random.Generator, rows: int) -> pa.Table:
    mean, longest, sigma = 4096, 2**20, 1.5
    sizes = np.minimum(random.lognormal(np.log(mean) - sigma**2 / 2, sigma, rows), longest)
    word_size = np.mean([len(word) + 1 for word in WORDS])
    return pa.table({"body": sentences(random, np.ceil(sizes / word_size).astype(np.int64))})


def nested(random: np.random.Generator, rows: int) -> pa.Table:
    def offsets(count: int, longest: int) -> np.ndarray:
        ends = np.cumsum(random.integers(0, longest + 1, count, dtype=np.int8), dtype=np.int32)
        return np.insert(ends, 0, 0)

    def numbers(count: int, limit: int) -> pa.Array:
        nulls = random.integers(0, 10, count, dtype=np.int8) == 0
        return pa.array(random.integers(0, limit, count), mask=nulls)

    events = offsets(rows, 6)
    grids = offsets(events[-1], 4)
    lines = offsets(grids[-1], 7)
    grid = pa.ListArray.from_arrays(
        grids, pa.ListArray.from_arrays(lines, numbers(lines[-1], 1000))
    )
    tag = pa.array(WORDS).take(numbers(events[-1], len(WORDS)))
    event = pa.StructArray.from_arrays([tag, grid], ["tag", "grid"])
    return pa.table({"events": pa.ListArray.from_arrays(events, event)})


def _urls(random: np.random.Generator, piece_counts: np.ndarray) -> pa.Array:
    """A piece is five letters and five escapes in any order. One URL in 2,000 holds a/b?c."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    escapes = np.array([f"%{ord(mark):02X}" for mark in " !#$&'()*+,/:;=?@[]"])
    parts = [random.choice(kind, (URL_PIECES, 5)) for kind in (letters, escapes)]
    pieces = ["".join(row) for row in random.permuted(np.hstack(parts), axis=1)]
    offsets = np.concatenate([[0], np.cumsum(piece_counts)]).astype(np.int32)
    chosen = random.integers(0, URL_PIECES, offsets[-1], dtype=np.int16)
    chosen[offsets[1:][random.random(len(piece_counts)) < 1 / 2000] - 1] = URL_PIECES
    words = pa.array([*pieces, "%20%3Da%2Fb%3Fc%26xy"]).take(chosen)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, words), "")


def urls(random: np.random.Generator, rows: int) -> pa.Table:
    counts = np.clip(np.rint(random.gamma(3, 40 / 3, rows)), 1, 234).astype(np.int64)
    return pa.table({"url": _urls(random, counts)})


def short_urls(random: np.random.Generator, rows: int) -> pa.Table:
    numbers = pa.array(random.integers(10**9, 10**10, rows)).cast(pa.string())
    pieces = _urls(random, np.ones(rows, np.int64))
    return pa.table({"url": pc.binary_join_element_wise(pieces, numbers, "")})


def keys(random: np.random.Generator, rows: int) -> pa.Table:
    return pa.table({"key": random.integers(0, 10_000_000, rows)})


def pairs(random: np.random.Generator, rows: int, first: int, _total: int) -> pa.Table:
    """The keys are unique, and in no order."""
    numbers = np.arange(first, first + rows)
    return pa.table({"key": scramble(numbers, 1), "amount": random.integers(0, 1_000_000, rows)})


@dataclass(frozen=True)
class DataSet:
    make: Callable[..., pa.Table] | None  # of a generator and a row count; None for TPC-H
    rows: int  # at scale 1
    codecs: tuple[str, ...]
    seed: int
    is_numbered: bool = False  # `make` also takes the number of its first row, and the set's rows


SETS = {
    "orders": DataSet(orders, 64_000_000, ("snappy", "zstd"), seed=1),
    "texts": DataSet(texts, 320_000, ("snappy",), seed=2),
    "nested": DataSet(nested, 4_000_000, ("zstd",), seed=3),
    "urls": DataSet(urls, 1_800_000, ("snappy",), seed=4),
    "short_urls": DataSet(short_urls, 16_000_000, ("snappy",), seed=5),
    "keys": DataSet(keys, 10_000_000, ("snappy",), seed=6),
    "fsst_notes": DataSet(notes, 32_000_000, ("fsst",), seed=7),
    "fsst_texts": DataSet(texts, 256_000, ("fsst",), seed=8),
    "clicks": DataSet(clicks, 64_000_000, ("snappy",), seed=9, is_numbered=True),
    "pairs": DataSet(pairs, 64_000_000, ("snappy",), seed=10, is_numbered=True),
    "tpch": DataSet(None, 10 * LINEITEM_ROWS, ("snappy",), seed=0),
}


def row_count(name: str, scale: float) -> int:
    step = PARTS * FSST_REPEATS if "fsst" in SETS[name].codecs else PARTS
    return max(1, round(SETS[name].rows * scale / step)) * step


def _make(name: str, random: np.random.Generator, rows: int, *place: int) -> pa.Table:
    make = SETS[name].make
    assert make
    return make(random, rows, *place)


def fsst_strings(name: str, part: int, rows: int) -> pa.Table:
    """What an FSST file of so many rows repeats."""
    return _make(name, np.random.default_rng([SETS[name].seed, part]), rows // FSST_REPEATS)


def _write_part(name: str, part: int, rows: int, paths: dict[str, Path]) -> None:
    if "fsst" in paths:
        strings = fsst_strings(name, part, rows)[0].cast(pa.binary()).to_pylist()
        fsst_writer.write_repeated(paths["fsst"], strings, FSST_REPEATS, page_rows=PAGE_ROWS)
        return
    random = np.random.default_rng([SETS[name].seed, part])
    writers: dict[str, pq.ParquetWriter] = {}
    for done in range(0, rows, ROW_GROUP_ROWS):
        place = (part * rows + done, PARTS * rows) if SETS[name].is_numbered else ()
        table = _make(name, random, min(ROW_GROUP_ROWS, rows - done), *place)
        for codec, path in paths.items():
            if codec not in writers:
                writers[codec] = pq.ParquetWriter(path, table.schema, compression=codec)
            writers[codec].write_table(table)
    for writer in writers.values():
        writer.close()


def scale_factor(lineitem_rows: int) -> float:
    return round(lineitem_rows / LINEITEM_ROWS, 5)


def tpchgen() -> str | None:
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    return shutil.which("tpchgen-cli", path=os.pathsep.join(folders))


def _write_tpch(rows: int, draft: Path, target: Path) -> None:
    program = tpchgen()
    if not program:
        raise RuntimeError("tpchgen-cli is neither beside Python nor on PATH")
    options = [f"--scale-factor={scale_factor(rows)}", f"--output-dir={draft}"]
    subprocess.run([program, "parquet", *options, "--overwrite", "--quiet"], check=True)
    draft.rename(target)


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


@cache
def column_bytes(folder: Path, columns: tuple[str, ...]) -> int:
    """As stored, with all that lies under a nested column."""
    footers = map(pq.read_metadata, files(folder))
    groups = (footer.row_group(i) for footer in footers for i in range(footer.num_row_groups))
    chunks = (group.column(i) for group in groups for i in range(group.num_columns))
    return sum(c.total_compressed_size for c in chunks if c.path_in_schema.split(".")[0] in columns)


def repeated(folder: Path, times: int) -> Path:
    """A folder with so many links to each of the files."""
    target = folder.with_name(f"{folder.name}-x{times}")
    target.mkdir(exist_ok=True)
    for number in range(times):
        for file in files(folder):
            link = target / f"{number}-{file.name}"
            link.unlink(missing_ok=True)
            link.hardlink_to(file)
    return target


def first_files(folder: Path, count: int) -> Path:
    """A folder with links to so many of the files."""
    if count == len(files(folder)):
        return folder
    target = folder.with_name(f"{folder.name}-first{count}")
    target.mkdir(exist_ok=True)
    for file in files(folder)[:count]:
        (target / file.name).unlink(missing_ok=True)
        (target / file.name).hardlink_to(file)
    return target


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn"))


def writers() -> ProcessPoolExecutor:
    """One process a core, shared by all the sets that are being written."""
    with _POOL_LOCK:
        return _pool()


def stop_writers() -> None:
    if _pool.cache_info().currsize:
        _pool().shutdown()
        _pool.cache_clear()


def ensure(folder: Path, name: str, scale: float, codecs: Sequence[str] = ()) -> dict[str, Path]:
    """Each codec's folder of files. Only what is missing is written."""
    rows = row_count(name, scale)
    with _SET_LOCKS.setdefault((name, rows), threading.Lock()):
        return _ensure(folder, name, rows, codecs)


def _ensure(folder: Path, name: str, rows: int, codecs: Sequence[str]) -> dict[str, Path]:
    targets = {codec: folder / f"{name}-{rows}-{codec}" for codec in codecs or SETS[name].codecs}
    drafts = {c: path.with_suffix(".draft") for c, path in targets.items() if not path.exists()}
    if not drafts:
        return targets
    for draft in drafts.values():
        draft.mkdir(parents=True, exist_ok=True)
    if not SETS[name].make:
        _write_tpch(rows, drafts["snappy"], targets["snappy"])
        return targets
    names = [f"part-{part:02}.parquet" for part in range(PARTS)]
    jobs = [
        writers().submit(
            _write_part, name, part, rows // PARTS, {c: d / file for c, d in drafts.items()}
        )
        for part, file in enumerate(names)
    ]
    for job in jobs:
        job.result()
    for codec, draft in drafts.items():
        draft.rename(targets[codec])
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the benchmark's data sets.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full row count")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    arguments = parser.parse_args()
    for name in arguments.sets:
        for path in ensure(arguments.folder, name, arguments.scale).values():
            print(path)


if __name__ == "__main__":
    main()
