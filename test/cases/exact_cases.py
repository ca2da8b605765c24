"""The answers of parquet_gpu_query that are exact to the bit, for query_exact.test. Python computes
what is expected. Each function prints what differs."""

import json
import math
import random
import sqlite3
import struct
import sys
from collections import defaultdict
from fractions import Fraction

import pyarrow as pa
import pyarrow.parquet as pq

LARGEST = sys.float_info.max
LEAST = 5e-324

SUMS = [
    [1e100, 1.0, -1e100],
    [0.1] * 10,
    [LEAST, LEAST, 3 * LEAST],
    [sys.float_info.min, -LEAST],
    [LARGEST, LEAST, -LARGEST],
    [LARGEST, LARGEST, -LARGEST],
    [LARGEST, LARGEST],
    [-LARGEST, -(2.0**970)],  # halfway to the next power of two, which is no real
    [-LARGEST, -(2.0**970), LEAST],
    [1.0, 2.0**-53],  # halfway, so to the even one
    [1.0 + 2.0**-52, 2.0**-53],
    [1.0, 2.0**-53, LEAST],
    [-1.0, -(2.0**-53), -LEAST],
    [1.0, -(2.0**-54), -LEAST],
    [2.5, -2.5],
    [-0.0, -0.0],
    [math.inf, 1.0, -LARGEST, -LARGEST],
    [-math.inf, LARGEST, LARGEST],
    [math.inf, -math.inf, 1.0],
    [math.inf, 2.0**78, 2.0**104, -(2.0**130)],
    [2.0**78, -(2.0**78 - 2.0**25), 1.0],  # on both sides of where huge reals are kept apart
    [2.0**77] * 70 + [-(2.0**83), 2.0**30],
    [2.0**25 - 2.0**-28, -(2.0**25), 2.0**-27, 2.0**-79, 3 * 2.0**-80],  # a window's edges
    [2**53 + 1, 0.5],
    [2**53 + 1, -(2.0**53)],
    [2**63 - 1, 2**63 - 1, 2**63 - 1, -3 * 2.0**63],
    [-(2**63), -(2**63), 0.25],
    [2**63 - 1, 2**63 - 1, -(2**63), -(2**63), 7],
    [2**53, 1, 1, 1],
]


def connect(extension, **settings):
    database = sqlite3.connect(":memory:")
    database.enable_load_extension(True)
    database.load_extension(extension)
    for name, value in settings.items():
        database.execute("SELECT parquet_gpu_config(?, ?)", (name, value))
    return database


def compare(database, sql, expected):
    """repr() tells 1 from 1.0, and any two reals from each other."""
    database.execute("DROP TABLE IF EXISTS temp.q")
    database.execute(f"CREATE VIRTUAL TABLE temp.q USING parquet_gpu_query({sql})")
    got = database.execute("SELECT * FROM q").fetchall()
    wrong = [pair for pair in zip(got, expected, strict=False) if repr(pair[0]) != repr(pair[1])]
    if wrong or len(got) != len(expected):
        print(f"{sql}: {len(got)} rows for {len(expected)}; got and expected: {wrong[:3]}")


def total(values):
    """math.fsum(), but with no limit on the running sum and no rounding of an integer."""
    infinities = {value for value in values if math.isinf(value)}
    if infinities:
        return infinities.pop() if len(infinities) == 1 else None
    if all(isinstance(value, float) and abs(value) < 1e300 for value in values):
        return math.fsum(values) + 0.0
    exact = sum(map(Fraction, values))
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def sql_sum(values):
    if any(isinstance(value, float) for value in values):
        return total(values)
    return sum(values) if values else None


def average(values):
    return total(values) and total(values) / len(values)


