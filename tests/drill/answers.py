"""Ask through every front door while agents, the worker, the gateway and Redis are killed halfway through the answers.

Requests go to an agent that reports, one that does not, and one behind a chat completions URL. Each must end with the
whole reply of one attempt. Only a chat completion, which cannot resume, may end with an error instead.
"""

import argparse
import json
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice, product
from types import SimpleNamespace

import httpx
import openai
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from shunter import Client, Restart
from shunter.serving.private_redis import PrivateRedis, free_port
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.web.server import listen, serving
from tests.deliveries.catalogs import with_destinations
from tests.drill.answering_agents import GO_ON, HALFWAY, pieces, whole_reply
from tests.drill.crew import Crew
from tests.serving.supervising import small_bundle
from tests.workers import Worker, eventually

KEYWORDS = ("contract", "freight", "revenue")
# Only keeps a failure from hanging.
TIMEOUT = 240


class Restartable:
    """A process that is started again when the drill kills it."""

    def __init__(self, *arguments, **env):
        self._start = lambda: Worker(command=(sys.executable, "-m", *arguments), **env)
        self._running = self._start()

    def kill_and_start(self):
        self.close()
        self._running = self._start()

    def close(self):
        self._running.__exit__()


def _chat_agent(redis_url):
    async def events(text):
        async for piece in pieces(redis_url, text):
            yield f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n"
        yield "data: [DONE]\n\n"

    async def complete(request):
        body = await request.json()
        return StreamingResponse(events(body["messages"][-1]["content"]), media_type="text/event-stream")

    return Starlette(routes=[Route("/chat/completions", complete, methods=["POST"])])


@contextmanager
def _rig():
    with ExitStack() as stack:
        server = stack.enter_context(PrivateRedis("appendonly yes", "appendfsync always"))
        redis = stack.enter_context(connect(Settings(redis_url=server.url), retries=100))
        url = stack.enter_context(serving(_chat_agent(server.url), listen("127.0.0.1", 0, None, "")))
        bundle = with_destinations(small_bundle(), finance={"deliver": "openai", "url": url})
        BundleRegistry(redis, Keys("shunter")).publish(bundle)
        env = {"SHUNTER_REDIS_URL": server.url, "SHUNTER_DELIVERY_CONCURRENCY": 100, "SHUNTER_DELIVERY_TIMEOUT": 120}
        port = free_port()
        gateway = Restartable("shunter", "http", "--port", str(port), **env)
        stack.callback(gateway.close)
        agents = Restartable("tests.drill.answering_agents", server.url, **env)
        stack.callback(agents.close)
        base_url = f"http://127.0.0.1:{port}/v1"
        yield SimpleNamespace(
            server=server,
            redis=redis,
            gateway=gateway,
            agents=agents,
            crew=stack.enter_context(Crew(1, env, threading.Event())),
            client=stack.enter_context(Client(server.url)),
            http=stack.enter_context(httpx.Client(base_url=base_url, timeout=TIMEOUT, trust_env=False)),
            chat=stack.enter_context(openai.OpenAI(base_url=base_url, api_key="none", max_retries=0, timeout=TIMEOUT)),
            restarts=[],
        )


def ask(rig, text):
    return rig.client.ask(text, timeout=TIMEOUT).text


def stream(rig, text):
    shown = ""
    for piece in rig.client.stream(text, timeout=TIMEOUT):
        if isinstance(piece, Restart):
            rig.restarts.append(text)
            shown = ""
        else:
            shown += piece
    return shown


def resumed_events(rig, text):
    """Read server-sent events, and send the request again with the last event's id whenever the connection breaks."""
    shown = ""
    headers = {"accept": "text/event-stream", "idempotency-key": text}
    give_up = time.monotonic() + TIMEOUT
    while time.monotonic() < give_up:
        with suppress(httpx.TransportError):
            for event in _events(rig.http, text, headers):
                headers |= {"last-event-id": event["id"]} if "id" in event else {}
                assert event["event"] != "failed", event
                if event["event"] == "restart":
                    rig.restarts.append(text)
                    shown = ""
                elif event["event"] == "piece":
                    shown += json.loads(event["data"])["text"]
                elif event["event"] == "done":
                    return shown
        time.sleep(0.5)
    raise TimeoutError


def _events(http, text, headers):
    event = {}
    with http.stream("POST", "/answers", json={"text": text}, headers=headers) as response:
        for line in response.iter_lines():
            name, _, event[name] = line.partition(": ")
            if not line:
                yield from [event] if "event" in event else []
                event = {}


def chat_stream(rig, text):
    """Return None after an error that says why there is no answer."""
    try:
        chunks = rig.chat.chat.completions.create(
            model="shunter", messages=[{"role": "user", "content": text}], stream=True
        )
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    except openai.APIError as error:
        if isinstance(error, openai.APITimeoutError) or error.code == "timeout":
            raise
        return None


DOORS = [ask, stream, resumed_events, chat_stream]


def kill_the_agents(rig):
    rig.agents.kill_and_start()


def kill_the_worker(rig):
    rig.crew.workers[0].kill()


def kill_the_gateway(rig):
    rig.gateway.kill_and_start()


def kill_all_three(rig):
    for fault in (kill_the_agents, kill_the_worker, kill_the_gateway):
        fault(rig)


def kill_redis(rig):
    rig.server.kill()
    time.sleep(1)
    rig.server.start()


FAULTS = [kill_the_agents, kill_the_worker, kill_the_gateway, kill_redis, kill_all_three]


def _outcome(rig, door, text):
    try:
        reply = door(rig, text)
    except Exception as error:
        return f"{door.__name__} raised {error!r}"
    if reply is None:
        return "clear error"
    is_whole = reply == "".join(whole_reply(text, reply.partition("/")[0]))
    return "whole" if is_whole else f"{door.__name__} gave {reply!r}"


def _is_ready(rig):
    with suppress(httpx.TransportError):
        return rig.http.get("/models").is_success


def _round(rig, fault, number, requests):
    rig.crew.ready()
    eventually(lambda: _is_ready(rig), TIMEOUT)
    rig.redis.delete(HALFWAY, GO_ON)
    cases = islice(cycle(product(DOORS, KEYWORDS)), requests)
    with ThreadPoolExecutor(requests) as threads:
        asks = [threads.submit(_outcome, rig, door, f"{word} {number}-{n}") for n, (door, word) in enumerate(cases)]
        try:
            eventually(lambda: rig.redis.scard(HALFWAY) == requests, TIMEOUT)
            fault(rig)
        finally:
            rig.redis.set(GO_ON, "")
        return [each.result() for each in asks]


def drill(faults, requests, say=print):
    """Return how often each outcome came, with `requests` open at each fault. Any but the first three is a failure."""
    outcomes = Counter()
    with _rig() as rig:
        for number, fault in enumerate(faults):
            say(fault.__name__.replace("_", " "))
            outcomes.update(_round(rig, fault, number, requests))
        outcomes["restarts"] = len(rig.restarts)
        outcomes.update(rig.crew.crashes)
    return outcomes


def has_passed(outcomes):
    return outcomes.keys() <= {"whole", "clear error", "restarts"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.drill.answers", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="How many times each fault comes.")
    parser.add_argument("--requests", type=int, default=96, help="How many are halfway at each fault.")
    arguments = parser.parse_args()
    found = drill(FAULTS * arguments.rounds, arguments.requests, say=lambda line: print(line, file=sys.stderr))
    for name, count in found.most_common():
        print(f"{count:>7,}  {name}")
    sys.exit(0 if has_passed(found) else 1)
