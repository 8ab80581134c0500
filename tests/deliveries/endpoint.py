"""A webhook endpoint on loopback that verifies signatures, records its calls and answers as a test scripts it."""

import base64
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests, 32 bytes").decode()


@dataclass(frozen=True)
class Reply:
    """With no `status`, the connection is closed without an answer. It stays open for `stall` seconds after one."""

    status: int | None = 204
    body: object = None
    headers: dict = field(default_factory=dict)
    stall: float = 0


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict
    body: bytes
    decision: dict
    time: float


class Endpoint(ThreadingHTTPServer):
    """`script` takes a `Call` and returns a `Reply`. `accepted` has the decisions that were answered with 2xx."""

    request_queue_size = 128

    def __init__(self, script=lambda call: Reply()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.calls, self.accepted = script, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/agent"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            decision = Webhook(SECRET).verify(body, dict(self.headers))
        except WebhookVerificationError:
            return self._answer(Reply(401))
        call = Call(self.path, dict(self.headers), body, decision, time.monotonic())
        self.server.calls.append(call)
        reply = self.server.script(call)
        if reply.status and reply.status < 300:
            self.server.accepted.append(decision)
        return reply.status and self._answer(reply)

    def _answer(self, reply):
        body = b"" if reply.body is None else json.dumps(reply.body).encode()
        with suppress(OSError):
            self.send_response(reply.status)
            for name, value in {"content-length": len(body), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)
        time.sleep(reply.stall)

    def log_message(self, *_):
        pass
