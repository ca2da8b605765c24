"""The extension in a connection of sqlite3, or of a module with the same methods."""

import os
import sys
from typing import Any, Protocol

from ._library import loadable_path
from ._options import Option, Path, format_options, quote


class Connection(Protocol):
    def execute(self, sql: str, /) -> object: ...


def load(connection: Connection) -> None:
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


def create_table(
    connection: Connection, name: str | tuple[str, str], path: Path, **options: Option
) -> None:
    """Create a virtual table over a file, a folder or a glob, after load(connection).

    `name` is taken as it is, dots included. A pair such as ("temp", "orders") names the database
    too. The options are those of the SQL form, given as str, bool or list of str.
    """
    parts = name if isinstance(name, tuple) else (name,)
    table = ".".join(quote(part, '"') for part in parts)
    arguments = ", ".join([quote(os.fsdecode(path)), *format_options(options)])
    connection.execute(f"CREATE VIRTUAL TABLE {table} USING parquet_gpu({arguments})")
