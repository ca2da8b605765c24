"""More files of damage.test: the DELTA encodings, BYTE_STREAM_SPLIT, ALP and levels of lists."""

import random
import struct
from collections.abc import Sequence

import parquet_bytes as pb
import shredded
from damage_cases import (
    DAMAGED,
    FEW_LEVELS,
    FEW_VALUES,
    INTS,
    LEVEL_RANGE,
    LEVELS_SIZE,
    ROWS,
    STRING_LENGTH,
    Damage,
    broken_runs,
    mutate,
)
from encoders import alp_page, alp_vector, delta, delta_header, delta_lengths, delta_strings
from shredded import Shredded, random_rows

DELTA = DAMAGED + "its delta encoding is damaged"
PREFIX = DAMAGED + "a prefix is longer than the string before it"
FIXED_LENGTH = DAMAGED + "a value does not have the column's fixed length"
STREAM_SIZE = DAMAGED + "its size does not fit the number and width of its BYTE_STREAM_SPLIT values"
ALP = DAMAGED + "its ALP encoding is damaged"
FEW_REPETITIONS = DAMAGED + "it has fewer repetition levels than its header says"
REPETITION_RANGE = DAMAGED + "a repetition level is higher than the schema allows"
NESTING = DAMAGED + "its levels continue a list that was not begun"


def deltas(cases: Damage) -> None:
    lengths = [0, 3, 1, 2, 0, 3, 3, 1]
    streams = {
        "absent": (DELTA, b""),
        "header-cut-off": (DELTA, delta_header(ROWS)[:-1]),
        "header-endless": (DELTA, b"\xff" * 40),
        "block-of-0": (DELTA, delta_header(ROWS, block=0) + bytes(40)),
        "block-huge": (DELTA, delta_header(ROWS, block=2**32 + 128) + bytes(40)),
        "no-miniblocks": (DELTA, delta_header(ROWS, miniblocks=0) + bytes(40)),
        "uneven-miniblocks": (DELTA, delta_header(ROWS, miniblocks=3) + bytes(40)),
        "miniblocks-of-4": (DELTA, delta_header(ROWS, miniblocks=32) + bytes(40)),
        "widths-cut-off": (DELTA, delta_header(ROWS) + bytes(3)),
        "width-65": (DELTA, delta_header(ROWS) + bytes([0, 65, 0, 0, 0]) + bytes(300)),
        "miniblock-cut-off": (DELTA, delta(lengths, padded=False)[:-1]),
        "count-huge": (DELTA, delta_header(2**31 - 1) + bytes(40)),
        "too-few": (FEW_VALUES, delta(lengths[1:])),
    }
    for name, (cause, stream) in streams.items():
        for label, data, encoding, physical in (
            ("delta", stream, pb.DELTA_BINARY_PACKED, pb.INT64),
            ("delta-prefixes", stream, pb.DELTA_BYTE_ARRAY, pb.BYTE_ARRAY),
            ("delta-suffixes", delta([0] * ROWS) + stream, pb.DELTA_BYTE_ARRAY, pb.BYTE_ARRAY),
        ):
            cases.page(f"{label}-{name}", cause, pb.data_page(data, ROWS, encoding), physical)
    page = pb.data_page(
        delta([n * n for n in range(5000)], padded=False)[:-1], 5000, pb.DELTA_BINARY_PACKED
    )
    cases.page("delta-cut-off-late", DELTA, page)


