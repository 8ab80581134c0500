import json

import pytest

from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Row, Scene
from shunter.training.training_set import generated_in_use
from tests.scripted_llm import Response, ScriptedLlm

TABLE = "scene,description\nbilling,Invoices and payments\nrepairs,Mending broken bicycles\n"
WRITTEN = {
    "billing": {"examples": ["I was charged twice", "help me", " ", 7], "near_misses": ["what is your share price"]},
    "repairs": {"examples": ["my chain keeps slipping", "Help me", "call 4242 4242 4242 4242"], "near_misses": []},
}


def write(call):
    return WRITTEN[json.loads(call.user)["scene"]]


@pytest.fixture
def llm(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agents.csv").write_text(TABLE)
    with ScriptedLlm(write) as llm:
        for name, value in llm.env.items():
            monkeypatch.setenv(name, value)
        yield llm


def test_descriptions_alone_rank_the_scenes(cli, tmp_path):
    (tmp_path / "agents.csv").write_text(TABLE)
    assert cli("import", tmp_path / "agents.csv", "--into", tmp_path / "desk").code == 0
    assert load_router(tmp_path / "desk").route("my bike has a flat tyre").candidates[0].scene == "repairs"


def test_generated_examples_are_marked_train_the_router_and_never_match_exactly(cli, llm, tmp_path, monkeypatch):
    assert cli("import", "agents.csv", "--into", "desk", "--generate").code == 0
    catalog = load_catalog(tmp_path / "desk")
    assert catalog.by_name["billing"].generated == ("I was charged twice",)
    assert catalog.generated_rejects == ("what is your share price",)
    assert catalog.rows() == []
    assert "4242" not in (tmp_path / "desk/scenes/repairs.yaml").read_text()

    assert "Nothing to generate" in cli("import", "--into", "desk", "--generate").out
    assert len(llm.calls) == 2
    monkeypatch.delenv("SHUNTER_LLM_URL")
    decision = load_router("desk").route("my chain keeps slipping")
    assert (decision.candidates[0].scene, decision.candidates[0].nearest) == ("repairs", "my chain keeps slipping")
    assert decision.layer != "exact"


def test_a_failure_keeps_the_rest_and_a_second_run_asks_only_for_what_is_missing(cli, llm, tmp_path):
    llm.script = lambda call: write(call) if '"scene":"billing"' in call.user else Response("no", status=401)
    failed = cli("import", "agents.csv", "--into", "desk", "--generate")
    assert (failed.code, "1 scene got no examples, such as 'repairs'" in failed.err) == (2, True)
    llm.script = write
    llm.calls.clear()
    assert cli("import", "--into", "desk", "--generate", "--languages", "en-GB,en-US").code == 0
    asked = [json.loads(call.user) for call in llm.calls]
    assert [(one["scene"], one["language"]) for one in asked] == [("repairs", "en-GB"), ("repairs", "en-US")]
    assert all(scene.generated for scene in load_catalog(tmp_path / "desk").scenes)


def test_generating_without_an_llm_is_refused_before_anything_is_written(cli, tmp_path):
    (tmp_path / "agents.csv").write_text(TABLE)
    result = cli("import", tmp_path / "agents.csv", "--into", tmp_path / "desk", "--generate")
    assert (result.code, "SHUNTER_LLM_URL" in result.err, (tmp_path / "desk").exists()) == (2, True, False)


@pytest.mark.parametrize(("real", "left"), [(0, 10), (15, 5), (30, 0), (100, 0)])
def test_generated_examples_give_way_to_real_requests(real, left):
    scene = Scene(name="billing", generated=tuple(f"made up {number}" for number in range(10)))
    learned = tuple(Row(text=f"real {number}", scene="billing", source="traffic") for number in range(real))
    assert len(list(generated_in_use(Catalog(scenes=(scene,), learned=learned)))) == left


def test_a_new_language_adds_to_the_generated_examples_once(cli, llm, tmp_path):
    llm.script = lambda call: {"examples": ["{scene} in {language}".format(**json.loads(call.user))], "near_misses": []}
    assert cli("import", "agents.csv", "--into", "desk", "--generate", "--languages", "en").code == 0
    for _ in range(2):
        assert cli("import", "--into", "desk", "--generate", "--languages", "en,en-IN").code == 0
    assert load_catalog(tmp_path / "desk").by_name["billing"].generated == ("billing in en", "billing in en-IN")
    assert len(llm.calls) == 4
