"""The benchmark's data sets, from seeded generators.

    python3 test/bench/datasets.py DIR [--scale F] [--sets orders] [--split]

A set is 16 parts, each written by pyarrow with its default pages and row groups. They are kept as
16 files (--split), or their row groups are joined into one file. To add a set, write a function
that makes a table of so many rows and list it in SETS.
"""

import argparse
import multiprocessing
import os
import shutil
import struct
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))
import thrift_compact as thrift  # noqa: E402

PARTS = 16
ROW_GROUP_ROWS = 1024 * 1024  # pyarrow's default
WORDS = [f"w{number}x" for number in range(2000)]


def _pick(random: np.random.Generator, texts: Sequence[str], count: int) -> pa.Array:
    return pa.array(texts).take(random.integers(0, len(texts), count, dtype=np.int16))


def _sentences(random: np.random.Generator, word_counts: np.ndarray) -> pa.Array:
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
            "note": _sentences(random, random.integers(2, 8, rows)),
        }
    )


def texts(random: np.random.Generator, rows: int) -> pa.Table:
    mean, longest, sigma = 4096, 2**20, 1.5
    sizes = np.minimum(random.lognormal(np.log(mean) - sigma**2 / 2, sigma, rows), longest)
    word_size = np.mean([len(word) + 1 for word in WORDS])
    return pa.table({"body": _sentences(random, np.ceil(sizes / word_size).astype(np.int64))})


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


@dataclass(frozen=True)
class DataSet:
    make: Callable[[np.random.Generator, int], pa.Table]
    rows: int  # at scale 1
    codecs: tuple[str, ...]
    seed: int


SETS = {
    "orders": DataSet(orders, 64_000_000, ("snappy", "zstd"), seed=1),
    "texts": DataSet(texts, 320_000, ("snappy",), seed=2),
    "nested": DataSet(nested, 4_000_000, ("zstd",), seed=3),
}


def row_count(name: str, scale: float) -> int:
    return max(1, round(SETS[name].rows * scale / PARTS)) * PARTS


def _write_part(name: str, part: int, rows: int, paths: dict[str, Path]) -> None:
    random = np.random.default_rng([SETS[name].seed, part])
    writers: dict[str, pq.ParquetWriter] = {}
    for done in range(0, rows, ROW_GROUP_ROWS):
        table = SETS[name].make(random, min(ROW_GROUP_ROWS, rows - done))
        for codec, path in paths.items():
            if codec not in writers:
                writers[codec] = pq.ParquetWriter(path, table.schema, compression=codec)
            writers[codec].write_table(table)
    for writer in writers.values():
        writer.close()


def _read_footer(path: Path) -> tuple[thrift.Struct, int]:
    """The footer, and its offset."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        (size,) = struct.unpack("<I", file.read(4))
        offset = file.seek(-8 - size, os.SEEK_END)
        return thrift.Reader(file.read(size)).struct(), offset


def _move_row_group(row_group: thrift.Struct, distance: int) -> None:
    """The numbers are those of the fields in parquet.thrift."""

    def move(fields: thrift.Struct, *numbers: int) -> None:
        for number in numbers:
            if number in fields and fields[number][1] > 0:
                fields[number] = (thrift.I64, fields[number][1] + distance)

    move(row_group, 5)  # file_offset
    row_group.pop(7, None)  # ordinal
    for chunk in row_group[1][1][1]:
        move(chunk, 2)  # file_offset
        move(chunk[3][1], 9, 10, 11, 14)  # data, index and dictionary pages; Bloom filter
        for number in (4, 5, 6, 7):  # page indexes, whose own offsets would be stale
            chunk.pop(number, None)


def join_files(parts: Sequence[Path], target: Path) -> None:
    """One file with the row groups of all the parts, their pages unchanged."""
    footers = [_read_footer(part) for part in parts]
    row_groups, copies, end = [], [], 4
    for part, (footer, size) in zip(parts, footers, strict=True):
        for row_group in footer[4][1][1]:
            _move_row_group(row_group, end - 4)
            row_groups.append(row_group)
        copies.append((part, end, size - 4))
        end += size - 4
    tail = thrift.encode(
        {
            **footers[0][0],
            3: (thrift.I64, sum(footer[3][1] for footer, _ in footers)),
            4: (thrift.LIST, (thrift.STRUCT, row_groups)),
        }
    )
    with target.open("wb") as out:
        out.write(b"PAR1")
        out.seek(end)
        out.write(tail + struct.pack("<I", len(tail)) + b"PAR1")

    def copy(part: Path, offset: int, size: int) -> None:
        block = memoryview(bytearray(8 << 20))
        with part.open("rb") as source, target.open("r+b") as out:
            source.seek(4)
            out.seek(offset)
            for done in range(0, size, len(block)):
                out.write(block[: source.readinto(block[: size - done])])

    with ThreadPoolExecutor(PARTS) as pool:
        list(pool.map(copy, *zip(*copies, strict=True)))


def ensure(folder: Path, name: str, scale: float, split: bool = False) -> dict[str, Path]:
    """Each codec's file, or with `split` its folder of files. Only what is missing is written."""
    rows = row_count(name, scale)
    suffix = "" if split else ".parquet"
    targets = {codec: folder / f"{name}-{rows}-{codec}{suffix}" for codec in SETS[name].codecs}
    drafts = {c: path.with_suffix(".draft") for c, path in targets.items() if not path.exists()}
    if not drafts:
        return targets
    for draft in drafts.values():
        draft.mkdir(parents=True, exist_ok=True)
    names = [f"part-{part:02}.parquet" for part in range(PARTS)]
    workers = min(PARTS, len(os.sched_getaffinity(0)))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        jobs = [
            pool.submit(
                _write_part, name, part, rows // PARTS, {c: d / file for c, d in drafts.items()}
            )
            for part, file in enumerate(names)
        ]
        for job in jobs:
            job.result()
    for codec, draft in drafts.items():
        if split:
            draft.rename(targets[codec])
        else:
            join_files([draft / file for file in names], draft / "joined")
            (draft / "joined").rename(targets[codec])
            shutil.rmtree(draft)
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the benchmark's data sets.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full row count")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--split", action="store_true", help=f"{PARTS} files in place of one")
    arguments = parser.parse_args()
    for name in arguments.sets:
        for path in ensure(arguments.folder, name, arguments.scale, arguments.split).values():
            print(path)


if __name__ == "__main__":
    main()
