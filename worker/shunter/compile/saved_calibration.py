"""The gate that a catalogue compiles to, and the calibration saved in its folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import orjson

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog, FixedGate
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.student import saved_student
from shunter.errors import CatalogError, InvalidMessage
from shunter.layers.gate import RENEW, Gate, shipped_fusion
from shunter.layers.llm.fusion import Fusion
from shunter.layers.tightening import highest
from shunter.messages import adapter, from_json, to_json
from shunter.migrations.calibration import upgrade_calibration
from shunter.settings import Settings
from shunter.training.catalog_rows import fitting_methods
from shunter.training.estimate import USUAL_ROWS
from shunter.training.fit import FittedFuzzy

CALIBRATION_FILE = "calibration.json"
# Raise it with any change that can send a request to another scene: it voids the certificates of earlier releases.
# tests/compile/pinned_verdicts.py notices such a change, and raises it.
SCORING_VERSION = 2
# When keyword analysis names the same scene as the fuzzy layer, the cut-off is multiplied by this.
AGREEMENT_SHARE = 0.9
# A route to a scene with its own budget may be this many times as likely to be wrong. Most routes are far surer, so
# their mean stays within it.
_SCENE_EDGE_RISK = 2
# A scene with generated examples rests on those, unless it has this many that people wrote.
_FEWEST_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class Basis:
    """Digests of what a calibration was measured on. The LLM is a worker's setting, so `Gate.with_llm` checks it."""

    catalogue: str
    encoder: str
    scoring_version: int
    methods: tuple[str, ...] = ()
    student: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SavedCalibration:
    """The content of calibration.json: the gate that `calibrate` fitted, and what it was measured on.

    `traffic_confidences` are quantiles of the confidence on the traffic that labelled rows were picked from, if any.
    """

    format: Literal[2] = 2
    basis: Basis
    gate: Gate
    traffic_confidences: tuple[float, ...] = ()


def choose_gate(catalog: Catalog, fitted: FittedFuzzy, encoder_id: str, saved: bool) -> Gate:
    """Return the catalogue's fixed gate, else its calibrated gate if that is still valid, else an estimated one.

    Unless `saved`, calibration.json is ignored.
    """
    config = catalog.config
    if isinstance(config.gate, FixedGate):
        return Gate("fixed", config.max_error, config.gate.threshold, config.gate.margin)
    examples = sum(len(scene.examples) for scene in catalog.scenes)
    estimated = Gate(
        "estimated",
        config.max_error,
        fitted.cutoff,
        # A cut-off that labels or many examples chose leaves no room for the keyword layer's errors.
        agreement=None if fitted.labelled_rows or examples > USUAL_ROWS else AGREEMENT_SHARE,
        fallback_rate=fitted.fallback_rate,
        labelled_rows=fitted.labelled_rows,
        learned_rows=len(catalog.learned),
        least_by_scene={scene: 1 - _SCENE_EDGE_RISK * budget for scene, budget in catalog.scene_budgets.items()},
    )
    if not fitted.labelled_rows and _has_few_examples(catalog):
        estimated = estimated.made_strict("few_examples")
    calibration = _load(catalog.folder) if saved else None
    if calibration is None:
        return estimated
    warning = _lapse(calibration, catalog, encoder_id)
    if warning is None:
        return calibration.gate
    # A strict gate rests on no labels, so nothing in it has lapsed. Only the finding about the traffic is kept.
    if calibration.gate.strict == "unlike_traffic":
        return estimated.made_strict("unlike_traffic")
    if calibration.gate.strict:
        return estimated
    # A lapsed calibration still shows where caution is needed: keep a stricter cut-off, and the LLM's weights.
    stricter = calibration.gate.cutoff > estimated.cutoff and calibration.gate.max_error >= config.max_error
    if stricter or _outlasts_edits(calibration, estimated, encoder_id):
        estimated = replace(calibration.gate, least_by_scene=estimated.least_by_scene)
    saved_least = calibration.gate.least_by_scene.items()
    still_budgeted = {scene: least for scene, least in saved_least if scene in catalog.scene_budgets}
    return replace(
        estimated,
        status="estimated",
        max_error=config.max_error,
        fusion=saved_fusion(catalog) or shipped_fusion(),
        least_by_scene=highest(estimated.least_by_scene, still_budgeted),
        warning=warning,
    )


def _has_few_examples(catalog: Catalog) -> bool:
    """Return whether most scenes that the fuzzy layer ranks rest on a description or on generated examples."""
    ranked = [scene for scene in catalog.scenes if scene.examples or scene.generated or scene.description]
    ranked = [scene for scene in ranked if scene.matches_text(catalog.config.rules)]
    written = [scene for scene in ranked if len(scene.examples) >= (_FEWEST_EXAMPLES if scene.generated else 1)]
    return 2 * len(written) < len(ranked)


