"""What `learn` does with requests that have no labels: it makes the gate strict if they are unlike the examples."""

from collections.abc import Sequence
from pathlib import Path

from shunter.catalog.files import locked, write_together
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.compile.saved_calibration import CALIBRATION_FILE, calibration_json, saved_traffic_confidences
from shunter.encoders.prepare import prepare_encoder
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.traffic_shift import UnlabelledFigures, summarise_unlabelled
from shunter.settings import Settings


def learn_unlabelled(folder: Path, rows: Sequence[Row], settings: Settings) -> tuple[UnlabelledFigures, bool]:
    """Return what can be said of the requests, and whether a strict gate was saved. A certificate is left alone."""
    with locked(folder):
        catalog = load_catalog(folder)
        evaluation = EvaluationSet(catalog, rows, settings)
        before = evaluation.gate
        figures = summarise_unlabelled(evaluation, settings)
        if evaluation.gate == before or before.status == "certified":
            return figures, False
        encoder_id = prepare_encoder(catalog, settings).id
        confidences = saved_traffic_confidences(catalog, encoder_id)
        write_together({folder / CALIBRATION_FILE: calibration_json(catalog, encoder_id, evaluation.gate, confidences)})
    return figures, True
