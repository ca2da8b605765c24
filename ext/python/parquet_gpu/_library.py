"""Where the extension is."""

import errno
import os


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
    return path
