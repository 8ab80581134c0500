"""Celery's side of a worker, when things go wrong."""

from celery import Celery

from shunter.deliveries.celery_task import task_message
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.scripted_llm import Response, ScriptedLlm, choose
from tests.serving.inline import QUOTE
from tests.workers import Worker, eventually

ROUTE = "shunter:tasks:route"


def test_tasks_are_held_without_a_bundle_or_room_and_taken_again_after_junk(settings, redis, bundle):
    producer = Celery(broker=settings.redis_url, backend=settings.redis_url, set_as_current=False)

    def route(text):
        return producer.send_task("shunter.route", [text], queue=ROUTE)

    slow = ScriptedLlm(lambda call: Response(choose(None), delay=1))
    with slow, Worker(SHUNTER_LLM_CONCURRENCY=1, **slow.env) as worker:
        early = route(QUOTE)
        eventually(lambda: not redis.llen(ROUTE))
        BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
        assert early.get(60)["scene"] == "quoting"

        unsure = route("recommend a novel")
        eventually(lambda: slow.calls)
        redis.config_set("maxmemory", 1)
        try:
            eventually(lambda: worker.get("/readyz") == (503, "Redis: OutOfMemoryError\n"))
            eventually(lambda: worker.metric("shunter_llm_calls_total"))
        finally:
            redis.config_set("maxmemory", 0)
        assert unsure.get(60)["queue"] == "agents.general"

        redis.lpush(ROUTE, "not a task", task_message("shunter.misspelt", ROUTE, ["a private matter"], {}))
        assert route(QUOTE).get(60)["scene"] == "quoting"
        assert "shunter.misspelt" in worker.log
        assert "a private matter" not in worker.log
