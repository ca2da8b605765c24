"""pyarrow's way to the answers of the cases that only parquet_gpu_query runs."""

import numpy as np
import pyarrow as pa
from engines import Computation, Rows


def _pairs(table: pa.Table) -> np.ndarray:
    return np.stack([table["part"].to_numpy(), table["quantity"].to_numpy()]).astype(np.int32)


def _many_groups(parts: list[np.ndarray]) -> Rows:
    part, quantity = np.hstack(parts)
    counts, items = np.bincount(part), np.bincount(part, quantity).astype(np.int64)
    return [[int(np.count_nonzero(counts)), int(np.arange(len(items)) @ items + counts @ counts)]]


def _ids(table: pa.Table) -> np.ndarray:
    return np.asarray(table["id"])


def _distinct(parts: list[np.ndarray]) -> Rows:
    return [[1 + int(np.count_nonzero(np.diff(np.sort(np.concatenate(parts)))))]]


MANY_GROUPS = Computation(["part", "quantity"], _pairs, _many_groups)
DISTINCT = Computation(["id"], _ids, _distinct)
