"""What a statement keeps when our prepare rewrites it, through C and through Python. The right
answers come from ordinary tables of the same rows. Run in an empty folder, with the extension and a
SQLite library in PARQUET_GPU_LIBRARY and PQ_TEST_LIBRARY."""

import ctypes
import importlib.util
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
import unittest
from ctypes import byref, c_char_p, c_void_p
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
from prepared import RESULT, InC, InPython
from sqlite_library import DONE, FLOAT, INTEGER, NULL, ROW, Library

import parquet_gpu

EXTENSION = os.environ["PARQUET_GPU_LIBRARY"]
LIBRARY = Library(os.environ.get("PQ_TEST_LIBRARY", "libsqlite3.so.0"))
for _name in ("sql", "bind_parameter_name", "column_decltype"):
    getattr(LIBRARY, f"sqlite3_{_name}").restype = c_char_p
HAS_SHORT_FORMS = LIBRARY.version_number >= 3039000
CAN_LOAD = hasattr(sqlite3.Connection, "enable_load_extension")
ROWS = [
    (i, ["ship", "Air", "air", "10", None][i * 7 % 5], i * 5 % 7 if i % 6 else None, i * 3 % 11 / 2)
    for i in range(1, 41)
]
GROUPS = "SELECT mode, count(*), sum(price) FROM {} GROUP BY mode"
OK, DENY, IGNORE = sqlite3.SQLITE_OK, sqlite3.SQLITE_DENY, sqlite3.SQLITE_IGNORE


def write(path, **columns):
    pq.write_table(pa.table(columns), "new.tmp")
    os.replace("new.tmp", path)


def setUpModule():
    columns = zip(*ROWS, strict=True)
    write("p.parquet", **dict(zip(("id", "mode", "k", "price"), columns, strict=True)))
    write("names.parquet", k=[1, 2, 3], name=["one", "two", "three"])


def plain(rows):
    def value(kind, cell):
        return cell if kind in (NULL, FLOAT) else int(cell) if kind == INTEGER else cell.decode()

    return rows if isinstance(rows, str) else [tuple(value(*cell) for cell in row) for row in rows]


