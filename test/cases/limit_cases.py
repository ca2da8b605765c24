"""Files at and just past each limit, and files whose headers lie. cases.json lists each with its
query, its options, the exact result or message, and the most memory that its scan may take."""

import json
import struct
import zlib
from pathlib import Path
from typing import Any

import fsst_writer
import parquet_bytes as pb
import pyarrow as pa
from encoders import delta, delta_header
from thrift_compact import BINARY, varint, zigzag

MIB = 1 << 20
MOST = 2**31 - 1
LITTLE = 48 * MIB
PAGE = 'column "a", row group 0, page 0: '
DAMAGED = "the page is damaged: "
COMPRESSION = DAMAGED + "its compressed data is damaged, or not of the size that its header gives"
FEW_VALUES = DAMAGED + "it has fewer values than its header and levels say"
MANY_VALUES = 'column "a", row group 0: a row is too big: the limit is 268435456 values in a column'
LARGE_ROW = (
    "row group 0: a row is too big: "
    "the limit is 16 GiB with its pages, or host_memory if that is more"
)
CODECS = {"gzip": pb.GZIP, "brotli": pb.BROTLI, "zstd": pb.ZSTD, "lz4_raw": pb.LZ4_RAW}
INTS = pb.leaf("a", pb.INT32)
STAR = "SELECT * FROM t"
FILES = " FROM parquet_gpu_files"

cases: list[tuple[str, str, str, str, int]] = []


def accept(name: str, select: str, expected: Any, memory: int = 0, options: str = "") -> str:
    cases.append((name, select, options, str(expected), memory))
    return f"{name}.parquet"


def refuse(name: str, cause: str, memory: int = 0, select: str = STAR) -> str:
    return accept(name, select, f"{name}.parquet: {cause}", memory)


def run(value: int, count: int) -> bytes:
    return pb.repeated_run(value, count, 1)


def constant_deltas(count: int, first: int, step: int = 0) -> bytes:
    return delta_header(count, first, block=2**30, miniblocks=1) + zigzag(step) + b"\0"


def one_row(values: bytes, count: int, encoding: int = pb.PLAIN, **page: Any) -> pb.Page:
    """A page of a repeated leaf, all of it one row."""
    levels = {"repetitions": run(0, 1) + run(1, count - 1), "definitions": run(1, count)}
    options: dict[str, Any] = levels | page
    return pb.data_page(values, count, encoding, **options)


def write_wide(path: str, column: pb.Node, chunk: pb.Chunk, count: int) -> None:
    """Copies of a column, of which the first is "a"."""
    columns = [pb.Node(column.element | {"name": f"a{i or ''}"}) for i in range(count)]
    pb.write(path, columns, [pb.RowGroup([chunk] * count, 1)])


# ---- Footers


def write_footer(path: str, footer: bytes, size: int = 0) -> None:
    """Zeros follow the footer's struct, up to `size`."""
    size = size or len(footer)
    with Path(path).open("wb") as file:
        file.write(b"PAR1" + footer)
        file.seek(4 + size)
        file.write(struct.pack("<I", size) + b"PAR1")


def footer_of(fields: int = 1, groups: int = 0, keys: int = 0) -> bytes:
    def structs(count: int) -> bytes:
        return b"\xfc" + varint(count)

    root = b"\x48\x01r\x15" + zigzag(fields) + b"\0"
    schema = b"\x29" + structs(fields + 1) + root + b"\x15\x02\x38\x01a\0" * fields
    row_groups = b"\x29" + structs(groups) + b"\x36\0\0" * groups
    return schema + row_groups + b"\x19" + structs(keys) + b"\x18\x01k\0" * keys + b"\0"


