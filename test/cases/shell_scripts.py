"""For command.test: scripts that must print and exit the same in parquet-gpu as in sqlite3."""

import os
import shutil
import subprocess
import tempfile

SHOP = """
CREATE TABLE fees (mode TEXT PRIMARY KEY COLLATE NOCASE, fee REAL, picture BLOB);
INSERT INTO fees VALUES ('air', 9.5, x'00ff'), ('RAIL', 2, NULL), ('it''s', NULL, NULL);
CREATE INDEX by_fee ON fees (fee);
CREATE VIEW dear AS SELECT * FROM fees WHERE fee > 5;
"""
ORDERS = "'data/orders.parquet'"
MODES = f"SELECT mode, count(*), max(price) AS top FROM {ORDERS} GROUP BY mode"
TABLE = f"CREATE VIRTUAL TABLE temp.o USING parquet_gpu({ORDERS});\n"

# Arguments and standard input. These are compared with a shell that has no extension.
PLAIN = {
    "version": (["-version"], ""),
    "bad-option": (["-no-such-option"], ""),
    "arguments": (["-csv", "-header", "a b.db", "SELECT 1 AS 'a b', '$x *'", "", "SELECT 2"], ""),
    "dump": (["shop.db"], SHOP + ".dump\n.schema\n.tables\n.indexes\n.fullschema\n.sha3sum"),
    "import": ([], ".import --csv fees.csv f\n.mode json\nSELECT * FROM f;\n.schema"),
    "clone": (["shop.db"], SHOP + ".clone b.db\n.backup c.db\nVACUUM;\n.open b.db\n.dump"),
    "bail": (["-bail"], "SELECT 1;\nSELECT a FROM nowhere;\nSELECT 2;"),
    "no-bail": ([], "SELECT 1;\nSELECT 1 +;\nSELECT abs(-9223372036854775808);\nSELECT 2;"),
    "exit": ([], "SELECT 1;\n.exit 7\nSELECT 2;"),
    "readonly": (["-readonly", "empty.db"], "CREATE TABLE t (a);\nSELECT 1;"),
    "cannot-open": (["no/such/folder.db", "SELECT 1"], ""),
    "safe": (["-safe", "shop.db"], SHOP + "SELECT * FROM dear;\nSELECT writefile('f', 1);"),
    "transactions": (["t.db"], "PRAGMA journal_mode=WAL;\nBEGIN;" + SHOP + "ROLLBACK;\n.tables"),
    "trace": ([], SHOP + ".trace stdout\n.changes on\nUPDATE fees SET fee = 1; SELECT 2;"),
}

