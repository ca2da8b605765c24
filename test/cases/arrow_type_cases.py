"""The cases of arrow.test that read one file."""

import base64
import random
import struct
from decimal import Decimal
from itertools import cycle

import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
import random_tables
import records
from arrow_compare import difference
from arrow_reading import compare, little_memory, report, schema_of
from parquet_bytes import BYTE_ARRAY, INT32, INT64, OPTIONAL, REPEATED, group, leaf

FIXED = pb.FIXED_LEN_BYTE_ARRAY


def written(table, path="t.parquet", **options):
    pq.write_table(table, path, **options)
    return path


def with_note(table, note):
    """A file of the table, with these bytes where pyarrow would store its Arrow schema."""
    with pq.ParquetWriter("t.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"ARROW:schema": note})
    return "t.parquet"


def note_of(schema):
    return base64.b64encode(schema.serialize())


# ---- Random tables


def random_case(seed):
    rng = random.Random(seed)
    if seed % 2:
        features = random_tables.Features(depth=4, max_rows=200, max_columns=3)
    else:
        features = random_tables.Features(max_rows=700)
    leaves = cycle(rng.sample(features.leaf_types, len(features.leaf_types)))
    table = random_tables.random_table(rng, features, leaves)
    is_cut = seed % 3 == 0 and len(table) >= 50
    if is_cut:
        width = 2**21 // len(table)
        ballast = pa.field("ballast", pa.binary(width), nullable=False)
        table = table.append_column(ballast, pa.array([bytes(width)] * len(table), ballast.type))
    random_tables.write_randomly(rng, features, table, "t.parquet")
    try:
        wanted = pq.read_table("t.parquet", coerce_int96_timestamp_unit="us")
    except (OSError, pa.ArrowInvalid):  # pyarrow cannot read back a few of its own nested files
        schema = pq.ParquetFile("t.parquet", coerce_int96_timestamp_unit="us").schema_arrow
        wanted = table.cast(schema, safe=False)
    if not is_cut:
        return compare("t.parquet", wanted, times="micros")
    with little_memory():
        return compare("t.parquet", wanted, least_batches=3, times="micros")


def every_leaf(encoding):
    rng = random.Random(encoding)
    features = random_tables.Features(encodings=(encoding,), codecs=("snappy",))
    if encoding not in ("PLAIN", "DICTIONARY"):
        features = random_tables.Features(encodings=(*[encoding] * 99, "PLAIN"), codecs=("none",))
    columns = {}
    for index, kind in enumerate(features.leaf_types):
        values = random_tables._leaf_values(rng, kind)
        columns[f"c{index}"] = pa.array([next(values) if i % 7 else None for i in range(70)], kind)
    random_tables.write_randomly(rng, features, pa.table(columns), "t.parquet")
    wanted = pq.read_table("t.parquet", coerce_int96_timestamp_unit="us")
    return compare("t.parquet", wanted, times="micros")


# ---- The stored Arrow schema


def noted_table():
    """Types that the Parquet schema alone does not tell."""
    cents = [Decimal("-999.99"), None, Decimal("0.01")]
    json = ["{}", None, "[1]"]
    pair = pa.struct([("when", pa.timestamp("us", "Asia/Tokyo")), ("long", pa.duration("ms"))])
    pairs = pa.array([{"when": 1, "long": 2}, None, {}], pair)
    item = pa.field("element", pa.large_binary(), metadata={"unit": "none"})
    columns = {
        **{f"duration_{u}": ([-1, None, 2**40], pa.duration(u)) for u in ("s", "ms", "us", "ns")},
        "seconds": ([-1, None, 5], pa.timestamp("s", "Europe/Paris")),
        "offset": ([-1, None, 5], pa.timestamp("ns", "+05:30")),
        "time": ([0, None, 86399], pa.time32("s")),
        "date64": ([0, None, 86400000], pa.date64()),
        "large_string": (["é", None, ""], pa.large_string()),
        "large_list": ([[b"a", None], None, []], pa.large_list(item)),
        "decimal32": (cents, pa.decimal32(5, 2)),
        "decimal64": (cents, pa.decimal64(5, 2)),
        "decimal64_wide": (cents, pa.decimal64(18, 2)),
        "decimal256": (cents, pa.decimal256(5, 2)),
        "map": ([[("a", 1)], None, []], pa.map_(pa.large_string(), pa.duration("s"), True)),
        "pairs": ([[{"when": 1, "long": 2}], None, [None]], pa.list_(pair)),
        "uuid": ([bytes(range(16)), None, bytes(16)], pa.uuid()),
        "json": (json, pa.json_()),
        "large_json": (json, pa.json_(pa.large_string())),
        "bool8": ([1, None, 0], pa.bool8()),
    }
    table = pa.table({name: pa.array(*column) for name, column in columns.items()})
    opaque = pa.ExtensionArray.from_storage(pa.opaque(pair, "kind", "vendor"), pairs)
    tagged = pa.field("tagged", pa.int8(), metadata={"PARQUET:field_id": "7", "a": "", "b": "c"})
    table = table.append_column("opaque", opaque)
    table = table.append_column(tagged, pa.array([1, 2, 3], tagged.type))
    return table.replace_schema_metadata({"origin": "test"})


def metadata():
    schema = schema_of(written(noted_table()))
    holders = [schema, schema.field("tagged"), schema.field("large_list").type.value_field]
    pairs = [pair for holder in holders for pair in sorted(holder.metadata.items())]
    return b" ".join(map(b"=".join, pairs)).decode()


def field_id():
    schema = schema_of(written(noted_table(), store_schema=False))
    return schema.field("tagged").metadata[b"PARQUET:field_id"].decode()


def plain_forms():
    lists = [[1, 2], [3, None], [5, 6]]
    tensor = pa.fixed_shape_tensor(pa.int8(), [2])
    table = pa.table(
        {
            "dictionary": pa.array(["a", None, "a"], pa.large_string()).dictionary_encode(),
            "string_view": pa.array(["a" * 20, None, ""], pa.string_view()),
            "binary_view": pa.array([b"a", None, b""], pa.binary_view()),
            "fixed_list": pa.array(lists, pa.list_(pa.duration("s"), 2)),
            "list_view": pa.array(lists, pa.list_view(pa.int8())),
            "large_list_view": pa.array(lists, pa.large_list_view(pa.int8())),
            "tensor": pa.ExtensionArray.from_storage(tensor, pa.array(lists, tensor.storage_type)),
        }
    )
    return compare(written(table), notes=set()) or " | ".join(
        map(str, schema_of("t.parquet").types)
    )


def unusable_notes():
    """The type of a column of 64-bit integers, under each note."""
    table = pa.table({"a": [1]})
    good = note_of(pa.schema([("a", pa.duration("s"))]))
    notes = [
        good,
        base64.b64encode(base64.b64decode(good)[4:]),  # without the marker, as before Arrow 0.15
        b"",
        b"*" + good[1:],
        good[:40],
        note_of(pa.schema([("b", pa.duration("s"))])),
        note_of(pa.schema([("a", pa.duration("s")), ("b", pa.int8())])),
        note_of(pa.schema([("a", pa.uuid())])),
        note_of(pa.schema([("a", pa.large_list(pa.duration("s")))])),
    ]
    return " ".join(str(schema_of(with_note(table, note)).types[0]) for note in notes)


def damaged_notes():
    """Whatever byte of the note is changed, the schema is one that the file's values suit."""
    moments = pa.list_(pa.field("element", pa.timestamp("ms", "Asia/Tokyo"), metadata={"k": "v"}))
    table = pa.table({"a": pa.array([[1]], moments), "b": pa.array([1], pa.decimal32(3, 0))})
    message = table.schema.serialize().to_pybytes()
    good = base64.b64encode(message)
    with open(with_note(table, good), "rb") as file:
        whole = file.read()
    rng, seen = random.Random(1), set()
    for place, byte in enumerate(message):
        damaged = bytearray(message)
        damaged[place] = byte ^ rng.choice([1, 4, 0x40, 0x80, 0xFF])
        with open("t.parquet", "wb") as file:
            file.write(whole.replace(good, base64.b64encode(damaged)))
        moment, number = schema_of("t.parquet").types
        seen.add((moment.value_type.unit, number.precision, number.scale, number.bit_width))
    return " ".join(f"{unit}/{digits}.{scale}/{bits}" for unit, digits, scale, bits in sorted(seen))


def endless_note():
    """Both children of each field are one table, so 1 KB spells 2^40 fields."""
    #  root, the vtables of a Message, a Schema and a Field, and the Message and Schema themselves
    head = struct.pack("<I5Hxx4H8H", 40, 10, 12, 0, 4, 8, 8, 8, 0, 4, 16, 8, 0, 0, 0, 0, 0, 4)
    data = head + struct.pack("<iB3xI", 36, 1, 4) + struct.pack("<iI", 36, 4)
    for _ in range(40):
        data += struct.pack("<3I", 2, 8, 4)
        data += struct.pack("<iI", len(data) - 24, 4)
    data += bytes(4)
    note = base64.b64encode(struct.pack("<iI", -1, len(data)) + data)
    return schema_of(with_note(pa.table({"a": [1]}), note)).types[0]


# ---- Annotations and forms that pyarrow does not write


def _time(kind, unit, utc):
    return {"logicalType": {kind: {"isAdjustedToUTC": utc, "unit": {unit: {}}}}}


def _decimal(precision, scale, **element):
    return {"converted_type": pb.DECIMAL, "precision": precision, "scale": scale, **element}


def annotated():
    texts, numbers = [b"{}", None, b"1"], [0, None, 100]
    for name in ("UTF8", "ENUM", "JSON", "BSON"):
        yield name, leaf("a", BYTE_ARRAY, OPTIONAL, converted_type=getattr(pb, name)), texts
    for name in ("STRING", "ENUM", "JSON", "BSON", "GEOMETRY", "GEOGRAPHY"):
        yield f"logical-{name}", leaf("a", BYTE_ARRAY, OPTIONAL, logicalType={name: {}}), texts
    for name in "DATE TIME_MILLIS INT_8 INT_16 INT_32 UINT_8 UINT_16 UINT_32".split():
        yield name, leaf("a", INT32, OPTIONAL, converted_type=getattr(pb, name)), numbers
    for name in "TIME_MICROS TIMESTAMP_MILLIS TIMESTAMP_MICROS INT_64 UINT_64".split():
        yield name, leaf("a", INT64, OPTIONAL, converted_type=getattr(pb, name)), numbers
    yield "local-time", leaf("a", INT64, OPTIONAL, **_time("TIME", "NANOS", False)), numbers
    yield "unknown", leaf("a", INT32, OPTIONAL, logicalType={99: (12, {})}), numbers
    yield "always-null", leaf("a", INT32, OPTIONAL, logicalType={"UNKNOWN": {}}), [None] * 3
    yield "INTERVAL", leaf("a", FIXED, type_length=12, converted_type=pb.INTERVAL), [b"abc" * 4]
    yield "UUID", leaf("a", FIXED, type_length=16, logicalType={"UUID": {}}), [b"abcd" * 4]
    yield "FLOAT16", leaf("a", FIXED, type_length=2, logicalType={"FLOAT16": {}}), [b"\1\x7e"]
    yield "INT96", leaf("a", pb.INT96, OPTIONAL), [(1, 2440588), None, (86399 * 10**9, 2400000)]
    signed = [b"\x80", None, b"\x7f\xff", b"\xff" * 16, b"\x01" + bytes(14)]
    yield "decimal-bytes", leaf("a", BYTE_ARRAY, OPTIONAL, **_decimal(38, 3)), signed
    yield "decimal-bytes-256", leaf("a", BYTE_ARRAY, OPTIONAL, **_decimal(76, 0)), signed


def old_forms():
    def listed(repeated, annotation=pb.LIST):
        return group("a", [repeated], OPTIONAL, converted_type=annotation)

    x, y = leaf("x", INT32), leaf("y", BYTE_ARRAY, OPTIONAL, converted_type=pb.UTF8)
    singles, pairs = [([(1,), (2,)],), None, ([],)], [([(1, "a"), (2, None)],), None, ([],)]
    yield "bare-leaf", leaf("a", INT32, REPEATED), [[1, 2], [], [3]]
    yield "bare-group", group("a", [x, y], REPEATED), [[(1, "a"), (2, None)], []]
    yield "two-levels", listed(leaf("x", INT32, REPEATED)), [([1, 2],), None, ([],)]
    yield "two-fields", listed(group("e", [x, y], REPEATED)), pairs
    for name in ("array", "a_tuple", "bag"):
        yield name, listed(group(name, [x], REPEATED)), singles
    inner = [([([1, 2],), ([],)],), None]
    repeated = [leaf("array", INT32, REPEATED)]
    yield "list-of-lists", listed(group("array", repeated, REPEATED, converted_type=pb.LIST)), inner
    yield "repeated-in-repeated", listed(group("e", repeated, REPEATED)), inner
    yield "map", listed(group("m", [x, y], REPEATED), pb.MAP), pairs
    yield "map-key-value", listed(group("m", [x, y], REPEATED), pb.MAP_KEY_VALUE), pairs
    yield "map-without-values", listed(group("m", [x], REPEATED), pb.MAP), singles
    parts = [leaf("metadata", BYTE_ARRAY), leaf("value", BYTE_ARRAY)]
    variant = group("a", parts, OPTIONAL, logicalType={"VARIANT": {}})
    yield "VARIANT", variant, [(b"\1\0\0", b"\0"), None]


def by_bytes(column, values, wanted=None, **options):
    records.write("t", column, values)
    if wanted is not None:
        field = pa.field("a", wanted.type, column.element["repetition_type"] == OPTIONAL)
        wanted = pa.table([wanted], pa.schema([field]))
        options["columns"] = ["a"]
    return compare("t.parquet", wanted, **options)


def beyond_pyarrow():
    """Files that pyarrow refuses or misreads, and what they give."""
    entry = group("m", [leaf("k", INT32, OPTIONAL), leaf("v", INT32)], REPEATED)
    kind = pa.struct([("k", pa.int32()), pa.field("v", pa.int32(), False)])
    yield (
        "optional-keys",
        group("a", [entry], OPTIONAL, converted_type=pb.MAP),
        [([(1, 2), (None, 3)],), None],
        pa.array([[(1, 2), (None, 3)], None], pa.list_(pa.field("m", kind, False))),
    )
    yield "narrow-int64", leaf("a", INT64, converted_type=pb.INT_8), [2**40], pa.array([2**40])
    micros = pa.array([5], pa.time64("us"))
    yield "time-in-int32", leaf("a", INT32, converted_type=pb.TIME_MICROS), [5], micros
    wide = pa.array([Decimal("-1.5")], pa.decimal128(38, 1))
    yield "no-precision", leaf("a", INT32, **_decimal(0, 1)), [-15], wide
    fixed = leaf("a", FIXED, type_length=2, converted_type=pb.UTF8)
    yield "fixed-string", fixed, [b"ab"], pa.array([b"ab"], pa.binary(2))


def int96_units():
    records.write("t", leaf("a", pb.INT96, OPTIONAL), [(10**9, 2440588), None, (0, 5373484)])
    units = {"seconds": "s", "millis": "ms", "micros": "us"}
    return "".join(
        compare("t.parquet", pq.read_table("t.parquet", coerce_int96_timestamp_unit=u), times=name)
        for name, u in units.items()
    )


def wide_timestamps():
    def read(ticks, wanted, unit, **options):
        nanos = {"TIMESTAMP": {"isAdjustedToUTC": False, "unit": {"NANOS": {}}}}
        column = leaf("a", FIXED, OPTIONAL, type_length=12, logicalType=nanos)
        cells = [*(tick.to_bytes(12, "little", signed=True) for tick in ticks), None]
        pb.write_column("t.parquet", column, [pb.flat_page(column, cells)])
        table = pa.table({"a": pa.array([*wanted, None], pa.timestamp(unit))})
        return compare("t.parquet", table, **options)

    near, far = [-(2**63), -1, 2**63 - 1], [-(10**20) - 1, -1, 10**20 + 999]
    return read(near, near, "ns") + read(far, [n // 1000 for n in far], "us", times="micros")


def options_of_values():
    table = pa.table(
        {
            "bytes": [b"a", None],
            "large": pa.array([b"b", b""], pa.large_binary()),
            "inner": [[b"c"], []],
            "fixed": pa.array([b"d", None], pa.binary(1)),
            "price": [Decimal("1.5"), None],
            "moment": pa.array([1, 2], pa.timestamp("ms")),
        }
    )
    texts = [pa.string(), pa.large_string(), pa.list_(pa.string())]
    schema = pa.schema(zip(table.column_names, texts + table.schema.types[3:], strict=True))
    options = {"binary_as_text": True, "decimals": "text", "times": "nanos"}
    return compare(written(table), table.cast(schema), **options)


def odd_names():
    names = ["", "a", "a", "A", "é"]
    path = written(pa.table([[i] for i in range(len(names))], names))
    return compare(path, pq.ParquetFile(path).read())


def mended_names():
    inner = group(b"s\xff", [leaf(b"x\0\xc3", INT32)])
    records.write("t", inner, [(1,)])
    field = schema_of("t.parquet").field(0)
    return f"{field.name} {field.type.field(0).name}".replace("\ufffd", "?")


def empty_file(has_row_group):
    table = noted_table().slice(0, 0)
    with pq.ParquetWriter("t.parquet", table.schema) as writer:
        if has_row_group:
            writer.write_table(table)
    return compare("t.parquet")


def comparison_notices():
    def column(values, kind=None, name="a", nullable=True):
        array = pa.array(values, kind)
        return pa.table([array], pa.schema([pa.field(name, array.type, nullable)]))

    nan, entries = float("nan"), pa.map_(pa.int8(), pa.int8())
    pairs = [
        (column([[nan]]), column([[nan]])),
        (column([[0.0]]), column([[-0.0]])),
        (column([[1], []]), column([[], [1]])),
        (column([{"x": None}, {"x": 1}]), column([None, {"x": 1}])),
        (column([[(1, 2)]], entries), column([[(1, 3)]], entries)),
        (column([1]), column([1], pa.int8())),
        (column([1]), column([1], name="b")),
        (column([1]), column([1], nullable=False)),
        (column([1]), column([1, 1])),
        (column([1, 2]), pa.concat_tables([column([1]), column([3])])),
    ]
    return " ".join(str(int(bool(difference(*pair)))) for pair in pairs)


def main(seed_count):
    for seed in range(seed_count):
        report(f"same-seed-{seed}", random_case, seed)
    for encoding in random_tables.Features().encodings:
        report(f"same-{encoding}", every_leaf, encoding)
    report("same-noted", compare, written(noted_table()))
    report("same-as-integers", compare, written(noted_table(), store_decimal_as_integer=True))
    report("same-not-noted", compare, written(noted_table(), store_schema=False))
    report("same-old-names", compare, written(noted_table(), use_compliant_nested_type=False))
    for name, *case in (*annotated(), *old_forms(), *beyond_pyarrow()):
        report(f"same-{name}", by_bytes, *case)
    report("same-int96-units", int96_units)
    report("same-wide-timestamps", wide_timestamps)
    report("same-with-options", options_of_values)
    report("same-odd-names", odd_names)
    report("mended_names", mended_names)
    report("same-no-row-group", empty_file, False)
    report("same-empty-row-group", empty_file, True)
    for case in (metadata, field_id, plain_forms, unusable_notes, damaged_notes, endless_note):
        report(case.__name__, case)
    report("comparison_notices", comparison_notices)
