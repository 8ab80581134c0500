"""Fits the weights that the gate ships with. Each data set counts the same, whatever its size."""

import json
from dataclasses import asdict, replace

import numpy as np

from benchmarks.budget.sets import SETS, recorded_answers, write_catalog
from benchmarks.data import read_split
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.layers.gate import ShippedWeights
from shunter.layers.llm.fusion import FEATURES, features
from shunter.learning.fit_correction import fit_platt_scaling
from shunter.messages import LlmAnswer
from shunter.training.estimate import fit_coefficients

# Each set counts as this many rows against a prior of no weight.
ROWS = 300


def score_sets(data, settings):
    """Return, for each set by name, what the layers found, the LLM's answer and the label of each ranked row."""
    scored = {}
    for one in SETS.values():
        catalog = write_catalog(data, one, settings, 0.03)
        evaluation = EvaluationSet(catalog, read_split(data, one.name, one.traffic), settings)
        answers = [LlmAnswer(answer["scene"], answer["sure"]) for answer in recorded_answers(data, one)]
        rows = zip(evaluation.states, answers, evaluation.rows, strict=True)
        scored[one.name] = [(state, answer, row.scene) for state, answer, row in rows if state.fuzzy.candidates]
    return scored


def fit_weights(scored):
    """Return the weights for the sets in `scored`. Their live chats are the traffic that is unlike its examples."""
    rows, weights = _pooled(own for name, own in scored.items() if SETS[name].is_chat)
    confidence = np.array([state.fuzzy.confidence for state, _, _ in rows])
    right = np.array([state.fuzzy.candidates[0].scene == label for state, _, label in rows])
    correction = fit_platt_scaling(confidence, right, weights)

    inputs = []
    for name, own in scored.items():
        for state, answer, _ in own:
            match = state.fuzzy
            if SETS[name].is_chat:
                match = replace(match, confidence=correction(match.confidence))
            inputs.append(features(match, answer, state.text))
    rows, weights = _pooled(scored.values())
    right = np.array([answer.scene == label for _, answer, label in rows])
    fusion = fit_coefficients(np.array(inputs, float), right, weights, np.zeros(len(FEATURES)), 1.0).round(3).tolist()
    return ShippedWeights(1, dict(zip(FEATURES, fusion, strict=True)), correction)


def write_weights(weights, path):
    path.write_text(json.dumps(asdict(weights), indent=2) + "\n")


def _pooled(sets):
    rows = []
    weights = []
    for own in sets:
        rows += own
        weights += [ROWS / len(own)] * len(own)
    return rows, np.array(weights)
