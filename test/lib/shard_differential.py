"""Puts the random SELECTs of select_generator.py to a runner that splits them, and to
parquet_gpu.query(). The two must give the same Arrow table, bit for bit and in the same order."""

import argparse
import random
import re
import sqlite3
import struct
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from choices import Choices
from select_generator import MENTION, Generator
from select_tables import MEDIUM, SMALL, Tables

import parquet_gpu
from parquet_gpu import _shards

Runner = Callable[[str, int], pa.Table]  # from a text and a number of shards
ERRORS = (sqlite3.Error, pa.ArrowException, OSError)
TABLE = re.compile(r"\b([pruz]) (?=t\d)")


def in_process(sql: str, count: int, parameters=(), **options) -> pa.Table:
    """Takes the steps one after another."""
    plan, weights = _shards.plan_query(parquet_gpu.query(sql, parameters, **options))

    def run(is_cautious: bool) -> pa.Table:
        shards = _shards.shards_by_count(weights, count)
        partials = [_shards.run_partial(plan, shard, is_cautious) for shard in shards]
        return _shards.run_final(plan, partials, is_cautious)

    try:
        return run(False)
    except pa.ArrowInvalid:
        if not plan.takes_risks:
            raise
    return run(True)


def exactly(table: pa.Table) -> tuple:
    """Tells 0.0 from -0.0, and takes times that Python's own types cannot hold."""

    def values(column: pa.ChunkedArray) -> list:
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
        elif pa.types.is_string(column.type):
            column = column.cast(pa.binary())
        return [struct.pack("d", v) if isinstance(v, float) else v for v in column.to_pylist()]

    return table.schema, [values(column) for column in table.columns]


class ScatteredTables(Tables):
    """Each table is a folder of files of uneven sizes, of which some may have no rows."""

    def _write(self, table: pa.Table, path: Path) -> None:
        path.mkdir(exist_ok=True)
        cuts = sorted(self.random.randint(1, max(len(table), 1)) for _ in range(4))
        for number, (first, end) in enumerate(zip([0, *cuts], [*cuts, len(table)], strict=True)):
            pq.write_table(table[first:end], path / f"{number}.parquet", row_group_size=400)

    def text(self, sql: str) -> str:
        sql = TABLE.sub(r"path@\1 ", re.sub(r"(path|call)@", "", sql))
        return MENTION.sub(lambda found: self.path(found[2]), sql)


class PathGenerator(Generator):
    """Names only Parquet tables, and the larger ones once, so that most statements can be split."""

    used = ""

    def table_name(self) -> str:
        name = self.pick([name for name in "ppppppprrrruuz" if name not in self.used])
        self.used += name * (name in "pr")
        return name


def compare(run: Runner, folder: Path, seed: str, count: int, size: int) -> tuple[Counter, list]:
    """Goes on until `count` statements have been split. Gives the outcomes and the differences."""
    tables = ScatteredTables(folder / f"{seed}-{size}", seed, size)
    outcomes, differences = Counter(), []
    major, minor, _ = sqlite3.sqlite_version_info
    for number in range(100 * count):
        if outcomes["with rows"] + outcomes["empty"] + len(differences) >= count:
            break
        generator = PathGenerator(tables, Choices(f"{seed} {number}"), major * 10**6 + minor * 1000)
        statement = generator.statement()
        views = "".join(f"{name} AS ({sql}), " for name, sql in statement.views.items())
        sql = statement.sql
        if views:
            sql = (
                f"WITH {views}{sql[5:]}" if sql.startswith("WITH ") else f"WITH {views[:-2]} {sql}"
            )
        sql = tables.text(sql)
        try:
            expected = pa.table(parquet_gpu.query(sql))
        except ERRORS:
            outcomes["invalid"] += 1
            continue
        try:
            found = run(sql, random.Random(number).choice((2, 3, 3, 5)))
        except ERRORS as error:
            differences.append(f"{sql}\n    {error!r}")
        except NotImplementedError as error:
            outcomes[re.sub(r" at position \d+|, /\S*,|(?<=SQLite ).*", "", str(error))] += 1
        else:
            if exactly(found) == exactly(expected):
                outcomes["with rows" if len(found) else "empty"] += 1
            else:
                differences.append(f"{sql}\n    {exactly(found)}\n    {exactly(expected)}"[:4000])
    return outcomes, differences


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="for each set of tables")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sets", type=int, default=10)
    options = parser.parse_args()
    totals = Counter(wrong=0)
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seed, options.seed + options.sets):
            size = MEDIUM if seed % 3 == 2 else SMALL
            outcomes, differences = compare(
                in_process, Path(folder), str(seed), options.count, size
            )
            totals.update(outcomes, wrong=len(differences))
            for difference in differences:
                print(f"seed {seed}: {difference}", flush=True)
    for outcome, count in totals.most_common():
        print(f"{count:6} {outcome}")
    return totals["wrong"] == 0


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
