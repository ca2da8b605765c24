"""What SQLite says of a query over an ordinary table, and whether another answer is the same.

An answer has the same rows in the same order. It may differ only as docs/query.md allows: in the
rounding of a sum of reals, in which of 1 and 1.0 stands for both, and in a sum() that overflows on
its way to a total that fits. query_exact.test checks what we give in those cases. An answer may
also be the refusal of a comparison that cannot mean what it says, which types.test checks.
That also checks a range of digits with a large REAL bound, where SQLite itself may be wrong.
"""

import math
import re
import sqlite3
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote_to_bytes

from query_syntax import ORDER, Node, Query, Respell
from query_tables import Text

import parquet_gpu

Rows = list[tuple[Any, ...]]
Answer = Rows | str  # or the error
OVERFLOW = "integer overflow"
REFUSAL = re.compile(r"but is compared with the|is a boolean, which never equals")
ROUNDING = 1e-11  # of the sum of the magnitudes


class ExactSum:
    """sum(), with no limit on the running total. It is given each value's type, text and number."""

    def __init__(self) -> None:
        self.numbers: list[int | float] = []

    def step(self, kind: str, text: bytes, number: int | float) -> None:
        if kind != "null":
            is_whole = kind != "blob" and re.fullmatch(rb"\s*[-+]?\d+\s*", text or b"")
            self.numbers.append(number if is_whole else float(number))

    def finalize(self) -> int | float | None:
        return sum(self.numbers) if self.numbers else None  # too large an int is an error


class ExactDistinctSum(ExactSum):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[Any] = set()

    def step(self, kind: str, text: bytes, number: int | float) -> None:
        value = number if kind in ("integer", "real") else (kind, text)
        if value not in self.seen:
            self.seen.add(value)
            super().step(kind, text, number)


def connect(path: str) -> sqlite3.Connection:
    def unquote(text: bytes | None, flags: str = "") -> bytes | None:
        return text and unquote_to_bytes(text.replace(b"+", b" ") if flags else text)

    database = sqlite3.connect(path, isolation_level=None)
    parquet_gpu.load(database)  # for its collations, which collations.test checks
    database.text_factory = Text
    database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
    database.create_function("unquote", -1, unquote)
    database.create_aggregate("exact_sum", 3, ExactSum)  # type: ignore[arg-type]
    database.create_aggregate("distinct_sum", 3, ExactDistinctSum)  # type: ignore[arg-type]
    return database


def ask(database: sqlite3.Connection, sql: str) -> Answer:
    try:
        return database.execute(sql).fetchall()
    except sqlite3.Error as error:
        return str(error)


def _with_unquote(node: Node, operands: list[str]) -> str | None:
    """Python's functions can neither take nor give TEXT that is not UTF-8."""
    if node.role != "url_decode":
        return None
    decoded = f"unquote({', '.join([f'CAST({operands[0]} AS BLOB)', *operands[1:]])})"
    return f"iif(typeof({operands[0]}) = 'blob', {decoded}, CAST({decoded} AS TEXT))"


def _is_sum(node: Node) -> bool:
    return node.role == "aggregate" and node.form.startswith(("sum(", "total(", "avg("))


def _is_distinct(node: Node) -> bool:
    return "DISTINCT" in node.form


def _with_exact_sum(node: Node, operands: list[str]) -> str | None:
    if not _is_sum(node) or not node.form.startswith("sum("):
        return _with_unquote(node, operands)
    name = "distinct_sum" if _is_distinct(node) else "exact_sum"
    call = "{0}(typeof({1}), CAST({1} AS BLOB), ({1}) + 0)".format(name, operands[0])
    return f"{call} FILTER (WHERE {operands[1]})" if operands[1:] else call


def _doubt(query: Query, leaf: Node, respell: Respell) -> str:
    """SQL for a group's latitude in a key or an aggregate: for a sum, the sum of the magnitudes
    unless every order of adding is exact; for the others, whether integers and reals are mixed."""
    if leaf.form.startswith("count("):
        return "0"
    value, *kept = (f"({query.spell(node, respell)})" for node in leaf.operands or (leaf,))
    if kept:
        value = f"iif({kept[0]}, {value}, NULL)"
    is_mixed = f"max(typeof({value}) = 'integer') AND max(typeof({value}) = 'real')"
    if not _is_sum(leaf):
        return is_mixed
    size = f"abs({value} * 1.0)"
    is_rounded = f"max({size} > 1e9 OR {size} * 4 != round({size} * 4))"
    if _is_distinct(leaf):
        return f"iif({is_rounded} OR {is_mixed}, total({size}) + 1e-300, 0)"
    divisor = f" / count({value})" if leaf.form.startswith("avg(") else ""
    return f"iif({is_rounded}, total({size}){divisor}, 0)"


