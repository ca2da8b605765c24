"""Files whose values sit on the edges that filters can get wrong, for differential.test."""

import os
import random
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# fmt: off
INTEGERS = (0, 1, -1, 2, 5, 7, 10, 24, 100, -100, 2**31 - 1, -(2**31))
WIDE_INTEGERS = (*INTEGERS, 2**53, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63))
REALS = (0.0, -0.0, 0.05, 0.07, 0.1 + 0.2, 2.5, 5.0, -5.0, 2.0**53, 2.0**63, -(2.0**63), 1e-320,
         1e30, float("inf"), float("-inf"), float("nan"))
NUMERALS = (b"5", b"05", b"5.0", b" 5 ", b"+5", b"5e0", b"5x", b"-1", b"10", b"2.5", b".05", b"0.3",
            b"1e999", b"Inf", b"9223372036854775808", b"0x5", b"1-2", b"")
TEXTS = (*NUMERALS, b"a", b"A", b"ab", b"AB", b"ab ", b"abc", b"aBc", b"abd", b"ac", b"ab\0",
         b"ab\0c", b"a%c", b"a_c", b"a[b]c", b"a*c", b"@`[{", b"zz", b"1994-01-01", "é".encode(),
         "É".encode(), "café au lait".encode(), "Āb".encode(), "日本語".encode(), "😀x".encode(),
         "\ufffdx".encode(), b"\xffx", b"caf\xe0\x83\xa9 au lait", b"\xa9x", "©x".encode(),
         b"the quick brown fox jumps over the lazy dog " * 5, b"THE QUICK BROWN FOX")
URLS = (b"a%2Fb%3Fc", b"a/b?c", b"%41%42", b"AB", b"ab", b"%", b"%4", b"%zz", b"a+b", b"%C3%A9",
        b"%00a", b"%35", b"")
DAYS = (0, -1, 8766, 8767, 9130, 9131, -719528, -719529, -800000, 2932896, 2932897, 10**8)
SECONDS = (0, -1, 1, 757382400, 757382401, 757468799, 788918400, 4102444800)
FAR_SECONDS = (*SECONDS, -62167219200, -62167219201, 253402300799, 253402300800)
# fmt: on


