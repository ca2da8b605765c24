"""Computes on device batches where they lie: with CuPy on a GPU, else the same code with numpy.
arrow_device.test has the answers."""

import ctypes
import datetime
import decimal
import os
import random

import fsst_writer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from arrow_c import DeviceStream, Stream
from arrow_device import GpuMemory, memory_of, read_batch

# CuPy's plain reductions compile much sooner than those from CUB.
os.environ.setdefault("CUPY_ACCELERATORS", "")

ROWS = 3000
CUDA_MEMORY_TYPE_DEVICE = 2


def strings(rows, seed=1):
    pick = random.Random(seed)
    words = ["", "a", "é", "http://", "example", "/", "0123456789abcdef"]
    cells = ("".join(pick.choices(words, k=pick.randrange(5))) for _ in range(rows))
    return [cell if pick.random() < 0.9 else None for cell in cells]


def make_rows(rows):
    pick = random.Random(2)
    numbers = [pick.randrange(-(2**30), 2**30) if i % 5 else None for i in range(rows)]
    lists = [numbers[i : i + i % 4] if i % 11 else None for i in range(rows)]
    texts = strings(rows)
    return pa.table({"number": numbers, "plain": texts, "coded": texts, "list": lists})


def write(table, path, **options):
    pq.write_table(table, path, use_dictionary=["number", "coded"], **options)
    return path


def write_fsst(texts, path, **options):
    cells = [None if text is None else text.encode() for text in texts]
    fsst_writer.write_table(path, {"plain": cells}, **options)
    return path


