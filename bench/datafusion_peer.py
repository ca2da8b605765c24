"""DataFusion, a second peer for first reads of the suites where it is installed."""

import importlib
import re
from pathlib import Path

import engines
from engines import Runs
from suite_engines import Statement

# From DuckDB's spelling to DataFusion's.
_SPELLINGS = {
    r"\b(year|hour|minute)\(": r"date_part('\1', ",
    r"\bstrlen\(": "octet_length(",
    r"\bstrftime\(": "to_char(",
    r"\bif\((.*), (substr\(.*\)), (\w+)\)": r"CASE WHEN \1 THEN \2 ELSE \3 END",
    " // ": " / ",
    # Its quotients of decimals keep six places, which is too few for the answers to agree.
    r"\bavg\((\w+)\)": r"avg(CAST(\1 AS DOUBLE))",
    r"/ (sum\(volume\)|sum\(l_extendedprice \* \(1 - l_discount\)\))": r"/ CAST(\1 AS DOUBLE)",
}


def first_read(path: Path, for_duckdb: Statement, count: int) -> Runs:
    """Each run has a new context, which holds no footers."""
    datafusion = importlib.import_module("datafusion")
    sql = for_duckdb.sql
    for pattern, replacement in _SPELLINGS.items():
        sql = re.sub(pattern, replacement, sql)

    def run() -> engines.Rows:
        context = datafusion.SessionContext()
        for name, source in for_duckdb.paths(path).items():
            context.register_parquet(name, str(source))
        columns = context.sql(sql).to_arrow_table().columns
        return [list(row) for row in zip(*(column.to_pylist() for column in columns), strict=True)]

    return engines.repeat(count, run, tidy=for_duckdb.comparable)
