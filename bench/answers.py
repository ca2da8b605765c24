"""DuckDB's answers, kept in a file so that a run which does not time DuckDB need not start it.

An answer's key does not depend on where or when the seeded files were written, so the file can be
taken to another machine.
"""

import hashlib
import json
from pathlib import Path

import datasets
from engines import Rows


def _key(folder: Path, sql: str) -> str:
    sizes = [file.stat().st_size for file in datasets.files(folder)]
    return hashlib.sha256(f"{folder.name} {sizes} {sql}".encode()).hexdigest()


class SavedAnswers:
    """The file has a line for each answer: its key, and its rows as JSON."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.texts = {line[:64]: line[65:] for line in lines}

    def find(self, folder: Path, sql: str) -> Rows | None:
        try:
            rows: Rows = json.loads(self.texts[_key(folder, sql)])
        except (KeyError, ValueError):  # a run that was cut short may leave half a line
            return None
        return rows

    def add(self, folder: Path, sql: str, rows: Rows) -> None:
        if self.find(folder, sql) is None:
            key = _key(folder, sql)
            self.texts[key] = json.dumps(rows, separators=(",", ":"))
            with self.path.open("a") as file:
                file.write(f"\n{key} {self.texts[key]}")
