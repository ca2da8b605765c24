"""The files of codecs.test."""

import gzip
import io
import random
import struct
import zlib
from collections.abc import Sequence

import parquet_bytes as pb
import pyarrow as pa
from damage_cases import COMPRESSION, DAMAGED, Damage
from page_cases import Column, emit, rng
from shredded import Shredded, emit_cut, random_rows

CODECS = {"gzip": pb.GZIP, "brotli": pb.BROTLI, "lz4": pb.LZ4, "lz4-raw": pb.LZ4_RAW}
VALUES = [row * row % 1000 for row in range(3000)]
BODY = pb.plain(pb.INT32, VALUES)
PARTS = [BODY[:1], BODY[1:5001], BODY[5001:]]


def lz4_frame(data: bytes) -> bytes:
    return bytes(pa.compress(data, "lz4", asbytes=True))


def hadoop(*blocks: Sequence[bytes]) -> bytes:
    """Each block has its inflated size, then parts that are compressed on their own."""
    out = bytearray()
    for parts in blocks:
        out += struct.pack(">I", sum(map(len, parts)))
        for part in parts:
            stored = pb.compress(pb.LZ4_RAW, part)
            out += struct.pack(">I", len(stored)) + stored
    return bytes(out)


def named_gzip(data: bytes) -> bytes:
    out = io.BytesIO()
    with gzip.GzipFile("page", "wb", 1, out, mtime=1) as file:
        file.write(data)
    return out.getvalue()


def every_codec(cases: Damage) -> None:
    for name, codec in CODECS.items():
        columns = [Column(physical, codec=codec) for physical in (pb.INT64, pb.BYTE_ARRAY)]
        for column in columns:
            column.dictionary(column.values(40), crc=True).random_indexed(500).random_plain(700)
            column.random_plain(99, version=2, crc=True).plain([None] * 9, version=2)
            column.random_plain(9, version=2, compressed=False).plain(column.values(1) * 3000)
        emit(cases, name, columns)

    # Finding where a row starts inflates the page apart from its decoding.
    codecs = [*CODECS.values(), pb.SNAPPY, pb.ZSTD]
    rows = random_rows(random.Random(1), pb.INT32, 400, 1)
    emit_cut(cases, "lists", [Shredded(pb.INT32, rows, depth=1, codec=c) for c in codecs])


def framings(cases: Damage) -> None:
    members = [gzip.compress(part, mtime=0) for part in PARTS]
    nothing = gzip.compress(b"", mtime=0)
    # The last is whether pyarrow reads it too.
    for name, codec, stored, confirm in (
        ("gzip-members", pb.GZIP, b"".join(members), True),
        ("gzip-empty-members", pb.GZIP, nothing.join([b"", *members, b""]), False),
        ("gzip-with-a-name", pb.GZIP, named_gzip(BODY), True),
        ("gzip-stored-blocks", pb.GZIP, gzip.compress(BODY, 0, mtime=0), True),
        ("gzip-framed-as-zlib", pb.GZIP, zlib.compress(BODY), True),
        ("lz4-hadoop", pb.LZ4, hadoop([BODY]), True),
        ("lz4-hadoop-blocks", pb.LZ4, hadoop(*([part] for part in PARTS)), True),
        ("lz4-hadoop-block-in-parts", pb.LZ4, hadoop(PARTS[:2], PARTS[2:]), False),
        ("lz4-frame", pb.LZ4, lz4_frame(BODY), False),
        ("zstd-frames", pb.ZSTD, b"".join(pb.compress(pb.ZSTD, part) for part in PARTS), True),
    ):
        column = Column(pb.INT32, pb.REQUIRED, codec).plain(VALUES, stored=stored)
        emit(cases, name, [column.plain([1, 2])], confirm=confirm)


def damage(cases: Damage) -> None:
    def refuse(name: str, codec: int, stored: bytes) -> None:
        page = pb.data_page(BODY, len(VALUES), stored=stored)
        cases.page(name, COMPRESSION, page, pb.INT32, pb.REQUIRED, codec)

    for name, codec in CODECS.items():
        refuse(f"{name}-cut-off", codec, pb.compress(codec, BODY)[:-3])
        refuse(f"{name}-not-compressed", codec, BODY)
        refuse(f"{name}-inflates-to-less", codec, pb.compress(codec, BODY[:-1]))
        refuse(f"{name}-inflates-to-more", codec, pb.compress(codec, BODY + b"x"))
        page = pb.data_page(bytes(32), 8, header={"uncompressed_page_size": 2**31 - 1})
        cause = DAMAGED + "* bytes of * cannot inflate to 2147483647"
        cases.page(f"{name}-claims-2-gb", cause, page, pb.INT32, pb.REQUIRED, codec)

    whole = gzip.compress(BODY, mtime=0)
    refuse("gzip-wrong-checksum", pb.GZIP, whole[:-8] + bytes(4) + whole[-4:])
    refuse("gzip-member-too-many", pb.GZIP, whole + whole)
    refuse("lz4-hadoop-cut-off", pb.LZ4, hadoop([BODY])[:-1])
    refuse("lz4-hadoop-block-missing", pb.LZ4, hadoop(PARTS[:2]))
    refuse("lz4-hadoop-block-too-many", pb.LZ4, hadoop([BODY], [b"x"]))
    refuse("lz4-frame-cut-off", pb.LZ4, lz4_frame(BODY)[:-1])
    refuse("lz4-frame-of-less", pb.LZ4, lz4_frame(BODY[:-1]))
    refuse("lz4-frame-of-more", pb.LZ4, lz4_frame(BODY + b"x"))
    refuse("lz4-raw-framed", pb.LZ4_RAW, hadoop([BODY]))


def write_cases() -> None:
    cases = Damage()
    with cases:
        for family in (every_codec, framings, damage):
            rng.seed(family.__name__)
            family(cases)
