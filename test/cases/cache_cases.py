"""The cache. Right answers come from ordinary SQLite tables of the same rows."""

import json
import os
import random
import shutil
import sqlite3
import threading
import time
import unittest
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq

import parquet_gpu

ON_GPU = os.environ["PARQUET_GPU_DEVICE"] == "gpu"
needs_gpu = unittest.skipUnless(ON_GPU, "only the GPU caches columns")
ROWS = 4000
MB = 1 << 20
TOTAL = "SELECT total(n) FROM 'n.parquet'"


def connect(**settings):
    db = parquet_gpu.connect(check_same_thread=False)
    for name, value in settings.items():
        db.execute("SELECT parquet_gpu_config(?, ?)", (name, value))
    return db


def stats(db):
    return json.loads(db.execute("SELECT parquet_gpu_stats()").fetchone()[0])


def info(db):
    return json.loads(db.execute("SELECT parquet_gpu_info()").fetchone()[0])


def warm(db, sql):
    """Run a query until the cache serves it, which it does only once its files have settled."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        before = info(db)["cache"]["host_size"]
        rows = db.execute(sql).fetchall()
        found = stats(db)
        if ON_GPU and found["cache_hits"] > 0 and found["cache_misses"] == 0:
            return rows
        if not ON_GPU and 0 < before == info(db)["cache"]["host_size"]:
            return rows
        time.sleep(0.05)
    raise AssertionError(f"never cached: {sql}")


def settle(path):
    with closing(connect()) as db:
        warm(db, f"SELECT total(n) FROM '{path}'")


def numbers(first, count=ROWS, **options):
    """The bytes of a file whose footer is the same whatever `first` is."""
    sink = pa.BufferOutputStream()
    table = pa.table({"n": range(first, first + count)})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, sink, **plain, **options)
    return sink.getvalue().to_pybytes()


def total(first, count=ROWS):
    return [(float(sum(range(first, first + count))),)]


def write(path, data, mode="wb"):
    with open(path, mode) as file:
        file.write(data)


class Case(unittest.TestCase):
    def setUp(self):
        self.db = connect()
        self.addCleanup(lambda: self.db.close())

    def rows(self, sql):
        return self.db.execute(sql).fetchall()

    def set(self, name, value):
        self.db.execute("SELECT parquet_gpu_config(?, ?)", (name, value))


class Freshness(Case):
    def setUp(self):
        super().setUp()
        write("n.parquet", numbers(0))
        self.assertEqual(warm(self.db, TOTAL), total(0))

    def test_rewritten_in_place_within_a_tick(self):
        for first in range(1, 40):
            write("n.parquet", numbers(first), "r+b")
            self.assertEqual(self.rows(TOTAL), total(first))

    def test_time_set_back(self):
        before = os.stat("n.parquet")
        data = bytearray(numbers(0))
        data[data.index((1000).to_bytes(8, "little"))] += 1  # far from the file's end
        write("n.parquet", data, "r+b")
        os.utime("n.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(warm(self.db, TOTAL), [(total(0)[0][0] + 1,)])

    def test_replaced_by_rename(self):
        before = os.stat("n.parquet")
        write("next.parquet", numbers(7))
        os.utime("next.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
        os.rename("next.parquet", "n.parquet")
        self.assertEqual(self.rows(TOTAL), total(7))

    def test_link_leads_elsewhere(self):
        write("other.parquet", numbers(9))
        for target, first in ("n.parquet", 0), ("other.parquet", 9):
            os.symlink(target, "link.parquet")
            self.assertEqual(warm(self.db, "SELECT total(n) FROM 'link.parquet'"), total(first))
            os.remove("link.parquet")

    def test_removed(self):
        os.remove("n.parquet")
        self.assertRaisesRegex(sqlite3.Error, "No such file", self.rows, TOTAL)

    def test_roots_hold(self):
        os.makedirs("elsewhere", exist_ok=True)
        self.rows("CREATE VIRTUAL TABLE t USING parquet_gpu('n.parquet')")
        self.set("roots", "elsewhere")
        self.assertRaisesRegex(sqlite3.Error, "roots", self.rows, "SELECT total(n) FROM t")


class Footers(Case):
    """The caller's thread goes through the first 64 files that need no reading."""

    FILES = 70
    COUNT = "SELECT count(*), max(n) FROM t"

    def setUp(self):
        super().setUp()
        shutil.rmtree("many", ignore_errors=True)
        os.mkdir("many")
        for i in range(self.FILES):
            pq.write_table(pa.table({"n": [i, i]}), f"many/{i:02}.parquet")
        self.db.execute("CREATE VIRTUAL TABLE temp.t USING parquet_gpu('many')")
        settle("many")
        self.assertEqual(self.rows(self.COUNT), [(2 * self.FILES, self.FILES - 1)])

    def test_each_file_counts_once(self):
        for first in (0, 5, 66, self.FILES):
            wanted = sum(range(first, self.FILES)) * 2
            self.assertEqual(self.rows(f"SELECT total(n) FROM t WHERE n >= {first}"), [(wanted,)])
            found = stats(self.db)
            self.assertEqual(
                (found["files_read"], found["row_groups_skipped"]), (self.FILES, first)
            )

    def test_a_file_in_the_middle_changes(self):
        pq.write_table(pa.table({"n": [100, 1, 2]}), "many/09.parquet")
        self.assertEqual(self.rows(self.COUNT), [(2 * self.FILES + 1, 100)])
        write("many/05.parquet", b"PAR1")
        with self.assertRaisesRegex(sqlite3.OperationalError, "05.parquet: the file is cut off"):
            self.rows(self.COUNT)


