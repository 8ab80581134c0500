"""The data sets that have a capable LLM's recorded answers, as catalogues and as scripts for a mock LLM."""

import json
import random
import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.data import read_split
from shunter.catalog.loader import load_catalog
from shunter.catalog.writer import add_rows, set_option
from shunter.evaluation.evaluation_set import EvaluationSet

# This many characters tell long requests apart.
OPENING = 100


@dataclass(frozen=True)
class DataSet:
    """The splits that give a set's examples and its traffic, and whether that traffic is live chat."""

    name: str
    examples: str
    traffic: str
    is_chat: bool = False


SETS = {
    one.name: one
    for one in (
        DataSet("sofmattress", "train", "test", is_chat=True),
        DataSet("powerplay11", "train", "test", is_chat=True),
        DataSet("tickets", "train10", "test"),
        DataSet("banking77", "train10", "val"),
    )
}


def write_catalog(data, one, settings, max_error, generated=False):
    """Return a catalogue of the set's examples or, if `generated`, of its descriptions and generated examples."""
    folder = settings.home / "benchmarks" / "budget" / (f"{one.name}-generated" if generated else one.name)
    shutil.rmtree(folder, ignore_errors=True)
    if generated:
        _write_generated(data, one, folder)
    else:
        add_rows(folder, read_split(data, one.name, one.examples))
    set_option(folder, "max_error", max_error)
    return load_catalog(folder)


def _write_generated(data, one, folder):
    texts = defaultdict(list)
    for row in read_split(data, one.name, "generated"):
        texts[row.scene].append(row.text)
    (folder / "scenes").mkdir(parents=True)
    (folder / "catalog.yaml").write_text("format: 1\n")
    (folder / "rejects.yaml").write_text(yaml.safe_dump({"generated": texts[None]}))
    descriptions = json.loads(Path(data, one.name, "descriptions.json").read_bytes())["scenes"]
    for number, (name, description) in enumerate(descriptions.items()):
        scene = {"name": name, "description": description, "generated": texts[name]}
        (folder / "scenes" / f"{number}.yaml").write_text(yaml.safe_dump(scene))


def recorded_answers(data, one):
    """Return the LLM's answer to each row of the set's traffic."""
    lines = Path(data, one.name, "llm_answers.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def recorded_llm(data, one, catalog, settings):
    """Return a script that gives the recorded answers. It knows each request as the LLM sees it: read, and masked."""
    states = EvaluationSet(catalog, read_split(data, one.name, one.traffic), settings).states
    answers = {
        state.masked_text(catalog.redactor): {"scene": answer["scene"] or "none", "sure": answer["sure"]}
        for state, answer in zip(states, recorded_answers(data, one), strict=True)
    }

    def answer(call):
        if call.request in answers:
            return answers[call.request]
        # A long request that was masked and learned is cut in other places.
        return next(answers[known] for known in answers if known[:OPENING] == call.request[:OPENING])

    return answer


def random_llm(call):
    """Pick any answer, and claim to be sure of it."""
    return {"scene": random.Random(call.request).choice([*call.offered, "none"]), "sure": True}
