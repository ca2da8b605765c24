"""The extension in a connection of sqlite3, or of a module with the same methods."""

import os
import sys
from contextlib import suppress
from typing import Any, Protocol

from ._calls import calls_of
from ._library import loadable_path
from ._options import Option, Path, format_options, quote


class AnyConnection(Protocol):
    def execute(self, sql: str, /) -> object: ...


def load(connection: AnyConnection) -> None:
    """Load the extension. Extension loading is left off, so that SQL cannot load others."""
    if not hasattr(connection, "execute"):
        raise TypeError(f"expected an SQLite connection, not {type(connection).__name__}")
    if not hasattr(connection, "enable_load_extension"):
        raise RuntimeError(
            f"this {type(connection).__module__}.{type(connection).__name__} cannot load SQLite "
            f"extensions. If it is from the sqlite3 module, {sys.executable} was built without "
            "--enable-loadable-sqlite-extensions: use the distribution's or conda's Python, or "
            "the apsw package. parquet_gpu.scan() works without SQLite"
        )
    path = loadable_path()
    loader: Any = connection
    loader.enable_load_extension(True)
    try:
        loader.load_extension(path)
    finally:
        loader.enable_load_extension(False)
    calls_of(path).hear_ctrl_c()


def create_table(
    connection: AnyConnection,
    name: str | tuple[str, str],
    path: Path,
    *,
    replace: bool = False,
    **options: Option,
) -> None:
    """Create a virtual table over a file, a folder or a glob, after load(connection).

    `name` is taken as it is, dots included. A pair such as ("temp", "orders") names the database
    too. With `replace`, any table of that name in that database is dropped, unless the new one
    cannot be made. The options are those of the SQL form, given as str, bool or list of str.
    """
    parts = name if isinstance(name, tuple) else ("main", name)
    table = ".".join(quote(part, '"') for part in parts)
    arguments = ", ".join([quote(os.fsdecode(path)), *format_options(options)])
    create = f"CREATE VIRTUAL TABLE {table} USING parquet_gpu({arguments})"
    if not replace:
        connection.execute(create)
        return
    connection.execute("SAVEPOINT parquet_gpu_replace")
    try:
        connection.execute(f"DROP TABLE IF EXISTS {table}")
        connection.execute(create)
    except BaseException:
        # After some errors SQLite has rolled back the whole transaction already.
        with suppress(Exception):
            connection.execute("ROLLBACK TO parquet_gpu_replace")
            connection.execute("RELEASE parquet_gpu_replace")
        raise
    connection.execute("RELEASE parquet_gpu_replace")
