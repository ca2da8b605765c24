"""The cases of arrow.test that read several files, feed another consumer, or fail."""

import errno
import json
import os
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
import records
from arrow_c import DeviceStream, Stream
from arrow_reading import compare, report, wrong_device

import parquet_gpu


def folder(name, *tables, **options):
    os.mkdir(name)
    for index, table in enumerate(tables):
        pq.write_table(table, f"{name}/{index}.parquet", **options)
    return name


def column(values, kind=None):
    return pa.table({"a": pa.array(values, kind)})


def reordered():
    inner = [{"x": 1, "y": "a"}, None]
    first = pa.table({"id": [1, 2], "name": ["a", None], "inner": inner, "list": [inner, []]})
    inner = [{"Y": "b", "X": 2}]
    second = pa.table({"LIST": [inner], "inner": inner, "Name": ["c"], "id": [3], "more": [0]})
    inner = [{"x": 2, "y": "b"}]
    again = pa.table({"id": [3], "name": ["c"], "inner": inner, "list": [inner]})
    return compare(folder("reordered", first, second), pa.concat_tables([first, again]))


def fitting_types():
    """The stream's type, another file's, and values of both."""
    cents, texts = [Decimal("-1.25"), None], ["é", None, ""]
    yield pa.int64(), pa.int32(), [-(2**31), None]
    yield pa.int32(), pa.int8(), [-128, None]
    yield pa.int16(), pa.uint8(), [255, None]
    yield pa.uint64(), pa.uint16(), [65535, None]
    yield pa.decimal128(30, 2), pa.decimal32(5, 2), cents
    yield pa.decimal256(50, 2), pa.decimal128(20, 2), cents
    yield pa.decimal32(9, 2), pa.decimal128(5, 2), cents
    yield pa.string(), pa.large_string(), texts
    yield pa.large_binary(), pa.string(), texts
    yield pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("us", "UTC"), [1, None]
    yield pa.large_list(pa.int64()), pa.list_(pa.int16()), [[-1, None], None, []]
    yield pa.list_(pa.string()), pa.large_list(pa.null()), [[None], None, []]
    yield pa.map_(pa.string(), pa.int64()), pa.map_(pa.string(), pa.int8()), [[("k", -1)], None]
    yield pa.struct([("x", pa.string())]), pa.null(), [None, None]


def fitted(name, **options):
    first, second, wanted = {}, {}, {}
    for index, (wide, narrow, values) in enumerate(fitting_types()):
        values = (values * 3)[:5]
        first[f"c{index}"], second[f"c{index}"] = pa.array(values, wide), pa.array(values, narrow)
        wanted[f"c{index}"] = pa.array(values * 2, wide)
    return compare(folder(name, pa.table(first), pa.table(second), **options), pa.table(wanted))


def nulls_come_later():
    """The first file's `not null` and its null type say nothing of the other files."""
    inner = pa.struct([pa.field("x", pa.int8(), False)])
    schema = pa.schema([pa.field("a", inner, False), ("b", pa.null())])
    first = pa.table({"a": [{"x": 1}], "b": [None]}, schema)
    loose = pa.schema([("a", pa.struct([("x", pa.int8())])), ("b", pa.string())])
    second = pa.table({"a": [{"x": None}, None], "b": ["b", None]}, loose)
    wanted = pa.Table.from_pylist(first.to_pylist() + second.to_pylist(), loose)
    return compare(folder("nulls", first, second), wanted)


def groups_without_leaves():
    """One that is never null stays so, though it has no buffer and the stream allows nulls."""
    inner = [pb.group("none", [], pb.OPTIONAL), pb.group("list", [], pb.REPEATED)]
    os.mkdir("hollow")
    for name in ("hollow/0", "hollow/1"):
        records.write(name, pb.group("a", inner), [(None, [])])
    kind = pa.struct([("none", pa.struct([])), ("list", pa.list_(pa.struct([])))])
    wanted = column([{"none": None, "list": []}] * 2, kind)
    return compare("hollow", wanted.append_column("id", pa.array([1, 1], pa.int32())))


