import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import yaml

from shunter.catalog.import_sources import read_imports
from shunter.catalog.importer import import_into
from shunter.catalog.loader import load_catalog
from shunter.catalog.rows import read_rows
from shunter.errors import CatalogError

RASA = """\
version: "3.1"
nlu:
- intent: book/flight
  examples: |
    - fly to [Lisbon](city) - today
    # - retired
    - from [NYC](city:New York) to [Porto]{"entity": "city", "role": "to"}
    - to [Faro][{"entity": "city"}, {"entity": "airport"}] in seat [12A]
- intent: no
  examples:
  - text: |
      not [today](date)
    metadata: {sentiment: negative}
- synonym: New York
  examples: |
    - NYC
- regex: seat
  examples: |
    - \\d+[A-F]
"""
ROUTE = {"name": "greet", "utterances": ["hi", "olá"], "description": "Greetings"}


@pytest.fixture
def run(tmp_path):
    def run(content, name="rows.csv", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        result = import_into(read_imports([tmp_path / name], "text", "scene"), tmp_path / "out", **options)
        return load_catalog(tmp_path / "out"), "\n".join(result.notes)

    return run


def examples(catalog):
    return {scene.name: list(scene.examples) for scene in catalog.scenes}


def test_blank_labels_and_merged_spellings_are_reported(run):
    catalog, notes = run("text,scene\na,Air freight\nb,air_freight\nc,Air  freight\nd,\ne, \nf,none\n")
    assert (examples(catalog), catalog.rejects) == ({"Air freight": ["a", "b", "c"]}, ("f",))
    assert "skipped 2 rows with a blank label" in notes
    assert "took 'air_freight' to mean 'Air freight'" in notes


def test_importing_again_keeps_the_queue_patterns_comments_and_encoder(run, tmp_path):
    run("text,scene\nold,quoting\n", encoder="some/model")
    edited = "# ours\nname: quoting\nqueue: sales\nexamples:\n  - old\npatterns: ['^rfq']  # urgent\n"
    (tmp_path / "out/scenes/quoting.yaml").unlink()
    (tmp_path / "out/scenes/renamed.yml").write_text(edited)
    catalog, _ = run("text,scene\nold,Quoting\nnew,Quoting\n")
    assert (tmp_path / "out/scenes/renamed.yml").read_text() == edited.replace("- old\n", "- old\n  - new\n")
    assert (len(catalog.scenes), catalog.config.encoder) == (1, "some/model")


def test_rasa_intents_are_read_in_both_forms_without_entity_markup(run):
    assert examples(run(RASA, "nlu.yml")[0]) == {
        "book/flight": ["fly to Lisbon - today", "from NYC to Porto", "to Faro in seat [12A]"],
        "no": ["not today"],
    }


@pytest.mark.parametrize(("name", "dump"), [("router.json", json.dumps), ("router.yaml", yaml.safe_dump)])
@pytest.mark.parametrize(
    "router",
    [
        {"encoder_type": "openai", "routes": [ROUTE | {"llm": {"module": "no_such_module", "class": "X"}}]},
        {"router_type": "indexed", "routes": [ROUTE | {"confidence_threshold": None, "metadata": {}}]},
        {"router_type": "chain", "routers": [{"routes": [ROUTE]}, {"routers": [{"routes": [ROUTE]}]}]},
    ],
)
def test_semantic_router_files_are_read_as_data(run, name, dump, router):
    [scene] = run(dump(router), name)[0].scenes
    assert (scene.name, scene.examples, scene.description) == ("greet", ("hi", "olá"), "Greetings")


def test_a_python_tag_runs_nothing(run, tmp_path):
    tag = f"!!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"
    assert examples(run(f"llm: {tag}\nroutes: [{{name: a, utterances: [hi]}}]", "router.yaml")[0]) == {"a": ["hi"]}
    assert not (tmp_path / "ran").exists()


def test_redisvl_references_are_examples(run):
    content = "name: topics\nroutes:\n- name: sport\n  references: [who won, 007]\n  distance_threshold: 0.5\n"
    assert examples(run(content, "router.yaml")[0]) == {"sport": ["who won", "007"]}


def test_a_route_without_examples_uses_its_description_or_is_reported(run):
    catalog, notes = run("routes: [{name: a, description: Refunds}, {name: b, utterances: []}]", "router.yaml")
    assert [(scene.name, scene.description, scene.examples) for scene in catalog.scenes] == [("a", "Refunds", ())]
    assert "skipped 'b'" in notes


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,scene\nhi,\n", "nothing to import"),
        ("a.csv", "text,scene\nhi,none\n", "every row is out of scope"),
        ("a.yml", "stories: []\n", "nothing to import.*\n.*no intents"),
        ("a.yml", "services: []\n", "neither 'nlu'"),
        ("a.json", '{\n"routes": [,]\n}', r"a\.json:2: not valid JSON"),
        ("a.yaml", "router_type: indexed\nindex: {type: pinecone}\n", "remote index"),
        ("a.yaml", "routes: [{utterances: [hi]}]\n", "a route's name is missing"),
        ("a.yaml", "routes: [{name: a, utterances: hi}]\n", "'utterances' must be a list"),
        ("a.json", '{"routes": [{"name": "a", "utterances": [{"image": 1}]}]}', "an example of 'a'"),
    ],
)
def test_a_failed_import_writes_nothing(run, tmp_path, name, content, message):
    with pytest.raises(CatalogError, match=message):
        run(content, name)
    assert not (tmp_path / "out").exists()


