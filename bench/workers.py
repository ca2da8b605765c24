"""Processes that run an engine's work, so that a crash or a hang becomes an exception."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

LONG_LIMIT = 400  # seconds
TIME_LIMIT = LONG_LIMIT  # for all the runs of one workload on one engine


def _serve(pipe: Connection) -> None:
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send((True, function(*arguments)))
        except Exception as error:
            pipe.send((False, f"{type(error).__name__}: {error}"))


class Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(other_end,), daemon=True)
        self.process.start()
        other_end.close()

    def call(self, function: Callable[..., Any], *arguments: Any, limit: float = 0) -> Any:
        limit = limit or TIME_LIMIT
        try:
            self.pipe.send((function, arguments))
            if not self.pipe.poll(limit):
                self.process.kill()
                raise RuntimeError(f"no answer within {limit} s")
            succeeded, result = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            raise RuntimeError(f"the process ended with status {self.process.exitcode}") from None
        if not succeeded:
            raise RuntimeError(result)
        return result

    def close(self) -> None:
        self.pipe.close()
        self.process.join(5)
        self.process.kill()


_workers: dict[str, Worker] = {}


def in_worker(engine: str, function: Callable[..., Any], *arguments: Any, limit: float = 0) -> Any:
    """Each engine keeps its process from case to case, until something fails in it."""
    if engine not in _workers:
        _workers[engine] = Worker()
    try:
        return _workers[engine].call(function, *arguments, limit=limit)
    except Exception:
        close(engine)
        raise


def in_new_process(function: Callable[..., Any], *arguments: Any, limit: float = 0) -> Any:
    worker = Worker()
    try:
        return worker.call(function, *arguments, limit=limit)
    finally:
        worker.close()


def close(engine: str) -> None:
    if engine in _workers:
        _workers.pop(engine).close()


def close_all() -> None:
    while _workers:
        _workers.popitem()[1].close()
