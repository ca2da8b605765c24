"""Files for metadata.test, and what other readers say of them."""

import datetime
import decimal
import json
import random
import sqlite3
import struct
import uuid

import numpy as np
import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq


def write_types(path):
    """Three row groups of many types, with nulls. The last has one row."""
    day = datetime.date(1969, 12, 30)
    noon = datetime.datetime(2001, 2, 3, 12)
    numbers = [decimal.Decimal(text) for text in ("-1.25", "300.50", "2.56", "1.28")]
    columns = {
        "yes": pa.array([True, False, True, True]),
        "small": pa.array([-5, 7, 1, 2], pa.int8()),
        "u32": pa.array([1, 2**32 - 1, 3, 4], pa.uint32()),
        "u64": pa.array([1, 2**64 - 1, 3, 4], pa.uint64()),
        "half": pa.array(np.array([-1.5, 2, 3, 4], np.float16)),
        "single": pa.array([-1.5, 2.25, 3, 4], pa.float32()),
        "double": pa.array([-1e300, float("nan"), float("inf"), 4]),
        "word": pa.array(["z", "é", "", "a\0b"]),
        "blob": pa.array([b"\x7f", b"\x80", b"", b"\0"]),
        "fixed": pa.array([b"\x7fa", b"\x80a", b"aa", b"bb"], pa.binary(2)),
        "id": pa.array([uuid.UUID(int=n << 126).bytes for n in range(4)], pa.uuid()),
        "cost": pa.array(numbers, pa.decimal128(20, 2)),
        "day": pa.array([day + datetime.timedelta(n) for n in range(4)]),
        "clock": pa.array([datetime.time(n) for n in range(4)], pa.time64("us")),
        "moment": pa.array([noon.replace(day=n + 1) for n in range(4)], pa.timestamp("ms", "UTC")),
    }
    table = pa.table(columns).take([0, 1, None, 2, 3, None, None])
    pq.write_table(table, path, row_group_size=3, compression="zstd", write_page_index=True)


def write_nested(path):
    table = pa.table(
        {
            "tags": [[3, None, -1], None],
            "address": [{"city": "Oslo", "at": {"x": 1.5}}, None],
            "counts": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32())),
        }
    )
    pq.write_table(table.replace_schema_metadata({"owner": 'say "hi"'}), path)


def connect(extension):
    connection = sqlite3.connect(":memory:")
    connection.enable_load_extension(True)
    connection.load_extension(extension)
    return connection


def differences(connection, table, path, expected):
    """Where the table differs from the rows expected, which are dicts of some of its columns."""
    names = ", ".join(f"[{name}]" for name in expected[0])
    rows = connection.execute(f"SELECT {names} FROM {table}(?)", [path]).fetchall()
    return [
        f"{table} {name}: {found!r}, not {wanted!r}"
        for row, fields in zip(rows, expected, strict=True)
        for found, (name, wanted) in zip(row, fields.items(), strict=True)
        if found != wanted
    ]


def against_pyarrow(connection, path):
    footer = pq.read_metadata(path)
    files = {
        "file_name": path,
        "created_by": footer.created_by,
        "num_rows": footer.num_rows,
        "num_row_groups": footer.num_row_groups,
        "footer_size": footer.serialized_size,
    }
    chunks = []
    for number in range(footer.num_row_groups):
        group = footer.row_group(number)
        for leaf in range(group.num_columns):
            chunk = group.column(leaf)
            chunks.append(
                {
                    "row_group_id": number,
                    "row_group_num_rows": group.num_rows,
                    "row_group_bytes": group.total_byte_size,
                    "column_id": leaf,
                    "path_in_schema": chunk.path_in_schema.replace(".", ", "),
                    "type": chunk.physical_type,
                    "num_values": chunk.num_values,
                    "compression": chunk.compression,
                    "encodings": ", ".join(sorted(chunk.encodings, key=lambda e: getattr(pb, e))),
                    "total_compressed_size": chunk.total_compressed_size,
                    "total_uncompressed_size": chunk.total_uncompressed_size,
                    "data_page_offset": chunk.data_page_offset,
                    "dictionary_page_offset": chunk.dictionary_page_offset,
                    "problem": None,
                }
            )
    found = differences(connection, "parquet_gpu_files", path, [files])
    found += differences(connection, "parquet_gpu_metadata", path, chunks)
    query = "SELECT key_value_metadata FROM parquet_gpu_files(?)"
    (text,) = connection.execute(query, [path]).fetchone()
    if json.loads(text) != {k.decode(): v.decode() for k, v in (footer.metadata or {}).items()}:
        found.append(text)
    return found