def footers() -> None:
    size = 256 * MIB
    write_footer(accept("footer-at", "SELECT footer_size" + FILES, size), footer_of(), size)
    cause = "the footer has 268435457 bytes, and the limit is 256 MiB"
    write_footer(refuse("footer-past", cause), footer_of(), size + 1)

    for name, most, things, select, expected in (
        ("fields", 10**6, "the schema has {} fields", "num_rows", 0),
        ("groups", 10**7, "the file has {} row groups", "num_row_groups", 10**7),
        ("keys", 10**6, "the file has {} metadata keys", "length(key_value_metadata)", 9000001),
    ):
        path = accept(f"{name}-at", f"SELECT {select}{FILES}", expected)
        write_footer(path, footer_of(**{name: most}))
        path = refuse(f"{name}-past", f"{things.format(most + 1)}, and the limit is {most}")
        write_footer(path, footer_of(**{name: most + 1}))

    for depth, path in (
        (255, accept("depth-at", STAR, '{"a":' * 254 + "7" + "}" * 254)),
        (256, refuse("depth-past", "the schema is nested more than 255 levels deep")),
    ):
        node = INTS
        for _ in range(depth - 1):
            node = pb.group("a", [node])
        pb.write_column(path, node, [pb.flat_page(INTS, [7])])

    path = refuse("header-past", PAGE + "the page header is too big: the limit is 256 MiB")
    size = 300 * MIB
    content = pb.build([INTS], [pb.RowGroup([pb.Chunk([], fields=chunk_of(size))], 1)])
    with Path(path).open("wb") as file:
        file.write(b"PAR1" + bytes([0xF0 | BINARY]) + varint(256 * MIB))
        file.seek(4 + size)
        file.write(content[4:])


def overlaps() -> None:
    """All columns have the same 10,000 pages."""
    page = b"".join(pb.flat_page(INTS, [7]).serialize(pb.UNCOMPRESSED))
    place = {"data_page_offset": 4, "num_values": 10000, "total_compressed_size": len(page) * 10000}
    chunks = [pb.Chunk([] if i else [page * 10000], fields=place) for i in range(50)]
    columns = [pb.leaf(f"a{i}", pb.INT32) for i in range(50)]
    cause = 'column "a2", row group 0: the columns of its row group overlap in the file'
    pb.write(refuse("overlap", cause), columns, [pb.RowGroup(chunks, 10000)])


def chunk_of(size: int) -> pb.Fields:
    return {"num_values": 1, "total_compressed_size": size}


# ---- Rows and values


def rows() -> None:
    def nulls(count: int) -> pb.Page:
        return pb.data_page(b"", count, definitions=run(0, count))

    column = pb.leaf("a", pb.INT32, pb.OPTIONAL)
    pages = [nulls(MOST)] * 512
    path = accept("rows-at", "SELECT rowid, a FROM t LIMIT 2", "1 None 2 None", 256 * MIB)
    pb.write_column(path, column, [*pages, nulls(511)])
    path = refuse("rows-past", "the file has more than 1099511627775 rows")
    pb.write_column(path, column, [*pages, nulls(512)])


def widths() -> None:
    def fixed(width: int) -> pb.Node:
        return pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, pb.OPTIONAL, type_length=width)

    width = 16 * MIB
    pages = [
        pb.dictionary_page(bytes(width), 1),
        pb.data_page(b"\0" + varint(MOST << 1), MOST, pb.RLE_DICTIONARY, definitions=run(1, MOST)),
    ]
    path = accept("width-at", "SELECT length(a) FROM t LIMIT 1", width, 1024 * MIB)
    pb.write_column(path, fixed(width), pages, pb.ZSTD)
    cause = 'column "a", row group 0: its fixed length is not between 1 byte and 16 MiB'
    null = pb.data_page(b"", 1, definitions=run(0, 1))
    pb.write_column(refuse("width-past", cause), fixed(width + 1), [null])


def decimals() -> None:
    def write(path: str, number: int, scale: int) -> None:
        column = pb.leaf("a", pb.BYTE_ARRAY, converted_type=pb.DECIMAL, precision=2000, scale=scale)
        pb.write_column(path, column, [pb.flat_page(column, [number.to_bytes(500, "big")])])

    path = accept("decimal-at", STAR, "0." + "9" * 1000, options=", decimals=text")
    write(path, 10**1000 - 1, 1000)
    cause = 'column "a", rowid 1: a decimal is too long: the limit is 1000 digits'
    write(refuse("decimal-past", cause), 10**1003, 0)
    cause = 'column "a", row group 0: its decimal scale is not between 0 and 1000'
    write(refuse("scale-past", cause), 1, 1001)


