"""Whether parquet_gpu_query answers a random SELECT as SQLite does over ordinary tables."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from prepared import WAYS
from select_generator import MENTION, Statement
from select_tables import SMALL, Tables
from sqlite_library import FLOAT, INTEGER, NULL, TEXT, Answer, Connection, Library, Row, Value
from statement_differential import REFUSAL, describe

# The first is the usual one. A statement gives the same rows in the same order under both.
SETTINGS = ({"threads": 2, "budget": "1GB"}, {"threads": 5, "budget": "1MB"})
LOOKS_LIKE_OPTION = re.compile(r", *(\w+ *=|')")  # see docs/query.md
FIXED_NAME = re.compile(r"\w+(:[123])?")  # SQLite numbers further repeats at random
# A literal on the right of a comparison, or else a string or a quoted name, which is passed over.
COMPARED = re.compile(
    r"""(?:(?<=[=<>] )|(?<=LIKE )|(?<=LIMIT ))(\d{1,9}\b(?![.\w])|'[^']*'(?!'))|'[^']*'|"[^"]*\""""
)


@dataclass(frozen=True)
class Verdict:
    outcome: str
    detail: str = ""
    stats: dict = field(default_factory=dict)  # from `tallies`


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def our_text(statement: Statement, tables: Tables) -> str:
    forms = {"path": "{}", "call": "parquet_gpu({})"}
    return MENTION.sub(lambda found: forms[found[1]].format(tables.path(found[2])), statement.sql)


def reference_text(statement: Statement) -> str:
    return MENTION.sub(r"\2", statement.sql + statement.tie_order)


def our_script(statement: Statement, tables: Tables, is_valid: bool = True) -> list[str]:
    """The last of these gives the rows."""
    text = our_text(statement, tables)
    if statement.form == "function":
        return [f"SELECT * FROM parquet_gpu_query({_quoted(text)})"]
    is_bare = statement.form == "bare" and is_valid and not LOOKS_LIKE_OPTION.search(text)
    module = f"parquet_gpu_query({text if is_bare else _quoted(text)})"
    return [f"CREATE VIRTUAL TABLE temp.answer USING {module}", "SELECT * FROM answer"]


def with_parameters(text: str) -> tuple[str, tuple[Value, ...]]:
    """Equal literals become one parameter, so that equal expressions stay equal."""
    numbers: dict[Value, int] = {}

    def number(found: re.Match) -> str:
        if not (literal := found[1]):
            return found[0]
        value = literal[1:-1] if literal[0] == "'" else int(literal)
        return f"?{numbers.setdefault(value, len(numbers) + 1)}"

    return COMPARED.sub(number, text), tuple(numbers)


def _among_twins(cell: tuple, kind: str) -> object:
    """What a value shares with all its twins."""
    storage, value = cell
    if kind == "any" or storage == NULL:
        return storage == NULL
    return float(value) if storage in (INTEGER, FLOAT) else (storage, value.lower().rstrip(b" "))


def _comparable(statement: Statement, rows: list[Row]) -> list[Row]:
    if not (kinds := statement.arbitrary):
        return rows
    return [
        tuple((0, _among_twins(c, kinds[i])) if i in kinds else c for i, c in enumerate(row))
        for row in rows
    ]


def _converted(statement: Statement, rows: list[Row]) -> dict[int, str]:
    """The columns that hold a value which their kind rules out. SQLite may apply the affinity of a
    comparison in HAVING to a key or an aggregate in place, and then select it so."""
    wrong = {"integer": (FLOAT, TEXT), "real": (INTEGER, TEXT), "text": (INTEGER, FLOAT)}
    return {
        place: "any"
        for place, kind in enumerate(statement.kinds)
        if any(row[place][0] in wrong.get(kind.lower(), ()) for row in rows)
    }


def _is_only_converted(statement: Statement, got: Answer, expected: Answer) -> bool:
    if isinstance(got, str) or isinstance(expected, str):
        return False
    if not statement.kinds and "GROUP BY" in str(statement):  # it selects * from a join
        columns = ({storage for storage, _ in cells} for cells in zip(*got, strict=True))
        kinds = ["real" if found - {NULL} == {FLOAT} else "any" for found in columns]
        statement = replace(
            statement, kinds=kinds if expected and len(kinds) == len(expected[0]) else []
        )
    if not _converted(statement, expected):
        return False
    lenient = replace(statement, arbitrary=statement.arbitrary | _converted(statement, expected))
    return not difference(replace(lenient, ordered=[]), got, expected) and not _converted(
        statement, got
    )


