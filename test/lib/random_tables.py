"""Seeded random tables, written by pyarrow with random settings. `Features` says what may occur."""

import decimal
import random
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from expected import Cases

# fmt: off
LEAF_TYPES = (
    pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(),
    pa.uint32(), pa.uint64(), pa.float16(), pa.float32(), pa.float64(), pa.string(), pa.binary(),
    pa.binary(1), pa.binary(3), pa.binary(16), pa.binary(37), pa.decimal128(9, 2),
    pa.decimal128(18, 0), pa.decimal128(18, 7), pa.decimal128(25, 0), pa.decimal128(38, 10),
    pa.decimal256(60, 20), pa.date32(), pa.time32("ms"), pa.time64("us"), pa.time64("ns"),
    pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.null(), pa.bool_(),
    pa.string(), pa.string(),
)
# fmt: on

# The physical types that pyarrow writes in each encoding. None stands for all of them.
_ENCODED_TYPES = {
    "PLAIN": None,
    "DICTIONARY": None,
    "RLE": {"BOOLEAN"},
    "DELTA_BINARY_PACKED": {"INT32", "INT64"},
    "DELTA_LENGTH_BYTE_ARRAY": {"BYTE_ARRAY"},
    "DELTA_BYTE_ARRAY": {"BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"},
    "BYTE_STREAM_SPLIT": {"INT32", "INT64", "FLOAT", "DOUBLE", "FIXED_LEN_BYTE_ARRAY"},
}
_TICKS_A_DAY = {"ms": 86400 * 10**3, "us": 86400 * 10**6, "ns": 86400 * 10**9}


@dataclass(frozen=True)
class Features:
    encodings: tuple[str, ...] = tuple(_ENCODED_TYPES)
    codecs: tuple[str, ...] = ("none", "snappy", "zstd", "gzip", "lz4", "brotli")
    depth: int = 0  # of lists, maps and structs
    leaf_types: tuple[pa.DataType, ...] = LEAF_TYPES
    max_rows: int = 5000
    max_columns: int = 7


def _between(rng: random.Random, low: int, high: int) -> int:
    """The ends are likely, and so is every magnitude."""
    if rng.random() < 0.05:
        return rng.choice([low, high, 0])
    return rng.randint(low, high) >> rng.choice([0, rng.randrange(high.bit_length())])


def _length(rng: random.Random) -> int:
    return rng.randrange(3000 if rng.random() < 0.005 else rng.choice([2, 12, 40]))


