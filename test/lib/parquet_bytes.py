"""Writes Parquet files byte by byte, valid or not, where no real writer would make the case.

    column = leaf("a", INT32, OPTIONAL)
    page = data_page(plain(INT32, [7, 9]), 3, definitions=hybrid([1, 0, 1], 1))
    write_column("f.parquet", column, [page], codec=SNAPPY)

    write("f.parquet", [leaf(...), group(...)], [RowGroup([Chunk([page]), ...], rows=3)])

Sizes, counts and offsets are worked out, and any of them can be overridden: `header=`, `fields=`
and `footer=` take a dict by the field names of parquet.thrift. None drops a field, a dict is
merged into a struct, a function is given the computed value, and a key that is a number adds the
raw field (Thrift type, value).
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import thrift_compact as thrift
from thrift_compact import BINARY, BOOL, BYTE, I16, I32, I64, varint

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY = range(8)
REQUIRED, OPTIONAL, REPEATED = range(3)
UNCOMPRESSED, SNAPPY, GZIP, LZO, BROTLI, LZ4, ZSTD, LZ4_RAW = range(8)
PLAIN = 0
PLAIN_DICTIONARY, RLE, BIT_PACKED, DELTA_BINARY_PACKED, DELTA_LENGTH_BYTE_ARRAY = range(2, 7)
DELTA_BYTE_ARRAY, RLE_DICTIONARY, BYTE_STREAM_SPLIT, ALP, FSST = range(7, 12)
DATA_PAGE, INDEX_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2, SYMBOL_TABLE_PAGE = range(5)
# Converted types.
UTF8, MAP, MAP_KEY_VALUE, LIST, ENUM, DECIMAL, DATE, TIME_MILLIS, TIME_MICROS = range(9)
TIMESTAMP_MILLIS, TIMESTAMP_MICROS, UINT_8, UINT_16, UINT_32, UINT_64 = range(9, 15)
INT_8, INT_16, INT_32, INT_64, JSON, BSON, INTERVAL = range(15, 22)

Fields = dict[Any, Any]

# ---- parquet.thrift. A type is a Thrift type, a dict for a struct, or [type] for a list.


def _struct(**fields: Any) -> Fields:
    """Number the fields from 1. A field of type None only holds its number."""
    return {name: (number, kind) for number, (name, kind) in enumerate(fields.items(), 1)}


# fmt: off
_TIME = _struct(isAdjustedToUTC=BOOL, unit=_struct(MILLIS={}, MICROS={}, NANOS={}))
_LOGICAL_TYPE = _struct(
    STRING={}, MAP={}, LIST={}, ENUM={}, DECIMAL=_struct(scale=I32, precision=I32), DATE={},
    TIME=_TIME, TIMESTAMP=_TIME, reserved=None, INTEGER=_struct(bitWidth=BYTE, isSigned=BOOL),
    UNKNOWN={}, JSON={}, BSON={}, UUID={}, FLOAT16={}, VARIANT={}, GEOMETRY={}, GEOGRAPHY={},
    FILE={})
_SCHEMA_ELEMENT = _struct(
    type=I32, type_length=I32, repetition_type=I32, name=BINARY, num_children=I32,
    converted_type=I32, scale=I32, precision=I32, field_id=I32, logicalType=_LOGICAL_TYPE)
_STATISTICS = _struct(
    max=BINARY, min=BINARY, null_count=I64, distinct_count=I64, max_value=BINARY,
    min_value=BINARY, is_max_value_exact=BOOL, is_min_value_exact=BOOL)
_KEY_VALUE = _struct(key=BINARY, value=BINARY)
_PAGE_HEADER = _struct(
    type=I32, uncompressed_page_size=I32, compressed_page_size=I32, crc=I32,
    data_page_header=_struct(
        num_values=I32, encoding=I32, definition_level_encoding=I32,
        repetition_level_encoding=I32, statistics=_STATISTICS),
    index_page_header={},
    dictionary_page_header=_struct(num_values=I32, encoding=I32, is_sorted=BOOL),
    data_page_header_v2=_struct(
        num_values=I32, num_nulls=I32, num_rows=I32, encoding=I32,
        definition_levels_byte_length=I32, repetition_levels_byte_length=I32,
        is_compressed=BOOL, statistics=_STATISTICS),
    symbol_table_page_header=_struct(type=I32, is_compressed=BOOL))
_COLUMN_META_DATA = _struct(
    type=I32, encodings=[I32], path_in_schema=[BINARY], codec=I32, num_values=I64,
    total_uncompressed_size=I64, total_compressed_size=I64, key_value_metadata=[_KEY_VALUE],
    data_page_offset=I64, index_page_offset=I64, dictionary_page_offset=I64,
    statistics=_STATISTICS, encoding_stats=[_struct(page_type=I32, encoding=I32, count=I32)],
    bloom_filter_offset=I64, bloom_filter_length=I32, size_statistics=None,
    geospatial_statistics=None, symbol_table_page_offset=I64, symbol_table_page_length=I32)
_COLUMN_CHUNK = _struct(
    file_path=BINARY, file_offset=I64, meta_data=_COLUMN_META_DATA, offset_index_offset=I64,
    offset_index_length=I32, column_index_offset=I64, column_index_length=I32,
    crypto_metadata=_struct(ENCRYPTION_WITH_FOOTER_KEY={}), encrypted_column_metadata=BINARY)
_ROW_GROUP = _struct(
    columns=[_COLUMN_CHUNK], total_byte_size=I64, num_rows=I64,
    sorting_columns=[_struct(column_idx=I32, descending=BOOL, nulls_first=BOOL)],
    file_offset=I64, total_compressed_size=I64, ordinal=I16)
_FILE_META_DATA = _struct(
    version=I32, schema=[_SCHEMA_ELEMENT], num_rows=I64, row_groups=[_ROW_GROUP],
    key_value_metadata=[_KEY_VALUE], created_by=BINARY,
    column_orders=[_struct(TYPE_ORDER={}, IEEE_754_TOTAL_ORDER={}, INT96_TIMESTAMP_ORDER={})],
    encryption_algorithm=_struct(AES_GCM_V1={}, AES_GCM_CTR_V1={}),
    footer_signing_key_metadata=BINARY)
# fmt: on


def _typed(kind: Any, value: Any) -> tuple[int, Any]:
    if isinstance(kind, list):
        item_kind = thrift.STRUCT if isinstance(kind[0], dict) else kind[0]
        return thrift.LIST, (item_kind, [_typed(kind[0], item)[1] for item in value])
    if not isinstance(kind, dict):
        return kind, value
    fields = {key: raw for key, raw in value.items() if isinstance(key, int)}
    for name, item in value.items():
        if isinstance(name, str) and item is not None:
            fields[kind[name][0]] = _typed(kind[name][1], item)
    return thrift.STRUCT, fields


def _serialize(kind: Fields, value: Fields) -> bytes:
    return thrift.encode(_typed(kind, value)[1])


def _merge(computed: Fields, overrides: Fields | None) -> Fields:
    merged = dict(computed)
    for name, value in (overrides or {}).items():
        if callable(value):
            value = value(merged.get(name))
        elif isinstance(value, dict) and isinstance(merged.get(name), dict):
            value = _merge(merged[name], value)
        merged[name] = value
    return merged


# ---- Encodings


def pack_bits(values: Sequence[int], width: int) -> bytes:
    """Values of `width` bits from the low bit up, padded with zeros to groups of eight."""
    return b"".join(
        sum(v << i * width for i, v in enumerate(values[at : at + 8])).to_bytes(width, "little")
        for at in range(0, len(values), 8)
    )


def repeated_run(value: int, count: int, width: int) -> bytes:
    return varint(count << 1) + value.to_bytes((width + 7) // 8, "little")


def packed_run(values: Sequence[int], width: int) -> bytes:
    return varint((len(values) + 7) // 8 << 1 | 1) + pack_bits(values, width)


def hybrid(values: Sequence[int], width: int) -> bytes:
    """The RLE/bit-packed hybrid, with runs chosen as real writers choose them."""
    out = bytearray()
    start = at = 0
    while at < len(values):
        end = at
        while end < len(values) and values[end] == values[at]:
            end += 1
        if end - at >= 8:
            out += packed_run(values[start:at], width) if start < at else b""
            out += repeated_run(values[at], end - at, width)
            start = at = end
        else:
            at += 8
            if at - start == 504:
                out += packed_run(values[start:at], width)
                start = at
    return bytes(out) + (packed_run(values[start:], width) if start < len(values) else b"")


def prefixed(data: bytes) -> bytes:
    """Data after its 4-byte length: V1 levels, RLE booleans, a PLAIN string."""
    return struct.pack("<I", len(data)) + data


def indices(values: Sequence[int], width: int) -> bytes:
    """The values of a dictionary-encoded data page."""
    return bytes([width]) + hybrid(values, width)


def plain(physical: int, values: Sequence[Any]) -> bytes:
    """PLAIN. An INT96 is (nanoseconds, Julian day)."""
    if physical == BOOLEAN:
        return pack_bits([int(value) for value in values], 1)
    if physical == INT96:
        return b"".join(struct.pack("<qi", *value) for value in values)
    if physical == BYTE_ARRAY:
        return b"".join(prefixed(v.encode() if isinstance(v, str) else v) for v in values)
    if physical == FIXED_LEN_BYTE_ARRAY:
        return b"".join(values)
    code = {INT32: "i", INT64: "q", FLOAT: "f", DOUBLE: "d"}[physical]
    return struct.pack(f"<{len(values)}{code}", *values)


def compress(codec: int, data: bytes) -> bytes:
    """A codec that pyarrow lacks leaves the data as it is. LZ4 is written without framing."""
    names = {SNAPPY: "snappy", GZIP: "gzip", BROTLI: "brotli", ZSTD: "zstd"}
    name = "lz4_raw" if codec in (LZ4, LZ4_RAW) else names.get(codec)
    return bytes(pa.compress(data, codec=name, asbytes=True)) if name else data


# ---- Schema


@dataclass
class Node:
    element: Fields
    children: Sequence["Node"] = ()

    def elements(self) -> Iterator[Fields]:
        yield self.element
        for child in self.children:
            yield from child.elements()

    def leaves(self) -> Iterator[tuple[list[str], Fields]]:
        """Each leaf's path and element."""
        if "num_children" not in self.element:
            yield [self.element["name"]], self.element
        for child in self.children:
            for path, element in child.leaves():
                yield [self.element["name"], *path], element


