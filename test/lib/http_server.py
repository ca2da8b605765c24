"""An HTTP or HTTPS server on loopback that notes each request, and makes the faults it is told to.

It answers from `files`, or passes requests on to another loopback server.
"""

import hashlib
import http.client
import re
import socket
import ssl
import struct
import subprocess
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    has_length: bool = True  # or else the end of the connection ends the body
    cut: int | None = None  # the connection is closed after so many bytes of the body
    stalls: bool = False  # or it stays open there, or before the head without `cut`
    resets: bool = False  # the connection is reset, with no answer


@dataclass
class Request:
    path: str
    query: str
    headers: Message
    client: int  # the port, which tells connections apart
    sent: int = 0

    @property
    def prefix(self) -> str | None:
        """Of an S3 listing."""
        parameters = dict(parse_qsl(self.query))
        return parameters.get("prefix", "") if "list-type" in parameters else None

    @property
    def is_first(self) -> bool:
        """It asks for an end, with no version known."""
        return self.headers.get("Range", "").startswith("bytes=-")


def answer_from(data: bytes, headers: Message) -> Answer:
    etag = f'"{hashlib.md5(data).hexdigest()}"'
    if headers.get("If-Match", etag) != etag:
        return Answer(412)
    wanted = re.fullmatch(r"bytes=(\d*)-(\d+)", headers.get("Range", ""))
    if not wanted:
        return Answer(200, data, {"ETag": etag})
    first = int(wanted[1]) if wanted[1] else max(0, len(data) - int(wanted[2]))
    end = min(len(data), int(wanted[2]) + 1) if wanted[1] else len(data)
    if first >= end:
        return Answer(416)
    extent = f"bytes {first}-{end - 1}/{len(data)}"
    return Answer(206, data[first:end], {"ETag": etag, "Content-Range": extent})


def make_certificate(path: str, address: str) -> str:
    """A self-signed certificate for an IP address, with its key in the same file."""
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        + ["-nodes", "-subj", "/CN=test", "-addext", f"subjectAltName=IP:{address}"]
        + ["-keyout", path, "-out", path],
        check=True,
        capture_output=True,
    )
    return path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def usual_answer(self, request):
        if not self.server.upstream:
            data = self.server.files.get(request.path[1:])
            return Answer(404) if data is None else answer_from(data, request.headers)
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
            upstream.request("GET", self.path, headers=dict(request.headers))
            response = upstream.getresponse()
            kept = ("ETag", "Content-Range", "Last-Modified")
            headers = {name: response.headers[name] for name in kept if name in response.headers}
            return Answer(response.status, response.read(), headers)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        request = Request(unquote(path), query, self.headers, self.client_address[1])
        self.server.requests.append(request)
        answer = self.server.fault(request, self.usual_answer(request))
        self.close_connection = (
            answer.resets or answer.stalls or answer.cut is not None or not answer.has_length
        )
        if answer.resets:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        if not answer.stalls or answer.cut is not None:
            self.send_response(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            if answer.has_length:
                self.send_header("Content-Length", str(len(answer.body)))
            self.end_headers()
            request.sent = len(answer.body[: answer.cut])
            self.wfile.write(answer.body[: answer.cut])
        if answer.stalls:
            self.server.has_stalled.set()
            with suppress(OSError):
                self.connection.recv(1)


class Server(ThreadingHTTPServer):
    """`fault` gets each request and its right answer, and gives the answer to send."""

    request_queue_size = 256
    block_on_close = False

    def __init__(self, files=None, upstream=None, certificate=None, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.files: dict[str, bytes] = files or {}
        self.upstream: int | None = upstream
        self.requests: list[Request] = []
        self.fault: Callable[[Request, Answer], Answer] = lambda _, answer: answer
        self.has_stalled = threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"http{'s' if certificate else ''}://{host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        """Without the look-up of the host's name that HTTPServer makes."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose. A mistake in a fault shows as a dropped connection."""

    def close(self):
        self.shutdown()
        self.server_close()
