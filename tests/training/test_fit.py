from functools import cache

import numpy as np
import pytest

from benchmarks.data import catalog_of, read_split
from shunter.catalog.model import Catalog, Config, FixedGate, Row, Scene
from shunter.encoders.prepare import prepare_encoder
from shunter.layers.fuzzy.matcher import QUICK, FuzzyMatcher
from shunter.settings import Settings
from shunter.training import cross_validation, fit_heads
from shunter.training.fit import fit_fuzzy
from shunter.training.training_set import build_training_set, descriptions

REQUESTS = {
    "what would it cost to ship two pallets to Hamburg": "quoting",
    "has the morning flight from Dubai landed yet": "flight_status",
    "chase the customer about the overdue invoice": "payment_follow_up",
    "show last month's profit": "finance",
    "which planet has the most rings": None,
    "good night": None,
}
ODD_TEXTS = ["?", "🙂", "\u200d", "用python写函数", "freight " * 400]


@pytest.fixture(scope="module")
def encoder(logistics, home):
    return prepare_encoder(logistics, Settings())


@pytest.fixture(scope="module")
def embed(encoder):
    vector = cache(lambda text: encoder.encode([text])[0])
    return lambda texts: np.array([vector(text) for text in texts])


@pytest.fixture(scope="module")
def fit(encoder, embed):
    """Gives a catalogue's layer, and a function that routes one text through the estimated gate."""

    def fit(catalog):
        fitted = fit_fuzzy(catalog, encoder, embed)
        layer = FuzzyMatcher(fitted.parts, encoder)

        def route(text):
            (match,) = layer.match([text])
            return match.candidates[0].scene if match.confidence >= fitted.cutoff else None

        return layer, route

    return fit


@pytest.fixture(scope="module")
def two_tiers(fit, logistics):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cross_validation, "QUICK_TIER_ROWS", 0)
        return fit(logistics)


def is_quick(match):
    return match.candidates[1].nearest is None


def test_unseen_requests_reach_their_scenes_and_unrelated_ones_do_not(fit, logistics):
    layer, route = fit(logistics)
    assert {text: route(text) for text in REQUESTS} == REQUESTS
    for match in layer.match([*REQUESTS, *ODD_TEXTS]):
        shares = [candidate.confidence for candidate in match.candidates]
        assert shares == sorted(shares, reverse=True)
        assert 0 <= match.confidence <= 1
        assert all(one.nearest in logistics.by_name[one.scene].examples for one in match.candidates)


def test_a_single_scene_does_not_take_everything(fit, logistics):
    _, route = fit(Catalog(scenes=[logistics.by_name["quoting"]]))
    assert route("what would it cost to ship two pallets to Hamburg") == "quoting"
    assert route("which planet has the most rings") is None


@pytest.mark.parametrize("others", [[], [Scene(name="refunds", examples=["I want my money back"])]])
def test_one_example_is_enough(fit, others):
    _, route = fit(Catalog(scenes=[Scene(name="password", examples=["I forgot my password"]), *others]))
    assert route("I have forgotten my password") == "password"
    assert route("which planet has the most rings") is None


def test_a_scene_with_only_a_description_is_found_by_it(fit, logistics):
    leave = Scene(name="leave", description="Request vacation days and sick leave")
    _, route = fit(Catalog(scenes=[*logistics.scenes, leave]))
    assert route("I need sick leave") == "leave"


def test_a_name_counts_as_words():
    assert descriptions(Scene(name="music/PlayNext_track", description="Skips", examples=["next"])) == [
        "music play next track",
        "Skips",
    ]


@pytest.mark.parametrize("landmarks", [2000, 60], ids=["every row", "clustered"])
def test_a_large_scene_does_not_swallow_a_tiny_one(fit, monkeypatch, landmarks):
    monkeypatch.setattr(fit_heads, "_LANDMARKS", landmarks)
    things = ["order", "parcel", "package", "delivery", "shipment"]
    asks = ["where is my {} {}", "track {} {}", "has my {} {} been sent", "when will {} {} arrive"]
    tracking = [ask.format(thing, 100 + number) for ask in asks for thing in things for number in range(10)]
    cancel = ["cancel my order", "please call off the purchase"]
    _, route = fit(Catalog(scenes=[Scene(name="tracking", examples=tracking), Scene(name="cancel", examples=cancel)]))
    assert [route("I need to cancel the order"), route("where has my parcel got to")] == ["cancel", "tracking"]


def test_rejects_teach_what_to_turn_away(fit, logistics):
    near_miss = "how much is a passenger ticket from Hong Kong to Los Angeles"
    rejects = [
        "price of a passenger ticket to Paris",
        "how much is an economy ticket from Hong Kong",
        "passenger fares",
    ]
    assert fit(logistics)[1](near_miss) == "quoting"
    _, route = fit(Catalog(scenes=logistics.scenes, rejects=[*logistics.rejects, *rejects]))
    assert route(near_miss) is None
    assert route("how much is air freight from Hong Kong to Paris") == "quoting"