def leaf(name: str, physical: int, repetition: int = REQUIRED, **element: Any) -> Node:
    """`element` holds further SchemaElement fields: converted_type=UTF8, type_length=16,
    logicalType={"TIME": {"isAdjustedToUTC": True, "unit": {"NANOS": {}}}}."""
    return Node({"name": name, "type": physical, "repetition_type": repetition, **element})


def group(name: str, children: Sequence[Node], repetition: int = REQUIRED, **element: Any) -> Node:
    fields = {"name": name, "repetition_type": repetition, "num_children": len(children)}
    return Node({**fields, **element}, children)


# ---- Pages


@dataclass
class Page:
    header: Fields  # without sizes
    body: bytes  # what the codec is applied to
    levels: bytes = b""  # V2: stored before the body, never compressed
    count: int = 0  # what it adds to the chunk's values
    compressed: bool = True
    stored: bytes | None = None  # written in place of the compressed body
    crc: bool = False
    overrides: Fields | None = None

    def serialize(self, codec: int) -> tuple[bytes, bytes]:
        """The header, and what follows it."""
        stored = self.stored
        if stored is None:
            stored = compress(codec, self.body) if self.compressed else self.body
        payload = self.levels + stored
        crc = struct.unpack("<i", struct.pack("<I", zlib.crc32(payload)))[0]
        header = {
            **self.header,
            "uncompressed_page_size": len(self.levels) + len(self.body),
            "compressed_page_size": len(payload),
            "crc": crc if self.crc else None,
        }
        return _serialize(_PAGE_HEADER, _merge(header, self.overrides)), payload