def large_rows() -> None:
    """Nothing here lies: each row is as large as it says."""
    column = pb.leaf("a", pb.INT64, pb.REPEATED)

    def zeros(count: int, **page: Any) -> pb.Page:
        values = delta_header(count, block=MOST - 7, miniblocks=1) + bytes(4)
        return one_row(values, count, pb.DELTA_BINARY_PACKED, **page)

    pb.write_column(refuse("values-past", MANY_VALUES, LITTLE), column, [zeros(2**28 + 1)], rows=1)
    pb.write_column(refuse("values-most", MANY_VALUES, LITTLE), column, [zeros(MOST)], rows=1)
    pages = [zeros(MIB), *[zeros(MIB, repetitions=run(1, MIB))] * 256]
    pb.write_column(refuse("values-in-many-pages", MANY_VALUES, LITTLE), column, pages, rows=1)
    pages = [zeros(2), zeros(MOST), zeros(2)]
    pb.write_column(refuse("values-in-second-row", MANY_VALUES, LITTLE), column, pages, rows=3)

    wide = pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, pb.OPTIONAL, type_length=16 * MIB)
    nulls = one_row(b"", 1024, definitions=pb.repeated_run(1, 1024, 2))
    column = pb.group("a", [wide], pb.REPEATED)
    pb.write_column(refuse("row-past", LARGE_ROW, LITTLE), column, [nulls], rows=1)


def growing_strings(count: int, length: int) -> bytes:
    """Each is all of the one before it, and `length` bytes more."""
    suffixes = constant_deltas(count, length) + bytes(count * length)
    return constant_deltas(count, 0, length) + suffixes


def expansions() -> None:
    strings = pb.leaf("a", pb.BYTE_ARRAY)
    for encoding, name, streams in (
        (pb.DELTA_BYTE_ARRAY, "DELTA_BYTE_ARRAY", 2),
        (pb.DELTA_LENGTH_BYTE_ARRAY, "DELTA_LENGTH_BYTE_ARRAY", 1),
    ):
        cause = f"{PAGE}the page is too big: the limit is 67108864 values in {name}"
        page = pb.data_page(constant_deltas(2**26 + 1, 0) * streams, 2**26 + 1, encoding)
        pb.write_column(refuse(f"{name}-past", cause, LITTLE), strings, [page])

    lists = pb.leaf("a", pb.BYTE_ARRAY, pb.REPEATED)
    cause = 'column "a", row group 0: a value is too big: it takes more than 2 GiB'
    page = one_row(growing_strings(4096, 257), 4096, pb.DELTA_BYTE_ARRAY)
    pb.write_column(refuse("prefixes-in-a-list", cause, LITTLE), lists, [page], pb.GZIP, rows=1)
    chunk = pb.Chunk([one_row(growing_strings(4096, 250), 4096, pb.DELTA_BYTE_ARRAY)], pb.GZIP)
    write_wide(refuse("prefixes-in-many-lists", LARGE_ROW, LITTLE), lists, chunk, 9)

    entry = pb.dictionary_page(pb.prefixed(bytes(MIB)), 1)
    page = one_row(b"\0" + varint(2 * 4096), 4096, pb.RLE_DICTIONARY)
    cause = (
        'column "a", rowid 1: string or blob too big: '
        "its JSON is longer than SQLite's length limit of 1000000000 bytes"
    )
    pb.write_column(refuse("json-past", cause, LITTLE), lists, [entry, page], pb.GZIP, rows=1)


def slow_expansions() -> None:
    strings = pb.leaf("a", pb.BYTE_ARRAY)
    page = pb.data_page(constant_deltas(2**26, 0) * 2, 2**26, pb.DELTA_BYTE_ARRAY)
    path = accept("DELTA_BYTE_ARRAY-at", "SELECT length(a) FROM t LIMIT 1", 0, 256 * MIB)
    pb.write_column(path, strings, [page])

    # 34 GB of strings, and then 2 PB.
    select = "SELECT length(a) FROM t LIMIT 2"
    page = pb.data_page(growing_strings(2**16, 16), 2**16, pb.DELTA_BYTE_ARRAY)
    pb.write_column(accept("prefixes", select, "16 32", 1024 * MIB), strings, [page])
    entry = pb.dictionary_page(pb.prefixed(bytes(MIB)), 1)
    page = pb.data_page(b"\0" + varint(MOST << 1), MOST, pb.RLE_DICTIONARY)
    pb.write_column(accept("dictionary", select, f"{MIB} {MIB}", 256 * MIB), strings, [entry, page])


