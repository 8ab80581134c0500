"""What these tests share. They route for a bicycle workshop, whose texts are model-written and model-labelled."""

import csv
import hashlib
import json
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from tests.workers import eventually

# Three steps in a row: repairs and rentals report, and billing does not.
THREE_STEPS = "mend the puncture on my bike and then reserve a tandem for Sunday and then send me the invoice"
# Only the workshop's fitted selector makes this MULTIAGENT.
WIDE_FIX = "fix the crash in Booking.total"
# Where the named catalogue sends orders.
WEBHOOK = "https://agents.example/orders"
MONTHS = ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October"]
TRAFFIC = {
    "repairs": [
        "my brakes have been failing since {}",
        "the chain snapped in {}, can you fix it",
        "the wheel has wobbled since {} and needs mending",
        "please repair the gears, broken since {}",
    ],
    "rentals": [
        "can I rent a bike in {}",
        "we want to hire three bicycles in {}",
        "are electric bikes for hire during {}",
        "I need a rental bike for a week in {}",
    ],
    "billing": [
        "I was overcharged in {}",
        "my refund from {} has not arrived",
        "send the bill for {} again",
        "why did my {} payment fail",
    ],
    "none": ["which stars can I see in {}", "what should I plant in {}", "is Rome crowded in {}", "name a {} festival"],
}
LABELS = {text.format(month): scene for scene, texts in TRAFFIC.items() for text in texts for month in MONTHS}


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def read_json(path):
    """The content of a JSON file. JSON Lines give a list."""
    text = path.read_text(encoding="utf-8")
    return json_lines(text) if path.suffix == ".jsonl" else json.loads(text)


def write_rows(path, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([("text", "scene"), *rows])
    return path


def fill_in_csv(path, answers):
    """Label an exported sheet from `answers`, which has a scene for some texts, and return the labels given."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["scene"] = answers.get(row["text"].removeprefix("'"), "")
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return {row["text"]: row["scene"] for row in rows if row["scene"]}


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
    kind = redis.type(queue)
    if kind == "none":
        return []
    if kind == "stream":
        return [json.loads(fields["decision"]) for _, fields in redis.xrange(queue)]
    return [json.loads(message) for message in reversed(redis.lrange(queue, 0, -1))]


def leave_a_plan_half_done(redis, request_id):
    """Send THREE_STEPS and answer its first step, so that the second is with its agent and the third waits."""
    redis.xadd("shunter:requests", {"id": request_id, "text": THREE_STEPS})
    [first] = eventually(lambda: queued(redis, "agents.repairs"))
    redis.delete("agents.repairs")
    answer(redis, first["delivery_id"], receipt="tube replaced")
    eventually(lambda: queued(redis, "agents.rentals"))