def union():
    nested = {
        "list": pa.array([[1, None], None]),
        "large": pa.array([["a"], []], pa.large_list(pa.large_string())),
        "map": pa.array([[("k", [1.5])], []], pa.map_(pa.string(), pa.list_(pa.float64()))),
        "struct": pa.array([{"flag": True, "text": "a", "price": Decimal("1.5")}, None]),
    }
    tables = [pa.table({"id": range(70)}), pa.table(nested), pa.table({"text": ["z"], "id": [9]})]
    wanted = pa.concat_tables(tables, promote_options="default")
    return compare(folder("union", *tables), wanted, union_by_name=True)


def hive(**options):
    places = ["year=1/city=S%C3%A3o", "year=2/city=__HIVE_DEFAULT_PARTITION__", "year=3/city=x"]
    for index, place in enumerate(places):
        os.makedirs(f"hive/{place}", exist_ok=True)
        pq.write_table(column([index] * 9), f"hive/{place}/0.parquet")
    years = ["1", "2", "3"] if options.get("hive") == "text" else [1, 2, 3]
    wanted = pa.table({"a": [0, 1, 2], "year": years, "city": ["São", None, "x"]})
    files = [1] if "shard" in options else [0, 1, 2]
    wanted = wanted.take([index for index in files for _ in range(9)])
    return compare("hive", wanted.select(options.get("columns", wanted.column_names)), **options)


def chosen_columns():
    kind = pa.struct([pa.field("x", pa.duration("s"), False), ("y", pa.string())])
    table = pa.table({"a b": [1, 2], "s": pa.array([{"x": 1, "y": "a"}, None], kind), "c": [3, 4]})
    pq.write_table(table, "t.parquet")
    wanted = table.select(["c", "s", "a b"])
    return compare("t.parquet", wanted, columns=wanted.column_names)


def widened_unsigned():
    """Some writers extend the sign of a small unsigned number."""
    path = folder("extended", column([1], pa.int32()))
    for index, kind in enumerate((pb.UINT_8, pb.UINT_16), 1):
        leaf = pb.leaf("a", pb.INT32, converted_type=kind)
        pb.write_column(f"{path}/{index}.parquet", leaf, [pb.flat_page(leaf, [-56, 200])])
    return compare(path, column([1, 200, 200, 65480, 200], pa.int32()))


def decoded_urls(use_dictionary):
    urls = ["a%20b", None, "%C3%A9%", "", "a%20b"] * 9
    pq.write_table(pa.table({"url": urls, "raw": urls}), "t.parquet", use_dictionary=use_dictionary)
    wanted = pa.table({"url": [url and unquote(url) for url in urls], "raw": urls})
    return compare("t.parquet", wanted, url_decode="url")


def duckdb_both_ways():
    """DuckDB writes the file, and finds the same rows in the stream as in the file."""
    import duckdb

    duckdb.sql("""COPY (
        SELECT i, 'n' || nullif(i % 5, 0) AS text, (i / 8)::DECIMAL(9, 3) AS price, i < 9 AS flag,
               [i, NULL] AS list, {'x': i::TINYINT} AS struct, MAP {i: 'v'} AS map, uuid() AS id,
               DATE '2020-01-01' + i::INT AS day, make_timestamp(i) AS moment, i::UBIGINT AS big
        FROM range(100) t(i)) TO 'duck.parquet'""")
    stream = parquet_gpu.scan("duck.parquet")
    rows = duckdb.sql("FROM stream").fetchall()
    if len(rows) != 100 or rows != duckdb.sql("FROM 'duck.parquet'").fetchall():
        return f"DuckDB read {rows[:2]}"
    return wrong_device(stream.stats()) or compare("duck.parquet")


def failure(path, options=""):
    """When both streams fail, the errno's name and the message."""
    outcomes = set()
    for kind in (Stream, DeviceStream):
        stream, stage = None, "open"
        try:
            stream, stage = kind.open(parquet_gpu.loadable_path(), path, options), "next"
            for batch in iter(stream.next, None):
                batch.close()
            outcomes.add("no error")
        except OSError as error:
            outcomes.add(f"{stage} {errno.errorcode[error.errno]} {error.strerror}")
        if stream:
            stream.close()
    return " but ".join(sorted(outcomes))


