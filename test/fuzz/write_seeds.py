"""Usage: write_seeds.py FOLDER

Writes each target's first inputs into FOLDER/TARGET, from data/, sql/, docs/ and test/lib."""

import base64
import hashlib
import random
import re
import struct
import sys
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, product
from pathlib import Path

import codec_cases
import fsst_writer
import parquet_bytes as pb
import pyarrow as pa
import snappy_cases
import sound_files
import spark_cases
import text_cases
import thrift_compact as thrift
import zstd_cases
from choices import Choices
from select_generator import Generator
from select_tables import SMALL, Tables
from shredded import ENCODINGS, Shredded, random_rows

ROOT = Path(__file__).resolve().parents[2]
LARGEST = 16384
Seeds = Iterator[tuple[str, bytes]]
rng = random.Random(0)


def column_input(column: Shredded, pages: list[pb.Page]) -> bytes:
    """What pages.c needs to know of a column, any dictionary or symbol table, and one page."""
    page, lead = pages[-1], pages[0].body if len(pages) > 1 else b""
    entries = pages[0].header.get("dictionary_page_header", {}).get("num_values", 0)
    v2 = page.header.get("data_page_header_v2", {})
    sizes = [v2.get(f"{kind}_levels_byte_length", 0) for kind in ("repetition", "definition")]
    is_packed = column.level_encoding == pb.BIT_PACKED
    flags = column.required | bool(v2) << 1 | is_packed << 2 | column.depth << 3
    shape = [column.physical, column.width, flags, page.count, len(column.rows)]
    head = struct.pack("<3B2H2B2H", *shape, *sizes, entries, len(lead))
    return head + lead + page.levels + page.body


def columns() -> Seeds:
    def seed(physical: int, count: int, encoding: int, depth: int, **options: object) -> bytes:
        rows = random_rows(rng, physical, count, depth, 0 if options.get("required") else 0.15)
        column = Shredded(physical, rows, encoding, depth, **options)
        return column_input(column, column.chunk().pages)

    for name, (encoding, types) in ENCODINGS.items():
        for physical, count, required in product(types, (3, 140), (False, True)):
            made = seed(physical, count, encoding, 0, required=required, version=rng.choice([1, 2]))
            yield name.replace("-", "_"), made
    for depth, count in product(range(4), (4, 40)):
        for options in ({}, {"version": 2}, {"level_encoding": pb.BIT_PACKED}):
            yield "levels", seed(rng.randrange(3), count, pb.PLAIN, depth, **options)
        yield "dictionary", seed(pb.BYTE_ARRAY, count, pb.RLE_DICTIONARY, depth)
    for count, delta, version in product((4, 70), (False, True), (1, 2)):
        cells = sound_files.words(rng, count)
        pages = fsst_writer.chunk_pages(cells, True, delta=delta, version=version)
        yield "fsst", column_input(Shredded(pb.BYTE_ARRAY, cells), pages)


def variants() -> Seeds:
    metadata = b'\x01\x03\x00\x01\x02\x04abc"'
    sizes = [0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16]
    values = [bytes([kind << 2]) + bytes(size) for kind, size in enumerate(sizes)] + [b"\x09hi"]
    for first in range(0, len(values), 3):
        items = values[first : first + 2] + values[-1:]
        body = bytes([0, *accumulate(map(len, items))]) + b"".join(items)
        values += [b"\x03\x03" + body, b"\x02\x03\x00\x01\x02" + body]
    for value in values:
        yield "variant", bytes([len(metadata)]) + metadata + value


