"""Thrift's compact protocol, with no knowledge of Parquet.

A struct is a dict from field number to (type, value). A list is (item type, items).
"""

from typing import Any

BOOL, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT = 1, 3, 4, 5, 6, 7, 8, 9, 12
_FALSE = 2

Struct = dict[int, tuple[int, Any]]


def varint(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
    return bytes(out)


def zigzag(number: int) -> bytes:
    return varint(2 * number if number >= 0 else -2 * number - 1)


def _encode_value(kind: int, value: Any) -> bytes:
    if kind == BOOL:
        return bytes([BOOL if value else _FALSE])
    if kind == BYTE:
        return bytes([value & 255])
    if kind in (I16, I32, I64):
        return zigzag(value)
    if kind == DOUBLE:
        return bytes(value)
    if kind == BINARY:
        data = value.encode() if isinstance(value, str) else bytes(value)
        return varint(len(data)) + data
    if kind == LIST:
        item_kind, items = value
        head = bytes([min(len(items), 15) << 4 | item_kind])
        size = varint(len(items)) if len(items) >= 15 else b""
        return head + size + b"".join(_encode_value(item_kind, item) for item in items)
    if kind == STRUCT:
        return encode(value)
    raise ValueError(f"Thrift type {kind} is not used by Parquet")


def encode(struct: Struct) -> bytes:
    out = bytearray()
    last = 0
    for number, (kind, value) in sorted(struct.items()):
        tag = _FALSE if kind == BOOL and not value else kind
        if 0 < number - last < 16:
            out.append((number - last) << 4 | tag)
        else:
            out += bytes([tag]) + zigzag(number)
        if kind != BOOL:
            out += _encode_value(kind, value)
        last = number
    return bytes(out) + b"\0"


class Reader:
    """Decodes trusted input from `position` on."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def _take(self, size: int) -> bytes:
        self.position += size
        return self.data[self.position - size : self.position]

    def _varint(self) -> int:
        number = shift = 0
        while True:
            byte = self._take(1)[0]
            number |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return number

    def _value(self, kind: int) -> Any:
        if kind in (BOOL, _FALSE):
            return self._take(1)[0] == BOOL
        if kind == BYTE:
            return self._take(1)[0]
        if kind in (I16, I32, I64):
            number = self._varint()
            return number >> 1 ^ -(number & 1)
        if kind == DOUBLE:
            return self._take(8)
        if kind == BINARY:
            return self._take(self._varint())
        if kind == LIST:
            count, item_kind = divmod(self._take(1)[0], 16)
            count = self._varint() if count == 15 else count
            item_kind = BOOL if item_kind == _FALSE else item_kind
            return item_kind, [self._value(item_kind) for _ in range(count)]
        if kind == STRUCT:
            return self.struct()
        raise ValueError(f"Thrift type {kind} is not used by Parquet")

    def struct(self) -> Struct:
        struct: Struct = {}
        number = 0
        while head := self._take(1)[0]:
            step, kind = divmod(head, 16)
            number = number + step if step else self._value(I16)
            is_bool = kind in (BOOL, _FALSE)
            struct[number] = (BOOL, kind == BOOL) if is_bool else (kind, self._value(kind))
        return struct
