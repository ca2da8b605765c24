"""Files over HTTP. Right answers come from pyarrow, and the requests from the server's log."""

import base64
import io
import json
import os
import random
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import unittest
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from http_server import Answer, Server, answer_from, make_certificate
from s3_server import isolate

import parquet_gpu

DATA = Path(__file__).resolve().parents[2] / "data"
ON_GPU = os.environ["PARQUET_GPU_DEVICE"] == "gpu"
ROWS = 24000
SIGNED = "X-Amz-Signature=hush1&part=hush2"


def encode(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


@cache
def numbers(seed=0, rows=ROWS):
    generator = random.Random(seed)
    columns = {name: [generator.getrandbits(40) for _ in range(rows)] for name in "abc"}
    return pa.table({"id": range(rows), **columns})


@cache
def stored(seed=0, rows=ROWS):
    """Four row groups of many pages. Files of one length differ only in their values."""
    options = {"compression": "none", "use_dictionary": False, "data_page_size": 2000}
    return encode(
        numbers(seed, rows),
        row_group_size=rows // 4,
        write_batch_size=250,
        write_page_index=True,
        **options,
    )


def total(column, seed=0, rows=ROWS):
    return pc.sum(numbers(seed, rows)[column]).as_py()


def chunk_bytes(data, columns, groups=range(4)):
    metadata = pq.read_metadata(io.BytesIO(data))
    chunks = (metadata.row_group(g).column(c) for g in groups for c in range(metadata.num_columns))
    return sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in columns)


def in_turn(*faults, when=lambda request: True):
    """Make each fault once, on the requests that are chosen."""
    left = list(faults)
    lock = threading.Lock()

    def fault(request, answer):
        with lock:
            make = left.pop(0) if left and when(request) else None
        return make(answer) if make else answer

    return fault


def is_for_data(request):
    return not request.is_first


def s3_error(status, code, more=""):
    return Answer(status, f"<Error><Code>{code}</Code>{more}</Error>".encode())


class Case(unittest.TestCase):
    """Each test has a server at a new port, so the cache has nothing of it."""

    def setUp(self):
        self.enterContext(mock.patch.dict(os.environ))
        self.server = self.serve({"n.parquet": stored()})
        isolate(os.environ, self.server.url)
        self.url = f"{self.server.url}/n.parquet"
        self.db = self.connect()

    def serve(self, files=None, **options):
        server = Server(files, **options)
        self.addCleanup(server.close)
        return server

    def connect(self, *arguments, **settings):
        db = parquet_gpu.connect(*arguments, check_same_thread=False)
        self.addCleanup(db.close)
        for name, value in settings.items():
            db.execute("SELECT parquet_gpu_config(?, ?)", (name, value))
        return db

    def plain(self):
        """A connection after `.load` alone."""
        db = sqlite3.connect(":memory:", check_same_thread=False)
        self.addCleanup(db.close)
        parquet_gpu.load(db)
        return db

    def rows(self, sql, db=None):
        return (db or self.db).execute(sql).fetchall()

    def one(self, sql, db=None):
        return self.rows(sql, db)[0][0]

    def sum_of(self, url=None, db=None):
        return self.one(f"SELECT sum(a) FROM '{url or self.url}'", db)

    def error(self, sql, db=None):
        with self.assertRaises(sqlite3.Error) as caught:
            self.rows(sql, db)
        return str(caught.exception)

    def error_of(self, url=None, db=None):
        return self.error(f"SELECT sum(a) FROM '{url or self.url}'", db)

    def data_requests(self):
        return [request for request in self.server.requests if is_for_data(request)]


