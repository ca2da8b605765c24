"""XXH64 with a seed of 0, for the checksums of zstd frames. libzstd checks it as it reads them."""

import struct

MASK = 2**64 - 1
P1, P2, P3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
P4, P5 = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5


def _rotate(value: int, bits: int) -> int:
    value &= MASK
    return value << bits & MASK | value >> 64 - bits


def _round(accumulator: int, word: int) -> int:
    return _rotate(accumulator + word * P2, 31) * P1 & MASK


def xxh64(data: bytes) -> int:
    words = struct.unpack_from(f"<{len(data) // 8}Q", data)
    striped = len(words) // 4 * 4
    state = P5
    if striped:
        lanes = [P1 + P2, P2, 0, -P1]
        for index, word in enumerate(words[:striped]):
            lanes[index % 4] = _round(lanes[index % 4], word)
        state = sum(map(_rotate, lanes, (1, 7, 12, 18)))
        for lane in lanes:
            state = (state ^ _round(0, lane)) * P1 + P4
    state += len(data)
    for word in words[striped:]:
        state = _rotate(state ^ _round(0, word), 27) * P1 + P4
    rest = data[8 * len(words) :]
    if len(rest) >= 4:
        state = _rotate(state ^ int.from_bytes(rest[:4], "little") * P1, 23) * P2 + P3
        rest = rest[4:]
    for byte in rest:
        state = _rotate(state ^ byte * P5, 11) * P1
    state &= MASK
    for shift, prime in ((33, P2), (29, P3), (32, 1)):
        state = (state ^ state >> shift) * prime & MASK
    return state
