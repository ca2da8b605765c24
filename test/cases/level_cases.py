"""The files of levels.test."""

import random
from typing import Any

import parquet_bytes as pb
from expected import Cases
from shredded import ENCODINGS, Shredded, emit, emit_cut, random_rows

rng = random.Random()


def lists(rows: int, depth: int, physical: int = pb.INT32, **options: Any) -> Shredded:
    return Shredded(physical, random_rows(rng, physical, rows, depth), depth=depth, **options)


def paged(column: Shredded, pages: int) -> Shredded:
    """With no regard to where rows start."""
    column.ends = sorted(rng.sample(range(1, len(column.levels())), pages - 1))
    return column


def bit_packed(cases: Cases) -> None:
    columns = [paged(lists(300, depth, level_encoding=pb.BIT_PACKED), 3) for depth in (0, 1, 2, 4)]
    emit(cases, "bit-packed", columns)
    emit_cut(cases, "bit-packed", columns)


def spanning_rows(cases: Cases) -> None:
    column = lists(12, 3)
    column.ends = range(1, len(column.levels()))
    emit(cases, "a-page-for-each-level", [column])
    emit(cases, "rows-span-pages", [paged(lists(400, depth), 12) for depth in (1, 2, 3)])

    # The first, a middle and the last row each fill pages in which no row starts.
    for depth, long_row in ((1, list(range(900))), (2, [[1, None, 3], [], None] * 180)):
        short = random_rows(rng, pb.INT32, 200, depth)
        rows = [long_row, *short, long_row, *short, long_row]
        column = Shredded(pb.INT32, rows, depth=depth)
        column.ends = range(256, len(column.levels()), 256)
        emit(cases, f"pages-without-a-row-start-{depth}", [column])
        emit_cut(cases, f"pages-without-a-row-start-{depth}", [column])


def shapes(cases: Cases) -> None:
    cycles = [[None], [[]], [[None]], [[[]]], [[[None]]], [[[1]]], [None, [], [None], [[]], [[2]]]]
    columns = [Shredded(pb.INT32, (cycle * 1100)[:1100], depth=2) for cycle in cycles]
    columns.append(Shredded(pb.INT32, [[[1, 2]], [[]]] * 550, depth=2, required=True))
    emit(cases, "null-or-empty-at-each-depth", columns)

    sizes = [31, 32, 33, 255, 256, 257, 1023, 1024, 1025, 4097]
    rows = [random_rows(rng, pb.INT64, size) for size in sizes]
    emit(cases, "lists-around-tile-sizes", [Shredded(pb.INT64, rows, depth=1, version=2)])

    def deep(depth: int) -> Any:
        if depth == 0:
            return rng.randrange(100)
        if rng.random() < 0.03:
            return rng.choice([None, []])
        return [deep(depth - 1) for _ in range(1 + (rng.random() < 0.05))]

    column = paged(Shredded(pb.INT32, [deep(20) for _ in range(200)], depth=20), 3)
    emit(cases, "20-lists-deep", [column])
    emit_cut(cases, "20-lists-deep", [column])


def every_encoding(cases: Cases) -> None:
    for name, (encoding, types) in ENCODINGS.items():
        columns = [paged(lists(400, 2, physical, encoding=encoding), 2) for physical in types]
        columns.append(lists(400, 1, types[0], encoding=encoding, version=2, codec=pb.SNAPPY))
        emit(cases, name, columns)
        emit_cut(cases, name, columns)


def passes(cases: Cases) -> None:
    """Three leaves under lists, of five data pages each, and a flat one of one page."""
    columns = [lists(600, 1), lists(600, 3), lists(600, 2, pb.INT64, encoding=pb.RLE_DICTIONARY)]
    emit_cut(cases, "passes", [paged(column, 5) for column in columns])


def write_cases() -> None:
    with Cases() as cases:
        for family in (bit_packed, spanning_rows, shapes, every_encoding, passes):
            rng.seed(family.__name__)
            family(cases)
