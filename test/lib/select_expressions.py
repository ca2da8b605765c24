"""The expressions and terms of random SELECTs. Each has a kind. It says whether two of its values
can be equal and yet differ, as 'abc' and 'ABC' do under NOCASE. SQL leaves open which of those
stands for a group, so the generator never lets more than that one cell depend on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import statement_generator
from choices import Choices, rule
from select_tables import DECLARED, SMALL, Tables
from statement_generator import literal

# The kind of a column is its declared type, unless it is listed here. A computed value has no
# affinity, and is "integer", "real", "text" or, if nothing is known of it, "any".
OWN_KINDS = ("day", "at", "clock", "amount", "n", "mixed", "folded", "trimmed", "loose", "e")
KINDS = {name: name if name in OWN_KINDS else declared for name, declared in DECLARED.items()}
WITH_TWINS = ("folded", "trimmed", "loose", "e", "any")
COMPUTED = {"INTEGER": "integer", "REAL": "real", "TEXT": "text"}
COMPUTED |= dict.fromkeys(("day", "at", "clock", "amount"), "text")
COMPUTED |= {kind: kind for kind in ("integer", "real", "text")}

# These give one value for all twins of a kind.
SETTLED = {
    "folded": ("lower({})", "text"),
    "trimmed": ("rtrim({})", "text"),
    "loose": ("({} + 0.0)", "real"),
    "e": ("({} + 0.0)", "real"),
    "any": ("({} IS NULL)", "integer"),
}

# For operands of a kind: forms, each with the kind of its result and the column that it resembles.
FORMS = {
    "integer": (
        *[(form, "integer", "k") for form in ("({} + 1)", "({} % 3)", "({} / 2)", "abs({} - 2)")],
        *[(form, "integer", "k") for form in ("coalesce({}, 0)", "nullif({}, 2)", "({} & 1)")],
        ("({} % 7 * 0.5)", "real", "half"),
        ("('key ' || {})", "text", "name"),
        ("CAST({} AS TEXT)", "TEXT", "s"),
    ),
    "real": (
        *[(form, "real", "half") for form in ("({} * 2)", "({} + 0.5)", "ifnull({}, 1.0)")],
        ("CAST({} AS INTEGER)", "INTEGER", "k"),
    ),
    "text": (
        *[(form, "text", "s") for form in ("lower({})", "upper({})", "trim({})", "({} || '')")],
        *[(form, "text", "s") for form in ("substr({}, 1, 1)", "coalesce({}, 'b')")],
        ("length({})", "integer", "k"),
    ),
    "time": (
        ("date({})", "text", "day"),
        ("date({}, '+1 day')", "text", "day"),
        ("strftime('%Y-%m', {})", "text", "day"),
        ("CAST(strftime('%d', {}) AS INTEGER)", "INTEGER", "k"),
    ),
    "any": (
        ("typeof({})", "text", "s"),
        ("({} IS NULL)", "integer", "flag"),
        ("(+{})", "any", ""),
        ("coalesce({}, 5)", "any", ""),
    ),
}
RECURRING = ("k", "s", "day")
FOR_SQLITE = (("twice({})", "integer"), ("hex({})", "text"), ("printf('%s', {})", "text"))
MISTAKES = (
    "missing = 1",
    "nowhere.id = 1",
    "1 IN (SELECT 1 FROM absent)",
    "1 IN (SELECT 1, 2)",
    "(SELECT id FROM p, r) = 1",
    "(SELECT 1 UNION SELECT 1, 2)",
    "(SELECT id FROM p ORDER BY 2)",
    "(SELECT id FROM p WHERE count(*) > 1)",
    "(SELECT sum(max(id)) FROM p)",
    "(SELECT 1 FROM p JOIN u USING (k))",
    "(SELECT 1 FROM p GROUP BY count(*))",
    "substr('a') = 'a'",
    "unheard_of(1)",
    "'a' = 'b' COLLATE unheard_of",
    "(1, 2) = 1",
    "1 = = 1",
)


@dataclass(frozen=True, slots=True)
class Expression:
    sql: str
    kind: str
    like: str  # the column whose values it is compared with
    name: str = ""  # if it is a bare column
    is_arbitrary: bool = False  # any one of several twins


@dataclass(frozen=True, slots=True)
class Source:
    """An item of a FROM clause, or the keys or the aggregates of a query that groups."""

    alias: str
    columns: Sequence[Expression]
    is_local: bool = False  # a subquery cannot name its columns


Scope = Sequence[Source]


def computed(sql: str, kind: str, like: str) -> Expression:
    """A COLLATE anywhere in an expression gives the whole of it that collation."""
    return Expression(sql, "any" if kind.lower() == "text" and "COLLATE" in sql else kind, like)


def settled(value: Expression) -> Expression:
    if not value.is_arbitrary:
        return value
    form, kind = SETTLED[value.kind]
    return computed(form.format(value.sql), kind, value.like)


def representative(value: Expression) -> Expression:
    """As it is after GROUP BY, DISTINCT, UNION, min() or max()."""
    return replace(value, is_arbitrary=True) if value.kind in WITH_TWINS else value


class Expressions(statement_generator.Generator):
    """Takes the forms of its terms from that class. A subclass writes the subqueries."""

    def __init__(self, tables: Tables, choices: Choices, has_right_join: bool) -> None:
        super().__init__("", has_right_join)
        self.random = choices
        self.data = tables
        self.is_small = tables.size == SMALL
        self.unqualified: dict[str, str] = {}  # the columns that a name alone stands for
        self.needs_sqlite = self.chance(0.14)
        self.needs_mistake = self.chance(0.03)
        # Few columns and one form for each kind, so that an expression recurs in several clauses.
        self.repeats = self.chance(0.2)

    def chance(self, share: float) -> bool:
        return self.random.random() > 1 - share

    def sqlite_chance(self, share: float) -> bool:
        """For something that the engine is not meant to run."""
        return self.chance(share) and self.needs_sqlite

    # ---- Values

    @rule
    def read(self, scope: Scope, likes: Sequence[str] = (), kind: str = "") -> Expression:
        """A column that is like one of these, or of this kind, if there is one."""
        columns = self.pick(scope).columns
        if likes or kind:
            everywhere = (column for source in scope for column in source.columns)
            columns = (
                [c for c in columns if c.like in likes or c.kind == kind]
                or [c for c in everywhere if c.like in likes or c.kind == kind]
                or columns
            )
        if self.repeats:
            columns = [c for c in columns if c.name in RECURRING] or columns
        column = self.pick(columns)
        if self.chance(0.3) and self.unqualified.get(column.name) == column.sql:
            column = replace(column, sql=column.name)
        return settled(column)

    def read_like(self, scope: Scope, like: str) -> Expression:
        if not like or self.chance(0.08):
            return self.read(scope)
        return self.read(scope, self.data.alike[like] if self.chance(0.6) else [like])

    def column(self, scope: Scope, like: str = "") -> tuple[str, str]:
        is_computed = self.chance(0.5 if self.repeats else 0.15)
        value = self.expression(scope, like) if is_computed else self.read_like(scope, like)
        return value.sql, value.like

    @rule
    def constant(self, like: str) -> str:
        values = self.data.values[self.pick(list(self.data.values)) if self.chance(0.07) else like]
        return literal(None if self.chance(0.03) else self.pick(values))

    @rule
    def value(self, scope: Scope, like: str) -> str:
        if self.chance(0.1) and self.take_table():
            return self.scalar(scope, like).sql
        if self.chance(0.3) and scope:
            return self.dressed(self.column(scope, like)[0], 0.1)
        return self.dressed(self.constant(like), 0.06)

    @rule
    def expression(self, scope: Scope, like: str = "") -> Expression:
        """It names at least one column."""
        value = self.read_like(scope, like)
        kind = COMPUTED.get(value.kind, "any")
        if self.sqlite_chance(0.4):
            form, kind = self.pick(FOR_SQLITE)
            return computed(form.format(value.sql), kind, value.like)
        if self.chance(0.25):
            other = self.read(scope, kind=value.kind)
            forms = (
                "coalesce({}, {})",
                "CASE WHEN {2} THEN {0} ELSE {1} END",
                "iif({2}, {0}, NULL)",
            )
            form = self.pick(forms + ("({} + {})", "({} - {})") * (kind == "integer"))
            sql = form.format(value.sql, other.sql, "{2}" in form and self.term(scope, scope))
            return computed(sql, kind if COMPUTED.get(other.kind) == kind else "any", value.like)
        family = "time" if value.kind in ("day", "at") else kind
        forms = FORMS["any" if self.chance(0.15) else family]
        form, kind, like = forms[0] if self.repeats else self.pick(forms)
        return computed(form.format(value.sql), kind, like or value.like)

    @rule
    def item(self, own: Scope, scope: Scope, like: str = "") -> Expression:
        """For a select list or a GROUP BY. It names a column of `own`, or is a subquery."""
        form = self.pick(("column",) * 13 + ("computed",) * 4 + ("collated", "term", "subquery"))
        if form == "computed":
            return self.expression(own, like)
        if form == "term":
            return Expression(f"({self.term(own, scope)})", "integer", "flag")
        if form == "subquery" and self.take_table():
            return self.scalar(scope, like or "k")
        value = self.read_like(own, like)
        if form == "collated" and value.kind == "TEXT":
            collation, kind = self.pick((("NOCASE", "folded"), ("RTRIM", "trimmed")))
            return Expression(f"{value.sql} COLLATE {collation}", kind, value.like)
        return value

    @rule
    def aggregate(self, scope: Scope, like: str = "") -> Expression:
        """Sums are of small multiples of a half, which add up exactly in any order."""
        name = self.pick(("*", "*", "count", "sum", "sum", "avg", "total", "min", "max", "max"))
        if like not in ("", "id", "k", "j", "half", "i", "f", "n", "x", "flag"):
            name = self.pick(("min", "max"))
        where = f" FILTER (WHERE {self.term(scope, scope)})" if self.chance(0.06) else ""
        distinct = "DISTINCT " * self.chance(0.25 if name == "count" else 0.06)
        if name == "*":
            return Expression(f"count(*){where}", "integer", "k")
        value = self.expression(scope, like) if self.chance(0.2) else self.read_like(scope, like)
        if self.sqlite_chance(0.4):
            return Expression(f"length(group_concat({value.sql}){where})", "integer", "k")
        if name == "count":
            return Expression(f"count({distinct}{value.sql}){where}", "integer", "k")
        if name in ("min", "max"):
            sql = f"{name}({value.sql}){where}"
            if value.kind in WITH_TWINS:
                return settled(Expression(sql, value.kind, value.like, is_arbitrary=True))
            return computed(sql, COMPUTED.get(value.kind, "any"), value.like)
        value = self.read(scope, ("id", "k", "j", "half", "flag"))
        is_small = value.kind in ("INTEGER", "REAL") and value.name in ("id", "k", "j", "half")
        is_stored = is_small and value.sql.startswith("t")
        term = value.sql if is_stored else f"CAST({value.sql} AS INTEGER) % 1000"
        is_whole = name == "sum" and not (is_stored and value.kind == "REAL")
        kind, like = ("integer", "k") if is_whole else ("real", "half")
        return Expression(f"{name}({distinct}{term}){where}", kind, like)

    # ---- Terms

    def correlation(self, own: Scope, outer: Scope) -> str:
        """An equality that finds matches. For the larger tables it is one that an index serves."""
        names = self.pick((("k", "j", "id"),) * 3 + (("name",), ("k", "j", "id", "half")))
        if self.is_small and self.chance(0.35):
            left, like = self.column(own)
            sides = [left, self.dressed(self.column(outer, like)[0], 0.15)]
        else:
            left = self.read(own, names)
            right = self.read(outer, [left.like] if left.like == "name" else ("k", "j", "id"))
            shift = self.pick((" + 1", " / 2")) if self.chance(0.1) and left.like != "name" else ""
            sides = [left.sql, right.sql + shift]
        self.random.shuffle(sides)
        return (" IS " if self.is_small and self.chance(0.12) else " = ").join(sides)

    def constants(self, own: Scope, _: Scope) -> str:
        left, like = self.column(own)
        items = ", ".join(self.constant(like) for _ in range(self.pick((2, 3, 5))))
        return f"{left} {'NOT ' * self.chance(0.4)}IN ({items})"

    def inequality(self, own: Scope, scope: Scope) -> str:
        return self.comparison(own, scope, self.pick(("<>", "<=", ">=", "<", ">", "IS NOT")))

    @rule
    def term(self, own: Scope, scope: Scope) -> str:
        """About a column of `own`."""
        if self.chance(0.3) and self.needs_mistake:
            self.needs_mistake = False
            return self.pick(MISTAKES)
        if self.chance(0.12):
            return f"({self.term(own, scope)} OR {self.condition(own, scope)})"
        if self.sqlite_chance(0.2):
            return self.pick((self.row_comparison, self.membership))(own, scope)
        if self.chance(0.3) and self.take_table():
            form = self.pick((self.exists, self.exists, self.within, self.within, self.beside))
        else:
            form = self.pick(
                (
                    *[self.inequality] * 6,
                    *[self.comparison, self.null_test, self.constants] * 2,
                    *(self.pattern, self.between, self.alternatives),
                )
            )
        sql = form(own, scope)
        return f"NOT ({sql})" if self.chance(0.08) else sql

    def beside(self, own: Scope, scope: Scope) -> str:
        left, like = self.column(own)
        return f"{left} {self.pick(statement_generator.COMPARISONS)} {self.scalar(scope, like).sql}"

    def within(self, own: Scope, scope: Scope) -> str:
        left, like = self.column(own, "" if self.is_small else "k")
        if own[0].is_local:  # or SQLite would convert the key or the aggregate in place
            left = f"coalesce({left}, NULL)"
        right = self.subquery(scope, [like])
        return f"{self.dressed(left, 0.06)} {'NOT ' * self.chance(0.4)}IN ({right})"

    def scalar(self, outer: Scope, like: str) -> Expression:
        raise NotImplementedError
