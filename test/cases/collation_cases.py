"""For collations.test: seeded spellings of known moments and numbers, whose order Python gives.
Each function prints its first few differences."""

import datetime
import itertools
import random
import sqlite3
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from expected import date_text, time_text, timestamp_text

import parquet_gpu

DAY = 86400 * 10**9
YEAR_2000 = (datetime.date(2000, 1, 1) - datetime.date(1970, 1, 1)).days * DAY
DAYS = (0, -1, 10957, 19782, 19783, -719528, -719529, -800000, -(10**9), 2932896, 2932897, 10**9)
CLOCKS = (0, 0, 1, 10**6, 25 * 10**7, 36000 * 10**9, 36060 * 10**9, DAY - 1)
# fmt: off
OTHER_TEXT = ("", "2024", "2024-02", "2024-02-29 10", "2024-02-29T10", "2024-02-30", "2024-13-01",
              "2024-02-29 25:00:00", "2024-02-29 10:00:00.", "10", "10:60", "now", "2460000.5",
              " 2024-02-29", "2024-02-29 10:00+15:00", "2024-2-9", "é", "-", ":", "9999-99")
# fmt: on


def connect():
    db = sqlite3.connect(":memory:")
    parquet_gpu.load(db)
    return db


def spell_clock(rng, nanos):
    whole, _, fraction = time_text(nanos, "ns").partition(".")
    if not fraction and whole.endswith(":00") and rng.random() < 0.3:
        return whole[:-3]
    fraction = fraction.ljust(rng.choice([0, 3, 6, 9, 12]), "0")
    return f"{whole}.{fraction}" if fraction else whole


def spell_zone(rng):
    minutes = rng.choice([0, 0, 0, 120, -330, 14 * 60])
    if minutes == 0 and rng.random() < 0.8:
        return 0, rng.choice(["", "", "Z", "z", " Z "])
    hours, rest = divmod(abs(minutes), 60)
    tail = rng.choice([f":{rest:02}", f":{rest:02}", f"{rest:02}", *([""] if rest == 0 else [])])
    return minutes * 60 * 10**9, f"{'-' if minutes < 0 else '+'}{hours:02}{tail}"


