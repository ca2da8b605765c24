"""Finds the compressed pages of a column, for inflate_pages."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import datasets
import pyarrow.parquet as pq

MOST_PAGES = 512  # a larger launch has several copies of each
TRUE, FALSE, BINARY, STRUCT = 1, 2, 8, 12  # Thrift's compact types
INFLATED_SIZE, STORED_SIZE, VERSION_2 = 2, 3, 8  # PageHeader's fields
DEFINITIONS_SIZE, REPETITIONS_SIZE, IS_COMPRESSED = 5, 6, 7  # DataPageHeaderV2's


def _varint(file: BinaryIO) -> int:
    number = shift = 0
    while (byte := file.read(1)[0]) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def _struct(file: BinaryIO) -> dict[int, Any]:
    """By field number, of a page header that pyarrow wrote: no integer there is negative."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := file.read(1)[0]:
        number, kind = number + (byte >> 4), byte & 15
        if kind == STRUCT:
            fields[number] = _struct(file)
        elif kind == BINARY:
            fields[number] = file.read(_varint(file))
        else:
            fields[number] = kind == TRUE if kind in (TRUE, FALSE) else _varint(file) >> 1
    return fields


def _pages(folder: Path, column: str) -> Iterator[str]:
    for path in datasets.files(folder):
        footer = pq.read_metadata(path)
        with path.open("rb") as file:
            for group in range(footer.num_row_groups):
                chunk = footer.row_group(group).column(footer.schema.names.index(column))
                start = file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
                while file.tell() < start + chunk.total_compressed_size:
                    header = _struct(file)
                    more = header.get(VERSION_2, {})
                    levels = more.get(DEFINITIONS_SIZE, 0) + more.get(REPETITIONS_SIZE, 0)
                    stored, inflated = header[STORED_SIZE] - levels, header[INFLATED_SIZE] - levels
                    offset = file.seek(levels, 1)
                    if more.get(IS_COMPRESSED, True):
                        yield f"{offset} {stored} {inflated} {path}\n"
                    file.seek(stored, 1)


def write_listing(folder: Path, column: str) -> Path:
    """A file with a line for each of the first pages: offset, stored size, inflated size, path."""
    listing = folder.with_name(f"{folder.name}-{column}.pages")
    listing.write_text("".join(itertools.islice(_pages(folder, column), MOST_PAGES)))
    return listing