def strings(cases: Damage) -> None:
    for name, data in {
        "cut-off": delta_lengths([b"abc"] * ROWS)[:-1],
        "negative": delta([3] * 7 + [-1]) + bytes(40),
        "sum-wraps": delta([2**30] * ROWS) + bytes(40),
    }.items():
        page = pb.data_page(data, ROWS, pb.DELTA_LENGTH_BYTE_ARRAY)
        cases.page(f"delta-lengths-{name}", STRING_LENGTH, page, pb.BYTE_ARRAY)
    for name, prefixes in {
        "first": [1] + [0] * 7,
        "too-long": [0, 3, 7, 0, 0, 0, 0, 0],
        "negative": [0] * 7 + [-1],
        "late": [0] * 2999 + [4],
    }.items():
        data = delta(prefixes) + delta_lengths([b"abc"] * len(prefixes))
        page = pb.data_page(data, len(prefixes), pb.DELTA_BYTE_ARRAY)
        cases.page(f"prefix-{name}", PREFIX, page, pb.BYTE_ARRAY)
    for name, last in (("short", b"abcd"), ("long", b"abcdef")):
        page = pb.data_page(delta_strings([b"abcde"] * 7 + [last]), ROWS, pb.DELTA_BYTE_ARRAY)
        cases.page(f"fixed-too-{name}", FIXED_LENGTH, page, pb.FIXED_LEN_BYTE_ARRAY)


def streams(cases: Damage) -> None:
    for name, cause, data in (
        ("cut-off", FEW_VALUES, INTS[:-1]),
        ("byte-too-many", STREAM_SIZE, INTS + bytes(1)),
        ("value-too-many", STREAM_SIZE, INTS + bytes(4)),
    ):
        cases.page(f"stream-split-{name}", cause, pb.data_page(data, ROWS, pb.BYTE_STREAM_SPLIT))


def alp(cases: Damage) -> None:
    for physical, width in ((pb.FLOAT, 4), (pb.DOUBLE, 8)):
        sound = alp_page([alp_vector(physical, range(ROWS), 2, 1, {3: 0.5})], ROWS, 3)
        pages = {"header-cut-off": sound[:6], "offsets-cut-off": sound[:9], "cut-off": sound[:-1]}
        for name, (at, data) in {
            "mode": (0, b"\1"),
            "integer-encoding": (1, b"\1"),
            "vectors-of-4": (2, b"\2"),
            "vectors-of-65536": (2, b"\x10"),
            "count-negative": (3, struct.pack("<i", -1)),
            "count-huge": (3, struct.pack("<i", 2**31 - 1)),
            "offset-0": (7, bytes(4)),
            "offset-past-page": (7, b"\xff" * 4),
            "exponent": (11, bytes([11 if width == 4 else 19])),
            "factor-above-exponent": (12, b"\3"),
            "exceptions-too-many": (13, b"\x09" + sound[14:] + bytes(200)),
            "bit-width": (15 + width, bytes([8 * width + 1]) + bytes(200)),
            "exception-position": (len(sound) - width - 2, b"\x08"),
        }.items():
            pages[name] = sound[:at] + data + sound[at + len(data) :]
        for name, data in pages.items():
            cases.page(f"alp-{width}-{name}", ALP, pb.data_page(data, ROWS, pb.ALP), physical)
        page = pb.data_page(sound, ROWS + 1, pb.ALP)
        cases.page(f"alp-{width}-too-few", FEW_VALUES, page, physical)


