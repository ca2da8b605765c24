"""The clicks data set: a month of a web log, sorted by site and then by time.

A visitor, a URL or a search is drawn as a rank, of which the low ones are common, and its value is
a function of that rank. So the files share their values, though each is written on its own.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SITES, REGIONS, DEVICES, CAMPAIGNS, HOSTS = 6000, 9000, 100, 40, 40_000
BUSY_SITE = 2000  # the third busiest, whose week holds about 1% of the rows
DAY_MS = 86_400_000
MONTH_START, MONTH_DAYS = np.datetime64("2024-07-01", "ms").astype(np.int64), 31
# Ranks for each row of the set. 64M rows then hold about 13M, 15M, 15M and 5M distinct values.
RANKS = {"visitor": 0.23, "url": 0.28, "referrer": 0.305, "search": 0.2}
STATUSES = {200: 0.86, 304: 0.06, 302: 0.03, 404: 0.03, 301: 0.01, 500: 0.007, 503: 0.003}
PIECES = 4096  # of each kind, from which a text is put together
LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшыэюя"  # noqa: RUF001


def scramble(numbers: np.ndarray, salt: int) -> np.ndarray:
    """Map 62-bit numbers one to one onto others that look random."""
    mask, bits = np.uint64(2**62 - 1), numbers.astype(np.uint64) + np.uint64(salt << 40)
    for odd in (0x2545F4914F6CDD1D, 0x1B03738712FAD5C9):
        bits = bits * np.uint64(odd) & mask
        bits ^= bits >> np.uint64(31)
    return bits.astype(np.int64)


def _skewed(shares: np.ndarray, count: float, power: int = 3) -> np.ndarray:
    """Turn uniform numbers below 1 into ranks below `count`. Rank 0 is the commonest."""
    return np.asarray(shares**power * count, np.int64)


def _words(random: np.random.Generator, letters: str, count: int) -> list[str]:
    rows = random.choice(list(letters), (count, 8)).tolist()
    sizes = random.integers(3, 9, count)
    return ["".join(row[:size]) for row, size in zip(rows, sizes, strict=True)]


@cache
def _pieces() -> dict[str, pa.Array]:
    random = np.random.default_rng(0)

    def fill(forms: Sequence[str], count: int = PIECES, letters: str = LATIN) -> pa.Array:
        pairs = zip(*(_words(random, letters, count) for _ in range(2)), strict=True)
        return pa.array([forms[n % len(forms)].format(*pair) for n, pair in enumerate(pairs)])

    hosts = ["https://www.{}.com", "https://{}.{}.org", "http://{}{}.net", "https://www.{}.io"]
    paths = ["/{}/{}"] * 29 + ["/news/{}", "/catalog/{}/{}", "/{}/checkout"]
    makers = ["Android", "iPhone", "Windows", "Macintosh", "Linux"]
    return {
        "host": fill(hosts, HOSTS),
        "path": fill(paths),
        "query": fill(["?q={}%20{}", "?q={}+{}", "?next=%2F{}%2F{}", "?q=%D0%BA%D0%B0{}"]),
        "source": fill(["&utm_source={}&id=", "&lang={:.2}&id=", "&ref={}%3A{}&id="]),
        "phrase": fill(["{} ", "{} {} "], letters=CYRILLIC),
        "word": fill(["{}"], letters=CYRILLIC + "éöñ"),
        "device": pa.array([f"{makers[n % 5]} {n // 5 + 1}" for n in range(DEVICES)]),
    }


def _piece(kind: str, hashes: np.ndarray) -> pa.Array:
    return _pieces()[kind].take(hashes % PIECES)


def _urls(ranks: np.ndarray, salt: int) -> pa.Array:
    hashes = scramble(ranks, salt)
    host = _pieces()["host"].take(_skewed((hashes >> 36) / 2**26, HOSTS, 4))
    rest = [_piece(kind, hashes >> 12 * n) for n, kind in enumerate(("path", "query", "source"))]
    return pc.binary_join_element_wise(host, *rest, pa.array(ranks).cast(pa.string()), "")


def _searches(ranks: np.ndarray) -> pa.Array:
    hashes = scramble(ranks, 4)
    phrases = (_piece("phrase", hashes), _piece("phrase", hashes >> 12))
    return pc.binary_join_element_wise(*phrases, _piece("word", hashes >> 24), "")


def _spread(texts: pa.Array, is_set: np.ndarray) -> pa.Array:
    """Put the texts in the rows that are set, and the empty text in the others."""
    return pa.concat_arrays([pa.array([""]), texts]).take(np.cumsum(is_set) * is_set)


def _sites_and_times(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`places` rise from 0 to 1 over the whole set. The sites' sizes follow Zipf's law."""
    shares = 1 / (((np.arange(SITES) - BUSY_SITE) * 2477 + 2) % SITES + 1)
    shares /= shares.sum()
    starts = np.cumsum(shares) - shares
    sites = np.searchsorted(starts, places, "right") - 1
    days = (places - starts[sites]) / shares[sites] * MONTH_DAYS
    days += 0.1 * np.sin(2 * np.pi * days)  # noon is busier than midnight
    return sites, MONTH_START + (days * DAY_MS).astype(np.int64)


def clicks(random: np.random.Generator, rows: int, first: int, total: int) -> pa.Table:
    """So many rows from row number `first` on, of a log of `total` rows."""

    def ranks(column: str, count: int, power: int = 3) -> np.ndarray:
        return _skewed(random.random(count), RANKS[column] * total, power)

    numbers = np.arange(first, first + rows)
    sites, times = _sites_and_times((numbers + random.random(rows)) / total)
    visitors = scramble(ranks("visitor", rows), 1)
    is_referred, is_search, is_paid = (random.random(rows) < share for share in (0.8, 0.13, 0.01))
    campaigns = (1 + _skewed(random.random(rows), CAMPAIGNS)) * is_paid
    return pa.table(
        {
            "event": scramble(numbers, 5),
            "visitor": visitors,
            "site": sites.astype(np.int32),
            "at": pa.array(times, pa.timestamp("ms")),
            "day": pa.array((times // DAY_MS).astype(np.int32), pa.date32()),
            "url": _urls(ranks("url", rows), 2),
            "referrer": _spread(_urls(ranks("referrer", is_referred.sum()), 3), is_referred),
            "search": _spread(_searches(ranks("search", is_search.sum(), 2)), is_search),
            # A visitor keeps one device and one region.
            "device": _pieces()["device"].take(_skewed(visitors % 2**24 / 2**24, DEVICES)),
            "region": _skewed((visitors >> 32) / 2**30, REGIONS, 4).astype(np.int32),
            "status": random.choice(list(STATUSES), rows, p=[*STATUSES.values()]).astype(np.int16),
            "latency": random.lognormal(4.5, 1, rows).astype(np.int32),
            "campaign": campaigns.astype(np.int32),
        }
    )
