"""What SQLite says of a query over an ordinary table, and whether another answer is the same.

An answer may differ only as docs/query.md allows: in the rounding of a sum of reals, in which of 1
and 1.0 stands for both, and in a sum() that overflows on its way to a total that fits. It may also
be the refusal of a comparison that cannot mean what it says, which types.test checks.
That also checks a range of digits with a large REAL bound, where SQLite itself may be wrong.
"""

import math
import re
import sqlite3
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote_to_bytes

from query_syntax import ORDER, Node, Query, Respell, key_node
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


def connect(path: str) -> sqlite3.Connection:
    def unquote(text: bytes | None, flags: str = "") -> bytes | None:
        return text and unquote_to_bytes(text.replace(b"+", b" ") if flags else text)

    database = sqlite3.connect(path, isolation_level=None)
    parquet_gpu.load(database)  # for its collations, which collations.test checks
    database.text_factory = Text
    database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
    database.create_function("unquote", -1, unquote)
    database.create_aggregate("exact_sum", 3, ExactSum)  # type: ignore[arg-type]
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


def _with_exact_sum(node: Node, operands: list[str]) -> str | None:
    if node.form != "sum({})":
        return _with_unquote(node, operands)
    return "exact_sum(typeof({0}), CAST({0} AS BLOB), ({0}) + 0)".format(*operands)


def _is_sum(node: Node) -> bool:
    return node.form in ("sum({})", "total({})", "avg({})")


def _doubt(query: Query, leaf: Node, respell: Respell) -> str:
    """SQL for a group's latitude in a key or an aggregate: for a sum, the sum of the magnitudes
    unless every order of adding is exact; for the others, whether integers and reals are mixed."""
    if leaf.form.startswith("count("):
        return "0"
    value = f"({query.spell(leaf.operands[0] if leaf.operands else leaf, respell)})"
    if not _is_sum(leaf):
        return f"max(typeof({value}) = 'integer') AND max(typeof({value}) = 'real')"
    size = f"abs({value} * 1.0)"
    magnitude = f"total({size})" + (f" / count({value})" if leaf.form == "avg({})" else "")
    return f"iif(max({size} > 1e9 OR {size} * 4 != round({size} * 4)), {magnitude}, 0)"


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
    answer: Answer  # each row is followed by the doubt of each of its cells
    doubts: tuple[Node, ...] = ()
    is_plain: bool = True  # SQLite gave these rows without the help of ExactSum
    is_reliable: bool = True

    def reference_sql(self) -> str:
        """For a connection that has url_decode()."""
        more = tuple(_doubt(self.query, leaf, lambda *_: None) for leaf in self.doubts)
        return self.query.sql(self.query.table, None, more)


def judge(database: sqlite3.Connection, query: Query) -> Verdict:
    """The verdict may be on a changed query. An expression over a value with latitude gives way to
    that value, and where sums are rounded all the keys are selected, to tell the rows apart."""
    parts = [node for item in query.items for node in item.walk()]
    leaves = tuple(dict.fromkeys(node for node in parts if node.role in ("key", "aggregate")))
    for respell in (_with_unquote, _with_exact_sum):
        more = tuple(_doubt(query, leaf, respell) for leaf in leaves)
        answer = ask(database, query.sql(query.table, respell, more))
        if answer != OVERFLOW:
            break
    if isinstance(answer, str):
        is_overflow = respell is _with_exact_sum
        return Verdict(query, OVERFLOW if is_overflow else answer, is_plain=False)
    width = len(query.items)
    loose = [leaf for i, leaf in enumerate(leaves) if any(row[width + i] for row in answer)]
    items = [next((n for n in item.walk() if n in loose), item) for item in query.items]
    if any(map(_is_sum, loose)):
        items += [key for key in map(key_node, range(len(query.keys))) if key not in items]
    if tuple(items) != query.items:
        return judge(database, replace(query, items=tuple(items)))
    roots = (*query.items, *query.keys, *([query.where] if query.where else []))
    is_wide = any(_is_wide_range(database, query, node) for root in roots for node in root.walk())
    return Verdict(query, answer, leaves, respell is _with_unquote and not is_wide, not is_wide)


def _is_near(got: Any, expected: Any, magnitude: float | None) -> bool:
    if type(got) is not type(expected):
        return False
    is_rounded = isinstance(got, float) and magnitude and math.isfinite(magnitude)
    return bool(got == expected or (is_rounded and abs(got - expected) <= ROUNDING * magnitude))


def difference(verdict: Verdict, got: Answer) -> str | None:
    expected, items = verdict.answer, verdict.query.items
    if not verdict.is_reliable or (isinstance(got, str) and REFUSAL.search(got)):
        return None
    if isinstance(expected, str) or isinstance(got, str):
        is_same = isinstance(expected, str) and isinstance(got, str) and expected in got
        return None if is_same else f"got {str(got)[:300]}, not {str(expected)[:300]}"
    if any(len(row) != len(items) for row in got):
        return f"got {len(got[0])} columns"
    places = {
        i: len(items) + verdict.doubts.index(item)
        for i, item in enumerate(items)
        if item in verdict.doubts
    }
    loose = {i: place for i, place in places.items() if any(row[place] for row in expected)}
    rounded = [i for i in loose if _is_sum(items[i])]
    exact = [i for i in range(len(items)) if i not in rounded]

    def identity(row: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(
            (row[i], float if i in loose and type(row[i]) is int else type(row[i])) for i in exact
        )

    ours, theirs = Counter(map(identity, got)), Counter(map(identity, expected))
    if ours != theirs:
        extra, missing = (
            [[cell for cell, _ in row] for row in list(rows)[:3]]
            for rows in (ours - theirs, theirs - ours)
        )
        return f"{len(got)} rows for {len(expected)}, with {extra} and without {missing}"
    partners = {identity(row): row for row in expected} if rounded else {}
    for row in got if rounded else ():
        partner = partners[identity(row)]
        if not all(_is_near(row[i], partner[i], partner[loose[i]]) for i in rounded):
            return f"got {row}, not {partner[: len(items)]}"
    return None
