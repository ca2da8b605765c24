"""The Python package, by unittest. Run in an empty folder that has a link to data/."""

import ctypes
import gc
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import threading
import unittest
from pathlib import Path
from unittest import mock

import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
from arrow_c import DeviceStream

import parquet_gpu

ORDERS = "data/orders.parquet"
DEVICE = os.environ["PARQUET_GPU_DEVICE"]
AWKWARD = pa.table({"it's": [1, 2], 'a "b", (c)': ["x", None], "é=;--": [b"y", b"z"]})
AWKWARD_PATH = Path('o\'clock, "x" (é) *.parquet')
IS_PLAIN = DEVICE == "cpu" and not os.environ.get("LD_PRELOAD")
CAN_LOAD = hasattr(sqlite3.Connection, "enable_load_extension")


def setUpModule():
    pq.write_table(AWKWARD, AWKWARD_PATH)


def contents(capsule, name, kind):
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(kind), ctypes.py_object, ctypes.c_char_p)
    return signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


@unittest.skipUnless(CAN_LOAD, "this Python cannot load SQLite extensions")
class Tables(unittest.TestCase):
    def setUp(self):
        self.db = sqlite3.connect(":memory:")
        self.addCleanup(self.db.close)
        parquet_gpu.load(self.db)

    def rows(self, sql):
        return self.db.execute(sql).fetchall()

    def test_loads_this_version_and_leaves_loading_off(self):
        self.assertEqual(self.rows("SELECT parquet_gpu_version()"), [(parquet_gpu.__version__,)])
        with self.assertRaisesRegex(sqlite3.OperationalError, "not authorized"):
            self.db.execute("SELECT load_extension(?)", [parquet_gpu.loadable_path()])

    def test_a_failed_load_leaves_loading_off(self):
        with mock.patch.dict(os.environ, PARQUET_GPU_LIBRARY=ORDERS):
            self.assertRaises(sqlite3.OperationalError, parquet_gpu.load, self.db)
        with self.assertRaisesRegex(sqlite3.OperationalError, "not authorized"):
            self.db.load_extension(parquet_gpu.loadable_path())

    def test_quoting(self):
        columns = AWKWARD.column_names[::-1]
        parquet_gpu.create_table(
            self.db, 'a."b"', AWKWARD_PATH, columns=columns, binary_as_text=True, decimals=None
        )
        cursor = self.db.execute('SELECT * FROM main."a.""b"""')
        self.assertEqual([column[0] for column in cursor.description], columns)
        self.assertEqual(cursor.fetchall(), [("y", "x", 1), ("z", None, 2)])

    def test_database_bytes_and_false(self):
        parquet_gpu.create_table(self.db, ("temp", "t"), bytes(AWKWARD_PATH), binary_as_text=False)
        self.assertEqual(self.rows("SELECT * FROM temp.t"), [(1, "x", b"y"), (2, None, b"z")])
        self.assertEqual(self.rows("SELECT name FROM main.sqlite_master"), [])

    def test_replace(self):
        self.db.execute("CREATE TEMP TABLE t AS SELECT 'kept'")
        parquet_gpu.create_table(self.db, "t", AWKWARD_PATH, replace=True)
        with self.assertRaisesRegex(sqlite3.OperationalError, "already exists"):
            parquet_gpu.create_table(self.db, "t", ORDERS)
        with self.assertRaisesRegex(sqlite3.OperationalError, "absent.parquet"):
            parquet_gpu.create_table(self.db, "t", "absent.parquet", replace=True)
        self.assertEqual(self.rows("SELECT count(*) FROM main.t"), [(2,)])
        parquet_gpu.create_table(self.db, "t", ORDERS, replace=True, columns=["mode"])
        self.assertEqual(self.rows("SELECT name FROM pragma_table_info('t', 'main')"), [("mode",)])
        self.assertEqual(self.rows("SELECT * FROM temp.t"), [("kept",)])
        self.assertFalse(self.db.in_transaction)

    def test_a_value_cannot_add_an_option(self):
        with self.assertRaisesRegex(sqlite3.OperationalError, "decimals must be"):
            parquet_gpu.create_table(self.db, "t", ORDERS, decimals="text', columns='id")


