"""For faults_files.test: each reader meets each change to its file. Prints names and outcomes."""

import os
import sqlite3
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from arrow_c import DeviceStream
from arrow_device import read_batch
from arrow_reading import READERS

import parquet_gpu

ROWS = 2000
LIVE = Path("live.parquet")
SELECT = f"SELECT v, padding FROM '{LIVE}'"


def contents(version):
    """Both versions have the same size and the same footer, which is large enough to be kept."""
    sink = pa.BufferOutputStream()
    table = pa.table({"v": [version] * ROWS, "padding": ["x" * 1500] * ROWS})
    plain = {"use_dictionary": False, "write_statistics": False, "compression": "none"}
    pq.write_table(table, sink, row_group_size=10, **plain)
    return sink.getvalue().to_pybytes()


VERSIONS = {version: contents(version) for version in (1, 2)}


def rewrite():
    with LIVE.open("r+b") as file:
        file.write(VERSIONS[2])


def replace():
    Path("next.parquet").write_bytes(VERSIONS[2])
    os.replace("next.parquet", LIVE)


CHANGES = {
    "cut": lambda: os.truncate(LIVE, len(VERSIONS[1]) * 3 // 4),
    "rewritten": rewrite,
    "replaced": replace,
    "deleted": LIVE.unlink,
}


def restore():
    LIVE.unlink(missing_ok=True)
    LIVE.write_bytes(VERSIONS[1])
    os.utime(LIVE, (0, 0))  # so that a write in the same tick of the clock shows


def connect(path=":memory:"):
    connection = sqlite3.connect(path, isolation_level=None)
    parquet_gpu.load(connection)
    return connection


# A reader is set up, and gives a function that starts a scan of column v.


def sql_reader(setup, select):
    connection = connect()
    connection.execute(setup)
    return lambda: (row[0] for row in connection.execute(select))


def arrow_values():
    for batch in pa.RecordBatchReader.from_stream(parquet_gpu.scan(str(LIVE))):
        yield from batch["v"].to_pylist()


def device_values():
    stream = DeviceStream.take(parquet_gpu.scan(str(LIVE)))
    try:
        schema = stream.schema()
        for batch in iter(stream.next, None):
            values = read_batch(batch, schema)["v"].to_pylist()
            batch.close()
            yield from values
    finally:
        stream.close()


def outcome(values, seen):
    try:
        for value in values():
            seen.append(value)
    except (sqlite3.Error, OSError, ValueError) as error:
        return "a mix" if len(set(seen)) > 1 else str(error)
    return f"version {seen[0]}" if seen == seen[:1] * ROWS else "a mix, or too few rows"


def drop(module, argument):
    restore()
    connection = connect(f"{module}.db")
    connection.execute(f"CREATE VIRTUAL TABLE open USING {module}({argument})")
    connection.execute(f"CREATE VIRTUAL TABLE stored USING {module}({argument})")
    LIVE.unlink()
    connection.execute("DROP TABLE open")
    connection.close()
    connection = connect(f"{module}.db")
    connection.execute("DROP TABLE stored")
    return f"{len(connection.execute('SELECT * FROM sqlite_master').fetchall())} tables"


def main():
    # Batches are then small, and most of the file is unread when the first row comes.
    os.environ["PARQUET_GPU_HOST_MEMORY"] = os.environ["PARQUET_GPU_GPU_MEMORY"] = "1MB"
    create = "CREATE VIRTUAL TABLE t USING"
    readers = {
        "table": lambda: sql_reader(f"{create} parquet_gpu('{LIVE}')", "SELECT * FROM t"),
        "call": lambda: sql_reader(f"{SELECT} LIMIT 0", SELECT),
        "query": lambda: sql_reader(f"{create} parquet_gpu_query({SELECT})", "SELECT * FROM t"),
        "arrow": lambda: arrow_values,
    }
    if "device" in READERS:
        readers["arrow-device"] = lambda: device_values
    for reader, set_up in readers.items():
        for name, change in CHANGES.items():
            restore()
            values = set_up()
            scan = values()
            seen = [next(scan)]
            change()
            print(f"{reader}-{name}-during", outcome(lambda scan=scan: scan, seen), sep="\n")
            print(f"{reader}-{name}-after", outcome(values, []), sep="\n")
    for module, argument in {"parquet_gpu": f"'{LIVE}'", "parquet_gpu_query": SELECT}.items():
        print(f"dropped-{module}", drop(module, argument), sep="\n")
