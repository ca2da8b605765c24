"""Random nested tables, and random queries that reach into them with SQLite's JSON functions."""

import datetime
import decimal
import math
import struct
from dataclasses import dataclass

import pyarrow as pa

NAMES = ("a", "b", "c", "tag", "a b", "é", "x.y", "0")
KEYS = (*NAMES[:4], "a\0b", "", 'q"', "0")
TEXTS = ("", "x", "y", "12", "1.5", "x\0y", "\0", 'say "hi"\n\\', "é\x7f", "[1]", '{"a":1}', "null")
REALS = (0.0, -0.0, 1.0, 2.5, 668.532038, 1e16, 1e23, 5e-324, math.inf, -math.inf, math.nan)
CONSTANTS = ("1", "2", "0", "'x'", "'12'", "12", "2.5", "''", "'2001-09-09'", "NULL")


def _real(rng):
    any_bits = struct.unpack("d", rng.randbytes(8))[0]
    return rng.choice((rng.choice(REALS), rng.random(), any_bits, float(rng.randrange(4))))


def _decimal(digits, scale):
    def make(rng):
        whole = rng.choice((rng.randrange(-300, 300), rng.randrange(1 - 10**digits, 10**digits)))
        return decimal.Decimal(f"{whole}e-{scale}")

    return make


LEAVES = {
    pa.int64(): lambda rng: rng.choice((0, 1, 2, 3, 12, 2**63 - 1, -(2**63))),
    pa.int32(): lambda rng: rng.randrange(-2, 5),
    pa.string(): lambda rng: rng.choice(TEXTS),
    pa.float64(): _real,
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.uint64(): lambda rng: rng.choice((0, 1, 2**63 - 1, 2**63, 2**64 - 1)),
    pa.uint32(): lambda rng: rng.choice((1, 2**32 - 1)),
    pa.float32(): lambda rng: rng.choice((0.1, 2.5, math.nan, rng.random())),
    pa.binary(): lambda rng: rng.randbytes(rng.randrange(3)),
    pa.binary(3): lambda rng: rng.randbytes(3),
    pa.date32(): lambda rng: datetime.date(2001, 9, rng.randrange(8, 11)),
    pa.timestamp("ms"): lambda rng: 10**12 + rng.choice((0, 250, 1000)),
    pa.time64("us"): lambda rng: rng.choice((0, 1500000)),
    pa.decimal128(9, 2): _decimal(9, 2),
    pa.decimal128(30, 0): _decimal(30, 0),
    pa.decimal128(30, 6): _decimal(30, 6),
}


def random_type(rng, depth, may_be_leaf=True):
    if depth == 0 or (may_be_leaf and rng.random() < 0.3):
        return rng.choice(list(LEAVES)[: rng.choice((4, len(LEAVES)))])

    def field(name):
        return pa.field(name, random_type(rng, depth - 1), nullable=rng.random() < 0.8)

    kind = rng.random()
    if kind < 0.45:
        return pa.list_(field("element"))
    if kind < 0.6:
        return pa.map_(rng.choice((pa.string(), pa.string(), pa.int32())), field("value"))
    return pa.struct([field(name) for name in rng.sample(NAMES, rng.randint(1, 3))])


def random_value(rng, field):
    kind = field.type
    if field.nullable and rng.random() < 0.15:
        return None
    count = rng.choice((0, 1, 2, 3, 4))
    if pa.types.is_map(kind):
        keys = KEYS if kind.key_type == pa.string() else range(3)
        return [(rng.choice(keys), random_value(rng, kind.item_field)) for _ in range(count)]
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_field) for _ in range(count)]
    if pa.types.is_struct(kind):
        return {each.name: random_value(rng, each) for each in kind}
    return LEAVES[kind](rng)


