"""The extension's functions of text against Python's urllib, str, datetime and re, for
text_functions.test. Each function prints what differs."""

import datetime
import json
import random
import re
import sqlite3
from functools import partial
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq


class Judge:
    def __init__(self, extension, device):
        self.device = device
        self.database = sqlite3.connect(":memory:")
        self.database.enable_load_extension(True)
        self.database.load_extension(extension)
        self.database.execute("SELECT parquet_gpu_config('device', ?)", (device,))
        self.database.text_factory = lambda text: text.decode(errors="surrogateescape")
        self.file_count = 0

    def use(self, **columns):
        """Later queries read these columns: the first half from a dictionary, the rest plain."""
        table = pa.table(columns)
        self.rows = len(table)
        self.inputs = list(zip(*columns.values(), strict=True))
        self.file_count += 1
        self.path = f"text{self.file_count}-*.parquet"
        half = self.rows // 2
        pq.write_table(table[:half], self.path.replace("*", "1"))
        pq.write_table(table[half:], self.path.replace("*", "2"), use_dictionary=False)

    def stats(self):
        return json.loads(self.database.execute("SELECT parquet_gpu_stats()").fetchone()[0])

    def in_engine(self, sql):
        self.database.execute("DROP TABLE IF EXISTS temp.q")
        self.database.execute(
            f"CREATE VIRTUAL TABLE temp.q USING parquet_gpu_query({literal(sql)})"
        )
        rows = self.database.execute("SELECT * FROM q").fetchall()
        if self.stats()["left_to_sqlite"]:
            print(sql, "was left to SQLite:", self.stats()["left_to_sqlite"])
        return rows

    def check(self, expected, on_device=True):
        """`expected` has the values of each expression, for all rows."""
        sql = f"SELECT {', '.join(expected)} FROM parquet_gpu('{self.path}')"
        answers = {"SQLite": self.database.execute(sql).fetchall(), "engine": self.in_engine(sql)}
        if on_device and self.device == "gpu" and self.stats()["gpu_evaluated_rows"] != self.rows:
            print(sql, "left rows to the host")
        for route, rows in answers.items():
            for column, (call, values) in enumerate(expected.items()):
                triples = zip(self.inputs, (row[column] for row in rows), values, strict=True)
                wrong = [triple for triple in triples if repr(triple[1]) != repr(triple[2])]
                if wrong:
                    print(f"{route}: {call}: input, got, expected: {wrong[0]!a:.600}")


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def unless_null(function, *columns):
    return [None if None in row else function(*row) for row in zip(*columns, strict=True)]


# ---- URLs

NAMES = ["q", "utm_source", "a b", "é", "", "a&b", "a=", "%", "%41"]
URL_PIECES = [
    *"://?#&=@%+.- \t\n\r\0\x1fqAZaz09é日😀",
    *("//", "http", "HTTPS:", "a+b.c:", "://", "[::1]", "[FE80::A%tESt]", ":80", "Host.COM"),
    *("%41", "%4", "%zz", "%26", "%3D", "%C3", "%A9", "%c3%a9", "%F0%9F%98", "%ED%A0%80", "%00"),
    *(f"&{spelling}=" for name in NAMES for spelling in (name, quote(name, ""))),
    *("?q=", "?q", "&%71=", "&a+b=", "&utm_source"),
]


def split_or_none(url):
    try:
        return urlsplit(url)
    except ValueError:  # for brackets that hold no address
        return None


def random_url(rng):
    while True:
        start = rng.choice(["", "", "/", "//", "http://", "Ftp://Me:pw@", " \x01https://x/?"])
        url = start + "".join(rng.choices(URL_PIECES, k=rng.randrange(14)))
        # Python before 3.11.4 is lax about the start, unless its distributor has mended that.
        if (parts := split_or_none(url)) and parts == split_or_none(url.lstrip("\0\x01\x1f ")):
            if parts.scheme[:1].isalpha() or not parts.scheme:
                return url


def parameter(url, name):
    pairs = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    return next((value for key, value in pairs if key == name), None)


def decoded(url):
    return unquote_to_bytes(url).decode(errors="surrogateescape")


def parts_of(urls):
    attributes = {"host": "hostname"} | {p: p for p in ("scheme", "path", "query", "fragment")}
    return {
        f"url_{part}(url)": unless_null(lambda url, a=attribute: getattr(urlsplit(url), a), urls)
        for part, attribute in attributes.items()
    }


