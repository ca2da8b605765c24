"""The files of zstd.test: real writers' frames, and frames built from RFC 8878, valid and not."""

import random
import struct
from collections.abc import Iterator, Sequence

import numpy as np
import parquet_bytes as pb
import pyarrow as pa
import pyarrow.parquet as pq
from expected import Cases
from xxh64 import xxh64

RAW, RUN, CODED, TREELESS = range(4)
TEXT = b"abcdefghijklmnop"
# Weights 2 and 1, and so 1 for the last: the bytes 0, 1 and 2 have the codes 1, 00 and 01.
TREE = bytes([127 + 2, 0x21])
CODES = "1" + "00" + "01" + "1"
TREES = (TREE, bytes([127 + 3, 0x01, 0x20]))  # the second has those codes for the bytes 2, 1 and 3
# Length codes that take extra bits: the least length, and how many bits.
LONGER_LITERALS = {20: (24, 2), 32: (8192, 13)}
LONGER_MATCHES = {32: (35, 1), 40: (67, 4), 43: (131, 7), 44: (259, 8), 49: (8195, 13)}
Block = tuple[int, int, bytes]  # kind, size, content


def frame(*blocks: Block, header: bytes = b"\0\x50") -> bytes:
    """The usual header has a window of 1 MB and no content size."""
    out = b"\x28\xb5\x2f\xfd" + header
    for number, (kind, size, content) in enumerate(blocks, 1):
        out += (size << 3 | kind << 1 | (number == len(blocks))).to_bytes(3, "little") + content
    return out


def with_checksum(stored: bytes, content: bytes) -> bytes:
    """A frame with its header's flag set, and the checksum of `content` at its end."""
    checksum = xxh64(content).to_bytes(8, "little")[:4]
    return stored[:4] + bytes([stored[4] | 4]) + stored[5:] + checksum


def raw(data: bytes = TEXT) -> Block:
    return RAW, len(data), data


def run(size: int) -> Block:
    return RUN, size, b"x"


def coded(literals: bytes, rest: bytes = b"\0") -> Block:
    return CODED, len(literals + rest), literals + rest