class Options(Case):
    def test_each_table_gets_its_own_values(self):
        table = pa.table({"url": ["a%20b+c"] * 9, "at": pa.array([1500] * 9, pa.timestamp("ms"))})
        pq.write_table(table, "options.parquet", write_statistics=False)
        sql = "SELECT max(url), max(at), max(url_decode(url))"
        sql += " FROM parquet_gpu('options.parquet', '{}')"
        text = "1970-01-01 00:00:01.5"
        for options, row in [
            ("", ("a%20b+c", text, "a b+c")),
            ("url_decode=url", ("a b+c", text, "a b+c")),
            ("times=millis", ("a%20b+c", 1500, "a b+c")),
        ] * 2:
            self.assertEqual(warm(self.db, sql.format(options)), [row])

    def test_decoded_urls_beside_new_ones(self):
        table = pa.table({"a": ["x%20y"] * 9, "b": ["%41"] * 9})
        pq.write_table(table, "two.parquet")
        warm(self.db, "SELECT max(url_decode(a)) FROM 'two.parquet'")
        sql = "SELECT max(url_decode(a)), max(url_decode(b)) FROM 'two.parquet'"
        self.assertEqual(self.rows(sql), [("x y", "A")])

    def test_checksums_are_verified(self):
        data = bytearray(numbers(0, write_page_checksum=True))
        data[data.index((1000).to_bytes(8, "little"))] += 1
        write("damaged.parquet", data)
        warm(self.db, "SELECT total(n) FROM parquet_gpu('damaged.parquet', 'checksums=no')")
        sql = "SELECT total(n) FROM 'damaged.parquet'"
        self.assertRaisesRegex(sqlite3.Error, "checksum", self.rows, sql)


class Answers(Case):
    QUERIES = (
        "SELECT k, count(*), sum(n), max(s) FROM t GROUP BY k ORDER BY k",
        "SELECT sum(x), count(word) FROM t WHERE s LIKE '%a1%'",
        "SELECT n, s, word FROM t WHERE k = 3 AND n > 1500 ORDER BY n",
        "SELECT * FROM t ORDER BY x DESC, n LIMIT 3",
        "SELECT n, word FROM t WHERE n BETWEEN 1203 AND 1260 ORDER BY n",
        "SELECT count(*), min(b.s) FROM t a JOIN t b ON b.k = a.n WHERE b.word <> 'w1'",
        "SELECT DISTINCT word FROM t WHERE x < 100 ORDER BY 1",
    )

    def test_queries_in_any_order(self):
        """So each meets some of its columns in the cache, and some not."""
        ids = range(ROWS)
        columns = {
            "n": list(ids),
            "k": [None if i % 11 == 0 else i * 7919 % 50 for i in ids],
            "x": [i * 37 % 1000 / 4 for i in ids],
            "s": [None if i % 13 == 0 else f"{i * 2654435761 % 2**40:x}" for i in ids],
            "word": [f"w{i % 5}" for i in ids],
        }
        pages = {"data_page_size": 500, "write_batch_size": 50, "write_page_index": True}
        table = pa.table(columns)
        pq.write_table(table, "t.parquet", row_group_size=1000, use_dictionary=["word"], **pages)
        plain = sqlite3.connect(":memory:")
        plain.execute(f"CREATE TABLE t({', '.join(columns)})")
        plain.executemany("INSERT INTO t VALUES (?,?,?,?,?)", zip(*columns.values(), strict=True))
        self.rows("CREATE VIRTUAL TABLE t USING parquet_gpu('t.parquet')")
        warm(self.db, "SELECT total(n) FROM t")
        choices = random.Random(1)
        for size in "auto", "1MB":
            self.set("cache", "off")
            self.set("cache", size)
            for sql in choices.sample(self.QUERIES * 3, 3 * len(self.QUERIES)):
                self.assertEqual(self.rows(sql), plain.execute(sql).fetchall(), sql)
        self.assertEqual(info(self.db)["cache"]["hits"] > 0, ON_GPU)


