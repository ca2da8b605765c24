"""parquet_gpu.query() and its C calls, by unittest. Expected values come from pyarrow, from DuckDB
and from ordinary SQLite tables. Every result is read from the host and from the device stream."""

import ctypes
import datetime
import errno
import os
import pickle
import random
import sqlite3
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from arrow_c import DeviceStream, Stream, garbage
from arrow_device import read_batch

import parquet_gpu

DEVICE = os.environ["PARQUET_GPU_DEVICE"]
ROWS = 1500
MONEY = pa.decimal128(38, 2)
COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT {}) "


def make_table():
    pick = random.Random(1)

    def column(kind, make, *edges):
        made = (make() if pick.random() < 0.9 else None for _ in range(ROWS - len(edges)))
        return pa.array([*made, *edges], kind)

    def within(most):
        return lambda: pick.randrange(-most, most)

    def decimal(digits, scale):
        return lambda: Decimal(f"{within(10**digits)()}e-{scale}")

    return pa.table(
        {
            "id": range(ROWS),
            "k": column(pa.int64(), lambda: pick.randrange(7)),
            "n": column(pa.int64(), within(1000)),
            "big": column(pa.int64(), within(2**63), -(2**63), 2**63 - 1),
            "hash": column(pa.uint64(), lambda: pick.randrange(2**64), 0, 2**64 - 1),
            "x": column(pa.float64(), lambda: within(4000)() / 8),
            "flag": column(pa.bool_(), lambda: pick.random() < 0.5),
            "word": column(pa.string(), lambda: "aé\0z"[: pick.randrange(5)] * pick.randrange(9)),
            "blob": column(pa.binary(), lambda: pick.randbytes(pick.randrange(20))),
            "price": column(pa.decimal128(15, 2), decimal(15, 2), Decimal("-0.01"), 0),
            "cost": column(pa.decimal128(9, 2), decimal(5, 2)),
            "whole": column(pa.decimal128(30, 0), lambda: pick.randrange(10**30), 0, -5),
            "wide": column(pa.decimal128(38, 10), decimal(38, 10), 0),
            "huge": column(pa.decimal256(76, 5), decimal(76, 5)),
            "fine": column(pa.decimal128(38, 18), decimal(19, 18)),
            "day": column(pa.date32(), within(30000), -719162, 2932896),
            "ms": column(pa.timestamp("ms"), within(10**12)),
            "us": column(pa.timestamp("us", "UTC"), within(10**15), -1, 0),
            "ns": column(pa.timestamp("ns"), within(2**63), 1 - 2**63, 2**63 - 1),
            "far": column(pa.timestamp("ms"), within(10**16)),
            "clock": column(pa.time64("ns"), lambda: pick.randrange(86400 * 10**9)),
        }
    )


TABLE = make_table()


def setUpModule():
    pq.write_table(TABLE, "t.parquet", row_group_size=600)


def stored(name):
    """The column as its result should be: decimals have the most digits that their width allows."""
    column = TABLE[name]
    if pa.types.is_decimal128(column.type):
        return column.cast(pa.decimal128(38, column.type.scale))
    return column


def from_device(query):
    stream = DeviceStream.take(query)
    try:
        assert stream.device_type == {"cpu": 1, "gpu": 2}[DEVICE]
        schema, batches = stream.schema(), stream.batches()
    finally:
        stream.close()
    copies = [read_batch(batch, schema) for batch in batches]
    for batch in batches:
        assert bool(batch.sync_event) == (DEVICE == "gpu")
        batch.close()
    return pa.Table.from_batches(copies, schema)


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


class Case(unittest.TestCase):
    def setUp(self):
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.addCleanup(self.db.close)
        parquet_gpu.load(self.db)

    def read(self, sql, parameters=(), by_engine=None, **options):
        query = parquet_gpu.query(sql, parameters, self.db, **options)
        table = pa.table(query)
        table.validate(full=True)
        self.assertEqual(query.stats()["rows_returned"], table.num_rows)
        if by_engine is not None:
            self.assertEqual(query.stats()["left_to_sqlite"] == [], by_engine, sql)
        self.assertTrue(from_device(query).equals(table), sql)
        return table

    def refuses(self, sql, words):
        query = parquet_gpu.query(sql, connection=self.db)
        self.assertRaisesRegex((OSError, pa.ArrowException), words, pa.table, query)
        self.assertRaisesRegex(OSError, words, from_device, query)

    def set(self, name, value):
        self.db.execute("SELECT parquet_gpu_config(?, ?)", (name, value)).fetchall()


