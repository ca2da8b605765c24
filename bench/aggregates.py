"""The cases that only parquet_gpu_query runs: TPC-H's text, and pyarrow's way to each answer."""

import datetime
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from engines import Computation, Rows

_Q1_KEYS = ["l_returnflag", "l_linestatus"]
_AMOUNTS = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"]


def tpch_sql(name: str) -> str:
    """The inner query of sql/tpch_NAME.sql, over a table called t."""
    script = (Path(__file__).parents[1] / "sql" / f"tpch_{name}.sql").read_text()
    inner = script.partition("parquet_gpu_query(")[2].partition(");")[0]
    return re.sub("FROM '.*'", "FROM t", inner).strip()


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


def _cents(table: pa.Table, name: str) -> np.ndarray:
    return np.asarray(np.rint(table[name].cast(pa.float64()).to_numpy() * 100))


def _sums(table: pa.Table) -> pa.Table:
    names = table.column_names[len(_Q1_KEYS) :]
    groups = table.group_by(_Q1_KEYS).aggregate([(name, "sum") for name in names])
    sums = groups.select([*_Q1_KEYS, *(f"{name}_sum" for name in names)])
    return sums.rename_columns(table.column_names)


def _q1_part(table: pa.Table) -> pa.Table:
    # pyarrow cannot filter the string views that these files ask for.
    table = table.cast(
        pa.schema(f.with_type(pa.string()) if f.name in _Q1_KEYS else f for f in table.schema)
    )
    kept = table.filter(pc.field("l_shipdate") <= datetime.date(1998, 9, 2))
    quantity, price, discount, tax = (_cents(kept, name) / 100 for name in _AMOUNTS)
    net = price * (1 - discount)
    columns = [kept[key] for key in _Q1_KEYS]
    columns += [quantity, price, net, net * (1 + tax), discount, np.ones(len(kept), np.int64)]
    return _sums(pa.table(columns, [*_Q1_KEYS, "quantity", "price", "net", "charge", "off", "n"]))


def _q1(parts: list[pa.Table]) -> Rows:
    groups = (row.values() for row in _sums(pa.concat_tables(parts)).to_pylist())
    return sorted(
        [flag, status, quantity, price, net, charge, quantity / n, price / n, discount / n, n]
        for flag, status, quantity, price, net, charge, discount, n in groups
    )


def _q6_part(table: pa.Table) -> float:
    day = pc.field("l_shipdate")
    kept = table.filter((day >= datetime.date(1994, 1, 1)) & (day < datetime.date(1995, 1, 1)))
    quantity, price, discount = (_cents(kept, name) for name in _AMOUNTS[:3])
    is_small = (discount >= 5) & (discount <= 7) & (quantity < 2400)
    return float((price * discount)[is_small].sum()) / 10**4


def _q6(parts: list[float]) -> Rows:
    return [[sum(parts)]]


MANY_GROUPS = Computation(["part", "quantity"], _pairs, _many_groups)
DISTINCT = Computation(["id"], _ids, _distinct)
Q1 = Computation([*_Q1_KEYS, *_AMOUNTS, "l_shipdate"], _q1_part, _q1)
Q6 = Computation([*_AMOUNTS[:3], "l_shipdate"], _q6_part, _q6)
