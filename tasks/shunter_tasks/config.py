"""Celery's configuration, from Shunter's settings."""

from typing import Any
from urllib.parse import quote, urlsplit

from kombu import Exchange, Queue
from redis.connection import parse_url

from shunter.settings import Settings
from shunter.transport.connection import SOCKET_TIMEOUT, SentinelUrl
from shunter.transport.keys import Keys

# A free thread checks the tasks' queues in this order. The LLM's comes last, so that it delays the others least.
TASKS = ("route", "topology", "analysis")


def celery_config(settings: Settings) -> dict[str, Any]:
    keys = Keys(settings.prefix)
    url, ssl, sentinel = _server(settings.redis_url)
    queues = {f"shunter.{name}": keys.task_queue(name) for name in TASKS}
    return {
        "broker_url": url,
        "broker_use_ssl": ssl,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,
        "broker_transport_options": {
            **sentinel,
            # kombu's own names are shared by every Celery app in the database.
            **{f"unacked{part}_key": keys.task_queue(f"unacked{part}") for part in ("", "_index", "_mutex")},
            "visibility_timeout": 2 * settings.deadline,
            "queue_order_strategy": "priority",
            "socket_timeout": SOCKET_TIMEOUT,
            "socket_connect_timeout": SOCKET_TIMEOUT,
            "socket_keepalive": True,
        },
        "result_backend": url,
        "result_backend_transport_options": sentinel,
        "redis_backend_use_ssl": ssl,
        "result_expires": max(settings.decision_ttl, 1),
        "task_queues": [Queue(queue, Exchange(queue), queue) for queue in queues.values()],
        "task_routes": {task: {"queue": queue} for task, queue in queues.items()},
        "task_default_queue": queues["shunter.route"],
        "task_acks_late": True,
        "worker_pool": "threads",
        "worker_concurrency": settings.llm_concurrency,
        "worker_prefetch_multiplier": 1,
        # Celery lowers the prefetch count after a lost connection, and does not always raise it again.
        "worker_enable_prefetch_count_reduction": False,
        "worker_enable_remote_control": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_redirect_stdouts": False,
    }


def _server(url: str) -> tuple[str, dict[str, Any] | None, dict[str, Any]]:
    """Return the Redis URL in Celery's format, with its TLS options and its Sentinel options."""
    parts, sentinel = urlsplit(url), SentinelUrl.parse(url)
    options = sentinel.options if sentinel else parse_url(url)  # type: ignore[no-untyped-call]
    login = ":".join(quote(options.get(name, ""), safe="") for name in ("username", "password"))
    ssl = None
    if parts.scheme in ("rediss", "sentinels"):
        ssl = {"ssl_cert_reqs": "required"} | {key: value for key, value in options.items() if key.startswith("ssl_")}
    db = options.get("db", 0)
    if sentinel:
        urls = ";".join(f"sentinel://{login}@{host}:{port}/{db}" for host, port in sentinel.sentinels)
        return urls, ssl, {"master_name": sentinel.master, "sentinel_kwargs": sentinel.sentinel_options}
    if parts.scheme == "unix":
        return f"redis+socket://{login}@{parts.path}?virtual_host={db}", None, {}
    return f"{parts.scheme}://{login}@{parts.netloc.rpartition('@')[2]}/{db}", ssl, {}