def urls(judge):
    rng = random.Random(1)
    urls = [None, "", *(random_url(rng) for _ in range(3000))]
    names = rng.choices([*NAMES, None], k=len(urls))
    judge.use(url=urls, name=names)
    judge.check(
        parts_of(urls)
        | {
            f"url_param(url, {literal(name)})": unless_null(parameter, urls, [name] * len(urls))
            for name in NAMES
        }
        | {
            "url_param(url, name)": unless_null(parameter, urls, names),
            "url_param(CAST(url AS BLOB), CAST(name AS BLOB))": unless_null(parameter, urls, names),
            "url_decode(url_path(url))": unless_null(lambda url: decoded(urlsplit(url).path), urls),
        }
    )


def long_urls(judge):
    """On the GPU a block shares out the bytes of each, so the cuts fall within escapes, characters
    and names. Short rows stand between them."""
    rng = random.Random(2)

    def run(pieces, least=2000):
        return "".join(rng.choices(pieces, k=rng.randrange(least, 3 * least)))

    value = ["a", "+", "%41", "%4", "%", "é", "😀", "%C3", "%A9", "%F0%9F%98", "%80", "="]
    urls = [
        f"/p?a={run(value)}&q={run(value)}&q=2#{run(value)}",
        f"/p?{run(['a=1&', 'qq=2&', '&', 'xq=3&'])}%71=far&q=later",
        f"/p?q={run(['é', '%C3%A9', '😀', '%F0%9F%98%80'])}",
        f"/p?{run(['a=1&'])}#&q=1",
        f"{run(' ', 4100)}{run('Ab')}://{run('u@:')}@{run('Host.')}%{run('Zone')}:80/{run('/a')}",
        "http://H\tost/" + run(["\t", "\n", "\r", "/a"]) + "?q\n=" + run([*value, "\t"]),
        "x" * 5000,
        "?q=" + "%41" * 100_000,
    ]
    urls = [url for long in urls for url in (long, random_url(rng), None)] * 2
    judge.use(url=urls)
    judge.check(
        parts_of(urls)
        | {
            "url_param(url, 'q')": unless_null(lambda url: parameter(url, "q"), urls),
            "url_decode(url || '%41')": unless_null(lambda url: decoded(url + "%41"), urls),
            "length(url_query(url)) + 1": unless_null(lambda u: len(urlsplit(u).query) + 1, urls),
        }
    )


# ---- split_part and date_trunc


def part_of(text, separator, number):
    parts = text.split(separator) if separator else list(text)
    return parts[number - (number > 0)] if 0 < abs(number) <= len(parts) else ""


def split_part(judge):
    rng = random.Random(3)
    texts = [None, *("".join(rng.choices("aab,é", k=rng.randrange(25))) for _ in range(2000))]
    separators = rng.choices([",", "a", "aa", "ab,", "é", "", None], k=len(texts))
    numbers = rng.choices([*range(-5, 6), 2**32 + 1, -(2**63), 2**63 - 1, None], k=len(texts))
    judge.use(text=texts, separator=separators, n=numbers)
    judge.check(
        {
            "split_part(text, separator, n)": unless_null(part_of, texts, separators, numbers),
            "split_part(text, ',', '-1')": unless_null(lambda t: t.split(",")[-1], texts),
            "split_part(n, 2, 1.9)": unless_null(lambda n: str(n).split("2")[0], numbers),
        }
    )


UNITS = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"]