def symbols() -> None:
    """One string, whose length would be 16 if it were counted in 32 bits."""
    table = fsst_writer.table_page(fsst_writer.table_bytes([b"12345678"]))
    page = fsst_writer.codes_page([bytes(2**29 + 2)], optional=False)
    cause = 'column "a", row group 0: a value is too big: it takes more than 2 GiB'
    column = pb.leaf("a", pb.BYTE_ARRAY)
    pb.write_column(refuse("symbols", cause, 2048 * MIB), column, [table, page], pb.ZSTD)


def files() -> None:
    """2,048 links to a folder of 4,096 files, and one file more."""
    Path("folder").mkdir()
    for i in range(2**12):
        Path(f"folder/{i}").touch()
    root = Path(refuse("files-past", "there are more than 8388608 files"))
    root.mkdir()
    for i in range(2**11):
        (root / str(i)).symlink_to("../folder")
    (root / "last").touch()


# ---- Claims


def hadoop(block: bytes, size: int) -> bytes:
    return struct.pack(">II", size, len(block)) + block


def false_sizes() -> None:
    """Each page has enough stored bytes that its codec could give the size claimed."""

    def write(name: str, codec: int, stored: bytes, size: int = MOST) -> None:
        header = {"uncompressed_page_size": size}
        page = pb.data_page(b"", 8, stored=stored, header=header)
        pb.write_column(refuse(name, PAGE + COMPRESSION, LITTLE), INTS, [page], codec)

    noise = b"".join(struct.pack("<I", zlib.crc32(varint(i))) for i in range(2**15)) * 17
    for name, codec in CODECS.items():
        stored = pb.compress(codec, noise) if codec != pb.LZ4_RAW else literals(noise)
        size = 500 * MIB if codec == pb.LZ4_RAW else MOST
        write(f"{name}-size", codec, stored, size)
        write(f"{name}-size-of-noise", codec, noise, size)
    write("lz4-size", pb.LZ4, hadoop(literals(noise), 500 * MIB), 500 * MIB)

    # The frame agrees with the header, and has enough blocks for it, but each is of no bytes.
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", MOST)
    write("zstd-frame-size", pb.ZSTD, frame + b"\x1c\0\0\x08a\0" * 2**14 + b"\x01\0\0")

    stored = pb.compress(pb.BROTLI, noise[:300])
    lie: dict[str, Any] = {"stored": stored, "header": {"uncompressed_page_size": MOST}}
    pages = [pb.dictionary_page(b"", 1, **lie), pb.flat_page(INTS, [0], 1)]
    pb.write_column(refuse("dictionary-size", PAGE + COMPRESSION, LITTLE), INTS, pages, pb.BROTLI)
    column = pb.leaf("a", pb.INT32, pb.REPEATED)
    path = refuse("list-size", PAGE + COMPRESSION, LITTLE)
    pb.write_column(path, column, [one_row(b"", 8, **lie)], pb.BROTLI, rows=4)
    lie["header"] = {"uncompressed_page_size": 32 * MIB}
    chunk = pb.Chunk([pb.data_page(b"", 1, **lie)], pb.BROTLI)
    write_wide(refuse("many-sizes", PAGE + COMPRESSION, LITTLE), INTS, chunk, 60)


def literals(data: bytes) -> bytes:
    """An LZ4 block that has no matches."""
    more, last = divmod(len(data) - 15, 255)
    return b"\xf0" + b"\xff" * more + bytes([last]) + data


