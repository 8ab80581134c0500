"""The gate that a catalogue compiles to, and the calibration saved in its folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import orjson

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog, FixedGate
from shunter.errors import CatalogError, InvalidMessage
from shunter.layers.gate import RENEW, Gate
from shunter.messages import adapter, from_json

if TYPE_CHECKING:
    from shunter.training.fit import FittedFuzzy

CALIBRATION_FILE = "calibration.json"
# Raise it with any change that can send a request to another scene: it voids the certificates of earlier releases.
# tests/compile/test_gate.py pins some decisions, so that such a change does not pass unnoticed.
SCORING_VERSION = 1
# Agreeing keywords may lower the cut-off to this share of itself.
AGREEMENT_SHARE = 0.9


@dataclass(frozen=True, slots=True)
class Basis:
    """Digests of what a calibration was measured on. The LLM is a worker's setting, so `Gate.with_llm` checks it."""

    catalogue: str
    encoder: str
    scoring_version: int


@dataclass(frozen=True, slots=True, kw_only=True)
class SavedCalibration:
    format: Literal[1] = 1
    basis: Basis
    gate: Gate


def choose_gate(catalog: Catalog, fitted: "FittedFuzzy", encoder_id: str, saved: bool) -> Gate:
    """The fixed gate if the catalogue sets one, else its calibration while that stands, else an estimate."""
    config = catalog.config
    if isinstance(config.gate, FixedGate):
        return Gate("fixed", config.max_error, config.gate.threshold, config.gate.margin)
    estimated = Gate(
        "estimated", config.max_error, fitted.cutoff, agreement=AGREEMENT_SHARE, fallback_rate=fitted.fallback_rate
    )
    calibration = _load(catalog.folder) if saved else None
    if calibration is None:
        return estimated
    warning = _lapse(calibration, catalog, encoder_id)
    if warning is None:
        return calibration.gate
    # What traffic taught is still the best warning there is: a strict cut-off stays, and so does a ban on an LLM.
    if calibration.gate.cutoff > estimated.cutoff and calibration.gate.max_error >= config.max_error:
        return replace(calibration.gate, status="estimated", max_error=config.max_error, warning=warning)
    ban = calibration.gate.llm if calibration.gate.llm and not calibration.gate.llm.decides else None
    return replace(estimated, llm=ban, warning=warning)


def lapse_warning(catalog: Catalog, encoder_id: str) -> str | None:
    """Why the calibration in the catalogue's folder no longer stands, if there is one."""
    calibration = _load(catalog.folder) if catalog.config.gate == "calibrated" else None
    return _lapse(calibration, catalog, encoder_id) if calibration else None


def calibration_json(catalog: Catalog, encoder_id: str, gate: Gate) -> str:
    calibration = SavedCalibration(basis=_basis(catalog, encoder_id), gate=gate)
    return adapter(SavedCalibration).dump_json(calibration, indent=2).decode() + "\n"


def _basis(catalog: Catalog, encoder_id: str) -> Basis:
    """Queues, budgets of plans and the like say what happens after a scene is chosen, so they are left out."""
    # Keys that the first release lacked count only where they are set, so that its calibrations stay valid.
    added = {key for key in ("layers",) if getattr(catalog.config, key)}
    deciding = catalog.model_dump(
        mode="json",
        include={
            "config": {"split", "lexicon"} | added,
            "scenes": {"__all__": {"name", "description", "patterns", "keywords", "examples"}},
            "rejects": True,
            "learned": True,
        },
    )
    return Basis(digest(orjson.dumps(deciding, option=orjson.OPT_SORT_KEYS)), encoder_id, SCORING_VERSION)


def _load(folder: Path) -> SavedCalibration | None:
    path = folder / CALIBRATION_FILE
    if not path.exists():
        return None
    try:
        return from_json(SavedCalibration, path.read_bytes(), str(path))
    except InvalidMessage as error:
        raise CatalogError(f"{error}. This release cannot read the file. {RENEW}") from None


def _lapse(calibration: SavedCalibration, catalog: Catalog, encoder_id: str) -> str | None:
    then, now = calibration.basis, _basis(catalog, encoder_id)
    differs = {
        "catalogue": then.catalogue != now.catalogue,
        "encoder": then.encoder != now.encoder,
        "scoring code": then.scoring_version != now.scoring_version,
        "max_error": calibration.gate.max_error != catalog.config.max_error,
    }
    changed = " and the ".join(name for name in differs if differs[name])
    return f"the {changed} changed since calibration, so the gate is only estimated. {RENEW}" if changed else None
