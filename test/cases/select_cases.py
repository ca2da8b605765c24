"""Compares the statements of selects.sql with ordinary tables, on several sets of rows. The
fourth is in a UTF-16 database."""

import tempfile
from pathlib import Path

from select_generator import Statement
from select_judge import Judge
from select_tables import SMALL, Tables
from sqlite_library import Library


def statements(has_right_join):
    for line in Path(__file__).with_name("selects.sql").read_text().splitlines():
        if (
            line
            and line[:2] != "--"
            and (has_right_join or not ("RIGHT" in line or "FULL" in line))
        ):
            sql = line.removesuffix(" ORDERED")
            yield Statement(sql, {}, "", [] if sql == line else None, {}, [], "quoted", False)


def differences(extension, path, device, rounds):
    library, found = Library(path), {}
    for seed in range(int(rounds)):
        with tempfile.TemporaryDirectory() as folder:
            tables = Tables(Path(folder), str(seed), SMALL, "UTF-16le" if seed == 3 else "UTF-8")
            judge = Judge(library, extension, device, tables, "", "query")
            for statement in statements(library.version_number >= 3039000):
                verdict = judge.judge(statement, is_thorough=True, needs_rows=False)
                if verdict.outcome not in ("with_rows", "empty", "invalid"):
                    found.setdefault(statement.sql, f"{verdict.outcome}, {verdict.detail}")
            judge.close()
    for sql, problem in found.items():
        print(f"{sql}\n    {problem}")
