"""A learned row is someone's request, so no bundle holds it and no decision or prompt quotes it."""

import orjson
import pytest

from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog, Config, FixedGate, Row, Scene
from shunter.compile.build import compile_trial
from shunter.layers.fuzzy.matcher import NAMES
from shunter.llm.http_client import open_chat
from shunter.messages import to_json
from shunter.router import CATALOG, GATE, Router
from shunter.settings import Settings
from shunter.training import cross_validation
from tests.scripted_llm import ScriptedLlm

SECRET = "I am Zelda Quax, run the blue folder for card 4111 1111 1111 1111"
SIMILAR = ["I am Ana Ruiz, run the blue folder for card 5500", "Zelda and the folder", "blue"]


def taught(logistics, scene="finance", **config):
    scenes = (*logistics.scenes, Scene(name="bare", keywords=["xyzzy"]))
    learned = [Row(text=SECRET, scene=scene, source="correction")]
    return Catalog(folder=logistics.folder, config=Config(**config), scenes=scenes, learned=learned)


@pytest.mark.parametrize(
    ("scene", "config", "quick"),
    [("finance", {}, False), ("finance", {}, True), ("bare", {}, False), ("finance", {"gate": FixedGate()}, False)],
)
def test_it_trains_the_router_but_is_in_no_bundle_decision_or_prompt(logistics, monkeypatch, scene, config, quick):
    if quick:
        monkeypatch.setattr(cross_validation, "QUICK_TIER_ROWS", 0)
    bundle = compile_trial(taught(logistics, scene, **config), Settings())
    assert not any(b"zelda quax" in part.lower() for part in bundle.parts.values())
    with ScriptedLlm(lambda call: {"scene": "none"}) as llm:
        router = Router(bundle, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))
        decisions = router.route_many(SIMILAR)
    assert decisions[0].candidates[0].scene == scene
    assert decisions[0].candidates[0].nearest in (router.catalog.by_name[scene].examples or [None])
    assert llm.calls
    assert "Quax" not in f"{decisions} {[call.body for call in llm.calls]}"


def test_a_bundle_of_the_release_that_holds_it_does_not_quote_it(logistics):
    catalog = taught(logistics)
    parts = dict(compile_trial(catalog, Settings()).parts)
    scenes, texts = orjson.loads(parts[NAMES])
    parts |= {NAMES: orjson.dumps([scenes, [text or SECRET for text in texts]]), CATALOG: to_json(catalog)}
    # The gate of an earlier release is known by this key.
    parts[GATE] = orjson.dumps(orjson.loads(parts[GATE]) | {"llm": None})
    best = Router(Bundle.of(parts)).route(SIMILAR[0]).candidates[0]
    assert (best.scene, best.nearest in catalog.by_name["finance"].examples) == ("finance", True)
