"""An OpenAI-compatible server on loopback that answers from a script.

    with ScriptedLlm(lambda call: choose(call.offered[0])) as llm:
        chat = open_chat(Settings(llm_url=llm.url, llm_model="scripted"))

A script takes a `Call` and returns the reply's text, a dict to send as that text, or a `Response`.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Call:
    path: str
    headers: Message
    body: dict
    time: float
    socket: socket.socket

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def request(self):
        """Return the text being routed, in a call from the LLM layer."""
        return json.loads(self.user)["request"]

    @property
    def offered(self):
        return [candidate["scene"] for candidate in json.loads(self.user)["candidates"]]


@dataclass(frozen=True)
class Response:
    """`body` replaces the whole chat completion. `delay` comes before the headers and `drip` before each byte."""

    content: str | dict | None = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: str | None = None
    delay: float = 0
    drip: float = 0

    def encode(self):
        if self.body is not None:
            return self.body.encode()
        if self.status != 200:
            return json.dumps({"error": {"message": self.content}}).encode()
        content = json.dumps(self.content) if isinstance(self.content, dict) else self.content
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        return json.dumps({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}).encode()


HANG = Response(delay=3600)


def choose(scene, **fields):
    """Return the answer that picks `scene`, or none for None."""
    empty = {"sure": True, "tied": [], "intent": "query", "entities": [], "domains": [], "keywords": []}
    return {"scene": scene or "none", **empty, **fields}


def in_turn(*replies):
    """A script that gives these replies in order, and the last one from then on."""
    waiting = list(replies)
    return lambda call: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def teacher(labels):
    """A script that answers from a mapping of text to scene, and says none if that scene is not offered."""
    return lambda call: choose(labels[call.request] if labels[call.request] in call.offered else None)


def refusing_url():
    """The address of a loopback port that was free a moment ago."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


class ScriptedLlm(ThreadingHTTPServer):
    """`script` may be replaced at any time. `calls` lists what was received."""

    request_queue_size = 128

    def __init__(self, script=lambda call: choose(None)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.calls = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"SHUNTER_LLM_URL": self.url, "SHUNTER_LLM_MODEL": "scripted"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, self.headers, body, time.time(), self.connection)
        self.server.calls.append(call)
        reply = self.server.script(call)
        # The client hangs up on a reply that comes too late.
        with suppress(ConnectionError):
            self._send(reply if isinstance(reply, Response) else Response(reply))

    def _send(self, response):
        self.server.closing.wait(response.delay)
        data = response.encode()
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in data] if response.drip else [data]:
            self.server.closing.wait(response.drip)
            self.wfile.write(piece)

    def log_message(self, *_):
        pass
