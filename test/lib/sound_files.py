"""Small valid files that between them have every encoding, for damaging."""

import random
from collections.abc import Iterator
from itertools import product

import fsst_writer
import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
from shredded import ENCODINGS, Shredded, ballast, build, random_rows

CODECS = {"none": pb.UNCOMPRESSED, "snappy": pb.SNAPPY, "zstd": pb.ZSTD}


def words(rng: random.Random, rows: int) -> list[bytes | None]:
    parts = [b"http://", b"item", b"-", b"%20", b"\xff", b"example", b"7"]
    cells = [b"".join(rng.choices(parts, k=rng.randrange(6))) for _ in range(rows)]
    return [cell if rng.random() < 0.9 else None for cell in cells]


def typed_table(rng: random.Random, rows: int) -> pa.Table:
    numbers = [rng.randrange(100) for _ in range(rows)]
    pair = pa.struct([("x", pa.int8()), ("y", pa.large_list(pa.string()))])
    columns = [
        pa.array(numbers, pa.timestamp("ms", "Europe/Paris")),
        pa.array([f"name-{n % 9}" if n % 7 else None for n in numbers]),
        pa.array(numbers, pa.decimal128(20, 2)),
        pa.array([{"x": n, "y": ["a"] * (n % 3)} if n % 5 else None for n in numbers], pair),
        pa.array([[("k", n)] * (n % 2) for n in numbers], pa.map_(pa.string(), pa.date32())),
        pa.array([[n, n] for n in numbers], pa.list_(pa.duration("s"), 2)),
    ]
    return pa.table(columns, [f"c{i}" for i in range(len(columns))])


def written(table: pa.Table, **options: object) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return bytes(sink.getvalue())


def sound_files(rows: int) -> Iterator[tuple[str, bytes]]:
    """Each has columns c0 and c1, of which c0 is flat. Those called cut-* take several batches
    under a budget of 1 MB."""
    rng = random.Random(rows)
    for number, (codec_name, codec) in enumerate(CODECS.items()):
        for (name, (encoding, types)), depth in product(ENCODINGS.items(), (0, 2)):
            columns = [
                Shredded(
                    physical,
                    random_rows(rng, physical, rows, depth if i else 0),
                    encoding,
                    depth=depth if i else 0,
                    ends=[rows // 3] * (i == 0 or depth == 0),
                    version=rng.choice([1, 2]),
                    level_encoding=pb.RLE,
                    codec=codec,
                )
                for i, physical in enumerate([types[-number % len(types)], *types])
            ]
            yield f"{name}-{'lists' if depth else 'flat'}-{codec_name}", build(columns)
            if depth and codec == pb.UNCOMPRESSED:
                yield f"cut-{name}", build([*columns, ballast(rows)])

        nodes = [fsst_writer.string_leaf(f"c{i}", True, text=False) for i in range(2)]
        pages = [
            fsst_writer.chunk_pages(words(rng, rows), True, rows // 2, delta=delta)
            for delta in (False, True)
        ]
        chunks = [pb.Chunk(each, codec) for each in pages]
        yield f"fsst-{codec_name}", pb.build(nodes, [pb.RowGroup(chunks)])

        for version in ("1.0", "2.0"):
            options = {"data_page_version": version, "write_page_index": True}
            options |= {"write_page_checksum": True, "use_dictionary": version == "1.0"}
            data = written(typed_table(rng, rows), compression=codec_name, **options)
            yield f"pyarrow-{version[0]}-{codec_name}", data
