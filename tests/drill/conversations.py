"""Send interleaved conversations through three workers, with kills and a slow LLM, and check the order of the turns."""

import argparse
import json
import random
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from zlib import crc32

from redis import RedisError

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.catalog.samples import sample_folder
from shunter.catalog.section import Destination
from shunter.compile.build import compile_catalog
from shunter.llm.http_client import open_chat
from shunter.messages import Request
from shunter.router import Router
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.drill.crew import Crew
from tests.drill.traffic import PLACES
from tests.scripted_llm import Response, ScriptedLlm, choose
from tests.serving.inline import STREAM, dead_letters
from tests.workers import eventually

# Every scene delivers to this one list, whose order is therefore the order in which the turns were published.
QUEUE = "agents.all"
_DEADLINE, _LLM_SECONDS, _WORKERS = 5, 0.3, 3
# This many conversations are under way at once, and this many turns are sent at a time.
_OPEN, _BURST = 100, 40
_TURNS = [
    (25, ["what would it cost to ship three pallets from {place} by air?", "has the plane landed in {place} yet?"]),
    (69, ["yes please", "{number}", "thanks"]),
    (4, ["give me a good recipe from {place}"]),
    (2, [" "]),
]


@dataclass(frozen=True)
class Outcome:
    """`different` counts turns that one process routes elsewhere, in conversations in which the LLM always answered."""

    turns: int
    dead: int
    asked_llm: int
    kills: int
    lost: int
    doubled: int
    out_of_order: int
    compared: int
    different: int
    crashes: list[str]
    leftovers: list[bytes]

    @property
    def passed(self):
        faults = self.lost, self.doubled, self.out_of_order, self.different, self.crashes, self.leftovers
        return not any(faults)


def interleaved(conversations, seed):
    """Return the turns of all conversations, mixed. Half of the time, a turn comes right behind the one before it."""
    chance, waiting, left, turns = random.Random(seed), list(range(conversations)), {}, []
    name = None
    while waiting or left:
        while waiting and len(left) < _OPEN:
            left[f"c{waiting.pop()}"] = chance.randint(2, 8)
        name = name if name in left and chance.random() < 0.5 else chance.choice(sorted(left))
        [(_, forms)] = chance.choices(_TURNS, [share for share, _ in _TURNS])
        text = chance.choice(forms).format(place=chance.choice(PLACES), number=chance.randrange(10**7, 10**8))
        turns.append(Request(str(len(turns)), text, conversation=name))
        left[name] -= 1
        if not left[name]:
            del left[name]
    return turns


def drill(conversations, seed, kills=4):
    turns, stop = interleaved(conversations, seed), threading.Event()
    with ExitStack() as stack:
        server = stack.enter_context(PrivateRedis("appendonly yes", "appendfsync always"))
        settings = Settings(redis_url=server.url)
        redis = stack.enter_context(connect(settings, retries=100))
        bundle = compile_catalog(_catalog(), settings)
        BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
        llm = stack.enter_context(ScriptedLlm(lambda call: Response(_answer(call), delay=_LLM_SECONDS)))
        env = {"SHUNTER_REDIS_URL": server.url, "SHUNTER_DEADLINE": _DEADLINE, "SHUNTER_LLM_CALLS_PER_MINUTE": 99_999}
        # Workers would find out that this LLM guesses, and then decide otherwise than the process that they are
        # compared with.
        env["SHUNTER_AUTO_TIGHTEN"] = "false"
        crew = stack.enter_context(Crew(_WORKERS, env | llm.env | {"SHUNTER_BATCH_SIZE": 16}, stop))
        crew.ready()
        share = -(-len(turns) // (kills + 2))
        for number, start in enumerate(range(0, len(turns), share)):
            _send(redis, turns[start : start + share], kill=crew.workers[number % _WORKERS] if number < kills else None)
            if number == kills:
                server.kill()
                server.start()
            crew.ready()
        eventually(lambda: not redis.xlen(STREAM), timeout=600)
        published = [json.loads(message) for message in reversed(redis.lrange(QUEUE, 0, -1))]
        dead = [letter.entry.request_id for letter in dead_letters(redis)]
        leftovers = redis.keys("shunter:conversation:turns:*")
        llm.script = _answer
        alone = Router(bundle, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))
        expected = {one.id: one.scene for one in alone.decide([turn for turn in turns if turn.text.strip()])}
        return _outcome(turns, published, dead, expected, crew, leftovers)


def _catalog():
    sample = load_catalog(sample_folder("logistics"))
    config = sample.config.model_copy(update={"split": False, "fallback": Destination(queue=QUEUE)})
    scenes = tuple(scene.model_copy(update={"queue": QUEUE}) for scene in sample.scenes)
    return Catalog(folder=sample.folder, config=config, scenes=scenes, rejects=sample.rejects)


def _answer(call):
    """Choose by the request and the turns before it, so that a turn decided on the wrong history shows."""
    question = json.loads(call.user)
    choices = [*sorted(call.offered), None]
    return choose(choices[crc32(json.dumps([call.request, question.get("earlier_turns")]).encode()) % len(choices)])


def _send(redis, turns, kill):
    """Send turns in bursts, and kill a worker at the first moment when it holds some."""
    for start in range(0, len(turns), _BURST):
        pipeline = redis.pipeline()
        for turn in turns[start : start + _BURST]:
            pipeline.xadd(STREAM, {"id": turn.id, "text": turn.text, "conversation": turn.conversation})
        pipeline.execute()
        for _ in range(10):
            with suppress(RedisError):
                holders = redis.xpending(STREAM, "workers")["consumers"] if kill else ()
                if any(f"-{kill.process.pid}-" in holder["name"].decode() for holder in holders):
                    kill = kill.kill()
            time.sleep(0.01)


def _outcome(turns, published, dead, expected, crew, leftovers):
    endings = Counter([*(decision["id"] for decision in published), *dead])
    by_conversation = defaultdict(list)
    for decision in published:
        by_conversation[decision["conversation"]].append(decision)
    orders = [[int(decision["id"]) for decision in decisions] for decisions in by_conversation.values()]
    # A turn that is reclaimed from a dead worker is decided without the LLM, which changes what follows.
    comparable = [
        decision
        for decisions in by_conversation.values()
        if not any(decision["reason"] in ("deadline", "llm_unavailable") for decision in decisions)
        for decision in decisions
    ]
    return Outcome(
        turns=len(turns),
        dead=len(dead),
        asked_llm=sum("llm" in decision for decision in published),
        kills=crew.kills,
        lost=sum(turn.id not in endings for turn in turns) + len(expected.keys() & dead),
        doubled=sum(times > 1 for times in endings.values()),
        out_of_order=sum(order != sorted(order) for order in orders),
        compared=len(comparable),
        different=sum(decision["scene"] != expected[decision["id"]] for decision in comparable),
        crashes=crew.crashes,
        leftovers=leftovers,
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.drill.conversations", description=__doc__)
    parser.add_argument("--conversations", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    outcome = drill(arguments.conversations, arguments.seed)
    for name, value in vars(outcome).items():
        print(f"{name.replace('_', ' '):14}{value}")
    sys.exit(0 if outcome.passed else 1)


if __name__ == "__main__":
    main()