def test_one_text_under_two_scenes_is_not_routed(fit, logistics):
    twins = [Scene(name=name, examples=["water the plants"]) for name in ("a", "b")]
    assert fit(Catalog(scenes=[*logistics.scenes, *twins]))[1]("water the plants") is None


def test_a_fixed_gate_scores_by_the_nearest_example(fit, logistics, encoder):
    layer, _ = fit(Catalog(config=Config(gate=FixedGate()), scenes=logistics.scenes))
    (match,) = layer.match(["show last month's profit"])
    best = match.candidates[0]
    asked, nearest = encoder.encode(["show last month's profit", best.nearest])
    assert (match.confidence, best.scene) == (None, "finance")
    assert best.confidence == pytest.approx(asked @ nearest, abs=0.002)


def test_a_catalogue_of_rules_alone_has_no_candidates(fit):
    layer, _ = fit(Catalog(scenes=[Scene(name="mail", keywords=["cc"])]))
    assert [match.candidates for match in layer.match(["send a mail"])] == [()]


def test_the_order_of_examples_does_not_change_the_fit(logistics, encoder, embed):
    scenes = [scene.model_copy(update={"examples": scene.examples[::-1]}) for scene in logistics.scenes]
    turned = Catalog(scenes=scenes, rejects=logistics.rejects[::-1])
    assert fit_fuzzy(turned, encoder, embed) == fit_fuzzy(logistics, encoder, embed)


def test_a_fold_never_tests_what_it_was_fitted_on_nor_names_nor_learned_rows(logistics, encoder, embed):
    learned = Row(text="ping the carrier", scene="email", source="llm")
    training = build_training_set(Catalog(scenes=logistics.scenes, learned=[learned]), encoder, embed)
    tested = set()
    for fold in (cross_validation.make_fold(training, number) for number in range(6)):
        assert not set(fold.tested) & set(fold.fitted)
        assert not set(training.labels[fold.tested[fold.kinds == cross_validation.NEAR_MISS]]) & set(
            training.labels[fold.fitted]
        )
        tested |= {training.texts[row] for row in fold.tested}
    assert tested >= {text for scene in logistics.scenes for text in scene.examples}
    assert not tested & {learned.text, "flight status"}


def test_a_small_catalogue_has_no_quick_tier(bundle):
    assert QUICK not in bundle.parts


def test_the_quick_tier_spares_the_encoder_and_routes_alike(two_tiers, encoder, monkeypatch):
    layer, route = two_tiers
    encoded, encode = [], encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda texts, tokens: encoded.extend(texts) or encode(texts, tokens))
    matches = layer.match(list(REQUESTS))
    assert len(encoded) == sum(not is_quick(match) for match in matches) < len(REQUESTS)
    assert {text: route(text) for text in REQUESTS} == REQUESTS


def test_both_tiers_answer_alike_alone_and_in_any_batch(two_tiers, logistics):
    layer, _ = two_tiers
    halves = [text[len(text) // 2 :] for scene in logistics.scenes for text in scene.examples[:12]]
    texts = [*REQUESTS, *ODD_TEXTS, *halves]
    together = layer.match(texts)
    assert 5 < sum(map(is_quick, together)) < len(texts) - 5
    assert together == [layer.match([text])[0] for text in texts] == layer.match(texts[::-1])[::-1]


def test_on_real_requests_the_quick_tier_answers_many_at_little_cost(data, encoder):
    train = read_split(data, "clinc150", "train")
    scenes = sorted({row.scene for row in train if row.scene})[::4]
    catalog = catalog_of([row for row in train if row.scene in scenes][::3], "clinc")
    rows = [row for row in read_split(data, "clinc150", "val") if row.scene in scenes][::2]
    fitted = fit_fuzzy(catalog, encoder, encoder.encode)

    def shares(parts):
        matches = FuzzyMatcher(parts, encoder).match([row.text for row in rows])
        right = np.array([match.candidates[0].scene == row.scene for match, row in zip(matches, rows, strict=True)])
        routed = np.array([match.confidence >= fitted.cutoff for match in matches])
        return right.mean(), (right & routed).mean(), np.mean([is_quick(match) for match in matches])

    top1, coverage, quick = shares(fitted.parts)
    full_top1, full_coverage, _ = shares({name: part for name, part in fitted.parts.items() if name != QUICK})
    assert top1 >= full_top1 - 0.01 > 0.94
    assert coverage >= full_coverage - 0.01 > 0.85
    assert quick > 0.5