def parts(data: bytes) -> Seeds:
    """Of a valid file. The numbers are those of the fields in parquet.thrift."""
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") : -8]
    yield "file", data
    yield "footer", footer
    fields = thrift.Reader(footer).struct()
    for pair in fields.pop(5)[1][1] if 5 in fields else []:
        if pair[1][1] == b"ARROW:schema":
            bare = thrift.encode({**fields, 3: (thrift.I64, 0), 4: (thrift.LIST, (12, []))})
            yield "arrow_schema", struct.pack("<H", len(bare)) + bare + base64.b64decode(pair[2][1])
    for group in fields[4][1][1][:1]:
        for chunk in group[1][1][1]:
            place = {number: value for number, (_, value) in chunk.items()}
            meta = {number: value for number, (_, value) in place[3].items()}
            for start in {meta[number] for number in (9, 11, 18) if meta.get(number)}:
                reader = thrift.Reader(data, start)
                reader.struct()
                yield "page_header", data[start : reader.position]
            if 4 in place and 6 in place:
                indexes = [data[place[at] : place[at] + place[at + 1]] for at in (6, 4)]
                yield "page_index", struct.pack("<2H", group[3][1], place[7]) + b"".join(indexes)
            if 14 in meta and 15 in meta:
                yield "bloom", bytes(2) + data[meta[14] : meta[14] + meta[15]]


def files() -> Seeds:
    for _, data in sound_files.sound_files(12):
        yield from parts(data)
    table = sound_files.typed_table(rng, 60)
    paged = {"write_page_index": True, "data_page_size": 1, "write_batch_size": 8}
    for name in table.column_names:
        yield from parts(sound_files.written(table.select([name]), **paged))
    old = pa.table(spark_cases.flat(spark_cases.moments(0, 1400)))
    hybrid = old.replace_schema_metadata({"org.apache.spark.version": "2.4.6"})
    yield from parts(sound_files.written(hybrid, write_page_index=True))
    for path in sorted((ROOT / "data").rglob("*.parquet")):
        yield from parts(path.read_bytes())


