"""The tpch suite: the 22 queries of sql/tpch; and tpch100, the same on ten times the data."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import datasets
from suite_engines import Statement
from suite_query import SuiteQuery
from trial import Trial

FOLDER = Path(__file__).resolve().parents[1] / "sql" / "tpch"
TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")
NAMES = [f"q{number:02}" for number in range(1, 23)]
_FRACTION = "* 0.0001"  # query 11's, at scale factor 1
_TIED_COLUMNS = {"q11": 1}  # that query orders thousands of rows by one amount


def statement(name: str) -> Statement:
    sql = re.sub("--.*\n", "", (FOLDER / f"{name}.sql").read_text()).rstrip(";\n")
    tables = tuple(table for table in TABLES if re.search(rf"\b{table}\b", sql))
    return Statement(sql, tables=tables, tied_column=_TIED_COLUMNS.get(name))


def for_duckdb(ours: Statement) -> Statement:
    """With constant dates, and year() in place of a year that is written as text and read back."""

    def constant(call: re.Match[str]) -> str:
        with closing(sqlite3.connect(":memory:")) as database:
            return f"DATE '{database.execute(f'SELECT {call[0]}').fetchone()[0]}'"

    sql = re.sub(r"\bdate\(.*?\)", constant, ours.sql)
    sql = re.sub(r"CAST\(strftime\('%Y', (\w+)\) AS INTEGER\)", r"year(\1)", sql)
    return replace(ours, sql=sql)


def scaled(query: Statement, scale_factor: float) -> Statement:
    return replace(query, sql=query.sql.replace(_FRACTION, f"* {0.0001 / scale_factor:.12f}"))


@dataclass(frozen=True, kw_only=True)
class TpchQuery(SuiteQuery):
    def at_size(self, trial: Trial) -> SuiteQuery:
        factor = datasets.scale_factor(trial.rows)
        ours, duckdb = scaled(self.ours, factor), scaled(self.duckdb, factor)
        return replace(super().at_size(trial), ours=ours, duckdb=duckdb)


QUERIES = {
    name: TpchQuery("tpch", ours=statement(name), duckdb=for_duckdb(statement(name)))
    for name in NAMES
}
CASES = {f"tpch_{name}": [query] for name, query in QUERIES.items()}
LARGE_CASES = {
    f"tpch100_{name}": [replace(query, share=10, budget=8 << 30, modes=())]
    for name, query in QUERIES.items()
}
