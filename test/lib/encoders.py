"""The DELTA encodings, BYTE_STREAM_SPLIT, ALP and BIT_PACKED, with every choice left open."""

import os
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import parquet_bytes as pb
from thrift_compact import varint, zigzag


def signed(number: int, bits: int) -> int:
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def delta_header(count: int, first: int = 0, block: int = 128, miniblocks: int = 4) -> bytes:
    return varint(block) + varint(miniblocks) + varint(count) + zigzag(first)


def delta(
    values: Sequence[int],
    bits: int = 32,
    block: int = 128,
    miniblocks: int = 4,
    unused_width: int = 0,
    padded: bool = True,
) -> bytes:
    """DELTA_BINARY_PACKED, whose differences wrap at `bits`. Padding is all ones."""
    out = bytearray(delta_header(len(values), values[0] if values else 0, block, miniblocks))
    deltas = [signed(after - before, bits) for before, after in pairwise(values)]
    size = block // miniblocks
    for start in range(0, len(deltas), block):
        least = min(deltas[start : start + block])
        rest = [number - least for number in deltas[start : start + block]]
        parts = [rest[at : at + size] for at in range(0, len(rest), size)]
        widths = [max(part).bit_length() for part in parts]
        out += zigzag(least) + bytes(widths + [unused_width] * (miniblocks - len(parts)))
        for part, width in zip(parts, widths, strict=True):
            packed = pb.pack_bits(part + [2**width - 1] * (size - len(part)), width)
            out += packed if padded else packed[: (len(part) * width + 7) // 8]
    return bytes(out)


def delta_lengths(values: Sequence[bytes], **layout: Any) -> bytes:
    """DELTA_LENGTH_BYTE_ARRAY. `layout` goes to delta()."""
    return delta([len(value) for value in values], **layout) + b"".join(values)


def delta_strings(values: Sequence[bytes], **layout: Any) -> bytes:
    """DELTA_BYTE_ARRAY."""
    prefixes = [len(os.path.commonprefix(pair)) for pair in pairwise([b"", *values])]
    suffixes = [value[prefix:] for value, prefix in zip(values, prefixes, strict=True)]
    return delta(prefixes, **layout) + delta_lengths(suffixes, **layout)


def stream_split(physical: int, values: Sequence[Any]) -> bytes:
    data = pb.plain(physical, values)
    width = len(data) // max(len(values), 1)
    return b"".join(data[stream::width] for stream in range(width))


def bit_packed(levels: Sequence[int], width: int) -> bytes:
    """The old encoding of levels, which fills each byte from its high bit."""
    bits = "".join(f"{level:0{width}b}" for level in levels)
    return bytes(int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8))


assert bit_packed(range(8), 3) == bytes([0b00000101, 0b00111001, 0b01110111])  # the specification's


def alp_value(physical: int, whole: int, e: int, f: int) -> float:
    kind, integer = (np.float32, np.int32) if physical == pb.FLOAT else (np.float64, np.int64)
    return float(integer(whole).astype(kind) * kind(f"1e{f}") * kind(f"1e-{e}"))


def alp_vector(
    physical: int, wholes: Sequence[int], e: int, f: int, exceptions: dict[int, float]
) -> bytes:
    base = min(wholes)
    width = (max(wholes) - base).bit_length()
    packed = pb.pack_bits([whole - base for whole in wholes], width)
    return (
        struct.pack(
            "<BBHiB" if physical == pb.FLOAT else "<BBHqB", e, f, len(exceptions), base, width
        )
        + packed[: (len(wholes) * width + 7) // 8]
        + struct.pack(f"<{len(exceptions)}H", *exceptions)
        + pb.plain(physical, list(exceptions.values()))
    )


def alp_page(vectors: Sequence[bytes], count: int, shift: int) -> bytes:
    offsets = list(accumulate(map(len, vectors), initial=4 * len(vectors)))[:-1]
    return struct.pack(f"<BBBi{len(vectors)}I", 0, 0, shift, count, *offsets) + b"".join(vectors)


def alp(physical: int, values: Sequence[float], shift: int = 5, e: int = 3, f: int = 1) -> bytes:
    """A value that does not come back from its scaled integer, bit for bit, is an exception."""
    vectors = []
    for start in range(0, len(values), 1 << shift):
        part = values[start : start + (1 << shift)]
        wholes = [round(value * 10 ** (e - f)) if abs(value) < 1e6 else 0 for value in part]
        exceptions = {
            i: value
            for i, value in enumerate(part)
            if repr(alp_value(physical, wholes[i], e, f)) != repr(value)
        }
        vectors.append(alp_vector(physical, wholes, e, f, exceptions))
    return alp_page(vectors, len(values), shift)


def encode(encoding: int, physical: int, values: Sequence[Any], **layout: Any) -> bytes:
    """The values of a data page, in any encoding that needs no dictionary."""
    if encoding == pb.DELTA_BINARY_PACKED:
        return delta(values, **{"bits": 32 if physical == pb.INT32 else 64, **layout})
    if encoding == pb.DELTA_LENGTH_BYTE_ARRAY:
        return delta_lengths(values, **layout)
    if encoding == pb.DELTA_BYTE_ARRAY:
        return delta_strings(values, **layout)
    if encoding == pb.BYTE_STREAM_SPLIT:
        return stream_split(physical, values)
    if encoding == pb.ALP:
        return alp(physical, values, **layout)
    if encoding == pb.RLE:
        return pb.prefixed(pb.hybrid(values, 1))
    return pb.plain(physical, values)
