"""Seeded random queries over the values that a table really holds, for differential.test.

A query names its table as {t}. Each of its rows is one line of ASCII. Beside the table there is
`other`, a few rows with a column of each affinity.
"""

import math
import random
import sqlite3
from typing import Any

COMPARISONS = ("=", "=", "=", "!=", "<", "<=", ">", ">=", "IS", "IS NOT")
COLLATIONS = ("NOCASE", "RTRIM", "BINARY")
OTHER_COLUMNS = ("n", "r", "t", "x", "folded")
# fmt: off
STRANGERS = ("NULL", "5", "5.0", "'5'", "' 5 '", "'05'", "'5x'", "2.5", "''", "x''", "'abc'",
             "'ABC'", "x'6162'", "9e999", "-9e999", "9007199254740993", "9223372036854775807",
             "1e19", "'1994'", "1994", "'1994-01-01T00'", "'1994-01-01T00:00Z'", "'1994-01-01'",
             "'1970-01-01T02:00:01+02:00'", "'01:00'", "'5.000'", "'-1e24'", "-1e24",
             "'-'", "':'", "char(256)",
             "char(65533, 120)")
# fmt: on


class Text(bytes):
    """SQLite's TEXT, which need not be UTF-8."""


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def spell(value: Any) -> str:
    if isinstance(value, Text):
        if value.isascii() and value.decode().isprintable():
            return quote(value.decode())
        return f"(x'{value.hex()}' || '')"
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return "NULL" if value is None else repr(value).replace("inf", "9e999")


def shown(column: str) -> str:
    return f"typeof({column}) || hex({column})"


