"""DuckDB's answers to TPC-H queries 1 and 6 on data/lineitem.parquet, each under its heading."""

import importlib
from decimal import Decimal

# fmt: off
Q1 = [
    ["l_returnflag", "l_linestatus", "sum_qty", "sum_base_price", "sum_disc_price", "sum_charge",
     "avg_qty", "avg_price", "avg_disc", "count_order"],
    ["A", "F", 10811.0, 10058500.29, 9545780.9444, 9926163.406819, 24.73913043478261,
     23017.16313501144, 0.05020594965675057, 437],
    ["N", "F", 398.0, 366505.49, 353260.4774, 365356.260676, 28.428571428571427,
     26178.963571428572, 0.04214285714285714, 14],
    ["N", "O", 22944.0, 21368343.87, 20318494.7189, 21124739.332078, 25.43680709534368,
     23689.95994456763, 0.049467849223946786, 902],
    ["R", "F", 10191.0, 9493447.68, 9016121.3413, 9386793.517283, 24.497596153846153,
     22820.78769230769, 0.049423076923076924, 416],
]
Q6 = [["revenue"], [23619.8657]]
# fmt: on

# As the benchmark defines them, in exact decimals.
_TEXTS = (
    """SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty,
      sum(l_extendedprice) AS sum_base_price,
      sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
      sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
      avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc,
      count(*) AS count_order
    FROM read_parquet(?) WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL 90 DAY
    GROUP BY ALL ORDER BY ALL""",
    """SELECT sum(l_extendedprice * l_discount) AS revenue FROM read_parquet(?)
    WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1994-01-01' + INTERVAL 1 YEAR
      AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24""",
)


def from_duckdb(path):
    answers = []
    for text in _TEXTS:
        cursor = importlib.import_module("duckdb").execute(text, [path])
        rows = [[float(v) if isinstance(v, Decimal) else v for v in r] for r in cursor.fetchall()]
        answers.append([[column[0] for column in cursor.description], *rows])
    return answers