class Columns:
    def __init__(self, seed: int, rows: int) -> None:
        self.rng = random.Random(seed)
        self.rows = rows

    def draw(self, pool: Sequence[Any], nulls: float = 0.1) -> list[Any]:
        rng = self.rng
        return [None if rng.random() < nulls else rng.choice(pool) for _ in range(self.rows)]

    def of(self, pool: Sequence[Any], kind: pa.DataType, nulls: float = 0.1) -> pa.Array:
        return pa.array(self.draw(pool, nulls), kind)

    def texts(self, pool: Sequence[bytes]) -> pa.Array:
        return self.of(pool, pa.binary()).view(pa.string())

    def decimals(self, precision: int, scale: int) -> pa.Array:
        pool = [n for n in (*WIDE_INTEGERS, 500, 2**63, -(10**24)) if abs(n) < 10**precision]
        return self.of([Decimal(f"{n}e-{scale}") for n in pool], pa.decimal128(precision, scale))

    def times(self, seconds: Sequence[int], unit: str) -> pa.Array:
        ticks = {"ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
        pool = [s * ticks + part for s in seconds for part in (0, 0, 1, ticks // 2)]
        return self.of(pool, pa.timestamp(unit))

    def every_type(self) -> pa.Table:
        leaves = {
            "n": self.of(INTEGERS, pa.int32()),
            "s": self.texts(NUMERALS),
            "u": self.of((0, 5, 2**63, 2**64 - 1), pa.uint64()),
        }
        absent = pa.array(self.draw((False, False, False, True), 0))
        return pa.table(
            {
                "id": pa.array(range(self.rows)),
                "word": pa.array(sorted(f"w{self.rng.randrange(999)}x" for _ in range(self.rows))),
                "flag": self.of((True, False), pa.bool_()),
                "i8": self.of((0, 5, -128, 127), pa.int8()),
                "i32": self.of(INTEGERS, pa.int32(), nulls=0),
                "i64": self.of(WIDE_INTEGERS, pa.int64()),
                "u8": self.of((0, 5, 7, 10, 200, 255), pa.uint8()),
                "u16": self.of((0, 5, 200, 404, 65535), pa.uint16()),
                "u32": self.of((0, 5, 2**31, 2**32 - 1), pa.uint32()),
                "u64": self.of((0, 5, 2**63 - 1, 2**63, 10**19, 2**64 - 1), pa.uint64()),
                "f16": self.of((0.0, 2.5, -5.0, float("nan")), pa.float32()).cast(pa.float16()),
                "f32": self.of(REALS, pa.float32()),
                "f64": self.of(REALS, pa.float64()),
                "s": self.texts(TEXTS),
                "b": self.of(TEXTS, pa.binary()),
                "fixed": self.of((b"ab", b"AB", b"\0\0", b"\xff5"), pa.binary(2)),
                "url": self.texts(URLS),
                "d9": self.decimals(9, 2),
                "d18": self.decimals(18, 0),
                "d18_7": self.decimals(18, 7),
                "d25": self.decimals(25, 0),
                "d38": self.decimals(38, 10),
                "day": self.of(DAYS, pa.int32()).view(pa.date32()),
                "clock": self.of((0, 1, 500, 3600000, 86399999), pa.time32("ms")),
                "ms": self.times(FAR_SECONDS, "ms"),
                "us": self.times(FAR_SECONDS, "us"),
                "ns": self.times(SECONDS, "ns"),
                "never": pa.nulls(self.rows),
                "sparse": self.of(INTEGERS, pa.int64(), nulls=0.97),
                "st": pa.StructArray.from_arrays(list(leaves.values()), list(leaves), mask=absent),
                "list": self.of(([], [1], [5, None], [1, 2, 3]), pa.list_(pa.int32())),
            }
        )

    def drifting(self, turn: int) -> pa.Table:
        """Each column has another type in each turn. That of turn 0 holds the others' values."""
        days = (0, -1, 8766, 8767, 9130, 2932896)
        midnights = [day * 86400 * 10**3 for day in days]
        makers = {
            "c0": (
                lambda: self.of(WIDE_INTEGERS, pa.int64()),
                lambda: self.of(INTEGERS, pa.int32()),
                lambda: self.of((0.0, 5.0, -100.0, 2.0**53), pa.float64()),
                lambda: self.texts((b"5", b"-1", b"10")),
            ),
            "c1": (
                lambda: self.texts((*NUMERALS, b"abc", b"ABC", b"ab", b"zz")),
                lambda: self.of(INTEGERS, pa.int64()),
                lambda: self.of(days, pa.int32()).view(pa.date32()),
                lambda: self.of((b"ab", b"5"), pa.binary()),
            ),
            "c2": (
                lambda: self.of(REALS, pa.float64()),
                lambda: self.of(INTEGERS, pa.int64()),
                lambda: self.decimals(9, 0),
                lambda: self.of((2.5, -5.0), pa.float32()),
            ),
            "c3": (
                lambda: self.of([s * 10**6 + 1 for s in SECONDS], pa.timestamp("us")),
                lambda: self.times(SECONDS, "ms"),
                lambda: self.of(days, pa.int32()).view(pa.date32()),
                lambda: self.of([s * 10**9 for s in SECONDS], pa.timestamp("ns")),
            ),
            "c4": (
                lambda: self.of(DAYS, pa.int32()).view(pa.date32()),
                lambda: self.of(midnights, pa.timestamp("ms")),
            ),
            "c5": (
                lambda: self.of([Decimal(f"{n}e18") for n in (1, -3, 5)], pa.decimal128(38, 4)),
                lambda: self.decimals(9, 2),
                lambda: self.of(INTEGERS, pa.int32()),
            ),
        }
        return pa.table({name: kinds[turn % len(kinds)]() for name, kinds in makers.items()})


def write_files(rows: int) -> None:
    small_pages = {"data_page_size": 200, "write_batch_size": 37, "write_page_index": True}
    pq.write_table(
        Columns(1, rows).every_type(), "coded.parquet", row_group_size=rows // 3 + 1, **small_pages
    )
    pq.write_table(
        Columns(2, rows).every_type(),
        "plain.parquet",
        use_dictionary=False,
        store_decimal_as_integer=True,
        use_deprecated_int96_timestamps=True,
        data_page_version="2.0",
        **small_pages,
    )
    for turn in range(5):
        folder = f"drift/part={turn % 3}"
        os.makedirs(folder, exist_ok=True)
        table = Columns(turn, rows // 5).drifting(turn)
        pq.write_table(table, f"{folder}/{turn}.parquet", use_dictionary=turn % 2 == 0)
    wide = Columns(3, rows // 3)
    columns = {
        f"c{i}": wide.texts(URLS) if i % 2 else wide.of(INTEGERS, pa.int32()) for i in range(70)
    }
    pq.write_table(pa.table(columns), "wide.parquet")
