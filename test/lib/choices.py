"""A generator's random choices, kept as a tree so that a failing case can be made smaller.

Each call of a method that is marked as a `rule` has a node, with the numbers that it drew and the
nodes of the rules that it called. Run on a changed tree, the generator makes a similar case, which
is as valid as any other of its own. A number that the tree lacks is 0, so a generator puts the
simplest alternative first."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace


@dataclass(slots=True)
class Node:
    rule: str = ""
    draws: list[float] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    def walk(self, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], "Node"]]:
        yield path, self
        for place, child in enumerate(self.children):
            yield from child.walk((*path, place))

    def with_node(self, path: tuple[int, ...], node: "Node") -> "Node":
        if not path:
            return node
        children = list(self.children)
        children[path[0]] = children[path[0]].with_node(path[1:], node)
        return replace(self, children=children)

    def simpler(self) -> Iterator["Node"]:
        if self.draws or self.children:
            yield Node(self.rule)
        yield from (node for path, node in self.walk() if path and node.rule == self.rule)
        for place, draw in enumerate(self.draws):
            for less in (0, draw / 2) if draw else ():
                yield replace(self, draws=[*self.draws[:place], less, *self.draws[place + 1 :]])
        for place in range(len(self.children)):
            yield replace(self, children=self.children[:place] + self.children[place + 1 :])


class Choices:
    """Draws from a seed, or else replays a tree. `node` is the tree of what was drawn."""

    def __init__(self, origin: str | Node) -> None:
        self.node = Node()
        self.model = origin if isinstance(origin, Node) else None
        self.fresh = None if self.model else random.Random(origin).random

    def random(self) -> float:
        draws = self.node.draws
        if self.model is None:
            draws.append(self.fresh())
        else:
            draws.append(self.model.draws[len(draws)] if len(draws) < len(self.model.draws) else 0)
        return draws[-1]

    def shuffle(self, items: list) -> None:
        for place in range(len(items) - 1):
            other = place + int(self.random() * (len(items) - place))
            items[place], items[other] = items[other], items[place]


def rule(method: Callable) -> Callable:
    """For the methods of an object whose `random` is a Choices."""
    name = method.__name__

    def call(self, *arguments, **named):
        choices = self.random
        parent, model = choices.node, choices.model
        if model is not None:
            earlier = sum(child.rule == name for child in parent.children)
            same = [child for child in model.children if child.rule == name]
            choices.model = same[earlier] if earlier < len(same) else Node(name)
        choices.node = Node(name)
        parent.children.append(choices.node)
        result = method(self, *arguments, **named)
        choices.node, choices.model = parent, model
        return result

    return call


def shrunk(tree: Node, improves: Callable[[Node], Node | None]) -> Node:
    """`improves` runs the generator on a tree. If that makes a smaller case which still fails, it
    gives the tree of that case."""
    place, has_changed = 0, False
    while True:
        nodes = list(tree.walk())
        if place >= len(nodes):
            if not has_changed:
                return tree
            place, has_changed = 0, False
        path, node = nodes[place]
        trees = (improves(tree.with_node(path, simpler)) for simpler in node.simpler())
        if better := next(filter(None, trees), None):
            tree, has_changed = better, True
        else:
            place += 1
