"""Writes notes.parquet, whose FSST symbols and codes come from Vortex's encoder.

Needs pyarrow, numpy and vortex-data 0.97. Column `note` has the codes, and `plain` the same strings
as PLAIN. Vortex keeps its symbols in another order than the page asks for, so the codes are
renumbered; which symbols there are, and how each string is cut into them, is Vortex's choice.
"""

import random
import re
import sys
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import vortex  # type: ignore[import-not-found]

DATA = Path(__file__).resolve().parents[1]
sys.path.append(str(DATA.parent / "test" / "lib"))

import fsst_writer  # noqa: E402
import parquet_bytes as pb  # noqa: E402


def notes() -> list[str]:
    """Some end in a rare character, for which the encoder needs escapes."""
    rng = random.Random(1)
    texts = pq.read_table(DATA / "orders.parquet")["note"].to_pylist()[:4000]
    return [text + chr(rng.randrange(33, 0x500)) * (rng.random() < 0.03) for text in texts]


def encode(texts: list[str]) -> tuple[list[bytes], list[bytes]]:
    """The symbols, and each text's codes, from the buffers of the serialized array."""
    array = vortex.compress(vortex.array(pa.array(texts)))
    tree = array.display_tree()
    if array.id != "vortex.fsst" or "codes_offsets: vortex.primitive(u16" not in tree:
        raise SystemExit(f"Vortex chose another layout:\n{tree}")
    _, words, lengths, codes, *_, offsets, _, _ = map(bytes, array.serialize(vortex.ArrayContext()))
    symbols = [words[8 * i : 8 * i + length] for i, length in enumerate(lengths)]
    return symbols, [codes[start:end] for start, end in pairwise(memoryview(offsets).cast("H"))]


def main() -> None:
    texts = notes()
    symbols, values = encode(texts)
    ordered = sorted(symbols, key=len)
    numbers = {bytes([code]): bytes([ordered.index(s)]) for code, s in enumerate(symbols)}
    parts = [re.findall(b"\xff.|.", value, re.DOTALL) for value in values]
    values = [b"".join(numbers.get(part, part) for part in value) for value in parts]
    escapes = sum(len(part) == 2 for value in parts for part in value)
    print(f"{len(symbols)} symbols, {sum(map(len, parts))} codes, {escapes} escapes")

    half = len(values) // 2
    pages = [
        fsst_writer.table_page(fsst_writer.table_bytes(ordered)),
        fsst_writer.codes_page(values[:half], False),
        fsst_writer.codes_page(values[half:], False, delta=True),
    ]
    columns = [fsst_writer.string_leaf(name, False) for name in ("note", "plain")]
    chunks = [pb.Chunk(pages), pb.Chunk([pb.flat_page(columns[1], texts)], pb.ZSTD)]
    pb.write(DATA / "fsst" / "notes.parquet", columns, [pb.RowGroup(chunks)])


if __name__ == "__main__":
    main()