def _outlasts_edits(calibration: SavedCalibration, estimated: Gate, encoder_id: str) -> bool:
    """Return whether a lapsed gate was set on picked rows that are all still there, within today's budget.

    The estimate knows only those rows, which are harder than the traffic, so it would be far too strict.
    """
    return (
        bool(calibration.traffic_confidences)
        and calibration.basis.encoder == encoder_id
        and calibration.gate.labelled_rows <= estimated.labelled_rows
        and calibration.gate.max_error <= estimated.max_error
    )


def saved_traffic_confidences(catalog: Catalog, encoder_id: str) -> tuple[float, ...]:
    """Return the `traffic_confidences` in the catalogue's calibration, unless another encoder gave them."""
    calibration = _load(catalog.folder)
    return calibration.traffic_confidences if calibration and calibration.basis.encoder == encoder_id else ()


def saved_context_weights(catalog: Catalog) -> dict[str, float] | None:
    """Return the context layer's weights in the catalogue's calibration, whether or not that is still valid."""
    calibration = _load(catalog.folder)
    return calibration.gate.context_weights if calibration else None


def saved_fusion(catalog: Catalog) -> Fusion | None:
    """Return the LLM's weights in the catalogue's calibration, if labels fitted them within today's budget."""
    calibration = _load(catalog.folder)
    if calibration is None or calibration.gate.max_error > catalog.config.max_error:
        return None
    return calibration.gate.fusion if calibration.gate.fusion.fingerprint else None


def lapse_warning(catalog: Catalog, settings: Settings) -> str | None:
    """Return why the catalogue's saved calibration is no longer valid, or None if it is valid or there is none."""
    calibration = _load(catalog.folder) if catalog.config.gate == "calibrated" else None
    if calibration is None or calibration.gate.strict:
        return None
    return _lapse(calibration, catalog, prepare_encoder(catalog, settings).id)


def calibration_json(catalog: Catalog, encoder_id: str, gate: Gate, traffic_confidences: tuple[float, ...] = ()) -> str:
    """Return the text of a calibration.json that ties the gate to this catalogue and encoder."""
    calibration = SavedCalibration(
        basis=_basis(catalog, encoder_id), gate=gate, traffic_confidences=traffic_confidences
    )
    return adapter(SavedCalibration).dump_json(calibration, indent=2).decode() + "\n"


def _basis(catalog: Catalog, encoder_id: str) -> Basis:
    """Hash the settings that affect which scene is chosen. Queues, budgets and the like do not, and are left out."""
    # A key that is added counts only where it is set, so that earlier calibrations stay valid.
    added = {key for key in ("layers",) if getattr(catalog.config, key)}
    of_scenes = {"name", "description", "patterns", "keywords", "examples", "generated", "when", "unless", "max_error"}
    deciding = catalog.model_dump(
        mode="json",
        include={
            "config": {"split", "lexicon", "rules", "route_automatic"} | added,
            "scenes": {"__all__": of_scenes},
            "rejects": True,
            "generated_rejects": True,
            "learned": True,
        },
    )
    student = saved_student(catalog.folder, encoder_id)
    return Basis(
        digest(orjson.dumps(deciding, option=orjson.OPT_SORT_KEYS)),
        encoder_id,
        SCORING_VERSION,
        fitting_methods(catalog),
        digest(student) if student else None,
    )


def _load(folder: Path) -> SavedCalibration | None:
    path = folder / CALIBRATION_FILE
    if not path.exists():
        return None
    try:
        stored = from_json(dict, path.read_bytes(), str(path))
        return from_json(SavedCalibration, to_json(upgrade_calibration(stored)), str(path))
    except InvalidMessage as error:
        raise CatalogError(f"{error}. This release cannot read the file. {RENEW}") from None


def _lapse(calibration: SavedCalibration, catalog: Catalog, encoder_id: str) -> str | None:
    then, now = calibration.basis, _basis(catalog, encoder_id)
    same_catalogue = then.catalogue == now.catalogue
    differs = {
        "catalogue": not same_catalogue,
        "encoder": then.encoder != now.encoder,
        "scoring code": then.scoring_version != now.scoring_version or (same_catalogue and then.methods != now.methods),
        # A student is kept only if it decides alike, which is enough for an estimate but not for a certificate.
        "student": then.student != now.student and calibration.gate.status == "certified",
        "max_error": calibration.gate.max_error != catalog.config.max_error,
    }
    changed = " and the ".join(name for name in differs if differs[name])
    return f"the {changed} changed since calibration, so the gate is only estimated. {RENEW}" if changed else None