def misfits():
    pair = pa.struct([("x", pa.int8()), ("y", pa.int8())])
    yield "narrower", pa.int32(), pa.int64()
    yield "unsigned", pa.uint64(), pa.int8()
    yield "uint32", pa.int64(), pa.uint32()
    yield "text", pa.string(), pa.binary()
    yield "scale", pa.decimal128(9, 2), pa.decimal128(5, 1)
    yield "unit", pa.timestamp("us", "UTC"), pa.timestamp("ms", "UTC")
    yield "zone", pa.timestamp("us", "UTC"), pa.timestamp("us")
    yield "members", pair, pa.struct([("x", pa.int8()), ("z", pa.int8())])
    yield "deep", pa.list_(pair), pa.list_(pa.struct([("y", pa.binary(2)), ("x", pa.int8())]))
    yield "shape", pa.list_(pair), pa.map_(pa.int8(), pa.int8())


def extended(name, parameters, array):
    notes = {"ARROW:extension:name": name, "ARROW:extension:metadata": parameters}
    return pa.table([array], pa.schema([pa.field("a", array.type, metadata=notes)]))


def periods(name, *parameters):
    return failure(folder(name, *(extended("period", p, pa.array([648])) for p in parameters)))


def rigid_parts():
    parts = [("timestamp", pa.timestamp("us", "UTC")), ("offset_minutes", pa.int16())]
    kind = pa.struct([pa.field(*part, nullable=False) for part in parts])
    table = extended("arrow.timestamp_with_offset", "", pa.array([(1, 60), None], kind))
    found = pa.table(parquet_gpu.scan(folder("rigid", table, table)))["a"]
    stored = getattr(found.type, "storage_type", found.type)
    return f"{stored == kind} {found.null_count}"


def variant_parts():
    """Writers differ in whether a variant's value may be null."""
    tables = []
    for is_nullable in (False, True):
        parts = [("metadata", pa.binary(), False), ("value", pa.binary(), is_nullable)]
        cells = pa.array([(b"\1\0\0", b"\x0c\1"), None], pa.struct([pa.field(*p) for p in parts]))
        tables.append(extended("arrow.parquet.variant", "", cells))
    found = pa.table(parquet_gpu.scan(folder("variants", *tables)))["a"]
    stored = getattr(found.type, "storage_type", found.type)
    return f"{stored == cells.type} {found.to_pylist() == 2 * cells.to_pylist()}"


def plain_parts():
    """A later file may store either type as a plain struct, whose parts may be null."""
    stamp = [("timestamp", pa.timestamp("us", "UTC")), ("offset_minutes", pa.int16())]
    variant = [("metadata", pa.binary()), ("value", pa.binary())]
    found = []
    for name, parts, row in [
        ("arrow.timestamp_with_offset", stamp, (1, 60)),
        ("arrow.parquet.variant", variant, (b"\1\0\0", b"\x0c\1")),
    ]:
        first = pa.array([row, None], pa.struct([pa.field(*p, nullable=False) for p in parts]))
        second = pa.array([row, None, (None, row[1])], pa.struct(parts))
        third = pa.array([(None, row[1])], pa.struct([(parts[0][0], pa.null()), parts[1]]))
        path = folder(
            name, extended(name, "", first), *(pa.table({"a": a}) for a in (second, third))
        )
        cells = pa.table(parquet_gpu.scan(path))["a"].to_pylist()
        found.append(cells == first.to_pylist() + second.to_pylist() + third.to_pylist())
    return " ".join(map(str, found))


