"""JSON paths and json_each() in the engine, for unnest.test. What is expected comes from SQLite's
own JSON functions, over an ordinary table that holds the columns' JSON."""

import ctypes
import json
import random

import nested_tables
import parquet_bytes as pb
import prepared
import pyarrow as pa
import pyarrow.parquet as pq
import records
import sqlite_library
from parquet_bytes import OPTIONAL, REPEATED, REQUIRED, group


class Connection(prepared.InC):
    def __init__(self, library, extension, device):
        super().__init__(sqlite_library.Library(library), extension)
        self.is_ours = False
        self.configure(device=device)

    def configure(self, **settings):
        for name, value in settings.items():
            self.run("SELECT parquet_gpu_config(?, ?)", (name, value))

    def read(self, statement):
        """With all the bytes of a text, and the sign of a zero."""
        library, rows = self.library, []
        library.sqlite3_column_blob.restype = ctypes.c_void_p

        def cell(i):
            kind = library.sqlite3_column_type(statement, i)
            if kind == sqlite_library.FLOAT:
                return kind, repr(library.sqlite3_column_double(statement, i)).encode()
            start = library.sqlite3_column_blob(statement, i)
            return kind, ctypes.string_at(start, library.sqlite3_column_bytes(statement, i))

        while (code := library.sqlite3_step(statement)) == sqlite_library.ROW:
            rows.append(tuple(map(cell, range(library.sqlite3_column_count(statement)))))
        return rows if code == sqlite_library.DONE else library.sqlite3_errmsg(self.db).decode()

    def open(self, path, options=""):
        """As the Parquet table p, and the ordinary table o."""
        self.run("DROP TABLE IF EXISTS p")
        self.run("DROP TABLE IF EXISTS o")
        self.run(f"CREATE VIRTUAL TABLE temp.p USING parquet_gpu('{path}'{options})")
        self.run("CREATE TABLE o AS SELECT * FROM p")

    def ask_engine(self, sql):
        self.run("DROP TABLE IF EXISTS q")
        self.run(f"CREATE VIRTUAL TABLE temp.q USING parquet_gpu_query({sql.replace('@', 'p')})")
        answer = self.ask("SELECT * FROM q")
        return answer, json.loads(self.run("SELECT parquet_gpu_stats()")[0][0][1])

    def compare(self, sql, is_ordered=True, reason=None):
        """Print any difference, and give the statistics and the number of rows. The engine must run
        all of it, unless it is to leave something to SQLite for this reason."""
        got, stats = self.ask_engine(sql)
        expected = self.run(sql.replace("@", "o"))
        if not is_ordered and isinstance(got, list):
            got, expected = sorted(got), sorted(expected)
        reasons = "; ".join(stats["left_to_sqlite"])
        if reason not in reasons if reason else reasons:
            print(f"{sql}: left to SQLite: {reasons}")
        elif isinstance(got, str):
            print(f"{sql}: {got}")
        elif got != expected:
            wrong = [pair for pair in zip(got, expected, strict=False) if pair[0] != pair[1]]
            print(f"{sql}: {len(got)} rows for {len(expected)}; got and expected: {wrong[:1]}")
        return stats, len(expected)


def check(what, got, expected):
    if got != expected:
        print(f"{what}: {got}, not {expected}")


def random_queries(connection, table_count, seed):
    """The last line counts the statements, those that have rows, and those that kernels ran."""
    counts = {"statements": 0, "with_rows": 0, "by_kernels": 0}
    for number in range(int(seed), int(seed) + int(table_count)):
        rng = random.Random(number)
        table = nested_tables.random_table(rng, 60)
        for i, part in enumerate((table[:45], table[45:])):
            pq.write_table(
                part,
                f"random-{i}.parquet",
                row_group_size=rng.choice((20, 100)),
                use_dictionary=rng.random() < 0.5,
                store_decimal_as_integer=rng.random() < 0.5,
            )
        options = ("", "", ", decimals=text", ", decimals=unscaled", ", times=millis")
        connection.open("random-?.parquet", rng.choice(options))
        writer = nested_tables.Writer(rng, table.schema)
        for _ in range(20):
            stats, row_count = connection.compare(*writer.query())
            counts["statements"] += 1
            counts["with_rows"] += row_count > 0
            counts["by_kernels"] += stats["gpu_evaluated_rows"] > 0
    print(*(f"{name} {count}" for name, count in counts.items()))


# ---- What is read


