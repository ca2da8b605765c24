"""Files for footer.test: things that are not Parquet, and footers that are odd, large or wrong."""

import gzip
import random
import sqlite3
import struct
from pathlib import Path
from typing import Any

import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
import thrift_compact as thrift
from expected import Cases
from parquet_bytes import INT32, Chunk, RowGroup

A, B = pb.leaf("a", INT32), pb.leaf("b", INT32)
ROWS = {"a": [1, 2, 3], "b": [4, 5, 6]}
DAMAGED = "the footer is damaged: "
ENCRYPTED = "the file is encrypted, and encrypted files cannot be read"
CUT_OFF = "the file is cut off or still being written*"


def sample(
    footer: pb.Fields | None = None, group: pb.Fields | None = None, b: pb.Node = B, **chunk_b: Any
) -> bytes:
    """ROWS, with overrides of the footer, of the row group and of column b."""
    chunks = [Chunk([pb.flat_page(A, ROWS["a"])]), Chunk([pb.flat_page(B, ROWS["b"])], **chunk_b)]
    return pb.build([A, b], [RowGroup(chunks, fields=group or {})], footer)


def split(file: bytes) -> tuple[bytes, bytes]:
    """What comes before the footer, and the footer."""
    start = len(file) - 8 - struct.unpack("<I", file[-8:-4])[0]
    return file[:start], file[start:-8]


def join(body: bytes, footer: bytes) -> bytes:
    return body + footer + struct.pack("<I", len(footer)) + b"PAR1"


def with_raw_fields(raw: bytes) -> bytes:
    body, footer = split(sample())
    return join(body, footer[:-1] + raw + b"\0")


def refuse(cases: Cases, name: str, content: bytes, error: str) -> None:
    Path(f"{name}.parquet").write_bytes(content)
    cases.expect_error(name, error)


def accept(cases: Cases, name: str, content: bytes, confirm: bool = True) -> None:
    Path(f"{name}.parquet").write_bytes(content)
    cases.expect_rows(name, ROWS, confirm=confirm)