class Types(Case):
    NAMES = [name for name in TABLE.column_names if name != "fine"]
    EXPECTED = pa.table({name: stored(name) for name in NAMES})
    ALL = f"SELECT {', '.join(NAMES)} FROM 't.parquet'"

    def test_columns_keep_their_types(self):
        self.assertEqual(self.read(self.ALL, by_engine=True), self.EXPECTED)

    def test_after_a_sort(self):
        for key in "us", "far":
            found = self.read(f"{self.ALL} ORDER BY {key} DESC, id LIMIT 900 OFFSET 3", (), True)
            ordered = self.EXPECTED.sort_by([(key, "descending"), ("id", "ascending")])
            self.assertEqual(found, ordered.slice(3, 900))

    def test_after_a_join_and_a_union(self):
        sql = f"SELECT b.* FROM 't.parquet' a JOIN ({self.ALL}) b USING (id) ORDER BY b.id"
        self.assertEqual(self.read(sql, by_engine=True), self.EXPECTED)
        sql = f"{self.ALL} WHERE id < 9 UNION ALL {self.ALL} WHERE id >= 9"
        self.assertEqual(self.read(sql), self.EXPECTED)

    def test_with_no_rows(self):
        self.assertEqual(self.read(f"{self.ALL} WHERE id < 0"), self.EXPECTED.slice(0, 0))

    def test_where_sqlite_gives_the_rows(self):
        if not self.db.execute(
            "SELECT sqlite_compileoption_used('ENABLE_COLUMN_METADATA')"
        ).fetchone()[0]:
            self.skipTest("this SQLite does not name a column's origin")
        parquet_gpu.create_table(self.db, ("temp", "t"), "t.parquet")
        for source in "'t.parquet'", "t":
            sql = f"SELECT {', '.join(self.NAMES)}, row_number() OVER () - 1 AS r FROM {source}"
            expected = self.EXPECTED.append_column("r", TABLE["id"])
            self.assertEqual(self.read(sql, by_engine=False), expected)

        # SQLite describes a compound by one arm, whose type must not be forced on the others.
        day = "SELECT day FROM t WHERE id = 1499"
        for other in "soon", "2024-01-01 10:00":
            sql = f"{day} UNION ALL SELECT printf('{other}') UNION ALL {day}"
            self.assertEqual(rows_of(self.read(sql)), [("9999-12-31",), (other,), ("9999-12-31",)])

    def test_decimals_that_a_real_would_round(self):
        sql = "SELECT fine FROM 't.parquet'"
        reals = [value and float(value) for value in TABLE["fine"].to_pylist()]
        self.assertEqual(self.read(sql), pa.table({"fine": reals}))
        self.assertEqual(self.read(sql, decimals="text"), TABLE.select(["fine"]))

    def test_options_and_casts_give_plain_types(self):
        found = self.read("SELECT cost, ms FROM 't.parquet'", decimals="unscaled", times="millis")
        cents = [cost if cost is None else int(cost * 100) for cost in TABLE["cost"].to_pylist()]
        self.assertEqual(found, pa.table({"cost": cents, "ms": TABLE["ms"].cast(pa.int64())}))
        casts = "SELECT CAST(day AS TEXT) a, CAST(flag AS INTEGER) b, CAST(cost AS REAL) c, id"
        reals = [cost if cost is None else float(cost) for cost in TABLE["cost"].to_pylist()]
        expected = pa.table(
            [TABLE["day"].cast("string"), TABLE["flag"].cast("int64"), reals, TABLE["id"]],
            ["a", "b", "c", "id"],
        )
        for sql in "{}", "SELECT * FROM ({})", "{} ORDER BY -id DESC":
            self.assertEqual(self.read(sql.format(f"{casts} FROM 't.parquet'")), expected)

    def test_times_of_two_units_or_zones(self):
        pq.write_table(pa.table({"at": pa.array([1, 7], pa.timestamp("us"))}), "micros.parquet")
        micros = "SELECT at FROM 'micros.parquet'"
        first = "SELECT {} AS at FROM 't.parquet' WHERE id >= 1498 UNION ALL " + micros
        expected = [*TABLE["ms"][1498:].cast(pa.timestamp("us")).cast("int64").to_pylist(), 1, 7]
        found = self.read(first.format("ms"))["at"]
        self.assertEqual(
            (found.type, found.cast("int64").to_pylist()), (pa.timestamp("us"), expected)
        )
        self.assertEqual(self.read(first.format("us"))["at"].type, pa.string())


