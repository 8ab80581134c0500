"""Coverage and wrong routes on banking77 with and without `clarify`, with a simulated user and no LLM.

The catalogue is train10, and each request of the split opens a conversation. If the question offers its scene, the user
picks that in one of four ways, drawn at random: by its place, by its name, by a model-written description that the
catalogue does not have, or by another request for it from train. Otherwise the user declines, or asks again in other
words, and then any route of the original is wrong.

clarify_wordings.json is model-written. It has one set of wordings for val, on which the limits were chosen, and another
for test. None is a shipped example. The last line counts the questions about clinc150's out-of-scope requests.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.data import catalog_of, read_split
from shunter.compile.build import compile_catalog
from shunter.kinds.classifier import CHOICES, KINDS
from shunter.kinds.examples import examples_of
from shunter.router import Router
from shunter.settings import Settings


class User:
    """Answers a question about a request whose scene it knows."""

    def __init__(self, data, split):
        self._random = random.Random(0)
        self._wordings = json.loads(Path(__file__).with_name("clarify_wordings.json").read_bytes())[split]
        shipped = {text for text, _ in examples_of(KINDS[CHOICES], {})}
        assert all(shipped.isdisjoint(texts) for texts in self._wordings.values())
        self._descriptions = json.loads((data / "banking77" / "descriptions.json").read_bytes())["scenes"]
        examples = {row.text for row in read_split(data, "banking77", "train10")}
        self._requests = defaultdict(list)
        for row in read_split(data, "banking77", "train"):
            if row.text not in examples:
                self._requests[row.scene].append(row.text)

    def answers(self, scene, offered):
        """Return an answer for each way of answering."""
        choose = self._random.choice
        if scene not in offered:
            return {"declines": choose(self._wordings["declines"]), "asks again": choose(self._requests[scene])}
        return {
            "place": choose(self._wordings["first" if scene == offered[0] else "second"]),
            "name": choose(self._wordings["names"]).format(scene.replace("_", " ")),
            "description": self._descriptions[scene],
            "other words": choose(self._requests[scene]),
        }

    def answer(self, scene, offered):
        """Return one way of answering, and the answer."""
        return self._random.choice(list(self.answers(scene, offered).items()))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clarify", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    args = parser.parse_args()
    catalog = catalog_of(read_split(args.data, "banking77", "train10"), "banking77-train10", clarify=True)
    router = Router(compile_catalog(catalog, Settings()))
    rows = read_split(args.data, "banking77", args.split)
    user = User(args.data, args.split)
    alone = []
    clarified = []
    ways = defaultdict(Counter)
    for number, row in enumerate(rows):
        decision = router.route(row.text, conversation=str(number))
        if decision.scene:
            alone.append(decision.scene == row.scene)
        elif decision.question:
            way, answer = user.answer(row.scene, decision.question.scenes)
            following = router.route(answer, conversation=str(number))
            ways[way]["asked"] += 1
            if following.clarification:
                clarified.append(following.scene == row.scene)
                ways[way]["right" if clarified[-1] else "wrong"] += 1
    for name, routed in (("without clarify", alone), ("added", clarified), ("with clarify", alone + clarified)):
        print(f"{name:16} coverage {len(routed) / len(rows):.1%}, wrong {routed.count(False) / len(routed):.1%}")
    print(f"asked about {sum(counts['asked'] for counts in ways.values()) / len(rows):.1%} of {len(rows):,} requests")
    for way, counts in sorted(ways.items()):
        print(f"  {way:12} {counts['asked']:4} answers: {counts['right']:3} routed rightly, {counts['wrong']} wrongly")
    foreign = [row.text for row in read_split(args.data, "clinc150", args.split) if row.scene is None]
    asked = [text for text in foreign if router.route(text, conversation=text[:60]).question]
    print(f"asked about {len(asked)} of {len(foreign):,} requests that are out of scope")


if __name__ == "__main__":
    main()
