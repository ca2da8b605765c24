"""What a consumer may do with the structures of an Arrow stream. ownership.test has the answers.

ownership_cases.main(extension, "host" or "device", "cpu" or "gpu", file_count)
"""

import ctypes
import errno
import gc
import json
import os
import random
import resource
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
from arrow_c import DeviceStream, Stream, array_of, garbage
from arrow_device import memory_of, read_array, read_batch

FILES, ROWS = 4, 100

# So little that the files are decoded in several goes, and their batches do not all share memory.
os.environ |= {"PARQUET_GPU_HOST_MEMORY": "1MB", "PARQUET_GPU_GPU_MEMORY": "4MB"}


def make_rows(first, count):
    ids = range(first, first + count)
    events = [[{"n": i + k, "tag": f"t{i + k}"} for k in range(i % 3)] for i in ids]
    names = [f"name {i}" if i % 7 else None for i in ids]
    padding = [f"{i:05}" * 100 for i in ids]
    return pa.table({"id": ids, "name": names, "events": events, "padding": padding})


def write_folder(name, first=0):
    os.makedirs(name, exist_ok=True)
    for number in range(FILES):
        rows = make_rows(first + number * ROWS, ROWS)
        options = {"compression": "none", "use_dictionary": ["name"], "write_page_checksum": True}
        pq.write_table(rows, f"{name}/{number}.parquet", **options)
    return name


def release(batches):
    for batch in batches:
        batch.close()


def failure(function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno], error.strerror
    raise AssertionError("it did not fail")


