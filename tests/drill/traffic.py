"""The drill's catalogue, and a producer that sends a seeded mix of requests and remembers which Redis accepted."""

import random
import threading
from contextlib import suppress
from itertools import count

from redis import RedisError

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.catalog.samples import sample_folder
from shunter.transport.connection import connect
from tests.checkouts import SHOP, write_files
from tests.serving.inline import STREAM

PLACES = ["Porto", "Toronto", "Ningbo", "Hamburg", "Dubai", "Santos", "Busan", "Durban"]
# Requests per burst, and the backlog at which the producer waits for the workers.
_BURST, _MOST_WAITING = 25, 1000

_INVALID = [{"text": " "}, {"text": "quote {place}", "meta": "{{broken"}, {"text": "fix it", "repo": "{place}"}]
# Each kind's share of the traffic, and its requests. A `number` is new each time, so the workers' caches must forget.
_MIX = [
    (45, [{"text": "please quote sea freight to {place}, our reference {number}"}]),
    (
        44,
        [
            {"text": "what would it cost to ship three pallets from {place} by air?"},
            {"text": "has the plane with our cargo landed in {place} yet?"},
            {"text": "nudge the customer in {place} about last month's overdue invoice"},
        ],
    ),
    (2, [{"text": "send me the balance sheet of branch {number}"}]),
    (4, [{"text": "recommend a novel set in {place}"}, {"text": "something is off with {place}"}]),
    (2, [{"text": "Please quote sea freight to {place}. Then send me this quarter's profit and loss statement."}]),
    (
        1,
        [
            {"text": "rename the function round_price everywhere it is used", "repo": "shop"},
            {"text": "fix the typo in the docstring of send_email", "repo": "shop"},
        ],
    ),
    (2, _INVALID),
]


def drill_catalog(folder, quoting_queue="agents.quoting"):
    """The logistics sample with a repository. The finance agent reports, so its requests run as plans."""
    sample = load_catalog(sample_folder("logistics"))
    changes = {"finance": {"reports": True}, "quoting": {"queue": quoting_queue}}
    return Catalog(
        folder=sample.folder,
        config=sample.config.model_copy(update={"repos": {"shop": str(write_files(folder, SHOP))}}),
        scenes=tuple(scene.model_copy(update=changes.get(scene.name)) for scene in sample.scenes),
        rejects=sample.rejects,
    )


def requests(seed):
    chance = random.Random(seed)
    for number in count():
        [(_, forms)] = chance.choices(_MIX, [share for share, _ in _MIX])
        values = {"place": chance.choice(PLACES), "number": number}
        kind = "invalid" if forms is _INVALID else "valid"
        yield {"id": f"{kind}-{number}"} | {name: form.format(**values) for name, form in chance.choice(forms).items()}


class Producer(threading.Thread):
    """Sends until `quota` requests are accepted. It never repeats one, so each id has at most one entry."""

    def __init__(self, settings, seed, rate, stop):
        super().__init__(daemon=True)
        self.quota = 0
        self.accepted = {}
        self.sending = threading.Lock()
        self._redis = connect(settings, retries=0)
        self._requests, self._pause, self._stopping = requests(seed), _BURST / rate, stop

    def run(self):
        while not self._stopping.wait(self._pause):
            with suppress(RedisError):
                if self._redis.xlen(STREAM) < _MOST_WAITING:
                    self.send([next(self._requests) for _ in range(min(_BURST, self.quota - len(self.accepted)))])

    def send(self, burst):
        pipeline = self._redis.pipeline(transaction=False)
        for fields in burst:
            pipeline.xadd(STREAM, fields)
        with self.sending:
            for fields, reply in zip(burst, pipeline.execute(raise_on_error=False), strict=True):
                if isinstance(reply, bytes):
                    self.accepted[fields["id"]] = reply
