"""The files of fsst.test. Expected values are the strings that were encoded or, where the codes
are laid out directly, what expand() makes of them."""

import random
import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import Any
from urllib.parse import quote

import encoders
import fsst_writer as fw
import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
import shredded
from expected import Cases, save

TILE = 4096  # the codes that a block of the GPU takes
SYMBOLS = [
    b"a",
    b"\0",
    b"\xff",
    b"bc",
    b"def",
    b"ghij",
    b"klmno",
    b"pqrstu",
    b"vwxyz01",
    b"23456789",
]
LONG = bytes([9])
TABLE = fw.table_page(fw.table_bytes(SYMBOLS))
BLOB = fw.string_leaf("a", optional=False, text=False)
NULLABLE = fw.string_leaf("a", optional=True, text=False)
WORDS = ["http://", "example", ".com/", "search?q=", "item", "/", "é", "日本", " ", "&page=", "-"]


def expand(codes: bytes, symbols: Sequence[bytes] = SYMBOLS) -> bytes:
    rest = iter(codes)
    return b"".join(bytes([next(rest)]) if code == 255 else symbols[code] for code in rest)


def texts(rng: random.Random, count: int, nulls: float = 0) -> list[Any]:
    def text() -> str:
        rare = chr(rng.randrange(33, 0x3000)) * (rng.random() < 0.1)
        return "".join(rng.choices(WORDS, k=rng.randrange(8))) + rare

    return [None if rng.random() < nulls else text() for _ in range(count)]


def utf8(cells: Sequence[str | None]) -> list[bytes | None]:
    return [None if cell is None else cell.encode() for cell in cells]


def trained(cases: Cases, rng: random.Random) -> None:
    columns = {"a": texts(rng, 1500), "b": texts(rng, 1500, 0.2)}
    layouts: dict[str, dict[str, Any]] = {
        "v1": {},
        "v2-delta-12": {"version": 2, "delta": True, "encoding": 12},
        "snappy-pages": {"codec": pb.SNAPPY, "page_rows": 333, "crc": True},
        "zstd-groups": {"codec": pb.ZSTD, "version": 2, "group_rows": 700, "delta": True},
        "gzip": {"codec": pb.GZIP},
    }
    for name, options in layouts.items():
        fw.write_table(f"{name}.parquet", {k: utf8(v) for k, v in columns.items()}, **options)
        cases.expect_rows(name, columns, confirm=False)

    large = ["".join(texts(rng, count)) for count in (3000, 0, 200, 1, 700)]
    fw.write_table("large.parquet", {"a": utf8(large)})
    cases.expect_rows("large", {"a": large}, confirm=False)

    fw.write_repeated("repeated.parquet", utf8(columns["a"][:99]), 5, name="a", group_bytes=2500)
    cases.expect_rows("repeated", {"a": columns["a"][:99] * 5}, confirm=False)


