"""A real S3 server, SeaweedFS, on loopback. The benchmark uses it too.

Anyone may read the bucket "public"; the bucket "private" needs the keys below.
"""

import http.client
import json
import os
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

KEY_ID = "TESTKEYID"
SECRET = "test/secret+key"
HOST = "127.0.0.1"
IDENTITIES = [
    {
        "name": "reader",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Read", "List"],
    },
    {"name": "anonymous", "actions": ["Read:public", "List:public"]},
]


def isolate(environment: dict[str, str] | os._Environ[str], endpoint: str) -> None:
    """Leave a client no settings of the user's, and no server to ask but this endpoint."""
    for name in list(environment):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del environment[name]
    environment.update(
        AWS_ENDPOINT_URL=endpoint,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_ACCESS_KEY_ID=KEY_ID,
        AWS_SECRET_ACCESS_KEY=SECRET,
    )


def free_ports(count: int) -> list[int]:
    """Below the ports that the system gives to outgoing connections, which could take one."""
    ports: list[int] = []
    with ExitStack() as held:
        while len(ports) < count:
            port = random.SystemRandom().randrange(12000, 32000)
            try:
                held.enter_context(socket.create_server((HOST, port)))
            except OSError:
                continue
            ports.append(port)
    return ports


class S3Server:
    def __init__(self, program: str, inline_size: int = 2 << 20) -> None:
        """A smaller object is kept with its name. That is slow to read, but needs no volume, and
        volumes are ready only after 15 seconds."""
        self._folder = tempfile.TemporaryDirectory(prefix="s3-")
        folder = Path(self._folder.name)
        (folder / "s3.json").write_text(json.dumps({"identities": IDENTITIES}))
        names = [
            f"{part}.port{kind}"
            for part in ("s3", "filer", "master", "volume")
            for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = ports["s3.port"]
        self.url = f"http://{HOST}:{self.port}"
        options = ports | {
            "ip": HOST,
            "dir": folder,
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": folder / "s3.sock",
            "filer.localSocket": folder / "filer.sock",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.electionTimeout": "100ms",
            "master.heartbeatInterval": "20ms",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "filer.saveToFilerLimit": inline_size,
            "volume.minFreeSpace": "100MiB",
        }
        self._log = folder / "log"
        with self._log.open("w") as log:
            # It ends with this process, however that ends.
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", program, "server", "-s3"]
                + [f"-{name}={value}" for name, value in options.items()],
                cwd=folder,
                env={"HOME": str(folder), "PATH": os.defpath, "AWS_EC2_METADATA_DISABLED": "true"},
                stdout=log,
                stderr=log,
            )
        for bucket in ("public", "private"):
            self._insist(ports["filer.port"], "POST", f"/buckets/{bucket}/")
        self._filer_port = ports["filer.port"]
        self._insist(self.port, "GET", "/public?list-type=2")

    def _insist(self, port: int, method: str, path: str, body: bytes = b"") -> None:
        """Make a request, again and again while the server is starting."""
        deadline = time.monotonic() + 120
        answer = ""
        while time.monotonic() < deadline and self._process.poll() is None:
            try:
                with closing(http.client.HTTPConnection(HOST, port, timeout=60)) as connection:
                    connection.request(method, path, body)
                    response = connection.getresponse()
                    answer = f"{response.status} {response.read()!r}"
                    if response.status < 300:
                        return
            except OSError as error:
                answer = str(error)
            time.sleep(0.05)
        raise RuntimeError(f"{method} {path}: {answer}\n{self._log.read_text()[-4000:]}")

    def put(self, objects: Mapping[str, bytes]) -> None:
        """Each name is a bucket, a slash and a key. They are written behind the S3 gateway's back,
        since that takes no writes in its first 15 seconds."""

        def put_one(name: str) -> None:
            self._insist(self._filer_port, "PUT", quote(f"/buckets/{name}"), objects[name])

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(put_one, objects))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()