class Cases:
    """Each case_ method gives a line of words."""

    def __init__(self, extension, kind, device, file_count):
        self.extension, self.device, self.file_count = extension, device, file_count
        self.kind = {"host": Stream, "device": DeviceStream}[kind]
        self.expected = pq.ParquetFile(f"{write_folder('good')}/0.parquet").schema_arrow
        self.rows = pa.concat_tables(pq.read_table(f"good/{n}.parquet") for n in range(FILES))
        write_folder("other", 5000)

    def open(self, path="good"):
        return self.kind.open(self.extension, path, f"device={self.device}")

    def take_all(self, path="good"):
        stream = self.open(path)
        batches = stream.batches()
        stream.close()
        return batches

    def overwrite(self):
        """A pooled buffer that was given back too early now holds other rows."""
        release(self.take_all("other"))

    def holds(self, batches, first=0):
        """How many rows they have, if those are the right ones."""
        table = pa.Table.from_batches([read_batch(b, self.expected) for b in batches])
        table.validate(full=True)
        assert table.equals(self.rows.slice(first, len(table))), "wrong rows"
        return len(table)

    def case_batches(self):
        stream = self.open()
        batches = stream.batches()
        yield from (len(batches), stream.stats(self.extension)["batches"] > 1)
        release([*batches, stream])

    def case_outlive(self):
        batches = self.take_all(write_folder("gone"))
        for file in Path("gone").iterdir():
            os.truncate(file, 0)
        shutil.rmtree("gone")
        self.overwrite()
        yield self.holds(batches)
        release(batches)

    def case_any_order(self):
        for order in ([0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2]):
            batches = self.take_all()
            assert len(batches) == FILES
            release(batches[i] for i in order[:2])
            self.overwrite()
            for i in order[2:]:
                yield self.holds([batches[i]], i * ROWS)
                batches[i].close()

    def case_threads(self):
        """Batches, their children and a stream at work are all released at once."""
        stream = self.open()
        batches = [*self.take_all(), stream.next(), stream.next()]
        kept = stream.next()
        children = [array_of(batch).child(i).moved() for batch in batches for i in (1, 2)]
        things = [stream, stream.c_schema(), *batches, *children]
        random.Random(1).shuffle(things)
        barrier = threading.Barrier(len(things))

        def close(thing):
            barrier.wait()
            thing.close()

        with ThreadPoolExecutor(len(things)) as pool:
            list(pool.map(close, things))
        self.overwrite()
        yield self.holds([kept], 2 * ROWS)
        kept.close()

    def case_thread_for_each_call(self):
        def elsewhere(function):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(function).result()

        stream = elsewhere(self.open)
        batches = list(iter(lambda: elsewhere(stream.next), None))
        elsewhere(stream.close)
        yield self.holds(batches)
        release(batches)

    def case_moved_stream(self):
        stream = self.open()
        batches = [stream.next()]
        moved = stream.moved()
        batches += moved.batches()
        moved.close()
        arrays = [array_of(batch).moved() for batch in batches[1:]]
        release(arrays)
        yield self.holds(batches[:1])
        batches[0].close()

    def case_child_array(self):
        batches = self.take_all()
        memory = memory_of(batches[0])
        names = array_of(batches[0]).child(1).moved()
        events = array_of(batches[0]).child(2).moved()
        release(batches)
        tags = events.child(0).child(1).moved()
        events.close()
        self.overwrite()
        rows = self.rows.slice(0, ROWS).to_batches()[0]
        yield read_array(names, pa.string(), memory).equals(rows["name"])
        names.close()
        self.overwrite()
        yield read_array(tags, pa.string(), memory).equals(rows["events"].flatten().field("tag"))
        tags.close()

    def case_child_schema(self):
        stream = self.open()
        schema = stream.c_schema()
        stream.close()
        name, events = schema.child(1).moved(), schema.child(2).moved()
        schema.close()
        tag = events.child(0).child(1).moved()
        events.close()
        self.overwrite()
        for child in (name, tag):
            field = pa.Field._import_from_c(ctypes.addressof(child))
            yield f"{field.name}:{field.type}"

    def case_schema_twice(self):
        stream = self.open()
        first, second = stream.c_schema(), stream.c_schema()
        first.close()
        release(stream.batches())
        yield stream.schema().equals(self.expected)
        stream.close()
        yield pa.Schema._import_from_c(ctypes.addressof(second)).equals(self.expected)

    def case_early_release(self):
        self.open().close()
        for count in (1, 2, FILES):
            stream = self.open()
            batches = [stream.next() for _ in range(count)]
            stream.close()
            self.overwrite()
            yield self.holds(batches)
            release(batches)

    def case_after_the_end(self):
        stream = self.open()
        batches = stream.batches()
        yield from (stream.next(), stream.next(), self.holds(batches))
        release([*batches, stream])

    def case_after_an_error(self):
        file = Path(write_folder("damaged"), "3.parquet")
        chunk = pq.read_metadata(file).row_group(0).column(0)
        data = bytearray(file.read_bytes())
        data[chunk.data_page_offset + chunk.total_compressed_size - 1] ^= 1
        file.write_bytes(data)
        stream = self.open("damaged")
        batches = []
        first = failure(batches.extend, iter(stream.next, None))
        yield failure(stream.next) == first and stream.last_error().decode() == first[1]
        stream.close()
        self.overwrite()
        yield from (0 < self.holds(batches) < FILES * ROWS, *first)
        release(batches)

    def refusal(self, path, options, error, size):
        stream = garbage(self.kind)
        code = self.kind.open_function(self.extension)(
            path, options, ctypes.byref(stream), error, size
        )
        assert not stream.release
        return errno.errorcode[code]

    def case_error_buffer(self):
        code, message = failure(self.open, "absent.parquet")
        yield from (code, "absent.parquet" in message)
        for size in (0, 100):
            assert self.refusal(b"absent.parquet", None, None, size) == code
        for size in (0, 1, 2, 9):
            error = ctypes.create_string_buffer(b"#" * 16, 16)
            assert self.refusal(b"absent.parquet", None, error, size) == code
            cut = message.encode()[: size - 1] + b"\0" if size else b""
            yield error.raw == cut.ljust(16, b"#")

    def case_bad_arguments(self):
        for path, options, word in ((None, None, b"path"), (b"good", b"colour=red", b"colour")):
            error = ctypes.create_string_buffer(500)
            yield from (self.refusal(path, options, error, len(error)), word in error.value)

    def case_no_options(self):
        stream = garbage(self.kind)
        with mock.patch.dict(os.environ, PARQUET_GPU_DEVICE=self.device):
            function = self.kind.open_function(self.extension)
            yield function(b"good", None, ctypes.byref(stream), None, 0)
        batches = stream.batches()
        yield from (self.holds(batches), stream.stats(self.extension)["device"])
        release([stream, *batches])

    def case_many_files(self):
        """A batch keeps no file open."""
        shutil.rmtree("many", ignore_errors=True)
        os.mkdir("many")
        pq.write_table(pa.table({"v": [7, 8]}), "one.parquet", compression="none")
        for number in range(self.file_count):
            os.link("one.parquet", f"many/{number}.parquet")
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        in_use = len(os.listdir("/proc/self/fd"))
        resource.setrlimit(resource.RLIMIT_NOFILE, (in_use + 100, limits[1]))
        try:
            batches = self.take_all("many")
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        schema = pq.read_schema("one.parquet")
        yield sum(sum(read_batch(batch, schema)["v"].to_pylist()) for batch in batches)
        release(batches)

    def case_over_budget(self):
        """Held batches are six times the budgets, and a second stream runs beside them."""
        table = pa.table({"s": [f"{i:04}" * 500 for i in range(3000)]})
        pq.write_table(table, "large.parquet", row_group_size=100, compression="none")
        with mock.patch.dict(os.environ, PARQUET_GPU_GPU_MEMORY="1MB"):
            stream = self.open("large.parquet")
            batches = stream.batches()
            others = self.take_all()
        yield len(batches) > 5
        yield pa.Table.from_batches([read_batch(b, table.schema) for b in batches]).equals(table)
        yield self.holds(others)
        release([stream, *batches, *others])

    def leaked(self, allocated):
        """The least that any of several rounds adds to the heap, since a cache grows only once."""
        growth = []
        for _ in range(4):
            gc.collect()
            before = allocated()
            stream = self.open()
            schema, batch = stream.c_schema(), stream.next()
            children = [schema.child(2).moved(), array_of(batch).child(2).moved()]
            release([stream, schema, batch, *children])
            stream = self.open("damaged")
            failure(release, iter(stream.next, None))
            stream.close()
            failure(self.open, "absent.parquet")
            gc.collect()
            growth.append(allocated() - before)
        return max(0, min(growth))


