import json

import pytest

from benchmarks.data import read_split
from shunter import load_router
from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows
from shunter.layers.fuzzy.shift import ShiftDetector


@pytest.mark.parametrize(("name", "split", "unlike"), [("sofmattress", "train", True), ("banking77", "train10", False)])
def test_eval_warns_of_live_chat_but_not_of_requests_like_the_examples(data, cli, tmp_path, name, split, unlike):
    add_rows(tmp_path / name, read_split(data, name, split))
    texts = [row.text for row in read_split(data, name, "test")]
    (tmp_path / "requests.jsonl").write_text(
        "".join(json.dumps({"text": text}) + "\n" for text in texts[:: len(texts) // 190])
    )
    done = cli("eval", tmp_path / "requests.jsonl", "--catalog", tmp_path / name)
    assert (done.code, "without labels" in done.err) == (0, True)
    assert ("unlike the catalogue's examples" in done.out) == unlike
    assert ("The gate is strict" in done.out) == unlike

    assert cli("learn", tmp_path / "requests.jsonl", "--catalog", tmp_path / name).code == 0
    add_rows(tmp_path / name, [Row(text="an edit keeps the gate strict", scene=None)])
    gate = load_router(tmp_path / name).gate
    assert (gate.strict == "unlike_traffic", gate.warning) == (unlike, None)


def test_repeats_and_the_examples_themselves_are_too_little_to_judge_by(router, logistics):
    detector = ShiftDetector.of(router.layers, router.gate)
    assert detector.measure(["hi there", "HI THERE", "ok"] * 200) is None
    assert detector.measure([row.text for row in logistics.rows() if row.scene]) is None


def test_twenty_requests_show_a_language_that_the_encoder_cannot_read(router):
    detector = ShiftDetector.of(router.layers, router.gate)
    assert detector.is_foreign(["quanto custa enviar dois paletes para Santos"] * 20)
    assert not detector.is_foreign(["how much is it to send two pallets to Santos"] * 20)
