"""Files as Arrow streams."""

import ctypes
import errno
import os
from collections.abc import Sequence

from ._options import Option, Path, format_options, without_nul, without_secrets
from ._stream import MESSAGE_SIZE, Opened, Streams


def _exception(code: int, message: str) -> Exception:
    if code == errno.EINVAL:
        return ValueError(message)
    if code == errno.ENOMEM:
        return MemoryError(message)
    if code in (errno.ENOSYS, errno.ENOTSUP):
        return NotImplementedError(message)
    return OSError(code, message)


class Scan(Streams):
    """What scan() returns. Each consumer that is handed it reads the files afresh."""

    def __init__(self, path: Path, **options: Option) -> None:
        self._path = without_nul(os.fsdecode(path))
        self._options = ", ".join(format_options(options))

    def __repr__(self) -> str:
        path = without_secrets(self._path)
        return f"<parquet_gpu.Scan of {path!r}{self._options and ', '}{self._options}>"

    def _open(self, on_device: bool) -> Opened:
        path, options = os.fsencode(self._path), self._options.encode(errors="surrogateescape")
        opened = Opened()
        message = ctypes.create_string_buffer(MESSAGE_SIZE)
        code = opened.calls.open(
            path, options, self._step, on_device, opened.handle, message, len(message)
        )
        if code:
            raise _exception(code, message.value.decode(errors="backslashreplace"))
        return opened


def scan(path: Path, columns: Sequence[str] | None = None, **options: Option) -> Scan:
    """A file, a folder or a glob, for pyarrow, Polars, DuckDB or any other reader of Arrow streams.

    The options are those of a table, given as str, bool or list of str. Nothing is read until a
    consumer asks, and that is when a bad path or option is reported.
    """
    return Scan(path, columns=columns, **options)
