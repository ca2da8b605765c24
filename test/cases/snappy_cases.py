"""The files of snappy.test: Snappy streams built element by element.

A stream is a varint, the size of its output, then elements. A tag's low two bits give the kind:
0 is a literal, whose length may take 1 to 4 more bytes; 1, 2 and 3 copy earlier output, with an
offset of 11 bits, 2 bytes and 4 bytes. Each stream here is one page that holds one BLOB.
"""

import random
from collections.abc import Callable, Iterator

import parquet_bytes as pb
import pyarrow as pa
from damage_cases import COMPRESSION, DAMAGED
from expected import Cases
from thrift_compact import varint

COLUMN = pb.leaf("a", pb.BYTE_ARRAY)
rng = random.Random(1)


def literal_element(
    data: bytes, length_bytes: int | None = None, length: int | None = None
) -> bytes:
    """`length_bytes` is by default the fewest that will do; `length` overrides the true one."""
    stored = (len(data) if length is None else length) - 1
    if length_bytes is None:
        length_bytes = 0 if stored < 60 else (stored.bit_length() + 7) // 8
    if length_bytes == 0:
        return bytes([stored << 2]) + data
    return bytes([59 + length_bytes << 2]) + stored.to_bytes(length_bytes, "little") + data


def copy_element(offset: int, length: int, offset_bytes: int) -> bytes:
    if offset_bytes == 1:
        return bytes([offset >> 8 << 5 | length - 4 << 2 | 1, offset & 255])
    kind = 2 if offset_bytes == 2 else 3
    return bytes([length - 1 << 2 | kind]) + offset.to_bytes(offset_bytes, "little")


