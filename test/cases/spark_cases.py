"""Files for spark.test, with dates and timestamps in Spark's hybrid calendar. What they should
read as is worked out here through years, months and days, with Python's datetime."""

import datetime
import random
import struct
from collections.abc import Callable, Sequence
from typing import Any

import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
from expected import Cases, sql_columns
from pruning_cases import write_indexed

DAY = 86400 * 10**6  # in microseconds
JULIAN_1970 = 2440588
SPARK_2 = {"version": "2.4.6"}
LEAP_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
JULIAN_CYCLE = [  # four years from a leap year on
    (year, month, day)
    for year in range(4)
    for month, length in enumerate(LEAP_MONTHS, 1)
    for day in range(1, length + 1)
    if year == 0 or (month, day) != (2, 29)
]
JULIAN_YEAR_0 = -719164 - 366  # Spark's RebaseDateTime gives the first for 0001-01-01


def julian(year: int, month: int, day: int) -> int:
    """The days since 1970 of a date in the Julian calendar."""
    return JULIAN_YEAR_0 + year // 4 * 1461 + JULIAN_CYCLE.index((year % 4, month, day))


def rebased_day(stored: int) -> int:
    if stored >= (datetime.date(1582, 10, 15) - datetime.date(1970, 1, 1)).days:
        return stored
    cycles, place = divmod(stored - JULIAN_YEAR_0, 1461)
    year, month, day = JULIAN_CYCLE[place]
    eras, year = divmod(cycles * 4 + year - 2000, 400)
    first = datetime.date(2000 + year, month, 1) - datetime.date(1970, 1, 1)
    return eras * 146097 + first.days + day - 1


def rebased(count: int, per_day: int = DAY) -> int:
    day, rest = divmod(count, per_day)
    return rebased_day(day) * per_day + rest


def footer_keys(keys: dict[str, Any]) -> dict[str, Any]:
    pairs = [{"key": f"org.apache.spark.{key}", "value": value} for key, value in keys.items()]
    return {"key_value_metadata": pairs}


def write(name: str, table: pa.Table, keys: dict[str, str] = SPARK_2, **options: Any) -> None:
    with pq.ParquetWriter(f"{name}.parquet", table.schema, store_schema=False, **options) as writer:
        writer.write_table(table, row_group_size=options.get("write_batch_size"))
        writer.add_key_value_metadata({f"org.apache.spark.{k}": v for k, v in keys.items()})


