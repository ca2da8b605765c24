"""The steps of a query or a scan that several processes share. ext/plan/shards/step.h is the other
half. Each step is a function of its arguments alone, so it can be run anywhere, and run again."""

import bisect
import contextlib
import copy
import ctypes
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_bool, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow

from ._calls import calls_of
from ._library import loadable_path
from ._query import Query
from ._scan import Scan
from ._stream import Streams

_PLAN, _PARTIAL, _FINAL = range(3)
_Source = TypeVar("_Source", bound=Streams)


class _Partial(ctypes.Structure):
    _fields_ = (("bytes", c_void_p), ("size", c_size_t), ("capacity", c_size_t))


class _Manifest(ctypes.Structure):
    _fields_ = (*_Partial._fields_, ("is_recording", c_bool))


class _Step(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("manifest", _Manifest),
        ("fingerprint", c_uint64),
        ("weights", POINTER(c_uint64)),
        ("file_count", c_uint32),
        ("takes_risks", c_bool),
        ("is_refused", c_bool),
        ("is_cautious", c_bool),
        ("number", c_uint32),
        ("first_file", c_uint32),
        ("end_file", c_uint32),
        ("is_last", c_bool),
        ("output", _Partial),
        ("partials", POINTER(_Partial)),
        ("partial_count", c_uint32),
    )


def _lend(data: bytes) -> tuple[int | None, int]:
    return ctypes.cast(ctypes.c_char_p(data), c_void_p).value, len(data)


def _copy(block: _Partial | _Manifest) -> bytes:
    return bytes((ctypes.c_char * block.size).from_address(block.bytes)) if block.size else b""


@contextlib.contextmanager
def _taking(step: _Step, source: _Source, manifest: bytes = b"") -> Iterator[_Source]:
    """A copy of the source whose streams take this step. They must be closed within the block."""
    listed = zlib.decompress(manifest) if manifest else b""
    if listed:
        step.manifest = _Manifest(*_lend(listed))
    own = copy.copy(source)
    own._step = ctypes.addressof(step)
    try:
        yield own
    finally:
        calls_of(loadable_path()).free_step(ctypes.byref(step))


def _read(source: Streams) -> Any:
    with pyarrow.RecordBatchReader.from_stream(source) as reader:
        return reader.read_all()


# ---- Sharing files out


@dataclass(frozen=True)
class Shard:
    """The files from number `first_file` up to `end_file`."""

    number: int
    first_file: int
    end_file: int
    is_last: bool


def shards_of_size(weights: Sequence[int], size: int) -> list[Shard]:
    """As few as hold at most `size` bytes each. A larger file has a shard of its own."""
    starts, load = [0], 0
    for index, weight in enumerate(weights):
        if load and weight and load + weight > size:
            starts.append(index)
            load = 0
        load += weight
    ranges = zip(starts, [*starts[1:], len(weights)], strict=True)
    return [Shard(i, first, end, end == len(weights)) for i, (first, end) in enumerate(ranges)]


def shards_by_count(weights: Sequence[int], count: int) -> list[Shard]:
    """At most so many, of which the largest is as small as it can be."""
    size = bisect.bisect_left(
        range(sum(weights)), True, key=lambda size: len(shards_of_size(weights, size)) <= count
    )
    return shards_of_size(weights, size)


# ---- Queries


@dataclass(frozen=True, repr=False)
class QueryPlan:
    query: Query
    manifest: bytes
    fingerprint: int
    sqlite_version: str
    takes_risks: bool  # after an ArrowInvalid, all the steps must be taken again with caution


def plan_query(query: Query) -> tuple[QueryPlan, list[int]]:
    """Also gives the weights of the files that are to be shared out."""
    step = _Step(_PLAN)
    with _taking(step, query) as planned:
        try:
            planned._open(on_device=False)
        except sqlite3.OperationalError as error:
            if step.is_refused:
                raise NotImplementedError(str(error)) from None
            raise
        manifest = zlib.compress(_copy(step.manifest))
        plan = QueryPlan(
            query, manifest, step.fingerprint, sqlite3.sqlite_version, step.takes_risks
        )
        return plan, step.weights[: step.file_count]


def _step_of(plan: QueryPlan, kind: int, **fields: Any) -> _Step:
    """Some values, such as a real that is written as text, depend on SQLite's version."""
    if plan.sqlite_version != sqlite3.sqlite_version:
        raise RuntimeError(
            f"the query was planned with SQLite {plan.sqlite_version}, but this worker has "
            f"{sqlite3.sqlite_version}: all workers need the same"
        )
    return _Step(kind, fingerprint=plan.fingerprint, **fields)


def run_partial(plan: QueryPlan, shard: Shard, is_cautious: bool) -> bytes:
    step = _step_of(plan, _PARTIAL, is_cautious=is_cautious, **vars(shard))
    with _taking(step, plan.query, plan.manifest) as query:
        _read(query)
        return _copy(step.output)


def run_final(plan: QueryPlan, partials: Sequence[bytes], is_cautious: bool) -> Any:
    """The result, as a pyarrow.Table."""
    lent = (_Partial * len(partials))(*(_Partial(*_lend(partial)) for partial in partials))
    step = _step_of(plan, _FINAL, is_cautious=is_cautious, partials=lent, partial_count=len(lent))
    with _taking(step, plan.query, plan.manifest) as query:
        return _read(query)


# ---- Scans


def plan_scan(scan: Scan) -> tuple[bytes, Any, list[int]]:
    """Its manifest, its pyarrow.Schema and the weights of its files."""
    step = _Step(_PLAN)
    with _taking(step, scan) as planned:
        schema = pyarrow.schema(planned)
        return zlib.compress(_copy(step.manifest)), schema, step.weights[: step.file_count]


def read_shard(scan: Scan, manifest: bytes, shard: Shard) -> Any:
    """Its rows, as a pyarrow.Table."""
    with _taking(_Step(_PARTIAL, **vars(shard)), scan, manifest) as own:
        return _read(own)