def backward(bits: str) -> bytes:
    """A stream from which `bits` are read, in that order."""
    return int("1" + bits, 2).to_bytes(len(bits) // 8 + 1, "little")


def plain(data: bytes) -> bytes:
    return bytes([len(data) << 3]) + data


def huffman(count: int, streams: Sequence[bytes], tree: bytes = TREE) -> bytes:
    body = tree + b"".join(struct.pack("<H", len(s)) for s in streams[:-1]) + b"".join(streams)
    form, width = (len(streams) > 1, 10) if count < 1024 else (3, 18)
    header = (CODED if tree else TREELESS) | form << 2 | count << 4 | len(body) << 4 + width
    return header.to_bytes((4 + 2 * width) // 8, "little") + body


def match(code: int, literals: int = 4, count: int = 1, extra: str = "") -> Block:
    """Sequences that all have 3 bytes of match. `code` is 1 to 3, or an offset plus 3."""
    tables = bytes([count, 0x54, literals, code.bit_length() - 1, 0])
    stream = backward(f"{code:b}"[1:] * count + extra)
    return coded(plain(TEXT[: literals * count]), tables + stream)


def sequence(tables: bytes, bits: str, literals: bytes = TEXT[:4]) -> Block:
    return coded(plain(literals), b"\1" + tables + backward(bits))


def halves(log: int) -> bytes:
    """An FSE description that gives half the states to each of symbols 0 and 1."""
    bits = log - 5 | (2 ** (log - 1) + 1) << 4 | (2**log - 1) << 4 + log
    return bits.to_bytes((4 + 2 * log + 7) // 8, "little")


ONE = backward(CODES)
REPEATED = sequence(b"\xfc", "11")  # after match(7), the same again
SMALL_WINDOW = b"\0\0"  # 1 KB


def valid_frames() -> dict[str, tuple[int, bytes]]:
    """Each is the nearest valid neighbour of some of the invalid ones."""
    return {
        "raw-and-run": (116, frame(raw(), run(100), raw(b""))),
        "single-segment": (16, frame(raw(), header=b"\x20\x10")),
        "checksum": (16, with_checksum(frame(raw()), TEXT)),
        "two-byte-size": (300, frame(run(300), header=b"\x60\x2c\0")),
        "largest-block": (2**17, frame(run(2**17))),
        "run-of-literals": (9, frame(coded(bytes([9 << 3 | RUN, 7])))),
        "one-stream": (4, frame(coded(huffman(4, [ONE])))),
        "four-streams": (16, frame(coded(huffman(16, [ONE] * 4)))),
        "treeless": (
            31,
            frame(coded(huffman(4, [ONE])), raw(), match(7), coded(huffman(4, [ONE], b""))),
        ),
        "offset-to-first-byte": (7, frame(match(4 + 3))),
        "offset-to-first-block": (23, frame(raw(), match(20 + 3))),
        "offset-of-whole-window": (
            2007,
            frame(run(1000), run(1000), match(1024 + 3), header=SMALL_WINDOW),
        ),
        "first-offsets": (11, frame(match(3, 8))),
        "inherited-offset": (30, frame(raw(), match(20 + 3), match(1))),
        "offset-counted-down": (32, frame(raw(), match(4 + 3), match(3, 0, 3))),
        "counted-down-in-turn": (32, frame(raw(), match(4 + 3), *[match(3, 0)] * 3)),
        "repeated-tables": (34, frame(match(7), raw(), coded(plain(b"abcd")), REPEATED)),
        "predefined-tables": (19, frame(raw(), sequence(b"\0", "0" * 17, b""))),
        "described-table": (23, frame(raw(), sequence(b"\x58\4\0" + halves(9), "0" * 9))),
        "longest-output": (2**17, frame(sequence(b"\x54\4\0\x34", f"{2**16 - 7:016b}"))),
    }


class RandomFrame:
    """Blocks of chosen shapes whose bytes, lengths and offsets are random, so that a byte copied
    from the wrong place shows. Each method adds a block."""

    def __init__(self, history: int = 20_000) -> None:
        self.rng = random.Random(history)
        self.blocks: list[Block] = []
        self.size = 0
        self.raw(history)

    def add(self, block: Block, size: int) -> "RandomFrame":
        self.blocks.append(block)
        self.size += size
        return self

    def raw(self, size: int) -> "RandomFrame":
        return self.add(raw(self.rng.randbytes(size)), size)

    def run(self, size: int) -> "RandomFrame":
        return self.add((RUN, size, self.rng.randbytes(1)), size)

    def literals(self, kind: str, count: int) -> bytes:
        if kind in ("raw", "run"):
            header = (RAW if kind == "raw" else RUN) | 3 << 2 | count << 4
            return header.to_bytes(3, "little") + self.rng.randbytes(count if kind == "raw" else 1)
        tree = b"" if kind.startswith("treeless") else self.rng.choice(TREES)
        codes = self.rng.choices(("1", "00", "01"), k=count)
        step = count if kind.endswith("1") else (count + 3) // 4
        streams = [backward("".join(codes[i : i + step])) for i in range(0, count, step)]
        return huffman(count, streams, tree)

    def only(self, kind: str, count: int) -> "RandomFrame":
        return self.add(coded(self.literals(kind, count)), count)

    def sequences(
        self, count: int, codes: tuple[int, int, int] | None, kind: str = "raw", last: int = 5
    ) -> "RandomFrame":
        """`codes` are those of every literal length, offset and match length; None repeats the
        tables before. `last` literals follow the sequences."""
        self.codes = codes or self.codes
        literal, offset, length = self.codes
        fields = (
            (0, offset),
            LONGER_MATCHES.get(length, (length + 3, 0)),
            LONGER_LITERALS.get(literal, (literal, 0)),
        )
        bits, totals = [], [0, 0, last]
        for _ in range(count):
            for i, (base, width) in enumerate(fields):
                extra = self.rng.getrandbits(width)
                bits.append(f"{1 << width | extra:b}"[1:])
                totals[i] += base + extra
        if count < 128:
            head = bytes([count])
        elif count < 0x7F00:
            head = struct.pack(">H", 0x8000 + count)
        else:
            head = struct.pack("<BH", 255, count - 0x7F00)
        rest = head + (bytes([0x54, *codes]) if codes else b"\xfc") + backward("".join(bits))
        return self.add(coded(self.literals(kind, totals[2]), rest), totals[1] + totals[2])


def output_frames() -> dict[str, RandomFrame]:
    """For the kernel that writes the output, 4,096 bytes and 1,536 sequences at a time. An offset
    code N gives 2**N - 3 to 2**(N+1) - 4; codes 0 and 1 take one of the three recent offsets."""
    new = RandomFrame
    frames = {
        "overlapping": new().sequences(60, (3, 2, 43)).sequences(60, (20, 4, 44)),
        "overlapping-many-windows": new().sequences(3, (9, 2, 49)).sequences(3, (1, 8, 49)),
        "about-a-window-back": new().sequences(200, (2, 11, 40)).sequences(200, (2, 12, 40)),
        "into-earlier-blocks": new().run(999).raw(3001).sequences(99, (0, 13, 43), last=0),
        "far-back": new(2**17).raw(2**17).sequences(300, (1, 17, 40)),
        "long-literals": new().sequences(3, (32, 13, 0), last=9000),
        "long-coded-literals": new().sequences(3, (32, 13, 0), "huffman4", last=9000),
        "long-run-of-literals": new().sequences(3, (32, 13, 40), "run", last=9000),
        "most-sequences": new().sequences(2**17 // 3, (0, 9, 0), last=2),
        "many-long-sequences": new().sequences(1700, (20, 10, 32), "huffman4"),
    }
    for count in (1365, 1366, 1535, 1536, 1537, 3072):
        frames[f"shortest-{count}"] = new().sequences(count, (0, 6, 0), last=0)
        frames[f"short-{count}"] = new().sequences(count, (1, 12, 0))
    for kind in ("raw", "run", "huffman1", "huffman4", "treeless1", "treeless4"):
        built = new().only("huffman1", 99).only("huffman4", 99).run(77).only(kind, 1001).raw(33)
        built.sequences(30, (20, 7, 40), kind).run(4099).only("raw", 7).raw(1)
        frames[f"literals-{kind}"] = built.sequences(30, None, kind)
    for literal in (0, 2):  # with no literals, each code stands for the next recent offset
        built = new().sequences(3, (2, 12, 5))
        for count in (1, 2, 3, 1600):
            built.sequences(count, (literal, 1, 5)).raw(5).sequences(count, None)
            built.sequences(1, (4, 12, 1)).run(9).sequences(count, (literal, 0, 5))
        frames[f"recent-offsets-{literal}"] = built
    return frames


def invalid_frames() -> dict[str, tuple[int, bytes]]:
    def literals(count: int, streams: Sequence[bytes], tree: bytes = TREE) -> tuple[int, bytes]:
        return count, frame(coded(huffman(count, streams, tree)))

    def after_text(tables: bytes, bits: str) -> tuple[int, bytes]:
        return 23, frame(raw(), sequence(tables, bits))

    far_stream = bytearray(huffman(16, [ONE] * 4))
    far_stream[3 + len(TREE) + 1] = 1
    return {
        "reserved-flag": (16, frame(raw(), header=b"\x08\x50")),
        "huge-window": (16, frame(raw(), header=b"\0\xff")),
        "wrong-content-size": (16, frame(raw(), header=b"\x20\x11")),
        "wrong-checksum": (16, with_checksum(frame(raw()), TEXT[1:])),
        "reserved-block": (16, frame((3, 16, TEXT))),
        "block-too-large": (2**17 + 1, frame(run(2**17 + 1))),
        "block-over-window": (1025, frame(run(1025), header=SMALL_WINDOW)),
        "block-cut-off": (16, frame(raw())[:-1]),
        "bytes-after-frame": (16, frame(raw()) + b"\0"),
        "output-too-short": (8, frame(match(7))),
        "output-too-long": (6, frame(match(7))),
        "raw-output-too-long": (22, frame(match(7), raw())),
        "block-output-too-long": (2**17 + 1, frame(sequence(b"\x54\4\0\x34", f"{2**16 - 6:016b}"))),
        "literals-cut-off": (16, frame(coded(plain(TEXT)[:-2]))),
        "treeless-first": literals(4, [ONE], b""),
        "tree-incomplete": literals(4, [ONE], bytes([127 + 2, 0x31])),
        "tree-empty": literals(4, [ONE], bytes([127 + 2, 0])),
        "tree-too-deep": literals(4, [backward("1111")], bytes.fromhex("8bcba987654321")),
        "tree-without-longest-code": literals(4, [backward("0110")], bytes([127 + 1, 0x20])),
        "tree-cut-off": literals(4, [ONE], bytes([127 + 100, 0x21])),
        "weights-log-too-large": literals(4, [ONE], b"\5" + halves(7) + backward("0" * 14)),
        "weights-too-many": literals(4, [ONE], b"\x2b" + halves(5) + backward("1" * 320)),
        "literal-bits-left": literals(4, [backward(CODES + "1")]),
        "literal-bits-short": literals(5, [ONE]),
        "literal-stream-unmarked": literals(4, [ONE + b"\0"]),
        "literal-stream-empty": literals(16, [ONE, b"", ONE, ONE]),
        "literal-stream-past-end": (16, frame(coded(bytes(far_stream)))),
        "too-few-for-four-streams": literals(5, [backward("11")] * 4),
        **{
            f"bits-left-in-stream-{i}": literals(
                16, [backward(CODES + "1" * (k == i)) for k in range(4)]
            )
            for i in range(4)
        },
        "no-sequence-count": (16, frame(coded(plain(TEXT), b""))),
        "bytes-after-no-sequences": (16, frame(coded(plain(TEXT), b"\0\0"))),
        "reserved-mode": after_text(b"\x55\4\2\0", "11"),
        "repeated-tables-first": (27, frame(raw(), coded(plain(b"abcd")), REPEATED)),
        "literal-symbol-too-high": after_text(b"\x54\x24\2\0", "11"),
        "offset-symbol-too-high": after_text(b"\x54\4\x20\0", "0" * 32),
        "match-symbol-too-high": after_text(b"\x54\4\2\x35", "11"),
        "table-log-too-large": after_text(b"\x58\4\0" + halves(10), "0" * 10),
        "offset-log-too-large": after_text(b"\x64\4" + halves(9) + b"\0", "0" * 9),
        "table-of-too-many-symbols": after_text(b"\x58\4\0\x10\xfe" + b"\xff" * 9, "0" * 5),
        "table-cut-off": after_text(b"\x58\4\0\4", ""),
        "sequence-bits-left": (7, frame(match(7, extra="0"))),
        "sequence-bits-short": after_text(b"\x54\4\2\0", "1"),
        "sequence-stream-unmarked": (7, frame(coded(plain(b"abcd"), b"\1\x54\4\0\0\0"))),
        "too-few-literals": (22, frame(raw(), sequence(b"\x54\4\2\0", "11", b"abc"))),
        "offset-before-first-byte": (7, frame(match(5 + 3))),
        "offset-before-first-block": (23, frame(raw(), match(21 + 3))),
        "offset-of-78-mb": (23, frame(raw(), match(78_000_000), header=b"\0\x90")),
        "offset-past-window": (
            2007,
            frame(run(1000), run(1000), match(1025 + 3), header=SMALL_WINDOW),
        ),
        "first-offset-too-far": (10, frame(match(3, 7))),
        "inherited-offset-too-far": (10, frame(coded(plain(b"abc")), match(3))),
        "offset-zero": (19, frame(raw(), match(3, 0))),
        "counted-down-to-zero": (35, frame(raw(), match(4 + 3), match(3, 0, 4))),
        "counted-down-to-zero-in-turn": (35, frame(raw(), match(4 + 3), *[match(3, 0)] * 4)),
    }


def write_frames(name: str, size: int, frames: Sequence[bytes]) -> None:
    """Each frame is a page of one value."""
    column = pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, type_length=size)
    pages = [pb.data_page(bytes(size), 1, stored=stored) for stored in frames]
    pb.write_column(f"{name}.parquet", column, pages, pb.ZSTD)


def samples(size: int) -> Iterator[bytes]:
    """Data that leads a compressor to each kind of block, literals and table."""
    rng = np.random.default_rng(size)
    kinds = [
        bytes(size),
        rng.bytes(size),
        rng.geometric(0.3, size).astype("u1").tobytes(),
        rng.integers(0, 200, size, "u1").tobytes(),
        np.arange(size // 8 + 1).tobytes(),
        rng.integers(0, 1000, size // 4 + 1, "i4").tobytes(),
        "".join(f"name-{n}," for n in rng.zipf(1.3, size // 7 + 1)).encode(),
        rng.bytes(size // 3 + 1) * 3,
    ]
    kinds.append(b"".join(kind[: size // 8 + 1] for kind in kinds))
    return (kind[:size] for kind in kinds)


def compress(data: bytes, level: int) -> bytes:
    return pa.Codec("zstd", level).compress(data, asbytes=True)


def streamed(data: bytes, step: int) -> bytes:
    """As Spark writes: with no content size. A block ends after every `step` bytes."""
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        for start in range(0, len(data), step):
            stream.write(data[start : start + step])
            stream.flush()
    return sink.getvalue().to_pybytes()


def write_valid() -> None:
    with Cases() as cases:
        built = {f"output-{k}": (v.size, frame(*v.blocks)) for k, v in output_frames().items()}
        for name, (size, stored) in (valid_frames() | built).items():
            write_frames(name, size, [stored])
            cases.expect_table(name, pq.read_table(f"{name}.parquet"))
        for size in (1, 40, 300, 5000, 70_000, 300_000):
            values = list(samples(size))
            levels = {5000: range(-5, 20), 300_000: (1, 16)}.get(size, (-5, 1, 3, 7, 13, 19, 22))
            writers = {
                f"level{level}": [compress(value, level) for value in values] for level in levels
            }
            for step in (3000, 2**20):
                writers[f"streamed-by-{step}"] = [streamed(value, step) for value in values]
            for writer, frames in writers.items():
                write_frames(f"{writer}-{size}", size, frames)
                cases.expect_rows(f"{writer}-{size}", {"a": values})
        # A frame may have 16 blocks and one for each 64 bytes. A batch has room for 64, two more
        # for a small page, and one for each 2 KB.
        for name, count, size in (
            ("most-blocks-in-frame", 16, 1),
            ("host-too-many-blocks-in-frame", 17, 1),
            ("most-blocks-in-batch", 68, 64),
            ("host-too-many-blocks-in-batch", 69, 64),
        ):
            parts = [random.Random(i).randbytes(size) for i in range(count)]
            write_frames(name, count * size, [frame(*map(raw, parts))])
            cases.expect_rows(name, {"a": [b"".join(parts)]})


def write_invalid() -> None:
    """Each lies between two sound pages."""
    for name, (size, stored) in invalid_frames().items():
        sound = compress(bytes(size), 1)
        write_frames(f"invalid-{name}", size, [sound, stored, sound])


def write_mutations(count: int) -> None:
    rng = random.Random(8878)
    size = 1500
    values = list(samples(size))[2:]
    frames = [f for v in values for f in (compress(v, 19), streamed(v, 400))]
    frames += [with_checksum(compress(v, 3), v) for v in values[::2]]
    for number in range(count):
        stored = bytearray(rng.choice(frames))
        for _ in range(rng.choice((1, 1, 3))):
            stored[rng.randrange(4, rng.choice((40, len(stored))))] ^= 1 << rng.randrange(8)
        write_frames(f"mutation-{number}", size, [bytes(stored)])
