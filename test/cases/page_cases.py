"""The files of pages.test: valid pages, laid out byte by byte. pyarrow confirms their values."""

import random
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import parquet_bytes as pb
import pyarrow as pa
import thrift_compact as thrift
from expected import Cases, timestamp_text

EDGE_SIZES = [1, 7, 8, 9, 31, 32, 33, 255, 256, 257, 1023, 1024, 1025, 4095, 4096, 4097]
JULIAN_1970 = 2440588
rng = random.Random(1)

_MAKERS: dict[int, Callable[[], Any]] = {
    pb.BOOLEAN: lambda: rng.getrandbits(1),
    pb.INT32: lambda: rng.getrandbits(32) - 2**31,
    pb.INT64: lambda: rng.getrandbits(64) - 2**63,
    pb.INT96: lambda: (rng.randrange(86400 * 10**9), JULIAN_1970 + rng.randrange(30000)),
    pb.FLOAT: lambda: rng.getrandbits(20) / 64,
    pb.DOUBLE: rng.random,
    pb.BYTE_ARRAY: lambda: rng.randbytes(rng.randrange(12)),
    pb.FIXED_LEN_BYTE_ARRAY: lambda: rng.randbytes(5),
}


@dataclass
class Column:
    """A chunk in the making, with the values that it holds."""

    physical: int = pb.INT32
    repetition: int = pb.OPTIONAL
    codec: int = pb.UNCOMPRESSED
    pages: list[pb.Page] = field(default_factory=list)
    cells: list[Any] = field(default_factory=list)
    entries: Sequence[Any] = ()

    def node(self, name: str = "a") -> pb.Node:
        length = 5 if self.physical == pb.FIXED_LEN_BYTE_ARRAY else None
        return pb.leaf(name, self.physical, self.repetition, type_length=length)

    def values(self, count: int) -> list[Any]:
        return [_MAKERS[self.physical]() for _ in range(count)]

    def with_nulls(self, values: Sequence[Any]) -> list[Any]:
        rate = 0.3 if self.repetition == pb.OPTIONAL else 0
        return [None if rng.random() < rate else value for value in values]

    def add(self, page: pb.Page, cells: Sequence[Any] = ()) -> "Column":
        self.pages.append(page)
        self.cells += cells
        return self

    def dictionary(self, entries: Sequence[Any], **options: Any) -> "Column":
        self.entries = entries
        data = pb.plain(self.physical, entries)
        return self.add(pb.dictionary_page(data, len(entries), **options))

    def plain(self, cells: Sequence[Any], **options: Any) -> "Column":
        return self.add(pb.flat_page(self.node(), cells, **options), cells)

    def indexed(self, numbers: Sequence[int | None], width: int, **options: Any) -> "Column":
        cells = [None if number is None else self.entries[number] for number in numbers]
        return self.add(pb.flat_page(self.node(), numbers, width, **options), cells)

    def index_runs(self, runs: bytes, numbers: Sequence[int], width: int) -> "Column":
        page = pb.data_page(bytes([width]) + runs, len(numbers), pb.RLE_DICTIONARY)
        return self.add(page, [self.entries[number] for number in numbers])

    def random_plain(self, count: int, **options: Any) -> "Column":
        return self.plain(self.with_nulls(self.values(count)), **options)

    def random_indexed(self, count: int, **options: Any) -> "Column":
        numbers = rng.choices(range(len(self.entries)), k=count)
        width = (len(self.entries) - 1).bit_length()
        return self.indexed(self.with_nulls(numbers), width, **options)

    def chunk(self, fields: pb.Fields | None = None) -> pb.Chunk:
        return pb.Chunk(self.pages, self.codec, fields)

    def sql_values(self) -> list[Any]:
        if self.physical != pb.INT96:
            return self.cells
        day = 86400 * 10**9
        return [c and timestamp_text((c[1] - JULIAN_1970) * day + c[0], "ns") for c in self.cells]


