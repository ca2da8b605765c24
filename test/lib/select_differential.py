"""Puts random SELECTs to parquet_gpu_query, and to SQLite over ordinary tables of the same rows, in
one SQLite library. Prints each difference, made as short as it can be, then the commonest reasons
for leaving work to SQLite and a line of counts. Fails if there was a difference."""

import argparse
import itertools
import multiprocessing
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from choices import Choices, Node, shrunk
from select_generator import Generator, Statement
from select_judge import Judge, Verdict, our_script, reference_text
from select_tables import LARGE, MEDIUM, SMALL, Tables
from sqlite_library import Library

ROUNDS = {SMALL: 500, MEDIUM: 10_000, LARGE: 50_000}  # statement numbers that share a set of tables
OUTCOMES = ("with_rows", "empty", "invalid", "refused", "sqlite_differs", "wrong")
READS_PARQUET = re.compile(r"\b[pruzq] t\d")
SHRINKING_SECONDS = 20


def _serve(pipe, library: Library, options: argparse.Namespace) -> None:
    judges: dict[int, Judge] = {}
    while request := pipe.recv():
        size, tables, *question = request
        if tables:
            if size in judges:
                judges[size].close()
            judges[size] = Judge(
                library, options.extension, options.device, tables, options.fault, options.way
            )
        pipe.send(judges[size].judge(*question))
    for judge in judges.values():
        judge.close()


