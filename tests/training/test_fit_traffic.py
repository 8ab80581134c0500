"""The texts and labels here are model-written."""

import numpy as np
import pytest

from shunter.catalog.model import Row
from shunter.encoders.prepare import prepare_encoder
from shunter.settings import Settings
from shunter.training import fit_heads
from shunter.training.fit_traffic import fit_traffic
from shunter.training.training_set import Encoded, build_training_set

LABELS = {
    "run the blue folder for week 3": "finance",
    "run the blue folder for week 12!": "finance",
    "is the blue folder closed": "finance",
    "did LH 8 land": "flight_status",
    "my cat is on the roof": None,
    "a passenger ticket to Paris": None,
}
ROWS = [Row(text=text, scene=scene) for text, scene in LABELS.items()]


@pytest.mark.parametrize("landmarks", [2000, 150], ids=["every row", "clustered"])
def test_an_out_of_fold_score_is_that_of_a_fit_without_the_row_and_its_near_duplicates(
    logistics, home, monkeypatch, landmarks
):
    monkeypatch.setattr(fit_heads, "_LANDMARKS", landmarks)
    encoder = prepare_encoder(logistics, Settings())
    training = build_training_set(logistics, encoder, encoder.encode)
    prior, encoded = fit_heads.fit_posterior(training, 0.2), training.encode(ROWS, encoder, encoder.encode, 0.2)
    fit = fit_traffic(training, prior, ROWS, encoded)
    without = fit_traffic(training, prior, ROWS[2:], Encoded(encoded.embeddings[2:], encoded.features[2:]))

    assert fit.folds.tolist() == [0, 0, 1, 2, 3, 4]
    scores = without.head.scores(encoded.features[:2])
    assert fit.ranking.confidence_inputs[:2, 1] == pytest.approx(scores[:, :-1].max(axis=1), abs=0.005)
    assert np.array_equal(fit.head.scores(encoded.features).argmax(axis=1), fit.labels)
