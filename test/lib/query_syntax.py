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
class Query:
    table: str
    items: tuple[Node, ...]
    where: Node | None
    keys: tuple[Node, ...]
    key_style: str  # how GROUP BY names a key that is selected: expression, alias or ordinal

    def spell(self, node: Node, respell: Respell | None = None, needs: int = OR) -> str:
        if node.role == "key":
            return self.spell(self.keys[int(node.form)], respell, needs)
        wanted = node.needs or (OR,) * len(node.operands)
        operands = [self.spell(o, respell, n) for o, n in zip(node.operands, wanted, strict=True)]
        text = respell and respell(node, operands)
        text = text or (node.form.format(*operands) if operands else node.form)
        return text if node.binds >= needs else f"({text})"

    def sql(self, source: str, respell: Respell | None = None, more: tuple[str, ...] = ()) -> str:
        """`more` are further columns. Over an ordinary table, IS TRUE keeps SQLite from putting
        the 5 of `a = 5` in the place of other uses of a, which may hold 5.0."""
        items = [self.spell(item, respell) for item in self.items]
        if self.key_style == "alias":
            items = [f"{item} AS r{i}" for i, item in enumerate(items)]
        sql = f"SELECT {', '.join([*items, *more])} FROM {source}"
        if self.where:
            where = self.spell(self.where, respell)
            sql += f" WHERE ({where}) IS TRUE" if source == self.table else f" WHERE {where}"
        terms = []
        for number, key in enumerate(self.keys):
            if key_node(number) not in self.items or self.key_style == "expression":
                terms.append(self.spell(key, respell))
            else:
                place = self.items.index(key_node(number))
                terms.append(f"r{place}" if self.key_style == "alias" else str(place + 1))
        return f"{sql} GROUP BY {', '.join(terms)}" if terms else sql

    def smaller(self) -> Iterator["Query"]:
        def changed(nodes: tuple[Node, ...]) -> Iterator[tuple[Node, ...]]:
            return (node.operands for node in Node("", nodes, role="guard").smaller())

        if self.where:
            yield replace(self, where=None)
        for i in range(len(self.items) if len(self.items) > 1 else 0):
            yield replace(self, items=self.items[:i] + self.items[i + 1 :])
        last = key_node(len(self.keys) - 1)
        if self.keys and not any(last in item.walk() for item in self.items):
            yield replace(self, keys=self.keys[:-1])
        if self.where:
            yield from (replace(self, where=where) for where in self.where.smaller())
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