def difference(statement: Statement, got: Answer, expected: Answer) -> str:
    if isinstance(got, str) or isinstance(expected, str):
        is_same = isinstance(got, str) and isinstance(expected, str) and got.endswith(expected)
        return "" if is_same else describe(got, expected)
    if got == expected:
        return ""
    got, expected = _comparable(statement, got), _comparable(statement, expected)
    if Counter(got) != Counter(expected):
        return describe(got, expected)
    for number, (a, b) in enumerate(zip(got, expected, strict=True), 1):
        if a != b and (statement.ordered is None or any(a[i] != b[i] for i in statement.ordered)):
            return f"out of order: row {number} is {[v for _, v in a]}, not {[v for _, v in b]}"
    return ""


class Judge:
    """For one set of tables. `fault` is SQL that spoils the ordinary ones. `way` is "query" for
    parquet_gpu_query, or one of WAYS for plain SQL."""

    def __init__(
        self, library: Library, extension: str, device: str, tables: Tables, fault: str, way: str
    ):
        self.tables, self.device, self.is_plain = tables, device, way in WAYS
        self.ours = WAYS.get(way, Connection)(library, extension)
        self.reference = Connection(library, extension)
        self.parameters: tuple[Value, ...] = ()
        for db, script in ((self.ours, tables.ours), (self.reference, tables.reference)):
            db.run(f"PRAGMA encoding = '{tables.encoding}'")
            db.add_function("twice", lambda number: number % 1000 * 2)
            db.run("PRAGMA automatic_index = OFF" if tables.size == SMALL else "SELECT 1")
            for sql in script:
                db.run(sql)
        if fault:
            self.reference.run(fault)
        self.reference.limit_steps(max(100_000, 200 * tables.size))
        self.configure(device, **SETTINGS[0])

    def close(self) -> None:
        self.ours.close()
        self.reference.close()

    def configure(self, device: str, threads: int, budget: str) -> None:
        settings = {"device": device, "threads": threads}
        settings |= {"host_memory": budget, "gpu_memory": budget}
        calls = (f"parquet_gpu_config('{name}', '{value}')" for name, value in settings.items())
        self.ours.run(f"SELECT {', '.join(calls)}")

    def stats(self) -> dict:
        return json.loads(self.ours.run("SELECT parquet_gpu_stats()")[0][0][1])

    def other_answers(self, sql: str) -> Iterator[Answer]:
        """From the ordinary tables, with other plans."""
        db = self.reference
        for pragma in ("automatic_index", "reverse_unordered_selects"):
            was_on = int(db.run(f"PRAGMA {pragma}")[0][0][1])
            db.run(f"PRAGMA {pragma} = {1 - was_on}")
            answer = db.ask(sql)
            db.run(f"PRAGMA {pragma} = {was_on}")
            yield answer
        for mask in (2**32 - 1, *(1 << bit for bit in range(32))):
            db.disable_optimizations(mask)
            answer = db.ask(sql)
            db.disable_optimizations(0)
            yield answer

    def inconsistency(self, statement: Statement, read: str, got: Answer, tallies: dict) -> str:
        """How the answer changes with the threads, the budgets or the device. Where SQLite runs a
        part, its plan may change too, and so may the order of tied rows."""
        others = [(self.device, SETTINGS[1])] + [("cpu", SETTINGS[0])] * (self.device != "cpu")
        problem = ""
        for device, settings in others:
            self.configure(device, **settings)
            again = self.ours.ask(read, self.parameters)
            tallies["spilled"] |= bool(self.stats()["bytes_spilled"])
            loose = replace(statement, ordered=[]) if statement.tie_order else statement
            differs = difference(loose, again, got) if tallies["reasons"] else again != got
            if differs and not problem:
                is_order = not isinstance(again, str) and Counter(again) == Counter(got)
                change = "another order" if is_order else describe(again, got)
                problem = f"on the {device} with {settings}: {change} {tallies['reasons']}"
        self.configure(self.device, **SETTINGS[0])
        return problem

    def misnaming(self, read: str, sql: str) -> str:
        if self.parameters:
            return ""
        got = self.ours.column_names(read)
        expected = self.reference.column_names(sql if self.is_plain else f"SELECT * FROM ({sql})")
        is_fixed = expected and all(map(FIXED_NAME.fullmatch, expected))
        return f"the columns are {got}, not {expected}" if is_fixed and got != expected else ""

    def has_ties_as_sqlite(
        self, statement: Statement, text: str, got: Answer, expected: Answer
    ) -> bool:
        """Whether the rows are right, and in the order that SQLite itself gives them."""
        has_rows = not difference(replace(statement, ordered=[]), got, expected)
        return (
            bool(statement.tie_order)
            and has_rows
            and got in (self.reference.ask(text), self.ours.ask_sqlite(text))
        )

    def compare(self, statement: Statement, is_thorough: bool, needs_rows: bool) -> Verdict:
        text = MENTION.sub(r"\2", statement.sql)
        sql = reference_text(statement)
        expected = self.reference.ask(sql)
        if expected == "interrupted" or (needs_rows and not expected):
            return Verdict("passed_over")
        if isinstance(expected, str) and isinstance(unordered := self.reference.ask(text), str):
            expected = unordered
        elif isinstance(expected, str):  # not every term of GROUP BY is valid in ORDER BY
            sql, expected, statement = text, unordered, replace(statement, ordered=[])
        *creation, read = our_script(statement, self.tables, not isinstance(expected, str))
        if self.is_plain:
            creation, read, self.parameters = [], our_text(statement, self.tables), ()
            if statement.form != "quoted" and not isinstance(expected, str):
                read, self.parameters = with_parameters(read)
        got = (creation and self.ours.ask(creation[0])) or self.ours.ask(read, self.parameters)
        is_untouched = self.is_plain and not self.ours.was_rewritten
        if is_untouched or (self.is_plain and "SELECT DISTINCT" in read):
            is_tied = difference(statement, got, expected) and statement.tie_order
            if is_tied and self.has_ties_as_sqlite(statement, text, got, expected):
                expected = got
                self.ours.ask(read, self.parameters)  # for its stats
        if problem := difference(statement, got, expected):
            if isinstance(got, str) and REFUSAL.search(got):
                return Verdict("refused", got)
            reasons = not isinstance(got, str) and self.stats()["left_to_sqlite"]
            if _is_only_converted(statement, got, expected) or any(
                not difference(statement, got, other) for other in self.other_answers(sql)
            ):
                return Verdict("sqlite_differs", problem)
            if reasons:
                if self.has_ties_as_sqlite(statement, text, got, expected):
                    return Verdict("sqlite_differs", problem)
                problem += f" (left to SQLite: {reasons})"
            return Verdict("wrong", problem)
        if isinstance(got, str):
            return Verdict("invalid", got)
        stats = self.stats()
        reasons = ["all of it"] if is_untouched else stats["left_to_sqlite"]
        tallies = {"reasons": reasons, "spilled": False}
        if self.device == "gpu" and stats["host_pages"]:
            return Verdict("wrong", "some pages were decoded on the host")
        if is_thorough and (
            problem := self.misnaming(read, text)
            or self.inconsistency(statement, read, got, tallies)
        ):
            return Verdict("wrong", problem)
        return Verdict("with_rows" if got else "empty", "; ".join(tallies["reasons"]), tallies)

    def judge(self, statement: Statement, is_thorough: bool, needs_rows: bool) -> Verdict:
        """A thorough judge also checks the columns' names, and runs it under other settings.
        A statement is passed over if SQLite takes long over it, or it lacks the rows it needs."""
        sides = (self.ours, self.reference)
        errors = [
            error
            for db in sides
            for name, sql in statement.views.items()
            if (error := db.ask(f"CREATE TEMP VIEW {name} AS {sql}"))
        ]
        verdict = (
            Verdict("invalid", errors[0])
            if errors
            else self.compare(statement, is_thorough, needs_rows)
        )
        self.ours.run("DROP TABLE IF EXISTS answer")
        for name in statement.views:
            for db in sides:
                db.run(f"DROP VIEW IF EXISTS {name.partition('(')[0]}")
        return verdict