def write_numbers(path, groups, seed):
    """Column g numbers the groups. An integer is in column i and a real in column r."""
    rows = [(number, value) for number, values in enumerate(groups) for value in values]
    random.Random(seed).shuffle(rows)
    columns = {
        "g": [number for number, _ in rows],
        "i": pa.array([v if isinstance(v, int) else None for _, v in rows], pa.int64()),
        "r": pa.array([v if isinstance(v, float) else None for _, v in rows], pa.float64()),
    }
    pq.write_table(pa.table(columns), path, row_group_size=len(rows) // 5 + 1, use_dictionary=False)


def any_real(rng):
    bits = rng.getrandbits(1) << 63 | rng.randrange(2047) << 52 | rng.getrandbits(52)
    return struct.unpack("d", struct.pack("Q", bits))[0]


def random_sums(rng):
    """Values of every size, of which the largest often cancel."""
    for _ in range(150):
        scale = 2.0 ** rng.randrange(-1074, 900)
        makers = (any_real, lambda r, s=scale: r.uniform(-1, 1) * s * 2.0 ** r.randrange(70))
        make = rng.choice(makers)
        values = [make(rng) for _ in range(rng.choice((1, 2, 5, 40)))]
        yield values + [-v for v in sorted(values, key=abs)[rng.randint(1, len(values)) :]]


def sums(extension, device):
    database = connect(extension, device=device)
    groups = SUMS + list(random_sums(random.Random(1)))
    write_numbers("sums.parquet", groups, 2)
    reals = [[value for value in values if isinstance(value, float)] for values in groups]
    for column, lists in (("r", reals), ("coalesce(i, r)", groups)):
        select = f"SELECT sum({column}), total({column}), avg({column}) FROM 'sums.parquet'"
        expected = [(sql_sum(v), total(v), average(v) if v else None) for v in lists]
        compare(database, f"{select} GROUP BY g", expected)
        for number in range(len(SUMS)):
            compare(database, f"{select} WHERE g = {number}", [expected[number]])
    compare(
        database,
        "SELECT total(DISTINCT r), total(r) FILTER (WHERE r > 0) FROM 'sums.parquet' GROUP BY g",
        [(total(set(values)), total([v for v in values if v > 0])) for values in reals],
    )


def long_sums(extension, device):
    """Whole vectors of reals of one scale, or of one that changes, in 1 to 300 groups."""
    database = connect(extension, device=device)
    rng = random.Random(4)
    scales = {
        "prices": lambda _: rng.randrange(10**7) / 100,
        "spread": lambda _: rng.uniform(-1, 1) * 2.0 ** rng.randrange(-70, 60),
        "rising": lambda row: rng.uniform(-1, 1) * 2.0 ** (row // 40 - 60),
        "falling": lambda row: rng.uniform(-1, 1) * 2.0 ** (90 - row // 30),
        "edges": lambda row: rng.choice((-1, 1, 1 - 2**-53)) * 2.0 ** (26 * (row // 1500) - 27),
        "infinite": lambda row: math.inf if row == 2500 else rng.random(),
    }
    rows = range(6000)
    columns = {name: [make(row) for row in rows] for name, make in scales.items()}
    keys = [rng.randrange(300) for _ in rows]
    pq.write_table(pa.table({"g": keys, **columns}), "long.parquet")
    select = ", ".join(f"sum({name})" for name in columns)
    for count in (1, 3, 7, 40, 300):
        expected = [
            tuple(
                total([v for key, v in zip(keys, values, strict=True) if key % count == group])
                for values in columns.values()
            )
            for group in range(count)
        ]
        compare(database, f"SELECT {select} FROM 'long.parquet' GROUP BY g % {count}", expected)
    # So many wide sums fill the table that merges them, though it has a row for each.
    select = "SELECT sum(spread * 1e200) FROM 'long.parquet' GROUP BY rowid"
    compare(database, select, [(value * 1e200,) for value in columns["spread"]])


def equal_values(extension, device):
    """The INTEGER, or else the positive zero, stands for equal values, whichever comes first."""
    database = connect(extension, device=device)
    groups = [[1, 1.0, 1.0], [0.0, -0.0, -0.0], [0, -0.0, 0.0], [-(2**62), -(2.0**62)], [2.0, 2.0]]
    for seed in range(4):
        write_numbers(f"equal{seed}.parquet", groups, seed)
        source, value = f"FROM 'equal{seed}.parquet'", "coalesce(i, r)"
        for sql, expected in {
            f"SELECT min({value}), max({value}) {source} GROUP BY g": [
                (values[0], values[0]) for values in groups
            ],
            f"SELECT {value} {source} GROUP BY g, 1": [(values[0],) for values in groups],
            f"SELECT DISTINCT {value} {source}": [(-(2**62),), (0,), (1,), (2.0,)],
            f"SELECT sum(DISTINCT {value}) {source} GROUP BY g": [(v[0],) for v in groups],
            f"SELECT r, count(*) {source} WHERE g = 1 GROUP BY r": [(0.0, 3)],
            f"SELECT min(r), max(r) {source} WHERE g = 1": [(0.0, 0.0)],
        }.items():
            compare(database, sql, expected)


def _grouped(rows, key, value):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row[value])
    return sorted(groups.items())


def _tied_queries(rows):
    """Every ORDER BY here has many ties. Python's sort leaves those in the order that they had."""
    few, many, word, real = range(4)
    words = [(key, len(v), math.fsum(v)) for key, v in _grouped(rows, word, real)]
    by_count = sorted(words, key=lambda row: -row[1])
    by_few = sorted(rows, key=lambda row: -row[few])
    pairs = sorted({(row[few], row[word]) for row in rows}, key=lambda row: (-row[0], row[1]))
    totals = "SELECT word, count(*) AS n, total(real) FROM @ GROUP BY word"
    return {
        "SELECT sum(real) FROM @": [(math.fsum(row[real] for row in rows),)],
        "SELECT few, sum(real) FROM @ GROUP BY few": [
            (key, math.fsum(values)) for key, values in _grouped(rows, few, real)
        ],
        totals: words,
        f"{totals} ORDER BY n DESC LIMIT 100": by_count[:100],
        f"{totals} HAVING n < 3 ORDER BY n DESC": [row for row in by_count if row[1] < 3],
        "SELECT few, count(DISTINCT real), sum(DISTINCT real) FROM @ GROUP BY few": [
            (key, len(set(v)), math.fsum(set(v))) for key, v in _grouped(rows, few, real)
        ],
        "SELECT many, count(DISTINCT word), count(*) FILTER (WHERE word < '5') FROM @ GROUP BY 1": [
            (key, len(set(v)), sum(w < "5" for w in v)) for key, v in _grouped(rows, many, word)
        ],
        "SELECT * FROM @ ORDER BY few DESC": by_few,
        "SELECT * FROM @ ORDER BY few DESC LIMIT 50 OFFSET 20": by_few[20:70],
        f"SELECT * FROM @ ORDER BY few DESC LIMIT {len(rows) // 2}, 9": by_few[len(rows) // 2 :][
            :9
        ],
        f"SELECT * FROM @ LIMIT 30 OFFSET {len(rows) - 1010}": rows[-1010:-980],
        "SELECT DISTINCT few, word FROM @ ORDER BY few DESC": pairs,
    }


def settings(extension, device, row_count):
    """The last line says whether any query spilled."""
    rng = random.Random(3)
    count = int(row_count)
    rows = [
        (
            rng.randrange(5),
            rng.randrange(count // 2),
            f"{rng.randrange(count)}".ljust(rng.choice((0, 150)), "w"),
            rng.uniform(-1, 1) * 10.0 ** rng.randrange(-9, 9),
        )
        for _ in range(count)
    ]
    columns = dict(zip(("few", "many", "word", "real"), zip(*rows, strict=True), strict=True))
    pq.write_table(pa.table(columns), "tied.parquet", row_group_size=1000, use_dictionary=False)
    queries = _tied_queries(rows)
    has_spilled = False
    for threads, budget in ((1, "1GB"), (7, "1GB"), (3, "4MB")):
        database = connect(
            extension, device=device, threads=threads, host_memory=budget, gpu_memory=budget
        )
        for sql, expected in queries.items():
            compare(database, sql.replace("@", "'tied.parquet'"), expected)
            stats = json.loads(database.execute("SELECT parquet_gpu_stats()").fetchone()[0])
            has_spilled |= stats["bytes_spilled"] > 0
    print("spilled" if has_spilled else "never spilled")