class Worker:
    """A process that runs the statements, so that a crash or a hang is one more wrong answer."""

    def __init__(self, library: Library, options: argparse.Namespace) -> None:
        self.library, self.options = library, options
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        arguments = (theirs, self.library, self.options)
        self.process = context.Process(target=_serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        self.known: dict[int, Tables] = {}

    def judge(
        self, tables: Tables, statement: Statement, is_thorough: bool, needs_rows: bool = False
    ) -> Verdict:
        is_new = self.known.get(tables.size) is not tables
        self.known[tables.size] = tables
        self.pipe.send(
            (tables.size, tables if is_new else None, statement, is_thorough, needs_rows)
        )
        try:
            if self.pipe.poll(self.options.timeout):
                return self.pipe.recv()
            self.process.kill()
            problem = f"no answer in {self.options.timeout} s"
        except EOFError:
            self.process.join()
            problem = f"crashed with status {self.process.exitcode}"
        self.start()
        return Verdict("wrong", problem)

    def close(self) -> None:
        self.pipe.send(None)
        self.process.join()


def _symptom(verdict: Verdict) -> str:
    """What a smaller statement must share with the one that it came from."""
    return verdict.outcome + re.sub(r"[\d.]", "", verdict.detail.partition("[")[0])[:12]


class Trial:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.library = Library(options.library)
        self.worker = Worker(self.library, options)
        self.sets: dict[int, Tables] = {}
        self.counts = Counter(dict.fromkeys((*OUTCOMES, "by_engine", "spilled"), 0))
        self.reasons: Counter[str] = Counter()

    def tables(self, number: int) -> Tables:
        size = LARGE if number % 400 == 399 else MEDIUM if number % 50 == 49 else SMALL
        size = {"small": SMALL, "medium": MEDIUM, "large": LARGE}.get(self.options.size, size)
        name = f"{self.options.seed}-{size}-{number // ROUNDS[size]}"
        if size not in self.sets or self.sets[size].folder.name != name:
            if size in self.sets and not self.options.keep:
                shutil.rmtree(self.sets[size].folder)
            shutil.rmtree(self.folder / name, ignore_errors=True)
            encoding = "UTF-16le" if size == SMALL and number // ROUNDS[size] % 32 == 7 else "UTF-8"
            self.sets[size] = Tables(self.folder / name, name, size, encoding)
        return self.sets[size]

    def generate(self, tables: Tables, origin: str | Node) -> tuple[Statement, Node]:
        choices = Choices(origin)
        statement = Generator(tables, choices, self.library.version_number).statement()
        return statement, choices.node

    def shrink(self, tables: Tables, tree: Node, verdict: Verdict) -> tuple[Statement, Verdict]:
        best, tried = self.generate(tables, tree)[0], set()
        deadline = time.monotonic() + SHRINKING_SECONDS

        def improves(candidate: Node) -> Node | None:
            nonlocal best, verdict
            if time.monotonic() > deadline:
                return None
            statement, drawn = self.generate(tables, candidate)
            if len(text := str(statement)) >= len(str(best)) or text in tried:
                return None
            tried.add(text)
            if _symptom(found := self.worker.judge(tables, statement, True)) != _symptom(verdict):
                return None
            best, verdict = statement, found
            return drawn

        shrunk(tree, improves)
        return best, verdict

    def save(self, number: int, tables: Tables, statement: Statement) -> None:
        """Two scripts for the sqlite3 shell, which lacks only the function twice()."""
        start = [f"PRAGMA encoding = '{tables.encoding}'"]
        views = [f"CREATE TEMP VIEW {name} AS {sql}" for name, sql in statement.views.items()]
        device = f"SELECT parquet_gpu_config('device', '{self.options.device}')"
        scripts = {
            "ours": [*start, device, *tables.ours, *views, *our_script(statement, tables)],
            "expected": [*start, *tables.reference, *views, reference_text(statement)],
        }
        for side, script in scripts.items():
            text = "".join(f"{sql};\n" for sql in script)
            (self.folder / f"{self.options.seed}-{number}-{side}.sql").write_text(text)

    def check(self, number: int) -> None:
        tables = self.tables(number)
        is_thorough = number % 4 == 3 or tables.size > SMALL
        for attempt in itertools.count():
            statement, tree = self.generate(tables, f"{self.options.seed} {number} {attempt}")
            if not READS_PARQUET.search(str(statement)):
                continue
            verdict = self.worker.judge(tables, statement, is_thorough, needs_rows=attempt == 0)
            if verdict.outcome != "passed_over":
                break
        self.counts[verdict.outcome] += 1
        if verdict.stats:
            self.counts["by_engine"] += not verdict.stats["reasons"]
            self.counts["spilled"] += verdict.stats["spilled"]
            for reason in verdict.stats["reasons"][: not statement.needs_sqlite]:
                self.reasons[re.sub(r" at position \d+|\d+", "", reason)] += 1
        shown = self.options.show
        is_shown = shown == verdict.outcome or shown not in OUTCOMES and shown in verdict.detail
        if is_shown and self.options.most_shown:
            self.options.most_shown -= 1
            if not self.options.whole:
                statement, verdict = self.shrink(tables, tree, verdict)
            if self.options.keep:
                self.save(number, tables, statement)
            where = f"SQLite {self.library.version}, {tables.size} rows, {tables.encoding}"
            print(
                f"#{number} ({where}, {statement.form}): {statement}\n    {verdict.detail}",
                flush=True,
            )

    def report(self) -> None:
        answered = self.counts["with_rows"] + self.counts["empty"]
        share = self.counts["by_engine"] / max(answered, 1)
        print(f"-- The engine ran {share:.1%} of the answered statements wholly.")
        for reason, count in self.reasons.most_common(self.options.reasons):
            print(f"-- {count:6} left to SQLite: {reason}")
        totals = (f"{name} {count}" for name, count in self.counts.items())
        print("sqlite", self.library.version, "statements", self.options.count, *totals, flush=True)


def main() -> bool:
    """Whether there was no difference."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extension")
    parser.add_argument("library", help="the path of a libsqlite3.so")
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--way",
        default="query",
        choices=("query", "c", "python"),
        help="or plain SQL through parquet_gpu_prepare(), or through connect() on Python's SQLite",
    )
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first statement")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--size", choices=("small", "medium", "large"), help="of all the tables")
    parser.add_argument("--show", default="wrong", help="a count, or words of a reason or an error")
    parser.add_argument("--most-shown", type=int, default=10)
    parser.add_argument("--whole", action="store_true", help="do not shorten what is shown")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the files, and scripts of those shown"
    )
    parser.add_argument("--reasons", type=int, default=8, help="how many of them to list")
    parser.add_argument("--timeout", type=int, default=120, help="seconds for one statement")
    parser.add_argument("--fault", help="SQL that spoils the ordinary tables")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(options, Path(scratch))
        if options.keep:
            trial.folder = options.keep.resolve() / trial.library.version
        options.seed += f"-{trial.library.version}"  # so that each version gets other statements
        for number in range(options.first, options.first + options.count):
            trial.check(number)
        trial.worker.close()
    trial.report()
    return trial.counts["wrong"] == 0


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
