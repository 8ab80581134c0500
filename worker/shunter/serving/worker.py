"""One worker process: its threads, its health and its heartbeat."""

import gc
import logging
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from uuid import uuid4

from prometheus_client import REGISTRY
from redis import RedisError

from shunter.errors import BundleError, ShunterError
from shunter.messages import Decision, Request, adapter
from shunter.plans.state import PlanRun
from shunter.serving.catalog_watcher import CatalogWatcher
from shunter.serving.consumer_loop import ConsumerLoop
from shunter.serving.dispatcher import Dispatcher
from shunter.serving.endpoints import serve_endpoints
from shunter.serving.gauges import Gauges
from shunter.serving.logs import log
from shunter.serving.relay import Relay
from shunter.serving.shared_llm import open_shared_chat
from shunter.serving.spans import worker_tracer
from shunter.serving.supervisor import Supervisor
from shunter.settings import Settings
from shunter.transport.connection import SOCKET_TIMEOUT, connect
from shunter.transport.fleet import Fleet, Heartbeat, outdated_workers, superseding_worker
from shunter.transport.history import History
from shunter.transport.keys import Keys
from shunter.transport.server_stats import require_one_server, require_supported, server_warnings

_BEAT_SECONDS = 1
# The new objects that start a garbage collection. A full batch has fewer, and frees them without one.
_COLLECT_AFTER = 20_000
_TOO_OLD = "this release is too old to work beside {}; upgrade it, or stop the newer workers first"


