"""Puts random queries to parquet_gpu_query and to SQLite. Each function prints its differences,
and then a line of counts."""

import itertools
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from query_expressions import quoted
from query_generator import Generator
from query_judge import OVERFLOW, REFUSAL, Answer, Verdict, ask, connect, difference, judge
from query_syntax import Query
from query_tables import Table, large_table, small_tables

MOST_SHOWN = 8


def _source(query: Query) -> str:
    return f"'{query.table}'"


def _as_function(query: Query) -> str:
    return f"SELECT * FROM parquet_gpu_query({quoted(query.sql(_source(query))).form})"


def _is_valid(verdict: Verdict) -> bool:
    return isinstance(verdict.answer, list) or verdict.answer == OVERFLOW


def _is_grouped(query: Query) -> bool:
    return bool(query.keys) or any(n.role == "aggregate" for i in query.items for n in i.walk())


def _clauses(query: Query) -> list[str]:
    """Those that judge() may take out of a query."""
    present = {"having": query.having, "distinct": query.is_distinct, "order": query.order}
    return [name for name, clause in present.items() if clause]


def _verdicts(
    database: sqlite3.Connection, tables: Sequence[Table], count: int, seed: int
) -> Iterator[Verdict]:
    for number in range(count):
        table = tables[number % 5 // 2 % len(tables)]
        wild_share = 0.6 if table.name == "drift" else 0.2
        verdict = judge(database, Generator(table, f"{seed} {number}", wild_share).query())
        if not _is_valid(verdict):
            raise AssertionError(f"{verdict.reference_sql()}: {verdict.answer}")
        yield verdict


class Trial:
    def __init__(self, extension: str, device: str) -> None:
        self.reference = connect(":memory:")
        self.ours = connect(":memory:")
        self.ours.enable_load_extension(True)
        self.ours.load_extension(extension)
        self.configure("device", device)
        self.counts = Counter(
            dict.fromkeys(("with_rows", "by_kernels", "host_pages", "spilled"), 0)
        )

    def configure(self, name: str, value: str) -> None:
        self.ours.execute("SELECT parquet_gpu_config(?, ?)", (name, value))

    def answer(self, query: Query) -> Answer:
        if query.key_style != "alias":
            return ask(self.ours, _as_function(query))
        self.ours.execute("DROP TABLE IF EXISTS temp.r")
        sql = f"CREATE VIRTUAL TABLE temp.r USING parquet_gpu_query({query.sql(_source(query))})"
        return ask(self.ours, sql) or ask(self.ours, "SELECT * FROM r")

    def shrunk(self, verdict: Verdict) -> Verdict:
        for query in verdict.query.smaller():
            smaller = judge(self.reference, query)
            is_smaller = len(smaller.query.sql("")) < len(verdict.query.sql(""))
            lost_grouping = _is_grouped(verdict.query) and not _is_grouped(smaller.query)
            if not is_smaller or not _is_valid(smaller) or lost_grouping:
                continue
            if difference(smaller, self.answer(smaller.query)):
                return self.shrunk(smaller)
        return verdict

    def check(self, verdict: Verdict, shrinks: bool) -> None:
        got = self.answer(verdict.query)
        self.counts["queries"] += 1
        if isinstance(got, list):
            stats = json.loads(self.ours.execute("SELECT parquet_gpu_stats()").fetchone()[0])
            self.counts["with_rows"] += bool(got)
            self.counts.update(_clauses(verdict.query) if got else ())
            self.counts["spilled"] += bool(stats["bytes_spilled"])
            self.counts["host_pages"] += stats["host_pages"]
            by_kernels = stats["gpu_evaluated_rows"] and not stats["host_evaluated_rows"]
            self.counts["by_kernels"] += bool(by_kernels)
        problem = difference(verdict, got)
        self.counts["wrong"] += bool(problem)
        if problem and self.counts["wrong"] <= MOST_SHOWN:
            if shrinks:
                verdict = self.shrunk(verdict)
                problem = difference(verdict, self.answer(verdict.query)) or problem
            print(f"{verdict.query.sql(_source(verdict.query))}: {problem}", flush=True)

    def report(self) -> None:
        print(*(f"{name} {count}" for name, count in self.counts.items()))


def small(extension: str, device: str, count: str, seed: str, fault: str = "") -> None:
    """`fault` is SQL that spoils the ordinary tables."""
    trial = Trial(extension, device)
    tables = small_tables(trial.reference, int(seed))
    trial.reference.executescript(fault)
    for verdict in _verdicts(trial.reference, tables, int(count), int(seed)):
        trial.check(verdict, shrinks=True)
    trial.report()


def large(extension: str, device: str, count: str, seed: str, rows: str) -> None:
    """Every other query has too little memory for many groups."""
    trial = Trial(extension, device)
    table = large_table(trial.reference, int(seed), int(rows))
    for number, verdict in enumerate(_verdicts(trial.reference, [table], int(count), int(seed))):
        for budget in ("host_memory", "gpu_memory"):
            trial.configure(budget, "8MB" if number % 2 else "1GB")
        trial.check(verdict, shrinks=False)
    trial.report()


def _holds_many_rows(query: Query) -> bool:
    if not _is_grouped(query):
        return bool(query.order or query.is_distinct)
    roots = [*query.keys, *(leaf for leaf in query.leaves() if "DISTINCT" in leaf.form)]
    return any(node.form in ("id", "word") for root in roots for node in root.walk())


def spilling(extension: str, device: str, count: str, seed: str) -> None:
    """Only queries that sort or group many different values, in very little memory."""
    trial = Trial(extension, device)
    table = large_table(trial.reference, int(seed), 16000)
    for budget in ("host_memory", "gpu_memory"):
        trial.configure(budget, "1MB")
    queries = (Generator(table, f"{seed} {n}", 0.2).query() for n in itertools.count())
    for query in itertools.islice(filter(_holds_many_rows, queries), int(count)):
        trial.check(judge(trial.reference, query), shrinks=False)
    trial.report()


def _shell_verdicts(database: sqlite3.Connection, count: str, seed: str) -> list[Verdict]:
    verdicts = _verdicts(database, small_tables(database, int(seed)), int(count), int(seed))
    return [verdict for verdict in verdicts if verdict.is_plain]


def write_shell_script(count: str, seed: str) -> None:
    """A script that has a shell save both answers to each query, in tables without affinity."""
    Path("shell.db").unlink(missing_ok=True)
    print("ATTACH 'shell.db' AS saved; PRAGMA saved.synchronous = OFF;")
    for number, verdict in enumerate(_shell_verdicts(connect("shell.db"), count, seed)):
        width = len(verdict.query.items)
        for name, columns, sql in (
            (f"got{number}", width, _as_function(verdict.query)),
            (f"expected{number}", width + len(verdict.doubts), verdict.reference_sql()),
        ):
            print(f"CREATE TABLE saved.{name} ({', '.join(f'v{i}' for i in range(columns))});")
            print(f"INSERT INTO {name} {sql};")


def check_shell_answers(count: str, seed: str) -> None:
    saved = connect("shell.db")
    verdicts = _shell_verdicts(connect(":memory:"), count, seed)
    for number, verdict in enumerate(verdicts):
        expected = saved.execute(f"SELECT * FROM expected{number}").fetchall()
        got = ask(saved, f"SELECT * FROM got{number}")
        if not got and REFUSAL.search(str(ask(saved, _as_function(verdict.query)))):
            continue
        if problem := difference(replace(verdict, answer=expected), got):
            print(f"{verdict.query.sql(_source(verdict.query))}: {problem}")
    print("queries", len(verdicts))
