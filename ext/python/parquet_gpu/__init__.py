"""Read Parquet on the GPU or the CPU, as SQLite tables or as Arrow batches.

>>> connection = sqlite3.connect(":memory:")
>>> parquet_gpu.load(connection)
>>> parquet_gpu.create_table(connection, "orders", "data/orders.parquet", decimals="text")
>>> pyarrow.table(parquet_gpu.scan("data/orders.parquet", columns=["part", "price"]))
"""

from ._library import loadable_path
from ._scan import Scan, scan
from ._sqlite import create_table, load

__version__ = "0.1.0"
__all__ = ["Scan", "create_table", "load", "loadable_path", "scan"]
