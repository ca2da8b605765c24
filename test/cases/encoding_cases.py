"""The files of encodings.test."""

import csv
import gzip
import math
import random
from itertools import accumulate
from pathlib import Path
from typing import Any

import encoders
import numpy as np
import parquet_bytes as pb
from expected import Cases
from shredded import ENCODINGS, Shredded, emit, emit_cut, random_rows

INTEGERS = {pb.INT32: 32, pb.INT64: 64}
FLOATS = {pb.FLOAT: 32, pb.DOUBLE: 64}
rng = random.Random()


def deltas(physical: int, values: list[int], **layout: Any) -> Shredded:
    return Shredded(physical, values, pb.DELTA_BINARY_PACKED, required=True, layout=layout)


def delta_widths(cases: Cases) -> None:
    """A page for each width, all of whose miniblocks have it. The wider ones wrap round."""
    for physical, bits in INTEGERS.items():
        values = []
        for width in range(bits + 1):
            steps = [[0, 2**width - 1, rng.getrandbits(width)][i % 3] for i in range(139)]
            sums = accumulate((s - 2**width // 2 for s in steps), initial=rng.getrandbits(bits))
            values += [encoders.signed(value, bits) for value in sums]
        column = deltas(physical, values)
        column.ends = range(140, len(values), 140)
        emit(cases, f"delta-widths-to-{bits}", [column])

    columns = []
    for physical, bits in INTEGERS.items():
        low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        columns.append(deltas(physical, rng.choices([low, high, 0, -1, 1], k=300)))
        columns.append(deltas(physical, [encoders.signed(high * i, bits) for i in range(300)]))
    emit(cases, "delta-wraps", columns)

    # DuckDB once took the differences of INT32 in 64 bits, which makes them 33 bits wide.
    column = deltas(pb.INT32, rng.choices([-(2**31), 2**31 - 1, 0], k=300), bits=64)
    emit(cases, "delta-wider-than-the-type", [column], confirm=False)


def delta_columns(rows: int, **options: Any) -> list[Shredded]:
    return [
        Shredded(physical, random_rows(rng, physical, rows), encoding, **options)
        for name, (encoding, types) in ENCODINGS.items()
        if name.startswith("delta")
        for physical in types
    ]


def delta_blocks(cases: Cases) -> None:
    # The specification asks for multiples of 128 and 32, as pyarrow does; its examples have 8.
    for block, miniblocks in (
        (128, 1), (384, 4), (640, 20), (2048, 8), (4096, 1), (16384, 512), (8, 1), (72, 3),
    ):  # fmt: skip
        columns = delta_columns(1500, layout={"block": block, "miniblocks": miniblocks})
        emit(cases, f"delta-block-{block}-of-{miniblocks}", columns, confirm=block % 128 == 0)
    for width in (1, 64, 255):
        columns = delta_columns(170, layout={"unused_width": width})
        emit(cases, f"delta-unused-width-{width}", columns)
    column = deltas(pb.INT64, random_rows(rng, pb.INT64, 45, nulls=0), padded=False)
    emit(cases, "delta-last-miniblock-not-padded", [column], confirm=False)
    emit(cases, "delta-no-bits", [deltas(pb.INT64, list(range(0, -27000, -3)))])


def prefix_chains(cases: Cases) -> None:
    text = rng.randbytes(1200)
    walk = [b""]
    while len(walk) < len(text):
        walk.append(walk[-1][: max(0, len(walk[-1]) - rng.randrange(4))] + rng.randbytes(2))
    shapes = {
        "growing": [text[: i // 3] for i in range(len(text))],
        "shrinking": [text[: (len(text) - i) // 3] for i in range(len(text))],
        "same": [text[:70]] * len(text),
        "wandering": walk,
        "empty": [b""] * len(text),
    }
    for name, values in shapes.items():
        column = Shredded(pb.BYTE_ARRAY, values, pb.DELTA_BYTE_ARRAY, required=True)
        emit(cases, f"prefixes-{name}", [column])
        emit_cut(cases, f"prefixes-{name}", [column])


def fixed_widths(cases: Cases) -> None:
    for name in ("delta-strings", "stream-split"):
        columns = []
        for width in (1, 2, 3, 4, 8, 12, 16, 37):
            values = sorted(rng.randbytes(width) for _ in range(300))
            cells = [None if rng.random() < 0.1 else value for value in values]
            encoding = ENCODINGS[name][0]
            columns.append(Shredded(pb.FIXED_LEN_BYTE_ARRAY, cells, encoding, width=width))
        emit(cases, f"{name}-fixed-widths", columns)


def alp_pages(cases: Cases) -> None:
    for physical, bits in FLOATS.items():
        # A vector for each bit width, and for each exponent and factor.
        scales = [(e, f) for e in range(11 if bits == 32 else 19) for f in range(e + 1)]
        vectors, values = [], []
        for number, (e, f) in enumerate(scales):
            width = number % (bits + 1)
            base = rng.randint(-(2 ** (bits - 1)), 2 ** (bits - 1) - 2**width)
            wholes = [base, base + 2**width - 1, *(base + rng.getrandbits(width) for _ in range(6))]
            vectors.append(encoders.alp_vector(physical, wholes, e, f, {}))
            values += [encoders.alp_value(physical, whole, e, f) for whole in wholes]
        page = encoders.alp_page(vectors, len(values), 3)
        emit(cases, f"alp-scales-{bits}", [Shredded(physical, values, pb.ALP, encoded=page)])

        # Exceptions are patched in order, so of those for one position the last stays.
        vector = encoders.alp_vector(physical, [0] * 64, 0, 0, {i: i + 0.5 for i in range(64)})
        rising, repeating = (np.array(p, "<u2").tobytes() for p in (range(64), [1, 0] * 32))
        page = encoders.alp_page([vector.replace(rising, repeating)], 64, 6)
        column = Shredded(physical, [63.5, 62.5] + [0.0] * 62, pb.ALP, encoded=page)
        emit(cases, f"alp-positions-repeat-{bits}", [column])

        odd = [math.inf, -math.inf, math.nan, -0.0, 2.0**-140, 2.0**100]
        shapes = [rng.choices(odd, k=2500), rng.choices([*odd, 1.5, 2.0], k=2500), [7.0] * 2500]
        columns = [Shredded(physical, rows, pb.ALP, layout={"shift": 10}) for rows in shapes]
        for shift in (3, 8, 11, 15):
            rows = random_rows(rng, physical, 2500)
            columns.append(Shredded(physical, rows, pb.ALP, layout={"shift": shift}))
        emit(cases, f"alp-exceptions-and-vector-sizes-{bits}", columns)


def every_encoding(cases: Cases) -> None:
    ends = list(accumulate([1, 2, 9, 32, 33, 34, 128, 129, 130, 257]))
    for name, (encoding, types) in ENCODINGS.items():
        columns = []
        for physical in types:
            full = random_rows(rng, physical, 1000, nulls=0)
            columns.append(Shredded(physical, full, encoding, required=True, ends=ends))
            gaps = [None] * 12 + random_rows(rng, physical, 988)  # three pages have no value
            columns.append(Shredded(physical, gaps, encoding, ends=ends, version=2))
        emit(cases, f"{name}-page-sizes", columns)

        for column in columns:
            column.ends = [611]
        columns[-1].codec = pb.SNAPPY
        emit_cut(cases, name, columns)


def alp_samples(cases: Cases, folder: Path) -> None:
    for path in sorted(folder.glob("alp_*.parquet")):
        is_float = "float" in path.name
        with gzip.open(folder / f"alp{'_float' * is_float}_arade_expect.csv.gz", "rt") as file:
            names, *rows = csv.reader(file)
        numbers = np.array(rows).astype(np.float32 if is_float else np.float64)
        columns = dict(zip(names, numbers.T.tolist(), strict=True))
        cases.expect_rows(path.stem, columns, file=str(path), confirm=False)


def write_cases(samples: str) -> None:
    families = [delta_widths, delta_blocks, prefix_chains, fixed_widths, alp_pages, every_encoding]
    with Cases() as cases:
        for family in families:
            rng.seed(family.__name__)
            family(cases)
        alp_samples(cases, Path(samples))
