import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.catalog.model import Catalog, Config, Lexicon, Scene
from shunter.layers.keyword.analysis import KeywordAnalyser
from shunter.layers.keyword.terms import split_words
from shunter.messages import Analysis


def analyse(text, lexicon=None, **scenes):
    """Each keyword argument is a scene and its keywords, with `__` for the slash of a path."""
    listed = tuple(Scene(name=name.replace("__", "/"), keywords=words) for name, words in scenes.items())
    return KeywordAnalyser(Catalog(config=Config(lexicon=lexicon or Lexicon()), scenes=listed)).analyse(text)


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("criar tela", "create"),
        ("um novo relatório", "create"),
        ("alterar o novo relatório", "modify"),
        ("Modificar cor", "modify"),
        ("erro na tela", "debug"),
        ("create page has a BUG", "debug"),
        ("integrar com o ERP", "integrate"),
        ("conectar o banco", "integrate"),
        ("what time is it", "query"),
    ],
)
def test_the_first_verb_gives_the_intent_unless_something_is_broken(text, intent):
    assert analyse(text).intent == intent


@pytest.mark.parametrize(
    ("text", "entity"),
    [
        ("usuário", "user"),
        ("USUARIOS", "user"),
        ("produto", "product"),
        ("item", "product"),
        ("pedidos", "order"),
        ("compra", "order"),
        ("pagamento", "payment"),
        ("checkout", "payment"),
    ],
)
def test_portuguese_words_name_english_entities_and_domains(text, entity):
    analysis = analyse(text)
    assert analysis.entities == analysis.domains == (entity,)


@pytest.mark.parametrize(
    ("text", "complexity"),
    [
        ("user and usuário", "simple"),
        ("user order", "medium"),
        ("user order payment", "medium"),
        ("user order payment product", "complex"),
    ],
)
def test_complexity_counts_distinct_domains(text, complexity):
    assert analyse(text).complexity == complexity


@pytest.mark.parametrize("text", ["", "   ", "?!", "nothing known here"])
def test_a_text_without_known_words_has_the_empty_analysis(text):
    assert analyse(text) == Analysis()


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("C++", "port it to c++."),
        (".NET", "move to .net 8"),
        ("café", "CAFE"),
        ("café", unicodedata.normalize("NFD", "café")),
        ("python", "用python写函数"),
        ("函数", "用python写函数"),
        ("air freight", "Air-Freight rates"),
        ("کیف", "كيف"),
    ],
)
def test_a_keyword_is_found_in_any_spelling(keyword, text):
    assert analyse(text, topic=[keyword]).domains == ("topic",)


@pytest.mark.parametrize(("keyword", "text"), [("rate", "generate a report"), ("C++", "plan c"), (".NET", "net price")])
def test_a_keyword_is_not_found_inside_another_word(keyword, text):
    assert analyse(text, topic=[keyword]).keywords == {}


def test_a_path_gives_a_domain_and_an_entity():
    analysis = analyse("the manifest is late", cargo__manifest=[], cargo__customs=[])
    assert analysis == Analysis("query", ("manifest",), ("cargo",), "simple", {"manifest": 1.0})


def test_a_keyword_that_scenes_share_weighs_less_and_names_no_domain():
    analysis = analyse("a refund", sales=["refund"], finance=["refund"])
    assert (analysis.keywords, analysis.domains) == ({"refund": 0.5}, ())


def test_a_phrase_wins_over_its_words_and_keeps_their_meaning():
    analysis = analyse("cancel order 7", returns=["cancel order"], order=[])
    assert analysis == Analysis("modify", ("order",), ("returns",), "simple", {"cancel order": 1.0})


def test_a_built_in_domain_takes_the_name_that_the_catalogue_has_for_it():
    assert analyse("pagamento overdue", payment_follow_up=["overdue"]).domains == ("payment_follow_up",)


def test_a_catalogue_extends_and_overrides_the_lexicon():
    lexicon = Lexicon(intents={"create": ("cancel",)}, entities={"box": ("contêiner",)}, domains={"sea": ("navio",)})
    analysis = analyse("cancel conteiner no navio", lexicon)
    assert (analysis.intent, analysis.entities, analysis.domains) == ("create", ("box",), ("sea",))


@settings(derandomize=True, deadline=None)
@given(st.text("aZ7 .+#_-'\n", max_size=12))
def test_the_quick_way_for_ascii_splits_like_the_general_one(text):
    assert split_words(text) == split_words(text + "\N{NO-BREAK SPACE}")
