"""The steps of a sharded query, by unittest, with no cluster. Run in an empty folder."""

import ctypes.util
import dataclasses
import itertools
import json
import os
import random
import shutil
import sqlite3
import statistics
import unittest
import zlib
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import shard_tables
from http_server import Server
from s3_server import isolate
from select_tables import SMALL
from shard_differential import compare, exactly, in_process
from shard_tables import rows, write_folder

import parquet_gpu
from parquet_gpu import _shards

JOINED = "'sales/' JOIN 'shops.parquet' USING (shop)"
SHOPS = "SELECT shop FROM 'shops.parquet'"

# SQLite gives each of these the same rows in the same order.
QUERIES = (
    "SELECT count(*), count(price), total(price), min(item), max(id), avg(shop) FROM 'sales/'",
    "SELECT count(*), sum(id), avg(price), min(item) FROM 'sales/' WHERE id < 0",
    "SELECT shop, count(DISTINCT item), sum(DISTINCT id % 9), avg(id) FROM 'sales/' GROUP BY shop",
    "SELECT id, total(price) FROM 'sales/' GROUP BY id",
    "SELECT item, count(*) n FROM 'sales/' GROUP BY 1 HAVING n > 2 ORDER BY n, 1 LIMIT 9 OFFSET 4",
    "SELECT shop, item, max(id % 1000) FROM 'sales/' GROUP BY shop",
    "SELECT DISTINCT item FROM 'sales/' ORDER BY 1",
    "SELECT * FROM 'sales/' WHERE shop = 3",
    "SELECT id FROM 'sales/' WHERE price > 1 LIMIT 50 OFFSET 350",
    "SELECT id FROM 'sales/' LIMIT -1 OFFSET 2570",
    "SELECT id FROM 'sales/' LIMIT 0 OFFSET 2",
    "SELECT id, item FROM 'sales/' ORDER BY item COLLATE NOCASE DESC LIMIT 700 OFFSET 600",
    f"SELECT town, total(price), count(DISTINCT item) FROM {JOINED} GROUP BY town",
    f"SELECT town, count(*) FROM {JOINED} WHERE id IN (5, 1000, 2500) GROUP BY town",
    f"SELECT id, town FROM {JOINED} WHERE id IN (5, 1000, 2500) ORDER BY id",
    "SELECT id, town FROM 'sales/' LEFT JOIN 'shops.parquet' USING (shop) ORDER BY town LIMIT 900",
    "SELECT town, id FROM 'sales/' LEFT JOIN 'shops.parquet' USING (shop) GROUP BY town",
    "SELECT id, b.shop FROM 'sales/' a LEFT JOIN 'shops.parquet' b ON a.id % 20 = b.shop"
    " WHERE id IN (5, 17, 1003, 2500, 2502)",
    f"SELECT id FROM 'sales/' WHERE shop NOT IN ({SHOPS})",
    f"{SHOPS} UNION ALL SELECT id FROM 'sales/' WHERE shop = 1 UNION ALL {SHOPS}",
    f"{SHOPS} EXCEPT SELECT shop FROM 'sales/'",
    "SELECT max(n), count(*) FROM (SELECT count(*) AS n FROM 'sales/' GROUP BY item)",
    "SELECT town, n FROM 'shops.parquet'"
    " LEFT JOIN (SELECT shop, count(*) AS n FROM 'sales/' GROUP BY shop) USING (shop)",
    f"{SHOPS} WHERE shop IN (SELECT DISTINCT shop FROM 'sales/')",
    "WITH t AS (SELECT shop, sum(id) AS n FROM 'sales/' GROUP BY shop)"
    " SELECT shop FROM t WHERE n = (SELECT max(n) FROM t)",
)

REFUSALS = {
    "SELECT count(*) FROM 'shops.parquet' LEFT JOIN 'sales/' USING (shop)": (
        "its largest table, sales/, is on the side of an outer join that may be NULL"
    ),
    "SELECT 1 FROM 'shops.parquet' s WHERE EXISTS (SELECT 1 FROM 'sales/' WHERE shop = s.shop)": (
        "its largest table, sales/, is in a subquery of an expression, "
        "which does not group its rows"
    ),
    "SELECT count(*) FROM 'sales/' WHERE id > (SELECT avg(id) FROM 'sales/')": (
        "its largest table, sales/, is read more than once"
    ),
    "SELECT rank() OVER (ORDER BY id) FROM 'sales/'": (
        "the engine leaves to SQLite a window function at position 8"
    ),
    "SELECT 1": "the engine leaves to SQLite a SELECT that reads no Parquet",
    "SELECT 1 FROM 'shops.parquet', parquet_gpu_query('SELECT shop FROM ''sales/''')": (
        "it reads a table that is not a path or parquet_gpu()"
    ),
}

