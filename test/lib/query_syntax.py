"""Queries as trees, which can be spelt with the fewest parentheses, and made smaller."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

# How tightly each binds.
OR, AND, NOT, EQUALITY, ORDER, BITS, SUM, PRODUCT, CONCATENATION, SIGN, ATOM = range(11)


@dataclass(frozen=True)
class Node:
    form: str  # with {} for each operand; a key's is its number
    operands: tuple["Node", ...] = ()
    binds: int = ATOM
    needs: tuple[int, ...] = ()  # what each operand must bind to go without parentheses
    role: str = ""  # column, key, aggregate, url_decode, or guard for what must not be shrunk away

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def smaller(self) -> Iterator["Node"]:
        if self.role not in ("aggregate", "guard"):
            yield from self.operands
        for i, operand in enumerate(self.operands):
            for other in operand.smaller():
                yield replace(self, operands=(*self.operands[:i], other, *self.operands[i + 1 :]))


Respell = Callable[[Node, list[str]], str | None]  # other words for a node, given its operands


@dataclass(frozen=True)
class Term:
    node: Node
    direction: str  # such as " DESC NULLS FIRST"


@dataclass(frozen=True)
class Query:
    table: str
    items: tuple[Node, ...]
    where: Node | None
    keys: tuple[Node, ...]
    key_style: str  # how a BY names what is selected: expression, alias or ordinal
    having: Node | None = None
    is_distinct: bool = False
    order: tuple[Term, ...] = ()
    limit: str = ""  # the whole clause

    def walk(self) -> Iterator[Node]:
        terms = (term.node for term in self.order)
        for root in filter(None, (*self.items, self.where, *self.keys, self.having, *terms)):
            yield from root.walk()

    def leaves(self) -> tuple[Node, ...]:
        """The keys and aggregates that it uses after grouping."""
        return tuple(dict.fromkeys(n for n in self.walk() if n.role in ("key", "aggregate")))

    def without_late_clauses(self) -> "Query":
        return Query(self.table, self.items, self.where, self.keys, self.key_style)

    def spell(self, node: Node, respell: Respell | None = None, needs: int = OR) -> str:
        if node.role == "key":
            return self.spell(self.keys[int(node.form)], respell, needs)
        wanted = node.needs or (OR,) * len(node.operands)
        operands = [self.spell(o, respell, n) for o, n in zip(node.operands, wanted, strict=True)]
        text = respell and respell(node, operands)
        text = text or (node.form.format(*operands) if operands else node.form)
        return text if node.binds >= needs else f"({text})"

    def _term(self, node: Node, respell: Respell | None) -> str:
        if node not in self.items or self.key_style == "expression":
            return self.spell(node, respell)
        place = self.items.index(node)
        return f"r{place}" if self.key_style == "alias" else str(place + 1)

    def _tie_breaks(self, respell: Respell | None) -> list[str]:
        """The terms by which docs/query.md orders the rows that ORDER BY leaves tied."""
        keys = list(map(key_node, range(len(self.keys))))
        if not keys and self.leaves():
            return []
        if self.is_distinct:
            return [str(place + 1) for place in range(len(self.items))]
        return [self.spell(key, respell) for key in keys] or ["rowid"]

    def sql(self, source: str, respell: Respell | None = None, more: tuple[str, ...] = ()) -> str:
        """`more` are further columns. Over an ordinary table, ORDER BY leaves no ties, and IS TRUE
        keeps SQLite from putting the 5 of `a = 5` in the place of other uses of a, which may hold
        5.0."""
        is_ordinary = source == self.table

        def condition(word: str, node: Node | None) -> str:
            text = node and self.spell(node, respell)
            return f" {word} {f'({text}) IS TRUE' if is_ordinary else text}" if text else ""

        def by(word: str, terms: list[str]) -> str:
            return f" {word} BY {', '.join(terms)}" if terms else ""

        items = [self.spell(item, respell) for item in self.items]
        if self.key_style == "alias":
            items = [f"{item} AS r{i}" for i, item in enumerate(items)]
        order = [self._term(term.node, respell) + term.direction for term in self.order]
        return (
            f"SELECT {'DISTINCT ' * self.is_distinct}{', '.join([*items, *more])} FROM {source}"
            + condition("WHERE", self.where)
            + by("GROUP", [self._term(key_node(i), respell) for i in range(len(self.keys))])
            + condition("HAVING", self.having)
            + by("ORDER", order + (self._tie_breaks(respell) if is_ordinary else []))
            + self.limit
        )

    def smaller(self) -> Iterator["Query"]:
        def changed(nodes: tuple[Node, ...]) -> Iterator[tuple[Node, ...]]:
            return (node.operands for node in Node("", nodes, role="guard").smaller())

        if self.where:
            yield replace(self, where=None)
        if self.having:
            yield replace(self, having=None)
        if self.limit:
            yield replace(self, limit="")
        for i in range(len(self.order)):
            yield replace(self, order=self.order[:i] + self.order[i + 1 :])
        if self.is_distinct:
            yield replace(self, is_distinct=False)
            if self.order:
                return  # the terms need the select list as it is
        for i in range(len(self.items) if len(self.items) > 1 else 0):
            yield replace(self, items=self.items[:i] + self.items[i + 1 :])
        last = key_node(len(self.keys) - 1)
        if self.keys and last not in self.leaves():
            yield replace(self, keys=self.keys[:-1])
        if self.where:
            yield from (replace(self, where=where) for where in self.where.smaller())
        if self.having:
            yield from (replace(self, having=having) for having in self.having.smaller())
        yield from (replace(self, items=items) for items in changed(self.items))
        for keys in changed(self.keys):
            if all(map(has_column, keys)):
                yield replace(self, keys=keys)


def key_node(number: int) -> Node:
    return Node(str(number), role="key")


def has_column(node: Node) -> bool:
    return any(part.role == "column" for part in node.walk())


def call(name: str, *operands: Node, role: str = "") -> Node:
    return Node(f"{name}({', '.join(['{}'] * len(operands))})", operands, role=role)


def infix(left: Node, operator: str, right: Node, binds: int) -> Node:
    return Node(f"{{}} {operator} {{}}", (left, right), binds, (binds, binds + 1))