class Queries:
    def __init__(self, database: sqlite3.Connection, table: str, seed: int) -> None:
        self.rng = random.Random(f"{table} {seed}")
        cursor = database.execute(f"SELECT rowid, * FROM {table}")
        names = [f'v."{entry[0]}"' for entry in cursor.description]
        self.values = dict(zip(names, zip(*cursor.fetchall(), strict=True), strict=True))
        self.parameters: list[str] = []

    def column(self) -> str:
        favourites = [name for name in ('v."s"', 'v."url"', 'v."c68"') if name in self.values]
        is_favourite = favourites and self.rng.random() < 0.2
        return self.rng.choice(favourites if is_favourite else list(self.values))

    def near(self, value: Any) -> Any:
        rng = self.rng
        if isinstance(value, int):
            return rng.choice([value + 1, value - 1, value + 0.5, Text(str(value).encode())])
        if isinstance(value, float):
            steps = [math.nextafter(value, end) for end in (math.inf, -math.inf)]
            return rng.choice([*steps, Text(repr(value).encode())])
        if isinstance(value, bytes):
            cut = value[: rng.randrange(len(value) + 1)]
            changed = rng.choice([cut, value + b" ", value + b"0", value.swapcase(), value])
            return Text(changed) if rng.random() < 0.8 else bytes(changed)
        return value

    def bind(self, sql: str) -> str:
        self.parameters.append(sql)
        return f"$p{len(self.parameters)}"

    def operand(self, column: str) -> str:
        rng = self.rng
        value = rng.choice(self.values[column])
        sql = rng.choice(
            [spell(value)] * 3 + [spell(self.near(value))] * 2 + [rng.choice(STRANGERS)]
        )
        if sql in ("1e19", "9e999") and {int, Text} <= set(map(type, self.values[column])):
            sql = quote(sql)  # an ordinary table takes a wide number's digits to be above any REAL
        form = rng.random()
        if form < 0.2:
            return self.bind(sql)
        if form < 0.3:
            types = ("INTEGER", "REAL", "NUMERIC", "BLOB", "TEXT")
            return f"CAST({self.bind(sql) if rng.random() < 0.3 else sql} AS {rng.choice(types)})"
        if form < 0.37:
            return (
                f"(SELECT {rng.choice(OTHER_COLUMNS)} FROM other WHERE rowid = {rng.randint(1, 6)})"
            )
        return f"coalesce({sql}, NULL)" if form < 0.44 else sql

    def pattern(self, column: str) -> str:
        rng = self.rng
        value = rng.choice(self.values[column])
        text = value if isinstance(value, bytes) else str(value).encode()
        characters = list(text.decode(errors="replace").replace("\0", ""))
        start = rng.choice([0, rng.randrange(len(characters) + 1)])
        is_glob = rng.random() < 0.4
        many, one = "*?" if is_glob else "%_"
        pieces = [many] if start else []
        for c in characters[start : start + rng.randint(1, 14)]:
            odd = [one, many, c.swapcase(), *([f"[{c}q]", "[^q]", f"[]{c}]"] if is_glob else [])]
            pieces.append(rng.choice(odd) if rng.random() < 0.2 else c)
        sql = quote("".join(pieces) + rng.choice([many, many, ""]))
        if rng.random() < 0.2:
            sql = self.bind(sql)
        escape = " ESCAPE 'a'" if not is_glob and rng.random() < 0.1 else ""
        return f"{column} {'GLOB' if is_glob else 'LIKE'} {sql}{escape}"

    def comparison(self, column: str, right: str) -> str:
        rng = self.rng
        sides = [column, right]
        if rng.random() < 0.12:
            sides[rng.randrange(2)] += f" COLLATE {rng.choice(COLLATIONS)}"
        if rng.random() < 0.2:
            sides.reverse()
        return f"{sides[0]} {rng.choice(COMPARISONS)} {sides[1]}"

    def term(self, column: str) -> str:
        rng = self.rng
        form = rng.random()
        if form < 0.42:
            return self.comparison(column, self.operand(column))
        if form < 0.52:
            return f"{column} BETWEEN {self.operand(column)} AND {self.operand(column)}"
        if form < 0.58:
            return f"{column} IS {rng.choice(['', 'NOT '])}NULL"
        if form < 0.70:
            items = ", ".join(self.operand(column) for _ in range(rng.choice([2, 3, 12])))
            return f"{column} {'NOT ' if rng.random() < 0.1 else ''}IN ({items})"
        if form < 0.74:
            return f"{column} IN (SELECT {rng.choice(OTHER_COLUMNS[:-1])} FROM other)"
        if form < 0.77:
            second = self.column()
            right = f"({self.operand(column)}, {self.operand(second)})"
            return f"({column}, {second}) {rng.choice(['<', '>', '>=', '='])} {right}"
        if form < 0.80:
            return f"url_decode({column}) > {self.operand(column)}"
        return self.pattern(column)

    def where(self) -> str:
        rng = self.rng
        first = self.column()
        sql = self.term(first)
        for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
            term = self.term(first if rng.random() < 0.4 else self.column())
            # SQLite turns = OR = into an IN, which hides collations from every index.
            is_or = rng.random() < 0.3 and not any(w in sql + term for w in ("COLLATE", "folded"))
            sql = f"({sql} OR {term})" if is_or else f"{sql} AND {term}"
        return sql

    def query(self) -> tuple[str, bool]:
        """The text, and whether the order of its rows is fixed."""
        rng = self.rng
        self.parameters = []
        cells = [self.column() for _ in range(rng.randrange(4))]
        cells = [f"url_decode({cell})" if rng.random() < 0.1 else cell for cell in cells]
        row = " || ' ' || ".join(["v.rowid", *map(shown, cells)])
        limit = f"LIMIT {rng.choice([1, 2, 3, 10, 50])} OFFSET {rng.choice([0, 0, 1, 7])}"
        key = self.column()
        direction = rng.choice(["", "DESC", "DESC", "NULLS LAST", "COLLATE NOCASE"])
        link = self.comparison(key, f"o.{rng.choice(OTHER_COLUMNS)}")
        form = rng.random()
        if form < 0.64:
            return f"SELECT {row} FROM {{t}} v WHERE {self.where()}", False
        if form < 0.70:
            return f"SELECT count(*) FROM {{t}} v WHERE {self.where()}", False
        where = self.where() if rng.random() < 0.5 else "1"
        if form < 0.75:
            return f"SELECT {row} FROM {{t}} v WHERE {where} ORDER BY v.rowid {limit}", True
        if form < 0.80:
            order = f"{key} {direction}, v.rowid"
            return f"SELECT {row} FROM {{t}} v WHERE {where} ORDER BY {order} {limit}", True
        if form < 0.88:  # any of the rows that tie may come, so only the key's rank is shown
            order = f"{key} {direction.replace('COLLATE NOCASE', '')}"
            rank = f"(SELECT count(*) FROM {{o}} r WHERE +r{key[1:]} < +{key})"
            top = f"SELECT {key} FROM {{t}} v WHERE {where} ORDER BY {order} {limit}"
            return f"SELECT {rank} || ({key} IS NULL) FROM ({top}) v", True
        if form < 0.96:
            join = rng.choice(["JOIN", "CROSS JOIN", "LEFT JOIN"])
            source = f"other o {join} {{t}} v ON {link} AND {where}"
            return f"SELECT o.rowid || ' ' || ifnull({row}, '') FROM {source}", False
        inner = (
            f"SELECT count(*) || ' ' || total(v.rowid % 9973) FROM {{t}} v WHERE {link} AND {where}"
        )
        return f"SELECT o.rowid || ' ' || ({inner}) FROM other o", False


def write_queries(path: str, tables: list[str], count: int, seed: int) -> None:
    """Add the table `queries` to the database that holds the ordinary copies."""
    database = sqlite3.connect(path)
    database.text_factory = Text
    database.execute("CREATE TABLE queries(name, sql, is_ordered, p1_onwards)")
    makers = {table: Queries(database, table, seed) for table in tables}
    for index in range(count):
        table = tables[index % len(tables)]
        sql, is_ordered = makers[table].query()
        row = (table, sql, is_ordered, "\n".join(makers[table].parameters))
        database.execute("INSERT INTO queries VALUES (?, ?, ?, ?)", row)
    database.commit()
    database.close()