def emit(
    cases: Cases,
    name: str,
    *row_groups: Sequence[Column],
    fields: pb.Fields | None = None,
    footer: pb.Fields | None = None,
    confirm: bool = True,
) -> None:
    names = [f"c{i}" for i in range(len(row_groups[0]))]
    nodes = [column.node(label) for column, label in zip(row_groups[0], names, strict=True)]
    groups = [pb.RowGroup([column.chunk(fields) for column in group]) for group in row_groups]
    pb.write(f"{name}.parquet", nodes, groups, footer)
    values = {
        label: [value for group in row_groups for value in group[i].sql_values()]
        for i, label in enumerate(names)
    }
    cases.expect_rows(name, values, confirm=confirm)


def make_runs(plan: Sequence[int], limit: int, width: int) -> tuple[bytes, list[int]]:
    """A positive number in the plan is a repeated run of that length; a negative one is a packed
    run of that many groups. The values are below `limit`."""
    data, values = bytearray(), []
    for length in plan:
        if length > 0:
            run = [rng.randrange(limit)] * length
            data += pb.repeated_run(run[0], length, width)
        else:
            run = rng.choices(range(limit), k=-8 * length)
            data += pb.packed_run(run, width)
        values += run
    return bytes(data), values


def bit_widths(cases: Cases) -> None:
    columns = []
    for width in range(33):
        column = Column(repetition=pb.REQUIRED)
        column.dictionary(column.values(min(2**width, 1100)))
        runs = make_runs([-1, 3, -40, 1, 1, 70, -3, 9, -33], len(column.entries), width)
        columns.append(column.index_runs(*runs, width))
    emit(cases, "widths-0-to-32", columns)

    column = Column(repetition=pb.REQUIRED).dictionary(range(0, -70000, -1))
    for width in (17, 24, 25, 31, 32):
        column.index_runs(*make_runs([-20, 2, 5, -1], 70000, width), width)
    emit(cases, "width-changes-by-page", [column.indexed([69999, 65536, 65535, 0], 17)])

    emit(cases, "width-0", [Column().dictionary([42]).indexed([0, None] * 20 + [0] * 50, 0)])


def run_shapes(cases: Cases) -> None:
    """The same runs as levels, as indices and as booleans."""
    plans = {
        "runs-of-one": [1] * 2500,
        "runs-of-one-group": [-1] * 600,
        "runs-alternating": [1, -1] * 600,
        "run-long-repeated": [3, 17000, 1],
        "run-long-packed": [5, -1100, 2],
        "runs-around-edges": [*EDGE_SIZES[:13], -3, -4, -5, -31, -32, -33, -63, -64, -128, -129],
        "runs-random": [rng.choice([1, -1]) * rng.randint(1, 12) for _ in range(200)],
    }
    for name, plan in plans.items():
        runs, levels = make_runs(plan, 2, 1)
        cells = [row if level else None for row, level in enumerate(levels)]
        leveled = Column().plain(cells, definitions=runs)
        indexed = Column(pb.INT64, pb.REQUIRED).dictionary(range(100, 700))
        indexed.index_runs(*make_runs(plan, 600, 10), 10)
        runs, flags = make_runs(plan, 2, 1)
        booleans = Column(pb.BOOLEAN, pb.REQUIRED)
        booleans.add(pb.data_page(pb.prefixed(runs), len(flags), pb.RLE), flags)
        emit(cases, name, [leveled, indexed, booleans])