needs_sqlite = unittest.skipUnless(
    hasattr(sqlite3.Connection, "enable_load_extension"), "this Python cannot load extensions"
)


def setUpModule():
    global plain
    plain = shard_tables.make()


def plan(sql, **options):
    return _shards.plan_query(parquet_gpu.query(sql, **options))


def finish(planned, weights, count=3):
    shards = _shards.shards_by_count(weights, count)
    partials = [_shards.run_partial(planned, shard, False) for shard in shards]
    return _shards.run_final(planned, partials, False)


class Sharing(unittest.TestCase):
    def test_no_other_ranges_have_a_smaller_largest(self):
        draw = random.Random(1)
        for _ in range(200):
            weights = draw.choices((0, 1, 5, 20, 21, 100), k=draw.randint(1, 7))
            count = draw.randint(1, 4)
            shards = _shards.shards_by_count(weights, count)
            ranges = [range(shard.first_file, shard.end_file) for shard in shards]
            self.assertEqual([i for files in ranges for i in files], list(range(len(weights))))
            self.assertLessEqual(len(shards), count)
            best = min(
                max(sum(weights[a:b]) for a, b in itertools.pairwise((0, *cuts, len(weights))))
                for cuts in itertools.combinations_with_replacement(range(len(weights)), count - 1)
            )
            self.assertEqual(max(sum(weights[i] for i in files) for files in ranges), best)

    @needs_sqlite
    def test_the_largest_table_is_weighed(self):
        sizes = [path.stat().st_size for path in sorted(Path("sales").iterdir())]
        self.assertEqual(plan("SELECT 1 FROM 'shops.parquet' JOIN 'sales/' USING (shop)")[1], sizes)

    @needs_sqlite
    def test_files_that_will_not_be_read_weigh_nothing(self):
        for day in range(6):
            os.makedirs(f"days/day={day}")
            pq.write_table(pa.table({"n": [day]}), f"days/day={day}/0.parquet")
        for sql, expected in (
            ("SELECT n FROM 'days/' WHERE day > 3", [4, 5]),
            ("SELECT n FROM parquet_gpu('days/', 'shard=2/3')", [1, 4]),
            ("SELECT n FROM 'days/' WHERE day > 9", []),
        ):
            planned, weights = plan(sql)
            self.assertEqual([i for i, weight in enumerate(weights) if weight], expected)
            self.assertEqual(finish(planned, weights, 2)["n"].to_pylist(), expected)


