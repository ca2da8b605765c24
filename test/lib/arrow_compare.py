"""How a table from the Arrow streams differs from pyarrow's."""

import pyarrow as pa
import pyarrow.compute as pc

types = pa.types


def _is_list(kind: pa.DataType) -> bool:
    return types.is_nested(kind) and not types.is_struct(kind)


def plain_type(kind: pa.DataType, notes: set[str]) -> pa.DataType:
    """The offset-based form that the streams give. `notes` gets the name of each change."""

    def plain(field: pa.Field) -> pa.Field:
        return field.with_type(plain_type(field.type, notes))

    if isinstance(kind, pa.BaseExtensionType):
        storage = plain_type(kind.storage_type, notes)
        if isinstance(kind, pa.JsonType):
            return pa.json_(storage)
        return kind if storage == kind.storage_type else storage
    if types.is_dictionary(kind):
        notes.add("dictionaries are expanded")
        return plain_type(kind.value_type, notes)
    if types.is_string_view(kind) or types.is_binary_view(kind):
        notes.add("views have offsets")
        return pa.string() if types.is_string_view(kind) else pa.binary()
    if types.is_struct(kind):
        return pa.struct([plain(field) for field in kind])
    if types.is_map(kind):
        return pa.map_(plain(kind.key_field), plain(kind.item_field), kind.keys_sorted)
    if not _is_list(kind):
        return kind
    if types.is_fixed_size_list(kind):
        notes.add("fixed-size lists have offsets")
    if types.is_list_view(kind) or types.is_large_list_view(kind):
        notes.add("views have offsets")
    is_large = types.is_large_list(kind) or types.is_large_list_view(kind)
    return (pa.large_list if is_large else pa.list_)(plain(kind.value_field))


def _unwrapped(array: pa.Array) -> pa.Array:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _unwrapped(array.storage)
    if types.is_map(kind):
        entries = pa.list_(pa.field("entries", pa.struct([kind.key_field, kind.item_field]), False))
        buffers = array.buffers()[:2]
        return pa.Array.from_buffers(entries, len(array), buffers, -1, array.offset, [array.values])
    if types.is_floating(kind):
        return array.view({16: pa.int16(), 32: pa.int32(), 64: pa.int64()}[kind.bit_width])
    return array if types.is_nested(kind) else array.cast(plain_type(kind, set()))


def _same(got: pa.Array, wanted: pa.Array) -> bool:
    """Floats are compared as bits, so that NaN is NaN and -0.0 is not 0.0."""
    got, wanted = _unwrapped(got), _unwrapped(wanted)
    if not types.is_nested(got.type):
        return bool(got.equals(wanted))
    if not got.is_null().equals(wanted.is_null()):
        return False
    if types.is_struct(got.type):
        return all(map(_same, got.flatten(), wanted.flatten()))
    lengths = [pc.list_value_length(array).cast(pa.int64()) for array in (got, wanted)]
    return lengths[0].equals(lengths[1]) and _same(got.flatten(), wanted.flatten())


def _column_difference(got: pa.ChunkedArray, wanted: pa.ChunkedArray) -> str:
    start = 0
    for chunk in got.chunks:
        for part in filter(len, wanted.slice(start, len(chunk)).chunks):
            own, chunk = chunk[: len(part)], chunk[len(part) :]
            if not _same(own, part):
                row = next(i for i in range(len(part)) if not _same(own[i:][:1], part[i:][:1]))
                shown = [" ".join(str(array[row:][:1]).split())[:100] for array in (own, part)]
                return f"row {start + row}: {shown[0]}, not {shown[1]}"
            start += len(part)
    return ""


def difference(got: pa.Table, wanted: pa.Table, notes: set[str] | None = None) -> str:
    """Empty if `got` is valid and has the same names, types, nullability and values. Deliberate
    differences of type are allowed only if there are `notes` to name them in."""
    got.validate(full=True)
    if got.column_names != wanted.column_names:
        return f"the columns are {got.column_names}, not {wanted.column_names}"
    if len(got) != len(wanted):
        return f"{len(got)} rows, not {len(wanted)}"
    for index, (own, other) in enumerate(zip(got.schema, wanted.schema, strict=True)):
        if notes is not None:
            other = other.with_type(plain_type(other.type, notes))
        if own != other:
            return f"{own}, not {other}"
        if found := _column_difference(got.column(index), wanted.column(index)):
            return f'column "{own.name}", {found}'
    return ""
