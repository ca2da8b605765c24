"""The files of damage.test.

Each has a sound column "ok", and a column "a" whose chunk in row group 1 is damaged. That chunk is
a dictionary of five entries, a sound page, the page under test (page 2) and another sound page.
"""

import random
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import parquet_bytes as pb
from expected import Cases
from page_cases import Column
from page_cases import rng as page_rng
from thrift_compact import varint

ROWS = 8  # in each sound page
SAMPLES: dict[int, Any] = {
    pb.BOOLEAN: 1,
    pb.INT32: 1,
    pb.INT64: 1,
    pb.INT96: (0, 2440588),
    pb.FLOAT: 1.0,
    pb.DOUBLE: 1.0,
    pb.BYTE_ARRAY: b"abc",
    pb.FIXED_LEN_BYTE_ARRAY: b"abcde",
}
TYPE_NAMES = ["boolean", "int32", "int64", "int96", "float", "double", "string", "fixed"]
CODECS = {"none": pb.UNCOMPRESSED, "snappy": pb.SNAPPY, "zstd": pb.ZSTD}
INTS = pb.plain(pb.INT32, range(ROWS))
PRESENT = pb.repeated_run(1, ROWS, 1)

DAMAGED = "the page is damaged: "
CHECKSUM = DAMAGED + "its checksum does not match its bytes (checksums=no reads it anyway)"
COMPRESSION = DAMAGED + "its compressed data is damaged, or not of the size that its header gives"
LEVELS_SIZE = DAMAGED + "its levels run past its end"
FEW_LEVELS = DAMAGED + "it has fewer definition levels than its header says"
LEVEL_RANGE = DAMAGED + "a definition level is higher than the schema allows"
FEW_VALUES = DAMAGED + "it has fewer values than its header and levels say"
NO_DICTIONARY = DAMAGED + "it refers to a dictionary that its column chunk does not have"
INDEX_WIDTH = DAMAGED + "its dictionary indices are wider than 32 bits"
INDEX_RANGE = DAMAGED + "a dictionary index is past the end of the dictionary"
STRING_LENGTH = DAMAGED + "a string runs past its end"
FEW_ENTRIES = DAMAGED + "it has fewer values than its header says"
PAST_CHUNK = DAMAGED + "it runs past the end of its column chunk"
HEADER = "the page header is damaged: "
BAD_COUNT = HEADER + "its count of values is missing or negative"
BAD_SIZE = HEADER + "its size is missing or negative"


def write(
    name: str,
    pages: Sequence[pb.Page | bytes],
    physical: int = pb.INT32,
    repetition: int = pb.REQUIRED,
    codec: int = pb.UNCOMPRESSED,
    *,
    dictionary: Sequence[pb.Page] | None = None,
    rows: int | None = None,
    fields: pb.Fields | None = None,
) -> None:
    """`dictionary` replaces the dictionary page; `rows` and `fields` override the footer."""
    node, ok = Column(physical, repetition).node(), pb.leaf("ok", pb.INT32)
    sample = SAMPLES[physical]
    sound = pb.flat_page(node, [sample] * ROWS)
    if dictionary is None:
        dictionary = [pb.dictionary_page(pb.plain(physical, [sample] * 5), 5)]
    if physical == pb.BOOLEAN:  # has no dictionary
        dictionary = [sound]
    chunks = [
        pb.Chunk([sound], codec),
        pb.Chunk([*dictionary, sound, *pages, sound], codec, fields),
    ]
    counts = [ROWS, chunks[1].value_count() if rows is None else rows]
    groups = [
        pb.RowGroup([pb.Chunk([pb.flat_page(ok, [1] * count)]), chunk])
        for count, chunk in zip(counts, chunks, strict=True)
    ]
    pb.write(f"{name}.parquet", [ok, node], groups)


