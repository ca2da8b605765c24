"""For gpu_trouble.test: what an application's own use of CUDA does to the extension. Each case runs
in a process of its own, and prints one line for each query."""

import ctypes
import json
import sqlite3

import cupy
from arrow_c import DeviceStream

import parquet_gpu

db = sqlite3.connect(":memory:")
parquet_gpu.load(db)
db.execute("SELECT parquet_gpu_config('threads', 2)")


def ask(device):
    db.execute("SELECT parquet_gpu_config('device', ?)", [device])
    try:
        (total,) = db.execute("SELECT sum(n) FROM 'large.parquet' WHERE n < 100").fetchone()
        print(total, json.loads(db.execute("SELECT parquet_gpu_stats()").fetchone()[0])["device"])
    except (sqlite3.Error, MemoryError) as error:
        print(str(error) or "out of memory")


def captured():
    """The extension starts, allocates and waits while a graph is being captured."""
    numbers = cupy.zeros(4)
    numbers += 1
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
        numbers += 1
        ask("gpu")
        stream.end_capture().launch(stream)
        stream.synchronize()
    print(int(numbers.sum()))


def ruined():
    ask("gpu")
    try:
        cupy.RawKernel('extern "C" __global__ void stop() { __trap(); }', "stop")((1,), (1,), ())
        cupy.cuda.Device().synchronize()
    except cupy.cuda.runtime.CUDARuntimeError:
        ask("auto")
        ask("gpu")


def reset_gpu():
    """What Numba's cuda.close() does."""
    assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0) == 0


def reset():
    ask("gpu")
    reset_gpu()
    ask("auto")
    ask("gpu")


def reused():
    """After a reset, the application's buffers may get the addresses that ours had."""
    ask("gpu")
    stream = DeviceStream.take(parquet_gpu.scan("large.parquet", device="gpu"))
    batches = stream.batches()
    stream.close()
    reset_gpu()
    runtime, size = cupy.cuda.runtime, 1 << 20
    on_device = [runtime.malloc(size) for _ in range(100)]
    pinned = [runtime.hostAlloc(size, 0) for _ in range(100)]
    for batch in batches:
        batch.close()
    for budget in ("host_memory", "gpu_memory"):
        db.execute("SELECT parquet_gpu_config(?, '1MB')", [budget])
    ask("gpu")
    for source, target in zip(on_device, pinned, strict=True):
        runtime.memset(source, 1, size)
        runtime.memcpy(target, source, size, runtime.memcpyDeviceToHost)
    print(sum(ctypes.string_at(block, size).count(1) for block in pinned) // size)


def full():
    db.execute("SELECT parquet_gpu_info()")
    blocks = []
    for size in (1 << 30, 1 << 25, 1 << 21):
        try:
            while True:
                blocks.append(cupy.cuda.runtime.malloc(size))
        except cupy.cuda.runtime.CUDARuntimeError:
            pass
    ask("auto")
    ask("gpu")
    for block in blocks:
        cupy.cuda.runtime.free(block)
    ask("gpu")
