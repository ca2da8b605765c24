"""Files for pruning.test: sorted and clustered ones from pyarrow, and odd ones made by hand."""

import decimal
import random
import struct
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
import thrift_compact as thrift
from thrift_compact import BINARY, BOOL, I32, I64, LIST, STRUCT


def typed(numbers: Sequence[int]) -> dict[str, Any]:
    """A column of each kind, all in the order of these numbers."""
    cents = [decimal.Decimal(n).scaleb(-2) for n in numbers]
    return {
        "i": pa.array(numbers, pa.int64()),
        "small": pa.array(numbers, pa.int32()),
        "u": pa.array([n + 5000 for n in numbers], pa.uint32()),
        "f": pa.array([n / 4 for n in numbers], pa.float32()),
        "d": pa.array([n / 4 for n in numbers]),
        "s": pa.array([f"k{n + 5000:05}" for n in numbers]),
        "b": pa.array([struct.pack(">H", n + 31000) for n in numbers]),
        "fixed": pa.array([struct.pack(">H", n + 31000) for n in numbers], pa.binary(2)),
        "price": pa.array(cents, pa.decimal128(9, 2)),
        "wide": pa.array(cents, pa.decimal128(30, 2)),
        "day": pa.array(numbers, pa.date32()),
        "at": pa.array([n * 1500 for n in numbers], pa.timestamp("ms")),
        "clock": pa.array([(n + 5000) * 1000 for n in numbers], pa.time32("ms")),
        "id": pa.array([uuid.UUID(int=(n + 5000) << 112 | 0xAF).bytes for n in numbers], pa.uuid()),
    }


def write_sorted() -> None:
    """Rows 0 to 3999 in 4 row groups of 4 pages."""
    rows = range(4000)
    columns = typed(rows) | {
        "gaps": pa.array([None if 1000 <= n < 2250 else n for n in rows], pa.int64()),
        "nan": pa.array([float("nan") if n == 10 else float(n) for n in rows]),
        "huge": pa.array([2**63 - 2000 + n for n in rows], pa.uint64()),
        "far": pa.array([(n - 2000) * 2000 for n in rows], pa.date32()),
        "url": pa.array([f"%7A{n}" if n < 1000 else f"a{n}" for n in rows]),
        "box": pa.array([None if n == 5 else {"n": n} for n in rows]),
        "list": pa.array([[n] * (n % 3) for n in rows]),
    }
    layout = {"row_group_size": 1000, "max_rows_per_page": 250, "write_page_index": True}
    table = pa.table(columns)
    pq.write_table(table, "sorted.parquet", use_dictionary=False, **layout)
    pq.write_table(
        table.select(["at"]), "int96.parquet", use_deprecated_int96_timestamps=True, **layout
    )
    pq.write_table(table.select(["i"]), "dictionary.parquet", **layout)
    wide = pa.table({f"c{k}": rows for k in range(70)})
    pq.write_table(wide, "wide.parquet", use_dictionary=False, **layout)
    for number, part in enumerate(["2023", "2024", "2025", "__HIVE_DEFAULT_PARTITION__"]):
        Path(f"lake/year={part}").mkdir(parents=True)
        rows_of_part = table.select(["i"]).slice(number * 1000, 1000)
        pq.write_table(rows_of_part, f"lake/year={part}/a.parquet", row_group_size=500)
    Path("mixed").mkdir()
    pq.write_table(pa.table({"a": [1, 2]}), "mixed/1.parquet")
    pq.write_table(pa.table({"a": ["10", "20", "9"], "b": [1, 2, 3]}), "mixed/2.parquet")


