import pytest

from shunter import load_router
from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.readable import readable_part
from shunter.labels.label import Label
from shunter.review.clusters import DistinctRequest, cluster
from shunter.settings import Settings
from shunter.text import clean

ROWS = {
    "confirm": ["yes", "yes please", "sure go ahead", "sounds good", "perfect 👌", "I agree", "👍", "✅!", "확인"],
    "decline": ["no", "no thanks", "that is wrong", "not now", "I disagree", "nope", "rather not"],
    "track": ["where is my order", "track my parcel", "has order 7720 shipped", "when will my package arrive"],
}


@pytest.mark.parametrize(
    ("text", "readable"),
    [
        ("where is my order 😡😡😡", "where is my order"),
        ("thanks 🙏", "thanks"),
        ("It’s a café — naïve?", "It's a café — naïve?"),
        ("где мой заказ", "где мой заказ"),
        ("???", "???"),
        ("👎!", ""),
        ("👍🏽", ""),
        ("🫡", ""),
        ("۲", ""),
        ("⤴️", ""),
        ("\u200d", ""),
        ("\ue000\ue001", ""),
        ("我要退款", ""),
        ("order 5531 취소", ""),
        ("x" * 101, ""),
        ("words " * 300 + "at the end 👎", "words " * 300 + "at the end"),
    ],
    ids=lambda text: text[:20],
)
def test_only_what_the_encoder_can_spell_is_read(text, readable):
    assert readable_part(clean(text), prepare_encoder(Catalog(), Settings())) == readable


@pytest.mark.parametrize("gate", ["calibrated", "{threshold: 0.55}"])
def test_an_emoji_example_is_warned_of_and_matches_itself_and_nothing_else(cli, tmp_path, gate):
    lines = [f"{text},{scene}" for scene, texts in ROWS.items() for text in texts]
    (tmp_path / "rows.csv").write_text("\n".join(["text,scene", *lines]))
    imported = cli("import", tmp_path / "rows.csv", "--into", tmp_path / "desk")
    assert "examples that the encoder cannot read (1)" in imported.out
    assert 'confirm: 2 of 9, such as "👍"' in imported.out
    with (tmp_path / "desk" / "catalog.yaml").open("a") as config:
        config.write(f"gate: {gate}\n")
    router = load_router(tmp_path / "desk")
    for decision in router.route_many(["👎", "❌!", "취소", "退款", "👎 👎"]):
        assert (decision.scene, decision.candidates) == (None, ())
    assert {decision.scene for decision in router.route_many(["👍", "👍🏽", "👍\ufe0f", "👍👍👍", "✅"])} == {"confirm"}
    plain, angry = router.route_many(["where is my parcel", "where is my parcel 😡"])
    assert plain.candidates == angry.candidates != ()


def test_unreadable_requests_are_never_grouped_for_review(logistics):
    texts = ("👍", "👎", "취소", "where is my parcel", "where is my parcel?")
    requests = [DistinctRequest(Label(text=text, scene=None, source="fallback"), 1) for text in texts]
    found = cluster(requests, logistics, Settings(), 0.8)
    assert [(len(one.members), one.nearest is None) for one in found] == [(2, False), *[(1, True)] * 3]
