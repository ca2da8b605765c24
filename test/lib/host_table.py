"""The table that test/hosts/host.c reads, as rows.parquet, copies/ and small.parquet, and as the
ordinary table in rows.db that gives the right answers. Usage: host_table.py FOLDER ROWS"""

import os
import shutil
import sqlite3
import sys

import pyarrow as pa
import pyarrow.parquet as pq


def write(folder, count):
    ids = range(count)
    columns = {
        "id": ids,
        "k": [None if i % 11 == 0 else i * 7919 % 1000 for i in ids],
        "s": [f"item%20{i * 2654435761 % 2**64:x}/{i * 0x9E3779B97F4A7C15:x}" for i in ids],
    }
    table = pa.table(columns)
    pq.write_table(
        table,
        f"{folder}/rows.parquet",
        row_group_size=count // 5,
        data_page_size=16384,
        use_dictionary=["k"],
        compression={"id": "zstd", "k": "gzip", "s": "snappy"},
    )
    pq.write_table(table[:100], f"{folder}/small.parquet")
    shutil.rmtree(f"{folder}/copies", ignore_errors=True)
    os.mkdir(f"{folder}/copies")
    for i in range(10):
        os.link(f"{folder}/rows.parquet", f"{folder}/copies/{i}")
    db = sqlite3.connect(f"{folder}/rows.db")
    db.executescript("DROP TABLE IF EXISTS t; CREATE TABLE t(id INTEGER, k INTEGER, s TEXT)")
    db.executemany("INSERT INTO t VALUES (?, ?, ?)", zip(*columns.values(), strict=True))
    db.commit()
    db.close()


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]))