class Either:
    """`p` is a table over the file. In the reference it is ordinary, and so is 'p.parquet'."""

    def setUp(self):
        self.db, self.reference = self.way(LIBRARY, EXTENSION), InC(LIBRARY, EXTENSION)
        self.reference.is_ours = False
        self.addCleanup(self.db.close)
        self.addCleanup(self.reference.close)
        self.db.run("CREATE VIRTUAL TABLE temp.p USING parquet_gpu('p.parquet')")
        for table in ("temp.p", "'p.parquet'"):
            self.reference.run(
                f"CREATE TABLE {table}(id INTEGER, mode TEXT, k INTEGER, price REAL)"
            )
            for row in ROWS:
                self.reference.run(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", row)
        self.both("CREATE TABLE o(k INTEGER, word TEXT COLLATE NOCASE, number VARCHAR(9))")
        self.both("INSERT INTO o VALUES (1, 'AIR', 10), (2, 'Ship', 2), (NULL, 'x', 3)")

    def both(self, sql):
        self.db.run(sql)
        self.reference.run(sql)

    def rows(self, sql, *parameters):
        return plain(self.db.ask(sql, parameters))

    def stats(self):
        return json.loads(self.rows("SELECT parquet_gpu_stats()")[0][0])

    def assert_same(self, sql, *parameters, is_rewritten=True):
        with self.subTest(sql):
            self.assertEqual(
                self.rows(sql, *parameters), plain(self.reference.run(sql, parameters))
            )
            self.assertEqual(self.db.was_rewritten, is_rewritten)

    def assert_by_engine(self, sql, *parameters):
        self.assert_same(sql, *parameters)
        self.assertEqual(self.stats()["left_to_sqlite"], [], sql)
        self.assertTrue(self.stats()["operators"], sql)

    def test_the_engine_runs_groups_and_joins(self):
        for table in ("p", "'p.parquet'"):
            self.assert_by_engine(GROUPS.format(table))
            self.assert_by_engine(
                f"SELECT word, sum(id) FROM {table} t JOIN o ON o.k = t.k GROUP BY 1; -- end"
            )

    def test_what_gains_nothing_is_untouched(self):
        for sql in (
            "SELECT k, count(*) FROM o GROUP BY k",
            "SELECT * FROM p WHERE price > 2",
            "SELECT mode FROM p WHERE id = 7",
            "SELECT hex(mode) FROM p WHERE id < 7",
        ):
            self.assert_same(sql, is_rewritten=False)

    def test_mistakes_get_sqlites_message(self):
        for table in ("p", "'p.parquet'"):
            for sql in (
                "SELECT absent, count(*) FROM {} GROUP BY 1",
                "SELECT count(*) FROM {} GROUP BY",
                "SELECT count(*) FROM {}, absent",
                "SELECT sum(id, 2) FROM {}",
                "SELECT id FROM {} WHERE max(id) > 1",
                "SELECT sum(9223372036854775807 - id) FROM {}",
                "INSERT INTO o SELECT count(*) FROM {}",
                "INSERT INTO absent SELECT count(*) FROM {}",
                "CREATE TABLE o AS SELECT count(*) FROM {}",
            ):
                for transaction in ("SELECT 1", "BEGIN IMMEDIATE"):
                    self.db.run(transaction)
                    expected = self.reference.ask(sql.format(table))
                    self.assertIsInstance(expected, str)
                    self.assertEqual(self.rows(sql.format(table)), expected, sql)
                self.db.run("ROLLBACK")
        self.assertRegex(self.rows("SELECT count(*) FROM 'no.parquet'"), "no.parquet.*No such file")

    def test_names(self):
        for table in ("p", "'p.parquet'"):
            for items in (
                'MODE, count( * ), max(k) AS "a""b", (k), t.k, k+1 /* c */',
                "*, count(*)",
                "*, t.*, count(*)",
                f"(SELECT max(id) FROM {table}), k COLLATE nocase",
                "mode AS '', count(*) AS ''",
            ):
                sql = f"SELECT {items} FROM {table} t GROUP BY id"
                self.assertEqual(self.db.column_names(sql), self.reference.column_names(sql))
                self.assert_same(sql)

    def test_parameters(self):
        for table in ("p", "'p.parquet'"):
            sql = f"SELECT mode, sum(id * ?) FROM {table} WHERE k > ? AND mode <> ? "
            sql += "GROUP BY 1 LIMIT ?"
            for values in ((2, 1, "air", 9), (0.5, "3", 10, 2), (None, -1, b"air", -1)):
                self.assert_same(sql, *values)
            self.assert_by_engine(sql, 3, 2, "Air", 2)
            self.assert_same(f"SELECT ?3, ?, count(*) FROM {table} GROUP BY ?1", 1, 2, "c", 4)
            self.assert_same(
                f"SELECT hex(?) || ?, rank() OVER (ORDER BY sum(id + ?)), ? FROM {table} "
                "WHERE k > ? GROUP BY mode ORDER BY ?, 2",
                *("a", "b", 5, 1.5, 2, 1),
            )
            many = ", ".join("?" * 900)
            self.assert_same(
                f"SELECT sum(id) FROM {table} WHERE id IN ({many})", *range(0, 2700, 3)
            )

    def test_meaning(self):
        self.both("CREATE TEMP VIEW v AS SELECT mode COLLATE NOCASE AS m, +k AS n, k FROM p")
        for sql in (
            "SELECT count(*) FROM v WHERE m = 'AIR'",
            "SELECT sum(n = '2'), sum(k = '2') FROM v",
            "SELECT count(*) FROM p JOIN o ON o.word = p.mode",
            "SELECT count(*) FROM p JOIN o ON p.mode = o.word",
            "SELECT count(*) FROM p JOIN o ON o.number = p.id",
            "WITH c AS (SELECT mode COLLATE NOCASE AS m FROM p) SELECT count(DISTINCT m) FROM c",
            "SELECT max(mode) FROM p UNION SELECT word FROM o",
            "SELECT count(*) FROM p WHERE id NOT IN (SELECT k FROM p)",
            "SELECT id, max(price * 100 + id) FROM p",
            "SELECT count(*), sum(id), total(id), min(mode), id FROM p WHERE id > 99",
            "SELECT (SELECT max(id) FROM p GROUP BY k), (SELECT max(id) FROM p WHERE 0 GROUP BY k)",
            "SELECT k * 2 AS twice, count(*) FROM p WHERE twice > 4 GROUP BY twice",
        ):
            self.assert_same(sql)
        sql = 'SELECT count(*) FROM p WHERE mode = "air"'
        self.assertEqual(self.rows(sql), plain(self.reference.ask(sql)))

    def test_order(self):
        for sql in (
            "SELECT mode, k, count(*) FROM {} GROUP BY mode, k",
            "SELECT DISTINCT mode FROM {}",
            "SELECT DISTINCT k, mode FROM {} LIMIT 9",
            "SELECT id FROM {} ORDER BY k",
        ):
            for table in ("p", "'p.parquet'"):
                self.assert_by_engine(sql.format(table))
        self.assert_same("SELECT * FROM 'p.parquet' WHERE k > 1")

    def test_the_applications_functions_and_collations(self):
        sql = "SELECT abs(k), sum(id) FROM p WHERE mode < 'b' COLLATE NOCASE GROUP BY 1"
        self.assert_by_engine(sql)
        for db in (self.db, self.reference):
            db.add_function("abs", lambda number: number % 2)
        self.assertEqual(self.rows(sql), plain(self.reference.run(sql)))
        self.assert_same(sql.replace(" p ", " 'p.parquet' "))
        for db in (self.db, self.reference):
            db.add_collation("NOCASE", lambda a, b: (a < b) - (a > b))
        self.assertEqual(self.rows(sql), plain(self.reference.run(sql)))
        self.assertEqual(self.rows("SELECT count(DISTINCT random()) FROM 'p.parquet'"), [(40,)])

    def test_the_authorizer(self):
        forms = {"p": "p"}
        if self.has_short_forms:
            forms |= {"'p.parquet'": "p.parquet", "parquet_gpu('p.parquet')": "parquet_gpu"}
        for form, name in forms.items():
            for verdict in (DENY, IGNORE):
                for secret in ((name, "price"), (None, "sum")):

                    def authorize(_action, first, second, *_, secret=secret, verdict=verdict):
                        return verdict if (first, second) == secret else OK

                    sql = GROUPS.format(form)
                    self.db.set_authorizer(None)
                    allowed = self.db.run(sql)
                    self.db.set_authorizer(authorize)
                    got = self.db.ask(sql)
                    self.assertNotEqual(got, allowed)
                    self.assertEqual(got, self.db.ask_sqlite(sql))

    def test_an_authorizer_that_knows_nothing_of_us(self):
        for verdict in (DENY, IGNORE):

            def authorize(action, first, second, *_, verdict=verdict):
                is_known = first in ("p", "o") or second in ("count", "sum")
                return OK if is_known or action == sqlite3.SQLITE_SELECT else verdict

            self.db.set_authorizer(authorize)
            self.assert_same(GROUPS.format("p WHERE id > ?"), 3, is_rewritten=False)

    def test_trust(self):
        self.db.run("CREATE VIEW stored AS SELECT count(*) FROM 'p.parquet'")
        self.assertRegex(self.rows("SELECT * FROM stored, p"), "no such table|view")
        self.db.run("CREATE VIEW direct AS SELECT parquet_gpu_config('threads', 1) AS c")
        self.assertRegex(self.rows("SELECT count(c) FROM direct, 'p.parquet'"), "unsafe use")
        self.db.run("CREATE VIEW asks AS SELECT parquet_gpu_rewrite('SELECT 1')")
        self.assertRegex(self.rows("SELECT * FROM asks"), "unsafe use")
        self.db.run("SELECT count(*) FROM p")
        self.db.run(f"""CREATE VIEW sly AS SELECT * FROM "{RESULT} 1"('SELECT count(*) FROM p')""")
        self.assertRegex(self.rows("SELECT * FROM sly"), "unsafe use|no such table")

    def test_a_table_comes_before_a_path(self):
        self.both("CREATE TABLE 'names.parquet' AS SELECT 5 AS k")
        self.assert_same("SELECT count(*) FROM 'names.parquet' JOIN p USING (k)")

    def test_insert(self):
        self.both("CREATE TABLE t(mode TEXT PRIMARY KEY, n, total TEXT DEFAULT 'none')")
        for sql, *parameters in (
            ("INSERT INTO t SELECT mode, count(*), sum(price) FROM p GROUP BY 1",),
            ("REPLACE INTO main.t AS u (n, mode) SELECT max(id), mode FROM p GROUP BY 2",),
            (
                "WITH g AS (SELECT mode, sum(id) AS s FROM p WHERE k > ? GROUP BY 1) "
                "INSERT INTO t(mode, n) SELECT mode, s + ? FROM g WHERE mode > ?1 "
                "ON CONFLICT (mode) DO UPDATE SET n = excluded.n * ? RETURNING mode, n, ?",
                *(1, 20, 300, "last"),
            ),
            ("INSERT INTO t VALUES ('all', (SELECT count(*) FROM p), 1)",),
            ("INSERT INTO t(n) SELECT (SELECT count(*) FROM t WHERE n < id) FROM 'p.parquet'",),
        ):
            self.assert_same(sql, *parameters)
            self.assert_same("SELECT changes(), * FROM t", is_rewritten=False)

    def test_an_insert_that_fails_in_a_transaction_is_undone(self):
        if LIBRARY.version_number < 3040000:
            self.skipTest("this SQLite keeps the rows before a function's error")
        self.both("BEGIN")
        sql = "INSERT INTO o(k) SELECT abs(-9223372036854775778 - id) FROM 'p.parquet'"
        sql += " WHERE hex(id) <> 'x'"
        self.assertEqual((self.rows(sql), self.reference.ask(sql)), ("integer overflow",) * 2)
        self.assert_same("SELECT count(*) FROM o", is_rewritten=False)

    def test_create_table_as(self):
        for number, select in enumerate(
            (
                GROUPS.format("p"),
                "SELECT t.k, k, CAST(id AS TEXT), CAST(price AS NUMERIC), +id, (mode), 1, "
                "(SELECT min(price) FROM 'p.parquet'), sum(id) + 1 FROM 'p.parquet' t GROUP BY id",
                "SELECT * FROM 'p.parquet' JOIN o USING (k) ORDER BY id",
            )
        ):
            self.assert_same(f"CREATE TABLE IF NOT EXISTS main.t{number} AS {select}")
            self.assert_same(f"SELECT * FROM t{number}", is_rewritten=False)
            sql = f"SELECT sql FROM sqlite_master WHERE name = 't{number}'"
            self.assert_same(sql, is_rewritten=False)

    def test_explain_query_plan(self):
        for start in ("", "INSERT INTO o ", "CREATE TABLE t AS "):
            plan = self.rows(f"EXPLAIN QUERY PLAN {start}{GROUPS.format('p')}")
            self.assertRegex(str(plan), f"{RESULT}.*(?i:aggregat|group)")

    def test_a_path_as_a_parameter(self):
        sql = "SELECT * FROM parquet_gpu(?) WHERE k = ? LIMIT 1"
        self.db.run("CREATE TABLE t(a, b)")
        for transaction in ("SELECT 1", "BEGIN IMMEDIATE"):
            self.db.run(transaction)
            for path, row in (("p.parquet", ROWS[3 - 1]), ("names.parquet", (1, "one"))) * 2:
                self.assertEqual(self.rows(sql, path, 1), [row])
                self.db.run("CREATE TABLE c AS SELECT * FROM parquet_gpu(?, ?)", (path, "hive=no"))
                self.assertEqual(self.rows("SELECT * FROM c WHERE k = 1 LIMIT 1"), [row])
                self.db.run("DROP TABLE c")
            self.db.run("INSERT INTO t SELECT * FROM parquet_gpu(?)", ("names.parquet",))
        self.db.run("COMMIT")
        self.assertEqual(self.rows("PRAGMA integrity_check"), [("ok",)])
        self.assertEqual(self.rows("SELECT count(*), max(b) FROM t"), [(6, "two")])
        self.assertRegex(
            self.rows("INSERT INTO t SELECT * FROM parquet_gpu(?)", "p.parquet"), "2 columns but 4"
        )
        self.assertRegex(self.rows(sql, "p.parquet') --", 1), "No such file")
        self.assertRegex(self.rows(sql, None, 1), "parameter 1 .* must be text")

    def test_calls_with_different_columns(self):
        sql = (
            "SELECT name, count(*) FROM parquet_gpu('p.parquet') a "
            "JOIN parquet_gpu('names.parquet') b USING (k) GROUP BY k"
        )
        counts = [sum(row[2] == k for row in ROWS) for k in (1, 2, 3)]
        self.assertEqual(self.rows(sql), list(zip(("one", "two", "three"), counts, strict=True)))

    def test_temp_views_over_paths(self):
        self.both("CREATE TEMP VIEW v(n, m) AS SELECT id, mode FROM 'p.parquet' -- all")
        self.both("CREATE TEMP VIEW w AS SELECT m, sum(n) AS s FROM temp.v GROUP BY m")
        self.assert_by_engine("SELECT * FROM w")
        self.assert_same("SELECT v.n, (SELECT max(s) FROM w) FROM temp.v WHERE n < 3")
        self.assert_same(
            "WITH RECURSIVE c(i) AS (SELECT 1 UNION SELECT n FROM v, c) SELECT * FROM c"
        )
        self.both("CREATE TEMP VIEW x AS SELECT id FROM 'p.parquet' JOIN o USING (k)")
        self.assertRegex(
            self.rows("WITH o AS (SELECT 1 AS k) SELECT * FROM x"), "rename the common"
        )

    def test_any_transaction(self):
        sql = GROUPS.format("'p.parquet'")
        for start in ("BEGIN IMMEDIATE", "BEGIN EXCLUSIVE", "SAVEPOINT s"):
            self.db.run(start)
            self.db.run("PRAGMA table_info(o)")
            self.db.run("INSERT INTO o VALUES (3, 'y', 4)")
            self.db.run("DROP TABLE IF EXISTS r")
            self.assert_by_engine(sql)
            self.db.run("CREATE TABLE r AS SELECT * FROM 'p.parquet'")
            self.assertEqual(self.rows("SELECT * FROM r"), ROWS)
            self.db.run("ROLLBACK")

    def test_freshness(self):
        """Python keeps each statement by its text."""
        write("fresh.parquet", k=[1, 2])
        self.db.run("CREATE TABLE t(k)")
        join = self.keep("SELECT count(*) FROM 'fresh.parquet' JOIN t USING (k) WHERE k < ?")
        star = self.keep("SELECT *, count(*) FROM 'fresh.parquet' JOIN t USING (k)")
        self.assertEqual(join(9), [(0,)])
        self.db.run("BEGIN")
        self.db.run("INSERT INTO t VALUES (2), (5)")
        self.assertEqual((join(9), join(2), star()), ([(1,)], [(0,)], [(2, 1)]))
        write("fresh.parquet", k=[5, 5, 7], more=["a", "a", "b"])
        self.assertEqual((join(9), star()), ([(2,)], [(5, "a", 2)]))
        self.db.run("ALTER TABLE t ADD COLUMN extra DEFAULT 8")
        self.assertEqual(star(), [(5, "a", 8, 2)])
        self.db.run("CREATE TEMP TABLE t AS SELECT 7 AS k")
        self.assertEqual(join(9), [(1,)])
        self.db.run("ROLLBACK")
        self.assertEqual(join(9), [(0,)])
        self.db.run("DROP TABLE t")
        self.assertEqual(join(9), "no such table: t")

    def test_a_kept_plan_follows_the_files(self):
        os.makedirs("folder", exist_ok=True)
        for path in ("folder/a.parquet", "./folder", "folder/*.parquet"):
            pq.write_table(pa.table({"k": [1, 2]}), "folder/a.parquet")
            kept = self.keep(f"SELECT *, max(k) FROM '{path}'")
            self.assertEqual([kept(), kept()], [[(2, 2)]] * 2)
            for columns, row in (
                ({"k": [2, 1, 2]}, (2, 2)),
                ({"k": [0.5, 1.5, 1.0]}, (1.5, 1.5)),
                ({"k": ["a", "b", "c"], "n": [7, 8, 9]}, ("c", 9, "c")),
            ):
                pq.write_table(pa.table(columns), "folder/a.parquet")  # in place
                self.assertEqual([kept(), kept()], [[row]] * 2)
            os.remove("folder/a.parquet")
            self.assertIsInstance(kept(), str)

    def test_a_kept_plan_follows_functions_and_the_authorizer(self):
        for table, name, total in (("p", "abs", 820), ("'p.parquet'", "sign", 40)):
            kept = self.keep(f"SELECT sum({name}(id)) FROM {table}")
            self.assertEqual([kept(), kept()], [[(total,)]] * 2)
            self.db.add_function(name, lambda _: 2)
            self.assertEqual(kept(), [(80,)])
            kept = self.keep(f"SELECT max(id) FROM {table}")
            self.assertEqual([kept(), kept()], [[(40,)]] * 2)
            self.db.set_authorizer(
                lambda _, first, *rest: DENY if first in ("p", "p.parquet") else OK
            )
            self.assertRegex(kept(), "prohibited|authorizer")
            self.db.set_authorizer(None)

    def test_a_kept_plan_follows_its_virtual_tables(self):
        """After a change to an attached database, SQLite does not prepare the statement again."""
        write("one.parquet", k=[1])
        write("two.parquet", k=[2, 2])
        create = "CREATE VIRTUAL TABLE {} USING parquet_gpu('{}.parquet')".format
        self.db.run("ATTACH ':memory:' AS other")
        self.db.run(create("other.t", "one"))
        kept = self.keep("SELECT sum(a.k), count(*) FROM other.t b, t a")

        def after(*changes):
            for change in changes:
                self.db.run(change)
            first = kept()
            self.assertEqual(kept(), first)
            return first

        self.assertEqual(after(create("main.t", "two")), [(4, 2)])
        self.assertEqual(after("DROP TABLE main.t"), [(1, 1)])
        write("one.parquet", k=[3, 4])
        self.assertEqual(after(), [(14, 4)])
        self.assertEqual(after("DROP TABLE t", create("other.t", "two")), [(8, 4)])
        self.assertEqual(after("BEGIN", "CREATE VIEW t AS SELECT 5 AS k"), [(10, 2)])
        self.assertEqual(after("ROLLBACK"), [(8, 4)])
        self.assertEqual(after("CREATE TABLE t AS SELECT 6 AS k"), [(12, 2)])
        self.assertEqual(after("DROP TABLE main.t"), [(8, 4)])
        self.assertEqual(after("DROP TABLE t"), "no such table: other.t")

    @unittest.skipIf(LIBRARY.version_number < 3038000, "this SQLite runs json_each itself")
    def test_a_kept_plan_follows_a_table_called_json_each(self):
        write("lists.parquet", items=[[1, 2], [3]])
        self.db.run("CREATE VIRTUAL TABLE temp.t USING parquet_gpu('lists.parquet')")
        self.db.run("ATTACH ':memory:' AS other")
        kept = self.keep("SELECT sum(value) FROM t, json_each(items)")
        self.assertEqual([kept(), kept()], [[(6,)]] * 2)
        self.assertEqual(self.stats()["left_to_sqlite"], [])
        self.db.run("CREATE TABLE other.json_each(value)")
        self.assertRegex(kept(), "is not a function")

    def test_a_kept_plan_follows_the_time_zone(self):
        select = "SELECT max(id), time(0, 'unixepoch', 'local' || 'time') FROM {}".format
        self.db.run(f"CREATE VIRTUAL TABLE temp.q USING parquet_gpu_query({select('[p.parquet]')})")
        self.addCleanup(time.tzset)
        for sql in (select("p"), select("'p.parquet'"), "SELECT * FROM q"):
            kept = self.keep(sql)
            for hours in (3, 5):
                with self.subTest(sql), mock.patch.dict(os.environ, TZ=f"ABC-{hours}"):
                    time.tzset()
                    self.assertEqual([kept(), kept()], [[(40, f"0{hours}:00:00")]] * 2)

    def test_a_kept_plan_follows_the_clock(self):
        """The engine leaves the text 'now' to SQLite, but takes this blob of it."""
        kept = self.keep("SELECT julianday(x'6e6f77'), max(id) FROM p")
        first = kept()
        time.sleep(0.01)
        self.assertNotEqual(kept(), first)

    def test_a_new_statement_sees_a_function_that_expires_none(self):
        """It has another count of arguments than the built-in function that it hides."""
        self.assertEqual(self.rows("SELECT sum(max(id, 0)) FROM p"), [(820,)])
        self.db.add_function("max", lambda _: 2, argument_count=2)
        self.assertEqual(self.rows("SELECT sum(max(id, 0)) FROM p;"), [(80,)])

    def test_texts_of_every_length(self):
        texts = ["", "a\0b", "\0", *("é" + "x" * size for size in range(250, 258))]
        write("texts.parquet", s=texts)
        self.db.run("CREATE TABLE t AS SELECT s FROM 'texts.parquet' ORDER BY rowid")
        wanted = [(text.encode().hex().upper(),) for text in texts]
        self.assertEqual(self.rows("SELECT hex(s) FROM t"), wanted)

    def test_a_statement_that_is_left_to_sqlite_still_filters_in_the_scan(self):
        self.assert_same("SELECT id FROM p WHERE k = 1 AND mode LIKE 'a%'", is_rewritten=False)
        wanted = sum(row[2] == 1 and row[1] in ("air", "Air") for row in ROWS)
        self.assertEqual(self.stats()["rows_returned"], wanted)

    def test_statements_leave_nothing_behind(self):
        kept = self.keep("SELECT count(*) FROM p")
        for i in range(300):
            self.assertEqual(self.rows(f"SELECT *, count(*) AS n{i} FROM 'names.parquet'")[0][2], 3)
        modules = "SELECT count(*) FROM pragma_module_list WHERE name LIKE 'parquet_gpu:%'"
        self.assertLess(self.rows(modules)[0][0], 220 if self.way is InPython else 80)
        self.assertEqual(kept(), [(40,)])


class ThroughC(Either, unittest.TestCase):
    way, has_short_forms = InC, HAS_SHORT_FORMS

    def prepare(self, db, text, size=-1):
        statement, tail = c_void_p(), c_void_p()
        buffer = ctypes.create_string_buffer(text.encode())
        call = db.extension.parquet_gpu_prepare if db.is_ours else LIBRARY.sqlite3_prepare_v3
        code = call(db.db, buffer, size, 0, byref(statement), byref(tail))
        self.addCleanup(LIBRARY.sqlite3_finalize, statement)
        return code, statement, tail.value - ctypes.addressof(buffer)

    def keep(self, sql):
        statement = self.prepare(self.db, sql)[1]

        def run(*parameters):
            for place, value in enumerate(parameters, 1):
                self.db.bind(statement, place, value)
            answer = plain(self.db.read(statement))
            LIBRARY.sqlite3_reset(statement)
            return answer

        return run

    def describe(self, db, text, size=-1):
        code, statement, tail = self.prepare(db, text, size)
        columns = range(LIBRARY.sqlite3_column_count(statement))
        parameters = range(1, LIBRARY.sqlite3_bind_parameter_count(statement) + 1)
        return {
            "code": (code, LIBRARY.sqlite3_errcode(db.db)),
            "tail": tail,
            "is_rewritten": (RESULT.encode() in LIBRARY.sqlite3_sql(statement)) == db.is_ours,
            "readonly": LIBRARY.sqlite3_stmt_readonly(statement),
            "explain": LIBRARY.sqlite3_stmt_isexplain(statement),
            "names": [LIBRARY.sqlite3_column_name(statement, i) for i in columns],
            "types": [LIBRARY.sqlite3_column_decltype(statement, i) for i in columns],
            "parameters": [LIBRARY.sqlite3_bind_parameter_name(statement, i) for i in parameters],
        }

    def test_what_a_statement_says_of_itself(self):
        for table in ("p", "'p.parquet'"):
            for text in (
                "SELECT mode, number, max(id), price FROM {} JOIN o USING (k) GROUP BY 1; SELECT 2",
                " /* ; */ ; SELECT :a, ?, ?7, @b, :a, $c::d(e), ?2, ?, count(*) FROM {} -- ;",
                "SELECT * FROM (SELECT ?, sum(id + :x) FROM {});;",
                "WITH c AS (SELECT ?3) INSERT INTO o SELECT max(k), :w, ? FROM {} RETURNING ?,:w;",
                "CREATE TEMP TABLE t AS SELECT sum(id), :v FROM {};\n",
                "EXPLAIN QUERY PLAN SELECT count(*) FROM {}",
            ):
                text = text.format(table)
                self.assertEqual(self.describe(self.db, text), self.describe(self.reference, text))
            text = f"SELECT max(id) FROM {table}"
            for size in (len(text), len(text) + 1):
                self.assertEqual(
                    *(
                        self.describe(db, text + " nonsense(", size)
                        for db in (self.db, self.reference)
                    )
                )

    @unittest.skipUnless(HAS_SHORT_FORMS, "this SQLite has no offsets for the short forms")
    def test_offsets(self):
        for table in ("p", "'p.parquet'"):
            for text in ("SELECT count(*) FROM {} GROUP BY absent", "SELECT 1 FROM {} WHERE , 2"):
                offsets = []
                for db in (self.db, self.reference):
                    self.assertEqual(self.prepare(db, text.format(table))[0], 1)
                    offsets.append(LIBRARY.sqlite3_error_offset(db.db))
                self.assertEqual(offsets[0], offsets[1])
                self.assertGreater(offsets[0], 0)

    def test_two_run_at_once(self):
        statements = [self.prepare(self.db, GROUPS.format("'p.parquet'"))[1] for _ in range(2)]
        codes = [LIBRARY.sqlite3_step(each) for _ in range(6) for each in statements]
        self.assertEqual(codes, [ROW] * 10 + [DONE] * 2)

    def test_its_text_can_be_prepared_again(self):
        statement = self.prepare(self.db, "SELECT count(*) FROM 'p.parquet'")[1]
        self.assertEqual(self.rows(LIBRARY.sqlite3_sql(statement).decode()), [(40,)])

    def test_a_pointer_is_refused(self):
        statement = self.prepare(self.db, "SELECT count(?) FROM p")[1]
        LIBRARY.sqlite3_bind_pointer(statement, 1, c_void_p(8), b"carray", None)
        self.assertRegex(self.db.read(statement), "cannot pass on a pointer")

    def test_an_authorizer_that_is_set_between_rewriting_and_preparing(self):
        """The statement that asked is gone, and one like it is likely to have its address."""
        ask = "SELECT parquet_gpu_rewrite('SELECT sum(id) FROM p') WHERE ?"
        self.db.is_ours = False
        [(text,)] = self.rows(ask, 1)
        self.db.set_authorizer(lambda _, *names: DENY if names[:2] == ("p", "id") else OK)
        for _ in range(100):
            self.assertEqual(self.keep(ask)(0), [])
        self.assertEqual(self.rows(text), "access to temp.p.id is prohibited")

    def test_loading_leaves_the_lookaside_slots_free(self):
        """A few may go, but not one for each function."""
        used, most = ctypes.c_int(), ctypes.c_int()
        db = InC(LIBRARY, EXTENSION)
        self.addCleanup(db.close)
        self.assertEqual(LIBRARY.sqlite3_db_status(db.db, 0, byref(used), byref(most), 0), OK)
        self.assertLess(used.value, 10)

    def test_odd_arguments(self):
        prepare, statement, other = self.db.extension.parquet_gpu_prepare, c_void_p(1), c_void_p()
        self.assertEqual(prepare(self.db.db, b" -- ", -1, 0, byref(statement), None), 0)
        self.assertFalse(statement)
        self.assertEqual(prepare(self.db.db, None, -1, 0, byref(statement), None), 21)
        no_vtab = 4
        self.assertEqual(
            prepare(self.db.db, b"SELECT max(k) FROM p", -1, no_vtab, byref(other), None), 1
        )
        LIBRARY.sqlite3_open(b":memory:", byref(other))
        self.assertEqual(prepare(other, b"SELECT 1", -1, 0, byref(statement), None), 0)
        LIBRARY.sqlite3_finalize(statement)
        self.assertEqual(LIBRARY.sqlite3_close(other), 0)

    def test_before_any_load(self):
        script = (
            "import ctypes, sys; call = ctypes.CDLL(sys.argv[1]).parquet_gpu_prepare;"
            "print(call(None, b'SELECT 1', -1, 0, ctypes.byref(ctypes.c_void_p()), None))"
        )
        self.assertEqual(
            subprocess.check_output([sys.executable, "-c", script, EXTENSION]), b"21\n"
        )


@unittest.skipUnless(CAN_LOAD, "this Python cannot load SQLite extensions")
class ThroughPython(Either, unittest.TestCase):
    way, has_short_forms = InPython, HAS_SHORT_FORMS

    def keep(self, sql):
        return lambda *parameters: self.rows(sql, *parameters)


@unittest.skipUnless(CAN_LOAD, "this Python cannot load SQLite extensions")
class Connect(unittest.TestCase):
    COUNTS = "SELECT mode, count(*) AS n FROM 'p.parquet' WHERE mode > {} GROUP BY mode"
    EXPECTED = (("air", 8), ("ship", 8))

    def setUp(self):
        self.db = parquet_gpu.connect(check_same_thread=False)
        self.addCleanup(self.db.close)

    def assert_by_engine(self, rows, execute):
        self.assertEqual(tuple(map(tuple, rows)), self.EXPECTED)
        stats = json.loads(execute("SELECT parquet_gpu_stats()").fetchone()[0])
        self.assertEqual((stats["left_to_sqlite"], stats["rows_returned"]), ([], 2))
        self.assertTrue(stats["operators"])

    def test_as_a_factory(self):
        db = sqlite3.connect(":memory:", factory=parquet_gpu.Connection)
        self.addCleanup(db.close)
        db.row_factory = sqlite3.Row
        cursor = db.cursor()
        self.assertIs(cursor.execute(self.COUNTS.format(":m"), {"m": "B"}), cursor)
        rows = cursor.fetchall()
        self.assert_by_engine(rows, db.execute)
        self.assertEqual(rows[0].keys(), ["mode", "n"])
        with self.assertRaisesRegex(TypeError, "subclass"):
            parquet_gpu.connect(factory=sqlite3.Connection)

    def test_converters_see_declared_types(self):
        sqlite3.register_converter("SHOUTED", lambda data: data.decode().upper())
        db = parquet_gpu.connect(detect_types=sqlite3.PARSE_DECLTYPES)
        self.addCleanup(db.close)
        db.executescript("CREATE TABLE t(k, word SHOUTED); INSERT INTO t VALUES (2, 'a')")
        sql = "SELECT word, max(name) FROM t JOIN 'names.parquet' USING (k)"
        self.assertEqual(db.execute(sql).fetchall(), [("A", "two")])

    def test_the_refresh_job(self):
        self.db.execute("CREATE TABLE log(n)")
        for run in range(3):
            write("job.parquet", **{f"c{i}": [run] for i in range(run + 1)})
            self.db.execute("INSERT INTO log VALUES (1)")
            self.db.execute("DROP TABLE IF EXISTS r")
            self.db.execute("CREATE TABLE r AS SELECT * FROM 'job.parquet'")
            self.db.commit()
            self.assertEqual(self.db.execute("SELECT * FROM r").fetchall(), [(run,) * (run + 1)])

    def test_transactions_counts_and_errors_are_the_standard_ones(self):
        def story(db):
            def attempt(method, *arguments):
                try:
                    cursor = method(*arguments)
                    result = (cursor.rowcount, cursor.lastrowid, cursor.fetchall())
                except (sqlite3.Error, sqlite3.Warning, TypeError, ValueError) as error:
                    result = repr(error)
                return result, db.in_transaction, db.total_changes

            db.execute("CREATE VIRTUAL TABLE temp.p USING parquet_gpu('p.parquet')")
            db.execute("CREATE TABLE t(a, b)")
            insert = "INSERT INTO t SELECT k, count(*) FROM p WHERE id > ? GROUP BY k"
            yield attempt(db.execute, f"WITH c AS (SELECT 1) {insert}", (30,))
            yield attempt(db.executemany, insert, ((n,) for n in (1, 38)))
            yield attempt(db.execute, insert, (1, 2))
            yield attempt(db.execute, "SELECT count(*) FROM p; SELECT 2")
            yield attempt(db.execute, "SELECT count(*) FROM p\0")
            yield attempt(db.executemany, "SELECT count(*) FROM p", [()])
            yield attempt(db.executescript, f"{insert}; BEGIN; {insert.replace('?', '9')}; -- end")
            yield attempt(db.execute, "ROLLBACK")
            script = (
                "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT ';'; SELECT 2; END; BEGIN;"
                "SELECT CAST(x'ff' AS TEXT), max(id) FROM p;"
                "INSERT INTO t SELECT max(id), :a FROM p;"
                "SELECT absent FROM p; DELETE FROM t"
            )
            yield attempt(db.executescript, script)
            yield attempt(db.execute, "SELECT * FROM t")
            db.close()
            yield repr(self.assertRaises(sqlite3.ProgrammingError, db.execute, "SELECT 1"))

        standard = sqlite3.connect(":memory:")
        parquet_gpu.load(standard)
        self.assertEqual(list(story(self.db)), list(story(standard)))

    def test_an_interrupt_stops_the_engine(self):
        tables = ", ".join(f"'p.parquet' t{i}" for i in range(8))
        ids = " + ".join(f"t{i}.id" for i in range(8))
        is_done = threading.Event()

        def interrupt():
            while not is_done.wait(0.2):
                self.db.interrupt()

        thread = threading.Thread(target=interrupt)
        thread.start()
        try:
            with self.assertRaisesRegex(sqlite3.OperationalError, "interrupted"):
                self.db.execute(f"SELECT sum(({ids}) % 7) FROM {tables}")
        finally:
            is_done.set()
            thread.join()
        self.assert_by_engine(self.db.execute(self.COUNTS.format("'B'")), self.db.execute)

    def test_texts_that_have_gone_stale(self):
        """With no cache of statements, their results are vacant, and are reused or dropped."""
        db = parquet_gpu.connect(cached_statements=0)
        self.addCleanup(db.close)
        for _ in range(2):
            for i in range(60):
                self.assertEqual(
                    db.execute(f"SELECT max(k) + {i} FROM 'names.parquet'").fetchall(), [(3 + i,)]
                )
            for i in range(80):
                db.execute(f"EXPLAIN SELECT *, 1 AS n{i} FROM 'names.parquet'").fetchall()
        for columns in ({"a": [1]}, {"b": [1], "a": [1]}):
            write("job.parquet", **columns)
            cursor = db.execute("SELECT *, a FROM 'job.parquet'")
            self.assertEqual([column[0] for column in cursor.description], [*columns, "a"])

    def test_a_function_that_is_replaced_between_rewriting_and_preparing(self):
        db = sqlite3.connect(":memory:")
        self.addCleanup(db.close)
        parquet_gpu.load(db)
        db.execute("CREATE VIRTUAL TABLE temp.p USING parquet_gpu('p.parquet')")
        for table, name in (("p", "abs"), ("'p.parquet'", "sign")):
            sql = f"SELECT sum({name}(id)) FROM {table}"
            [(text,)] = db.execute("SELECT parquet_gpu_rewrite(?)", (sql,))
            db.create_function(name, 1, lambda _: 2)
            self.assertEqual(db.execute(text.decode()).fetchall(), [(80,)])

    def test_a_trace_callback_runs_statements(self):
        """Before SQLite 3.41 it is also called for the statement that looks for an interrupt."""
        script = """if True:
            import sqlite3, threading, parquet_gpu
            db, lock, answers = parquet_gpu.connect(), threading.Lock(), set()
            def trace(_):
                if lock.acquire(blocking=False):
                    answers.update(db.execute("SELECT sum(id) + 1 FROM 'p.parquet'"))
                    lock.release()
            sqlite3.Connection.set_trace_callback(db, trace)
            print(db.execute("SELECT sum(id) FROM 'p.parquet'").fetchall(), answers)"""
        spoils_freed = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
        output = subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | spoils_freed, text=True
        )
        self.assertEqual(output, "[(820,)] {(821,)}\n")

    def test_a_script_uses_the_engine(self):
        sql = self.COUNTS.format("'B'")
        self.db.executescript(f"BEGIN IMMEDIATE; CREATE TABLE t AS {sql}; COMMIT")
        self.assert_by_engine(self.db.execute("SELECT * FROM t"), self.db.execute)

    def test_a_table_that_becomes_parquet(self):
        sql = self.COUNTS.format("'B'").replace("'p.parquet'", "t")
        self.db.execute("CREATE TABLE t(mode)")
        self.assertEqual(self.db.execute(sql).fetchall(), [])
        self.db.execute("/* now */ CREATE VIRTUAL TABLE temp.t USING parquet_gpu('p.parquet')")
        self.assert_by_engine(self.db.execute(sql).fetchall(), self.db.execute)

    def test_beside_open_cursors_and_on_four_threads(self):
        self.db.executescript("CREATE TABLE t(a); INSERT INTO t VALUES (1), (2), (3)")
        sql = "SELECT (SELECT count(*) FROM t b WHERE b.a <= t.a) FROM t"
        cursors, sums = [self.db.execute(sql) for _ in range(2)], []

        def work(number):
            for i in range(25):
                text = f"SELECT sum(k) + {number * 100 + i} FROM 'names.parquet'"
                sums.append(self.db.execute(text).fetchone()[0] - number * 100 - i)

        threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(sums, [6] * 100)
        self.assertEqual([cursor.fetchall() for cursor in cursors], [[(1,), (2,), (3,)]] * 2)

    @unittest.skipUnless(HAS_SHORT_FORMS, "this SQLite has no short forms")
    def test_after_load_alone_the_messages_name_the_cause(self):
        db = sqlite3.connect(":memory:")
        self.addCleanup(db.close)
        parquet_gpu.load(db)
        for sql in ("SELECT * FROM 'job.parquet'", "SELECT * FROM parquet_gpu('job.parquet')"):
            write("job.parquet", a=[1])
            self.assertEqual(db.execute(sql).fetchall(), [(1,)])
            write("job.parquet", b=[2])
            with self.assertRaisesRegex(sqlite3.Error, 'no column "a"; it has changed since this'):
                db.execute(sql)
            self.assertEqual(db.execute(sql + " -- again").fetchall(), [(2,)])
        db.executescript("CREATE TABLE t(a); INSERT INTO t VALUES (1), (2), (3)")
        cursors = [db.execute("SELECT a FROM t") for _ in range(2)]
        db.execute("SELECT 1 FROM 'job.parquet'").fetchall()
        with self.assertRaisesRegex(sqlite3.Error, "another unfinished statement holds a lock"):
            db.execute("SELECT 2 FROM parquet_gpu('job.parquet')")
        for cursor in cursors:
            cursor.fetchall()
        self.assertEqual(db.execute("SELECT 2 FROM parquet_gpu('job.parquet')").fetchall(), [(2,)])

    @unittest.skipUnless(importlib.util.find_spec("pandas"), "pandas is absent")
    def test_pandas(self):
        import pandas

        frame = pandas.read_sql(self.COUNTS.format("?"), self.db, params=("B",))
        self.assert_by_engine(frame.itertuples(index=False), self.db.execute)

    @unittest.skipUnless(importlib.util.find_spec("sqlalchemy"), "SQLAlchemy is absent")
    def test_sqlalchemy(self):
        import sqlalchemy as sa

        engine = sa.create_engine("sqlite://", connect_args={"factory": parquet_gpu.Connection})
        self.addCleanup(engine.dispose)
        with engine.connect() as db:
            db.exec_driver_sql("CREATE VIRTUAL TABLE temp.p USING parquet_gpu('p.parquet')")
            p = sa.Table("p", sa.MetaData(), autoload_with=db)
            query = sa.select(p.c.mode, sa.func.count()).where(p.c.mode > "B").group_by(p.c.mode)
            self.assert_by_engine(db.execute(query).all(), db.exec_driver_sql)