def write_events(path="events.parquet", row_count=400, **options):
    rng = random.Random(1)

    def event():
        grid = [[rng.randrange(1000) for _ in range(rng.randrange(4))] for _ in range(2)]
        return {"tag": rng.choice("abc"), "grid": grid, "n": rng.randrange(10**6)}

    rows = range(row_count)
    columns = {
        "k": rows,
        "usr": [{"id": i // 10, "name": f"u{i:04}", "bio": str(rng.random())} for i in rows],
        "events": [[event() for _ in range(i % 4)] for i in rows],
        "labels": pa.array(
            [[("x", {"a": i, "b": rng.random()})] for i in rows],
            pa.map_(pa.string(), pa.struct([("a", pa.int64()), ("b", pa.float64())])),
        ),
    }
    pq.write_table(pa.table(columns), path, **options)


def leaves_read(connection):
    connection.configure(cache="0")
    write_events()
    connection.open("events.parquet")
    group = pq.read_metadata("events.parquet").row_group(0)
    chunks = [group.column(i) for i in range(group.num_columns)]
    sizes = {chunk.path_in_schema: chunk.total_compressed_size for chunk in chunks}
    tag, n = "events.list.element.tag", "events.list.element.n"
    grid = "events.list.element.grid.list.element.list.element"
    each = "FROM @ AS t, json_each(t.events) AS e"
    # The leaves of a query are neighbours, since one read may take in a small gap between two.
    for sql, leaves in {
        "SELECT usr ->> 'id' FROM @": ["usr.id"],
        "SELECT events ->> '$[1].n', events -> 0 ->> 'n' FROM @": [n],
        "SELECT labels ->> '$.x.a' FROM @": ["labels.key_value.key", "labels.key_value.value.a"],
        "SELECT json_array_length(events) FROM @": [tag],
        "SELECT events ->> '$[0].absent', k FROM @": ["k"],
        "SELECT events -> '$[0].grid' FROM @": [grid],
        f"SELECT count(*) {each}": [tag],
        f"SELECT e.key, e.value ->> 'n', json_array_length(events) {each}": [n],
        f"SELECT e.value ->> 'tag', sum(json_array_length(e.value, '$.grid')) {each} GROUP BY 1": [
            tag,
            grid,
        ],
        f"SELECT sum(c.value) {each}, json_each(e.value, '$.grid') AS g, json_each(g.value) AS c": [
            grid
        ],
        "SELECT m.key FROM @ AS t, json_each(t.labels) AS m": ["labels.key_value.key"],
    }.items():
        stats, _ = connection.compare(sql)
        # The headers of pages are not counted.
        missing = sum(sizes[leaf] for leaf in leaves) - stats["bytes_read"]
        check(f"{sql}: {missing} bytes too few", 0 <= missing < 100 * len(leaves), True)
        if stats["device"] == "gpu":
            check(f"{sql} by kernels", stats["gpu_evaluated_rows"] > 0, "-> '$[0].grid'" not in sql)


def pruning(connection):
    write_events(row_group_size=50)
    connection.open("events.parquet")
    has_tag = "EXISTS (SELECT 1 FROM json_each(events) WHERE value ->> 'tag' = 'a')"
    for sql, groups in {
        "SELECT k FROM @ WHERE usr ->> 'id' = 5": 1,
        "SELECT k FROM @ WHERE json_extract(usr, '$.name') >= 'u0350'": 1,
        "SELECT k FROM @ WHERE usr ->> 'absent' = 1": 0,
        "SELECT e.key FROM @ AS t, json_each(events) AS e WHERE usr ->> 'id' IN (5, 39)": 2,
        f"SELECT k FROM @ WHERE k BETWEEN 60 AND 63 AND {has_tag}": 2,
        "SELECT k, (SELECT sum(value ->> 'n') FROM json_each(events)) FROM @ WHERE k < 4": 2,
    }.items():
        stats, _ = connection.compare(sql)
        check(sql, stats["row_groups_read"], groups)

    # Older versions of SQLite cut these at the NUL, which takes them outside their stored bounds.
    names = pa.table({"s": [{"name": name} for name in ("b\0x", "b\0y", "c\0", "d")]})
    pq.write_table(names, "nuls.parquet", row_group_size=2, write_page_index=True)
    connection.open("nuls.parquet")
    for test in ("= 'b'", "<= 'b'", "> 'b'", "= 'c'", "<> 'c'", "= CAST(x'620078' AS TEXT)"):
        connection.compare(f"SELECT rowid, s ->> 'name' FROM @ WHERE s ->> 'name' {test}")
    connection.compare("SELECT min(s ->> 'name'), max(s ->> 'name') FROM @")


def renders_kept_rows(connection):
    """Under times=nanos a late time cannot be written, so a row that has one must be left alone."""
    kept = [i for i in range(300) if i % 7 == 0 or 100 <= i < 140]
    times = [[i] if i in kept else [10**13] for i in range(300)]
    columns = {
        "keep": [i in kept for i in range(300)],
        "at": pa.array(times, pa.list_(pa.timestamp("ms"))),
    }
    pq.write_table(pa.table(columns), "late.parquet")
    connection.run("CREATE VIRTUAL TABLE temp.p USING parquet_gpu('late.parquet', times=nanos)")
    expected = [((3, f"[{i * 10**6}]".encode()),) for i in kept]
    check("a scan", connection.ask("SELECT at FROM p WHERE keep = 1"), expected)
    for where in ("keep = 1", "json_array_length(at) = keep"):
        check(where, connection.ask_engine(f"SELECT at FROM @ WHERE {where}")[0], expected)
    answer, _ = connection.ask_engine("SELECT at FROM @ WHERE json_array_length(at) = 1")
    check("all rows", 'late.parquet: column "at", rowid 2: ' in answer, True)


# ---- Queries


def queries(connection):
    write_events(row_group_size=90)
    connection.open("events.parquet")
    connection.run("CREATE TABLE tags(tag TEXT, rank)")
    connection.run("INSERT INTO tags VALUES ('a', 1), ('c', 2)")
    each = "@ AS t, json_each(t.events) AS e"
    for sql in (
        f"SELECT t.rowid, e.key, e.value FROM {each} WHERE t.rowid % 9 = 3",
        f"SELECT t.rowid, e.key FROM {each} ORDER BY t.rowid, e.value ->> 'n' LIMIT 50 OFFSET 7",
        f"SELECT k, e.key FROM {each} ORDER BY k LIMIT 3",
        f"SELECT e.value ->> 'tag', k, e.key, max(e.value ->> 'n') FROM {each} GROUP BY 1",
        f"SELECT k, e.key, e.value ->> 'n' FROM {each} GROUP BY k",
        f"SELECT count(*), min(k), max(k) FROM {each}",
        f"SELECT k, e.key, rank FROM {each} LEFT JOIN tags ON tag = e.value ->> 'tag'",
        f"SELECT rank, count(*) FROM {each} JOIN tags ON tag = e.value ->> 'tag' GROUP BY rank",
        f"SELECT k, e.key, f.key FROM {each}, json_each(t.events) AS f WHERE e.key < f.key",
        f"WITH a AS (SELECT k, e.value AS v FROM {each}) SELECT k, v ->> 'n', g.value"
        " FROM a, json_each(v -> 'grid') AS g",
        "WITH a AS MATERIALIZED (SELECT * FROM @) SELECT count(*), (SELECT count(*) FROM a)"
        " FROM a, json_each(a.events)",
        "SELECT usr ->> 'name' FROM (SELECT * FROM @ ORDER BY k DESC LIMIT 3)",
        "SELECT (SELECT value ->> 'n' FROM json_each(events) WHERE value ->> 'tag' = 'b') FROM @",
        "SELECT k, (SELECT key FROM json_each(events) ORDER BY value ->> 'n' DESC) FROM @",
        "SELECT url_decode(events), url_decode(usr ->> 'name') FROM @ WHERE k < 9",
        f"SELECT k, url_param('/?q=' || (e.value ->> 'tag'), 'q'), url_path(usr ->> 'name')"
        f" FROM {each} WHERE regexp_like(e.value ->> 'tag', 'b') AND usr ->> 'name' LIKE '%7%'",
        f"SELECT e.value ->> 'tag', median(e.value ->> 'n') FROM {each} GROUP BY 1",
    ):
        check(f"{sql} has rows", connection.compare(sql)[1] > 0, True)


def long_lists(connection):
    """Lists that are longer than a thread's or a block's share, among runs of empty ones."""
    lengths = [70_000, *[0] * 40_000, 1, 5000, *[2] * 300]
    lists = [list(range(i, i + length)) for i, length in enumerate(lengths)]
    pq.write_table(pa.table({"k": range(len(lists)), "l": lists}), "long.parquet")
    connection.open("long.parquet")
    for join, where in ((",", ""), (" LEFT JOIN", "WHERE k % 40001 <> 1")):
        connection.compare(
            f"SELECT count(*), sum(key), sum(value - key = k) FROM @{join} json_each(l) {where}"
        )

    # 360,000 pairs do not fit the budget at once.
    pq.write_table(pa.table({"l": [list(range(30))] * 400}), "pairs.parquet")
    connection.open("pairs.parquet")
    connection.configure(host_memory="4MB", gpu_memory="4MB")
    stats, _ = connection.compare(
        "SELECT count(*), sum(a.value * b.key) FROM @, json_each(l) AS a, json_each(l) AS b"
    )
    check("several batches", stats["batches"] > 1, True)
    check(
        "within the budgets",
        max(stats["peak_host_memory"], stats["peak_gpu_memory"]) <= 4 << 20,
        True,
    )

    pq.write_table(pa.table({"l": [list(range(40_000))]}), "square.parquet")
    connection.open("square.parquet")
    answer, _ = connection.ask_engine("SELECT count(*) FROM @, json_each(l), json_each(l)")
    check("too many", answer, "square.parquet: one row gives too many rows of json_each()")


def left_to_sqlite(connection):
    write_events()
    columns = pq.read_table("events.parquet")[:20]
    texts = [{"json": '{"a":[1]}', "0": 7}] * 20
    columns = columns.append_column("s", pa.array(texts)).append_column("path", columns["events"])
    pq.write_table(columns.append_column("text", pa.array(['{"a":1}'] * 20)), "mixed.parquet")
    connection.open("mixed.parquet")
    each = "@ AS t, json_each(t.events) AS e"
    for sql, reason in {
        "SELECT text ->> 'a' FROM @": "of anything but a list, map or struct",
        "SELECT s ->> 'json' ->> 'a' FROM @": "has to be parsed",
        "SELECT json_array_length(s ->> 'json') FROM @": "has to be parsed",
        "SELECT s ->> '0' FROM @": "with that path",
        "SELECT events ->> -1 FROM @": "with that path",
        "SELECT usr ->> ('$.' || substr('id', k)) FROM @ WHERE k < 2": "with that path",
        "SELECT key FROM @, json_each(usr)": "of anything but a list or map",
        f"SELECT e.fullkey, e.type FROM {each}": 'column "fullkey"',
        f"SELECT e.* FROM {each}": 'column "type"',
        "SELECT value FROM (SELECT * FROM @ LIMIT 3), json_each(events)": "sorts or limits",
        "SELECT (SELECT count(*) FROM json_each(path)) FROM @": 'column "path"',
        # SQLite must still know these for JSON.
        f"SELECT json_array(e.value, e.value -> 'tag') FROM {each} WHERE k > 1": "json_array()",
        "SELECT json_object('a', json_extract(events, '$[0]')) FROM @ WHERE k > 1": "json_object()",
        f"SELECT json_group_array(v) FROM (SELECT e.value AS v FROM {each})": "json_group_array()",
    }.items():
        connection.compare(sql, reason=reason)

    # The engine still does the unnesting below what only SQLite can do.
    for sql, reason in {
        f"SELECT k, group_concat(e.value ->> 'tag') FROM {each} GROUP BY k": "group_concat()",
        f"SELECT rank() OVER (ORDER BY e.value ->> 'n'), e.key FROM {each}": "window",
    }.items():
        stats, _ = connection.compare(sql, reason=reason)
        check(sql, any("unnest" in each["operator"] for each in stats["operators"]), True)

    sql = f"SELECT count(e.key), count(usr ->> 'id') FROM {each}"
    for action, name, reason in ((20, "key", "json_each()"), (31, "->>", "->>()")):
        connection.set_authorizer(lambda *a, hidden=(action, name): 2 * ((a[0], a[2]) == hidden))
        connection.compare(sql, reason=reason)
    connection.set_authorizer(None)


def through_prepare(connection):
    write_events()
    connection.open("events.parquet")
    for sql in (
        "SELECT k FROM @ WHERE usr ->> 'id' = ?1",
        "SELECT k, e.value ->> 'n' FROM @ AS t, json_each(t.events) AS e WHERE k % 7 = ?1",
    ):
        expected = connection.run(sql.replace("@", "o"), (5,))
        connection.is_ours = True
        check(sql, connection.ask(sql.replace("@", "'events.parquet'"), (5,)), expected)
        check(f"{sql} by the engine", connection.was_rewritten, True)
        connection.is_ours = False


# ---- Files


def number(name, repetition=REQUIRED):
    return pb.leaf(name, pb.INT32, repetition)


def old_forms(connection):
    def a_list(child, name="c", repetition=OPTIONAL):
        return group(name, [child], repetition, converted_type=pb.LIST)

    empty = [group("r", []), group("o", [], OPTIONAL), group("l", [], REPEATED), number("x")]
    for node, rows in (
        (a_list(number("x", REPEATED)), [([1, 2],), None, ([],)]),
        (a_list(group("array", [number("x")], REPEATED)), [([(1,), (2,)],), None]),
        (a_list(a_list(number("array", REPEATED), "array", REPEATED)), [([([1, 2],), ([],)],)]),
        (number("c", REPEATED), [[1, 2], []]),
        (group("c", [number("x", REPEATED), number("o", OPTIONAL)], REPEATED), [[([1], None)], []]),
        (group("c", empty, REPEATED), [[((), None, [], 1)], []]),
    ):
        records.write("old", node, rows)
        connection.open("old.parquet")
        for operator in ("->", "->>"):
            paths = ("[0]", "[#-1]", "[0][1]", "[0].x", "[0].x[0]", "[0].r", "[0].o", "[0].l")
            items = ", ".join(f"c {operator} '${path}'" for path in paths)
            connection.compare(f"SELECT c, json_array_length(c), {items} FROM @")
        connection.compare("SELECT key, value FROM @ LEFT JOIN json_each(c)")


def files_differ(connection):
    first = {"s": [{"a": 1, "b": "7", "l": [1, 2], "d": {"x": 1}}]}
    others = [
        {"s": [{"l": [2.5], "b": 8, "a": 1.5}, None]},
        {"s": [{"a": 2, "l": None, "d": None, "new": [3]}]},
        {"s": pa.array([{"l": [("k", 4)]}], pa.struct([("l", pa.map_(pa.string(), pa.int64()))]))},
        {"s": pa.nulls(2), "other": [1, 2]},
        {"s": pa.array([], pa.struct([("l", pa.struct([("x", pa.int64())]))]))},
    ]
    for i, columns in enumerate([first, *others]):
        pq.write_table(pa.table(columns), f"differ-{i}.parquet")
    pq.write_table(pa.table({"other": [3]}), "differ-lacks.parquet")
    sqls = (
        "SELECT s ->> 'a', s ->> 'b', s ->> 'new', s -> 'd', s ->> '$.d.x', s ->> '$.l[0]',"
        " json_array_length(s, '$.l'), json_array_length(s ->> 'l') FROM @",
        "SELECT s FROM @ WHERE s ->> 'a' > 1",
        "SELECT sum(s ->> 'a'), max(s ->> 'b') FROM @",
        "SELECT key, value FROM @, json_each(s, '$.l')",
        "SELECT key, value FROM @ LEFT JOIN json_each(s ->> 'l')",
    )
    for path, options in (("differ-?.parquet", ""), ("differ-*.parquet", ", union_by_name=yes")):
        connection.open(path, options)
        for sql in sqls:
            connection.compare(sql)

    pq.write_table(pa.table({"s": ['{"l":[5]}']}), "differ-text.parquet")
    for path, message in (
        ("differ-[0l]*", 'differ-lacks.parquet: the file has no column "s"'),
        ("differ-[0t]*", 'differ-text.parquet: column "s" is nested otherwise'),
    ):
        connection.run("DROP TABLE p")
        connection.run(f"CREATE VIRTUAL TABLE temp.p USING parquet_gpu('{path}')")
        for sql in sqls[2:4]:
            check(sql, connection.ask_engine(sql)[0][: len(message)], message)
    answer, _ = connection.ask_engine("SELECT sum(value) FROM @, json_each(json(s), '$.l')")
    check("the way out", answer, [((1, b"8"),)])


def damage(connection):
    columns = [group("c", [number("x"), number("y")], REPEATED)]
    sides = [[[(1, 1)] * 900, [(2, 2)]], [[(1, 1)], [(2, 2)]]]
    chunks = [records.chunks(columns, [(v,) for v in side])[i] for i, side in enumerate(sides)]
    pb.write("lengths.parquet", columns, [pb.RowGroup(chunks, 2)])
    connection.run("CREATE VIRTUAL TABLE temp.p USING parquet_gpu('lengths.parquet')")
    answer, _ = connection.ask_engine("SELECT value ->> 'x', value ->> 'y' FROM @, json_each(c)")
    cause = 'the file is damaged: "c.x" and "c.y" disagree on the lengths of a list'
    check("lengths", answer, f"lengths.parquet: row group 0: {cause}")
