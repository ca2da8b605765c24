"""Writes Parquet files of FSST strings, in the layout that docs/fsst.md gives.

write_table("f.parquet", {"url": [b"http://a", None]}, codec=pb.SNAPPY, delta=True)
write_repeated("big.parquet", strings, 100)
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import encoders
import parquet_bytes as pb

ESCAPE = 255
LONGEST = 8
GENERATIONS = 5
SAMPLE_SIZE = 32 << 10
SAMPLE_PIECE = 512

Cells = Sequence[bytes | None]


class Encoder:
    """Takes the longest symbol at each place. A code is a symbol's position in `symbols`."""

    def __init__(self, symbols: Sequence[bytes]) -> None:
        self.symbols = symbols
        self.codes = {bytes([byte]): bytes([ESCAPE, byte]) for byte in range(256)}
        self.codes |= {symbol: bytes([code]) for code, symbol in enumerate(symbols)}
        tails: dict[bytes, list[bytes]] = {}
        for symbol in sorted(symbols, key=len, reverse=True):
            tails.setdefault(symbol[:1], []).append(re.escape(symbol[1:]))
        choices = [re.escape(head) + b"(?:%b)" % b"|".join(rest) for head, rest in tails.items()]
        self.split = re.compile(b"|".join([*choices, b"."]), re.DOTALL).findall

    def encode(self, value: bytes) -> bytes:
        return b"".join(map(self.codes.__getitem__, self.split(value)))


def _thin(sample: Sequence[bytes]) -> list[bytes]:
    pieces = [v[at : at + SAMPLE_PIECE] for v in sample for at in range(0, len(v), SAMPLE_PIECE)]
    return pieces[:: sum(map(len, pieces)) // SAMPLE_SIZE + 1]


def train(sample: Sequence[bytes]) -> list[bytes]:
    """The training of Boncz, Neumann and Leis (VLDB 2020). Each generation encodes the sample and
    keeps, of its symbols and their neighbouring pairs, those that cover most. Shortest first."""
    pieces = _thin(sample)
    symbols: list[bytes] = []
    for _ in range(GENERATIONS):
        split = Encoder(symbols).split
        counts: Counter[bytes] = Counter()
        for piece in pieces:
            parts = split(piece)
            counts.update(parts)
            counts.update(part[:1] for part in parts if len(part) > 1)
            counts.update((a + b)[:LONGEST] for a, b in pairwise(parts) if len(a) < LONGEST)
        # A byte without a symbol costs two, so single bytes are favoured.
        gains = {s: count * (len(s) if len(s) > 1 else LONGEST) for s, count in counts.items()}
        symbols = sorted(gains, key=gains.__getitem__, reverse=True)[:ESCAPE]
    return sorted(symbols, key=len)


def table_bytes(symbols: Sequence[bytes]) -> bytes:
    lengths = [len(symbol) for symbol in symbols]
    assert lengths == sorted(lengths)
    counts = [lengths.count(length) for length in range(1, LONGEST + 1)]
    return bytes([len(symbols), *counts]) + b"".join(symbols)


def table_page(body: bytes, header: pb.Fields | None = None, **page: Any) -> pb.Page:
    """`page` holds fields of Page, such as compressed=False."""
    detail = {"type": 0, "is_compressed": page.get("compressed", True)}
    fields = {"type": pb.SYMBOL_TABLE_PAGE, "symbol_table_page_header": detail}
    return pb.Page(fields, body, overrides=header, **page)


def values_bytes(
    codes: Sequence[bytes], delta: bool = False, ends: Sequence[int] | None = None
) -> bytes:
    """The values of a data page, from each one's codes. `ends` replaces the true offsets."""
    ends = list(accumulate(map(len, codes))) if ends is None else ends
    offsets = encoders.delta(ends) if delta else pb.plain(pb.INT32, ends)
    return struct.pack("<Bii", delta, len(ends), len(offsets)) + offsets + b"".join(codes)


def codes_page(
    codes: Cells, optional: bool, delta: bool = False, encoding: int = pb.FSST, **options: Any
) -> pb.Page:
    """A page of a top-level leaf, where None is a null. `options` go to data_page()."""
    present = [value for value in codes if value is not None]
    if optional:
        options["definitions"] = pb.hybrid([int(value is not None) for value in codes], 1)
    nulls = len(codes) - len(present)
    return pb.data_page(values_bytes(present, delta), len(codes), encoding, nulls=nulls, **options)


def _cut(codes: Cells, page_rows: int | None, page_bytes: int) -> Iterator[Cells]:
    start = size = 0
    for end, value in enumerate(codes, 1):
        size += len(value or b"") + 4
        if size >= page_bytes or end - start == page_rows or end == len(codes):
            yield codes[start:end]
            start, size = end, 0


def chunk_pages(
    cells: Cells,
    optional: bool,
    page_rows: int | None = None,
    page_bytes: int = 1 << 20,
    **options: Any,
) -> list[pb.Page]:
    """A table trained on the cells, then their pages. `options` go to codes_page()."""
    encoder = Encoder(train([cell for cell in cells if cell]))
    codes = [None if cell is None else encoder.encode(cell) for cell in cells]
    pages = [codes_page(part, optional, **options) for part in _cut(codes, page_rows, page_bytes)]
    return [table_page(table_bytes(encoder.symbols)), *pages]


def string_leaf(name: str, optional: bool, text: bool = True) -> pb.Node:
    repetition = pb.OPTIONAL if optional else pb.REQUIRED
    return pb.leaf(name, pb.BYTE_ARRAY, repetition, converted_type=pb.UTF8 if text else None)


def write_table(
    path: str | Path,
    columns: Mapping[str, Cells],
    *,
    codec: int = pb.UNCOMPRESSED,
    group_rows: int | None = None,
    text: bool = True,
    **options: Any,
) -> None:
    """A column is optional if it has a None. `options`: version (1 or 2), delta (for the offsets),
    encoding (11 or 12), page_rows, page_bytes, crc."""
    count = len(next(iter(columns.values())))
    step = group_rows or max(count, 1)
    groups = [
        pb.RowGroup(
            [
                pb.Chunk(chunk_pages(cells[at : at + step], None in cells, **options), codec)
                for cells in columns.values()
            ]
        )
        for at in range(0, count, step)
    ]
    pb.write(path, [string_leaf(n, None in cells, text) for n, cells in columns.items()], groups)


def write_repeated(
    path: str | Path,
    strings: Cells,
    repeats: int,
    *,
    name: str = "s",
    codec: int = pb.UNCOMPRESSED,
    group_bytes: int = 128 << 20,
    text: bool = True,
    **options: Any,
) -> None:
    """One column that holds `strings`, `repeats` times over, encoded once. A row group has about
    `group_bytes` of pages. `options` are those of write_table()."""
    optional = None in strings
    table, *pages = chunk_pages(strings, optional, **options)
    for page in pages:
        page.stored = pb.compress(codec, page.body)
    each = min(repeats, max(1, group_bytes // sum(len(page.body) for page in pages)))
    chunks = [(pb.Chunk([table, *pages * each], codec), repeats // each)]
    if repeats % each:
        chunks.append((pb.Chunk([table, *pages * (repeats % each)], codec), 1))
    pb.write_copies(path, string_leaf(name, optional, text), chunks)