def write_bloom() -> None:
    """4 row groups, each of every fourth number, so that their bounds say nothing."""
    columns = typed([n for k in range(4) for n in range(k, 2000, 4)])
    columns["zero"] = pa.array(
        [[-1.0, 1.0, [0.0, -0.0, 2.0, 2.0][n // 500]][n % 3] for n in range(2000)]
    )
    filters = {name: {"ndv": 500, "fpp": 1e-6} for name in columns}
    pq.write_table(
        pa.table(columns), "bloom.parquet", row_group_size=500, bloom_filter_options=filters
    )


def write_bounds(
    name: str, column: pb.Node, cells: Sequence[Any], writer: str | None = None, **statistics: Any
) -> None:
    footer = {"created_by": writer} if writer else None
    pages = [pb.flat_page(column, cells)]
    pb.write_column(
        f"{name}.parquet", column, pages, fields={"statistics": statistics}, footer=footer
    )


def write_odd_statistics() -> None:
    text = pb.leaf("a", pb.BYTE_ARRAY, converted_type=pb.UTF8)
    number = pb.leaf("a", pb.INT32, pb.OPTIONAL)
    real = pb.leaf("a", pb.DOUBLE)
    byte = pb.leaf("a", pb.INT32, converted_type=pb.UINT_8)

    def ints(low: int, high: int) -> dict[str, Any]:
        return {"min_value": struct.pack("<i", low), "max_value": struct.pack("<i", high)}

    def reals(low: float, high: float) -> dict[str, Any]:
        return {"min_value": struct.pack("<d", low), "max_value": struct.pack("<d", high)}

    write_bounds("legacy-text", text, ["a", "b", "é"], min="é", max="b")
    write_bounds("legacy-number", number, [1, 2], min=b"\1\0\0\0", max=b"\2\0\0\0")
    write_bounds(
        "old-writer",
        text,
        ["a", "b", "é"],
        "parquet-mr version 1.9.0",
        min_value="a",
        max_value="b",
    )
    write_bounds(
        "cut", text, ["abc", "abd"], min_value="ab", max_value="ab", is_max_value_exact=False
    )
    write_bounds("only-min", text, ["b", "z"], min_value="b")
    write_bounds("reversed", number, [1, 9], **ints(9, 1))
    write_bounds("short", number, [1, 300], min_value=b"\1", max_value=b"\2")
    write_bounds("nan-bound", real, [1.0, float("nan"), 5.0], **reals(3.0, float("nan")))
    write_bounds("zeros", real, [-0.0, 0.0], **reals(0.0, -0.0))
    write_bounds("high-bits", byte, [1, 200, 258], **ints(1, 258))
    write_bounds("no-count", number, [1, None], **ints(1, 1))
    write_bounds("wrong-count", number, [1, 2], null_count=2, **ints(1, 2))
    write_bounds(
        "old-count",
        number,
        [1, None],
        "parquet-cpp-arrow version 5.0.0",
        null_count=0,
        **ints(1, 1),
    )


def write_doubted() -> None:
    """Each has statistics that deny its one row. Prints each name with a condition for the row."""
    text = pb.leaf("a", pb.BYTE_ARRAY, pb.OPTIONAL, converted_type=pb.UTF8)
    number = pb.leaf("a", pb.INT64, pb.OPTIONAL)
    unsigned = pb.leaf("a", pb.INT64, converted_type=pb.UINT_64)
    digits = {"converted_type": pb.DECIMAL, "precision": 9, "scale": 0}
    moment = pb.leaf("a", pb.INT64, converted_type=pb.TIMESTAMP_MILLIS)
    clock = pb.leaf("a", pb.INT64, converted_type=pb.TIME_MICROS)
    uuid = pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, type_length=16, logicalType={"UUID": {}})
    zeros = {"min_value": bytes(8), "max_value": bytes(8)}
    letters = {"min_value": "ab", "max_value": "ab"}
    coded = {"encodings": [pb.RLE_DICTIONARY]}
    cases: list[tuple[str, str, pb.Node, Any, str, dict[str, Any], dict[str, Any]]] = [
        ("Polars", "Polars (python) version 2.0.0", text, "a", "a = 'a'", letters, {}),
        ("Polars", "", pb.leaf("a", pb.DOUBLE), 9.0, "a = 9", zeros, {}),
        ("Polars", "", unsigned, 9, "a = 9", zeros, {}),
        ("Polars", "", text, None, "a IS NULL", {"null_count": 0}, {}),
        ("Polars", "", number, 9, "a NOT NULL", {"null_count": 1}, {}),
        ("Arrow2 - Native Rust implementation of Arrow", "Polars", number, 9, "a = 9", zeros, {}),
        (
            "parquet-cpp-arrow version 10.0.1",
            "parquet-cpp-arrow version 11.0.0",
            text,
            "a",
            "a = 'a'",
            letters,
            coded,
        ),
        ("parquet-rs version 5.1.0", "parquet-rs version 6.0.0", text, "a", "a = 'a'", letters, {}),
        (
            "parquet-rs version 57.0.0",
            "",
            pb.leaf("a", pb.BYTE_ARRAY, **digits),
            b"\t",
            "a = 9",
            zeros,
            {},
        ),
        ("fastparquet-python version 2026.11.0", "", number, 9, "a = 9", zeros, coded),
        ("fastparquet-python version 2026.11.0", "", moment, -9, "a < '1970-'", zeros, {}),
        ("fastparquet-python version 2026.11.0", "", clock, 9, "a > '00:00:00.000001'", zeros, {}),
        (
            "cudf version 24.02.02",
            "cudf version 24.04.00",
            pb.leaf("a", pb.INT64, **digits),
            9,
            "a = 9",
            zeros,
            {},
        ),
        (
            "Parquet.Net version 6.1.0",
            "",
            uuid,
            b"\xff" * 16,
            "a > 'f'",
            {"min_value": bytes(16), "max_value": bytes(16)},
            {},
        ),
        ("hyparquet", "", text, "a", "a = 'a'", letters, {}),
        ("github.com/segmentio/parquet-go", "", text, "a", "a = 'a'", letters, {}),
    ]
    for index, (doubted, believed, column, cell, where, statistics, fields) in enumerate(cases):
        for name, writer in {"doubted": doubted, "believed": believed or "another"}.items():
            pages = [pb.flat_page(column, [cell])]
            meta, footer = {"statistics": statistics, **fields}, {"created_by": writer}
            pb.write_column(f"{name}-{index}.parquet", column, pages, fields=meta, footer=footer)
        print(index, f"{{{where}}}", end=" ")
    print()

    placeholders = {"mins": [bytes(8)] * 3, "maxes": [bytes(8)] * 3}
    write_indexed("go-index", placeholders, "github.com/parquet-go/parquet-go version 0.25.0")
    write_indexed("go-bloom", {"bloom": {}}, "parquet-go version 18.4.0")
    write_indexed("empty-maximum", {"mins": [b""] * 3, "maxes": [b""] * 3, "is_text": True})


def write_indexed(name: str, change: dict[str, Any], writer: str = "") -> None:
    """Rows 0 to 1499 in 3 pages, with a page index and a Bloom filter that `change` may spoil.
    The filter, which is empty, is there only if it sets `bloom`. It may also set the `column`, the
    `cell` that each row number becomes, the chunk's `statistics` and fields of the `footer`."""
    column = change.get("column", pb.leaf("a", pb.INT64, pb.OPTIONAL))
    cell = change.get("cell", int)
    if change.get("is_text"):
        column, cell = pb.leaf("a", pb.BYTE_ARRAY, pb.OPTIONAL, converted_type=pb.UTF8), str
    starts = [0, 500, 1000]
    pages = [pb.flat_page(column, [*map(cell, range(start, start + 500))]) for start in starts]
    sizes = [len(b"".join(page.serialize(pb.UNCOMPRESSED))) for page in pages]
    parts: dict[str, Any] = {
        "rows": starts,
        "offsets": [4 + sum(sizes[:i]) for i in range(3)],
        "null_pages": [False] * 3,
        "mins": [struct.pack("<q", start) for start in starts],
        "maxes": [struct.pack("<q", start + 499) for start in starts],
        "null_counts": [0] * 3,
        "fields": {},
        "bloom": None,
        **change,
    }
    places = zip(parts["offsets"], sizes, parts["rows"], strict=False)
    locations = [{1: (I64, at), 2: (I32, size), 3: (I64, row)} for at, size, row in places]
    offsets = thrift.encode({1: (LIST, (STRUCT, locations))})
    lists = {
        1: (BOOL, "null_pages"),
        2: (BINARY, "mins"),
        3: (BINARY, "maxes"),
        5: (I64, "null_counts"),
        8: (I64, "nan_counts"),
    }
    lists = {number: item for number, item in lists.items() if item[1] in parts}
    bounds = thrift.encode({n: (LIST, (kind, parts[key])) for n, (kind, key) in lists.items()})
    at = 4 + sum(sizes)
    fields = {
        "offset_index_offset": at,
        "offset_index_length": len(offsets),
        "column_index_offset": at + len(offsets),
        "column_index_length": len(bounds),
        **parts["fields"],
    }
    tail = offsets + bounds
    meta: dict[str, Any] = {
        "total_compressed_size": sum(sizes),
        "statistics": change.get("statistics"),
    }
    if parts["bloom"] is not None:
        bloom = {"size": 32, "hash": 1, "offset": at + len(tail), "length": None, **parts["bloom"]}
        kinds = {n: (STRUCT, {k: (STRUCT, {})}) for n, k in {2: 1, 3: bloom["hash"], 4: 1}.items()}
        tail += thrift.encode({1: (I32, bloom["size"]), **kinds}) + bytes(32)
        meta |= {"bloom_filter_offset": bloom["offset"], "bloom_filter_length": bloom["length"]}
    chunk = pb.Chunk([*pages, tail], fields=meta, column_fields=fields)
    footer = {"created_by": writer} if writer else change.get("footer")
    pb.write(f"{name}.parquet", [column], [pb.RowGroup([chunk])], footer)


def write_damaged() -> None:
    """Prints the names of those whose index must be ignored, then those whose filter must be."""
    indexes: dict[str, dict[str, Any]] = {
        "rows-late": {"rows": [1, 500, 1000]},
        "rows-back": {"rows": [0, 1000, 500]},
        "rows-beyond": {"rows": [0, 500, 1500]},
        "rows-few": {"rows": [0, 1000]},
        "offsets-back": {"offsets": [4, 4, 4]},
        "offsets-beyond": {"offsets": [4, 2**62, 2**63 - 1]},
        "mins-few": {"mins": [bytes(8)]},
        "mins-short": {"mins": [b"\xff"] * 3},
        "counts-few": {"null_counts": [0]},
        "false-nulls": {"null_pages": [True] * 3, "null_counts": [-1] * 3},
        "index-cut": {"fields": {"column_index_length": 20}},
        "index-huge": {"fields": {"column_index_length": 2**31 - 1}},
        "index-beyond": {"fields": {"offset_index_offset": 2**63 - 1}},
        "index-astray": {"fields": {"column_index_offset": 5}},
    }
    blooms = {
        "bloom-size": {"size": 16},
        "bloom-none": {"size": 0},
        "bloom-negative": {"size": -32},
        "bloom-huge": {"size": 2**30},
        "bloom-hash": {"hash": 2},
        "bloom-length": {"length": 1000},
        "bloom-beyond": {"offset": 2**62},
        "bloom-astray": {"offset": 5},
    }
    changes = indexes | {name: {"bloom": fields} for name, fields in blooms.items()}
    for name, change in (changes | {"index-sound": {}, "bloom-sound": {"bloom": {}}}).items():
        write_indexed(name, change)
    print(*indexes)
    print(*blooms)

    column = pb.leaf("a", pb.INT32)
    bounds = {"statistics": {"min_value": b"\7\0\0\0", "max_value": b"\7\0\0\0"}}
    broken = pb.RowGroup([pb.Chunk([b"\xff" * 20], fields={**bounds, "num_values": 1})], 1)
    sound = pb.RowGroup([pb.Chunk([pb.flat_page(column, [1, 2])])])
    pb.write("broken-header.parquet", [column], [broken, sound])


def write_clustered(seed: int) -> None:
    """A folder of runs that rise, fall, stay or are null, in row groups and pages of odd sizes."""
    rng = random.Random(seed)
    for part in range(3):
        numbers: list[int] = []
        nulls: list[bool] = []
        while len(numbers) < 1200:
            start, step, count = rng.randint(-2000, 2000), rng.randint(-2, 2), rng.randint(1, 300)
            rate = rng.choice([0, 0, 0, 0.1, 1])
            numbers += [start + step * k for k in range(count)]
            nulls += [rng.random() < rate for _ in range(count)]
        picks = pa.array(np.arange(len(numbers)), mask=np.array(nulls))
        table = pa.table(typed(numbers)).take(picks)
        table = table.append_column("list", pa.array([[n] * (n % 3) for n in numbers]))
        Path(f"clustered/part={part}").mkdir(parents=True)
        pq.write_table(
            table,
            f"clustered/part={part}/a.parquet",
            row_group_size=rng.randint(200, 700),
            data_page_size=300,
            write_batch_size=rng.randint(10, 50),
            use_dictionary=part == 1,
            store_decimal_as_integer=part == 2,
            write_page_index=True,
            bloom_filter_options={name: {"ndv": 500} for name in typed([])},
        )
