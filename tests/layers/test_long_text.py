"""The tickets here are model-written."""

import pytest

from shunter.catalog.model import Catalog, Scene
from shunter.compile.build import compile_trial
from shunter.encoders.runtime import shared_encoder
from shunter.layers.fuzzy.long_text import LongTextFeatures
from shunter.router import Router
from shunter.settings import Settings

STORY = "We moved to the new version last week and since then the nightly job stops half way through its work. " * 3
TERMS = {"zorbex": "ZorbexPool FlumeValve", "quillon": "QuillonCache GrindleLock"}
TITLES = ["It stops again", "Job fails at night", "Regression after the upgrade", "Please look at this"]


@pytest.fixture(scope="module")
def tickets(home):
    scenes = [
        Scene(name=f"team {name[0]}", examples=[f"{title}\n\n{STORY} The log names {terms}." for title in TITLES])
        for name, terms in TERMS.items()
    ]
    return compile_trial(Catalog(folder="tickets", scenes=scenes), Settings())


def test_a_term_past_the_opening_counts_though_the_transformer_does_not_read_it(tickets, monkeypatch):
    encoder, lengths = shared_encoder(tickets), []
    encode = encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda texts, *more: lengths.extend(map(len, texts)) or encode(texts, *more))
    texts = [f"Broken\n\n{STORY * 4} See {term}." for term in ("the flume valve", "GrindleLock")]
    assert [decision.candidates[0].scene for decision in Router(tickets).route_many(texts)] == ["team z", "team q"]
    assert max(lengths) <= 280


def test_any_text_is_scored_alike_alone_and_in_a_batch(tickets):
    texts = ["?", "https://example.com/a", "x" * 90, "用python写函数" * 40, STORY * 30, "ZorbexPool"]
    alone = [Router(tickets).route(text).candidates for text in texts]
    assert [decision.candidates for decision in Router(tickets).route_many(texts)] == alone


def test_the_opening_has_whole_words_and_no_links():
    opening = LongTextFeatures.encoder_text(f"HTTPClient readLine https://example.com/x {STORY}")
    assert opening.startswith("HTTP Client read Line We moved")
    assert opening.split()[-1] in STORY.split()
