"""For examples.test: the examples in the docs that show their own results."""

import datetime
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq

ERROR = "an error"


def session_differences(page):
    """Run the commands of each console block, which must print the block's other lines."""
    blocks = re.findall(r"```console\n(.*?)```", open(page).read(), re.S)
    if not blocks:
        yield f"{page} has no examples"
    command = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.M)
    for block in blocks:
        script = "".join(command.findall(block))
        done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
        if (done.stdout + done.stderr, done.returncode) != (command.sub("", block), 0):
            yield f"{script}{done.stdout}{done.stderr}"


def in_duckdb(expression):
    import duckdb

    sql = f"SELECT CAST({expression} AS VARCHAR) FROM 'row.parquet'"
    try:
        [(text,)] = duckdb.sql(sql).fetchall()
    except duckdb.Error:
        return ERROR
    return {"true": "1", "false": "0"}.get(text, text)


def in_our_shell(expression):
    sql = f"SELECT {expression} FROM 'row.parquet'"
    command = ["./parquet-gpu", "-init", "/dev/null", "-batch", "-nullvalue", "NULL", "", sql]
    done = subprocess.run(command, capture_output=True, text=True)
    return ERROR if done.returncode else done.stdout.strip()


def duckdb_differences(page):
    """Check each cell of the tables in from-duckdb.md."""
    row = {
        "n": [7],
        "f": pa.array([0.1], pa.float32()),
        "name": ["Air"],
        "d": [datetime.date(1995, 1, 31)],
        "ts": [datetime.datetime(1995, 1, 31, 10, 30)],
        "tags": [["a", "b"]],
        "address": [{"city": "Lima"}],
    }
    pq.write_table(pa.table(row), "row.parquet")
    lines = [line for line in open(page) if line.startswith("| `")]
    if len(lines) < 20:
        yield f"{page} has too few examples"
    for line in lines:
        text, theirs, ours, instead = (cell.strip(" `") for cell in line.split("|")[1:-1])
        found = in_duckdb(text), in_our_shell(text), in_our_shell(instead) if instead else theirs
        if found != (theirs, ours, theirs):
            yield f"{text}: {found}"