class Expressions(Case):
    def test_as_duckdb_computes(self):
        day, integer, real, text = pa.date32(), pa.int64(), pa.float64(), pa.string()
        for select, rest, types in [
            (
                "k, count(*), sum(n), sum(x), avg(k), min(day), max(price), max(ms), sum(flag)",
                "GROUP BY k ORDER BY k NULLS FIRST",
                [integer, integer, integer, real, real, day, MONEY, pa.timestamp("ms"), integer],
            ),
            ("day, count(*)", "GROUP BY day ORDER BY day NULLS FIRST", [day, integer]),
            ("n + k, n * x, abs(n), n % 7, -x", "", [integer, real, integer, integer, real]),
            ("coalesce(x, 0), CASE WHEN id > 1400 THEN x ELSE 1 END", "", [real, real]),
            ("CASE WHEN k = 1 THEN day END, nullif(cost, 0), NULL", "", [day, MONEY, pa.null()]),
            ("(SELECT max(day) FROM 't.parquet'), 'a' || k", "", [day, text]),
            ("sum(n), sum(x), min(day), min(word)", "WHERE id < 0", [integer, real, day, text]),
            (
                "strftime('%Y', ms) AS y, min(day)",
                "WHERE ms IS NOT NULL GROUP BY y ORDER BY y",
                [text, day],
            ),
        ]:
            sql = f"SELECT {select} FROM 't.parquet' {rest}"
            found = self.read(sql, by_engine=True)
            self.assertEqual(found.schema.types, types, sql)
            self.assertEqual(rows_of(found), duckdb.sql(sql).fetchall(), sql)

    def test_ordinary_tables(self):
        self.db.executescript(
            """CREATE TABLE o(k INTEGER, name TEXT, amount DECIMAL(9, 2), at DATE, other, b BLOB);
            INSERT INTO o VALUES (1, 'one', 5, '2024-01-01', 7, x'00'), (2, NULL, 6, NULL, 8, NULL);
            CREATE TABLE copy(id, k)"""
        )
        self.db.executemany("INSERT INTO copy VALUES (?, ?)", rows_of(TABLE.select(["id", "k"])))
        types = ["int64", "string", "double", "string", "int64", "binary", "int64"]
        for sql, by_engine in [
            ("SELECT o.*, o.k + 1 FROM o", False),
            ("SELECT o.*, o.k + id FROM o JOIN {} USING (k) ORDER BY id", True),
        ]:
            found = self.read(sql.format("'t.parquet'"), by_engine=by_engine)
            self.assertEqual(list(map(str, found.schema.types)), types)
            self.assertEqual(rows_of(found), self.db.execute(sql.format("copy")).fetchall())

    def test_the_first_rows_decide(self):
        for value, kind in [
            ("iif(n > 60000, 0.5, n)", "double"),
            ("iif(n > 69000, n, NULL)", "int64"),
        ]:
            sql = COUNTING.format(70000) + f"SELECT {value} FROM c"
            found = self.read(sql)
            self.assertEqual(str(found.schema.types[0]), kind)
            self.assertEqual(rows_of(found), self.db.execute(sql).fetchall())

    def test_values_that_do_not_fit(self):
        for value, words in [
            ("iif(id = 700, 9223372036854775807, 0) + id", r"REAL in row 701 .* int64: .* AS REAL"),
            ("iif(id = 5, 9007199254740993, x)", r"INTEGER in row 6 .* float64: .* AS TEXT"),
            (
                "iif(id = 0, 'none', id)",
                r"INTEGER in row 2 .* string: write CAST\(\.\.\. AS TEXT\)",
            ),
            ("iif(id = 9, x'00', 'a')", r"BLOB in row 10 .* string: .* AS BLOB"),
        ]:
            self.refuses(f"SELECT {value} AS v FROM 't.parquet'", f'column "v": the {words}')
            cast = words.rpartition("AS ")[2][:4]
            self.read(f"SELECT CAST({value} AS {cast}) FROM 't.parquet'")
        self.refuses(COUNTING.format(99999) + "SELECT iif(n < 99999, n, 0.5) FROM c", "row 99999")

    def test_later_files_that_do_not_fit(self):
        os.mkdir("mixed")
        for name, (amount, scale, at, unit) in enumerate(
            [("1.25", 2, 5, "ms"), ("1.125", 3, 5, "us")]
        ):
            amounts = pa.array([Decimal(amount)], pa.decimal128(9, scale))
            table = pa.table({"amount": amounts, "at": pa.array([at], pa.timestamp(unit))})
            pq.write_table(table, f"mixed/{name}.parquet")
        self.refuses("SELECT amount FROM 'mixed/*.parquet'", "row 2 .* decimal128")
        found = self.read("SELECT * FROM 'mixed/*.parquet'", union_by_name=True)
        self.assertEqual(found["amount"].to_pylist(), [Decimal("1.25"), Decimal("1.125")])
        self.assertEqual(found["at"].cast("int64").to_pylist(), [5000, 5])
        self.refuses("SELECT at FROM 'mixed/*.parquet'", r"row 2 .* timestamp|1\.parquet")

    def test_parameters(self):
        values = [None, -(2**63), 0.1, "é\0'", b"\0\1", "", b"", datetime.date(2024, 2, 29), True]
        sql = f"SELECT {', '.join('?' * len(values))}"
        expected = self.db.execute(sql, values)
        names, rows = [each[0] for each in expected.description], expected.fetchall()
        for text, by_engine in (sql, False), (sql + " FROM 't.parquet' LIMIT 1", True):
            found = self.read(text, values, by_engine)
            self.assertEqual((found.column_names, rows_of(found)), (names, rows))
        sql = "SELECT id + :n FROM parquet_gpu(@path) WHERE id < :n"
        found = self.read(sql, {"unused": 0, "path": "t.parquet", "n": 2}, True)
        self.assertEqual(found.to_pydict(), {"id + :n": [2, 3]})


