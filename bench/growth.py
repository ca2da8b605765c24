"""Ten times the rows, the groups or the build side of a join, on a set whose keys are unique.

Each query runs under the default budgets, and under ones that only the smaller size fits.
"""

from dataclasses import dataclass, replace

from suite_engines import Statement
from suite_query import SuiteQuery
from trial import Trial

SMALL_BUDGET = 1 << 30
_HALF = ":half"  # stands for half of the rows
_QUERIES = {
    "rows": f"SELECT amount, key FROM t ORDER BY amount, key LIMIT 10 OFFSET {_HALF}",
    "groups": """SELECT key, sum(amount) AS total, count(*)
        FROM t GROUP BY key ORDER BY total DESC, key LIMIT 10""",
    "build": """SELECT count(*), sum(a.amount % 1000 * b.amount)
        FROM t AS a JOIN t AS b ON a.key = b.key""",
}


@dataclass(frozen=True, kw_only=True)
class Growth(SuiteQuery):
    def at_size(self, trial: Trial) -> SuiteQuery:
        statement = Statement(self.ours.sql.replace(_HALF, str(trial.rows // 2)))
        return replace(super().at_size(trial), ours=statement, duckdb=statement)


def _both_sizes(sql: str, budget: int | None) -> list[Growth]:
    large = Growth("pairs", modes=(), ours=Statement(sql), duckdb=Statement(sql), budget=budget)
    return [replace(large, share=0.1), large]


CASES = {
    f"growth_{name}{suffix}": _both_sizes(sql, budget)
    for suffix, budget in (("", None), ("_spilling", SMALL_BUDGET))
    for name, sql in _QUERIES.items()
}