def arrow_bytes(new_writer: Any) -> bytes:
    sink, table = pa.BufferOutputStream(), pa.table(ROWS)
    with new_writer(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def other_file_cases(cases: Cases) -> None:
    Path("other.db").unlink(missing_ok=True)
    sqlite3.connect("other.db").execute("CREATE TABLE t (a)").connection.close()
    for name, content, guess in [
        ("csv", b"id,name\n1,x\n", "CSV"),
        ("csv-tiny", b"a,b", "CSV"),
        ("csv-tabs-and-mark", "\ufeffé\tb\r\n".encode() * 9000, "CSV"),
        ("csv-like-orc", b"ORCHARD;TREES\n1;2\n", "CSV"),
        ("csv-like-pare", b"PARENT,CHILD\n1,2\n", "CSV"),
        ("text", b"total\n12\n", "plain text or CSV"),
        ("lfs", b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "a Git LFS pointer*"),
        ("json", b' {"a": 1, "b": 2}\n', "JSON"),
        ("html", b"<!DOCTYPE html><title>404</title>", "HTML or XML*"),
        ("gzip", gzip.compress(sample()), "gzip data*"),
        ("zstd", pb.compress(pb.ZSTD, sample()), "zstd data*"),
        ("sqlite", Path("other.db").read_bytes(), "a SQLite database*"),
        ("arrow-file", arrow_bytes(pa.ipc.new_file), "an Arrow IPC (Feather) file"),
        ("arrow-stream", arrow_bytes(pa.ipc.new_stream), "an Arrow IPC stream"),
        ("orc", b"ORC\n\x0b\n\x03\0\0\0\x12\x04", "an ORC file"),
        ("avro", b"Obj\x01\x04\x14avro.codec", "an Avro file"),
    ]:
        refuse(cases, name, content, f"not a Parquet file: it looks like {guess}")
    refuse(cases, "zeros", bytes(100), "not a Parquet file: it neither starts nor ends with PAR1")
    refuse(cases, "empty", b"", "the file is empty")
    cases.expect_error("missing", "cannot open the file: No such file or directory")

    good = sample()
    for size in (4, 8, 12, len(good) // 2, len(good) - 4, len(good) - 1):
        refuse(cases, f"cut-at-{size}", good[:size], CUT_OFF)
    refuse(cases, "head-lost", good[6:], "the start of the file is missing or damaged*")
    refuse(cases, "head-lost-far", bytes(20000) + good, "the start of the file is missing*")
    refuse(cases, "encrypted", b"PARE" + good[4:-4] + b"PARE", ENCRYPTED)
    refuse(cases, "encrypted-and-cut", b"PARE" + good[4:-20], ENCRYPTED)


def thrift_cases(cases: Cases) -> None:
    good = sample()
    body, footer = split(good)
    for size in (len(good) - 11, 2**31, 2**32 - 1):
        content = good[:-8] + struct.pack("<I", size) + b"PAR1"
        refuse(cases, f"claims-{size}", content, f"{DAMAGED}it claims {size} bytes*")
    for size in (0, 1, len(footer) // 2, len(footer) - 1):
        refuse(cases, f"footer-of-{size}", join(body, footer[:size]), DAMAGED + "it ends too soon")
    with open("huge-footer.parquet", "wb") as sparse:
        sparse.write(b"PAR1")
        sparse.seek(2**28 + 5)
        sparse.write(struct.pack("<I", 2**28 + 1) + b"PAR1")
    cases.expect_error("huge-footer", "the footer has 268435457 bytes, and the limit is 256 MiB")

    extra = {
        100: (thrift.BOOL, False),
        101: (thrift.BYTE, 7),
        102: (thrift.DOUBLE, bytes(8)),
        103: (thrift.LIST, (thrift.BOOL, [True, False] * 10)),
        104: (thrift.LIST, (thrift.LIST, [(thrift.BINARY, [b"x"])])),
        3000: (thrift.STRUCT, {1: (thrift.I64, -(2**63))}),
    }
    b = pb.Node(B.element | extra)
    accept(cases, "unknown-fields", sample(extra, extra, b, fields=extra, column_fields=extra))
    accept(cases, "bools-of-type-2", with_raw_fields(b"\xf9\x22\x01\x02"))
    accept(cases, "map-and-set", with_raw_fields(b"\xfb\x01\x85\x01k\x02\x1b\0\x1a\x15\x02"))
    accept(cases, "dremio-list", sample(fields={15: (thrift.LIST, (thrift.STRUCT, [{}]))}))
    accept(cases, "untyped-empty-list", sample({5: (thrift.LIST, (0, []))}), confirm=False)
    fields = thrift.Reader(footer).struct()
    backwards = b"".join(
        bytes([kind]) + thrift.zigzag(number) + thrift.encode({1: (kind, value)})[1:-1]
        for number, (kind, value) in sorted(fields.items(), reverse=True)
    )
    accept(cases, "fields-backwards", join(body, backwards + b"\0"))

    # The first read takes the last 16 KiB.
    for size in (16375, 16376, 16377, 100000):
        pairs = [[{"key": "k", "value": "v" * (size - len(footer) - n)}] for n in range(8, 12)]
        files = [sample({"key_value_metadata": pair}) for pair in pairs]
        accept(cases, f"long-{size}", next(f for f in files if len(split(f)[1]) == size))

    many = thrift.varint(2**31 - 1)
    for name, raw, error in [
        ("deep-structs", b"\xfc" * 100000, "it is nested too deeply"),
        ("deep-lists", b"\xf9" + b"\x19" * 100000, "it is nested too deeply"),
        ("long-list", b"\xf9\xf1" + many, "it ends too soon"),
        ("long-map", b"\xfb" + many + b"\x11", "it ends too soon"),
        ("long-binary", b"\xf8" + thrift.varint(2**63), "a length is out of range"),
        ("long-number", b"\xf6" + b"\x80" * 11, "a number is too long"),
        ("unknown-type", b"\xff", "a field has an unknown type"),
        ("schema-twice", b"\x09\x04\x0c", "a field comes twice"),
    ]:
        refuse(cases, name, with_raw_fields(raw), DAMAGED + error)
    refuse(cases, "long-schema", join(body, b"\x29\xfc" + many), DAMAGED + "it ends too soon")


def nest(depth: int) -> bytes:
    """Column a, and a field b whose one leaf is that far below the root."""
    node = B
    for _ in range(depth - 1):
        node = pb.group("b", [node], pb.OPTIONAL)
    return sample(b=node)


def schema_cases(cases: Cases) -> None:
    def root(**fields: Any) -> bytes:
        return sample({"schema": lambda elements: [elements[0] | fields, *elements[1:]]})

    def with_b(**fields: Any) -> bytes:
        return sample(b=pb.Node(B.element | fields))

    accept(cases, "root-repeated", root(repetition_type=pb.REPEATED))
    accept(cases, "root-with-type", root(type=INT32))
    accept(
        cases,
        "leaf-with-no-children",
        sample({"schema": lambda e: [*e[:2], e[2] | {"num_children": 0}]}),
    )
    for name, content, error in [
        ("no-schema", sample({"schema": None}), "it has no schema"),
        ("empty-schema", sample({"schema": []}), "the schema is empty"),
        ("few-children", root(num_children=1), "the schema has fields that belong to no group"),
        ("many-children", root(num_children=2**31 - 1), "the schema ends inside a group"),
        ("negative-children", root(num_children=-1), "a group has a negative count of fields"),
        ("nameless", root(name=None), "a schema element has no name"),
        ("repetition", with_b(repetition_type=3), 'field "b" has the unknown repetition 3'),
    ]:
        refuse(cases, name, content, DAMAGED + error)
    refuse(cases, "no-columns", pb.build([], []), "the file has no columns")
    refuse(cases, "too-deep", nest(256), "the schema is nested more than 255 levels deep")
    Path("deepest.parquet").write_bytes(nest(255))
    elements = b"\x48\0\0" * 1000002
    content = join(b"PAR1", b"\x29\xfc" + thrift.varint(1000002) + elements + b"\0")
    refuse(cases, "too-wide", content, "the schema has 1000001 fields, and the limit is 1000000")


def row_count_cases(cases: Cases) -> None:
    accept(cases, "total-0", sample({"num_rows": 0}))
    accept(cases, "total-low", sample({"num_rows": 2}))
    nothing = {"columns": [], "total_byte_size": 0, "num_rows": 0}
    padded = sample({"row_groups": lambda groups: [nothing, *groups, nothing]})
    accept(cases, "bare-row-groups", padded, confirm=False)
    for name, footer, group, error in [
        ("total-high", {"num_rows": 4}, {}, "it counts 4 rows, but its row groups hold 3"),
        ("total-negative", {"num_rows": -1}, {}, "it counts -1 rows, but its row groups hold 3"),
        ("groups-lost", {"row_groups": []}, {}, "it counts 3 rows, but its row groups hold 0"),
        ("no-groups", {"row_groups": None, "num_rows": 0}, {}, "it has no list of row groups"),
        ("rows-low", {"num_rows": 2}, {"num_rows": 2}, "row group 0 has 2 rows, but * 3 values"),
        ("rows-0", {"num_rows": 0}, {"num_rows": 0}, "row group 0 has 0 rows, but * 3 values"),
        ("rows-high", {}, {"num_rows": 9}, "row group 0 has 9 rows, but * 3 values"),
        ("rows-negative", {}, {"num_rows": -3}, "the row count of row group 0 is missing or *"),
        ("no-chunks", {}, {"columns": []}, "row group 0 has rows but no columns"),
        ("few-chunks", {}, {"columns": lambda c: c[:1]}, "row group 0 has 1 columns, but * 2"),
    ]:
        refuse(cases, name, sample(footer, group), DAMAGED + error)
    refuse(cases, "too-long", sample({}, {"num_rows": 2**40}), "the file has more than * rows")


def chunk_cases(cases: Cases) -> None:
    """Each bad-*.parquet has a fault in column b alone."""
    outside = "its data lies outside the file"
    crypto = {"crypto_metadata": {"ENCRYPTION_WITH_FOOTER_KEY": {}}}
    body, footer = split(sample({"encryption_algorithm": {"AES_GCM_V1": {}}}, column_fields=crypto))
    no_width = pb.leaf("b", pb.FIXED_LEN_BYTE_ARRAY, type_length=0)
    for name, content, error in [
        ("encrypted", join(body, footer + bytes(range(28))), "it is encrypted*"),
        ("elsewhere", sample(column_fields={"file_path": "p.parquet"}), "*kept in another file"),
        ("offset", sample(fields={"data_page_offset": 2**62}), outside),
        ("negative-offset", sample(fields={"data_page_offset": -9}), outside),
        ("size", sample(fields={"total_compressed_size": 2**63 - 1}), outside),
        ("negative-size", sample(fields={"total_compressed_size": -1}), "its size, codec or *"),
        ("no-codec", sample(fields={"codec": None}), "its size, codec or *"),
        ("no-metadata", sample(column_fields={"meta_data": None}), "the footer has no metadata*"),
        ("few-values", sample(fields={"num_values": 2}), "its count of values disagrees*"),
        ("other-type", sample(fields={"type": pb.FLOAT}), "its type in the row group differs*"),
        ("unknown-type", sample(b=pb.leaf("b", 8)), "its physical type is unknown"),
        ("no-width", sample(b=no_width), "its fixed length is not between 1 byte and 16 MiB"),
    ]:
        refuse(cases, f"bad-{name}", content, f'column "b"*: {error}')
    accept(cases, "own-path", sample(column_fields={"file_path": "x/own-path.parquet"}))
    accept(cases, "dictionary-offset-0", sample(fields={"dictionary_page_offset": 0}))
    accept(cases, "dictionary-offset-late", sample(fields={"dictionary_page_offset": 2**40}))


def writer_cases(cases: Cases) -> None:
    """A workaround is for the versions that had the fault, and for no others."""
    dictionary = pb.dictionary_page(pb.plain(INT32, [7, 9]), 2)
    header_size = len(dictionary.serialize(pb.UNCOMPRESSED)[0])
    short = {"total_compressed_size": lambda size: size - header_size}
    for i, version in enumerate(
        ["", " version 1.2.8 (build 1)", " version 1.2.9", " version 1.10"]
    ):
        pages = [dictionary, pb.flat_page(A, [1, 0, 1], 1)]
        footer = {"created_by": "parquet-mr" + version}
        pb.write_column(f"short-{i}.parquet", A, pages, fields=short, footer=footer)
        if i < 2:
            cases.expect_rows(f"short-{i}", {"a": [9, 7, 9]})
        else:
            cases.expect_error(f"short-{i}", 'column "a"*')

    unmarked = {"data_page_header_v2": {"is_compressed": False}}
    for name, writer in {
        "old": "cpp version 1.5.1-SNAPSHOT",
        "new": "cpp-arrow version 1.0",
    }.items():
        page = pb.flat_page(A, [5] * 50, version=2, compressed=name == "old", header=unmarked)
        footer = {"created_by": f"parquet-{writer}"}
        pb.write_column(f"v2-{name}.parquet", A, [page], pb.SNAPPY, footer=footer)
        cases.expect_rows(f"v2-{name}", {"a": [5] * 50}, confirm=name == "new")


def write_cases() -> None:
    with Cases() as cases:
        other_file_cases(cases)
        thrift_cases(cases)
        schema_cases(cases)
        row_count_cases(cases)
        chunk_cases(cases)
        writer_cases(cases)


def write_large_footers() -> None:
    pq.write_table(pa.table({"a": range(10000)}), "many-groups.parquet", row_group_size=1)
    pq.write_table(pa.table({f"c{i}": [i] for i in range(1500)}), "many-columns.parquet")


def write_mutants(count: int) -> None:
    """mutant-N.parquet: three rows as pyarrow writes them, with one byte of the footer changed."""
    rng = random.Random(1)
    table = pa.table({"a": [1, None, 3], "s": ["x", "y", None], "l": [[1], [], None]})
    pq.write_table(table, "original.parquet", row_group_size=2, store_schema=False)
    body, footer = split(Path("original.parquet").read_bytes())
    for i in range(count):
        changed = bytearray(footer)
        changed[rng.randrange(len(footer))] ^= rng.choice([1, 2, 16, 128, rng.randrange(1, 256)])
        Path(f"mutant-{i}.parquet").write_bytes(join(body, bytes(changed)))
