"""The modules of test/lib that the benchmark uses, and the Python package."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "test" / "lib"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "ext" / "python"))

arrow_c = import_module("arrow_c")
arrow_device = import_module("arrow_device")
fsst_writer = import_module("fsst_writer")
parquet_gpu = import_module("parquet_gpu")
