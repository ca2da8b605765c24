"""Files for values.test: each flat type at its edges and at seeded random points, under each
option. The expected values come from Python's integers, decimal, datetime, struct and uuid."""

import json
import math
import random
import struct
import uuid
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
from expected import Cases, date_text, time_text, timestamp_text
from parquet_bytes import BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY, INT32, INT64, INT96, OPTIONAL

UNITS = {"seconds": 10**9, "millis": 10**6, "micros": 10**3, "nanos": 1}  # in nanoseconds
ARROW_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
DAY = 86400 * 10**9


def write(name: str, physical: int, stored: Sequence[Any], **element: Any) -> str:
    """NAME.parquet: the column v, with these values and then a null."""
    column = pb.leaf("v", physical, OPTIONAL, **element)
    pb.write_column(f"{name}.parquet", column, [pb.flat_page(column, [*stored, None])])
    return f"{name}.parquet"


def expect(cases: Cases, name: str, file: str, values: Sequence[Any], options: str = "") -> None:
    cases.expect_rows(name, {"v": [*values, None]}, file=file, options=options, confirm=False)


def fits(number: int, bits: int = 64) -> bool:
    return -(2 ** (bits - 1)) <= number < 2 ** (bits - 1)


def spread(rng: random.Random, bits: int, count: int) -> list[int]:
    """Signed numbers of every length up to `bits`, with the extremes."""
    top = 2 ** (bits - 1)
    numbers = [rng.getrandbits(rng.randrange(1, bits)) * rng.choice([1, -1]) for _ in range(count)]
    return [0, 1, -1, top - 1, -top, *numbers]


# ---- Decimals


def twos_complement(number: int, size: int) -> bytes:
    return number.to_bytes(size, "big", signed=True)


