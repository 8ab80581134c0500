"""Sets of conversations: sgd's real ones, and support chats assembled from other data sets' train and val rows."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import yaml

from benchmarks.data import read_split
from shunter.catalog.model import Row

PHRASES = yaml.safe_load(Path(__file__).with_name("turns.yaml").read_bytes())
FOLLOW_UPS = ("identifiers", "answers", "remarks", "small_talk")
# clinc150's scenes for chit-chat, which would own the small talk that the assembled chats leave without a scene.
CHAT_SCENES = re.compile(r"yes|no|maybe|greeting|goodbye|thank_you|repeat|cancel|are_you_a_bot|.*_name|general_.*")
# The same for powerplay11.
LIVE_CHAT_SCENES = ("GREETINGS_DAY", "PRESENCE", "THANKS", "APPRECIATION")


@dataclass(frozen=True)
class ChatSet:
    """A catalogue's examples, and labelled turns in order. `kinds` says what each turn is, such as `greeting`."""

    name: str
    examples: list[Row]
    turns: list[Row]
    kinds: list[str]


def sgd(data, split="val", without=(), replies=True):
    """Return sgd's conversations. The scenes in `without` leave the catalogue, so that their turns are out of scope."""
    turns, kinds = [], []
    for _, rows in groupby(read_split(data, "sgd", split), lambda row: row.conversation):
        previous = None
        for row in rows:
            kind = "follow-up" if row.scene == previous else "change" if previous else "opening"
            previous, scene = row.scene, None if row.scene in without else row.scene
            kinds.append(kind if scene or kind == "follow-up" else "out of scope")
            turns.append(row.model_copy(update={"scene": scene, "reply": row.reply if replies else None}))
    examples = [row for row in read_split(data, "sgd", "train10") if row.scene not in without]
    return ChatSet(
        f"sgd {split}" + " less 4 scenes" * bool(without) + ", no replies" * (not replies), examples, turns, kinds
    )


def fitting_sets(data):
    """Return the sets that the shipped weights are fitted on."""
    clinc, massive = (requests_and_examples(data, name) for name in ("clinc150", "massive_en"))
    by_domain = [[Row(text=row.text, scene=row.scene.split("_")[0]) for row in rows] for rows in massive]
    return [
        sgd(data),
        sgd(data, replies=False),
        sgd(data, without=("buses", "homes", "music", "services")),
        _support_chats("clinc150, 6 scenes", *clinc, scenes=6, count=100),
        _support_chats("clinc150, 40 scenes", *clinc, scenes=40, count=250),
        _support_chats("massive_en, 10 domains", *by_domain, scenes=10, count=250),
    ]


def held_out_sets(data):
    """Return sets whose requests, scenes and follow-up phrases the shipped weights have never seen."""
    shop = read_split(data, "sofmattress", "train")
    strays = [row for row in read_split(data, "clinc150", "train") if row.scene is None]
    banking, banking_examples = requests_and_examples(data, "banking77")
    return [
        _support_chats("banking77, 20 scenes", banking + strays, banking_examples, scenes=20, count=200, held_out=True),
        _support_chats("sofmattress, 15 scenes", shop[1::2] + strays, shop[::2], scenes=15, count=200, held_out=True),
    ]


def live_sets(data):
    """Return chats whose requests come from live traffic, and so are unlike their catalogue's examples."""
    sets = []
    for name, scenes in (("sofmattress", 15), ("powerplay11", 30)):
        traffic = read_split(data, name, "test")
        examples = [row for row in read_split(data, name, "train") if row.scene not in LIVE_CHAT_SCENES]
        sets.append(
            _support_chats(f"{name} live, {scenes} scenes", traffic, examples, scenes, count=400, held_out=True)
        )
    return sets


def phrases(kind, held_out=False):
    """Return every fourth phrase of a kind for the held-out sets, or the others."""
    return [str(text) for index, text in enumerate(PHRASES[kind]) if (index % 4 == 3) == held_out]


def requests_and_examples(data, name):
    """Return a data set's val and train10 rows, without its scenes for chit-chat."""
    return [
        [row for row in read_split(data, name, split) if not CHAT_SCENES.fullmatch(row.scene or "")]
        for split in ("val", "train10")
    ]


def _support_chats(name, requests, examples, scenes, count, held_out=False):
    """Assemble chats for a catalogue of some of the scenes. Requests of the other scenes are out of scope."""
    draw = random.Random(name)
    known, texts = defaultdict(list), defaultdict(list)
    for row in draw.sample(examples, len(examples)):
        known[row.scene].append(row)
    for row in requests:
        texts[row.scene].append(row.text)
    chosen = draw.sample(sorted(scene for scene in known if scene in texts and scene), scenes)
    strays = [text for scene in texts if scene not in chosen for text in texts[scene]]
    turns, kinds = [], []
    for number in range(count):
        has_replies = number % 2
        for text, scene, kind, reply in _chat(draw, {scene: texts[scene] for scene in chosen}, strays, held_out):
            said = draw.choice(PHRASES[reply]) if has_replies else None
            text = re.sub("#", lambda _: str(draw.randrange(10)), text)
            turns.append(Row(text=text, scene=scene, conversation=str(number), reply=said))
            kinds.append(kind)
    return ChatSet(name, [row for scene in chosen for row in known[scene][:10]], turns, kinds)


def _chat(draw, texts, strays, held_out):
    """Yield each turn's text, scene and kind, and the kind of the agent's reply."""
    for _ in range(draw.choice([0, 0, 1, 1, 1, 2])):
        yield draw.choice(phrases("greetings", held_out)), None, "greeting", "welcomes"
    for number, topic in enumerate(draw.sample(sorted(texts), draw.choice([1, 1, 2, 2, 3]))):
        scene = None if draw.random() < 0.12 else topic
        lead = draw.choice(PHRASES["transitions"]) if number and draw.random() < 0.4 else ""
        kind = "out of scope" if scene is None else "change" if number else "opening"
        yield lead + draw.choice(texts[scene] if scene else strays), scene, kind, "questions"
        for left in reversed(range(draw.randint(1, 6 if scene else 2))):
            reply, chance = "questions" if left else "conclusions", draw.random()
            if scene and chance < 0.03:
                yield draw.choice(strays), None, "out of scope", reply
            elif scene and chance < 0.15:
                yield draw.choice(texts[scene]), scene, "same topic", reply
            else:
                yield draw.choice(phrases(draw.choice(FOLLOW_UPS), held_out)), scene, "follow-up", reply
