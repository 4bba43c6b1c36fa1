"""A webhook receiver on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """`answers` lists the statuses to give first; after those it gives 204. With an `authority`, it speaks HTTPS.

    `/busy` always gets 429. Where tests share a receiver, another's delivery could take one of the `answers`.
    """

    def __init__(self, authority=None):
        self.received, self.answers = [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        if authority:
            context = authority.new_context(["127.0.0.1"])
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if authority else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def heard(self, path):
        return [(got.json["type"], got.json["data"].get("skill")) for got in self.received if got.path == path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, body = self.server.receiver, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = 429 if self.path == "/busy" else receiver.answers.pop(0) if receiver.answers else 204
        receiver.received.append(Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        if status == 429:
            self.send_header("Retry-After", "1800")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