def hard_decimals(rng: random.Random, bits: int, scale: int) -> list[int]:
    """Unscaled numbers at the edges of words and digits, and on and beside the midpoints between
    doubles, where rounding twice gives the wrong one."""
    centres = [2**53, 2**63, 2**64, 2**127, 2**128, 10**19, 10**38, 10**scale]
    for _ in range(40):
        midpoint = (2**53 | rng.getrandbits(53) | 1) * 10**scale
        centres.append((midpoint << bits) >> (midpoint.bit_length() + rng.randrange(1, bits // 2)))
    near = [sign * (centre + step) for centre in centres for step in (-1, 0, 1) for sign in (1, -1)]
    return [number for number in near if fits(number, bits)] + spread(rng, bits, 100)


def expect_decimals(cases: Cases, name: str, file: str, numbers: Sequence[int], scale: int) -> None:
    is_far_below = min(numbers) < -(2**63)
    whole = [number if fits(number) and not is_far_below else str(number) for number in numbers]
    # Python's division of integers is correctly rounded.
    reals = [number / 10**scale for number in numbers] if scale else whole
    texts = [format(Decimal(f"{number}e-{scale}"), "f") for number in numbers]
    is_large = scale > 0 and max(map(abs, numbers)) >= 10 ** (13 + scale)
    expect(cases, name, file, texts if is_large else reals)
    expect(cases, f"{name}-real", file, reals, "decimals=real")
    expect(cases, f"{name}-text", file, texts, "decimals=text")
    expect(cases, f"{name}-unscaled", file, whole, "decimals=unscaled")


def decimal_cases(cases: Cases, rng: random.Random) -> None:
    layouts = [(INT32, 4, scale) for scale in (0, 2, 9)]
    layouts += [(INT64, 8, scale) for scale in (0, 1, 4, 18)]
    layouts += [(FIXED_LEN_BYTE_ARRAY, 16, scale) for scale in (0, 2, 22, 23, 27, 28, 38)]
    layouts += [(FIXED_LEN_BYTE_ARRAY, size, 2) for size in (1, 3, 7, 8, 9, 17, 32)]
    layouts += [(BYTE_ARRAY, 40, 0), (BYTE_ARRAY, 40, 30), (BYTE_ARRAY, 16, 330)]
    layouts += [(BYTE_ARRAY, 416, 1000)]
    for physical, size, scale in layouts:
        numbers = hard_decimals(rng, size * 8, scale)
        stored: list[Any] = numbers
        if physical == FIXED_LEN_BYTE_ARRAY:
            stored = [twos_complement(number, size) for number in numbers]
        elif physical == BYTE_ARRAY:  # as short as can be, or padded with the sign
            pads = [0, 0, 0, 1, 8, 500]
            stored = [
                twos_complement(n, n.bit_length() // 8 + 1 + rng.choice(pads)) for n in numbers
            ]
        name = f"decimal-{physical}-{size}-{scale}"
        precision = max(scale, int((size * 8 - 1) * math.log10(2)))
        annotation = {"DECIMAL": {"scale": scale, "precision": precision}}
        file = write(name, physical, stored, type_length=size, logicalType=annotation)
        expect_decimals(cases, name, file, numbers, scale)

    legacy = {"converted_type": pb.DECIMAL, "precision": 1000, "scale": 2}
    file = write("decimal-legacy", BYTE_ARRAY, [b"", b"\x80", b"\x30\x39"], **legacy)
    expect_decimals(cases, "decimal-legacy", file, [0, -128, 12345], 2)

    file = write("decimal-past-real", BYTE_ARRAY, [twos_complement(10**400, 200)], **legacy)
    cases.expect_error(
        "decimal-past-real", "*too large for a REAL: use decimals=text", options="decimals=real"
    )
    expect(cases, "decimal-past-real-text", file, ["1" + "0" * 398 + ".00"], "decimals=text")
    for name, number in {"long": 2 ** (416 * 8), "long-negative": -(2 ** (416 * 8))}.items():
        write(f"decimal-{name}", BYTE_ARRAY, [twos_complement(number, 417)], **legacy)
        cases.expect_error(f"decimal-{name}", "*a decimal is too long*", options="decimals=text")
    for scale in (-1, 1001):
        write(f"scale{scale}", INT32, [1], converted_type=pb.DECIMAL, precision=9, scale=scale)
        cases.expect_error(f"scale{scale}", '*"v"*its decimal scale is not between 0 and 1000')


# ---- Times


def expect_times(
    cases: Cases,
    name: str,
    make: Callable[[str, Sequence[Any]], str],
    stored: Sequence[Any],
    nanos: Sequence[int],
    texts: Sequence[str],
) -> None:
    """The texts, and the count in each unit. The nearest value that does not fit is an error."""
    expect(cases, name, make(name, stored), texts)
    for unit, size in UNITS.items():
        case, options = f"{name}-as-{unit}", f"times={unit}"
        good = [i for i, moment in enumerate(nanos) if fits(moment // size)]
        file = make(case, [stored[i] for i in good])
        expect(cases, case, file, [nanos[i] // size for i in good], options)
        for side, sign in {"late": 1, "early": -1}.items():
            bad = [i for i, t in enumerate(nanos) if t * sign > 0 and not fits(t // size)]
            if bad:
                nearest = min(bad, key=lambda i: abs(nanos[i]))
                make(f"{case}-{side}", [stored[nearest]])
                error = f"*{texts[nearest]} overflows a 64-bit integer with {options}*"
                cases.expect_error(f"{case}-{side}", error, options=options)


def maker(physical: int, **element: Any) -> Callable[[str, Sequence[Any]], str]:
    return lambda name, stored: write(name, physical, stored, **element)


def signed_time_text(ticks: int, unit: str) -> str:
    return ("-" if ticks < 0 else "") + time_text(abs(ticks), unit)


def time_cases(cases: Cases, rng: random.Random) -> None:
    # Around the start of year 0, 1900 and 2000, the ends of nanoseconds, and the end of 9999.
    starts = (-719530, -25570, 10955, -106760, 106740, 2932890)
    days = [start + step for start in starts for step in range(800)] + spread(rng, 32, 1000)
    make = maker(INT32, logicalType={"DATE": {}})
    expect_times(cases, "date", make, days, [d * DAY for d in days], [date_text(d) for d in days])

    for unit, short in ARROW_UNITS.items():
        size = UNITS[unit]
        detail = {"isAdjustedToUTC": unit == "micros", "unit": {unit.upper(): {}}}
        ticks = spread(rng, 64, 500) + [n * 10**k for n in (7, -7, 86400) for k in range(12)]
        ticks += [s * (2**63 // 10**k + d) for s in (1, -1) for k in (3, 6) for d in (0, 1)]
        make = maker(INT64, logicalType={"TIMESTAMP": detail})
        texts = [timestamp_text(tick, short) for tick in ticks]
        expect_times(cases, f"timestamp-{unit}", make, ticks, [t * size for t in ticks], texts)

        farthest = 2**63 * (10**9 // size)
        ticks += [tick // 3 * (10**9 // size) + 1 for tick in ticks] + [farthest - 1, -farthest]
        wide = [tick.to_bytes(12, "little", signed=True) for tick in [*ticks, farthest]]
        make = maker(FIXED_LEN_BYTE_ARRAY, type_length=12, logicalType={"TIMESTAMP": detail})
        texts = [timestamp_text(tick, short) for tick in ticks]
        expect_times(cases, f"wide-{unit}", make, wide[:-1], [t * size for t in ticks], texts)
        make(f"wide-{unit}-far", wide[-1:])
        cases.expect_error(f"wide-{unit}-far", "*a timestamp is more than 2^63 seconds from 1970")

        physical, bits = (INT32, 32) if unit == "millis" else (INT64, 64)
        ticks = spread(rng, bits, 300) + [DAY // size - 1, DAY // size, -(10**9) // size]
        make = maker(physical, logicalType={"TIME": detail})
        texts = [signed_time_text(tick, short) for tick in ticks]
        expect_times(cases, f"time-{unit}", make, ticks, [t * size for t in ticks], texts)

    stored = [(rng.randrange(DAY), rng.randrange(1721426, 5373485)) for _ in range(300)]
    stored += zip(spread(rng, 64, 200), spread(rng, 32, 200), strict=True)
    stored += [(0, 2440588), (-1, 2440588), (DAY, 2440587)]
    nanos = []
    for nanosecond, day in stored:
        micros, rest = divmod((day - 2440588) * DAY + nanosecond, 1000)
        nanos.append(((micros + 2**63) % 2**64 - 2**63) * 1000 + rest)
    expect_times(
        cases, "int96", maker(INT96), stored, nanos, [timestamp_text(n, "ns") for n in nanos]
    )


# ---- The rest


def real_cases(cases: Cases, rng: random.Random) -> None:
    def reals(code: str, stored: Sequence[bytes]) -> list[float | None]:
        numbers = [struct.unpack(code, value)[0] for value in stored]
        return [None if math.isnan(number) else number for number in numbers]

    halves = [struct.pack("<H", bits) for bits in range(65536)]
    file = write("half", FIXED_LEN_BYTE_ARRAY, halves, type_length=2, logicalType={"FLOAT16": {}})
    expect(cases, "every-float16", file, reals("<e", halves))
    for physical, code in ((pb.FLOAT, "<f"), (pb.DOUBLE, "<d")):
        edges = (0.0, -0.0, 0.1, 1e-45, 5e-324, math.inf, -math.inf, math.nan)
        stored = [struct.pack(code, edge) for edge in edges]
        stored += [rng.randbytes(struct.calcsize(code)) for _ in range(500)]
        file = write(f"real-{physical}", physical, [struct.unpack(code, v)[0] for v in stored])
        expect(cases, f"real-{physical}", file, reals(code, stored))


def fixed(size: int, annotation: str | None = None, **element: Any) -> dict[str, Any]:
    return {"type_length": size, "logicalType": annotation and {annotation: {}}, **element}


def annotation_cases(cases: Cases, rng: random.Random) -> None:
    def check(
        name: str,
        physical: int,
        element: dict[str, Any],
        stored: Any,
        values: Any,
        options: str = "",
    ) -> None:
        expect(cases, name, write(name, physical, stored, **element), values, options)

    def legacy(converted_type: int) -> dict[str, Any]:
        return {"converted_type": converted_type}

    ids = [bytes(16), b"\xff" * 16, *(rng.randbytes(16) for _ in range(20))]
    check(
        "uuid", FIXED_LEN_BYTE_ARRAY, fixed(16, "UUID"), ids, [str(uuid.UUID(bytes=i)) for i in ids]
    )
    spans = [(0, 0, 0), (14, 3, 86399999), (2**32 - 1,) * 3]
    texts = [
        json.dumps({"months": m, "days": d, "millis": s}).replace(" ", "") for m, d, s in spans
    ]
    stored = [struct.pack("<3I", *span) for span in spans]
    check("interval", FIXED_LEN_BYTE_ARRAY, fixed(12, converted_type=pb.INTERVAL), stored, texts)

    check("uint8", INT32, legacy(pb.UINT_8), [0, 255, -1, -128], [0, 255, 255, 128])
    check("uint16", INT32, legacy(pb.UINT_16), [65535, -1], [65535, 65535])
    check("uint32", INT32, legacy(pb.UINT_32), [7, -1, -(2**31)], [7, 2**32 - 1, 2**31])
    values = [2**63 - 1, str(2**63), str(2**64 - 1)]
    check("uint64", INT64, legacy(pb.UINT_64), [2**63 - 1, -(2**63), -1], values)
    check("int8", INT32, legacy(pb.INT_8), [-128, 127], [-128, 127])
    check("int64", INT64, legacy(pb.INT_64), [-(2**63)], [-(2**63)])
    check("legacy-date", INT32, legacy(pb.DATE), [-1], ["1969-12-31"])
    check("legacy-time-ms", INT32, legacy(pb.TIME_MILLIS), [1500], ["00:00:01.5"])
    check("legacy-time-us", INT64, legacy(pb.TIME_MICROS), [1500], ["00:00:00.0015"])
    check("legacy-stamp-ms", INT64, legacy(pb.TIMESTAMP_MILLIS), [-1], ["1969-12-31 23:59:59.999"])
    check(
        "legacy-stamp-us", INT64, legacy(pb.TIMESTAMP_MICROS), [10], ["1970-01-01 00:00:00.00001"]
    )
    check("always-null", INT32, {"logicalType": {"UNKNOWN": {}}}, [5], [None])

    raw, text = [b"", b"a\0b", "é".encode()], ["", "a\0b", "é"]
    unknown = {"logicalType": {99: (pb.thrift.STRUCT, {})}}
    as_text = "binary_as_text=yes"
    for name in ("STRING", "ENUM", "JSON"):
        check(f"text-{name}", BYTE_ARRAY, {"logicalType": {name: {}}}, raw, text)
    for number in (pb.UTF8, pb.ENUM, pb.JSON):
        check(f"text-{number}", BYTE_ARRAY, legacy(number), raw, text)
    for name in ("BSON", "GEOMETRY", "GEOGRAPHY"):
        check(f"blob-{name}", BYTE_ARRAY, {"logicalType": {name: {}}}, raw, raw, as_text)
    check("blob", BYTE_ARRAY, {}, raw, raw)
    check("blob-as-text", BYTE_ARRAY, {}, raw, text, as_text)
    check("fixed-blob", FIXED_LEN_BYTE_ARRAY, fixed(2), [b"ab"], [b"ab"], as_text)
    check("fixed-text", FIXED_LEN_BYTE_ARRAY, fixed(2, "STRING"), [b"ab"], ["ab"])

    # An annotation that is unknown, or does not suit the type, leaves the stored value.
    check("unknown-on-bytes", BYTE_ARRAY, unknown, raw, raw, as_text)
    check("unknown-on-int", INT32, unknown, [5], [5])
    check("unknown-legacy", INT32, legacy(77), [5], [5])
    check("unknown-with-legacy", BYTE_ARRAY, unknown | legacy(pb.UTF8), raw, text)
    unit = {"isAdjustedToUTC": True, "unit": {4: (pb.thrift.STRUCT, {})}}
    check("unknown-unit", INT64, {"logicalType": {"TIMESTAMP": unit}}, [5], [5])
    check("short-uuid", FIXED_LEN_BYTE_ARRAY, fixed(2, "UUID"), [b"ab"], [b"ab"])
    check("narrow-float16", FIXED_LEN_BYTE_ARRAY, fixed(1, "FLOAT16"), [b"a"], [b"a"])
    check("interval-on-bytes", BYTE_ARRAY, legacy(pb.INTERVAL), raw, raw)
    check("string-on-int", INT32, legacy(pb.UTF8), [5], [5])
    check("date-on-int64", INT64, legacy(pb.DATE), [2**40], [2**40])
    check("decimal-on-double", pb.DOUBLE, legacy(pb.DECIMAL) | {"scale": 2}, [1.5], [1.5])
    check("list-on-leaf", INT32, legacy(pb.LIST), [5], [5])
    both = {"logicalType": {"DATE": {}}} | legacy(pb.INT_32)
    check("logical-wins", INT32, both, [0], ["1970-01-01"])


def write_types(path: str) -> None:
    """No rows, and a column of each type as pyarrow annotates it."""
    # fmt: off
    types = {
        "bool": pa.bool_(), "i8": pa.int8(), "i64": pa.int64(), "u32": pa.uint32(),
        "u64": pa.uint64(), "half": pa.float16(), "float": pa.float32(), "double": pa.float64(),
        "string": pa.string(), "binary": pa.binary(), "fixed": pa.binary(3), "uuid": pa.uuid(),
        "d18_0": pa.decimal128(18, 0), "d19_0": pa.decimal128(19, 0), "d9_2": pa.decimal128(9, 2),
        "d38_2": pa.decimal128(38, 2), "date": pa.date32(), "time": pa.time64("us"),
        "stamp": pa.timestamp("ms"), "nulls": pa.null(), "list": pa.list_(pa.int32()),
        "struct": pa.struct([("a", pa.int32())]), "map": pa.map_(pa.string(), pa.int32()),
    }
    # fmt: on
    pq.write_table(pa.schema(types).empty_table(), path, store_decimal_as_integer=True)


def write_cases() -> None:
    with Cases() as cases:
        for add in (decimal_cases, time_cases, real_cases, annotation_cases):
            add(cases, random.Random(add.__name__))
