import copy
import json
from dataclasses import replace

import pytest

from shunter.catalog.model import Catalog, Config, FixedGate, Row, Scene
from shunter.catalog.section import Destination
from shunter.compile import saved_calibration
from shunter.compile.build import compile_catalog, compile_trial
from shunter.compile.saved_calibration import (
    CALIBRATION_FILE,
    calibrated_id,
    calibration_json,
    choose_gate,
    lapse_warning,
)
from shunter.encoders.identity import weights_of
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import CatalogError
from shunter.layers.fuzzy.matcher import EXITS, QUICK
from shunter.layers.gate import Gate, LlmPolicy
from shunter.layers.protocol import RunOptions, run_layers
from shunter.messages import Request
from shunter.router.cascade import load_gate
from shunter.training import cross_validation
from shunter.training.fit import FittedFuzzy

FITTED = FittedFuzzy({}, cutoff=0.8, fallback_rate=0.3)
CERTIFIED = Gate("certified", 0.03, cutoff=0.7, llm=LlmPolicy("weak", decides=False))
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


def test_a_lapsed_calibration_keeps_the_stricter_cutoff_and_the_ban_on_its_llm(catalog):
    for estimate, kept in ((0.8, 0.8), (0.5, 0.7)):
        gate = choose_gate(catalog, replace(FITTED, cutoff=estimate), "another", saved=True)
        assert (gate.status, gate.cutoff, gate.llm) == ("estimated", kept, CERTIFIED.llm)


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda text: text.replace('"format": 1', '"format": 2')])
def test_a_damaged_or_newer_file_is_refused_with_the_fix(catalog, damage):
    path = catalog.folder / CALIBRATION_FILE
    path.write_text(damage(path.read_text()))
    with pytest.raises(CatalogError, match=r"calibration\.json.*shunter calibrate"):
        choose_gate(catalog, FITTED, "encoder", saved=True)


def test_the_scoring_version_stands_for_these_decisions(router):
    """If this fails, scoring has changed: raise SCORING_VERSION and pin the new figures."""
    pinned = {
        "write to the agent in Rotterdam": ("email", 0.95),
        "what do we owe the carrier": ("finance", 0.91),
        "send the paperwork": ("email", 0.97),
        "how heavy can a pallet be": ("quoting", 0.07),
    }
    assert saved_calibration.SCORING_VERSION == 1
    states = run_layers(router.layers, [Request(text, text) for text in pinned], RunOptions(router.gate))
    found = {state.text: (state.fuzzy.candidates[0].scene, state.fuzzy.confidence) for state in states}
    # Processors round the int8 encoder differently.
    assert found == {text: (scene, pytest.approx(sure, abs=0.07)) for text, (scene, sure) in pinned.items()}


@pytest.mark.parametrize(("settings_part", "valid"), [(None, True), ("repooled", False)])
def test_a_certificate_that_names_only_the_weights_holds_until_the_models_settings_change(
    tmp_path, settings, settings_part, valid
):
    encoder = copy.copy(prepare_encoder(Catalog(), settings))
    weights = weights_of(encoder.id)
    encoder.id = f"{weights}-{settings_part}-2" if settings_part else encoder.id
    catalog = Catalog(folder=tmp_path, config=Config(encoder=str(tmp_path)), scenes=[Scene(**SCENE)])
    (tmp_path / CALIBRATION_FILE).write_text(calibration_json(catalog, weights, CERTIFIED))
    gate = choose_gate(catalog, FITTED, calibrated_id(catalog, encoder, settings), saved=True)
    assert gate.status == ("certified" if valid else "estimated")


def test_a_certificate_that_was_measured_without_early_exits_keeps_them_off(logistics, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(cross_validation, "QUICK_TIER_ROWS", 0)
    # A budget of its own keeps this fit out of the cache entry that other tests share.
    config = logistics.config.model_copy(update={"max_error": 0.031})
    catalog = logistics.model_copy(update={"folder": tmp_path, "config": config})
    gate = replace(CERTIFIED, max_error=0.031)
    saved = json.loads(calibration_json(catalog, prepare_encoder(catalog, settings).id, gate))

    def compiled(**basis):
        (tmp_path / CALIBRATION_FILE).write_text(json.dumps(saved | {"basis": saved["basis"] | basis}))
        bundle = compile_catalog(catalog, settings)
        return load_gate(bundle, None).status, {QUICK, *EXITS} & set(bundle.parts)

    assert compiled() == ("certified", {QUICK, *EXITS})
    del saved["early_exits"]
    assert compiled(catalogue="another") == ("estimated", {QUICK, *EXITS})
    assert compiled() == ("certified", {QUICK})
    assert set(EXITS) < set(compile_trial(catalog, settings).parts)