class Rows(Case):
    def test_sample_files(self):
        for name in ("baskets", "bloom-duckdb", "carriers", "products-spark", "fsst/notes"):
            path = DATA / f"{name}.parquet"
            self.server.files[f"{name} é"] = path.read_bytes()
            self.assertEqual(
                self.rows(f"SELECT rowid, * FROM '{self.server.url}/{name}%20é'"),
                self.rows(f"SELECT rowid, * FROM '{path}'"),
            )

    def test_each_way_in(self):
        db = self.plain()
        db.execute(f"CREATE VIRTUAL TABLE temp.t USING parquet_gpu('{self.url}')")
        for table in ("t", f'"{self.url}"', f"parquet_gpu('{self.url}')"):
            self.assertEqual(self.one(f"SELECT sum(a) FROM {table}", db), total("a"))
        query = f"SELECT * FROM parquet_gpu_query('SELECT sum(b) FROM ''{self.url}''')"
        self.assertEqual(self.one(query, db), total("b"))
        self.assertEqual(
            self.one(f"SELECT num_rows FROM parquet_gpu_files('{self.url}')", db), ROWS
        )
        self.assertEqual(pa.table(parquet_gpu.scan(self.url)), numbers())

    def test_braces_and_partition_keys(self):
        self.server.files |= {f"k={k}/f": stored(k, 40) for k in range(3)}
        self.assertEqual(
            self.rows(f"SELECT k, sum(a) FROM '{self.server.url}/k={{2,0,1}}/f' GROUP BY k"),
            [(k, total("a", k, 40)) for k in range(3)],
        )

    def test_row_groups_past_the_budget(self):
        table = numbers(rows=40000)
        self.server.files["n.parquet"] = encode(table, data_page_size=8000, use_dictionary=False)
        db = self.connect(host_memory="1MB")
        found = self.rows(f"SELECT sum(a), sum(b), sum(c) FROM '{self.url}'", db)
        self.assertEqual(found, [tuple(pc.sum(table[name]).as_py() for name in "abc")])
        self.assertEqual(len(self.data_requests()), 1)

    @unittest.skipUnless(ON_GPU, "only the GPU caches columns")
    def test_cached_columns_need_no_request(self):
        for _ in range(2):
            self.sum_of()
        self.server.requests.clear()
        self.assertEqual(self.sum_of(), total("a"))
        self.assertEqual(self.data_requests(), [])
        self.server.files["n.parquet"] = stored(1)
        self.assertEqual(self.sum_of(), total("a", 1))


