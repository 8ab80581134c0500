"""The HTTP gateway beside one worker: requests a second, and the time that `?wait` adds to an idle worker's median.

For the rates, the worker and the gateway each get one core in turn, and Redis and the load the others. For the medians,
the worker keeps that core and the gateway joins the rest.

The first piece of an answer is timed against `?wait` on the same texts, in turn. A process with an
agent for each queue that they go to streams one piece at once.
"""

import argparse
import asyncio
import multiprocessing
import os
import random
import sys
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from threading import Thread

import numpy as np
import orjson
import psutil

from benchmarks.data import catalog_of, read_split
from benchmarks.speed.contenders import Shunter, worker
from benchmarks.speed.load import Bench
from shunter import Agent, Client
from shunter.serving.private_redis import PrivateRedis, free_port
from shunter.settings import Settings
from shunter.transport.connection import connect
from tests.workers import Worker

CONNECTIONS = 64
IDLE_ROWS = 150
WARM_UP_ROWS = 20
PAUSE = 0.01


async def post_each(port, path, texts, status, pause=0.0):
    """Post the texts in turn over one connection, and return each one's seconds.

    This writes HTTP by hand, because Python's HTTP clients cost more than the gateway does.
    """
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    seconds = []
    for text in texts:
        await asyncio.sleep(pause)
        body, started = orjson.dumps({"text": text}), time.perf_counter()
        writer.write(b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (path, len(body), body))
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
        seconds.append(time.perf_counter() - started)
        assert int(head.split()[1]) == status, answer
    writer.close()
    return seconds


async def first_piece_seconds(port, text):
    """Ask on a new connection, and return the seconds from sending the request to the first piece of its answer."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.sleep(PAUSE)
    body = orjson.dumps({"text": text})
    head = b"POST /v1/answers HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\nContent-Length: %d\r\n\r\n"
    started = time.perf_counter()
    writer.write(head % len(body) + body)
    await reader.readuntil(b"event: piece")
    seconds = time.perf_counter() - started
    await reader.readuntil(b"event: done")
    writer.close()
    return seconds


async def decision_and_first_piece(port, texts):
    """Return the median seconds to a decision with `?wait`, and to the first piece of an answer."""
    pairs = []
    for text in texts:
        [decided] = await post_each(port, b"/v1/requests?wait=60", [text], 200, PAUSE)
        pairs.append((decided, await first_piece_seconds(port, text)))
    return np.median(pairs, axis=0)


def serve_agents(settings, queues):
    for queue in queues:
        Thread(target=Agent(queue, lambda job: job.stream("Hello"), settings=settings).run).start()


@contextmanager
def replying(settings, queues):
    agents = multiprocessing.get_context("fork").Process(target=serve_agents, args=(settings, queues))
    agents.start()
    try:
        yield
    finally:
        agents.kill()
        agents.join()


async def accepted_per_second(port, texts):
    started = time.perf_counter()
    await asyncio.gather(*(post_each(port, b"/v1/requests", texts[at::CONNECTIONS], 202) for at in range(CONNECTIONS)))
    return len(texts) / (time.perf_counter() - started)


def pin(gateway, cores):
    for thread in psutil.Process(gateway.process.pid).threads():
        os.sched_setaffinity(thread.id, cores)


def queues_of(settings, texts):
    with Client(settings.redis_url) as client:
        decisions = [client.wait(id) for id in client.submit_many(texts)]
    # The parts of a composite request name their scenes, whose queues have the default names here.
    parts = [step.scene or "general" for one in decisions if one.plan for step in one.plan.steps]
    return {one.queue for one in decisions if one.queue} | {f"agents.{scene}" for scene in parts}


def one_round(contender, bench, gateway, texts, warm_up, core, settings):
    decided = bench.burst(texts, [core]).per_second
    pin(gateway, [core])
    accepted = asyncio.run(accepted_per_second(gateway.port, texts))
    pin(gateway, os.sched_getaffinity(0))
    direct = bench.idle_latencies(texts[:IDLE_ROWS], core)
    contender.reset()
    with worker(contender, core):
        asyncio.run(post_each(gateway.port, b"/v1/requests?wait=300", warm_up, 200))
        waited = asyncio.run(post_each(gateway.port, b"/v1/requests?wait=60", texts[:IDLE_ROWS], 200, PAUSE))
        # Few texts, so that few idle agents share the cores.
        with replying(settings, queues_of(settings, warm_up)):
            pair = asyncio.run(decision_and_first_piece(gateway.port, islice(cycle(warm_up), IDLE_ROWS)))
    return decided, accepted, 1000 * np.median(direct), 1000 * np.median(waited), *(1000 * pair)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gateway", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--catalogue", choices=["train10", "train"], default="train10")
    parser.add_argument("--rows", type=int, help="Default: all of clinc150's test rows.")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    core, *others = sorted(os.sched_getaffinity(0))
    if not others:
        parser.error("this needs two cores")
    os.sched_setaffinity(0, others)

    catalog = catalog_of(read_split(arguments.data, "clinc150", arguments.catalogue), f"clinc150-{arguments.catalogue}")
    texts = list(dict.fromkeys(row.text for row in read_split(arguments.data, "clinc150", "test")))
    random.Random(0).shuffle(texts)
    warm_up, texts = texts[:WARM_UP_ROWS], texts[WARM_UP_ROWS:][: arguments.rows]
    queues = [catalog.destination(scene).queue for scene in [None, *catalog.by_name]]
    port = free_port()
    command = (sys.executable, "-m", "shunter", "http", "--port", str(port))
    with PrivateRedis() as server, Worker(command=command, SHUNTER_REDIS_URL=server.url) as gateway:
        gateway.port, settings = port, Settings(redis_url=server.url)
        contender = Shunter(catalog, settings)
        bench = Bench(contender, connect(settings), queues, warm_up)
        rounds = [
            one_round(contender, bench, gateway.ready(), texts, warm_up, core, settings)
            for _ in range(arguments.rounds)
        ]
        megabytes = psutil.Process(gateway.process.pid).memory_info().rss / 1e6
    decided, accepted, direct, waited, decision, piece = np.median(rounds, axis=0)
    print(f"clinc150 {arguments.catalogue}, {len(texts):,} requests, medians of {arguments.rounds} rounds")
    print(f"requests a second: a worker decides {decided:,.0f}, the gateway accepts {accepted:,.0f}", end="")
    print(f" ({accepted / decided:.2f} times)")
    print(f"idle median: {direct:.2f} ms through Redis, {waited:.2f} ms with ?wait ({waited - direct:+.2f} ms)")
    print(f"answers: the decision in {decision:.2f} ms, the first piece in {piece:.2f} ms ({piece - decision:+.2f} ms)")
    print(f"the gateway's memory: {megabytes:.0f} MB")


main()