def truncated(unit, time):
    if not isinstance(time, datetime.datetime):
        time = datetime.datetime.combine(time, datetime.time())
    fields = {"microsecond": 0, "second": 0, "minute": 0, "hour": 0}
    time = time.replace(**dict(list(fields.items())[: UNITS.index(unit) + 1]))
    if unit == "week":
        time -= datetime.timedelta(time.weekday())
    months = {"month": time.month, "quarter": (time.month - 1) // 3 * 3 + 1, "year": 1}
    return (time.replace(month=months[unit], day=1) if unit in months else time).isoformat(" ")


def date_trunc(judge):
    rng = random.Random(4)
    first, epoch = datetime.datetime(1, 1, 2), datetime.datetime(1970, 1, 1)
    times = [None, datetime.datetime(9999, 12, 30, 23, 59, 59, 999999), first, epoch]
    for _ in range(1500):
        day = rng.choice((rng.randrange(3_650_000), rng.randrange(719_000, 740_000)))
        times.append(first + datetime.timedelta(day, rng.randrange(86400), rng.randrange(10**6)))
    days = unless_null(datetime.datetime.date, times)
    zone = datetime.timedelta(hours=5, minutes=30)
    texts = unless_null(lambda time: (time + zone).isoformat() + "+05:30", times)
    seconds = unless_null(lambda time: (time - epoch) // datetime.timedelta(seconds=1), times)
    seconds = [None if number is None or 0 <= number < 6e6 else number for number in seconds]
    judge.use(at=times, day=days, text=texts, seconds=seconds)
    counted = unless_null(lambda number: epoch + datetime.timedelta(seconds=number), seconds)
    columns = {"at": times, "day": days, "text": times, "seconds": counted}
    for unit in UNITS:
        expected = {
            f"date_trunc('{unit}', {name})": unless_null(truncated, [unit] * len(values), values)
            for name, values in columns.items()
        }
        judge.check(expected)
        # Groups and sorts work on the times as integers.
        call, values = next(iter(expected.items()))
        groups = judge.in_engine(f"SELECT {call} FROM '{judge.path}' GROUP BY 1 ORDER BY 1")
        if [row[0] for row in groups] != [None, *sorted(set(values) - {None})]:
            print(call, "has other groups")


# ---- Patterns

ATOMS = [*"aabbkS é", "ab", "é日", "abk", r"\.", r"\(", r"\w", r"\d", r"\s", r"\W", ".", r"\n"]
ATOMS += ["[ab]", "[^a]", "[]a(|]", r"[\]k)]", "[a-é]", r"\x61", "}"]
QUANTIFIERS = ["?", "*", "+", "{2}", "{0,2}", "{0}", "*?", "+?"]


def random_pattern(rng, depth=0):
    """Only syntax that means the same to Python and PCRE2. They differ on a repeated group that
    can be empty, so each starts with a letter."""
    pieces = []
    for _ in range(rng.randrange(1, 6 - 2 * depth)):
        kind = rng.random()
        if kind < 0.08:
            pieces.append(rng.choice(["^", "$", r"\b", "(?=a)", "(?!ab)", "(?<=b)"]))
            continue
        if kind < 0.25 and depth < 2:
            branches = [rng.choice("ab") + random_pattern(rng, depth + 1) for _ in range(2)]
            piece = rng.choice(["(", "(", "(?:"]) + "|".join(branches[: rng.randint(1, 2)]) + ")"
        else:
            piece = rng.choice(ATOMS)
        pieces.append(piece + (rng.choice(QUANTIFIERS) if rng.random() < 0.3 else ""))
    return "".join(pieces)


def extract(text, pattern, group=0):
    match = re.search(pattern, text)
    return match and match[group]


def patterns(judge):
    rng = random.Random(5)
    letters = [*"aaaabbbkKsS .(]}1\n\0éÉ日\u212a\u017f", "abk", "é日"]
    texts = [None, "", *("".join(rng.choices(letters, k=rng.randrange(20))) for _ in range(200))]
    chosen = [random_pattern(rng) for _ in texts]
    chosen = [rng.choice(["", "", "", "(?i)", "(?s)", "b |"]) + pattern for pattern in chosen]
    judge.use(text=texts, pattern=chosen)
    expected = {"regexp_extract(text, pattern)": unless_null(extract, texts, chosen)}
    for number, pattern in enumerate(chosen[:120]):
        code = re.compile(pattern)
        group = rng.randint(0, code.groups)
        replacement = rf"<\g<{group}>\\$1>"
        matches = unless_null(lambda text, code=code: int(bool(code.search(text))), texts)
        call = f"text, {literal(pattern)}"
        expected |= {
            f"text REGEXP {literal(pattern)}": matches,
            f"regexp_extract({call}, {group})": unless_null(
                partial(extract, pattern=pattern, group=group), texts
            ),
            f"regexp_replace({call}, '{replacement}')": unless_null(
                partial(code.sub, replacement), texts
            ),
        }
        if number % 20 == 19:
            judge.check(expected, on_device=False)
            expected = {}
        # In WHERE, the scan looks for the pattern's literal.
        if number % 3 == 0:
            sql = f"SELECT count(*) FROM '{judge.path}' WHERE regexp_like({call})"
            if judge.in_engine(sql) != [(matches.count(1),)]:
                print(sql, "has another count")


def large_dictionary(judge):
    """Too large for most steps to run once for each entry, but not for these."""
    rng = random.Random(6)
    urls = [None, *(f"/p?id={rng.randrange(10**6)}&q={n}%21" for n in range(9000))]
    urls = urls + rng.choices(urls, k=12000)
    pq.write_table(pa.table({"url": urls}), "large.parquet")
    sql = r"SELECT regexp_extract(url, '(\d+)&', 1), url_param(url, 'q') FROM 'large.parquet'"
    expected = [(u and extract(u, r"(\d+)&", 1), u and parameter(u, "q")) for u in urls]
    if judge.in_engine(sql) != expected:
        print(sql, "has other rows")


def main(extension, device):
    judge = Judge(extension, device)
    for compare in (urls, long_urls, split_part, date_trunc, patterns, large_dictionary):
        compare(judge)
