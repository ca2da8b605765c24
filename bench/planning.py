"""The time to plan a join of many tables, and our prepare's on statements that read no Parquet."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import engines
from engines import Runs
from trial import Case, Setup, Trial
from workers import in_worker

# Which pairs of so many tables have a term that joins them.
SHAPES: dict[str, Callable[[int], Iterable[tuple[int, int]]]] = {
    "chain": lambda count: ((i - 1, i) for i in range(1, count)),
    "star": lambda count: ((0, i) for i in range(1, count)),
    "clique": lambda count: combinations(range(count), 2),
}
COLUMNS = ("id", "part", "quantity")


@dataclass(frozen=True, kw_only=True)
class Planning(Case):
    shape: str
    count: int

    def measure(self, trial: Trial) -> None:
        tables = ", ".join(f"t t{i}" for i in range(self.count))
        pairs = SHAPES[self.shape](self.count)
        terms = (f"t{i}.{COLUMNS[j % 3]} = t{j}.{COLUMNS[i % 2]}" for i, j in pairs)
        sql = f"SELECT count(*) FROM {tables} WHERE {' AND '.join(terms)}"
        arguments = (trial.setup.extension, trial.path, sql, trial.setup.runs)
        trial.attempt("cpu", partial(in_worker, "cpu", engines.plan_ours, *arguments))


_SCHEMA = """
    CREATE TABLE people (id INTEGER PRIMARY KEY, name, town);
    CREATE TABLE visits (person, day, spent);
    CREATE INDEX visits_by_person ON visits (person)"""
ORDINARY = {
    "lookup": "SELECT name FROM people WHERE id = ?",
    "insert": "INSERT INTO visits VALUES (?, ?, ?)",
    "report": """SELECT town, count(*), sum(spent) FROM people JOIN visits ON person = id
        WHERE day IN (SELECT max(day) FROM visits) GROUP BY town ORDER BY 3 DESC LIMIT 10""",
}
PREPARES = 2000  # in a run


def _time_prepares(extension: Path, timer: Path, sql: str, count: int) -> dict[str, Runs]:
    """SQLite's own call, on a connection that lacks the extension, takes turns with ours."""
    runs = {"sqlite": Runs([], []), "cpu": Runs([], [])}
    with ExitStack() as stack:
        databases = {
            engine: stack.enter_context(closing(engines.connect(timer))) for engine in runs
        }
        databases["cpu"].load_extension(str(extension))
        for database in databases.values():
            database.executescript(_SCHEMA)
        for engine in list(runs) * count:
            arguments = (sql, PREPARES, engine == "cpu")
            cursor = databases[engine].execute("SELECT prepare_seconds(?, ?, ?)", arguments)
            runs[engine].seconds.append(cursor.fetchone()[0] / PREPARES)
    return runs


@dataclass(frozen=True, kw_only=True)
class Prepare(Case):
    sql: str

    def run(self, name: str, setup: Setup) -> None:
        trial = Trial(setup, name, "nothing", setup.data / "nothing", 0)
        files = (setup.extension, setup.programs / "prepare_timer.so")
        found = in_worker("cpu", _time_prepares, *files, self.sql, 3 * setup.runs)
        for engine in found:
            trial.attempt(engine, partial(found.get, engine))


CASES: dict[str, list[Case]] = {
    f"plan_{shape}_{count}": [Planning("orders", 0.001, ("snappy",), shape=shape, count=count)]
    for shape, count in (("chain", 20), ("star", 20), ("clique", 20), ("chain", 60), ("star", 60))
}
CASES |= {f"prepare_{name}": [Prepare("", sql=sql)] for name, sql in ORDINARY.items()}