def padding(cases: Cases) -> None:
    """What lies past a page's count is not data, even where it would be out of range."""

    def indexed(runs: bytes, numbers: list[int]) -> list[Column]:
        column = Column(repetition=pb.REQUIRED).dictionary([10, 20, 30, 40, 50])
        return [column.index_runs(runs, numbers, 3).indexed([4], 3)]

    six = [0, 1, 2, 3, 4, 0]
    emit(cases, "padded-group", indexed(pb.packed_run(six + [7, 7], 3), six))
    emit(cases, "padded-by-many-groups", indexed(pb.packed_run(six + [7] * 250, 3), six))
    emit(cases, "repeated-run-past-count", indexed(pb.repeated_run(2, 1000, 3), [2] * 6))
    for name, runs in (
        ("padded-levels", pb.packed_run([1, 0, 1] + [1] * 13, 1)),
        (
            "level-run-past-count",
            b"".join(pb.repeated_run(*r, 1) for r in [(1, 1), (0, 1), (1, 9)]),
        ),
    ):
        emit(cases, name, [Column().plain([1, None, 3], definitions=runs).plain([None, 5])])
    column = Column(pb.BOOLEAN, pb.REQUIRED).add(pb.data_page(b"\xfd", 3), [1, 0, 1])
    emit(cases, "padded-booleans", [column.plain([0, 0])])

    # fastparquet puts eight zero bytes after the values.
    columns = [Column(physical).random_plain(20) for physical in _MAKERS]
    for column in columns:
        column.pages[0].body += bytes(8)
    emit(cases, "bytes-after-values", [column.random_plain(5) for column in columns])


def sizes(cases: Cases) -> None:
    for physical, name in ((pb.BOOLEAN, "boolean"), (pb.INT32, "int32"), (pb.BYTE_ARRAY, "string")):
        columns = [Column(physical, pb.REQUIRED), Column(physical), Column(physical)]
        if physical != pb.BOOLEAN:
            columns[2].dictionary(columns[2].values(300))
        for size in rng.sample(EDGE_SIZES, len(EDGE_SIZES)):
            columns[0].random_plain(size)
            columns[1].random_plain(size, version=2)
            if physical != pb.BOOLEAN:
                columns[2].random_indexed(size)
                continue
            cells = columns[2].with_nulls(columns[2].values(size))
            runs = pb.prefixed(pb.hybrid([cell for cell in cells if cell is not None], 1))
            levels = pb.hybrid([int(cell is not None) for cell in cells], 1)
            columns[2].add(pb.data_page(runs, size, pb.RLE, definitions=levels), cells)
        emit(cases, f"page-sizes-{name}", columns)

    groups = []
    for size in EDGE_SIZES:
        strings = Column(pb.BYTE_ARRAY)
        strings.dictionary(strings.values(size)).random_indexed(size)
        groups.append([Column(pb.INT64).random_plain(size), strings])
    emit(cases, "row-group-and-dictionary-sizes", *groups)

    # Pages of 1 to 40 rows start at every bit of a validity word, and at every alignment.
    columns = [Column(physical) for physical in _MAKERS]
    for column in columns:
        for size in range(1, 41):
            column.random_plain(size, version=1 + size % 2)
    emit(cases, "small-pages", columns)


def strings(cases: Cases) -> None:
    shapes = {
        "empty": [b""] * 1500,
        "every-length": [rng.randbytes(size) for size in range(300)],
        "around-edges": [rng.randbytes(size) for size in [*EDGE_SIZES, 65535, 65536, 65537]],
        "one-long-among-short": [b"ab"] * 300 + [rng.randbytes(300_000)] + [b"", b"c"] * 200,
        "like-lengths": [struct.pack("<I", 4 * rng.randrange(3)) * (n % 4) for n in range(2000)],
        "zeros": [bytes(size % 9) for size in range(1500)],
    }
    for name, values in shapes.items():
        optional = Column(pb.BYTE_ARRAY, codec=pb.ZSTD)
        entries = sorted(set(values))
        indexed = Column(pb.BYTE_ARRAY, pb.REQUIRED).dictionary(entries)
        columns = [
            Column(pb.BYTE_ARRAY, pb.REQUIRED).plain(values),
            optional.plain(optional.with_nulls(values)),
            indexed.indexed([entries.index(value) for value in values], 9),
        ]
        emit(cases, f"strings-{name}", columns)


