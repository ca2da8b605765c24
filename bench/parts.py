"""The benchmark's parts: each one's cases, and the peers that it times."""

import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import awkward
import clicks
import growth
import load_alone
import logs
import matrix
import memory
import planning
import startup
import tpch
import workloads
from trial import Case


@dataclass(frozen=True)
class Part:
    cases: Mapping[str, Sequence[Case]]
    peers: tuple[str, ...] = ()
    all_devices: bool = True  # or else, by default, the GPU alone where there is one
    subsets: Mapping[str, Sequence[Case]] = field(default_factory=dict)  # run only when named
    needs_duckdb: bool = False  # for its answers


PARTS = {
    "queries": Part(workloads.QUERIES, ("duckdb",)),
    "clicks": Part(clicks.CASES, ("duckdb", "datafusion"), needs_duckdb=True),
    "tpch": Part(tpch.CASES, ("duckdb", "datafusion"), needs_duckdb=True),
    "logs": Part(logs.CASES, ("duckdb",), needs_duckdb=True),
    "tpch100": Part(tpch.LARGE_CASES, ("duckdb",), all_devices=False, needs_duckdb=True),
    "growth": Part(growth.CASES, needs_duckdb=True),
    "load": Part(
        load_alone.CASES, ("duckdb",), False, subsets=load_alone.SUBSETS, needs_duckdb=True
    ),
    "planning": Part(planning.CASES),
    "decode": Part(workloads.DECODES, ("pyarrow",)),
    "arrow": Part(workloads.EXPORTS, ("pyarrow",)),
    "startup": Part(startup.CASES, ("duckdb",)),
    "awkward": Part(awkward.CASES),
    "memory": Part(memory.CASES),
    "matrix": Part(matrix.CASES, all_devices=False, subsets=matrix.SUBSETS),
    "extra": Part(workloads.EXTRAS, ("duckdb", "pyarrow")),
}
RUNNABLE = [n for n, p in PARTS.items() if not p.needs_duckdb or importlib.util.find_spec("duckdb")]
USUAL = [name for name in RUNNABLE if name != "extra"]
PART_OF = {case: name for name, part in PARTS.items() for case in (*part.cases, *part.subsets)}
CASES = {n: cases for part in PARTS.values() for n, cases in {**part.cases, **part.subsets}.items()}
