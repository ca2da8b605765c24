"""The queries, decodes and exports. A query needs its SQL over a table called t, and a Computation
that finds the same answer with pyarrow."""

import datetime
import importlib.util
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import aggregates
import datasets
import engines
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from engines import Computation, Rows, Runs, Script
from trial import Case, Trial
from workers import in_new_process, in_worker


@dataclass(frozen=True, kw_only=True)
class Query(Case):
    """SQL in a warm process. Cases with the same `sql` share their peers' runs."""

    sql: str
    with_pyarrow: Computation
    against_idle: bool = False  # every row goes through the cursor
    times_pyarrow: bool = True  # False where it has no routine for the job
    prelude: str = ""
    ours: Script | None = None  # where we ask in other words
    outer: str = ""  # as in a Script

    def script(self) -> Script:
        return Script(self.sql, self.prelude, outer=self.outer)

    def our_script(self) -> Script:
        return self.ours or self.script()

    def find_answer(self, trial: Trial) -> None:
        """From the trial's peers, an earlier case's, or one run that is not timed."""
        key, known = (trial.path, self.script().whole()), trial.setup.answers
        trial.peers = trial.peers or dict(known.get(key, {}))
        if importlib.util.find_spec("duckdb"):
            work = (engines.query_duckdb, trial.path, self.script(), 1)
            trial.ensure_answer(in_worker, "duckdb", *work, peer="duckdb")
        trial.ensure_answer(engines.query_answer, trial.path, self.with_pyarrow)
        known[key] = trial.peers

    def measure(self, trial: Trial) -> None:
        setup = trial.setup
        trial.columns = self.with_pyarrow.columns
        trial.peers = setup.query_peers.setdefault((trial.path, self.sql), {})
        if self.times_pyarrow:
            trial.peer("pyarrow", engines.query_pyarrow, trial.path, self.with_pyarrow)
        trial.peer("duckdb", engines.query_duckdb, trial.path, self.script())
        if not trial.peers:
            trial.peers = {}  # a run for the answer alone must not pass for a timed one
        self.find_answer(trial)
        idle = (setup.programs / "idle_orders.so", trial.rows) if self.against_idle else None
        for device in setup.devices[: 1 if idle else None]:
            trial.query(device, self.our_script(), setup.runs, idle=idle)


@dataclass(frozen=True)
class UrlBudget(Case):
    """url_all over seven times the set, which is 10 GB, in little GPU memory."""

    def measure(self, trial: Trial) -> None:
        setup, times, budget = trial.setup, 7, 512 << 20
        trial.ensure_answer(engines.query_answer, trial.path, _URL_ALL.with_pyarrow)
        trial = replace(trial, path=datasets.repeated(trial.path, times), rows=trial.rows * times)
        script = Script(_URL_ALL.sql, f"SELECT parquet_gpu_config('gpu_memory', {budget})")

        def within_budget(device: str) -> Runs:
            arguments = (setup.extension, trial.path, device, script, 3, None)
            runs: Runs = in_new_process(engines.query_ours, *arguments)
            peak = max(stats["peak_gpu_memory"] for stats in runs.stats)
            if peak > budget:
                raise RuntimeError(f"{peak} bytes of GPU memory were used")
            return runs

        for device in setup.devices:
            trial.ours(device, partial(within_budget, device))


@dataclass(frozen=True, kw_only=True)
class Decode(Case):
    """Every column into host batches, with no cursor."""

    serial: bool = False  # one batch at a time, so that no stage's time holds another batch's work
    url_decode: bool = False  # of the one column, url

    def measure(self, trial: Trial) -> None:
        setup = trial.setup
        if not self.serial:
            trial.read_whole()
        trial.ensure_answer(engines.decode_answer, trial.path, self.url_decode)
        flags = ["--serial"] if self.serial else []
        flags += ["--options", "url_decode=url"] if self.url_decode else []
        for device in setup.devices[: 1 if self.serial else None]:
            arguments = (setup.programs, setup.extension, trial.path, device, setup.runs, flags)
            trial.ours(device, partial(engines.decode_ours, *arguments))


@dataclass(frozen=True)
class FsstKernel(Decode):
    def measure(self, trial: Trial) -> None:
        trial.ensure_answer(engines.fsst_answer, self.data_set, trial.rows)
        super().measure(trial)


@dataclass(frozen=True, kw_only=True)
class Export(Case):
    """Every column as Arrow batches, all held at once."""

    on_device: bool  # or else as a pyarrow table

    def measure(self, trial: Trial) -> None:
        setup = trial.setup
        trial.read_whole()
        trial.ensure_answer(engines.decode_answer, trial.path, False)
        for device in setup.devices[: 1 if self.on_device else None]:
            arguments = (setup.extension, trial.path, device, setup.runs, self.on_device)
            trial.ours(device, partial(in_worker, device, engines.export_ours, *arguments))


