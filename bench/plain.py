"""Plain SQL on the orders, which SQLite plans after .load alone."""

from engines import Script
from suite_query import SuiteQuery


def _case(script: Script, share: float = 1, against_baseline: bool = False) -> list[SuiteQuery]:
    return [
        SuiteQuery(
            "orders",
            share,
            ("snappy",),
            ours=script,
            duckdb=script,
            against_baseline=against_baseline,
        )
    ]


_GROUP = "SELECT flag, mode, sum(quantity), avg(price), count(*) FROM t GROUP BY flag, mode"

CASES = {
    "plain_distinct": _case(Script("SELECT DISTINCT mode FROM t", any_order=True)),
    "plain_max": _case(Script("SELECT max(price) FROM t")),
    "plain_top": _case(
        Script("SELECT shipped, price FROM t ORDER BY shipped DESC, price DESC LIMIT 10")
    ),
    "plain_group": _case(Script(_GROUP, any_order=True), share=1 / 8, against_baseline=True),
}