def parameter_pairs():
    """Whether each pair fits: 1 for the first six, and 0 for the rest."""
    name = {"name": '°/€😀"\\\n\t'}
    pairs = [
        (json.dumps(name), json.dumps(name, ensure_ascii=False)),
        (r'{"\u0061":"\/\u000A"}', r'{"a":"/\n"}'),
        ('{"r":[6378137,0.010,-0.0,1e3,-25]}', '{"r":[6378137.0,1E-2,0,1000,-2.5e+1]}'),
        ('{"crs": null}', "{}"),
        ("{ }", ""),
        ('{"crs":"EPSG:4326"}', '{"crs":"EPSG:4326","crs_type":"authority_code"}'),
        ('{"shape":[1,2,3,4]}', '{"shape":[1,3,2,4]}'),
        ('{"in":{"u":"m"},"out":{"u":"ft"}}', '{"in":{"u":"ft"},"out":{"u":"m"}}'),
        ('{"name":"a b"}', '{"name":"ab"}'),
        ('{"name":"null"}', "{}"),
        (r'{"name":"\n"}', '{"name":"n"}'),
        ('{"r":10}', '{"r":1.0}'),
        ('{"r":101}', '{"r":110}'),
        ('{"r":-1}', '{"r":1}'),
        ('{"r":9007199254740993}', '{"r":9007199254740992}'),
        ("{" + "[" * 5000 + "1", "{" + "[" * 5000 + "2"),
        ("\t\0\0\0", "\n\0\0\0"),
    ]
    return "".join(str(int(periods(f"p{i}", *pair) == "no error")) for i, pair in enumerate(pairs))


def latin_folder():
    """A Hive key, and a path in a message, that are not UTF-8. U+FFFD is shown as a ?."""
    os.makedirs(b"latin/ann\xe9e=1")
    pq.write_table(column([1]), "first.parquet")
    os.rename(b"first.parquet", b"latin/ann\xe9e=1/0.parquet")
    with open(b"latin/ann\xe9e=1/1.parquet", "w") as file:
        file.write("This is not a Parquet file.")
    names = pa.schema(parquet_gpu.scan("latin")).names
    return " ".join([*names, failure("latin")]).replace("\ufffd", "?")


def failures():
    report("not-utf8", latin_folder)
    for name, first, second in misfits():
        report(name, failure, folder(name, column([None], first), column([None], second)))
    report("periods", periods, "periods", '{"freq": "D"}', '{"freq": "M"}')
    report("parameter-pairs", parameter_pairs)
    report("variant-parts", variant_parts)
    report("plain-parts", plain_parts)
    report("periods-alike", periods, "alike", '{"freq": "D", "n": 1}', '{"n":1,"freq":"D"}')
    nanos = {"TIMESTAMP": {"isAdjustedToUTC": False, "unit": {"NANOS": {}}}}
    wide = pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, type_length=12, logicalType=nanos)
    records.write("wide", wide, [(2**63).to_bytes(12, "little")])
    report("wide-timestamp", failure, "wide.parquet")
    report("missing-column", failure, folder("missing", column([1]), pa.table({"b": [1]})))
    report("no-file", failure, "none.parquet")
    report("bad-option", failure, "missing", "shard=3/2")
    report("no-column", failure, "missing", "columns=(z)")
    Path("text.parquet").write_text("This is not a Parquet file.")
    report("not-parquet", failure, "text.parquet")
    page = pb.data_page(pb.plain(pb.INT32, [1]), 2)
    pb.write_column("short.parquet", pb.leaf("a", pb.INT32), [page])
    report("damaged-page", failure, "short.parquet")
    records.write("far", pb.leaf("a", pb.INT96), [(0, 5373484)])
    report("int96", failure, "far.parquet")
    for name, precision in (("long", 77), ("over", 38)):
        digits = pb.leaf(
            "a", pb.BYTE_ARRAY, converted_type=pb.DECIMAL, precision=precision, scale=0
        )
        records.write(name, digits, [b"\1" + bytes(16)])
        report(f"decimal-{name}", failure, f"{name}.parquet")


def main():
    report("same-widened-unsigned", widened_unsigned)
    for case in (reordered, nulls_come_later, groups_without_leaves, union, hive, chosen_columns):
        report(f"same-{case.__name__}", case)
    report("same-fitted", fitted, "fitted")
    report("same-fitted-integers", fitted, "integers", store_decimal_as_integer=True)
    report("same-hive-text", hive, hive="text")
    report("same-hive-shard", hive, shard="2/3")
    report("same-hive-columns", hive, columns=["city", "a"])
    report("same-urls", decoded_urls, False)
    report("same-urls-dictionary", decoded_urls, True)
    report("rigid-parts", rigid_parts)
    failures()
