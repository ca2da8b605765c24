"""For rules.test: every annotation on every physical type that takes it, over stored values that
need not be in its range. Prints each case's name, and then the first query that goes wrong."""

import os
import random
import sqlite3

import parquet_bytes as pb
from parquet_bytes import BYTE_ARRAY, INT32, INT64
from parquet_bytes import FIXED_LEN_BYTE_ARRAY as FIXED

import parquet_gpu

ROWS = 60
UNITS = ("MILLIS", "MICROS", "NANOS")
TIMES = ("", "times=seconds", "times=millis")
DECIMALS = ("", "decimals=real", "decimals=text", "decimals=unscaled")


def integer(bits, is_signed):
    return {"INTEGER": {"bitWidth": bits, "isSigned": is_signed}}


def kinds():
    """A name, a physical type, its width, the annotation, and the options to read it with."""
    for physical, width in ((INT32, 4), (INT64, 8)):
        for bits in (8, 16, 32, 64):
            for sign in "iu":
                yield f"{sign}{bits}-in-{width}", physical, width, integer(bits, sign == "i"), [""]
    for unit in UNITS:
        detail = {"isAdjustedToUTC": True, "unit": {unit: {}}}
        for physical, width in ((INT32, 4), (INT64, 8)):
            yield f"time-{unit}-{width}", physical, width, {"TIME": detail}, TIMES
        for physical, width in ((INT64, 8), (FIXED, 12)):
            yield f"timestamp-{unit}-{width}", physical, width, {"TIMESTAMP": detail}, TIMES
    yield "date", INT32, 4, {"DATE": {}}, TIMES
    for physical, width in ((INT32, 4), (INT64, 8), (FIXED, 1), (FIXED, 9), (BYTE_ARRAY, 9)):
        for scale in (0, 2):
            annotation = {"DECIMAL": {"scale": scale, "precision": 2 * width + 1}}
            yield f"decimal-{physical}-{width}-{scale}", physical, width, annotation, DECIMALS
    for name, width in (("FLOAT16", 2), ("UUID", 16), ("STRING", 3)):
        yield name, FIXED, width, {name: {}}, [""]


def collation_of(annotation):
    names = {"DATE": "timestamp", "TIMESTAMP": "timestamp", "TIME": "time"}
    names |= {"DECIMAL": "number", "INTEGER": "number"}
    [kind] = annotation
    return f"parquet_{names[kind]}" if kind in names else "BINARY"


def write(path, rng, physical, width, annotation):
    bits = 63 if "TIMESTAMP" in annotation else 8 * width - 1
    numbers = [rng.getrandbits(rng.randint(1, bits)) * rng.choice([1, 1, -1]) for _ in range(ROWS)]
    if physical in (FIXED, BYTE_ARRAY):
        order = "little" if "TIMESTAMP" in annotation else "big"
        numbers = [number.to_bytes(width, order, signed=True) for number in numbers]
    if "STRING" in annotation:
        numbers = [number.hex()[-width:].encode() for number in numbers]
    element = {"type_length": width} if physical == FIXED else {}
    column = pb.leaf("a", physical, pb.OPTIONAL, logicalType=annotation, **element)
    pb.write_column(path, column, [pb.flat_page(column, [*numbers, None])])


def queries(rng, values, count):
    for _ in range(count):
        picked = sorted(rng.sample(range(len(values)), 3))
        low, middle, high = (values[i] for i in picked)
        yield "SELECT rowid FROM @ WHERE a BETWEEN ? AND ?", (low, high)
        yield "SELECT rowid FROM @ WHERE a IN (?, ?, ?)", (low, middle, high)
        yield "SELECT rowid FROM @ WHERE a != ? AND a < ?", (low, high)
    yield "SELECT a FROM @ WHERE a NOTNULL ORDER BY a LIMIT 3", ()
    yield "SELECT a FROM @ ORDER BY a DESC LIMIT 3", ()


def first_difference(db, rng, path, options, count, collation):
    """The copy has the cells that a plain scan gives, which values.test checks."""
    db.executescript(f"""
        DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS q; DROP TABLE IF EXISTS plain;
        CREATE VIRTUAL TABLE t USING parquet_gpu('{path}', '{options}');
        CREATE VIRTUAL TABLE q USING parquet_gpu_query(SELECT a FROM '{path}', '{options}');
        CREATE TABLE plain(a COLLATE {collation});
        INSERT INTO plain(rowid, a) SELECT rowid, a FROM t""")
    cells = [db.execute(f"SELECT a FROM {table} ORDER BY 1").fetchall() for table in ("q", "plain")]
    if cells[0] != cells[1]:
        return "parquet_gpu_query gives other cells"
    values = [a for (a,) in db.execute("SELECT a FROM plain WHERE a NOTNULL ORDER BY a")]
    for sql, parameters in queries(rng, values, count):
        found, wanted = (db.execute(sql.replace("@", t), parameters) for t in ("t", "plain"))
        if found.fetchall() != wanted.fetchall():
            return ascii((sql, parameters))
    return ""


def main(count):
    db = sqlite3.connect(":memory:")
    parquet_gpu.load(db)
    os.mkdir("integers")
    for name, physical, width, annotation, all_options in kinds():
        rng = random.Random(name)
        is_integer = "INTEGER" in annotation and name != "u64-in-8"
        path = f"integers/{name}.parquet" if is_integer else f"{name}.parquet"
        write(path, rng, physical, width, annotation)
        for options in all_options:
            found = first_difference(db, rng, path, options, count, collation_of(annotation))
            print(f"{name} {options}", found, sep="\n")
    found = first_difference(db, random.Random(0), "integers", "", 4 * count, "BINARY")
    print("integers", found, sep="\n")
    print("end")
