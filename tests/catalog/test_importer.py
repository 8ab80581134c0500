import json
from collections import Counter

import pytest
import yaml

from shunter.catalog.importer import prepare_import, read_files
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
        pending = prepare_import(read_files([tmp_path / name], "text", "scene"), tmp_path / "out", **options)
        pending.save()
        return load_catalog(tmp_path / "out"), "\n".join(pending.notes)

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
    assert examples(catalog) == {"a": ["Refunds"]}
    assert "'a' has no examples" in notes
    assert "skipped 'b'" in notes


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,scene\nhi,\n", "nothing to import"),
        ("a.csv", "text,scene\nhi,none\n", "every row is out of scope"),
        ("a.yml", "stories: []\n", "neither 'nlu'"),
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