class Streams(Case):
    ALL = "SELECT id, word FROM 't.parquet'"

    def test_errors_are_sqlites(self):
        for sql, parameters, words in [
            ("SELECT absent FROM 't.parquet'", (), "^no such column: absent$"),
            ("SELECT FROM", (), '^near "FROM": syntax error$'),
            ("SELECT * FROM 'absent.parquet'", (), "absent.parquet"),
            ("CREATE TABLE t(a)", (), "takes one SELECT"),
            ("SELECT 1; SELECT 2", (), "takes one SELECT"),
            ("SELECT ?, ?", [1], "has 2 parameters, but 1 values"),
            ("SELECT :a", {"b": 1}, "no value is given for the parameter :a"),
            ("SELECT ?", {"b": 1}, "has no name"),
            ('SELECT ? AS "paid?"', [1], "named after a parameter"),
        ]:
            for connection in None, self.db:
                query = parquet_gpu.query(sql, parameters, connection)
                self.assertRaisesRegex(sqlite3.OperationalError, words, pa.table, query)
        self.refuses("SELECT sum(abs(big / 2)) FROM 't.parquet'", "integer overflow")
        self.refuses("SELECT json('{')", "malformed JSON")
        self.assertRaisesRegex(
            sqlite3.OperationalError,
            "colour",
            pa.table,
            parquet_gpu.query("SELECT 1", colour="red"),
        )
        self.assertRaises(TypeError, parquet_gpu.query, "SELECT ?", [object()])
        self.assertRaises(OverflowError, parquet_gpu.query, "SELECT ?", [2**63])
        self.assertRaises(ValueError, parquet_gpu.query, "SELECT 1\0")
        with self.assertRaisesRegex(sqlite3.OperationalError, "serves only"):
            self.db.execute("SELECT parquet_gpu_open_stream()")
        self.db.execute("VACUUM")  # fails if a statement was left running

    def test_with_no_connection(self):
        query = pickle.loads(pickle.dumps(parquet_gpu.query(self.ALL)))
        self.assertEqual(pa.table(query), TABLE.select(["id", "word"]))
        self.assertEqual(duckdb.sql("SELECT sum(id) FROM query").fetchall(), [(sum(range(ROWS)),)])

    def test_with_our_own_connection(self):
        connection = parquet_gpu.connect()
        self.addCleanup(connection.close)
        connection.execute(f"CREATE TEMP VIEW v AS {self.ALL}")
        found = pa.table(parquet_gpu.query("SELECT * FROM v", connection=connection))
        self.assertEqual(found, TABLE.select(["id", "word"]))

    def test_small_budgets_give_small_batches(self):
        self.set("host_memory", "1MB")
        self.set("gpu_memory", "1MB")
        sql = "SELECT a.id, b.id, b.word FROM 't.parquet' a, 't.parquet' b WHERE a.id < 20"
        found = self.read(sql + " ORDER BY 1, 2", by_engine=True)
        self.assertEqual(rows_of(found), duckdb.sql(sql + " ORDER BY 1, 2").fetchall())
        self.assertLess(max(batch.nbytes for batch in found.to_batches()), 1 << 17)

    def test_rows_stay_on_the_device(self):
        if DEVICE != "gpu":
            self.skipTest("there is no device")
        for columns in "id, us, day, word", "id, us, day, word, price, x, big, blob, ms":
            query = parquet_gpu.query(f"SELECT {columns} FROM 't.parquet' WHERE id % 2 >= 0")
            pa.table(query)
            to_host = query.stats()["bytes_copied_back"]
            from_device(query)
            self.assertLess(query.stats()["bytes_copied_back"], to_host / 4)

    def start(self, sql):
        self.set("host_memory", "1MB")
        query = parquet_gpu.query(sql, connection=self.db)
        reader = pa.RecordBatchReader.from_stream(query)
        return reader, reader.read_next_batch()

    PAIRS = "SELECT a.id FROM 't.parquet' a, 't.parquet' b"
    ENDLESS = COUNTING.format(-1) + "SELECT c.n FROM c CROSS JOIN 't.parquet' WHERE id = 0"

    def test_an_interrupt_between_batches(self):
        for sql in self.PAIRS, self.ENDLESS:
            reader, _ = self.start(sql)
            self.db.interrupt()
            for _ in range(2):
                self.assertRaisesRegex(OSError, "interrupted", reader.read_next_batch)
            self.assertEqual(self.db.execute("SELECT 1").fetchall(), [(1,)])

    def test_an_interrupt_during_a_batch(self):
        has_begun = threading.Event()
        self.db.create_function("begun", 0, has_begun.set)
        sql = COUNTING.format(-1) + "SELECT n FROM c WHERE iif(n = 1, begun(), 0)"
        with ThreadPoolExecutor() as pool:
            result = pool.submit(pa.table, parquet_gpu.query(sql, connection=self.db))
            self.assertTrue(has_begun.wait(60))
            self.db.interrupt()
            self.assertRaisesRegex(OSError, "interrupted", result.result)

    def test_a_batch_outlives_its_stream_and_connection(self):
        for sql in self.PAIRS, self.ENDLESS:
            for reads_on in False, True:
                self.setUp()
                reader, batch = self.start(sql)
                values = batch.to_pylist()
                self.db.close()
                if reads_on:
                    self.assertRaisesRegex(pa.ArrowInvalid, "has been closed", reader.read_all)
                del reader
                self.assertEqual(pa.table(parquet_gpu.query(self.ALL)).num_rows, ROWS)
                self.assertEqual(batch.to_pylist(), values)

    def test_threads_share_a_connection(self):
        query = parquet_gpu.query(self.ALL, connection=self.db)
        with ThreadPoolExecutor(4) as pool:
            for table in pool.map(pa.table, [query] * 12):
                self.assertEqual(table, TABLE.select(["id", "word"]))

    def test_a_forked_child_cannot_go_on(self):
        reader, _ = self.start(self.PAIRS)
        if (child := os.fork()) == 0:
            code = 1
            try:
                reader.read_next_batch()
            except pa.ArrowInvalid as error:
                reader.close()
                code = int("forked process" not in str(error))
            finally:
                os._exit(code)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertGreater(reader.read_next_batch().num_rows, 0)

    def test_the_c_calls(self):
        library = ctypes.CDLL(parquet_gpu.loadable_path())
        error = ctypes.create_string_buffer(100)
        for kind in Stream, DeviceStream:
            call = getattr(library, f"{kind.prefix}_query")
            call.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_size_t]

            def attempt(sql, call=call, kind=kind):
                stream, select = garbage(kind), (ctypes.c_char_p * 4)(sql)
                return call(None, select, ctypes.byref(stream), error, len(error)), stream

            for sql, message in (None, b"the SELECT is NULL"), (b"SELECT a", b"no such column: a"):
                code, stream = attempt(sql)
                self.assertEqual((code, error.value), (errno.EINVAL, message))
                self.assertFalse(stream.release)
            code, stream = attempt(self.ALL.encode())
            self.assertEqual(code, 0)
            batches = stream.batches()  # before the schema is asked for
            schema = stream.schema()
            self.assertEqual(stream.stats(parquet_gpu.loadable_path())["rows_returned"], ROWS)
            stream.close()
            found = pa.Table.from_batches([read_batch(batch, schema) for batch in batches])
            self.assertEqual(found, TABLE.select(["id", "word"]))
            for batch in batches:
                batch.close()