def spell_moment(rng, nanos):
    if nanos % DAY == 0 and rng.random() < 0.4:
        return date_text(nanos // DAY)
    offset, zone = spell_zone(rng)
    if abs(nanos - YEAR_2000) < 200 * DAY and rng.random() < 0.7:
        local = nanos - YEAR_2000 + offset
        return "-" * (local < 0) + spell_clock(rng, abs(local)) + zone
    days, clock = divmod(nanos + offset, DAY)
    return date_text(days) + rng.choice("T  ") + spell_clock(rng, clock) + zone


def moments(rng, count):
    """Pairs of nanoseconds since 1970 and a spelling. Those near 2000 may be a time alone."""
    days = (*DAYS, 10956, 10958, 10961, 10962, 11100)
    values = [rng.choice(days) * DAY + rng.choice(CLOCKS) for _ in range(count)]
    return [(value, spell_moment(rng, value)) for value in values]


def spell_number(rng, number):
    form = rng.random()
    if form < 0.2:
        return f"{number:e}"
    text = f"{number.copy_abs():f}"
    if form < 0.5:
        text += "00" if "." in text else rng.choice([".", ".0"])
    sign = "-" if number < 0 else rng.choice(["", "", "", "+", "-" * (number == 0)])
    return rng.choice(["", "", " "]) + sign + rng.choice(["", "", "00"]) + text


def numbers(rng, count):
    digits = (0, 1, 9, 10, 95, 950, 12345678901234567801, 12345678901234567802, 2**64, 10**40 + 1)
    values = [
        Decimal(f"{rng.choice('+-')}{rng.choice(digits)}e{rng.choice([0, 0, -2, -30, 17])}")
        for _ in range(count)
    ]
    return [(value, spell_number(rng, value).replace("--", "-")) for value in values]


def sign(a, b):
    return (a > b) - (a < b)


def order(db, collation, a, b):
    sql = f"SELECT (?1 > ?2 COLLATE {collation}) - (?1 < ?2 COLLATE {collation})"
    return db.execute(sql, (a, b)).fetchone()[0]


def report(differences):
    print(*itertools.islice(differences, 5), sep="\n", end="")


def pairs(collation):
    db, rng = connect(), random.Random(collation)
    spelt = (numbers if collation == "parquet_number" else moments)(rng, 160)
    report(
        (a, b)
        for (x, a), (y, b) in itertools.product(spelt, spelt)
        if order(db, collation, a, b) != sign(x, y)
    )


def as_sqlite_reads_them():
    """Where julianday() reads two texts and sees a difference, the collations see the same."""
    db = connect()
    texts = [text for _, text in moments(random.Random(1), 300)]
    read = [(db.execute("SELECT julianday(?)", (text,)).fetchone()[0], text) for text in texts]
    read = [(day, text) for day, text in read if day is not None]
    assert len(read) > 100
    report(
        (collation, a, b)
        for (x, a), (y, b) in itertools.product(read, read)
        for collation in ("parquet_timestamp", "parquet_time")
        if abs(x - y) > 1e-7 and order(db, collation, a, b) != sign(x, y)
    )


def other_text():
    """It compares as bytes with other text, and with the shortest spelling of a usual moment."""
    db, rng = connect(), random.Random(2)
    ordinary = [pair for pair in moments(rng, 200) if -719528 <= pair[0] // DAY <= 2932896]
    keys = [(timestamp_text(value, "ns"), text) for value, text in ordinary]
    keys += [(text, text) for text in OTHER_TEXT]
    report(
        (other, text)
        for other, (key, text) in itertools.product(OTHER_TEXT, keys)
        if order(db, "parquet_timestamp", other, text) != sign(other.encode(), key.encode())
    )


# ---- Columns

OPERATORS = {"=": [0], "!=": [-1, 1], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1]}


def columns(rng, rows):
    """For each name: the array, each row's value as a number, and spellings to compare with."""

    def sorted_draw(pool):
        return sorted(rng.choice(pool) for _ in range(rows))

    def times(values, kind, unit, start=0):
        array = pa.array([v // unit for v in values], pa.int32() if kind.bit_width == 32 else None)
        values = [v // unit * unit + start for v in values]
        spelt = [(v, spell_moment(rng, v)) for v in rng.sample(values, 12)] + moments(rng, 6)
        return array.view(kind), values, spelt

    def decimals(values, kind):
        spelt = [(v, spell_number(rng, Decimal(v))) for v in rng.sample(values, 12)]
        return pa.array(values, kind), values, spelt

    far = [day * DAY + clock for day in DAYS for clock in CLOCKS]
    near = [nanos for nanos in far if abs(nanos) < 2**62]
    hours = [
        hour * 3600 * 10**9 + part for hour in (-101, -1, 0, 10, 99, 100, 1000) for part in CLOCKS
    ]
    amounts = [
        Decimal(n).scaleb(-2) for n in (-(10**25), -325, 0, 950, 10**4, 10**18 + 1, 10**18 + 2)
    ]
    hashes = [2**63, 10**19 - 1, 10**19, 2**64 - 1]
    return {
        "day": times(sorted_draw([day * DAY for day in DAYS]), pa.date32(), DAY),
        "ms": times(sorted_draw(far), pa.timestamp("ms"), 10**6),
        "ns": times(sorted_draw(near), pa.timestamp("ns"), 1),
        "whole": times(sorted_draw([n - n % 10**9 for n in near]), pa.timestamp("us"), 1000),
        "clock": times(sorted_draw(hours), pa.time64("us"), 1000, YEAR_2000),
        "amount": decimals(sorted_draw(amounts), pa.decimal128(38, 2)),
        "signed": decimals(
            sorted_draw([-(10**20), -(10**19), -5, 0, 7, 10**20]), pa.decimal128(38)
        ),
        "hash": decimals(sorted_draw(hashes), pa.uint64()),
    }


def checks(name, values, spelt):
    """Each statement, its parameters and its rows."""
    column = f'"{name}"'
    for (value, text), (operator, signs) in itertools.product(spelt, OPERATORS.items()):
        count = [(sum(sign(v, value) in signs for v in values),)]
        term = f"{column} {operator} '{text}'"
        yield f"SELECT count(*) FROM t WHERE {term}", (), count
        yield f"SELECT count(*) FROM t WHERE {column} {operator} ?", (text,), count
        yield f"SELECT sum({term}) FROM t", (), count
        for query in (f"count(*) FROM 't.parquet' WHERE {term}", f"sum({term}) FROM 't.parquet'"):
            quoted = query.replace("'", "''").replace(" FROM", " AS n FROM")
            yield f"SELECT * FROM parquet_gpu_query('SELECT {quoted}')", (), count
    listed = {value for value, _ in spelt}
    items = ", ".join(f"'{text}'" for _, text in spelt)
    count = [(sum(value in listed for value in values),)]
    yield f"SELECT count(*) FROM t WHERE {column} IN ({items})", (), count
    matches = [(sum(values.count(value) for value, _ in spelt),)]
    rows = f"(VALUES ({items.replace(', ', '), (')})) AS o"
    for join in (f"{rows} CROSS JOIN t", f"t CROSS JOIN {rows}", f"{rows} CROSS JOIN q"):
        yield f"SELECT count(*) FROM {join} ON {column} = o.column1", (), matches

    def cells(*rowids):
        return ", ".join(f"(SELECT {column} FROM t WHERE rowid = {rowid})" for rowid in rowids)

    ends = f"SELECT {cells(1, len(values))}"
    extremes = f"min({column}) AS a, max({column}) AS b"
    yield f"SELECT {extremes} FROM t", (), ends
    yield f"SELECT * FROM parquet_gpu_query('SELECT {extremes} FROM ''t.parquet''')", (), ends
    for direction in ("", "DESC"):
        top = f"SELECT {column} FROM t ORDER BY {{}} {direction} LIMIT 3 OFFSET 60"
        yield top.format(column), (), top.format("+rowid")


def in_columns(stride):
    rng = random.Random(3)
    made = columns(rng, 4000)
    arrays = {name: array for name, (array, _, _) in made.items()}
    leaves = ("ms", "clock", "amount", "hash")
    arrays["box"] = pa.StructArray.from_arrays([arrays[name] for name in leaves], leaves)
    made |= {f"box.{name}": made[name] for name in leaves}
    pq.write_table(pa.table(arrays), "t.parquet", row_group_size=2500, write_page_index=True,
                   data_page_size=200, write_batch_size=100, use_dictionary=False)  # fmt: skip
    db = connect()
    names = ", ".join(f'"{name}"' for name in made)
    db.executescript(f"""
        CREATE VIRTUAL TABLE t USING parquet_gpu('t.parquet');
        CREATE VIRTUAL TABLE q USING parquet_gpu_query(SELECT {names} FROM 't.parquet')""")
    report(
        (sql, parameters)
        for name, (_, values, spelt) in made.items()
        for sql, parameters, rows in checks(name, values, spelt[:: int(stride)])
        if db.execute(sql, parameters).fetchall()
        != (db.execute(rows).fetchall() if isinstance(rows, str) else rows)
    )
