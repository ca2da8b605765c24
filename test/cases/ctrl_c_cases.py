"""Ctrl-C in Python. Each program is a process of its own, with a server of its own on loopback."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import remote_cases as remote

START = """
import os, signal, sqlite3, sys, threading, pyarrow, parquet_gpu
signal.signal(signal.SIGINT, signal.default_int_handler)
url = sys.argv[1]
plain = sqlite3.connect(":memory:")
parquet_gpu.load(plain)
db = parquet_gpu.connect()
total = f"SELECT sum(a) FROM '{url}'"

def report(action):
    try:
        print(action())
    except KeyboardInterrupt:
        print("KeyboardInterrupt")
    finally:
        print("cleaned up")

def report_failure(action):
    try:
        try:
            action()
        except (OSError, sqlite3.OperationalError) as error:
            repr(error)  # any call raises KeyboardInterrupt
    except KeyboardInterrupt:
        print("KeyboardInterrupt")
"""
STOPPED = "KeyboardInterrupt\ncleaned up\n"
TOTAL = "report(lambda: db.execute(total).fetchall())"
RESET = "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
UNGUARDED = [
    "plain.execute(total).fetchall()",
    "pyarrow.table(parquet_gpu.scan(url))",
    "pyarrow.table(parquet_gpu.query(total))",
]


class CtrlC(remote.Case):
    def start(self, script, url, timeout_ms=30000):
        os.environ.update(PARQUET_GPU_HTTP_TIMEOUT_MS=str(timeout_ms))
        command = [sys.executable, "-u", "-c", START + script, url]
        program = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(program.kill)
        return program

    def stall(self, script, when=remote.is_for_data, presses=1, **settings):
        """What the program prints, and whether it asked again for what the server held back."""
        server = self.serve({"n.parquet": remote.stored()})
        held = []

        def fault(request, answer):
            stalls = when(request) and not held
            if stalls:
                held.append(request.headers["Range"])
            return replace(answer, stalls=stalls)

        server.fault = fault
        program = self.start(script, f"{server.url}/n.parquet", **settings)
        self.assertTrue(server.has_stalled.wait(60))
        time.sleep(0.2)  # a request may run ahead of the wait for it
        program.send_signal(signal.SIGINT)
        if presses == 2:
            time.sleep(0.1)
            program.send_signal(signal.SIGINT)
        output = program.communicate(timeout=120)[0]
        return output, [request.headers["Range"] for request in server.requests].count(held[0]) > 1

    def test_one_press_ends_execute(self):
        for when in (lambda request: True, remote.is_for_data):
            self.assertEqual(self.stall(TOTAL, when), (STOPPED, False))

    def test_two_presses_end_any_call(self):
        for call in UNGUARDED:
            for when in (lambda request: True, remote.is_for_data):
                with self.subTest(call, when=when.__name__):
                    found = self.stall(f"report_failure(lambda: {call})", when, presses=2)
                    self.assertEqual(found, ("KeyboardInterrupt\n", False))

    def test_one_press_lets_other_calls_return(self):
        for call in UNGUARDED:
            with self.subTest(call):
                found = self.stall(f"report(lambda: {call})", timeout_ms=700)
                self.assertEqual(found, (STOPPED, True))

    def test_in_a_later_cell_of_a_notebook(self):
        self.assertEqual(self.stall(RESET + TOTAL), (STOPPED, False))

    def test_a_handler_of_the_program_lets_the_query_finish(self):
        script = "signal.signal(signal.SIGINT, lambda *_: print('noted'))\n"
        script += TOTAL
        expected = f"noted\n[({remote.total('a')},)]\ncleaned up\n"
        self.assertEqual(self.stall(script, timeout_ms=1000), (expected, True))

    def test_leaves_other_threads_alone(self):
        script = """
done = threading.Event()
def work():
    print(parquet_gpu.connect().execute(total).fetchall())
    done.set()
threading.Thread(target=work).start()
report(done.wait)
done.wait()
"""
        expected = f"{STOPPED}[({remote.total('a')},)]\n"
        self.assertEqual(self.stall(script, timeout_ms=2000), (expected, True))

    def test_does_not_end_later_work(self):
        script = """
cursor = db.execute(f"SELECT a FROM '{url}'")
report(lambda: signal.raise_signal(signal.SIGINT))
print(sum(a for a, in cursor), db.execute(total).fetchone()[0])
"""
        output = self.start(script, self.url).communicate(timeout=120)[0]
        self.assertEqual(output, f"{STOPPED}{remote.total('a')} {remote.total('a')}\n")

    def test_ends_a_long_join(self):
        script = """
sql = f"SELECT sum(x.a % 7 + y.a % 7 + z.a % 7) FROM '{url}' x, '{url}' y, '{url}' z"
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
report(lambda: db.execute(sql).fetchall())
"""
        output = self.start(script, self.url).communicate(timeout=120)[0]
        self.assertEqual(output, STOPPED)