# These are compared with a shell that has run .load, in which SQLite does the work.
PARQUET = {
    "modes": ([], "".join(f".mode {m}\n{MODES};\n" for m in "box json csv line insert".split())),
    "echo": (["-echo"], f"{MODES}; -- a comment\nSELECT 1;"),
    "read": ([], ".read modes.sql\n.once out.txt\n.read modes.sql\n.system cat out.txt"),
    "copy": (["shop.db"], f"CREATE TABLE t AS {MODES};\nINSERT INTO t {MODES};\n.dump"),
    "readonly": (["-readonly", "empty.db"], f"{MODES};\nCREATE TABLE t AS {MODES};"),
    "bail": (["-bail"], f"{MODES};\nSELECT count(*) FROM 'data/absent.parquet';\nSELECT 2;"),
    "errors": (
        [],
        TABLE + "SELECT mode, count(*) FROM o GROUP BY mood;\nSELECT sum(price, 1) FROM o;\n"
        "SELECT mode FROM o GROUP BY;\nSELECT mode FROM o WHERE count(*) > 1;",
    ),
    "names": (
        ["-header"],
        f'SELECT o.mode, count( * ), 1+1, mode, max(id) AS "a""b" FROM {ORDERS} o GROUP BY 1;',
    ),
    "parameters": (
        [],
        ".parameter set :least 40\n.parameter set ?1 AIR\n.parameter set $n 2\n"
        f"SELECT flag, count(*), @unset FROM {ORDERS} WHERE quantity > :least AND :least > 1"
        " GROUP BY flag LIMIT $n;\n"
        f"SELECT count(*) FROM {ORDERS} WHERE mode = ?1;",
    ),
    "tail": ([":memory:", f"{MODES}; SELECT ';'; {MODES} LIMIT 1 /* ; */"], ""),
    "affinity-and-collation": (
        [],
        SHOP
        + TABLE
        + "SELECT fees.mode, count(*) FROM fees JOIN o ON fees.mode = o.mode GROUP BY 1;"
        "WITH c AS (SELECT quantity AS q FROM o) SELECT count(*) FROM c WHERE q = '7';"
        "SELECT count(*) FROM o WHERE mode IN (SELECT mode FROM dear UNION SELECT 'FOB');",
    ),
    "corners": (
        ["-nullvalue", "NULL"],
        SHOP + TABLE + "SELECT count(*) FROM o WHERE quantity NOT IN (SELECT fee FROM fees);"
        "SELECT id, max(price) FROM o; SELECT count(*), sum(id), id FROM o WHERE id < 0;"
        "SELECT (SELECT id FROM o WHERE id < 0), (SELECT id FROM o), count(*) FROM o;"
        'SELECT count(*) FROM o WHERE mode = "AIR";'
        "SELECT quantity * 2 AS q, count(*) FROM o WHERE q > 96 GROUP BY q;",
    ),
    "order": ([], TABLE + "SELECT flag, mode FROM o GROUP BY 1, 2; SELECT id FROM o LIMIT 9;"),
    "shell-functions": (
        [],
        TABLE + "SELECT hex(sha3(mode)), count(*) FROM o WHERE mode REGEXP 'AI' GROUP BY mode;"
        "SELECT count(DISTINCT random()) > 4990 FROM o;"
        "SELECT min(note COLLATE uint) FROM o; PRAGMA case_sensitive_like = ON;"
        "SELECT count(*) FROM o WHERE mode LIKE 'air';",
    ),
    "freshness": (
        [],
        SHOP + TABLE + "BEGIN; INSERT INTO fees VALUES ('FOB', 1, NULL);"
        "SELECT count(*) FROM o JOIN fees USING (mode); ROLLBACK;"
        "SELECT count(*) FROM o JOIN fees USING (mode);",
    ),
    "trust": (
        ["shop.db"],
        "CREATE VIEW v AS SELECT writefile('written', 'x') AS w;\n"
        f"SELECT w, count(*) FROM v, {ORDERS} GROUP BY w;\n.system ls\n"
        f"CREATE VIRTUAL TABLE o USING parquet_gpu({ORDERS});\n"
        "CREATE VIEW stored AS SELECT mode, count(*) FROM o GROUP BY mode;\nSELECT * FROM stored;",
    ),
}


def outcome(command, script):
    """The output, messages and status of a command, in a new folder."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        shutil.copytree("data", f"{folder}/data", copy_function=os.link)
        files = {"fees.csv": 'a,b\n1,"x,y"\n', "modes.sql": f"{MODES};\n", "empty.db": ""}
        for name, text in files.items():
            with open(f"{folder}/{name}", "w") as file:
                file.write(text)
        done = subprocess.run(
            command, input=script + "\n", cwd=folder, capture_output=True, text=True
        )
    return done.stdout, done.stderr, done.returncode


def differences(command, extension):
    quiet = ["-batch", "-init", "/dev/null"]
    for cases, load in (PLAIN, []), (PARQUET, ["-cmd", f".load '{extension}'"]):
        for name, (arguments, script) in cases.items():
            expected = outcome(["sqlite3", *quiet, *load, *arguments], script)
            found = outcome([command, *quiet, *arguments], script)
            if found != expected or expected == ("", "", 0):
                yield f"{name}: {found}, not {expected}"
