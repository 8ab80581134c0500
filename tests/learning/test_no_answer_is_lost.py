"""Random sequences of all that can happen to labels, from two pages and the commands. The texts are model-written."""

import random
from collections import defaultdict
from contextlib import ExitStack, suppress

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.rows import read_rows
from shunter.catalog.writer import add_rows
from shunter.errors import InvalidMessage
from shunter.forgetting.erasure import forget
from shunter.forgetting.selection import Selection
from shunter.labels.store import open_store
from shunter.learning.learn import learn_and_save, learn_waiting
from shunter.review.labelling.session import Reply
from shunter.review.labelling.workspace import open_workspace
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from shunter.transport.traffic_sample import TrafficSample
from tests.learning.live_traffic import TRAFFIC, labelled

TEXTS = [row.text for row in TRAFFIC[::3]]
EXAMPLES = {"money": ["pay the bill", "send an invoice"], "flights": ["when does it land", "is the plane late"]}
STEPS = {
    "label": 10,
    "look": 2,
    "undo": 3,
    "correct": 4,
    "verdict": 2,
    "preview": 3,
    "confirm": 4,
    "learn_file": 1,
    "learn_waiting": 1,
    "rename": 1.5,
    "forget": 0.5,
    "publish": 0.5,
    "restart": 1.5,
}


class Desk:
    """Takes the steps, and keeps in `said` what people have answered about each text, oldest first."""

    def __init__(self, folder, settings, redis, see, dice):
        self.folder, self.settings, self.redis, self.see, self.dice = folder, settings, redis, see, dice
        self.inbox, self.store = TrafficSample(redis, settings), open_store(folder, settings)
        self.said = defaultdict(list)
        self.stacks = {"ann": ExitStack(), "bob": ExitStack()}
        self.pages, self.shown, self.previews = {}, {}, {}
        for person in self.stacks:
            self.restart(person)

    def scene(self):
        return self.dice.choice([None, *load_catalog(self.folder).by_name])

    def look(self, person):
        self.shown[person] = self.pages[person].next_task(person)

    def label(self, person):
        """Answer what is on the screen, however long it has been there."""
        if not self.shown.get(person):
            self.look(person)
        task, scene, before = self.shown.pop(person), self.scene(), self.store.last_by(person)
        if task:
            self.pages[person].answer(person, Reply(task.id, (scene,) if scene else ()))
            if self.store.last_by(person) != before:
                self.said[task.request.text].append((person, scene))

    def undo(self, person):
        if last := self.store.last_by(person):
            self.pages[person].undo(person)
            self.shown.pop(person, None)
            answers = self.said[last.text]
            del answers[max(at for at, (who, _) in enumerate(answers) if who == person)]

    def correct(self, _):
        text, scene = self.dice.choice(TEXTS), self.scene()
        self.inbox.correct(text, scene)
        self.said[text].append(("producer", scene))

    def verdict(self, _):
        self.see([self.dice.choice(TEXTS)], self.scene() or "flights")

    def preview(self, person):
        with suppress(InvalidMessage):
            self.previews[person] = self.pages[person].preview_learning().id

    def confirm(self, person):
        with suppress(InvalidMessage):
            self.pages[person].learn(self.previews.pop(person, ""))

    def learn_file(self, _):
        row = Row(text=self.dice.choice(TEXTS), scene=self.scene())
        learn_and_save(self.folder, labelled([row]), self.settings)
        self.said[row.text].append(("file", row.scene))

    def learn_waiting(self, _):
        learn_waiting(self.folder, self.settings, self.redis)

    def rename(self, _):
        path = self.folder / "scenes" / "money.yaml"
        old, new = ("money", "cash") if "name: money" in path.read_text() else ("cash", "money")
        path.write_text(path.read_text().replace(f"name: {old}", f"name: {new}"))

    def forget(self, _):
        text = self.dice.choice(TEXTS)
        forget(Selection(texts=[text]), self.settings, self.folder)
        self.said[text].clear()

    def publish(self, person):
        version = self.pages[person].preview_publishing().id
        self.pages[person].publish(version)
        assert BundleRegistry(self.redis, Keys(self.settings.prefix)).current() == version

    def restart(self, person):
        self.stacks[person].close()
        rows = [Row(text=text, scene=None) for text in TEXTS]
        self.pages[person] = self.stacks[person].enter_context(open_workspace(self.folder, self.settings, rows))

    def check(self):
        """Each text's last answer is learned or waits, and nothing is learned beside it or in place of a person's."""
        path = self.folder / "learned.jsonl"
        learned = read_rows(path).rows if path.exists() else ()
        waiting = [label for label in (*self.store.waiting(), *self.inbox.read()) if label.uses.by_person]
        for text in TEXTS:
            rows = [row for row in learned if row.text == text]
            by_people = [row.scene for row in rows if row.source != "llm"]
            pending = [label.scene for label in waiting if label.text == text]
            answers = [scene for _, scene in self.said[text]]
            assert len(rows) <= 1
            assert {*by_people, *pending} <= set(answers)
            assert not answers or answers[-1] in (*by_people, *pending), text


@pytest.mark.parametrize("seed", range(2))
def test_no_persons_answer_is_lost_or_contradicted(seed, tmp_path, settings, redis, see):
    # A fixed gate makes each fit quick.
    (tmp_path / "catalog.yaml").write_text("format: 1\ngate: {threshold: 0.5}\n")
    add_rows(tmp_path, [Row(text=text, scene=scene) for scene, texts in EXAMPLES.items() for text in texts])
    dice = random.Random(seed)
    desk = Desk(tmp_path, settings, redis, see, dice)
    steps = [*STEPS, *dice.choices(list(STEPS), list(STEPS.values()), k=45)]
    dice.shuffle(steps)
    with desk.stacks["ann"], desk.stacks["bob"]:
        for step in steps:
            getattr(desk, step)(dice.choice(["ann", "bob"]))
            desk.check()
        for step in ("learn_waiting", "rename", "learn_waiting"):
            getattr(desk, step)("ann")
            desk.check()
    # Only a correction that failed its trial may still wait.
    refused = {label.text for label in desk.inbox.read() if label.source == "correction"}
    last = {text: answers[-1][1] for text, answers in desk.said.items() if answers and text not in refused}
    assert last.items() <= {(row.text, row.scene) for row in read_rows(tmp_path / "learned.jsonl").rows}
    assert len(last) >= 5