def laid_out(cases: Cases, rng: random.Random) -> None:
    def case(name: str, *pages: fw.Cells, symbols: Sequence[bytes] = SYMBOLS) -> None:
        data = [fw.codes_page(codes, True, delta=i % 2 == 1) for i, codes in enumerate(pages)]
        pb.write_column(
            f"{name}.parquet", NULLABLE, [fw.table_page(fw.table_bytes(symbols)), *data]
        )
        cells = [codes and expand(codes, symbols) for page in pages for codes in page]
        cases.expect_rows(name, {"a": cells}, confirm=False)

    # Every byte of this one is written out, so that it does not rest on the writer.
    table = bytes([3, 1, 1, 0, 0, 0, 0, 0, 1]) + b"/" + b"ab" + b"https://"
    values = bytes.fromhex("00 03000000 0c000000 04000000 04000000 07000000 0201ff21 ffff00")
    pb.write_column("literal.parquet", BLOB, [fw.table_page(table), pb.data_page(values, 3, 11)])
    cases.expect_rows("literal", {"a": [b"https://ab!", b"", b"\xff/"]}, confirm=False)

    every = [bytes([code]) for code in range(len(SYMBOLS))]
    case("every-length", every, [a + b for a in every for b in every])
    case("every-literal", [bytes([255, byte]) for byte in range(256)])
    case("no-symbols", [b"\xffa\xff\0", b""], symbols=[])
    full = [bytes([code]) * (code // 32 + 1) for code in range(255)]
    case("full-table", [bytes(range(255)), b"\xfe\xff\xfe"], symbols=full)
    case("empty-values", [b""] * 600, [b""], [b"", LONG, b"", b""])
    case("nulls", [None] * 9, [None, LONG, None, b"", None], [None])
    case("eightfold", [LONG * (2 * TILE + 5), LONG])
    case("one-byte-values", [b"\0"] * (TILE + 50))

    # Runs of 255s that cross threads, warps and whole tiles, from odd and even places.
    for lead in (0, 1):
        runs = [b"\0" * lead + b"\xff" * size + LONG for size in (16, 32, 600, 3 * TILE, 1100)]
        case(f"runs-{lead}", runs, [b"\0" * lead + b"\xff" * (2 * TILE + 2)], [b"\xff\xff"] * 2100)

    # However the codes are aligned, one of these pages ends, and one escape lies, at a tile's edge.
    sizes = range(TILE - 17, TILE + 1)
    case("tile-edges", *([b"\0" * (size - 2), b"\xff\x09", b""] for size in sizes))

    units = [*every, b"\xff\xff", b"\xff\xff" * 9, b"\xff\x09", b"\xff\xfe"]
    case(
        "random-codes",
        *(
            [b"".join(rng.choices(units, k=rng.choice([0, 1, 5, 40]))) for _ in range(300)]
            for _ in range(4)
        ),
    )


def mixed(cases: Cases) -> None:
    dictionary = pb.dictionary_page(pb.plain(pb.BYTE_ARRAY, [b"one", b"two"]), 2)
    indexed = pb.flat_page(NULLABLE, [1, None, 0], 1)
    coded = fw.codes_page([LONG, None, b"\3\4"], True)
    plain = pb.flat_page(NULLABLE, [b"plain"])
    cells = [b"two", None, b"one", b"23456789", None, b"bcdef", b"plain"]
    stored_raw = fw.table_page(TABLE.body, compressed=False)
    for name, pages in {
        "dictionary-first": [dictionary, TABLE, indexed, coded, plain],
        "table-first": [TABLE, dictionary, indexed, coded, plain],
        "table-after-fallback": [dictionary, indexed, TABLE, coded, plain],
        "table-not-compressed": [dictionary, stored_raw, indexed, coded, plain],
    }.items():
        pb.write_column(f"{name}.parquet", NULLABLE, pages, pb.SNAPPY)
        cases.expect_rows(name, {"a": cells}, confirm=False)
    pb.write_column("table-unused.parquet", NULLABLE, [TABLE, plain])
    cases.expect_rows("table-unused", {"a": [b"plain"]}, confirm=False)


class Coded(shredded.Shredded):
    """Puts FSST values in the place of PLAIN ones. `layout` goes to values_bytes()."""

    def chunk(self) -> pb.Chunk:
        cells = [cell for _, _, cell in self.levels()]
        encoder = fw.Encoder(fw.train([cell for cell in cells if cell]))
        pages = [fw.table_page(fw.table_bytes(encoder.symbols))]
        bounds = pairwise([0, *self.ends, len(cells)])
        for page, (start, end) in zip(super().chunk().pages, bounds, strict=True):
            values = [cell for cell in cells[start:end] if cell is not None]
            levels = page.body[: len(page.body) - len(pb.plain(pb.BYTE_ARRAY, values))]
            page.body = levels + fw.values_bytes([*map(encoder.encode, values)], **self.layout)
            pages.append(page)
        return pb.Chunk(pages, self.codec)


def windows(cases: Cases, rng: random.Random) -> None:
    count = 900
    columns = [
        Coded(
            pb.BYTE_ARRAY,
            shredded.random_rows(rng, pb.BYTE_ARRAY, count, depth),
            pb.FSST,
            depth,
            ends=[1, 500],
            version=1 + delta,
            layout={"delta": delta},
        )
        for depth in (0, 2)
        for delta in (False, True)
    ]
    shredded.emit(cases, "lists", columns, confirm=False)
    shredded.emit(cases, "cut-windows", [*columns, shredded.ballast(count)], confirm=False)

    # Nearly all the output is in a few neighbouring rows, which no header shows.
    codes = [b""] * 6000 + [LONG * 3000 + bytes([255, i]) for i in range(48)]
    pb.write_column("skewed.parquet", BLOB, [TABLE, fw.codes_page(codes, False)])
    save(cases.database, "skewed", {"a": [expand(value) for value in codes]})


def refusals(cases: Cases) -> None:
    damaged = "the page is damaged: "

    def refuse(
        name: str, page: int, cause: str, pages: Sequence[pb.Page], leaf: Any = BLOB
    ) -> None:
        pb.write_column(f"{name}.parquet", leaf, pages)
        cases.expect_error(name, f'column "a", row group 0, page {page}: {cause}')

    def values(name: str, cause: str, data: bytes, count: int = 2) -> None:
        refuse(name, 1, damaged + cause, [TABLE, pb.data_page(data, count, pb.FSST)])

    def codes(name: str, cause: str, *cells: bytes) -> None:
        values(name, cause, fw.values_bytes(cells), len(cells))

    good = fw.values_bytes([LONG, LONG])
    page = pb.data_page(good, 2, pb.FSST)
    cause = damaged + "the counts in its FSST symbol table do not fit each other or its size"
    for name, body in {
        "empty": b"",
        "cut-off": bytes(8),
        "short": TABLE.body[:-1],
        "long": TABLE.body + b"x",
        "miscounted": b"\x0b" + TABLE.body[1:],
        "counts-wrap": bytes([0, 128, 128, 0, 0, 0, 0, 0, 0]) + bytes(384),
    }.items():
        refuse(f"table-{name}", 0, cause, [fw.table_page(body), page])
    for name, kind, cause in (
        ("16-bit", 1, "FSST with 16-bit codes is not supported"),
        ("kind-unknown", 2, "the kind of its FSST symbol table is missing or unknown"),
        ("kind-missing", None, "the kind of its FSST symbol table is missing or unknown"),
    ):
        header = {"symbol_table_page_header": {"type": kind}}
        refuse(name, 0, cause, [fw.table_page(TABLE.body, header), page])
    refuse("two-tables", 1, "a column chunk can have only one FSST *", [TABLE, TABLE, page])
    refuse("no-table", 0, "encoding 11 is read only as FSST, and no symbol table *", [page])
    refuse("integers", 0, "encoding 11 is unknown", [page], pb.leaf("a", pb.INT32))
    bad_crc = fw.table_page(TABLE.body, {"crc": 1})
    refuse("table-checksum", 0, damaged + "its checksum does not match *", [bad_crc, page])

    cause = "the header of its FSST values is damaged"
    values("header-absent", cause, b"")
    values("header-cut-off", cause, good[:8])
    values("offset-encoding", cause, b"\2" + good[1:])
    for size in (-1, 4, 9, 11):
        values(f"offsets-size-{size}", cause, good[:5] + struct.pack("<i", size) + good[9:])
    values("count-negative", cause, good[:1] + struct.pack("<i", -1) + good[5:])
    values("count-high", cause, good, 1)
    values("count-low", "it has fewer values than its header and levels say", good, 3)
    for name, offsets, cause in (
        ("damaged", b"\xff" * 12, "its delta encoding is damaged"),
        ("few", encoders.delta([1]), "it has fewer values than its header and levels say"),
    ):
        values(f"delta-{name}", cause, struct.pack("<Bii", 1, 2, len(offsets)) + offsets + LONG * 2)

    cause = "an FSST offset is below the one before it, or past the end of the codes"
    for name, ends in {
        "fall": [2, 1],
        "leave": [1, 3],
        "negative": [-1, 2],
        "huge": [1, -1],
    }.items():
        for delta in (False, True):
            values(f"offsets-{name}-{delta:d}", cause, fw.values_bytes([LONG, LONG], delta, ends))

    cause = "an FSST code is past the end of the symbol table"
    codes("code-at-count", cause, LONG, bytes([len(SYMBOLS)]))
    codes("code-254", cause, b"\xfe" * 16)
    codes("code-after-literal", cause, b"\xff\xff\xfe")
    codes("code-in-later-tile", cause, b"\0" * (2 * TILE) + b"\x80" + b"\0" * 99)
    codes("code-after-long-run", cause, b"\xff" * (2 * TILE + 6) + b"\x80")

    cause = "an FSST value ends in an escape"
    codes("escape-ends-page", cause, LONG, b"\xff")
    codes("escape-ends-value", cause, LONG + b"\xff", LONG)
    codes("escapes-that-pair-up", cause, b"\xff", b"", b"\xff")
    codes("escape-ends-long-run", cause, b"\xff" * (2 * TILE + 7), LONG)
    codes("escape-and-code", cause, b"\x80" + b"\0" * TILE, b"\xff")
    for size in range(TILE - 16, TILE):
        codes(f"escape-at-{size + 1}", cause, b"\0" * size + b"\xff")


def mutations(cases: Cases, rng: random.Random) -> None:
    """One byte of sound codes is changed. The page may still be sound."""
    for number in range(30):
        cells = [b"".join(rng.choices([LONG, b"\xff\xff", b"\xff\x80"], k=3)) for _ in range(40)]
        index = rng.randrange(len(cells))
        changed = bytearray(cells[index])
        changed[rng.randrange(len(changed))] = rng.choice([0, 128, 255])
        cells[index] = bytes(changed)
        name = f"mutation-{number}"
        pb.write_column(f"{name}.parquet", BLOB, [TABLE, fw.codes_page(cells, False)])
        if (len(changed) - len(changed.rstrip(b"\xff"))) % 2:
            cases.expect_error(name, "* an FSST value ends in an escape")
            continue
        try:
            cases.expect_rows(name, {"a": [*map(expand, cells)]}, confirm=False)
        except IndexError:
            cases.expect_error(name, "* an FSST code is past the end of the symbol table")


def queries(cases: Cases, rng: random.Random) -> None:
    cells = texts(rng, 3000, 0.1)
    urls = [cell and quote(cell) for cell in cells]
    ids = pb.leaf("id", pb.INT32)
    leaves = [ids, fw.string_leaf("a", True), fw.string_leaf("url", True)]
    chunks = [pb.Chunk([pb.flat_page(ids, range(len(cells)))])]
    chunks += [pb.Chunk(fw.chunk_pages(utf8(c), True, page_rows=500)) for c in (cells, urls)]
    pb.write("queries.parquet", leaves, [pb.RowGroup(chunks)])
    save(cases.database, "queries", {"id": range(len(cells)), "a": cells, "url": urls})

    for count in (50, 5000):
        cells = texts(rng, count, 0.1)
        fw.write_table(f"fsst-{count}.parquet", {"a": utf8(cells)})
        options = {"compression": "none", "use_dictionary": False}
        pq.write_table(pa.table({"a": cells}), f"plain-{count}.parquet", **options)


def write_cases(fixture: str) -> None:
    rng = random.Random(1)
    with Cases() as cases:
        trained(cases, rng)
        laid_out(cases, rng)
        mixed(cases)
        windows(cases, rng)
        refusals(cases)
        mutations(cases, rng)
        queries(cases, rng)
        notes = pq.read_table(fixture, columns=["plain"])["plain"].to_pylist()
        cases.expect_rows("vortex", {"note": notes, "plain": notes}, file=fixture, confirm=False)
