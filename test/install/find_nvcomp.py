"""Usage: find_nvcomp.py BUILT [COPY]

Print the nvCOMP library that a copy of the extension opens, by default the Python package's copy.
It looks only once a GPU has started, so its private function is called here, at the address that
the symbols of the BUILT file give.
"""

import ctypes
import subprocess
import sys

if len(sys.argv) > 2:
    copy = sys.argv[2]
else:
    import parquet_gpu

    copy = parquet_gpu.loadable_path()

lines = subprocess.check_output(["nm", "-C", "--defined-only", sys.argv[1]], text=True).splitlines()
offsets = {line.split(None, 2)[2]: int(line.split()[0], 16) for line in lines}
entry = ctypes.cast(ctypes.CDLL(copy).sqlite3_parquetgpu_init, ctypes.c_void_p).value
address = (
    entry - offsets["sqlite3_parquetgpu_init"] + offsets["pq_nvcomp_load(char*, unsigned long)"]
)
load = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_size_t)(address)
is_usable = load(ctypes.create_string_buffer(32), 32)

with open("/proc/self/maps") as maps:
    paths = {line.split(None, 5)[5].strip() for line in maps if "libnvcomp" in line}
print(*sorted(paths) if is_usable else ["none"])