class Reading(Case):
    def setUp(self):
        super().setUp()
        self.db.execute(f"CREATE VIRTUAL TABLE temp.t USING parquet_gpu('{self.url}')")
        self.server.requests.clear()

    def test_only_the_chunks_that_are_needed(self):
        found = self.one("SELECT sum(a) FROM t WHERE id < 12000")
        self.assertEqual(found, pc.sum(numbers()["a"][:12000]).as_py())
        # The footer, and for each of two row groups one range over both columns.
        self.assertEqual(len(self.server.requests), 3)
        sent = sum(request.sent for request in self.data_requests())
        self.assertEqual(sent, chunk_bytes(stored(), ("id", "a"), range(2)))

    def test_neighbouring_row_groups_share_a_request(self):
        self.assertEqual(
            self.one("SELECT sum(id + a + b + c) FROM t"), sum(map(total, "id a b c".split()))
        )
        self.assertEqual(len(self.data_requests()), 1)

    def test_small_columns_between_are_left_out(self):
        table = numbers(rows=4000)
        self.server.files["s"] = data = encode(table, row_group_size=400, use_dictionary=False)
        self.db.execute(f"CREATE VIRTUAL TABLE temp.s USING parquet_gpu('{self.server.url}/s')")
        self.assertEqual(
            self.one("SELECT sum(a + c) FROM s"), total("a", 0, 4000) + total("c", 0, 4000)
        )
        sent = sum(request.sent for request in self.data_requests())
        self.assertLessEqual(sent, chunk_bytes(data, ("a", "c"), range(10)))

    def test_answers_from_the_footer(self):
        self.assertEqual(self.rows("SELECT count(*), max(id) FROM t"), [(ROWS, ROWS - 1)])
        self.assertEqual(self.data_requests(), [])

    def test_only_the_pages_that_are_needed(self):
        found = self.rows("SELECT a, c FROM t WHERE id IN (7000, 9100)")
        self.assertEqual(
            found, [tuple(numbers()[c][row].as_py() for c in "ac") for row in (7000, 9100)]
        )
        sent = sum(request.sent for request in self.data_requests())
        self.assertLess(sent, chunk_bytes(stored(), ("id", "a", "c"), [1]) / 6)
        self.assertEqual(len(self.data_requests()), 1 + 2 * 3)  # the indexes, and each page

    def test_pages_of_different_lengths(self):
        """Dictionaries, nulls and a list, whose pages end at other rows than those of `id`."""
        generator = random.Random(1)
        rows = range(20000)
        table = pa.table(
            {
                "id": rows,
                "word": [f"{generator.randrange(3000):020}" if row % 7 else None for row in rows],
                "text": ["x" * generator.randrange(40) + str(row) for row in rows],
                "list": [[row] * (row % 3) for row in rows],
            }
        )
        for version in ("1.0", "2.0"):
            options = {"data_page_size": 1500, "write_batch_size": 70, "data_page_version": version}
            data = encode(
                table, write_page_index=True, use_dictionary=["word"], compression="none", **options
            )
            self.server.files[version] = data
            for db in (self.db, self.connect(host_memory="1MB")):
                for _ in range(3):
                    ids = sorted({generator.choice((0, 19999)), *generator.sample(rows, 5)})
                    where = f"id IN {tuple(ids)}"
                    if generator.randrange(2):
                        where, ids = f"id >= {ids[1]} AND id < {ids[2]}", range(*ids[1:3])
                    found = self.rows(
                        f"SELECT * FROM '{self.server.url}/{version}' WHERE {where}", db
                    )
                    self.assertEqual(
                        [(*row[:3], json.loads(row[3])) for row in found],
                        [tuple(row.values()) for row in table.take(list(ids)).to_pylist()],
                    )

    def test_an_offset_index_that_is_wrong(self):
        """It puts a page of `a` one byte late. The column is then read from its start."""
        data = bytearray(stored())
        start, size = self.rows(
            "SELECT offset_index_offset, offset_index_length"
            f" FROM parquet_gpu_metadata('{self.url}') WHERE path_in_schema = 'a'"
        )[0]
        head = data.index(b"\x16", start, start + size)
        data[head + 1] += 2
        data[data.index(b"\x15", head) + 1] -= 2
        self.server.files["n.parquet"] = bytes(data)
        self.assertEqual(self.one("SELECT a FROM t WHERE id = 5"), numbers()["a"][5].as_py())

    def test_indexes_come_together(self):
        """Each of 40 row groups has its Bloom filter probed for three values."""
        self.server.files["i"] = encode(
            numbers(),
            row_group_size=600,
            data_page_size=50,
            write_batch_size=10,
            use_dictionary=False,
            write_page_index=True,
            bloom_filter_options={"b": {"ndv": 600, "fpp": 0.0001}},
        )
        wanted = [numbers()["b"][row].as_py() for row in (5, 7, 700)]
        found = self.rows(f"SELECT id FROM '{self.server.url}/i' WHERE b IN {tuple(wanted)}")
        self.assertEqual(found, [(5,), (7,), (700,)])
        stats = json.loads(self.one("SELECT parquet_gpu_stats()"))
        self.assertEqual(stats["row_groups_skipped"], 38)
        self.assertLessEqual(len(self.data_requests()), 5)

    def test_a_footer_larger_than_the_guess(self):
        self.server.files["w"] = encode(numbers(rows=4000), row_group_size=10)
        self.assertEqual(self.one(f"SELECT count(*) FROM '{self.server.url}/w'"), 4000)
        self.assertEqual(len(self.data_requests()), 1)

    def test_many_at_once_over_kept_connections(self):
        """Requests for data are answered only once twenty are waiting."""
        self.server.files |= {f"f{i}": stored(0, 4000) for i in range(100)}
        url = f"{self.server.url}/f{{{','.join(map(str, range(100)))}}}"
        enough = threading.Event()

        def hold(request, answer):
            if is_for_data(request):
                if len(self.data_requests()) >= 20:
                    enough.set()
                return answer if enough.wait(30) else Answer(400)
            return answer

        self.server.fault = hold
        self.assertEqual(self.sum_of(url), 100 * total("a", 0, 4000))
        self.assertGreater(len(self.server.requests), 400)
        self.assertLessEqual(len({request.client for request in self.server.requests}), 64)

    def test_downloads_stay_within_the_budget(self):
        self.server.files |= {f"f{i}": stored() for i in range(12)}
        url = f"{self.server.url}/f{{{','.join(map(str, range(12)))}}}"
        db = self.connect(host_memory="4MB")
        found = self.one(f"SELECT sum(a + b + c) FROM '{url}'", db)
        self.assertEqual(found, 12 * sum(map(total, "abc")))
        self.assertGreater(sum(request.sent for request in self.server.requests), 6 << 20)
        self.assertLessEqual(
            json.loads(self.one("SELECT parquet_gpu_stats()", db))["peak_host_memory"], 4 << 20
        )

    def test_a_limit_reads_little(self):
        self.server.files |= {f"f{i}": stored() for i in range(200)}
        url = f"{self.server.url}/f{{{','.join(map(str, range(200)))}}}"
        self.assertEqual(self.one(f"SELECT id, a, b, c FROM '{url}' LIMIT 1", self.plain()), 0)
        self.assertLess(len({request.path for request in self.data_requests()}), 100)

    def test_columns_past_the_63rd(self):
        table = pa.table({f"c{i}": range(i, i + 500) for i in range(70)})
        self.server.files["w"] = encode(table, row_group_size=100)
        found = self.rows(f"SELECT c0, c69 FROM '{self.server.url}/w'", self.plain())
        self.assertEqual(found, [(row, row + 69) for row in range(500)])

    def test_a_fork_makes_its_own_connections(self):
        self.assertEqual(self.sum_of(), total("a"))
        before = {request.client for request in self.server.requests}
        self.server.requests.clear()
        child = os.fork()
        if child == 0:
            try:
                os._exit(self.sum_of(db=parquet_gpu.connect()) != total("a"))
            finally:
                os._exit(2)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertFalse(before & {request.client for request in self.server.requests})
        self.assertEqual(self.sum_of(), total("a"))


