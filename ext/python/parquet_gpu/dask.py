"""Scans and queries on the workers of a Dask cluster. It needs the extra `parquet-gpu[dask]`.

>>> orders = parquet_gpu.dask.read_parquet("orders/", columns=["mode", "price"])
>>> parquet_gpu.dask.query("SELECT mode, avg(price) FROM 'orders/' GROUP BY mode", client)
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

try:
    import dask.dataframe
    import dask.utils
    import distributed
    import pandas
    import pyarrow
except ImportError as error:
    raise ImportError(f"{error}: parquet_gpu.dask needs `pip install parquet-gpu[dask]`") from error

from . import _shards
from ._options import Option, Path
from ._query import Parameters, Query
from ._scan import scan

__all__ = ["query", "read_parquet"]


def _check_count(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be an int, not {value!r}")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")


# ---- DataFrames


def _frame(table: pyarrow.Table) -> pandas.DataFrame:
    """NumPy's types would differ between partitions that have nulls and those that have none."""
    return table.to_pandas(types_mapper=pandas.ArrowDtype, ignore_metadata=True)


@dataclass(frozen=True, repr=False)  # Dask logs the repr of a task, and a URL may hold a secret
class _PartitionReader:
    """Dask passes `columns` when it has found that a computation needs only those."""

    path: Path
    options: dict[str, Any]
    manifest: bytes
    schema: pyarrow.Schema

    def _options_for(self, names: list[str]) -> dict[str, Any]:
        decoded = self.options.get("url_decode") or []
        kept = {name.lower() for name in names}
        decoded = [decoded] if isinstance(decoded, str) else decoded
        decoded = [name for name in decoded if name.lower() in kept]
        return {**self.options, "columns": names, "url_decode": decoded or None}

    def _can_project(self) -> bool:
        """A table renames columns whose names are empty or alike, but Arrow's fields keep them."""
        names = {name.lower() for name in self.schema.names}
        return len(names) == len(self.schema) and "" not in names

    def __call__(
        self, shard: _shards.Shard, columns: Sequence[str] | None = None
    ) -> pandas.DataFrame:
        options, fields = self.options, list(self.schema)
        if columns is not None and self._can_project():
            # Without any column there would be no rows to count.
            names = list(dict.fromkeys(columns)) or self.schema.names[:1]
            options, fields = self._options_for(names), list(map(self.schema.field, names))
        table = _shards.read_shard(scan(self.path, **options), self.manifest, shard)
        if list(table.schema) != fields:
            raise OSError(f"the columns have changed since read_parquet(), to {table.schema}")
        frame = _frame(table)
        return frame if columns is None or list(columns) == table.column_names else frame[columns]


def read_parquet(
    path: Path,
    columns: Sequence[str] | None = None,
    *,
    partition_size: int | str = "256MB",
    **options: Option,
) -> dask.dataframe.DataFrame:
    """A file, a folder or a glob as a Dask DataFrame, with the options of parquet_gpu.scan().

    The files are listed now, and each partition has consecutive files of up to `partition_size`
    bytes in all. The columns have pandas' Arrow types.
    """
    if isinstance(partition_size, str):
        partition_size = dask.utils.parse_bytes(partition_size)
    _check_count("partition_size", partition_size)
    manifest, schema, weights = _shards.plan_scan(scan(path, columns, **options))
    return dask.dataframe.from_map(
        _PartitionReader(path, {**options, "columns": columns}, manifest, schema),
        _shards.shards_of_size(weights, int(partition_size)),
        meta=_frame(pyarrow.Table.from_batches([], schema)),
        label="read-parquet-gpu",
        enforce_metadata=False,
    )


# ---- Queries


def _key(step: str) -> str:
    """No two runs share a task, since the files may have changed between them."""
    return f"parquet-gpu-{step}-{uuid.uuid4().hex}"


def _hold(plan: _shards.QueryPlan) -> _shards.QueryPlan:
    """A task that is lost is run again. This one then gives the same plan, where the task that made
    the plan might find other files."""
    return plan


def _run(
    client: distributed.Client,
    plan: _shards.QueryPlan,
    shards: list[_shards.Shard],
    is_cautious: bool,
) -> pyarrow.Table:
    held = client.submit(_hold, plan, key=_key("files"))
    key, workers = _key("partial"), sorted(client.nthreads())
    # Left alone, Dask would put all the shards beside the plan, on a worker that has many threads.
    # This way the same worker gets the same files each time, and may have them in its cache.
    partials = [
        client.submit(
            _shards.run_partial,
            held,
            shard,
            is_cautious,
            key=(key, shard.number),
            workers=workers[shard.number % len(workers)] if workers else None,
            allow_other_workers=bool(workers),
        )
        for shard in shards
    ]
    final = client.submit(_shards.run_final, held, partials, is_cautious, key=_key("final"))
    try:
        return final.result()
    finally:
        client.cancel([final, *partials, held])


def query(
    sql: str,
    client: distributed.Client,
    parameters: Parameters = (),
    *,
    shards: int | None = None,
    **options: Option,
) -> pyarrow.Table:
    """Run a SELECT on a cluster, and give what pyarrow.table(parquet_gpu.query(sql)) would.

    The files of its largest table are shared out by size into `shards` tasks, by default one for
    each worker, and each of those reads the other tables whole. NotImplementedError says why a
    query cannot be split.
    """
    if not isinstance(client, distributed.Client):
        raise TypeError(f"expected a distributed.Client, not {type(client).__name__}")
    if client.asynchronous:
        raise TypeError("query() waits for its result, so the client must not be asynchronous")
    if shards is not None:
        _check_count("shards", shards)
    statement = Query(sql, parameters, None, **options)
    plan, weights = client.submit(_shards.plan_query, statement, key=_key("plan")).result()
    ranges = _shards.shards_by_count(weights, shards or max(len(client.nthreads()), 1))
    try:
        return _run(client, plan, ranges, is_cautious=False)
    except pyarrow.ArrowInvalid:
        # A rare value has defeated one of the planner's rewrites, or else the error comes again.
        if not plan.takes_risks:
            raise
    return _run(client, plan, ranges, is_cautious=True)
