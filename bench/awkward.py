"""Files whose shape gives a GPU little to do at once, or much to keep track of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import engines
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import workloads
from engines import Computation, Script
from trial import Case, Job, Setup, Trial
from workers import in_worker

Layout = tuple[pa.Table, dict[str, Any]]  # and the writer's options


def _one_group(random: np.random.Generator, rows: int) -> Layout:
    return datasets.orders(random, rows), {"row_group_size": rows}


def _huge_pages(random: np.random.Generator, rows: int) -> Layout:
    options = {"row_group_size": rows, "max_rows_per_page": rows, "use_dictionary": False}
    return datasets.notes(random, rows), {**options, "data_page_size": 100_000_000}


def _tiny_groups(random: np.random.Generator, rows: int) -> Layout:
    return datasets.orders(random, rows), {"row_group_size": 400}


def _wide(random: np.random.Generator, rows: int) -> Layout:
    columns = {f"c{n}": random.integers(0, 1 << 40, rows) for n in range(1499)}
    return pa.table({**columns, "note": datasets.notes(random, rows)["note"]}), {}


def _uneven(random: np.random.Generator, rows: int) -> Layout:
    """A few words each, but one string in 1,000 has 60 KB and one in 100,000 has 10 MB."""
    counts = random.integers(1, 4, rows)
    counts[random.random(rows) < 1e-3] = 10_000
    counts[50_000::100_000] = 1_600_000
    return pa.table({"note": datasets.sentences(random, counts)}), {}


# Each file's maker and its rows at scale 1.
SHAPES: dict[str, tuple[Callable[[np.random.Generator, int], Layout], int]] = {
    "one_group": (_one_group, 8_000_000),
    "huge_pages": (_huge_pages, 12_000_000),
    "tiny_groups": (_tiny_groups, 4_000_000),
    "wide": (_wide, 25_000),
    "uneven": (_uneven, 2_500_000),
}


def _write(shape: str, rows: int, folder: Path) -> None:
    table, options = SHAPES[shape][0](np.random.default_rng(list(SHAPES).index(shape)), rows)
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, folder / "_draft", **options)
    (folder / "_draft").rename(folder / "part-00.parquet")


def _ensure(data: Path, shape: str, rows: int) -> Path:
    folder = data / f"{shape}-{rows}-snappy"
    if not datasets.files(folder):
        datasets.writers().submit(_write, shape, rows, folder).result()
    return folder


def _count_matches(table: pa.Table) -> Any:
    return pc.sum(pc.match_substring_regex(table["note"], "w123x w4")).as_py()


_SELECTIVE = Script("SELECT count(*) FROM t WHERE note LIKE '%w123x w4%'")
_SELECTIVE_BY_PYARROW = Computation(["note"], _count_matches, workloads.total)


@dataclass(frozen=True, kw_only=True)
class Awkward(Case):
    whole: bool  # every column is decoded; or else a selective query

    def _rows(self, setup: Setup) -> int:
        return max(1, round(SHAPES[self.data_set][1] * setup.scale))

    def jobs(self, setup: Setup) -> list[Job]:
        return [(_ensure, (setup.data, self.data_set, self._rows(setup)))]

    def run(self, name: str, setup: Setup) -> None:
        rows = self._rows(setup)
        path = _ensure(setup.data, self.data_set, rows)
        self.measure(Trial(setup, name, self.data_set, path, rows))

    def measure(self, trial: Trial) -> None:
        setup, path = trial.setup, trial.path
        if self.whole:
            trial.read_whole()
            trial.ensure_answer(in_worker, "pyarrow", engines.decode_pyarrow, path, 1)
            for device in setup.rivals():
                arguments = (setup.programs, setup.extension, path, device, setup.runs, ())
                trial.ours(device, partial(engines.decode_ours, *arguments))
            return
        trial.peer("duckdb", engines.query_duckdb, path, _SELECTIVE)
        how = _SELECTIVE_BY_PYARROW
        trial.ensure_answer(in_worker, "pyarrow", engines.query_pyarrow, path, how, 1)
        for device in setup.rivals():
            trial.query(device, _SELECTIVE, setup.runs, worker=setup.rivals()[0])


CASES: dict[str, list[Case]] = {
    "awkward_decode": [Awkward(shape, whole=True) for shape in SHAPES],
    "awkward_query": [Awkward(shape, whole=False) for shape in SHAPES],
}
