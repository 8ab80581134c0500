"""The app, and the bootstep that runs the stream's consumer inside each of its workers."""

import subprocess
import sys
from typing import Any

from celery import Celery, bootsteps, signals

from shunter.errors import ShunterError
from shunter.serving.logs import configure_logs
from shunter.settings import load_settings
from shunter_tasks.config import celery_config
from shunter_tasks.consumer import ConsumerWatchdog

settings = load_settings()
app = Celery("shunter", set_as_current=False)
app.conf.update(celery_config(settings))


class RoutingStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Starts and stops a `WorkerProcess` with the Celery worker, and keeps it in `app.node` for the tasks."""

    requires = ("celery.worker.components:Pool",)

    def __init__(self, worker: Any, **options: Any) -> None:
        from shunter.serving.worker import WorkerProcess

        super().__init__(worker, **options)
        if worker.pool_cls.__module__ != "celery.concurrency.thread":
            raise ShunterError("Shunter needs Celery's threads pool; leave out --pool and start one worker per core")
        # Workers share nothing but the stream, so Celery's messages between workers are switched off.
        worker.options.update(without_mingle=True, without_gossip=True, without_heartbeat=True)
        app.node = WorkerProcess(settings)
        if settings.catalog:
            _offer_catalog()

    def create(self, worker: Any) -> Any:
        return app.node

    def terminate(self, worker: Any) -> None:
        """Do nothing on a cold shutdown. Other workers will reclaim the pending entries."""


def _offer_catalog() -> None:
    """Publish SHUNTER_CATALOG in a subprocess, so that the worker never imports torch or Chroma."""
    command = [sys.executable, "-m", "shunter", "publish", "--catalog", str(settings.catalog), "--unless-overruled"]
    if status := subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        sys.exit(status)


def _set_up_logs(**_: Any) -> None:
    configure_logs(settings.log_level)


def _flush_spans(**_: Any) -> None:
    from shunter.serving.spans import flush_spans

    flush_spans()


app.steps["worker"].add(RoutingStep)
app.steps["consumer"].add(ConsumerWatchdog)
# `celeryd_init` fires before Celery's first warnings. A listener on `setup_logging` stops Celery from changing logging.
signals.celeryd_init.connect(_set_up_logs)
signals.setup_logging.connect(_set_up_logs)
# This fires once the pool's last task has ended.
signals.worker_shutdown.connect(_flush_spans)
