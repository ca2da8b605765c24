"""Statements that some version of SQLite describes wrongly to a virtual table, or reads in a way
of its own. Each function prints those whose rows differ from an ordinary table's."""

from pathlib import Path
from tempfile import mkdtemp

from sqlite_library import Library
from statement_differential import Round, describe, is_same
from statement_tables import Tables

ON_TERMS = ("s != 'abc'", "i IS NOT 5", "w NOT NULL", "s LIKE '%b%'", "s GLOB '*5*'", "i != o.id")
WHERE_TERMS = (
    "(s, i) IN (VALUES ('abc', 5))",
    "(s, i) IN (VALUES ('5', 1), ('abc', 5))",
    "(i, s) IN (SELECT i, s FROM r)",
    "(s, id) IN (SELECT 5, id FROM o)",
    "(s, id) IN (SELECT CAST(5 AS INTEGER), id FROM o)",
    "(id, w) IN (SELECT id, 'abc' COLLATE NOCASE FROM o)",
    "(i, f) IN (VALUES (5, 5), (1, 2.5))",
    "(s, w) IN (VALUES (2.5, 5.0))",
    "(id, at) IN (SELECT id, replace(at, ' ', 'T') FROM p)",
    "(day, b) IN (SELECT day, b FROM r)",
    "(at, s) IN (SELECT at, 'b' FROM p)",
    "s IN (SELECT n FROM o)",
    "w IN (SELECT 'abc' COLLATE NOCASE)",
    "w = 'abc' COLLATE NOCASE OR w = 'B' COLLATE NOCASE",
    "b GLOB 'a*'",
)
EMPTY_LISTS = ("1 NOT IN ()", "i IN ()", "abs(i) NOT IN ()", "(s LIKE 'a') IN ()", "NOT (1 IN ())")


def _compare(extension: str, path: str, device: str, pairs: list[tuple[str, str]]) -> None:
    """Each pair is a statement for our tables and one for the ordinary ones. {} is the folder."""
    library = Library(path)
    for seed in "abc":
        tables = Tables(Path(mkdtemp(dir=".")), seed)
        trial = Round(library, extension, device, tables, "UTF-8")
        for ours, theirs in pairs:
            got, expected = trial.ours.ask(ours.format(tables.folder)), trial.reference.run(theirs)
            if not is_same(got, expected):
                print(f"{ours}: {describe(got, expected)}")
        trial.close()


def terms(extension: str, path: str, device: str) -> None:
    statements = [
        sql
        for table in "pq"
        for sql in (
            *(f"SELECT t.id, o.id FROM {table} t LEFT JOIN o ON n = i AND {on}" for on in ON_TERMS),
            *(f"SELECT id FROM {table} WHERE {term}" for term in WHERE_TERMS),
        )
    ]
    statements.append("SELECT id FROM p WHERE (rowid, i) IN (VALUES (1, 5), (2, 1), (3, NULL))")
    _compare(extension, path, device, [(sql, sql) for sql in statements])


def empty_lists(extension: str, path: str, device: str) -> None:
    items = [f"{c} {test} ({e})" for c in "is" for test in ("IS", "IS NOT") for e in EMPTY_LISTS]
    select = f"SELECT id, {', '.join(items)} FROM"
    create = f"CREATE VIRTUAL TABLE temp.e USING parquet_gpu_query({select} '{{}}/p.parquet')"
    _compare(
        extension, path, device, [(create, "SELECT 1 LIMIT 0"), ("SELECT * FROM e", f"{select} p")]
    )