def test_a_holdout_takes_its_share_of_each_scene_and_stays_unseen_when_importing_again(run, tmp_path):
    sizes = {"big": 20, "small": 5, "lone": 1, "none": 10}
    lines = [f"{scene} {at},{scene}\n" for scene, size in sizes.items() for at in range(size)]
    run("text,scene\n" + "".join(lines + [line.upper() for line in lines[:20]]), holdout=0.2)
    first = read_rows(tmp_path / "out/holdout.jsonl").rows
    assert Counter(row.scene for row in first) == {"big": 4, "small": 1, None: 2}

    catalog, _ = run("text,scene\n" + "".join(lines + [f"more {at},big\n" for at in range(10)]), holdout=0.2)
    held = {row.text.lower() for row in read_rows(tmp_path / "out/holdout.jsonl").rows}
    seen = {row.text.lower() for row in catalog.rows()}
    assert held > {row.text.lower() for row in first}
    assert (len(held), len(seen), held & seen) == (9, 37, set())


@pytest.mark.parametrize(("name", "dump"), [("routes.json", json.dumps), ("routes.yaml", yaml.safe_dump)])
@pytest.mark.parametrize("content", [[ROUTE], ROUTE])
def test_a_bare_list_of_routes_or_one_route_is_a_route_file(run, name, dump, content):
    assert examples(run(dump(content), name)[0]) == {"greet": ["hi", "olá"]}


def test_a_row_file_that_mentions_routes_is_still_a_row_file(run):
    rows = [{"text": "hi", "scene": "greet", "meta": {"routes": 2}}]
    assert examples(run(json.dumps(rows), "rows.json")[0]) == {"greet": ["hi"]}


def test_other_yaml_files_in_a_folder_are_skipped_with_a_note(tmp_path):
    (tmp_path / "nlu.yml").write_text(RASA)
    (tmp_path / "docker-compose.yml").write_text("services: {}\n")
    imported = read_imports([tmp_path], "text", "scene")
    assert len(imported.rows) == 4
    assert "docker-compose.yml: skipped" in imported.notes[0]


def test_any_name_that_says_out_of_scope_gets_the_catch_all_note(run):
    assert "'out_of_scope_general' became a scene" in run("text,scene\nhi,greet\nhm,out_of_scope_general\n", "a.csv")[1]


def test_a_whole_rasa_project_imports_as_its_folder_or_as_its_files(tmp_path):
    files = {
        "data/nlu/intents.yml": RASA,
        "data/nlu/lookups.yml": "nlu:\n- lookup: city\n  examples: |\n    - Porto\n",
        "data/stories.yml": "version: '3.1'\nstories: []\n",
        "domain.yml": "intents: [no]\nresponses:\n  utter_order:\n  - text: order #1\n",
        "endpoints.yml": "# action_endpoint:\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for paths in ([tmp_path], [tmp_path / name for name in files]):
        imported = read_imports(paths, "text", "scene")
        assert Counter(row.scene for row in imported.rows) == {"book/flight": 3, "no": 1}
        assert "lookups.yml: skipped" in imported.notes[0]


def test_a_catch_all_is_noted_by_the_first_part_of_its_name(run):
    _, notes = run("text,scene\na,out_of_scope/other\nb,billing/other\nc,Off-topic\nd,N/A\n")
    assert [note.split("'")[1] for note in notes.splitlines()] == ["N/A", "Off-topic", "out_of_scope/other"]


def test_a_subject_is_saved_with_its_example(run):
    catalog, _ = run("subject,text,scene\nInvoice,see above,a\nRefund,see above,a\nOnly a subject,,a\n")
    saved = ["Subject: Invoice\n\nsee above", "Subject: Refund\n\nsee above", "Subject: Only a subject"]
    assert examples(catalog) == {"a": saved}


def test_imports_that_run_at_once_keep_each_others_examples(tmp_path):
    all_have_read = Barrier(4)

    def wait_for_the_others(draft):
        all_have_read.wait(10)

    def import_one(number):
        (tmp_path / f"{number}.csv").write_text(f"text,scene\ntext {number},shared\n")
        imported = read_imports([tmp_path / f"{number}.csv"], "text", "scene")
        return import_into(imported, tmp_path / "out", choose_encoder=wait_for_the_others).added

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(import_one, range(4))) == [1] * 4
    assert sorted(load_catalog(tmp_path / "out").by_name["shared"].examples) == [f"text {n}" for n in range(4)]


UTTERANCES = [{"text": "my money back", "intent": "refund", "entities": []}, {"text": "a joke", "intent": "None"}]


@pytest.mark.parametrize("export", [{"name": "shop", "utterances": UTTERANCES}, {"assets": {"utterances": UTTERANCES}}])
def test_a_luis_or_clu_export_gives_each_utterance_under_its_intent(tmp_path, export):
    (tmp_path / "app.json").write_text(json.dumps(export, indent=1))
    rows = read_imports([tmp_path / "app.json"], "text", "scene").rows
    assert [(row.text, row.scene) for row in rows] == [("my money back", "refund"), ("a joke", None)]
