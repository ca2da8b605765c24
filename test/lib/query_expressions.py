"""Seeded random expressions over the whole grammar of parquet_gpu_query.

Most give each operator the kinds of value that it is meant for, so that kernels can evaluate them.
The others are wild: any value may turn up anywhere.
"""

import random
from typing import Any

from query_syntax import (
    AND,
    BITS,
    CONCATENATION,
    EQUALITY,
    NOT,
    OR,
    ORDER,
    PRODUCT,
    SIGN,
    SUM,
    Node,
    call,
    infix,
)
from query_tables import Table, Text

# fmt: off
LITERALS = {
    "number": ("0", "1", "2", "3", "-1", "5", "7", "100", "0.0", "0.5", "2.5", "-1.5", "1.0", ".05",
               "1e3", "0x10", "NULL", "4294967296", "9223372036854775807", "-9223372036854775808",
               "9007199254740993", "9223372036854775808", "9e999"),
    "text": ("''", "'a'", "'A'", "'ab'", "'b'", "'c'", "'x'", "'é'", "'%'", "'it''s'", "NULL"),
    "date": ("'1994-01-01'", "'1970-01-01 00:00:00'", "'2000-02-29'", "'1994'", "'2024-02-29 12'"),
}
STRANGERS = ("'5'", "' 5 '", "'05'", "'5x'", "'5.0'", "'1e2'", "'-'", "x''", "x'6162'", "x'35'",
             "1994", "2451545", "-0.0", "'-9223372036854775808'", "'1994-02-30'", "'12:30'")
# fmt: on
COMPARISONS = {
    **dict.fromkeys(("=", "==", "!=", "<>", "IS", "IS NOT"), EQUALITY),
    **dict.fromkeys(("<", "<=", ">", ">="), ORDER),
}
# fmt: off
FORMATS = ("'%Y'", "'%m'", "'%d'", "'%Y-%m'", "'%Y-%m-%d'", "'%d/%m/%Y'", "'%H'", "'%w'", "'%Y-%W'",
           "'%Y-%m-%d %H:%M'", "'%j'", "'%s'", "'%H:%M:%f'")
MODIFIERS = ("'start of month'", "'start of year'", "'start of day'", "'+1 day'", "'-36 hours'",
             "'+90 minutes'", "'-1 second'", "'+1 month'", "'-4 years'", "'weekday 1'")
MATH = ("sign", "ceil", "floor", "trunc", "sqrt", "degrees", "radians", "ln", "log10", "exp", "cos")
# fmt: on
LEAST = Node("-9223372036854775808", binds=SIGN)
TRUTH_WORDS = ("TRUE", "FALSE", "(1 IN ())", "(1 NOT IN ())", "(abs(1) NOT IN ())")


def constant(text: str) -> Node:
    return Node(text, binds=SIGN) if text[0] == "-" else Node(text)


def quoted(text: str) -> Node:
    return Node("'" + text.replace("'", "''") + "'")


def _printable(value: Any) -> str | None:
    text = value.decode(errors="replace") if isinstance(value, Text) else "\0"
    return text if text.isprintable() and "\ufffd" not in text else None


