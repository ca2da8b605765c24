"""The files of the decode matrix and of url_decode's, from seeded generators.

A case is a folder of 16 links to one file, which is a sixteenth of its size. One value in 100 is
null. Cardinality and run length are those of the leaves.
"""

import json
import multiprocessing
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import PARTS, ROW_GROUP_ROWS

TYPES = ("integer", "float", "decimal", "timestamp", "string", "list", "struct")
URL_PIECE = 10  # bytes; no escape spans two pieces


@dataclass(frozen=True)
class Facts:
    """Of a whole case."""

    rows: int
    table_bytes: int  # in Arrow
    step: int  # the checksum is over every such row of a row group
    checksum: int


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def _strings(offsets: np.ndarray, text: np.ndarray) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))


def _values(random: np.random.Generator, kind: str, count: int) -> pa.Array:
    if kind == "string":
        offsets = _offsets(random.integers(4, 29, count))
        return _strings(offsets, random.integers(ord("a"), ord("z") + 1, offsets[-1], np.uint8))
    if kind == "float":
        return pa.array(random.random(count))
    if kind == "int32":
        return pa.array(random.integers(0, 1 << 31, count, np.int32))
    numbers = random.integers(0, 10**15, count)
    if kind == "decimal":
        words = pa.py_buffer(np.column_stack([numbers, np.zeros_like(numbers)]))
        return pa.Array.from_buffers(pa.decimal128(18, 2), count, [None, words])
    return pa.array(numbers, pa.timestamp("us") if kind == "timestamp" else pa.int64())


@dataclass(frozen=True)
class Column:
    kind: str
    cardinality: int  # 0 for no cap
    run_length: int
    size: int  # of the whole case, in Arrow

    codecs = ("none", "snappy", "zstd")
    is_url = False

    @property
    def name(self) -> str:
        return f"{self.kind} distinct={self.cardinality or 'all'} run={self.run_length}"

    def _leaf(self, random: np.random.Generator, kind: str, count: int) -> pa.Array:
        runs = -(-count // self.run_length)
        picks = random.integers(0, self.cardinality, runs) if self.cardinality else np.arange(runs)
        nulls = random.integers(0, 100, runs, np.int8) == 0
        picks, nulls = (np.repeat(each, self.run_length)[:count] for each in (picks, nulls))
        return _values(random, kind, self.cardinality or runs).take(pa.array(picks, mask=nulls))

    def _array(self, random: np.random.Generator, rows: int) -> pa.Array:
        if self.kind == "list":
            offsets = _offsets(random.integers(0, 17, rows))
            return pa.ListArray.from_arrays(offsets, self._leaf(random, "int32", int(offsets[-1])))
        if self.kind == "struct":
            kinds = ["int32", "float", "string"]
            return pa.StructArray.from_arrays([self._leaf(random, k, rows) for k in kinds], kinds)
        return self._leaf(random, self.kind, rows)

    def make(self, random: np.random.Generator) -> pa.Array:
        trial_rows = 1 << 17
        row_size = self._array(random, trial_rows).nbytes / trial_rows
        return self._array(random, max(1, round(self.size / PARTS / row_size)))


@dataclass(frozen=True)
class Urls:
    length: int  # as stored
    percent: int  # the chance that a character is an escape, where one fits
    rows: int

    codecs = ("none",)
    is_url = True

    @property
    def name(self) -> str:
        return f"length={self.length} rows={self.rows} escapes={self.percent}%"

    def make(self, random: np.random.Generator) -> pa.Array:
        pieces = []
        for draws in random.integers(0, [100, 26], (4096, URL_PIECE, 2)).tolist():
            piece = b""
            for chance, letter in draws:
                is_escape = chance < self.percent and len(piece) + 3 <= URL_PIECE
                piece += b"%%%02X" % (ord(" ") + letter) if is_escape else b"%c" % (97 + letter)
            pieces.append(piece[:URL_PIECE])
        rows = self.rows // PARTS
        text = random.choice(np.array(pieces), rows * self.length // URL_PIECE).view(np.uint8)
        return _strings(np.arange(rows + 1, dtype=np.int32) * self.length, text)


Shape = Column | Urls


def _leaves(array: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(array.type):
        yield from array.flatten()
    else:
        yield array.flatten() if pa.types.is_list(array.type) else array


def _stored(leaf: pa.Array, is_url: bool) -> bytes:
    """The values that are not null, back to back, as Parquet has them."""
    leaf = leaf.drop_null()
    if pa.types.is_string(leaf.type):
        convert: Callable[[Any], bytes] = unquote_to_bytes if is_url else str.encode
        return b"".join(map(convert, leaf.to_pylist()))
    if pa.types.is_decimal(leaf.type):
        return b"".join(int(value * 100).to_bytes(8, "big") for value in leaf.to_pylist())
    return bytes(leaf.to_numpy().tobytes())


def folder_of(data: Path, shape: Shape, codec: str) -> Path:
    return data / "-".join(["matrix", *map(str, asdict(shape).values())]) / codec


def _ensure(data: Path, shape: Shape) -> Facts:
    note = folder_of(data, shape, "facts.json")
    if note.exists():
        return Facts(**json.loads(note.read_text()))
    array = shape.make(np.random.default_rng(zlib.crc32(shape.name.encode())))
    for codec in shape.codecs:
        folder = folder_of(data, shape, codec)
        folder.mkdir(parents=True, exist_ok=True)
        first, *links = (folder / f"part-{part:02}.parquet" for part in range(PARTS))
        table = pa.table({"a": array})
        pq.write_table(table, first, compression=codec, use_dictionary=not shape.is_url)
        for link in links:
            link.unlink(missing_ok=True)
            link.hardlink_to(first)
    step = len(array) // 200 | 1
    checksum = sum(
        zlib.crc32(_stored(leaf, shape.is_url), row)
        for start in range(0, len(array), ROW_GROUP_ROWS)
        for row in range(0, min(ROW_GROUP_ROWS, len(array) - start), step)
        for leaf in _leaves(array.slice(start + row, 1))
    )
    facts = Facts(PARTS * len(array), PARTS * array.nbytes, step, PARTS * checksum)
    draft = note.with_suffix(".draft")
    draft.write_text(json.dumps(asdict(facts)))
    draft.replace(note)
    return facts


def ensure(data: Path, shapes: Sequence[Shape]) -> list[Facts]:
    """Write what is missing, on all cores."""
    missing = [shape for shape in shapes if not folder_of(data, shape, "facts.json").exists()]
    if missing:
        workers = min(len(missing), len(os.sched_getaffinity(0)))
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(_ensure, [data] * len(missing), missing))
    return [_ensure(data, shape) for shape in shapes]