def dictionaries(cases: Cases) -> None:
    kinds = [physical for physical in _MAKERS if physical != pb.BOOLEAN]
    for name, order in (("fallback", "iipp"), ("resumed", "ipip"), ("unused", "pp")):
        columns = [Column(p, r, pb.SNAPPY) for p in kinds for r in (pb.REQUIRED, pb.OPTIONAL)]
        for column in columns:
            column.dictionary(column.values(20))
            for step in order:
                (column.random_indexed if step == "i" else column.random_plain)(45)
        emit(cases, f"dictionary-{name}", columns)

    old = {"encoding": pb.PLAIN_DICTIONARY}
    emit(
        cases, "dictionary-old-name", [Column().dictionary([5, 6], **old).random_indexed(9, **old)]
    )
    for codec, name in ((pb.UNCOMPRESSED, "none"), (pb.SNAPPY, "snappy"), (pb.ZSTD, "zstd")):
        columns = [Column(p, codec=codec).dictionary([]).indexed([None] * 9, 0) for p in kinds]
        emit(cases, f"dictionary-empty-{name}", [column.random_plain(4) for column in columns])

    def indexed() -> list[Column]:
        return [Column().dictionary([7, 8, 9]).random_indexed(30)]

    # These writers leave the first page, the dictionary, to be found at the data offset.
    for name, offset in (("zero", 0), ("absent", None)):
        fields = {"dictionary_page_offset": offset, "data_page_offset": 4}
        emit(cases, f"dictionary-offset-{name}", indexed(), fields=fields)
    fields = {"dictionary_page_offset": 0}
    emit(cases, "dictionary-offset-zero-without-one", [Column().random_plain(9)], fields=fields)

    columns = indexed()
    header_size = len(columns[0].pages[0].serialize(pb.UNCOMPRESSED)[0])
    emit(
        cases,
        "dictionary-header-not-counted",
        columns,
        fields={"total_compressed_size": lambda size: size - header_size},
        footer={"created_by": "parquet-mr version 1.2.8 (build 0)"},
    )


def nulls_and_emptiness(cases: Cases) -> None:
    for version in (1, 2):
        columns = [Column(physical, codec=pb.SNAPPY) for physical in _MAKERS]
        for column in columns:
            column.plain([None] * 70, version=version).plain(column.values(70), version=version)
            column.plain([None], version=version).random_plain(9, version=version)
        emit(cases, f"null-pages-v{version}", columns)
    emit(cases, "null-column", [Column(physical).plain([None] * 300) for physical in _MAKERS])
    emit(cases, "one-null-at-the-end", [Column().plain(range(2000)).plain([1] * 99 + [None])])

    nulls = pb.repeated_run(0, 6, 1)
    page = pb.data_page(b"", 6, pb.RLE_DICTIONARY, definitions=nulls)
    column = Column().dictionary([1]).add(page, [None] * 6).indexed([0], 0)
    emit(cases, "null-page-without-index-width", [column])
    # pyarrow takes such a page for the end of the chunk; DuckDB reads on.
    column = Column().plain([]).plain([1]).plain([]).plain([None, 2])
    emit(cases, "page-of-no-values", [column], confirm=False)

    emit(cases, "empty-row-groups", *([Column().random_plain(n)] for n in (0, 3, 0, 0, 2, 0)))
    emit(cases, "row-group-without-pages", [Column().plain([1])], [Column()], [Column().plain([2])])
    pb.write("no-row-groups.parquet", [Column().node()], [])
    cases.expect_rows("no-row-groups", {"a": []})


