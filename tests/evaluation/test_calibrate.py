import random
import re
import shutil

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows
from shunter.compile.build import compile_catalog
from shunter.evaluation.traffic import load_traffic
from shunter.layers.gate import shipped_fusion
from shunter.learning.calibrate import calibrate
from shunter.router import Router
from shunter.settings import Settings
from tests.scripted_llm import Response, ScriptedLlm, choose, teacher

# Words that no encoder knows, so that only a label or a keyword can place them.
GIBBERISH = [f"zq{a}x {b}vk" for a in "bcdfghjklm" for b in "npqrstvwxz"]


def gate_of(folder):
    return Router(compile_catalog(load_catalog(folder), Settings())).gate


@pytest.fixture
def llm(monkeypatch):
    with ScriptedLlm() as llm:
        for name, value in llm.env.items():
            monkeypatch.setenv(name, value)
        yield llm


def test_a_certificate_sticks_travels_lapses_and_is_renewed(cli, shop, traffic, file_of, tmp_path):
    result = cli("calibrate", file_of(traffic), "--catalog", shop, "--max-error", 0.08)
    assert "certified for 8% error" in result.out
    assert load_catalog(shop).config.max_error == 0.08
    assert load_traffic(shop) == traffic
    gate = gate_of(shop)
    assert (gate.status, gate.max_error) == ("certified", 0.08)
    assert gate_of(shutil.copytree(shop, tmp_path / "elsewhere")) == gate

    add_rows(shop, [Row(text="track my parcel", scene="tracking")])
    assert gate_of(shop).status == "estimated"
    assert "shunter calibrate" in cli("eval", file_of(traffic[:3]), "--catalog", shop).err
    assert "certified for 8% error" in cli("calibrate", "--catalog", shop).out
    assert gate_of(shop).status == "certified"


def test_too_few_rows_name_a_budget_that_they_do_certify(cli, shop, traffic, file_of):
    file = file_of(traffic[::3])
    result = cli("calibrate", file, "--catalog", shop, "--max-error", 0.03)
    assert gate_of(shop).status == "estimated"
    assert 59 <= int(re.search(r"about (\d+) more", result.out)[1]) < 200
    offered = re.search(r"--max-error (0\.\d+)", result.out)[1]
    assert "is certified" in cli("calibrate", file, "--catalog", shop, "--max-error", offered).out


def test_neither_repeats_nor_examples_certify(shop, examples, traffic):
    repeats = [Row(text=traffic[0].text + "!" * marks, scene=traffic[0].scene) for marks in range(100)]
    found = calibrate(load_catalog(shop), [*repeats, *examples], Settings())
    assert (found.gate.status, len(found.attempt.certifying)) == ("estimated", 1)


def test_a_frequent_wrong_request_counts_against_a_certificate_every_time(shop, traffic):
    frequent = [Row(text="where is the bed I ordered", scene="refunds")] * 60
    found = calibrate(load_catalog(shop), traffic + frequent, Settings())
    assert not found.evaluation.outcomes(found.gate)[-1].routed


def test_a_pattern_that_breaks_the_budget_is_named_and_not_certified(cli, shop, traffic, file_of):
    (shop / "scenes" / "greedy.yaml").write_text("name: greedy\npatterns: ['(where|when).*']\n")
    result = cli("calibrate", file_of(traffic), "--catalog", shop)
    assert "pattern '(where|when).*' of scene greedy breaks the budget: it is wrong on 24 of 24 rows" in result.out
    assert gate_of(shop).status == "estimated"


@pytest.mark.parametrize(("label", "decides"), [("tracking", True), (None, False)])
def test_keywords_decide_only_where_rows_that_do_not_certify_bear_them_out(shop, traffic, label, decides):
    with (shop / "catalog.yaml").open("a") as file:
        file.write("lexicon: {domains: {tracking: [wibble]}}\n")
    rows = traffic + [Row(text=f"wibble {words}", scene=label) for words in GIBBERISH]
    found = calibrate(load_catalog(shop), rows, Settings())
    assert found.gate.status == "certified"
    assert found.attempt.set_aside
    assert not {*found.attempt.set_aside} & {*found.attempt.certifying}
    assert any(outcome.decision.layer == "keyword" for outcome in found.evaluation.outcomes(found.gate)) == decides


