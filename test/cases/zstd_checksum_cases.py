"""The files of zstd_checksums.test: frames that end in a checksum, as Trino's and arrow-go's do.
pyarrow reads each sound file, and must refuse each damaged one."""

import random
from collections.abc import Sequence

import parquet_bytes as pb
import pyarrow.parquet as pq
from expected import Cases
from zstd_cases import compress, frame, raw, samples, streamed, with_checksum, write_frames

TILE = 4096  # the bytes that the kernel hashes at a time
BYTES = pb.leaf("a", pb.FIXED_LEN_BYTE_ARRAY, pb.OPTIONAL, type_length=1)


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def summed(data: bytes) -> bytes:
    return with_checksum(compress(data, 3), data)


def byte_page(size: int, stored: bytes) -> pb.Page:
    """A null, then a row for each byte. A V2 page keeps its levels out of the frame."""
    levels = pb.hybrid([0] + [1] * size, 1)
    return pb.data_page(
        bytes(size), size + 1, definitions=levels, version=2, nulls=1, stored=stored
    )


def write_sound() -> None:
    with Cases() as cases:

        def expect(name: str, size: int, frames: Sequence[bytes]) -> None:
            write_frames(name, size, frames)
            cases.expect_table(name, pq.read_table(f"{name}.parquet"))

        pages = [byte_page(size, summed(noise(size))) for size in range(100)]
        pb.write_column("every-small-size.parquet", BYTES, pages, pb.ZSTD)
        cases.expect_table("every-small-size", pq.read_table("every-small-size.parquet"))

        for size in (TILE - 1, TILE, TILE + 31, TILE + 32, 2 * TILE, 3 * TILE - 19, 300_007):
            values = list(samples(size))[5:]
            expect(f"sized-{size}", size, [summed(value) for value in values])
        values = list(samples(5003))
        expect("streamed", 5003, [with_checksum(streamed(value, 2000), value) for value in values])
        mixed = [summed(value) if i % 2 else compress(value, 3) for i, value in enumerate(values)]
        expect("some-without", 5003, mixed)
        expect("host-two-frames", 333, [summed(noise(100)) + summed(noise(233))])


def flipped(data: bytes, place: int) -> bytes:
    changed = bytearray(data)
    changed[place] ^= 0x10
    return bytes(changed)


def damaged_frames() -> dict[str, tuple[int, bytes]]:
    text = noise(77)
    whole = summed(text)
    frames = {f"checksum-byte-{i}": (77, flipped(whole, i - 4)) for i in range(4)}
    frames |= {f"checksum-lacks-{i}": (77, whole[:-i]) for i in (1, 4)}
    frames["byte-after-checksum"] = 77, whole + b"\0"
    frames["checksum-without-flag"] = 77, compress(text, 3) + whole[-4:]
    frames["second-frame"] = 154, whole + flipped(whole, -1)
    frames["one-byte"] = 1, flipped(summed(b"x"), -1)
    # A raw block takes any bytes, so only the checksum shows these: one in each accumulator, in
    # each tile, and in each of the tail's steps of 8, 4 and 1 bytes.
    data = noise(2 * TILE + 64 + 13)
    for place in (0, 9, 18, 31, TILE - 1, TILE, 2 * TILE + 63, -13, -5, -1):
        stored = with_checksum(frame(raw(flipped(data, place))), data)
        frames[f"content-byte-{place % len(data)}"] = len(data), stored
    return frames


def write_damaged() -> None:
    """Each lies between two sound pages."""
    for name, (size, stored) in damaged_frames().items():
        sound = summed(bytes(size))
        write_frames(f"damaged-{name}", size, [sound, stored, sound])
        try:
            pq.read_table(f"damaged-{name}.parquet")
        except OSError:
            continue
        raise AssertionError(f"pyarrow reads {name}")
