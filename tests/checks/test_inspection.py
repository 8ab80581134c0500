from shunter.catalog.model import Catalog, Config, Scene
from shunter.checks.inspection import inspect_catalog
from shunter.settings import Settings

PORTUGUESE = ("quero cancelar minha assinatura", "onde baixo a fatura", "fui cobrado duas vezes", "preciso do recibo")


def cases(catalog, problem):
    return [case for found in inspect_catalog(catalog, Settings()) if problem in found.problem for case in found.cases]


def adding(catalog, *scenes):
    return Catalog(folder=catalog.folder, scenes=(*catalog.scenes, *scenes), rejects=catalog.rejects)


def replacing(catalog, name, **changes):
    scenes = [scene.model_copy(update=changes) if scene.name == name else scene for scene in catalog.scenes]
    return Catalog(folder=catalog.folder, scenes=scenes, rejects=catalog.rejects)


def test_scenes_with_few_examples_are_named_smallest_first(logistics):
    catalog = adding(logistics, Scene(name="a", examples=("x", "X", "y")), Scene(name="b", keywords=("zzz",)))
    assert cases(catalog, "fewer than 5") == ["b has 0", "a has 2"]


def test_a_scene_split_in_two_overlaps_and_shows_its_closest_pairs(logistics):
    examples = logistics.by_name["quoting"].examples
    catalog = adding(
        replacing(logistics, "quoting", examples=examples[::2]), Scene(name="rates", examples=examples[1::2])
    )
    [case] = cases(catalog, "overlap")
    head, *pairs = case.splitlines()
    assert head.startswith("quoting and rates")
    assert [" in quoting ~ " in pair and pair.endswith(" in rates") for pair in pairs] == [True, True]


def test_an_example_in_the_wrong_scene_looks_mislabelled(logistics):
    misplaced = "has the flight from Frankfurt landed"
    catalog = replacing(logistics, "finance", examples=(*logistics.by_name["finance"].examples, misplaced))
    [case] = cases(catalog, "mislabelled")
    assert case.startswith(f'"{misplaced}" in finance')
    assert case.endswith("in flight_status")


def test_a_text_with_two_labels_is_named_in_any_spelling(logistics):
    catalog = adding(logistics, Scene(name="fun", examples=("Tell me a JOKE",)))
    assert cases(catalog, "two labels") == ['"Tell me a JOKE" is in fun and rejects']


def test_a_rule_that_matches_other_scenes_examples_is_named(logistics):
    catalog = replacing(logistics, "finance", keywords=("invoice", "ledger"), patterns=("joke$",))
    keyword, pattern = cases(catalog, "patterns and keywords")
    assert keyword.startswith("keyword 'invoice' of finance matches 3 examples")
    assert pattern.endswith('"tell me a joke" in rejects')


def test_an_english_encoder_gets_a_warning_on_other_languages(logistics):
    persian = ("پرواز کی می‌رسد", "وضعیت پرواز", "پرواز تاخیر دارد")
    catalog = adding(logistics, Scene(name="pt", examples=PORTUGUESE), Scene(name="fa", examples=persian))
    assert {case.split(":")[0] for case in cases(catalog, "only English")} == {"pt", "fa"}


def test_one_example_in_another_script_is_enough_for_that_warning(logistics):
    catalog = adding(logistics, Scene(name="confirm", examples=("yes", "go ahead", "sounds good", "ตกลง")))
    assert cases(catalog, "only English") == ['confirm: about 1 of 4, such as "ตกลง"']


def test_a_catalogue_of_repositories_alone_is_checked_for_their_folders(tmp_path):
    (tmp_path / "here").mkdir()
    catalog = Catalog(folder=tmp_path, config=Config(repos={"here": "here", "gone": "gone"}))
    assert cases(catalog, "") == [f"gone: {tmp_path / 'gone'} is not a folder"]


def test_twin_scenes_and_scenes_that_only_meta_leads_to_get_no_warning(logistics):
    twin = Scene(**logistics.by_name["quoting"].model_dump() | {"name": "vip", "when": {"tier": "vip"}})
    assert cases(adding(logistics, twin, Scene(name="press", when={"to": "press@acme.example"})), "") == []


def test_examples_are_compared_without_their_signatures(logistics):
    catalog = adding(logistics, Scene(name="fun", examples=("Hi,\n\ntell me a joke\n\nRegards,\nAna Silva",)))
    assert cases(catalog, "two labels") == ['"tell me a joke" is in fun and rejects']
