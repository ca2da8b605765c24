"""Finds the compressed pages of a column, for inflate_pages."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import datasets
import pyarrow.parquet as pq

MOST_PAGES = 512  # a larger launch has several copies of each
BINARY, STRUCT = 8, 12  # Thrift's compact types; 1 and 2 are booleans


def _varint(file: BinaryIO) -> int:
    number = shift = 0
    while (byte := file.read(1)[0]) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def _numbers(file: BinaryIO) -> list[int]:
    """The integers of a struct in a page header that pyarrow wrote; none is negative."""
    numbers = []
    while kind := file.read(1)[0] & 15:
        if kind == STRUCT:
            _numbers(file)
        elif kind == BINARY:
            file.read(_varint(file))
        elif kind > 2:
            numbers.append(_varint(file) >> 1)
    return numbers


def _pages(folder: Path, column: str) -> Iterator[str]:
    for path in datasets.files(folder):
        footer = pq.read_metadata(path)
        with path.open("rb") as file:
            for group in range(footer.num_row_groups):
                chunk = footer.row_group(group).column(footer.schema.names.index(column))
                start = file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
                while file.tell() < start + chunk.total_compressed_size:
                    _, inflated, stored = _numbers(file)[:3]
                    yield f"{file.tell()} {stored} {inflated} {path}\n"
                    file.seek(stored, 1)


def write_listing(folder: Path, column: str) -> Path:
    """A file with a line for each of the first pages: offset, stored size, inflated size, path."""
    listing = folder.with_name(f"{folder.name}-{column}.pages")
    listing.write_text("".join(itertools.islice(_pages(folder, column), MOST_PAGES)))
    return listing