class Damage(Cases):
    def page(
        self, name: str, cause: str, bad: pb.Page | bytes, *column: int, **options: Any
    ) -> None:
        write(name, [bad], *column, **options)
        self.expect_error(name, f'column "a", row group 1, page 2: {cause}')

    def dictionary(self, name: str, cause: str, bad: pb.Page, *column: int) -> None:
        write(name, [indexed(pb.repeated_run(0, ROWS, 3))], *column, dictionary=[bad])
        self.expect_error(name, f'column "a", row group 1, page 0: {cause}')

    def chunk(self, name: str, cause: str, **options: Any) -> None:
        write(name, [pb.data_page(INTS, ROWS)], **options)
        self.expect_error(name, f'column "a", row group 1{cause}')


def indexed(runs: bytes, count: int = ROWS, width: int = 3) -> pb.Page:
    return pb.data_page(bytes([width]) + runs, count, pb.RLE_DICTIONARY)


def broken_runs(width: int) -> dict[str, bytes]:
    """Hybrid data that holds fewer than ROWS values."""
    start = pb.repeated_run(1, 3, width)
    return {
        "absent": b"",
        "too-few": pb.repeated_run(1, ROWS - 1, width),
        "run-header-cut-off": start + b"\x80",
        "run-header-endless": start + b"\xff" * 12,
        "run-value-cut-off": start + varint(5 << 1),
        "packed-run-cut-off": start + varint(1 << 1 | 1),
        "huge-packed-run-cut-off": start + varint(2**32 - 1),
        "empty-runs": start + pb.repeated_run(1, 0, width) * 50 + b"\x01" * 50,
    }


def levels(cases: Damage) -> None:
    column = (pb.INT32, pb.OPTIONAL)
    for version in (1, 2):
        for name, runs in broken_runs(1).items():
            page = pb.data_page(INTS, ROWS, definitions=runs, version=version)
            cases.page(f"levels-{name}-v{version}", FEW_LEVELS, page, *column)
        page = pb.data_page(INTS, ROWS, definitions=pb.repeated_run(2, ROWS, 1), version=version)
        cases.page(f"level-too-high-v{version}", LEVEL_RANGE, page, *column)
    for name, body in {
        "cut-off": b"\2\0",
        "past-page": struct.pack("<I", len(PRESENT + INTS) + 1) + PRESENT + INTS,
        "huge": struct.pack("<I", 2**32 - 2) + PRESENT + INTS,
    }.items():
        cases.page(f"levels-length-{name}", LEVELS_SIZE, pb.data_page(body, ROWS), *column)
    for name, size, cause in (
        ("past-page", 1000, "its levels are larger than the page"),
        ("negative", -1, "the size of its levels is missing or negative"),
    ):
        header = {"data_page_header_v2": {"definition_levels_byte_length": size}}
        page = pb.data_page(INTS, ROWS, definitions=PRESENT, version=2, header=header)
        cases.page(f"levels-length-{name}-v2", HEADER + cause, page, *column)
    header = {"data_page_header": {"definition_level_encoding": pb.PLAIN}}
    page = pb.data_page(INTS, ROWS, definitions=PRESENT, header=header)
    cases.page("levels-encoding", DAMAGED + "encoding 0 is not one for levels", page, *column)