def dictionary_page(
    values: bytes, count: int, encoding: int = PLAIN, *, header: Fields | None = None, **page: Any
) -> Page:
    """`page` holds fields of Page, such as crc=True or stored=b"..."."""
    detail = {"num_values": count, "encoding": encoding}
    fields = {"type": DICTIONARY_PAGE, "dictionary_page_header": detail}
    return Page(fields, values, overrides=header, **page)


def data_page(
    values: bytes,
    count: int,
    encoding: int = PLAIN,
    *,
    definitions: bytes | None = None,
    repetitions: bytes | None = None,
    level_encoding: int = RLE,
    version: int = 1,
    nulls: int = 0,
    rows: int | None = None,
    header: Fields | None = None,
    **page: Any,
) -> Page:
    """`count` includes nulls. Levels come encoded, without a length. `nulls` and `rows` go into a
    V2 header. `page` holds fields of Page, such as crc=True, compressed=False or stored=b"..."."""
    detail: Fields = {"num_values": count, "encoding": encoding}
    levels = [part for part in (repetitions, definitions) if part is not None]
    if version == 1:
        detail["definition_level_encoding"] = detail["repetition_level_encoding"] = level_encoding
        body = b"".join(prefixed(p) if level_encoding == RLE else p for p in levels) + values
        fields = {"type": DATA_PAGE, "data_page_header": detail}
        return Page(fields, body, count=count, overrides=header, **page)
    detail |= {
        "num_nulls": nulls,
        "num_rows": count if rows is None else rows,
        "definition_levels_byte_length": len(definitions or b""),
        "repetition_levels_byte_length": len(repetitions or b""),
        "is_compressed": page.get("compressed", True),
    }
    fields = {"type": DATA_PAGE_V2, "data_page_header_v2": detail}
    return Page(fields, values, b"".join(levels), count, overrides=header, **page)