class ExpressionGenerator:
    def __init__(self, table: Table, seed: str, wild_share: float) -> None:
        self.rng = random.Random(seed)
        self.table = table
        self.is_wild = self.chance(wild_share)
        self.leaves: list[Node] = []  # while not empty, these stand in the place of columns

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def pick(self, *texts: str) -> str:
        return self.rng.choice(texts)

    def kind(self) -> str:
        return self.pick("number", "number", "number", "text", "text", "date")

    def column(self, kind: str) -> Node:
        if self.leaves:
            return self.rng.choice(self.leaves)
        is_any = self.is_wild and self.chance(0.7)
        name = self.rng.choice(list(self.table.samples) if is_any else self.table.kinds[kind])
        return Node(f'"{name}"' if "." in name or self.chance(0.05) else name, role="column")

    def sample(self, near: Node) -> Any:
        names = [node.form.strip('"') for node in near.walk() if node.role == "column"]
        return self.rng.choice(self.table.samples[names[0]]) if names else None

    def literal(self, kind: str, near: Node | None = None) -> Node:
        value = self.sample(near) if near and self.chance(0.7) else None
        if isinstance(value, int | float):
            return constant(repr(value).replace("inf", "9e999"))
        if (text := _printable(value)) is not None:
            return quoted(text)
        if value is not None and self.is_wild:
            return Node(f"x'{value.hex()}'")
        is_strange = self.is_wild and self.chance(0.4)
        return constant(self.rng.choice(STRANGERS if is_strange else LITERALS[kind]))

    def value(self, kind: str, depth: int) -> Node:
        if self.is_wild and self.chance(0.3):
            kind = self.kind()
        if depth <= 0 or self.chance(0.2):
            return self.column(kind)
        if self.chance(0.2):
            return self.choice(kind, depth - 1)
        return {"number": self.number, "text": self.text, "date": self.date}[kind](depth - 1)

    def operand(self, kind: str, depth: int, near: Node | None = None) -> Node:
        return self.literal(kind, near) if self.chance(0.55) else self.value(kind, depth)

    def choice(self, kind: str, depth: int, first: Node | None = None) -> Node:
        first, second = first or self.value(kind, depth), self.operand(kind, depth)
        form = self.pick("coalesce", "ifnull", "nullif", "iif", "CASE", "CASE", "CASE OF")
        if self.chance(0.15):
            return call(self.pick("min", "max"), first, second)
        if form == "iif":
            return call(form, self.condition(depth), first, second)
        if form == "coalesce" and self.chance(0.5):
            return call(form, first, second, self.literal(kind))
        if form.islower():
            return call(form, first, second)
        of = self.kind()
        operands = [self.value(of, depth)] if form == "CASE OF" else []
        text = "CASE {}" if operands else "CASE"
        for result in (first, second)[: self.rng.randint(1, 2)]:
            test = self.condition(depth) if form == "CASE" else self.operand(of, 0, operands[0])
            operands += [test, result]
            text += " WHEN {} THEN {}"
        if self.chance(0.6):
            operands.append(self.operand(kind, 0))
            text += " ELSE {}"
        return Node(text + " END", tuple(operands))

    def number(self, depth: int) -> Node:
        form = self.pick(*"++--**//%", "sign", "abs", "length", "instr", "condition")
        if self.chance(0.25):
            return self.number_function(depth)
        if form == "condition":
            return self.condition(depth)
        if form == "length":
            return call(form, self.value(self.pick("text", "text", "date"), depth))
        if form == "instr":
            return call(form, self.value("text", depth), self.operand("text", depth))
        first = self.value("number", depth)
        if form == "sign":
            return Node(self.pick("- {}", "- {}", "+ {}"), (first,), SIGN, (SIGN,))
        if form == "abs":
            return Node("abs(nullif({}, {}))", (first, LEAST))
        pair = [first, self.operand("number", depth)]
        self.rng.shuffle(pair)
        return infix(pair[0], form, pair[1], SUM if form in "+-" else PRODUCT)

    def number_function(self, depth: int) -> Node:
        form = self.pick("CAST", "CAST", "round", "math", "two", "bits", "~", "julianday")
        if form == "julianday":
            return call(form, self.value("date", depth), *self.modifiers())
        if form == "CAST":
            first = self.value(self.kind(), depth)
            return Node(f"CAST({{}} AS {self.pick('INTEGER', 'REAL', 'NUMERIC')})", (first,))
        first = self.value("number", depth)
        if form == "round":
            return call(form, first, *([self.place()] if self.chance(0.6) else []))
        if form == "math":
            return call(self.pick(*MATH), first)
        if form == "~":
            return Node("~ {}", (first,), SIGN, (SIGN,))
        second = self.operand("number", depth)
        if form == "two":
            return call(self.pick("mod", "mod", "log"), first, second)
        return infix(first, self.pick("&", "|", "<<", ">>"), second, BITS)

    def text_function(self, depth: int) -> Node:
        form = self.pick("||", "||", "CAST", "typeof", "trim", "ltrim", "rtrim", "replace")
        if form == "typeof":
            return call(form, self.value(self.kind(), depth))
        if form == "CAST":
            name = self.pick("TEXT", "BLOB") if self.is_wild else "TEXT"
            return Node(f"CAST({{}} AS {name})", (self.value(self.kind(), depth),))
        first, second = self.value("text", depth), self.operand("text", depth)
        if form == "||":
            return infix(first, form, second, CONCATENATION)
        if form == "replace":
            return call(form, first, second, self.operand("text", 0))
        return call(form, first, *([second] if self.chance(0.6) else []))

    def text(self, depth: int) -> Node:
        if self.chance(0.3):
            return self.text_function(depth)
        form = self.pick("lower", "upper", "substr", "substr", "url_decode", "strftime")
        if form == "strftime":
            return call(
                form, Node(self.pick(*FORMATS)), self.value("date", depth), *self.modifiers()
            )
        first = self.value("date" if self.chance(0.1) else "text", depth)
        if form == "substr":
            return call(form, first, *(self.place() for _ in range(self.rng.randint(1, 2))))
        if form == "url_decode":
            flags = [Node("'form'")] if self.chance(0.2) else []
            return call(form, first, *flags, role=form)
        return call(form, first)

    def place(self) -> Node:
        if self.is_wild and self.chance(0.3):
            return self.operand("number", 0)
        if not self.leaves and self.chance(0.2):
            return Node("small", role="column")
        return constant(str(self.rng.randint(-4, 6)))

    def modifiers(self) -> list[Node]:
        return [Node(self.pick(*MODIFIERS)) for _ in range(self.rng.choice((0, 0, 0, 1, 1, 2)))]

    def date(self, depth: int) -> Node:
        name = self.pick("date", "date", "datetime", "time")
        if self.chance(0.1):
            return call(name, self.value("number", depth), Node("'unixepoch'"))
        return call(name, self.value("date", depth), *self.modifiers())

    def pattern(self, subject: Node, one: str, many: str, escape: str) -> Node:
        source = (_printable(self.sample(subject)) or self.pick("abc", "a%c", "5"))[:24]
        start = self.rng.choice((0, 0, self.rng.randrange(len(source))))
        end = self.rng.choice((len(source), self.rng.randint(start, len(source))))
        text = many if start else ""
        for letter in source[start:end]:
            others = [one, many, letter.swapcase(), escape + letter]
            if many == "*":
                others += [f"[{letter}x]", "[a-c]", "[^a]", "[0-9]", "[]a]", "["]
            text += self.rng.choice(others) if self.chance(0.2) else letter
        return quoted(text + (many if end < len(source) or self.chance(0.3) else ""))

    def match(self, depth: int) -> Node:
        subject = self.value(self.pick("text", "text", "text", "date"), depth)
        word = self.pick("LIKE", "LIKE", "GLOB")
        escape = self.pick("\\", "a", "%", "_") if word == "LIKE" and self.chance(0.25) else ""
        one, many = "_%" if word == "LIKE" else "?*"
        is_fixed = self.chance(0.9)
        pattern = self.pattern(subject, one, many, escape) if is_fixed else self.value("text", 0)
        tail = f" ESCAPE '{escape}'" if escape else ""
        form = f"{{}} {self.pick('', '', 'NOT ')}{word} {{}}{tail}"
        return Node(form, (subject, pattern), EQUALITY, (EQUALITY, SUM))

    def condition(self, depth: int) -> Node:
        forms = ("compare", "compare", "compare", "BETWEEN", "IN", "NULL", "match", "match")
        form = self.pick(*forms, *(("AND", "OR", "OR", "NOT", "TRUE", "value") if depth else ()))
        below = max(0, depth - 1)
        if form in ("AND", "OR"):
            binds = AND if form == "AND" else OR
            return infix(self.condition(below), form, self.condition(below), binds)
        if form == "NOT":
            return Node("NOT {}", (self.condition(below),), NOT, (NOT,))
        if form == "match":
            return self.match(depth)
        kind = "number" if form in ("TRUE", "value") else self.kind()
        first, negation = self.value(kind, depth), self.pick("", "", "NOT ")
        if form == "value":
            return first
        if form in ("TRUE", "NULL"):
            word = self.pick(*TRUTH_WORDS) if form == "TRUE" else form
            return Node(f"{{}} IS {negation}{word}", (first,), EQUALITY, (EQUALITY,))
        if form == "BETWEEN":
            operands = (first, self.operand(kind, below, first), self.operand(kind, below, first))
            text = f"{{}} {negation}BETWEEN {{}} AND {{}}"
            return Node(text, operands, EQUALITY, (EQUALITY, ORDER, ORDER))
        if form == "IN":
            members = [self.literal(kind, first) for _ in range(self.rng.choice((1, 2, 3, 3, 9)))]
            if self.chance(0.15):
                members[0] = self.value(kind, below)
            text = f"{{}} {negation}IN ({', '.join(['{}'] * len(members))})"
            return Node(text, (first, *members), EQUALITY, (EQUALITY, *[OR] * len(members)))
        pair = [first, self.operand(kind, below, first)]
        if self.chance(0.2):
            pair.reverse()
        operator = self.pick(*COMPARISONS)
        return infix(pair[0], operator, pair[1], COMPARISONS[operator])

    def depth(self) -> int:
        return self.rng.choice((0, 0, 1, 1, 2, 2, 3))

    def output(self, kind: str) -> Node:
        """abs() may overflow only where SQLite's order of evaluation is certain."""
        if "i64" not in self.table.samples or self.chance(0.98):
            return self.value(kind, self.depth())
        risk = call("abs", Node("i64", role="column"))
        return risk if self.chance(0.3) else self.choice("number", 0, risk)