def version_2(cases: Cases) -> None:
    for codec, name in ((pb.SNAPPY, "snappy"), (pb.ZSTD, "zstd")):
        column = Column(pb.BYTE_ARRAY, codec=codec).random_plain(50, version=2)
        column.random_plain(50, version=2, compressed=False).random_plain(50)
        column.random_plain(50, version=2, header={"data_page_header_v2": {"is_compressed": None}})
        emit(cases, f"v2-is-compressed-{name}", [column])

        column = Column(codec=codec).plain([None] * 5, version=2, stored=b"")
        column.plain([None] * 5, version=2).plain([1], version=2)
        emit(cases, f"v2-no-values-{name}", [column])

        denial = {"data_page_header_v2": {"is_compressed": False}}
        column = Column(codec=codec).plain([3, None] * 40, version=2, header=denial)
        footer = {"created_by": "parquet-cpp version 1.5.1-SNAPSHOT"}
        emit(cases, f"v2-old-parquet-cpp-{name}", [column], footer=footer)

    # A required column's V2 page may still carry levels, which are stepped over.
    levels = pb.repeated_run(0, 3, 0)
    page = pb.data_page(pb.plain(pb.INT32, [1, 2, 3]), 3, version=2, repetitions=levels)
    emit(cases, "v2-needless-levels", [Column(repetition=pb.REQUIRED).add(page, [1, 2, 3])])


def headers(cases: Cases) -> None:
    unknown = {
        20: (thrift.LIST, (thrift.BOOL, [True, False] * 10)),
        21: (thrift.LIST, (2, [])),
        22: (thrift.DOUBLE, bytes(8)),
        900: (thrift.STRUCT, {1: (thrift.BINARY, b"new"), 2: (thrift.BOOL, False)}),
    }
    column = Column().random_plain(9, header={**unknown, "data_page_header": unknown})
    emit(cases, "header-unknown-fields", [column], fields=unknown, footer=unknown)

    statistics = {"data_page_header": {"statistics": {"min": bytes(70000), "max": bytes(70000)}}}
    column = Column(pb.BYTE_ARRAY).random_plain(9).random_plain(9, header=statistics)
    emit(cases, "header-long-statistics", [column.random_plain(9)])

    index_page = pb.Page({"type": pb.INDEX_PAGE, "index_page_header": {}}, b"not values")
    emit(cases, "index-page", [Column().random_plain(9).add(index_page).random_plain(9)])

    # parquet-mr names BIT_PACKED for levels that a column does not have.
    required = Column(repetition=pb.REQUIRED).random_plain(9, level_encoding=pb.BIT_PACKED)
    header = {"data_page_header": {"repetition_level_encoding": pb.BIT_PACKED}}
    emit(cases, "absent-levels-bit-packed", [required, Column().random_plain(9, header=header)])


def codecs(cases: Cases) -> None:
    groups = []
    for codec in (pb.SNAPPY, pb.UNCOMPRESSED, pb.ZSTD, pb.SNAPPY):
        column = Column(codec=codec).dictionary([1, 2, 3], crc=True).random_indexed(99, crc=True)
        groups.append([column.random_plain(9).random_plain(999, version=2, crc=True)])
    emit(cases, "codec-changes-by-row-group-with-checksums", *groups)

    # A streaming compressor does not know the size when it writes the frame's header.
    values = [row % 1000 for row in range(40000)]
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        stream.write(pb.plain(pb.INT32, values))
    column = Column(pb.INT32, pb.REQUIRED, pb.ZSTD)
    emit(cases, "zstd-streamed", [column.plain(values, stored=sink.getvalue().to_pybytes())])


def write_cases() -> None:
    families = [bit_widths, run_shapes, padding, sizes, strings, dictionaries]
    families += [nulls_and_emptiness, version_2, headers, codecs]
    with Cases() as cases:
        for family in families:
            rng.seed(family.__name__)
            family(cases)


def write_many_pages(path: str, count: int) -> None:
    """One chunk of `count` pages, in which row N of column a holds N modulo 7."""
    column = pb.leaf("a", pb.INT32)
    pages = [b"".join(pb.flat_page(column, [n]).serialize(pb.UNCOMPRESSED)) for n in range(7)]
    chunk = [pages[row % 7] for row in range(1, count + 1)]
    pb.write_column(path, column, chunk, rows=count, fields={"num_values": count})
