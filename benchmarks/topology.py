"""The cost of the chosen topologies and the ranking of files, on real issues and changes to six projects.

Each project is searched and sized with weights fitted to the other five.

The size of the real fix gives the right topology. A cost is the mean, in thousands of tokens, of every plan granted
until one is large enough. Only the weights are held out: the features were chosen while looking at these projects. No
row needs DEEPRESEARCH. `--paths` measures what each retrieval path adds; those that add under a point are off by
default.
"""

import argparse
from collections import Counter
from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np

from benchmarks.topology_data import KINDS, RELEASES, catalog_of_releases, read_changes
from shunter.catalog.model import SelectorConfig
from shunter.encoders.prepare import prepare_encoder
from shunter.kinds.compiled import code_classifier
from shunter.messages import adapter
from shunter.settings import Settings
from shunter.topology.chooser import open_search
from shunter.topology.indexing.repos import index_parts
from shunter.topology.size_choice import TOPOLOGIES
from shunter.topology.training.changes import examples_of, with_history
from shunter.topology.training.fit_selector import fit_weights
from shunter.topology.training.scoring import Answer, answer_all, baselines, score
from shunter.topology.weights import SIZES, Weights

RESAMPLES = 5000
Answers = dict[str, list[Answer]]


class Trial:
    """The projects, indexed and searched by the given paths."""

    def __init__(self, data: Path, cache: Path, search: tuple[str, ...]) -> None:
        settings, catalog = Settings(), catalog_of_releases(cache, SelectorConfig(search=search))
        encoder = prepare_encoder(catalog, settings)
        parts = index_parts(catalog, encoder, settings)
        purposes = code_classifier(catalog.config, encoder, settings)
        self.config = catalog.config
        self.examples = {
            project: examples_of(open_search(parts, project, catalog, encoder, purposes), read_changes(data, project))
            for project in RELEASES
        }
        self.without = {project: self.fit(project) for project in RELEASES}

    def fit(self, left_out: str | None = None) -> Weights:
        """Fit to all other projects. Changes were drawn evenly by size, so they cannot tell a report's usual size."""
        examples = [
            example
            for project, found in self.examples.items()
            for example in found
            if project != left_out and (project in KINDS["issues"] or not example.matches.query.is_report)
        ]
        return fit_weights(examples, f"{len(examples)} issues and changes of {', '.join(RELEASES)}")

    def answer_unseen(self) -> Answers:
        return {name: answer_all(found, self.without[name], self.config) for name, found in self.examples.items()}


def by_kind(answers: Answers) -> Answers:
    """Return the answers for all issues, and those for all changes."""
    return {
        f"all {kind}": [one for project in projects for one in answers[project]] for kind, projects in KINDS.items()
    }


def interval(values: list[float], style: str) -> str:
    """Return the mean with a 95% bootstrap interval. For a difference of two systems' values it is paired."""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{np.mean(values):{style}} ({low:{style}} to {high:{style}})"


def table(head: list[str], rows: list[list[str]]) -> None:
    print(*(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]), "", sep="\n")


def report_selection(trial: Trial, answers: Answers) -> None:
    rows = []
    for name, own in (answers | by_kind(answers)).items():
        found, fixed = score(own, trial.config), baselines(own, trial.config)
        tokens = [f"{one.tokens / 1000:,.1f}" for one in (found, *fixed.values())]
        shares = [f"{share:.1%}" for share in (found.right, found.confidence, found.first, found.in_five)]
        rows.append([name, str(len(own)), *tokens, *shares])
    costs = ["Shunter", *(label[0].upper() + label[1:] for label in fixed)]
    table(["Project", "Rows", *costs, "Right", "Mean confidence", "File first", "In five"], rows)
    rows = []
    for name, own in by_kind(answers).items():
        saved = [one.tokens("FASTPATH", trial.config) - one.tokens(one.topology.name, trial.config) for one in own]
        rows.append([name, interval(saved, "+,.0f"), interval([one.finds(1) for one in own], ".1%")])
    table(["Set", "Tokens saved against always FASTPATH", "File first"], rows)
    for name, own in by_kind(answers).items():
        pairs = Counter((one.example.change.size, one.topology.name) for one in own)
        counts = [[size, *(str(pairs[size, chosen]) for chosen in TOPOLOGIES)] for size in SIZES]
        table([f"Needed, and chosen ({name})", *TOPOLOGIES], counts)


def report_confidence(trial: Trial, answers: Answers) -> None:
    rows = []
    for low, high in ((0, 0.4), (0.4, 0.55), (0.55, 0.7), (0.7, 1)):
        own = [one for found in answers.values() for one in found if low <= one.topology.confidence < high]
        found = score(own, trial.config)
        rows.append([f"{low:.0%} to {high:.0%}", str(len(own)), f"{found.confidence:.0%}", f"{found.right:.0%}"])
    table(["Confidence", "Rows", "Mean confidence", "Right"], rows)


def report_calibration(trial: Trial) -> None:
    """Fit each project's older half, as `shunter calibrate --repo` does, and score the newer half."""
    unseen, calibrated = {}, {}
    for project, examples in trial.examples.items():
        older, newer = examples[: len(examples) // 2], examples[len(examples) // 2 :]
        changed = Counter(path for one in older for path in one.change.files)
        weights = fit_weights(with_history(older), project, trial.without[project])
        later = [replace(one, matches=one.search.with_history(one.matches, changed)) for one in newer]
        unseen[project] = answer_all(newer, trial.without[project], trial.config)
        calibrated[project] = answer_all(later, weights, trial.config)
    rows = []
    for label, answers in (("other projects", unseen), ("and the older half", calibrated)):
        for name, own in by_kind(answers).items():
            found = score(own, trial.config)
            shares = [f"{share:.1%}" for share in (found.right, found.confidence, found.first, found.in_five)]
            rows.append([name, label, f"{found.tokens / 1000:,.1f}", *shares])
    table(["Newer half of", "Fitted to", "Tokens", "Right", "Mean confidence", "File first", "In five"], sorted(rows))


def report_paths(usual: Answers, data: Path, cache: Path, paths: list[str]) -> None:
    default, rows = SelectorConfig().search, []
    for path in paths:
        varied = by_kind(Trial(data, cache, tuple(set(default) ^ {path})).answer_unseen())
        gains = [
            interval([new.finds(1) - old.finds(1) for new, old in zip(varied[name], own, strict=True)], "+.1%")
            for name, own in by_kind(usual).items()
        ]
        rows.append([f"{'Without' if path in default else 'With'} `{path}`", *gains])
    table(["Search", *(f"File first on {kind}, against the default" for kind in KINDS)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Settings().home / "releases", help="where releases are kept")
    parser.add_argument("--paths", nargs="*", default=[], help="search paths to measure, such as names or embeddings")
    parser.add_argument("--refit", action="store_true", help="fit the default weights to all projects, and write them")
    options = parser.parse_args()

    trial = Trial(options.data, options.cache, SelectorConfig().search)
    if options.refit:
        file = Path(str(resources.files("shunter.topology") / "weights.json"))
        file.write_bytes(adapter(Weights).dump_json(trial.fit(), indent=1) + b"\n")
    answers = trial.answer_unseen()
    report_selection(trial, answers)
    report_confidence(trial, answers)
    report_calibration(trial)
    if options.paths:
        report_paths(answers, options.data, options.cache, options.paths)


if __name__ == "__main__":
    main()
