"""Writes records under any schema, with no regard for its annotations.

A group's value is a tuple of its fields' values, a repeated field's is a list, and None is a null.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import parquet_bytes as pb

Path = tuple[tuple[int, pb.Node], ...]  # down to a leaf: each node, and its place in its parent


def _paths(nodes: Sequence[pb.Node], above: Path = ()) -> Iterator[Path]:
    for place, node in enumerate(nodes):
        path = (*above, (place, node))
        yield from _paths(node.children, path) if "num_children" in node.element else [path]


def _levels(
    path: Path, value: Any, repetition: int = 0, definition: int = 0, depth: int = 0
) -> Iterator[tuple[int, int, Any]]:
    if not path:
        yield repetition, definition, value
        return
    place, node = path[0]
    kind = node.element["repetition_type"]
    items = value[place] if kind == pb.REPEATED else [] if value[place] is None else [value[place]]
    if not items:
        yield repetition, definition, None
    definition += kind != pb.REQUIRED
    depth += kind == pb.REPEATED
    for i, item in enumerate(items):
        yield from _levels(path[1:], item, depth if i else repetition, definition, depth)


def chunks(columns: Sequence[pb.Node], rows: Sequence[tuple[Any, ...]]) -> list[pb.Chunk]:
    made = []
    for path in _paths(columns):
        kinds = [node.element["repetition_type"] for _, node in path]
        depth, highest = kinds.count(pb.REPEATED), len(kinds) - kinds.count(pb.REQUIRED)
        levels = [level for row in rows for level in _levels(path, row)]
        repetitions, definitions, cells = zip(*levels, strict=True)
        page = pb.data_page(
            pb.plain(path[-1][1].element["type"], [cell for cell in cells if cell is not None]),
            len(cells),
            repetitions=pb.hybrid(repetitions, depth.bit_length()) if depth else None,
            definitions=pb.hybrid(definitions, highest.bit_length()) if highest else None,
        )
        made.append(pb.Chunk([page]))
    return made


def write(name: str, column: pb.Node, values: Sequence[Any]) -> None:
    """NAME.parquet, with this column and a column of row numbers."""
    columns = [column, pb.leaf("id", pb.INT32)]
    rows = [(value, i + 1) for i, value in enumerate(values)]
    pb.write(f"{name}.parquet", columns, [pb.RowGroup(chunks(columns, rows), len(rows))])
