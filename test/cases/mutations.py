"""The steps of mutations.test: seeded damage to valid files, read on a device and on the CPU."""

import itertools
import json
import random
import sqlite3
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import thrift_compact as thrift
from arrow_c import DeviceStream
from arrow_device import read_batch

ROWS = 300
WAYS = ("scan", "filter", "query", "stream")
EDGES = [b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff" * 5, bytes(8), b"\xfe\xff\xff\xff\x0f"]


def write_sound_files():
    from sound_files import sound_files

    Path("sound").mkdir()
    for name, data in sound_files(ROWS):
        Path("sound", name).write_bytes(data)


def regions(data):
    """The ranges of the pages' bodies, of their headers, and of all that follows the pages."""
    footer = thrift.Reader(data, len(data) - 8 - int.from_bytes(data[-8:-4], "little")).struct()
    end = 4 + sum(chunk[3][1][7][1] for group in footer[4][1][1] for chunk in group[1][1][1])
    bodies, headers = [], []
    reader = thrift.Reader(data, 4)
    while (start := reader.position) < end:
        size = reader.struct()[3][1]
        headers.append(range(start, reader.position))
        bodies.append(range(reader.position, reader.position + size))
        reader.position += size
    return [body for body in bodies if body], headers, [range(end, len(data))]


def mutate(sound, rng):
    data = bytearray(sound)
    region = rng.choice(rng.choices(regions(sound), [85, 10, 5])[0])
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.choice(region[:24] if rng.random() < 0.3 else region)  # counts and widths lead
        source = rng.choice(region)
        flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
        changes = [flipped, flipped, rng.randbytes(1), rng.choice(EDGES), data[source : source + 9]]
        change = rng.choice(changes)[: region.stop - at]
        data[at : at + len(change)] = change
    return data


def cells(array):
    """An Arrow array's values, as their bytes: damage makes dates and text that Python refuses."""
    kind = array.type
    valid = array.is_valid().to_pylist()
    if pa.types.is_struct(kind):
        values = zip(*map(cells, array.flatten()), strict=True) if kind.num_fields else valid
    elif kind.num_fields:
        items = cells(array.values)
        values = [items[start:end] for start, end in itertools.pairwise(array.offsets.to_pylist())]
    elif pa.types.is_null(kind) or pa.types.is_boolean(kind):
        values = array.to_pylist()
    elif kind.num_buffers == 3:
        is_large = kind in (pa.large_string(), pa.large_binary())
        values = array.view(pa.large_binary() if is_large else pa.binary()).to_pylist()
    else:
        values = array.view(pa.binary(kind.bit_width // 8)).to_pylist()
    return [value if present else None for value, present in zip(values, valid, strict=True)]


class Reader:
    def __init__(self, extension):
        self.extension = extension
        self.db = sqlite3.connect(":memory:", isolation_level=None)
        self.db.enable_load_extension(True)
        self.db.load_extension(extension)
        self.db.text_factory = bytes
        self.stats = {}

    def ask(self, sql, *parameters):
        return self.db.execute(sql, parameters).fetchall()

    def select(self, path, options, sql):
        self.ask("DROP TABLE IF EXISTS temp.t")
        self.ask(f"CREATE VIRTUAL TABLE temp.t USING parquet_gpu('{path}', {options})")
        return self.ask(sql)

    def scan(self, path, options):
        return self.select(path, options, "SELECT * FROM t")

    def filter(self, path, options):
        """One bound leaves out some numbers, and the other some strings."""
        sql = "SELECT * FROM t WHERE c0 > 0 AND c0 < x'6162' AND rowid > 20"
        return self.select(path, options, sql)

    def query(self, path, options):
        sql = f"SELECT c0, count(*) AS n, count(c1) AS m FROM ''{path}'' GROUP BY c0"
        return self.ask(f"SELECT * FROM parquet_gpu_query('{sql}', '{options}') ORDER BY 1")

    def stream(self, path, options):
        stream = DeviceStream.open(self.extension, path, options)
        rows = []
        try:
            schema = stream.schema()
            for batch in iter(stream.next, None):
                try:
                    rows += zip(*map(cells, read_batch(batch, schema).columns), strict=True)
                finally:
                    batch.close()
            self.stats = stream.stats(self.extension)
        finally:
            stream.close()
        return rows

    def verdict(self, way, path, device):
        """The rows, or the message."""
        try:
            rows = getattr(self, way)(path, f"checksums=no, device={device}")
        except (sqlite3.Error, OSError) as error:
            return str(error)
        except UnicodeDecodeError as error:  # a damaged name, in a message or in a schema
            return repr(error.object)
        if way != "stream":
            self.stats = json.loads(self.ask("SELECT parquet_gpu_stats()")[0][0])
        return rows


def work(extension, device, first, step, count):
    """Prints a line for each mutation before it is read, and one after."""
    reader = Reader(extension)
    sound = sorted(Path("sound").iterdir())
    for number in range(int(first), int(count), int(step)):
        rng = random.Random(number)
        source, way = rng.choice(sound), WAYS[number % len(WAYS)]
        path = Path(f"{number}-{source.name}.parquet")
        path.write_bytes(mutate(source.read_bytes(), rng))
        is_cut = source.name.startswith("cut-")
        for setting in ("host_memory", "gpu_memory"):
            reader.ask("SELECT parquet_gpu_config(?, ?)", setting, "1MB" if is_cut else "256MB")
        print("reading", way, path, flush=True)
        expected, found = (reader.verdict(way, path, each) for each in ("cpu", device))
        if is_cut and isinstance(found, str) and isinstance(expected, str):
            expected = found  # batches end at other rows, and so meet another fault first
        if found != expected:
            print("fault", way, path, ascii(found)[:200], "but on the CPU", ascii(expected)[:200])
        elif not isinstance(found, str) and reader.stats["host_pages"] and device == "gpu":
            print("fault", way, path, "was decoded on the host")
        else:
            print(f"{way}-{'errors' if isinstance(found, str) else 'rows'}")
            path.unlink()

    print("reading a sound file", flush=True)
    info = json.loads(reader.ask("SELECT parquet_gpu_info()")[0][0]) if device == "gpu" else None
    assert not info or info["gpu"], info
    found = reader.verdict("scan", sound[0], device)
    assert len(found) == ROWS and found == reader.verdict("scan", sound[0], "cpu"), found
    reader.db.close()
    print("survivors")


def main(extension, device, count, processes):
    """Prints how often each outcome came about, and then a line for each fault."""
    workers = []
    for first in range(int(processes)):
        with open(f"worker-{first}.log", "w") as log:
            command = [sys.executable, __file__, extension, device, str(first), processes, count]
            workers.append(subprocess.Popen(command, stdout=log, stderr=log))
    counts, faults = Counter(), []
    for first, worker in enumerate(workers):
        status = worker.wait()
        lines = Path(f"worker-{first}.log").read_text(errors="replace").splitlines()
        counts.update(line for line in lines if line.startswith((*WAYS, "survivors")))
        faults += [line for line in lines if line.startswith("fault")]
        if status != 0:
            last = max((i for i, line in enumerate(lines) if line.startswith("reading")), default=0)
            faults += [f"a process ended with {status}:", *lines[last : last + 40]]
    print(*itertools.chain(*sorted(counts.items())))
    print(*faults[:100], sep="\n", end="")


if __name__ == "__main__":
    work(*sys.argv[1:])