@needs_gpu
class Memory(Case):
    @classmethod
    def setUpClass(cls):
        write("n.parquet", numbers(0))
        write("large.parquet", numbers(0, 300_000, row_group_size=10_000))
        shutil.copy("large.parquet", "second.parquet")
        settle("second.parquet")

    def test_a_hit_reads_nothing(self):
        warm(self.db, TOTAL)
        with closing(connect()) as other:
            self.assertEqual(other.execute(TOTAL).fetchall(), total(0))
            found = stats(other)
        self.assertEqual((found["bytes_read"], found["gpu_pages"]), (0, 0))
        self.assertEqual((found["cache_hits"], found["device"]), (1, "gpu"))
        self.assertGreaterEqual(found["cache_size"], 8 * ROWS)
        self.assertEqual(found["cache_size"], info(self.db)["cache"]["size"])

    def test_defaults(self):
        found = info(self.db)
        self.assertEqual(found["cache"]["limit"], found["memory"]["gpu_budget"] // 2)
        self.assertGreater(found["cache"]["limit"], 0)

    def test_freed_with_the_last_connection(self):
        warm(self.db, TOTAL)
        self.db.close()
        self.db = connect()
        found = info(self.db)
        self.assertEqual((found["cache"]["size"], found["cache"]["host_size"]), (0, 0))
        self.assertEqual(found["memory"]["gpu_held"], 0)

    def test_freed_when_lowered(self):
        warm(self.db, "SELECT total(n) FROM 'large.parquet'")
        self.assertGreater(info(self.db)["cache"]["size"], 2 * MB)
        self.set("cache", "1MB")
        self.assertLessEqual(info(self.db)["cache"]["size"], MB)
        self.set("cache", "off")
        self.assertEqual(self.rows(TOTAL), total(0))
        found = info(self.db)["cache"]
        self.assertEqual((found["size"], found["host_size"]), (0, 0))

    def test_lowering_gives_the_memory_back(self):
        warm(self.db, "SELECT total(n) FROM 'large.parquet'")
        before = info(self.db)
        self.set("cache", "off")
        freed = before["memory"]["gpu_held"] - info(self.db)["memory"]["gpu_held"]
        self.assertEqual(freed, before["cache"]["size"])

    def test_only_a_lowered_limit_shrinks_it(self):
        with closing(connect(cache="1MB")) as other:
            warm(self.db, "SELECT total(n) FROM 'large.parquet'")
            before = info(self.db)["cache"]["size"]
            for setting in ("host_memory", "64MB"), ("cache", "2MB"), ("gpu_memory", "1GB"):
                other.execute("SELECT parquet_gpu_config(?, ?)", setting)
                self.assertEqual(info(self.db)["cache"]["size"], before, setting)

    def test_a_large_scan_does_not_flush_it(self):
        self.set("gpu_memory", "2MB")
        warm(self.db, TOTAL)
        self.assertEqual(self.rows("SELECT total(n) FROM 'large.parquet'"), total(0, 300_000))
        self.rows(TOTAL)
        self.assertEqual(stats(self.db)["cache_misses"], 0)

    def test_a_new_habit_takes_over(self):
        self.set("cache", "3MB")
        self.set("gpu_memory", "8MB")
        for name in "large", "second":
            warm(self.db, f"SELECT total(n) FROM '{name}.parquet'")

    def test_a_query_wins_its_memory(self):
        self.set("gpu_memory", "8MB")
        self.set("cache", "6MB")
        for name in "large", "second":
            warm(self.db, f"SELECT total(n) FROM '{name}.parquet'")
        before = info(self.db)["cache"]["size"]
        sql = "SELECT count(DISTINCT n) FROM 'large.parquet' WHERE n < 100000"
        self.assertEqual(self.rows(sql), [(100000,)])
        self.assertEqual(stats(self.db)["host_evaluated_rows"], 0)
        found = info(self.db)
        self.assertLess(found["cache"]["size"], before)
        self.assertLessEqual(found["memory"]["gpu_held"], 8 * MB)

    def test_eight_threads_share_it(self):
        budget = 16 * MB
        results, held = [], []

        def work(name):
            with closing(connect(gpu_memory=budget, cache="3MB")) as db:
                for _ in range(2):
                    sql = f"SELECT total(n) FROM '{name}.parquet' WHERE n < 100000"
                    results.append(db.execute(sql).fetchall())
                    held.append(info(db))

        self.set("gpu_memory", budget)
        names = ["large", "second"] * 4
        threads = [threading.Thread(target=work, args=(name,)) for name in names]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(results, [total(0, 100_000)] * 16)
        self.assertLessEqual(max(found["memory"]["gpu_held"] for found in held), budget)
        self.assertLessEqual(max(found["cache"]["size"] for found in held), 3 * MB)
        self.assertGreater(held[-1]["cache"]["hits"], 0)
