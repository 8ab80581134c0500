"""Throughput of real workers on sgd's turns, against the same texts without their conversations."""

import os
from itertools import chain, groupby, zip_longest

import numpy as np

from benchmarks.conversations.assemble import sgd
from benchmarks.data import catalog_of
from benchmarks.speed.contenders import Shunter
from benchmarks.speed.load import Bench
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect


class _WithRows(Shunter):
    """Queues rows instead of texts, each with its conversation if it has one."""

    def queue(self, redis, request_id, row):
        conversation = {"conversation": row.conversation} if row.conversation else {}
        redis.xadd(self._keys.requests, {"id": request_id, "text": row.text, **conversation})


def throughput(data, rounds):
    """Print the median ratio for one worker and for two, with conversations back to back and turn about."""
    chats = sgd(data, "test")
    catalog = catalog_of(chats.examples, "sgd-train10")
    conversations = [list(turns) for _, turns in groupby(chats.turns, lambda row: row.conversation)]
    orders = {"back to back": chats.turns, "turn about": list(filter(None, chain(*zip_longest(*conversations))))}
    cores = sorted(os.sched_getaffinity(0))[:2]
    with PrivateRedis() as server:
        settings = Settings(redis_url=server.url)
        queues = [catalog.destination(scene).queue for scene in [None, *catalog.by_name]]
        bench = Bench(_WithRows(catalog, settings), connect(settings), queues, _alone(sgd(data).turns[:20]))
        print(f"{len(chats.turns):,} turns, medians of {rounds} rounds, requests a second")
        print(f"{'':28}{'alone':>8}{'turns':>8}{'ratio':>7}")
        for workers in range(1, len(cores) + 1):
            for name, turns in orders.items():
                alone, together = np.transpose(
                    [
                        [bench.burst(rows, cores[:workers]).per_second for rows in (_alone(turns), turns)]
                        for _ in range(rounds)
                    ]
                )
                figures = f"{np.median(alone):8.0f}{np.median(together):8.0f}{np.median(together / alone):7.2f}"
                print(f"{f'{workers} of {len(cores)} workers, {name}':28}{figures}", flush=True)


def _alone(rows):
    return [row.model_copy(update={"conversation": None}) for row in rows]
