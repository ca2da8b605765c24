"""Streams that leave by the Arrow PyCapsule interface. ext/arrow/capsule.c is the other half."""

import abc
import ctypes
import functools
import json
import operator
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any

from ._calls import calls_of
from ._library import loadable_path

MESSAGE_SIZE = 2048


class Opened:
    """One stream, and then its statistics, which outlast it. Its maker sets the handle."""

    def __init__(self) -> None:
        self.handle = c_void_p()
        self.calls = calls_of(loadable_path())
        self.calls.hear_ctrl_c()
        self._close = functools.partial(self.calls.close, self.handle)

    # It runs no Python code, in which a KeyboardInterrupt would be raised and then ignored.
    __del__ = property(operator.attrgetter("_close"))
    _close: Callable[[], object] = staticmethod(lambda: None)  # if __init__() has failed

    def stats(self) -> dict[str, Any]:
        text = ctypes.create_string_buffer(MESSAGE_SIZE)
        while (size := self.calls.stats(self.handle, text, len(text))) >= len(text):
            text = ctypes.create_string_buffer(2 * size)
        if not size:
            raise MemoryError("there was no memory to keep the statistics")
        return dict(json.loads(text.value))


class Streams(abc.ABC):
    """Opens a new stream for each consumer."""

    _last: Opened | None = None
    _step: int | None = None  # the address of a pq_shard_step: see _shards.py

    @abc.abstractmethod
    def _open(self, on_device: bool) -> Opened: ...

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_last": None}

    def _stream(self, on_device: bool) -> object:
        opened = self._open(on_device)
        capsule = opened.calls.stream(opened.handle)
        self._last = opened
        return capsule

    def __arrow_c_schema__(self) -> object:
        opened = self._open(on_device=False)
        return opened.calls.schema(opened.handle)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Batches in host memory. They keep their own types, whatever is requested."""
        return self._stream(on_device=False)

    def __arrow_c_device_stream__(self, requested_schema: object = None, **kwargs: Any) -> object:
        """Batches that stay on the GPU, or in host memory if no GPU is used."""
        unknown = [name for name, value in kwargs.items() if value is not None]
        if unknown:
            raise NotImplementedError(f"unsupported keyword arguments: {', '.join(unknown)}")
        return self._stream(on_device=True)

    def stats(self) -> dict[str, Any]:
        """The keys of parquet_gpu_stats() for the last stream opened, be it live or released."""
        if self._last is None:
            raise RuntimeError("no stream has been opened yet")
        return self._last.stats()