PASSING = {
    "the server failed (HTTP 500)": lambda _: Answer(500),
    "the server failed (HTTP 503, SlowDown)": lambda _: s3_error(503, "SlowDown"),
    "the server has too many requests (HTTP 429)": lambda _: Answer(429),
    "the server refused the request (HTTP 400, RequestTimeout)": lambda _: s3_error(
        400, "RequestTimeout"
    ),
    "the connection was dropped": lambda _: Answer(resets=True),
    "the server's answer was cut short": lambda answer: replace(answer, cut=100),
}
STALLS = [
    lambda answer: replace(answer, stalls=True),
    lambda answer: replace(answer, stalls=True, cut=100),
]


def without(answer, *names):
    return replace(answer, headers={k: v for k, v in answer.headers.items() if k not in names})


class Faults(Case):
    def test_faults_that_pass(self):
        for when in (lambda request: request.is_first, is_for_data):
            for message, fault in PASSING.items():
                with self.subTest(message):
                    self.server.fault = in_turn(fault, when=when)
                    self.assertEqual(self.sum_of(), total("a"))

    def test_faults_that_last(self):
        os.environ["PARQUET_GPU_HTTP_ATTEMPTS"] = "2"
        for message, fault in PASSING.items():
            self.server.fault = lambda _, answer, fault=fault: fault(answer)
            self.assertEqual(self.error_of(), f"{self.url}: {message}; gave up after 2 attempts")

    def test_pauses_grow(self):
        os.environ["PARQUET_GPU_HTTP_ATTEMPTS"] = "4"
        times = []
        self.server.fault = lambda *_: times.append(time.monotonic()) or Answer(502)
        self.error_of()
        self.assertEqual(len(times), 4)
        for earlier, later, least in zip(times, times[1:], (0.05, 0.1, 0.2), strict=False):
            self.assertGreaterEqual(later - earlier, least)

    def test_a_short_body_that_claims_to_be_whole(self):
        os.environ["PARQUET_GPU_HTTP_ATTEMPTS"] = "1"
        for has_length in (True, False):
            self.server.fault = lambda request, answer, has_length=has_length: (
                answer
                if request.is_first
                else replace(answer, body=answer.body[:-1], has_length=has_length)
            )
            self.assertRegex(self.error_of(), "n.parquet: .*the server's answer was cut short$")

    def test_time_outs(self):
        os.environ["PARQUET_GPU_HTTP_TIMEOUT_MS"] = "200"
        self.server.fault = in_turn(*STALLS, when=is_for_data)
        self.assertEqual(self.sum_of(), total("a"))
        os.environ["PARQUET_GPU_HTTP_ATTEMPTS"] = "1"
        self.server.fault = in_turn(*STALLS)
        self.assertEqual(
            self.error_of(), f"{self.url}: timed out: the server sent nothing for 200 ms"
        )

    def test_refusals_are_not_retried(self):
        for answer, message in [
            (Answer(404), "not found (HTTP 404)"),
            (Answer(403, b"<html>" * 9999), "access is denied (HTTP 403)"),
            (Answer(401), "access is denied (HTTP 401)"),
            (
                s3_error(400, "ExpiredToken"),
                "the server refused the request (HTTP 400, ExpiredToken)",
            ),
            (Answer(204), "the server's answer makes no sense (HTTP 204)"),
            (
                Answer(200, b"<!DOCTYPE html><html></html>"),
                "not a Parquet file: it looks like HTML or XML"
                " (perhaps the error page of a download)",
            ),
        ]:
            self.server.requests.clear()
            self.server.fault = lambda *_, answer=answer: answer
            self.assertEqual(self.error_of(), f"{self.url}: {message}")
            self.assertEqual(len(self.server.requests), 1)

    def test_nobody_listens(self):
        os.environ["PARQUET_GPU_HTTP_ATTEMPTS"] = "1"
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{unused.getsockname()[1]}/f"
            self.assertRegex(self.error_of(url), f"^{url}: cannot connect: ")

    def test_skipping_bad_files_hides_no_outage(self):
        os.environ["PARQUET_GPU_HTTP_ATTEMPTS"] = "1"
        sql = (
            f"SELECT sum(a) FROM parquet_gpu('{self.server.url}/{{n,z}}.parquet', 'bad_files=skip')"
        )
        self.assertEqual(self.one(sql), total("a"))
        self.server.fault = lambda _, answer: Answer(503) if answer.status == 404 else answer
        self.assertEqual(
            self.error(sql), f"{self.server.url}/z.parquet: the server failed (HTTP 503)"
        )

    def test_a_server_that_ignores_ranges(self):
        whole = answer_from(stored(), {})
        for answer in (whole, without(whole, "ETag"), replace(whole, has_length=False)):
            self.server.requests.clear()
            self.server.fault = lambda *_, answer=answer: answer
            self.assertEqual(self.sum_of(), total("a"))
            self.assertEqual(self.data_requests(), [])
        self.server.fault = lambda request, answer: answer if request.is_first else whole
        self.assertEqual(self.sum_of(), total("a"))

    def test_a_server_that_refuses_a_range_from_the_end(self):
        self.server.files["empty"] = b""
        for status in (405, 416, 501):
            self.server.fault = lambda request, answer, status=status: (
                Answer(status) if request.is_first else answer
            )
            self.assertEqual(self.sum_of(), total("a"))
            self.assertRegex(self.error_of(f"{self.server.url}/empty"), "the file is empty$")

    def test_other_bytes_than_were_asked_for(self):
        for extent in ("bytes=9-99", "bytes=100000-700000"):
            other = answer_from(stored(), {"Range": extent})
            for when in (lambda request: request.is_first, is_for_data):
                self.server.fault = lambda request, answer, other=other, when=when: (
                    other if when(request) else answer
                )
                self.assertRegex(
                    self.error_of(), "the server sent other bytes than were asked for$"
                )

    def serve_versions(self, dress):
        """The first version gives the footer, and the second all else. Conditions are ignored."""

        def fault(request, _):
            version = int(is_for_data(request))
            return dress(
                answer_from(stored(version), {"Range": request.headers.get("Range", "")}), version
            )

        self.server.fault = fault

    def test_a_change_is_an_error(self):
        def dated(answer, version):
            headers = {"Last-Modified": f"Mon, 01 Jan 2024 00:00:0{version} GMT", "ETag": 'W/"1"'}
            return replace(answer, headers=answer.headers | headers)

        self.assertEqual(len(stored(0)), len(stored(1)))
        for dress in (
            lambda answer, _: answer,
            dated,
            lambda answer, new: Answer(412) if new else answer,
        ):
            self.serve_versions(dress)
            self.assertRegex(
                self.error_of(), "n.parquet: .*the file changed while it was being read$"
            )
        conditions = {
            (r.headers["If-Match"], r.headers["If-Unmodified-Since"]) for r in self.data_requests()
        }
        etag = answer_from(stored(), {}).headers["ETag"]
        self.assertEqual(conditions, {(etag, None), (None, "Mon, 01 Jan 2024 00:00:00 GMT")})

    def test_without_a_version_the_file_comes_whole(self):
        self.serve_versions(lambda answer, _: without(answer, "ETag"))
        self.assertEqual(self.sum_of(), total("a", 1))

    def test_a_change_between_two_scans(self):
        db = self.plain()
        db.execute(f"CREATE VIRTUAL TABLE temp.t USING parquet_gpu('{self.url}')")
        db.create_function("change", 0, lambda: self.server.files.update({"n.parquet": stored(1)}))
        sql = "SELECT (SELECT sum(a) FROM t), change(), (SELECT sum(b) FROM t)"
        self.assertEqual(
            self.error(sql, db), f"{self.url}: the file changed between two scans of one statement"
        )

    def test_queries_choose_between_files(self):
        """Tags tell apart only the versions of one URL."""

        def choose(request, _):
            return Answer(200, stored(int(request.query[-1]), 40), {"ETag": '"1"'})

        self.server.fault = choose
        found = self.rows(
            f"SELECT (SELECT max(a) FROM '{self.url}?f=0'), (SELECT max(a) FROM '{self.url}?f=1')"
        )
        self.assertEqual(found, [tuple(pc.max(numbers(seed, 40)["a"]).as_py() for seed in (0, 1))])

    def test_an_interrupt_ends_a_stalled_request(self):
        os.environ.update(PARQUET_GPU_HTTP_TIMEOUT_MS="20000", PARQUET_GPU_HTTP_ATTEMPTS="1")
        files = {f"f{i}": stored() for i in range(9)}
        many = "@/f{0,1,2,3,4,5,6,7,8}"
        for sql, stalls in [
            ("SELECT sum(a) FROM '@/f0'", lambda request: True),
            ("SELECT sum(a) FROM '@/f0'", is_for_data),
            ("SELECT a FROM '@/f0' WHERE id = 7000", is_for_data),
            (f"SELECT sum(a + b + c) FROM '{many}'", is_for_data),
            (f"SELECT sum(a) FROM '{many}'", lambda request: request.path == "/f7"),
            (
                f"SELECT 1 FROM parquet_gpu('{many}', 'union_by_name=yes')",
                lambda r: r.path == "/f7",
            ),
            (f"SELECT * FROM parquet_gpu_files('{many}')", lambda request: request.path == "/f7"),
            ("SELECT * FROM 's3://bucket/folder/'", lambda request: True),
        ]:
            for db in (self.db, self.plain()):
                server = self.serve(files)
                server.fault = lambda request, answer, stalls=stalls: replace(
                    answer, stalls=stalls(request)
                )
                os.environ["AWS_ENDPOINT_URL"] = server.url
                waiter = threading.Thread(
                    target=lambda db=db, server=server: (
                        server.has_stalled.wait(20) and db.interrupt()
                    )
                )
                waiter.start()
                with self.subTest(sql):
                    self.assertRegex(self.error(sql.replace("@", server.url), db), "interrupted$")
                waiter.join()

    def run_program(self, script, **environment):
        done = subprocess.run(
            [
                sys.executable,
                "-c",
                f"import parquet_gpu, sqlite3\ndb = parquet_gpu.connect()\n{script}",
            ],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout, done.stderr

    def test_without_libcurl(self):
        _, output, error = self.run_program(
            f"print(db.execute(\"SELECT count(*) FROM '{DATA}/orders.parquet'\").fetchone())\n"
            f"db.execute(\"SELECT * FROM '{self.url}'\")",
            PARQUET_GPU_LIBCURL="/absent/libcurl.so",
        )
        self.assertEqual(output, "(5000,)\n")
        self.assertRegex(error, f"{self.url}: URLs are read with libcurl, which cannot be loaded")

    def test_exit_with_requests_under_way(self):
        self.server.files |= {f"f{i}": stored() for i in range(30)}
        self.server.fault = lambda request, answer: replace(
            answer, stalls=request.path > "/f12" and is_for_data(request)
        )
        url = f"{self.server.url}/f{{{','.join(map(str, range(10, 20)))}}}"
        script = f"rows = db.execute(\"SELECT * FROM '{url}'\")\nrows.fetchmany(100)\n"
        script += "import ctypes\nctypes.CDLL(None).exit(7)"
        self.assertEqual(self.run_program(script), (7, "", ""))

    def test_bad_settings_and_urls(self):
        for url, message in [
            (
                "http:///f",
                "the URL has no valid host: write it as in https://example.com/file.parquet",
            ),
            ("s3:///f", "the URL has no valid bucket: write it as in s3://bucket/folder/"),
            (
                "abfss://me:hush@store/f",
                "abfss:// URLs cannot be read: use s3://, https://, http:// or file://",
            ),
        ]:
            self.assertEqual(self.error_of(url), message)
        os.environ["PARQUET_GPU_HTTP_ATTEMPTS"] = "0"
        self.assertEqual(
            self.error_of(),
            f"{self.url}: PARQUET_GPU_HTTP_ATTEMPTS must be a whole number from 1 to 100",
        )


class Safety(Case):
    def secret_url(self, name="n.parquet", server=None):
        return (server or self.server).url.replace("//", "//me:hush%403@") + f"/{name}?{SIGNED}"

    def test_certificates(self):
        right = make_certificate("right.pem", "127.0.0.1")
        other = make_certificate("other.pem", "127.0.0.2")
        for served, trusted in [(right, None), (right, other), (other, other)]:
            for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE"):
                os.environ[name] = trusted or ""
            server = self.serve(self.server.files, certificate=served)
            self.assertRegex(
                self.error_of(f"{server.url}/n.parquet"),
                "the server's certificate cannot be verified: ",
            )
            self.assertEqual(server.requests, [])
        os.environ["CURL_CA_BUNDLE"] = right
        server = self.serve(self.server.files, certificate=right)
        self.assertEqual(self.sum_of(f"{server.url}/n.parquet"), total("a"))
        server.fault = lambda *_: Answer(302, headers={"Location": self.url})
        self.assertRegex(self.error_of(f"{server.url}/n.parquet"), "redirects from https to http$")
        self.assertEqual(self.server.requests, [])

    def test_secrets_reach_the_server(self):
        self.assertEqual(self.sum_of(self.secret_url()), total("a"))
        sent = {
            (request.query, request.headers["Authorization"]) for request in self.server.requests
        }
        self.assertEqual(sent, {(SIGNED, f"Basic {base64.b64encode(b'me:hush@3').decode()}")})

    def test_secrets_are_not_shown(self):
        url = self.secret_url()
        self.server.files |= {"other": encode(pa.table({"z": [1]})), "csv": b"a,b\n1,2\n"}
        self.server.fault = lambda request, answer: (
            s3_error(403, request.query, f"<Message>{request.query}</Message>")
            if answer.status == 404
            else answer
        )
        shown = []
        for db in (self.db, self.plain()):
            shown += [
                self.error(sql, db)
                for sql in (
                    f"SELECT * FROM '{self.secret_url('absent')}'",
                    f"SELECT * FROM '{self.secret_url('csv')}'",
                    f"SELECT * FROM '{self.secret_url('{n.parquet,other}')}'",
                    f"SELECT * FROM parquet_gpu('{url}', 'columns=z')",
                    f"SELECT * FROM parquet_gpu('{url}', 'no=such')",
                    f"SELECT * FROM parquet_gpu('{url}', '{url}')",
                    f"SELECT * FROM parquet_gpu_schema('{self.secret_url('csv')}')",
                    f"SELECT * FROM parquet_gpu_describe('{self.secret_url('csv')}')",
                    f"CREATE VIRTUAL TABLE temp.t USING parquet_gpu('{url}', '{url}')",
                    f"SELECT * FROM '{url.replace('%40', '/')}'",
                    "SELECT * FROM 's3://key:hush@bucket/f'",
                    "SELECT * FROM 's3://bucket/f?s3_secret_access_key=hush'",
                    f"SELECT parquet_gpu_config('roots', '{url}')",
                )
            ]
            select = f"SELECT sum(a), max(_file) FROM ''{url}'' AS x WHERE random() IS NOT NULL"
            for sql in (
                select,
                f"SELECT sum(a) FROM ''{url}''",
                f"SELECT hex(zeroblob(a % 2)) FROM ''{url}'' LIMIT 1",
            ):
                sql = f"SELECT * FROM parquet_gpu_query('{sql}')"
                shown += self.rows(sql, db) + self.rows("SELECT parquet_gpu_stats()", db)
                shown += self.rows(f"EXPLAIN QUERY PLAN {sql}", self.plain())
            shown += self.rows(f"SELECT file_name FROM parquet_gpu_files('{url}')", db)
        for rest in ("", "AS x WHERE random()", "AS x, json_tree(x.a) WINDOW w AS ()"):
            shown += self.rows(f"EXPLAIN QUERY PLAN SELECT sum(a) FROM '{url}' {rest}")
        shown += [self.error(f"SELECT * FROM parquet_gpu('{url}', '{url}', '{url}')", self.plain())]
        shown += [
            self.error(
                f"SELECT * FROM parquet_gpu('{url}'), parquet_gpu('{self.secret_url('other')}')", db
            )
        ]
        with self.assertRaises(Exception) as caught:
            pa.table(parquet_gpu.scan(self.secret_url("csv")))
        shown += [
            caught.exception,
            parquet_gpu.scan(url),
            parquet_gpu.query(f"SELECT 1 FROM '{url}'"),
        ]
        self.assertEqual([text for text in map(repr, shown) if "hush" in text], [])

    def test_redirects(self):
        """The second server is another host: 127.0.0.2."""
        other = self.serve({"moved": stored()}, host="127.0.0.2")
        self.server.fault = lambda *_: Answer(302, headers={"Location": f"{other.url}/moved?own=1"})
        self.assertEqual(self.sum_of(self.secret_url()), total("a"))
        self.assertTrue(all(request.is_first for request in self.server.requests))
        self.assertEqual(
            {(r.query, r.headers["Authorization"], r.headers["Referer"]) for r in other.requests},
            {("own=1", None, None)},
        )

        other.requests.clear()
        with_query = f"redirects to {other.url} with the URL's query, which may be secret"
        for target, message in [
            (f"{other.url}/moved?{SIGNED}", with_query),
            (f"{other.url}/moved?part=0&X-Amz-Signature=hush1", with_query),
            (f"{other.url}/login?next={quote(quote(SIGNED))}", with_query),
            (f"file://{DATA}/orders.parquet", "redirects to something other than an HTTP URL"),
            ("/again", "redirects more than 8 times"),
        ]:
            self.server.fault = lambda *_, target=target: Answer(307, headers={"Location": target})
            self.assertEqual(self.error_of(self.secret_url()), f"{self.url}: the server {message}")
        self.server.fault = lambda *_: Answer(307, headers={"Location": f"{other.url}/moved"})
        self.assertRegex(
            self.error_of("s3://bucket/key"), r"redirects, and cannot be followed \(HTTP 307\)"
        )
        self.assertEqual(other.requests, [])

    def test_roots(self):
        base = self.server.url
        self.server.files |= {"in/f": stored(), "inner/f": stored()}
        roots = f"{DATA}:{base}/in/:s3://bucket/a"
        db = self.connect(roots=roots)
        self.assertEqual(
            self.one("SELECT parquet_gpu_config('roots')", db), f"{DATA}:{base}/in:s3://bucket/a"
        )
        self.assertEqual(self.sum_of(f"{base}/in/f?x", db), total("a"))
        self.server.requests.clear()
        outside = [
            "inner/f",
            "in/../n.parquet",
            "in/%2e%2E/n.parquet",
            "in/..%2fn.parquet",
            "in/{f,../n.parquet}",
        ]
        for url in [f"{base}/{rest}" for rest in outside] + [
            "s3://bucket/ab",
            "s3://bucket/a*/f",
            "s3://bucket/",
            "s3://bucket/a/../b",
        ]:
            self.assertRegex(
                self.error_of(url, db), "leads outside the folders that the roots setting allows$"
            )
        self.assertRegex(self.error_of(db=self.connect(roots="/")), "leads outside")
        self.assertEqual(self.server.requests, [])

        self.server.fault = lambda *_: Answer(302, headers={"Location": "/n.parquet"})
        self.assertRegex(
            self.error_of(f"{base}/in/f", db),
            "redirects outside the URLs that the roots setting allows$",
        )
        self.assertRegex(
            self.error(f"SELECT parquet_gpu_config('roots', '{base}')", db), "can only be narrowed"
        )
        self.assertEqual(
            self.one("SELECT parquet_gpu_config('roots', 's3://bucket/a/b/')", db),
            "s3://bucket/a/b",
        )

    def test_stored_tables(self):
        url = self.secret_url()
        with closing(sqlite3.connect("theirs.db")) as maker:
            maker.execute("PRAGMA writable_schema=ON")
            for name, module in [
                ("t", f"parquet_gpu('{url}')"),
                ("q", f"parquet_gpu_query(SELECT a FROM '{url}')"),
                ("s", "parquet_gpu('s3://bucket/key')"),
            ]:
                sql = f"CREATE VIRTUAL TABLE {name} USING {module}"
                maker.execute(
                    "INSERT INTO sqlite_master VALUES ('table', ?, ?, 0, ?)", (name, name, sql)
                )
            maker.commit()
        db = self.connect("theirs.db")
        for table, allowed in [("t", self.url), ("q", self.url), ("s", "s3://bucket/key")]:
            error = self.error(f"SELECT sum(a) FROM {table}", db)
            self.assertTrue(error.endswith(f"run: SELECT parquet_gpu_allow('{allowed}');"), error)
            self.assertNotIn("hush", error)
        self.assertEqual(self.server.requests, [])
        self.rows(f"SELECT parquet_gpu_allow('{self.url}')", db)
        self.assertEqual(
            [self.one(f"SELECT sum(a) FROM {table}", db) for table in "tq"], [total("a")] * 2
        )

        self.server.files["mine"] = stored(1)
        db.execute(f"CREATE VIRTUAL TABLE mine USING parquet_gpu('{self.secret_url('mine')}')")
        self.assertEqual(
            self.one("SELECT sum(a) FROM mine", self.connect("theirs.db")), total("a", 1)
        )
        saved = Path(os.environ["XDG_STATE_HOME"]).glob("parquet_gpu/allowed/*")
        self.assertEqual(
            {path.read_text() for path in saved}, {f"{self.url}\n", f"{self.server.url}/mine\n"}
        )