def values(cases: Damage) -> None:
    for physical, name in enumerate(TYPE_NAMES):
        short = pb.plain(physical, [SAMPLES[physical]] * ROWS)[:-1]
        cause = STRING_LENGTH if physical == pb.BYTE_ARRAY else FEW_VALUES
        cases.page(f"{name}-cut-off", cause, pb.data_page(short, ROWS), physical)
        page = pb.data_page(short, ROWS, definitions=PRESENT)
        cases.page(f"{name}-optional-cut-off", cause, page, physical, pb.OPTIONAL)

    strings = pb.plain(pb.BYTE_ARRAY, [b"abc"] * (ROWS - 1))
    for name, body in {
        "missing": strings,
        "length-cut-off": strings + b"\0\0\0",
        "length-2-to-31": strings + struct.pack("<I", 2**31) + b"abc",
        "length-negative": struct.pack("<i", -4) + strings,
    }.items():
        cause = FEW_VALUES if name in ("missing", "length-cut-off") else STRING_LENGTH
        cases.page(f"string-{name}", cause, pb.data_page(body, ROWS), pb.BYTE_ARRAY)
    body = pb.plain(pb.BYTE_ARRAY, [b"abc"] * 4500) + struct.pack("<I", 10**6) + bytes(4000)
    cases.page("string-too-long-late", STRING_LENGTH, pb.data_page(body, 5000), pb.BYTE_ARRAY)

    for name, runs in broken_runs(1).items():
        cases.page(
            f"booleans-{name}",
            FEW_VALUES,
            pb.data_page(pb.prefixed(runs), ROWS, pb.RLE),
            pb.BOOLEAN,
        )
    for name, body in {
        "length-cut-off": b"\2",
        "length-past-page": struct.pack("<I", 3) + PRESENT,
        "value-2": pb.prefixed(pb.repeated_run(2, ROWS, 1)),
    }.items():
        cause = DAMAGED + "a boolean is neither 0 nor 1" if name == "value-2" else FEW_VALUES
        cases.page(f"booleans-{name}", cause, pb.data_page(body, ROWS, pb.RLE), pb.BOOLEAN)

    cases.page("encoding-unknown", "encoding 77 is unknown", pb.data_page(INTS, ROWS, 77))
    cause = DAMAGED + "FLOAT values cannot have the encoding RLE"
    cases.page("encoding-of-another-type", cause, pb.data_page(INTS, ROWS, pb.RLE), pb.FLOAT)


def dictionaries(cases: Damage) -> None:
    for name, runs in broken_runs(3).items():
        cases.page(f"indices-{name}", FEW_VALUES, indexed(runs))
    cases.page("index-width-absent", FEW_VALUES, pb.data_page(b"", ROWS, pb.RLE_DICTIONARY))
    for width in (33, 255):
        cases.page(
            f"index-width-{width}", INDEX_WIDTH, indexed(varint(ROWS << 1) + bytes(40), width=width)
        )
    for physical in (pb.INT32, pb.BYTE_ARRAY, pb.FIXED_LEN_BYTE_ARRAY):
        name = TYPE_NAMES[physical]
        cases.page(
            f"index-repeated-{name}", INDEX_RANGE, indexed(pb.repeated_run(5, ROWS, 3)), physical
        )
        late = pb.packed_run([4] * 4999 + [5], 3)
        cases.page(f"index-packed-late-{name}", INDEX_RANGE, indexed(late, 5000), physical)
    # Each is in range but for its top bit.
    for width in (8, 9, 16, 17, 24, 25, 31, 32):
        runs = pb.packed_run([0, 1, 2, 1 << width - 1, 4, 0, 1, 2], width)
        cases.page(f"index-top-bit-of-{width}", INDEX_RANGE, indexed(runs, width=width))
    cases.page(
        "index-all-ones", INDEX_RANGE, indexed(pb.repeated_run(2**32 - 1, ROWS, 32), width=32)
    )

    first = indexed(pb.repeated_run(0, ROWS, 3))
    cases.page("dictionary-empty", INDEX_RANGE, first, dictionary=[pb.dictionary_page(b"", 0)])
    for physical, name in enumerate(TYPE_NAMES):
        plain = [pb.data_page(pb.plain(physical, [SAMPLES[physical]] * ROWS), ROWS)]
        cases.page(f"dictionary-absent-{name}", NO_DICTIONARY, first, physical, dictionary=plain)
    cause = "a dictionary must be the first page of its column chunk"
    cases.page("dictionary-twice", cause, pb.dictionary_page(INTS, ROWS))
    cases.dictionary("dictionary-cut-off", FEW_ENTRIES, pb.dictionary_page(INTS[:-1], ROWS))
    cases.dictionary("dictionary-count-negative", BAD_COUNT, pb.dictionary_page(INTS, -1))
    cause = "a dictionary cannot have the encoding RLE"
    cases.dictionary("dictionary-encoding", cause, pb.dictionary_page(INTS, ROWS, pb.RLE))
    for physical in (pb.INT32, pb.BYTE_ARRAY):
        huge = pb.dictionary_page(bytes(32), 2**31 - 1)
        cases.dictionary(
            f"dictionary-count-huge-{TYPE_NAMES[physical]}", FEW_ENTRIES, huge, physical
        )
    strings = pb.dictionary_page(pb.plain(pb.BYTE_ARRAY, [b"abc", b"defgh"])[:-1], 2)
    cases.dictionary("dictionary-string-cut-off", STRING_LENGTH, strings, pb.BYTE_ARRAY)


