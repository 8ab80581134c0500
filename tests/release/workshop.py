"""What these tests share. They route for a bicycle workshop, whose texts are model-written and model-labelled."""

import hashlib
import json
from contextlib import contextmanager
from threading import Thread

import yaml

from tests.release.released import STORED
from tests.workers import eventually

SURFACE = yaml.safe_load((STORED.parent / "surface.yaml").read_text())
# Three steps in a row: repairs and rentals report, and billing does not.
THREE_STEPS = "mend the puncture on my bike and then reserve a tandem for Sunday and then send me the invoice"
# Only the workshop's fitted selector makes this MULTIAGENT.
WIDE_FIX = "fix the crash in Booking.total"


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def read_json(name):
    """A file under stored/. JSON Lines give a list."""
    text = (STORED / name).read_text(encoding="utf-8")
    return json_lines(text) if name.endswith(".jsonl") else json.loads(text)


def as_released(now, then):
    """`now` without the fields that `then` lacks, at any depth, so that comparing them allows additions only."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_released(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


def field_paths(value, path=""):
    """The dotted path of every field in a JSON value."""
    if isinstance(value, list):
        return {found for item in value for found in field_paths(item, path)}
    if isinstance(value, dict):
        return {path} | {found for name in value for found in field_paths(value[name], f"{path}.{name}")}
    return {path}


@contextmanager
def running(agent):
    thread = Thread(target=agent.run)
    thread.start()
    try:
        yield
    finally:
        agent.stop()
        thread.join()


def answer(redis, delivery_id, **artifacts):
    """Report a step as done, as an agent in any language does."""
    handed = [
        {"kind": kind, "content": content, "sha256": hashlib.sha256(content.encode()).hexdigest()}
        for kind, content in artifacts.items()
    ]
    fields = {"status": "done", "usage": '{"calls": 1, "tokens": 350}', "artifacts": json.dumps(handed)}
    redis.xadd("shunter:results", {"delivery_id": delivery_id, **fields})


def queued(redis, queue):
    """The decisions on an agent's list or stream, oldest first."""
    if redis.type(queue) == "stream":
        return [json.loads(fields["decision"]) for _, fields in redis.xrange(queue)]
    return [json.loads(message) for message in reversed(redis.lrange(queue, 0, -1))]


def leave_a_plan_half_done(redis, request_id):
    """Send THREE_STEPS and answer its first step, so that the second is with its agent and the third waits."""
    redis.xadd("shunter:requests", {"id": request_id, "text": THREE_STEPS})
    [first] = eventually(lambda: queued(redis, "agents.repairs"))
    redis.delete("agents.repairs")
    answer(redis, first["delivery_id"], receipt="tube replaced")
    eventually(lambda: queued(redis, "agents.rentals"))