def lists(cases: Damage) -> None:
    """Two lists deep: a definition level of 2 begins the outer, 4 the inner, and 5 is a value."""
    node = Shredded(pb.INT32, [], depth=2).node("a")

    def page(repetitions: Sequence[int], definitions: Sequence[int], version: int = 1) -> pb.Page:
        levels = {
            "repetitions": pb.hybrid(repetitions, 2),
            "definitions": pb.hybrid(definitions, 3),
        }
        return pb.data_page(
            bytes(4 * len(definitions)), len(definitions), version=version, **levels
        )

    def refuse(
        name: str, cause: str, *pages: pb.Page, rows: int = 2, names_page: bool = True
    ) -> None:
        pb.write_column(f"{name}.parquet", node, pages, rows=rows)
        place = f", page {len(pages) - 1}" * names_page
        cases.expect_error(
            name, f'column "a.list.element.list.element", row group 0{place}: {cause}'
        )

    first = page([0], [5])
    starts, values = pb.repeated_run(0, ROWS, 2), pb.repeated_run(5, ROWS, 3)
    for name, runs in broken_runs(2).items():
        bad = pb.data_page(INTS, ROWS, repetitions=runs, definitions=values)
        refuse(f"repetitions-{name}", FEW_REPETITIONS, first, bad)
    bad = pb.data_page(INTS, ROWS, repetitions=starts, definitions=pb.repeated_run(5, 7, 3))
    refuse("list-definitions-too-few", FEW_LEVELS, first, bad)
    bad = pb.data_page(INTS[:-1], ROWS, repetitions=starts, definitions=values)
    refuse("list-values-too-few", FEW_VALUES, first, bad, rows=1 + ROWS)
    refuse("repetitions-past-page", LEVELS_SIZE, first, pb.data_page(b"\xff" * 9, ROWS))
    bad = pb.data_page(
        b"", ROWS, repetitions=bytes(2), definitions=b"\0", level_encoding=pb.BIT_PACKED
    )
    refuse("bit-packed-levels-cut-off", LEVELS_SIZE, first, bad)
    for version in (1, 2):
        refuse(
            f"repetition-too-high-v{version}",
            REPETITION_RANGE,
            first,
            page([0, 3], [5, 5], version),
        )
    refuse("list-definition-too-high", LEVEL_RANGE, first, page([0, 1], [5, 6]))

    refuse("chunk-starts-inside-a-row", NESTING, page([1, 0, 0], [5, 5, 5]))
    for name, (before, repetition, after) in {
        "null-list": (0, 1, 5),
        "empty-list": (1, 1, 5),
        "empty-inner-list": (3, 2, 5),
        "with-nothing": (5, 2, 3),
    }.items():
        refuse(f"continues-{name}", NESTING, first, page([0, repetition], [before, after]))
        pages = first, page([0], [before]), page([repetition], [after])
        refuse(f"next-page-continues-{name}", NESTING, *pages)
    late = page([0] + [1] * 4096, [5] * 4095 + [5, 1])
    refuse("continues-with-nothing-late", NESTING, first, late)
    for rows in (1, 3):
        cause = f"its pages hold 2 rows where there should be {rows}"
        refuse(f"two-rows-for-{rows}", cause, page([0, 1, 0], [5] * 3), rows=rows, names_page=False)


FAMILIES = (deltas, strings, streams, alp, lists)

# Four columns each: an encoding, a type and a depth of lists.
MUTATED = {
    "delta": [
        (pb.DELTA_BINARY_PACKED, pb.INT32, 0),
        (pb.DELTA_LENGTH_BYTE_ARRAY, pb.BYTE_ARRAY, 0),
        (pb.DELTA_BYTE_ARRAY, pb.BYTE_ARRAY, 0),
        (pb.DELTA_BYTE_ARRAY, pb.FIXED_LEN_BYTE_ARRAY, 0),
    ],
    "floats": [(e, p, 0) for e in (pb.ALP, pb.BYTE_STREAM_SPLIT) for p in (pb.FLOAT, pb.DOUBLE)],
    "lists": [(pb.PLAIN, pb.BOOLEAN, depth) for depth in (1, 2, 3)]
    + [(pb.DELTA_BYTE_ARRAY, pb.BYTE_ARRAY, 2)],
}


def write_mutations(name: str, count: int, rows: int) -> None:
    rng = random.Random(name)
    columns = [
        Shredded(physical, random_rows(rng, physical, rows, depth), encoding, depth, ends=[50])
        for encoding, physical, depth in MUTATED[name]
    ]
    columns[0].level_encoding = pb.BIT_PACKED
    columns[1].version = 2
    mutate(name, shredded.build(columns), count)
    mutate(f"cut-{name}", shredded.build([*columns[1:], shredded.ballast(rows)]), count // 4)
