"""Random whole SELECTs over the tables of select_tables.py. Each has one answer: nothing in it
depends on SQLite's plan, but for the cells that it marks as arbitrary."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from choices import Choices, rule
from select_expressions import (
    COMPUTED,
    KINDS,
    WITH_TWINS,
    Expression,
    Expressions,
    Scope,
    Source,
    representative,
    settled,
)
from select_tables import PATHS, SCHEMAS, Tables
from statement_generator import LEFT_JOINS

MENTION = re.compile(r"(path|call)@(\w)")  # a table that we name by its path, or by parquet_gpu()
FORMS = ("quoted", "quoted", "quoted", "bare", "function")


@dataclass(frozen=True)
class Statement:
    sql: str
    views: dict[str, str]  # TEMP views that it needs, each after those that it uses
    tie_order: str  # added for the reference, to give the order that docs/query.md promises
    ordered: Sequence[int] | None  # the columns whose values have a set order; None for all
    arbitrary: dict[int, str]  # the kinds of the columns that hold any one of several twins
    kinds: Sequence[str]  # of its columns, as far as they are known
    form: str  # how it is given to parquet_gpu_query
    needs_sqlite: bool  # it may have parts that the engine is not meant to run

    def __str__(self) -> str:
        views = "".join(f"CREATE TEMP VIEW {name} AS {sql}; " for name, sql in self.views.items())
        return views + self.sql


@dataclass
class Select:
    sql: str
    columns: list[Expression]  # empty if it selects * from a join
    natural_order: list[str] = field(default_factory=list)  # the terms that break its ties
    keys: list[str] = field(default_factory=list)  # more that it can be ordered by
    is_simple: bool = True  # it is no compound
    is_distinct: bool = False
    has_one_row: bool = False


@dataclass
class From:
    sql: str
    scope: list[Source]
    terms: list[str]  # for WHERE
    is_lone_scan: bool = False
    merged: Sequence[str] = ()  # by USING


def visible(scope: Scope) -> list[Source]:
    return [source for source in scope if not source.is_local]


def _source(alias: str, columns: Sequence[Expression]) -> Source:
    return Source(alias, [replace(column, sql=f"{alias}.{column.name}") for column in columns])


_COLUMNS = {t: [Expression("", KINDS[n], n, n) for n in names] for t, names in SCHEMAS.items()}
_STORED: dict[tuple[str, str], Source] = {}


class Generator(Expressions):
    """The alias of a stored table starts with t, and that of any other with d."""

    def __init__(self, tables: Tables, choices: Choices, version: int) -> None:
        super().__init__(tables, choices, has_right_join=version >= 3039000)
        self.has_short_forms = version >= 3039000
        self.reusable: list[tuple[str, list[Expression], bool]] = []  # and whether it is a view
        self.spare_tables = self.pick((2, 3, 3, 4, 4, 5)) if self.is_small else 3

    # ---- FROM

    def table_name(self) -> str:
        return self.pick("ppppppppprrrrrrruuuuoooooqz")

    def table(self) -> From:
        name, alias = self.table_name(), self.name("t")
        spelling = self.pick(("",) * 6 + ("path@", "call@"))
        text = spelling + name if name in PATHS and not self.is_in_view else name
        if (name, alias) not in _STORED:
            _STORED[name, alias] = _source(alias, _COLUMNS[name])
        return From(f"{text} {alias}", [_STORED[name, alias]], [], name in PATHS)

    def rows(self) -> tuple[str, list[Expression]]:
        """The later rows of a VALUES have no say in affinity, as none of them has any."""
        likes = [self.pick(("k", "s", "name", "i", "day")) for _ in range(self.pick((1, 2, 3)))]
        rows = [", ".join(map(self.constant, likes)) for _ in range(self.pick((1, 2, 3, 5)))]
        columns = [Expression("", "any", n, f"column{i}") for i, n in enumerate(likes, 1)]
        return f"VALUES ({'), ('.join(rows)})", columns

    @rule
    def derived(self, outer: Scope) -> From:
        """A subquery, a view or a common table expression."""
        form = self.pick(("subquery", "subquery", "with", "with", "view"))
        form = "subquery" if self.is_in_view and form == "with" else form
        was_in_view, name, alias = self.is_in_view, self.name("v"), self.name("d")
        self.is_in_view |= form == "view"
        if self.sqlite_chance(0.2) and form == "with":
            seed = "SELECT min(id) FROM r" if self.chance(0.5) else "SELECT 1"
            sql = f"{seed} UNION ALL SELECT k + 1 FROM {name} WHERE k < 4"
            columns, has_list = [Expression("", "integer", "k", "k")], True
        elif self.chance(0.1):
            (sql, columns), has_list = self.rows(), self.chance(0.5)
        else:
            is_correlated = self.chance(0.15) and form == "subquery"
            select = self.query(outer if is_correlated else [], "table")
            sql, columns, has_list = select.sql, select.columns, self.chance(0.15)
        self.is_in_view = was_in_view
        names = f"({', '.join(column.name for column in columns)})" * has_list
        if form == "view":
            self.views[name + names] = sql
        elif form == "with":
            hint = self.pick(("",) * 6 + ("MATERIALIZED ", "NOT MATERIALIZED "))
            self.common.append(f"{name}{names} AS {hint}({sql})")
        elif self.chance(0.05):
            name = f"(WITH {name} AS ({sql}) SELECT * FROM {name})"
        else:
            name = f"({sql})"
        if form != "subquery":
            self.reusable.append((name, columns, form == "view"))
        return From(f"{name} {alias}", [_source(alias, columns)], [])

    @rule
    def source(self, outer: Scope) -> From:
        reusable = [entry for entry in self.reusable if entry[2] or not self.is_in_view]
        if self.chance(0.5) and reusable:
            (name, columns, _), alias = self.pick(reusable), self.name("d")
            return From(f"{name} {alias}", [_source(alias, columns)], [])
        return self.derived(outer) if self.chance(0.22) and self.take_table() else self.table()

    @rule
    def constraint(self, left: Scope, right: Scope, outer: Scope) -> list[str]:
        both = [*left, *right]
        form = self.pick(("key",) * 12 + ("keys", "keys", "either", "lookup", "unequal", "none"))
        terms = [self.correlation(right, left)] if form[:3] == "key" or not self.is_small else []
        if form == "keys":
            terms.append(self.correlation(right, left))
        elif form == "either":
            shared = f"{self.correlation(right, left)} AND " * self.chance(0.5)
            arms = [self.correlation(right, left), self.term(both, both)]
            terms.append(f"({shared}{arms[0]} OR {shared}{arms[1]})")
        elif form == "lookup":
            terms.append(self.lookup(right[0], left))
        elif form == "unequal":
            own, like = self.column(right)
            terms.append(f"{own} {self.pick(('<', '<>', '>='))} {self.column(left, like)[0]}")
        if self.chance(0.25):
            terms.append(self.term(both, [*outer, *both]))
        return terms

    @rule
    def join(self, left: From, outer: Scope, may_nest: bool) -> From:
        if self.chance(0.08) and may_nest and self.take_table():
            right = self.join(self.source(outer), outer, False)
            right.sql = f"({right.sql})"
        else:
            right = self.source(outer)
        kind = self.pick((",", "JOIN", *self.joins))
        scope, terms, merged = left.scope + right.scope, left.terms + right.terms, []
        counts = [Counter(c.name for s in side.scope for c in s.columns) for side in (left, right)]
        shared = [name for name in counts[0] if name in counts[1]]
        single = [name for name in shared if counts[0][name] == counts[1][name] == 1]
        is_settled = not any(c.is_arbitrary for source in scope for c in source.columns)
        keys = [name for name in single if self.is_small or name in ("id", "k", "j", "name")]
        form = self.pick(("on",) * 10 + ("using", "using", "natural"))
        on = ""
        if form == "natural" and is_settled and keys and single == shared:
            kind, merged = f"NATURAL {'JOIN' if kind == ',' else kind}", shared
        elif form == "using" and is_settled and keys:
            merged = list(dict.fromkeys(self.pick(keys) for _ in range(self.pick((1, 1, 2)))))
            on = f" USING ({', '.join(merged)})"
        elif kind == ",":
            terms += self.constraint(left.scope, right.scope, outer)
        elif own := self.constraint(left.scope, right.scope, outer):
            on = f" ON {' AND '.join(own)}"
        sql = f"{left.sql}{' ' * (kind != ',')}{kind} {right.sql}{on}"
        return From(sql, scope, terms, merged=merged)

    def tables(self, outer: Scope, count: int) -> From:
        tables = self.source(outer)
        for _ in range(count - 1):
            if self.take_table():
                tables = self.join(tables, outer, True)
        return tables

    # ---- Select lists

    def of_kind(self, scope: Scope, wanted: Expression) -> Expression:
        """Where the arms of a compound differ in affinity or collation, SQLite takes any arm's."""
        value = self.read(scope, kind=wanted.kind)
        if value.kind == wanted.kind:
            return value
        forms = {
            "integer": "length({})",
            "real": "length({}) * 0.5",
            "text": "typeof({})",
            "INTEGER": "CAST(length({}) AS INTEGER)",
            "REAL": "CAST(length({}) AS REAL)",
            "TEXT": "CAST(typeof({}) AS TEXT)",
        }
        if wanted.kind not in forms:
            return value
        return Expression(forms[wanted.kind].format(value.sql), wanted.kind, wanted.like)

    def window(self, scope: Scope) -> Expression:
        part, order = self.read(scope).sql, self.read(scope).sql
        function = self.pick(("rank()", "count(*)", "dense_rank()", f"count({order})"))
        return Expression(f"{function} OVER (PARTITION BY {part} ORDER BY {order})", "integer", "k")

    def row_items(self, tables: From, outer: Scope, likes: Sequence[str]) -> list[Expression]:
        scope = tables.scope
        items = [self.item(scope, [*outer, *scope], like) for like in likes]
        if self.sqlite_chance(0.3):
            items[-1] = self.window(scope)
        elif self.chance(0.08):
            items[-1] = Expression(self.constant(likes[-1] or "k"), "any", likes[-1] or "k")
        elif self.chance(0.4) and tables.merged and len(scope) == 2:
            items[-1] = Expression(name := self.pick(tables.merged), "any", self.like(scope, name))
        elif self.chance(0.1) and outer:
            items[-1] = self.expression([*outer, *scope], likes[-1])
        return items

    def like(self, scope: Scope, name: str) -> str:
        return next(c.like for source in scope for c in source.columns if c.name == name)

    @rule
    def groups(
        self, scope: Scope, outer: Scope, likes: Sequence[str], key_count: int
    ) -> tuple[list[Expression], list[Expression], str]:
        """Its items, its keys and its HAVING. A key is a column, or names them in full, so that it
        means the same in a subquery."""
        unqualified, self.unqualified = self.unqualified, {}
        keys = [self.item(scope, scope, like) for like in [*likes, "", ""][:key_count]]
        self.unqualified = unqualified
        keys = [representative(key) for key in keys]
        aggregates = [self.aggregate(scope, like) for like in likes]
        bare = [key for key in keys if key.name]
        others = [replace(key, sql=f"({key.sql})") for key in keys if not key.name]
        group = [Source("", aggregates + others, is_local=True), *[Source("", bare)] * bool(bare)]
        items = list(aggregates)
        for place, key in enumerate(keys[: len(items)]):
            if not self.chance(0.15 if place < len(items) - 1 else 0.6):
                items[place] = key
        if self.chance(0.2) and keys:
            items[-1] = self.item(group, [*outer, *group], likes[-1])
        elif self.chance(0.15):
            items[-1] = self.expression([Source("", aggregates[-1:], is_local=True)])
        having = self.term(group, [*outer, *group]) if self.chance(0.3) and keys else ""
        return items, keys, having

    def named(self, items: list[Expression], role: str) -> list[Expression]:
        """Columns of a table are named after what they are like, so that USING can join them."""
        names: list[str] = []
        for place, item in enumerate(items, 1):
            name = item.like if role == "table" and item.like not in names else f"c{place}"
            names.append(name)
        return [replace(item, name=name) for item, name in zip(items, names, strict=True)]

    # ---- SELECT. Its role is "result", "table" in a FROM clause, or "list", "exists" or "scalar"

    @rule
    def core(
        self, outer: Scope, role: str, likes: Sequence[str], arm: Sequence[Expression] | None = None
    ) -> Select:
        """`arm` is None outside a compound, and else the columns whose kinds this must have."""
        inherited, self.unqualified = self.unqualified, {}
        counts = (1, 2, 2, 2, 3, 3, 4) if role == "result" and arm is None else (1, 1, 1, 1, 2)
        tables = self.tables(outer, self.pick(counts))
        scope, terms = tables.scope, tables.terms
        names = Counter(column.name for source in scope for column in source.columns)
        if role not in ("result", "table"):
            self.unqualified = {n: sql for n, sql in inherited.items() if n not in names}
        self.unqualified |= {c.name: c.sql for s in scope for c in s.columns if names[c.name] == 1}

        if outer and (not self.chance(0.2) or not self.is_small):
            terms.append(self.correlation(scope, outer))
        elif outer:
            terms.append(f"{self.read(scope, ['k']).sql} < {self.read(outer, ['k']).sql}")
        if self.chance(0.35 if terms or len(scope) > 1 else 0.55):
            terms.append(self.condition(scope, [*outer, *scope]))
        where = f" WHERE {' AND '.join(terms)}" if terms else ""
        select = self.body(tables, where, outer, role, likes, arm)
        self.unqualified = inherited
        return select

    def star(self, tables: From, where: str, role: str) -> Select | None:
        source, is_alone = self.pick(tables.scope), len(tables.scope) == 1
        if self.chance(0.5) and (not tables.merged and "USING" not in tables.sql):
            star = "*" if is_alone and self.chance(0.7) else f"{source.alias}.*"
            order = [f"{source.alias}.id"] * tables.is_lone_scan
            if "NATURAL" not in tables.sql:
                return Select(
                    f"SELECT {star} FROM {tables.sql}{where}", list(source.columns), order
                )
        if role == "result" and not any(c.is_arbitrary for s in tables.scope for c in s.columns):
            return Select(f"SELECT * FROM {tables.sql}{where}", [])
        return None

    def body(
        self,
        tables: From,
        where: str,
        outer: Scope,
        role: str,
        likes: Sequence[str],
        arm: Sequence[Expression] | None,
    ) -> Select:
        scope, has_names = tables.scope, role in ("result", "table")
        shapes = {"scalar": "aaaaaar", "exists": "rrrrrrrrga", "list": "rrrrrrgga"}
        shape = self.pick("r" if arm else shapes.get(role, "rrrrrggga"))
        if self.chance(0.15 if role == "table" else 0.06) and has_names and arm is None:
            if select := self.star(tables, where, role):
                return select
        keys, having = [], ""
        if arm:
            items = [self.of_kind(scope, wanted) for wanted in arm]
        elif shape == "r":
            items = self.row_items(tables, outer, likes)
        else:
            key_count = self.pick((1, 1, 1, 2)) * (shape == "g")
            items, keys, having = self.groups(scope, outer, likes, key_count)
            if self.sqlite_chance(0.4) and tables.is_lone_scan and has_names and arm is None:
                top = Expression(
                    f"{self.pick(('max', 'min'))}({scope[0].alias}.id)", "integer", "id"
                )
                items, having = [top, self.read(scope)], ""
        if arm is not None or not has_names:
            items = [settled(item) for item in items]
        is_distinct = self.chance(0.1) and arm is None and role != "scalar"
        if is_distinct and not has_names and any(item.kind in WITH_TWINS for item in items):
            is_distinct = False
        items = [representative(item) for item in items] if is_distinct else items
        columns = self.named(items, role) if has_names else items
        is_aliased = role == "table" or role == "result" and self.chance(0.7)
        texts = [f"{c.sql} AS {c.name}" if is_aliased else c.sql for c in columns]
        sql = f"SELECT {'DISTINCT ' * is_distinct}{', '.join(texts)} FROM {tables.sql}{where}"
        if self.chance(0.1) and is_aliased and role == "result" and shape == "r":
            if "OVER" not in columns[0].sql and not columns[0].is_arbitrary:
                sql += f" {'AND' if where else 'WHERE'} c1 IS NOT {self.constant(columns[0].like)}"
        if keys:
            places = {item.sql: str(place) for place, item in enumerate(items, 1)}
            by_place = places if self.chance(0.2) else {}
            sql += f" GROUP BY {', '.join(by_place.get(key.sql, key.sql) for key in keys)}"
        sql += f" HAVING {having}" * bool(having)
        select = Select(sql, columns, is_distinct=is_distinct, has_one_row=shape == "a")
        if not is_distinct and shape != "a":
            select.keys = [key.sql for key in keys] or [self.read(scope).sql]
            is_scan = tables.is_lone_scan and " OVER " not in sql
            select.natural_order = select.keys if keys else [f"{scope[0].alias}.id"] * is_scan
        return select

    @rule
    def compound(self, outer: Scope, role: str, likes: Sequence[str]) -> Select:
        # SQLite drops the WHERE clauses of a compound subquery whose parts have a RIGHT JOIN.
        joins, self.joins = self.joins, self.joins if role == "result" else LEFT_JOINS
        first = self.core(outer, role, likes, [])
        sql, columns, drops_repeats = first.sql, first.columns, False
        is_free = self.chance(0.4) and role != "table"
        for _ in range(self.pick((1, 1, 1, 2))):
            operator = self.pick(("UNION ALL",) * 4 + ("UNION", "UNION", "EXCEPT", "INTERSECT"))
            arm = self.core(outer, role, [c.like for c in columns], [] if is_free else columns)
            is_same = [a.kind == b.kind != "any" for a, b in zip(columns, arm.columns, strict=True)]
            if role == "table" and (not all(is_same) or "COLLATE" in first.sql):
                arm = first
            elif role != "result" and not all(is_same):
                operator = "UNION ALL"
            if arm is not first:
                pairs = zip(columns, is_same, strict=True)
                columns = [c if same else replace(c, kind="any") for c, same in pairs]
            if role not in ("result", "table") and any(c.kind in WITH_TWINS for c in columns):
                operator = "UNION ALL"
            drops_repeats |= operator != "UNION ALL"
            sql += f" {operator} {arm.sql}"
        self.joins = joins
        columns = [representative(c) for c in columns] if drops_repeats else columns
        return Select(sql, columns, is_simple=False)

    @rule
    def order(self, select: Select, is_total: bool) -> tuple[list[str], list[int]]:
        """The terms, and the columns whose values they put in order. In a total order only rows
        that are alike in every column tie, and there are no terms if that cannot be said."""
        places = list(range(len(select.columns)))
        self.random.shuffle(places)
        places = places if is_total else places[:1]
        terms = [self.pick(select.keys)] if self.chance(0.25) and select.keys and is_total else []
        ties = []
        for place in places:
            column = select.columns[place]
            terms.append(str(place + 1))
            if column.kind in WITH_TWINS and not column.is_arbitrary:
                if not select.is_simple or " OVER " in column.sql or not is_total:
                    return [], []
                ties += [f"{place + 1} COLLATE BINARY", f"typeof({column.sql})"]
        ways = ("",) * 5 + (" DESC",) * 3 + (" NULLS LAST", " DESC NULLS FIRST")
        return [term + self.pick(ways) for term in terms] + ties, places

    def limit(self) -> str:
        count = self.pick((1, 2, 3, 5, 10, self.data.size, 0, -1))
        return f" LIMIT {count}" + (f" OFFSET {self.pick((1, 2, 7))}" if self.chance(0.3) else "")

    def unordered(self, outer: Scope, role: str, likes: Sequence[str]) -> Select:
        likes = likes or [self.pick(("", "", "k", "id")) for _ in range(self.pick((1, 2, 3, 3, 4)))]
        if self.chance(0.1) and role != "scalar" and self.take_table():
            return self.compound(outer, role, likes)
        return self.core(outer, role, likes)

    def query(self, outer: Scope, role: str, likes: Sequence[str] = ()) -> Select:
        select = self.unordered(visible(outer), role, likes)
        needs_order = role == "scalar" and not select.has_one_row
        if needs_order or self.chance(0.03 if outer else 0.12):
            if terms := self.order(select, True)[0]:
                limit = self.limit() if self.chance(0.3 if needs_order else 0.85) else ""
                select.sql += f" ORDER BY {', '.join(terms)}{limit}"
        return select

    @rule
    def subquery(self, outer: Scope, likes: Sequence[str]) -> str:
        return self.query(outer if self.chance(0.25) else [], "list", likes).sql

    @rule
    def exists(self, own: Scope, scope: Scope) -> str:
        outer = [] if self.chance(0.1) else scope if self.chance(0.4) else own
        return f"{'NOT ' * self.chance(0.4)}EXISTS ({self.query(outer, 'exists', ['id']).sql})"

    @rule
    def scalar(self, outer: Scope, like: str) -> Expression:
        """It has its column's affinity, but not its collation."""
        if self.chance(0.15) and visible(outer):
            table, key = self.table(), self.read(visible(outer), ("k", "j", "id"))
            if "." in key.sql:
                unqualified, self.unqualified = self.unqualified, {}
                value, self.unqualified = self.read_like(table.scope, like), unqualified
                where = f"{table.scope[0].alias}.id = {key.sql}"
                sql = f"SELECT {value.sql} FROM {table.sql} WHERE {where}"
                return Expression(f"({sql})", "any", value.like)
        select = self.query(outer if self.chance(0.6) else [], "scalar", [like])
        kind = select.columns[0].kind
        kind = kind if kind.lower() == COMPUTED.get(kind) else "any"
        return Expression(f"({select.sql})", kind, select.columns[0].like)

    @rule
    def statement(self) -> Statement:
        select = self.unordered([], "result", [])
        is_total = not self.chance(0.25)
        terms, places = self.order(select, is_total) if self.chance(0.45) else ([], [])
        sql, tie_order = select.sql + f" ORDER BY {', '.join(terms)}" * bool(terms), ""
        ordered = None if terms and is_total else places
        if ordered is None:
            sql += self.limit() if self.chance(0.45) else ""
        elif select.natural_order:
            tie_order = f"{',' if terms else ' ORDER BY'} {', '.join(select.natural_order)}"
            ordered = None
        arbitrary = {i: c.kind for i, c in enumerate(select.columns) if c.is_arbitrary}
        sql = f"WITH {', '.join(self.common)} " * bool(self.common) + sql
        kinds = [column.kind for column in select.columns]
        form = self.pick(FORMS if self.has_short_forms else FORMS[:-1])
        return Statement(
            sql, self.views, tie_order, ordered, arbitrary, kinds, form, self.needs_sqlite
        )