def false_counts() -> None:
    count = 2**28

    def write(name: str, cause: str, physical: int, *pages: pb.Page) -> None:
        where = PAGE.replace("page 0", f"page {len(pages) - 1}")
        for label, codec in (("", pb.UNCOMPRESSED), ("-zstd", pb.ZSTD)):
            column = pb.leaf("a", physical, pb.REPEATED)
            pb.write_column(
                refuse(name + label, where + cause, LITTLE), column, pages, codec, rows=1
            )

    for version in (1, 2):
        for kind in ("repetition", "definition"):
            cause = f"{DAMAGED}it has fewer {kind} levels than its header says"
            short: dict[str, Any] = {f"{kind}s": run(0, 1) + run(1, count - 2)}
            page = one_row(b"", count, version=version, **short)
            write(f"{kind}s-v{version}", cause, pb.INT64, page)

    for name, physical, encoding, values in (
        ("plain", pb.INT64, pb.PLAIN, bytes(80)),
        ("strings", pb.BYTE_ARRAY, pb.PLAIN, bytes(80)),
        ("streams", pb.DOUBLE, pb.BYTE_STREAM_SPLIT, bytes(80)),
        ("booleans", pb.BOOLEAN, pb.RLE, pb.prefixed(run(1, count - 1))),
        ("deltas", pb.INT64, pb.DELTA_BINARY_PACKED, delta([1, 2, 3])),
        ("alp", pb.DOUBLE, pb.ALP, struct.pack("<BBBi", 0, 0, 10, 5)),
    ):
        write(f"count-of-{name}", FEW_VALUES, physical, one_row(values, count, encoding))
    page = one_row(b"\x01" + run(0, count - 1), count, pb.RLE_DICTIONARY)
    write("count-of-indices", FEW_VALUES, pb.INT64, pb.dictionary_page(bytes(8), 1), page)
    page = one_row(delta_header(2**26) + bytes(40), 2**26, pb.DELTA_BYTE_ARRAY)
    write("count-of-prefixes", DAMAGED + "its delta encoding is damaged", pb.BYTE_ARRAY, page)

    wide = pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, pb.REPEATED, type_length=16 * MIB)
    chunk = pb.Chunk([one_row(b"short", 3)])
    write_wide(refuse("many-widths", PAGE + FEW_VALUES, LITTLE), wide, chunk, 60)


def true_claims() -> None:
    """Claims as large as those, which the pages bear out."""
    count = 17 * MIB
    body = struct.pack("<i", 7) * count
    stored = {
        name: (codec, pa.Codec(name, 1).compress(body, asbytes=True))
        for name, codec in CODECS.items()
    }
    part = hadoop(pb.compress(pb.LZ4, body[:MIB]), MIB)
    stored |= {"lz4": (pb.LZ4, stored["lz4_raw"][1]), "hadoop": (pb.LZ4, part * 68)}
    stored["lz4-frame"] = pb.LZ4, pa.compress(body, "lz4", asbytes=True)
    for name, (codec, data) in stored.items():
        path = accept(f"true-{name}", f"SELECT a FROM t WHERE rowid = {count}", 7)
        pb.write_column(path, INTS, [pb.data_page(body, count, stored=data)], codec)

    count = 5 * MIB
    column = pb.leaf("a", pb.INT64, pb.REPEATED)
    entry = pb.dictionary_page(bytes(8), 1)
    for name, pages in {
        "plain": [one_row(bytes(8 * count), count)],
        "deltas": [one_row(constant_deltas(count, 0), count, pb.DELTA_BINARY_PACKED, version=2)],
        "indices": [entry, one_row(b"\x01" + run(0, count), count, pb.RLE_DICTIONARY)],
    }.items():
        path = accept(f"true-{name}", "SELECT length(a) FROM t", 2 * count + 1)
        pb.write_column(path, column, pages, pb.ZSTD, rows=1)


def write_cases(backend: str) -> None:
    """Some cases have no pages to decode, or too many values for the stand-in."""
    families = [overlaps, widths, decimals, large_rows, expansions, false_sizes, false_counts]
    if backend != "sim":
        families.append(symbols)
    if backend == "cpu":
        families += [footers, rows, slow_expansions, true_claims, files]
    for family in families:
        family()
    Path("cases.json").write_text(json.dumps(cases))