def flat_page(column: Node, cells: Sequence[Any], width: int | None = None, **options: Any) -> Page:
    """A data page of a top-level leaf, where None is a null. The cells are PLAIN values or, given
    a `width`, dictionary indices. `options` go to data_page()."""
    values = [cell for cell in cells if cell is not None]
    if column.element["repetition_type"] == OPTIONAL:
        options.setdefault("definitions", hybrid([int(cell is not None) for cell in cells], 1))
    options.setdefault("encoding", PLAIN if width is None else RLE_DICTIONARY)
    data = plain(column.element["type"], values) if width is None else indices(values, width)
    return data_page(data, len(cells), nulls=len(cells) - len(values), **options)


# ---- Files


@dataclass
class Chunk:
    pages: Sequence[Page | bytes]  # bytes are written as they are
    codec: int = UNCOMPRESSED
    fields: Fields | None = None  # overrides of ColumnMetaData
    column_fields: Fields | None = None  # overrides of ColumnChunk

    def value_count(self) -> int:
        return sum(page.count for page in self.pages if isinstance(page, Page))


@dataclass
class RowGroup:
    chunks: Sequence[Chunk]  # one for each leaf
    rows: int | None = None  # by default the values of the first chunk
    fields: Fields = field(default_factory=dict)


def _append_chunk(out: bytearray, chunk: Chunk, path: list[str], element: Fields) -> Fields:
    start = len(out)
    offsets: dict[str, int] = {}
    encodings = {RLE}
    inflation = 0
    for page in chunk.pages:
        if isinstance(page, bytes):
            offsets.setdefault("data_page_offset", len(out))
            out += page
            continue
        kinds = {DICTIONARY_PAGE: "dictionary", SYMBOL_TABLE_PAGE: "symbol_table"}
        kind = kinds.get(page.header["type"], "data")
        offsets.setdefault(f"{kind}_page_offset", len(out))
        details = [part for part in page.header.values() if isinstance(part, dict)]
        encodings |= {detail["encoding"] for detail in details if "encoding" in detail}
        header, payload = page.serialize(chunk.codec)
        out += header + payload
        if kind == "symbol_table":
            offsets["symbol_table_page_length"] = len(header) + len(payload)
        inflation += len(page.levels) + len(page.body) - len(payload)
    meta = {
        "type": element["type"],
        "encodings": sorted(encodings),
        "path_in_schema": path,
        "codec": chunk.codec,
        "num_values": chunk.value_count(),
        "total_uncompressed_size": len(out) - start + inflation,
        "total_compressed_size": len(out) - start,
        "data_page_offset": len(out),
        **offsets,
    }
    return _merge({"file_offset": 0, "meta_data": _merge(meta, chunk.fields)}, chunk.column_fields)


