"""The modules of test/lib that the benchmark uses."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "test" / "lib"))

arrow_c = import_module("arrow_c")
arrow_device = import_module("arrow_device")
fsst_writer = import_module("fsst_writer")