def watch_released_memory(extension, kind, device):
    """Released batches go back to their pool, which keeps them for a second and then frees them."""
    if not hasattr(sqlite3.Connection, "enable_load_extension"):
        print("no-sqlite")
        return
    os.environ.pop("PARQUET_GPU_POOL", None)
    os.environ |= {"PARQUET_GPU_HOST_MEMORY": "256MB", "PARQUET_GPU_GPU_MEMORY": "256MB"}

    def held():
        """An open connection would itself keep the buffers."""
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.enable_load_extension(True)
            connection.load_extension(extension)
            (info,) = connection.execute("SELECT parquet_gpu_info()").fetchone()
        memory = json.loads(info)["memory"]
        return memory["host_held"] + memory["gpu_held"]

    batches = Cases(extension, kind, device, 0).take_all()
    before = held()
    start = time.monotonic()
    release(batches)
    # Looking twice shows that closing a connection does not free them. A slow machine may be late.
    for word in ("returned", "kept"):
        print(word, held() > before or time.monotonic() - start >= 1, end=" ")
    for _ in range(600):
        if held() == 0:
            break
        time.sleep(0.1)
    print("left", held())


def main(extension, kind, device, file_count):
    cases = Cases(extension, kind, device, int(file_count))
    for name in vars(Cases):
        if name.startswith("case_"):
            print(name.removeprefix("case_").replace("_", "-"), end="\t", flush=True)
            try:
                print(*getattr(cases, name)(), flush=True)
            except Exception as error:
                print(repr(error), flush=True)
    # AddressSanitizer counts the heap exactly. Its own leak check would report Python's.
    if allocated := getattr(ctypes.CDLL(None), "__sanitizer_get_current_allocated_bytes", None):
        allocated.restype = ctypes.c_size_t
        print("leaked", cases.leaked(allocated), sep="\t")
