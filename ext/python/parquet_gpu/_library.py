"""Where the extension and nvCOMP are."""

import ctypes
import errno
import os
import sys

_NVCOMP = "nvidia/libnvcomp/lib64/libnvcomp.so.5"


def loadable_path() -> str:
    """The extension's absolute path, for any program that loads SQLite extensions.

    PARQUET_GPU_LIBRARY in the environment names another build in place of the package's own.
    """
    override = os.environ.get("PARQUET_GPU_LIBRARY")
    path = os.path.abspath(override or os.path.join(os.path.dirname(__file__), "parquet_gpu.so"))
    if not os.path.isfile(path):
        reason = (
            "PARQUET_GPU_LIBRARY names no file"
            if override
            else "the package has no extension: install it with pip, or set PARQUET_GPU_LIBRARY"
        )
        raise FileNotFoundError(errno.ENOENT, reason, path)
    _offer_nvcomp(os.path.dirname(os.path.realpath(path)))
    return path


def _offer_nvcomp(folder: str) -> None:
    """Load NVIDIA's wheel if it is installed where an extension in `folder` does not look.

    The extension's last try is by name, which finds a library that the process already has.
    """
    if os.environ.get("PARQUET_GPU_NVCOMP") == "off":
        return
    for near in (os.path.basename(_NVCOMP), os.path.join("..", _NVCOMP)):
        if os.path.isfile(os.path.join(folder, near)):
            return
    # Only absolute entries: a library is never taken from the working directory as such.
    for entry in filter(os.path.isabs, sys.path):
        try:
            ctypes.CDLL(os.path.join(entry, _NVCOMP))
        except OSError:
            continue
        return
