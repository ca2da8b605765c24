"""Read Parquet on the GPU or the CPU, as SQLite tables or as Arrow batches.

>>> connection = parquet_gpu.connect()
>>> connection.execute("SELECT mode, count(*) FROM 'data/orders.parquet' GROUP BY mode")
>>> parquet_gpu.create_table(connection, "orders", "data/orders.parquet", decimals="text")
>>> pyarrow.table(parquet_gpu.scan("data/orders.parquet", columns=["part", "price"]))
"""

from ._connection import Connection, Cursor, connect
from ._library import loadable_path
from ._query import Query, query
from ._scan import Scan, scan
from ._sqlite import create_table, load

__version__ = "0.1.0"
__all__ = [
    "Connection",
    "Cursor",
    "Query",
    "Scan",
    "connect",
    "create_table",
    "load",
    "loadable_path",
    "query",
    "scan",
]
