"""Writes the files in this folder, each with the library that it is named after.

python3 data/make_fixtures.py [orders] [carriers] [baskets] [hits] [duckdb] [bloom] [spark]
"""

import argparse
import datetime
import decimal
import importlib
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote, quote_plus

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).resolve().parent
sys.path.insert(0, str(FOLDER.parent / "bench"))
import datasets  # noqa: E402


def write_orders() -> None:
    pq.write_table(datasets.orders(np.random.default_rng(1), 5000), FOLDER / "orders.parquet")


def write_carriers() -> None:
    modes = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]
    carriers = ["Albatross", "Cormorant", "Albatross", "Bison", "Albatross", "Cormorant", "Bison"]
    pq.write_table(pa.table({"mode": modes, "carrier": carriers}), FOLDER / "carriers.parquet")


def write_baskets(rows: int = 200) -> None:
    random = np.random.default_rng(3)
    cities = ["Lima", "Nairobi", "Osaka", "Tromsø"]
    goods = ["apple", "bread", "coffee", "rice", "tea"]

    def item() -> dict[str, object]:
        return {"product": str(random.choice(goods)), "quantity": int(random.integers(1, 10))}

    def basket(number: int) -> dict[str, object]:
        labels = {"channel": str(random.choice(["shop", "web"]))}
        if random.random() < 0.3:
            labels["coupon"] = f"SAVE{random.integers(1, 4) * 10}"
        return {
            "id": number,
            "address": {"city": str(random.choice(cities)), "floor": int(random.integers(0, 9))},
            "items": None if random.random() < 0.1 else [item() for _ in range(random.integers(5))],
            "labels": labels,
        }

    schema = pa.schema(
        {
            "id": pa.int64(),
            "address": pa.struct({"city": pa.string(), "floor": pa.int32()}),
            "items": pa.list_(pa.struct({"product": pa.string(), "quantity": pa.int32()})),
            "labels": pa.map_(pa.string(), pa.string()),
        }
    )
    table = pa.Table.from_pylist([basket(number) for number in range(rows)], schema)
    pq.write_table(table, FOLDER / "baskets.parquet")


def write_hits(rows: int = 1000) -> None:
    random = np.random.default_rng(4)
    searches = ["green tea", "crème brûlée", "50% off", "salt & pepper", "C++ mug"]
    pages = ["/", "/shop/café", "/shop/tea cups", "/help/returns"]

    def hit() -> dict[str, object]:
        kind = random.random()
        if kind < 0.02:
            dots = str(random.choice(["..%2F", "%2e%2e/", "%2E%2E%2f"]))
            return {"url": f"/files/{dots * 2}settings", "status": 403}
        if kind < 0.4:
            search = str(random.choice(searches, p=[0.35, 0.25, 0.2, 0.12, 0.08]))
            return {"url": f"/search?q={quote_plus(search)}", "status": 200}
        status = 404 if random.random() < 0.05 else 200
        return {"url": quote(str(random.choice(pages))), "status": status}

    pq.write_table(pa.Table.from_pylist([hit() for _ in range(rows)]), FOLDER / "hits.parquet")


def products(rows: int = 2500) -> pa.Table:
    """The rows that the other writers are given. All but `id` are null one time in ten."""
    random = np.random.default_rng(2)

    def numbers(low: int, high: int) -> list[int]:
        return [int(number) for number in random.integers(low, high, rows)]

    def decimals(limit: int, scale: int) -> list[decimal.Decimal]:
        return [decimal.Decimal(number).scaleb(-scale) for number in numbers(-limit, limit)]

    start = datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc)
    colours = ["red", "green", "blue", "grün", "青", ""]
    columns = {
        "name": (pa.string(), [f"product {number}" for number in numbers(0, 10**6)]),
        "colour": (pa.string(), [colours[number] for number in numbers(0, len(colours))]),
        "price": (pa.float64(), [number / 100 for number in numbers(1, 10**5)]),
        "weight": (pa.float32(), [number / 8 for number in numbers(1, 200)]),
        "in_stock": (pa.bool_(), [number > 0 for number in numbers(0, 4)]),
        "rating": (pa.int8(), numbers(-5, 6)),
        "shelf": (pa.int16(), numbers(0, 300)),
        "sold": (pa.int32(), numbers(-(10**6), 10**6)),
        "tax": (pa.decimal128(7, 2), decimals(10**4, 2)),
        "cost": (pa.decimal128(18, 4), decimals(10**9, 4)),
        "turnover": (pa.decimal128(30, 6), decimals(10**18, 6)),
        "added": (pa.date32(), numbers(0, 20000)),
        "updated": (
            pa.timestamp("us", "UTC"),
            [start + datetime.timedelta(microseconds=n) for n in numbers(0, 10**14)],
        ),
        "code": (pa.binary(), [random.bytes(size) for size in numbers(0, 6)]),
    }
    arrays = {
        name: pa.array(values, kind, mask=random.random(rows) < 0.1)
        for name, (kind, values) in columns.items()
    }
    return pa.table({"id": np.arange(rows), **arrays})


def write_duckdb() -> None:
    connection = importlib.import_module("duckdb").connect()
    connection.register("products", products())
    for codec in ("snappy", "zstd"):
        connection.execute(
            f"COPY products TO ? (FORMAT parquet, COMPRESSION {codec})",
            [str(FOLDER / f"products-duckdb-{codec}.parquet")],
        )


def write_bloom() -> None:
    """Each row group has every fourth number below 128, so that only its filters tell it apart."""
    connection = importlib.import_module("duckdb").connect()
    connection.execute("SET threads = 1")
    connection.execute(
        """COPY (SELECT n::INTEGER AS small, n::BIGINT AS big, n / 4 AS real, 'word ' || n AS word,
                        (n / 100)::DECIMAL(9, 2) AS price, DATE '1970-01-01' + n::INTEGER AS day
                 FROM (SELECT i % 32 * 4 + i // 2048 AS n FROM range(8192) AS rows(i)))
           TO ? (FORMAT parquet, ROW_GROUP_SIZE 2048, BLOOM_FILTER_FALSE_POSITIVE_RATIO 0.0001)""",
        [str(FOLDER / "bloom-duckdb.parquet")],
    )


def write_spark() -> None:
    builder = importlib.import_module("pyspark.sql").SparkSession.builder
    builder = builder.master("local[1]").config("spark.ui.enabled", "false")
    for setting in ("spark.driver.host", "spark.driver.bindAddress"):
        builder = builder.config(setting, "127.0.0.1")
    spark = builder.getOrCreate()
    with tempfile.TemporaryDirectory() as scratch:
        pq.write_table(products(), f"{scratch}/in.parquet", store_schema=False)
        spark.read.parquet(f"{scratch}/in.parquet").coalesce(1).write.parquet(f"{scratch}/out")
        (part,) = Path(scratch, "out").glob("part-*.parquet")
        shutil.copyfile(part, FOLDER / "products-spark.parquet")
    spark.stop()


def main() -> None:
    writers = {
        "orders": write_orders,
        "carriers": write_carriers,
        "baskets": write_baskets,
        "hits": write_hits,
        "duckdb": write_duckdb,
        "bloom": write_bloom,
        "spark": write_spark,
    }
    parser = argparse.ArgumentParser(description="Write the fixtures.")
    parser.add_argument("names", nargs="*", metavar="|".join(writers), help="default: all")
    for name in parser.parse_args().names or writers:
        if name not in writers:
            parser.error(f"no fixture is called {name}")
        writers[name]()


if __name__ == "__main__":
    main()