def flat(micros: Sequence[int | None]) -> dict[str, pa.Array]:
    def column(divisor: int, kind: pa.DataType) -> pa.Array:
        return pa.array([None if count is None else count // divisor for count in micros], kind)

    return {
        "day": column(DAY, pa.date32()),
        "ms": column(1000, pa.timestamp("ms", "UTC")),
        "us": column(1, pa.timestamp("us", "UTC")),
    }


def nested(micros: Sequence[int | None]) -> pa.Table:
    """The flat columns, and the same values in a list, a map and a list of structs."""
    columns = flat(micros)
    starts = pa.array([i - i % 3 for i in range(len(micros))] + [len(micros)], pa.int32())
    keys = flat([count or 0 for count in micros])["day"]
    structs = pa.StructArray.from_arrays(list(columns.values()), list(columns))
    return pa.table(
        columns
        | {
            "list": pa.ListArray.from_arrays(starts, columns["ms"]),
            "map": pa.MapArray.from_arrays(starts, keys, columns["us"]),
            "structs": pa.ListArray.from_arrays(starts, structs),
        }
    )


def moments(count: int, first_year: int) -> list[int | None]:
    """Whole seconds around each century's leap day and the reform, others at random, and nulls."""
    rng = random.Random(1582)
    centres = [julian(year, 2, 29) for year in range(first_year, 1800, 100)] + [julian(1582, 10, 4)]
    days = [centre + step for centre in centres for step in range(-2, 3)]
    found = [day * DAY + second * 10**6 for day in days for second in (0, 86399)]
    found += [rng.randrange(days[0] * 86400, 10**9) * 10**6 for _ in range(count)]
    return [None if rng.random() < 0.05 and i >= 2 * len(days) else m for i, m in enumerate(found)]


def each_rebased(micros: Sequence[int | None]) -> list[int | None]:
    return [None if count is None else rebased(count) for count in micros]


LAYOUTS: dict[str, dict[str, Any]] = {
    "dictionary": {},
    "fallback": {"dictionary_pagesize_limit": 64, "max_rows_per_page": 100},
    "plain": {"use_dictionary": False, "data_page_version": "2.0", "compression": "none"},
    "delta": {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"},
    "split": {"use_dictionary": False, "column_encoding": "BYTE_STREAM_SPLIT"},
    "int96-dictionary": {"use_deprecated_int96_timestamps": True},
    "int96-plain": {"use_deprecated_int96_timestamps": True, "use_dictionary": False},
}


def write_layouts(cases: Cases) -> None:
    micros = moments(400, -1200)
    for name, options in LAYOUTS.items():
        write(name, nested(micros), **options)
        cases.expect_table(name, nested(each_rebased(micros)))
    micros = moments(30000, 0)
    write("cut-pages", pa.table(flat(micros)), use_dictionary=False)
    cases.expect_table("cut-pages", pa.table(flat(each_rebased(micros))))


def int96(micros: int, odd_nanos: int = 0) -> tuple[int, int]:
    day, rest = divmod(micros, DAY)
    return rest * 1000 + odd_nanos, day + JULIAN_1970


def write_values(name: str, column: pb.Node, cells: Sequence[Any]) -> None:
    pages = [pb.flat_page(column, cells)]
    pb.write_column(f"{name}.parquet", column, pages, footer=footer_keys(SPARK_2))


def write_extremes(cases: Cases) -> None:
    """Each type's whole range, and fractions, read as integers."""

    def case(name: str, column: pb.Node, cells: Sequence[Any], unit: str, want: list[int]) -> None:
        write_values(name, column, cells)
        cases.expect_rows(name, {"a": want}, options=f"times={unit}", confirm=False)

    rng = random.Random(4)
    reform = julian(1582, 10, 5)
    days = [-(2**31), 2**31 - 1, *(rng.randrange(-(2**31), 0) for _ in range(200))]
    column = pb.leaf("a", pb.INT32, converted_type=pb.DATE)
    case("far-days", column, days, "seconds", [rebased_day(day) * 86400 for day in days])
    for unit, kind, per_day in [
        ("millis", pb.TIMESTAMP_MILLIS, DAY // 1000),
        ("micros", pb.TIMESTAMP_MICROS, DAY),
    ]:
        counts = [-(2**63), 2**63 - 1, reform * per_day - 1, reform * per_day]
        counts += [-rng.getrandbits(rng.randrange(40, 64)) for _ in range(200)]
        column = pb.leaf("a", pb.INT64, converted_type=kind)
        case(f"far-{unit}", column, counts, unit, [rebased(count, per_day) for count in counts])

    # Before Julian day 0, Spark stores negative nanoseconds.
    cells = [*map(int96, counts), (-1000, -5)]
    counts.append((-5 - JULIAN_1970) * DAY - 1)
    case("far-int96", pb.leaf("a", pb.INT96), cells, "micros", [*map(rebased, counts)])
    write_values("nanos", pb.leaf("a", pb.INT96), [int96(julian(1001, 1, 1) * DAY + 5, 7)])


def write_published() -> None:
    """Counts from the comments, tables and tests of Spark's RebaseDateTime."""
    days = [-719164, -682946, -682945, -354221, -141704, -141428, -141427, julian(-44, 3, 5)]
    write_values("published-days", pb.leaf("a", pb.INT32, converted_type=pb.DATE), days)
    leap = julian(1000, 2, 29) * DAY + 3723123456
    column = pb.leaf("a", pb.INT64, converted_type=pb.TIMESTAMP_MICROS)
    write_values("published-micros", column, [-12243196799876544, leap])


def write_footers() -> None:
    """keys-NAME.parquet: the count of the Julian 1001-01-01 in each type, under these keys."""

    def timestamp(name: str, is_utc: bool, unit: str, physical: int = pb.INT64) -> pb.Node:
        kind = {"TIMESTAMP": {"isAdjustedToUTC": is_utc, "unit": {unit: {}}}}
        return pb.leaf(name, physical, logicalType=kind, type_length=12)

    day = julian(1001, 1, 1)
    wide = (day * DAY).to_bytes(12, "little", signed=True)
    cells = [
        (pb.leaf("day", pb.INT32, converted_type=pb.DATE), day),
        (timestamp("utc", True, "MICROS"), day * DAY),
        (pb.leaf("int96", pb.INT96), int96(day * DAY)),
        (timestamp("local", False, "MICROS"), day * DAY),
        (timestamp("wide", True, "MICROS", pb.FIXED_LEN_BYTE_ARRAY), wide),
        (timestamp("nanos", True, "NANOS"), day * DAY),
        (pb.leaf("number", pb.INT32), day),
    ]
    group = pb.RowGroup([pb.Chunk([pb.flat_page(column, [cell])]) for column, cell in cells])
    both = {"legacyDateTime": "", "legacyINT96": ""}
    for name, keys in {
        "none": {},
        "no-version": {**both, "sql.parquet.row.metadata": "{}"},
        "2.4": SPARK_2,
        "3.0": {"version": "3.0.0"},
        "3.0-legacy": {"version": "3.0.1-amzn-0", "legacyDateTime": ""},
        "3.1": {"version": "3.1.0"},
        "3.2-dates": {"version": "3.2.0", "legacyDateTime": ""},
        "3.2-int96": {"version": "3.2.0", "legacyINT96": ""},
        "4.0-both": {"version": "4.0.0", **both, "timeZone": "UTC"},
        "no-values": {"version": "4.0.0", **dict.fromkeys(both)},
    }.items():
        pb.write(f"keys-{name}.parquet", [c for c, _ in cells], [group], footer_keys(keys))


def write_statistics() -> None:
    """bounds-NAME.parquet: one row, the Julian 1001-01-01, under true, odd and false statistics."""
    old, new = (struct.pack("<i", day) for day in (julian(1001, 1, 1), 0))
    for name, (writer, statistics) in {
        "both": ("parquet-mr", {"min_value": old, "max_value": new}),
        "legacy": ("parquet-mr", {"min": old, "max": old}),
        "only-max": ("parquet-mr", {"max_value": old}),
        "short": ("parquet-mr", {"min_value": new[:2], "max_value": new}),
        "reversed": ("parquet-mr", {"min_value": new, "max_value": old}),
        "modern": ("parquet-mr", {"min_value": new, "max_value": new}),
        "false": ("fastparquet-python", {"min_value": new, "max_value": new}),
    }.items():
        column = pb.leaf("a", pb.INT32, converted_type=pb.DATE)
        footer = footer_keys(SPARK_2) | {
            "created_by": f"{writer} version 1.10.1",
            "column_orders": [{"TYPE_ORDER": {}}],
        }
        fields = {"statistics": statistics, "encodings": [pb.RLE_DICTIONARY]}
        pages = [pb.data_page(old, 1)]
        pb.write_column(f"bounds-{name}.parquet", column, pages, fields=fields, footer=footer)


def write_pruned(cases: Cases) -> None:
    """Every fifth hour around two leap days and the reform. Bounds, pages and Bloom filters each
    have a file in which only they can prune, and zones start and end on each of those days."""
    centres = [julian(1000, 2, 29), julian(1200, 2, 29), julian(1582, 10, 4)]
    micros = [day * DAY + hour * 3600 * 10**6 for day in centres for hour in range(-50, 70, 5)]
    filters = {name: {"ndv": 10, "fpp": 1e-6} for name in flat([])}
    layouts: dict[str, dict[str, Any]] = {
        "groups": {"write_batch_size": 4},
        "pages": {"max_rows_per_page": 4, "write_page_index": True, "use_dictionary": False},
        "bloom": {
            "write_batch_size": 4,
            "write_statistics": False,
            "bloom_filter_options": filters,
        },
    }
    for name, options in layouts.items():
        write(f"pruned-{name}", pa.table(flat(micros)), **options)
        cases.expect_table(f"pruned-{name}", pa.table(flat(each_rebased(micros))))


def write_ordered_int96(name: str, cell: Callable[[int], Any], footer: dict[str, Any]) -> None:
    """1,500 rising INT96 values in 3 pages, with true statistics and a page index."""

    def stored(row: int) -> bytes:
        return pb.plain(pb.INT96, [cell(row)])

    change = {
        "column": pb.leaf("a", pb.INT96, pb.OPTIONAL),
        "cell": cell,
        "mins": [stored(row) for row in (0, 500, 1000)],
        "maxes": [stored(row) for row in (499, 999, 1499)],
        "statistics": {"min_value": stored(0), "max_value": stored(1499), "null_count": 0},
        "footer": {"column_orders": [{"INT96_TIMESTAMP_ORDER": {}}]} | footer,
    }
    write_indexed(name, change)


def write_pruned_int96(cases: Cases) -> None:
    """Its first page starts at noon on a Julian leap day, and ends on the next morning."""
    micros = [julian(1000, 2, 29) * DAY + DAY // 2 + row * 150 * 10**6 for row in range(1500)]
    write_ordered_int96("pruned-int96", lambda row: int96(micros[row]), footer_keys(SPARK_2))
    wanted = sql_columns(pa.table({"a": flat(each_rebased(micros))["us"]}))
    cases.expect_rows("pruned-int96", wanted, confirm=False)


def write_cases() -> None:
    with Cases() as cases:
        write_layouts(cases)
        write_extremes(cases)
        write_pruned(cases)
        write_pruned_int96(cases)
    write_published()
    write_footers()
    write_statistics()