class Finding(unittest.TestCase):
    def test_a_python_that_cannot_load(self):
        with self.assertRaisesRegex(RuntimeError, "enable-loadable-sqlite-extensions"):
            parquet_gpu.load(mock.Mock(spec=["execute"]))
        self.assertRaisesRegex(TypeError, "connection, not str", parquet_gpu.load, "shop.db")

    def test_the_override(self):
        with mock.patch.dict(os.environ, PARQUET_GPU_LIBRARY=ORDERS):
            self.assertEqual(parquet_gpu.loadable_path(), os.path.abspath(ORDERS))
        with mock.patch.dict(os.environ, PARQUET_GPU_LIBRARY="absent.so"):
            self.assertRaisesRegex(FileNotFoundError, "absent.so", parquet_gpu.loadable_path)

    def test_the_extension_in_place_of_the_package(self):
        os.mkdir("checkout")
        os.symlink(parquet_gpu.loadable_path(), "checkout/parquet_gpu.so")
        command = [sys.executable, "-c", "import parquet_gpu"]
        result = subprocess.run(command, cwd="checkout", capture_output=True, text=True)
        self.assertRegex(result.stderr, "ImportError: .* hides the Python package")


class Scans(unittest.TestCase):
    def test_each_consumer_gets_every_row(self):
        scan = parquet_gpu.scan(AWKWARD_PATH)
        first, second = (pa.RecordBatchReader.from_stream(scan) for _ in range(2))
        self.assertEqual(second.read_all(), AWKWARD)
        self.assertEqual(first.read_all(), AWKWARD)
        self.assertEqual(pa.schema(scan), AWKWARD.schema)
        self.assertEqual(pa.table(pickle.loads(pickle.dumps(scan))), AWKWARD)

    def test_columns(self):
        names = AWKWARD.column_names[:0:-1]
        self.assertEqual(pa.table(parquet_gpu.scan(AWKWARD_PATH, names)), AWKWARD.select(names))

    def test_a_name_that_is_not_utf8(self):
        os.link(AWKWARD_PATH, b"\xff.parquet")
        self.assertEqual(pa.table(parquet_gpu.scan(b"\xff.parquet")), AWKWARD)

    def test_stats_follow_the_last_stream(self):
        scan = parquet_gpu.scan(ORDERS, ["id"])
        self.assertRaisesRegex(RuntimeError, "no stream", scan.stats)
        pa.table(scan)
        pa.schema(scan)
        gc.collect()
        stats = scan.stats()
        self.assertEqual((stats["device"], stats["rows_decoded"]), (DEVICE, 5000))
        self.assertEqual(stats["host_pages"] == 0, DEVICE == "gpu")
        reader = pa.RecordBatchReader.from_stream(scan)
        self.assertEqual(scan.stats()["rows_returned"], 0)
        rows = sum(batch.num_rows for batch in reader)
        self.assertEqual((rows, scan.stats()["rows_returned"]), (5000, 5000))

    def test_stats_while_another_thread_reads(self):
        scan = parquet_gpu.scan(ORDERS, ["id"])
        thread = threading.Thread(target=pa.RecordBatchReader.from_stream(scan).read_all)
        thread.start()
        while thread.is_alive():
            self.assertLessEqual(scan.stats()["rows_returned"], 5000)
        self.assertEqual(scan.stats()["rows_returned"], 5000)

    @unittest.skipUnless(IS_PLAIN, "it is for the CPU, with no sanitizer")
    def test_a_fork_while_another_thread_reads(self):
        os.mkdir("many")
        pq.write_table(pa.table({"a": range(200_000)}), "many/0.parquet", compression="gzip")
        for index in range(1, 100):
            os.link("many/0.parquet", f"many/{index}.parquet")
        scan = parquet_gpu.scan("many")
        reader = pa.RecordBatchReader.from_stream(scan)
        reader.read_next_batch()
        thread = threading.Thread(target=lambda: sum(map(len, reader)))
        thread.start()
        self.addCleanup(thread.join)
        for _ in range(5):
            if not (child := os.fork()):
                try:
                    signal.alarm(10)
                    scan.stats()
                    self.assertRaisesRegex(pa.ArrowInvalid, "forked process", reader.read_all)
                    os._exit(0)
                finally:
                    os._exit(1)
            self.assertEqual(os.waitpid(child, 0)[1], 0)

    @unittest.skipUnless(IS_PLAIN, "it is for the CPU, with no sanitizer")
    def test_the_deepest_nesting_on_a_small_stack(self):
        node = pb.leaf("x", pb.INT32, pb.REPEATED)
        for _ in range(254):
            node = pb.group("g", [node], pb.REPEATED)
        levels = {"definitions": pb.hybrid([255], 8), "repetitions": pb.hybrid([0], 8)}
        pb.write_column("deep.parquet", node, [pb.data_page(pb.plain(pb.INT32, [1]), 1, **levels)])
        scan = parquet_gpu.scan("deep.parquet")

        def read():
            stream = DeviceStream.take(scan)
            stream.next().close()
            stream.close()

        self.addCleanup(threading.stack_size, threading.stack_size(128 << 10))
        with mock.patch.dict(os.environ, PARQUET_GPU_THREADS="1"):
            thread = threading.Thread(target=read)
            thread.start()
            thread.join()
        self.assertEqual(scan.stats()["rows_returned"], 1)

    def test_a_stream_outlives_its_scan(self):
        reader = pa.RecordBatchReader.from_stream(parquet_gpu.scan(AWKWARD_PATH))
        gc.collect()
        self.assertEqual(reader.read_all(), AWKWARD)

    def test_the_device_capsule(self):
        scan = parquet_gpu.scan(ORDERS)
        capsule = scan.__arrow_c_device_stream__(None, later=None)
        device_type = contents(capsule, b"arrow_device_array_stream", ctypes.c_int32)[0]
        self.assertEqual(device_type, {"cpu": 1, "gpu": 2}[DEVICE])
        self.assertRaisesRegex(
            NotImplementedError, "later", scan.__arrow_c_device_stream__, later=1
        )

    def test_capsules_dropped_while_an_exception_is_raised(self):
        scan = parquet_gpu.scan(ORDERS)
        for make in (
            scan.__arrow_c_stream__,
            scan.__arrow_c_device_stream__,
            scan.__arrow_c_schema__,
        ):
            with self.assertRaises(ZeroDivisionError):
                print(make(), 1 / 0)

    def test_an_unused_capsule_releases_what_it_holds(self):
        scan = parquet_gpu.scan(ORDERS)
        release_type = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        for make, name, release_word in [
            (scan.__arrow_c_schema__, b"arrow_schema", 7),
            (scan.__arrow_c_stream__, b"arrow_array_stream", 3),
            (scan.__arrow_c_device_stream__, b"arrow_device_array_stream", 4),
        ]:
            capsule = make()
            words = contents(capsule, name, ctypes.c_void_p)
            spy = mock.Mock(side_effect=release_type(words[release_word]))
            callback = release_type(spy)
            words[release_word] = ctypes.cast(callback, ctypes.c_void_p)
            del capsule
            spy.assert_called_once()

    def test_capsules_left_at_exit(self):
        script = f"""import parquet_gpu
scan = parquet_gpu.scan({ORDERS!r})
cycle = [scan, scan.__arrow_c_stream__(), scan.__arrow_c_device_stream__()]
cycle += [scan.__arrow_c_schema__(), cycle]"""
        result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_errors_from_the_extension(self):
        os.mkdir("empty")
        Path("text.parquet").write_text("not a Parquet file")
        for kind, words, path, options in [
            (FileNotFoundError, "absent.parquet", "absent.parquet", {}),
            (FileNotFoundError, "no file matches", "absent*", {}),
            (FileNotFoundError, "holds no files", "empty", {}),
            (ValueError, "text.parquet", "text.parquet", {}),
            (ValueError, 'unknown option "colour"', ORDERS, {"colour": "red"}),
            (ValueError, "absent", ORDERS, {"columns": ["absent"]}),
        ]:
            scan = parquet_gpu.scan(path, **options)
            for use in pa.table, pa.schema, type(scan).__arrow_c_device_stream__:
                self.assertRaisesRegex(kind, words, use, scan)

    def test_arguments_that_cannot_be_written(self):
        for kind, path, options in [
            (ValueError, ORDERS + "\0x", {}),
            (ValueError, ORDERS, {"columns": ["id\0x"]}),
            (ValueError, ORDERS, {"columns": []}),
            (ValueError, ORDERS, {"hive=no, columns": "id"}),
            (TypeError, ORDERS, {"columns": {"id", "part"}}),
            (TypeError, ORDERS, {"columns": [0]}),
            (TypeError, 3, {}),
        ]:
            self.assertRaises(kind, parquet_gpu.scan, path, **options)
