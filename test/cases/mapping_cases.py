"""The cache is not stale after a write through a memory mapping, on any kind of file system."""

import ctypes
import mmap
import os
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import contextmanager

import cache_cases as cache

LIBC = ctypes.CDLL(None)
LIBC.mmap.restype = ctypes.c_void_p
LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
DATA = cache.numbers(0)
PLACE = DATA.index((1000).to_bytes(8, "little"))
NOBODY = 65534


@contextmanager
def mapped(path):
    """Unlike the mmap module, this keeps no descriptor."""
    with open(path, "r+b") as file:
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        address = LIBC.mmap(None, len(DATA), protection, mmap.MAP_SHARED, file.fileno(), 0)
    try:
        yield (ctypes.c_ubyte * len(DATA)).from_address(address)
    finally:
        LIBC.munmap(ctypes.c_void_p(address), ctypes.c_size_t(len(DATA)))


class Mapped(cache.Case):
    FOLDER = "."

    def setUp(self):
        super().setUp()
        folder = self.enterContext(tempfile.TemporaryDirectory(dir=self.FOLDER))
        os.chmod(folder, 0o755)
        self.path = os.path.join(folder, "n.parquet")
        self.sql = f"SELECT total(n) FROM '{self.path}'"
        cache.write(self.path, DATA)
        os.chmod(self.path, 0o666)

    def check(self, added):
        self.assertEqual(self.rows(self.sql), [(cache.total(0)[0][0] + added,)])


class OnDisk(Mapped):
    def test_a_writer_comes_and_goes(self):
        for added in range(1, 4):
            cache.warm(self.db, self.sql)
            with mapped(self.path) as data:
                data[PLACE] += 1  # on tmpfs, a write after a read changes no time
            self.check(added)

    def test_a_writer_stays(self):
        cache.warm(self.db, self.sql)
        with mapped(self.path) as data:
            for added in range(1, 4):
                data[PLACE] += 1  # at most the first of these changes the file's times
                time.sleep(0.1)
                self.check(added)


@unittest.skipUnless(os.access("/dev/shm", os.W_OK), "there is no /dev/shm")
class InMemory(OnDisk):
    FOLDER = "/dev/shm"

    def test_a_file_with_no_name(self):
        cache.warm(self.db, self.sql)
        with open(os.memfd_create("n"), "r+b", buffering=0) as file:
            file.write(DATA)
            self.sql = f"SELECT total(n) FROM '/proc/self/fd/{file.fileno()}'"
            with mmap.mmap(file.fileno(), 0) as data:
                for added in range(1, 4):
                    data[PLACE] += 1
                    time.sleep(0.1)
                    self.check(added)

    def test_watches_end_with_the_cache_and_in_a_child(self):
        def is_watching():
            return any("inotify" in os.path.realpath(at) for at in os.scandir("/proc/self/fd"))

        cache.warm(self.db, self.sql)
        self.assertTrue(is_watching())
        if (child := os.fork()) == 0:
            os._exit(is_watching())
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.set("cache", "off")
        self.assertFalse(is_watching())


@unittest.skipUnless(os.geteuid() == 0, "only root can read as another user")
class OfAnotherUser(Mapped):
    FOLDER = "/var/tmp"

    def test_a_writer_stays(self):
        with mapped(self.path) as data:
            data[PLACE] += 1
            os.seteuid(NOBODY)
            self.addCleanup(os.seteuid, 0)
            cache.warm(self.db, self.sql)
            data[PLACE] += 1
            self.check(2)


class OnOverlay(unittest.TestCase):
    def test_as_on_disk(self):
        folder = self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp"))
        script = "mkdir -p l u w m; mount -t overlay none -o lowerdir=l,upperdir=u,workdir=w m"
        inside = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            f'{script}; cd m; "$@"',
            "sh",
        ]
        if subprocess.run(
            [*inside, "true"], cwd=folder, capture_output=True, check=False
        ).returncode:
            self.skipTest("overlayfs cannot be mounted")
        tests = [sys.executable, "-m", "unittest", "mapping_cases.OnDisk"]
        done = subprocess.run(
            inside + tests, cwd=folder, capture_output=True, text=True, check=False
        )
        self.assertRegex(done.stderr, r"Ran 2 tests.*\s+OK\n")
