"""Random whole statements over the tables of statement_tables.py. Each has one right answer, as a
set of rows with repeats: nothing in it depends on the order in which SQLite meets them."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sqlite_library import Value
from statement_tables import TABLES, VALUES

T = TypeVar("T")

COMPARISONS = ("=", "=", "=", "!=", "!=", "<", "<=", ">", ">=", "IS", "IS NOT")
PATTERNS = {"LIKE": ("%b%", "a%", "5%", "ABC", "%-01%", "_"), "GLOB": ("*b*", "a*", "5*", "[aA]*")}
LEFT_JOINS = (",", "JOIN", "CROSS JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT OUTER JOIN")
COLLATIONS = ("NOCASE", "NOCASE", "RTRIM", "BINARY")
OWN_COLLATIONS = ("parquet_timestamp", "parquet_time", "parquet_number")
FORMS = ("ids",) * 7 + ("top", "group", "distinct", "count", "named")
TYPES = ("TEXT", "INTEGER", "REAL", "NUMERIC", "BLOB")


def alike(values: dict[str, list[Value]]) -> dict[str, list[str]]:
    """For each column, those that share a value with it."""
    return {name: [n for n in values if set(values[n]) & set(values[name])] for name in values}


ALIKE = alike(VALUES)


@dataclass(frozen=True)
class Source:
    """An item of a FROM clause."""

    sql: str
    alias: str
    columns: Sequence[str]
    is_parquet: bool


Scope = Sequence[Source]


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: tuple[Value, ...]
    views: dict[str, str]  # TEMP views that it needs, each after those that it uses

    def __str__(self) -> str:
        views = "".join(f"CREATE TEMP VIEW {name} AS {sql}; " for name, sql in self.views.items())
        return f"{views}{self.sql}" + (f" with {self.parameters}" if self.parameters else "")


def literal(value: Value) -> str:
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return "NULL" if value is None else repr(value)


class Generator:
    def __init__(self, seed: str, has_right_join: bool) -> None:
        self.random = random.Random(seed)
        self.joins = LEFT_JOINS + (("RIGHT JOIN", "FULL JOIN") if has_right_join else ())
        self.parameters: list[Value] = []
        self.views: dict[str, str] = {}
        self.common: list[str] = []  # of the WITH clause
        self.is_in_view = False
        self.name_count = 0
        self.spare_tables = 3  # beyond one for each SELECT, which keeps the loops short

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.random.random() * len(items))]

    def name(self, prefix: str) -> str:
        self.name_count += 1
        return f"{prefix}{self.name_count}"

    def take_table(self) -> bool:
        self.spare_tables -= 1
        return self.spare_tables >= 0

    # ---- Values

    def column(self, scope: Scope, like: str = "") -> tuple[str, str]:
        """Its SQL and its name. Without `like` it is mostly a Parquet table's."""
        source = self.pick(scope)
        if not like and not source.is_parquet:
            source = self.pick(scope)
        names = source.columns
        if like and self.chance(0.85):
            names = [name for name in ALIKE[like] if name in names] or names
        elif not like and "s" in names and self.chance(0.3):
            names = ["s"]
        name = self.pick(names)
        return f"{source.alias}.{name}", name

    def constant(self, like: str) -> str:
        values = VALUES[like if self.chance(0.9) else self.pick(list(VALUES))]
        value = None if self.chance(0.04) else self.pick(values)
        if self.is_in_view or self.chance(0.75):
            return literal(value)
        self.parameters.append(value)
        return f"?{len(self.parameters)}"

    def dressed(self, sql: str, share: float) -> str:
        """Perhaps with another affinity or collation."""
        if not self.chance(share):
            return sql
        collated = f"{sql} COLLATE {self.pick(COLLATIONS)}"
        cast = f"CAST({sql} AS {self.pick(TYPES)})"
        return self.pick((collated, collated, cast, f"+{sql}", f"({sql} || '')", f"({sql})"))

    def value(self, scope: Scope, like: str) -> str:
        if scope and self.chance(0.4):
            return self.dressed(self.column(scope, like)[0], 0.15)
        if self.chance(0.06) and self.take_table():
            source = self.table()
            row = f"{self.column([source], like)[0]} FROM {source.sql} WHERE {source.alias}.id = 2"
            first = f"SELECT {self.constant(like)} UNION ALL " if self.chance(0.3) else ""
            return f"({first}SELECT {row})"
        return self.dressed(self.constant(like), 0.12)

    # ---- Terms

    def comparison(self, own: Scope, scope: Scope, operator: str = "") -> str:
        left, name = self.column(own)
        sides = [self.dressed(left, 0.06), self.value(scope, name)]
        if self.chance(0.3):
            sides.reverse()
        return f" {operator or self.pick(COMPARISONS)} ".join(sides)

    def null_test(self, own: Scope, _: Scope) -> str:
        test = self.pick(("IS NULL", "IS NOT NULL", "NOT NULL", "IS TRUE", "IS NOT (1 IN ())"))
        return f"{self.column(own)[0]} {test}"

    def pattern(self, own: Scope, scope: Scope) -> str:
        operator = self.pick(list(PATTERNS))
        pattern = literal(self.pick(PATTERNS[operator]))
        if self.chance(0.15):
            pattern = self.value(scope, "s")
        return f"{self.column(own)[0]} {'NOT ' * self.chance(0.1)}{operator} {pattern}"

    def between(self, own: Scope, scope: Scope) -> str:
        left, name = self.column(own)
        return f"{left} BETWEEN {self.value(scope, name)} AND {self.value(scope, name)}"

    def alternatives(self, own: Scope, scope: Scope) -> str:
        """What SQLite may turn into an IN."""
        left, name = self.column(own)
        forms = [self.pick(("{0} = {1}", "{1} = {0}")) for _ in range(self.pick((2, 3)))]
        return f"({' OR '.join(form.format(left, self.value(scope, name)) for form in forms)})"

    def membership(self, own: Scope, scope: Scope) -> str:
        width = self.pick((1, 1, 1, 2, 2, 3))
        columns = [self.column(own if i == 0 or self.chance(0.7) else scope) for i in range(width)]
        self.random.shuffle(columns)
        names = [name for _, name in columns]
        left = ", ".join(self.dressed(sql, 0.06) for sql, _ in columns)
        if self.chance(0.6) and self.take_table():
            right = self.subquery(scope, names)
            if self.chance(0.15):
                right += f" UNION ALL {self.subquery(scope, names)}"
        else:
            items = scope if self.chance(0.3) else []
            count = self.pick((1, 2, 3))
            rows = [", ".join(self.value(items, name) for name in names) for _ in range(count)]
            right = ", ".join(rows) if width == 1 else f"VALUES ({'), ('.join(rows)})"
        return f"{left if width == 1 else f'({left})'} {'NOT ' * self.chance(0.1)}IN ({right})"

    def row_comparison(self, own: Scope, scope: Scope) -> str:
        (a, first), (b, second) = self.column(own), self.column(own)
        right = f"{self.value(scope, first)}, {self.value(scope, second)}"
        return f"({a}, {b}) {self.pick(COMPARISONS)} ({right})"

    def exists(self, own: Scope, scope: Scope) -> str:
        if not self.take_table():
            return self.comparison(own, scope)
        source = self.table()
        where = self.condition([source], [*scope, source])
        body = f"SELECT {self.pick('1*')} FROM {source.sql} WHERE {where}"
        return f"{'NOT ' * self.chance(0.3)}EXISTS ({body})"

    def term(self, own: Scope, scope: Scope) -> str:
        """About a column of `own`."""
        if self.chance(0.08):
            return f"({self.term(own, scope)} OR {self.condition(own, scope)})"
        kinds: Sequence[Callable[[Scope, Scope], str]] = (
            *[self.comparison] * 6,
            *[self.membership] * 4,
            *[self.null_test, self.pattern] * 2,
            self.between,
            self.alternatives,
            self.row_comparison,
            self.exists,
        )
        sql = self.pick(kinds)(own, scope)
        return f"NOT ({sql})" if self.chance(0.04) else sql

    def condition(self, own: Scope, scope: Scope) -> str:
        return " AND ".join(self.term(own, scope) for _ in range(self.pick((1, 1, 1, 1, 2))))

    def lookup(self, inner: Source, outer: Scope) -> str:
        """A join's term that is more than a plain `=`, and that an index can serve."""
        (own, name), (second, second_name) = self.column([inner]), self.column([inner])
        key, other = self.column(outer, name)[0], self.column(outer, name)[0]
        form = self.pick(("collated", "collated", "limit", "between", "interval", "list"))
        if form == "collated":
            collation = self.pick((*COLLATIONS, *OWN_COLLATIONS))
            return f"{own} {self.pick(('=', '=', 'IS'))} {key} COLLATE {collation}"
        if form == "limit":
            return f"{own} {self.pick(('<', '<=', '>', '>='))} {self.dressed(key, 0.1)}"
        if form == "between":
            return f"{own} BETWEEN {key} AND {other}"
        if form == "interval":
            return f"{own} <= {key} AND {second} >= {self.column(outer, second_name)[0]}"
        items = [self.value(outer, second_name) for _ in range(self.pick((2, 14)))]
        items += map(str, range(6, self.pick((6, 16))))
        return f"{own} = {key} AND {second} IN ({', '.join(items)})"

    # ---- FROM

    def table(self) -> Source:
        name, alias = self.pick("ppprqoo"), self.name("a")
        return Source(f"{name} AS {alias}", alias, TABLES[name], name != "o")

    def derived(self) -> Source:
        """A subquery, a view or a common table expression, which SQLite may flatten."""
        form = self.pick(("subquery", "view") if self.is_in_view else ("subquery", "view", "with"))
        was_in_view = self.is_in_view
        self.is_in_view |= form == "view"
        # SQLite drops the WHERE clauses of a compound subquery whose parts have a RIGHT JOIN,
        # for ordinary tables too.
        is_compound, joins = self.chance(0.15), self.joins
        self.joins = LEFT_JOINS if is_compound else joins
        scope, tables = self.tables([], self.pick((1, 1, 2)))
        self.joins = joins
        source = self.pick(scope)
        items = [f"{self.dressed(f'{source.alias}.{n}', 0.04)} AS {n}" for n in source.columns[1:]]
        body = f"SELECT {source.alias}.id AS id, {', '.join(items)} FROM {tables}"
        sql = body + (f" WHERE {self.condition(scope, scope)}" if self.chance(0.6) else "")
        if is_compound:
            sql += f" UNION ALL {body} WHERE {self.condition(scope, scope)}"
        self.is_in_view = was_in_view
        name, alias = self.name("v"), self.name("a")
        if form == "view":
            self.views[name] = sql
        elif form == "with":
            self.common.append(f"{name} AS ({sql})")
        text = f"({sql})" if form == "subquery" else name
        return Source(f"{text} AS {alias}", alias, source.columns, source.is_parquet)

    def source(self) -> Source:
        return self.derived() if self.chance(0.12) and self.take_table() else self.table()

    def tables(self, outer: Scope, count: int) -> tuple[list[Source], str]:
        scope = [self.source()]
        sql = scope[0].sql
        while len(scope) < count and self.take_table():
            right, join = self.source(), self.pick(self.joins)
            terms = []
            if self.chance(0.25):
                terms.append(self.lookup(right, scope))
            elif self.chance(0.75):
                own, name = self.column([right])
                sides = [own, self.dressed(self.column(scope, name)[0], 0.1)]
                self.random.shuffle(sides)
                terms.append(" = ".join(sides))
            scope.append(right)
            if not terms or self.chance(0.6):
                terms.append(self.condition(scope, [*outer, *scope]))
            sql += f" {join} {right.sql} ON {' AND '.join(terms)}"
        return scope, sql

    # ---- SELECT

    def subquery(self, outer: Scope, likes: Sequence[str]) -> str:
        outer = outer if self.chance(0.25) else []
        scope, tables = self.tables(outer, 1 + self.chance(0.1))
        items = [
            self.dressed(
                self.column(scope, like)[0] if self.chance(0.85) else self.constant(like), 0.15
            )
            for like in likes
        ]
        where = f" WHERE {self.condition(scope, [*outer, *scope])}" if self.chance(0.35) else ""
        return f"SELECT {', '.join(items)} FROM {tables}{where}"

    def select(self, is_part: bool) -> str:
        """A part of a compound has two ids for its columns."""
        scope, tables = self.tables([], self.pick((1, 1, 2, 2, 2, 3)))
        has_where = len(scope) == 1 or self.chance(0.45)
        tables += f" WHERE {self.condition(scope, scope)}" if has_where else ""
        ids = [f"{source.alias}.id" for source in scope]
        column = self.column(scope)[0]
        form = "part" if is_part else self.pick(FORMS)
        if form == "part":
            return f"SELECT {ids[0]}, {ids[-1]} FROM {tables}"
        if form == "top" and tables.startswith(("p ", "r ")):
            key = f"{scope[0].alias}.{self.pick(scope[0].columns)}"
            limit = f"{self.pick(('', ' DESC'))} LIMIT {self.pick(('1', '3', '2 OFFSET 2'))}"
            if self.chance(0.5):
                return f"SELECT {ids[0]} FROM {tables} ORDER BY {key}, {ids[0]}{limit}"
            return f"SELECT {key} FROM {tables} ORDER BY {key}{limit}"
        if form == "distinct":
            return f"SELECT count(*) FROM (SELECT DISTINCT {column} FROM {tables})"
        if form == "group":
            return f"SELECT count(*), sum({ids[-1]}) FROM {tables} GROUP BY {column}"
        if form == "count":
            source = self.table()
            where = self.condition([source], [*scope, source])
            return (
                f"SELECT {ids[0]}, (SELECT count(*) FROM {source.sql} WHERE {where}) FROM {tables}"
            )
        if form == "named":  # result columns become terms through their names
            terms = f"{self.term(scope, scope)} AS y, {self.term(scope, scope)} AS z"
            where = f"{'AND' if has_where else 'WHERE'} {self.pick(('y', '(y OR z)'))}"
            return f"SELECT {ids[0]}, {terms} FROM {tables} {where}"
        return f"SELECT {', '.join(ids)}, {column} FROM {tables}"

    def statement(self) -> Statement:
        if self.chance(0.1):
            operator = self.pick(("UNION ALL", "UNION ALL", "UNION", "EXCEPT", "INTERSECT"))
            sql = f"{self.select(True)} {operator} {self.select(True)}"
        else:
            sql = self.select(False)
        common = f"WITH {', '.join(self.common)} " if self.common else ""
        return Statement(common + sql, tuple(self.parameters), self.views)
