"""Puts load on fresh workers, and times it from outside: from queueing a request until its agent has it."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

import numpy as np

from benchmarks.speed.contenders import worker

_PATIENCE = 300


@dataclass(frozen=True)
class Burst:
    per_second: float
    start_seconds: float
    megabytes: float
    cpu_microseconds: float
    redis_microseconds: float
    messages: list[dict]


class Bench:
    """`warm_up` texts reach each worker first, and are not among those that are timed."""

    def __init__(self, contender, redis, queues, warm_up):
        self._contender, self._redis, self._queues, self._warm_up = contender, redis, queues, warm_up
        self._ids = map(str, count())

    def burst(self, texts, cores):
        """Workers are held while the requests are queued, and the clock stops when the backlog is gone.

        Redis's processor time also covers queueing each request and taking its decision.
        """
        with self._workers(cores) as (processes, start_seconds):
            _hold(processes)
            redis_before = self._redis_seconds()
            cpu_before = _cpu_seconds(processes)
            ids = self._queue(texts)
            started = time.perf_counter()
            _release(processes)
            while self._contender.backlog():
                time.sleep(0.01)
            seconds = time.perf_counter() - started
            in_workers = 1e6 * (_cpu_seconds(processes) - cpu_before) / len(texts)
            messages = [json.loads(message) for _, message in self._take(ids)]
            in_redis = 1e6 * (self._redis_seconds() - redis_before) / len(texts)
            megabytes = processes[0].memory_info().rss / 1e6
            return Burst(len(texts) / seconds, start_seconds, megabytes, in_workers, in_redis, messages)

    def idle_latencies(self, texts, core):
        """One request at a time, with a pause between."""
        latencies = []
        with self._workers([core]):
            for text in texts:
                time.sleep(0.01)
                started = time.perf_counter()
                latencies += [arrived - started for arrived in self._collect(self._queue([text]))]
        return np.array(latencies)

    def loaded_latencies(self, texts, core, per_second):
        """Requests arrive at random, as independent users' do. Each is timed from when it was due to be sent."""
        with self._workers([core]):
            ids = [next(self._ids) for _ in texts]
            due = time.perf_counter() + np.random.default_rng(0).exponential(1 / per_second, len(texts)).cumsum()

            def send():
                for request_id, text, moment in zip(ids, texts, due, strict=True):
                    time.sleep(max(moment - time.perf_counter(), 0))
                    self._contender.queue(self._redis, request_id, text)

            threading.Thread(target=send).start()
            return np.array(self._collect(ids)) - due

    @contextmanager
    def _workers(self, cores):
        """Each starts while the others are held, so it is warmed up too. Also gives the seconds to a first decision."""
        self._contender.reset()
        processes = []
        with ExitStack() as running:
            for core in cores:
                _hold(processes)
                ids, started = self._queue(self._warm_up[:1]), time.perf_counter()
                processes.append(running.enter_context(worker(self._contender, core)))
                [first] = self._collect(ids)
                self._collect(self._queue(self._warm_up))
            _release(processes)
            yield processes, first - started

    def _redis_seconds(self):
        used = self._redis.info("cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    def _queue(self, texts):
        pipeline, ids = self._redis.pipeline(transaction=False), [next(self._ids) for _ in texts]
        for request_id, text in zip(ids, texts, strict=True):
            self._contender.queue(pipeline, request_id, text)
        pipeline.execute()
        return ids

    def _collect(self, ids):
        """When each request first reached a queue."""
        return [moment for moment, _ in self._take(ids)]

    def _take(self, ids):
        """The time and the content of each request's first message. One that was split arrives as several."""
        arrived, waiting, give_up = {}, set(ids), time.monotonic() + _PATIENCE
        while waiting:
            assert time.monotonic() < give_up, f"{self._contender.name} did not deliver {len(waiting)} requests"
            found = self._redis.blmpop(1, len(self._queues), *self._queues, direction="RIGHT", count=1000)
            now = time.perf_counter()
            for message in found[1] if found else ():
                request_id = json.loads(message)["id"]
                arrived.setdefault(request_id, (now, message))
                waiting.discard(request_id)
        return [arrived[request_id] for request_id in ids]


def _cpu_seconds(processes):
    return sum(times.user + times.system for times in (process.cpu_times() for process in processes))


def _hold(processes):
    for process in processes:
        process.suspend()
    # The reads that they left waiting in Redis must expire.
    time.sleep(1.1 if processes else 0)


def _release(processes):
    for process in processes:
        process.resume()
