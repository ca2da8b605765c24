"""The extension's functions that the package calls. ext/arrow/capsule.h declares them."""

import ctypes
import functools
import signal
import threading
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object
from typing import Any

_TEXT = (c_char_p, c_size_t)


class _Calls:
    """The functions pq_capsule_*(). Those that may wait give up the interpreter's lock."""

    def __init__(self, path: str) -> None:
        unlocked, locked = ctypes.CDLL(path), ctypes.PyDLL(path)

        def declare(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
            function = library["pq_capsule_" + name]
            function.restype, function.argtypes = result, arguments
            return function

        self.open = declare(
            unlocked, "open", c_int, c_char_p, c_char_p, c_void_p, c_bool, POINTER(c_void_p), *_TEXT
        )
        self.ask = declare(locked, "ask", None, c_void_p)
        self.stats = declare(unlocked, "stats", c_size_t, c_void_p, *_TEXT)
        self.close = declare(unlocked, "close", None, c_void_p)
        self.free_step = declare(unlocked, "free_step", None, c_void_p)
        self.stream = declare(locked, "stream", py_object, c_void_p)
        self.schema = declare(locked, "schema", py_object, c_void_p)
        self._listen = declare(locked, "listen", None)
        self._guard = declare(locked, "guard", None, c_bool)

    def hear_ctrl_c(self) -> None:
        """Let Ctrl-C end our work, if it would raise KeyboardInterrupt in this thread.

        Any call of signal.signal() undoes this, and Jupyter makes one for each cell.
        """
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._listen()

    def guarded(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Make a call that one Ctrl-C ends, with KeyboardInterrupt."""
        self.hear_ctrl_c()
        try:
            self._guard(True)
            return action(*arguments)
        finally:
            self._guard(False)  # Python raises it when this returns


calls_of = functools.cache(_Calls)
