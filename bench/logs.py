"""Work on web logs and nested events, as plain SQL through our prepare."""

from functools import partial

from suite_query import query

_query = partial(query, modes=("first", "repeated"))

CASES = {
    "logs_url_decode": [
        _query("urls", "SELECT count(*) FROM t WHERE url_decode(url) LIKE '%a/b?c%'")
    ],
    # DuckDB's fastest spelling takes two thirds of the time of regexp_extract(). It decodes only
    # the distinct values, and counts on no other parameter's name ending in this one.
    "logs_url_param": [
        _query(
            "clicks",
            """SELECT url_param(url, 'utm_source') AS source, count(*) AS n
            FROM t WHERE source IS NOT NULL GROUP BY source ORDER BY n DESC, source LIMIT 10""",
            """SELECT url_decode(replace(encoded, '+', ' ')) AS source, sum(part) AS n FROM (
              SELECT split_part(split_part(url, 'utm_source=', 2), '&', 1) AS encoded,
                count(*) AS part
              FROM t WHERE contains(url, 'utm_source=') GROUP BY encoded)
            GROUP BY source ORDER BY n DESC, source LIMIT 10""",
        )
    ],
    "logs_json_each": [
        _query(
            "nested",
            """SELECT event.value ->> 'tag' AS tag, count(*)
            FROM t, json_each(t.events) AS event GROUP BY tag ORDER BY tag""",
            """SELECT tag, count(*) FROM (SELECT unnest(events).tag AS tag FROM t)
            GROUP BY tag ORDER BY tag NULLS FIRST""",
        )
    ],
}
