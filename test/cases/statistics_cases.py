"""Percentiles and variances, for statistics.test. Each is checked to the bit, both in the engine
and as the function that SQLite calls. Each public function prints what differs."""

import json
import math
import random
import sqlite3
import statistics
import subprocess
from collections import defaultdict
from fractions import Fraction

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from exact_cases import LARGEST, LEAST, any_real, compare, connect

VARIANCES = {
    "variance": (statistics.variance, 2),
    "stddev": (statistics.stdev, 2),
    "variance_pop": (statistics.pvariance, 1),
    "stddev_pop": (statistics.pstdev, 1),
}

ODD_GROUPS = [
    [],
    [7],
    [0.1] * 9,
    [-0.0, -0.0],
    [0.0, -0.0, 0],
    [1, 1.0, 2.5],
    [1e9 + 4, 1e9 + 7, 1e9 + 13, 1e9 + 16],
    [1e15 + 0.125, 1e15 + 0.25, 1e15],
    [2**63 - 1, 2**63 - 2, 2**63 - 4],  # no real tells these apart
    [-(2**63), 2**63 - 1],
    [2**31, -(2**31), 2**31 - 1],
    [2**26, 2**26 - 1, 2**52, 2**52 - 1],
    [LEAST, 0.0],
    [LEAST, 2 * LEAST, 8 * LEAST],
    [2.0**-537, 0.0, -(2.0**-537)],  # the variance is the least real
    [2.0**-537, 0.0],  # and here half of it
    [1e-160, 3e-160, 7e-161],
    [1e154, -1e154],  # the variance of the sample is too great, but not that of the population
    [LARGEST, -LARGEST],
    [LARGEST, LARGEST, math.nextafter(LARGEST, 0)],
    [LARGEST, LEAST, 1.0],
    [2.0**78, 2.0**78 - 2.0**25, 2.0**52, 2.0**39, 2.0**26],  # around where huge reals are apart
    [0, 2**27 + 1],  # the variances lie halfway between two reals
    [0, 2**27 + 3],
]


def variance_of(name, values):
    function, least = VARIANCES[name]
    try:
        return float(function(list(map(Fraction, values)))) if len(values) >= least else None
    except OverflowError:
        return math.inf


def percentile_of(values, fraction, is_discrete=False):
    """agree_with_others() checks this against SQLite's own functions and pyarrow's."""
    if not values:
        return None
    values = sorted(map(float, values))
    place = fraction * (len(values) - 1)
    below, above = values[math.floor(place)], values[math.ceil(place)]
    return below + 0.0 if is_discrete else below + (above - below) * (place % 1)


def random_groups(rng, count):
    for _ in range(count):
        scale, offset = 2.0 ** rng.randrange(-1060, 960), 10.0 ** rng.randrange(17)
        base, bits = rng.randrange(-(2**62), 2**62), rng.randrange(1, 63)
        make = rng.choice(
            (
                lambda: any_real(rng),
                lambda s=scale: rng.gauss(0, 1) * s,
                lambda o=offset: o + rng.random(),
                lambda: round(rng.expovariate(0.01), 2),
                lambda: rng.randrange(-3, 4),
                lambda b=base: b + rng.randrange(1000),
                lambda b=bits: rng.randrange(-(2**b), 2**b),
                lambda: rng.choice((rng.randrange(9), rng.randrange(18) / 2)),
            )
        )
        yield [make() for _ in range(rng.choice((1, 2, 3, 4, 11, 40)))]


def store(database, columns, **options):
    """Make the file t.parquet, and an ordinary table t with the same rows."""
    pq.write_table(pa.table(columns), "t.parquet", **options)
    rows = pa.table(columns).to_pylist()
    database.execute("DROP TABLE IF EXISTS t")
    database.execute(f"CREATE TABLE t({', '.join(columns)})")
    database.executemany(f"INSERT INTO t VALUES(:{', :'.join(columns)})", rows)
    database.commit()


