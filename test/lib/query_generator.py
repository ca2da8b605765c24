"""Seeded random statements for parquet_gpu_query, made of the expressions of query_expressions."""

from collections.abc import Callable
from dataclasses import replace

from query_expressions import ExpressionGenerator
from query_syntax import AND, Node, Query, Term, has_column, infix, key_node


class Generator(ExpressionGenerator):
    def aggregate(self) -> Node:
        name = self.pick("*", "count", "count", "sum", "sum", "total", "avg", "min", "max")
        form, operands = "count(*)", []
        if name != "*":
            operands = [self.output("number" if name in ("sum", "total", "avg") else self.kind())]
            form = name + ("(DISTINCT {})" if self.chance(0.25) else "({})")
        if self.chance(0.15):
            form += " FILTER (WHERE {})"
            operands.append(self.condition(self.rng.choice((0, 0, 1))))
        return Node(form, tuple(operands), role="aggregate")

    def several(self, make: Callable[[], Node], *counts: int) -> list[Node]:
        return [make() for _ in range(self.rng.choice(counts))]

    def conjunction(self, *counts: int) -> Node | None:
        whole = None
        for part in self.several(lambda: self.condition(self.rng.choice((0, 0, 1, 2))), *counts):
            whole = infix(whole, "AND", part, AND) if whole else part
        return whole

    def term(self, items: tuple[Node, ...]) -> Term:
        node = self.rng.choice(items)
        if self.chance(0.5):
            node = self.value(self.kind(), self.rng.choice((0, 0, 1, 2)))
        nulls = self.pick("", "", "", " NULLS FIRST", " NULLS LAST")
        return Term(node, self.pick("", " ASC", " DESC", " DESC") + nulls)

    def limit(self) -> str:
        count = self.pick("1", "1", "2", "3", "5", "10", "10", "40", "5000", "0", "-1")
        skipped = self.pick("0", "1", "1", "2", "7", "-1", "3000")
        forms = (count, count, count, f"{count} OFFSET {skipped}", f"{skipped}, {count}")
        return " LIMIT " + self.pick(*forms)

    def rows(self, style: str) -> Query:
        items = self.several(lambda: self.output(self.kind()), 1, 2, 4)
        return Query(self.table.name, tuple(items), None, (), style)

    def groups(self, style: str) -> Query:
        """Leaves the keys and aggregates in self.leaves. Some of them are not selected."""
        keys = self.several(lambda: self.value(self.kind(), self.depth()), 0, 0, 1, 1, 1, 2, 3)
        keys = [key for key in keys if has_column(key)]
        named = [key_node(number) for number in range(len(keys))]
        aggregates = self.several(self.aggregate, 0 if keys else 1, 1, 2, 3, 5)
        items = [key for key in named if self.chance(0.8)] + aggregates or list(named)
        self.leaves = named + aggregates + self.several(self.aggregate, 0, 0, 1)
        if self.chance(0.3):
            items.append(self.value(self.kind(), 2))
        self.rng.shuffle(items)
        having = self.conjunction(0, 0, 0, 0, 0, 1, 1, 2)
        return Query(self.table.name, tuple(items), None, tuple(keys), style, having)

    def query(self) -> Query:
        where = self.conjunction(0, 0, 1, 1, 2)
        style = self.pick("expression", "alias", "ordinal")
        query = self.rows(style) if self.chance(0.3) else self.groups(style)
        is_distinct = self.chance(0.2)
        if is_distinct:
            self.leaves = list(query.items)
        order = tuple(self.several(lambda: self.term(query.items), 0, 0, 0, 1, 1, 2, 3))
        limit = self.limit() if self.chance(0.3) else ""
        return replace(query, where=where, is_distinct=is_distinct, order=order, limit=limit)