def random_table(rng, row_count):
    inner = pa.struct([("a", random_type(rng, 0)), ("b", random_type(rng, 2))])
    fields = [pa.field(f"n{i}", random_type(rng, 4, False), rng.random() < 0.8) for i in range(2)]
    fields += [pa.field("s", inner), pa.field("l", pa.list_(random_type(rng, 3)))]
    fields += [pa.field("word", pa.string()), pa.field("code", pa.binary(3))]
    columns = {"k": pa.array(range(row_count), pa.int32())}
    for field in fields:
        columns[field.name] = pa.array(
            [random_value(rng, field) for _ in range(row_count)], field.type
        )
    return pa.table(columns, pa.schema([("k", pa.int32()), *fields]))


# ---- Queries


@dataclass
class Value:
    sql: str
    type: pa.DataType | None  # None if nothing is there

    @property
    def is_nested(self):
        return self.type is not None and pa.types.is_nested(self.type)

    @property
    def has_elements(self):
        return self.is_nested and not pa.types.is_struct(self.type)


class Writer:
    """Of queries whose paths and unnests the engine must take. The table is @."""

    def __init__(self, rng, schema):
        self.rng = rng
        self.schema = schema
        self.count = 0

    def step(self, kind):
        """A name, an index or a negative index, and the type that it leads to."""
        rng = self.rng
        is_right = rng.random() < 0.93
        if pa.types.is_list(kind):
            return (rng.choice((0, 0, 1, 3, -1, -2)), kind.value_type) if is_right else ("a", None)
        if not is_right or (pa.types.is_map(kind) and kind.key_type != pa.string()):
            return 0, None
        if pa.types.is_map(kind):
            return rng.choice(NAMES[:4]), kind.item_type
        if rng.random() < 0.05:
            return "absent", None
        field = kind.field(rng.randrange(kind.num_fields))
        return field.name, field.type

    def path(self, kind, stop):
        steps = []
        while kind is not None and pa.types.is_nested(kind):
            step, kind = self.step(kind)
            steps.append(step)
            if self.rng.random() < stop:
                break
        return steps, kind

    def spell(self, steps):
        def one(step):
            if isinstance(step, int):
                return f"[{step}]" if step >= 0 else f"[#{step}]"
            return f'."{step}"' if "." in step or self.rng.random() < 0.2 else f".{step}"

        return "'$" + "".join(map(one, steps)) + "'"

    def extract(self, value, stop=0.2, operators=("->>", "->>", "json_extract", "->")):
        steps, kind = self.path(value.type, stop)
        sql = value.sql
        while steps:
            size = self.rng.randint(1, len(steps))
            now, steps = steps[:size], steps[size:]
            operator, path = self.rng.choice(operators), self.spell(now)
            if operator == "json_extract":
                sql = f"json_extract({sql}, {path})"
                continue
            if size == 1 and isinstance(now[0], int) and now[0] >= 0:
                path = str(now[0])
            elif size == 1 and isinstance(now[0], str) and now[0] not in ("x.y", "0"):
                path = f"'{now[0]}'"
            sql = f"({sql} {operator} {path})"
        return Value(sql, kind)

    def scalar(self, values):
        value = self.rng.choice(values)
        if not value.is_nested or self.rng.random() < 0.05:
            return value.sql
        if self.rng.random() < 0.8:
            return self.extract(value).sql
        steps, _ = self.path(value.type, 0.7)
        if self.rng.random() < 0.5:
            return f"json_array_length({value.sql}, {self.spell(steps)})"
        inner = self.extract(value, 0.8)
        return f"json_array_length({inner.sql if inner.is_nested else value.sql})"

    def condition(self, values):
        subject = self.scalar(values)
        if self.rng.random() < 0.3:
            return f"{subject} IS {self.rng.choice(('NULL', 'NOT NULL'))}"
        if self.rng.random() < 0.15:
            return f"{subject} <> t.word"
        operator = self.rng.choice(("=", "<", ">=", "<>", "IS", "<=", ">"))
        return f"{subject} {operator} {self.rng.choice(CONSTANTS)}"

    def each(self, values):
        """A call of json_each() with its alias, and its columns."""
        while True:
            value = self.rng.choice(values[-2:] if self.rng.random() < 0.6 else values)
            arguments, form = value.sql, self.rng.random()
            if value.is_nested and form < 0.3:
                steps, kind = self.path(value.type, 0.6)
                arguments, value = f"{value.sql}, {self.spell(steps)}", Value("", kind)
            elif value.is_nested and form < 0.6:
                value = self.extract(value, 0.6)
                arguments = value.sql
            if value.has_elements:
                break
        self.count += 1
        name = f"e{self.count}"
        element = value.type.item_type if pa.types.is_map(value.type) else value.type.value_type
        columns = [Value(f"{name}.key", None), Value(f"{name}.value", element)]
        return f"json_each({arguments}) AS {name}", columns

    def subquery(self, values):
        call, own = self.each(values)
        if self.rng.random() < 0.3:
            more, columns = self.each(values + own)
            call, own = f"{call}, {more}", own + columns
        where = f" WHERE {self.condition(own)}" if self.rng.random() < 0.6 else ""
        return self.rng.choice(
            (
                f"EXISTS (SELECT 1 FROM {call}{where})",
                f"NOT EXISTS (SELECT 1 FROM {call}{where})",
                f"(SELECT count({self.scalar(own)}) FROM {call}{where})",
                f"1 IN (SELECT {self.scalar(own)} FROM {call}{where})",
            )
        )

    def source(self):
        """A FROM clause, its columns, and whether SQL says in what order its rows come."""
        rng = self.rng
        values = [Value(f"t.{field.name}", field.type) for field in self.schema]
        tables = ("@", "@", "@", "(SELECT * FROM @ WHERE k % 5 > 0)")
        sql, is_ordered = f"{rng.choice(tables)} AS t", True
        if rng.random() < 0.1:
            sql, is_ordered = "@ AS u LEFT JOIN @ AS t ON t.k = 2 * u.k", False
        for _ in range(rng.choice((0, 1, 1, 2, 2, 3))):
            call, own = self.each(values)
            join = rng.choice((",", ",", " CROSS JOIN", " JOIN", " LEFT JOIN", " LEFT JOIN"))
            on = rng.choice(("", " ON 1", " ON TRUE", f" ON {self.condition(own)}"))
            sql += f"{join} {call}{on if 'JOIN' in join else ''}"
            is_ordered &= "LEFT" not in join or len(on) <= len(" ON TRUE")
            values += own
        return sql, values, is_ordered

    def query(self):
        """Its text, whether the order of its rows counts, and any function that only SQLite has."""
        rng = self.rng
        source, values, is_ordered = self.source()
        likely = values + values[len(self.schema) :] * 3
        terms = [self.condition(likely) for _ in range(rng.choice((0, 0, 1, 1, 2)))]
        terms += [f"t.k >= {rng.randrange(40)}"] * (rng.random() < 0.3)
        items = [self.scalar(likely) for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.25:
            rng.choice((terms, items)).append(self.subquery(values))
        rest = f"FROM {source}" + (" WHERE " + " AND ".join(terms) if terms else "")
        form = rng.random()
        if form < 0.1:
            return f"SELECT count(*), count({items[0]}), count(DISTINCT {items[-1]}) {rest}", True
        if form < 0.3:
            key = f"typeof({items[0]}), length({items[0]})"
            return f"SELECT {key}, count(*), count({items[-1]}) {rest} GROUP BY 1, 2", True
        if form < 0.45 and is_ordered:
            return f"SELECT t.k, {', '.join(items)} {rest} ORDER BY t.k % 3, 2 LIMIT 25", True
        if form > 0.85 and items[0] != "t.code":  # it shows which values SQLite knows for JSON
            return f"SELECT json_array({items[0]}), {items[-1]} {rest}", False, "json_array()"
        return f"SELECT t.k, {', '.join(items)} {rest}", is_ordered
