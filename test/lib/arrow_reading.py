"""The two Arrow streams as the cases of arrow.test use them, and the printing of their results."""

import os
import sys
import traceback
from contextlib import contextmanager
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.parquet as pq
from arrow_c import DeviceStream
from arrow_compare import difference
from arrow_device import has_gpu, read_batch

import parquet_gpu

DEVICE = os.environ.get("PARQUET_GPU_DEVICE", "cpu")


def read_device_stream(scan):
    """The batches are read after the stream has been released."""
    stream, batches = DeviceStream.take(scan), []
    try:
        try:
            schema = stream.schema()
            batches.extend(iter(stream.next, None))
        finally:
            stream.close()
        return pa.Table.from_batches([read_batch(batch, schema) for batch in batches], schema)
    finally:
        for batch in batches:
            batch.close()


READERS = {"host": pa.table}
if DEVICE == "cpu" or not has_gpu() or find_spec("cupy"):
    READERS["device"] = read_device_stream


def wrong_device(stats):
    """Empty if the back end under test decoded every page."""
    own, other = ("gpu", "host") if DEVICE == "gpu" else ("host", "gpu")
    if stats["device"] != DEVICE or not stats[f"{own}_pages"] or stats[f"{other}_pages"]:
        return f"not decoded on the {DEVICE}: {stats}"
    return ""


def compare(path, wanted=None, notes=None, least_batches=0, **options):
    """Empty if both streams give `wanted`, by default pyarrow's reading of the file."""
    if wanted is None:
        wanted = pq.read_table(path)
    for name, read in READERS.items():
        scan = parquet_gpu.scan(path, **options)
        found = difference(read(scan), wanted, notes)
        if not found and len(wanted):
            found = wrong_device(scan.stats())
        if not found and scan.stats()["batches"] < least_batches:
            found = f"only {scan.stats()['batches']} batches"
        if found:
            return f"{name} stream: {found}"
    return ""


def schema_of(path, **options):
    return pa.schema(parquet_gpu.scan(path, **options))


@contextmanager
def little_memory():
    names = ("PARQUET_GPU_HOST_MEMORY", "PARQUET_GPU_GPU_MEMORY")
    os.environ.update(dict.fromkeys(names, "1MB"))
    try:
        yield
    finally:
        for name in names:
            del os.environ[name]


def report(name, case, *arguments, **options):
    """Print the name and the result, on a line each. An exception is a result too."""
    try:
        result = str(case(*arguments, **options))
    except Exception:
        result = traceback.format_exc()
    print(name, " ".join(result.splitlines()), sep="\n")
    sys.stdout.flush()
