import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.catalog.model import Catalog, Scene
from shunter.layers.findings import KeywordScore
from shunter.layers.keyword.analysis import KeywordAnalyser
from shunter.layers.keyword.score import SceneScorer
from shunter.messages import Analysis

TERMS = {
    "user/registration": {"user", "registration", "cpf"},
    "user/authentication": {"user", "authentication"},
    "order/cart": {"order", "cart", "coupon"},
    "flight_status": {"flight", "status", "coupon"},
}
CATALOG = Catalog(scenes=tuple(Scene(name=name, keywords=terms & {"cpf", "coupon"}) for name, terms in TERMS.items()))
SCORER = SceneScorer(CATALOG)


@pytest.mark.parametrize(
    ("analysis", "winner"),
    [
        (Analysis(domains=("order",)), KeywordScore("order/cart", 0.4)),
        (Analysis(entities=("Carts",)), KeywordScore("order/cart", 0.3)),
        (Analysis(domains=("user",), keywords={"CPF": 0.5}), KeywordScore("user/registration", 0.55)),
        (Analysis(domains=("flight_status",)), KeywordScore("flight_status", 0.4)),
        (Analysis(keywords={"cpf": 0.9}), KeywordScore(None, 0.27)),
        (Analysis(domains=("user",)), KeywordScore(None, 0.4)),
        (Analysis(domains=("weather",)), KeywordScore(None, 0)),
    ],
)
def test_the_best_scene_wins_unless_it_ties_or_scores_under_three_tenths(analysis, winner):
    assert SCORER.best(analysis) == winner


def test_the_choice_can_be_narrowed_to_some_scenes():
    analysis = Analysis(domains=("user", "order"), entities=("cart",))
    assert SCORER.best(analysis, among=["user/registration", "flight_status"]) == KeywordScore("user/registration", 0.4)


def test_a_portuguese_request_finds_a_scene_with_an_english_name():
    analysis = KeywordAnalyser(CATALOG).analyse("criar cadastro de usuário")
    assert SCORER.best(analysis).scene == "user/registration"


def test_an_empty_catalogue_has_no_best_scene():
    assert SceneScorer(Catalog()).best(Analysis(domains=("user",))) == KeywordScore()


WORDS = st.sampled_from([*sorted(set().union(*TERMS.values())), "other"])


@settings(derandomize=True, deadline=None)
@given(st.sets(WORDS), st.sets(WORDS), st.dictionaries(WORDS, st.integers(0, 10)))
def test_the_score_is_that_of_the_plain_formula(domains, entities, tenths):
    hundredths = {
        name: 40 * len(domains & terms) + 30 * len(entities & terms) + 3 * sum(tenths.get(term, 0) for term in terms)
        for name, terms in TERMS.items()
    }
    best = max(hundredths.values())
    leaders = [name for name in TERMS if hundredths[name] == best]
    keywords = {word: weight / 10 for word, weight in tenths.items()}
    winner = SCORER.best(Analysis(entities=tuple(entities), domains=tuple(domains), keywords=keywords))
    assert winner == KeywordScore(leaders[0] if best >= 30 and len(leaders) == 1 else None, best / 100)
