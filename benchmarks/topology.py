"""Topology accuracy and file recall on real changes, each project searched and sized by a fit to the other three."""

import argparse
import re
from collections import Counter
from importlib import resources
from pathlib import Path

import numpy as np

from benchmarks.topology_data import RELEASES, catalog_of_releases, read_changes
from shunter.catalog.model import SelectorConfig
from shunter.encoders.prepare import prepare_encoder
from shunter.messages import Topology, adapter, to_json
from shunter.settings import Settings
from shunter.topology.chooser import WEIGHTS, TopologyChooser, open_search
from shunter.topology.indexing.repos import index_parts
from shunter.topology.training.fit_selector import Change, fit_weights
from shunter.topology.weights import SIZES, Weights

RESAMPLES = 5000
SMALL = re.compile(r"\b(fix\w*|typos?|docs?|docstrings?|comments?|minor|bump)\b", re.IGNORECASE)
LARGE = re.compile(r"\b(refactor\w*|renam\w+|migrat\w+|all|across|everywhere|typing|remov\w+|drop)\b", re.IGNORECASE)


class Trial:
    """The four projects, indexed and searched by the given paths."""

    def __init__(self, cache: Path, search: tuple[str, ...]) -> None:
        settings = Settings()
        self.catalog = catalog_of_releases(cache, SelectorConfig(search=search))
        self.encoder = prepare_encoder(self.catalog, settings)
        self.parts = index_parts(self.catalog, self.encoder, settings)
        self.searches = {repo: open_search(self.parts, repo, self.catalog, self.encoder) for repo in RELEASES}

    def decide_unseen(self, changes: list[Change]) -> list[Topology]:
        parts = dict(self.parts)
        for repo in RELEASES:
            others = [change for change in changes if change.repo != repo]
            parts[WEIGHTS.format(repo)] = to_json(fit_weights(self.searches, others, f"all but {repo}"))
        layer = TopologyChooser(parts, self.catalog, self.encoder)
        return [layer.choose(change.text, change.repo) for change in changes]


def by_keywords(text: str) -> str:
    return "FASTPATH" if SMALL.search(text) else "MULTIAGENT" if LARGE.search(text) else "SUBAGENT"


def right(changes: list[Change], names: list[str]) -> np.ndarray:
    return np.array([name == change.size for change, name in zip(changes, names, strict=True)], float)


def confused(changes: list[Change], names: list[str]) -> np.ndarray:
    pairs = zip(changes, names, strict=True)
    return np.array([{name, change.size} == {"FASTPATH", "MULTIAGENT"} for change, name in pairs], float)


def recall(changes: list[Change], answers: list[Topology]) -> np.ndarray:
    return np.array([change.recall(answer) for change, answer in zip(changes, answers, strict=True)])


def interval(values: np.ndarray, style: str) -> str:
    """The mean, with a 95% bootstrap interval over changes. For a difference of two systems' values it is paired."""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{values.mean():{style}} ({low:{style}} to {high:{style}})"


def table(head: list[str], rows: list[list[str]]) -> None:
    print(*(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]), "", sep="\n")


def report_selection(changes: list[Change], answers: list[Topology]) -> None:
    names = [answer.name for answer in answers]
    ((majority, _),) = Counter(change.size for change in changes).most_common(1)
    systems = {
        "Shunter": names,
        "Keyword regex": [by_keywords(change.text) for change in changes],
        f"Majority class ({majority})": [majority] * len(changes),
    }
    table(
        ["Selector", "Right", "FASTPATH and MULTIAGENT confused", "Shunter's lead, paired"],
        [
            [
                system,
                interval(right(changes, chosen), ".1%"),
                interval(confused(changes, chosen), ".1%"),
                "" if chosen is names else interval(right(changes, names) - right(changes, chosen), "+.1%"),
            ]
            for system, chosen in systems.items()
        ],
    )
    scores = np.array([right(changes, names), confused(changes, names), [name == "DEEPRESEARCH" for name in names]])
    rows = []
    for project in [*RELEASES, "all"]:
        own = np.array([project in (change.repo, "all") for change in changes])
        shares = [f"{share:.1%}" for share in scores[:, own].mean(axis=1)]
        rows.append([project, str(own.sum()), *shares, f"{recall(changes, answers)[own].mean():.3f}"])
    table(["Project", "Changes", "Right", "Confused", "DEEPRESEARCH", "Recall@5"], rows)
    pairs = Counter((change.size, name) for change, name in zip(changes, names, strict=True))
    chosen = [*SIZES, "DEEPRESEARCH"]
    table(["Needed, and chosen", *chosen], [[size, *(str(pairs[size, name]) for name in chosen)] for size in SIZES])


def report_confidence(changes: list[Change], answers: list[Topology]) -> None:
    hits = right(changes, [answer.name for answer in answers])
    stated = np.array([answer.confidence for answer in answers])
    weighed = np.array([answer.why.startswith("It looks like") for answer in answers])
    groups = {
        "A rule": ~weighed,
        "The weights, under 50%": weighed & (stated < 0.5),
        "The weights, 50% to 70%": weighed & (stated >= 0.5) & (stated < 0.7),
        "The weights, 70% or more": weighed & (stated >= 0.7),
    }
    rows = [[by, str(own.sum()), f"{stated[own].mean():.0%}", f"{hits[own].mean():.0%}"] for by, own in groups.items()]
    table(["Chosen by", "Changes", "Mean confidence", "Right"], rows)


def report_retrieval(changes: list[Change], answers: list[Topology], cache: Path, paths: list[str]) -> None:
    default, usual = SelectorConfig().search, recall(changes, answers)
    variants = {"Fielded BM25 alone": ()} | {
        f"{'Without' if path in default else 'With'} `{path}`": tuple(set(default) ^ {path}) for path in paths
    }
    rows = [["Default", interval(usual, ".3f"), "", f"{right(changes, [a.name for a in answers]).mean():.1%}"]]
    for label, search in variants.items():
        varied = Trial(cache, search).decide_unseen(changes)
        found, accuracy = recall(changes, varied), right(changes, [answer.name for answer in varied]).mean()
        rows.append([label, f"{found.mean():.3f}", interval(found - usual, "+.3f"), f"{accuracy:.1%}"])
    table(["Search", "Recall@5", "Against the default, paired", "Right"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Settings().home / "releases", help="where releases are kept")
    parser.add_argument("--embeddings", action="store_true", help="measure that path too (minutes, the first time)")
    parser.add_argument("--refit", action="store_true", help="fit the default weights to all four, and write them")
    options = parser.parse_args()

    changes, trial = read_changes(options.data), Trial(options.cache, SelectorConfig().search)
    if options.refit:
        weights = fit_weights(trial.searches, changes, f"{len(changes)} changes to {', '.join(RELEASES)}")
        file = Path(str(resources.files("shunter.topology") / "weights.json"))
        file.write_bytes(adapter(Weights).dump_json(weights, indent=1) + b"\n")
    answers = trial.decide_unseen(changes)
    report_selection(changes, answers)
    report_confidence(changes, answers)
    paths = ["names", "centrality", "expansion", "tree", "reformulations", *["embeddings"] * options.embeddings]
    report_retrieval(changes, answers, options.cache, paths)


if __name__ == "__main__":
    main()