def build(
    columns: Sequence[Node], row_groups: Iterable[RowGroup], footer: Fields | None = None
) -> bytes:
    out = bytearray(b"PAR1")
    leaves = [found for column in columns for found in column.leaves()]
    groups = []
    row_count = 0
    for row_group in row_groups:
        start = len(out)
        chunks = [
            _append_chunk(out, chunk, *leaves[min(i, len(leaves) - 1)])
            for i, chunk in enumerate(row_group.chunks)
        ]
        rows = row_group.chunks[0].value_count() if row_group.rows is None else row_group.rows
        row_count += rows
        fields = {"columns": chunks, "total_byte_size": len(out) - start, "num_rows": rows}
        groups.append(_merge(fields, row_group.fields))
    root = Node({"name": "schema", "num_children": len(columns)}, columns)
    metadata = {
        "version": 1,
        "schema": list(root.elements()),
        "num_rows": row_count,
        "row_groups": groups,
        "created_by": "parquet_bytes version 1.0.0",
    }
    tail = _serialize(_FILE_META_DATA, _merge(metadata, footer))
    return bytes(out) + tail + struct.pack("<I", len(tail)) + b"PAR1"


def write(
    path: str | Path,
    columns: Sequence[Node],
    row_groups: Iterable[RowGroup],
    footer: Fields | None = None,
) -> None:
    Path(path).write_bytes(build(columns, row_groups, footer))


def write_column(
    path: str | Path,
    column: Node,
    pages: Sequence[Page | bytes],
    codec: int = UNCOMPRESSED,
    *,
    rows: int | None = None,
    fields: Fields | None = None,
    footer: Fields | None = None,
) -> None:
    """A file of one leaf and one row group. `fields` overrides ColumnMetaData."""
    write(path, [column], [RowGroup([Chunk(pages, codec, fields)], rows)], footer)


def write_copies(path: str | Path, column: Node, chunks: Sequence[tuple[Chunk, int]]) -> None:
    """A file of one flat leaf, with a row group for each of the given copies of each chunk."""
    groups = []
    with Path(path).open("wb") as file:
        file.write(b"PAR1")
        for chunk, copies in chunks:
            data = bytearray()
            fields = _append_chunk(data, chunk, *next(column.leaves()))
            meta = fields["meta_data"]
            for _ in range(copies):
                moved = {key: meta[key] + file.tell() for key in meta if key.endswith("_offset")}
                columns = [_merge(fields, {"meta_data": moved})]
                rows = chunk.value_count()
                groups.append({"columns": columns, "total_byte_size": len(data), "num_rows": rows})
                file.write(data)
        footer = {"row_groups": groups, "num_rows": sum(group["num_rows"] for group in groups)}
        file.write(build([column], [], footer)[4:])
