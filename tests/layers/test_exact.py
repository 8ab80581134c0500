import pytest

from shunter.catalog.model import Catalog, Scene
from shunter.layers.exact import ExactMatcher


def layer(rejects=(), **scenes):
    return ExactMatcher(Catalog(scenes=[Scene(name=name, **rules) for name, rules in scenes.items()], rejects=rejects))


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("C++", "port it to c++"),
        ("C++", "is C++20 supported?"),
        (".NET", "we use .net, mostly"),
        ("café", "CAFE"),
        ("cafe", "um cafe\u0301, por favor"),
        ("python", "用python写函数"),
        ("报价", "请给我报价单"),
        ("bill of lading", "the Bill  of\nLading is missing"),
        ("می\u200cخواهم", "من ميخواهم"),
    ],
)
def test_a_keyword_matches(keyword, text):
    assert layer(it={"keywords": [keyword]}).match(text).scene == "it"


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("rate", "generate a report"),
        ("rate", "our rates"),
        ("C", "port it to C++"),
        ("C++", "plan c"),
        (".NET", "the net weight"),
        (".NET", "it shipped. Net weight is 3 kg"),
        (".NET", "write to sales@example.net"),
    ],
)
def test_a_keyword_does_not_match_inside_another_word(keyword, text):
    assert layer(it={"keywords": [keyword]}).match(text) is None


def test_a_pattern_ignores_case_and_accents_and_keeps_its_escapes():
    exact = layer(it={"patterns": [r"cotação\D+\d+"]})
    assert exact.match("COTACAO n. 12").rule == r"pattern 'cotação\D+\d+'"
    assert exact.match("cotação12") is None


def test_an_example_matches_only_whole():
    exact = layer(it={"examples": ["Where is my order?"]})
    assert exact.match("where is my  order").rule == "example"
    assert exact.match("where is my order form") is None


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_when_two_scenes_match_neither_wins(order):
    exact = layer(**{name: {"patterns": [f"{name}{name}+"]} for name in order})
    assert exact.match("aa bb") is None
    assert exact.match("aa").scene == "a"


def test_an_example_of_what_to_reject_beats_a_keyword():
    assert layer(rejects=["a quote by Camões"], it={"keywords": ["quote"]}).match("A quote by Camoes") is None


def test_a_pattern_that_backtracking_would_never_finish_ends():
    assert layer(it={"patterns": ["(a+)+$"]}).match("a" * 100_000 + "!") is None
