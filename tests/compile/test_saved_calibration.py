from dataclasses import replace

import pytest

from shunter.catalog.model import Catalog, Config, FixedGate, Row, Scene
from shunter.catalog.section import Destination
from shunter.compile import saved_calibration
from shunter.compile.saved_calibration import (
    CALIBRATION_FILE,
    calibration_json,
    choose_gate,
    lapse_warning,
)
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import CatalogError
from shunter.layers.gate import Gate, shipped_fusion
from shunter.training.fit import FittedFuzzy

FITTED = FittedFuzzy({}, cutoff=0.8, fallback_rate=0.3)
CERTIFIED = Gate("certified", 0.03, cutoff=0.7, fusion=replace(shipped_fusion(), cutoff=0.9, fingerprint="weak"))
SCENE = {"name": "mail", "examples": ["send a mail"]}


@pytest.fixture
def catalog(tmp_path):
    catalog = Catalog(folder=tmp_path, scenes=[Scene(**SCENE)])
    (tmp_path / CALIBRATION_FILE).write_text(calibration_json(catalog, "encoder", CERTIFIED))
    return catalog


def test_a_saved_calibration_is_used_unless_the_gate_is_fixed_or_the_bundle_a_trial(catalog):
    assert choose_gate(catalog, FITTED, "encoder", saved=True) == CERTIFIED
    assert choose_gate(catalog, FITTED, "encoder", saved=False).cutoff == FITTED.cutoff
    fixed = catalog.model_copy(update={"config": Config(gate=FixedGate(threshold=0.6))})
    assert choose_gate(fixed, FITTED, "encoder", saved=True) == Gate("fixed", 0.03, 0.6, 0.1)


@pytest.mark.parametrize(
    "change",
    [
        {"scenes": (Scene(name="mail", examples=["send a mail", "forward this"]),)},
        {"scenes": (Scene(**SCENE, patterns=["mail.*"]),)},
        {"scenes": (Scene(**SCENE, keywords=["cc"]),)},
        {"scenes": (Scene(**SCENE, description="Mail"),)},
        {"scenes": (Scene(**SCENE), Scene(name="other", keywords=["x"]))},
        {"rejects": ("hello",)},
        {"learned": (Row(text="write to Ana", scene="mail", source="llm"),)},
        {"config": Config(split=False)},
        {"config": Config(max_error=0.01)},
    ],
)
def test_a_change_that_can_move_a_request_voids_the_certificate(catalog, change, settings):
    encoder_id = prepare_encoder(catalog, settings).id
    (catalog.folder / CALIBRATION_FILE).write_text(calibration_json(catalog, encoder_id, CERTIFIED))
    changed = catalog.model_copy(update=change)
    gate = choose_gate(changed, FITTED, encoder_id, saved=True)
    assert (gate.status, gate.max_error) == ("estimated", changed.config.max_error)
    assert "shunter calibrate" in gate.warning
    assert lapse_warning(changed, settings) == gate.warning


def test_another_encoder_or_scoring_version_voids_it_too(catalog, monkeypatch):
    assert "encoder changed" in choose_gate(catalog, FITTED, "another", saved=True).warning
    monkeypatch.setattr(saved_calibration, "SCORING_VERSION", saved_calibration.SCORING_VERSION + 1)
    assert "scoring code changed" in choose_gate(catalog, FITTED, "encoder", saved=True).warning


def test_renaming_a_queue_keeps_the_certificate(catalog):
    moved = {"scenes": (Scene(**SCENE, queue="post"),), "config": Config(fallback=Destination(queue="desk"))}
    assert choose_gate(catalog.model_copy(update=moved), FITTED, "encoder", saved=True) == CERTIFIED


def test_a_lapsed_calibration_keeps_the_stricter_cutoff_and_the_weights_of_its_llm(catalog):
    for estimate, kept in ((0.8, 0.8), (0.5, 0.7)):
        gate = choose_gate(catalog, replace(FITTED, cutoff=estimate), "another", saved=True)
        assert (gate.status, gate.cutoff, gate.fusion) == ("estimated", kept, CERTIFIED.fusion)


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace('"format": 2', '"format": 99')])
def test_a_damaged_or_newer_file_is_refused_with_the_fix(catalog, damage):
    path = catalog.folder / CALIBRATION_FILE
    path.write_text(damage(path.read_text()))
    with pytest.raises(CatalogError, match=r"calibration\.json.*shunter calibrate"):
        choose_gate(catalog, FITTED, "encoder", saved=True)