def _is_wide_range(database: sqlite3.Connection, query: Query, node: Node) -> bool:
    if node.binds != ORDER and "BETWEEN" not in node.form:
        return False
    sides = [query.spell(operand) for operand in node.operands]
    is_large = "SELECT typeof({0}) = 'real' AND abs({0}) >= 1e13"
    spellings = "SELECT {} FROM {} WHERE 0 UNION SELECT '1' UNION SELECT '1.0'"
    return any(ask(database, is_large.format(side)) == [(1,)] for side in sides) and any(
        len(ask(database, spellings.format(side, query.table))) == 1 for side in sides
    )


@dataclass(frozen=True)
class Verdict:
    query: Query
    answer: Answer  # each row is followed by a doubt for each of `doubts`
    doubts: tuple[Node, ...] = ()  # the items that have latitude in some row
    is_plain: bool = True  # SQLite gave these rows without the help of ExactSum
    is_reliable: bool = True

    def reference_sql(self, respell: Respell = lambda *_: None) -> str:
        """Without `respell`, it needs a connection that has url_decode()."""
        more = tuple(_doubt(self.query, leaf, respell) for leaf in self.doubts)
        return self.query.sql(self.query.table, respell, more)


def _has_twins(values: list[Any]) -> bool:
    """Whether an INTEGER among them equals a REAL among them."""
    return bool({v for v in values if type(v) is int} & {v for v in values if type(v) is float})


def _without_latitude(query: Query, loose: list[Node], rows: Rows) -> Query:
    """The query less whatever depends on a value with latitude, which is only selected. `rows` are
    its rows before HAVING."""

    def first_loose(root: Node) -> Node | None:
        return next((node for node in root.walk() if node in loose), None)

    is_distinct = query.is_distinct and not any(
        first_loose(item) or _has_twins([row[i] for row in rows])
        for i, item in enumerate(query.items)
    )
    return replace(
        query,
        items=tuple(first_loose(item) or item for item in query.items),
        having=None if query.having and first_loose(query.having) else query.having,
        is_distinct=is_distinct,
        order=tuple(term for term in query.order if not first_loose(term.node)),
    )


def judge(database: sqlite3.Connection, query: Query) -> Verdict:
    """The verdict may be on a changed query. SQLite is first asked for every row and every leaf,
    which shows the latitude, and any overflow that a later clause may or may not get to."""
    leaves = query.leaves()
    whole = replace(query.without_late_clauses(), items=(*query.items, *leaves))
    for respell in (_with_unquote, _with_exact_sum):
        rows = ask(database, Verdict(whole, [], leaves).reference_sql(respell))
        if rows != OVERFLOW:
            break
    if isinstance(rows, str):
        return Verdict(whole, OVERFLOW if respell is _with_exact_sum else rows, is_plain=False)
    width = len(whole.items)
    loose = [leaf for i, leaf in enumerate(leaves) if any(row[width + i] for row in rows)]
    query = _without_latitude(query, loose, rows)
    doubts = tuple(leaf for leaf in loose if leaf in query.items)
    is_wide = any(_is_wide_range(database, query, node) for node in query.walk())
    verdict = Verdict(query, [], doubts, respell is _with_unquote and not is_wide, not is_wide)
    return replace(verdict, answer=ask(database, verdict.reference_sql(respell)))


def _is_near(item: Node, got: Any, expected: Any, doubt: float | None) -> bool:
    is_same_type = type(got) is type(expected)
    if not doubt or not _is_sum(item):
        return bool(got == expected and (is_same_type or doubt and not isinstance(got, bytes)))
    if type(got) is int and is_same_type:
        return bool(got == expected)
    if not math.isfinite(doubt):  # SQLite's running sum may have passed the largest real
        return got is None or isinstance(got, float)
    is_comparable = is_same_type or (_is_distinct(item) and got is not None)
    return bool(is_comparable and abs(got - expected) <= ROUNDING * doubt)


def difference(verdict: Verdict, got: Answer) -> str | None:
    expected, items = verdict.answer, verdict.query.items
    if not verdict.is_reliable or (isinstance(got, str) and REFUSAL.search(got)):
        return None
    if isinstance(expected, str) or isinstance(got, str):
        is_same = isinstance(expected, str) and isinstance(got, str) and expected in got
        return None if is_same else f"got {str(got)[:300]}, not {str(expected)[:300]}"
    if len(got) != len(expected):
        return f"got {len(got)} rows, not {len(expected)}"
    if got and len(got[0]) != len(items):
        return f"got {len(got[0])} columns"
    places = [verdict.doubts.index(item) if item in verdict.doubts else None for item in items]
    for number, (ours, theirs) in enumerate(zip(got, expected, strict=True), 1):
        doubts = [0 if place is None else theirs[len(items) + place] for place in places]
        if not all(map(_is_near, items, ours, theirs, doubts)):
            return f"row {number} is {ours}, not {theirs[: len(items)]}"
    return None
