"""The clicks suite: reports on a web log.

Every ORDER BY ends with terms that break its ties, so each query has one right answer.
"""

from functools import partial

from click_log import BUSY_SITE
from suite_query import SuiteQuery, query

_query = partial(query, "clicks")


def _respelled(sql: str, spellings: dict[str, str]) -> SuiteQuery:
    """A query that DuckDB gets with each key of `spellings` replaced by its value."""
    duckdb = sql
    for ours, theirs in spellings.items():
        assert ours in duckdb
        duckdb = duckdb.replace(ours, theirs)
    return _query(sql, duckdb)


_SITE_WEEK = f"site = {BUSY_SITE} AND day BETWEEN '2024-07-15' AND '2024-07-21'"
_HOUR = {"""CAST(strftime('%H', "at") AS INTEGER)""": 'hour("at")'}
_MINUTE = {"""CAST(strftime('%M', "at") AS INTEGER)""": 'minute("at")'}

_QUERIES = {
    # ---- One row
    "count": _query("SELECT count(*) FROM t"),
    "count_paid": _query("SELECT count(*) FROM t WHERE campaign <> 0"),
    "count_like": _query("SELECT count(*) FROM t WHERE url LIKE '%/checkout%'"),
    "time_range": _query('SELECT min("at"), max("at"), min(day), max(day) FROM t'),
    "sums": _query(f"SELECT {', '.join(f'sum(latency + {n})' for n in range(100))} FROM t"),
    # ---- DISTINCT
    "visitors": _query("SELECT count(DISTINCT visitor) FROM t"),
    "searches": _query("SELECT count(DISTINCT search) FROM t"),
    "region_visitors": _query(
        """SELECT region, sum(campaign), count(*) AS n, avg(latency), count(DISTINCT visitor)
        FROM t GROUP BY region ORDER BY n DESC, region LIMIT 10"""
    ),
    "region_searches": _query(
        """SELECT region, count(DISTINCT search) AS n, max(latency), count(*)
        FROM t GROUP BY region ORDER BY n DESC, region LIMIT 10"""
    ),
    "failing_devices": _query(
        "SELECT DISTINCT device, status FROM t WHERE status >= 500 ORDER BY device, status"
    ),
    # ---- The largest groups
    "top_visitors": _query(
        "SELECT visitor, count(*) AS n FROM t GROUP BY visitor ORDER BY n DESC, visitor LIMIT 10"
    ),
    "top_urls": _query(
        "SELECT url, count(*) AS n FROM t GROUP BY url ORDER BY n DESC, url LIMIT 10"
    ),
    "top_mixed": _query(
        """SELECT visitor, search, count(*) AS n
        FROM t GROUP BY visitor, search ORDER BY n DESC, visitor, search LIMIT 10"""
    ),
    "top_computed": _respelled(
        """SELECT visitor % 1000000 AS cohort, CAST(round(latency / 100.0) AS INTEGER) AS tenths,
          status / 100 AS class, count(*) AS n
        FROM t GROUP BY cohort, tenths, class ORDER BY n DESC, cohort, tenths, class LIMIT 10""",
        {"status / 100": "status // 100"},
    ),
    "top_labels": _query(
        """SELECT replace(trim(device, '0123456789'), ' ', ':') || region AS label, count(*) AS n
        FROM t WHERE status <> 200 GROUP BY label ORDER BY n DESC, label LIMIT 10"""
    ),
    "top_events": _query(
        """SELECT event, count(*) AS n, sum(campaign), avg(latency)
        FROM t GROUP BY event ORDER BY n DESC, event LIMIT 10"""
    ),
    # ---- Other groups
    "having": _respelled(
        """SELECT site, avg(length(url)) AS size, count(*) AS n
        FROM t GROUP BY site HAVING count(*) > 1000 ORDER BY size DESC, site LIMIT 25""",
        {"length(": "strlen("},  # the URLs are ASCII
    ),
    "min_text": _query(
        """SELECT search, min(url), min(device), count(*) AS n
        FROM t WHERE search <> '' GROUP BY search ORDER BY n DESC, search LIMIT 10"""
    ),
    "minutes": _respelled(
        """SELECT CAST(strftime('%H', "at") AS INTEGER) AS h,
          CAST(strftime('%M', "at") AS INTEGER) AS m, count(*), avg(latency)
        FROM t GROUP BY h, m ORDER BY h, m""",
        _HOUR | _MINUTE,
    ),
    "days": _query(
        """SELECT day, count(*), count(*) FILTER (WHERE status >= 400),
          avg(latency) FILTER (WHERE status = 200),
          count(DISTINCT visitor) FILTER (WHERE campaign <> 0)
        FROM t GROUP BY day ORDER BY day"""
    ),
    "like_groups": _query(
        """SELECT device, count(*) AS n, count(DISTINCT visitor)
        FROM t WHERE url LIKE '%/news/%' GROUP BY device ORDER BY n DESC, device LIMIT 10"""
    ),
    "not_like_groups": _query(
        """SELECT search, min(referrer), count(*) AS n FROM t
        WHERE referrer LIKE '%/catalog/%' AND url NOT LIKE '%.org/%' AND search <> ''
        GROUP BY search ORDER BY n DESC, search LIMIT 10"""
    ),
    # ---- Rows in order
    "whole_rows": _query(
        """SELECT * FROM t WHERE url LIKE '%/checkout%' ORDER BY "at", event LIMIT 10"""
    ),
    "first_searches": _query(
        """SELECT search, "at" FROM t WHERE search <> '' ORDER BY search, "at" LIMIT 10"""
    ),
    "offset": _query(
        "SELECT event, latency FROM t ORDER BY latency DESC, event LIMIT 10 OFFSET 500000"
    ),
    # ---- One site in one week
    "site_urls": _query(
        f"""SELECT url, count(*) AS n FROM t WHERE {_SITE_WEEK} AND status = 200
        GROUP BY url ORDER BY n DESC, url LIMIT 10"""
    ),
    "site_sources": _query(
        f"""SELECT status, CASE WHEN campaign = 0 THEN referrer ELSE '' END AS origin, count(*) AS n
        FROM t WHERE {_SITE_WEEK}
        GROUP BY status, origin ORDER BY n DESC, status, origin LIMIT 10 OFFSET 1000"""
    ),
    "site_hours": _query(
        f"""SELECT strftime('%Y-%m-%d %H:00', "at") AS h, count(*), count(DISTINCT visitor)
        FROM t WHERE {_SITE_WEEK} GROUP BY h ORDER BY h""",
        f"""SELECT strftime(date_trunc('hour', "at"), '%Y-%m-%d %H:00') AS h, count(*),
          count(DISTINCT visitor)
        FROM t WHERE {_SITE_WEEK} GROUP BY date_trunc('hour', "at") ORDER BY h""",
    ),
    # ---- Nested subqueries
    "hosts": _query(
        """SELECT iif(name LIKE 'www.%', substr(name, 5), name) AS host, avg(size), count(*) AS n
    FROM (
      SELECT substr(rest, 1, instr(rest, '/') - 1) AS name, size FROM (
        SELECT substr(referrer, instr(referrer, '://') + 3) AS rest, length(referrer) AS size
        FROM t WHERE referrer <> ''))
    GROUP BY host ORDER BY n DESC, host LIMIT 25""",
        duckdb="""SELECT if(name LIKE 'www.%', substr(name, 5), name) AS host,
      avg(size), count(*) AS n
    FROM (
      SELECT split_part(referrer, '/', 3) AS name, strlen(referrer) AS size
      FROM t WHERE referrer <> '')
    GROUP BY host ORDER BY n DESC, host LIMIT 25""",
    ),
}

CASES = {f"clicks_{name}": [case] for name, case in _QUERIES.items()}