def store_groups(database, groups, rng):
    """Column g numbers the groups. An integer is in column i, and a real in column r."""
    rows = [(g, value) for g, values in enumerate(groups) for value in [*values, None]]
    rng.shuffle(rows)
    columns = {
        "g": [g for g, _ in rows],
        "i": pa.array([v if isinstance(v, int) else None for _, v in rows], pa.int64()),
        "r": pa.array([v if isinstance(v, float) else None for _, v in rows], pa.float64()),
    }
    store(database, columns, row_group_size=len(rows) // 3 + 1)


def last_stats(database):
    return json.loads(database.execute("SELECT parquet_gpu_stats()").fetchone()[0])


def check_engine(database, sql, expected):
    compare(database, sql.replace("@", "'t.parquet'"), expected)
    stats = last_stats(database)
    if stats["left_to_sqlite"] or stats["restarts"]:
        print(f"{sql}: {stats}")
    return stats


def check_sqlite(database, sql, expected):
    got = database.execute(sql.replace("@", "t")).fetchall()
    wrong = [pair for pair in zip(got, expected, strict=True) if repr(pair[0]) != repr(pair[1])]
    if wrong:
        print(f"in SQLite, {sql}: got and expected: {wrong[:3]}")


def check(database, sql, expected):
    check_sqlite(database, sql, expected)
    check_engine(database, sql, expected)


def random_calls(rng):
    """Calls in which {0} is the argument, and what computes each from a list."""
    a, b = rng.randrange(9701), rng.randrange(998)  # SQLite may read a long decimal inexactly
    return {
        "median({0})": lambda v: percentile_of(v, 0.5),
        "median(DISTINCT {0})": lambda v: percentile_of(set(v), 0.5),
        "percentile({0}, 0)": lambda v: percentile_of(v, 0),
        "percentile({0}, 100)": lambda v: percentile_of(v, 1),
        f"percentile({{0}}, {a} / 97.0)": lambda v: percentile_of(v, a / 97 / 100),
        f"percentile_cont({{0}}, {b} / 997.0)": lambda v: percentile_of(v, b / 997),
        f"percentile_disc({{0}}, {b} / 997.0)": lambda v: percentile_of(v, b / 997, True),
        "percentile_disc({0}, 1)": lambda v: percentile_of(v, 1, True),
    }


def variance_calls():
    calls = {f"{name}({{0}})": lambda v, n=name: variance_of(n, v) for name in VARIANCES}
    return calls | {"stddev(DISTINCT {0})": lambda v: variance_of("stddev", set(v))}


def check_groups(database, calls, argument, groups):
    sql = f"SELECT {', '.join(calls).format(argument)} FROM @ GROUP BY g"
    check(database, sql, [tuple(f(values) for f in calls.values()) for values in groups])


def numbers(extension, device):
    """Numbers of every size. A column of one type takes other paths than a mixed one."""
    rng = random.Random(1)
    database = connect(extension, device=device)
    calls = random_calls(rng) | variance_calls()
    groups = [*ODD_GROUPS, *random_groups(rng, 300)]
    store_groups(database, groups, rng)
    check_groups(database, calls, "coalesce(i, r)", groups)
    for argument, kind in (("i", int), ("r", float)):
        check_groups(database, calls, argument, [[v for v in g if type(v) is kind] for g in groups])


def usual_numbers(extension, device):
    """Columns whose numbers are all alike, in one group, in a few and in many."""
    rng = random.Random(2)
    database = connect(extension, device=device)
    makers = {
        "small": lambda: rng.randrange(-999, 999),
        "wide": lambda: rng.randrange(-(2**31), 2**31),
        "nanos": lambda: 1_700_000_000 * 10**9 + rng.randrange(10**6),
        "price": lambda: rng.randrange(10**7) / 100,
        "far": lambda: rng.gauss(1e12, 1),
        "spread": lambda: rng.lognormvariate(0, 20),
    }
    columns = {name: [make() for _ in range(1500)] for name, make in makers.items()}
    store(database, columns | {"n": range(1500)})
    for count in (1, 2, 300):
        calls = ", ".join(f"stddev({name}), median({name})" for name in columns)
        expected = [
            tuple(
                result
                for values in columns.values()
                for result in (
                    variance_of("stddev", values[g::count]),
                    percentile_of(values[g::count], 0.5),
                )
            )
            for g in range(count)
        ]
        check(database, f"SELECT {calls} FROM @ {f'GROUP BY n % {count}' * (count > 1)}", expected)


def windows(extension):
    """Frames that slide, grow, shrink, jump and are empty."""
    rng = random.Random(3)
    database = connect(extension)
    fixed = (None, 3, -0.0, 1e99)
    values = [rng.choice((*fixed, rng.random(), 1e9 + rng.random())) for _ in range(420)]
    database.execute("CREATE TABLE t(n, x)")
    database.executemany("INSERT INTO t VALUES(?, ?)", enumerate(values))
    calls = {k: f for k, f in (random_calls(rng) | variance_calls()).items() if "DISTINCT" not in k}
    frames = {
        "ORDER BY n ROWS BETWEEN 4 PRECEDING AND 1 FOLLOWING": lambda n: (max(n - 4, 0), n + 2),
        "ORDER BY n ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING": lambda n: (n + 2, n + 4),
        "ORDER BY n / 30": lambda n: (0, n // 30 * 30 + 30),
        "ORDER BY n / 70 RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING": lambda n: (
            n // 70 * 70,
            None,
        ),
        "PARTITION BY n / 400": lambda n: (n // 400 * 400, n // 400 * 400 + 400),
    }
    for frame, bounds in frames.items():
        answers = {}
        for first, end in set(map(bounds, range(len(values)))):
            inside = [v for v in values[first:end] if v is not None]
            answers[first, end] = tuple(f(inside) for f in calls.values())
        columns = ", ".join(f"{call.format('x')} OVER w" for call in calls)
        sql = f"SELECT {columns} FROM t WINDOW w AS ({frame}) ORDER BY n"
        check_sqlite(database, sql, [answers[bounds(n)] for n in range(len(values))])


def agree_with_others(shell):
    """Whether percentile_of() gives what pyarrow does, and the functions built into this shell."""
    rng = random.Random(4)
    groups = [*ODD_GROUPS, *random_groups(rng, 300)]
    database = sqlite3.connect("others.db")
    store_groups(database, groups, rng)
    for _ in range(5):
        calls = random_calls(rng)
        columns = ", ".join(f"{call} + 0.0" for call in calls).format("coalesce(i, r)")
        script = f"DROP TABLE IF EXISTS a; CREATE TABLE a AS SELECT {columns} FROM t GROUP BY g"
        subprocess.run([shell, "others.db", script], check=True)
        expected = [tuple(f(values) for f in calls.values()) for values in groups]
        check_sqlite(database, "SELECT * FROM a", expected)
    for values in ([rng.random() for _ in range(count)] for count in range(1, 60)):
        fraction = rng.random()
        linear = pc.quantile(values, fraction)[0].as_py()
        lower = pc.quantile(values, fraction, interpolation="lower")[0].as_py()
        if not math.isclose(percentile_of(values, fraction), linear, rel_tol=1e-14):
            print("pyarrow differs", values, fraction)
        if percentile_of(values, fraction, True) != lower:
            print("pyarrow's lower value differs", values, fraction)


def settings(extension, device, row_count):
    """The last line says whether every query spilled where memory was short."""
    rng = random.Random(5)
    count = int(row_count)
    columns = {
        "few": [min(rng.randrange(9), 2) or None for _ in range(count)],
        "word": [f"{rng.randrange(count // 4)}".ljust(40, "w") for _ in range(count)],
        "x": [rng.gauss(1e6, 9) if rng.randrange(20) else None for _ in range(count)],
        "y": [rng.randrange(count) for _ in range(count)],
    }
    pq.write_table(pa.table(columns), "t.parquet", row_group_size=1000, use_dictionary=False)
    queries = {}
    for key in ("few", "word"):
        groups = defaultdict(lambda: ([], []))
        for name, x, y in zip(columns[key], columns["x"], columns["y"], strict=True):
            groups[name][0].extend([x] * (x is not None))
            groups[name][1].append(y)
        sql = (
            f"SELECT {key}, median(x), percentile(x, 99), percentile_disc(y, 0.25),"
            f" count(DISTINCT y), variance(y) FROM @ GROUP BY {key}"
        )
        queries[sql] = [
            (
                name,
                percentile_of(x, 0.5),
                percentile_of(x, 99 / 100),
                percentile_of(y, 0.25, True),
                len(set(y)),
                float(statistics.variance(y)) if len(y) > 1 else None,
            )
            for name, (x, y) in sorted(groups.items(), key=lambda item: item[0] or 0)
        ]
    always_spills = True
    for threads, megabytes in ((1, 1024), (5, 1024), (3, 2)):
        budget = f"{megabytes}MB"
        database = connect(
            extension, device=device, threads=threads, host_memory=budget, gpu_memory=budget
        )
        for sql, expected in queries.items():
            stats = check_engine(database, sql, expected)
            always_spills &= megabytes > 2 or stats["bytes_spilled"] > 0
            if max(stats["peak_host_memory"], stats["peak_gpu_memory"]) > megabytes << 20:
                print(f"{sql} is over {budget}: {stats}")
    print("spilled" if always_spills else "did not spill")
