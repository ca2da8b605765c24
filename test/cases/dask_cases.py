"""parquet_gpu.dask, by unittest. Run in an empty folder that has a link to data/."""

import ctypes.util
import doctest
import io
import logging
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import unittest
from pathlib import Path

import distributed
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import shard_tables
from http_server import Server
from s3_server import isolate
from select_tables import MEDIUM, SMALL
from shard_differential import compare
from shard_tables import rows, write_folder

import parquet_gpu.dask
from parquet_gpu import _shards
from parquet_gpu.dask import query, read_parquet

HOST = "127.0.0.1"
WORKER_COUNT = 3
BY_TOWN = (
    "SELECT town, total(price), avg(id), count(DISTINCT item) FROM 'sales/'"
    " JOIN 'shops.parquet' USING (shop) GROUP BY town HAVING count(*) > ? ORDER BY 2 DESC LIMIT 3"
)
processes: list[subprocess.Popen] = []


def start_workers():
    """No nanny starts one again."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    command += ["--host", HOST, "--nthreads", "2", "--no-nanny", "--local-directory", "workers"]
    command += ["--no-dashboard", "--dashboard-address", f"{HOST}:0", "--death-timeout", "60"]
    for _ in range(WORKER_COUNT):
        processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        unittest.addModuleCleanup(processes[-1].wait)
        unittest.addModuleCleanup(processes[-1].kill)
    client.wait_for_workers(WORKER_COUNT, timeout=120)


def setUpModule():
    global client, plain
    plain = shard_tables.make()
    isolate(os.environ, f"http://{HOST}:1")
    cluster = distributed.LocalCluster(
        n_workers=0,
        host=HOST,
        scheduler_port=0,
        dashboard_address=f"{HOST}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    unittest.addModuleCleanup(cluster.close)
    client = distributed.Client(cluster)
    unittest.addModuleCleanup(client.close)
    start_workers()


# ---- What the workers are asked to do besides

_take_step = _shards._taking


def watch_steps(fatal_kind):
    """Note each step in a file. The first process to take one of this kind is killed in it, once it
    has added a file to the table."""

    def taking(step, *arguments):
        with open("steps", "a") as log:
            print(step.kind, step.number, os.getpid(), file=log)
        try:
            if step.kind == fatal_kind:
                os.mkdir("killed")
                shutil.copy("sales/0.parquet", "sales/-new.parquet")
                os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
        return _take_step(step, *arguments)

    _shards._taking = taking


def stop_watching():
    _shards._taking = _take_step


class Watched(unittest.TestCase):
    def watched(self, fatal_kind=None, **arguments):
        """Checks the answer, and gives the kind, shard and process of each step."""
        client.run(watch_steps, fatal_kind)
        self.addCleanup(client.run, stop_watching)
        self.addCleanup(os.remove, "steps")
        if fatal_kind is not None:
            self.addCleanup(os.rmdir, "killed")
            self.addCleanup(os.remove, "sales/-new.parquet")
        found = query(BY_TOWN, client, [10], **arguments)
        self.assertEqual(rows(found), plain.execute(BY_TOWN, [10]).fetchall())
        return [tuple(map(int, line.split())) for line in Path("steps").read_text().splitlines()]


class Queries(Watched):
    def test_each_worker_takes_a_shard(self):
        partials = [step for step in self.watched() if step[0] == _shards._PARTIAL]
        self.assertEqual(sorted(number for _, number, _ in partials), [0, 1, 2])
        self.assertEqual(len({process for *_, process in partials}), WORKER_COUNT)

    def test_more_shards_than_workers(self):
        steps = self.watched(shards=50)
        self.assertGreater(len({number for _, number, _ in steps}), WORKER_COUNT)

    def test_random_selects(self):
        for size, count in ((SMALL, 12), (MEDIUM, 3)):
            outcomes, differences = compare(
                lambda sql, shards: query(sql, client, shards=shards), Path(), "dask", count, size
            )
            self.assertEqual(differences, [])
            self.assertGreater(outcomes["with rows"], count // 3)

    def test_one_shard_defeats_a_rewrite(self):
        write_folder("risky", [pa.table({"n": [n]}) for n in (1, 2, 2**63 - 2)])
        sql = f"SELECT {', '.join(f'sum(n - {k}) > 0' for k in (-4, 5, 6, 7))} FROM 'risky/'"
        self.assertEqual(rows(query(sql, client)), [(1, 1, 1, 1)])

    @unittest.skipUnless(ctypes.util.find_library("curl"), "it needs libcurl")
    def test_files_at_urls(self):
        server = Server({name: Path(f"sales/{name}.parquet").read_bytes() for name in "01"})
        self.addCleanup(server.close)
        url = f"{server.url}/{{0,1}}?sig=hush"
        ids = [n for name in "01" for n in pq.read_table(f"sales/{name}.parquet")["id"].to_pylist()]
        found = query(f"SELECT count(id), sum(id) FROM '{url}'", client)
        self.assertEqual(rows(found), [(len(ids), sum(ids))])
        frame = read_parquet(url, ["id"], partition_size=1)
        self.assertEqual(frame["id"].compute().tolist(), ids)
        server.files["1"] = server.files["0"]
        with self.assertRaisesRegex(OSError, "/1: the file has changed"):
            frame.compute()
        self.assertNotIn("hush", repr(client.get_worker_logs()))

    def test_errors_reach_the_caller(self):
        write_folder("broken", [pa.table({"n": [2**62]})] * 3)
        with self.assertRaisesRegex(pa.ArrowInvalid, "integer overflow"):
            query("SELECT sum(n) FROM 'broken/'", client)
        Path("broken/2.parquet").write_bytes(b"not Parquet")
        with self.assertRaisesRegex(pa.ArrowInvalid, "broken/2.parquet"):
            query("SELECT avg(n) FROM 'broken/'", client)
        found = query("SELECT count(n) FROM 'broken/'", client, bad_files="skip")
        self.assertEqual(rows(found), [(2,)])
        with self.assertRaisesRegex(sqlite3.OperationalError, "no such column: absent"):
            query("SELECT absent FROM 'sales/'", client)
        with self.assertRaisesRegex(NotImplementedError, "cannot be split: .* more than once"):
            query("SELECT 1 FROM 'sales/' a JOIN 'sales/' b USING (id)", client)

    def test_bad_arguments(self):
        with self.assertRaisesRegex(TypeError, "expected a distributed.Client, not str"):
            query("SELECT 1", "tcp://scheduler")
        with self.assertRaisesRegex(ValueError, "shards must be at least 1, not 0"):
            query("SELECT 1", client, shards=0)


def as_arrow(frame):
    return pa.Table.from_pandas(frame.compute(), preserve_index=False).replace_schema_metadata()


class Frames(unittest.TestCase):
    def test_rows_and_types_are_pyarrows(self):
        frame = read_parquet("sales", partition_size="10kB")
        self.assertGreater(frame.npartitions, 2)
        self.assertEqual(as_arrow(frame), pq.read_table("sales"))
        self.assertEqual(len(frame), sum(shard_tables.FILE_ROWS))
        self.assertEqual(read_parquet("sales").npartitions, 1)

    def test_partitions_have_one_schema(self):
        """Each of these would differ if a partition went by its own files alone."""
        for key, columns in (("1", {"n": [1]}), ("x", {"n": [None, 2], "s": [["a"], None]})):
            os.makedirs(f"uneven/key={key}")
            pq.write_table(pa.table(columns), f"uneven/key={key}/0.parquet")
        frame = read_parquet("uneven", union_by_name=True, partition_size=1)
        self.assertEqual(frame.npartitions, 2)
        for partition in frame.partitions:
            pandas.testing.assert_series_equal(partition.compute().dtypes, frame.dtypes)
        expected = {"n": [1, None, 2], "s": [None, ["a"], None], "key": ["1", "x", "x"]}
        self.assertEqual(as_arrow(frame).to_pydict(), expected)

    def test_only_the_columns_that_are_used_are_read(self):
        path = Path("damaged.parquet")
        table = pa.table({"id": [1, 2], "url": ["a%20b", "c"], "bad": ["needle", "x"]})
        pq.write_table(table, path, compression="none", write_page_checksum=True)
        path.write_bytes(path.read_bytes().replace(b"needle", b"noodle", 1))
        frame = read_parquet(path, url_decode=["url"])
        self.assertEqual(frame["id"].sum().compute(), 3)
        self.assertEqual(frame[frame["id"] < 2]["url"].compute().tolist(), ["a b"])
        self.assertEqual(list(read_parquet(path, ["url", "id"]).compute()), ["url", "id"])
        with self.assertRaisesRegex(pa.ArrowInvalid, 'column "bad"'):
            frame.compute()

    def test_names_that_differ_only_in_case(self):
        pq.write_table(pa.table({"a": [1], "A": [2]}), "alike.parquet")
        self.assertEqual(read_parquet("alike.parquet")["A"].compute().tolist(), [2])

    def test_the_files_are_those_of_the_call(self):
        write_folder("growing", [pa.table({"n": [n]}) for n in (1, 2)])
        frame = read_parquet("growing", partition_size=1)
        pq.write_table(pa.table({"n": [4]}), "growing/-first.parquet")
        self.assertEqual(frame["n"].sum().compute(), 3)
        self.assertEqual(read_parquet("growing", partition_size=1)["n"].sum().compute(), 7)
        pq.write_table(pa.table({"n": [2, 2]}), "growing/1.parquet")
        with self.assertRaisesRegex(OSError, "1.parquet: the file has changed"):
            frame.compute()

    def test_bad_arguments(self):
        with self.assertRaises(FileNotFoundError):
            read_parquet("absent")
        with self.assertRaisesRegex(ValueError, 'the columns option names "absent"'):
            read_parquet("sales", ["absent"])
        with self.assertRaisesRegex(ValueError, "partition_size must be at least 1, not 0"):
            read_parquet("sales", partition_size=0)


class Docs(unittest.TestCase):
    def test_the_sessions_print_what_they_show(self):
        page = Path(__file__).parents[2] / "docs/dask.md"
        text = "".join(re.findall(r"```pycon\n(.*?)```", page.read_text(), re.S))
        scope = {"client": client, "parquet_gpu": parquet_gpu}
        session = doctest.DocTestParser().get_doctest(text, scope, page.name, str(page), 0)
        report = io.StringIO()
        outcome = doctest.DocTestRunner().run(session, out=report.write)
        self.assertEqual(report.getvalue(), "")
        self.assertGreater(outcome.attempted, 5)


class WorkersDie(Watched):
    """Classes run in the order of their names, so no other test misses these workers."""

    def killed(self, kind):
        living = [process for process in processes if process.poll() is None]
        steps = self.watched(kind, shards=WORKER_COUNT)
        self.assertIn(-signal.SIGKILL, [process.poll() for process in living])
        return [kind for kind, *_ in steps]

    def test_in_a_partial_step(self):
        self.assertGreater(self.killed(_shards._PARTIAL).count(_shards._PARTIAL), WORKER_COUNT)

    def test_in_the_final_step(self):
        kinds = self.killed(_shards._FINAL)
        self.assertEqual((kinds.count(_shards._PLAN), kinds.count(_shards._FINAL)), (1, 2))
