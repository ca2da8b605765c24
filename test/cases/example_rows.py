"""The rows that each file in sql/ must print, worked out with pyarrow, Python or DuckDB."""

import math
import os
from collections import Counter, defaultdict
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow.parquet as pq

ORDERS = "data/orders.parquet"
ANY = object()  # a cell that depends on the machine


def demo():
    orders = pq.read_table(ORDERS).to_pylist()
    revenues = defaultdict(list)
    for order in orders:
        if order["shipped"].year >= 1995:
            revenues[order["mode"]].append(order["price"] * (1 - order["discount"]))
    totals = [[mode, len(parts), round(math.fsum(parts), 2)] for mode, parts in revenues.items()]
    dearest = sorted(orders, key=lambda order: -order["price"])[:3]
    names = ["id", "price", "shipped", "note"]
    return [
        ["mode", "orders", "revenue"],
        *sorted(totals, key=lambda row: -row[2]),
        ["device", "gpu"],
        [ANY, ANY],
        names,
        *([order[name] for name in names] for order in dearest),
        ["decoded_on", "rows_decoded"],
        [ANY, len(orders)],
    ]


def join():
    carriers = {
        row["mode"]: row["carrier"] for row in pq.read_table("data/carriers.parquet").to_pylist()
    }
    quantities = defaultdict(list)
    for order in pq.read_table(ORDERS).to_pylist():
        quantities[carriers[order["mode"]]].append(order["quantity"])
    return [
        ["carrier", "orders", "quantity"],
        *([carrier, len(values), sum(values)] for carrier, values in sorted(quantities.items())),
        ["rows_decoded", "rows_returned"],
        [ANY, ANY],
    ]


def inspect():
    footer, table = pq.read_metadata(ORDERS), pq.read_table(ORDERS)
    types = {
        "int64": ["", "INTEGER"],
        "double": ["", "REAL"],
        "date32[day]": ["DATE", "TEXT"],
        "string": ["STRING", "TEXT"],
    }
    chunks = [footer.row_group(0).column(i) for i in range(footer.num_columns)]
    ranges = []
    for chunk in sorted(chunks, key=lambda chunk: -chunk.total_compressed_size)[:4]:
        values = table[chunk.path_in_schema].drop_null().to_pylist()
        ranges.append([chunk.path_in_schema, chunk.total_compressed_size, min(values), max(values)])
    return [
        ["num_rows", "num_row_groups", "file_size_bytes", "created_by"],
        [footer.num_rows, footer.num_row_groups, os.path.getsize(ORDERS), footer.created_by],
        ["name", "type", "logical_type", "sqlite_type"],
        *(
            [field.name, chunk.physical_type, *types[str(field.type)]]
            for field, chunk in zip(table.schema, chunks, strict=True)
        ),
        ["path_in_schema", "bytes", "least", "greatest"],
        *ranges,
    ]


def nested():
    sold, baskets, coupons, most, teas = (Counter() for _ in range(5))
    for basket in pq.read_table("data/baskets.parquet").to_pylist():
        city, items, labels = (
            basket["address"]["city"],
            basket["items"] or [],
            dict(basket["labels"]),
        )
        for item in items:
            sold[item["product"]] += item["quantity"]
        baskets[city] += 1
        coupons[city] += "coupon" in labels
        most[city] = max(most[city], len(items))
        teas[labels["channel"]] += any(item["product"] == "tea" for item in items)
    return [
        ["product", "sold"],
        *sorted(sold.items()),
        ["city", "baskets", "with_coupon", "most_items"],
        *([city, count, coupons[city], most[city]] for city, count in sorted(baskets.items())),
        ["channel", "with_tea"],
        *sorted(teas.items()),
    ]


def logs():
    searches, sections, hits, missing = Counter(), Counter(), Counter(), Counter()
    spellings = defaultdict(list)
    for hit in pq.read_table("data/hits.parquet").to_pylist():
        url, page = urlsplit(hit["url"]), unquote(hit["url"])
        sections["/" + url.path.split("/")[1]] += 1
        if url.path == "/search":
            searches[dict(parse_qsl(url.query))["q"]] += 1
        if page.startswith("/shop/"):
            hits[page.removeprefix("/shop/")] += 1
            missing[page.removeprefix("/shop/")] += hit["status"] == 404
        if "../" in page:
            spellings[page].append(hit["url"])
    return [
        ["search", "times"],
        *searches.most_common(3),
        ["section", "hits"],
        *sorted(sections.items(), key=lambda item: (-item[1], item[0])),
        ["product", "hits", "missing"],
        *([product, count, missing[product]] for product, count in sorted(hits.items())),
        ["path", "hits", "spellings"],
        *([page, len(urls), len(set(urls))] for page, urls in sorted(spellings.items())),
    ]


def agrees(text, value):
    if isinstance(value, float):
        return math.isclose(float(text), value, rel_tol=1e-13)
    return value is ANY or text == ("" if value is None else str(value).strip())


def differences(name, output):
    """Compare the shell's output, in box mode, with the rows that sql/NAME.sql must give."""
    lines = [line for line in output.splitlines() if not line.startswith(tuple("┌╭├╞└╰"))]
    rows = [[cell.strip() for cell in line.strip("│").split("│")] for line in lines]
    expected = globals()[name]()
    if len(rows) != len(expected):
        return [f"{len(expected)} lines were expected:\n{output}"]
    return [
        f"{row}, not {wanted}"
        for row, wanted in zip(rows, expected, strict=True)
        if len(row) != len(wanted) or not all(map(agrees, row, wanted))
    ]
