"""For contexts.test: use the extension as an application that has CUDA work of its own would.
Each case runs in a process of its own, where the stand-in prints each context that is created."""

import ctypes
import json
import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from arrow_c import DeviceStream

import parquet_gpu

sys.stdout.reconfigure(line_buffering=True)


def driver(name, *arguments):
    if os.environ["PQ_TEST_BACKEND"] == "gpu":
        function = getattr(ctypes.CDLL("libcuda.so.1"), name)
    else:
        find = ctypes.CDLL(parquet_gpu.loadable_path()).parquet_gpu_sim_driver
        find.restype = ctypes.c_void_p
        function = ctypes.CFUNCTYPE(ctypes.c_int)(find(name.encode()))
    assert function(*arguments) == 0, name


def current_context():
    context = ctypes.c_void_p()
    driver("cuCtxGetCurrent", ctypes.byref(context))
    return context.value


def connect():
    db = sqlite3.connect(":memory:", check_same_thread=False)
    parquet_gpu.load(db)
    db.execute("SELECT parquet_gpu_config('threads', 3)")
    return db


def ask(db, sql="SELECT sum(n) FROM 'n.parquet' WHERE n < 100"):
    try:
        ((total,),) = db.execute(sql).fetchall()
        print(total, json.loads(db.execute("SELECT parquet_gpu_stats()").fetchone()[0])["device"])
    except sqlite3.Error as error:
        print(error)


def on_new_thread(work):
    """The thread must be left as it began, with no context."""
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: (work(), current_context())[1]).result() is None


def use_everything():
    """Every way into the GPU back end, and every way of giving its resources back."""
    db = connect()
    db.execute("SELECT parquet_gpu_info()")
    ask(db)
    on_new_thread(lambda: ask(db))
    db.execute(
        "CREATE VIRTUAL TABLE temp.q USING parquet_gpu_query("
        "SELECT n % 3 AS k, sum(n) AS total FROM 'n.parquet' GROUP BY 1)"
    )
    ask(db, "SELECT sum(total) FROM q")
    print(pa.table(parquet_gpu.scan("n.parquet")).num_rows)

    stream = DeviceStream.take(parquet_gpu.scan("n.parquet"))
    first, second = stream.next(), []
    on_new_thread(lambda: second.extend(iter(stream.next, None)))
    print("batch on GPU", first.device_id)
    on_new_thread(stream.close)
    on_new_thread(first.close)
    for batch in second:
        batch.close()
    db.execute("SELECT parquet_gpu_config('gpu_memory', '1MB')")
    on_new_thread(db.close)


def without_context():
    use_everything()
    print("context:", current_context())


def with_context():
    """The application is working on GPU 0."""
    if os.environ["PQ_TEST_BACKEND"] == "gpu":
        driver("cuInit", 0)
    own = ctypes.c_void_p()
    driver("cuDevicePrimaryCtxRetain", ctypes.byref(own), 0)
    driver("cuCtxSetCurrent", own)
    use_everything()
    print("context kept:", current_context() == own.value)


def exit_in_mid_scan():
    db = connect()
    rows = db.execute("SELECT n FROM 'n.parquet'")
    print(rows.fetchone()[0])
    ctypes.CDLL(None).exit(0)


def ruined():
    """Selecting the GPU fails from then on, and the calls after that must not go to another."""
    db = connect()
    ask(db)
    batch = DeviceStream.take(parquet_gpu.scan("n.parquet")).next()
    driver("ruin", int(os.environ["PARQUET_GPU_GPU"]))
    ask(db)
    ask(db)
    batch.close()
    db.close()


def absent():
    ask(connect())