def _leaf_value(rng: random.Random, kind: pa.DataType) -> Any:
    types = pa.types
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_integer(kind):
        low = -(2 ** (kind.bit_width - 1)) if types.is_signed_integer(kind) else 0
        return _between(rng, low, low + 2**kind.bit_width - 1)
    if types.is_floating(kind):
        code = {16: "e", 32: "f", 64: "d"}[kind.bit_width]
        (number,) = struct.unpack(code, rng.randbytes(kind.bit_width // 8))
        if rng.random() < 0.05:
            number = rng.choice([0.0, -0.0, float("inf"), float("-inf"), float("nan")])
        return np.float16(number) if code == "e" else number
    if types.is_string(kind):
        return "".join(rng.choices('aaabcde 01\0"\\\né語🙂', k=_length(rng)))
    if types.is_binary(kind):
        return rng.randbytes(_length(rng))
    if types.is_decimal(kind):
        limit = 10**kind.precision - 1
        return decimal.Decimal(f"{_between(rng, -limit, limit)}e-{kind.scale}")
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    if types.is_date32(kind):
        return _between(rng, -(2**31), 2**31 - 1)
    if types.is_time(kind):
        return _between(rng, 0, _TICKS_A_DAY[kind.unit] - 1)
    if types.is_timestamp(kind):
        # Within about 5,000 years of 1970, so that INT96 holds it too.
        limit = min(2**63 - 1, 2_000_000 * _TICKS_A_DAY[kind.unit])
        return _between(rng, -limit, limit)
    return None


def _leaf_values(rng: random.Random, kind: pa.DataType) -> Iterator[Any]:
    """Values in runs, from a pool of a random size."""
    pool: dict[int, Any] = {}
    size = rng.choice([1, 2, 17, 300, 2**30])
    longest_run = rng.choice([1, 1, 4, 100])
    while True:
        number = rng.randrange(size)
        if number not in pool:
            pool[number] = _leaf_value(rng, kind)
        yield from [pool[number]] * rng.randint(1, longest_run)


def _null_flags(rng: random.Random) -> Iterator[bool]:
    rate = rng.choice([0, 0.002, 0.1, 0.1, 0.5, 0.5, 0.99, 1])
    longest_run = rng.choice([1, 1, 20, 600])
    while True:
        yield from [rng.random() < rate] * rng.randint(1, longest_run)


def _values(rng: random.Random, field: pa.Field) -> Iterator[Any]:
    kind = field.type
    nulls = _null_flags(rng) if field.nullable else cycle([False])
    if pa.types.is_struct(kind):
        members = {member.name: _values(rng, member) for member in kind}
        present: Iterator[Any] = ({n: next(v) for n, v in members.items()} for _ in cycle([0]))
    elif pa.types.is_nested(kind):
        items: Iterator[Any]
        if pa.types.is_map(kind):
            items = zip(_values(rng, kind.key_field), _values(rng, kind.item_field), strict=True)
        else:
            items = _values(rng, kind.value_field)
        present = ([next(items) for _ in range(rng.randrange(4))] for _ in cycle([0]))
    else:
        present = _leaf_values(rng, kind)
    return (None if null else next(present) for null in nulls)


def _field(rng: random.Random, name: str, leaves: Iterator[pa.DataType], depth: int) -> pa.Field:
    shape = rng.choice(["leaf", "list", "map", "struct"]) if depth else "leaf"
    if shape == "leaf":
        kind = next(leaves)
    elif shape == "list":
        kind = pa.list_(_field(rng, "element", leaves, depth - 1))
    elif shape == "map":
        key = rng.choice([pa.string(), pa.int32()])
        kind = pa.map_(key, _field(rng, "value", leaves, depth - 1))
    else:
        names = "xyz"[: rng.randint(1, 3)]
        kind = pa.struct([_field(rng, member, leaves, depth - 1) for member in names])
    return pa.field(name, kind, nullable=pa.types.is_null(kind) or rng.random() < 0.7)


def random_table(rng: random.Random, features: Features, leaves: Iterator[pa.DataType]) -> pa.Table:
    rows = rng.randint(1, rng.choice([40, features.max_rows // 4, *[features.max_rows] * 2]))
    count = rng.randint(1, features.max_columns)
    fields = [_field(rng, f"c{i}", leaves, features.depth) for i in range(count)]
    arrays = []
    for field in fields:
        values = _values(rng, field)
        arrays.append(pa.array([next(values) for _ in range(rows)], field.type))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def write_randomly(rng: random.Random, features: Features, table: pa.Table, path: str) -> None:
    storage = {
        "use_deprecated_int96_timestamps": rng.random() < 0.4,
        "store_decimal_as_integer": rng.random() < 0.5,
    }
    pq.write_table(table.slice(0, 0), path, **storage)
    physical = {leaf.path: leaf.physical_type for leaf in pq.ParquetFile(path).schema}
    encodings = {
        leaf: rng.choice([e for e in features.encodings if kind in (_ENCODED_TYPES[e] or [kind])])
        for leaf, kind in physical.items()
    }
    dictionary_limit = rng.choice([16, 600, 1 << 20])  # past it, PLAIN takes over
    if "ballast" in encodings:
        encodings["ballast"], dictionary_limit = "DICTIONARY", 1 << 20
    pq.write_table(
        table,
        path,
        use_dictionary=[leaf for leaf, name in encodings.items() if name == "DICTIONARY"],
        column_encoding={leaf: name for leaf, name in encodings.items() if name != "DICTIONARY"},
        dictionary_pagesize_limit=dictionary_limit,
        compression={leaf: rng.choice(features.codecs) for leaf in physical},
        data_page_version=rng.choice(["1.0", "2.0"]),
        data_page_size=rng.choice([64, 1000, 1 << 20]),
        write_batch_size=rng.choice([37, 256, 1024]),
        row_group_size=-(-len(table) // rng.choice([1, 1, 2, 7])),
        write_page_checksum=rng.random() < 0.5,
        write_page_index=rng.random() < 0.3,
        write_statistics=rng.random() < 0.7,
        **storage,
    )


FLAT = Features()
NESTED = Features(depth=4, max_rows=600, max_columns=3)


def write_cases(seeds: range) -> None:
    """[cut-]seed-N.parquet for each seed, and expected.db. A file depends on its seed alone."""
    with Cases() as cases:
        for seed in seeds:
            rng = random.Random(seed)
            features = NESTED if seed % 2 else FLAT
            # Neighbouring seeds start a step apart, so that few of them cover every type.
            start = seed % len(features.leaf_types)
            others = rng.sample(features.leaf_types, len(features.leaf_types))
            table = random_table(rng, features, cycle([features.leaf_types[start], *others]))
            name = f"seed-{seed}"
            if seed % 5 == 0 and len(table) >= 50:
                # One wide value takes memory but little of the file, so batches end inside pages.
                width = 2**21 // len(table)
                ballast = pa.field("ballast", pa.binary(width), nullable=False)
                cells = pa.array([bytes(width)] * len(table), ballast.type)
                name, table = f"cut-{name}", table.append_column(ballast, cells)
            write_randomly(rng, features, table, f"{name}.parquet")
            cases.expect_table(name, table)