def against_duckdb(connection, path):
    """Every column must be DuckDB's, with DuckDB's value, but for those named here."""
    import duckdb

    bounds = {"stats_min", "stats_max", "stats_min_value", "stats_max_value"}
    unlike = bounds | {"min_is_exact", "max_is_exact", "encodings", "logical_type"}
    found = []
    for ours, theirs, own in (
        ("parquet_gpu_files", "parquet_file_metadata", {"key_value_metadata"}),
        ("parquet_gpu_schema", "parquet_schema", {"sqlite_type", "parent_id"}),
        ("parquet_gpu_metadata", "parquet_metadata", {"problem"}),
    ):
        names = {row[1] for row in connection.execute(f"PRAGMA table_info({ours})")} - own
        rows = duckdb.sql(f"FROM {theirs}(?)", params=[path]).to_arrow_table().to_pylist()
        expected = [{name: row[name] for name in names} for row in rows]
        for row in expected:
            for name in unlike & names:
                del row[name]
            if "type_length" in row:  # some writers store these where they mean nothing
                fixed = row["type"] == "FIXED_LEN_BYTE_ARRAY"
                row["type_length"] = int(row["type_length"]) if fixed else None
                row["repetition_type"] = row["repetition_type"] or "REQUIRED"
        found += differences(connection, ours, path, expected)
    return found


def write_key_values(path):
    """Odd and random bytes as keys and values. Gives the pairs as Python decodes them."""
    generator = random.Random(4)
    alphabet = b'a"\\\x00\x1f\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe1\xed\xf0\xf1\xf4\xf5\xff'
    pairs = [(b"", b""), (b"none", None), (b"twice", b"1"), (b"twice", "\U0001f600".encode())]
    pairs.append((bytes(range(256)), b"\xf0\x9f\x98"))
    pairs += [(b"{", bytes(generator.choices(alphabet, k=8))) for _ in range(2000)]
    footer = {"key_value_metadata": [{"key": key, "value": value} for key, value in pairs]}
    pb.write(path, [pb.leaf("a", pb.INT32)], [], footer)
    return [
        tuple(None if part is None else part.decode(errors="replace") for part in pair)
        for pair in pairs
    ]


def write_bounds():
    """NAME.parquet for each case of statistics that no current writer makes."""

    def case(name, column, statistics, writer="other 1.0", order=None, **fields):
        footer = {"created_by": writer, "column_orders": [order or {"TYPE_ORDER": {}}]}
        page = pb.data_page(b"", 2)
        fields["statistics"] = statistics
        pb.write_column(f"{name}.parquet", column, [page], fields=fields, footer=footer)

    def new(low, high, **more):
        return {"min_value": low, "max_value": high, **more}

    def old(low, high):
        return {"min": low, "max": high}

    i32, f64 = struct.Struct("<i").pack, struct.Struct("<d").pack
    number, real = pb.leaf("a", pb.INT32), pb.leaf("a", pb.DOUBLE)
    unsigned = pb.leaf("a", pb.INT32, converted_type=pb.UINT_32)
    text = pb.leaf("a", pb.BYTE_ARRAY, converted_type=pb.UTF8)
    money = pb.leaf("a", pb.BYTE_ARRAY, converted_type=pb.DECIMAL, precision=9, scale=2)
    fixed = pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, type_length=4)
    case("absent", number, None)
    case("one-sided", number, new(None, i32(4)))
    case("legacy-signed", number, old(i32(-1), i32(4)), "parquet-mr version 1.6.0")
    case("legacy-unsigned", unsigned, old(i32(1), i32(4)))
    case("legacy-text", text, old(b"a", b"z"))
    case("legacy-single", text, old(b"a", b"a"), "parquet-mr version 1.8.1")
    case("reused-buffer", text, old(b"a", b"a"), "parquet-mr version 1.7.0")
    case("old-java", text, new(b"a", b"z"), "parquet-mr version 1.9.0")
    case("newer-java", text, new(b"a", b"z"), "parquet-mr version 1.10.0")
    case("old-cpp", unsigned, new(i32(1), i32(4)), "parquet-cpp version 1.2.0")
    case("newer-cpp", unsigned, new(i32(1), i32(-1)), "parquet-cpp version 1.3.0")
    case("old-decimal", money, new(b"\xff", b"\x01\x00"), "parquet-cpp-arrow version 3.0.0")
    case("decimal", money, new(b"\xff", b"\x01\x00"))
    case("cut-decimal", money, new(b"\x01", b"\x02", is_max_value_exact=False))
    case("empty-decimal", money, new(b"", b"\x02"))
    case("huge-decimal", money, new(b"\x01", b"\x02" * 5000))
    case("unknown-order", text, new(b"a", b"z"), order={9: (pb.thrift.STRUCT, {})})
    case("nan-min", real, new(f64(float("nan")), f64(1)))
    case("nan-max", real, new(f64(1), f64(float("nan"))))
    case("short", number, new(b"\x01", i32(4)))
    case("long", number, new(i32(1), i32(4) * 2))
    case("empty", real, new(b"", b""))
    case("cut-fixed", fixed, new(b"ab", b"cd"))
    case("odd-boolean", pb.leaf("a", pb.BOOLEAN), new(b"\0", b"\2"))
    case("cut-text", text, new(b"ab", b"ad", is_min_value_exact=True, is_max_value_exact=False))
    case("reversed", number, new(i32(4), i32(-1)))
    case("reversed-text", text, new("é".encode(), b"z"))
    case("reversed-real", real, new(f64(2), f64(1)))
    case("all-null", text, new(b"", b"", null_count=2))
    case("int96", pb.leaf("a", pb.INT96), new(bytes(12), bytes(12)))
    case("other-type", number, new(i32(1), i32(4)), type=pb.FLOAT)