def codecs() -> Seeds:
    for size in (20, 300, 3000):
        for data in zstd_cases.samples(size):
            yield "snappy", pa.compress(data, "snappy", asbytes=True)
            halves = [data[: size // 2]], [data[size // 2 :]]
            block = pb.compress(pb.LZ4_RAW, data)
            for stored in (block, codec_cases.hadoop(*halves), codec_cases.lz4_frame(data)):
                yield "lz4", size.to_bytes(2, "little") + stored
            frames = [zstd_cases.compress(data, level) for level in (1, 19)]
            for frame in [*frames, zstd_cases.streamed(data, size // 3)]:
                yield "zstd", size.to_bytes(3, "little") + frame
    for _, block in snappy_cases.corrupt_streams():
        yield "snappy", block
    for size, frame in (zstd_cases.valid_frames() | zstd_cases.invalid_frames()).values():
        yield "zstd", size.to_bytes(3, "little") + frame


def texts() -> Seeds:
    sources = ["sql/*.sql", "docs/*.md", "test/query*.test", "test/binding.test"]
    paths = sorted(path for pattern in sources for path in ROOT.glob(pattern))
    for statement in re.findall(rb"SELECT [^;{}`]{1,600}", b";".join(map(Path.read_bytes, paths))):
        yield "statement", statement
        yield "syntax", statement
    yield "statement", b"CREATE VIRTUAL TABLE f USING fts5(s, content=t)"
    yield "statement", b"SELECT s FROM 'main'.'t' AS T WHERE (a, b) IN (SELECT 1, s COLLATE NOCASE)"
    yield "statement", b"CREATE VIRTUAL TABLE q USING m(SELECT a, b FROM 't' GROUP BY a, b, x=1)"
    yield "settings", b"roots\0docs:ext/../ext/base:a\\:b"
    for option in re.findall(rb"\w+ ?= ?[^{}\n]{1,80}", (ROOT / "test/options.test").read_bytes()):
        yield "options", option
    names = [b"device", b"gpu", b"threads", b"host_memory", b"gpu_memory", b"progress"]
    for name, value in product(names, [b"cpu", b"1", b"512MB", b"1.5 GiB", b"on"]):
        yield "settings", name + b"\0" + value
    for pattern in ("*", "a?[b-dé]*.parquet", "[!x]*", "year=2024"):
        for path in ("abc.parquet", "year=2024/c%20y=%2F/k=__HIVE_DEFAULT_PARTITION__/n=-7/f"):
            yield "paths", f"{pattern}\0{path}".encode()
    for path in ("$", "a b", '$.a."b.c"[0][#-1].é', "$[999999999][07].0", "$" + ".a" * 32):
        yield "json_path", path.encode()
    for start in ("", "~/", "file:///", "s3://bucket/", "HTTPS://u:p@[::1]:80/", "http://h{1,2}/"):
        for rest in ("a{b,{c,},d}/*.{x,y}", "{/a,/b}", "%2e./k=%20+?sig=1#f"):
            yield "locator", (start + rest).encode()


def functions() -> Seeds:
    for _ in range(100):
        yield "url_parts", f"{rng.choice(text_cases.NAMES)}\0{text_cases.random_url(rng)}".encode()
        yield "regex_literal", f"{text_cases.random_pattern(rng)}\0abk aab é日.".encode()
    for (
        piece
    ) in r"(?i) (?x) (?#x) \Q(\E \p{L} \x61 \1 [[:alpha:]] {1, 2} (*ACCEPT) (?|b) \K".split():
        yield from (("regex_literal", f"{start}{piece}ab\0aab".encode()) for start in ("", "a"))


def remote() -> Seeds:
    head = 'HTTP/1.1 206 OK\r\nETag: W/"1"\r\nContent-Range: bytes 1-5/9\r\nContent-Length: 5\r\n'
    head += "Last-Modified: x\r\nDate: y\r\nRetry-After: 1\r\nx-amz-bucket-region: eu-west-1\r\n"
    yield "http_head", head.encode()
    page = "<Contents><Key>a+%2B</Key><ETag>&quot;1&#34;</ETag><Size>5</Size></Contents>"
    page += "<CommonPrefixes><Prefix>b/</Prefix></CommonPrefixes><EncodingType>url</EncodingType>"
    page += "<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>"
    yield "s3_xml", f"<?xml version='1.0'?><ListBucketResult>{page}</ListBucketResult>".encode()
    yield "s3_xml", b"<Error><Code>SlowDown</Code><Region>eu-west-1</Region></Error>"
    for pattern in ("", "**/k=[12]/*.parquet", "*/**/", "_a=1/k=?/f*"):
        yield "key_pattern", f"{pattern}\0_a=1/k=2/f.parquet".encode()
    yield "aws_profile", b'[a]\nregion=x\n;c\n[profile "a"]\ns3 =\n  region = y\r\nregion = z'


def selects(folder: Path) -> Seeds:
    """Also writes the files that plan.c opens."""
    tables = Tables(folder / "tables", "0", SMALL)
    for path in sorted(ROOT.glob("sql/tpch/*.sql")):
        yield "syntax", path.read_bytes()
    for number in range(600):
        statement = Generator(tables, Choices(str(number)), 3039000).statement()
        views = ", ".join(f"{name} AS ({sql})" for name, sql in statement.views.items())
        sql = f"WITH {views} SELECT * FROM ({statement.sql})" if views else statement.sql
        sql = re.sub(r"path@(\w)", r"'\1'", re.sub(r"call@(\w)", r"parquet_gpu('\1')", sql))
        yield from ((target, sql.encode()) for target in ("syntax", "plan"))
    yield "plan", b"SELECT rowid, _file FROM p WHERE (id, k) IN (VALUES (1, 2)) OR id IN circle"


def main(folder: Path) -> None:
    for family in (
        columns,
        variants,
        files,
        codecs,
        texts,
        functions,
        remote,
        partial(selects, folder),
    ):
        for target, data in family():
            if len(data) <= LARGEST:
                (folder / target).mkdir(parents=True, exist_ok=True)
                (folder / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