def total(parts: list[int]) -> Rows:
    return [[sum(parts)]]


def _scan(table: pa.Table) -> Any:
    return pc.sum(pc.add(table["quantity"], table["part"])).as_py()


def _group_part(table: pa.Table) -> pa.Table:
    totals = [("quantity", "sum"), ("price", "sum"), ([], "count_all")]
    return table.group_by(["flag", "mode"]).aggregate(totals)


def _group_total(parts: list[pa.Table]) -> Rows:
    names = ["quantity_sum", "price_sum", "count_all"]
    groups = (
        pa.concat_tables(parts).group_by(["flag", "mode"]).aggregate([(n, "sum") for n in names])
    )
    columns = [groups[name].to_pylist() for name in ("flag", "mode", *(f"{n}_sum" for n in names))]
    return sorted(
        [flag, mode, quantity, price / count, count]
        for flag, mode, quantity, price, count in zip(*columns, strict=True)
    )


def _count_events(table: pa.Table) -> Any:
    return pc.count(table["events"]).as_py()


def _count_matches(table: pa.Table) -> Any:
    return pc.sum(pc.match_substring_regex(table["body"], "w123x w45x")).as_py()


def _count_needles(table: pa.Table) -> Any:
    return pc.sum(pc.match_substring_regex(table["note"], "w123x w45")).as_py()


def _dearest(table: pa.Table) -> Any:
    return table["price"].take(pc.top_k_unstable(table["price"], 10)).to_pylist()


def _dearest_of_all(parts: list[list[float]]) -> Rows:
    return [[price] for price in sorted((p for part in parts for p in part), reverse=True)[:10]]


def _revenue(table: pa.Table) -> Any:
    shipped, discount = pc.field("shipped"), pc.field("discount")
    in_year = (shipped >= datetime.date(1994, 1, 1)) & (shipped < datetime.date(1995, 1, 1))
    is_small = (discount >= 0.05) & (discount <= 0.07) & (pc.field("quantity") < 24)
    kept = table.filter(in_year & is_small)
    return pc.sum(pc.multiply(kept["price"], kept["discount"]), min_count=0).as_py()


def _sum_keys(table: pa.Table) -> Any:
    return pc.sum(table["key"]).as_py()


def _sum_picked_keys(table: pa.Table) -> Any:
    keys = table["key"].to_numpy()
    return int(keys[keys % 100 == 0].sum())


def _decoded_urls(table: pa.Table) -> pa.Array:
    """In these sets every % starts an escape, in upper case."""
    urls = pa.concat_arrays(table["url"].chunks)
    offsets = np.frombuffer(urls.buffers()[1], np.int32, len(urls) + 1)
    text = np.frombuffer(urls.buffers()[2], np.uint8, offsets[-1]).copy()
    starts = np.flatnonzero(text == ord("%"))
    high, low = ((digit & 15) + (digit >> 6) * 9 for digit in (text[1:][starts], text[2:][starts]))
    text[starts] = high << 4 | low
    kept = np.ones(len(text), bool)
    kept[1:][starts] = kept[2:][starts] = False
    offsets = (offsets - 2 * np.searchsorted(starts, offsets)).astype(np.int32)
    return pa.StringArray.from_buffers(len(urls), pa.py_buffer(offsets), pa.py_buffer(text[kept]))


def _last_url(table: pa.Table) -> Any:
    return pc.max(_decoded_urls(table)).as_py()


def _greatest(parts: list[str]) -> Rows:
    return [[max(parts)]]


def _count_urls(table: pa.Table) -> Any:
    return pc.sum(pc.match_substring_regex(_decoded_urls(table), r"a/b\?c")).as_py()


_URL_ALL = Query(
    "urls",
    sql="SELECT max(url_decode(url)) FROM t",
    with_pyarrow=Computation(["url"], _last_url, _greatest),
    times_pyarrow=False,
)

# The 100,000 multiples of 100 that a key can be.
_PICKS = """
    CREATE TABLE picks (key BIGINT);
    INSERT INTO picks
    WITH digits(n) AS (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))
    SELECT 100 * (a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n)
    FROM digits a, digits b, digits c, digits d, digits e"""

_SCAN = Query(
    "orders",
    sql="SELECT sum(quantity + part) FROM t",
    with_pyarrow=Computation(["quantity", "part"], _scan, total),
    against_idle=True,
)

_EXPORTED = ("orders", "urls", "texts", "nested")

