import json

import pytest

from benchmarks.data import read_split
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


def test_repeats_and_the_examples_themselves_are_too_little_to_judge_by(router, logistics):
    detector = ShiftDetector.of(router.layers, router.gate)
    assert detector.measure(["hi there", "HI THERE", "ok"] * 200) is None
    assert detector.measure([row.text for row in logistics.rows() if row.scene]) is None