@needs_sqlite
class Answers(unittest.TestCase):
    def test_as_sqlite_and_as_one_process(self):
        for sql in QUERIES:
            found = in_process(sql, 3)
            self.assertEqual(rows(found), plain.execute(sql).fetchall(), sql)
            self.assertEqual(found.schema, pa.schema(parquet_gpu.query(sql)), sql)

    def test_with_the_least_memory(self):
        budgets = {"PARQUET_GPU_HOST_MEMORY": "1MB", "PARQUET_GPU_GPU_MEMORY": "1MB"}
        with mock.patch.dict(os.environ, budgets):
            for sql in (QUERIES[3], QUERIES[11]):
                self.assertEqual(rows(in_process(sql, 2)), plain.execute(sql).fetchall(), sql)

    def test_random_selects(self):
        count = 40 if os.environ["PARQUET_GPU_DEVICE"] == "cpu" else 8
        outcomes, differences = compare(in_process, Path(), "steps", count, SMALL)
        self.assertEqual(differences, [])
        self.assertGreater(outcomes["with rows"], count // 3)

    def test_a_shard_hands_on_only_its_groups_or_first_rows(self):
        whole = _shards.Shard(0, 0, len(shard_tables.FILE_ROWS), True)
        for sql in (
            f"SELECT town, avg(price) FROM {JOINED} GROUP BY town",
            f"SELECT id FROM {JOINED} ORDER BY price LIMIT 3",
        ):
            self.assertLess(len(_shards.run_partial(plan(sql)[0], whole, False)), 1000, sql)

    def test_only_the_total_of_integers_may_overflow(self):
        most = 2**63 - 1
        write_folder("big", [pa.table({"n": [n, n]}) for n in (most, 1, -most)])
        self.assertEqual(rows(in_process("SELECT sum(n) FROM 'big/'", 3)), [(2,)])
        with self.assertRaisesRegex(pa.ArrowInvalid, "integer overflow"):
            in_process("SELECT sum(abs(n) / 3) FROM 'big/'", 3)  # though no shard's sum does

    def test_one_shard_defeats_a_rewrite(self):
        """The sums share their work, until the last file has a value that overflows."""
        write_folder("risky", [pa.table({"n": [n]}) for n in (1, 2, 2**63 - 2)])
        sql = f"SELECT {', '.join(f'sum(n - {k}) > 0' for k in (-4, 5, 6, 7))} FROM 'risky/'"
        with self.assertRaises(pa.ArrowInvalid):
            finish(*plan(sql))
        self.assertEqual(rows(in_process(sql, 3)), [(1, 1, 1, 1)])

    def test_times_and_decimals_keep_their_types(self):
        def part(n):
            return pa.table(
                {
                    "at": pa.array([n * 10**11, 5], pa.timestamp("us")),
                    "amount": pa.array([n, None], pa.decimal128(9, 2)),
                }
            )

        write_folder("typed", [part(n) for n in (3, 1, 2)])
        for sql in (
            "SELECT date(at), max(at), min(amount) FROM 'typed/' GROUP BY 1",
            "SELECT strftime('%d', at), at, amount FROM 'typed/' ORDER BY 1 DESC, at",
        ):
            self.assertEqual(exactly(in_process(sql, 3)), exactly(pa.table(parquet_gpu.query(sql))))

    def test_percentiles_and_variances(self):
        ids = [row[0] for row in plain.execute("SELECT id * id FROM 'sales/' WHERE shop = 3")]
        calls = "median(id * id), percentile(id * id, 0), var_pop(id * id), count(DISTINCT item)"
        sql = f"SELECT {calls} FROM 'sales/' WHERE shop > 2 GROUP BY shop"
        found = in_process(sql, 3)
        self.assertEqual(exactly(found), exactly(pa.table(parquet_gpu.query(sql))))
        self.assertEqual(rows(found)[0][:2], (statistics.median(ids), min(ids)))
        self.assertAlmostEqual(rows(found)[0][2] / statistics.pvariance(ids), 1, places=14)

    def test_unnested_rows(self):
        lists = [[i % 3, i % 5, 7][: i % 4] for i in range(27)]
        table = pa.table({"id": range(27), "tags": lists})
        write_folder("lists", [table.slice(first, 3) for first in range(0, 27, 3)])
        plain.execute("CREATE TABLE 'lists/'(id INTEGER, tags TEXT)")
        plain.executemany("INSERT INTO 'lists/' VALUES (?, ?)", enumerate(map(json.dumps, lists)))
        for sql in (
            "SELECT value, count(*), t.id FROM 'lists/' t, json_each(tags) GROUP BY 1",
            "SELECT t.id, value FROM 'lists/' t, json_each(tags) ORDER BY value LIMIT 30",
            "SELECT t.id, key FROM 'lists/' t LEFT JOIN json_each(tags)",
            "SELECT id FROM 'lists/' WHERE EXISTS (SELECT 1 FROM json_each(tags) WHERE value = 2)",
            "SELECT id, (SELECT sum(value) FROM json_each(tags)) FROM 'lists/'",
            "SELECT count(*) FROM 'lists/' WHERE 1 NOT IN (SELECT value FROM json_each(tags))",
        ):
            self.assertEqual(rows(in_process(sql, 4)), plain.execute(sql).fetchall(), sql)
        with self.assertRaisesRegex(NotImplementedError, r"again for json_each\(\), in the final"):
            plan("SELECT (SELECT sum(value) FROM json_each(tags)) FROM 'lists/' LIMIT 5")

    def test_parameters_and_options(self):
        found = in_process("SELECT * FROM 'sales/' WHERE id > ?", 3, [2577], columns=["id"])
        self.assertEqual(found.to_pydict(), {"id": [2578, 2579]})

    def test_refusals(self):
        for sql, reason in REFUSALS.items():
            with self.assertRaises(NotImplementedError, msg=sql) as raised:
                plan(sql)
            self.assertEqual(str(raised.exception), f"the query cannot be split: {reason}")

    def test_a_mistake_is_sqlites(self):
        with self.assertRaisesRegex(sqlite3.OperationalError, "no such column: absent"):
            plan("SELECT absent FROM 'sales/'")


@needs_sqlite
class Changes(unittest.TestCase):
    """Between the plan step and the others."""

    SQL = "SELECT count(*) FROM 'copy/sales/' JOIN 'copy/shops.parquet' USING (shop)"

    def setUp(self):
        shutil.copytree("sales", "copy/sales")
        shutil.copy("shops.parquet", "copy")
        self.addCleanup(shutil.rmtree, "copy")
        self.plan, self.weights = plan(self.SQL)

    def test_a_new_file_is_not_seen(self):
        pq.write_table(pa.table({"other": ["x"]}), "copy/sales/-first.parquet")
        expected = plain.execute(self.SQL.replace("copy/", "")).fetchall()
        self.assertEqual(rows(finish(self.plan, self.weights)), expected)

    def test_a_missing_file(self):
        os.remove("copy/sales/4.parquet")
        with self.assertRaisesRegex(OSError, "4.parquet: .* No such file"):
            finish(self.plan, self.weights)

    def test_a_changed_file(self):
        os.utime("copy/shops.parquet", (1, 1))
        with self.assertRaisesRegex(OSError, "shops.parquet: the file has changed since it was"):
            finish(self.plan, self.weights)

    def test_another_type(self):
        table = pq.read_table("shops.parquet")
        pq.write_table(table.set_column(1, "town", table["shop"]), "copy/shops.parquet")
        with self.assertRaisesRegex(sqlite3.OperationalError, "other columns or another plan"):
            finish(self.plan, self.weights)

    def test_another_sqlite(self):
        with self.assertRaisesRegex(RuntimeError, "planned with SQLite 3.1.0, but this worker"):
            finish(dataclasses.replace(self.plan, sqlite_version="3.1.0"), self.weights)

    def test_bytes_that_are_cut_short(self):
        partial = _shards.run_partial(self.plan, _shards.Shard(0, 0, 1, False), False)
        for size in (5, 40, len(partial) - 1):
            with self.assertRaisesRegex(OSError, "the result of a shard is damaged or cut short"):
                _shards.run_final(self.plan, [partial[:size]], False)
        short = zlib.compress(zlib.decompress(self.plan.manifest)[:-1])
        with self.assertRaisesRegex(sqlite3.OperationalError, "the list of files is damaged"):
            finish(dataclasses.replace(self.plan, manifest=short), self.weights)


@needs_sqlite
@unittest.skipUnless(ctypes.util.find_library("curl"), "it needs libcurl")
class Urls(unittest.TestCase):
    def setUp(self):
        paths = [Path("shops.parquet"), *Path("sales").iterdir()]
        self.server = Server({str(path): path.read_bytes() for path in paths})
        self.addCleanup(self.server.close)
        environment = mock.patch.dict(os.environ)
        environment.start()
        self.addCleanup(environment.stop)
        isolate(os.environ, self.server.url)

    def remote(self, sql):
        sales = f"'{self.server.url}/sales/{{0,1,2,3,4,5,6}}.parquet?signature=hush'"
        return sql.replace("'shops", f"'{self.server.url}/shops").replace("'sales/'", sales)

    def test_the_answer_and_a_change(self):
        sql = f"SELECT town, total(price) FROM {JOINED} GROUP BY town"
        planned, weights = plan(self.remote(sql))
        self.assertEqual(weights, [len(self.server.files[f"sales/{i}.parquet"]) for i in range(7)])
        self.assertEqual(rows(finish(planned, weights)), plain.execute(sql).fetchall())
        self.server.files["sales/4.parquet"] = self.server.files["sales/3.parquet"]
        with mock.patch.dict(os.environ, PARQUET_GPU_CACHE="0"):
            with self.assertRaisesRegex(OSError, r"sales/4.parquet: .*changed"):
                finish(planned, weights)

    def test_a_refusal_has_no_secret(self):
        with self.assertRaisesRegex(NotImplementedError, r"6}.parquet, is read more than once$"):
            plan(self.remote("SELECT 1 FROM 'sales/' a JOIN 'sales/' b USING (id)"))