class Column:
    """An ArrowArray's buffers in place. Only totals are brought to the host."""

    def __init__(self, array, memory):
        self.array, self.memory, self.xp = array, memory, memory.module
        self.slots = array.offset + array.length

    def buffer(self, index, count, dtype):
        return self.memory.view(self.array.buffers[index], count, dtype)

    def valid(self):
        if not self.array.buffers[0]:
            return self.xp.ones(self.array.length, np.int64)
        slots = self.xp.arange(self.array.offset, self.slots, dtype=np.int64)
        bitmap = self.buffer(0, (self.slots + 7) // 8, np.uint8).astype(np.int64)
        return (bitmap[slots >> 3] >> (slots & 7)) & 1

    def offsets(self):
        return self.buffer(1, self.slots + 1, np.int32)[self.array.offset :].astype(np.int64)

    def total(self, values):
        """Over the valid rows, each weighted by its place, so that order counts."""
        places = self.xp.arange(1, self.array.length + 1, dtype=np.int64)
        return int((values * self.valid() * places).sum())

    def numbers(self):
        return self.total(self.buffer(1, self.slots, np.int64)[self.array.offset :])

    def lengths(self):
        offsets = self.offsets()
        return self.total(offsets[1:] - offsets[:-1])

    def checksum(self):
        """Of each string's bytes, the first of them counting once, the second twice, and so on."""
        offsets = self.offsets()
        size = int(offsets[-1])
        text = self.buffer(2, size, np.uint8).astype(np.int64)

        def each_string(values):
            sums = self.xp.zeros(size + 1, np.int64)
            sums[1:] = values.cumsum()
            return sums[offsets[1:]] - sums[offsets[:-1]]

        places = self.xp.arange(1, size + 1, dtype=np.int64)
        return self.total(each_string(text * places) - each_string(text) * offsets[:-1])

    def elements(self):
        return Column(self.array.child(0), self.memory).numbers()


def _total(values):
    return sum(place * (value or 0) for place, value in enumerate(values, 1))


EXPECTED = {
    Column.numbers: lambda array: _total(array.to_pylist()),
    Column.lengths: lambda array: _total(
        (pc.list_value_length if pa.types.is_list(array.type) else pc.binary_length)(
            array
        ).to_pylist()
    ),
    Column.checksum: lambda array: _total(_total((s or "").encode()) for s in array.to_pylist()),
    Column.elements: lambda array: _total(array.flatten().to_pylist()),
}


def addresses(array):
    yield from filter(None, array.buffers[: array.n_buffers] if array.n_buffers else [])
    for index in range(array.n_children):
        yield from addresses(array.child(index))


class Cases:
    """Each case_ method gives a line of words."""

    def __init__(self, extension, device):
        self.extension, self.device = extension, device
        self.rows = make_rows(ROWS)
        self.held = []
        os.mkdir("rows")
        for part in range(3):
            rows = self.rows.slice(part * ROWS // 3, ROWS // 3)
            write(rows, f"rows/{part}.parquet", row_group_size=333)

    def read(self, path, kind=DeviceStream, device=None):
        """The batches, once their stream is gone. Its other results are kept as attributes."""
        stream = kind.open(self.extension, path, f"device={device or self.device}")
        self.schema, batches = stream.schema(), stream.batches()
        self.stats = stream.stats(self.extension)
        self.device_type = getattr(stream, "device_type", None)
        stream.close()
        self.held += batches
        return batches

    def compare(self, batches, rows, name, *measures):
        """For each measure, how many rows lie in batches that give pyarrow's figure."""
        index = self.schema.get_field_index(name)
        for measure in measures:
            first = right = 0
            for batch in batches:
                column = Column(batch.array.child(index), memory_of(batch))
                expected = EXPECTED[measure](rows[name].slice(first, column.array.length).chunk(0))
                assert expected != 0
                right += column.array.length * (measure(column) == expected)
                first += column.array.length
            yield right

    def case_numbers(self):
        return self.compare(self.read("rows"), self.rows, "number", Column.numbers)

    def case_strings(self):
        batches = self.read("rows")
        for name in ("plain", "coded"):
            yield from self.compare(batches, self.rows, name, Column.lengths, Column.checksum)

    def case_lists(self):
        return self.compare(self.read("rows"), self.rows, "list", Column.lengths, Column.elements)

    def case_fsst(self):
        path = write_fsst(self.rows["plain"].to_pylist(), "fsst.parquet", page_rows=700)
        return self.compare(self.read(path), self.rows, "plain", Column.lengths, Column.checksum)

    def case_types(self):
        """Those that need more than a copy of their stored values, too."""
        kinds = {
            pa.bool_(): True,
            pa.int8(): -5,
            pa.uint16(): 65535,
            pa.float16(): np.float16(1.5),
            pa.float64(): 0.1,
            pa.decimal128(9, 2): decimal.Decimal("-1.25"),
            pa.decimal256(50, 2): decimal.Decimal("-1.25"),
            pa.date32(): datetime.date(1960, 1, 2),
            pa.timestamp("us", "UTC"): 12345,
            pa.binary(3): b"abc",
            pa.uuid(): bytes(range(16)),
            pa.null(): None,
            pa.map_(pa.string(), pa.int32()): [("a", 1), ("b", None)],
            pa.struct({"a": pa.list_(pa.bool_()), "b": pa.string()}): {"a": [False, None, True]},
        }
        columns = {str(kind): pa.array([v, None, v] * 11, kind) for kind, v in kinds.items()}
        pq.write_table(pa.table(columns), "types.parquet")
        batches = self.read("types.parquet")
        table = pa.Table.from_batches([read_batch(batch, self.schema) for batch in batches])
        table.validate(full=True)
        expected = pq.read_table("types.parquet")
        yield len(table)
        yield from (name for name in columns if not table[name].equals(expected[name]))

    def fields(self, device):
        found = set()
        for batch in self.read("rows", device=device):
            event = batch.sync_event and ctypes.c_void_p.from_address(batch.sync_event).value
            found.add((batch.device_type, batch.device_id, bool(event), *batch.reserved))
        (fields,) = found
        return self.device_type, *fields

    def case_fields(self):
        return self.fields(self.device)

    def case_fields_on_cpu(self):
        return self.fields("cpu")

    def case_memory(self):
        """On a GPU, every buffer is that device's own memory."""
        found = set()
        for batch in self.read("rows"):
            memory = memory_of(batch)
            for address in addresses(batch.array):
                assert address % 8 == 0
                if not isinstance(memory, GpuMemory):
                    found.add("heap")
                    continue
                facts = memory.module.cuda.runtime.pointerGetAttributes(address)
                is_own = (facts.type, facts.device) == (CUDA_MEMORY_TYPE_DEVICE, batch.device_id)
                found.add("device" if is_own else f"type-{facts.type}-on-{facts.device}")
        return sorted(found)

    def work(self, path, kind=DeviceStream):
        assert len(self.read(path, kind)) == 1 and self.stats["host_pages"] == 0
        assert self.stats["copies"] and self.stats["waits"]
        return [self.stats[name] for name in ("copies", "waits", "bytes_copied_back")]

    def gpu_case_no_copy_out(self):
        """Only the host stream copies the arrays back. The other fetches descriptors alone."""
        table = pa.table({"plain": ["x" * 200, None] * 1000, "coded": ["y" * 200] * 2000})
        path = write(table, "long.parquet")
        self.work(path, Stream)
        yield self.stats["bytes_copied_back"] > table["plain"].nbytes
        self.work(path)
        yield self.stats["bytes_copied_back"] < 4 * len(table)  # not even one column's offsets

    def growth(self, few, many):
        before, after = self.work(few), self.work(many)
        return [a - b for a, b in zip(after, before, strict=True)]

    def gpu_case_work_for_more_rows(self):
        return self.growth(write(make_rows(30), "few.parquet"), write(self.rows, "many.parquet"))

    def gpu_case_fsst_work_for_more_rows(self):
        few = write_fsst(strings(30), "few.parquet")
        return self.growth(few, write_fsst(strings(ROWS), "many.parquet"))

    def gpu_case_fsst_work_over_plain(self):
        plain = write(self.rows.select(["plain"]), "plain.parquet", compression="none")
        return self.growth(plain, write_fsst(strings(ROWS), "fsst.parquet", page_rows=300))[:2]


def main(extension, device):
    cases = Cases(extension, device)
    for name in vars(Cases):
        if name.startswith(("case_", f"{device}_case_")):
            print(name.partition("case_")[2].replace("_", "-"), end="\t", flush=True)
            try:
                print(*getattr(cases, name)(), flush=True)
            except Exception as error:
                print(repr(error), flush=True)
            while cases.held:
                cases.held.pop().close()