_ON_ONE_SET: dict[str, Case] = {
    "decode": Decode("orders"),
    "scan": replace(_SCAN, share=1 / 8, codecs=("snappy",)),
    "scan_all": _SCAN,
    "group": Query(
        "orders",
        share=1 / 8,
        codecs=("snappy",),
        sql="SELECT flag, mode, sum(quantity), avg(price), count(*) FROM t"
        " GROUP BY flag, mode ORDER BY flag, mode",
        with_pyarrow=Computation(["flag", "mode", "quantity", "price"], _group_part, _group_total),
        against_idle=True,
    ),
    "nested": Query(
        "nested",
        sql="SELECT count(events) FROM t",
        with_pyarrow=Computation(["events"], _count_events, total),
    ),
    "decode_nested": Decode("nested"),
    "sizing": Decode("nested", serial=True),
    "long_text": Query(
        "texts",
        sql="SELECT count(*) FROM t WHERE body LIKE '%w123x w45x%'",
        with_pyarrow=Computation(["body"], _count_matches, total),
    ),
    "decode_texts": Decode("texts"),
    "needle": Query(
        "orders",
        sql="SELECT count(*) FROM t WHERE note LIKE '%w123x w45%'",
        with_pyarrow=Computation(["note"], _count_needles, total),
    ),
    "top": Query(
        "orders",
        sql="SELECT price FROM t ORDER BY price DESC LIMIT 10",
        with_pyarrow=Computation(["price"], _dearest, _dearest_of_all),
    ),
    "filter": Query(
        "orders",
        sql="SELECT sum(price * discount) FROM t"
        " WHERE shipped >= '1994-01-01' AND shipped < '1995-01-01'"
        " AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24",
        with_pyarrow=Computation(["quantity", "price", "discount", "shipped"], _revenue, total),
    ),
    "join": Query(
        "keys",
        sql="SELECT sum(t.key) FROM picks JOIN t ON t.key = picks.key",
        prelude=_PICKS,
        with_pyarrow=Computation(["key"], _sum_picked_keys, total),
        times_pyarrow=False,
    ),
    "join_sum": Query(
        "keys",
        sql="SELECT sum(key) FROM t",
        with_pyarrow=Computation(["key"], _sum_keys, total),
    ),
    "url_all": _URL_ALL,
    "url_filter": Query(
        "urls",
        sql="SELECT count(*) FROM t WHERE url_decode(url) LIKE '%a/b?c%'",
        ours=Script("SELECT count(*) FROM t WHERE url LIKE '%a/b?c%'", options="url_decode=url"),
        with_pyarrow=Computation(["url"], _count_urls, total),
        times_pyarrow=False,
    ),
    "url_kernel": Decode("urls", serial=True, url_decode=True),
    "url_kernel_short": Decode("short_urls", serial=True, url_decode=True),
    "url_budget": UrlBudget("urls"),
}

_IN_BULK = ("needle", "long_text", "filter", "group", "scan", "url_all", "url_filter")


def _in_bulk(name: str) -> Query:
    """A case's query through parquet_gpu_query, on the whole set."""
    case = _ON_ONE_SET[name]
    assert isinstance(case, Query)
    sql, order_by, order = case.sql.partition(" ORDER BY ")
    return _bulk_query(case.data_set, sql, case.with_pyarrow, "SELECT * FROM {}" + order_by + order)


def _bulk_query(
    data_set: str, sql: str, how: Computation, outer: str = "SELECT * FROM {}"
) -> Query:
    return Query(data_set, sql=sql, outer=outer, with_pyarrow=how, times_pyarrow=False)


_ONLY_IN_BULK = {
    "query_many_groups": _bulk_query(
        "orders",
        "SELECT part, sum(quantity) AS items, count(*) AS n FROM t GROUP BY part",
        aggregates.MANY_GROUPS,
        "SELECT count(*), sum(part * items + n * n) FROM {}",
    ),
    "query_distinct": _bulk_query(
        "orders", "SELECT count(DISTINCT id) FROM t", aggregates.DISTINCT
    ),
}

_ALL: dict[str, list[Case]] = {
    **{name: [case] for name, case in _ON_ONE_SET.items()},
    "arrow": [Export(name, on_device=True) for name in _EXPORTED],
    "arrow_host": [Export(name, on_device=False) for name in _EXPORTED],
    **{f"query_{name}": [_in_bulk(name)] for name in _IN_BULK},
    **{name: [case] for name, case in _ONLY_IN_BULK.items()},
    "fsst_kernel": [FsstKernel(name, serial=True) for name in ("fsst_notes", "fsst_texts")],
}


def query(name: str) -> Query:
    case = _ALL[name][0]
    assert isinstance(case, Query)
    return case


_PLAIN = ("needle", "long_text", "top", "filter", "url_all", "url_filter", "nested")
QUERIES = {n: _ALL[n] for n in (*_PLAIN, *(f"query_{n}" for n in _IN_BULK), "scan", "group")}
DECODES = {n: _ALL[n] for n in ("decode", "url_kernel", "url_kernel_short", "fsst_kernel")}
EXPORTS = {"arrow": _ALL["arrow"]}
EXTRAS = {n: cases for n, cases in _ALL.items() if n not in QUERIES | DECODES | EXPORTS}