def headers(cases: Damage) -> None:
    changes: dict[str, tuple[str, pb.Fields]] = {
        "no-type": (HEADER + "its type is missing or negative", {"type": None}),
        "no-size": (BAD_SIZE, {"compressed_page_size": None}),
        "no-detail": (BAD_COUNT, {"data_page_header": None}),
        "detail-of-another-type": (BAD_COUNT, {"type": pb.DATA_PAGE_V2}),
        "no-count": (BAD_COUNT, {"data_page_header": {"num_values": None}}),
        "count-negative": (BAD_COUNT, {"data_page_header": {"num_values": -1}}),
        "size-negative": (BAD_SIZE, {"compressed_page_size": -1}),
        "size-past-chunk": (PAST_CHUNK, {"compressed_page_size": 200}),
        "size-huge": (PAST_CHUNK, {"compressed_page_size": 2**31 - 1}),
        "uncompressed-size-negative": (BAD_SIZE, {"uncompressed_page_size": -1}),
    }
    for name, (cause, header) in changes.items():
        cases.page(f"header-{name}", cause, pb.data_page(INTS, ROWS, header=header))
    for name, (cause, data) in {
        "zeros": ("its type is missing or negative", bytes(20)),
        "ones": ("a field has an unknown type", b"\xff" * 20),
        "nested-deeply": ("it is nested too deeply", b"\x9c" + b"\x1c" * 100_000),
        "list-huge": ("it ends too soon", b"\x99\xf5" + varint(2**31 - 1)),
    }.items():
        cases.page(f"header-{name}", HEADER + cause, data)


def compression(cases: Damage) -> None:
    body = pb.plain(pb.INT32, [row % 50 for row in range(500)])
    for name in ("snappy", "zstd"):
        codec = CODECS[name]
        stored = pb.compress(codec, body)
        changes: dict[str, dict[str, Any]] = {
            "cut-off": {"stored": stored[:-3]},
            "empty": {"stored": b""},
            "not-compressed": {"stored": body},
            "inflates-to-less": {"stored": pb.compress(codec, body[:-1])},
            "inflates-to-more": {"stored": pb.compress(codec, body + b"x")},
            "claims-2-gb": {"header": {"uncompressed_page_size": 2**31 - 1}},
        }
        for label, options in changes.items():
            page = pb.data_page(body, 500, **options)
            # No stream of the stored size could give so much, which shows before inflating it.
            cause = (
                DAMAGED + "* bytes of * cannot inflate to *"
                if label in ("empty", "claims-2-gb")
                else COMPRESSION
            )
            cases.page(f"{name}-{label}", cause, page, pb.INT32, pb.REQUIRED, codec)
        dictionary = pb.dictionary_page(body, 500, stored=stored[:-3])
        cases.dictionary(
            f"{name}-dictionary", COMPRESSION, dictionary, pb.INT32, pb.REQUIRED, codec
        )


def checksums(cases: Damage) -> None:
    wrong: dict[str, Any] = {"crc": True, "header": {"crc": lambda crc: crc ^ 1}}
    for name, codec in CODECS.items():
        column = (pb.INT32, pb.OPTIONAL, codec)
        for version in (1, 2):
            case = f"checksum-{name}-v{version}"
            page = pb.data_page(INTS, ROWS, definitions=PRESENT, version=version, **wrong)
            cases.page(case, CHECKSUM, page, *column)
            rows = {"ok": [1] * 4 * ROWS, "a": [1] * 2 * ROWS + [*range(ROWS)] + [1] * ROWS}
            cases.expect_rows(
                f"{case}-ignored", rows, file=f"{case}.parquet", options="checksums=no"
            )
    cases.dictionary("checksum-dictionary", CHECKSUM, pb.dictionary_page(INTS, ROWS, **wrong))


