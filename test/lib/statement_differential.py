"""Puts random statements to Parquet tables and to ordinary tables of the same rows, in one SQLite
library. Prints each difference and then a line of counts, and fails if there was a difference."""

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from sqlite_library import Answer, Connection, Library
from statement_generator import Generator, Statement
from statement_tables import Tables

ROUND = 250  # statements on one set of tables
MOST_SHOWN = 10
REFUSAL = re.compile("too late to plan it again|but is compared with the")  # see docs/filters.md


def ask(db: Connection, statement: Statement) -> Answer:
    for name, sql in statement.views.items():
        db.run(f"CREATE TEMP VIEW {name} AS {sql}")
    answer = db.ask(statement.sql, statement.parameters)
    for name in statement.views:
        db.run(f"DROP VIEW {name}")
    return answer


def is_same(got: Answer, expected: Answer) -> bool:
    if isinstance(got, str) or isinstance(expected, str):
        return got == expected
    return got == expected or Counter(got) == Counter(expected)


def describe(got: Answer, expected: Answer) -> str:
    if isinstance(got, str) or isinstance(expected, str):
        return f"got {str(got)[:200]}, not {str(expected)[:200]}"
    extra, missing = (
        [[value for _, value in row] for row in list(Counter(a) - Counter(b))[:3]]
        for a, b in ((got, expected), (expected, got))
    )
    return f"{len(got)} rows for {len(expected)}, with {extra} and without {missing}"


class Round:
    def __init__(
        self, library: Library, extension: str, device: str, tables: Tables, encoding: str
    ) -> None:
        self.ours, self.reference = (Connection(library, extension) for _ in range(2))
        for db in (self.ours, self.reference):
            db.run(f"PRAGMA encoding = '{encoding}'")
            db.run("PRAGMA automatic_index = OFF")
        self.ours.run("SELECT parquet_gpu_config('device', ?)", (device,))
        tables.create_virtual(self.ours)
        tables.create_reference(self.reference)

    def close(self) -> None:
        self.ours.close()
        self.reference.close()

    def is_possible(self, statement: Statement, got: Answer) -> bool:
        """Whether ordinary tables give this answer too, with one or all of SQLite's optimizations
        turned off. Then it depends on the plan, by a fault of SQLite's own."""
        answers = []
        for mask in (2**32 - 1, *(1 << bit for bit in range(32))):
            self.reference.disable_optimizations(mask)
            answers.append(ask(self.reference, statement))
        self.reference.disable_optimizations(0)
        return any(is_same(got, answer) for answer in answers)

    def judge(self, statement: Statement) -> tuple[str, str]:
        """The count that it adds to, and what is wrong."""
        got, expected = ask(self.ours, statement), ask(self.reference, statement)
        if is_same(got, expected):
            return "invalid" if isinstance(got, str) else "with_rows" if got else "empty", str(got)
        if isinstance(got, str) and REFUSAL.search(got):
            return "refused", got
        if self.is_possible(statement, got):
            return "sqlite_differs", describe(got, expected)
        return "wrong", describe(got, expected)


def main() -> bool:
    """Whether there was no difference."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extension")
    parser.add_argument("library", help="the path of a libsqlite3.so")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--show", default="wrong", help="the count whose statements are printed")
    parser.add_argument("--fault", help="SQL that spoils the ordinary tables")
    options = parser.parse_args()

    library = Library(options.library)
    names = ("with_rows", "empty", "invalid", "refused", "sqlite_differs", "wrong")
    counts = Counter(dict.fromkeys(names, 0))
    for first in range(0, options.count, ROUND):
        with tempfile.TemporaryDirectory() as folder:
            tables = Tables(Path(folder), f"{options.seed} {first}")
            encoding = "UTF-16le" if first // ROUND % 8 == 3 else "UTF-8"
            trial = Round(library, options.extension, options.device, tables, encoding)
            if options.fault:
                trial.reference.run(options.fault)
            for number in range(first, min(first + ROUND, options.count)):
                generator = Generator(f"{options.seed} {number}", library.version_number >= 3039000)
                statement = generator.statement()
                outcome, detail = trial.judge(statement)
                counts[outcome] += 1
                if outcome == options.show and counts[outcome] <= MOST_SHOWN:
                    print(f"#{number}, {encoding}: {statement}: {detail}", flush=True)
            trial.close()
    totals = (f"{name} {count}" for name, count in counts.items())
    print("sqlite", library.version, "statements", options.count, *totals)
    return counts["wrong"] == 0


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
