"""Columns of values under any number of lists, in any encoding, with pages that end anywhere.

column = Shredded(pb.INT32, [[1, None], None, []], pb.DELTA_BINARY_PACKED, depth=1, ends=[1])
emit(cases, "name", [column])
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import encoders
import parquet_bytes as pb
import pyarrow as pa
from expected import Cases, sql_values

FIXED_WIDTH = 5
_ARROW_TYPES = {
    pb.BOOLEAN: pa.bool_(),
    pb.INT32: pa.int32(),
    pb.INT64: pa.int64(),
    pb.FLOAT: pa.float32(),
    pb.DOUBLE: pa.float64(),
    pb.BYTE_ARRAY: pa.binary(),
    pb.FIXED_LEN_BYTE_ARRAY: pa.binary(),
}
_NUMBERS = (pb.INT32, pb.INT64, pb.FLOAT, pb.DOUBLE)
# Each encoding, and the types that it takes.
ENCODINGS = {
    "plain": (pb.PLAIN, tuple(_ARROW_TYPES)),
    "dictionary": (pb.RLE_DICTIONARY, (pb.INT64, pb.BYTE_ARRAY, pb.FIXED_LEN_BYTE_ARRAY)),
    "rle": (pb.RLE, (pb.BOOLEAN,)),
    "delta": (pb.DELTA_BINARY_PACKED, (pb.INT32, pb.INT64)),
    "delta-lengths": (pb.DELTA_LENGTH_BYTE_ARRAY, (pb.BYTE_ARRAY,)),
    "delta-strings": (pb.DELTA_BYTE_ARRAY, (pb.BYTE_ARRAY, pb.FIXED_LEN_BYTE_ARRAY)),
    "stream-split": (pb.BYTE_STREAM_SPLIT, (*_NUMBERS, pb.FIXED_LEN_BYTE_ARRAY)),
    "alp": (pb.ALP, (pb.FLOAT, pb.DOUBLE)),
}


def random_value(rng: random.Random, physical: int) -> Any:
    if physical == pb.BOOLEAN:
        return rng.random() < 0.5
    if physical in (pb.INT32, pb.INT64):
        return encoders.signed(rng.getrandbits(64), rng.choice([5, 32 * physical]))
    if physical in (pb.FLOAT, pb.DOUBLE):
        return (2 * rng.randint(-9999, 9999) + 1) / rng.choice([2, 4, 4, 4, 64])
    length = rng.randrange(9) if physical == pb.BYTE_ARRAY else FIXED_WIDTH
    return bytes(rng.choices(b"ab", [6, 1], k=length))


def random_rows(
    rng: random.Random, physical: int, count: int, depth: int = 0, nulls: float = 0.15
) -> list[Any]:
    def row() -> Any:
        if rng.random() < nulls:
            return None
        if depth == 0:
            return random_value(rng, physical)
        return random_rows(rng, physical, rng.randrange(4), depth - 1, nulls)

    return [row() for _ in range(count)]


@dataclass
class Shredded:
    physical: int
    rows: Sequence[Any]
    encoding: int = pb.PLAIN
    depth: int = 0  # of lists, each of which may be null
    required: bool = False  # the leaf
    ends: Sequence[int] = ()  # the levels at which pages end, but for the last
    version: int = 1
    level_encoding: int = pb.RLE
    codec: int = pb.UNCOMPRESSED
    width: int = FIXED_WIDTH
    layout: dict[str, Any] = field(default_factory=dict)  # for the encoder
    encoded: bytes | None = None  # the values of the only page, in place of the encoder's

    def node(self, name: str) -> pb.Node:
        names = [name, *["element"] * self.depth]
        length = self.width if self.physical == pb.FIXED_LEN_BYTE_ARRAY else None
        repetition = pb.REQUIRED if self.required else pb.OPTIONAL
        node = pb.leaf(names.pop(), self.physical, repetition, type_length=length)
        while names:
            items = pb.group("list", [node], pb.REPEATED)
            node = pb.group(names.pop(), [items], pb.OPTIONAL, converted_type=pb.LIST)
        return node

    def _shred(self, value: Any, depth: int, repetition: int) -> Iterator[tuple[int, int, Any]]:
        if value is None:
            yield repetition, 2 * depth, None
        elif depth == self.depth:
            yield repetition, 2 * depth + (not self.required), value
        elif not value:
            yield repetition, 2 * depth + 1, None
        else:
            for i, item in enumerate(value):
                yield from self._shred(item, depth + 1, depth + 1 if i else repetition)

    def levels(self) -> list[tuple[int, int, Any]]:
        """Each repetition level, definition level and value."""
        return [level for row in self.rows for level in self._shred(row, 0, 0)]

    def _encode_levels(self, levels: Sequence[int], highest: int) -> bytes | None:
        encode = pb.hybrid if self.level_encoding == pb.RLE else encoders.bit_packed
        return encode(levels, highest.bit_length()) if highest else None

    def chunk(self) -> pb.Chunk:
        levels = self.levels()
        pages = []
        entries = {}
        if self.encoding == pb.RLE_DICTIONARY:
            distinct = dict.fromkeys(value for _, _, value in levels if value is not None)
            entries = {value: i for i, value in enumerate(distinct)}
            pages.append(pb.dictionary_page(pb.plain(self.physical, list(entries)), len(entries)))
        for start, end in pairwise([0, *self.ends, len(levels)]):
            repetitions, definitions, cells = zip(*levels[start:end], strict=True)
            values = [cell for cell in cells if cell is not None]
            if self.encoded is not None:
                data = self.encoded
            elif self.encoding == pb.RLE_DICTIONARY:
                data = pb.indices([entries[v] for v in values], len(entries).bit_length())
            else:
                data = encoders.encode(self.encoding, self.physical, values, **self.layout)
            page = pb.data_page(
                data,
                len(cells),
                self.encoding,
                repetitions=self._encode_levels(repetitions, self.depth),
                definitions=self._encode_levels(definitions, 2 * self.depth + (not self.required)),
                level_encoding=self.level_encoding,
                version=self.version,
                nulls=len(cells) - len(values),
                rows=repetitions.count(0),
            )
            pages.append(page)
        return pb.Chunk(pages, self.codec)

    def sql_values(self) -> list[Any]:
        kind = _ARROW_TYPES[self.physical]
        for _ in range(self.depth):
            kind = pa.list_(kind)
        return sql_values(pa.array(self.rows, kind))


def build(columns: Sequence[Shredded]) -> bytes:
    nodes = [column.node(f"c{i}") for i, column in enumerate(columns)]
    return pb.build(nodes, [pb.RowGroup([c.chunk() for c in columns], len(columns[0].rows))])


def emit(cases: Cases, name: str, columns: Sequence[Shredded], confirm: bool = True) -> None:
    """pyarrow confirms the values, but for ALP and BIT_PACKED, which it does not read aright."""
    with open(f"{name}.parquet", "wb") as file:
        file.write(build(columns))
    confirm &= all(c.encoding != pb.ALP and c.level_encoding == pb.RLE for c in columns)
    values = {f"c{i}": column.sql_values() for i, column in enumerate(columns)}
    cases.expect_rows(name, values, confirm=confirm)


def ballast(rows: int) -> Shredded:
    """One wide value over and over, which takes little room in the file and 1 MB in memory."""
    width = 2**20 // rows
    cells = [bytes(width)] * rows
    return Shredded(pb.FIXED_LEN_BYTE_ARRAY, cells, pb.RLE_DICTIONARY, required=True, width=width)


def emit_cut(cases: Cases, name: str, columns: Sequence[Shredded]) -> None:
    """The case cut-NAME, which cases.tcl reads in several batches."""
    emit(cases, f"cut-{name}", [*columns, ballast(len(columns[0].rows))])
