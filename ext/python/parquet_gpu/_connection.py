"""A connection of sqlite3 whose statements run on the query engine where that is faster."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._calls import calls_of
from ._library import loadable_path
from ._options import Path
from ._sqlite import load

_ASK = "SELECT parquet_gpu_rewrite(?)"
_MOST_PLAIN = 1024
_MOST_REWRITTEN = 64

_MAY_SELECT = re.compile("select", re.IGNORECASE).search
_MAY_READ = re.compile("select|parquet_gpu", re.IGNORECASE).search
_MAY_CHANGE_SCHEMA = re.compile(
    r"(?:[\s;]|--[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*(?:create|drop|alter|attach|detach|rollback)",
    re.IGNORECASE,
).match
_IS_STALE = re.compile(r"parquet_gpu:|no such column: c\d").search
_SEMICOLONS = re.compile(
    r"""; | '[^']*'? | "[^"]*"? | `[^`]*`? | \[[^]]*]? | --[^\n]* | /\*.*?(?:\*/|\Z)""",
    re.VERBOSE | re.DOTALL,
)


def _statements(script: str) -> Iterator[str]:
    start = 0
    for match in _SEMICOLONS.finditer(script):
        if match.group() == ";" and sqlite3.complete_statement(script[start : match.end()]):
            yield script[start : match.end()]
            start = match.end()
    yield script[start:]


class Cursor(sqlite3.Cursor):
    """The cursor of a Connection. Derive from it to give Connection.cursor() another factory."""

    connection: "Connection"

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        connection = self.connection
        if type(sql) is str and sql in connection._plain:
            return sqlite3.Cursor.execute(self, sql, parameters)
        if type(sql) is str and (text := connection._rewritten.get(sql)):
            try:
                return connection._guarded(sqlite3.Cursor.execute, self, text, parameters)
            except sqlite3.OperationalError as error:
                connection._rewritten.clear()
                if not _IS_STALE(str(error)):
                    raise
        if isinstance(sql, str) and _MAY_READ(sql):
            return connection._guarded(self._run, sqlite3.Cursor.execute, sql, parameters)
        return self._run(sqlite3.Cursor.execute, sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Any:
        return self._run(sqlite3.Cursor.executemany, sql, parameters)

    def _run(self, method: Callable[..., Any], sql: str, parameters: Any) -> Any:
        """Other threads' statements may drop the table of a new text before it is prepared."""
        text = self.connection._rewrite(sql)
        try:
            return method(self, text, parameters)
        except sqlite3.OperationalError as error:
            if text == sql or not str(error).startswith("no such table: parquet_gpu:result"):
                raise
        return method(self, self.connection._rewrite(sql), parameters)

    def executescript(self, script: str, /) -> Any:
        connection = self.connection
        connection._forget()
        if not isinstance(script, str) or "\0" in script or not _MAY_SELECT(script):
            return super().executescript(script)
        super().executescript("")  # commits wherever the standard method does
        for statement in _statements(script):
            text = connection._rewrite(statement)
            if connection.in_transaction:  # which executescript() might commit
                _run_to_end(connection, text)
            else:
                super().executescript(text)
        return self


class _Nulls(dict[str, None]):
    def __missing__(self, key: str) -> None:
        return None


def _run_to_end(connection: sqlite3.Connection, sql: str) -> None:
    """As in a script, parameters are NULL and the rows are dropped."""
    text_factory = connection.text_factory
    connection.text_factory = bytes
    try:
        for _ in sqlite3.Cursor(connection).execute(sql, _Nulls()):
            pass
    finally:
        connection.text_factory = text_factory


class Connection(sqlite3.Connection):
    """As sqlite3.Connection, with the extension loaded. It also serves as connect()'s factory."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._plain: set[str] = set()  # texts that need no rewriting until the schema changes
        self._rewritten: dict[str, str] = {}  # only SELECTs, which can be tried again if stale
        try:
            load(self)
        except BaseException:
            self.close()
            raise
        self._guarded = calls_of(loadable_path()).guarded

    def _rewrite(self, sql: str) -> str:
        if type(sql) is not str:
            return self._rewrite(str.__str__(sql)) if isinstance(sql, str) else sql
        plain = self._plain
        if sql in plain:
            return sql
        answer = self._ask(sql) if _MAY_SELECT(sql) else None
        if _MAY_CHANGE_SCHEMA(sql) or len(plain) >= _MOST_PLAIN:
            self._forget()
        elif answer is None:
            plain.add(sql)
        if not isinstance(answer, bytes):
            return sql
        text = answer.decode()
        if text.lstrip().startswith("SELECT"):
            if len(self._rewritten) >= _MOST_REWRITTEN:
                self._rewritten.clear()
            self._rewritten[sql] = text
        return text

    def _forget(self) -> None:
        self._plain.clear()
        self._rewritten.clear()

    def _ask(self, sql: str) -> bytes | int | None:
        # Threads that share a cached statement can get each other's rows, so each has its own.
        ask = f"{_ASK} -- {threading.get_ident()}"
        try:
            rows = sqlite3.Cursor(self).execute(ask, (sql,)).fetchall()
        except sqlite3.DatabaseError as error:
            if str(error).startswith(("not authorized", "string or blob too big")):
                return 0
            raise
        answer: bytes | int | None = rows[0][0] if rows else 0
        return answer

    def cursor(self, factory: Any = Cursor) -> Any:
        return super().cursor(factory)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Any:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return self.cursor().executescript(script)

    def set_authorizer(self, authorizer_callback: Any) -> None:
        super().set_authorizer(authorizer_callback)
        self._forget()

    def set_trace_callback(self, trace_callback: Callable[[str], object] | None) -> None:
        """The callback is not told of the statements that ask for a rewritten text."""

        def trace(sql: str) -> None:
            if trace_callback and not sql.startswith((_ASK[:-2], "-- /* parquet_gpu_query")):
                trace_callback(sql)

        super().set_trace_callback(trace if trace_callback else None)


def connect(database: Path = ":memory:", **arguments: Any) -> Connection:
    """As sqlite3.connect(). A `factory` must be derived from Connection."""
    factory = arguments.setdefault("factory", Connection)
    if not (isinstance(factory, type) and issubclass(factory, Connection)):
        raise TypeError("factory must be a subclass of parquet_gpu.Connection")
    connection: Connection = sqlite3.connect(database, **arguments)
    return connection
