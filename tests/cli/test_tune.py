import json
import shutil
from contextlib import contextmanager
from random import Random

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import DEFAULT_ENCODER
from shunter.compile.build import compile_catalog
from shunter.encoders.prepare import encoder_source, load_reference, prepare_encoder
from shunter.encoders.tuned import tuned_folder, untuned
from shunter.errors import CatalogError
from shunter.router import Router
from shunter.settings import Settings
from shunter.training import gradient_descent
from shunter.training.estimate import estimate_gate
from shunter.training.tuned_model import load_held_out
from shunter.training.tuning import TuningScores, tune

pytestmark = pytest.mark.slow

ACCOUNTS = {"deposit": ("checking", "savings"), "withdraw": ("savings", "checking")}
PADDING = [
    "garden",
    "violin",
    "tiger",
    "marble",
    "winter",
    "pepper",
    "castle",
    "rocket",
    "candle",
    "forest",
    "pencil",
    "dragon",
    "copper",
    "island",
    "mirror",
    "thunder",
    "velvet",
    "lemon",
    "saddle",
    "glacier",
    "trumpet",
    "walnut",
    "canyon",
    "feather",
    "hammer",
    "jungle",
    "ladder",
    "magnet",
    "oyster",
    "puzzle",
]


def write_catalog(folder, config, scenes):
    (folder / "scenes").mkdir(parents=True)
    (folder / "catalog.yaml").write_text(f"format: 1\n{config}")
    for name, examples in scenes.items():
        (folder / "scenes" / f"{name}.yaml").write_text(json.dumps({"name": name, "examples": examples}))
    return folder


def transfer(source, target, random):
    """Only the order of two words tells the scene, so the head is lost until the encoder learns to show it."""
    return "{} {source} {} {} {target} {}".format(*random.sample(PADDING, 4), source=source, target=target)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A tuned catalogue. Its encoder is cut to one layer, which trains fast."""
    root, random = tmp_path_factory.mktemp("tune"), Random(0)
    scenes = {name: [transfer(*accounts, random) for _ in range(90)] for name, accounts in ACCOUNTS.items()}
    folder = write_catalog(root / "desk", "encoder: shallow", scenes)
    model = load_reference(DEFAULT_ENCODER)
    del model[0].auto_model.encoder.layer[1:]
    model[0].auto_model.config.num_hidden_layers = 1
    model.save(str(folder / "shallow"), create_model_card=False)
    with pytest.MonkeyPatch.context() as patch:
        # A home of its own, so that these exports do not pile up among the kept ones.
        patch.setenv("SHUNTER_HOME", str(root / "home"))
        patch.setattr(gradient_descent, "_RATE", 1e-3)
        yield folder, tune(load_catalog(folder), Settings())


@contextmanager
def rewritten(path, content):
    original = path.read_bytes()
    path.write_bytes(content)
    try:
        yield
    finally:
        path.write_bytes(original)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_tuning_that_helps_is_kept_as_a_plain_model_with_no_pickle(tuned):
    folder, outcome = tuned
    assert outcome.folder == folder / "tuned"
    assert outcome.after.top1 > outcome.before.top1 + 0.2
    assert json.loads((outcome.folder / "tuning.json").read_text()) == {"format": 1, "base": "shallow"}
    assert {path.suffix for path in outcome.folder.rglob("*.*")} <= {".json", ".safetensors", ".npz", ".txt"}
    assert not list(folder.glob(".tuning-*"))


def test_the_tuned_encoder_is_served_behind_a_gate_estimated_on_rows_it_had_not_seen(tuned):
    catalog = load_catalog(tuned[0])
    router = Router(compile_catalog(catalog, Settings()))
    assert prepare_encoder(catalog, Settings()).id != prepare_encoder(untuned(catalog), Settings()).id
    assert router.gate.cutoff == estimate_gate(load_held_out(catalog)[1], catalog.config.max_error).cutoff
    decisions = router.route_many([transfer("savings", "checking", Random(1)), "which planet has rings"])
    assert [decision.scene for decision in decisions] == ["withdraw", None]


def test_tuning_with_nothing_to_gain_changes_nothing(tuned, tmp_path, cli):
    scenes = {name: [f"{name} {word}" for word in PADDING] for name in ("refund the invoice", "reset my password")}
    folder = write_catalog(tmp_path, "encoder: shallow", {name.split()[0]: texts for name, texts in scenes.items()})
    (folder / "shallow").symlink_to(tuned[0] / "shallow")
    shutil.copytree(tuned[0] / "tuned", folder / "tuned")
    before = stamps(folder)
    result = cli("tune", "--catalog", folder)
    assert result.code == 0
    assert "held-out examples, top-1 went from" in result.out
    assert "Not kept" in result.out
    assert "earlier tuning" in result.out
    assert stamps(folder) == before


def test_a_gain_in_precision_does_not_excuse_a_loss_of_top1():
    before = TuningScores(top1=0.9, precision=0.8)
    verdicts = [TuningScores(*marks).beat(before) for marks in [(0.9, 0.85), (0.89, 0.85), (0.95, 0.79), (0.9, 0.801)]]
    assert verdicts == [True, False, False, False]


def test_weights_tuned_from_another_encoder_are_ignored_with_a_warning(tuned, caplog):
    with rewritten(tuned[0] / "tuned" / "tuning.json", b'{"format": 1, "base": "another"}'):
        assert encoder_source(load_catalog(tuned[0])) == str(tuned[0] / "shallow")
    assert "tuned from another" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tuning.json", b'{"format": 2, "base": "shallow"}'),
        ("tuning.json", b'{"form'),
        ("trials.npz", b""),
        ("trials.npz", b"PK\x03\x04 cut off"),
    ],
)
def test_a_newer_or_damaged_folder_is_refused_with_the_fix(tuned, name, content):
    with rewritten(tuned[0] / "tuned" / name, content), pytest.raises(CatalogError, match="shunter tune"):
        load_held_out(load_catalog(tuned[0]))


@pytest.mark.parametrize(
    ("config", "sizes", "advice"),
    [
        ("gate: {threshold: 0.5}", [40, 40], "gate: calibrated"),
        ("", [80], "at least two scenes"),
        ("", [5, 5], "10 examples are too few"),
    ],
)
def test_a_catalogue_that_cannot_be_tuned_is_told_why(tmp_path, cli, config, sizes, advice):
    scenes = {f"s{number}": [f"request {number} {row}" for row in range(size)] for number, size in enumerate(sizes)}
    write_catalog(tmp_path, config, scenes)
    result = cli("tune", "--catalog", tmp_path)
    assert (result.code, result.out) == (2, "")
    assert advice in result.err
    assert tuned_folder(load_catalog(tmp_path)) is None
