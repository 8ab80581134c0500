"""Coverage and wrong routes on banking77 with and without `clarify`, with a simulated user and no LLM.

The catalogue is train10. Each sampled request opens a conversation. If the question offers its scene, the user picks
that in one of four ways, drawn at random: by its place, by its name, by a model-written description that the catalogue
does not have, or by another request for it from train. Otherwise the user declines, or asks for a third scene. The
wordings here are model-written, and but for "1" and "2" are not among the shipped examples.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.data import catalog_of, read_split
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.settings import Settings

PLACES = (
    ["1", "oh, the first one", "1st option", "the former I guess", "that would be number 1", "your first guess"],
    ["2", "oh, the second one", "2nd option", "the latter I guess", "that would be number 2", "your second guess"],
)
NAMES = ["{}", "I mean {}", "it's about {}", "{}, please", "the {} one"]
REFUSALS = ["neither really", "no, none of them", "nope, not those", "something else entirely", "I meant neither"]


class User:
    """Answers a question about a request whose scene it knows."""

    def __init__(self, data, seed):
        self._random = random.Random(seed)
        self._descriptions = json.loads((data / "banking77" / "descriptions.json").read_text())["scenes"]
        examples = {row.text for row in read_split(data, "banking77", "train10")}
        self._requests = defaultdict(list)
        for row in read_split(data, "banking77", "train"):
            if row.text not in examples:
                self._requests[row.scene].append(row.text)

    def answer(self, scene, offered):
        """Return the way of answering, and the answer."""
        choose = self._random.choice
        if scene in offered:
            answers = {
                "place": choose(PLACES[offered.index(scene)]),
                "name": choose(NAMES).format(scene.replace("_", " ")),
                "description": self._descriptions[scene],
                "other words": choose(self._requests[scene]),
            }
        else:
            answers = {"declines": choose(REFUSALS), "new request": choose(self._requests[scene])}
        return choose(list(answers.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--rows", type=int, default=1000)
    args = parser.parse_args()
    catalog = catalog_of(read_split(args.data, "banking77", "train10"), "banking77-train10", clarify=True)
    router = Router(compile_catalog(catalog, Settings()))
    rows = random.Random(0).sample(read_split(args.data, "banking77", args.split), args.rows)
    user = User(args.data, seed=0)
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
    for name, routed in (("without clarify", alone), ("with clarify", alone + clarified)):
        print(f"{name:16} coverage {len(routed) / len(rows):.1%}, wrong {routed.count(False) / len(routed):.1%}")
    print(f"asked about {sum(counts['asked'] for counts in ways.values()) / len(rows):.1%} of {len(rows):,} requests")
    for way, counts in sorted(ways.items()):
        print(f"  {way:12} {counts['asked']:4} answers: {counts['right']:3} routed rightly, {counts['wrong']} wrongly")


if __name__ == "__main__":
    main()
