"""Seeded random statements for parquet_gpu_query, made of the expressions of query_expressions."""

from collections.abc import Callable

from query_expressions import ExpressionGenerator
from query_syntax import AND, Node, Query, has_column, infix, key_node


class Generator(ExpressionGenerator):
    def aggregate(self) -> Node:
        name = self.pick("*", "count", "DISTINCT", "sum", "sum", "total", "avg", "min", "max")
        if name == "*":
            return Node("count(*)", role="aggregate")
        operand = self.output("number" if name in ("sum", "total", "avg") else self.kind())
        form = "count(DISTINCT {})" if name == "DISTINCT" else name + "({})"
        return Node(form, (operand,), role="aggregate")

    def several(self, make: Callable[[], Node], *counts: int) -> list[Node]:
        return [make() for _ in range(self.rng.choice(counts))]

    def query(self) -> Query:
        where = None
        for part in self.several(
            lambda: self.condition(self.rng.choice((0, 0, 1, 2))), 0, 0, 1, 1, 2
        ):
            where = infix(where, "AND", part, AND) if where else part
        style = self.pick("expression", "alias", "ordinal")
        if self.chance(0.2):
            items = self.several(lambda: self.output(self.kind()), 1, 2, 4)
            return Query(self.table.name, tuple(items), where, (), style)
        keys = self.several(lambda: self.value(self.kind(), self.depth()), 0, 0, 1, 1, 1, 2, 3)
        keys = [key for key in keys if has_column(key)]
        named = [key_node(number) for number in range(len(keys))]
        aggregates = self.several(self.aggregate, 0 if keys else 1, 1, 2, 3, 5)
        items = [key for key in named if self.chance(0.85)] + aggregates or named
        if self.chance(0.3):
            self.leaves = named + aggregates
            items.append(self.value(self.kind(), 2))
        self.rng.shuffle(items)
        return Query(self.table.name, tuple(items), where, tuple(keys), style)