class WorkerProcess:
    """Runs a consumer loop for each stream, the outbox's relay, and a thread for heartbeats and new bundles."""

    def __init__(self, settings: Settings) -> None:
        """Connect and check the setup. Raises ShunterError for an unusable Redis, LLM setting or metrics port."""
        self.name = f"{socket.gethostname()}-{os.getpid()}-{uuid4().hex[:4]}"
        self._settings = settings
        self._redis = redis = connect(settings, retries=1)
        keys = Keys(settings.prefix)
        self._fleet = Fleet(redis, keys)
        self._history = History(redis, keys)
        self._preflight()
        self._stopping = threading.Event()
        self._catalogs = catalogs = CatalogWatcher(redis, settings)
        self.dispatcher = Dispatcher(redis, settings, self.name, catalogs.router)
        self._loops: list[ConsumerLoop | Relay] = [
            ConsumerLoop(keys.requests, self.dispatcher, self.name, settings, self._stopping),
            ConsumerLoop(
                keys.results, Supervisor(redis, settings, catalogs.router), self.name, settings, self._stopping
            ),
            Relay(settings, lambda decision: catalogs.router(decision.catalog_name).catalog, self._stopping),
        ]
        self._monitor = threading.Thread(target=self._report_and_poll, name="monitor", daemon=True)
        self._consuming = False
        self._bundles: list[str] = []
        self._outdated: set[str] = set()
        self._write_trouble: str | None = None
        self._endpoints = serve_endpoints(settings, {"/healthz": self.stall, "/readyz": self.trouble})
        REGISTRY.register(Gauges(redis, keys, lambda: catalogs.watchers.values(), lambda: self.trouble() is None))

    def start(self) -> None:
        log(logging.INFO, "worker_started", worker=self.name, metrics_port=self._endpoints.server_port)
        # Each would otherwise hold up a batch for 50 to 100 ms: building a serialiser or the tracer on its first use,
        # and every full garbage collection going through the imported libraries. Bundles come later, so they can still
        # be collected.
        for kind in (Decision, PlanRun):
            adapter(kind)
        worker_tracer()
        gc.freeze()
        gc.set_threshold(_COLLECT_AFTER)
        self._poll_bundle()
        if not self._consuming:
            log(logging.WARNING, "no_bundle", error="waiting for `shunter publish --catalog DIR`")
        self._monitor.start()

    def stop(self) -> None:
        """Stop reading, and wait for the current batches to finish."""
        self._stopping.set()
        for thread in (self._monitor, *self._loops):
            if thread.is_alive():
                thread.join()
        self._catalogs.join()
        with suppress(RedisError):
            self._fleet.leave(self.name)
        log(logging.INFO, "worker_stopped", worker=self.name)

    def route(self, request: Request, task_id: str) -> Decision:
        """Decide and publish a request that came as a Celery task. Wait while there is no bundle or Redis is down."""
        while True:
            try:
                if not self._consuming:
                    raise BundleError("no bundle is published; run `shunter publish --catalog DIR`")
                return self.dispatcher.route(request, task_id)
            except (RedisError, BundleError):
                if self._stopping.wait(_BEAT_SECONDS):
                    raise

    def stall(self) -> str | None:
        """Return which thread has died or hangs, or None. Only a restart repairs that."""
        if not self._consuming or self._stopping.is_set():
            return None
        limit = self._settings.deadline + 2 * SOCKET_TIMEOUT
        for loop in self._loops:
            if not loop.is_alive() or time.monotonic() - loop.progressed > limit:
                return f"no longer consuming {loop.name}"
        return None if self._monitor.is_alive() or not self._monitor.ident else "no longer following bundles"

    def trouble(self) -> str | None:
        """Return why the worker is not ready, or None if it is."""
        if self._stopping.is_set():
            return "stopping"
        if not self._consuming:
            return "no bundle to serve"
        return self.stall() or next((loop.trouble for loop in self._loops if loop.trouble), self._write_trouble)

    def _preflight(self) -> None:
        require_supported(self._redis)
        require_one_server(self._redis, Keys(self._settings.prefix))
        open_shared_chat(self._redis, self._settings, "")
        workers = self._fleet.workers()
        if newer := superseding_worker(workers):
            raise ShunterError(_TOO_OLD.format(newer))
        if any(beat.shadow != self._settings.shadow for beat in workers):
            raise ShunterError(
                "shadow and live workers would take each other's requests; stop the others or change SHUNTER_PREFIX"
            )
        for warning in server_warnings(self._redis):
            log(logging.WARNING, "redis_unsafe", error=warning)

    def _report_and_poll(self) -> None:
        while not self._stopping.is_set():
            with suppress(RedisError):
                self._history.trim(self._settings)
            try:
                self._fleet.report(self._heartbeat())
                self._check_peers()
                self._write_trouble = None
            except RedisError as error:  # An idle loop writes nothing, so it would not notice a full Redis.
                self._write_trouble = f"Redis: {type(error).__name__}"
            if not self._stopping.wait(_BEAT_SECONDS):
                self._poll_bundle()

    def _check_peers(self) -> None:
        """Shut down if this worker is too old for the fleet. Otherwise log each outdated worker once."""
        workers = self._fleet.workers()
        if newer := superseding_worker(workers):
            log(logging.ERROR, "worker_too_old", worker=self.name, error=_TOO_OLD.format(newer))
            self._stopping.set()
            # Celery then finishes the tasks in hand, takes no more, and calls `stop`.
            os.kill(os.getpid(), signal.SIGTERM)
            return
        outdated = outdated_workers(workers)
        for name in outdated.keys() - self._outdated:
            log(logging.WARNING, "worker_outdated", worker=name, error=outdated[name])
        self._outdated = set(outdated)

    def _poll_bundle(self) -> None:
        with suppress(RedisError):
            self._catalogs.poll()
        # A replaced router's caches are in reference cycles, and full collections are otherwise rare.
        bundles = [watcher.router.version for watcher in self._catalogs.watchers.values() if watcher.router]
        if bundles != self._bundles:
            self._bundles = bundles
            gc.collect()
        if not self._consuming and self._catalogs.can_serve:
            for loop in self._loops:
                loop.progressed = time.monotonic()
                loop.start()
            self._consuming = True

    def _heartbeat(self) -> Heartbeat:
        states = {name: watcher.state() for name, watcher in self._catalogs.watchers.items()}
        return Heartbeat(
            name=self.name,
            metrics_port=self._endpoints.server_port,
            shadow=self._settings.shadow,
            trouble=self.trouble(),
            catalogs={name: state for name, state in states.items() if name},
            **asdict(states[None]),
        )
