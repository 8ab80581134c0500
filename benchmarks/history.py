"""What history and tracing cost: processor time in the worker and in Redis, and history's memory.

Dispatchers take turns at the same batches of distinct requests, each with a small `meta`, in an order that is shuffled
for each batch. Only processor time is counted, so other load matters little. The layers do the same work for all, and
cause most of the noise, so a cost is the difference in the time outside them, as a share of all the time, with a 95%
interval over the batches. Each dispatcher is compared with the default one:

- One keeps no history.
- One has the tracing code taken out. The default one runs that code without `OTEL_*` variables.
- One gets a `traceparent` with each request, and passes it on.
- One also exports every span to a collector on loopback, which runs in another process.
"""

import argparse
import gc
import json
import multiprocessing
import random
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.data import catalog_of, read_split
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.serving import spans
from shunter.serving.dispatcher import Dispatcher
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.history import History
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import StreamReader
from tests.tracing.collector import Collector

BATCH = 64
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


class Contender:
    """A worker's handling of the request stream, under a prefix of its own. `around` wraps each batch."""

    def __init__(self, bundle, settings, traceparent="", around=nullcontext):
        router = Router(bundle)
        router.warm_up()
        router.triage = partial(self._timed, router.triage)
        self.redis = connect(settings)
        self.keys = Keys(settings.prefix)
        self._reader = StreamReader(self.redis, self.keys.requests, "benchmark")
        self._dispatcher = Dispatcher(self.redis, settings, "benchmark", lambda name: router)
        self._traced = {"traceparent": traceparent} if traceparent else {}
        self._around = around
        self.seconds = []
        self.seconds_in_layers = []

    def route(self, rows):
        for number, row in enumerate(rows):
            meta = json.dumps({"customer": 10_000 + number, "channel": "web"})
            fields = {"text": row.text, "subject": row.subject or "", "meta": meta}
            self.redis.xadd(self.keys.requests, fields | self._traced)
        with self._around() as finish:
            before = self._clocks()
            self._dispatcher.handle(self._reader.read(len(rows), wait=False), overdue=False)
            if finish:
                finish()
            self.seconds.append(self._clocks() - before)

    def _timed(self, triage, requests):
        before = time.process_time()
        outcomes = triage(requests)
        self.seconds_in_layers.append(time.process_time() - before)
        return outcomes

    def microseconds(self):
        """Return the time for a request in each batch: in the layers, in the rest of the worker, and in Redis."""
        worker, redis = np.transpose(self.seconds)
        layers = np.array(self.seconds_in_layers)
        # The first batch also builds serialisers and loads scripts.
        return 1e6 * np.array([layers, worker - layers, redis])[:, 1:] / BATCH

    def _clocks(self):
        used = self.redis.info("cpu")
        return np.array([time.process_time(), used["used_cpu_sys"] + used["used_cpu_user"]])


@contextmanager
def without_tracing_code():
    with (
        patch("shunter.serving.dispatcher.routing_spans", lambda requests, queue: nullcontext(requests)),
        patch("shunter.serving.publisher.end_routing_span", lambda decision, receipt: None),
    ):
        yield


@contextmanager
def exporting(provider):
    """Give workers a tracer, and yield the function that exports its spans."""
    tracer = provider.get_tracer("shunter")
    with patch.object(spans, "worker_tracer", lambda: tracer):
        yield provider.force_flush


@contextmanager
def collected_provider():
    """Yield the provider that a worker makes for a collector on loopback."""
    collector = Collector()
    process = multiprocessing.get_context("fork").Process(target=collector.serve_forever, daemon=True)
    process.start()
    with patch.dict("os.environ", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url):
        provider = spans.worker_provider.__wrapped__()
    yield provider
    provider.shutdown()
    process.terminate()
    collector.server_close()


def measure(data, name, split, most, url, provider):
    def contender(prefix, history_mb=200, **options):
        return Contender(bundle, Settings(redis_url=url, prefix=f"{name}-{prefix}", history_mb=history_mb), **options)

    bundle = compile_catalog(catalog_of(read_split(data, name, split), f"{name}-{split}"), Settings())
    chance = random.Random(0)
    rows = read_split(data, name, "test")
    rows = chance.sample(rows, min(most, len(rows)))
    default = contender("default")
    # What each costs is the difference between two contenders.
    pairs = {
        "history": (contender("no-history", history_mb=0), default),
        "tracing, unused": (contender("no-tracing", around=without_tracing_code), default),
        "passing a traceparent on": (default, contender("passing", traceparent=TRACEPARENT)),
        "exporting": (default, contender("exporting", traceparent=TRACEPARENT, around=partial(exporting, provider))),
    }
    contenders = list(dict.fromkeys(one for pair in pairs.values() for one in pair))
    # As a worker does. A full collection would otherwise cost one contender more than a whole batch.
    gc.freeze()
    for start in range(0, len(rows) - BATCH + 1, BATCH):
        for one in chance.sample(contenders, len(contenders)):
            one.route(rows[start : start + BATCH])

    records, size = History(default.redis, default.keys).size()
    print(f"{name} {split}, {len(rows):,} requests, {size / records:.0f} bytes a record of history")
    for what, (without, with_it) in pairs.items():
        print(f"  {what}: {cost(without, with_it)}")


def cost(without, with_it):
    layers, worker, redis = without.microseconds()
    _, worker_with, redis_with = with_it.microseconds()
    whole = np.mean(layers + worker + redis)
    in_worker = worker_with - worker
    in_redis = redis_with - redis
    shares = (in_worker + in_redis) / whole
    margin = 1.96 * shares.std(ddof=1) / np.sqrt(len(shares))
    return (
        f"{in_worker.mean():+,.0f} µs in the worker and {in_redis.mean():+,.0f} in Redis, "
        f"{shares.mean():+.1%} ± {margin:.1%} of {whole:,.0f} µs"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--catalogues", nargs="+", default=["clinc150/train10", "tickets/train"], help="SET/SPLIT")
    parser.add_argument("--requests", type=int, default=4000, help="the most requests of each test split")
    arguments = parser.parse_args()
    with collected_provider() as provider, PrivateRedis() as server:
        for catalogue in arguments.catalogues:
            measure(arguments.data, *catalogue.split("/"), arguments.requests, server.url, provider)


if __name__ == "__main__":
    main()