def chunks(cases: Damage) -> None:
    for name, rows in (("few", 3 * ROWS + 1), ("many", 3 * ROWS - 1)):
        cases.chunk(
            f"too-{name}-values-for-the-row-group",
            ": its count of values disagrees with the count of rows",
            rows=rows,
        )
        cause = f": its pages hold 24 values where there should be {rows}"
        cases.chunk(f"too-{name}-values-in-pages", cause, rows=rows, fields={"num_values": rows})
    huge = pb.data_page(INTS, ROWS, header={"data_page_header": {"num_values": 2**31 - 1}})
    write("page-count-huge", [huge])
    cause = f"its pages hold {2**31 - 1 + ROWS} values where there should be 24"
    cases.expect_error("page-count-huge", f'column "a", row group 1: {cause}')

    cause = f", page 3: {PAST_CHUNK}"
    cases.chunk("chunk-cut-in-a-page", cause, fields={"total_compressed_size": lambda n: n - 1})
    cause = f", page 3: {HEADER}it ends too soon"
    cases.chunk("chunk-cut-in-a-header", cause, fields={"total_compressed_size": lambda n: n - 37})
    cause = ": its pages hold 0 values where there should be 24"
    cases.chunk("chunk-of-no-bytes", cause, fields={"total_compressed_size": 0})
    cases.chunk(
        "chunk-past-the-file",
        ": its data lies outside the file",
        fields={"total_compressed_size": 10**9},
    )
    cases.chunk("codec-lzo", ": LZO compression is not supported", fields={"codec": pb.LZO})
    cases.chunk("codec-unknown", ": compression codec 99 is unknown", fields={"codec": 99})


def first_of_many(cases: Damage) -> None:
    """Pages are decoded side by side, but the first bad one is the one reported."""
    bad_index = indexed(pb.repeated_run(5, ROWS, 3))
    write("first-bad-page", [bad_index, *[pb.data_page(b"", ROWS), bad_index] * 40])
    cases.expect_error("first-bad-page", 'column "a", row group 1, page 2: ' + INDEX_RANGE)


def write_cases(*more_families: Callable[[Damage], None]) -> None:
    cases = Damage()
    with cases:
        for family in (levels, values, dictionaries, headers, compression, checksums, chunks):
            family(cases)
        for family in (first_of_many, *more_families):
            family(cases)


def write_mutations(codec: str, count: int) -> int:
    """Of PLAIN and dictionary pages. Gives the sound file's rows."""
    page_rng.seed(codec)
    columns = [
        Column(physical, repetition, CODECS[codec])
        for physical in (pb.INT32, pb.BYTE_ARRAY)
        for repetition in (pb.REQUIRED, pb.OPTIONAL)
    ]
    for column in columns:
        column.dictionary(column.values(6)).random_indexed(60).random_indexed(60, version=2)
        column.plain(column.with_nulls(column.values(3) * 4))
    nodes = [column.node(f"c{i}") for i, column in enumerate(columns)]
    sound = pb.build(nodes, [pb.RowGroup([column.chunk() for column in columns])])
    mutate(codec, sound, count)
    return len(columns[0].cells)


def mutate(name: str, sound: bytes, count: int) -> None:
    """NAME-N.parquet: a sound file with one to three bytes of its pages changed. Every fourth
    has its footer changed instead, and is called NAME-footer-N.parquet."""
    rng = random.Random(name)
    footer = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    for number in range(count):
        in_footer = number % 4 == 3
        data = bytearray(sound)
        for _ in range(rng.choice([1, 1, 2, 3])):
            at = rng.randrange(footer, len(data)) if in_footer else rng.randrange(4, footer)
            data[at] = rng.choice([0, 255, rng.randrange(256), data[at] ^ 1 << rng.randrange(8)])
        Path(f"{name}{'-footer' if in_footer else ''}-{number}.parquet").write_bytes(data)