class Stream:
    """The elements of a value, and what they give. The literal of its length is added last."""

    def __init__(self) -> None:
        self.elements = bytearray()
        self.value = bytearray()

    def literal(self, length: int, length_bytes: int | None = None) -> "Stream":
        data = rng.randbytes(length)
        self.elements += literal_element(data, length_bytes)
        self.value += data
        return self

    def copy(self, offset: int, length: int, offset_bytes: int = 2) -> "Stream":
        self.elements += copy_element(offset, length, offset_bytes)
        start = len(self.value) - offset
        self.value += (self.value[start : start + length] * -(-length // offset))[:length]
        return self

    def random_element(self, copy_rate: float, reach: int, longest_literal: int) -> "Stream":
        if not self.value or rng.random() >= copy_rate:
            length = rng.randint(1, longest_literal)
            return self.literal(length, rng.choice([None] * 6 + [2, 3, 4]))
        offset_bytes = rng.choice([1, 1, 2, 2, 4])
        offset = rng.randint(
            1, min(len(self.value), reach, {1: 2047, 2: 65535}.get(offset_bytes, reach))
        )
        length = rng.randint(4, 11) if offset_bytes == 1 else rng.randint(1, rng.choice([8, 64]))
        return self.copy(offset, length, offset_bytes)

    def short_elements(self, count: int, longest: int) -> "Stream":
        """Such as a compressor writes: no long header, and no copy that overlaps itself."""
        for _ in range(count):
            length = rng.randint(1, longest)
            if length > len(self.value) or rng.random() < 0.4:
                self.literal(length)
                continue
            offset = rng.randint(length, min(len(self.value), rng.choice([40, 2047, 65535])))
            self.copy(offset, length, 1 if 4 <= length <= 11 and offset < 2048 else 2)
        return self

    def stored(self, size: int | None = None) -> bytes:
        """`size` overrides the length of the value."""
        size = len(self.value) if size is None else size
        return varint(size + 4) + literal_element(size.to_bytes(4, "little")) + self.elements

    def page(self) -> pb.Page:
        return pb.data_page(pb.prefixed(bytes(self.value)), 1, stored=self.stored())


def literals() -> Iterator[Stream]:
    yield Stream()
    for length_bytes in range(5):
        stream = Stream()
        for length in range(1, 61):
            stream.literal(length, length_bytes)
        yield stream
    for length in (61, 255, 256, 257, 4095, 4096, 4097, 65536, 65537):
        yield Stream().literal(length)
    yield Stream().literal(3).literal(70001, 4).literal(1)
    stream = Stream()
    for _ in range(5000):
        stream.literal(1)
    yield stream


def copies() -> Iterator[Stream]:
    for offset_bytes, lengths in ((1, range(4, 12)), (2, range(1, 65)), (4, range(1, 65))):
        stream = Stream().literal(2100)
        for length in lengths:
            for offset in (64, 255, 256, 257, 2047):
                stream.copy(offset, length, offset_bytes)
        yield stream
    yield Stream().literal(9).copy(9, 9)


def far_copies() -> Iterator[Stream]:
    """Compressors stay within 64 KB, but the format does not."""
    stream = Stream().literal(140_000)
    for power in range(11, 18):
        for offset in (2**power - 1, 2**power, 2**power + 1):
            stream.copy(offset, 64, 2 if offset < 65536 else 4).literal(1).copy(offset, 3, 4)
    yield stream.copy(len(stream.value), 64, 4)


def overlapping_copies() -> Iterator[Stream]:
    for offset in [*range(1, 18), 31, 32, 33, 63]:
        stream = Stream()
        for length in range(offset, 65):
            stream.literal(offset).copy(offset, length, rng.choice([2, 4]))
        for length in range(4, 12):
            stream.literal(offset).copy(offset, length, 1)
        yield stream


def copy_chains() -> Iterator[Stream]:
    """Each copy reads what the one before it wrote."""
    for offset, length in (
        (1, 1),
        (1, 64),
        (2, 1),
        (3, 64),
        (4, 4),
        (5, 4),
        (8, 64),
        (64, 64),
        (65, 64),
    ):
        stream = Stream().literal(offset)
        for _ in range(1500 if length < 64 else 300):
            stream.copy(offset, length, 1 if length == 4 else 2)
        yield stream
    stream = Stream().literal(8)
    for _ in range(1500):
        stream.literal(1).copy(7, 7, 1)
    yield stream


_KINDS: list[Callable[[Stream], Stream]] = [
    lambda stream: stream.literal(5),
    lambda stream: stream.literal(5, 1),
    lambda stream: stream.literal(5, 2),
    lambda stream: stream.literal(5, 3),
    lambda stream: stream.literal(5, 4),
    lambda stream: stream.copy(2, 7, 1),
    lambda stream: stream.copy(2, 7, 2),
    lambda stream: stream.copy(2, 7, 4),
]


def edges_of_16_bytes() -> Iterator[Stream]:
    """Each kind of element at each alignment, as the last of its stream and before another."""
    for kind in _KINDS:
        for shift in range(16):
            stream = Stream().literal(2 + shift)
            yield kind(stream) if shift % 2 else kind(kind(stream).literal(14 - shift % 3))


def edges_of_4_kb() -> Iterator[Stream]:
    """Each kind of element starts 0 to 5 bytes before a multiple of 4 KB of input, reached by a
    long literal or by short ones. The first edge is counted from each possible origin: the start
    of the stream, the end of its preamble, or up to 15 bytes earlier."""
    for origin in range(-2, 16, 6):
        for long_literals in (True, False):
            stream = Stream()
            places = [(kind, before) for kind in _KINDS[2:] for before in range(6)]
            for edge, (kind, before) in enumerate(places, 1):
                # Eight bytes come before the elements: the preamble, and the value's length.
                target = edge * 4096 - before - origin - 8
                while not long_literals and target - len(stream.elements) > 100:
                    stream.literal(rng.randint(20, 60))
                kind(stream.literal(target - len(stream.elements) - 3, 2))
            yield stream


def random_elements() -> Iterator[Stream]:
    for copy_rate in (0.2, 0.6, 0.97):
        for reach in (4, 100, 1 << 20):
            for longest_literal in (3, 300):
                stream = Stream()
                size = rng.randint(1, 30000)
                while len(stream.value) < size:
                    stream.random_element(copy_rate, reach, longest_literal)
                yield stream


def windows() -> Iterator[Stream]:
    """The CPU may take 16 short elements at once, from 64 bytes. Each other kind of element comes
    after each number of them."""
    for longest in (1, 3, 11, 32):
        yield Stream().short_elements(6000, longest)
    yield Stream().literal(1).short_elements(60, 1).copy(1, 64).short_elements(400, 8)
    others: list[Callable[[Stream], Stream]] = [
        *_KINDS[1:],
        lambda stream: stream.literal(33),
        lambda stream: stream.copy(33, 33),
        lambda stream: stream.copy(31, 32),
    ]
    for other in others:
        stream = Stream().literal(40)
        for count in range(32, 70):
            other(stream.short_elements(count, 6))
        yield stream


def corrupt_streams() -> Iterator[tuple[str, bytes]]:
    """Streams for a page of 104 bytes, a value of 100."""

    def after(length: int, tail: bytes) -> bytes:
        return Stream().literal(length).stored(100) + tail

    whole = after(100, b"")
    yield "no-bytes", b""
    yield "preamble-alone", varint(104)
    yield "preamble-cut-off", b"\x80"
    yield "preamble-too-long", b"\xe8\x80\x80\x80\x80\x00" + whole[1:]
    yield "preamble-past-32-bits", varint(2**32 + 104) + whole[1:]
    yield "preamble-too-small", varint(103) + whole[1:]
    yield "preamble-too-large", varint(105) + whole[1:]
    yield "stream-of-another-size", Stream().literal(99).stored()
    yield "ends-early", after(99, b"")
    yield "element-after-the-end", after(100, literal_element(b"x"))
    yield "tag-after-the-end", after(100, b"\x01")
    yield "starts-with-a-copy", varint(104) + copy_element(1, 4, 1) + literal_element(bytes(100))
    yield "literal-past-input", whole[:-1]
    yield "literal-past-output", after(90, literal_element(bytes(11)))
    for length in (2**31, 2**32 - 5, 2**32 - 1):
        huge = literal_element(b"", 4, length)
        yield f"literal-of-{length}-bytes", after(90, huge + literal_element(bytes(10)))
    # The Snappy library takes this length for 0, so the stream is made short by that reading too.
    yield "literal-length-wraps", after(90, literal_element(b"", 4, 2**32))
    for count in (1, 2, 3, 4):
        yield (
            f"literal-length-{count}-cut-off",
            after(90, literal_element(bytes(10), count)[:count]),
        )
    for count in (1, 2, 4):
        yield f"copy-{count}-offset-0", after(90, copy_element(0, 10, count))
        yield f"copy-{count}-before-start", after(90, copy_element(95, 10, count))
        yield f"copy-{count}-past-output", after(90, copy_element(5, 11, count))
        yield f"copy-{count}-cut-off", after(90, copy_element(5, 10, count)[:-1])
    for offset in (2**16 + 5, 2**31 + 5, 2**32 - 1):
        yield f"copy-offset-{offset}", after(90, copy_element(offset, 10, 4))


def _expect_corrupt(cases: Cases, name: str, stored: bytes, size: int) -> None:
    try:
        codec = pa.Codec("snappy")
        accepted = stored.startswith(varint(size)) and codec.decompress(stored, size) is not None
    except (OSError, pa.ArrowException):
        accepted = False
    if accepted:
        raise AssertionError(f"{name}: the Snappy library accepts it")
    good = Stream().literal(20).copy(3, 30).page()
    bad = pb.data_page(bytes(size), 1, stored=stored)
    pb.write_column(f"{name}.parquet", COLUMN, [good, bad, good], pb.SNAPPY)
    # A copy of 3 bytes gives 64, and nothing gives more: a shorter stream is refused unread.
    too_short = DAMAGED + f"{len(stored)} bytes of SNAPPY cannot inflate to {size}"
    cause = too_short if len(stored) < 3 else COMPRESSION
    cases.expect_error(name, f'column "a", row group 0, page 1: {cause}')


def write_cases() -> None:
    families = [literals, copies, far_copies, overlapping_copies, copy_chains]
    families += [edges_of_16_bytes, edges_of_4_kb, random_elements, windows]
    with Cases() as cases:
        for family in families:
            name = family.__name__.replace("_", "-")
            rng.seed(name)
            streams = list(family())
            pb.write_column(f"{name}.parquet", COLUMN, [s.page() for s in streams], pb.SNAPPY)
            cases.expect_rows(name, {"a": [bytes(stream.value) for stream in streams]})

        # A copy may reach the very first byte of the page.
        stored = varint(12) + literal_element(b"\7\0\0\0") + copy_element(4, 8, 1)
        page = pb.data_page(bytes(12), 3, stored=stored)
        pb.write_column("copy-of-first-byte.parquet", pb.leaf("a", pb.INT32), [page], pb.SNAPPY)
        cases.expect_rows("copy-of-first-byte", {"a": [7, 7, 7]})

        for name, stored in corrupt_streams():
            _expect_corrupt(cases, name, stored, 104)

        # One bad element among thousands of good ones.
        for position in (0, 31, 32, 1000, 2999):
            stream = Stream().literal(4)
            for number in range(3000):
                stream.random_element(0.6, 500, 6)
                if number == position:
                    stream.elements += copy_element(len(stream.value) + 5, 4, 4)
                    stream.value += bytes(4)
            name = f"bad-copy-after-{position + 1}-elements"
            _expect_corrupt(cases, name, stream.stored(), len(stream.value) + 4)

        # The same among short elements, with offsets that are just wrong.
        for count in range(20, 38):
            stream = Stream().short_elements(count, 4)
            offset = len(stream.value) + 5 if count % 3 else 0
            stream.elements += copy_element(offset, 4, 1 + count % 2)
            stream.value += bytes(4)
            stored, size = stream.short_elements(400, 4).stored(), len(stream.value) + 4
            _expect_corrupt(cases, f"bad-copy-after-{count}-short-elements", stored, size)
        stream = Stream().short_elements(2000, 32)
        _expect_corrupt(cases, "short-elements-past-output", stream.stored(9996), 10000)