def test_a_good_llm_is_certified_and_another_model_is_not(cli, shop, traffic, file_of, evaluate, llm, monkeypatch):
    rows = traffic + [Row(text=words, scene="repairs") for words in GIBBERISH[:40]]
    llm.script = teacher({row.text: row.scene for row in rows})
    assert "Without the LLM, coverage would be" in cli("calibrate", file_of(rows), "--catalog", shop).out
    assert len(llm.calls) == len({call.user for call in llm.calls})
    figures = evaluate(file_of(rows[-20:]), shop)
    assert figures["gate"] == "certified"
    assert figures["layers"]["llm"]["rows"] > figures["layers"]["llm"]["wrong"] == 0
    assert figures["coverage"] > figures["llm"]["coverage_without"]
    assert figures["llm"]["prompt_tokens"] == 100 * figures["llm"]["calls"] == 100 * figures["llm"]["asked"]

    monkeypatch.setenv("SHUNTER_LLM_MODEL", "another")
    figures = evaluate(file_of(rows[:1]), shop)
    assert figures["gate"] == "estimated"
    assert "did not measure this LLM" in figures["stderr"]


@pytest.mark.parametrize("command", ["calibrate", "learn"])
def test_a_weak_llm_gets_little_weight(cli, shop, traffic, file_of, evaluate, llm, command):
    llm.script = lambda call: choose(random.Random(call.request).choice(call.offered))
    strays = [Row(text=words, scene=None) for words in GIBBERISH]
    assert cli(command, file_of(traffic + strays[:80]), "--catalog", shop).code == 0
    fitted, shipped = gate_of(shop).fusion.weights, shipped_fusion().weights
    assert fitted["pick"] + fitted["pick_is_sure"] < shipped["pick"] + shipped["pick_is_sure"] - 0.2
    figures = evaluate(file_of(strays[80:]), shop)
    assert figures["layers"]["llm"]["rows"] == 0
    # A catalogue that has learned such requests no longer pays for asking about them.
    assert figures["llm"]["asked"] == (0 if command == "learn" else 20)


def test_an_llm_that_only_garbles_is_not_paid_for_every_row(cli, shop, traffic, file_of, llm):
    llm.script = lambda call: "I like trains"
    rows = traffic + [Row(text=words, scene=None) for words in GIBBERISH]
    assert "it does not decide" in cli("calibrate", file_of(rows), "--catalog", shop).out
    assert len(llm.calls) < 40


def test_learning_keeps_the_llms_weights_while_it_is_down(cli, shop, traffic, file_of, llm):
    rows = traffic + [Row(text=words, scene=None) for words in GIBBERISH[:10]]
    llm.script = teacher({row.text: row.scene for row in rows})
    assert "weights were fitted" in cli("learn", file_of(rows[1:]), "--catalog", shop).out
    fitted = gate_of(shop).fusion
    assert 0 < fitted.checks_below < 1
    llm.script = lambda call: Response("no such key", status=401)
    result = cli("learn", file_of([*rows[:1], Row(text="my order, a refund, a repair", scene=None)]), "--catalog", shop)
    assert (result.code, gate_of(shop).fusion.weights) == (0, fitted.weights)


def test_an_llm_that_is_down_saves_nothing(cli, shop, traffic, file_of, llm):
    llm.script = lambda call: Response("no such key", status=401)
    result = cli("calibrate", file_of(traffic), "--catalog", shop, "--max-error", 0.2)
    assert result.code == 2
    assert "unanswered" in result.err
    assert not (shop / "calibration.json").exists()
    assert load_catalog(shop).config.max_error == 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "no saved traffic"),
        (("--max-error", 5), "such as 0.05"),
        (("--max-error", "nan"), "such as 0.05"),
        (("missing.csv",), "missing.csv"),
        (("--max-error", 0.05, "--repo", "shop"), "cannot go with --repo"),
        (("--repo", "nowhere"), "nowhere"),
    ],
)
def test_a_mistake_exits_2_with_the_fix(cli, shop, arguments, message):
    result = cli("calibrate", *arguments, "--catalog", shop)
    assert result.code == 2
    assert message in result.err


def test_a_fixed_gate_is_not_calibrated_behind_its_owners_back(cli, shop, traffic, file_of):
    (shop / "catalog.yaml").write_text("format: 1\ngate: {threshold: 0.5}\n")
    result = cli("calibrate", file_of(traffic), "--catalog", shop)
    assert result.code == 2
    assert "gate: calibrated" in result.err


def test_a_new_budget_that_cannot_be_saved_leaves_the_earlier_calibration_in_force(cli, shop, traffic, file_of):
    cli("calibrate", file_of(traffic), "--catalog", shop)
    before = gate_of(shop)
    (shop / "traffic.jsonl").unlink()
    (shop / "traffic.jsonl").mkdir()
    result = cli("calibrate", file_of(traffic[:20]), "--catalog", shop, "--max-error", 0.2)
    assert (result.code, "traffic.jsonl" in result.err) == (2, True)
    assert (gate_of(shop), before.status) == (before, "certified")
